"""Findings as codes with parameters. Text is rendered from them, and never parsed."""

from dataclasses import dataclass
from enum import StrEnum, auto

type NoteValue = str | int | float | bool | None


class NoteCode(StrEnum):
    """The kinds of finding. The values are stored in model files, so none may change."""

    # Why a row was excluded.
    USER_EXCLUSION = auto()
    GROSS_ERROR = auto()
    REVISED_VALUE = auto()
    INCONSISTENT_STANDARD = auto()
    # Findings of a fit.
    DEPENDENT_ROWS = auto()
    NEW_GROUP_ERROR = auto()
    SEARCH_AT_LIMIT = auto()
    # Weaknesses of a calibration.
    NO_REGRESSION_SKILL = auto()
    NO_CLASSIFICATION_SKILL = auto()
    LEVEL_NOT_REACHED = auto()
    # Findings of a validation.
    BATCH_DRIFTED = auto()
    UNUSABLE_SPECTRA = auto()
    TARGET_NOT_MEASURED = auto()
    SAMPLES_IN_LIBRARY = auto()
    SAMPLES_ARE_STANDARDS = auto()
    DOUBTFUL_REFERENCE = auto()
    ERROR_ABOVE_EXPECTED = auto()
    SIGNIFICANT_BIAS = auto()
    SIGNIFICANT_SLOPE = auto()
    # Outcomes of an update, a transfer, a correction or a change of limits.
    VALUES_REVISED = auto()
    IDS_REUSED = auto()
    NEW_SAMPLE_ERROR = auto()
    ERROR_INCREASED = auto()
    OFFSET_TRANSFER = auto()
    PIECEWISE_TRANSFER = auto()
    NO_CORRECTION = auto()
    BIAS_CORRECTION = auto()
    SLOPE_CORRECTION = auto()
    FLAGS_RECENTERED = auto()
    LIMIT_SET = auto()
    LIMIT_RESET = auto()


@dataclass(frozen=True)
class Note:
    """One finding, such as a warning or the reason for an exclusion."""

    code: NoteCode
    parameters: frozendict[str, NoteValue] = frozendict()


def make_note(code: NoteCode, **parameters: NoteValue) -> Note:
    return Note(code, frozendict(parameters))
