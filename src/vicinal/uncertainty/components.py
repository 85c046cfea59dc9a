"""The principal components of a library, and the outlier measures that follow from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from sklearn.utils.extmath import randomized_svd

from vicinal._core.arrays import split_row_blocks, subsample_indices
from vicinal._core.threads import limit_blas_threads, run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray

MEASURE_NAMES = ("GH", "NH", "residual", "spike", "shift")
GH, NH, RESIDUAL, SPIKE, SHIFT = range(len(MEASURE_NAMES))

_MAX_COMPONENTS = 40
_MAX_LEADING_COMPONENTS = 12
MAX_FIT_ROWS = 10_000
# A chunk of this many values stays in the processor's cache, together with its temporaries.
_VALUES_PER_CHUNK = 1 << 15
# Files round their values, so differences below this fraction of the signal are not information.
_RELATIVE_RESOLUTION = 1e-6
# With fewer columns, a spike or a shift cannot be distinguished from an absorption band.
_MIN_COLUMNS_FOR_SHAPE_MEASURES = 20
# Adjacent residuals are correlated, so about this many columns count as one observation.
COLUMNS_PER_OBSERVATION = 20
MIN_MEAN_CURVATURE = 0.1


class Measurements(NamedTuple):
    """The position of spectra relative to a library."""

    scores: FloatArray  # (rows, leading components), each of unit variance in the library
    measures: FloatArray  # (rows, MEASURE_NAMES)
    spike_columns: IntArray  # (rows,), the column of the largest second difference


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """A PCA model of ``(X - mean) * column_weights``, with the SD of its residuals."""

    mean: FloatArray  # (columns,)
    column_weights: FloatArray  # (columns,); 1 for spectra, 1 / SD for named predictors
    loadings: FloatArray  # (components, columns), orthonormal rows
    score_sds: FloatArray  # (components,)
    leading_count: int  # the components that GH and NH use
    residual_sds: FloatArray  # (columns,)
    has_shape_measures: bool  # whether adjacent columns are adjacent wavelengths

    def compute_scores(self, X: FloatArray) -> FloatArray:
        """Return the standardised scores on the leading components."""
        leading = slice(self.leading_count)
        projection = self.loadings[leading] * self.column_weights / self.score_sds[leading, None]
        blocks = split_row_blocks(*X.shape)
        return np.vstack([(X[block] - self.mean) @ projection.T for block in blocks])

    def measure(self, X: FloatArray) -> Measurements:
        """Compute every measure but NH, which needs a neighbour search and is left at 0."""
        row_count, column_count = X.shape
        leading_scores = np.empty((row_count, self.leading_count))
        measures = np.zeros((row_count, len(MEASURE_NAMES)))
        spike_columns = np.zeros(row_count, np.intp)

        def measure_chunk(rows: slice) -> None:
            centered = X[rows] - self.mean
            centered *= self.column_weights
            scores, residuals = self._decompose(centered)
            leading_scores[rows] = scores[:, : self.leading_count]
            measures[rows, GH] = np.mean(leading_scores[rows] ** 2, axis=1)
            measures[rows, RESIDUAL] = np.sqrt(np.vecdot(residuals, residuals) / column_count)
            if self.has_shape_measures:
                measures[rows, SPIKE], spike_columns[rows] = _measure_spikes(residuals)
                measures[rows, SHIFT] = self._measure_shifts(X[rows], scores, residuals)

        max_chunk_size = max(1, _VALUES_PER_CHUNK // column_count)
        row_cost = 4 * self.loadings.size
        run_parallel_chunks(measure_chunk, row_count, row_cost, max_chunk_size=max_chunk_size)
        return Measurements(leading_scores, measures, spike_columns)

    def _decompose(self, centered: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return standardised scores and residuals. The residuals overwrite ``centered``."""
        scores = centered @ self.loadings.T
        centered -= scores @ self.loadings
        centered *= 1 / self.residual_sds
        return scores / self.score_sds, centered

    def _measure_shifts(
        self, X: FloatArray, scores: FloatArray, residuals: FloatArray
    ) -> FloatArray:
        """A shift by s columns adds s times the gradient; return the least-squares |s|."""
        gradient_scores, gradient_residuals = self._decompose(_compute_gradients(X))
        cross_product = np.vecdot(gradient_scores, scores)
        cross_product += np.vecdot(gradient_residuals, residuals) / COLUMNS_PER_OBSERVATION
        squared_norm = np.vecdot(gradient_scores, gradient_scores)
        squared_norm += np.vecdot(gradient_residuals, gradient_residuals) / COLUMNS_PER_OBSERVATION
        return np.abs(cross_product) / (squared_norm + 1)


def _measure_spikes(residuals: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the largest absolute second difference over the mean one, and its column."""
    slopes = residuals[:, 1:] - residuals[:, :-1]
    curvature = np.empty_like(residuals)
    np.subtract(slopes[:, 1:], slopes[:, :-1], out=curvature[:, 1:-1])
    curvature[:, [0, -1]] = 2 * slopes[:, [0, -1]]  # the residuals are mirrored at both ends
    np.abs(curvature, out=curvature)
    columns = curvature.argmax(axis=1)
    mean_curvature = np.maximum(curvature.mean(axis=1), MIN_MEAN_CURVATURE)
    return curvature[np.arange(len(columns)), columns] / mean_curvature, columns


def _compute_gradients(X: FloatArray) -> FloatArray:
    """Return ``np.gradient(X, axis=1)``, without its temporary arrays."""
    gradients = np.zeros(X.shape)
    np.subtract(X[:, 2:], X[:, :-2], out=gradients[:, 1:-1])
    gradients *= 0.5
    gradients[:, 0] = X[:, 1] - X[:, 0]
    gradients[:, -1] = X[:, -1] - X[:, -2]
    return gradients


def fit_principal_components(
    spectra: FloatArray, rows: IntArray, sample_count: int, *, standardize: bool
) -> PrincipalComponents:
    """Fit the components of ``spectra[rows]``, or of a subsample if there are many rows.

    ``sample_count`` is the number of independent samples, which caps the component count.
    ``standardize`` is for named predictors, whose columns have units of their own.
    """
    centered = spectra[rows[subsample_indices(len(rows), MAX_FIT_ROWS)]]
    row_count, column_count = centered.shape
    mean = centered.mean(axis=0)
    column_weights = _compute_inverse_sds(centered) if standardize else np.ones(column_count)
    centered -= mean
    centered *= column_weights

    mean_square = np.vdot(centered, centered) / centered.size
    if not standardize:
        mean_square += np.mean(mean**2) / 100
    resolution = _RELATIVE_RESOLUTION * (np.sqrt(mean_square) or 1.0)

    column_limit = max(column_count // 3, min(column_count, 8))
    max_components = max(1, min(_MAX_COMPONENTS, sample_count // 3, column_limit))
    with limit_blas_threads():  # the factors are too thin for threads to help
        _, singular_values, loadings = randomized_svd(
            centered, max_components, n_iter=2, power_iteration_normalizer="QR", random_state=0
        )
    score_sds = singular_values / np.sqrt(row_count)
    component_count = max(1, int((score_sds > resolution * np.sqrt(column_count)).sum()))
    loadings = loadings[:component_count].copy()

    centered -= (centered @ loadings.T) @ loadings
    residual_sds = np.sqrt(np.einsum("ij,ij->j", centered, centered) / row_count)
    return PrincipalComponents(
        mean=mean,
        column_weights=column_weights,
        loadings=loadings,
        score_sds=np.maximum(score_sds[:component_count], resolution),
        leading_count=min(component_count, _MAX_LEADING_COMPONENTS),
        residual_sds=np.maximum(residual_sds, max(resolution, np.median(residual_sds) / 2)),
        has_shape_measures=not standardize and column_count >= _MIN_COLUMNS_FOR_SHAPE_MEASURES,
    )


def _compute_inverse_sds(X: FloatArray) -> FloatArray:
    """A constant column is scaled by its own magnitude, so that its units do not matter."""
    first_row = X[0]
    sds = (X - first_row).std(axis=0)  # exactly 0 for a constant column
    magnitudes = np.where(first_row == 0, 1, np.abs(first_row))
    return 1 / np.where(sds > 0, sds, magnitudes)
