"""Transferring a calibration to a second instrument, by mapping its spectra to the first's."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone

from vicinal._core.arrays import count_distinct, subsample_indices
from vicinal._core.checks import check_spectra
from vicinal._core.formatting import format_names, format_option
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.calibration.exclusions import make_gross_error_note
from vicinal.calibration.inputs import (
    SpectraLike,
    check_units,
    convert_to_floats,
    convert_to_spectra,
    read_queries,
)
from vicinal.calibration.provenance import make_history_entry
from vicinal.calibration.standards import (
    adapt_detectors,
    check_agreement,
    check_rejected_count,
    find_error_increase,
    find_outlying_residuals,
)
from vicinal.calibration.tasks import get_task
from vicinal.calibration.training_set import make_group_folds
from vicinal.exceptions import InvalidDataError
from vicinal.io import Spectra
from vicinal.model.evidence import StandardsEvaluation
from vicinal.model.library import Exclusion
from vicinal.model.notes import NoteCode, make_note
from vicinal.model.provenance import ErrorChange
from vicinal.model.schema import InputSchema
from vicinal.model.state import CalibrationState, InstrumentTransfer
from vicinal.model.targets import Correction, RegressionTarget, Target
from vicinal.preprocessing import PiecewiseDirectStandardization
from vicinal.uncertainty.components import RESIDUAL, fit_principal_components
from vicinal.uncertainty.gross_errors import check_error_count, find_spectrum_errors
from vicinal.validation.runner import run_folds

_MIN_STANDARDS = 4
_EXAMPLE_COUNT = 10
_CANDIDATE_WINDOWS = (5, 11, 21)
# With this penalty only the intercept is fitted, and the window only interpolates between axes.
_OFFSET_STEP = PiecewiseDirectStandardization(3, penalty=1e14, pooling=0.0)
# The residual of a mismatched pair, relative to the median one.
_MIN_MISMATCH_RATIO = 8.0


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Each scan on the second instrument, with the mean scan of its sample on the first."""

    second: pd.DataFrame
    first: pd.DataFrame

    @property
    def sample_codes(self) -> IntArray:
        return pd.factorize(self.second.index)[0]

    def select(self, is_kept: BoolArray) -> _Pairs:
        return _Pairs(self.second[is_kept], self.first[is_kept])


class _Candidate(NamedTuple):
    step: PiecewiseDirectStandardization  # fitted on all pairs
    mapped: FloatArray  # each spectrum by a step that was fitted without its sample


def transfer_state(
    state: CalibrationState,
    second: SpectraLike,
    first: SpectraLike | None,
    window: int | None,
    *,
    keep_outliers: bool,
) -> CalibrationState:
    standards = _convert_standards(state.schema, second)
    check_units(state.schema, standards)
    is_positional = isinstance(second, np.ndarray) and isinstance(first, np.ndarray)
    first_spectra = _read_first_spectra(state, standards, first, is_positional)
    pairs, exclusions = _pair_standards(state, standards.X, first_spectra, keep_outliers)

    unmapped = _interpolate(pairs)
    if not keep_outliers:
        is_mismatched = _find_mismatched_pairs(state, pairs, unmapped)
        mismatched_ids = pairs.second.index[is_mismatched]
        check_rejected_count(mismatched_ids, pairs.second.index.nunique())
        reason = make_note(NoteCode.INCONSISTENT_STANDARD)
        exclusions += [Exclusion(sample_id, None, reason) for sample_id in mismatched_ids]
        pairs = pairs.select(~is_mismatched)
        unmapped = unmapped[~is_mismatched]
        _check_standard_count(pairs.second.index)

    steps = _list_candidate_steps(pairs, window)
    tasks = [partial(_cross_validate_step, step, pairs) for step in reversed(steps)]
    candidates = run_folds(tasks, "Comparing transfers", max_concurrency=None)[::-1]
    chosen = candidates[_choose_candidate(state, pairs, candidates)]

    if window is None and chosen is candidates[0]:
        notes = [make_note(NoteCode.OFFSET_TRANSFER)]
    else:
        notes = [make_note(NoteCode.PIECEWISE_TRANSFER, window=int(chosen.step.window))]
    residual_gain = _measure_smoothing(state, pairs.first, chosen.mapped)
    state = adapt_detectors(state, chosen.mapped, pairs.sample_codes)
    targets = {}
    error_changes = []
    for name, target in state.targets.items():
        targets[name], change = _transfer_target(
            target, pairs, unmapped, chosen.mapped, residual_gain
        )
        check_agreement(targets[name], "transfer", keep_outliers=keep_outliers)
        error_changes.append(change)
        notes += find_error_increase(change, target.error_name, "transfer", "standards")

    schema = InputSchema(
        standards.X.columns,
        standards.axis_unit or state.schema.axis_unit,
        standards.signal or state.schema.signal,
    )
    examples = pairs.second.to_numpy()[subsample_indices(len(pairs.second), _EXAMPLE_COUNT)]
    entry = make_history_entry(
        "transfer",
        pairs.second.index.nunique(),
        [*standards.sources, *(first.sources if isinstance(first, Spectra) else ())],
        error_changes=error_changes,
        notes=notes,
        exclusions=exclusions,
    )
    transfer = InstrumentTransfer(schema, chosen.step, examples)
    return state.derive(entry, transfer=transfer, targets=frozendict(targets))


def _convert_standards(schema: InputSchema, standards: SpectraLike) -> Spectra:
    if isinstance(standards, np.ndarray):
        values, ids = read_queries(schema, standards, resample=False, allow_missing=True)
        return Spectra(pd.DataFrame(values, ids, schema.columns), pd.DataFrame())
    return convert_to_spectra(standards, "The transfer samples")


def _read_first_spectra(
    state: CalibrationState, second: Spectra, first: SpectraLike | None, is_positional: bool
) -> pd.DataFrame:
    """Return the first instrument's scans of the samples in ``second``."""
    if first is None:
        operation = "A transfer without the standards' spectra on the first instrument"
        spectra = state.get_library_frame(operation)
        is_generated_id = state.require_library(operation).is_generated_id
        has_generated_ids = is_generated_id is not None and bool(
            spectra.index[is_generated_id].isin(second.X.index).any()
        )
        location = "in the library"
    else:
        standards = _convert_standards(state.schema, first)
        values, ids = read_queries(state.schema, standards, resample=False, allow_missing=True)
        spectra = pd.DataFrame(values, ids, state.schema.columns)
        has_generated_ids = standards.has_generated_ids
        location = "on the first instrument"

    if is_positional:
        if len(spectra) != len(second):
            raise InvalidDataError(
                f"second has {len(second)} rows and first has {len(spectra)}, but arrays are "
                "matched by position."
            )
    elif second.has_generated_ids or has_generated_ids:
        subject = "The transfer samples" if second.has_generated_ids else f"The spectra {location}"
        raise InvalidDataError(
            f"{subject} have no ids, only row numbers, so the samples cannot be matched between "
            f"the instruments. Add an id column to both, or name it with {format_option('id')}."
        )
    missing_ids = second.X.index.difference(spectra.index, sort=False)
    if len(missing_ids):
        raise InvalidDataError(
            f"These transfer samples have no spectrum {location}: {format_names(missing_ids)}."
        )
    return spectra[spectra.index.isin(second.X.index)]


def _pair_standards(
    state: CalibrationState, second: pd.DataFrame, first: pd.DataFrame, keep_outliers: bool
) -> tuple[_Pairs, list[Exclusion]]:
    """Leave out the broken scans of either instrument, and pair the rest."""
    _check_standard_count(second.index)
    exclusions = []
    frames = []
    for frame, subject in ((second, "the transfer samples"), (first, "the first instrument")):
        values = check_spectra(frame) if keep_outliers else convert_to_floats(frame)
        is_sound = np.ones(len(frame), bool)
        if not keep_outliers:
            errors = find_spectrum_errors(values, is_spectral=not state.schema.has_named_columns)
            check_error_count(errors, len(frame), subject)
            for error in errors:
                is_sound[error.row] = False
                exclusions.append(
                    Exclusion(frame.index[error.row], None, make_gross_error_note(error))
                )
        frames.append(pd.DataFrame(values, frame.index, frame.columns)[is_sound])
    second, first = frames
    second = second[second.index.isin(first.index)]
    _check_standard_count(second.index)
    return _Pairs(second, first.groupby(level=0).mean().loc[second.index]), exclusions


def _check_standard_count(ids: pd.Index) -> None:
    if ids.nunique() < _MIN_STANDARDS:
        raise InvalidDataError(
            f"There are {ids.nunique()} usable transfer samples, but at least {_MIN_STANDARDS} are "
            "needed, and 10 to 30 are usual."
        )


def _interpolate(pairs: _Pairs) -> FloatArray:
    """Return the second instrument's spectra on the first's axis, otherwise unchanged."""
    step = clone(_OFFSET_STEP).fit(pairs.second, pairs.first)
    return step.transform(pairs.second.to_numpy()) - step.intercept_


def _find_mismatched_pairs(
    state: CalibrationState, pairs: _Pairs, unmapped: FloatArray
) -> BoolArray:
    """Find pairs whose spectra, or whose predictions, differ far more than the others' do."""
    first = pairs.first.to_numpy()
    mapped = unmapped + np.median(first - unmapped, axis=0)
    # Derivatives ignore the baseline, which changes whenever a sample is presented again.
    distances = np.linalg.norm(np.diff(mapped - first, axis=1), axis=1)
    resolution = 1e-6 * np.linalg.norm(np.diff(first, axis=1), axis=1).mean()
    is_mismatched = distances > _MIN_MISMATCH_RATIO * max(np.median(distances), resolution)
    for target in state.targets.values():
        if isinstance(target, RegressionTarget):
            differences = _predict(target, mapped) - _predict(target, first)
            min_sd = max(target.library_figures["rmsep"], 1e-6 * np.ptp(target.trusted_range))
            is_mismatched |= find_outlying_residuals(differences, min_sd)
    return is_mismatched


def _predict(target: Target, spectra: FloatArray) -> FloatArray:
    """Return the model's values or probabilities, without any correction."""
    return get_task(target).predict(target.model, spectra).predictions


def _list_candidate_steps(
    pairs: _Pairs, window: int | None
) -> list[PiecewiseDirectStandardization]:
    """Return unfitted steps with fixed hyperparameters, the simplest first.

    The penalty is relative to the variance in the window, so one search serves every window.
    """
    if window is None:
        steps = [_OFFSET_STEP]
        windows = [size for size in _CANDIDATE_WINDOWS if size < pairs.first.shape[1] / 2]
    else:
        steps = []
        windows = [window]
    if windows:
        middle_window = windows[len(windows) // 2]
        tuned = PiecewiseDirectStandardization(middle_window).fit(pairs.second, pairs.first)
        steps += [
            PiecewiseDirectStandardization(size, penalty=tuned.penalty_, pooling=tuned.pooling_)
            for size in windows
        ]
    return steps


def _cross_validate_step(template: PiecewiseDirectStandardization, pairs: _Pairs) -> _Candidate:
    step = clone(template).fit(pairs.second, pairs.first)
    fold_step = clone(template)
    mapped = np.empty(pairs.first.shape)
    for train, test in make_group_folds(pairs.sample_codes):
        fold_step.fit(pairs.second.iloc[train], pairs.first.iloc[train])
        mapped[test] = fold_step.transform(pairs.second.iloc[test])
    return _Candidate(step, mapped)


def _choose_candidate(state: CalibrationState, pairs: _Pairs, candidates: list[_Candidate]) -> int:
    """Return the first, and so simplest, candidate within one standard error of the best.

    The loss is the squared change of the predictions, relative to each target's own error.
    """
    if len(candidates) == 1:
        return 0
    spectra = np.vstack([pairs.first.to_numpy(), *(candidate.mapped for candidate in candidates)])
    losses = np.zeros((len(candidates), len(pairs.first)))
    for target in state.targets.values():
        outputs = _predict(target, spectra).reshape(len(candidates) + 1, len(pairs.first), -1)
        squared_changes = ((outputs[1:] - outputs[0]) ** 2).sum(axis=2)
        error = target.library_figures[target.error_name]
        squared_error = error**2 if isinstance(target, RegressionTarget) else error
        losses += squared_changes / (squared_error + squared_changes.mean(axis=1).min() or 1.0)
    sample_losses = pd.DataFrame(losses.T).groupby(pairs.sample_codes).mean()
    excess_losses = sample_losses.sub(sample_losses[sample_losses.mean().idxmin()], axis=0)
    return int(np.argmax(excess_losses.mean() <= excess_losses.sem()))


def _transfer_target(
    target: Target, pairs: _Pairs, unmapped: FloatArray, mapped: FloatArray, residual_gain: float
) -> tuple[Target, ErrorChange]:
    """The transfer's error is how much the predictions differ from the first instrument's."""
    sample_count = count_distinct(pairs.sample_codes)
    outputs = _predict(target, np.vstack([pairs.first.to_numpy(), unmapped, mapped]))
    expected, before, after = np.split(outputs, 3)
    task = get_task(target)
    if not isinstance(target, RegressionTarget):
        expected = target.classes[expected.argmax(axis=1)]
    added_errors = [task.measure_error(predictions, expected) for predictions in (before, after)]

    table = None
    if isinstance(target, RegressionTarget):
        columns = {"measured": expected, "before": before, "after": after, "fitted": np.nan}
        table = pd.DataFrame(columns, pairs.second.index)
        quantile = stdtrit(sample_count, (1 + target.level) / 2)
        target = replace(
            target,
            intervals=replace(target.intervals, residual_gain=residual_gain),
            correction=Correction(),  # an earlier one belonged to another instrument
            correction_half_width=0.0,
            transfer_half_width=float(quantile * added_errors[1]),
        )
    untransferred, transferred = (
        replace(target, standards=StandardsEvaluation(frozendict(), table, added_error))
        for added_error in added_errors
    )
    change = ErrorChange(
        target.name,
        before=untransferred.figures[target.error_name],
        after=transferred.figures[target.error_name],
        sample_count=sample_count,
    )
    return transferred, change


def _measure_smoothing(state: CalibrationState, first: pd.DataFrame, mapped: FloatArray) -> float:
    """Return how much the mapping shrinks the residual, which must not narrow the intervals."""
    components = state.outlier_detector.components
    library = state.library
    if library is not None:
        other_rows = np.flatnonzero(~pd.Index(library.ids).isin(first.index))
        if len(library) / 2 <= len(other_rows) < len(library):
            # Components understate the residuals of the spectra that they were fitted on.
            components = fit_principal_components(
                library.spectra,
                other_rows,
                3 * len(components.loadings),
                standardize=state.schema.has_named_columns,
            )
    before = np.median(components.measure(first.to_numpy()).measures[:, RESIDUAL])
    after = np.median(components.measure(mapped).measures[:, RESIDUAL])
    return float(before / after) if before > after > 0 else 1.0
