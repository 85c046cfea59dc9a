"""Embeddings and Euclidean distances.

Every row runs through the same instructions, so equal rows give bitwise equal results.
"""

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.compilation import inline_subkernel, kernel, subkernel
from vicinal._kernels.simd import LANE_COUNT, multiply_rows

# The number of rows that an inner loop processes, one per vector element.
SIMD_BLOCK_SIZE = 64
# Added to a float32 threshold, so that a distance that underflows still passes it.
UNDERFLOW_MARGIN = 1e-30
_MAX_FLOAT32_SQUARE = 1e36
# A variance below this fraction of the squared mean is rounding noise.
FLAT_TOLERANCE = 1e-26


@kernel
def project_rows(X: FloatArray, mean: FloatArray, axes: FloatArray, out: FloatArray) -> None:
    """out = (X - mean) axes'. BLAS would round a row differently from batch to batch."""
    centered = np.empty((LANE_COUNT, X.shape[1]))
    for start in range(0, len(X), LANE_COUNT):
        row_count = min(LANE_COUNT, len(X) - start)
        for i in range(row_count):
            for j in range(X.shape[1]):
                centered[i, j] = X[start + i, j] - mean[j]
        multiply_rows(axes, 0, len(axes), X.shape[1], centered, row_count, out[start:])


@kernel
def normalize_rows(X: FloatArray, center: bool, out: FloatArray) -> None:
    """Scale the rows to length 1. A flat row points along an extra, last column of ``out``."""
    column_count = X.shape[1]
    for i in range(len(X)):
        mean = 0.0
        if center:
            for j in range(column_count):
                mean += X[i, j]
        mean /= column_count
        squared_norm = 0.0
        for j in range(column_count):
            squared_norm += (X[i, j] - mean) ** 2
        is_flat = not squared_norm > FLAT_TOLERANCE * column_count * mean * mean
        gain = 0.0 if is_flat else 1 / np.sqrt(squared_norm)
        for j in range(column_count):
            out[i, j] = (X[i, j] - mean) * gain
        out[i, column_count] = is_flat


@kernel
def augment_points(
    points: FloatArray, center: FloatArray, gain: float, margin: float, out: FloatArray
) -> None:
    """Write the rows [x, (1 - margin) |x|^2, 1] in float32, with x = (point - center) gain."""
    column_count = points.shape[1]
    for i in range(len(points)):
        squared_norm = 0.0
        for j in range(column_count):
            value = (points[i, j] - center[j]) * gain
            out[i, j] = value
            squared_norm += value * value
        # A row that would overflow gets a bound of NaN, which no threshold excludes.
        is_in_range = squared_norm < _MAX_FLOAT32_SQUARE
        out[i, column_count] = (1 - margin) * squared_norm if is_in_range else np.nan
        out[i, column_count + 1] = 1.0


@inline_subkernel
def _compute_squared_distance(
    points: FloatArray, row: int, queries: FloatArray, query: int
) -> float:
    total = 0.0
    for j in range(points.shape[1]):
        total += (points[row, j] - queries[query, j]) ** 2
    return total


@kernel
def compute_squared_distances(points: FloatArray, queries: FloatArray, out: FloatArray) -> None:
    for start in range(0, len(points), SIMD_BLOCK_SIZE):
        for query in range(len(queries)):
            for row in range(start, min(start + SIMD_BLOCK_SIZE, len(points))):
                out[query, row] = _compute_squared_distance(points, row, queries, query)


@subkernel
def _collect_candidates(bounds: FloatArray, threshold: float, candidates: IntArray) -> int:
    """List the rows whose bound does not exceed ``threshold``, and return their number."""
    candidate_count = 0
    for start in range(0, len(bounds), SIMD_BLOCK_SIZE):
        block = bounds[start : start + SIMD_BLOCK_SIZE]
        match_count = 0
        for i in range(len(block)):
            match_count += not block[i] > threshold
        if match_count:
            for i in range(len(block)):
                candidates[candidate_count] = start + i
                candidate_count += not block[i] > threshold
    return candidate_count


@subkernel
def _find_farthest(indices: IntArray, squares: FloatArray) -> int:
    """Return the slot of the largest distance; among equal ones, that of the largest index."""
    farthest = 0
    for i in range(len(indices)):
        wins_tie = squares[i] == squares[farthest] and indices[i] > indices[farthest]
        if squares[i] > squares[farthest] or wins_tie:
            farthest = i
    return farthest


@kernel
def select_nearest(
    points: FloatArray,
    queries: FloatArray,
    bounds: FloatArray,
    thresholds: FloatArray,
    bound_scale: float,
    indices: IntArray,
    squares: FloatArray,
) -> None:
    """Find each query's nearest rows exactly, unsorted, given lower ``bounds`` on the distances.

    The first pass measures the rows whose bound is within the query's threshold. The second
    measures those whose bound is within the farthest distance found. A bound of infinity excludes
    a row. On entry ``indices`` must be 0 and ``squares`` infinity. A squared distance times
    ``bound_scale`` is in the units of the bounds.
    """
    neighbor_count = indices.shape[1]
    candidates = np.empty(len(points) + 1, np.int64)
    for query in range(len(queries)):
        query_bounds = bounds[query]
        nearest_rows = indices[query]
        nearest_squares = squares[query]
        threshold = thresholds[query]
        filled_count = 0
        slot = 0  # the first empty slot, or else that of the farthest row
        for _ in range(2):
            candidate_count = _collect_candidates(query_bounds, threshold, candidates)
            for row in candidates[:candidate_count]:
                max_bound = nearest_squares[slot] * bound_scale + UNDERFLOW_MARGIN
                if query_bounds[row] == np.inf or query_bounds[row] > max_bound:
                    continue
                query_bounds[row] = np.inf
                square = _compute_squared_distance(points, row, queries, query)
                wins_tie = square == nearest_squares[slot] and row < nearest_rows[slot]
                if filled_count < neighbor_count or square < nearest_squares[slot] or wins_tie:
                    nearest_rows[slot] = row
                    nearest_squares[slot] = square
                    filled_count += 1
                    if filled_count < neighbor_count:
                        slot = filled_count
                    else:
                        slot = _find_farthest(nearest_rows, nearest_squares)
            max_bound = nearest_squares[slot] * bound_scale * (1 + 1e-6) + UNDERFLOW_MARGIN
            threshold = np.float32(max_bound)


@kernel
def find_nearest_by_prefix(scores: FloatArray, rows: IntArray, nearest: IntArray) -> None:
    """nearest[a, i] = the other row that is closest to ``rows[i]`` on the first a + 1 scores."""
    component_count = scores.shape[1]
    block_scores = np.empty((component_count, SIMD_BLOCK_SIZE))
    best_squares = np.empty((component_count, SIMD_BLOCK_SIZE))
    # Indices are held as floats, so that they share the vector width of the distances.
    best_rows = np.empty((component_count, SIMD_BLOCK_SIZE))
    squares = np.empty(SIMD_BLOCK_SIZE)
    for start in range(0, len(rows), SIMD_BLOCK_SIZE):
        block_size = min(SIMD_BLOCK_SIZE, len(rows) - start)
        for a in range(component_count):
            for i in range(block_size):
                block_scores[a, i] = scores[rows[start + i], a]
                best_squares[a, i] = np.inf
                best_rows[a, i] = 0.0
        for other in range(len(scores)):
            for i in range(block_size):
                squares[i] = np.inf if rows[start + i] == other else 0.0
            for a in range(component_count):
                score = scores[other, a]
                # Few rows improve on the best, so the common case stores only the sums.
                improvement_count = 0
                for i in range(block_size):
                    squares[i] += (block_scores[a, i] - score) ** 2
                    improvement_count += squares[i] < best_squares[a, i]
                for i in range(block_size if improvement_count else 0):
                    is_nearer = squares[i] < best_squares[a, i]
                    best_squares[a, i] = min(squares[i], best_squares[a, i])
                    best_rows[a, i] += is_nearer * (other - best_rows[a, i])
        for a in range(component_count):
            for i in range(block_size):
                nearest[a, start + i] = best_rows[a, i]
