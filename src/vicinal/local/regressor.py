"""Locally weighted PLS regression (kNN-LWPLSR) and its averaging variants."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from sklearn.utils import Tags

from vicinal._core.checks import check_choice, check_count, check_queries, check_targets
from vicinal._core.estimators import AlignedRegressorMixin
from vicinal._core.types import FloatArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.local.base import LocalModel, store_parameters
from vicinal.local.coefficients import append_intercepts
from vicinal.local.plan import EXACT_PRECISION, LocalFitPlan, LocalFits
from vicinal.neighbors import Dissimilarity
from vicinal.neighbors.search import NeighborhoodSize

# Relative to the largest one. A model that reproduces the query exactly would get infinite weight.
_MIN_NORM_PRODUCT = 1e-10


class LocalPLSRegressor(AlignedRegressorMixin, LocalModel):
    """For each query: find its neighbours, weight them, and fit a weighted PLS on their spectra.

    This is the kNN-LWPLSR of Lesnoff, Metz and Roger (2020). A neighbour at distance d has the
    weight exp(-d / (h s)), where s is 1.4826 times the MAD of the neighbours' distances.

    Parameters
    ----------
    n_neighbors : int, None or "auto", default="auto"
        ``"auto"`` is 100, or no limit with a radius. A smaller library gives all its rows.
    n_components : int, default=10
        Past a neighbourhood's numerical rank the prediction repeats. 0 gives the weighted mean of
        the neighbours.
    dissimilarity : Dissimilarity or str, optional
        By default, Mahalanobis on 15 global PLS scores.
    bandwidth : float or None, default=2.0
        h. Infinity gives equal weights to all but the outliers, and None to all.
    scale : bool or "x", default=False
        Divide X and Y (with ``"x"``, X alone) by their weighted standard deviations in each
        neighbourhood. The default dissimilarity is scaled too, but not one that you pass.
    radius, min_neighbors, include, exclude, include_ids, exclude_ids
        As in `SpectralNeighbors`, but at least 1 neighbour is kept.
    cutoff : float, default=4.0
        Neighbours beyond the median distance plus ``cutoff`` times s are outliers, of weight 0.
    weight_floor : float, default=1e-4
        The minimum weight, outliers included, when the largest is 1.
    squared : bool, default=False
        Compute the weights from squared distances.
    algorithm : {"kernel", "simpls", "modified"}, default="kernel"
        ``"modified"`` is the modified PLS of Shenk and Westerhaus.
    average : {None, "mean", "weighted"}, default=None
        Average the predictions from ``min_components`` to ``n_components``: unweighted, or with
        LOCAL's weights, 1 / (rms of the query's spectral residual x rms of the coefficients).
    min_components : int, default=1
    clip : bool, default=False
        Keep each prediction within the range of its neighbours' values.
    n_jobs : int, optional
        The number of threads; all cores by default.

    Attributes
    ----------
    neighbors_ : SpectralNeighbors
        The fitted search, which holds the library.

    Examples
    --------
    >>> X = np.linspace(0, 3, 200)[:, None]
    >>> model = LocalPLSRegressor(n_neighbors=10, n_components=1).fit(X, X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round(2).tolist()
    [4.0]
    """

    average: str | None
    min_components: int
    clip: bool

    def __init__(
        self,
        n_neighbors: int | str | None = "auto",
        n_components: int = 10,
        *,
        dissimilarity: Dissimilarity | str | None = None,
        bandwidth: float | None = 2.0,
        scale: bool | str = False,
        radius: float | None = None,
        min_neighbors: int = 1,
        include: TableLike | None = None,
        exclude: TableLike | None = None,
        include_ids: TableLike | None = None,
        exclude_ids: TableLike | None = None,
        cutoff: float = 4.0,
        weight_floor: float = 1e-4,
        squared: bool = False,
        algorithm: str = "kernel",
        average: str | None = None,
        min_components: int = 1,
        clip: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def _encode_targets(self, X: TableLike, y: TableLike) -> FloatArray:
        values = check_targets(X, y)
        self.target_shape_ = values.shape[1:]
        return values.reshape(len(values), -1).copy()

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("average", self.average, (None, "mean", "weighted"))
        # The model with 0 components has no coefficients, and so no weight in LOCAL's average.
        minimum = 1 if self.average == "weighted" else 0
        check_count("min_components", self.min_components, minimum)
        if self.average and self.min_components > self.n_components:
            raise InvalidParameterError(
                f"min_components={self.min_components} is above n_components={self.n_components}."
            )

    def build_plan(self, sizes: Sequence[NeighborhoodSize] | None = None) -> LocalFitPlan:
        return replace(super().build_plan(sizes), needs_norm_products=self.average == "weighted")

    def _compute_average_weights(self, fits: LocalFits) -> FloatArray:
        """Return the unnormalised weight of each component count from ``min_components`` on."""
        if self.average == "mean":
            return np.ones_like(fits.outputs.paths[..., self.min_components :, :])
        products = fits.outputs.norm_products
        minimum = _MIN_NORM_PRODUCT * products.max(axis=-2, keepdims=True)
        products = np.where(minimum > 0, np.maximum(products, minimum), 1.0)
        return 1 / products[..., self.min_components - 1 :, :]

    def _compute_predictions(self, fits: LocalFits) -> FloatArray:
        paths = fits.outputs.paths
        if self.average:
            paths = paths.copy()
            weights = self._compute_average_weights(fits)
            averaged = paths[..., self.min_components :, :]
            averaged[:] = (weights * averaged).cumsum(axis=-2) / weights.cumsum(axis=-2)
        if self.clip:
            values = self.targets_[fits.neighbors.indices]
            last_neighbors = np.arange(len(values))[:, None], fits.neighbors.counts - 1, None, None
            lower = np.minimum.accumulate(values, axis=1)[last_neighbors]
            upper = np.maximum.accumulate(values, axis=1)[last_neighbors]
            paths = paths.clip(lower, upper)
        return paths

    def predict_path(self, X: TableLike) -> FloatArray:
        """Return the prediction for each ``n_components`` from 0 up, from one fit per query.

        The shape is (queries, n_components + 1), with a last axis of targets if y was 2-D.
        """
        paths = self._predict_paths(X)
        return paths.reshape(*paths.shape[:2], *self.target_shape_)

    def predict(self, X: TableLike) -> FloatArray:
        """Return the predictions, of shape (queries,) or (queries, targets) as y was."""
        return self.predict_path(X)[:, -1].copy()

    def predict_grid(
        self,
        queries: FloatArray,
        sizes: Sequence[int],
        bandwidths: Sequence[float | None],
        *,
        precision: float = EXACT_PRECISION,
    ) -> FloatArray:
        """Predict validated spectra: (queries, sizes, bandwidths, 0..components, targets)."""
        plan = self.build_plan([NeighborhoodSize(size, None, 1) for size in sizes])
        plan = replace(plan, bandwidths=bandwidths, precision=precision)
        return self.predict_with_plan(queries, plan)

    def local_coefficients(self, X: TableLike) -> tuple[FloatArray, FloatArray]:
        """Return each query's own coefficients and intercept, in raw units and before clipping.

        The shapes are (queries[, targets], wavelengths) and (queries[, targets]).
        """
        queries = check_queries(self, X)
        coefficients, intercepts = self._fit_coefficients(queries, self._compute_mixing)
        shape = (len(queries), *self.target_shape_)
        return coefficients.reshape(*shape, -1), intercepts.reshape(shape)

    def compute_mixed_coefficients(
        self, queries: FloatArray, mixing: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the coefficients and intercepts of a weighted sum over component counts.

        ``mixing`` holds the weights, in the shape (0..components, targets).
        """
        model = copy(self).set_params(n_components=len(mixing) - 1)
        return model._fit_coefficients(queries, lambda fits: mixing)

    def _compute_mixing(self, fits: LocalFits) -> FloatArray:
        """Return the weight of each component count in the prediction, shaped like the paths."""
        mixing = np.zeros_like(fits.outputs.paths)
        if self.average:
            mixing[..., self.min_components :, :] = self._compute_average_weights(fits)
        else:
            mixing[..., -1, :] = 1.0
        return mixing / mixing.sum(axis=-2, keepdims=True)

    def _fit_coefficients(
        self, queries: FloatArray, compute_mixing: Callable[[LocalFits], FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        def mix_coefficients(fits: LocalFits) -> FloatArray:
            mixing = compute_mixing(fits)
            predictions = (mixing * fits.outputs.paths).sum(axis=-2)
            coefficients = np.einsum("...at,...atj->...tj", mixing, fits.outputs.coefficients)
            return append_intercepts(coefficients, predictions, queries[fits.query_slice])

        plan = replace(self.build_plan(), precision=EXACT_PRECISION, needs_coefficients=True)
        mixed = self._fit_queries(queries, plan, mix_coefficients)[:, 0, 0]
        return mixed[..., :-1], mixed[..., -1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
