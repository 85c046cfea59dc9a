"""A PCA subspace, with the score distance within it and the orthogonal distance from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.linear.pca import compute_principal_axes
from vicinal.linear.standardization import (
    CONSTANT_COLUMN_TOLERANCE,
    divide_or_zero,
    standardize_columns,
    sum_row_squares,
)
from vicinal.scoring import Fold

# A distance below this fraction of the data's range is rounding error.
_DISTANCE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class PCASubspace:
    """The leading principal axes of some rows."""

    mean: FloatArray
    scale: FloatArray  # 0 for a constant column, with scaling
    axes: FloatArray  # (components, columns)
    score_sd: FloatArray  # divisor n

    @classmethod
    def fit(cls, X: FloatArray, component_count: int, *, scale: bool) -> Self:
        standardized, means, scales = standardize_columns(X, scale=scale)
        axes, _ = compute_principal_axes(standardized, min(component_count, *X.shape))
        return cls(means, scales, axes, (standardized @ axes.T).std(axis=0))

    def compute_distances(self, X: FloatArray, *, scale_residuals: bool = False) -> FloatArray:
        """Return the score distance and the orthogonal distance: (rows, 2).

        The latter is in the units of X, or with ``scale_residuals`` in those of the scaled X.
        """
        residuals = X - self.mean
        scores = residuals @ divide_or_zero(self.axes, self.scale).T
        residuals -= scores @ (self.axes * self.scale)
        if scale_residuals:
            residuals *= divide_or_zero(1.0, self.scale)
        score_distances = np.linalg.norm(scores / self.score_sd, axis=1)
        return np.column_stack([score_distances, np.sqrt(sum_row_squares(residuals))])


def compute_held_out_distances(
    X: FloatArray,
    folds: Iterable[Fold],
    component_count: int,
    *,
    scale: bool,
    scale_residuals: bool = False,
) -> FloatArray:
    """Return the distances of each fold's test rows to the subspace of its training rows."""
    distances = []
    for train, test in folds:
        subspace = PCASubspace.fit(X[train], component_count, scale=scale)
        distances.append(subspace.compute_distances(X[test], scale_residuals=scale_residuals))
    return np.vstack(distances)


def estimate_noise_levels(X: FloatArray) -> FloatArray:
    """Return the rounding error of the two distances, which is all if the axes span the data."""
    range_noise = _DISTANCE_TOLERANCE * np.linalg.norm(np.ptp(X, axis=0))
    level_noise = CONSTANT_COLUMN_TOLERANCE * np.abs(X.mean(axis=0)).max()
    return np.array([_DISTANCE_TOLERANCE, max(range_noise + level_noise, np.finfo(float).tiny)])
