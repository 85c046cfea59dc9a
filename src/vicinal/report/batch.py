"""Sections on a batch of new spectra, which the prediction and validation reports share."""

import pandas as pd

from vicinal._core.types import TableLike
from vicinal.calibration import Calibration, StreamSummary
from vicinal.calibration.messages import describe_drift
from vicinal.io import Spectra
from vicinal.report.formatting import format_count, format_file_names, format_list
from vicinal.report.library import (
    build_library_section,
    build_preprocessing_charts,
    build_score_section,
)
from vicinal.report.models import describe_model
from vicinal.report.sections import Section
from vicinal.uncertainty.drift import DriftResult

_MAX_LISTED_FLAGS = 10


def summarize_batch(
    calibration: Calibration, spectra: Spectra | TableLike, resample: bool
) -> StreamSummary:
    stream = calibration.predict_stream([spectra], resample=resample, keep_preview=True)
    for _ in stream:
        pass
    return stream.summary


def add_drift_verdict(section: Section, drift: DriftResult | None) -> None:
    """Open the section with the verdict on the batch as a whole."""
    if drift is None:
        return
    if drift.is_drifted:
        section.alert = describe_drift(drift)
    else:
        section.paragraphs.insert(0, describe_drift(drift))


def describe_flagged(ids: pd.Index, flagged_count: int, row_count: int) -> str:
    """``ids`` are the first of the ``flagged_count`` ids."""
    verb = "is" if flagged_count == 1 else "are"
    return (
        f"{flagged_count:,} of {format_count(row_count, 'sample')} {verb} flagged: "
        f"{format_list(ids, total_count=flagged_count)}."
    )


def build_flag_sections(calibration: Calibration, summary: StreamSummary) -> list[Section]:
    if not summary.flagged_count:
        return []
    section = Section("Flagged samples")
    if summary.flagged_count > len(summary.flagged):
        section.paragraphs.append(
            f"The first {len(summary.flagged)} of {summary.flagged_count:,} are listed."
        )
    for flag, count in summary.flag_counts.most_common(_MAX_LISTED_FLAGS):
        section.fields[flag] = format_count(count, "sample")
    limits = calibration.limits
    section.paragraphs.append(
        "The limits are "
        + ", ".join(f"{name} {limits[name]:.3g}" for name in ("GH", "NH", "residual"))
        + "."
    )
    section.tables.append(summary.flagged[["GH", "NH", "residual", "flag"]])
    return [section]


def build_batch_sections(calibration: Calibration, summary: StreamSummary) -> list[Section]:
    """Describe the new spectra, their position in score space, and the calibration."""
    data = Section("New spectra", fields={"Spectra": f"{summary.row_count:,}"})
    if summary.sources:
        data.fields["Files"] = format_file_names(summary.sources)
    sections = [data]
    if len(summary.rows):
        data.charts = build_preprocessing_charts(calibration, summary.spectra, summary.row_count)
        sections.append(build_score_section(calibration, summary.rows))

    description = build_library_section(calibration)
    description.title = "Calibration"
    for name, target in calibration.targets.items():
        description.fields[f"Model of {name}"] = describe_model(target)
    return [*sections, description]
