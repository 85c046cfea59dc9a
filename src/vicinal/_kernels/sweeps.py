"""The passes over a matrix of spectra, where PLS spends its time.

The products run in the dtype of the matrix, on strips of rows. Their partial sums are moved to
float64 before their rounding error outgrows that of their terms.
"""

from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray
from vicinal._kernels.compilation import subkernel
from vicinal._kernels.simd import (
    FUSED_ROW_COUNT,
    combine_rows,
    combine_squares,
    multiply_and_combine,
    multiply_rows,
)

# A strip is read twice. With one or two lanes the reads limit the speed, so the strip must stay in
# the L1 cache. With more lanes L2 is fast enough, and a longer strip amortises storing the sums.
_SHORT_STRIP_ROW_COUNT = 8
_LONG_STRIP_ROW_COUNT = 32
_MAX_SHORT_STRIP_LANE_COUNT = 2
_L1_CACHE_BYTES = 32 << 10
# Fusing pays for rows that amortise a call, as long as two blocks fit the L1 cache.
_MIN_FUSED_ROW_BYTES = 1 << 10
_MAX_FUSED_ROW_BYTES = 4 << 10
_ROWS_PER_FLUSH = 128
# A triangular row is read up to a multiple of this, which is faster than a partial vector.
_WIDTH_MULTIPLE = 8


class SweepBuffers(NamedTuple):
    """Working memory in the dtype of the matrix. The partial sums are zero between passes."""

    vectors: FloatArray  # (LANE_COUNT, columns)
    partial_sums: FloatArray  # (2, LANE_COUNT, columns): of the values and of their squares
    coefficients: FloatArray  # (LANE_COUNT, rows)


@subkernel
def _get_strip_size(X: FloatArray, lane_count: int) -> int:
    fits_l1_cache = _LONG_STRIP_ROW_COUNT * X.strides[0] <= _L1_CACHE_BYTES
    if lane_count > _MAX_SHORT_STRIP_LANE_COUNT or fits_l1_cache:
        return _LONG_STRIP_ROW_COUNT
    return _SHORT_STRIP_ROW_COUNT


@subkernel
def _flush_partial_sums(
    partial_sums: FloatArray, lane_count: int, is_first: bool, sums: FloatArray
) -> None:
    for lane in range(lane_count):
        for j in range(partial_sums.shape[1]):
            sums[lane, j] = partial_sums[lane, j] + (0.0 if is_first else sums[lane, j])
            partial_sums[lane, j] = 0.0


@subkernel
def sum_weighted_rows(
    X: FloatArray,
    row_count: int,
    lane_count: int,
    square_count: int,
    buffers: SweepBuffers,
    sums: FloatArray,
) -> None:
    """sums[0] = C X and sums[1] = C X^2, for the first rows of C = ``buffers.coefficients``."""
    _, partial_sums, coefficients = buffers
    strip_size = _get_strip_size(X, lane_count)
    for start in range(0, row_count, strip_size):
        stop = min(start + strip_size, row_count)
        combine_rows(X, start, stop, X.shape[1], coefficients, lane_count, partial_sums[0])
        combine_squares(X, start, stop, X.shape[1], coefficients, square_count, partial_sums[1])
        if stop % _ROWS_PER_FLUSH == 0 or stop == row_count:
            is_first = stop <= _ROWS_PER_FLUSH
            _flush_partial_sums(partial_sums[0], lane_count, is_first, sums[0])
            _flush_partial_sums(partial_sums[1], square_count, is_first, sums[1])


@subkernel
def sweep_rows(
    X: FloatArray,
    row_count: int,
    weights: FloatArray,
    offsets: FloatArray,
    is_reversed: bool,
    is_triangular: bool,
    buffers: SweepBuffers,
    scores: FloatArray,
    sums: FloatArray,
) -> None:
    """scores = V X' - offsets and sums = (weights * scores) X, with V = ``buffers.vectors``.

    Alternating ``is_reversed`` starts each pass on the rows that are still in the cache.
    """
    vectors, partial_sums, coefficients = buffers
    lane_count = len(weights)
    sum_buffer = partial_sums[0]
    is_fused = lane_count == 1 and _MIN_FUSED_ROW_BYTES <= X.strides[0] <= _MAX_FUSED_ROW_BYTES
    strip_size = FUSED_ROW_COUNT if is_fused else _get_strip_size(X, lane_count)
    strip_count = (row_count + strip_size - 1) // strip_size
    # The fused product adds row by row, and not strip by strip, so its error grows faster.
    rows_per_flush = _ROWS_PER_FLUSH // 2 if is_fused else _ROWS_PER_FLUSH
    width = X.shape[1]
    # Each step multiplies one strip, and combines the strip of the previous step.
    previous_start = previous_stop = unflushed_row_count = 0
    is_first_flush = True
    for step in range(strip_count + 1):
        start = stop = 0
        if step < strip_count:
            start = strip_size * (strip_count - 1 - step if is_reversed else step)
            stop = min(start + strip_size, row_count)
        if is_triangular:
            nonzero_count = max(stop, previous_stop)
            width = min(X.shape[1], nonzero_count + -nonzero_count % _WIDTH_MULTIPLE)
        if is_fused and stop - start == previous_stop - previous_start == FUSED_ROW_COUNT:
            multiply_and_combine(X, start, previous_start, width, vectors, coefficients, sum_buffer)
        else:
            combine_rows(
                X, previous_start, previous_stop, width, coefficients, lane_count, sum_buffer
            )
            multiply_rows(X, start, stop, width, vectors, lane_count, coefficients)
        for lane in range(lane_count):
            # Unsigned indices need no test for wraparound.
            for row in range(np.uint64(start), np.uint64(stop)):
                scores[lane, row] = coefficients[lane, row] - offsets[lane]
                coefficients[lane, row] = weights[lane, row] * scores[lane, row]

        unflushed_row_count += previous_stop - previous_start
        if unflushed_row_count >= rows_per_flush or step == strip_count:
            _flush_partial_sums(sum_buffer, lane_count, is_first_flush, sums)
            unflushed_row_count = 0
            is_first_flush = False
        previous_start = start
        previous_stop = stop
