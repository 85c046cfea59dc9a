"""Plots of predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import ListedColormap

from vicinal._core.checks import align_rows
from vicinal._core.types import LabelArray, TableLike
from vicinal.exceptions import InvalidDataError
from vicinal.plot import _style as style
from vicinal.plot._scatter import align_labels, scatter_by_label

_MAX_CLASS_TICKS = 25
_MAX_ANNOTATED_CLASSES = 60
_MAX_CLASS_LABEL_LENGTH = 18
_MAX_INTERVAL_BARS = 400
_MAX_MARGIN_IN_INTERVALS = 2


class _Target(NamedTuple):
    """One column of values, to which other per-sample arguments are aligned."""

    frame: pd.DataFrame

    @property
    def values(self) -> LabelArray:
        return self.frame.to_numpy()[:, 0]

    @property
    def ids(self) -> LabelArray:
        return self.frame.index.to_numpy()

    def format_label(self, prefix: str) -> str:
        name = self.frame.columns[0]
        return f"{prefix} {style.escape_label(name)}" if isinstance(name, str) else prefix

    def align(self, values: TableLike, name: str) -> LabelArray:
        return _check_target(align_rows(self.frame, values, name), name).values


def _check_target(values: TableLike, name: str) -> _Target:
    frame = pd.DataFrame(values)
    if frame.shape[1] != 1:
        raise InvalidDataError(f"{name} has {frame.shape[1]} columns; draw one target at a time.")
    return _Target(frame)


def measured_predicted(
    measured: TableLike,
    predicted: TableLike,
    labels: TableLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw measured (y axis) against predicted (x axis) values, with the identity line.

    Parameters
    ----------
    measured, predicted : array or Series of shape (samples,)
        Two Series are aligned by id. Samples without a measured value are omitted.
    labels : array of shape (samples,), optional
        The class or set of each row, or a number to show on a colour bar.
    ax : Axes, optional
    """
    target = _check_target(measured, "measured")
    x = target.align(predicted, "predicted")
    ax = style.prepare_axes(ax, target.format_label("Predicted"), target.format_label("Measured"))
    scatter_by_label(ax, x, target.values, target.ids, align_labels(target.frame, labels))
    bounds = (*ax.get_xlim(), *ax.get_ylim())
    limits = (min(bounds), max(bounds))
    ax.plot(limits, limits, color=style.DARK_GREY, linewidth=0.8, zorder=0.5)
    ax.set(xlim=limits, ylim=limits)
    style.add_legend(ax)
    return ax


def residuals(
    measured: TableLike,
    predicted: TableLike,
    labels: TableLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the residuals (predicted minus measured) against the predictions.

    The parameters are those of `measured_predicted`.
    """
    target = _check_target(measured, "measured")
    x = target.align(predicted, "predicted")
    ax = style.prepare_axes(
        ax, target.format_label("Predicted"), "Predicted \N{MINUS SIGN} measured"
    )
    scatter_by_label(ax, x, x - target.values, target.ids, align_labels(target.frame, labels))
    style.add_reference_line(ax.axhline, 0, linestyle="-")
    limit = max(map(abs, ax.get_ylim()))
    ax.set_ylim(-limit, limit)
    style.add_legend(ax)
    return ax


def confusion(measured: TableLike, predicted: TableLike, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix: sample counts by true class (rows) and predicted class."""
    target = _check_target(measured, "measured")
    pairs = np.stack([target.values, target.align(predicted, "predicted")])
    pairs = pairs[:, pd.notna(pairs).all(axis=0)]
    classes, codes = np.unique(pairs.astype(str), return_inverse=True)
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, tuple(codes), 1)
    row_fractions = counts / counts.sum(axis=1, keepdims=True).clip(1)

    ax = style.prepare_axes(ax, target.format_label("Predicted"), target.format_label("True"))
    ax.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1.1, aspect="auto", interpolation="none")
    if len(classes) > _MAX_ANNOTATED_CLASSES:
        return ax
    font_size = "small" if len(classes) <= 12 else "xx-small"
    names = _format_class_labels(classes)
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", fontsize=font_size)
    ax.set_yticks(range(len(names)), names, fontsize=font_size)
    for row, column in np.argwhere(counts).tolist():
        color = "white" if row_fractions[row, column] > 0.6 else style.DARK_GREY
        ax.text(column, row, counts[row, column], ha="center", va="center", c=color, size=font_size)
    return ax


def _format_class_labels(classes: Sequence[object] | LabelArray) -> list[str]:
    return [style.escape_label(label, _MAX_CLASS_LABEL_LENGTH) for label in classes]


def predictions(
    predicted: TableLike,
    low: TableLike,
    high: TableLike,
    labels: TableLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw predictions in ascending order, each with its interval from ``low`` to ``high``."""
    target = _check_target(predicted, "predicted")
    lower_bounds = target.align(low, "low")
    upper_bounds = target.align(high, "high")
    order = np.argsort(target.values, kind="stable")
    ranks = np.argsort(order) + 1.0
    bar_rows = order[:: 1 + len(order) // _MAX_INTERVAL_BARS]

    ax = style.prepare_count_axes(
        ax, "Samples, from lowest to highest", target.format_label("Predicted")
    )
    ax.vlines(
        ranks[bar_rows],
        lower_bounds[bar_rows],
        upper_bounds[bar_rows],
        color=style.GREY,
        linewidth=0.9,
        zorder=0.5,
    )
    scatter_by_label(ax, ranks, target.values, target.ids, align_labels(target.frame, labels))
    # The interval of an outlier can be so wide that it would flatten all the others.
    margin = _MAX_MARGIN_IN_INTERVALS * pd.Series(upper_bounds - lower_bounds).median()
    if margin > 0:
        bottom, top = ax.get_ylim()
        values = pd.Series(target.values)
        ax.set_ylim(max(bottom, values.min() - margin), min(top, values.max() + margin))
    style.add_legend(ax)
    return ax


def image_layer(
    values: TableLike,
    name: str = "",
    *,
    classes: Sequence[object] | LabelArray | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw one layer of a map, of shape (lines, samples), with a colour bar. NaN is transparent.

    The colours span the 1st to the 99th percentile. With ``classes``, the values are indices
    into that list. ``options`` are passed to Matplotlib's ``imshow``.
    """
    pixels = np.asarray(values, dtype=float)
    defaults: dict[str, Any] = {"interpolation": "nearest"}
    if classes is None:
        finite_pixels = pixels[np.isfinite(pixels)]
        low, high = np.quantile(finite_pixels, [0.01, 0.99]) if len(finite_pixels) else (0, 1)
        defaults |= {"vmin": low, "vmax": high}
    else:
        fits_palette = len(classes) <= len(style.COLORS)
        colormap = ListedColormap(style.COLORS[: len(classes)]) if fits_palette else "turbo"
        defaults |= {"vmin": -0.5, "vmax": len(classes) - 0.5, "cmap": colormap}

    ax = style.prepare_count_axes(ax, "Sample", "Line")
    style.use_integer_ticks(ax.yaxis)
    ax.spines[:].set_visible(True)
    ax.set_title(style.escape_label(name), fontsize="medium")
    image = ax.imshow(pixels, **defaults | options)
    colorbar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    if classes is not None and len(classes) <= _MAX_CLASS_TICKS:
        colorbar.set_ticks(range(len(classes)), labels=_format_class_labels(classes))
    return ax
