"""The report on a validation with new reference values, and its summary for the terminal."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vicinal._core.types import TableLike
from vicinal.calibration import Calibration, RegressionTarget, TargetModel, Validation
from vicinal.calibration.messages import describe_note
from vicinal.io import Spectra
from vicinal.model.notes import NoteCode
from vicinal.quality import Acceptance, TargetAcceptance, assess_validation
from vicinal.report.acceptance import (
    ReportDetails,
    build_statistics_section,
    build_subject_section,
    build_test_section,
    describe_acceptance,
)
from vicinal.report.batch import (
    add_drift_verdict,
    build_batch_sections,
    build_flag_sections,
    describe_flagged,
    summarize_batch,
)
from vicinal.report.charts import Role, assign_roles, build_confusion_chart, build_regression_charts
from vicinal.report.figures import build_figure_tables, format_error, get_error_label
from vicinal.report.formatting import format_count, format_list, format_percent, round_to_error
from vicinal.report.history import build_history_sections
from vicinal.report.page import Report
from vicinal.report.provenance import build_calibration_provenance
from vicinal.report.sections import Section

_PRINTED_ERROR_COUNT = 5
_REPORTED_ERROR_COUNT = 10


def validation_report(
    calibration: Calibration,
    validation: Validation,
    spectra: Spectra | TableLike,
    *,
    acceptance: Acceptance | None = None,
    details: ReportDetails | None = None,
    resample: bool = False,
    command: str | None = None,
    files: Sequence[Path] = (),
) -> Report:
    """Report on the performance of a calibration on samples with reference values.

    Parameters
    ----------
    calibration : Calibration
    validation : Validation
        From ``calibration.validate(spectra, resample=resample)``.
    spectra : Spectra or DataFrame
    acceptance : Acceptance, optional
        From `vicinal.quality.assess_validation`; by default with no reference errors.
    details : ReportDetails, optional
        The product, instrument, author, units and model hash.
    resample : bool, default=False
    command : str, optional
        The command line, for the provenance section.
    files : list of Path, optional
        More files whose hashes that section lists, such as the model file.
    """
    summary = summarize_batch(calibration, spectra, resample)
    acceptance = acceptance or assess_validation(calibration, validation)
    details = details or ReportDetails()
    units = {calibration.target(name).name: unit for name, unit in details.units.items()}
    sections = [
        _build_verdict(calibration, validation, acceptance),
        build_subject_section(calibration, details),
    ]
    for name in validation.tables:
        target = calibration.targets[name]
        result = acceptance.targets.get(name)
        if result is not None:
            sections.append(build_test_section(name, result, acceptance.level))
            sections.append(build_statistics_section(calibration, name, result, units.get(name)))
        sections.append(_build_agreement_section(target, validation, result))
        sections += _build_largest_error_sections(target, validation, _REPORTED_ERROR_COUNT)
    sections += [
        *_build_group_sections(validation),
        *build_flag_sections(calibration, summary),
        *build_batch_sections(calibration, summary),
        *build_history_sections(calibration),
        build_calibration_provenance(calibration, command, [*files, *summary.sources]),
    ]
    return Report(f"Validation of {format_list(validation.tables)}", sections)


def build_validation_summary(
    calibration: Calibration, validation: Validation, acceptance: Acceptance
) -> list[Section]:
    """Return what `vicinal validate` prints."""
    sections = [_build_verdict(calibration, validation, acceptance)]
    sections += _build_group_sections(validation)
    for name in validation.tables:
        target = calibration.targets[name]
        if name in acceptance.targets:
            sections.append(build_test_section(name, acceptance.targets[name], acceptance.level))
        if not isinstance(target, RegressionTarget):
            sections.append(_build_agreement_section(target, validation, None))
        sections += _build_largest_error_sections(target, validation, _PRINTED_ERROR_COUNT)
    return sections


def _build_verdict(
    calibration: Calibration, validation: Validation, acceptance: Acceptance
) -> Section:
    section = Section("Verdict")
    add_drift_verdict(section, validation.drift)
    section.warnings = [
        describe_note(note) for note in validation.findings if note.code != NoteCode.BATCH_DRIFTED
    ]
    figures = validation.figures
    for name, target_figures in figures.iterrows():
        section.paragraphs.append(_describe_result(calibration.targets[name], target_figures))
    section.paragraphs += describe_acceptance(acceptance)
    flags = validation.predictions["flag"]
    flagged_ids = flags.index[flags != ""]
    if len(flagged_ids):
        section.warnings.append(describe_flagged(flagged_ids, len(flagged_ids), len(flags)))
    section.tables = build_figure_tables(figures)
    return section


def _describe_result(target: TargetModel, figures: pd.Series) -> str:
    key = target.error_name
    sentence = (
        f"{target.name}: on {format_count(int(figures['n']), 'sample')}, the "
        f"{get_error_label(target)} is {format_error(target, figures[key])}; the calibration "
        f"expected {format_error(target, target.figures[key])}."
    )
    if isinstance(target, RegressionTarget):
        sentence += (
            f" The {format_percent(target.level)} intervals contain "
            f"{format_percent(figures['coverage'])} of the values."
        )
    return sentence


def _build_group_sections(validation: Validation) -> list[Section]:
    figures = validation.by_group
    if figures is None:
        return []
    return [Section("By group", tables=build_figure_tables(figures, omit=("rpiq",)))]


def _build_agreement_section(
    target: TargetModel, validation: Validation, acceptance: TargetAcceptance | None
) -> Section:
    section = Section(f"Measured and predicted {target.name}")
    table = validation.tables[target.name]
    measured = table["measured"].rename(target.name)
    if isinstance(target, RegressionTarget):
        roles = assign_roles(table["flag"] != "", Role.FLAGGED)
        if acceptance is not None and len(acceptance.outliers):
            is_outlier = table.index.isin(acceptance.outliers.index)
            roles = np.where(is_outlier, Role.SUSPECT, Role.SAMPLE if roles is None else roles)
        section.charts += build_regression_charts(measured, table["predicted"], roles)
    else:
        section.tables.append(validation.get_class_figures(target.name))
        section.charts.append(build_confusion_chart(measured, table["predicted"]))
    return section


def _build_largest_error_sections(
    target: TargetModel, validation: Validation, count: int
) -> list[Section]:
    table = validation.get_largest_errors(target.name, count)
    if table.empty:
        return []
    table = table.filter(["measured", "predicted", "residual", "low", "high", "group", "flag"])
    if not table["flag"].any():
        table = table.drop(columns="flag")
    if isinstance(target, RegressionTarget):
        table = round_to_error(table, target.figures["rmsep"])
    return [Section(f"Largest errors of {target.name}", tables=[table])]
