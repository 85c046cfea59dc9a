"""Low-dimensional coordinates of spectra, in which a library is screened before it is fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vicinal._core.arrays import split_row_blocks, subsample_indices
from vicinal._core.types import FloatArray, IntArray
from vicinal.linear.pca import compute_principal_axes
from vicinal.neighbors import SpectralNeighbors

_MAX_FITTED_ROWS = 1500
# Adjacent wavelengths are averaged down to between this many columns and twice as many.
_BINNED_COLUMN_COUNT = 100
_MIN_COLUMNS_FOR_SHAPE = 20


@dataclass(frozen=True, eq=False)
class Embedding:
    """Scaled principal component scores of the spectra, or of their shapes.

    A shape is the first difference of a spectrum at unit length, which removes scatter.
    """

    bin_width: int
    uses_shape: bool
    mean: FloatArray
    axes: FloatArray  # (components, binned columns), with the scaling folded in

    @classmethod
    def fit(
        cls,
        X: FloatArray,
        component_count: int,
        *,
        is_spectral: bool,
        uses_shape: bool = False,
    ) -> Self:
        """Fit on a sample of the rows. Each score is divided by the square root of its SD.

        That gives weight to minor components without amplifying noise as whitening would.
        """
        bin_width = max(1, X.shape[1] // _BINNED_COLUMN_COUNT) if is_spectral else 1
        uses_shape = uses_shape and is_spectral and X.shape[1] >= _MIN_COLUMNS_FOR_SHAPE
        rows = subsample_indices(len(X), _MAX_FITTED_ROWS)
        features = _compute_features(X[rows], bin_width, uses_shape)
        # Averaging differences from the first row keeps a constant column exactly 0.
        mean = features[0] + (features - features[0]).mean(axis=0)
        centered = features - mean
        column_gains = np.ones(len(mean))
        if not is_spectral:  # named predictors have units of their own
            deviations = centered.std(axis=0)
            column_gains = 1 / np.where(deviations > 0, deviations, np.inf)
        axes, variances = compute_principal_axes(centered * column_gains, component_count)
        if not len(axes):
            return cls(bin_width, uses_shape, mean, np.zeros((1, len(mean))))
        score_scales = np.sqrt(variances[0]) * (variances / variances[0]) ** 0.25
        return cls(bin_width, uses_shape, mean, axes * column_gains / score_scales[:, None])

    def transform(self, X: FloatArray) -> FloatArray:
        """Return the scores, of shape (rows, components). The first has unit variance."""
        scores = np.empty((len(X), len(self.axes)))
        for block in split_row_blocks(*X.shape):
            features = _compute_features(X[block], self.bin_width, self.uses_shape)
            scores[block] = (features - self.mean) @ self.axes.T
        return scores


def _compute_features(X: FloatArray, bin_width: int, uses_shape: bool) -> FloatArray:
    bin_count = X.shape[1] // bin_width
    binned = X[:, : bin_count * bin_width].reshape(len(X), bin_count, bin_width).mean(axis=2)
    if not uses_shape:
        return binned
    differences = np.diff(binned, axis=1)
    lengths = np.linalg.norm(differences, axis=1, keepdims=True)
    return differences / np.where(lengths > 0, lengths, 1.0)


def average_by_code(values: FloatArray, codes: IntArray) -> FloatArray:
    """Return the mean row of ``values`` for each code from 0 to ``codes.max()``."""
    sums = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes, values)
    return sums / np.bincount(codes)[:, None]


def find_other_neighbors(
    points: FloatArray, query_rows: IntArray, neighbor_count: int, candidate_rows: IntArray
) -> tuple[FloatArray, IntArray]:
    """Return the distances and indices of the nearest candidates of each query, but itself."""
    search = SpectralNeighbors(n_neighbors=neighbor_count + 1).fit(points[candidate_rows])
    distances, indices = search.kneighbors(points[query_rows])
    indices = candidate_rows[indices]
    # Among duplicates the query itself may have any rank, or be missing.
    order = np.argsort(indices == query_rows[:, None], axis=1, kind="stable")[:, :neighbor_count]
    return np.take_along_axis(distances, order, axis=1), np.take_along_axis(indices, order, axis=1)
