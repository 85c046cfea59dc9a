"""The matrices of a Gaussian process, computed in place and without the GIL."""

import ctypes
import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import get_cython_function_address

from vicinal._core.types import FloatArray
from vicinal._kernels.compilation import kernel

# exp(-r) is below the rounding error of the kernel's constant term from here on.
_MAX_DISTANCE = 40.0
_SQUARING_COUNT = 8
_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(10, 0, -1))


@kernel
def _convert_products(
    K: FloatArray,
    slopes: FloatArray,
    row_norms: FloatArray,
    column_norms: FloatArray,
    smooth: bool,
    linear_variance: float,
) -> None:
    """Overwrite the products a'b in ``K`` with the kernel, given the squared norms."""
    quadratic_factor = 1 / 3 if smooth else 0.0
    for i in range(len(row_norms)):
        row_norm = row_norms[i]
        K_row = K[i]
        slope_row = slopes[i]
        for j in range(len(column_norms)):
            product = K_row[j]
            square = max(row_norm + column_norms[j] - 2 * product, 0.0)
            r = np.sqrt(square)
            # Numba's exp does not vectorise. This is exp(-r) to an absolute 1e-15, by a Taylor
            # series and repeated squaring. Tracking exp(x) - 1 keeps the rounding error small.
            x = -min(r, _MAX_DISTANCE) * 0.5**_SQUARING_COUNT
            expm1 = 0.0
            for coefficient in _TAYLOR_COEFFICIENTS:
                expm1 = (expm1 + coefficient) * x
            for _ in range(_SQUARING_COUNT):
                expm1 *= expm1 + 2
            decay = expm1 + 1 if r < _MAX_DISTANCE else 0.0
            matern_32 = (r + 1) * decay
            K_row[j] = linear_variance * product + 1 + matern_32 + quadratic_factor * square * decay
            slope_row[j] = matern_32 * (1 / 3) if smooth else decay


def fill_covariances(
    A: FloatArray, B: FloatArray, smooth: bool, linear_variance: float, workspace: FloatArray
) -> None:
    """Compute the kernel 1 + linear_variance a'b + Matern(r), with r = |a - b|.

    ``workspace`` has the shape (2, rows of A, rows of B). On entry ``workspace[0]`` is A B'. On
    exit it is the kernel, and ``workspace[1]`` holds the slopes -2 d(Matern)/d(r^2).
    """
    K, slopes = workspace
    row_norms = np.einsum("ij,ij->i", A, A)
    column_norms = np.einsum("ij,ij->i", B, B)
    _convert_products(K, slopes, row_norms, column_norms, bool(smooth), float(linear_variance))


@kernel
def weight_slopes(
    inverse: FloatArray, dual_coefficients: FloatArray, factor: float, slopes: FloatArray
) -> None:
    """Overwrite ``inverse`` with W = inverse - factor a'a, and multiply ``slopes`` by W.

    Only the lower triangle of ``inverse`` is read. ``dual_coefficients`` is a: (targets, rows).
    """
    for i in range(len(inverse)):
        for j in range(i):
            inverse[j, i] = inverse[i, j]
    for i in range(len(inverse)):
        for target in range(len(dual_coefficients)):
            scaled = factor * dual_coefficients[target, i]
            for j in range(len(inverse)):
                inverse[i, j] -= scaled * dual_coefficients[target, j]
        for j in range(len(inverse)):
            slopes[i, j] *= inverse[i, j]


def solve_positive_definite(matrix: FloatArray, right_sides: FloatArray) -> FloatArray:
    """Return matrix^-1 right_sides. The matrix's lower triangle receives its Cholesky factor."""
    size = len(matrix)
    solution = np.array(right_sides, float, order="F")
    _call_lapack("dpotrf", size, matrix, size)
    _call_lapack("dpotrs", size, solution.shape[1], matrix, size, solution, size)
    return solution


def invert_from_cholesky(factor: FloatArray) -> None:
    """Overwrite a lower Cholesky factor with the lower triangle of the matrix's inverse."""
    _call_lapack("dpotri", len(factor), factor, len(factor))


def compute_inverse_diagonal(factor: FloatArray) -> FloatArray:
    """Return the diagonal of a matrix's inverse. Its lower Cholesky factor is overwritten."""
    _call_lapack("dtrtri", b"N", len(factor), factor, len(factor))
    return _sum_lower_squares(factor)


@kernel
def _sum_lower_squares(matrix: FloatArray) -> FloatArray:
    """Return each column's sum of squares over the lower triangle."""
    sums = np.zeros(len(matrix))
    for i in range(len(matrix)):
        for j in range(i + 1):
            sums[j] += matrix[i, j] ** 2
    return sums


@cache
def _load_lapack_routine(name: str, argument_count: int) -> Callable[..., None]:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * argument_count)(address)


def _call_lapack(name: str, *arguments: bytes | int | FloatArray) -> None:
    """Call a routine on the lower triangle of a C-ordered float64 matrix, and check its status.

    SciPy's wrappers hold the GIL, and ctypes releases it.
    """
    # Fortran sees the transpose, so "U" is the lower triangle.
    pointers: list[object] = [b"U"]
    for argument in arguments:
        match argument:
            case int():
                pointers.append(ctypes.byref(ctypes.c_int(argument)))
            case bytes():
                pointers.append(argument)
            case _:
                pointers.append(argument.ctypes.data)
    status = ctypes.c_int()
    _load_lapack_routine(name, len(pointers) + 1)(*pointers, ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError(
            f"{name} returned status {status.value}: the matrix is not positive definite."
        )
