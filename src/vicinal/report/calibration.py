"""The report on a calibration, and its summary for the terminal."""

from collections.abc import Mapping

import pandas as pd

from vicinal import plot
from vicinal.calibration import Calibration, ClassificationTarget, RegressionTarget, TargetModel
from vicinal.model.evidence import TargetSummary
from vicinal.report.charts import (
    Role,
    assign_roles,
    build_confusion_chart,
    build_regression_charts,
    style_by_role,
)
from vicinal.report.figures import build_figure_tables, describe_expected_error, equals_global_pls
from vicinal.report.formatting import (
    format_count,
    format_list,
    format_number,
    format_percent,
    round_to_error,
)
from vicinal.report.history import add_last_change, build_history_sections
from vicinal.report.library import (
    build_library_section,
    build_preprocessing_charts,
    build_score_section,
)
from vicinal.report.models import build_model_section, build_tuning_section
from vicinal.report.page import Report
from vicinal.report.provenance import build_calibration_provenance
from vicinal.report.sections import Chart, Section

_LARGEST_ERROR_COUNT = 5


def calibration_report(calibration: Calibration, *, command: str | None = None) -> Report:
    """Report on a calibration: its error, outliers, library and models.

    ``command`` is the command line, for the provenance section.

    Examples
    --------
    >>> from vicinal import calibrate
    >>> from vicinal.simulate import simulate_library
    >>> report = calibration_report(calibrate(simulate_library(60, 50), "protein", "pls"))
    >>> report.title, report.sections[0].title
    ('Calibration of protein', 'Verdict')
    """
    targets = list(calibration.targets.values())
    library = build_library_section(calibration)
    sections = [_build_verdict(calibration)]
    for target in targets:
        sections += _build_standards_sections(calibration, target)
    if calibration.is_compact:
        sections.append(library)
    else:
        for target in targets:
            sections += [
                _build_held_out_section(calibration, target),
                *_build_largest_error_sections(target),
            ]
        library.charts = build_preprocessing_charts(
            calibration, calibration.spectra, len(calibration.ids)
        )
        sections += _build_outlier_sections(calibration)
        sections += [library, build_score_section(calibration)]
    sections += [build_tuning_section(calibration, target) for target in targets]
    sections += build_history_sections(calibration)
    sections.append(build_calibration_provenance(calibration, command))
    return Report(f"Calibration of {format_list(calibration.targets)}", sections)


def build_calibration_summary(calibration: Calibration, *, with_history: bool) -> list[Section]:
    """Return what `vicinal fit` prints. The verdict is last, so that it stays on the screen."""
    targets = list(calibration.targets.values())
    sections = [build_library_section(calibration), *map(build_model_section, targets)]
    if not calibration.is_compact:
        for target in targets:
            if isinstance(target, ClassificationTarget):
                sections.append(_build_held_out_section(calibration, target))
            sections += _build_largest_error_sections(target)
        sections += _build_outlier_sections(calibration)
    if with_history:
        sections += build_history_sections(calibration)
    return [*sections, _build_verdict(calibration)]


def _build_verdict(calibration: Calibration) -> Section:
    section = Section("Verdict")
    if not calibration.is_compact:  # its history describes the full calibration
        add_last_change(section, calibration)
    section.paragraphs += map(_describe_target, calibration.targets.values())
    section.paragraphs += [_describe_error_source(calibration), *calibration.notes]
    section.warnings = [*calibration.warnings, *_describe_outliers(calibration)]
    section.tables = build_figure_tables(_collect_figures(calibration), ("bias_p", "slope_p"))
    return section


def _describe_target(target: TargetModel) -> str:
    sentence = describe_expected_error(target)
    if isinstance(target, RegressionTarget):
        half_width = format_number(target.typical_half_width, 2)
        sentence += f" A typical {format_percent(target.level)} interval is ±{half_width}."
    return sentence


def _describe_error_source(calibration: Calibration) -> str:
    library = calibration.state.library
    unit = "samples" if library is None or library.groups is None else "whole groups"
    sentence = f"These errors are from {unit} that were held out of fitting and tuning."
    if any(target.standards is not None for target in calibration.targets.values()):
        sentence += " They include the cross-validated error on the standards."
    elif calibration.transfer is not None:  # files of release 0.1 hold no results on standards
        sentence += " They apply to the library's instrument, so validate on the second one."
    return sentence


def _describe_outliers(calibration: Calibration) -> list[str]:
    sentences = []
    if len(ids := calibration.excluded_samples["id"].unique()):
        subject = format_count(len(ids), "sample was", "samples were")
        sentences.append(f"{subject} excluded, wholly or for one value: {format_list(ids)}.")
    if len(ids := calibration.suspects.index.unique()):
        subject = format_count(len(ids), "sample is", "samples are")
        sentences.append(f"{subject} suspect, but kept: {format_list(ids)}.")
    return sentences


def _collect_figures(calibration: Calibration) -> pd.DataFrame:
    """Return the figures of each target, and of the models that it is compared with."""
    rows: dict[tuple[str, str], Mapping[str, float]] = {}
    for name, target in calibration.targets.items():
        rows[name, "this calibration"] = target.figures
        if target.standards is not None:
            continue
        if isinstance(target.evidence, TargetSummary):
            rows[name, "full calibration"] = target.evidence.full_model_figures
        if not equals_global_pls(target):
            rows[name, "global PLS"] = target.global_pls_figures
    index = pd.MultiIndex.from_tuples(rows, names=["target", "model"])
    return pd.DataFrame([dict(figures) for figures in rows.values()], index)


def _build_standards_sections(calibration: Calibration, target: TargetModel) -> list[Section]:
    """Chart the cross-validated predictions before and after a transfer or a correction."""
    table = None if target.standards is None else target.standards.table
    if table is None:
        return []
    last_action = next(
        entry.action
        for entry in reversed(calibration.history)
        if any(change.target == target.name for change in entry.error_changes)
        and entry.action != "update"
    )
    # The standards of a transfer have no reference values.
    y_label = "Predicted on the first instrument" if last_action == "transfer" else "Measured"
    section = Section(f"Standards of the {last_action}: {target.name}")
    measured = table["measured"].rename(target.name)
    for column in ("before", "after"):
        draw = style_by_role(
            plot.measured_predicted, measured, table[column].to_numpy(), ylabel=y_label
        )
        section.charts.append(Chart(f"{column.capitalize()} the {last_action}.", draw))
    return [section]


def _build_held_out_section(calibration: Calibration, target: TargetModel) -> Section:
    section = Section(f"Cross-validated predictions of {target.name}")
    table = target.validation
    measured = table["measured"].rename(target.name)
    if isinstance(target, ClassificationTarget):
        section.tables.append(target.class_figures)
        section.charts.append(build_confusion_chart(measured, table["predicted"]))
    else:
        suspects = calibration.suspects
        positions = suspects["position"][suspects["target"].isin([target.name, ""])]
        is_suspect = table["position"].isin(positions)
        roles = assign_roles(is_suspect, Role.SUSPECT)
        section.charts += build_regression_charts(measured, table["predicted"], roles)
    return section


def _build_largest_error_sections(target: TargetModel) -> list[Section]:
    table = target.get_largest_errors(_LARGEST_ERROR_COUNT)
    if isinstance(target, ClassificationTarget):
        table = table.loc[table["measured"] != table["predicted"]]
        table = table[["measured", "predicted", "probability"]]
        table = table.rename(columns={"probability": "p (measured class)"})
    else:
        table = round_to_error(
            table[["measured", "predicted", "residual"]], target.figures["rmsep"]
        )
    title = f"Largest held-out errors of {target.name}"
    return [Section(title, tables=[table])] if len(table) else []


def _build_outlier_sections(calibration: Calibration) -> list[Section]:
    sections = []
    if len(excluded := calibration.excluded_samples):
        excluded = excluded.assign(target=excluded["target"].replace("", "(all)"))
        sections.append(Section("Excluded samples", tables=[excluded]))
    if len(suspects := calibration.suspects):
        suspects = suspects[["target", "measured", "predicted", "reason"]]
        suspects = suspects.replace({"target": {"": None}}).dropna(axis=1, how="all")
        paragraph = "These samples were kept, but should be checked."
        sections.append(Section("Suspect samples", [paragraph], tables=[suspects]))
    return sections or [Section("Outliers", ["No sample was excluded, and none is suspect."])]
