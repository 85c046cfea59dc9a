"""Discriminant PLS: regression on class indicators, with calibrated probabilities."""

from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from vicinal._core.checks import check_count, check_labels, check_library, preserve_frame
from vicinal._core.estimators import AlignedClassifierMixin
from vicinal._core.threads import apply_n_jobs
from vicinal._core.types import FloatArray, IntArray, LabelArray, TableLike
from vicinal.linear._cross_validated import CrossValidatedModel, is_significant_curve
from vicinal.linear.checks import copy_fitted_columns
from vicinal.linear.held_out import predict_held_out_paths
from vicinal.linear.pls import CrossValidatedPLSMixin, PLSRegressor, build_pls_settings
from vicinal.linear.probabilities import encode_indicators, fit_inverse_temperature
from vicinal.scoring import make_folds, replicate_groups
from vicinal.scoring.folds import concatenate_test_rows
from vicinal.scoring.replicates import count_groups

_CALIBRATION_FOLD_COUNT = 5


def _find_misclassifications(path: FloatArray, class_codes: IntArray) -> FloatArray:
    """Return 1 where a path (rows, 1 + components, classes) predicts a wrong class, else 0."""
    return (path.argmax(axis=2) != class_codes[:, None]).astype(float)


class PLSClassifier(AlignedClassifierMixin, TransformerMixin, BaseEstimator):
    """Discriminant PLS (PLS-DA): predict the class with the largest predicted 0/1 indicator.

    Probabilities are the softmax of the indicators times one factor. The factor is fitted on
    five-fold held-out predictions, so an overfitted model is not overconfident.

    Parameters
    ----------
    n_components : int, default=2
        Allow at least one fewer than the number of classes.
    scale, algorithm
        As in `PLSRegressor`. ``"x"`` leaves the indicators unscaled.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    regressor_ : PLSRegressor
        The model of the indicators, with its scores, loadings and VIP.
    coef_, intercept_, n_components_
        Those of ``regressor_``.
    sharpness_ : float
        The factor in the softmax: an inverse temperature.
    training_error_rate_ : ndarray of shape (1 + n_components,)
        The fraction of training rows in the wrong class, from 0 components.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self, n_components: int = 2, *, scale: bool | str = False, algorithm: str = "kernel"
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.algorithm = algorithm

    def fit(self, X: TableLike, y: TableLike, groups: TableLike | None = None) -> Self:
        """Fit on spectra and class labels. The calibration folds keep ``groups`` together."""
        check_count("n_components", self.n_components, 0)
        values = check_library(self, X)
        classes, class_codes = check_labels(X, y)
        Y = encode_indicators(class_codes, len(classes))
        group_codes = replicate_groups(preserve_frame(X, values), groups)
        sharpness = self._fit_sharpness(values, Y, class_codes, group_codes)
        regressor = PLSRegressor(**self.get_params())._fit_arrays(values, Y)
        self._set_fitted_state(regressor, classes, sharpness)
        return self

    def _fit_sharpness(
        self, X: FloatArray, Y: FloatArray, class_codes: IntArray, group_codes: IntArray
    ) -> float:
        fold_count = min(_CALIBRATION_FOLD_COUNT, count_groups(group_codes))
        if fold_count < 2:
            return 1.0
        folds = make_folds(fold_count, X, class_codes, group_codes)
        settings = build_pls_settings(self.scale, self.algorithm)
        path = predict_held_out_paths(X, Y, folds, min(self.n_components, *X.shape), settings)
        return fit_inverse_temperature(path[:, -1], class_codes[concatenate_test_rows(folds)])

    def _set_fitted_state(
        self, regressor: PLSRegressor, classes: LabelArray, sharpness: float
    ) -> None:
        copy_fitted_columns(self, regressor)
        self.regressor_ = regressor
        self.classes_ = classes
        self.sharpness_ = sharpness
        self.coef_ = regressor.coef_
        self.intercept_ = regressor.intercept_
        self.n_components_ = regressor.n_components_
        training_path = regressor._compute_path(regressor.x_scores_)
        is_wrong = _find_misclassifications(training_path, regressor.y_fit_.argmax(axis=1))
        self.training_error_rate_ = np.average(is_wrong, axis=0, weights=regressor.sample_weight_)

    def _get_regressor(self) -> PLSRegressor:
        check_is_fitted(self, "regressor_")
        return self.regressor_

    def predict(self, X: TableLike) -> LabelArray:
        """Return the class of each spectrum."""
        class_codes = self._get_regressor().predict(X).argmax(axis=1)
        return self.classes_[class_codes]

    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return the probability of each of ``classes_``: (queries, classes)."""
        return softmax(self._get_regressor().predict(X) * self.sharpness_, axis=1)

    def predict_path(self, X: TableLike) -> LabelArray:
        """Return the class with 0 to ``n_components`` components: (queries, 1 + n_components)."""
        class_codes = self._get_regressor().predict_path(X).argmax(axis=2)
        return self.classes_[class_codes]

    def transform(self, X: TableLike) -> FloatArray:
        """Return the scores, of shape (queries, ``n_components_``)."""
        return self._get_regressor().transform(X)

    def get_feature_names_out(self, input_features: TableLike | None = None) -> LabelArray:
        """Return the column names of `transform`."""
        return self._get_regressor().get_feature_names_out()


class PLSClassifierCV(
    AlignedClassifierMixin, CrossValidatedPLSMixin, CrossValidatedModel[PLSClassifier]
):
    """Discriminant PLS whose number of components is chosen by its held-out error rate.

    Parameters are those of `PLSRegressorCV`. The rule takes a wrong class as an error of 1.

    Attributes
    ----------
    cv_error_rate_, training_error_rate_ : ndarray of shape (1 + max_components_,)
        The fraction of rows in the wrong class, from 0 components.
    best_score_ : float
        The held-out accuracy of the chosen count.
    beats_mean_ : bool
        Whether some count makes fewer errors than always predicting the largest class, and the
        indicators pass `vicinal.scoring.skill_test`.
    best_estimator_ : PLSClassifier
    classes_ : ndarray of shape (classes,)
    n_components_, max_components_, best_params_, cv_results_, press_, rmsecv_, rmsec_
        As in `PLSRegressorCV`, with the indicators as targets; also their ``mean_`` forms.
    """

    @apply_n_jobs
    def fit(
        self,
        X: TableLike,
        y: TableLike,
        groups: TableLike | None = None,
        sample_weight: TableLike | None = None,
    ) -> Self:
        """Validate every number of components, choose one, and fit it on all rows.

        The parameters are those of `PLSRegressorCV.fit`, with class labels as ``y``.
        """
        self._check_parameters()
        values = check_library(self, X, min_samples=2)
        self.classes_, class_codes = check_labels(X, y)
        Y = encode_indicators(class_codes, len(self.classes_))
        data = self._prepare_validation(X, values, Y, class_codes, groups, sample_weight)

        held_out_path = self._predict_held_out(data)
        full_model = PLSRegressor(self.max_components_, scale=self.scale, algorithm=self.algorithm)
        full_model._fit_arrays(values, Y, data.weights)
        training_path = full_model._compute_path(full_model.x_scores_)
        self._set_error_curves(
            data.weight_errors(held_out_path - Y[data.test_rows, None], held_out=True),
            data.weight_errors(training_path - Y[:, None], held_out=False),
            has_target_axis=True,
        )

        test_codes = class_codes[data.test_rows]
        test_weights = data.get_weights(data.test_rows)
        is_wrong = _find_misclassifications(held_out_path, test_codes)
        self.cv_error_rate_ = np.average(is_wrong, axis=0, weights=test_weights)
        self.training_error_rate_ = np.average(
            _find_misclassifications(training_path, class_codes), axis=0, weights=data.weights
        )
        self.cv_results_["cv_error_rate"] = self.cv_error_rate_
        self.cv_results_["training_error_rate"] = self.training_error_rate_

        self._choose_component_count(data.weight_errors(is_wrong[:, :, None], held_out=True), data)
        has_fewer_errors = bool(self.cv_error_rate_.min() < self.cv_error_rate_[0])
        self._set_skill(
            has_fewer_errors and is_significant_curve(self.mean_rmsecv_, data),
            "always predicting the largest class",
        )
        count = self.n_components_
        self.best_score_ = 1 - float(self.cv_error_rate_[count])

        sharpness = fit_inverse_temperature(held_out_path[:, count], test_codes, test_weights)
        self.best_estimator_ = PLSClassifier(count, scale=self.scale, algorithm=self.algorithm)
        copy_fitted_columns(self, self.best_estimator_)
        self.best_estimator_._set_fitted_state(
            full_model._truncate_components(count), self.classes_, sharpness
        )
        return self

    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return the probability of each of ``classes_``: (queries, classes)."""
        return self._get_best_estimator().predict_proba(X)
