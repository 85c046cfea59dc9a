"""The base class of PLS, PCR and robust PLS: a linear model on a few orthogonal scores."""

from copy import copy
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from vicinal._core.checks import (
    check_count,
    check_library,
    check_queries,
    check_spectra,
    check_targets,
)
from vicinal._core.estimators import AlignedRegressorMixin
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal.exceptions import InvalidDataError
from vicinal.linear.checks import check_sample_weight, get_target_names
from vicinal.linear.paths import extend_path
from vicinal.linear.standardization import divide_or_zero, sum_row_squares


class LatentRegressor(AlignedRegressorMixin, TransformerMixin, BaseEstimator):
    """A subclass computes the components in `_fit_components`; the rest derives from them."""

    n_components: int
    scale: bool | str
    target_names_: list[str] | None
    x_mean_: FloatArray
    x_scale_: FloatArray
    x_variance_: FloatArray
    y_mean_: FloatArray
    y_scale_: FloatArray
    x_rotations_: FloatArray
    x_loadings_: FloatArray
    x_scores_: FloatArray
    y_loadings_: FloatArray
    score_variances_: FloatArray

    def _fit_components(
        self, X: FloatArray, Y: FloatArray, weights: FloatArray | None, component_count: int
    ) -> None:
        """Set the attributes declared above, with at most ``component_count`` components."""
        raise NotImplementedError

    def fit(self, X: TableLike, y: TableLike, sample_weight: TableLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or DataFrame of shape (samples, wavelengths)
        y : array of shape (samples,) or (samples, targets)
        sample_weight : array of shape (samples,), optional
            Only the ratios matter. A weight of 2 is the same as the row given twice.
        """
        check_count("n_components", self.n_components, 0)
        values = check_library(self, X)
        self._fit_arrays(values, check_targets(X, y), check_sample_weight(X, sample_weight))
        self.target_names_ = get_target_names(y)
        return self

    def _fit_arrays(self, X: FloatArray, y: FloatArray, weights: FloatArray | None = None) -> Self:
        """Fit on validated arrays. ``weights`` sum to 1."""
        self.y_fit_ = y.copy()
        self.target_names_ = None
        self.sample_weight_ = weights
        self.n_samples_ = len(X) if weights is None else int(np.count_nonzero(weights))
        component_count = min(self.n_components, *X.shape)
        self._fit_components(X, y.reshape(len(y), -1), weights, component_count)
        self._set_coefficients()
        return self

    def _set_coefficients(self) -> None:
        self.n_components_ = len(self.score_variances_)
        score_coefficients = self.y_scale_[:, None] * self.y_loadings_
        coefficients = divide_or_zero(score_coefficients @ self.x_rotations_.T, self.x_scale_)
        intercepts = self.y_mean_ - coefficients @ self.x_mean_
        self.coef_ = self._squeeze_target_axis(coefficients, axis=0)
        self.intercept_ = intercepts if self.y_fit_.ndim == 2 else float(intercepts[0])

    def _truncate_components(self, component_count: int) -> Self:
        """Return the model of the leading components, which equals a fit with that many."""
        model = copy(self)
        model.n_components = component_count
        model.x_rotations_ = self.x_rotations_[:, :component_count].copy()
        model.x_loadings_ = self.x_loadings_[:, :component_count].copy()
        model.x_scores_ = self.x_scores_[:, :component_count].copy()
        model.y_loadings_ = self.y_loadings_[:, :component_count].copy()
        model.score_variances_ = self.score_variances_[:component_count].copy()
        model._set_coefficients()
        return model

    def _squeeze_target_axis(self, values: FloatArray, axis: int) -> FloatArray:
        """Remove the target axis if y was one-dimensional."""
        return values if self.y_fit_.ndim == 2 else np.moveaxis(values, axis, 0)[0]

    def _compute_scores(self, X: FloatArray) -> FloatArray:
        return (X - self.x_mean_) @ divide_or_zero(self.x_rotations_, self.x_scale_[:, None])

    def _compute_path(self, scores: FloatArray) -> FloatArray:
        """Return the predictions from scores, of shape (rows, 1 + n_components, targets)."""
        path = np.empty((len(scores), self.n_components_ + 1, len(self.y_mean_)))
        path[:, 0] = self.y_mean_
        np.multiply(scores[:, :, None], self.y_loadings_.T * self.y_scale_, out=path[:, 1:])
        np.cumsum(path, axis=1, out=path)
        return extend_path(path, self.n_components)

    def predict(self, X: TableLike) -> FloatArray:
        """Return ``X @ coef_.T + intercept_``, of shape (queries,) or (queries, targets)."""
        return check_queries(self, X) @ self.coef_.T + self.intercept_

    def predict_path(self, X: TableLike) -> FloatArray:
        """Predict with 0 to ``n_components`` components: (queries, 1 + n_components[, targets]).

        Counts above the numerical rank repeat the last prediction.
        """
        scores = self._compute_scores(check_queries(self, X))
        return self._squeeze_target_axis(self._compute_path(scores), axis=-1)

    def transform(self, X: TableLike) -> FloatArray:
        """Return the scores, of shape (queries, ``n_components_``)."""
        return self._compute_scores(check_queries(self, X))

    def inverse_transform(self, X: TableLike) -> FloatArray:
        """Reconstruct spectra, in their original units, from the scores X."""
        scores = check_spectra(X)
        if scores.shape[1] != self.n_components_:
            raise InvalidDataError(
                f"X has {scores.shape[1]} scores, but n_components_ is {self.n_components_}."
            )
        return scores @ self.x_loadings_.T * self.x_scale_ + self.x_mean_

    def get_feature_names_out(self, input_features: TableLike | None = None) -> LabelArray:
        """Return the column names of `transform`."""
        names = [f"component{index + 1}" for index in range(self.n_components_)]
        return np.array(names, dtype=object)

    def hotelling_t2(self, X: TableLike, *, path: bool = False) -> FloatArray:
        """Hotelling's T2: the sum of squared scores, each over its training variance (n - 1).

        The shape is (queries,); with ``path`` it is (queries, 1 + ``n_components_``), from 0.
        """
        scores = self._compute_scores(check_queries(self, X))
        contributions = scores**2 / self.score_variances_ * (1 - 1 / self.n_samples_)
        totals = np.pad(contributions, ((0, 0), (1, 0))).cumsum(axis=1)
        return totals if path else totals[:, -1]

    def q_residuals(self, X: TableLike, *, path: bool = False) -> FloatArray:
        """Q: the squared norm of each spectrum minus its reconstruction.

        With ``scale`` it is in standard deviations (n - 1). Shapes are as in `hotelling_t2`.
        """
        values = check_queries(self, X)
        scores = self._compute_scores(values)
        residuals = values - self.x_mean_
        residuals *= divide_or_zero(1.0, self.x_scale_)
        variance_correction = 1 - 1 / self.n_samples_ if self.scale else 1
        if not path:
            residuals -= scores @ self.x_loadings_.T
            return sum_row_squares(residuals) * variance_correction

        squared_norms = [sum_row_squares(residuals)]
        for score, loading in zip(scores.T, self.x_loadings_.T, strict=True):
            residuals -= np.outer(score, loading)
            squared_norms.append(sum_row_squares(residuals))
        return np.column_stack(squared_norms) * variance_correction

    # Diagnostics are computed on access, so that fit computes only what predict needs.

    @property
    def _standardized_targets(self) -> FloatArray:
        return (self.y_fit_.reshape(len(self.y_fit_), -1) - self.y_mean_) / self.y_scale_

    @property
    def _explained_target_variance(self) -> FloatArray:
        """The variance of each target that each component explains: (targets, components)."""
        return self.y_loadings_**2 * self.score_variances_

    @property
    def x_weights_(self) -> FloatArray:
        """The weights of X, each of length 1: (wavelengths, components)."""
        return self.x_rotations_ / np.linalg.norm(self.x_rotations_, axis=0)

    @property
    def y_weights_(self) -> FloatArray:
        """The weights of Y, each of length 1: (targets, components)."""
        return divide_or_zero(self.y_loadings_, np.linalg.norm(self.y_loadings_, axis=0))

    @property
    def y_scores_(self) -> FloatArray:
        """u = Yq / q'q, on Y deflated by the earlier components: (samples, components)."""
        loading_products = self.y_loadings_.T @ self.y_loadings_
        deflation = self.x_scores_ @ np.triu(loading_products, 1)
        scores = self._standardized_targets @ self.y_loadings_ - deflation
        return divide_or_zero(scores, loading_products.diagonal())

    @property
    def x_explained_variance_ratio_(self) -> FloatArray:
        """The fraction of the variance of (scaled) X in each component; not cumulative."""
        explained_variance = self.score_variances_ * (self.x_loadings_**2).sum(axis=0)
        return divide_or_zero(explained_variance, float(self.x_variance_.sum()))

    @property
    def y_explained_variance_ratio_(self) -> FloatArray:
        """The fraction of the variance of (scaled) Y in each component; not cumulative."""
        variances = np.average(self._standardized_targets**2, axis=0, weights=self.sample_weight_)
        return divide_or_zero(self._explained_target_variance.sum(axis=0), float(variances.sum()))

    def _compute_vip(self, explained_variance: FloatArray) -> FloatArray:
        total_variance = explained_variance.sum(axis=-1, keepdims=True)
        fractions = divide_or_zero(explained_variance, total_variance)
        return np.sqrt(len(self.x_mean_) * fractions @ self.x_weights_.T**2)

    @property
    def vip_(self) -> FloatArray:
        """Variable importance in projection, for all targets together: (wavelengths,)."""
        return self._compute_vip(self._explained_target_variance.sum(axis=0))

    @property
    def vip_by_target_(self) -> FloatArray:
        """Variable importance in projection: (targets, wavelengths)."""
        return self._compute_vip(self._explained_target_variance)

    @property
    def selectivity_ratio_(self) -> FloatArray:
        """Each column's variance along the prediction over its residual; shaped like ``coef_``."""
        covariance = self.y_loadings_ * self.score_variances_ @ self.x_loadings_.T
        prediction_variance = self._explained_target_variance.sum(axis=1, keepdims=True)
        explained_variance = divide_or_zero(covariance**2, prediction_variance)
        residual_variance = np.maximum(
            self.x_variance_ - explained_variance, np.finfo(float).eps * self.x_variance_
        )
        ratios = divide_or_zero(explained_variance, residual_variance)
        return self._squeeze_target_axis(ratios, axis=0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = True  # a few components need not reach least squares
        return tags
