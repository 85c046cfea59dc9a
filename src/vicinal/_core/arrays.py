"""Array utilities: row blocks, deterministic subsamples and read-only arrays."""

import numpy as np

from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray

# 16 MB of float64, so that the temporary arrays of one block are negligible.
_VALUES_PER_BLOCK = 1 << 21
FLATNESS_TOLERANCE = 1e-11


def count_distinct(values: LabelArray) -> int:
    return len(np.unique(values))


def subsample_indices(count: int, max_count: int) -> IntArray:
    """Return at most ``max_count`` of ``range(count)``, ascending and deterministic."""
    if count <= max_count:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, max_count, replace=False))


def split_row_blocks(row_count: int, column_count: int) -> list[slice]:
    """Return slices that cover the rows of a matrix in blocks of bounded size."""
    block_size = max(1, _VALUES_PER_BLOCK // column_count)
    return [slice(start, start + block_size) for start in range(0, row_count, block_size)]


def find_flat_rows(X: FloatArray) -> BoolArray:
    """Return a mask of the rows that are constant up to rounding."""
    minima = X.min(axis=1)
    maxima = X.max(axis=1)
    return maxima - minima <= FLATNESS_TOLERANCE * np.maximum(np.abs(minima), np.abs(maxima))


def make_read_only[Array: np.ndarray](values: Array) -> Array:
    """Clear the writeable flag of ``values`` in place, and return it."""
    values.flags.writeable = False
    return values
