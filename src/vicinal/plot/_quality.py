"""Control charts, and the differences between calibrations."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.dates import ConciseDateFormatter, date2num

from vicinal.plot import _style as style
from vicinal.plot._scatter import scatter_samples
lazy from vicinal.quality import Comparison, ControlChart

_MAX_LABELLED_ALARMS = 6
_MAX_CONNECTED_POINTS = 500
_WARNING_COLOR = style.COLORS[4]
_ALARM_STYLE: dict[str, Any] = {"color": style.RED, "marker": "^", "s": 48, "alpha": 1, "zorder": 3}


def control_chart(chart: ControlChart, *, ax: Axes | None = None) -> Axes:
    """Plot one of `Monitoring.charts` by date, with its limits and its alarms."""
    quantity = style.escape_label(chart.quantity)
    y_label = quantity if chart.check_sample else f"{quantity}: predicted minus reference"
    ax = style.prepare_axes(ax, "", y_label)
    dates = date2num(chart.points["date"])
    values = chart.points["value"].to_numpy()
    ids = chart.points.index.to_numpy()
    if len(values) <= _MAX_CONNECTED_POINTS:
        ax.plot(dates, values, color=style.LIGHT_GREY, linewidth=0.8, zorder=0.5)
    scatter_samples(ax, dates, values, ids, color=style.BLUE)

    style.add_reference_line(ax.axhline, chart.center, linestyle="-")
    for label, limits, color, linestyle in (
        ("Warning limit", chart.warning_limits, _WARNING_COLOR, "--"),
        ("Action limit", chart.action_limits, style.RED, "-"),
    ):
        for index, limit in enumerate(filter(np.isfinite, limits)):
            line_label = label if index == 0 else None
            style.add_reference_line(
                ax.axhline, limit, color=color, linestyle=linestyle, label=line_label
            )

    rows = list(dict.fromkeys(violation.first for violation in chart.violations))
    if rows:
        scatter_samples(ax, dates[rows], values[rows], ids[rows], label="Alarm", **_ALARM_STYLE)
    for index, row in enumerate(rows[:_MAX_LABELLED_ALARMS]):
        ax.annotate(
            style.escape_label(ids[row], 20),
            (dates[row], values[row]),
            (-5, 6 if index % 2 == 0 else -12),
            textcoords="offset points",
            ha="right",
            size="x-small",
            in_layout=False,
        )
    ax.xaxis_date()
    ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    style.add_legend(ax)
    return ax


def error_differences(comparison: Comparison, target: str, *, ax: Axes | None = None) -> Axes:
    """Plot the difference in error of each pair of calibrations, with its confidence interval."""
    table = comparison.comparisons[comparison.comparisons["target"] == target]
    metric = "RMSEP" if (table["metric"] == "rmsep").all() else "error rate"
    ax = style.prepare_axes(ax, f"Difference in {metric} of {style.escape_label(target)}", "")
    positions = np.arange(len(table))
    ax.hlines(positions, table["low"], table["high"], color=style.BLUE)
    ax.plot(table["difference"], positions, "o", color=style.BLUE)
    style.add_reference_line(ax.axvline, 0)
    labels = [
        f"{style.escape_label(first, 20)} minus {style.escape_label(second, 20)}"
        for first, second in zip(table["first"], table["second"], strict=True)
    ]
    ax.set_yticks(positions, labels)
    ax.set_ylim(len(table) - 0.5, -0.5)
    return ax
