"""The path that a first fit and an update share: models, then limits, then intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from vicinal._core.arrays import count_distinct
from vicinal._core.types import FloatArray, IntArray, LabelArray
from vicinal.calibration.tasks import Classification, Task
from vicinal.calibration.training_set import TrainingSet, make_group_folds
from vicinal.linear.skill import suppress_skill_warnings
from vicinal.model.config import CalibrationConfig
from vicinal.model.evidence import HeldOutPredictions, TargetSamples
from vicinal.model.notes import Note
from vicinal.model.pipeline import ModelPipeline
from vicinal.model.schema import InputSchema
from vicinal.model.targets import (
    ClassificationTarget,
    RegressionTarget,
    Target,
    compute_trusted_range,
)
from vicinal.uncertainty.class_distance import ClassDistanceModel
from vicinal.uncertainty.conformal import PredictionIntervalModel, fit_interval_model
from vicinal.uncertainty.drift import DriftDetector, fit_drift_detector
from vicinal.uncertainty.outliers import OutlierDetector, fit_outlier_detector


@dataclass(frozen=True, eq=False)
class ValidatedModel:
    """A fitted pipeline with its held-out predictions, but no intervals or limits yet."""

    model: ModelPipeline
    held_out: HeldOutPredictions
    baseline_predictions: FloatArray
    hyperparameters: frozendict[str, Any]
    preprocessing_scores: pd.DataFrame | None
    tuning: pd.DataFrame | None
    notes: tuple[Note, ...] = ()


class TrainedParts(NamedTuple):
    outlier_detector: OutlierDetector
    drift_detector: DriftDetector
    targets: frozendict[str, Target]


class TargetJob(Protocol):
    """One target whose options are checked, and that is ready to be fitted."""

    @property
    def name(self) -> str: ...

    @property
    def task(self) -> Task: ...

    @property
    def samples(self) -> TrainingSet: ...

    @property
    def left_out(self) -> int: ...

    def run(self) -> ValidatedModel: ...


def train_targets(
    jobs: Sequence[TargetJob], library: TrainingSet, schema: InputSchema, config: CalibrationConfig
) -> TrainedParts:
    """Return the detectors of the whole ``library``, and the fitted targets."""
    # The models come first, so that a hyperparameter that an estimator refuses fails at once.
    with suppress_skill_warnings():
        models = [job.run() for job in jobs]
    detector = _fit_detector(library, schema)
    targets = {}
    for job, validated in zip(jobs, models, strict=True):
        uses_all_rows = len(job.samples) == len(library)
        own_detector = None if uses_all_rows else _fit_detector(job.samples, schema)
        targets[job.name] = _build_target(job, validated, detector, own_detector, schema, config)
    drift_detector = fit_drift_detector(
        library.library.to_numpy(), library.sample_codes, is_spectral=not schema.has_named_columns
    )
    return TrainedParts(detector, drift_detector, frozendict(targets))


def _fit_detector(samples: TrainingSet, schema: InputSchema) -> OutlierDetector:
    return fit_outlier_detector(
        samples.library.to_numpy(),
        samples.rows,
        samples.sample_codes,
        make_group_folds(samples.inner_group_codes),
        standardize=schema.has_named_columns,
    )


def _build_target(
    job: TargetJob,
    validated: ValidatedModel,
    library_detector: OutlierDetector,
    own_detector: OutlierDetector | None,
    schema: InputSchema,
    config: CalibrationConfig,
) -> Target:
    samples = job.samples
    held_out = validated.held_out
    fields: dict[str, Any] = {
        "name": job.name,
        "model": validated.model,
        "left_out": job.left_out,
        "outlier_detector": own_detector,
        "hyperparameters": validated.hyperparameters,
        "preprocessing_scores": validated.preprocessing_scores,
        "tuning": validated.tuning,
        "notes": validated.notes,
    }
    if isinstance(job.task, Classification):
        return ClassificationTarget(
            **fields,
            evidence=_collect_evidence(samples, validated, None),
            classes=job.task.classes,
            class_distances=_fit_class_distances(samples, job.task.classes, schema),
        )

    detector = own_detector or library_detector
    intervals, half_widths = _fit_intervals(samples, held_out, detector, config.level)
    absolute_errors = intervals.references.absolute_errors
    return RegressionTarget(
        **fields,
        evidence=_collect_evidence(samples, validated, half_widths),
        intervals=intervals,
        trusted_range=compute_trusted_range(samples.values, absolute_errors, held_out.predictions),
        lower_bound=0.0 if samples.values.min() >= 0 else -np.inf,
    )


def _fit_class_distances(
    samples: TrainingSet, classes: LabelArray, schema: InputSchema
) -> ClassDistanceModel:
    return ClassDistanceModel.fit(
        samples.transform().to_numpy(),
        np.searchsorted(classes, samples.values),
        samples.inner_group_codes,
        schema.wavelengths,
        schema.has_named_columns,
        sample_codes=samples.sample_codes,
    )


def _collect_evidence(
    samples: TrainingSet, validated: ValidatedModel, half_widths: FloatArray | None
) -> TargetSamples:
    return TargetSamples(
        rows=samples.rows,
        ids=samples.ids,
        sample_codes=samples.sample_codes,
        values=samples.values,
        held_out=validated.held_out,
        baseline_predictions=validated.baseline_predictions,
        held_out_half_widths=half_widths,
    )


def _fit_intervals(
    samples: TrainingSet, held_out: HeldOutPredictions, detector: OutlierDetector, level: float
) -> tuple[PredictionIntervalModel, FloatArray]:
    assert detector.held_out is not None
    rows, entry_rows = np.unique(held_out.rows, return_inverse=True)
    tested = samples.select(rows)
    return fit_interval_model(
        detector.reference_scores[rows],
        tested.values,
        detector.held_out.measures[rows],
        _assign_fold_labels(tested),
        entry_rows=entry_rows,
        predictions=held_out.predictions,
        spreads=held_out.spreads,
        sample_count=tested.sample_count,
        level=level,
    )


def _assign_fold_labels(samples: TrainingSet) -> IntArray:
    labels = np.arange(len(samples)) % 2  # for the scans of a single sample
    if count_distinct(samples.sample_codes) > 1:
        for label, (_, test) in enumerate(samples.make_folds()):
            labels[test] = label
    return labels
