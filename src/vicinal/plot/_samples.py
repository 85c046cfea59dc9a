"""Plots of samples in score space: scores and neighbourhoods."""

import math
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from sklearn.base import BaseEstimator
lazy from matplotlib.axes import Axes

from vicinal._core.types import FloatArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.linear.protocols import LatentModel
from vicinal.neighbors import Dissimilarity, Neighborhoods, SpectralNeighbors
from vicinal.plot import _style as style
from vicinal.plot._estimators import unwrap_model
from vicinal.plot._scatter import align_labels, get_row_ids, scatter_by_label, scatter_samples

_MAX_HISTOGRAM_BINS = 40


@runtime_checkable
class _HasExplainedVariance(Protocol):
    explained_variance_ratio_: FloatArray | None


def _compute_score_pair(
    model: BaseEstimator | None, X: TableLike, components: Sequence[int]
) -> tuple[FloatArray, FloatArray]:
    """Return two columns of scores. If the model has one component, the second is 0."""
    values = np.asarray(X if model is None else model.transform(X), dtype=float)
    if values.shape[1] == 1:
        values = np.pad(values, ((0, 0), (0, 1)))
    if len(components) != 2 or not all(0 <= index < values.shape[1] for index in components):
        raise InvalidParameterError(
            f"components={components}, but it must be two indices from 0 to {values.shape[1] - 1}."
        )
    return values[:, components[0]], values[:, components[1]]


def _prepare_score_axes(
    ax: Axes | None, model: BaseEstimator | None, components: Sequence[int]
) -> Axes:
    model = None if model is None else unwrap_model(model)
    variance_ratios = None
    if isinstance(model, LatentModel):
        variance_ratios = model.x_explained_variance_ratio_
    elif isinstance(model, _HasExplainedVariance):
        variance_ratios = model.explained_variance_ratio_

    def format_label(index: int) -> str:
        if variance_ratios is None or index >= len(variance_ratios):
            return f"Component {index + 1}"
        return f"Component {index + 1} ({variance_ratios[index]:.1%})"

    ax = style.prepare_axes(ax, *map(format_label, components))
    ax.locator_params(axis="x", nbins=5)  # the scores of derivatives have long tick labels
    return ax


def scores(
    model: BaseEstimator | None,
    X: TableLike,
    labels: TableLike | None = None,
    *,
    components: Sequence[int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw two scores of each sample, coloured by class, set or value.

    Parameters
    ----------
    model : fitted transformer or None
        Any estimator whose ``transform`` returns scores, such as PLS or PCA. With None, X holds
        the scores.
    X : array or DataFrame of shape (samples, wavelengths)
    labels : array of shape (samples,), optional
        Text, or up to 12 distinct integers, gives a legend. Other numbers give a colour bar.
    components : pair of int, default=(0, 1)
        Zero-based indices.
    ax : Axes, optional
    """
    x, y = _compute_score_pair(model, X, components)
    ax = _prepare_score_axes(ax, model, components)
    scatter_by_label(ax, x, y, get_row_ids(X), align_labels(X, labels))
    style.add_legend(ax)
    return ax


def neighbors(
    search: SpectralNeighbors,
    X: TableLike,
    *,
    components: Sequence[int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw the library's scores, with the queries X and their neighbours marked.

    ``search`` is a fitted `SpectralNeighbors`. If its dissimilarity has no projection, the
    library's principal components are shown.
    """
    neighborhoods = search.search(X)
    projection = search.dissimilarity_
    if projection.scores_ is None:
        component_count = max(2, max(components) + 1)
        projection = Dissimilarity(projection="pca", n_components=component_count)
        projection.fit(search.library_)
        projection.wavelengths_ = search.wavelengths_

    x, y = _compute_score_pair(projection, search.library_, components)
    ax = _prepare_score_axes(ax, projection, components)
    is_neighbor = np.isin(np.arange(len(x)), neighborhoods.union())
    for mask, label, color in (
        (~is_neighbor, "Library", style.GREY),
        (is_neighbor, "Neighbours", style.BLUE),
    ):
        scatter_samples(
            ax, x[mask], y[mask], search.ids_[mask], total_count=len(x), color=color, label=label
        )
    x, y = _compute_score_pair(projection, X, components)
    scatter_samples(
        ax, x, y, neighborhoods.query_ids, color=style.RED, marker="^", s=42, label="Queries"
    )
    style.add_legend(ax)
    return ax


def neighborhood_sizes(found: Neighborhoods, *, ax: Axes | None = None) -> Axes:
    """Draw histograms of the number of neighbours kept, and of the number within the radius."""
    ax = style.prepare_count_axes(ax, "Neighbours", "Queries")
    style.use_integer_ticks(ax.yaxis)
    low = min(found.n_kept.min(), found.n_within.min())
    high = max(found.n_kept.max(), found.n_within.max())
    bin_width = math.ceil((high - low + 1) / _MAX_HISTOGRAM_BINS)
    edges = (np.arange(low - bin_width, high + 2 * bin_width + 1, bin_width) - 0.5).tolist()
    ax.hist(found.n_kept, edges, color=style.BLUE, rwidth=0.9, label="Kept")
    if not np.array_equal(found.n_kept, found.n_within):
        ax.hist(found.n_within, edges, color=style.RED, histtype="step", label="Within the radius")
        style.add_legend(ax)
    return ax
