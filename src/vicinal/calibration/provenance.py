"""Recording what is needed to repeat a run: dates, versions and file hashes."""

import hashlib
import platform
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
lazy from importlib.metadata import version

from vicinal._core.types import FilePath
from vicinal._version import __version__
from vicinal.calibration.messages import build_exclusion_table, describe_note
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.library import Exclusion
from vicinal.model.notes import Note
from vicinal.model.provenance import Action, ErrorChange, HistoryEntry, Provenance, SourceFile
from vicinal.model.state import CalibrationState

_NUMERICAL_PACKAGES = ("numpy", "scipy", "scikit-learn", "pandas", "numba")


@cache
def get_versions() -> frozendict[str, str]:
    """Return the versions of vicinal, Python and the numerical packages."""
    package_versions = {name: version(name) for name in _NUMERICAL_PACKAGES}
    return frozendict(vicinal=__version__, python=platform.python_version()) | package_versions


def hash_files(paths: Iterable[FilePath]) -> tuple[SourceFile, ...]:
    """Return the name and SHA-256 of each path that is a regular file."""
    sources = []
    for path in filter(Path.is_file, map(Path, paths)):
        with path.open("rb") as file:
            sources.append(SourceFile(path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return tuple(sources)


def _get_current_time() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def make_provenance(paths: Iterable[FilePath]) -> Provenance:
    return Provenance(_get_current_time(), get_versions(), hash_files(paths))


def make_history_entry(
    action: Action,
    sample_count: int = 0,
    paths: Iterable[FilePath] = (),
    *,
    counts: dict[str, int] | None = None,
    error_changes: Iterable[ErrorChange] = (),
    notes: Iterable[Note] = (),
    exclusions: Iterable[Exclusion] = (),
) -> HistoryEntry:
    """Return an entry with the current date and versions."""
    return HistoryEntry(
        action=action,
        date=_get_current_time(),
        sample_count=sample_count,
        sources=hash_files(paths),
        versions=get_versions(),
        counts=frozendict(counts or {}),
        error_changes=tuple(error_changes),
        notes=tuple(notes),
        exclusions=tuple(exclusions),
    )


def build_record(state: CalibrationState) -> frozendict[str, Any]:
    """Return the configuration and provenance as JSON values that share nothing with the state."""
    settings = {"target": list(state.targets)} | asdict(state.config)
    settings["group"] = settings.pop("group_column")
    provenance = state.provenance
    return frozendict(
        settings=frozendict(settings),
        date=convert_to_json_value(provenance.date),
        versions=provenance.versions,
        sources=_convert_sources(provenance.sources),
        history=[_convert_history_entry(entry) for entry in provenance.history],
    )


def _convert_sources(sources: Iterable[SourceFile]) -> list[frozendict[str, str]]:
    return [frozendict(asdict(source)) for source in sources]


def _convert_history_entry(entry: HistoryEntry) -> frozendict[str, Any]:
    return frozendict(
        action=entry.action,
        date=convert_to_json_value(entry.date),
        samples=entry.sample_count,
        **entry.counts,
        sources=_convert_sources(entry.sources),
        versions=entry.versions,
        errors=[frozendict(asdict(change)) for change in entry.error_changes],
        notes=[describe_note(note) for note in entry.notes],
        excluded_samples=build_exclusion_table(entry.exclusions).to_dict("records"),
    )
