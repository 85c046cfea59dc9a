"""Microaggregation: clusters of similar samples whose means can stand in for a library."""

import numpy as np
from scipy.sparse import csr_array

from vicinal._core.threads import limit_blas_threads
from vicinal._core.types import FloatArray, IntArray

MIN_CLUSTER_SIZE = 5
# Each side of a split keeps this fraction of the samples, which bounds the depth of the tree.
_MIN_SPLIT_FRACTION = 0.1


def cluster_samples(
    points: FloatArray, sample_codes: IntArray, *, max_cluster_count: int
) -> IntArray:
    """Return a cluster code from 0 for each row of ``points``.

    The rows of a sample stay together. Every cluster has at least `MIN_CLUSTER_SIZE` samples,
    unless there are fewer in all. Clusters are split across their first principal axis for as long
    as both sides are large enough.
    """
    sample_indices = np.unique(sample_codes, return_inverse=True)[1]
    sample_points = _average_rows(points, sample_indices, np.ones(len(points)))
    min_size = max(MIN_CLUSTER_SIZE, len(sample_points) // max_cluster_count + 1)
    cluster_codes = np.empty(len(sample_points), np.intp)
    cluster_count = 0
    pending = [np.arange(len(sample_points))]
    with limit_blas_threads():
        while pending:
            members = pending.pop()
            if len(members) < 2 * min_size:
                cluster_codes[members] = cluster_count
                cluster_count += 1
            else:
                pending += [members[side] for side in _split(sample_points[members], min_size)]
    return cluster_codes[sample_indices]


def average_clusters(
    values: FloatArray, cluster_codes: IntArray, sample_codes: IntArray
) -> FloatArray:
    """Return the mean of each cluster's rows of ``values``, in which every sample counts once."""
    _, sample_indices, row_counts = np.unique(sample_codes, return_inverse=True, return_counts=True)
    return _average_rows(values, cluster_codes, 1 / row_counts[sample_indices])


def _average_rows(values: FloatArray, codes: IntArray, weights: FloatArray) -> FloatArray:
    fractions = weights / np.bincount(codes, weights)[codes]
    return csr_array((fractions, (codes, np.arange(len(codes))))) @ values


def _split(points: FloatArray, min_size: int) -> list[IntArray]:
    """Split along the first principal axis, where the variance between the sides is largest."""
    centered = points - points.mean(axis=0)
    axis = np.linalg.eigh(centered.T @ centered)[1][:, -1]
    projections = centered @ (axis * np.sign(axis[np.abs(axis).argmax()]))
    order = np.argsort(projections, kind="stable")
    count = len(points)
    min_side = max(min_size, int(_MIN_SPLIT_FRACTION * count))
    sizes = np.arange(min_side, count - min_side + 1)
    # The projections sum to 0, so the between-side sum of squares is S^2 n / (k (n - k)).
    between_squares = np.cumsum(projections[order])[sizes - 1] ** 2 / (sizes * (count - sizes))
    return np.split(order, [sizes[between_squares.argmax()]])
