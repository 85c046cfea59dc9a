"""Summaries of a calibration: JSON values, suspect rows, warnings and text."""

import html
from typing import Any

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_names
from vicinal.calibration.messages import (
    ERROR_LABELS,
    build_exclusion_table,
    describe_note,
    render_flags,
)
from vicinal.calibration.provenance import build_record
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget, Target
from vicinal.uncertainty.components import MEASURE_NAMES
from vicinal.uncertainty.conformal import count_required_samples

_SUSPECT_COLUMNS = ["position", "target", "reason", "measured", "predicted"]
_SUSPECT_VALUE_REASON = "the reference value disagrees with the spectrum"
_LARGEST_ERROR_COUNT = 5


def get_limits(state: CalibrationState) -> dict[str, float]:
    return dict(zip(MEASURE_NAMES, state.outlier_detector.limits.tolist(), strict=True))


def count_spectra(state: CalibrationState) -> int:
    """Return the size of the library, or in a compact model that of the largest target."""
    if state.library is not None:
        return len(state.library)
    return max(target.row_count for target in state.targets.values())


def build_summary(state: CalibrationState) -> dict[str, Any]:
    schema = state.schema
    axis = schema.wavelengths
    groups = None if state.library is None else state.library.groups
    summary = {
        "samples": count_spectra(state),
        "contains_library": state.library is not None,
        "groups": None if groups is None else len(set(groups)),
        "columns": len(schema.columns),
        "axis": None if axis is None else [axis[0], axis[-1]],
        "axis_unit": schema.axis_unit,
        "signal": schema.signal,
        "targets": {
            name: _summarize_target(target, state.library is not None)
            for name, target in state.targets.items()
        },
        "limits": get_limits(state),
        "transfer": state.transfer is not None,
        "suspects": list_suspects(state).reset_index().to_dict("records"),
        "excluded_samples": list_excluded_samples(state).to_dict("records"),
        "notes": [describe_note(note) for note in collect_notes(state)],
        "warnings": [describe_note(note) for note in collect_warnings(state)],
        **build_record(state),
    }
    return convert_to_json_value(summary)


def _summarize_target(target: Target, has_library: bool) -> dict[str, Any]:
    value_range = None
    if isinstance(target, RegressionTarget):
        value_range = (target.values.min(), target.values.max()) if has_library else None
    members = target.members
    largest_errors = []
    if has_library:
        table = target.get_largest_errors(_LARGEST_ERROR_COUNT)[["measured", "predicted"]]
        largest_errors = table.reset_index().to_dict("records")
    return {
        "samples": target.row_count,
        "left_out": target.left_out,
        "classes": target.classes,
        "range": value_range,
        "settings": target.settings,
        "members": None if members is None else members.to_dict("records"),
        "figures": target.figures,
        "global_pls_figures": target.global_pls_figures,
        "largest_errors": largest_errors,
        "has_skill": target.has_skill,
        "level": target.level,
        "correction": target.correction._asdict(),
    }


def list_suspects(state: CalibrationState) -> pd.DataFrame:
    """Return the library rows whose value or spectrum is doubtful. A compact model has none."""
    detector = state.outlier_detector
    if state.library is None or detector.held_out is None:
        return pd.DataFrame(index=pd.Index([], name="id"), columns=_SUSPECT_COLUMNS)
    records = [
        (position, name, _SUSPECT_VALUE_REASON, measured, predicted)
        for name, target in state.targets.items()
        for position, measured, predicted in target.suspects().itertuples(index=False)
    ]
    flags = detector.compute_flags(detector.held_out.measures)
    reasons = render_flags(flags, detector.held_out.spike_columns, {}, state.schema)
    records += [(row, "", reasons[row], np.nan, np.nan) for row in np.flatnonzero(flags).tolist()]
    table = pd.DataFrame(records, columns=_SUSPECT_COLUMNS)
    return table.set_axis(pd.Index(state.library.ids[table["position"].to_numpy(int)], name="id"))


def list_excluded_samples(state: CalibrationState) -> pd.DataFrame:
    """Return the rows that were left out of the library, then the standards that were."""
    exclusions = [] if state.library is None else list(state.library.exclusions)
    for entry in state.provenance.history:
        if entry.action != "update":  # those of an update are in the library's list
            exclusions += entry.exclusions
    return build_exclusion_table(exclusions)


def get_excluded_spectra(state: CalibrationState) -> pd.DataFrame:
    library = state.require_library("excluded_spectra")
    ids = pd.Index([exclusion.id for exclusion in library.exclusions], dtype=str, name="id")
    return pd.DataFrame(library.excluded_spectra, ids, state.schema.columns, float)


def collect_notes(state: CalibrationState) -> list[Note]:
    """Return the findings about the library, then those about each target."""
    return [*state.notes, *(note for target in state.targets.values() for note in target.notes)]


def _describe_findings(state: CalibrationState) -> list[str]:
    lines = [describe_note(note) for note in (*collect_notes(state), *collect_warnings(state))]
    excluded_ids = list_excluded_samples(state)["id"].unique()
    if len(excluded_ids):
        lines.append(f"Left out (see excluded_samples): {format_names(excluded_ids)}.")
    return lines


def collect_warnings(state: CalibrationState) -> list[Note]:
    """Return the weaknesses of the calibration as a whole."""
    notes = []
    requested_level = state.config.level
    for name, target in state.targets.items():
        is_numeric = isinstance(target, RegressionTarget)
        if not target.has_skill:
            code = NoteCode.NO_REGRESSION_SKILL if is_numeric else NoteCode.NO_CLASSIFICATION_SKILL
            notes.append(make_note(code, target=name))
        if isinstance(target, RegressionTarget) and target.level < requested_level:
            note = make_note(
                NoteCode.LEVEL_NOT_REACHED,
                target=name,
                requested=requested_level,
                required=count_required_samples(requested_level),
                sample_count=round(target.level / (1 - target.level)),  # level = n / (n + 1)
                level=target.level,
            )
            notes.append(note)
    return notes


def _describe_size(state: CalibrationState) -> str:
    return f"Calibration on {count_spectra(state)} spectra of {len(state.schema.columns)} columns"


def format_text(state: CalibrationState) -> str:
    lines = [_describe_size(state)]
    for name, target in state.targets.items():
        key = target.error_name
        lines.append(
            f"  {name}: {ERROR_LABELS[key]} {target.figures[key]:.3g} held out (global PLS "
            f"{target.global_pls_figures[key]:.3g}); {target.row_count} samples, "
            f"{target.left_out} left out for lack of a value"
        )
    lines += [f"  {line}" for line in _describe_findings(state)]
    return "\n".join(lines)


def format_html(state: CalibrationState) -> str:
    """Return the display of a calibration in a notebook."""
    rows = [
        {
            "target": name,
            "spectra": target.row_count,
            "model": target.settings["model"],
            "error measure": ERROR_LABELS[target.error_name],
            "cross-validated": target.figures[target.error_name],
            "global PLS": target.global_pls_figures[target.error_name],
        }
        for name, target in state.targets.items()
    ]
    table = pd.DataFrame(rows).to_html(index=False, float_format="{:.3g}".format, border=0)
    notes = [f"<p>{html.escape(line)}</p>" for line in _describe_findings(state)]
    return "\n".join([f"<p><strong>{_describe_size(state)}</strong></p>", table, *notes])
