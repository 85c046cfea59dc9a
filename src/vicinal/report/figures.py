"""Figures of merit as tables and sentences."""

import math
from collections.abc import Collection

import pandas as pd

from vicinal.calibration import RegressionTarget, TargetModel
from vicinal.report.formatting import format_count, format_number, format_percent

_HEADERS = {
    "n": "n",
    "n_scans": "scans",
    "rmsep": "RMSEP",
    "sep": "SEP",
    "bias": "bias",
    "bias_p": "p (bias)",
    "slope": "slope",
    "slope_p": "p (slope)",
    "r2": "R2",
    "rpd": "RPD",
    "rpiq": "RPIQ",
    "coverage": "coverage",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "flagged": "flagged",
}
_SIGNIFICANCE_LEVEL = 0.05
_NEGLIGIBLE_GAIN = 0.03
# Above this, a percentage says less than the two errors themselves.
_MAX_QUOTED_GAIN = 0.9


def build_figure_tables(figures: pd.DataFrame, omit: Collection[str] = ()) -> list[pd.DataFrame]:
    """Return a table for the numeric targets and one for the classes, under the usual headers."""
    if figures["n"].equals(figures["n_scans"]):
        omit = [*omit, "n_scans"]
    figures = figures[[key for key in _HEADERS if key in figures and key not in omit]]
    tables = [figures[figures[key].notna()] for key in ("rmsep", "accuracy") if key in figures]
    return [table.dropna(axis=1, how="all").rename(columns=_HEADERS) for table in tables]


def format_error(target: TargetModel, error: float) -> str:
    """Format an RMSEP or an error rate."""
    return format_number(error) if isinstance(target, RegressionTarget) else format_percent(error)


def get_error_label(target: TargetModel) -> str:
    return "RMSEP" if isinstance(target, RegressionTarget) else "error rate"


def describe_expected_error(target: TargetModel) -> str:
    """State the error to expect, and compare it with that of global PLS."""
    error = format_error(target, target.figures[target.error_name])
    if isinstance(target, RegressionTarget):
        sentence = f"{target.name}: expect an error (RMSEP) of about {error}"
    else:
        sentence = f"{target.name}: expect about {error} of samples in the wrong class"
    # After a transfer or a correction, global PLS was not scored on the same samples.
    if target.standards is not None or equals_global_pls(target):
        return f"{sentence}."
    if isinstance(target, RegressionTarget):
        return sentence + _compare_regression_errors(target)
    return sentence + _compare_classification_errors(target)


def equals_global_pls(target: TargetModel) -> bool:
    """Return whether the two errors are the same, so that a comparison would repeat them."""
    key = target.error_name
    return math.isclose(target.library_figures[key], target.global_pls_figures[key])


def _compare_regression_errors(target: TargetModel) -> str:
    error = target.figures["rmsep"]
    baseline_error = target.global_pls_figures["rmsep"]
    baseline = format_number(baseline_error)
    if abs(error - baseline_error) <= _NEGLIGIBLE_GAIN * baseline_error:
        return f", much the same as global PLS ({baseline})."
    p_value = target.baseline_p_value
    if p_value is not None and not p_value < _SIGNIFICANCE_LEVEL:
        return f". Global PLS has {baseline}, but the difference is not significant."
    if error > baseline_error:
        return f". Global PLS does better here ({baseline}); consider --method pls."
    gain = 1 - error / baseline_error
    if gain > _MAX_QUOTED_GAIN:
        return f", against {baseline} for global PLS."
    return f", which is {100 * gain:.0f} % lower than global PLS ({baseline})."


def _compare_classification_errors(target: TargetModel) -> str:
    """Give counts: a relative gain would rest on a few samples."""
    row_count = target.figures["n_scans"]
    error_count = round(row_count * target.figures["error_rate"])
    baseline_count = round(row_count * target.global_pls_figures["error_rate"])
    return (
        f". It misclassified {error_count:,} of "
        f"{format_count(int(row_count), 'held-out spectrum', 'held-out spectra')}, and global PLS "
        f"{baseline_count:,}."
    )
