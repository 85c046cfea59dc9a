"""Principal axes, accurate on collinear spectra and independent of the thread count."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from vicinal._core.threads import limit_blas_threads, run_parallel_chunks
from vicinal._core.types import FloatArray

# A Gram matrix squares the condition number, so one round resolves only this variance ratio.
_MIN_RELIABLE_VARIANCE_RATIO = 1e-7
# Variances below this fraction of the first are rounding noise.
_NOISE_VARIANCE_RATIO = 1e-22
# Lanczos iteration is several times as fast for a few eigenvectors of a large matrix.
_MIN_LANCZOS_SIZE = 400
_MIN_LANCZOS_SIZE_PER_VECTOR = 16
# Fixed, so that the order of summation does not depend on the thread count.
_PARTITION_COUNT = 2
_BLOCK_ROW_COUNT = 4096


def compute_principal_axes(
    centered: FloatArray, n_components: int
) -> tuple[FloatArray, FloatArray]:
    """Return the leading axes (components, columns) and their variances (divisor n - 1).

    There are fewer than ``n_components`` where the numerical rank is lower. The largest entry of
    each axis is positive.
    """
    row_count, column_count = centered.shape
    component_count = min(n_components, row_count - 1, column_count)
    with limit_blas_threads():
        if row_count >= column_count:
            eigenvalues, axes = _compute_right_singular_vectors(centered, component_count)
        else:
            eigenvalues, left_vectors = _compute_right_singular_vectors(centered.T, component_count)
            axes = np.linalg.qr((left_vectors @ centered).T).Q.T
    largest_entries = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    axes = np.ascontiguousarray(axes * np.sign(largest_entries)[:, None])
    return axes, eigenvalues / max(row_count - 1, 1)


def _compute_right_singular_vectors(
    matrix: FloatArray, count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the squared singular values and the vectors, deflating until ``count`` are found."""
    vectors = np.empty((0, matrix.shape[1]))
    eigenvalues = np.empty(0)
    while len(eigenvalues) < count:
        gram = _compute_deflated_gram(matrix, vectors)
        new_values, new_vectors = _compute_leading_eigenpairs(gram, count - len(eigenvalues))
        new_vectors = new_vectors - (new_vectors @ vectors.T) @ vectors
        noise_level = _NOISE_VARIANCE_RATIO * (eigenvalues[0] if len(eigenvalues) else 0.0)
        reliable_level = _MIN_RELIABLE_VARIANCE_RATIO * new_values[0]
        is_accurate = new_values > max(reliable_level, noise_level)
        vectors = np.vstack([vectors, new_vectors[is_accurate]])
        eigenvalues = np.concatenate([eigenvalues, new_values[is_accurate]])
        if reliable_level <= noise_level:
            break
    return eigenvalues, vectors


def _compute_leading_eigenpairs(gram: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Return the largest eigenvalues in descending order, and their vectors as rows."""
    size = len(gram)
    trace = gram.trace()
    if size >= max(_MIN_LANCZOS_SIZE, _MIN_LANCZOS_SIZE_PER_VECTOR * count) and trace > 0:
        initial_vector = np.random.default_rng(0).normal(size=size)
        # The convergence test of eigsh assumes eigenvalues of order 1.
        values, vectors = eigsh(gram / trace, count, which="LA", v0=initial_vector)
        values *= trace
    elif size < _MIN_LANCZOS_SIZE:
        # Unlike SciPy's, NumPy's solver releases the GIL, so concurrent folds overlap.
        values, vectors = np.linalg.eigh(gram)
    else:
        subset = [size - count, size - 1] if count < size / 4 else None
        values, vectors = eigh(gram, subset_by_index=subset)
    order = np.argsort(values)[::-1][:count]
    return values[order], vectors.T[order]


def _compute_deflated_gram(matrix: FloatArray, axes: FloatArray) -> FloatArray:
    """Return E'E, where E is the residual of the rows after projection onto ``axes``."""
    partitions = np.array_split(matrix, _PARTITION_COUNT)
    partial_sums: dict[int, FloatArray] = {}

    def process_chunk(chunk: slice) -> None:
        for index in range(chunk.start, chunk.stop):
            partition = partitions[index]
            for start in range(0, max(len(partition), 1), _BLOCK_ROW_COUNT):
                block = partition[start : start + _BLOCK_ROW_COUNT]
                if len(axes):
                    block = block - (block @ axes.T) @ axes
                if start == 0:
                    partial_sums[index] = block.T @ block
                else:
                    partial_sums[index] += block.T @ block

    partition_cost = matrix.size * matrix.shape[1] / (2 * _PARTITION_COUNT)
    run_parallel_chunks(process_chunk, _PARTITION_COUNT, partition_cost)
    gram = partial_sums[0]
    for index in range(1, _PARTITION_COUNT):
        gram += partial_sums[index]
    return gram
