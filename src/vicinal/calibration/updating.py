"""Refitting a calibration on an edited library, with no new hyperparameter search."""

from dataclasses import dataclass, replace

import numpy as np

from vicinal._core.arrays import count_distinct
from vicinal._core.formatting import format_names
from vicinal._core.types import BoolArray, IntArray
from vicinal.calibration.additions import add_samples
from vicinal.calibration.cross_validation import (
    get_ensemble_predictions,
    get_held_out_folds,
    predict_baseline,
    predict_with_fixed_hyperparameters,
)
from vicinal.calibration.exclusions import ExclusionLike
from vicinal.calibration.fitting import is_self_validating, refit_pipeline, renumber_spiked_rows
from vicinal.calibration.folds import subsample_folds
from vicinal.calibration.initial_fit import check_samples
from vicinal.calibration.inputs import GroupLike, SpectraLike
from vicinal.calibration.library_edit import (
    LibraryEdit,
    build_edited_library,
    remove_samples,
    start_edit,
)
from vicinal.calibration.messages import describe_note
from vicinal.calibration.methods import build_baseline_search, list_preprocessing_candidates
from vicinal.calibration.model_selection import ModelSearch
from vicinal.calibration.provenance import make_history_entry
from vicinal.calibration.references import predict_referenced_batch
from vicinal.calibration.results import VALUE
from vicinal.calibration.standards import find_error_increase
from vicinal.calibration.tasks import Task, get_task
from vicinal.calibration.training import ValidatedModel, train_targets
from vicinal.calibration.training_set import TrainingSet
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.linear.protocols import FeatureSelector
from vicinal.model.evidence import HeldOutPredictions
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.model.provenance import ErrorChange
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget, RegressionTarget, Target
from vicinal.scoring import bias_test
from vicinal.uncertainty.outliers import OutlierDetector

_SIGNIFICANCE_LEVEL = 0.05


def update_state(
    state: CalibrationState,
    samples: SpectraLike | None,
    remove: ExclusionLike | None,
    group: GroupLike | None,
    *,
    keep_outliers: bool,
    resample: bool,
) -> CalibrationState:
    if samples is None and remove is None:
        raise InvalidParameterError("update needs spectra to add, or samples to remove.")
    edit = start_edit(state)
    remove_samples(edit, remove)
    if samples is not None:
        batch = predict_referenced_batch(state, samples, resample=resample)
        add_samples(edit, batch, keep_outliers=keep_outliers)
    added_count = len(edit.references) - len(edit.library)
    if not (added_count or edit.counts["removed"] or edit.counts["revised"]):
        raise _make_no_change_error(edit)

    library, edit_rows = build_edited_library(edit, group)
    all_rows = TrainingSet.from_library(library, state.schema.columns)
    jobs = [_plan_target(edit, target, all_rows, edit_rows) for target in state.targets.values()]
    parts = train_targets(jobs, all_rows, state.schema, state.config)
    targets = {
        name: _keep_adjustments(target, state.targets[name], state.outlier_detector)
        for name, target in parts.targets.items()
    }
    error_changes = []
    notes = list(edit.notes)
    for job in jobs:
        old, new = job.old, targets[job.name]
        key = new.error_name
        sample_count = int(new.library_figures["n"])
        error_changes.append(
            ErrorChange(job.name, old.figures[key], new.figures[key], sample_count)
        )
        notes += _compare_on_new_rows(edit, job, new) + _compare_on_old_rows(job, new)
    entry = make_history_entry(
        "update",
        added_count,
        () if edit.batch is None else edit.batch.source.sources,
        counts=dict(edit.counts),
        error_changes=error_changes,
        notes=notes,
        exclusions=edit.exclusions,
    )
    # After a transfer or a correction, queries are like the standards and not like the library.
    is_adapted = state.outlier_detector.minimum_limits.any()
    return state.derive(
        entry,
        library=library,
        outlier_detector=_keep_settings(parts.outlier_detector, state.outlier_detector),
        drift_detector=state.get_drift_detector() if is_adapted else parts.drift_detector,
        targets=frozendict(targets),
    )


def _make_no_change_error(edit: LibraryEdit) -> InvalidDataError:
    if edit.exclusions:
        first = edit.exclusions[0]
        ids = format_names(list(dict.fromkeys(exclusion.id for exclusion in edit.exclusions)))
        return InvalidDataError(
            f"There is nothing to add: the new rows {ids} look wrong "
            f"({describe_note(first.reason)}). Correct them, or add them as they are with "
            "--keep-outliers (keep_outliers=True in Python)."
        )
    if edit.batch is None:
        return InvalidDataError("The samples to remove are not in the library any more.")
    known_count = edit.counts["already_in_library"]
    message = f"All {known_count} samples are in the library already, with these values"
    if edit.counts["already_excluded"]:
        message += f", and {edit.counts['already_excluded']} more were excluded before"
    return InvalidDataError(f"{message}.")


def _keep_settings(detector: OutlierDetector, old: OutlierDetector) -> OutlierDetector:
    return replace(
        detector,
        minimum_limits=old.minimum_limits,
        user_limits=old.user_limits,
        query_offset=old.query_offset,
    )


def _keep_adjustments(target: Target, old: Target, old_detector: OutlierDetector) -> Target:
    """Carry over what a transfer, a correction or the user has set."""
    target = replace(target, standards=old.standards)
    if target.outlier_detector is not None:
        detector = _keep_settings(target.outlier_detector, old.outlier_detector or old_detector)
        target = replace(target, outlier_detector=detector)
    if isinstance(target, RegressionTarget) and isinstance(old, RegressionTarget):
        target = replace(
            target,
            intervals=replace(target.intervals, residual_gain=old.intervals.residual_gain),
            lower_bound=min(target.lower_bound, old.lower_bound),
            correction=old.correction,
            transfer_half_width=old.transfer_half_width,
            correction_half_width=old.correction_half_width,
        )
    if isinstance(target, ClassificationTarget) and isinstance(old, ClassificationTarget):
        target = replace(target, class_distance_limit=old.class_distance_limit)
    return target


@dataclass(frozen=True, eq=False)
class _UpdateJob:
    name: str
    task: Task
    samples: TrainingSet
    left_out: int
    old: Target
    old_samples: TrainingSet
    old_indices: IntArray  # of each row among the old target's rows; -1 for a new one
    edit_rows: IntArray  # of each row in the edit's references
    baseline: ModelSearch

    @property
    def is_unchanged_row(self) -> BoolArray:
        return (self.old_indices >= 0) & (self.old.values[self.old_indices] == self.samples.values)

    def run(self) -> ValidatedModel:
        old = self.old
        previous = ValidatedModel(
            model=old.model,
            held_out=old.samples.held_out,
            baseline_predictions=old.samples.baseline_predictions,
            hyperparameters=old.hyperparameters,
            preprocessing_scores=old.preprocessing_scores,
            tuning=old.tuning,
            notes=old.notes,
        )
        if len(self.samples) == old.row_count and self.is_unchanged_row.all():
            return previous

        template = renumber_spiked_rows(old.model, old.ids, self.old_indices)
        model = refit_pipeline(template, self.samples)
        if is_self_validating(model):
            held_out = get_ensemble_predictions(model)
        else:
            folds = subsample_folds(self.samples.make_folds(), keep_all_folds=True)
            label = f"Validating {self.name}"
            held_out = predict_with_fixed_hyperparameters(
                template, self.task, self.samples, folds, label
            )
            held_out = self._remove_optimism(held_out)
        baseline_predictions = held_out.predictions
        if not np.array_equal(previous.held_out.predictions, previous.baseline_predictions):
            baseline_predictions = predict_baseline(
                self.baseline, self.samples, held_out, self.name
            )
        # The error for a new group was that of the old library.
        notes = tuple(note for note in old.notes if note.code is not NoteCode.NEW_GROUP_ERROR)
        return replace(
            previous,
            model=model,
            held_out=held_out,
            baseline_predictions=baseline_predictions,
            notes=notes,
        )

    def _remove_optimism(self, held_out: HeldOutPredictions) -> HeldOutPredictions:
        """The old rows chose the hyperparameters, so their errors with those fixed are too small.

        They are scaled by the ratio of the nested to the fixed cross-validation of the old library.
        """
        old = self.old
        old_task = get_task(old)
        nested = old.samples.held_out
        folds = get_held_out_folds(self.old_samples, nested)
        label = f"Validating the previous model of {self.name}"
        fixed = predict_with_fixed_hyperparameters(
            old.model, old_task, self.old_samples, folds, label
        )
        nested_error, fixed_error = (
            np.linalg.norm(old_task.compute_errors(entries.predictions, old.values[entries.rows]))
            for entries in (nested, fixed)
        )
        if not nested_error > fixed_error > 0:
            return held_out
        is_old = self.old_indices[held_out.rows] >= 0
        predictions = held_out.predictions.copy()
        values = self.samples.values[held_out.rows[is_old]]
        predictions[is_old] = self.task.scale_errors(
            predictions[is_old], values, float(nested_error / fixed_error)
        )
        return replace(held_out, predictions=predictions)


def _plan_target(
    edit: LibraryEdit, target: Target, library: TrainingSet, edit_rows: IntArray
) -> _UpdateJob:
    state = edit.state
    references = edit.references[target.name].iloc[edit_rows]
    rows = np.flatnonzero(references.notna())
    samples = library.select(rows, references.dropna().to_numpy(target.values.dtype))
    check_samples(target.name, samples)
    task = get_task(target).restrict_to(samples.values)

    old_indices = np.full(len(edit.references), -1)
    old_indices[target.rows] = np.arange(target.row_count)
    old_library = TrainingSet.from_library(edit.library, state.schema.columns)
    given_steps = None
    if state.config.preprocess is not None:
        given_steps = tuple(
            step for step in target.model.steps if not isinstance(step, FeatureSelector)
        )
    candidates = list_preprocessing_candidates(given_steps, samples, state.schema)
    return _UpdateJob(
        name=target.name,
        task=task,
        samples=samples,
        left_out=target.left_out,
        old=target,
        old_samples=old_library.select(target.rows, target.values),
        old_indices=old_indices[edit_rows[rows]],
        edit_rows=edit_rows[rows],
        baseline=build_baseline_search(candidates, task),
    )


def _compare_on_new_rows(edit: LibraryEdit, job: _UpdateJob, new: Target) -> list[Note]:
    """Compare the old model's predictions of the added rows with their held-out ones."""
    held_out = new.samples.held_out
    batch_rows = job.edit_rows[held_out.rows] - len(edit.library)
    is_added = batch_rows >= 0
    if edit.batch is None or not is_added.any():
        return []
    measured = edit.batch.references[job.name].to_numpy()[batch_rows[is_added]]
    before = edit.batch.get_outputs(job.name)[batch_rows[is_added]]
    after = held_out.predictions[is_added]
    if isinstance(new, RegressionTarget):
        before = before[:, VALUE]
        after = new.adjust_values(after)
    note = make_note(
        NoteCode.NEW_SAMPLE_ERROR,
        target=job.name,
        sample_count=count_distinct(job.samples.sample_codes[held_out.rows[is_added]]),
        error_name=new.error_name,
        before=get_task(job.old).measure_error(before, measured),
        after=job.task.measure_error(after, measured),
    )
    return [note]


def _compare_on_old_rows(job: _UpdateJob, new: Target) -> list[Note]:
    """Return a note if the update has significantly harmed the samples that were there before."""
    old_entries = job.old.samples.held_out
    new_entries = new.samples.held_out
    candidates = np.flatnonzero(job.is_unchanged_row[new_entries.rows])
    _, old_positions, candidate_positions = np.intersect1d(
        old_entries.rows, job.old_indices[new_entries.rows[candidates]], return_indices=True
    )
    if len(old_positions) < 2:
        return []
    new_positions = candidates[candidate_positions]
    rows = new_entries.rows[new_positions]
    measured = job.samples.values[rows]
    errors = []
    losses = []
    for task, predictions in (
        (get_task(job.old), old_entries.predictions[old_positions]),
        (job.task, new_entries.predictions[new_positions]),
    ):
        errors.append(task.measure_error(predictions, measured))
        losses.append(task.compute_losses(predictions, measured))
    test = bias_test(losses[0], losses[1], job.samples.sample_codes[rows])
    if not (test.p_value < _SIGNIFICANCE_LEVEL and losses[1].mean() > losses[0].mean()):
        return []
    change = ErrorChange(job.name, errors[0], errors[1], len(rows))
    return find_error_increase(change, new.error_name, "update", "previous samples")
