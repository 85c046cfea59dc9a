"""An outlier detector and an interval model whose points are means of five or more samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vicinal._core.arrays import count_distinct
from vicinal._core.types import FloatArray, IntArray
from vicinal.neighbors.microaggregation import MIN_CLUSTER_SIZE, average_clusters, cluster_samples
from vicinal.scoring import Fold
from vicinal.uncertainty.components import NH, fit_principal_components
from vicinal.uncertainty.conformal import (
    NEIGHBOR_COUNT,
    ErrorReferences,
    PredictionIntervalModel,
    calibrate_intervals,
)
from vicinal.uncertainty.outliers import OutlierDetector, compute_limits
from vicinal.uncertainty.score_index import ScoreIndex

_MAX_CLUSTER_COUNT = 2000


def compact_detector(
    detector: OutlierDetector,
    spectra: FloatArray,
    rows: IntArray,
    sample_codes: IntArray,
    folds: Sequence[Fold],
    *,
    standardize: bool,
) -> OutlierDetector:
    """Measure NH to cluster centres. The other arguments are those that fitted ``detector``.

    The limit comes from rows that are held out of both the components and the clustering. In a
    small library, rows that shaped the components have less extreme scores than new ones.
    """
    assert detector.held_out is not None
    measures = detector.held_out.measures.copy()
    sample_count = min(count_distinct(sample_codes[train]) for train, _ in folds)
    for train, test in folds:
        components = fit_principal_components(
            spectra, rows[train], sample_count, standardize=standardize
        )
        scores = components.compute_scores(spectra)[rows]
        centers = _compute_centers(scores[train], sample_codes[train])
        measures[test, NH] = ScoreIndex(centers, 1).find_nearest(scores[test])[0][:, 0]
    # Only NH depends on the individual rows. Its limit after a transfer changes in proportion.
    limit_ratios = np.ones_like(detector.fitted_limits)
    nh_limit = compute_limits(measures, count_distinct(sample_codes))[NH]
    limit_ratios[NH] = nh_limit / detector.fitted_limits[NH]
    return replace(
        detector,
        reference_scores=_compute_centers(detector.reference_scores, sample_codes),
        fitted_limits=detector.fitted_limits * limit_ratios,
        minimum_limits=detector.minimum_limits * limit_ratios,
        held_out=None,
    )


def _compute_centers(scores: FloatArray, sample_codes: IntArray) -> FloatArray:
    cluster_codes = cluster_samples(scores, sample_codes, max_cluster_count=_MAX_CLUSTER_COUNT)
    return average_clusters(scores, cluster_codes, sample_codes)


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """The held-out predictions of a compact model. Every array has an entry per prediction."""

    scores: FloatArray
    measures: FloatArray
    values: FloatArray
    predictions: FloatArray
    spreads: FloatArray | None
    sample_codes: IntArray
    fold_labels: IntArray  # which keep dependent rows together

    @property
    def absolute_errors(self) -> FloatArray:
        return np.abs(self.predictions - self.values)

    def summarize(self, entries: IntArray | slice) -> ErrorReferences:
        """Return the mean score, value and absolute error of each cluster of these entries."""
        sample_codes = self.sample_codes[entries]
        cluster_codes = cluster_samples(
            self.scores[entries], sample_codes, max_cluster_count=_MAX_CLUSTER_COUNT
        )
        return ErrorReferences(
            *(
                average_clusters(array[entries], cluster_codes, sample_codes)
                for array in (self.scores, self.values, self.absolute_errors)
            )
        )


def fit_compact_intervals(
    held_out: HeldOutErrors, level: float
) -> tuple[PredictionIntervalModel, FloatArray]:
    """Return the interval model, and the half widths of the held-out predictions."""
    # A new sample is in no cluster, so a held-out row is compared with clusters of other folds.
    order = []
    fold_features = []
    for label in np.unique(held_out.fold_labels):
        test = np.flatnonzero(held_out.fold_labels == label)
        references = held_out.summarize(np.flatnonzero(held_out.fold_labels != label))
        features = references.compute_features(
            held_out.predictions[test],
            None if held_out.spreads is None else held_out.spreads[test],
            held_out.measures[test],
            ScoreIndex(references.scores, NEIGHBOR_COUNT).find_nearest(held_out.scores[test]),
        )
        order.append(test)
        fold_features.append(features)
    features = np.concatenate(fold_features)[np.argsort(np.concatenate(order))]

    # The model stores the range of each feature, whose ends must not be those of one sample.
    sorted_features = np.sort(average_samples(features, held_out.sample_codes), axis=0)
    minima = sorted_features[:MIN_CLUSTER_SIZE].mean(axis=0)
    maxima = sorted_features[-MIN_CLUSTER_SIZE:].mean(axis=0)
    return calibrate_intervals(
        held_out.summarize(slice(None)),
        features.clip(minima, maxima),
        held_out.absolute_errors,
        fold_labels=held_out.fold_labels,
        sample_count=count_distinct(held_out.sample_codes),
        level=level,
    )


def average_samples(values: FloatArray, sample_codes: IntArray) -> FloatArray:
    """Return the mean of the replicates of each sample."""
    return average_clusters(values, np.unique(sample_codes, return_inverse=True)[1], sample_codes)


def summarize_extremes(values: FloatArray, sample_codes: IntArray) -> FloatArray:
    """Return a range that contains the value of every sample, but reveals neither extreme.

    No member of a set of n lies more than sqrt(n - 1) SDs from its mean (Samuelson's inequality).
    """
    ascending = np.sort(average_samples(values, sample_codes))
    lowest = ascending[:MIN_CLUSTER_SIZE]
    highest = ascending[-MIN_CLUSTER_SIZE:]
    factor = np.sqrt(MIN_CLUSTER_SIZE - 1)
    return np.array(
        [lowest.mean() - factor * lowest.std(), highest.mean() + factor * highest.std()]
    )
