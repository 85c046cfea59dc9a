"""Plots against wavelength."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
lazy from matplotlib.axes import Axes
lazy from matplotlib.cm import ScalarMappable
lazy from matplotlib.colors import Normalize

from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.io import Spectra
from vicinal.linear.protocols import LatentModel, LinearPredictor
from vicinal.plot import _style as style
from vicinal.plot._estimators import get_output_names, require_global_model
from vicinal.plot._scatter import align_labels, format_colorbar_label, group_by_label, is_continuous
from vicinal.plot._spectral_axis import SpectralAxis, break_curves_at_gaps, get_spectral_axis

_DEFAULT_LOADING_COUNT = 3


def spectra(
    X: Spectra | TableLike,
    labels: TableLike | str | None = None,
    *,
    most: int = 200,
    unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw spectra, coloured by class, set or value.

    Parameters
    ----------
    X : Spectra, or array or DataFrame of shape (samples, wavelengths)
    labels : array of shape (samples,), optional
        The class or set of each row, or a number to show on a colour bar. With `Spectra`, also
        the name of a column.
    most : int, default=200
        The maximum number of spectra, sampled evenly from the rows of each label.
    unit : {"nm", "cm-1"}, optional
        For the axis label. The default is the unit of the `Spectra`.
    ax : Axes, optional
    """
    y_label = "Signal"
    if isinstance(X, Spectra):
        if isinstance(labels, str):
            labels = X.meta[X.column(labels)]
        unit = unit or X.axis_unit
        y_label = (X.signal or y_label).capitalize()
        X = X.X
    frame = pd.DataFrame(X)
    axis = get_spectral_axis(frame, unit)
    ax = style.prepare_axes(ax, axis.label, y_label)
    alpha = float(np.clip(3 / np.sqrt(min(most, len(frame))), 0.2, 1))
    row_labels = align_labels(X, labels)

    if row_labels is not None and is_continuous(row_labels):
        rows = _subsample_rows(np.arange(len(frame)), most)
        x, curves = break_curves_at_gaps(axis.values, frame.iloc[rows].to_numpy(float))
        values = row_labels.to_numpy(float, na_value=np.nan)
        mappable = ScalarMappable(Normalize(np.nanmin(values), np.nanmax(values)))
        for curve, value in zip(curves, values[rows], strict=True):
            color = style.GREY if np.isnan(value) else mappable.to_rgba(value)
            ax.plot(x, curve, color=color, linewidth=0.6, alpha=max(alpha, 0.6))
        ax.figure.colorbar(mappable, ax=ax, label=format_colorbar_label(row_labels))
    else:
        groups = group_by_label(row_labels, len(frame))
        for index, (legend_label, mask) in enumerate(groups):
            rows = _subsample_rows(np.flatnonzero(mask), max(1, most // len(groups)))
            x, curves = break_curves_at_gaps(axis.values, frame.iloc[rows].to_numpy(float))
            lines = ax.plot(x, curves.T, color=style.get_color(index), linewidth=0.6, alpha=alpha)
            lines[0].set_label(legend_label)
    ax.margins(x=0)
    style.add_legend(ax)
    return ax


def _subsample_rows(rows: IntArray, max_count: int) -> IntArray:
    return rows[:: math.ceil(len(rows) / max_count)]


def _draw_curves(
    ax: Axes | None, axis: SpectralAxis, curves: FloatArray, labels: Sequence[str], y_label: str
) -> Axes:
    ax = style.prepare_axes(ax, axis.label, y_label)
    x, curves = break_curves_at_gaps(axis.values, curves)
    for index, (curve, label) in enumerate(zip(curves, labels, strict=True)):
        ax.plot(x, curve, color=style.get_color(index), linewidth=1.1, label=label)
    ax.margins(x=0)
    if len(labels) > 1:
        style.add_legend(ax)
    return ax


def loadings(
    model: BaseEstimator,
    components: Sequence[int] | None = None,
    *,
    unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the X loadings of a fitted PLS or PCR model.

    ``components`` are zero-based indices; the default is the first three.
    """
    model = require_global_model(model, LatentModel, "x_loadings_")
    component_count = model.x_loadings_.shape[1]
    if components is None:
        components = range(min(_DEFAULT_LOADING_COUNT, component_count))
    indices = list(components)
    if not all(0 <= index < component_count for index in indices):
        raise InvalidParameterError(
            f"components={indices}, but the model has the indices 0 to {component_count - 1}."
        )
    labels = [f"Component {index + 1}" for index in indices]
    axis = get_spectral_axis(model, unit)
    ax = _draw_curves(ax, axis, model.x_loadings_.T[indices], labels, "Loading")
    style.add_reference_line(ax.axhline, 0, linestyle="-", color=style.GREY)
    return ax


def coefficients(
    model: BaseEstimator | pd.DataFrame,
    *,
    targets: Sequence[str] | None = None,
    unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the regression vector of each target, in the units of the model's input.

    ``model`` is a fitted linear model, or a DataFrame with one row of coefficients per curve, as
    in an `Explanation`. ``targets`` overrides the names of the curves.
    """
    names: Sequence[object] | None
    if isinstance(model, pd.DataFrame):
        names = model.index.tolist()
        curves = model.to_numpy(float)
    else:
        names = get_output_names(model)
        model = require_global_model(model, LinearPredictor, "coef_")
        curves = np.atleast_2d(model.coef_)
    if names is not None and len(names) != len(curves):
        names = None  # a binary classifier can have one curve for its two classes
    labels = style.format_target_labels(names if targets is None else targets, len(curves))
    ax = _draw_curves(ax, get_spectral_axis(model, unit), curves, labels, "Coefficient")
    style.add_reference_line(ax.axhline, 0, linestyle="-", color=style.GREY)
    return ax


def vip(model: BaseEstimator, *, unit: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the variable importance in projection, with a line at its root mean square, 1."""
    model = require_global_model(model, LatentModel, "vip_")
    ax = _draw_curves(ax, get_spectral_axis(model, unit), model.vip_[None], ["VIP"], "VIP")
    style.add_reference_line(ax.axhline, 1)
    ax.set_ylim(bottom=0)
    return ax
