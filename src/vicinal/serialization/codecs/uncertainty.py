"""The codecs of the outlier detector and the prediction intervals."""

from vicinal.serialization.codec import Codec, Field
from vicinal.uncertainty.class_distance import ClassDistanceModel, ClassMetric
from vicinal.uncertainty.components import PrincipalComponents
from vicinal.uncertainty.conformal import ErrorReferences, PredictionIntervalModel
from vicinal.uncertainty.difficulty import DifficultyModel
from vicinal.uncertainty.drift import DriftDetector
from vicinal.uncertainty.outliers import HeldOutMeasures, OutlierDetector
from vicinal.validation.embedding import Embedding

CODECS = (
    Codec("class_distances", ClassDistanceModel, ["metrics", "limits"]),
    Codec("class_metric", ClassMetric, ["view", "mean", "axes", "centers", "whitenings"]),
    Codec(
        "drift_detector",
        DriftDetector,
        ["embedding", "centers", "whitening", "mean_direction", "sample_count"],
    ),
    Codec("embedding", Embedding, [Field("bin_width", is_size=True), "uses_shape", "mean", "axes"]),
    Codec(
        "outlier_detector",
        OutlierDetector,
        [
            "components",
            "reference_scores",
            "fitted_limits",
            "held_out",
            "minimum_limits",
            Field("user_limits", default=frozendict()),
            Field("query_offset", default=None),
        ],
    ),
    Codec(
        "principal_components",
        PrincipalComponents,
        [
            "mean",
            "column_weights",
            "loadings",
            "score_sds",
            "leading_count",
            "residual_sds",
            "has_shape_measures",
        ],
    ),
    Codec("held_out_measures", HeldOutMeasures, ["measures", "spike_columns"]),
    Codec(
        "conformal_intervals",
        PredictionIntervalModel,
        ["references", "difficulty", "quantile", "level", "residual_gain"],
    ),
    Codec("error_references", ErrorReferences, ["scores", "values", "absolute_errors"]),
    Codec(
        "difficulty_model",
        DifficultyModel,
        ["feature_minima", "feature_maxima", "feature_means", "weights", "scale"],
    ),
)
