"""The eigendecomposition of the pooled within-class covariance, which serves any shrinkage."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import FloatArray, IntArray
from vicinal.linear.pca import compute_principal_axes
from vicinal.linear.standardization import (
    CONSTANT_COLUMN_TOLERANCE,
    divide_or_zero,
    sum_column_squares,
)

_MAX_PCA_ROWS = 2000
# A column that separates the classes perfectly has no within-class SD to divide by.
_MIN_WITHIN_CLASS_SD_RATIO = 1e-3


def compute_class_means(X: FloatArray, class_codes: IntArray, class_count: int) -> FloatArray:
    """Return the mean row of each class, and 0 for a class without rows."""
    fractions = 1 / np.bincount(class_codes)[class_codes]
    averaging = csr_array((fractions, (class_codes, np.arange(len(X)))), (class_count, len(X)))
    return averaging @ X


@dataclass(frozen=True, eq=False)
class WithinClassBasis:
    """Coordinates ``(X - mean) @ axes.T``, in which the within-class covariance is diagonal."""

    mean: FloatArray  # (columns,)
    axes: FloatArray  # (dimensions, columns), with the column scaling folded in
    variances: FloatArray  # (dimensions,)
    mean_variance: float  # over all (scaled) columns that vary
    class_means: FloatArray  # (classes, dimensions)

    @classmethod
    def fit(
        cls,
        X: FloatArray,
        class_codes: IntArray,
        class_count: int,
        *,
        scale: bool,
        max_dimension_count: int,
    ) -> Self:
        """With ``scale``, each column is first divided by its within-class SD.

        More than ``max_dimension_count`` columns are reduced to that many principal components.
        """
        # Relative to one of the rows, a constant column is exactly 0.
        residuals = X - X[0]
        offset = residuals.mean(axis=0)
        residuals -= offset
        mean = X[0] + offset
        total_sd = np.sqrt(sum_column_squares(residuals) / len(X))
        is_varying = total_sd > CONSTANT_COLUMN_TOLERANCE * np.abs(mean)
        class_means = compute_class_means(residuals, class_codes, class_count)
        residuals -= class_means[class_codes]

        degrees_of_freedom = max(1, len(X) - len(np.unique(class_codes)))
        within_sd = np.sqrt(sum_column_squares(residuals) / degrees_of_freedom)
        within_sd = np.maximum(within_sd, _MIN_WITHIN_CLASS_SD_RATIO * total_sd)
        column_gains = divide_or_zero(is_varying, within_sd) if scale else is_varying.astype(float)
        column_variances = (within_sd * column_gains)[is_varying] ** 2
        mean_variance = float(column_variances.mean()) if is_varying.any() else 1.0
        residuals *= column_gains

        reduction = None
        if X.shape[1] > max_dimension_count and is_varying.any():
            sample = X[subsample_indices(len(X), _MAX_PCA_ROWS)]
            centered = (sample - sample.mean(axis=0)) * column_gains
            reduction, _ = compute_principal_axes(centered, max_dimension_count)
            residuals = residuals @ reduction.T
        variances, vectors = np.linalg.eigh(residuals.T @ residuals / degrees_of_freedom)
        axes = (vectors.T if reduction is None else vectors.T @ reduction) * column_gains
        return cls(mean, axes, np.maximum(variances, 0.0), mean_variance, class_means @ axes.T)

    def compute_precisions(self, shrinkage: float) -> FloatArray:
        """Return the inverse variances after adding ``shrinkage`` times the mean variance."""
        return 1 / (self.variances + shrinkage * self.mean_variance)

    def compute_whitening(self, shrinkage: float) -> FloatArray:
        """Return the axes under which the shrunk within-class covariance is the identity."""
        return self.axes * np.sqrt(self.compute_precisions(shrinkage))[:, None]
