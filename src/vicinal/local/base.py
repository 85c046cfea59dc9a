"""The base class of the local regressor and classifier: the library, the search and the weights."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from vicinal._core.checks import (
    check_count,
    check_library,
    check_number,
    check_queries,
    ensure_private_copy,
    get_sample_ids,
)
from vicinal._core.threads import apply_n_jobs
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal.linear.checks import check_sample_weight
from vicinal.linear.pls import build_pls_settings
from vicinal.local.driver import TrainingData, build_search_source, fit_local_models
from vicinal.local.plan import LocalFitPlan, LocalFits
from vicinal.neighbors import Dissimilarity, Neighborhoods, SpectralNeighbors
from vicinal.neighbors.dissimilarity import DEFAULT_COMPONENT_COUNT, set_default_columns
from vicinal.neighbors.search import NeighborhoodSize

_DEFAULT_NEIGHBOR_COUNT = 100


def check_bandwidth(bandwidth: float | None) -> None:
    if bandwidth is not None:
        check_number("bandwidth", bandwidth, exclude_low=True)


def store_parameters(estimator: BaseEstimator, arguments: dict[str, Any]) -> None:
    """Store a constructor's arguments, given as its ``locals()``, unchanged."""
    vars(estimator).update({name: value for name, value in arguments.items() if name != "self"})


class LocalModel(BaseEstimator):
    """Subclasses encode y as a matrix of targets, and turn local fits into predictions."""

    n_neighbors: int | str | None
    n_components: int
    dissimilarity: Dissimilarity | str | None
    bandwidth: float | None
    scale: bool | str
    radius: float | None
    min_neighbors: int
    include: TableLike | None
    exclude: TableLike | None
    include_ids: TableLike | None
    exclude_ids: TableLike | None
    cutoff: float
    weight_floor: float
    squared: bool
    algorithm: str
    n_jobs: int | None

    def _encode_targets(self, X: TableLike, y: TableLike) -> FloatArray:
        """Validate y, record its shape or classes, and return it as (samples, targets)."""
        raise NotImplementedError

    def _compute_predictions(self, fits: LocalFits) -> FloatArray:
        """Return predictions of shape (queries, sizes, bandwidths, 0..components, targets)."""
        raise NotImplementedError

    def _compute_projection_weights(self) -> FloatArray | None:
        """Return the row weights of the PLS projection of the dissimilarity."""
        return self.sample_weight_

    def fit(self, X: TableLike, y: TableLike, sample_weight: TableLike | None = None) -> Self:
        """Store and index the library. The local models are fitted when predicting.

        ``sample_weight`` multiplies a row's weight in each local fit, and weights the PLS
        projection of the dissimilarity. A row of weight 0 is treated as absent.
        """
        values = ensure_private_copy(check_library(self, X), X)
        Y = self._encode_targets(X, y)
        return self.fit_arrays(values, Y, get_sample_ids(X), check_sample_weight(X, sample_weight))

    def fit_arrays(
        self,
        X: FloatArray,
        Y: FloatArray,
        ids: LabelArray | None = None,
        sample_weight: FloatArray | None = None,
    ) -> Self:
        """`fit` on validated arrays, which are stored without a copy."""
        self._check_settings()
        set_default_columns(self, X)
        self.targets_ = Y
        self.sample_weight_ = sample_weight
        row_weights = self._compute_projection_weights()
        self.neighbors_ = self._build_search().fit_arrays(X, Y, ids, row_weights)
        return self

    def with_neighborhood(self, n_neighbors: int, bandwidth: float) -> Self:
        """Return the fitted model with another size and bandwidth. It shares the library."""
        model = copy(self).set_params(n_neighbors=n_neighbors, bandwidth=bandwidth)
        model.neighbors_ = copy(self.neighbors_).set_params(n_neighbors=n_neighbors)
        return model

    def _build_search(self) -> SpectralNeighbors:
        dissimilarity = self.dissimilarity
        if dissimilarity is None:
            dissimilarity = Dissimilarity(
                "mahalanobis",
                projection="pls",
                n_components=DEFAULT_COMPONENT_COUNT,
                scale=self.scale,
            )
        n_neighbors = self.n_neighbors
        if isinstance(n_neighbors, str) and n_neighbors == "auto" and self.radius is None:
            n_neighbors = _DEFAULT_NEIGHBOR_COUNT
        return SpectralNeighbors(
            dissimilarity,
            n_neighbors=n_neighbors,
            radius=self.radius,
            min_neighbors=self.min_neighbors,
            include=self.include,
            exclude=self.exclude,
            include_ids=self.include_ids,
            exclude_ids=self.exclude_ids,
            n_jobs=self.n_jobs,
        )

    def _check_settings(self) -> None:
        check_count("n_components", self.n_components, 0)
        check_count("min_neighbors", self.min_neighbors)
        check_bandwidth(self.bandwidth)
        check_number("cutoff", self.cutoff)
        check_number("weight_floor", self.weight_floor, 0, 1)
        build_pls_settings(self.scale, self.algorithm)

    def get_training_data(self) -> TrainingData:
        """Return the library in the form that the driver takes."""
        return TrainingData(self.neighbors_.library_, self.targets_, self.sample_weight_)

    def build_plan(self, sizes: Sequence[NeighborhoodSize] | None = None) -> LocalFitPlan:
        """Return the parameters in the form that the driver takes, by default with the own size."""
        if sizes is None:
            search = self.neighbors_
            sizes = [search.resolve_size(search.n_neighbors, search.radius)]
        return LocalFitPlan(
            sizes=sizes,
            bandwidths=[self.bandwidth],
            component_count=int(self.n_components),
            cutoff=float(self.cutoff),
            weight_floor=float(self.weight_floor),
            squared=bool(self.squared),
            settings=build_pls_settings(self.scale, self.algorithm),
        )

    @apply_n_jobs
    def _fit_queries(
        self,
        queries: FloatArray,
        plan: LocalFitPlan,
        postprocess: Callable[[LocalFits], FloatArray],
    ) -> FloatArray:
        source = build_search_source(self.neighbors_, queries, plan)
        return fit_local_models(self.get_training_data(), queries, source, plan, postprocess)

    def predict_with_plan(self, queries: FloatArray, plan: LocalFitPlan) -> FloatArray:
        """Predict validated spectra: (queries, sizes, bandwidths, 0..components, targets)."""
        return self._fit_queries(queries, plan, self._compute_predictions)

    def _predict_paths(self, X: TableLike) -> FloatArray:
        return self.predict_with_plan(check_queries(self, X), self.build_plan())[:, 0, 0]

    @apply_n_jobs
    def neighborhoods(self, X: TableLike) -> Neighborhoods:
        """Return the neighbours, distances and weights of each prediction."""
        queries = check_queries(self, X)
        neighborhoods = self.neighbors_.search(queries)
        plan = self.build_plan()
        weights = []
        for rows, distances in zip(neighborhoods.indices, neighborhoods.distances, strict=True):
            counts = np.array([[len(distances)]])
            query_weights = plan.compute_weights(distances[None], counts).ravel()
            if self.sample_weight_ is not None:
                query_weights *= self.sample_weight_[rows]
            weights.append(query_weights / query_weights.max())
        is_ragged = isinstance(neighborhoods.indices, list)
        return replace(
            neighborhoods,
            weights=weights if is_ragged else np.array(weights),
            query_ids=get_sample_ids(X),
        )
