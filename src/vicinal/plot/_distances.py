"""Plots of the distance within a model's components against the distance from them."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
lazy from matplotlib.axes import Axes
lazy from matplotlib.scale import SymmetricalLogScale
lazy from scipy import stats

from vicinal._core.types import FloatArray, TableLike
from vicinal.linear.protocols import DistanceModel, LatentModel
from vicinal.linear.simca import ClassLabel, SIMCAClassifier
from vicinal.plot import _style as style
from vicinal.plot._estimators import require_global_model, unwrap_model
from vicinal.plot._scatter import align_labels, get_row_ids, scatter_by_label

# An axis becomes logarithmic above this ratio, so that one outlier does not compress the rest.
_MAX_LINEAR_RATIO = 10
_CUTOFF_PROBABILITY = 0.99
_BOUNDARY_POINT_COUNT = 200


def distances(
    model: BaseEstimator | tuple[float, float],
    X: TableLike,
    labels: TableLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the influence plot: score distance against orthogonal distance, with their cut-offs.

    Parameters
    ----------
    model : fitted estimator, or a pair of cut-offs
        A `PCADistances`, or a PLS or PCR model, also at the end of a pipeline. With a pair, X
        holds the two distances.
    X : array or DataFrame of shape (samples, wavelengths)
    labels : array of shape (samples,), optional
    ax : Axes, optional

    Notes
    -----
    For PLS and PCR the distances are the square roots of Hotelling's T2 and of Q, and the cut-offs
    are 99 % quantiles. That of T2 assumes a chi-squared distribution. The model does not keep its
    training residuals, so that of Q is estimated from X, most of which should be ordinary spectra.
    """
    if not isinstance(model, BaseEstimator):
        values = np.asarray(X, dtype=float)
        cutoffs = model
    elif isinstance(detector := unwrap_model(model), DistanceModel):
        values = detector.distances(_preprocess_spectra(model, X))
        cutoffs = (detector.score_cutoff_, detector.orthogonal_cutoff_)
    else:
        latent_model = require_global_model(model, LatentModel, "hotelling_t2")
        values, cutoffs = _compute_latent_distances(latent_model, _preprocess_spectra(model, X))
    ax = style.prepare_axes(ax, "Score distance", "Orthogonal distance")
    scatter_by_label(ax, values[:, 0], values[:, 1], get_row_ids(X), align_labels(X, labels))
    style.add_reference_line(ax.axvline, cutoffs[0], label="Limits")
    style.add_reference_line(ax.axhline, cutoffs[1])
    _scale_distance_axes(ax, values, cutoffs)
    style.add_legend(ax)
    return ax


def _preprocess_spectra(model: BaseEstimator, X: TableLike) -> TableLike:
    """Apply the steps of a pipeline that precede its final estimator."""
    return model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X


def _compute_latent_distances(
    model: LatentModel, X: TableLike
) -> tuple[FloatArray, tuple[float, float]]:
    residuals = model.q_residuals(X)
    # The cube root of a scaled chi-squared variable is nearly normal (Wilson-Hilferty).
    roots = np.cbrt(residuals)
    spread = stats.median_abs_deviation(roots, scale="normal")
    residual_cutoff = (np.median(roots) + stats.norm.ppf(_CUTOFF_PROBABILITY) * spread) ** 3
    score_cutoff = stats.chi2.ppf(_CUTOFF_PROBABILITY, max(model.x_loadings_.shape[1], 1))
    values = np.sqrt(np.column_stack([model.hotelling_t2(X), residuals]))
    return values, (float(np.sqrt(score_cutoff)), float(np.sqrt(residual_cutoff)))


def _scale_distance_axes(ax: Axes, values: FloatArray, cutoffs: tuple[float, float]) -> None:
    maxima = np.max(values, axis=0, initial=0, where=np.isfinite(values))
    axes = {"x": ax.xaxis, "y": ax.yaxis}
    for (name, axis), cutoff, maximum in zip(axes.items(), cutoffs, maxima, strict=True):
        upper_limit = None
        if maximum > _MAX_LINEAR_RATIO * cutoff > 0:
            linear_range = 10 ** np.floor(np.log10(cutoff))
            scale = SymmetricalLogScale(axis, linthresh=linear_range, linscale=0.5)
            ax.set(**{f"{name}scale": scale})
            axis.set_major_formatter("{x:g}")
            upper_limit = 1.5 * maximum
        ax.set(**{f"{name}lim": (0, upper_limit)})


def acceptance(
    model: SIMCAClassifier | Pipeline,
    X: TableLike,
    class_label: ClassLabel,
    labels: TableLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the acceptance plot of one SIMCA class. The class accepts the shaded region.

    The axes are log(1 + h / h0) and log(1 + q / q0): the squared score distance and the squared
    orthogonal distance, each over its mean in the class.

    Parameters
    ----------
    model : fitted SIMCAClassifier, or a Pipeline that ends in one
    X : array or DataFrame of shape (samples, wavelengths)
    class_label : str or int
        One of ``classes_``.
    labels : array of shape (samples,), optional
        Such as the true classes. By default the points are coloured as accepted or rejected.
    ax : Axes, optional
    """
    classifier = require_global_model(model, SIMCAClassifier, "compute_acceptance")
    result = classifier.compute_acceptance(_preprocess_spectra(model, X), class_label)
    if labels is None:
        labels = np.where(result.is_accepted, "Accepted", "Rejected")

    ax = style.prepare_axes(ax, "log(1 + h / h₀)", "log(1 + q / q₀)")
    x = np.log1p(result.score_ratios)
    y = np.log1p(result.residual_ratios)
    scatter_by_label(ax, x, y, get_row_ids(X), align_labels(X, labels))
    fractions = np.linspace(0, 1, _BOUNDARY_POINT_COUNT)
    boundary_x = np.log1p(fractions * result.score_limit)
    boundary_y = np.log1p((1 - fractions) * result.residual_limit)
    ax.fill_between(boundary_x, boundary_y, color=style.GREEN, alpha=0.1, linewidth=0, zorder=0.5)
    boundary_label = f"Limit of {style.escape_legend_label(class_label)}"
    ax.plot(boundary_x, boundary_y, color=style.DARK_GREY, linewidth=1, label=boundary_label)
    ax.set(xlim=(0, None), ylim=(0, None))
    style.add_legend(ax)
    return ax
