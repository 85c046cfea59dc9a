"""The codecs of a calibration's state, which is the root of the manifest."""

import math
from dataclasses import dataclass
from typing import override

import pandas as pd

from vicinal._core.arrays import make_read_only
from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.base import BaseEnsemble
from vicinal.linear.protocols import TunedEstimator
from vicinal.local.base import LocalModel
from vicinal.model.config import CalibrationConfig
from vicinal.model.evidence import (
    HeldOutPredictions,
    StandardsEvaluation,
    TargetSamples,
    TargetSummary,
)
from vicinal.model.library import Exclusion, Library
from vicinal.model.notes import Note, NoteCode
from vicinal.model.pipeline import ModelPipeline, transform_library_rows
from vicinal.model.protocols import Transformer
from vicinal.model.provenance import ErrorChange, HistoryEntry, Provenance, SourceFile
from vicinal.model.schema import InputSchema
from vicinal.model.state import CalibrationState, InstrumentTransfer
from vicinal.model.targets import ClassificationTarget, Correction, RegressionTarget, Target
from vicinal.serialization.codec import Codec, DerivedArrays, EnumCodec, Field, Values
from vicinal.serialization.verification import Verification


@dataclass(frozen=True, eq=False)
class PreprocessingRecipe:
    """Recomputes the preprocessed rows of the library that an estimator keeps."""

    spectra: FloatArray
    columns: pd.Index
    rows: IntArray
    steps: list[Transformer]

    def compute(self) -> FloatArray:
        library = pd.DataFrame(self.spectra, columns=self.columns, copy=False)
        preprocessed = transform_library_rows(tuple(self.steps), library, self.rows)
        return make_read_only(preprocessed.to_numpy())


def _get_estimator_library(estimator: object) -> FloatArray | None:
    match estimator:
        case LocalModel():
            return estimator.neighbors_.library_
        case BaseEnsemble():
            return estimator.library_
        case TunedEstimator():
            return _get_estimator_library(estimator.best_estimator_)
    return None


def _list_preprocessed_libraries(state: CalibrationState) -> DerivedArrays:
    for target in state.targets.values():
        preprocessed = _get_estimator_library(target.model.estimator)
        if preprocessed is None or state.library is None:
            continue
        rows = target.samples.rows
        steps = list(target.model.steps)
        if steps or len(rows) < len(state.library):
            recipe = PreprocessingRecipe(state.library.spectra, state.schema.columns, rows, steps)
            yield preprocessed, recipe


class _CalibrationCodec(Codec):
    """Stores the targets as a list, since each has its name."""

    @override
    def get_arguments(self, instance: CalibrationState) -> Values:
        return {**super().get_arguments(instance), "targets": list(instance.targets.values())}

    @override
    def build_instance(self, arguments: Values) -> object:
        targets = frozendict({target.name: target for target in arguments["targets"]})
        return super().build_instance({**arguments, "targets": targets})


class _LibraryCodec(Codec):
    """Protects the spectra, which the estimators share."""

    @override
    def build_instance(self, arguments: Values) -> object:
        make_read_only(arguments["spectra"])
        return super().build_instance(arguments)


class _TargetCodec(Codec):
    """Stores the pipeline of a target as its ``preprocessing`` and its ``model``."""

    @override
    def get_arguments(self, instance: Target) -> Values:
        pipeline = {"steps": list(instance.model.steps), "estimator": instance.model.estimator}
        return {
            name: pipeline[name] if name in pipeline else getattr(instance, name)
            for name in self.fields
        }

    @override
    def build_instance(self, arguments: Values) -> object:
        remaining = dict(arguments)
        pipeline = ModelPipeline(tuple(remaining.pop("steps")), remaining.pop("estimator"))
        return super().build_instance({**remaining, "model": pipeline})


_NOTES = Field("notes", default=())
_TARGET_FIELDS = (
    "name",
    Field("preprocessing", "steps"),
    Field("model", "estimator"),
    "evidence",
    Field("missing_value_count", "left_out"),
    "outlier_detector",
    "hyperparameters",
    "preprocessing_scores",
    "tuning",
    Field("standards", default=None),
    _NOTES,
)

CODECS = (
    _CalibrationCodec(
        "calibration",
        CalibrationState,
        [
            "provenance",
            "config",
            Field("axis", "schema"),
            "library",
            "outlier_detector",
            "transfer",
            "targets",
            _NOTES,
            Field("drift_detector", default=None),
        ],
        list_derived_arrays=_list_preprocessed_libraries,
    ),
    Codec(
        "config",
        CalibrationConfig,
        [
            "method",
            "group_column",
            "preprocess",
            "model",
            "select",
            "level",
            "cv",
            "random_state",
            Field("keep_outliers", default=True),
            Field("detect_dependence", default=False),
            Field("component_count", "n_components", default=None),
            Field("neighbor_count", "n_neighbors", default=None),
        ],
    ),
    Codec("provenance", Provenance, ["date", "versions", "sources", "history"]),
    Codec("source_file", SourceFile, ["name", "sha256"]),
    Codec(
        "history_entry",
        HistoryEntry,
        [
            "action",
            "date",
            "sample_count",
            "sources",
            "versions",
            "counts",
            Field("error_changes", default=()),
            _NOTES,
            Field("exclusions", default=()),
        ],
    ),
    Codec("error_change", ErrorChange, ["target", "before", "after", "sample_count"]),
    Codec("note", Note, ["code", "parameters"]),
    EnumCodec("note_code", NoteCode),
    Codec("axis", InputSchema, ["columns", "axis_unit", "signal"]),
    _LibraryCodec(
        "library",
        Library,
        [
            "spectra",
            "ids",
            "groups",
            "sample_codes",
            "group_codes",
            Field("exclusions", default=()),
            Field("excluded_spectra", default=None),
            Field("is_generated_id", default=None),
        ],
    ),
    Codec("exclusion", Exclusion, ["id", "target", "reason", "value"]),
    Codec(
        "preprocessed_spectra",
        PreprocessingRecipe,
        ["spectra", "columns", "rows", Field("preprocessing", "steps")],
    ),
    Codec(
        "instrument_transfer",
        InstrumentTransfer,
        [Field("axis", "schema"), "step", "example_spectra"],
    ),
    _TargetCodec(
        "regression",
        RegressionTarget,
        [
            *_TARGET_FIELDS,
            "intervals",
            "trusted_range",
            Field("lower_bound", default=-math.inf),
            "correction",
            "transfer_half_width",
            "correction_half_width",
        ],
    ),
    _TargetCodec(
        "classification",
        ClassificationTarget,
        [
            *_TARGET_FIELDS,
            "classes",
            Field("class_distances", default=None),
            Field("class_distance_limit", default=1.0),
        ],
    ),
    Codec("correction", Correction, ["intercept", "slope"]),
    Codec(
        "target_samples",
        TargetSamples,
        [
            "rows",
            "ids",
            "sample_codes",
            "values",
            "held_out",
            "baseline_predictions",
            "held_out_half_widths",
        ],
    ),
    Codec("held_out_predictions", HeldOutPredictions, ["rows", "folds", "predictions", "spreads"]),
    Codec(
        "target_summary",
        TargetSummary,
        [
            "row_count",
            "sample_count",
            "figures",
            "full_model_figures",
            "baseline_figures",
            "has_skill",
            "value_sd",
        ],
    ),
    Codec("standards_evaluation", StandardsEvaluation, ["figures", "table", "added_error"]),
    Codec("verification", Verification, ["spectra", "predictions"]),
)
