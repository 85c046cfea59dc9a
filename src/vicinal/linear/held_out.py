"""Held-out PLS predictions for every component count, with one kernel lane per fold."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from vicinal._core.threads import limit_blas_threads, run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.paths import fill_paths
from vicinal._kernels.pls import (
    ALGORITHMS,
    PLSSettings,
    allocate_aligned_zeros,
    allocate_models,
    fit_lanes,
)
from vicinal._kernels.simd import LANE_COUNT
from vicinal.scoring import Fold
from vicinal.scoring.folds import concatenate_test_rows

# Rows are padded with zeros to a multiple of this, so that each ends on a whole SIMD vector.
_SIMD_WIDTH = 8
_ORIGIN_SAMPLE_SIZE = 8
# The cost of the QR decomposition, in passes of the PLS kernel over the matrix per row.
_ROTATION_COST_FACTOR = 3


class FoldBatch(NamedTuple):
    """Up to `LANE_COUNT` folds, as weightings of all rows."""

    weights: FloatArray  # (folds, rows); 0 outside the training set
    test_lanes: IntArray  # the fold of each entry of test_rows
    test_rows: IntArray


def batch_folds(
    folds: Sequence[Fold], row_count: int, sample_weights: FloatArray | None = None
) -> Iterator[FoldBatch]:
    """Yield the folds in batches that the kernel fits in one pass."""
    for batch in batched(folds, LANE_COUNT, strict=False):
        weights = np.array([np.bincount(train, minlength=row_count) for train, _ in batch], float)
        if sample_weights is not None:
            weights *= sample_weights
        weights /= weights.sum(axis=1, keepdims=True)
        test_lanes = np.repeat(np.arange(len(batch)), [len(test) for _, test in batch])
        yield FoldBatch(weights, test_lanes, concatenate_test_rows(batch))


class ShiftedMatrix(NamedTuple):
    """Spectra minus an origin near their centre, which avoids cancellation in sums of squares."""

    values: FloatArray
    origin: FloatArray

    @classmethod
    def allocate_zeros(cls, row_count: int, column_count: int) -> ShiftedMatrix:
        padded_width = math.ceil(column_count / _SIMD_WIDTH) * _SIMD_WIDTH
        return cls(allocate_aligned_zeros((row_count, padded_width)), np.zeros(padded_width))

    @classmethod
    def from_spectra(cls, X: FloatArray, *, rotate: bool = False) -> ShiftedMatrix:
        """With ``rotate``, express wide rows in a basis of their span: a triangular matrix."""
        row_count, column_count = X.shape
        sampled_rows = np.sort(X[:: max(1, row_count // _ORIGIN_SAMPLE_SIZE)], axis=0)
        origin = sampled_rows[len(sampled_rows) // 2]
        if not rotate:
            matrix = cls.allocate_zeros(row_count, column_count)
            np.subtract(X, origin, out=matrix.values[:, :column_count])
            matrix.origin[:column_count] = origin
            return matrix

        with limit_blas_threads():
            _, triangle = qr((X - origin).T, mode="raw", overwrite_a=True, check_finite=False)
        basis_size = len(triangle)
        matrix = cls.allocate_zeros(row_count, basis_size)
        matrix.values[:, :basis_size] = triangle.T
        # After the rotation, the origin only tells the kernel the level of rounding noise.
        matrix.origin[:basis_size] = np.sqrt(np.mean(origin**2))
        return matrix


def project_onto_row_space(X: FloatArray) -> FloatArray:
    """Express wide rows in about as many columns as there are rows, preserving distances."""
    rotated = ShiftedMatrix.from_spectra(X, rotate=True)
    return rotated.values + rotated.origin


def is_rotation_invariant(settings: PLSSettings) -> bool:
    """Return whether the predictions stay the same when the spectra are rotated."""
    return not settings.scale_x and ALGORITHMS[settings.algorithm] != "modified"


class FoldPredictor:
    """Fits batches of folds, reusing its buffers while the matrix shape stays the same."""

    def __init__(self, Y: FloatArray, component_count: int, settings: PLSSettings) -> None:
        self._targets = np.array(Y.T, order="C")
        self._component_count = component_count
        self._settings = settings
        self._shape: tuple[int, ...] = ()

    def predict_into(
        self, paths: FloatArray, matrix: ShiftedMatrix, batches: Iterable[FoldBatch]
    ) -> None:
        """Fill ``paths`` (test rows, 1 + components, targets), for which the weights are 0."""
        values, origin = matrix
        targets = self._targets
        settings = self._settings
        if values.shape != self._shape:
            self._shape = values.shape
            self._buffers = allocate_models(
                LANE_COUNT, values.shape, len(targets), self._component_count, settings, float
            )
        models, workspace = self._buffers
        start = 0
        for weights, test_lanes, test_rows in batches:
            fit_lanes(
                values, origin, targets, weights, len(values), settings, np.inf, models, workspace
            )
            fill_paths(models, test_lanes, test_rows, paths[start : start + len(test_rows)])
            start += len(test_rows)


def predict_held_out_paths(
    X: FloatArray,
    Y: FloatArray,
    folds: Sequence[Fold],
    component_count: int,
    settings: PLSSettings,
    sample_weights: FloatArray | None = None,
) -> FloatArray:
    """Predict the test rows of each fold in order: (test rows, 1 + components, targets)."""
    row_count, column_count = X.shape
    # Rotated rows form a triangle, whose zeros the kernel skips.
    saved_cost = len(folds) * component_count * (column_count - row_count / 2)
    rotation_cost = _ROTATION_COST_FACTOR * row_count * column_count
    is_rotation_cheaper = row_count <= column_count and saved_cost > rotation_cost
    settings = settings._replace(triangle=is_rotation_invariant(settings) and is_rotation_cheaper)
    matrix = ShiftedMatrix.from_spectra(X, rotate=settings.triangle)
    fold_starts = np.cumsum([0, *(len(test) for _, test in folds)])
    paths = np.empty((fold_starts[-1], component_count + 1, Y.shape[1]))

    def process_chunk(chunk: slice) -> None:
        first_fold = LANE_COUNT * chunk.start
        stop_fold = min(LANE_COUNT * chunk.stop, len(folds))
        batches = batch_folds(folds[first_fold:stop_fold], row_count, sample_weights)
        chunk_paths = paths[fold_starts[first_fold] : fold_starts[stop_fold]]
        FoldPredictor(Y, component_count, settings).predict_into(chunk_paths, matrix, batches)

    batch_cost = 2 * LANE_COUNT * (component_count + 1) * matrix.values.size
    run_parallel_chunks(process_chunk, math.ceil(len(folds) / LANE_COUNT), batch_cost)
    return paths
