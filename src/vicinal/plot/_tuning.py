"""Plots of validation errors against hyperparameters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
lazy from matplotlib.axes import Axes

from vicinal.exceptions import InvalidParameterError
from vicinal.neighbors import Dissimilarity
from vicinal.plot import _style as style
from vicinal.plot._estimators import get_output_names
from vicinal.validation.refitting import get_final_step

_MAX_BACKGROUND_CURVES = 100
_LEGEND_PREFIXES = {"n_neighbors": "k = ", "bandwidth": "h = ", "radius": "r = "}


def error_curve(
    model: BaseEstimator | pd.DataFrame,
    *,
    targets: Sequence[str] | None = None,
    n_components: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training and the cross-validated error against the number of components.

    Parameters
    ----------
    model : fitted estimator or DataFrame
        A `PLSRegressorCV`, `PCRegressorCV`, `RobustPLSRegressorCV` or `PLSClassifierCV`, or its
        ``cv_results_``. Each target has its own colour.
    targets : list of str, optional
        The names of the targets. The default is the columns of the ``y`` that was fitted.
    n_components : int, optional
        The count to mark. The default is the one that the estimator chose.
    ax : Axes, optional
    """
    names: Sequence[object] | None = targets
    if isinstance(model, pd.DataFrame):
        results = model
    else:
        model = get_final_step(model)
        results = model.cv_results_ | {"rmsecv": model.rmsecv_, "rmsec": model.rmsec_}
        if n_components is None:
            n_components = model.n_components_
        if targets is None and "cv_error_rate" not in results:
            names = get_output_names(model)

    if "cv_error_rate" in results:
        ax = style.prepare_count_axes(ax, "Components", "Error rate")
        keys = ("cv_error_rate", "training_error_rate")
    else:
        ax = style.prepare_count_axes(ax, "Components", "RMSE")
        keys = ("rmsecv", "rmsec")
    validation_curves, training_curves = (np.atleast_2d(np.asarray(results[key]).T) for key in keys)
    labels = style.format_target_labels(names, len(validation_curves))
    if len(labels) == 1:
        labels = ["Cross-validation"]
    for index, label in enumerate(labels):
        color = style.get_color(index)
        ax.plot(validation_curves[index], color=color, label=label, **style.CURVE_STYLE)
        ax.plot(training_curves[index], color=color, linestyle=":", linewidth=1.2)
    ax.plot([], [], color=style.DARK_GREY, linestyle=":", linewidth=1.2, label="Training")
    if n_components is not None:
        style.add_reference_line(ax.axvline, n_components, label=f"Chosen: {n_components}")
    ax.set_ylim(bottom=0)
    style.add_legend(ax)
    return ax


def tuning_grid(
    model: BaseEstimator | pd.DataFrame, by: str = "n_neighbors", *, ax: Axes | None = None
) -> Axes:
    """Draw a local model's validation error against components, one curve per value of ``by``.

    ``model`` is a fitted `LocalPLSRegressorCV` or `LocalPLSClassifierCV`, or its
    ``cv_results_`` as a DataFrame. ``by`` is "n_neighbors", "bandwidth", "dissimilarity" or
    "radius". A coloured curve is the minimum over the other hyperparameters; the grey curves
    are all points of the grid.
    """
    results = model if isinstance(model, pd.DataFrame) else get_final_step(model).cv_results_
    parameters = [key.removeprefix("param_") for key in results if key.startswith("param_")]
    parameters.remove("n_components")
    if by not in parameters:
        raise InvalidParameterError(
            f"by={by!r}, but the grid has {', '.join(map(repr, parameters))}."
        )
    is_regression = "rmse" in results
    grid = pd.DataFrame(
        {name: map(_format_parameter, results[f"param_{name}"]) for name in parameters}
    )
    grid["n_components"] = np.asarray(results["param_n_components"])
    grid["error"] = np.asarray(results["rmse" if is_regression else "error_rate"])
    curves = grid.pivot_table("error", parameters, "n_components", sort=False)
    minimum_curves = curves.groupby(level=by, sort=False).min()
    tie_breaker = results.get("brier", grid["error"])
    best = grid.iloc[np.lexsort((tie_breaker, grid["error"]))[0]]

    y_label = "RMSE in validation" if is_regression else "Error rate in validation"
    ax = style.prepare_count_axes(ax, "Components", y_label)
    background_curves = curves.iloc[:: 1 + len(curves) // _MAX_BACKGROUND_CURVES]
    ax.plot(curves.columns, background_curves.T, color=style.GREY, linewidth=0.5, alpha=0.5)
    for index, (value, curve) in enumerate(minimum_curves.iterrows()):
        label = f"{_LEGEND_PREFIXES.get(by, '')}{value}"
        ax.plot(curve, color=style.get_color(index), label=label, **style.CURVE_STYLE)
    style.mark_chosen_point(ax, best["n_components"], best["error"])
    _zoom_to_minima(ax, minimum_curves, best["error"])
    style.add_legend(ax)
    return ax


def _zoom_to_minima(ax: Axes, curves: pd.DataFrame, best_error: float) -> None:
    """Clip the y axis: small neighbourhoods with many components have very large errors."""
    largest_minimum = curves.min(axis=1).max()
    top = max(min(curves.max(axis=None), 4 * best_error), 1.1 * largest_minimum)
    if top > best_error:
        ax.set_ylim(max(0, best_error - 0.15 * (top - best_error)), 1.03 * top)


def _format_parameter(value: object) -> str:
    if isinstance(value, Dissimilarity):
        non_default = value.get_params().items() - Dissimilarity(value.metric).get_params().items()
        parts = [name if setting is True else str(setting) for name, setting in sorted(non_default)]
        return " ".join([value.metric, *parts])
    if value is None:
        return "default"
    return f"{value:g}" if isinstance(value, float) else str(value)


def member_weights(weights: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw the weight of each member of an ensemble. The index names the members."""
    ax = style.prepare_axes(ax, "Weight", "")
    rows = np.arange(len(weights))
    ax.barh(rows, weights, color=style.BLUE, height=0.7)
    ax.set_yticks(rows, [style.escape_label(name) for name in weights.index], fontsize="small")
    ax.invert_yaxis()
    return ax


def opc_curve(dissimilarity: Dissimilarity, *, ax: Axes | None = None) -> Axes:
    """Draw the RMS difference in y between nearest neighbours against the number of scores."""
    curve = dissimilarity.opc_rmsd_
    if curve is None:
        raise InvalidParameterError("dissimilarity was not fitted with n_components='opc'.")
    ax = style.prepare_count_axes(ax, "Components", "RMSD between nearest neighbours")
    ax.plot(np.arange(1, len(curve) + 1), curve, color=style.BLUE, **style.CURVE_STYLE)
    style.mark_chosen_point(ax, int(curve.argmin()) + 1, curve.min())
    style.add_legend(ax)
    return ax
