"""The codecs of the ensemble, its tasks and its members."""

from dataclasses import dataclass

from vicinal._core.types import FloatArray
from vicinal.ensemble import SpectralEnsemble, SpectralEnsembleClassifier
from vicinal.ensemble.base import BaseEnsemble
from vicinal.ensemble.classification import ClassificationTask
from vicinal.ensemble.compact import CompactEnsemble
from vicinal.ensemble.gaussian_process import GaussianProcess
from vicinal.ensemble.members.cell_pls import CellModels, CellPLSMember, LocalSetting
from vicinal.ensemble.members.discriminant import DiscriminantMember
from vicinal.ensemble.members.gaussian_process import GaussianProcessMember
from vicinal.ensemble.members.global_pls import GlobalPLSMember
from vicinal.ensemble.members.kernel_discriminant import KernelDiscriminantMember
from vicinal.ensemble.members.kernel_ridge import KernelModel, KernelRidgeMember
from vicinal.ensemble.members.local_pls import LocalPLSMember
from vicinal.ensemble.members.ridge import RidgeMember, RidgeSetting
from vicinal.ensemble.projection import Projection
from vicinal.ensemble.regression import RegressionTask
from vicinal.ensemble.views import View
from vicinal.serialization.codec import Codec, DerivedArrays, EstimatorCodec, Field


@dataclass(frozen=True, eq=False)
class ViewRecipe:
    """Recomputes the copy of the library that a local member searches."""

    spectra: FloatArray
    view: View

    def compute(self) -> FloatArray:
        return self.view.transform(self.spectra)


def _list_member_libraries(ensemble: BaseEnsemble) -> DerivedArrays:
    for member in ensemble.models_:
        if isinstance(member, LocalPLSMember) and member.model is not None:
            yield member.model.neighbors_.library_, ViewRecipe(ensemble.library_, member.views[0])


_ENSEMBLE_PARAMS = ("cv", "random_state", "n_jobs")
_ENSEMBLE_STATE = (
    "seed",
    "library",
    "ids",
    "task",
    "target_scale",
    "optimism",
    Field("members", "models_"),
    "weights",
    Field("member_table", "members_"),
    "validation_rows",
    "validation_folds",
    "validation_predictions",
    "validation_spread",
    "validation_rmse",
)
_COMPONENT_RANGES = Field("component_ranges", is_size=True)

CODECS = (
    EstimatorCodec(
        "ensemble",
        SpectralEnsemble,
        _ENSEMBLE_PARAMS,
        _ENSEMBLE_STATE,
        list_derived_arrays=_list_member_libraries,
    ),
    EstimatorCodec(
        "ensemble_classifier", SpectralEnsembleClassifier, _ENSEMBLE_PARAMS, _ENSEMBLE_STATE
    ),
    EstimatorCodec(
        "compact_ensemble",
        CompactEnsemble,
        (),
        ("task", Field("members", "models_"), "weights", Field("member_table", "members_")),
    ),
    Codec("ensemble_regression", RegressionTask, ["lower_limit", "upper_limit"]),
    Codec("ensemble_classification", ClassificationTask, ["classes"]),
    Codec(
        "view",
        View,
        [
            "recipe",
            "kernel",
            "windows",
            Field("column_count", is_size=True),
            "snv_before",
            "snv_after",
            Field("absorbance_floor", default=None),
        ],
    ),
    Codec("view_of_spectra", ViewRecipe, ["spectra", "view"]),
    Codec(
        "global_pls_member",
        GlobalPLSMember,
        ["views", "scale", _COMPONENT_RANGES, "x_mean", "y_mean", "coefficients"],
    ),
    Codec(
        "local_pls_member",
        LocalPLSMember,
        [
            "views",
            "score_count",
            "neighbor_counts",
            "scale",
            "bandwidths",
            _COMPONENT_RANGES,
            "model",
        ],
    ),
    Codec(
        "gaussian_process_member",
        GaussianProcessMember,
        ["views", "smooth", "scale", "projections", "process"],
    ),
    Codec(
        "kernel_ridge_member",
        KernelRidgeMember,
        [
            "views",
            "scale",
            Field("score_count", is_size=True),
            "smooth",
            "mean_square",
            "is_robust",
            "uses_square_root",
            "is_compact",
            Field("round_counts", is_size=True),
            "projections",
            "models",
        ],
    ),
    Codec("ridge_member", RidgeMember, ["views", "settings", "x_mean", "y_mean", "coefficients"]),
    Codec("ridge_setting", RidgeSetting, [Field("round_count", is_size=True), "penalty_factor"]),
    Codec("kernel_model", KernelModel, ["axes", "process", "residual_variance"]),
    Codec(
        "cell_pls_member",
        CellPLSMember,
        ["views", Field("score_count", is_size=True), "settings", "scale", "is_compact", "models"],
    ),
    Codec(
        "local_setting",
        LocalSetting,
        ["neighbor_count", "bandwidth", Field("component_range", is_size=True)],
    ),
    Codec("cell_models", CellModels, ["projection", "distance_axes", "centers", "coefficients"]),
    Codec(
        "discriminant_member",
        DiscriminantMember,
        ["views", "scale", "is_compact", "settings", "mean", "coefficients", "intercepts"],
    ),
    Codec(
        "kernel_discriminant_member",
        KernelDiscriminantMember,
        [
            "views",
            "shrinkage",
            "scale",
            "is_compact",
            "inverse_temperatures",
            "projection",
            "process",
        ],
    ),
    Codec("projection", Projection, ["mean", "axes"]),
    Codec(
        "gaussian_process",
        GaussianProcess,
        [
            "smooth",
            "inverse_length_scales",
            "linear_variance",
            "points",
            "expert_centers",
            "expert_rows",
            "expert_means",
            "dual_coefficients",
        ],
    ),
)
