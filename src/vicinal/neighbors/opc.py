"""The "optimal principal components" criterion of Ramirez-Lopez et al. (2013)."""

import math

import numpy as np

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.search import SIMD_BLOCK_SIZE, find_nearest_by_prefix

# In a larger library, evenly spaced rows are paired; their neighbours still come from all rows.
_MAX_PAIR_COUNT = 10_000


def compute_opc_curve(scores: FloatArray, Y: FloatArray) -> FloatArray:
    """Return the RMS difference in y between nearest neighbours on 1, 2, ... scaled scores."""
    deviations = scores.std(axis=0)
    scores = np.ascontiguousarray(scores / np.where(deviations > 0, deviations, 1))
    rows = np.flatnonzero(~np.isnan(Y).all(axis=1))
    rows = rows[:: math.ceil(len(rows) / _MAX_PAIR_COUNT)]

    squared_differences = (Y[_find_nearest_rows(scores, rows)] - Y[rows]) ** 2
    pair_counts = (~np.isnan(squared_differences)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        rmsd = np.sqrt(np.nansum(squared_differences, axis=1) / pair_counts)
    rmsd[pair_counts == 0] = np.inf
    if Y.shape[1] == 1:
        return rmsd[:, 0]
    y_deviations = np.nanstd(Y, axis=0)
    return (rmsd / np.where(y_deviations > 0, y_deviations, 1)).mean(axis=1)


def _find_nearest_rows(scores: FloatArray, rows: IntArray) -> IntArray:
    """Return the nearest other row for each component count and each of ``rows``."""
    nearest = np.empty((scores.shape[1], len(rows)), np.int64)

    def process_blocks(blocks: slice) -> None:
        chunk = slice(blocks.start * SIMD_BLOCK_SIZE, blocks.stop * SIMD_BLOCK_SIZE)
        chunk_nearest = np.empty_like(nearest[:, chunk], order="C")
        find_nearest_by_prefix(scores, rows[chunk].copy(), chunk_nearest)
        nearest[:, chunk] = chunk_nearest

    block_count = math.ceil(len(rows) / SIMD_BLOCK_SIZE)
    run_parallel_chunks(process_blocks, block_count, 4.0 * SIMD_BLOCK_SIZE * scores.size)
    return nearest
