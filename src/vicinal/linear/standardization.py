"""Centring and scaling columns, with exact zeros for constant ones."""

import numpy as np

from vicinal._core.types import FloatArray

# A standard deviation below this fraction of a column's level is rounding error.
CONSTANT_COLUMN_TOLERANCE = 1e-13


def divide_or_zero(numerator: FloatArray | float, denominator: FloatArray | float) -> FloatArray:
    """Divide elementwise, with a result of 0 where ``denominator`` is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def sum_row_squares(matrix: FloatArray) -> FloatArray:
    """Return the squared Euclidean norm of each row, without a temporary matrix."""
    return np.einsum("ij,ij->i", matrix, matrix)


def sum_column_squares(matrix: FloatArray) -> FloatArray:
    """Return the squared Euclidean norm of each column, without a temporary matrix."""
    return np.einsum("ij,ij->j", matrix, matrix)


def standardize_columns(
    X: FloatArray, weights: FloatArray | None = None, *, scale: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return X centred (and scaled), the means, and the scales.

    ``weights`` sum to 1. With ``scale``, a constant column has scale 0 and becomes 0.
    """
    if weights is None:
        weights = np.full(len(X), 1 / len(X))
    # Relative to one of the rows, a constant column is exactly 0.
    origin = X[weights.argmax()]
    standardized = X - origin
    offset = weights @ standardized
    standardized -= offset
    scales = np.ones(X.shape[1])
    if scale:
        scales = np.sqrt(np.einsum("i,ij,ij->j", weights, standardized, standardized))
        scales[scales <= CONSTANT_COLUMN_TOLERANCE * np.abs(origin)] = 0.0
        standardized *= divide_or_zero(1.0, scales)
    return standardized, origin + offset, scales
