"""Flag limits that the user sets."""

from collections.abc import Mapping
from dataclasses import replace

from vicinal._core.checks import check_choice, check_number
from vicinal.calibration.provenance import make_history_entry
from vicinal.model.notes import NoteCode, make_note
from vicinal.model.state import CalibrationState
from vicinal.uncertainty.components import MEASURE_NAMES


def check_limits(limits: Mapping[str, float | None]) -> dict[str, float | None]:
    """Return the limits by measure name, which may be given in any letter case."""
    measure_names = {name.casefold(): name for name in MEASURE_NAMES}
    checked = {}
    for given_name, limit in limits.items():
        name = measure_names.get(str(given_name).casefold(), given_name)
        check_choice("limit", name, MEASURE_NAMES)
        checked[name] = None if limit is None else check_number(name, limit, exclude_low=True)
    return checked


def set_limits(state: CalibrationState, limits: Mapping[str, float | None]) -> CalibrationState:
    """Apply checked limits. None removes an earlier one."""
    merged = {**state.outlier_detector.user_limits, **limits}
    user_limits = frozendict({name: limit for name, limit in merged.items() if limit is not None})
    return replace(state, outlier_detector=replace(state.outlier_detector, user_limits=user_limits))


def with_user_limits(
    state: CalibrationState, limits: Mapping[str, float | None]
) -> CalibrationState:
    """Check and apply limits, and record them in the history."""
    checked = check_limits(limits)
    notes = [
        make_note(NoteCode.LIMIT_RESET, measure=name)
        if limit is None
        else make_note(NoteCode.LIMIT_SET, measure=name, limit=limit)
        for name, limit in checked.items()
    ]
    return set_limits(state, checked).derive(make_history_entry("limits", notes=notes))
