"""Charts that several reports contain."""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import PathCollection
lazy from matplotlib.markers import MarkerStyle

from vicinal import plot
from vicinal._core.types import LabelArray, TableLike
from vicinal.model.pipeline import apply_steps
from vicinal.model.protocols import Transformer
from vicinal.plot import _style as style
from vicinal.plot._scatter import HasSampleIds, get_sample_collections
from vicinal.preprocessing import describe_steps
from vicinal.report.sections import Chart

# A chart cannot resolve more curves or columns than these.
MAX_SPECTRA = 40
_MAX_COLUMNS = 500
_MAX_RECIPES = 3
_MAX_CLASSES_AT_HALF_WIDTH = 12
_MAX_ID_LABELS = 8
_MAX_ID_LABEL_LENGTH = 20
# In fractions of the axes.
_ID_LABEL_SIZE = (0.16, 0.05)


class Role(StrEnum):
    """The legend label of a set of points, in drawing order."""

    LIBRARY = "Library"
    SAMPLE = "Samples"
    NEW = "New"
    SUSPECT = "Suspect"
    FLAGGED = "Flagged"


class _RoleStyle(NamedTuple):
    color: str
    marker: str
    is_outlier: bool = False


_ROLE_STYLES = {
    Role.LIBRARY: _RoleStyle(style.GREY, "o"),
    Role.SAMPLE: _RoleStyle(style.BLUE, "o"),
    Role.NEW: _RoleStyle(style.BLUE, "o"),
    Role.SUSPECT: _RoleStyle(style.RED, "^", is_outlier=True),
    Role.FLAGGED: _RoleStyle(style.RED, "^", is_outlier=True),
}


def assign_roles(is_outlier: TableLike, outlier_role: Role) -> LabelArray | None:
    """Return a role per row, or None if there is no outlier and so no need for a legend."""
    return np.where(is_outlier, outlier_role, Role.SAMPLE) if np.any(is_outlier) else None


def style_by_role(
    plot_function: Callable[..., Axes], *arguments: object, **axis_labels: str
) -> Callable[[Axes], None]:
    """Bind a plot whose labels are roles, so that a role has the same style in every chart."""

    def draw(ax: Axes) -> None:
        plot_function(*arguments, ax=ax).set(**axis_labels)
        for collection in ax.collections:
            label = collection.get_label()
            if isinstance(collection, PathCollection) and label in Role:
                _apply_role_style(ax, collection, Role(str(label)))
        style.add_legend(ax)

    return draw


def _apply_role_style(ax: Axes, collection: PathCollection, role: Role) -> None:
    role_style = _ROLE_STYLES[role]
    marker = MarkerStyle(role_style.marker)
    collection.set(color=role_style.color, zorder=1 + list(Role).index(role) / 10)
    collection.set_paths([marker.get_path().transformed(marker.get_transform())])
    if role_style.is_outlier:
        collection.set(sizes=[28], alpha=0.9)
        _annotate_ids(ax, collection)


def _annotate_ids(ax: Axes, collection: PathCollection) -> None:
    """Write ids beside the outermost points, because paper has no tooltips."""
    assert isinstance(collection, HasSampleIds)
    offsets = np.asarray(collection.get_offsets())
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # applies pending autoscaling
    to_unit_square = ax.transScale + ax.transLimits
    positions = to_unit_square.transform(offsets)
    all_offsets = [np.asarray(artist.get_offsets()) for artist in get_sample_collections(ax)]
    center = to_unit_square.transform(np.median(np.vstack(all_offsets), axis=0))
    labelled_rows: list[int] = []
    for row in np.argsort(-np.linalg.norm(positions - center, axis=1), kind="stable").tolist():
        overlaps = (np.abs(positions[labelled_rows] - positions[row]) < _ID_LABEL_SIZE).all(axis=1)
        if overlaps.any():
            continue
        is_right_half = positions[row, 0] > 0.5
        ax.annotate(
            style.escape_label(collection.sample_ids[row], _MAX_ID_LABEL_LENGTH),
            offsets[row],
            (-5 if is_right_half else 5, 0),
            textcoords="offset points",
            ha="right" if is_right_half else "left",
            va="center",
            size="x-small",
            color=style.DARK_GREY,
            in_layout=False,
        )
        labelled_rows.append(row)
        if len(labelled_rows) == _MAX_ID_LABELS:
            return


def subsample_rows(table: pd.DataFrame, max_count: int) -> pd.DataFrame:
    """Return at most ``max_count`` evenly spaced rows."""
    return table.iloc[:: max(1, math.ceil(len(table) / max_count))]


def build_spectra_charts(
    X: pd.DataFrame,
    total_count: int,
    axis_unit: str | None,
    signal: str | None,
    step_lists: Sequence[Sequence[Transformer]],
) -> list[Chart]:
    """Chart a sample of the spectra as read, and after each distinct list of fitted steps."""
    sample = subsample_rows(X, MAX_SPECTRA)

    def draw(steps: Sequence[Transformer], ax: Axes) -> None:
        curves = subsample_rows(apply_steps(steps, sample).T, _MAX_COLUMNS).T
        y_label = "Preprocessed" if steps else (signal or "signal").capitalize()
        plot.spectra(curves, unit=axis_unit, ax=ax).set_ylabel(style.escape_label(y_label))

    steps_by_recipe: Mapping[str, Sequence[Transformer]] = {
        describe_steps(steps): steps for steps in step_lists if steps
    }
    subject = "The spectra"
    if len(sample) < total_count:
        subject = f"{len(sample)} of the {total_count:,} spectra"
    charts = [Chart(f"{subject}, as read.", partial(draw, []), is_full_width=not steps_by_recipe)]
    for recipe, steps in list(steps_by_recipe.items())[:_MAX_RECIPES]:
        charts.append(Chart(f"The same spectra after {recipe}.", partial(draw, steps)))
    return charts


def build_regression_charts(
    measured: pd.Series, predicted: TableLike, roles: LabelArray | None = None
) -> list[Chart]:
    """Chart measured against predicted values, and the residuals."""
    arguments = (measured, np.asarray(predicted), roles)
    return [
        Chart(
            f"{measured.name}: measured against predicted, with the identity line.",
            style_by_role(plot.measured_predicted, *arguments),
        ),
        Chart(f"{measured.name}: residuals.", style_by_role(plot.residuals, *arguments)),
    ]


def build_confusion_chart(measured: pd.Series, predicted: TableLike) -> Chart:
    has_many_classes = measured.nunique() > _MAX_CLASSES_AT_HALF_WIDTH
    return Chart(
        f"{measured.name}: confusion matrix, with the true classes as rows.",
        partial(plot.confusion, measured, np.asarray(predicted)),
        is_full_width=has_many_classes,
        is_square=has_many_classes,
    )
