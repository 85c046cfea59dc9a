"""The steps that all spectra pass after parsing: checks, alignment, batching and joining."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vicinal._core.axis import match_columns
from vicinal._core.formatting import format_option
from vicinal._core.progress import track_progress
from vicinal._core.types import FloatArray
from vicinal.exceptions import (
    AxisMismatchError,
    FileFormatError,
    InvalidParameterError,
    InvalidSpectrumError,
    VicinalError,
)
from vicinal.io import limits
from vicinal.io.alignment import align_to_axis, find_covered_points, is_slightly_shifted
from vicinal.io.block import MetaColumn, SpectraBlock, describe_invalid_value, make_row_numbers
from vicinal.io.compression import decompress_source
from vicinal.io.discovery import InputFile, Inputs, find_input_files, require_path
from vicinal.io.options import ReadOptions
from vicinal.io.registry import attribute_errors, iter_source_blocks, read_source_table
from vicinal.io.source import FileSource, NotTextError, Source
from vicinal.io.tabular.extraction import iter_table_blocks
from vicinal.io.tabular.references import ReferenceTable, get_reference_options
from vicinal.io.tabular.table import NoSpectraError, make_dataframe_table
from vicinal.io.units import standardize_axis

_MIN_FILES_FOR_PROGRESS = 21
_MAX_BLOCKS_PER_BATCH = 500


@dataclass(frozen=True, kw_only=True)
class ReadPolicy:
    """How a caller needs the spectra, as opposed to what the files mean.

    Attributes
    ----------
    block_size : int or None
        The approximate number of rows in a block. None gives a single block.
    keeps_invalid : bool
        Whether an invalid spectrum becomes a row with NaN and a note, instead of an error.
    target_axis : ndarray or None
        The ascending axis to put the spectra on. By default it is that of the first file.
    """

    block_size: int | None = None
    keeps_invalid: bool = False
    target_axis: FloatArray | None = None


# What reading a file gives: one of its blocks, or the error that makes it unusable.
type _Result = tuple[Source, SpectraBlock | VicinalError]


def iter_blocks(inputs: Inputs, options: ReadOptions, policy: ReadPolicy) -> Iterator[SpectraBlock]:
    """Yield the spectra of all inputs on one axis, with their reference values."""
    with ExitStack() as open_archives:
        found = find_input_files(inputs, options, open_archives)
        results = _read_files(found.files, options, policy, found.notes)
        target_axis = policy.target_axis
        if policy.block_size is None and target_axis is None:
            all_results = list(results)
            target_axis = _choose_common_axis(all_results, resample=options.resample)
            results = iter(all_results)
        aligner = _Aligner(target_axis, options, policy, is_single_file=len(found.files) == 1)
        blocks = _batch_blocks(aligner.align_all(results), found.notes, policy.block_size)
        yield from _join_references(blocks, options)


def read_frame_block(frame: pd.DataFrame, options: ReadOptions) -> SpectraBlock:
    """Return the spectra of a DataFrame, with their reference values."""
    table = make_dataframe_table(frame)
    if isinstance(frame.columns, pd.RangeIndex) and frame.columns.start == 0:
        table.names = None
        options = replace(options, header="none")
    blocks = [
        _check_block(b, options, ReadPolicy()) for b in iter_table_blocks(table, options, None)
    ]
    for block in blocks[1:]:
        _align_block(block, blocks[0].columns, resample=options.resample)
    (block,) = _join_references(iter([_concatenate_blocks(blocks, [])]), options)
    return block


def _read_files(
    files: list[InputFile], options: ReadOptions, policy: ReadPolicy, notes: list[str]
) -> Iterator[_Result]:
    """Yield the checked blocks of each file. A listed file that holds no spectra is skipped."""
    shows_progress = len(files) >= _MIN_FILES_FOR_PROGRESS and policy.block_size is None
    skipped_errors: list[VicinalError] = []
    for file in track_progress(files, "Reading files") if shows_progress else files:
        source = file.source
        has_blocks = False
        try:
            with attribute_errors(source):
                for block in iter_source_blocks(
                    source, file.file_format, options, policy.block_size
                ):
                    if not block.sources and source.disk_path is not None:
                        block.sources = [source.disk_path]
                    block = _check_block(block, options, policy)
                    has_blocks = True
                    yield source, block
        except VicinalError as error:
            # NIRscan saves a binary .dat file beside each export.
            is_binary_copy = isinstance(error, NotTextError) and source.suffix == ".dat"
            if has_blocks or isinstance(error, InvalidParameterError):
                raise
            if file.is_listed and (isinstance(error, NoSpectraError) or is_binary_copy):
                skipped_errors.append(error)
                if not is_binary_copy:
                    notes.append(f"Not read, since it holds no spectra: {source.label}.")
            elif policy.keeps_invalid:
                yield source, error
            else:
                raise
    if len(skipped_errors) == len(files):
        raise skipped_errors[0]


def _check_block(block: SpectraBlock, options: ReadOptions, policy: ReadPolicy) -> SpectraBlock:
    """Apply the units that the options give, and raise for or note the invalid rows."""
    axis_unit = "nm" if options.axis_unit == "um" else options.axis_unit
    for name, given, stated in (
        ("axis_unit", axis_unit, block.axis_unit),
        ("signal", options.signal, block.signal),
    ):
        if given and stated and given != stated:
            raise FileFormatError(
                f"{format_option(name)} is {given!r}, but the file says {stated!r}."
            )
    if axis_unit and block.axis_unit is None and block.axis is not None:
        axis, block.axis_unit = standardize_axis(block.axis, options.axis_unit)
        block.columns = pd.Index(axis)
    block.signal = block.signal or options.signal

    errors = block.row_errors
    if not errors and not (is_finite := np.isfinite(block.values)).all():
        row, column = np.unravel_index(is_finite.argmin(), is_finite.shape)
        message = describe_invalid_value(
            block.ids[row], block.columns[column], "missing or not finite"
        )
        errors = [f"{message} A range can be chosen with {format_option('columns')}."]
    if errors and not policy.keeps_invalid:
        raise InvalidSpectrumError(errors[0])
    block.notes += errors
    return block


def _choose_common_axis(results: list[_Result], *, resample: bool) -> FloatArray | None:
    """Return the axis for spectra that have all been read, or None for that of the first."""
    blocks = (result for _, result in results if isinstance(result, SpectraBlock))
    axes = {axis.tobytes(): axis for block in blocks if (axis := block.axis) is not None}
    if len(axes) < 2:
        return None
    first_axis, *other_axes = axes.values()
    if not resample:
        # A shifted grid can have one point less, and only the shorter one lies within both.
        shorter_axes = (axis for axis in other_axes if len(axis) < len(first_axis))
        return next((axis for axis in shorter_axes if is_slightly_shifted(first_axis, axis)), None)
    is_covered = np.all([find_covered_points(axis, first_axis) for axis in other_axes], axis=0)
    return first_axis[is_covered] if is_covered.sum() > 1 else None


def _align_block(block: SpectraBlock, columns: pd.Index, *, resample: bool) -> None:
    """Give a block these columns."""
    if block.axis is not None and columns.dtype.kind == "f":
        block.values, note = align_to_axis(
            block.values, block.axis, columns.to_numpy(), resample=resample
        )
        if note is not None:
            block.notes.append(note)
    elif not columns.equals(block.columns):
        block.values = block.values.take(match_columns(columns, block.columns), axis=1)
    block.columns = columns


class _Aligner:
    """Puts the blocks of consecutive files on one axis, and continues their row numbers."""

    def __init__(
        self,
        target_axis: FloatArray | None,
        options: ReadOptions,
        policy: ReadPolicy,
        *,
        is_single_file: bool,
    ) -> None:
        self._columns = None if target_axis is None else pd.Index(target_axis)
        self._resample = options.resample
        self._keeps_invalid = policy.keeps_invalid
        # A model may accept another axis, such as that of a second instrument, so it decides.
        self._is_axis_optional = is_single_file and policy.target_axis is not None
        self._stated_units: dict[str, tuple[str, Source]] = {}
        self._first_source: Source | None = None
        self._row_count = 0

    def align_all(self, results: Iterator[_Result]) -> Iterator[SpectraBlock]:
        """Yield the blocks. An unusable file gives a row of NaN, unless no file is usable."""
        failures: list[tuple[Source, VicinalError]] = []
        has_usable_file = False
        for source, result in results:
            if isinstance(result, SpectraBlock):
                result = self._try_to_align(source, result)
            if isinstance(result, VicinalError):
                failures.append((source, result))
            else:
                has_usable_file = True
            if has_usable_file:
                yield from (self._make_invalid_block(*failure) for failure in failures)
                failures.clear()
            if isinstance(result, SpectraBlock):
                yield self._number_rows(source, result)
        if failures:
            raise failures[0][1]

    def _try_to_align(self, source: Source, block: SpectraBlock) -> SpectraBlock | VicinalError:
        try:
            with attribute_errors(source):
                self._check_units(source, block)
                if self._columns is None:
                    self._columns = block.columns
                _align_block(block, self._columns, resample=self._resample)
        except AxisMismatchError as error:
            if self._is_axis_optional and not self._row_count:
                self._columns = block.columns
            elif self._keeps_invalid and len(block) == 1:
                return error
            else:
                raise
        return block

    def _check_units(self, source: Source, block: SpectraBlock) -> None:
        for name, unit in (("axis_unit", block.axis_unit), ("signal", block.signal)):
            if unit is None:
                continue
            first_unit, first_source = self._stated_units.setdefault(name, (unit, source))
            if unit != first_unit:
                raise FileFormatError(
                    f"It is in {unit}, but {first_source.label} is in {first_unit}."
                )

    def _number_rows(self, source: Source, block: SpectraBlock) -> SpectraBlock:
        if self._first_source is None:
            self._first_source = source
        if block.has_generated_ids and source is not self._first_source:
            block.ids = make_row_numbers(self._row_count, len(block))
        self._row_count += len(block)
        return block

    def _make_invalid_block(self, source: Source, error: VicinalError) -> SpectraBlock:
        assert self._columns is not None
        self._row_count += 1
        values = np.full((1, len(self._columns)), np.nan)
        sources = [] if source.disk_path is None else [source.disk_path]
        return SpectraBlock(
            values, self._columns, [source.stem], notes=[str(error)], sources=sources
        )


def _batch_blocks(
    blocks: Iterator[SpectraBlock], notes: list[str], block_size: int | None
) -> Iterator[SpectraBlock]:
    """Concatenate small blocks, such as single scans; all of them if ``block_size`` is None."""
    batch: list[SpectraBlock] = []
    row_count = 0
    for block in blocks:
        batch.append(block)
        row_count += len(block)
        if block_size is None:
            limits.check_size(row_count, len(block.columns))
            continue
        is_large = 2 * row_count * len(block.columns) > limits.BLOCK_CELLS
        if is_large or row_count >= block_size or len(batch) >= _MAX_BLOCKS_PER_BATCH:
            yield _concatenate_blocks(batch, notes)
            batch = []
            row_count = 0
    if batch:
        yield _concatenate_blocks(batch, notes)


def _concatenate_blocks(blocks: list[SpectraBlock], notes: list[str]) -> SpectraBlock:
    notes = list(dict.fromkeys([*notes, *(note for block in blocks for note in block.notes)]))
    if len(blocks) == 1:
        return replace(blocks[0], notes=notes)
    return SpectraBlock(
        values=np.concatenate([block.values for block in blocks]),
        columns=blocks[0].columns,
        ids=[sample_id for block in blocks for sample_id in block.ids],
        meta=_concatenate_meta(blocks),
        axis_unit=next((block.axis_unit for block in blocks if block.axis_unit), None),
        signal=next((block.signal for block in blocks if block.signal), None),
        notes=notes,
        sources=list(dict.fromkeys(path for block in blocks for path in block.sources)),
        has_generated_ids=any(block.has_generated_ids for block in blocks),
        has_id_column=all(block.has_id_column for block in blocks),
    )


def _concatenate_meta(blocks: list[SpectraBlock]) -> dict[str, MetaColumn]:
    """Concatenate the columns by name. One file's "Protein" is another's "protein"."""
    spellings: dict[str, str] = {}
    parts: dict[str, list[pd.Series]] = {}
    start = 0
    for block in blocks:
        has_distinct_names = len(set(map(str.casefold, block.meta))) == len(block.meta)
        for name, column in block.meta.items():
            spelling = spellings.setdefault(name.casefold(), name)
            part = pd.Series(column, index=range(start, start + len(block)))
            parts.setdefault(spelling if has_distinct_names else name, []).append(part)
        start += len(block)
    return {name: pd.concat(series).reindex(range(start)).array for name, series in parts.items()}


def _join_references(
    blocks: Iterator[SpectraBlock], options: ReadOptions
) -> Iterator[SpectraBlock]:
    if options.references is None:
        yield from blocks
        return
    path = require_path(options.references)
    source = FileSource(path)
    options = get_reference_options(options)
    with attribute_errors(source):
        table = read_source_table(decompress_source(source), options)
        references = ReferenceTable(table, path.name, options)
    for block in references.join(blocks):
        yield replace(block, sources=[*block.sources, path])
