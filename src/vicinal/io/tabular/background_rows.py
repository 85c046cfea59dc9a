"""Dark and reference scans among the rows of a wide table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_names, format_option
from vicinal._core.types import BoolArray
from vicinal.io.block import SpectraBlock
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.channels import ColumnHeader, choose_value_column
from vicinal.io.tabular.table import NoSpectraError
from vicinal.io.units import Channel, classify_channel, is_background_scan

_MAX_CHANNEL_COUNT = 6


def drop_background_rows(
    blocks: Iterator[SpectraBlock], stem: str, options: ReadOptions
) -> Iterator[SpectraBlock]:
    """Yield the rows that are samples. The channels of one scan give one row, named ``stem``."""
    notes: list[str] = []
    has_samples = False
    for block in blocks:
        if _are_channels(block.ids):
            block = _select_channel(block, stem, options)
        elif options.signal not in ("dark", "reference"):
            is_background = np.array([is_background_scan(name) for name in block.ids], dtype=bool)
            if is_background.any():
                is_background &= ~_has_measurements(block)
            if is_background.any():
                names = [block.ids[row] for row in np.flatnonzero(is_background)]
                notes.append(f"Not read as samples: {format_names(names)}.")
                block = _take_rows(block, np.flatnonzero(~is_background).tolist())
        if len(block):
            has_samples = True
            yield replace(block, notes=block.notes + notes)
            notes = []
    if not has_samples:
        raise NoSpectraError(
            "The table holds only dark or reference scans. To read them, use "
            f"{format_option('signal', 'dark')} or 'reference'."
        )


def _has_measurements(block: SpectraBlock) -> BoolArray:
    """Mark the rows with a reference value, which are samples whatever their id."""
    meta = pd.DataFrame(block.meta, index=range(len(block))).select_dtypes(float)
    return meta.notna().any(axis=1).to_numpy()


def _are_channels(ids: list[str]) -> bool:
    if not 1 < len(ids) <= _MAX_CHANNEL_COUNT or any(name[-1].isdigit() for name in ids):
        return False
    channels = set(map(classify_channel, ids))
    return None not in channels and not channels.isdisjoint({Channel.DARK, Channel.REFERENCE})


def _select_channel(block: SpectraBlock, stem: str, options: ReadOptions) -> SpectraBlock:
    headers = [ColumnHeader(name) for name in block.ids]
    row, signal = choose_value_column(headers, list(range(len(block))), block.values.T, options)
    note = (
        f"The channel {block.ids[row]!r} was read. Choose another with {format_option('signal')}."
    )
    return replace(
        _take_rows(block, [row]),
        ids=[stem or block.ids[row]],
        signal=signal,
        notes=[*block.notes, note],
    )


def _take_rows(block: SpectraBlock, rows: list[int]) -> SpectraBlock:
    return replace(
        block,
        values=block.values[rows],
        ids=[block.ids[row] for row in rows],
        meta={name: pd.Series(column).array.take(rows) for name, column in block.meta.items()},
    )
