"""Exact local PLS as an ensemble member: one weighted fit per query.

Only calibrations that were saved by version 0.1 have it, for prediction and for updates.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.members.component_ranges import (
    LOCAL_COMPONENT_RANGES,
    ComponentRanges,
    build_averaging_matrix,
    describe_components,
    describe_neighborhoods,
    get_max_component_count,
)
from vicinal.ensemble.members.protocol import Member, NeighborWeights, TrainingSet
from vicinal.ensemble.neighbors import build_weight_matrix
from vicinal.ensemble.views import View, ViewCache
from vicinal.local import LocalPLSRegressor
from vicinal.local.plan import EXACT_PRECISION
from vicinal.neighbors import Dissimilarity

_BANDWIDTHS = (0.5, 1.0, 2.0, 4.0, np.inf)
# Held-out predictions only rank candidates, so float32 may err by about 1e-4 of the target's SD.
_HELD_OUT_PRECISION = 1e5


@dataclass(frozen=True, eq=False)
class LocalPLSMember(Member):
    """Local PLS from one search: a candidate per neighbour count, bandwidth and component range."""

    model_name: ClassVar[str] = "local PLS"

    views: tuple[View, ...]
    score_count: int  # the distance is Mahalanobis on this many PLS scores, or correlation if 0
    neighbor_counts: tuple[int, ...]
    scale: bool = False
    bandwidths: tuple[float, ...] = _BANDWIDTHS
    component_ranges: ComponentRanges = LOCAL_COMPONENT_RANGES
    model: LocalPLSRegressor | None = None

    def fit(self, training: TrainingSet) -> Self:
        scale: bool | str = "x" if self.scale else False
        dissimilarity = Dissimilarity("correlation")
        if self.score_count:
            dissimilarity = Dissimilarity(
                "mahalanobis", projection="pls", n_components=self.score_count, scale=scale
            )
        model = LocalPLSRegressor(
            max(self.neighbor_counts),
            get_max_component_count(self.component_ranges),
            dissimilarity=dissimilarity,
            scale=scale,
        )
        model.fit_arrays(training.spectra.transform(self.views[0]), training.Y)
        return replace(self, model=model)

    def predict(self, queries: ViewCache) -> FloatArray:
        return self._predict_grid(queries, EXACT_PRECISION)

    def predict_held_out(self, training: TrainingSet, queries: ViewCache) -> FloatArray:
        return self.fit(training)._predict_grid(queries, _HELD_OUT_PRECISION)

    def _predict_grid(self, queries: ViewCache, precision: float) -> FloatArray:
        assert self.model is not None
        X = queries.transform(self.views[0])
        paths = self.model.predict_grid(
            X, self.neighbor_counts, self.bandwidths, precision=precision
        )
        means = build_averaging_matrix(self.component_ranges) @ paths
        return means.reshape(len(queries), -1, paths.shape[-1])

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        """The candidates form a grid, so the smallest grid that covers the weights is kept."""
        shape = len(self.neighbor_counts), len(self.bandwidths), len(self.component_ranges)
        counts, bandwidths, ranges = map(np.unique, np.nonzero(weights.reshape(shape)))
        selected = np.arange(len(weights)).reshape(shape)[np.ix_(counts, bandwidths, ranges)]
        member = replace(
            self,
            neighbor_counts=tuple(self.neighbor_counts[index] for index in counts),
            bandwidths=tuple(self.bandwidths[index] for index in bandwidths),
            component_ranges=tuple(self.component_ranges[index] for index in ranges),
        )
        return member, selected.ravel()

    def _split_models(self, weights: FloatArray) -> list[tuple[LocalPLSRegressor, FloatArray]]:
        """Return a model per neighbour count and bandwidth, with its weight per component count."""
        assert self.model is not None
        grid = weights.reshape(len(self.neighbor_counts), len(self.bandwidths), -1)
        grid = grid @ build_averaging_matrix(self.component_ranges)
        return [
            (self.model.with_neighborhood(self.neighbor_counts[k], self.bandwidths[h]), grid[k, h])
            for k, h in np.argwhere(grid.sum(axis=2) > 0)
        ]

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        X = queries.transform(self.views[0])
        gradients = np.zeros_like(X)
        for model, count_weights in self._split_models(weights):
            coefficients, _ = model.compute_mixed_coefficients(X, count_weights[:, None])
            gradients += coefficients[:, 0]
        return [gradients]

    def compute_neighbor_weights(
        self, library: ViewCache, queries: ViewCache, weights: FloatArray
    ) -> list[NeighborWeights]:
        X = queries.transform(self.views[0])
        return [
            compute_model_neighbor_weights(model, X, float(count_weights.sum()))
            for model, count_weights in self._split_models(weights)
        ]

    def describe_settings(self) -> str:
        distance = f"{self.score_count} PLS scores" if self.score_count else "correlation"
        neighborhoods = describe_neighborhoods(distance, self.neighbor_counts, self.bandwidths)
        return f"{neighborhoods}, {describe_components(self.component_ranges, self.scale)}"

    def estimate_bytes_per_row(self) -> int:
        # The view in float64, and the search's points in float64 and float32.
        column_count = self.views[0].output_count
        if self.score_count:
            return 8 * column_count + 20 * self.score_count
        return 20 * column_count


def compute_model_neighbor_weights(
    model: LocalPLSRegressor, X: FloatArray, weight: float
) -> NeighborWeights:
    """Return the row weights of a fitted local model for the queries X."""
    search = model.neighbors_
    neighborhoods = model.neighborhoods(X)

    def compute_distances(query: int, rows: IntArray) -> FloatArray:
        return search.dissimilarity_.pairwise(X[query : query + 1], search.library_[rows])[0]

    indices = np.asarray(neighborhoods.indices)
    row_weights = np.asarray(neighborhoods.weights)
    matrix = build_weight_matrix(indices, row_weights, len(search.library_))
    return NeighborWeights(weight, matrix, compute_distances)
