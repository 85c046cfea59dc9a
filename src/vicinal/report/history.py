"""The history of a calibration: its updates, transfers and corrections."""

from collections.abc import Sequence

from vicinal.calibration import Calibration
from vicinal.calibration.messages import describe_note
from vicinal.model.notes import Note, NoteCode
from vicinal.model.provenance import ErrorChange, HistoryEntry, SourceFile
from vicinal.report.figures import format_error, get_error_label
from vicinal.report.formatting import format_count, format_list, format_value
from vicinal.report.sections import Section

_HASH_PREFIX_LENGTH = 12
_MAX_LISTED_FILES = 3


def build_history_sections(calibration: Calibration) -> list[Section]:
    """Return one section that lists every action, or none if the calibration was never changed."""
    if not calibration.history:
        return []
    provenance = calibration.state.provenance
    section = Section("History")
    section.fields["1. fit"] = _join_parts(
        [format_value(provenance.date), _describe_sources(provenance.sources)]
    )
    for number, entry in enumerate(calibration.history, 2):
        summary = _join_parts(
            [format_value(entry.date), _describe_sources(entry.sources), _describe_counts(entry)]
        )
        changes = [_describe_error_change(calibration, change) for change in entry.error_changes]
        sentences = [summary, *changes, *map(describe_note, entry.notes)]
        section.fields[f"{number}. {entry.action}"] = " ".join(sentences).strip()
    return [section]


def add_last_change(verdict: Section, calibration: Calibration) -> None:
    """Open a verdict with the error before and after the last change that affected it."""
    entry = next((entry for entry in reversed(calibration.history) if entry.error_changes), None)
    if entry is None:
        return
    sentences = [f"Last change: {entry.action} ({_describe_counts(entry)})."]
    sentences += [_describe_error_change(calibration, change) for change in entry.error_changes]
    sentences += [describe_note(note) for note in entry.notes if not _is_alert(note)]
    verdict.alert = " ".join(map(describe_note, filter(_is_alert, entry.notes))) or None
    verdict.paragraphs[:0] = sentences


def _is_alert(note: Note) -> bool:
    return note.code is NoteCode.ERROR_INCREASED


def _describe_sources(sources: Sequence[SourceFile]) -> str:
    names = [
        f"{source.name} (SHA-256 {source.sha256[:_HASH_PREFIX_LENGTH]})"
        for source in sources[:_MAX_LISTED_FILES]
    ]
    return format_list(names, total_count=len(sources))


def _join_parts(parts: Sequence[str]) -> str:
    text = "; ".join(filter(None, parts))
    return f"{text}." if text else ""


def _describe_counts(entry: HistoryEntry) -> str:
    parts = []
    if entry.sample_count:
        verb = "added" if entry.action == "update" else "used"
        parts.append(f"{format_count(entry.sample_count, 'sample')} {verb}")
    parts += [
        f"{count:,} {name.replace('_', ' ')}" for name, count in entry.counts.items() if count
    ]
    return ", ".join(parts)


def _describe_error_change(calibration: Calibration, change: ErrorChange) -> str:
    target = calibration.targets[change.target]
    return (
        f"{change.target}: the cross-validated {get_error_label(target)} was "
        f"{format_error(target, change.before)} before, and {format_error(target, change.after)} "
        "after."
    )
