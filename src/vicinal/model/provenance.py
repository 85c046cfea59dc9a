"""Where a calibration came from: source files, software versions and its history."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from vicinal.model.library import Exclusion
from vicinal.model.notes import Note

type Action = Literal["update", "transfer", "correction", "limits", "export"]


@dataclass(frozen=True)
class SourceFile:
    """An input file. Its directory is private, so only the name is kept."""

    name: str
    sha256: str


@dataclass(frozen=True)
class ErrorChange:
    """A target's cross-validated RMSEP or error rate, before and after an action."""

    target: str
    before: float
    after: float
    sample_count: int


@dataclass(frozen=True)
class HistoryEntry:
    """One action that derived a calibration from another."""

    action: Action
    date: datetime | None  # in UTC; None in files that predate the field
    sample_count: int
    sources: tuple[SourceFile, ...] = ()
    versions: frozendict[str, str] = frozendict()
    counts: frozendict[str, int] = frozendict()  # such as without_value and already_in_library
    error_changes: tuple[ErrorChange, ...] = ()
    notes: tuple[Note, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()  # the rows that this action left out


@dataclass(frozen=True)
class Provenance:
    """The origin of the first fit, and every later action."""

    date: datetime | None
    versions: frozendict[str, str]
    sources: tuple[SourceFile, ...]
    history: tuple[HistoryEntry, ...] = ()
