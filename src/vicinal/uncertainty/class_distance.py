"""The distance of a spectrum to its predicted class, which reveals classes that the library lacks.

The statistic is ``log(d_class) - b log(d_library)``, for the squared shrunk Mahalanobis distances
to the class and to the whole library. A spectrum that is unusual in ways that all classes share is
far from both, so the second term separates it from one that resembles no class in particular.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from vicinal._core.arrays import count_distinct, split_row_blocks
from vicinal._core.threads import limit_blas_threads
from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.view_table import IDENTITY, build_views
from vicinal.ensemble.views import View
from vicinal.linear.outliers import estimate_upper_quantile
from vicinal.linear.standardization import sum_row_squares
from vicinal.linear.within_class import WithinClassBasis
from vicinal.neighbors.dissimilarity import project
from vicinal.neighbors.microaggregation import MIN_CLUSTER_SIZE

FALSE_ALARM_RATE = 0.04

_FOLD_COUNT = 5
_DIMENSION_COUNT = 60
LIBRARY_DISTANCE_EXPONENT = 0.25
# A class's mean held-out statistic is shrunk to the pooled one with the weight of this many rows.
_PRIOR_ROW_COUNT = 3
_MAX_ROWS_PER_CLASS = 2000
# A squared distance is bounded below by this, so that its logarithm is finite.
MIN_SQUARED_DISTANCE = 1e-6


class _MetricSettings(NamedTuple):
    view_key: str
    pooled_shrinkage: float  # of the pooled covariance, towards its mean variance
    class_shrinkage: float  # of each class's covariance, towards the shrunk pooled one


_METRIC_SETTINGS = (_MetricSettings("none", 0.003, 0.1), _MetricSettings("d1", 0.1, 0.5))


@dataclass(frozen=True, eq=False)
class ClassMetric:
    """Mahalanobis distances on one view. The last centre and whitening are the whole library's."""

    view: View
    mean: FloatArray  # (view columns,)
    axes: FloatArray  # (dimensions, view columns)
    centers: FloatArray  # (classes + 1, dimensions)
    whitenings: FloatArray  # (classes + 1, dimensions, dimensions)

    @classmethod
    def fit(
        cls,
        view: View,
        features: FloatArray,
        class_codes: IntArray,
        class_count: int,
        settings: _MetricSettings,
    ) -> Self:
        """``features`` is the view of the library."""
        basis = WithinClassBasis.fit(
            features, class_codes, class_count, scale=True, max_dimension_count=_DIMENSION_COUNT
        )
        axes = basis.compute_whitening(settings.pooled_shrinkage)
        scores = (features - basis.mean) @ axes.T
        row_sets = [scores[class_codes == code] for code in range(class_count)] + [scores]
        centers = np.zeros((len(row_sets), len(axes)))
        covariances = np.tile(settings.class_shrinkage * np.eye(len(axes)), (len(row_sets), 1, 1))
        for index, rows in enumerate(row_sets):
            if len(rows):
                centers[index] = rows.mean(axis=0)
                deviations = rows - centers[index]
                covariances[index] += deviations.T @ deviations / max(1, len(rows) - 1)
        whitenings = np.linalg.inv(np.linalg.cholesky(covariances))
        return cls(view, basis.mean, axes, centers, whitenings)

    def compute_statistics(self, features: FloatArray, class_codes: IntArray) -> FloatArray:
        """Return the statistic of each row of the view, for the class in ``class_codes``."""
        scores = project(features, self.mean, self.axes)
        statistics = -LIBRARY_DISTANCE_EXPONENT * self._compute_log_distances(scores, -1)
        for code in np.unique(class_codes):
            is_in_class = class_codes == code
            statistics[is_in_class] += self._compute_log_distances(scores[is_in_class], code)
        return statistics

    def compute_all_statistics(self, features: FloatArray) -> FloatArray:
        """Return the statistic of each row for every class: (rows, classes)."""
        scores = project(features, self.mean, self.axes)
        indices = range(len(self.centers))
        distances = np.column_stack([self._compute_log_distances(scores, i) for i in indices])
        return distances[:, :-1] - LIBRARY_DISTANCE_EXPONENT * distances[:, -1:]

    def _compute_log_distances(self, scores: FloatArray, index: int) -> FloatArray:
        whitened = project(scores, self.centers[index], self.whitenings[index])
        return np.log(np.clip(sum_row_squares(whitened), MIN_SQUARED_DISTANCE, np.finfo(float).max))


@dataclass(frozen=True, eq=False)
class ClassDistanceModel:
    """The mean statistic of a few metrics, and its limit in each class."""

    metrics: tuple[ClassMetric, ...]
    limits: FloatArray  # (classes,); NaN for a class with too few samples

    @classmethod
    def fit(
        cls,
        X: FloatArray,
        class_codes: IntArray,
        group_codes: IntArray,
        wavelengths: FloatArray | None,
        has_named_columns: bool,
        *,
        sample_codes: IntArray | None = None,
    ) -> Self:
        """Fit the metrics, and estimate the limits from held-out rows of each class.

        ``group_codes`` mark dependent rows. A class gets a limit if it has two groups and five
        samples, which are the groups unless ``sample_codes`` is given. Others are not stored.
        """
        class_count = int(class_codes.max()) + 1
        rows = _select_rows(
            class_codes, group_codes, group_codes if sample_codes is None else sample_codes
        )
        if not len(rows):
            return cls((), np.full(class_count, np.nan))
        class_codes = class_codes[rows]
        fold_indices = _assign_folds(class_codes, group_codes[rows])
        views = build_views(X, wavelengths, has_named_columns)

        metrics = []
        held_out = np.zeros((len(rows), class_count))
        with limit_blas_threads():
            for settings in _METRIC_SETTINGS:
                view = views.get(settings.view_key, views[IDENTITY])
                features = view.transform(X, rows)
                metrics.append(ClassMetric.fit(view, features, class_codes, class_count, settings))
                for fold_index in np.unique(fold_indices):
                    is_test = fold_indices == fold_index
                    metric = ClassMetric.fit(
                        view, features[~is_test], class_codes[~is_test], class_count, settings
                    )
                    held_out[is_test] += metric.compute_all_statistics(features[is_test])
        limits = _estimate_limits(held_out / len(metrics), class_codes)
        return cls(tuple(metrics), limits)

    def compute_ratios(self, X: FloatArray, class_codes: IntArray) -> FloatArray:
        """Return each row's distance over the limit of its class; NaN if that has no limit."""
        log_ratios = -self.limits[class_codes]
        for block in split_row_blocks(*X.shape):
            for metric in self.metrics:
                features = metric.view.transform(X[block])
                statistics = metric.compute_statistics(features, class_codes[block])
                log_ratios[block] += statistics / len(self.metrics)
        # The statistic is in terms of squared distances.
        return np.exp(log_ratios / 2)


def _select_rows(class_codes: IntArray, group_codes: IntArray, sample_codes: IntArray) -> IntArray:
    """Return the rows of the classes that are large enough, thinned evenly in very large ones."""
    selected = [np.empty(0, np.intp)]
    for code in np.unique(class_codes):
        rows = np.flatnonzero(class_codes == code)
        rows = rows[:: math.ceil(len(rows) / _MAX_ROWS_PER_CLASS)]
        has_enough_samples = count_distinct(sample_codes[rows]) >= MIN_CLUSTER_SIZE
        if has_enough_samples and count_distinct(group_codes[rows]) > 1:
            selected.append(rows)
    return np.sort(np.concatenate(selected))


def _assign_folds(class_codes: IntArray, group_codes: IntArray) -> IntArray:
    """Assign the groups of each class to the folds round-robin, so that no fold lacks a class."""
    fold_indices = np.empty(len(class_codes), np.intp)
    for code in np.unique(class_codes):
        is_in_class = class_codes == code
        fold_indices[is_in_class] = pd.factorize(group_codes[is_in_class])[0] % _FOLD_COUNT
    return fold_indices


def _estimate_limits(held_out: FloatArray, class_codes: IntArray) -> FloatArray:
    """Return each class's mean statistic, plus one quantile of the deviations of all classes.

    ``held_out`` has the shape (rows, classes). A query is tested against its predicted class, so
    each row counts for its nearest class. Otherwise mislabelled rows would inflate the limits.
    """
    rows = np.arange(len(held_out))
    class_count = held_out.shape[1]
    is_modelled = np.bincount(class_codes, minlength=class_count) > 0
    class_means, _ = _compute_shrunk_means(held_out[rows, class_codes], class_codes, class_count)
    nearest_codes = np.where(is_modelled, held_out - class_means, np.inf).argmin(axis=1)
    statistics = held_out[rows, nearest_codes]

    means, weights = _compute_shrunk_means(statistics, nearest_codes, class_count)
    # A new row has no part in its class's mean, so this is the deviation from the other rows.
    deviations = (statistics - means[nearest_codes]) * (weights / (weights - 1))[nearest_codes]
    limits = means + estimate_upper_quantile(deviations, FALSE_ALARM_RATE)
    return np.where(is_modelled, limits, np.nan)


def _compute_shrunk_means(
    values: FloatArray, class_codes: IntArray, class_count: int
) -> tuple[FloatArray, IntArray]:
    """Return each class's mean, shrunk to the overall mean, and its weight in rows."""
    weights = np.bincount(class_codes, minlength=class_count) + _PRIOR_ROW_COUNT
    sums = np.bincount(class_codes, values, class_count) + _PRIOR_ROW_COUNT * values.mean()
    return sums / weights, weights
