"""The report on a comparison of calibrations, and its summary for the terminal."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from vicinal import plot
from vicinal.quality import Comparison
from vicinal.report.figures import build_figure_tables
from vicinal.report.formatting import format_list, format_number, format_p_value, format_percent
from vicinal.report.page import Report
from vicinal.report.provenance import build_provenance_section
from vicinal.report.sections import Chart, Section


def comparison_report(
    comparison: Comparison, *, command: str | None = None, files: Sequence[Path] = ()
) -> Report:
    """Report the result of `vicinal.quality.compare_calibrations`.

    ``command`` and the hashes of ``files`` are listed in the provenance section.
    """
    sections = build_comparison_summary(comparison)
    sections[-1].charts = [
        Chart(
            f"{target}: differences in error, with {format_percent(comparison.level)} intervals.",
            partial(plot.error_differences, comparison, target),
        )
        for target in comparison.comparisons["target"].unique()
    ]
    sections.append(build_provenance_section({"Command": command}, files))
    return Report(f"Comparison of {format_list(comparison.validations)}", sections)


def build_comparison_summary(comparison: Comparison) -> list[Section]:
    """Return what `vicinal compare` prints."""
    pairs = [pair for _, pair in comparison.comparisons.iterrows()]
    verdict = Section("Verdict", warnings=comparison.notes)
    verdict.paragraphs = [_describe_pair(pair, comparison.level) for pair in pairs]
    if comparison.comparisons["target"].duplicated().any():
        verdict.paragraphs.append("The p-values are adjusted for the number of pairs (Holm).")
    if comparison.unusable_ids:
        unusable = format_list(comparison.unusable_ids)
        verdict.warnings.append(f"Left out, for lack of a usable spectrum: {unusable}.")
    tables = build_figure_tables(comparison.figures, omit=("rpiq", "bias_p", "slope_p"))
    return [verdict, Section("Errors", tables=tables)]


def _describe_pair(pair: pd.Series, level: float) -> str:
    is_regression = pair["metric"] == "rmsep"
    format_error = format_number if is_regression else format_percent
    if pd.isna(pair["better"]):
        conclusion = f"no significant difference between {pair['first']} and {pair['second']}"
    else:
        worse = pair["second"] if pair["better"] == pair["first"] else pair["first"]
        conclusion = f"{pair['better']} is better than {worse}"
    return (
        f"{pair['target']}: {conclusion} ({format_p_value(pair['adjusted_p_value'])}, n = "
        f"{pair['n']}). The {'RMSEP' if is_regression else 'error rate'} is "
        f"{format_error(pair['first_error'])} for {pair['first']} and "
        f"{format_error(pair['second_error'])} for {pair['second']}; the {format_percent(level)} "
        f"interval of the difference is {format_error(pair['low'])} to "
        f"{format_error(pair['high'])}."
    )
