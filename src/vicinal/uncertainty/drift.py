"""Testing whether a batch of spectra, as a whole, has drifted from the library.

Each spectrum becomes the direction in which it deviates from the nearest cluster centre of the
library. Without drift those directions average to the library's own mean, whichever materials the
batch holds. Directions have unit length, so a few abnormal spectra cannot decide the test.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import FloatArray, IntArray
from vicinal.neighbors.index import find_nearest_centers
from vicinal.validation.embedding import Embedding, average_by_code

SIGNIFICANCE_LEVEL = 0.01
# The length of the mean direction. A large batch makes any difference significant, so a
# smaller shift than this is not reported.
MIN_EFFECT_SIZE = 0.15

_COMPONENT_COUNT = 50
_MAX_SAMPLE_COUNT = 2000
_MIN_BATCH_SIZE = 5
_MIN_CLUSTER_SIZE = 5
_SAMPLES_PER_CLUSTER = 25
_LLOYD_ITERATION_COUNT = 8


@dataclass(frozen=True)
class DriftResult:
    """The verdict on a batch.

    Attributes
    ----------
    is_drifted : bool
        Whether the shift is both significant and large enough to matter.
    p_value : float
        Against the hypothesis of no shift. It is 1 for fewer than 5 samples.
    effect_size : float
        From 0 (the spectra deviate from the library in all directions) to 1 (all in one).
    sample_count : int
        The samples that were tested; replicate scans count once.
    """

    is_drifted: bool
    p_value: float
    effect_size: float
    sample_count: int


@dataclass(frozen=True, eq=False)
class DriftDetector:
    """A summary of the library. Each cluster centre is the mean of at least five samples."""

    embedding: Embedding
    centers: FloatArray  # (clusters, components)
    whitening: FloatArray  # (components, components), of the deviations from the centres
    mean_direction: FloatArray
    sample_count: int

    def test(self, X: FloatArray, sample_codes: IntArray | None = None) -> DriftResult:
        """Test finite spectra on the library's axis. Scans that share a code count once."""
        codes = np.arange(len(X)) if sample_codes is None else sample_codes
        points = _embed_samples(self.embedding, X, codes) if len(X) else np.empty((0, 0))
        count = len(points)
        if count < _MIN_BATCH_SIZE:
            return DriftResult(False, 1.0, 0.0, count)
        directions = self._compute_directions(points) - self.mean_direction

        # T = n |mean|^2 is a sum of chi-squares, weighted by the eigenvalues of the directions'
        # covariance. Satterthwaite's approximation matches its first two moments.
        mean = directions.mean(axis=0)
        centered = directions - mean
        covariance = centered.T @ centered / (count - 1)
        trace = max(float(np.trace(covariance)), 1e-12)
        # The squared sample covariance overestimates tr(C^2) by tr(C)^2 / (n - 1).
        squared_trace = float(np.sum(covariance**2)) - trace**2 / (count - 1)
        degrees_of_freedom = trace**2 / max(squared_trace, trace**2 / len(mean))
        variance_of_mean = trace * (1 / count + 1 / self.sample_count)
        squared_shift = float(mean @ mean)
        p_value = float(
            chdtrc(degrees_of_freedom, degrees_of_freedom * squared_shift / variance_of_mean)
        )
        effect_size = min(1.0, float(np.sqrt(max(squared_shift - variance_of_mean, 0.0))))
        is_drifted = p_value < SIGNIFICANCE_LEVEL and effect_size >= MIN_EFFECT_SIZE
        return DriftResult(is_drifted, p_value, effect_size, count)

    def recenter(self, X: FloatArray, sample_codes: IntArray) -> Self:
        """Return a detector for which these spectra, such as transfer standards, have no drift."""
        points = _embed_samples(self.embedding, X, sample_codes)
        mean_direction = self._compute_directions(points).mean(axis=0)
        return replace(self, mean_direction=mean_direction, sample_count=len(points))

    def _compute_directions(self, points: FloatArray) -> FloatArray:
        deviations = points - self.centers[find_nearest_centers(points, self.centers)]
        return _normalize(deviations @ self.whitening)


def fit_drift_detector(
    X: FloatArray, sample_codes: IntArray, *, is_spectral: bool
) -> DriftDetector:
    """Summarise a library of finite spectra, in which scans of one sample share a code."""
    sample_count = len(np.unique(sample_codes))
    component_count = int(np.clip(sample_count // 5, 1, _COMPONENT_COUNT))
    embedding = Embedding.fit(X, component_count, is_spectral=is_spectral)
    points = _embed_samples(embedding, X, sample_codes)
    centers = _find_cluster_centers(points)
    deviations = points - centers[find_nearest_centers(points, centers)]
    variances, axes = np.linalg.eigh(deviations.T @ deviations / len(points))
    whitening = axes / np.sqrt(np.maximum(variances, 1e-12 * variances[-1] or 1.0))
    mean_direction = _normalize(deviations @ whitening).mean(axis=0)
    return DriftDetector(embedding, centers, whitening, mean_direction, len(points))


def _embed_samples(embedding: Embedding, X: FloatArray, sample_codes: IntArray) -> FloatArray:
    """Return the mean scores of each sample, for at most ``_MAX_SAMPLE_COUNT`` samples."""
    codes = pd.factorize(sample_codes)[0]
    rows = np.flatnonzero(np.isin(codes, subsample_indices(codes.max() + 1, _MAX_SAMPLE_COUNT)))
    return average_by_code(embedding.transform(X[rows]), pd.factorize(codes[rows])[0])


def _find_cluster_centers(points: FloatArray) -> FloatArray:
    """k-means from a fixed sample of rows. Clusters that become too small are dissolved."""
    centers = points[subsample_indices(len(points), max(1, len(points) // _SAMPLES_PER_CLUSTER))]
    for _ in range(_LLOYD_ITERATION_COUNT):
        clusters = pd.factorize(find_nearest_centers(points, centers))[0]
        sizes = np.bincount(clusters)
        centers = average_by_code(points, clusters)[
            sizes >= min(_MIN_CLUSTER_SIZE, int(sizes.max()))
        ]
    return centers


def _normalize(vectors: FloatArray) -> FloatArray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1.0)
