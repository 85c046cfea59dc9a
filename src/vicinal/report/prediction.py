"""The report on predictions."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import pandas as pd

from vicinal import plot
from vicinal._core.types import TableLike
from vicinal.calibration import Calibration, RegressionTarget, StreamSummary, TargetModel
from vicinal.io import Spectra
from vicinal.report.batch import (
    add_drift_verdict,
    build_batch_sections,
    build_flag_sections,
    describe_flagged,
    summarize_batch,
)
from vicinal.report.charts import Role, assign_roles, style_by_role
from vicinal.report.figures import describe_expected_error
from vicinal.report.formatting import format_count, format_list, round_to_error
from vicinal.report.history import build_history_sections
from vicinal.report.page import MAX_TABLE_ROWS, Report
from vicinal.report.provenance import build_calibration_provenance
from vicinal.report.sections import Chart, Section

# More columns than these do not fit on A4 paper.
_TARGETS_PER_TABLE = 3
_HEADERS = ("low", "high", "SD")


def prediction_report(
    calibration: Calibration,
    spectra: Spectra | TableLike,
    *,
    resample: bool = False,
    command: str | None = None,
) -> Report:
    """Predict spectra, and report the results with their intervals and flags.

    ``spectra`` and ``resample`` are those of `Calibration.predict`, and ``command`` is the
    command line, for the provenance section.
    """
    summary = summarize_batch(calibration, spectra, resample)
    return build_stream_report(calibration, summary, command=command)


def build_stream_report(
    calibration: Calibration,
    summary: StreamSummary,
    *,
    command: str | None = None,
    paths: Sequence[Path] = (),
    map_charts: Sequence[Chart] = (),
) -> Report:
    """Report on a finished stream with ``keep_preview``. ``paths`` are more files to hash."""
    sections = [_build_verdict(calibration, summary)]
    if map_charts:
        sections.append(Section("Map", charts=list(map_charts)))
    elif len(summary.rows):
        sections.append(_build_results_section(calibration, summary))
    sections += [
        *build_flag_sections(calibration, summary),
        *build_batch_sections(calibration, summary),
        *build_history_sections(calibration),
        build_calibration_provenance(calibration, command, [*paths, *summary.sources]),
    ]
    return Report(f"Predictions of {format_list(calibration.targets)}", sections)


def _build_verdict(calibration: Calibration, summary: StreamSummary) -> Section:
    section = Section("Verdict", warnings=calibration.warnings)
    add_drift_verdict(section, summary.drift)
    predicted_count = summary.row_count - summary.unusable_count
    sentence = f"{format_count(predicted_count, 'sample was', 'samples were')} predicted."
    if summary.unusable_count:
        sentence += f" {format_count(summary.unusable_count, 'spectrum was', 'spectra were')}"
        sentence += " unusable."
    if summary.flagged_count:
        section.warnings.append(
            describe_flagged(summary.flagged.index, summary.flagged_count, summary.row_count)
            + " The expected error does not apply to a flagged sample."
        )
    else:
        sentence += " None is flagged."
    section.paragraphs += [sentence, *map(describe_expected_error, calibration.targets.values())]
    return section


def _build_results_section(calibration: Calibration, summary: StreamSummary) -> Section:
    section = Section("Predictions")
    rows = summary.rows
    if summary.stride > 1:
        section.paragraphs.append(f"The tables and charts show one sample in {summary.stride}.")
    listed_rows = rows.head(MAX_TABLE_ROWS)
    if len(listed_rows) < len(rows):
        section.paragraphs.append(f"The first {len(listed_rows)} are listed.")
    targets = list(calibration.targets.values())
    for table_targets in batched(targets, _TARGETS_PER_TABLE, strict=False):
        parts = [_select_target_columns(target, listed_rows) for target in table_targets]
        section.tables.append(pd.concat([*parts, listed_rows.filter(["scans", "flag"])], axis=1))
    roles = assign_roles(rows["flag"] != "", Role.FLAGGED)
    for target in targets:
        if isinstance(target, RegressionTarget):
            draw = style_by_role(plot.predictions, *(rows[name] for name in target.columns), roles)
            caption = f"{target.name}, with its prediction intervals."
            section.charts.append(Chart(caption, draw, is_full_width=True))
    return section


def _select_target_columns(target: TargetModel, rows: pd.DataFrame) -> pd.DataFrame:
    if isinstance(target, RegressionTarget):
        headers = dict(zip([*target.columns[1:], f"{target.name}_sd"], _HEADERS, strict=True))
        table = rows.filter([target.name, *headers]).rename(columns=headers)
        return round_to_error(table, target.figures["rmsep"])
    # A column per class would not fit on the page.
    probability = rows[target.columns[1:]].max(axis=1).round(3)
    return pd.concat([rows[target.name], probability.rename("probability")], axis=1)
