"""Robust estimators of location and scale."""

import numpy as np

from vicinal._core.types import FloatArray

_MAX_WEISZFELD_ITERATIONS = 500
# Both are relative to the median squared distance.
_MIN_SQUARED_DISTANCE = 1e-14
_SQUARED_STEP_TOLERANCE = 1e-20


def compute_median(values: FloatArray, axis: int = -1) -> FloatArray:
    """Return the median of finite values. A vectorised sort is faster than `numpy.median`."""
    ordered = np.sort(np.moveaxis(values, axis, -1))
    count = ordered.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def compute_median_magnitude(values: FloatArray, axis: int = -1) -> FloatArray:
    """Return the median absolute value; the mean one where more than half are 0."""
    magnitudes = np.abs(values)
    median = compute_median(magnitudes, axis)
    return median if median.all() else np.where(median > 0, median, magnitudes.mean(axis))


def compute_column_median(points: FloatArray) -> FloatArray:
    """Return the median of each column of ``points`` (..., rows, columns)."""
    return compute_median(points, axis=-2)


def compute_spatial_median(points: FloatArray) -> FloatArray:
    """Return the point with the least sum of distances to the rows, by Weiszfeld's iteration.

    ``points`` has the shape (..., rows, columns), and each set of rows gets its own median.
    """
    origin = compute_column_median(points)
    centered = points - origin[..., None, :]
    squared_norms = np.vecdot(centered, centered)
    squared_scale = compute_median_magnitude(squared_norms)[..., None]
    # The lower bound avoids division by zero when the estimate coincides with a row.
    lower_bound = np.where(squared_scale > 0, _MIN_SQUARED_DISTANCE * squared_scale, 1.0)
    step_tolerance = _SQUARED_STEP_TOLERANCE * squared_scale
    offset = np.zeros_like(origin)
    for _ in range(_MAX_WEISZFELD_ITERATIONS):
        squared_distances = squared_norms - 2 * np.matvec(centered, offset)
        squared_distances += np.vecdot(offset, offset)[..., None]
        weights = 1 / np.sqrt(np.maximum(squared_distances, lower_bound))
        step = np.vecmat(weights, centered) / weights.sum(axis=-1, keepdims=True) - offset
        offset += step
        if (np.vecdot(step, step)[..., None] <= step_tolerance).all():
            break
    return origin + offset


CENTER_ESTIMATORS = frozendict(
    spatial_median=compute_spatial_median, column_median=compute_column_median
)
