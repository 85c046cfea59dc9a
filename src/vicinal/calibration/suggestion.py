"""Choosing the samples of a batch whose reference values would improve a calibration most."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.calibration.inputs import SpectraLike
from vicinal.calibration.prediction import get_predicted_spectra, predict_queries, prepare_queries
from vicinal.calibration.replicates import insert_column
from vicinal.calibration.results import UPPER, VALUE, PredictionResult, build_table
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget
from vicinal.scoring import replicate_groups
from vicinal.uncertainty.components import NH, SPIKE

# A larger batch is represented by a subsample.
_MAX_CANDIDATES = 2_000
_MIN_DISTANCE = 1e-6
_COLUMN_PREFIX = "suggestion_"


def suggest_samples(
    state: CalibrationState, batch: SpectraLike, count: int, *, resample: bool
) -> pd.DataFrame:
    queries = prepare_queries(state, batch, resample=resample, invalid="empty")
    result = predict_queries(state, queries, "empty")
    spectra = get_predicted_spectra(state, queries, result)
    if len(spectra) == 0:
        raise InvalidDataError("The batch has no usable spectrum.")
    if min(count, len(spectra)) > _MAX_CANDIDATES:
        raise InvalidParameterError(
            f"n={count}, but at most {_MAX_CANDIDATES} samples can be suggested."
        )
    # A spectrum with a spike needs another scan, and not a reference value.
    has_spike = result.measures[:, SPIKE] > state.outlier_detector.limits[SPIKE]
    subsample = subsample_indices(len(spectra), _MAX_CANDIDATES)
    candidates = np.flatnonzero(result.is_usable)[subsample]
    chosen = _select_greedily(
        scores=result.scores[candidates],
        library_distances=np.sqrt(result.measures[candidates, NH]),
        weights=_rank_uncertainty(state, result)[candidates],
        is_eligible=~has_spike[candidates],
        sample_codes=replicate_groups(spectra)[subsample],
        count=count,
    )
    rows = candidates[chosen]
    table = build_table(state, result).iloc[rows]
    insert_column(table, 0, "rank", np.arange(1, len(rows) + 1), _COLUMN_PREFIX)
    insert_column(table, 1, "position", rows, _COLUMN_PREFIX)
    return table


def _rank_uncertainty(state: CalibrationState, result: PredictionResult) -> FloatArray:
    """Ranks are used, so that one extreme spectrum does not outweigh the rest of the batch."""
    weights = np.zeros(len(result.ids))
    for name, target in state.targets.items():
        outputs = result.outputs[name]
        is_numeric = isinstance(target, RegressionTarget)
        uncertainty = outputs[:, UPPER] - outputs[:, VALUE] if is_numeric else -outputs.max(axis=1)
        weights += pd.Series(uncertainty).rank(pct=True).to_numpy() + 0.5
    return weights


def _select_greedily(
    *,
    scores: FloatArray,
    library_distances: FloatArray,
    weights: FloatArray,
    is_eligible: BoolArray,
    sample_codes: IntArray,
    count: int,
) -> list[int]:
    """Select the rows that bring the batch closest to a sample with a reference value.

    The gain of a row is the weighted sum, over the batch, of the fractions by which it shortens
    the distances to the library. So a representative row beats an isolated outlier.
    """
    pairwise_distances = cdist(scores, scores) / np.sqrt(scores.shape[1])  # on the scale of NH
    weights = weights / np.maximum(library_distances, _MIN_DISTANCE)
    is_available = np.ones(len(scores), bool)
    chosen: list[int] = []
    while len(chosen) < count and is_available.any():
        gains = np.maximum(library_distances - pairwise_distances, 0) @ weights
        gains[~is_eligible] = -1
        gains[~is_available] = -np.inf
        best = int(gains.argmax())
        chosen.append(best)
        is_available &= sample_codes != sample_codes[best]
        library_distances = np.minimum(library_distances, pairwise_distances[best])
    return chosen
