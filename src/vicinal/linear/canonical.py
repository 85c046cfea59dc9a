"""Canonical correlation analysis in closed form."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from vicinal._core.checks import check_count, check_library, check_queries, check_targets
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal.exceptions import InvalidDataError
from vicinal.linear.standardization import divide_or_zero, standardize_columns

_RANK_TOLERANCE = 1e-10


def _whiten_columns(X: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return an orthonormal basis of the centred columns, the matrix onto it, and the means."""
    standardized, means, scales = standardize_columns(X, scale=True)
    basis, singular_values, axes = np.linalg.svd(standardized, full_matrices=False)
    is_within_rank = singular_values > _RANK_TOLERANCE * singular_values[0]
    whitening = axes[is_within_rank].T / singular_values[is_within_rank]
    return basis[:, is_within_rank], divide_or_zero(whitening, scales[:, None]), means


class CanonicalCorrelation(TransformerMixin, BaseEstimator):
    """Pairs of combinations of X and of Y that correlate as strongly as possible.

    scikit-learn's ``CCA`` iterates towards the same variates, and is the one to use for
    prediction. This adds the correlations and the coefficients on the raw columns, as R's
    ``cancor`` gives them. X must have far fewer columns than rows, so reduce spectra to principal
    components first.

    Parameters
    ----------
    n_components : int, optional
        The number of pairs; by default, and at most, the smaller of the two ranks.

    Attributes
    ----------
    correlations_ : ndarray of shape (pairs,)
        In descending order.
    x_coef_, y_coef_ : ndarray of shape (pairs, columns) and (pairs, targets)
        They apply to the centred data, and give variates with a sum of squares of 1.
    x_mean_, y_mean_ : ndarray
    """

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: TableLike, y: TableLike) -> Self:
        """Find the pairs for X (samples, columns) and y (samples[, targets])."""
        if self.n_components is not None:
            check_count("n_components", self.n_components)
        values = check_library(self, X, min_samples=2)
        Y = check_targets(X, y).reshape(len(values), -1)
        x_basis, x_whitening, self.x_mean_ = _whiten_columns(values)
        y_basis, y_whitening, self.y_mean_ = _whiten_columns(Y)
        if x_basis.shape[1] + y_basis.shape[1] >= len(values):
            raise InvalidDataError(
                f"X and y have {x_basis.shape[1]} and {y_basis.shape[1]} independent columns but "
                f"only {len(values)} samples, so any data would correlate perfectly. Reduce X to "
                "a few principal components first."
            )
        left, correlations, right = np.linalg.svd(x_basis.T @ y_basis, full_matrices=False)
        pairs = slice(self.n_components)
        x_coefficients = (x_whitening @ left).T[pairs]
        y_coefficients = (right @ y_whitening.T)[pairs]
        # The largest y coefficient of each pair is positive.
        largest_columns = np.abs(y_coefficients).argmax(axis=1, keepdims=True)
        signs = np.sign(np.take_along_axis(y_coefficients, largest_columns, axis=1))
        self.x_coef_ = signs * x_coefficients
        self.y_coef_ = signs * y_coefficients
        self.correlations_ = np.minimum(correlations[pairs], 1.0)
        return self

    def transform(self, X: TableLike) -> FloatArray:
        """Return the variates of X: (queries, pairs)."""
        return (check_queries(self, X) - self.x_mean_) @ self.x_coef_.T

    def transform_targets(self, y: TableLike) -> FloatArray:
        """Return the variates of y: (queries, pairs)."""
        check_is_fitted(self, "y_coef_")
        Y = check_targets(y, y).reshape(len(y), -1)
        if Y.shape[1] != len(self.y_mean_):
            raise InvalidDataError(
                f"y has {Y.shape[1]} targets, but {len(self.y_mean_)} were fitted."
            )
        return (Y - self.y_mean_) @ self.y_coef_.T

    def get_feature_names_out(self, input_features: TableLike | None = None) -> LabelArray:
        """Return the column names of `transform`."""
        names = [f"variate{index + 1}" for index in range(len(self.correlations_))]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
