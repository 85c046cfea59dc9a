"""Indexes for the exact search. All distances here are squared Euclidean distances."""

import math
from typing import Protocol

import numpy as np

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.compilation import as_read_only
from vicinal._kernels.pls import allocate_aligned_zeros
from vicinal._kernels.search import (
    SIMD_BLOCK_SIZE,
    UNDERFLOW_MARGIN,
    augment_points,
    compute_squared_distances,
    select_nearest,
)
from vicinal._kernels.windows import (
    INVERSE_NORMS,
    MOMENT_COUNT,
    compute_window_moments,
    sum_window_correlations,
)

# The largest block of the queries x library matrix that one thread holds.
_MAX_BLOCK_BYTES = 64 << 20
# The number of rows from which the centre and the range of the points are estimated.
_SAMPLE_SIZE = 64
_POINT_BLOCK_SIZE = 4096
# Running sums leave rounding error, so rows closer than this are compared for equality.
_DUPLICATE_CANDIDATE_SQUARE = 1e-4


class SearchIndex(Protocol):
    """The embedded library, with the operations that the search needs."""

    points: FloatArray
    query_cost: float  # approximate multiply-adds per query
    max_block_size: int  # the largest number of queries per call

    def compute_bounds(self, queries: FloatArray) -> FloatArray:
        """Return lower bounds on the distances (queries, rows), in the index's own units."""
        ...

    def count_candidates(self, bounds: FloatArray, square: float) -> int:
        """Return an upper bound on the number of rows within ``square`` of any one query."""
        ...

    def find_nearest(
        self, queries: FloatArray, bounds: FloatArray, count: int
    ) -> tuple[IntArray, FloatArray]:
        """Return the nearest rows and their distances, unsorted. Infinite bounds exclude rows."""
        ...

    def compute_distances(self, queries: FloatArray, rows: IntArray | None = None) -> FloatArray:
        """Return the distances to ``rows``, or to all rows."""
        ...


class PointIndex:
    """Filters the library with a float32 matrix product, then measures the candidates exactly."""

    def __init__(self, points: FloatArray) -> None:
        self.points = as_read_only(points)
        row_count, column_count = points.shape
        sample = points[:: max(1, row_count // _SAMPLE_SIZE)]
        self._center = np.median(sample, axis=0)
        value_range = np.abs(sample - self._center).max()
        self._gain = 1 / value_range if value_range > 0 else 1.0
        self._augmented = np.empty((row_count, column_count + 2), np.float32)
        run_parallel_chunks(
            lambda chunk: self._augment(self.points[chunk], self._augmented[chunk]),
            row_count,
            20 * column_count,
        )
        self.query_cost = row_count * (column_count + 40.0)
        block_limit = _MAX_BLOCK_BYTES // (4 * row_count)
        self.max_block_size = max(1, min(block_limit, max(48, column_count // 2)))

    def _augment(self, points: FloatArray, out: FloatArray) -> None:
        # Twice the largest rounding error of a float32 sum of this length, over |x|^2 + |q|^2.
        margin = (points.shape[1] + 8) * 2.0**-22
        augment_points(points, self._center, self._gain, margin, out)

    def compute_bounds(self, queries: FloatArray) -> FloatArray:
        """[-2 q, 1, |q|^2] . [x, |x|^2, 1] = |q - x|^2, less the margin in both squared norms."""
        augmented = np.empty((len(queries), self._augmented.shape[1]), np.float32)
        self._augment(as_read_only(queries), augmented)
        with np.errstate(all="ignore"):
            augmented[:, :-2] *= -2
            augmented[:, -1] = augmented[:, -2]
            augmented[:, -2] = 1
            return augmented @ self._augmented.T

    def count_candidates(self, bounds: FloatArray, square: float) -> int:
        is_excluded = bounds > np.float64(square * self._gain**2 + UNDERFLOW_MARGIN)
        return int((~is_excluded).sum(axis=1).max())

    def find_nearest(
        self, queries: FloatArray, bounds: FloatArray, count: int
    ) -> tuple[IntArray, FloatArray]:
        indices = np.zeros((len(queries), count), np.int64)
        squares = np.full((len(queries), count), np.inf)
        thresholds = np.array([np.partition(row, count - 1)[count - 1] for row in bounds])
        select_nearest(
            self.points, as_read_only(queries), bounds, thresholds, self._gain**2, indices, squares
        )
        return indices, squares

    def compute_distances(self, queries: FloatArray, rows: IntArray | None = None) -> FloatArray:
        points = self.points if rows is None else as_read_only(self.points[rows])
        squares = np.empty((len(queries), len(points)))
        compute_squared_distances(points, as_read_only(queries), squares)
        return squares


class WindowIndex:
    """Moving-window correlation, as 2 (1 - r): the mean squared distance of unit windows."""

    def __init__(self, points: FloatArray, window: int) -> None:
        self.points = as_read_only(points)
        self._window = window
        row_count, column_count = points.shape
        block_count = math.ceil(row_count / SIMD_BLOCK_SIZE)
        self._moments = allocate_aligned_zeros(
            (block_count, MOMENT_COUNT, column_count, SIMD_BLOCK_SIZE)
        )

        def process_blocks(blocks: slice) -> None:
            for block in range(blocks.start, blocks.stop):
                rows = self.points[block * SIMD_BLOCK_SIZE : (block + 1) * SIMD_BLOCK_SIZE]
                compute_window_moments(rows, window, self._moments[block])

        block_cost = 2 * SIMD_BLOCK_SIZE * column_count * window
        run_parallel_chunks(process_blocks, block_count, block_cost)
        self.query_cost = 5.0 * row_count * column_count
        self.max_block_size = max(1, min(_MAX_BLOCK_BYTES // (8 * row_count), 64))

    def compute_bounds(self, queries: FloatArray) -> FloatArray:
        """The bounds of this index are the exact distances."""
        window_count = queries.shape[1] - self._window + 1
        moments = np.zeros((MOMENT_COUNT, queries.shape[1], len(queries)))
        compute_window_moments(as_read_only(queries), self._window, moments)
        moments = np.ascontiguousarray(moments.transpose(2, 0, 1))
        sums = np.empty((len(queries), len(self._moments) * SIMD_BLOCK_SIZE))
        sum_window_correlations(self._moments, moments, self._window, sums)

        # The kernel gives a flat window r = 0 with any other, but two flat windows have r = 1.
        for query, is_flat in enumerate(moments[:, INVERSE_NORMS, :window_count] == 0):
            if is_flat.any():
                inverse_norms = self._moments[:, INVERSE_NORMS, np.flatnonzero(is_flat)]
                sums[query] += (inverse_norms == 0).sum(axis=1).ravel()
        squares = np.maximum(2 - sums[:, : len(self.points)] * (2 / window_count), 0)
        for query, row in np.argwhere(squares < _DUPLICATE_CANDIDATE_SQUARE):
            if np.array_equal(queries[query], self.points[row]):
                squares[query, row] = 0.0
        return squares

    def count_candidates(self, bounds: FloatArray, square: float) -> int:
        return int((bounds <= square).sum(axis=1).max())

    def find_nearest(
        self, queries: FloatArray, bounds: FloatArray, count: int
    ) -> tuple[IntArray, FloatArray]:
        indices = np.empty((len(queries), count), np.int64)
        for query, squares in enumerate(bounds):
            candidates = np.flatnonzero(squares <= np.partition(squares, count - 1)[count - 1])
            indices[query] = candidates[np.argsort(squares[candidates], kind="stable")[:count]]
        return indices, np.take_along_axis(bounds, indices, axis=1)

    def compute_distances(self, queries: FloatArray, rows: IntArray | None = None) -> FloatArray:
        index = self if rows is None else WindowIndex(self.points[rows], self._window)
        return index.compute_bounds(queries)


def sort_neighbors(indices: IntArray, squares: FloatArray) -> tuple[IntArray, FloatArray]:
    """Sort by distance, then by index. Only lists with ties need the slower stable sort."""
    order = np.arange(len(squares))[:, None], np.argsort(squares, axis=1)
    indices = indices[order]
    squares = squares[order]
    tied_queries = np.flatnonzero((squares[:, 1:] == squares[:, :-1]).any(axis=1))
    if len(tied_queries):
        stable_order = np.lexsort((indices[tied_queries], squares[tied_queries]))
        indices[tied_queries] = indices[tied_queries[:, None], stable_order]
    return indices, squares


def find_nearest_centers(points: FloatArray, centers: FloatArray) -> IntArray:
    """Return the index of each point's nearest centre."""
    half_norms = (centers**2).sum(axis=1) / 2
    blocks = np.array_split(points, max(1, math.ceil(len(points) / _POINT_BLOCK_SIZE)))
    return np.concatenate([(half_norms - block @ centers.T).argmin(axis=1) for block in blocks])
