"""Normalised conformal prediction intervals: a learned difficulty times a held-out quantile."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from vicinal._core.types import FloatArray, IntArray
from vicinal.uncertainty.components import GH, RESIDUAL, Measurements
from vicinal.uncertainty.difficulty import DifficultyModel, fit_difficulty_model
from vicinal.uncertainty.score_index import ScoreIndex

NEIGHBOR_COUNT = 15
DISTANCE_NEIGHBOR_COUNT = 3
# The neighbour of rank r (from 0) has a weight proportional to 1 / (r + RANK_OFFSET).
RANK_OFFSET = 3.0
# Added before the logarithm, so that a feature near 0 does not predict an error near 0.
LOG_OFFSET = 0.05
# In the order of `ErrorReferences.compute_features`.
_PRIOR_WEIGHTS = np.array([0.0, 0.25, 0.15, 0.2, 0.1, 0.15, 0.3])
_MIN_RELATIVE_DIFFICULTY = 1e-3
_RANK_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class ErrorReferences:
    """Points with a known error: the held-out rows, or means over clusters of them."""

    scores: FloatArray  # (points, leading components)
    values: FloatArray  # (points,), reference values
    absolute_errors: FloatArray  # (points,)

    def compute_features(
        self,
        predictions: FloatArray,
        spreads: FloatArray | None,
        measures: FloatArray,
        neighbors: tuple[FloatArray, IntArray],
        residual_gain: float = 1.0,
    ) -> FloatArray:
        """Return the unit-free features of the difficulty model: (rows, 7).

        ``neighbors`` holds the squared distances to the nearest points, and their indices.
        """
        squared_distances, indices = neighbors
        error_unit = self.absolute_errors.mean() or 1.0
        rank_weights = 1 / (np.arange(indices.shape[1]) + RANK_OFFSET)
        rank_weights /= rank_weights.sum()
        level = (predictions - self.values.mean()) / (self.values.std() or 1.0)
        value_differences = np.abs(self.values[indices] - predictions[:, None])
        magnitudes = np.column_stack(
            [
                (self.absolute_errors[indices] * rank_weights).sum(axis=1) / error_unit,
                (value_differences * rank_weights).sum(axis=1) / error_unit,
                np.sqrt(squared_distances[:, :DISTANCE_NEIGHBOR_COUNT].mean(axis=1)),
                np.sqrt(measures[:, GH]),
                measures[:, RESIDUAL] * residual_gain,
                np.zeros(len(predictions)) if spreads is None else spreads / error_unit,
            ]
        )
        return np.column_stack([np.arcsinh(level), np.log(magnitudes + LOG_OFFSET)])


@dataclass(frozen=True, eq=False)
class PredictionIntervalModel:
    """Gives the half width ``quantile * difficulty`` of a prediction interval."""

    references: ErrorReferences
    difficulty: DifficultyModel
    quantile: float
    level: float  # the coverage that the sample count supports: at most the requested level
    residual_gain: float = 1.0  # above 1 if an instrument transfer smooths the spectra

    @cached_property
    def _index(self) -> ScoreIndex:
        return ScoreIndex(self.references.scores, NEIGHBOR_COUNT)

    def compute_half_widths(
        self, predictions: FloatArray, spreads: FloatArray | None, measurements: Measurements
    ) -> FloatArray:
        """``spreads`` is the SD among the members of an ensemble."""
        neighbors = self._index.find_nearest(measurements.scores)
        features = self.references.compute_features(
            predictions, spreads, measurements.measures, neighbors, self.residual_gain
        )
        return self.quantile * self.difficulty.predict(features)


def fit_interval_model(
    scores: FloatArray,
    values: FloatArray,
    measures: FloatArray,
    fold_labels: IntArray,
    *,
    entry_rows: IntArray,
    predictions: FloatArray,
    spreads: FloatArray | None,
    sample_count: int,
    level: float,
) -> tuple[PredictionIntervalModel, FloatArray]:
    """Calibrate intervals on held-out predictions; return the model and their own half widths.

    Parameters
    ----------
    scores, values, measures, fold_labels : arrays with one entry per held-out row
        ``fold_labels`` must keep dependent rows together.
    entry_rows, predictions, spreads : arrays with one entry per held-out prediction
        Under repeated cross-validation, several entries refer to one row.
    sample_count : int
        The number of held-out samples, with replicates counted as one.
    """
    absolute_errors = np.abs(predictions - values[entry_rows])
    row_errors = np.bincount(entry_rows, absolute_errors) / np.bincount(entry_rows)
    references = ErrorReferences(scores, values, row_errors)
    squared_distances, indices = _find_neighbors_in_other_folds(scores, fold_labels)
    neighbors = squared_distances[entry_rows], indices[entry_rows]
    return calibrate_intervals(
        references,
        references.compute_features(predictions, spreads, measures[entry_rows], neighbors),
        absolute_errors,
        fold_labels=fold_labels[entry_rows],
        sample_count=sample_count,
        level=level,
    )


def calibrate_intervals(
    references: ErrorReferences,
    features: FloatArray,
    absolute_errors: FloatArray,
    *,
    fold_labels: IntArray,
    sample_count: int,
    level: float,
) -> tuple[PredictionIntervalModel, FloatArray]:
    """Like `fit_interval_model`, from the features and the errors of the held-out rows."""
    difficulty = fit_difficulty_model(features, absolute_errors, _PRIOR_WEIGHTS)
    expected_errors = difficulty.predict(features)
    if np.ptp(fold_labels) > 0:
        for label in np.unique(fold_labels):
            is_test = fold_labels == label
            fold_difficulty = fit_difficulty_model(
                features[~is_test], absolute_errors[~is_test], _PRIOR_WEIGHTS
            )
            expected_errors[is_test] = fold_difficulty.predict(features[is_test])
    expected_errors = np.maximum(expected_errors, _MIN_RELATIVE_DIFFICULTY * difficulty.scale)
    nonconformity = absolute_errors / np.where(expected_errors > 0, expected_errors, 1)
    quantile, level = compute_conformal_quantile(nonconformity, sample_count, level)
    model = PredictionIntervalModel(references, difficulty, quantile, level)
    return model, quantile * expected_errors


def compute_conformal_quantile(
    nonconformity: FloatArray, sample_count: int, level: float
) -> tuple[float, float]:
    """Return the quantile of rank ceil((n + 1) * level) among n samples, and its actual level."""
    ascending = np.sort(nonconformity)
    rank = math.ceil((sample_count + 1) * level - _RANK_TOLERANCE)
    if rank <= sample_count:
        row_rank = math.ceil(rank * len(ascending) / sample_count - _RANK_TOLERANCE)
        return float(ascending[row_rank - 1]), level
    # No held-out error is rare enough, so use at least the quantile of a normal distribution.
    normal_quantile = stdtrit(sample_count, (1 + level) / 2) * np.sqrt(np.mean(ascending**2))
    return float(max(ascending[-1], normal_quantile)), sample_count / (sample_count + 1)


def count_required_samples(level: float) -> int:
    """Return the smallest sample count whose conformal quantile reaches ``level``."""
    return math.ceil(level / (1 - level) - _RANK_TOLERANCE)


def _find_neighbors_in_other_folds(
    scores: FloatArray, fold_labels: IntArray
) -> tuple[FloatArray, IntArray]:
    """A new sample has no replicate or group in the library, so a held-out row may use none."""
    row_count = len(fold_labels)
    neighbor_count = min(NEIGHBOR_COUNT, row_count - int(np.bincount(fold_labels).max()))
    squared_distances = np.empty((row_count, neighbor_count))
    indices = np.empty((row_count, neighbor_count), np.intp)
    for label in np.unique(fold_labels):
        is_test = fold_labels == label
        train = np.flatnonzero(~is_test)
        index = ScoreIndex(scores[train], neighbor_count)
        squared_distances[is_test], found = index.find_nearest(scores[is_test])
        indices[is_test] = train[found]
    return squared_distances, indices
