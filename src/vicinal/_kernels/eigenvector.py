"""The leading eigenvector of the small symmetric matrix that PLS with several targets needs.

Lanczos iteration takes a few tens of matrix-vector products, so its cost is quadratic in the
number of targets.
"""

from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray
from vicinal._kernels.compilation import subkernel
from vicinal._kernels.simd import combine_rows, multiply_rows
from vicinal._kernels.vectors import compute_dot, fill_vector, scale_vector

# The residual norm at which the iteration stops, relative to the largest diagonal element.
_RESIDUAL_TOLERANCE = 1e-13
# Testing for convergence costs about as much as this many Lanczos steps.
_STEPS_PER_TEST = 6
_MAX_LAGUERRE_STEPS = 50

# The rows of EigenWorkspace.tridiagonal.
_DIAGONAL = 0
_OFF_DIAGONAL = 1
_PIVOTS = 2


class EigenWorkspace(NamedTuple):
    eigenvector: FloatArray  # (1, size): the output
    basis: FloatArray  # (size + 1, size)
    tridiagonal: FloatArray  # (3, size)
    coefficients: FloatArray  # (1, size)


def allocate_eigen_workspace(size: int) -> EigenWorkspace:
    return EigenWorkspace(*(np.zeros((count, size)) for count in (1, size + 1, 3, 1)))


@subkernel
def _solve_tridiagonal(tridiagonal: FloatArray, size: int, out: FloatArray) -> None:
    """out = the leading eigenvector of a symmetric tridiagonal matrix T, with length 1.

    Laguerre's method descends to the largest root of det(x - T) from Gershgorin's bound. The
    determinant is the product of the pivots of x - T, which also give the eigenvector.
    """
    diagonal = tridiagonal[_DIAGONAL]
    off_diagonal = tridiagonal[_OFF_DIAGONAL]
    pivots = tridiagonal[_PIVOTS]
    root = diagonal[0] + off_diagonal[0]
    for i in range(1, size):
        root = max(root, diagonal[i] + off_diagonal[i - 1] + off_diagonal[i])
    for _ in range(_MAX_LAGUERRE_STEPS):
        # The derivatives of the current pivot over the pivot, and those of log det(x - T).
        slope = curvature = log_slope = log_curvature = coupling = 0.0
        for i in range(size - 1, -1, -1):
            pivots[i] = max(root - diagonal[i] - coupling, 1e-30)
            inverse = 1 / pivots[i]
            curvature = coupling * (curvature - 2 * slope * slope) * inverse
            slope = (1 + coupling * slope) * inverse
            log_slope += slope
            log_curvature += curvature - slope * slope
            coupling = off_diagonal[max(i - 1, 0)] ** 2 * inverse
        discriminant = (size - 1) * (-size * log_curvature - log_slope * log_slope)
        step = size / (log_slope + np.sqrt(max(discriminant, 0.0)))
        if not step > 1e-15 * root:
            break
        root -= step
    out[0] = 1.0
    for i in range(1, size):
        out[i] = out[i - 1] * off_diagonal[i - 1] / pivots[i]
    scale_vector(out[:size], 1 / np.sqrt(compute_dot(out[:size], out)))


@subkernel
def compute_leading_eigenvector(matrix: FloatArray, size: int, workspace: EigenWorkspace) -> None:
    """Set ``workspace.eigenvector`` for the positive semidefinite ``matrix[:size, :size]``."""
    eigenvector, basis, tridiagonal, coefficients = workspace
    max_diagonal = 0.0
    for i in range(size):
        max_diagonal = max(max_diagonal, matrix[i, i])
        # An irregular start, which no symmetry of the targets makes orthogonal to the result.
        value = 1e3 * np.sqrt(i + 1.5)
        basis[0, i] = value - np.floor(value) - 0.5
    norm = np.sqrt(compute_dot(basis[0, :size], basis[0]))

    step_count = 0
    while True:
        scale_vector(basis[step_count, :size], 1 / norm)
        vector = basis[step_count + 1 :]
        multiply_rows(matrix, 0, size, size, basis[step_count:], 1, vector)
        scale_vector(vector[0, :size], 1 / max_diagonal)
        tridiagonal[_DIAGONAL, step_count] = compute_dot(vector[0, :size], basis[step_count])
        step_count += 1
        for _ in range(2):  # one pass loses orthogonality
            multiply_rows(basis, 0, step_count, size, vector, 1, coefficients)
            scale_vector(coefficients[0, :step_count], -1.0)
            combine_rows(basis, 0, step_count, size, coefficients, 1, vector)
        norm = np.sqrt(compute_dot(vector[0, :size], vector[0]))
        tridiagonal[_OFF_DIAGONAL, step_count - 1] = norm

        is_exhausted = step_count == size or not norm > _RESIDUAL_TOLERANCE
        if is_exhausted or step_count % _STEPS_PER_TEST == 0:
            _solve_tridiagonal(tridiagonal, step_count, coefficients[0])
            if is_exhausted or norm * coefficients[0, step_count - 1] < _RESIDUAL_TOLERANCE:
                break
    fill_vector(eigenvector[0, :size], 0.0)
    combine_rows(basis, 0, step_count, size, coefficients, 1, eigenvector)
