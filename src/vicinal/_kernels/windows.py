"""Pearson's correlation in moving windows."""

import numpy as np

from vicinal._core.types import FloatArray
from vicinal._kernels.compilation import kernel
from vicinal._kernels.search import FLAT_TOLERANCE, SIMD_BLOCK_SIZE

# The first axis of the output of compute_window_moments.
_CENTERED_VALUES = 0
_WINDOW_SUMS = 1
INVERSE_NORMS = 2
MOMENT_COUNT = 3


@kernel
def compute_window_moments(X: FloatArray, window: int, out: FloatArray) -> None:
    """Per row: its centred values, and each window's sum / sqrt(window) and 1 / norm (0 if flat).

    ``out`` is (MOMENT_COUNT, columns, rows), so that a loop over the rows vectorises.
    """
    column_count = X.shape[1]
    centered = np.empty(column_count)
    for i in range(len(X)):
        mean = X[i].sum() / column_count
        for j in range(column_count):
            centered[j] = out[_CENTERED_VALUES, j, i] = X[i, j] - mean
        for start in range(column_count - window + 1):
            values = centered[start : start + window]
            first = centered[start]
            total = squared_norm = 0.0
            for j in range(window):
                total += values[j] - first
                squared_norm += (values[j] - first) ** 2
            squared_norm -= total * total / window
            out[_WINDOW_SUMS, start, i] = (total + window * first) / np.sqrt(window)
            noise = window * (1e-16 * first * first + FLAT_TOLERANCE * mean * mean)
            is_flat = not squared_norm > noise
            out[INVERSE_NORMS, start, i] = 0.0 if is_flat else 1 / np.sqrt(squared_norm)


@kernel
def sum_window_correlations(
    library: FloatArray, queries: FloatArray, window: int, out: FloatArray
) -> None:
    """out[query, row] = the sum of Pearson's r over all windows, from running cross-products.

    ``library`` is (blocks, MOMENT_COUNT, columns, SIMD_BLOCK_SIZE) and ``queries`` is
    (queries, MOMENT_COUNT, columns), both from `compute_window_moments`.
    """
    cross_products = np.empty(SIMD_BLOCK_SIZE)
    totals = np.empty(SIMD_BLOCK_SIZE)
    column_count = library.shape[2]
    for block in range(len(library)):
        values = library[block, _CENTERED_VALUES]
        sums = library[block, _WINDOW_SUMS]
        inverse_norms = library[block, INVERSE_NORMS]
        for query in range(len(queries)):
            query_values = queries[query, _CENTERED_VALUES]
            for i in range(SIMD_BLOCK_SIZE):
                cross_products[i] = totals[i] = 0.0
            for j in range(window - 1):
                for i in range(SIMD_BLOCK_SIZE):
                    cross_products[i] += values[j, i] * query_values[j]
            for start in range(column_count - window + 1):
                end = start + window - 1
                first_value = query_values[start]
                last_value = query_values[end]
                query_sum = queries[query, _WINDOW_SUMS, start]
                query_inverse_norm = queries[query, INVERSE_NORMS, start]
                for i in range(SIMD_BLOCK_SIZE):
                    product = cross_products[i] + values[end, i] * last_value
                    covariance = product - sums[start, i] * query_sum
                    totals[i] += covariance * inverse_norms[start, i] * query_inverse_norm
                    cross_products[i] = product - values[start, i] * first_value
            for i in range(SIMD_BLOCK_SIZE):
                out[query, block * SIMD_BLOCK_SIZE + i] = totals[i]
