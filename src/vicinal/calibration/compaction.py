"""Deriving a compact calibration, which holds nothing about any single sample."""

from dataclasses import replace
from typing import cast

import numpy as np

from vicinal._core.arrays import count_distinct
from vicinal._core.progress import track_progress
from vicinal._core.types import FloatArray
from vicinal.calibration.training_set import TrainingSet, make_group_folds
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.linear.protocols import FeatureSelector, TunedEstimator
from vicinal.model.compact import (
    ColumnSelection,
    LinearProjection,
    extract_equation,
    probe_affine_map,
    remove_sample_records,
)
from vicinal.model.evidence import HeldOutPredictions, TargetSummary
from vicinal.model.library import Library
from vicinal.model.pipeline import ModelPipeline
from vicinal.model.protocols import Predictor, Transformer
from vicinal.model.provenance import Provenance
from vicinal.model.schema import InputSchema
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget, Target, compute_trusted_range
from vicinal.neighbors.microaggregation import MIN_CLUSTER_SIZE
from vicinal.preprocessing import EMSC
from vicinal.preprocessing.base import Step
from vicinal.uncertainty.compaction import (
    HeldOutErrors,
    compact_detector,
    fit_compact_intervals,
    summarize_extremes,
)
from vicinal.uncertainty.outliers import OutlierDetector
lazy from vicinal.ensemble.compact import CompactableEstimator, fit_compact_model
lazy from vicinal.ensemble.regression import RegressionTask

_SAME_SPECTRUM_TOLERANCE = 1e-9


def compact_state(state: CalibrationState) -> CalibrationState:
    """Return the calibration without its library, and without anything that names a sample."""
    _check_standard_counts(state.provenance)
    # A compact calibration can have been corrected, and then knows its standards.
    return remove_sample_records(
        state if state.library is None else _remove_library(state, state.library)
    )


def _remove_library(state: CalibrationState, library: Library) -> CalibrationState:
    samples = TrainingSet.from_library(library, state.schema.columns)
    targets = {
        target.name: _compact_target(state, target, samples.select(target.rows, target.values))
        for target in track_progress(list(state.targets.values()), "Compacting")
    }
    return CalibrationState(
        config=state.config,
        provenance=state.provenance,
        schema=state.schema,
        library=None,
        outlier_detector=_compact_detector(state.outlier_detector, samples, state.schema),
        targets=frozendict(targets),
        transfer=state.transfer,
        drift_detector=state.get_drift_detector(),
    )


def _require_sample_count(sample_count: int, subject: str) -> None:
    if sample_count < MIN_CLUSTER_SIZE:
        raise InvalidDataError(
            f"{subject} rests on {sample_count} sample(s), but everything in a compact calibration "
            f"must summarise at least {MIN_CLUSTER_SIZE}."
        )


def _check_standard_counts(provenance: Provenance) -> None:
    """Check the transfer and the correction that are in force. A transfer replaces both."""
    checked_actions = set()
    for entry in reversed(provenance.history):
        if entry.action in ("transfer", "correction") and entry.action not in checked_actions:
            _require_sample_count(entry.sample_count, f"The {entry.action}")
            checked_actions.add(entry.action)
        if entry.action == "transfer":
            return


def _compact_detector(
    detector: OutlierDetector, samples: TrainingSet, schema: InputSchema
) -> OutlierDetector:
    return compact_detector(
        detector,
        samples.library.to_numpy(),
        samples.rows,
        samples.sample_codes,
        make_group_folds(samples.inner_group_codes),
        standardize=schema.has_named_columns,
    )


def _compact_target(state: CalibrationState, target: Target, samples: TrainingSet) -> Target:
    tested_count = count_distinct(samples.sample_codes[target.samples.held_out.rows])
    _require_sample_count(tested_count, f"The validation of {target.name!r}")
    steps = _compact_steps(target.model.steps, samples)
    estimator: Predictor | None = extract_equation(target.model)
    held_out = target.samples.held_out
    hyperparameters = target.hyperparameters
    if estimator is None:
        estimator, held_out = _refit_without_rows(target, samples)
        hyperparameters = frozendict()

    # The figures are computed by the target's own code, while it still has its rows.
    evidence = replace(target.samples, held_out=held_out, baseline_predictions=held_out.predictions)
    compact = replace(target, model=ModelPipeline(steps, estimator), evidence=evidence)
    value_sd = None
    if isinstance(compact, RegressionTarget):
        detector = target.outlier_detector or state.outlier_detector
        compact = _recalibrate_intervals(compact, samples, detector, state.config.level)
        value_sd = float(np.std(samples.values))
    summary = TargetSummary(
        row_count=len(samples),
        sample_count=samples.sample_count,
        figures=frozendict(compact.library_figures),
        full_model_figures=frozendict(target.library_figures),
        baseline_figures=frozendict(target.global_pls_figures),
        has_skill=compact.has_skill,
        value_sd=value_sd,
    )
    own_detector = target.outlier_detector
    return replace(
        compact,
        evidence=summary,
        outlier_detector=own_detector and _compact_detector(own_detector, samples, state.schema),
        hyperparameters=hyperparameters,
        preprocessing_scores=None,
        tuning=None,
    )


def _compact_steps(steps: tuple[Transformer, ...], samples: TrainingSet) -> tuple[Transformer, ...]:
    """Replace the steps that keep scores of the library by ones that only transform."""
    compact_steps: list[Transformer] = []
    first_row = samples.select(slice(1))
    for index, step in enumerate(steps):
        if isinstance(step, EMSC) and (step.reference is not None or len(step.interferents_)):
            _check_not_library_spectra(step, samples.transform(steps[:index]).to_numpy())
        if isinstance(step, FeatureSelector):
            selection = ColumnSelection(np.flatnonzero(step.get_support()))
            compact_steps.append(selection.fit(first_row.transform(steps[:index])))
        elif isinstance(step, Step):
            compact_steps.append(step)
        elif (affine_map := probe_affine_map(step)) is not None:
            matrix, offsets = affine_map
            compact_steps.append(LinearProjection.from_fitted(step, matrix.toarray(), offsets))
        else:
            raise InvalidParameterError(f"The step {type(step).__name__} has no compact form.")
    return tuple(compact_steps)


def _check_not_library_spectra(step: EMSC, spectra: FloatArray) -> None:
    for stored in (step.reference_, *step.interferents_):
        tolerance = _SAME_SPECTRUM_TOLERANCE * np.abs(stored).max()
        if (np.abs(spectra - stored).max(axis=1) <= tolerance).any():
            raise InvalidParameterError(
                f"The reference or an interferent of {type(step).__name__} is a spectrum of the "
                "library, which a compact calibration must not contain. Use a mean of at least "
                f"{MIN_CLUSTER_SIZE} samples."
            )


def _refit_without_rows(
    target: Target, samples: TrainingSet
) -> tuple[Predictor, HeldOutPredictions]:
    """Fit the compact form of a model that needs its library, and validate it on the same folds."""
    estimator: object = target.model.estimator
    if isinstance(estimator, TunedEstimator):
        estimator = estimator.best_estimator_
    full = target.samples.held_out
    test_sets = [full.rows[full.folds == fold] for fold in np.unique(full.folds)]
    folds = [(samples.find_independent_rows(test), test) for test in test_sets]
    X = samples.transform(target.model.steps)
    compact, validation = fit_compact_model(
        cast("CompactableEstimator", estimator), X, samples.values, samples.sample_codes, folds
    )
    if isinstance(compact.task_, RegressionTask):
        compact.task_ = _conceal_extremes(compact.task_, samples)
    return cast("Predictor", compact), HeldOutPredictions(*validation)


def _conceal_extremes(task: RegressionTask, samples: TrainingSet) -> RegressionTask:
    """The clipping limits follow from the lowest and the highest value, so they reveal both."""
    extremes = summarize_extremes(samples.values, samples.sample_codes)
    if task.lower_limit >= 0:
        extremes = np.maximum(extremes, 0)
    return RegressionTask.from_targets(extremes[:, None], extremes)[0]


def _recalibrate_intervals(
    target: RegressionTarget, samples: TrainingSet, detector: OutlierDetector, level: float
) -> RegressionTarget:
    assert detector.held_out is not None
    held_out = target.samples.held_out
    tested = samples.select(held_out.rows)
    fold_labels = np.empty(len(tested), np.intp)
    for label, (_, test) in enumerate(tested.make_folds()):
        fold_labels[test] = label
    errors = HeldOutErrors(
        scores=detector.reference_scores[held_out.rows],
        measures=detector.held_out.measures[held_out.rows],
        values=tested.values,
        predictions=held_out.predictions,
        spreads=held_out.spreads,
        sample_codes=tested.sample_codes,
        fold_labels=fold_labels,
    )
    intervals, half_widths = fit_compact_intervals(errors, level)
    trusted_range = compute_trusted_range(
        summarize_extremes(samples.values, samples.sample_codes),
        errors.absolute_errors,
        summarize_extremes(held_out.predictions, tested.sample_codes),
    )
    return replace(
        target,
        evidence=replace(target.samples, held_out_half_widths=half_widths),
        intervals=replace(intervals, residual_gain=target.intervals.residual_gain),
        trusted_range=trusted_range,
    )
