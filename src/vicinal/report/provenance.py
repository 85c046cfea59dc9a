"""The closing section of a report: what is needed to repeat the run."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from vicinal.calibration import Calibration
from vicinal.calibration.provenance import get_versions, hash_files
from vicinal.model.provenance import SourceFile
from vicinal.report.formatting import format_count, format_settings
from vicinal.report.sections import Section

# A directory of scans has a file per sample.
_MAX_LISTED_FILES = 12


def build_provenance_section(
    fields: Mapping[str, object],
    paths: Iterable[Path],
    recorded_sources: Sequence[SourceFile] = (),
) -> Section:
    """List ``fields``, the versions, and the hashes of ``paths`` and of ``recorded_sources``."""
    section = Section("Provenance")
    section.fields = {name: value for name, value in fields.items() if value is not None}
    section.fields["Versions"] = format_settings(get_versions(), " ")

    unique_paths = list(dict.fromkeys(paths))
    sources = [
        *hash_files(unique_paths[:_MAX_LISTED_FILES]),
        *recorded_sources[:_MAX_LISTED_FILES],
    ]
    if sources:
        records = [(source.name, source.sha256) for source in dict.fromkeys(sources)]
        section.tables.append(pd.DataFrame(records, columns=["file", "SHA-256"]))
    omitted_count = len(unique_paths[_MAX_LISTED_FILES:]) + len(
        recorded_sources[_MAX_LISTED_FILES:]
    )
    if omitted_count:
        section.fields["Hashes not listed"] = format_count(omitted_count, "file")
    return section


def build_calibration_provenance(
    calibration: Calibration, command: str | None, paths: Iterable[Path] = ()
) -> Section:
    provenance = calibration.state.provenance
    fields: dict[str, object] = {
        "Command": command,
        "Settings": format_settings(calibration.record["settings"]),
        "Fitted on": provenance.date,
    }
    if provenance.versions != get_versions():
        fields["Fitted with"] = format_settings(provenance.versions, " ")
    # The latest files come first, so that a long list never hides them.
    sources = [source for entry in reversed(calibration.history) for source in entry.sources]
    return build_provenance_section(fields, paths, [*sources, *provenance.sources])
