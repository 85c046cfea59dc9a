"""The generated SIMD loops and the eigenvector solver, against NumPy."""

import numba
import numpy as np
import pytest

from vicinal._kernels.eigenvector import allocate_eigen_workspace, compute_leading_eigenvector
from vicinal._kernels.simd import LANE_COUNT, combine_rows, combine_squares, multiply_rows


@numba.njit
def run_products(matrix, start, stop, width, factors, lane_count, sums, squares, products):
    combine_rows(matrix, start, stop, width, factors, lane_count, sums)
    combine_squares(matrix, start, stop, width, factors, lane_count, squares)
    multiply_rows(matrix, start, stop, width, factors, lane_count, products)


@numba.njit
def run_eigen_solver(matrix, workspace):
    compute_leading_eigenvector(matrix, len(matrix), workspace)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_are_exact_on_integers_and_write_nothing_else(dtype):
    generator = np.random.default_rng(0)
    matrix = generator.integers(-9, 10, (20, 300)).astype(dtype)
    factors = generator.integers(-9, 10, (LANE_COUNT, 301)).astype(dtype)
    for width in range(301):
        lane_count = generator.integers(LANE_COUNT + 1)
        start, stop = np.sort(generator.integers(21, size=2))
        actual = np.ones((3, LANE_COUNT, 302), dtype)
        run_products(matrix, start, stop, width, factors, lane_count, *actual)
        block = matrix[start:stop, :width]
        expected = np.ones_like(actual)
        expected[0, :lane_count, :width] += factors[:lane_count, start:stop] @ block
        expected[1, :lane_count, :width] += factors[:lane_count, start:stop] @ block**2
        expected[2, :lane_count, start:stop] = factors[:lane_count, :width] @ block.T
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("size", [2, 3, 7, 23, 60])
@pytest.mark.parametrize("spectrum", ["graded", "clustered", "repeated", "rank 1", "diagonal"])
def test_leading_eigenvector_has_the_largest_eigenvalue(size, spectrum):
    generator = np.random.default_rng(size)
    eigenvalues = {
        "graded": np.logspace(0, -14, size),
        "clustered": 1 - 1e-4 * np.arange(size),
        "repeated": np.r_[1, 1, np.full(size - 2, 0.3)],
        "rank 1": np.eye(size)[0],
        "diagonal": generator.permutation(size) / (size - 1),
    }[spectrum]
    for scale in (1e-80, 1.0, 1e80):
        basis = np.linalg.qr(generator.normal(size=(size, size)))[0]
        matrix = np.diag(eigenvalues) if spectrum == "diagonal" else basis * eigenvalues @ basis.T
        workspace = allocate_eigen_workspace(size)
        run_eigen_solver(scale * matrix, workspace)
        (vector,) = workspace.eigenvector
        assert np.linalg.norm(vector) == pytest.approx(1)
        np.testing.assert_allclose(matrix @ vector, vector, rtol=0, atol=1e-11)
