"""Colours, axes, legends and reference lines that all plots share."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.lines import Line2D
lazy from matplotlib.ticker import MaxNLocator
lazy from numpy.typing import ArrayLike

from vicinal.exceptions import InvalidParameterError

# The Okabe-Ito palette is distinguishable with colour blindness, and the markers are in greyscale.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6B4C9A", "#8C6D31")
MARKERS = "o^sDv"
BLUE, RED, GREEN = COLORS[:3]
LIGHT_GREY = "#CDD2D7"
GREY = "#A9AFB6"
DARK_GREY = "#30353B"
CURVE_STYLE: dict[str, Any] = {"marker": "o", "markersize": 3.2, "linewidth": 1.2}
MAX_LEGEND_ENTRIES = 12

_FIGURE_SIZE = (6.4, 4.2)
_MAX_LEGEND_LABEL_LENGTH = 28
# Both in characters.
_LEGEND_ROW_WIDTH = 68
_LEGEND_HANDLE_WIDTH = 6
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def escape_label(text: object, max_length: int = 48) -> str:
    """Truncate user text, replace its control characters, and disable mathtext."""
    label = _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", str(text))
    if len(label) > max_length:
        label = label[: max_length - 1] + "…"
    return label.replace("$", r"\$")


def escape_legend_label(text: object) -> str:
    """Escape user text for a legend, from which Matplotlib omits labels that start with "_"."""
    return re.sub("^_", " _", escape_label(text, _MAX_LEGEND_LABEL_LENGTH))


def format_target_labels(names: Sequence[object] | None, target_count: int) -> list[str]:
    """Return a legend label per target. Targets without names are numbered from 1."""
    if names is None:
        return [f"target {number}" for number in range(1, target_count + 1)]
    if len(names) != target_count:
        raise InvalidParameterError(
            f"targets has {len(names)} names, but the model has {target_count} targets."
        )
    return [escape_legend_label(name) for name in names]


def get_color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def prepare_axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """Label and return ``ax``, or the axes of a new figure if it is None."""
    if ax is None:
        _, ax = plt.subplots(figsize=_FIGURE_SIZE, layout="constrained")
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def prepare_count_axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """As `prepare_axes`, for an x axis of integers."""
    ax = prepare_axes(ax, x_label, y_label)
    use_integer_ticks(ax.xaxis)
    return ax


def use_integer_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def add_legend(ax: Axes) -> None:
    """Put the legend above the axes, where it covers no data."""
    _, labels = ax.get_legend_handles_labels()
    if not 0 < len(labels) <= MAX_LEGEND_ENTRIES:
        return
    total_width = sum(len(label) + _LEGEND_HANDLE_WIDTH for label in labels)
    row_count = math.ceil(total_width / _LEGEND_ROW_WIDTH)
    legend = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=math.ceil(len(labels) / row_count),
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
        columnspacing=1.2,
        handletextpad=0.4,
        handlelength=1.6,
    )
    for handle in legend.legend_handles:
        if handle is not None:
            handle.set_alpha(1)


def add_reference_line(draw_line: Callable[..., Line2D], value: float, **style: Any) -> None:
    """Draw a thin line at ``value``. ``draw_line`` is ``ax.axhline`` or ``ax.axvline``."""
    default_style = {"color": DARK_GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1.5}
    draw_line(value, **default_style | style)


def mark_chosen_point(ax: Axes, x: ArrayLike, y: ArrayLike) -> None:
    ax.plot(
        x, y, "o", markersize=10, markerfacecolor="none", markeredgecolor=DARK_GREY, label="Chosen"
    )
