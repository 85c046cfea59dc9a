"""The base classes of the estimators that choose their component count by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from vicinal._core.checks import check_count, check_library, check_targets, preserve_frame
from vicinal._core.estimators import AlignedRegressorMixin
from vicinal._core.threads import apply_n_jobs, run_parallel_chunks
from vicinal._core.types import CrossValidationLike, FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidDataError
from vicinal.linear._base import LatentRegressor
from vicinal.linear.checks import (
    check_sample_weight,
    check_single_target,
    copy_fitted_columns,
    get_target_names,
)
from vicinal.linear.paths import ComponentRule, pool_targets
from vicinal.linear.skill import warn_no_skill
from vicinal.linear.standardization import divide_or_zero
from vicinal.scoring import Fold
from vicinal.scoring.folds import concatenate_test_rows, make_folds_and_groups
from vicinal.scoring.significance import (
    SIGNIFICANCE_LEVEL,
    count_effective_samples,
    evaluate_error_ratio,
)


@dataclass(frozen=True, eq=False)
class ValidationData:
    """A validated library and its folds, which contain no row of weight 0."""

    X: FloatArray
    Y: FloatArray  # (rows, targets)
    weights: FloatArray | None  # sum to 1
    folds: list[Fold]
    group_codes: IntArray

    @cached_property
    def test_rows(self) -> IntArray:
        """The test rows of all folds, in fold order."""
        return concatenate_test_rows(self.folds)

    def get_weights(self, rows: IntArray) -> FloatArray | None:
        """Return the weights of ``rows``, divided by their sum."""
        return None if self.weights is None else self.weights[rows] / self.weights[rows].sum()

    def weight_errors(self, errors: FloatArray, *, held_out: bool) -> FloatArray:
        """Scale errors (rows, counts, targets) so that their mean square is the weighted one."""
        if self.weights is None:
            return errors
        weights = self.weights[self.test_rows] if held_out else self.weights
        return errors * np.sqrt(weights / weights.mean())[:, None, None]


class _FinalModel(Protocol):
    def predict(self, X: TableLike) -> LabelArray: ...

    def predict_path(self, X: TableLike) -> LabelArray: ...

    def transform(self, X: TableLike) -> FloatArray: ...

    def get_feature_names_out(self) -> LabelArray: ...


def predict_each_fold(
    predict_fold: Callable[[IntArray, IntArray], FloatArray], folds: list[Fold], fold_cost: float
) -> FloatArray:
    """Concatenate ``predict_fold(train, test)`` over the folds, computed on several threads."""
    paths: list[FloatArray] = [np.empty(0)] * len(folds)

    def process_chunk(chunk: slice) -> None:
        paths[chunk] = [predict_fold(train, test) for train, test in folds[chunk]]

    run_parallel_chunks(process_chunk, len(folds), fold_cost)
    return np.concatenate(paths)


def _remove_unweighted_rows(folds: list[Fold], weights: FloatArray) -> list[Fold]:
    folds = [(train[weights[train] > 0], test[weights[test] > 0]) for train, test in folds]
    folds = [(train, test) for train, test in folds if len(train) and len(test)]
    if not folds:
        raise InvalidDataError(
            "No fold has both a training and a test sample with a positive sample_weight."
        )
    return folds


class CrossValidatedModel[Model: _FinalModel](TransformerMixin, BaseEstimator):
    """A subclass supplies the held-out predictions and the final model."""

    # With metadata routing enabled, groups arrive without a call to set_fit_request.
    __metadata_request__fit: ClassVar = {"groups": True}

    max_components: int
    cv: CrossValidationLike
    component_rule: str
    se_factor: float
    scale: bool | str
    n_jobs: int | None
    best_estimator_: Model

    def _predict_held_out(self, data: ValidationData) -> FloatArray:
        """Return the predictions of ``data.test_rows``: (rows, 1 + max_components_, targets)."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_count("max_components", self.max_components)
        ComponentRule(self.component_rule, self.se_factor).check_parameters()

    def _prepare_validation(
        self,
        X: TableLike,
        values: FloatArray,
        Y: FloatArray,
        ranking_target: LabelArray,
        groups: TableLike | None,
        sample_weight: TableLike | None,
    ) -> ValidationData:
        """Make the folds, by the rank of ``ranking_target``, and set ``max_components_``."""
        weights = check_sample_weight(X, sample_weight)
        folds, group_codes = make_folds_and_groups(
            self.cv, preserve_frame(X, values), ranking_target, groups
        )
        if weights is not None:
            folds = _remove_unweighted_rows(folds, weights)
        max_rank = max(min(len(train) for train, _ in folds) - 1, 1)
        self.max_components_ = int(min(self.max_components, values.shape[1], max_rank))
        return ValidationData(values, Y, weights, folds, group_codes)

    def _set_error_curves(
        self, held_out_errors: FloatArray, training_errors: FloatArray, *, has_target_axis: bool
    ) -> None:
        """Set the curves from weighted errors of shape (rows, 1 + components, targets)."""
        press = np.einsum("ijk,ijk->jk", held_out_errors, held_out_errors)
        msec = np.einsum("ijk,ijk->jk", training_errors, training_errors) / len(training_errors)
        curve_shape = press.shape if has_target_axis else press.shape[:1]
        self.press_ = press.reshape(curve_shape)
        self.rmsecv_ = np.sqrt(self.press_ / len(held_out_errors))
        self.rmsec_ = np.sqrt(msec.reshape(curve_shape))
        self.mean_press_ = press.mean(axis=1)
        self.mean_rmsecv_ = np.sqrt(self.mean_press_ / len(held_out_errors))
        self.mean_rmsec_ = np.sqrt(msec.mean(axis=1))
        self.cv_results_ = {
            "n_components": np.arange(len(press)),
            "press": self.mean_press_,
            "rmsecv": self.mean_rmsecv_,
            "rmsec": self.mean_rmsec_,
        }

    def _choose_component_count(self, errors: FloatArray, data: ValidationData) -> FloatArray:
        """Apply the rule to errors (rows, 1 + components, targets); return their pooled curve."""
        fold_sizes = [len(test) * errors.shape[2] for _, test in data.folds]
        rule = ComponentRule(self.component_rule, self.se_factor)
        count, curve = rule.choose_counts(pool_targets(errors), fold_sizes)
        self.n_components_ = int(count)
        self.best_params_ = {"n_components": self.n_components_}
        return curve

    def _set_skill(self, beats_baseline: bool, baseline_name: str) -> None:
        self.beats_mean_ = beats_baseline
        if not beats_baseline:
            warn_no_skill(
                f"No model of 1 to {self.max_components_} components beats {baseline_name} "
                "significantly in validation, so there is no evidence that these spectra predict "
                "this target."
            )

    def _get_best_estimator(self) -> Model:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def predict(self, X: TableLike) -> LabelArray:
        """Predict with the chosen number of components."""
        return self._get_best_estimator().predict(X)

    def predict_path(self, X: TableLike) -> LabelArray:
        """Predict with 0 to ``n_components_`` components."""
        return self._get_best_estimator().predict_path(X)

    def transform(self, X: TableLike) -> FloatArray:
        """Return the scores of the chosen model."""
        return self._get_best_estimator().transform(X)

    def get_feature_names_out(self, input_features: TableLike | None = None) -> LabelArray:
        """Return the column names of `transform`."""
        return self._get_best_estimator().get_feature_names_out()


def is_significant_curve(rmse: FloatArray, data: ValidationData) -> bool:
    """Return whether the minimum of a held-out curve is significantly below its first value."""
    if not rmse[0] > 0:
        return False
    rows = np.unique(data.test_rows)
    sample_count = count_effective_samples(data.Y[rows], data.group_codes[rows])
    result = evaluate_error_ratio((rmse.min() / rmse[0]) ** 2, sample_count)
    return bool(result.p_value < SIGNIFICANCE_LEVEL)


class CrossValidatedRegressor[Model: LatentRegressor](
    AlignedRegressorMixin, CrossValidatedModel[Model]
):
    """The base class of the cross-validated regressors."""

    def _create_model(self, component_count: int) -> Model:
        raise NotImplementedError

    def _predict_training_path(self, data: ValidationData, y: FloatArray) -> FloatArray:
        """Fit every count on all rows, and return their predictions of the same rows."""
        model = self._create_model(self.max_components_)._fit_arrays(data.X, y, data.weights)
        copy_fitted_columns(self, model)
        self.full_estimator_ = model
        return model._compute_path(model.x_scores_)

    def _fit_final_model(self, data: ValidationData, y: FloatArray) -> Model:
        return self.full_estimator_._truncate_components(self.n_components_)

    def _transform_errors(self, errors: FloatArray, data: ValidationData) -> FloatArray:
        """Return the errors that the rule evaluates: scaled targets contribute equally."""
        if data.Y.shape[1] > 1 and self.scale is True:
            shifted = data.Y - data.Y[0]  # a constant target is exactly 0
            deviations = shifted - np.average(shifted, axis=0, weights=data.weights)
            variances = np.average(deviations**2, axis=0, weights=data.weights)
            return divide_or_zero(errors, np.sqrt(variances))
        return errors

    @apply_n_jobs
    def fit(
        self,
        X: TableLike,
        y: TableLike,
        groups: TableLike | None = None,
        sample_weight: TableLike | None = None,
    ) -> Self:
        """Validate every number of components, choose one, and fit it on all rows.

        Parameters
        ----------
        X : array or DataFrame of shape (samples, wavelengths)
        y : array of shape (samples,) or (samples, targets)
        groups : array of shape (samples,), optional
            Rows of one group stay in one fold.
        sample_weight : array of shape (samples,), optional
            Weights both the fits and the errors. Only the ratios matter.
        """
        self._check_parameters()
        values = check_library(self, X, min_samples=2)
        is_multi_output = get_tags(self).target_tags.multi_output
        targets = check_targets(X, y) if is_multi_output else check_single_target(X, y)
        Y = targets.reshape(len(targets), -1)
        data = self._prepare_validation(X, values, Y, targets, groups, sample_weight)

        held_out_path = self._predict_held_out(data)
        errors = data.weight_errors(held_out_path - Y[data.test_rows, None], held_out=True)
        training_path = self._predict_training_path(data, targets)
        training_errors = data.weight_errors(training_path - Y[:, None], held_out=False)
        self._set_error_curves(errors, training_errors, has_target_axis=targets.ndim == 2)

        curve = self._choose_component_count(self._transform_errors(errors, data), data)
        self._set_skill(is_significant_curve(curve, data), "the mean")
        self.best_score_ = -float(self.mean_rmsecv_[self.n_components_])
        cv_predictions = _average_by_row(held_out_path[:, self.n_components_], data)
        self.cv_predictions_ = cv_predictions.reshape(targets.shape)
        self.best_estimator_ = self._fit_final_model(data, targets)
        self.target_names_ = self.best_estimator_.target_names_ = get_target_names(y)
        self.coef_ = self.best_estimator_.coef_
        self.intercept_ = self.best_estimator_.intercept_
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _average_by_row(predictions: FloatArray, data: ValidationData) -> FloatArray:
    """Average the held-out predictions of each row; NaN for a row that no fold tests."""
    totals = np.zeros_like(data.Y)
    np.add.at(totals, data.test_rows, predictions)
    test_counts = np.bincount(data.test_rows, minlength=len(data.Y))[:, None]
    return totals / np.where(test_counts, test_counts, np.nan)
