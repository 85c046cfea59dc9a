"""The codecs of the local models."""

from vicinal.local import (
    LocalPLSClassifier,
    LocalPLSClassifierCV,
    LocalPLSRegressor,
    LocalPLSRegressorCV,
)
from vicinal.serialization.codec import EstimatorCodec, Field, Presence
from vicinal.serialization.codecs.neighbors import SEARCH_PARAMS

_LOCAL_PARAMS = (
    *SEARCH_PARAMS,
    "bandwidth",
    "cutoff",
    "weight_floor",
    "squared",
    "scale",
    "algorithm",
)
_REGRESSOR_PARAMS = (*_LOCAL_PARAMS, "average", "min_components", "clip")
_CLASSIFIER_PARAMS = (*_LOCAL_PARAMS, "discriminant", "priors", "balance", "pooling")
_COMPONENT_COUNT = Field("component_count", "n_components", is_size=True)
_LOCAL_STATE = ("targets", "neighbors", Field("sample_weight", default=None))
_CV_PARAMS = (Field("max_components", is_size=True), "cv", "max_queries")
_CV_STATE = ("cv_results", "best_index", "best_params", "best_score", "best_estimator")

CODECS = (
    EstimatorCodec(
        "local_pls",
        LocalPLSRegressor,
        params=[*_REGRESSOR_PARAMS, _COMPONENT_COUNT],
        # The members of an ensemble are fitted on arrays, and have no target shape.
        state=[*_LOCAL_STATE, Field("target_shape", default=Presence.OPTIONAL)],
    ),
    EstimatorCodec(
        "local_pls_cv", LocalPLSRegressorCV, [*_REGRESSOR_PARAMS, *_CV_PARAMS], _CV_STATE
    ),
    EstimatorCodec(
        "local_pls_classifier",
        LocalPLSClassifier,
        params=[*_CLASSIFIER_PARAMS, _COMPONENT_COUNT],
        state=[*_LOCAL_STATE, "classes"],
    ),
    EstimatorCodec(
        "local_pls_classifier_cv",
        LocalPLSClassifierCV,
        params=[*_CLASSIFIER_PARAMS, *_CV_PARAMS],
        state=_CV_STATE,
    ),
)
