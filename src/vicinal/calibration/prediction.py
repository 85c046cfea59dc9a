"""The table of predictions."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from vicinal._core.arrays import find_flat_rows, split_row_blocks
from vicinal._core.checks import describe_sample
from vicinal._core.formatting import format_names
from vicinal._core.progress import track_progress
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.calibration.inputs import SpectraLike, read_queries
from vicinal.calibration.replicates import average_replicates
from vicinal.calibration.results import PredictionResult, build_table
from vicinal.calibration.tasks import get_task
from vicinal.exceptions import InvalidDataError, InvalidSpectrumError
from vicinal.io import Spectra
from vicinal.model.inference import Predictions, predict_standardized, standardize_spectra
from vicinal.model.state import CalibrationState
from vicinal.uncertainty.components import MEASURE_NAMES

_LOGGER = logging.getLogger(__name__)

type InvalidPolicy = Literal["error", "empty"]


@dataclass(frozen=True, eq=False)
class Queries:
    """Spectra that are ready to be predicted."""

    ids: pd.Index  # of every row that was given
    is_usable: BoolArray
    values: FloatArray  # of the usable rows, on the library's axis and instrument
    has_generated_ids: bool = False  # row numbers, which identify no sample


def prepare_queries(
    state: CalibrationState, spectra: SpectraLike, *, resample: bool, invalid: InvalidPolicy
) -> Queries:
    schema = state.query_schema
    values, ids = read_queries(schema, spectra, resample=resample, allow_missing=invalid == "empty")
    is_flat = np.zeros(len(values), bool)
    if schema.detects_flat_spectra:
        is_flat = find_flat_rows(values)
    is_oversized = _find_oversized_rows(state, values)
    if invalid == "error":
        _raise_for_unusable_rows(values, ids, is_flat, is_oversized)
    is_usable = ~(np.isnan(values[:, 0]) | is_flat | is_oversized)
    if not is_usable.all():
        values = values[is_usable]
    has_generated_ids = isinstance(ids, pd.RangeIndex)
    if isinstance(spectra, Spectra):
        has_generated_ids = spectra.has_generated_ids
    return Queries(ids, is_usable, standardize_spectra(state, values), has_generated_ids)


def _find_oversized_rows(state: CalibrationState, values: FloatArray) -> BoolArray:
    magnitudes = np.maximum(values.max(axis=1), -values.min(axis=1))
    return magnitudes > state.outlier_detector.max_magnitude


def _raise_for_unusable_rows(
    values: FloatArray, ids: pd.Index, is_flat: BoolArray, is_oversized: BoolArray
) -> None:
    rows = np.flatnonzero(is_flat | is_oversized)
    if len(rows) == 0:
        return
    row = rows[0]
    if is_flat[row]:
        cause = f"is flat: every value is {values[row, 0]:g}"
    else:
        cause = f"has a value of magnitude {np.abs(values[row]).max():g}, which is no measurement"
    others = f" {len(rows) - 1} more spectra are unusable." if len(rows) > 1 else ""
    raise InvalidSpectrumError(
        f"The spectrum of {describe_sample(pd.DataFrame(index=ids), row)} {cause}.{others} "
        "Measure it again, or leave it out."
    )


def align_spectra(
    state: CalibrationState,
    spectra: SpectraLike,
    *,
    resample: bool,
    invalid: InvalidPolicy = "error",
) -> pd.DataFrame:
    """Return the usable spectra on the library's axis and instrument. There must be one."""
    queries = prepare_queries(state, spectra, resample=resample, invalid=invalid)
    ids = queries.ids
    if len(ids) == 0:
        raise InvalidDataError("There are no spectra: the table has 0 rows.")
    if not queries.is_usable.any():
        prepare_queries(state, spectra, resample=resample, invalid="error")  # names the cause
    if not queries.is_usable.all():
        _LOGGER.warning("Skipped unusable spectra: %s.", format_names(ids[~queries.is_usable]))
        ids = ids[queries.is_usable]
    return pd.DataFrame(queries.values, ids, state.schema.columns, copy=False)


def predict_table(
    state: CalibrationState,
    spectra: SpectraLike,
    *,
    resample: bool,
    invalid: InvalidPolicy,
    averages_replicates: bool = False,
) -> pd.DataFrame:
    queries = prepare_queries(state, spectra, resample=resample, invalid=invalid)
    result = predict_queries(state, queries, invalid)
    if not averages_replicates:
        return build_table(state, result)
    is_generated_id = np.full(len(queries.ids), queries.has_generated_ids)
    return average_replicates(state, result, is_generated_id)[1]


def predict_queries(
    state: CalibrationState, queries: Queries, invalid: InvalidPolicy
) -> PredictionResult:
    result = PredictionResult.allocate(state, queries.ids)
    for rows, predictions in _predict_blocks(state, queries, invalid):
        result.store(rows, predictions)
    return result


def get_predicted_spectra(
    state: CalibrationState, queries: Queries, result: PredictionResult
) -> pd.DataFrame:
    """Return the spectra of the usable rows of ``result``. A step may have refused some queries."""
    is_predicted = result.is_usable[queries.is_usable]
    values = queries.values if is_predicted.all() else queries.values[is_predicted]
    return pd.DataFrame(values, result.ids[result.is_usable], state.schema.columns, copy=False)


def _predict_blocks(
    state: CalibrationState, queries: Queries, invalid: InvalidPolicy
) -> Iterator[tuple[IntArray, Predictions]]:
    """Yield the indices of some rows, and their predictions."""
    rows = np.flatnonzero(queries.is_usable)
    blocks = split_row_blocks(*queries.values.shape)
    for block in track_progress(blocks, "Predicting") if len(blocks) > 1 else blocks:
        values = queries.values[block]
        if invalid == "empty":
            yield from _predict_valid_rows(state, rows[block], values)
            continue
        try:
            yield rows[block], predict_standardized(state, values)
        except InvalidSpectrumError:
            # The same error is raised again from a DataFrame, where it names the sample's id.
            frame = pd.DataFrame(values, queries.ids[rows[block]], state.schema.columns)
            for target in state.targets.values():
                get_task(target).predict(target.model, frame)
            raise


def _predict_valid_rows(
    state: CalibrationState, rows: IntArray, values: FloatArray
) -> Iterator[tuple[IntArray, Predictions]]:
    """Bisect the rows to skip those that a step refuses, such as one that is flat in its range."""
    try:
        predictions = predict_standardized(state, values)
    except InvalidSpectrumError:
        middle = len(rows) // 2
        if middle > 0:
            yield from _predict_valid_rows(state, rows[:middle], values[:middle])
            yield from _predict_valid_rows(state, rows[middle:], values[middle:])
    else:
        yield rows, predictions


def get_score_columns(component_count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, component_count + 1)]


def compute_score_table(
    state: CalibrationState, spectra: SpectraLike | None, *, resample: bool
) -> pd.DataFrame:
    """Return the scores and measures of the spectra, or the held-out ones of the library."""
    detector = state.outlier_detector
    if spectra is None:
        ids = state.get_library_frame("scores() without spectra").index
        assert detector.held_out is not None
        scores = detector.reference_scores
        measures = detector.held_out.measures
    else:
        frame = align_spectra(state, spectra, resample=resample)
        ids = frame.index
        scores, measures, _ = detector.measure(frame.to_numpy())
    columns = [*get_score_columns(scores.shape[1]), *MEASURE_NAMES]
    return pd.DataFrame(np.hstack([scores, measures]), ids, columns)
