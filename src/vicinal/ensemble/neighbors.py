"""Euclidean neighbours among a member's points, and their weights as sparse matrices."""

import numpy as np
from scipy.sparse import csr_array

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal.neighbors.index import PointIndex, sort_neighbors


def find_nearest(
    index: PointIndex, queries: FloatArray, neighbor_count: int
) -> tuple[IntArray, FloatArray]:
    """Return the indices and root-mean-square distances of the nearest points, nearest first.

    If the index has fewer than ``neighbor_count`` points, all of them are returned.
    """
    point_count, column_count = index.points.shape
    neighbor_count = min(neighbor_count, point_count)
    indices = np.empty((len(queries), neighbor_count), np.int64)
    squares = np.empty(indices.shape)

    def search_chunk(chunk: slice) -> None:
        bounds = index.compute_bounds(queries[chunk])
        nearest = index.find_nearest(queries[chunk], bounds, neighbor_count)
        indices[chunk], squares[chunk] = sort_neighbors(*nearest)

    run_parallel_chunks(
        search_chunk, len(queries), index.query_cost, max_chunk_size=index.max_block_size
    )
    return indices, np.sqrt(squares / column_count)


def build_weight_matrix(indices: IntArray, weights: FloatArray, column_count: int) -> csr_array:
    """Return a matrix with ``weights[i]`` in the columns ``indices[i]``. Each row sums to 1."""
    normalized = weights / weights.sum(axis=1, keepdims=True)
    row_starts = indices.shape[1] * np.arange(len(indices) + 1)
    shape = len(indices), column_count
    return csr_array((normalized.ravel(), indices.ravel(), row_starts), shape)


def compute_shepard_weights(distances: FloatArray) -> FloatArray:
    """Return 1 / d^2 - 1 / d_last^2 up to a factor, for distances that ascend along each row.

    The last neighbour has weight 0, so a blend is continuous where the set of neighbours changes.
    If all distances are equal, so are the weights.
    """
    squares = np.maximum(distances**2, np.finfo(float).tiny)
    inverses = squares[:, :1] / squares
    weights = inverses - inverses[:, -1:]
    return np.where(weights[:, :1] > 0, weights, 1.0)
