"""The codecs of the wavelength selectors."""

from vicinal.selection import IntervalPLS, StepwiseSelector
from vicinal.serialization.codec import EstimatorCodec, Field

_SELECTOR_STATE = ("selected_columns", "steps", "beats_mean")

CODECS = (
    EstimatorCodec(
        "interval_pls",
        IntervalPLS,
        params=[
            "intervals",
            "interval_width",
            "wavelength_limits",
            "direction",
            "max_components",
            "max_components_global",
            "component_rule",
            "se_factor",
            "cv",
            "scale",
            "full",
            "max_steps",
            "n_jobs",
        ],
        state=[
            *_SELECTOR_STATE,
            "intervals",
            "selected_intervals",
            "best_step",
            "first_step",
            "interval_scores",
            "step_curves",
            "mean_spectrum",
            Field("component_count", "n_components_"),
            "rmse",
            "r2",
            "curve",
            "best_estimator",
            Field("global_component_count", "global_n_components_"),
            "global_rmse",
            "global_r2",
            "global_curve",
            "global_estimator",
        ],
    ),
    EstimatorCodec(
        "stepwise_selector",
        StepwiseSelector,
        params=["direction", "penalty", "min_features", "max_features"],
        state=[*_SELECTOR_STATE, Field("coefficients", "coef_"), "intercept", "rss", "bic_path"],
    ),
)
