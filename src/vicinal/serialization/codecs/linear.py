"""The codecs of the global models."""

from vicinal.linear import (
    CanonicalCorrelation,
    PCADistances,
    PCRegressor,
    PCRegressorCV,
    PLSClassifier,
    PLSClassifierCV,
    PLSRegressor,
    PLSRegressorCV,
    RobustPLSRegressor,
    RobustPLSRegressorCV,
    SIMCAClassifier,
)
from vicinal.linear.simca import ClassModel
from vicinal.linear.subspace import PCASubspace
from vicinal.serialization.codec import Codec, EstimatorCodec, Field

_COMPONENT_COUNT = Field("component_count", "n_components")
_FITTED_COMPONENT_COUNT = Field("component_count", "n_components_")
_ITERATION_COUNT = Field("iteration_count", "n_iter_")
_EQUATION = (Field("coefficients", "coef_"), "intercept")
_TARGET_NAMES = Field("target_names", default=None)

_LATENT_STATE = (
    _TARGET_NAMES,
    *_EQUATION,
    _FITTED_COMPONENT_COUNT,
    Field("sample_count", "n_samples_"),
    Field("reference_values", "y_fit_"),
    "sample_weight",
    "x_mean",
    "x_scale",
    "x_variance",
    "y_mean",
    "y_scale",
    "x_rotations",
    "x_loadings",
    "y_loadings",
    "x_scores",
    "score_variances",
)
_ROBUST_PARAMS = (
    "fair_constant",
    "center",
    Field("tolerance", "tol"),
    Field("max_iterations", "max_iter"),
)
_CV_PARAMS = ("max_components", "cv", "component_rule", "se_factor", "scale", "n_jobs")
_CV_STATE = (
    _FITTED_COMPONENT_COUNT,
    "max_components",
    "press",
    "rmsecv",
    "rmsec",
    "mean_press",
    "mean_rmsecv",
    "mean_rmsec",
    "cv_results",
    "beats_mean",
    "best_params",
    "best_score",
    "best_estimator",
)
_REGRESSOR_CV_STATE = (*_CV_STATE, *_EQUATION, _TARGET_NAMES, "cv_predictions")

CODECS = (
    EstimatorCodec("pls", PLSRegressor, [_COMPONENT_COUNT, "scale", "algorithm"], _LATENT_STATE),
    EstimatorCodec(
        "pls_cv",
        PLSRegressorCV,
        params=[*_CV_PARAMS, "algorithm"],
        state=[*_REGRESSOR_CV_STATE, "full_estimator"],
    ),
    EstimatorCodec("pcr", PCRegressor, [_COMPONENT_COUNT, "scale"], _LATENT_STATE),
    EstimatorCodec("pcr_cv", PCRegressorCV, _CV_PARAMS, [*_REGRESSOR_CV_STATE, "full_estimator"]),
    EstimatorCodec(
        "robust_pls",
        RobustPLSRegressor,
        params=[_COMPONENT_COUNT, "scale", *_ROBUST_PARAMS],
        state=[
            *_LATENT_STATE,
            _ITERATION_COUNT,
            "converged",
            "case_weights",
            "residual_weights",
            "leverage_weights",
        ],
    ),
    EstimatorCodec(
        "robust_pls_cv",
        RobustPLSRegressorCV,
        params=[*_CV_PARAMS, *_ROBUST_PARAMS, "trim"],
        state=[*_REGRESSOR_CV_STATE, _ITERATION_COUNT, "trimmed_rmsecv"],
    ),
    EstimatorCodec(
        "pls_classifier",
        PLSClassifier,
        params=[_COMPONENT_COUNT, "scale", "algorithm"],
        state=[
            *_EQUATION,
            _FITTED_COMPONENT_COUNT,
            "classes",
            "regressor",
            Field("inverse_temperature", "sharpness_"),
            "training_error_rate",
        ],
    ),
    EstimatorCodec(
        "pls_classifier_cv",
        PLSClassifierCV,
        params=[*_CV_PARAMS, "algorithm"],
        state=[*_CV_STATE, "classes", "cv_error_rate", "training_error_rate"],
    ),
    EstimatorCodec(
        "canonical_correlation",
        CanonicalCorrelation,
        params=[_COMPONENT_COUNT],
        state=[
            "x_mean",
            "y_mean",
            Field("x_coefficients", "x_coef_"),
            Field("y_coefficients", "y_coef_"),
            "correlations",
        ],
    ),
    EstimatorCodec(
        "pca_distances",
        PCADistances,
        params=[_COMPONENT_COUNT, "scale", "cutoff", "share", "mad_factor"],
        state=[
            _FITTED_COMPONENT_COUNT,
            "mean",
            "scale",
            "components",
            "score_sd",
            "score_cutoff",
            "orthogonal_cutoff",
            "score_distances",
            "orthogonal_distances",
            "offset",
        ],
    ),
    EstimatorCodec(
        "simca",
        SIMCAClassifier,
        params=[_COMPONENT_COUNT, "alpha", "scale", "outlier_label"],
        state=["classes", "class_models"],
    ),
    Codec("simca_class", ClassModel, ["subspace", "mean_distances", "degrees_of_freedom", "limit"]),
    Codec("pca_subspace", PCASubspace, ["mean", "scale", "axes", "score_sd"]),
)
