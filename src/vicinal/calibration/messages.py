"""Rendering flag codes and notes as text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from vicinal._core.types import IntArray, LabelArray
from vicinal.model.library import Exclusion
from vicinal.model.notes import Note, NoteCode
from vicinal.model.schema import InputSchema
from vicinal.uncertainty.drift import DriftResult
from vicinal.uncertainty.flags import SpectrumFlag, TargetFlag
lazy from vicinal.uncertainty.gross_errors import GrossError, GrossErrorKind, describe_gross_error
lazy from vicinal.validation.dependence import (
    DependenceEvidence,
    DependenceFinding,
    describe_finding,
)

ERROR_LABELS = frozendict(rmsep="RMSEP", error_rate="error rate")
UNUSABLE_SPECTRUM_TEXT = "no usable spectrum"
_FLAG_SEPARATOR = "; "

SPECTRUM_FLAG_TEXTS = frozendict(
    {
        SpectrumFlag.FAR_FROM_CENTER: "far from the library's centre",
        SpectrumFlag.NO_SIMILAR_SAMPLE: "no similar sample in the library",
        SpectrumFlag.SPECTRAL_RESIDUAL: "spectral features that the library lacks",
        SpectrumFlag.SPIKE: "spike",
        SpectrumFlag.WAVELENGTH_SHIFT: "wavelengths look shifted",
        SpectrumFlag.UNUSABLE_SPECTRUM: UNUSABLE_SPECTRUM_TEXT,
        SpectrumFlag.SOME_SCANS_UNUSABLE: "an unusable scan was left out",
    }
)
TARGET_FLAG_TEMPLATES = frozendict(
    {
        TargetFlag.UNLIKE_TARGET_SAMPLES: "unlike the samples that have a {target} value",
        TargetFlag.BELOW_RANGE: "{target} below the library's range",
        TargetFlag.ABOVE_RANGE: "{target} above the library's range",
        TargetFlag.UNLIKE_PREDICTED_CLASS: "unlike its predicted class of {target}",
        TargetFlag.SCANS_DISAGREE: "scans disagree on {target}",
    }
)
_NOTE_TEMPLATES = frozendict(
    {
        NoteCode.USER_EXCLUSION: "{reason}",
        NoteCode.REVISED_VALUE: "value {old} replaced by {new}",
        NoteCode.INCONSISTENT_STANDARD: "disagrees strongly with the other standards",
        NoteCode.NEW_GROUP_ERROR: (
            "{target}: for a new {column!r}, the cross-validated {error_label} is {error:.3g} "
            "({group_count} groups)."
        ),
        NoteCode.SEARCH_AT_LIMIT: (
            "{target}: validation chose {parameter}={value}, the limit of its search. A larger "
            "value may be better."
        ),
        NoteCode.NO_REGRESSION_SKILL: (
            "On held-out samples the model of {target} does no better than the mean, at a "
            "significance level of 5 %."
        ),
        NoteCode.NO_CLASSIFICATION_SKILL: (
            "On held-out samples the model of {target} does no better than always naming the "
            "largest class, at a significance level of 5 %."
        ),
        NoteCode.LEVEL_NOT_REACHED: (
            "level={requested:g} requires at least {required} held-out samples; target "
            "{target!r} has {sample_count}. Using level={level:.3f}."
        ),
        NoteCode.BATCH_DRIFTED: (
            "The batch has drifted from the library ({sample_count} samples, {p_text}), so "
            "predictions may be biased and intervals too narrow, even without a flag. Check some "
            "samples against the reference method, then update or correct the calibration."
        ),
        NoteCode.UNUSABLE_SPECTRA: "Not scored, for lack of a usable spectrum: {ids}.",
        NoteCode.TARGET_NOT_MEASURED: "The samples have no values for {target}.",
        NoteCode.SAMPLES_IN_LIBRARY: (
            "{target}: {count} of the {total} samples are in the calibration's library, so these "
            "figures are too good. Validate on new samples."
        ),
        NoteCode.SAMPLES_ARE_STANDARDS: (
            "{target}: {count} of the {total} samples are standards of this calibration's "
            "correction or transfer, so these figures are too good. Validate on new samples."
        ),
        NoteCode.DOUBTFUL_REFERENCE: (
            "{target}: the reference values of {ids} look wrong ({reason}). They are included in "
            "these figures."
        ),
        NoteCode.ERROR_ABOVE_EXPECTED: (
            "{target}: the {error_label} of {error:.3g} is significantly worse than the expected "
            "{expected:.3g}, so the calibration does not hold for these samples."
        ),
        NoteCode.SIGNIFICANT_BIAS: "{target}: the bias of {bias:.3g} is significant (p < 0.05).",
        NoteCode.SIGNIFICANT_SLOPE: "{target}: the slope of {slope:.3g} differs from 1 (p < 0.05).",
        NoteCode.VALUES_REVISED: "{target}: replaced the value of {ids} by a revised one.",
        NoteCode.IDS_REUSED: (
            "The library has the ids {ids} with dissimilar spectra and other values. Both are "
            "kept; to replace a sample, also remove it with --remove (remove= in Python)."
        ),
        NoteCode.NEW_SAMPLE_ERROR: (
            "{target}: on the {sample_count} new sample(s), the {error_label} was {before:.3g} "
            "before the update, and is {after:.3g} cross-validated."
        ),
        NoteCode.ERROR_INCREASED: (
            "{target}: this {action} raises the cross-validated {error_label} on the {subject} "
            "from {before:.3g} to {after:.3g}. Consider keeping the previous calibration."
        ),
        NoteCode.OFFSET_TRANSFER: "The spectra are mapped by adding their mean offset.",
        NoteCode.PIECEWISE_TRANSFER: (
            "The spectra are mapped by piecewise direct standardisation, with window={window}."
        ),
        NoteCode.NO_CORRECTION: (
            "{target}: neither a bias nor a slope is significant, so predictions are unchanged."
        ),
        NoteCode.BIAS_CORRECTION: "{target}: corrected the bias, by adding {intercept:.3g}.",
        NoteCode.SLOPE_CORRECTION: (
            "{target}: corrected the slope and bias, as {intercept:.3g} + {slope:.3g} x prediction."
        ),
        NoteCode.FLAGS_RECENTERED: (
            "The standards' spectra differ from the library's, so flags and the drift test now "
            "refer to the standards' instrument."
        ),
        NoteCode.LIMIT_SET: "The limit of {measure} is set to {limit:g}.",
        NoteCode.LIMIT_RESET: "The limit of {measure} is automatic again.",
    }
)


def describe_note(note: Note) -> str:
    parameters: dict[str, Any] = dict(note.parameters)
    match note.code:
        case NoteCode.GROSS_ERROR:
            parameters["kind"] = GrossErrorKind(parameters["kind"])
            return describe_gross_error(GrossError(row=0, **parameters))
        case NoteCode.DEPENDENT_ROWS:
            parameters["evidence"] = DependenceEvidence(parameters["evidence"])
            finding = describe_finding(DependenceFinding(**parameters))
            return f"{finding} Validation keeps them together."
        case NoteCode.BATCH_DRIFTED:
            parameters["p_text"] = _format_p_value(parameters["p_value"])
    if "error_name" in parameters:
        parameters["error_label"] = ERROR_LABELS[parameters["error_name"]]
    return _NOTE_TEMPLATES[note.code].format_map(parameters)


def _format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def make_drift_note(drift: DriftResult) -> Note:
    parameters = frozendict(sample_count=drift.sample_count, p_value=drift.p_value)
    return Note(NoteCode.BATCH_DRIFTED, parameters)


def describe_drift(drift: DriftResult) -> str:
    """Return the verdict on a batch as text."""
    if drift.is_drifted:
        return describe_note(make_drift_note(drift))
    if drift.p_value == 1 and drift.effect_size == 0:
        return f"The batch is too small to test for drift ({drift.sample_count} sample(s))."
    return f"The batch shows no drift from the library ({drift.sample_count} samples)."


def build_exclusion_table(exclusions: Iterable[Exclusion]) -> pd.DataFrame:
    """Return the columns ``id``, ``target`` (empty for all targets) and ``reason``."""
    records = [(item.id, item.target or "", describe_note(item.reason)) for item in exclusions]
    return pd.DataFrame(records, columns=["id", "target", "reason"], dtype=str)


def describe_spectrum_flags(flags: int, spike_column: int, schema: InputSchema) -> list[str]:
    """Return one phrase for each bit of a `SpectrumFlag` mask."""
    phrases = []
    for flag in SpectrumFlag(flags):
        phrase = SPECTRUM_FLAG_TEXTS[flag]
        if flag is SpectrumFlag.SPIKE:
            phrase += f" at {schema.columns[spike_column]:g}"
        phrases.append(phrase)
    return phrases


def describe_target_flags(flags: int, target: str) -> list[str]:
    """Return one phrase for each bit of a `TargetFlag` mask."""
    return [TARGET_FLAG_TEMPLATES[flag].format(target=target) for flag in TargetFlag(flags)]


def render_flags(
    spectrum_flags: IntArray,
    spike_columns: IntArray,
    target_flags: dict[str, IntArray],
    schema: InputSchema,
) -> LabelArray:
    """Return the text of each row's flags, or "". Each distinct combination is rendered once."""
    spike_columns = np.where(spectrum_flags & SpectrumFlag.SPIKE, spike_columns, 0)
    codes = np.column_stack([spectrum_flags, spike_columns, *target_flags.values()])
    texts = np.full(len(codes), "", object)
    is_flagged = codes.any(axis=1)
    if not is_flagged.any():
        return texts
    combinations, inverse = np.unique(codes[is_flagged], axis=0, return_inverse=True)
    rendered = []
    for flags, spike_column, *masks in combinations.tolist():
        phrases = describe_spectrum_flags(flags, spike_column, schema)
        for target, mask in zip(target_flags, masks, strict=True):
            phrases += describe_target_flags(mask, target)
        rendered.append(_FLAG_SEPARATOR.join(phrases))
    texts[is_flagged] = np.array(rendered, object)[inverse]
    return texts


def count_flags(spectrum_flags: IntArray, target_flags: dict[str, IntArray]) -> dict[str, int]:
    """Return the number of rows that carry each flag, by its text."""
    counts = {
        text: np.count_nonzero(spectrum_flags & flag) for flag, text in SPECTRUM_FLAG_TEXTS.items()
    }
    for target, flags in target_flags.items():
        for flag, template in TARGET_FLAG_TEMPLATES.items():
            counts[template.format(target=target)] = np.count_nonzero(flags & flag)
    return {text: int(count) for text, count in counts.items() if count}
