"""Scatter plots whose artists keep the id of each sample."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import PathCollection
lazy from numpy.typing import ArrayLike

from vicinal._core.checks import align_rows
from vicinal._core.types import BoolArray, FloatArray, LabelArray, TableLike
from vicinal.plot import _style as style


@runtime_checkable
class HasSampleIds(Protocol):
    """A point collection with one id per offset."""

    sample_ids: LabelArray

    def get_offsets(self) -> ArrayLike: ...

    def set(self, **properties: Any) -> object: ...


class LabelGroup(NamedTuple):
    """The rows of one class or set."""

    legend_label: str | None
    mask: BoolArray


def get_sample_collections(ax: Axes) -> list[HasSampleIds]:
    return [artist for artist in ax.collections if isinstance(artist, HasSampleIds)]


def get_row_ids(table: TableLike) -> LabelArray:
    """Return the index of a pandas object, or else the row numbers."""
    if isinstance(table, pd.Series | pd.DataFrame):
        return table.index.to_numpy()
    return np.arange(len(table))


def align_labels(table: TableLike, labels: TableLike | None) -> pd.Series | None:
    """Return the labels in the row order of ``table``."""
    if labels is None:
        return None
    aligned = align_rows(table, labels, "labels")
    return aligned.iloc[:, 0] if isinstance(aligned, pd.DataFrame) else pd.Series(aligned)


def is_continuous(labels: pd.Series) -> bool:
    """Return whether labels are a quantity. A few distinct integers are class codes."""
    if labels.dtype.kind not in "iuf":
        return False
    values = labels.dropna()
    return bool((values % 1).any()) or values.nunique() > style.MAX_LEGEND_ENTRIES


def group_by_label(labels: pd.Series | None, row_count: int) -> list[LabelGroup]:
    """Return the classes or sets in order of appearance."""
    if labels is None:
        return [LabelGroup(None, np.ones(row_count, dtype=bool))]
    codes, names = pd.factorize(labels.astype(object).fillna("missing"))
    if len(names) > style.MAX_LEGEND_ENTRIES:
        # Without a legend, the classes only cycle through the palette.
        color_indices = codes % len(style.COLORS)
        return [LabelGroup(None, color_indices == index) for index in range(len(style.COLORS))]
    return [
        LabelGroup(style.escape_legend_label(name), codes == code)
        for code, name in enumerate(names)
    ]


def _get_marker_style(point_count: int) -> dict[str, float]:
    """Return smaller and more transparent markers for denser plots."""
    if point_count <= 150:
        return {"s": 24, "alpha": 0.85}
    if point_count <= 1500:
        return {"s": 13, "alpha": 0.7}
    return {"s": 8, "alpha": 0.55}


def scatter_samples(
    ax: Axes,
    x: ArrayLike,
    y: ArrayLike,
    ids: ArrayLike,
    *,
    total_count: int = 0,
    values: FloatArray | None = None,
    **options: Any,
) -> PathCollection:
    """Draw the finite points, and store their ids in the artist's ``sample_ids``.

    ``total_count`` is the number of points in the whole plot, which sets the marker size.
    ``values`` are mapped to colours.
    """
    x = np.asarray(x, dtype=float)
    y = np.asarray(y, dtype=float)
    is_finite = np.isfinite(x) & np.isfinite(y)
    options = _get_marker_style(max(total_count, len(x))) | {"linewidth": 0} | options
    if values is not None:
        options["c"] = values[is_finite]
    artist = ax.scatter(x[is_finite], y[is_finite], **options)
    vars(artist)["sample_ids"] = np.asarray(ids)[is_finite]
    return artist


def scatter_by_label(
    ax: Axes, x: FloatArray, y: FloatArray, ids: LabelArray, labels: pd.Series | None
) -> None:
    """Colour the points by class, or on a colour bar if the labels are continuous."""
    if labels is not None and is_continuous(labels):
        _scatter_by_value(ax, x, y, ids, labels)
        return
    for index, (legend_label, mask) in enumerate(group_by_label(labels, len(x))):
        scatter_samples(
            ax,
            x[mask],
            y[mask],
            ids[mask],
            total_count=len(x),
            label=legend_label,
            color=style.get_color(index),
            marker=style.MARKERS[index % len(style.MARKERS)],
        )


def _scatter_by_value(
    ax: Axes, x: FloatArray, y: FloatArray, ids: LabelArray, labels: pd.Series
) -> None:
    values = labels.to_numpy(float, na_value=np.nan)
    has_value = np.isfinite(values)
    artist = scatter_samples(
        ax, x[has_value], y[has_value], ids[has_value], total_count=len(x), values=values[has_value]
    )
    ax.figure.colorbar(artist, ax=ax, label=format_colorbar_label(labels))
    if not has_value.all():
        missing = ~has_value
        scatter_samples(
            ax,
            x[missing],
            y[missing],
            ids[missing],
            total_count=len(x),
            color=style.GREY,
            label="missing",
        )


def format_colorbar_label(labels: pd.Series) -> str:
    return style.escape_label(labels.name) if isinstance(labels.name, str) else ""
