"""Plots of wavelength selection."""

import numpy as np
lazy from matplotlib.axes import Axes

from vicinal._core.types import FloatArray
from vicinal.plot import _style as style
from vicinal.plot._spectral_axis import break_curves_at_gaps, get_spectral_axis
from vicinal.selection import IntervalPLS, SelectionAssessment, StepwiseSelector

_MAX_ANNOTATED_INTERVALS = 40
_MAX_ANNOTATED_STEPS = 25
_BAR_WIDTH_FRACTION = 0.94
_ERROR_LABEL = "RMSE in the search"


def _compute_bar_geometry(limits: FloatArray, spacing: float) -> tuple[FloatArray, FloatArray]:
    """Return the centre and width of a bar for each pair of first and last wavelength."""
    return limits.mean(axis=1), _BAR_WIDTH_FRACTION * (np.ptp(limits, axis=1) + spacing)


def intervals(model: IntervalPLS, *, unit: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the error of each interval as a bar, below the mean spectrum.

    Selected intervals are coloured, the number in a bar is its component count, and the line
    is the error with all wavelengths. ``unit`` is "nm" or "cm-1", for the axis label.
    """
    axis = get_spectral_axis(model, unit)
    ax = style.prepare_axes(ax, axis.label, _ERROR_LABEL)
    table = model.interval_scores_
    spacing = float(np.median(np.abs(np.diff(axis.values)))) if len(axis.values) > 1 else 1.0
    limits = table[["first_wavelength", "last_wavelength"]].to_numpy()
    centers, widths = _compute_bar_geometry(limits, spacing)
    errors = table["rmse"].to_numpy()
    selected = table["selected"].to_numpy()
    max_error = max(errors.max(), model.global_rmse_) or 1.0

    ax.bar(
        centers[selected], errors[selected], widths[selected], color=style.BLUE, label="Selected"
    )
    ax.bar(centers[~selected], errors[~selected], widths[~selected], color=style.LIGHT_GREY)
    if len(table) <= _MAX_ANNOTATED_INTERVALS:
        for center, row in zip(centers, table.itertuples(), strict=True):
            is_on_dark_bar = row.selected and row.rmse > 0.08 * max_error
            color = "white" if is_on_dark_bar else style.DARK_GREY
            ax.text(
                center, 0.02 * max_error, row.n_components, ha="center", size="x-small", color=color
            )
    style.add_reference_line(
        ax.axhline,
        model.global_rmse_,
        color=style.RED,
        linewidth=1.2,
        label=f"All wavelengths ({model.global_n_components_} comp.)",
    )

    # The spectrum has no y scale of its own: it occupies 105 % to 145 % of the largest error.
    spectrum = model.mean_spectrum_
    normalized_spectrum = (spectrum - spectrum.min()) / (np.ptp(spectrum) or 1.0)
    x, y = break_curves_at_gaps(axis.values, max_error * (1.05 + 0.4 * normalized_spectrum))
    ax.plot(x, y, color=style.DARK_GREY, linewidth=1, label="Mean spectrum")
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.05 * max_error])
    ax.set_ylim(0, 1.5 * max_error)
    ax.margins(x=0.01)
    style.add_legend(ax)
    return ax


def interval_steps(model: IntervalPLS, *, ax: Axes | None = None) -> Axes:
    """Draw the error after each step, with the index of the interval that it added or removed."""
    ax = style.prepare_count_axes(ax, "Step", _ERROR_LABEL)
    table = model.steps_
    ax.plot(np.arange(1, len(table) + 1), table["rmse"], color=style.BLUE, **style.CURVE_STYLE)
    if len(table) <= _MAX_ANNOTATED_STEPS:
        sign = "+" if model.direction == "forward" else "\N{MINUS SIGN}"
        for step, row in enumerate(table.itertuples(), 1):
            ax.annotate(
                f"{sign}{row.interval}",
                (step, row.rmse),
                (0, 8),
                textcoords="offset points",
                ha="center",
                size="x-small",
            )
    style.add_reference_line(
        ax.axhline, model.global_rmse_, color=style.RED, label="All wavelengths"
    )
    style.mark_chosen_point(ax, model.best_step_ + 1, model.rmse_)
    ax.margins(y=0.12)
    style.add_legend(ax)
    return ax


def interval_errors(model: IntervalPLS, *, ax: Axes | None = None) -> Axes:
    """Draw the error against components, with all wavelengths and with the selected intervals."""
    ax = style.prepare_count_axes(ax, "Components", _ERROR_LABEL)
    ax.plot(model.global_curve_, color=style.RED, label="All wavelengths", **style.CURVE_STYLE)
    ax.plot(model.curve_, color=style.BLUE, label="Selected intervals", **style.CURVE_STYLE)
    component_counts = [model.global_n_components_, model.n_components_]
    style.mark_chosen_point(ax, component_counts, [model.global_rmse_, model.rmse_])
    ax.set_ylim(bottom=0)
    style.add_legend(ax)
    return ax


def selection_frequency(
    assessment: SelectionAssessment, *, label: str = "Wavelength", ax: Axes | None = None
) -> Axes:
    """Draw the fraction of the outer folds of `validate_selection` that selected each interval."""
    ax = style.prepare_axes(ax, style.escape_label(label), "Selection frequency")
    limits = np.sort(assessment.limits, axis=1)
    gaps = np.sort(limits[:, 0])[1:] - np.sort(limits[:, 1])[:-1]
    centers, widths = _compute_bar_geometry(limits, gaps.min() if len(gaps) else 1.0)
    ax.bar(centers, assessment.frequency, widths, color=style.BLUE)
    ax.set_ylim(0, 1.02)
    ax.margins(x=0.01)
    return ax


def bic_path(model: StepwiseSelector, *, ax: Axes | None = None) -> Axes:
    """Draw the BIC after each step of a stepwise search. Step 0 is the intercept-only model."""
    ax = style.prepare_count_axes(ax, "Step", "BIC")
    path = model.bic_path_
    ax.plot(path, color=style.BLUE, **style.CURVE_STYLE)
    removal_steps = np.flatnonzero(~model.steps_["added"].to_numpy(bool)) + 1
    if len(removal_steps):
        ax.plot(removal_steps, path[removal_steps], "v", color=style.RED, label="Column removed")
        style.add_legend(ax)
    return ax
