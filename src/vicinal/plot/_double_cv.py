"""Plots of repeated double cross-validation."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from vicinal.exceptions import InvalidParameterError
from vicinal.plot import _style as style
from vicinal.plot._scatter import scatter_samples
from vicinal.validation import DoubleCVResult


def double_cv_errors(result: DoubleCVResult, target: int = 0, *, ax: Axes | None = None) -> Axes:
    """Draw the SEP of each repeat of a double CV, and the pooled SEP.

    For PLS and PCR these are curves against a fixed number of components. ``target`` is a
    zero-based index.
    """
    curves = result.sep_by_repeat_and_components
    if curves is None:
        errors = result.sep_by_repeat.reshape(len(result.predictions), -1)[:, target]
        ax = style.prepare_count_axes(ax, "Repeat", "SEP")
        ax.plot(np.arange(1, len(errors) + 1), errors, "o", color=style.BLUE, label="Each repeat")
    else:
        repeat_count, point_count = curves.shape[:2]
        curves = curves.reshape(repeat_count, point_count, -1)[:, :, target]
        pooled_curve = np.asarray(result.sep_by_components).reshape(point_count, -1)[:, target]
        ax = style.prepare_count_axes(ax, "Components", "SEP")
        lines = ax.plot(curves.T, color=style.GREY, linewidth=0.6)
        lines[0].set_label("Each repeat")
        ax.plot(pooled_curve, color=style.BLUE, label="All repeats", **style.CURVE_STYLE)
        if (component_count := result.final_components) is not None:
            style.mark_chosen_point(ax, component_count, pooled_curve[component_count])
    pooled_error = np.atleast_1d(result.sep)[target]
    style.add_reference_line(ax.axhline, pooled_error, label=f"SEP = {pooled_error:.3g}")
    ax.set_ylim(0, 1.05 * ax.get_ylim()[1])
    style.add_legend(ax)
    return ax


def double_cv_components(result: DoubleCVResult, *, ax: Axes | None = None) -> Axes:
    """Draw how many outer folds of a double CV chose each number of components."""
    fold_counts = result.component_counts
    if fold_counts is None:
        raise InvalidParameterError(
            "result.component_counts is None: its estimator does not choose n_components."
        )
    ax = style.prepare_count_axes(ax, "Components", "Outer folds")
    x = np.arange(len(fold_counts))
    is_final = x == result.final_components
    ax.bar(x[~is_final], fold_counts[~is_final], color=style.GREY)
    ax.bar(x[is_final], fold_counts[is_final], color=style.BLUE, label="Final model")
    style.use_integer_ticks(ax.yaxis)
    style.add_legend(ax)
    return ax


def double_cv_predictions(
    result: DoubleCVResult, target: int = 0, *, ax: Axes | None = None
) -> Axes:
    """Draw measured against predicted values for every repeat of a double CV, and their mean."""
    repeat_count, sample_count = result.predictions.shape[:2]
    measured = result.measured.reshape(sample_count, -1)[:, target]
    predicted = result.predictions.reshape(repeat_count, sample_count, -1)[:, :, target]
    rows = np.arange(sample_count)

    ax = style.prepare_axes(ax, "Predicted", "Measured")
    scatter_samples(
        ax,
        predicted.ravel(),
        np.tile(measured, repeat_count),
        np.tile(rows, repeat_count),
        color=style.GREY,
        label="Each repeat",
    )
    mean_predicted = pd.DataFrame(predicted).mean()
    scatter_samples(ax, mean_predicted, measured, rows, color=style.BLUE, label="Mean")
    center = measured.mean()
    ax.axline((center, center), slope=1, color=style.DARK_GREY, linewidth=0.8, zorder=0.5)
    style.add_legend(ax)
    return ax
