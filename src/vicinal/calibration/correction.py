"""Correcting the bias and slope of predictions, on standards with reference values."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtrit
lazy from scipy.stats import linregress, siegelslopes

from vicinal._core.arrays import count_distinct, subsample_indices
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.calibration.batches import detect_batch_drift
from vicinal.calibration.exclusions import RowExclusion, convert_gross_errors, name_exclusions
from vicinal.calibration.inputs import SpectraLike
from vicinal.calibration.provenance import make_history_entry
from vicinal.calibration.references import (
    ReferencedBatch,
    convert_to_error_sds,
    get_ordinary_values,
    predict_referenced_batch,
    screen_spectra,
)
from vicinal.calibration.standards import (
    adapt_detectors,
    check_agreement,
    check_rejected_count,
    estimate_robust_sd,
    find_error_increase,
    find_outlying_residuals,
)
from vicinal.exceptions import InvalidDataError
from vicinal.model.evidence import StandardsEvaluation, TargetSamples
from vicinal.model.figures import compute_regression_figures
from vicinal.model.inference import RegressionPredictions, predict_standardized
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.model.provenance import ErrorChange
from vicinal.model.state import CalibrationState
from vicinal.model.targets import Correction, RegressionTarget
from vicinal.uncertainty.gross_errors import check_error_count, diagnose_values
from vicinal.uncertainty.offset import estimate_instrument_offset
from vicinal.validation.embedding import average_by_code

_MIN_SAMPLES_FOR_BIAS = 2
_MIN_SAMPLES_FOR_SLOPE = 5
# Two-sided tests at 5 % and 1 %. A wrong slope does more harm than a wrong bias.
_BIAS_CONFIDENCE = 0.975
_SLOPE_CONFIDENCE = 0.995
_EXCESS_SIGNIFICANCE_LEVEL = 0.01
# A slope is applied to the library's whole range. This is the largest RMS distance of the
# library's values from the standards' mean, in SDs of the standards, that is not an extrapolation.
_MAX_EXTRAPOLATION = 2.5
# A slope beyond this factor indicates reference values in other units.
_MAX_SLOPE_FACTOR = 4.0
_LOCAL_RESIDUAL_NEIGHBOR_COUNT = 10
_MAX_ROBUST_FIT_ROWS = 500
# If more of the standards than this are flagged, the flags would be useless on their instrument.
_MAX_FLAGGED_FRACTION = 0.2
_STANDARDS_FIGURES = ("n", "n_scans", "bias", "slope", "bias_p", "slope_p")


class _Form(IntEnum):
    """What a correction fits. The value is its number of parameters."""

    NONE = 0
    BIAS = 1
    SLOPE = 2


@dataclass(frozen=True, eq=False)
class _Standards:
    """The rows that have a value for one target."""

    rows: IntArray  # in the table that was given
    ids: pd.Index
    measured: FloatArray
    model_values: FloatArray  # predictions without any correction
    half_widths: FloatArray  # of those predictions
    sample_codes: IntArray

    def select(self, is_kept: BoolArray) -> _Standards:
        return _Standards(*(values[is_kept] for values in vars(self).values()))

    def average_scans(self, predicted: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean measured and predicted value of each sample."""
        codes = pd.factorize(self.sample_codes)[0]
        measured, predicted = average_by_code(np.column_stack([self.measured, predicted]), codes).T
        return measured, predicted


def correct_state(
    state: CalibrationState,
    samples: SpectraLike,
    *,
    slope: bool | None,
    keep_outliers: bool,
    resample: bool,
) -> CalibrationState:
    batch = predict_referenced_batch(state, samples, resample=resample)
    names = [name for name in batch.references if isinstance(state.targets[name], RegressionTarget)]
    if not names:
        raise InvalidDataError("A correction needs reference values of a numeric target.")
    batch, exclusions = screen_spectra(state, batch, "the standards", keep_outliers=keep_outliers)
    for name in names:
        _check_sample_count(name, batch.sample_codes[batch.references[name].notna()], slope)

    notes = []
    if _needs_recentering(state, batch):
        state = _recenter_detectors(state, batch)
        notes.append(make_note(NoteCode.FLAGS_RECENTERED))
    targets = dict(state.targets)
    error_changes = []
    for name in names:
        target = state.targets[name]
        assert isinstance(target, RegressionTarget)
        standards = _collect_standards(state, target, batch)
        if not keep_outliers:
            standards, rejected = _screen_values(target, standards)
            exclusions += rejected
            _check_sample_count(name, standards.sample_codes, slope)
        targets[name], change, target_notes = _correct_target(target, standards, slope)
        check_agreement(targets[name], "correction", keep_outliers=keep_outliers)
        error_changes.append(change)
        notes += target_notes
    entry = make_history_entry(
        "correction",
        max(change.sample_count for change in error_changes),
        batch.source.sources,
        error_changes=error_changes,
        notes=notes,
        exclusions=name_exclusions(exclusions, batch.result.ids.to_numpy()),
    )
    return state.derive(entry, targets=frozendict(targets))


def _check_sample_count(name: str, sample_codes: IntArray, slope: bool | None) -> None:
    sample_count = count_distinct(sample_codes)
    required_count = _MIN_SAMPLES_FOR_SLOPE if slope else _MIN_SAMPLES_FOR_BIAS
    if sample_count < required_count:
        raise InvalidDataError(
            f"{sample_count} sample(s) have a usable value for {name!r}, but correcting the "
            f"{'slope' if slope else 'bias'} takes at least {required_count}, and 10 to 30 "
            "are usual."
        )


def _needs_recentering(state: CalibrationState, batch: ReferencedBatch) -> bool:
    if count_distinct(batch.sample_codes) < _MIN_SAMPLES_FOR_SLOPE:
        return False  # too few to tell an instrument from unusual samples
    flagged_fraction = np.mean(batch.result.spectrum_flags[batch.rows] != 0)
    if flagged_fraction > _MAX_FLAGGED_FRACTION:
        return True
    return detect_batch_drift(state, batch.spectra, batch.sample_codes).is_drifted


def _recenter_detectors(state: CalibrationState, batch: ReferencedBatch) -> CalibrationState:
    spectra = batch.spectra.to_numpy()
    offset, held_out_spectra = estimate_instrument_offset(
        state.outlier_detector, spectra, batch.sample_codes
    )
    return adapt_detectors(state, held_out_spectra, batch.sample_codes, offset)


def _collect_standards(
    state: CalibrationState, target: RegressionTarget, batch: ReferencedBatch
) -> _Standards:
    batch = batch.select(batch.references[target.name].notna().to_numpy())
    uncorrected = replace(
        target, correction=Correction(), correction_half_width=0.0, lower_bound=-np.inf
    )
    single_target_state = replace(state, targets=frozendict({target.name: uncorrected}))
    predictions = predict_standardized(single_target_state, batch.spectra.to_numpy())
    result = predictions.targets[target.name]
    assert isinstance(result, RegressionPredictions)
    return _Standards(
        rows=batch.rows,
        ids=batch.spectra.index,
        measured=batch.references[target.name].to_numpy(),
        model_values=result.values,
        half_widths=result.upper - result.values,
        sample_codes=batch.sample_codes,
    )


def _screen_values(
    target: RegressionTarget, standards: _Standards
) -> tuple[_Standards, list[RowExclusion]]:
    """Reject the values that a robust line through the others does not explain."""
    measured = standards.measured
    predicted = target.adjust_values(standards.model_values)
    lines = [Correction(float(np.median(measured - predicted)), 1.0)]
    if count_distinct(standards.sample_codes) >= _MIN_SAMPLES_FOR_SLOPE and np.ptp(predicted) > 0:
        rows = subsample_indices(len(measured), _MAX_ROBUST_FIT_ROWS)
        robust_line = siegelslopes(measured[rows], predicted[rows])
        if robust_line.slope > 0:
            lines.append(Correction(robust_line.intercept, robust_line.slope))
    line = min(lines, key=lambda line: estimate_robust_sd(measured - line.slope * predicted))
    expected = line.intercept + line.slope * predicted

    # A flagged spectrum has a wide interval, but the standards' scatter shows its real error.
    half_widths = np.minimum(standards.half_widths, 2 * target.typical_half_width)
    min_sds = max(1.0, line.slope) * convert_to_error_sds(target, half_widths)
    error_sds = np.maximum(estimate_robust_sd(measured - expected), min_sds)
    ordinary_values = np.r_[get_ordinary_values(target), expected]
    errors = diagnose_values(measured, expected, error_sds, ordinary_values)
    check_error_count(errors, len(measured), f"the standards of {target.name!r}")
    exclusions = convert_gross_errors(errors, standards.rows, target.name)

    is_explained = np.isin(np.arange(len(measured)), [error.row for error in errors])
    is_inconsistent = find_outlying_residuals(measured - expected, min_sds) & ~is_explained
    is_rejected = is_explained | is_inconsistent
    check_rejected_count(standards.ids[is_rejected], standards.ids.nunique())
    reason = make_note(NoteCode.INCONSISTENT_STANDARD)
    exclusions += [
        RowExclusion(int(row), target.name, reason, float(value))
        for row, value in zip(
            standards.rows[is_inconsistent], measured[is_inconsistent], strict=True
        )
    ]
    return standards.select(~is_rejected), exclusions


def _correct_target(
    target: RegressionTarget, standards: _Standards, slope: bool | None
) -> tuple[RegressionTarget, ErrorChange, list[Note]]:
    """An explicit ``slope`` replaces an earlier correction; otherwise that one is refined."""
    before = target.adjust_values(standards.model_values)
    base = target.correction if slope is None else Correction()
    predicted = base.intercept + base.slope * standards.model_values
    sample_measured, sample_predicted = standards.average_scans(predicted)
    if slope is None:
        form = _choose_form(target, sample_measured, sample_predicted)
    else:
        form = _Form.SLOPE if slope else _Form.BIAS
    line = _fit_line(sample_measured, sample_predicted, form)
    _check_slope(target.name, line.slope, is_requested=bool(slope))
    correction = Correction(line.intercept + line.slope * base.intercept, line.slope * base.slope)

    after = np.empty(len(predicted))
    codes = pd.factorize(standards.sample_codes)[0]
    for code in range(len(sample_measured)):  # leave one sample out
        others = np.arange(len(sample_measured)) != code
        fold_line = _fit_line(sample_measured[others], sample_predicted[others], form)
        after[codes == code] = fold_line.intercept + fold_line.slope * predicted[codes == code]

    figures = compute_regression_figures(standards.measured, after, codes)
    corrected = replace(
        target,
        correction=correction,
        correction_half_width=_compute_added_half_width(target, standards, correction, after, form),
        lower_bound=target.lower_bound if standards.measured.min() >= 0 else -np.inf,
    )
    fitted = np.maximum(corrected.adjust_values(standards.model_values), corrected.lower_bound)
    columns = {"measured": standards.measured, "before": before, "after": after, "fitted": fitted}
    # A few standards can be easier than new samples, so the error never drops below the library's.
    library_error = correction.slope * target.library_figures["rmsep"]
    evaluation = StandardsEvaluation(
        figures=frozendict({name: figures[name] for name in _STANDARDS_FIGURES}),
        table=pd.DataFrame(columns, standards.ids),
        added_error=float(np.sqrt(max(figures["rmsep"] ** 2 - library_error**2, 0))),
    )
    error_before = float(np.sqrt(np.mean((before - standards.measured) ** 2)))
    change = ErrorChange(target.name, error_before, float(figures["rmsep"]), len(sample_measured))
    codes_by_form = (NoteCode.NO_CORRECTION, NoteCode.BIAS_CORRECTION, NoteCode.SLOPE_CORRECTION)
    notes = [make_note(codes_by_form[form], target=target.name, **line._asdict())]
    notes += find_error_increase(change, target.error_name, "correction", "standards")
    return replace(corrected, standards=evaluation), change, notes


def _fit_line(measured: FloatArray, predicted: FloatArray, form: _Form) -> Correction:
    """Return the least-squares line of the given form."""
    if form is _Form.NONE:
        return Correction()
    slope = 1.0
    if form is _Form.SLOPE:
        deviations = predicted - predicted.mean()
        slope = float(deviations @ measured / (deviations @ deviations or np.inf))
    return Correction(float(np.mean(measured - slope * predicted)), slope)


def _check_slope(name: str, slope: float, *, is_requested: bool) -> None:
    if not slope > 0:
        raise InvalidDataError(
            f"The predictions of {name!r} do not rise with these reference values (slope "
            f"{slope:.3g}). Use samples that span the range, or correct the bias alone."
        )
    if not is_requested and not 1 / _MAX_SLOPE_FACTOR < slope < _MAX_SLOPE_FACTOR:
        raise InvalidDataError(
            f"The reference values of {name!r} change {slope:.3g} times as fast as the "
            "predictions, so they seem to be in other units. Convert them, or force the "
            "correction with --slope (slope=True in Python)."
        )


def _choose_form(target: RegressionTarget, measured: FloatArray, predicted: FloatArray) -> _Form:
    """Return the richest correction that the samples support."""
    if _is_slope_supported(target, measured, predicted):
        return _Form.SLOPE
    residuals = predicted - measured
    # With few samples the SD can be small by chance, but it cannot be far below the library's.
    sd = max(np.std(residuals, ddof=1), target.library_figures["rmsep"] / 2)
    threshold = stdtrit(len(residuals) - 1, _BIAS_CONFIDENCE) * sd / np.sqrt(len(residuals))
    # A model has local biases of its own, which standards of a narrow range would all share.
    new_bias = residuals.mean() - _estimate_local_bias(target, measured)
    return _Form.BIAS if min(abs(residuals.mean()), abs(new_bias)) > threshold else _Form.NONE


def _is_slope_supported(
    target: RegressionTarget, measured: FloatArray, predicted: FloatArray
) -> bool:
    """Errors in a regressor flatten its slope, so each direction is tested where they cannot help.

    A slope above 1 must show in measured against predicted, and one below 1 in the reverse.
    """
    if len(measured) < _MIN_SAMPLES_FOR_SLOPE or np.ptp(measured) == 0 or np.ptp(predicted) == 0:
        return False
    # Either the reference method or the instrument has changed, so one of these is on the scale
    # of the library.
    library_values = get_ordinary_values(target)
    extrapolation = min(
        np.sqrt(np.mean((library_values - values.mean()) ** 2)) / np.std(values, ddof=1)
        for values in (measured, predicted)
    )
    if extrapolation > _MAX_EXTRAPOLATION:
        return False
    quantile = stdtrit(len(measured) - 2, _SLOPE_CONFIDENCE)
    lines = (linregress(predicted, measured), linregress(measured, predicted))
    return any(line.slope - quantile * line.stderr > 1 + 1e-9 for line in lines)


def _estimate_local_bias(target: RegressionTarget, measured: FloatArray) -> float:
    """Return the mean held-out residual of the library rows with values like ``measured``."""
    if not isinstance(target.evidence, TargetSamples):
        return 0.0
    table = target.validation.sort_values("measured")
    window = min(_LOCAL_RESIDUAL_NEIGHBOR_COUNT, len(table))
    local_biases = table["residual"].rolling(window, center=True, min_periods=1).mean()
    return float(np.mean(np.interp(measured, table["measured"], local_biases)))


def _compute_added_half_width(
    target: RegressionTarget,
    standards: _Standards,
    correction: Correction,
    held_out_predictions: FloatArray,
    form: _Form,
) -> float:
    """Return what the intervals need in addition, to cover the standards' held-out errors."""
    sample_count = count_distinct(standards.sample_codes)
    degrees_of_freedom = sample_count - form
    errors = held_out_predictions - standards.measured
    half_widths = correction.slope * standards.half_widths
    typical_half_width = float(np.median(half_widths))
    t_quantile = stdtrit(degrees_of_freedom, (1 + target.level) / 2)
    mean_square = np.mean(errors**2)
    # The fitted line is itself uncertain, by s sqrt(parameters / n) on average.
    line_square = t_quantile**2 * mean_square * form / (sample_count + form)
    if not half_widths.min() > 0:
        return float(t_quantile * np.sqrt(mean_square))

    variance_ratio = np.mean((errors / convert_to_error_sds(target, half_widths)) ** 2)
    if chdtrc(degrees_of_freedom, degrees_of_freedom * variance_ratio) < _EXCESS_SIGNIFICANCE_LEVEL:
        # The library no longer describes the error, and the standards estimate it only roughly.
        variance_ratio = t_quantile**2 * np.mean((errors / half_widths) ** 2)
    return float(np.sqrt(max((variance_ratio - 1) * typical_half_width**2, line_square)))
