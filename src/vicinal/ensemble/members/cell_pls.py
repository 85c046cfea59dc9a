"""Local PLS fitted ahead of time as an ensemble member.

The library is divided into cells of at least five samples. A weighted PLS model is fitted on the
neighbours of each cell's centre, and a query blends the models of its nearest centres.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import ClassVar, NamedTuple, Self

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.pls import fit_pls
from vicinal.ensemble.members.component_ranges import (
    LOCAL_COMPONENT_RANGES,
    build_averaging_matrix,
    describe_components,
    describe_neighborhoods,
)
from vicinal.ensemble.members.protocol import Member, NeighborWeights, TrainingSet
from vicinal.ensemble.neighbors import (
    build_weight_matrix,
    compute_shepard_weights,
    find_nearest,
)
from vicinal.ensemble.projection import Projection
from vicinal.ensemble.views import View, ViewCache
from vicinal.local.coefficients import fit_coefficient_paths
from vicinal.local.plan import LocalFitPlan
from vicinal.neighbors.dissimilarity import compute_inverse_deviations, project
from vicinal.neighbors.index import PointIndex
from vicinal.neighbors.microaggregation import MIN_CLUSTER_SIZE, average_clusters, cluster_samples

# The nearest centres of a query. The last of them has weight 0.
BLENDED_CENTER_COUNT = 4
CELL_BANDWIDTHS = (0.5, 2.0)

_SCORE_COUNT = 48
# Cells are formed on the leading coordinates, with these factors. Standardised PLS scores have
# equal variances, so without the factors rounding would decide the direction of the first split.
_CLUSTERING_SCALES = 0.95 ** np.arange(8)
# The number of cells is at most this, or one per so many rows of a larger library.
_MAX_CELL_COUNT = 400
_LARGE_LIBRARY_ROWS_PER_CELL = 50
_CELL_BLOCK_SIZE = 64


class LocalSetting(NamedTuple):
    """The hyperparameters of one candidate."""

    neighbor_count: int
    bandwidth: float
    component_range: tuple[int, int]


def build_local_settings(
    neighbor_counts: tuple[int, ...], bandwidths: tuple[float, ...]
) -> tuple[LocalSetting, ...]:
    """Return every combination of these values with the usual ranges of component counts."""
    combinations = product(neighbor_counts, bandwidths, LOCAL_COMPONENT_RANGES)
    return tuple(LocalSetting(*values) for values in combinations)


@dataclass(frozen=True, eq=False)
class CellModels:
    """Linear models on principal scores, one per cell and candidate."""

    projection: Projection
    distance_axes: FloatArray  # distances are Euclidean on ``scores @ distance_axes.T``
    centers: FloatArray  # (cells, distance axes)
    coefficients: FloatArray  # (cells, candidates, targets, scores + 1), with the intercept last

    @cached_property
    def _index(self) -> PointIndex:
        return PointIndex(self.centers)

    def embed_scores(self, scores: FloatArray) -> FloatArray:
        return project(scores, None, self.distance_axes)

    def find_cells(self, scores: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the indices of each query's nearest cells, and their weights, which sum to 1."""
        points = self.embed_scores(scores)
        indices, distances = find_nearest(self._index, points, BLENDED_CENTER_COUNT)
        weights = compute_shepard_weights(distances)
        return indices, weights / weights.sum(axis=1, keepdims=True)

    def blend_coefficients(self, scores: FloatArray) -> FloatArray:
        """Return each query's coefficients: (queries, candidates, targets, scores + 1)."""
        indices, weights = self.find_cells(scores)
        blended = np.zeros((len(scores), *self.coefficients.shape[1:]))
        for cells, cell_weights in zip(indices.T, weights.T, strict=True):
            terms = self.coefficients[cells]
            terms *= cell_weights[:, None, None, None]
            blended += terms
        return blended


@dataclass(frozen=True, eq=False)
class CellPLSMember(Member):
    """Blended local PLS models, with a candidate per `LocalSetting`."""

    model_name: ClassVar[str] = "local PLS"

    views: tuple[View, ...]
    score_count: int  # the distance is Mahalanobis on this many PLS scores, or Euclidean if 0
    settings: tuple[LocalSetting, ...]
    scale: bool = False
    is_compact: bool = False  # treat each group as one sample, so that no cell reveals one
    models: CellModels | None = None

    def fit(self, training: TrainingSet) -> Self:
        projection, scores = training.spectra.fit_principal_scores(
            self.views[0], self.scale, _SCORE_COUNT
        )
        scores = np.ascontiguousarray(scores)
        distance_axes = self._fit_distance_axes(scores, training.Y)
        points = scores @ distance_axes.T
        row_count = len(points)
        sample_codes = training.group_codes if self.is_compact else np.arange(row_count)
        leading = points[:, : len(_CLUSTERING_SCALES)]
        cell_codes = cluster_samples(
            leading * _CLUSTERING_SCALES[: leading.shape[1]],
            sample_codes,
            max_cluster_count=max(_MAX_CELL_COUNT, row_count // _LARGE_LIBRARY_ROWS_PER_CELL),
        )
        centers = average_clusters(points, cell_codes, sample_codes)
        # The largest groups together bound the rows that it takes to cover enough samples.
        group_sizes = np.sort(np.bincount(sample_codes))
        min_count = int(group_sizes[1 - MIN_CLUSTER_SIZE :].sum()) + 1
        coefficients = self._fit_coefficients(scores, training.Y, points, centers, min_count)
        return replace(self, models=CellModels(projection, distance_axes, centers, coefficients))

    def _fit_distance_axes(self, scores: FloatArray, Y: FloatArray) -> FloatArray:
        if not self.score_count:
            return np.eye(scores.shape[1])
        rotations = fit_pls(scores, Y, None, self.score_count).rotations[0]
        return rotations * compute_inverse_deviations(scores @ rotations.T)[:, None]

    def _find_neighbors(
        self, points: FloatArray, centers: FloatArray, neighbor_count: int
    ) -> tuple[IntArray, FloatArray]:
        indices, distances = find_nearest(PointIndex(points), centers, neighbor_count)
        # After SNV, the squared Euclidean distance is the correlation dissimilarity.
        return indices, distances if self.score_count else distances**2

    def _fit_coefficients(
        self,
        scores: FloatArray,
        Y: FloatArray,
        points: FloatArray,
        centers: FloatArray,
        min_neighbor_count: int,
    ) -> FloatArray:
        neighbor_counts, bandwidths, ranges = zip(*self.settings, strict=True)
        clipped_counts = np.minimum(np.maximum(neighbor_counts, min_neighbor_count), len(points))
        sizes, size_indices = np.unique(clipped_counts, return_inverse=True)
        unique_bandwidths, bandwidth_indices = np.unique(bandwidths, return_inverse=True)
        averaging = build_averaging_matrix(ranges)
        indices, distances = self._find_neighbors(points, centers, int(sizes[-1]))
        coefficients = np.empty((len(centers), len(ranges), Y.shape[1], scores.shape[1] + 1))
        for first in range(0, len(centers), _CELL_BLOCK_SIZE):
            block = slice(first, first + _CELL_BLOCK_SIZE)
            paths = fit_coefficient_paths(
                scores,
                Y,
                indices[block],
                distances[block],
                tuple(sizes),
                tuple(unique_bandwidths),
                averaging.shape[1] - 1,
            )
            means = averaging @ paths.reshape(*paths.shape[:4], -1)
            selected = means[:, size_indices, bandwidth_indices, np.arange(len(ranges))]
            coefficients[block] = selected.reshape(coefficients[block].shape)
        return coefficients

    def predict(self, queries: ViewCache) -> FloatArray:
        assert self.models is not None
        scores = queries.project(self.views, [self.models.projection])
        coefficients = self.models.blend_coefficients(scores)
        return np.einsum("qcts,qs->qct", coefficients[..., :-1], scores) + coefficients[..., -1]

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        selected = np.flatnonzero(weights)
        return replace(self, settings=tuple(self.settings[index] for index in selected)), selected

    def make_compact(self) -> Self:
        return replace(self, is_compact=True)

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        assert self.models is not None
        scores = queries.project(self.views, [self.models.projection])
        coefficients = weights @ self.models.blend_coefficients(scores)[:, :, 0, :-1]
        return [coefficients @ self.models.projection.axes]

    def compute_neighbor_weights(
        self, library: ViewCache, queries: ViewCache, weights: FloatArray
    ) -> list[NeighborWeights]:
        """The row weights of the cells' fits, blended as their predictions are."""
        assert self.models is not None
        projections = [self.models.projection]
        points = self.models.embed_scores(library.project(self.views, projections))
        query_scores = queries.project(self.views, projections)
        counts = np.minimum([setting.neighbor_count for setting in self.settings], len(points))
        indices, distances = self._find_neighbors(points, self.models.centers, int(counts.max()))
        fit_weights = np.zeros_like(distances)
        for weight, count, setting in zip(weights, counts, self.settings, strict=True):
            plan = LocalFitPlan([], [setting.bandwidth], 0)
            cell_counts = np.full((len(indices), 1), count)
            fit_weights += weight * plan.compute_weights(distances, cell_counts)[:, 0, 0]
        cell_weights = build_weight_matrix(*self.models.find_cells(query_scores), len(indices))
        matrix = cell_weights @ build_weight_matrix(indices, fit_weights, len(points))
        query_points = self.models.embed_scores(query_scores)
        return [NeighborWeights.from_points(weights.sum(), matrix, points, query_points)]

    def describe_settings(self) -> str:
        neighbor_counts, bandwidths, ranges = zip(*self.settings, strict=True)
        distance = f"{self.score_count} PLS scores" if self.score_count else "Euclidean distance"
        neighborhoods = describe_neighborhoods(distance, neighbor_counts, bandwidths)
        return f"{neighborhoods}, {describe_components(ranges, self.scale)}"

    def estimate_bytes_per_row(self) -> int:
        # Only a few of the candidates are kept.
        return 8 * _SCORE_COUNT * len(LOCAL_COMPONENT_RANGES) // _LARGE_LIBRARY_ROWS_PER_CELL
