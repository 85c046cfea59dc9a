"""Predicting blocks of spectra in bounded memory, with a running summary."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
lazy from distributed import Client

from vicinal._core.progress import observe_progress, report_progress, track_progress
from vicinal._core.types import BoolArray
from vicinal.calibration.batches import detect_batch_drift, limit_drift_sample, sample_for_drift
from vicinal.calibration.distributed import map_in_order
from vicinal.calibration.inputs import SpectraLike
from vicinal.calibration.messages import count_flags
from vicinal.calibration.prediction import (
    InvalidPolicy,
    get_predicted_spectra,
    get_score_columns,
    predict_queries,
    prepare_queries,
)
from vicinal.calibration.replicates import average_replicates
from vicinal.calibration.results import PredictionResult, build_table
from vicinal.io import Image, Spectra
from vicinal.model.state import CalibrationState
from vicinal.uncertainty.drift import DriftResult

_MAX_PREVIEW_ROWS = 100_000
_MAX_PREVIEW_SPECTRA = 40
_MAX_FLAGGED_ROWS = 200
_PREVIEW_COMPONENT_COUNT = 2


@dataclass(frozen=True)
class StreamOptions:
    resample: bool
    invalid: InvalidPolicy
    keep_preview: bool
    averages_replicates: bool = False


@dataclass(frozen=True)
class _Tile:
    """Lines of an image. They are read where they are predicted."""

    image: Image
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class PredictedBlock:
    result: PredictionResult
    has_generated_ids: bool
    sources: list[Path]
    pixel_mask: BoolArray | None  # (lines, samples): the pixels of a tile that have a row
    preview_spectra: pd.DataFrame | None
    drift_sample: pd.DataFrame | None


@dataclass(eq=False)
class StreamSummary:
    """What a stream has predicted so far. The counts are exact, and the tables are bounded.

    Attributes
    ----------
    row_count, flagged_count, unusable_count : int
        Unusable rows count as flagged too.
    flag_counts : Counter
        The number of rows with each flag.
    flagged : DataFrame
        The first 200 flagged rows.
    drift : DriftResult or None
        The verdict of `Calibration.detect_drift` on the whole stream, once it has ended. None for
        an image, whose pixels are not independent samples.
    sources : list of Path
    rows : DataFrame
        With ``keep_preview``, every ``stride``-th usable row, with the columns ``PC1`` and ``PC2``.
    spectra : DataFrame
        With ``keep_preview``, up to 40 of the spectra, on the library's axis.
    """

    row_count: int = 0
    flagged_count: int = 0
    unusable_count: int = 0
    flag_counts: Counter[str] = field(default_factory=Counter)
    flagged: pd.DataFrame = field(default_factory=pd.DataFrame)
    drift: DriftResult | None = None
    sources: list[Path] = field(default_factory=list)
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    stride: int = 1
    spectra: pd.DataFrame = field(default_factory=pd.DataFrame)


class StreamAccumulator:
    """Fills in a `StreamSummary` as the blocks arrive."""

    def __init__(self, state: CalibrationState, summary: StreamSummary, keep_preview: bool) -> None:
        self._state = state
        self._summary = summary
        self._keep_preview = keep_preview
        self._drift_sample: pd.DataFrame | None = None

    def add_spectra(self, block: PredictedBlock) -> None:
        summary = self._summary
        summary.sources = list(dict.fromkeys([*summary.sources, *block.sources]))
        if block.preview_spectra is not None:
            spectra = _append_rows(summary.spectra, block.preview_spectra)
            summary.spectra = _select_evenly(spectra, _MAX_PREVIEW_SPECTRA)
        if block.drift_sample is not None:
            sample = _append_rows(self._drift_sample, block.drift_sample)
            self._drift_sample = limit_drift_sample(sample)

    def add_rows(self, result: PredictionResult, table: pd.DataFrame) -> None:
        summary = self._summary
        if self._keep_preview:
            self._add_preview_rows(result, table)
        summary.row_count += len(table)
        summary.flagged_count += int(result.is_flagged.sum())
        summary.unusable_count += int((~result.is_usable).sum())
        summary.flag_counts.update(count_flags(result.spectrum_flags, result.target_flags))
        if len(summary.flagged) < _MAX_FLAGGED_ROWS:
            flagged = _append_rows(summary.flagged, table[result.is_flagged])
            summary.flagged = flagged.head(_MAX_FLAGGED_ROWS)

    def finish(self) -> None:
        if self._drift_sample is not None:
            self._summary.drift = detect_batch_drift(self._state, self._drift_sample)

    def _add_preview_rows(self, result: PredictionResult, table: pd.DataFrame) -> None:
        summary = self._summary
        previous_usable_count = summary.row_count - summary.unusable_count
        first = -previous_usable_count % summary.stride
        rows = np.flatnonzero(result.is_usable)[first :: summary.stride]
        scores = result.scores[rows, :_PREVIEW_COMPONENT_COUNT]
        table = table.iloc[rows]
        score_table = pd.DataFrame(scores, table.index, get_score_columns(scores.shape[1]))
        summary.rows = _append_rows(summary.rows, pd.concat([table, score_table], axis=1))
        while len(summary.rows) > _MAX_PREVIEW_ROWS:
            summary.rows = summary.rows.iloc[::2]
            summary.stride *= 2


class PredictionStream:
    """An iterator over tables of predictions, in the order of the input.

    Attributes
    ----------
    summary : StreamSummary
        It is complete once the iterator is exhausted.
    """

    def __init__(
        self,
        state: CalibrationState,
        source: Iterable[SpectraLike] | Image,
        options: StreamOptions,
        client: Client | None,
    ) -> None:
        self.summary = StreamSummary()
        accumulator = StreamAccumulator(state, self.summary, options.keep_preview)
        blocks = predict_blocks(state, source, options, client, accumulator)
        if options.averages_replicates:
            self._tables = _iterate_averaged_table(state, blocks, accumulator)
        else:
            self._tables = _iterate_tables(state, blocks, accumulator)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self

    def __next__(self) -> pd.DataFrame:
        return next(self._tables)


def _iterate_tables(
    state: CalibrationState, blocks: Iterable[PredictedBlock], accumulator: StreamAccumulator
) -> Iterator[pd.DataFrame]:
    for block in blocks:
        table = build_table(state, block.result)
        accumulator.add_rows(block.result, table)
        yield table


def _iterate_averaged_table(
    state: CalibrationState, blocks: Iterable[PredictedBlock], accumulator: StreamAccumulator
) -> Iterator[pd.DataFrame]:
    """The scans of a sample may be in any block, so there is one table at the end."""
    results = []
    generated_id_masks = []
    for block in blocks:
        results.append(block.result)
        generated_id_masks.append(np.full(len(block.result.ids), block.has_generated_ids))
    if results:
        scans = PredictionResult.concatenate(results)
        result, table = average_replicates(state, scans, np.concatenate(generated_id_masks))
        accumulator.add_rows(result, table)
        yield table


def predict_blocks(
    state: CalibrationState,
    source: Iterable[SpectraLike] | Image,
    options: StreamOptions,
    client: Client | None,
    accumulator: StreamAccumulator,
) -> Iterator[PredictedBlock]:
    """Yield each predicted block, after adding its spectra to the ``accumulator``."""
    items: Iterable[SpectraLike | _Tile]
    if isinstance(source, Image):
        items = (_Tile(source, *lines) for lines in track_progress(source.tiles(), "Predicting"))
    elif isinstance(source, Spectra | pd.DataFrame | np.ndarray):
        items = [source]
    else:
        items = source
    row_count = 0
    for block in map_in_order(partial(_predict_block, options=options), state, items, client):
        accumulator.add_spectra(block)
        row_count += len(block.result.ids)
        if not isinstance(source, Image):
            report_progress("Predicting", row_count, 0)
        yield block
    accumulator.finish()


def _predict_block(
    state: CalibrationState, item: SpectraLike | _Tile, *, options: StreamOptions
) -> PredictedBlock:
    """This may run on a Dask worker."""
    spectra: SpectraLike
    pixel_mask = None
    if isinstance(item, _Tile):
        spectra, pixel_mask = item.image.read(item.start, item.stop)
    else:
        spectra = item
    with observe_progress(None):
        queries = prepare_queries(
            state, spectra, resample=options.resample, invalid=options.invalid
        )
        result = predict_queries(state, queries, options.invalid)
    preview_spectra = None
    if options.keep_preview:
        predicted_spectra = get_predicted_spectra(state, queries, result)
        preview_spectra = _select_evenly(predicted_spectra, _MAX_PREVIEW_SPECTRA).copy()
    return PredictedBlock(
        result=result,
        has_generated_ids=queries.has_generated_ids,
        sources=spectra.sources if isinstance(spectra, Spectra) else [],
        pixel_mask=pixel_mask,
        preview_spectra=preview_spectra,
        drift_sample=sample_for_drift(state, queries) if pixel_mask is None else None,
    )


def _append_rows(table: pd.DataFrame | None, more_rows: pd.DataFrame) -> pd.DataFrame:
    return more_rows if table is None or len(table) == 0 else pd.concat([table, more_rows])


def _select_evenly(table: pd.DataFrame, max_count: int) -> pd.DataFrame:
    if len(table) <= max_count:
        return table
    return table.iloc[np.linspace(0, len(table) - 1, max_count).round().astype(int)]
