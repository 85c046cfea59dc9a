"""The interface between the ensemble and its members."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol, Self, SupportsFloat, runtime_checkable

import numpy as np
from scipy.sparse import csr_array

from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.neighbors import build_weight_matrix, compute_shepard_weights, find_nearest
from vicinal.ensemble.views import View, ViewCache
from vicinal.neighbors.index import PointIndex

_LISTED_NEIGHBOR_COUNT = 30


class TrainingSet(NamedTuple):
    """The rows that a member is fitted on."""

    spectra: ViewCache
    Y: FloatArray  # (rows, targets): one column of reference values, or class indicators
    seed: int
    group_codes: IntArray  # (rows,): equal for replicates, and for the rows of one group


class Member(Protocol):
    """One model type on one or more views. One fit yields one or more candidates.

    A member is immutable: `fit` and `select_candidates` return new instances. Predictions have the
    shape (queries, candidates, targets).
    """

    model_name: ClassVar[str]
    views: tuple[View, ...]

    def fit(self, training: TrainingSet) -> Self:
        """Return a fitted member with the same hyperparameters."""

    def predict(self, queries: ViewCache) -> FloatArray:
        """Return each candidate's predictions."""

    def predict_held_out(self, training: TrainingSet, queries: ViewCache) -> FloatArray:
        """Return ``fit(training).predict(queries)``, by a cheaper computation if there is one."""
        return self.fit(training).predict(queries)

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        """Return a member with at least the candidates of positive weight, and their indices."""

    def make_compact(self) -> Member | None:
        """Return an unfitted counterpart that stores nothing about a single sample, if one exists.

        Whatever it stores must summarise at least five of the training set's groups.
        """
        return None

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        """Return, per view, the first target's weighted coefficients: (queries, view columns)."""

    def describe_settings(self) -> str:
        """Return the hyperparameters as text, for the member table."""

    def estimate_bytes_per_row(self) -> int:
        """Return the memory that the fitted member needs per library row."""


class NeighborWeights(NamedTuple):
    """The library rows that one local model relies on."""

    weight: float  # of the model in the ensemble
    row_weights: csr_array  # (queries, library rows), each row summing to 1
    compute_distances: Callable[[int, IntArray], FloatArray]  # from a query to library rows

    @classmethod
    def from_points(
        cls,
        weight: SupportsFloat,
        row_weights: csr_array,
        points: FloatArray,
        query_points: FloatArray,
    ) -> Self:
        """Return the weights with the Euclidean distances between query and library points."""

        def compute_distances(query: int, rows: IntArray) -> FloatArray:
            return np.linalg.norm(points[rows] - query_points[query], axis=1)

        return cls(float(weight), row_weights, compute_distances)

    @classmethod
    def from_nearest_points(
        cls, weight: SupportsFloat, points: FloatArray, query_points: FloatArray
    ) -> Self:
        """Weight each query's nearest library points by inverse squared distance."""
        indices, distances = find_nearest(PointIndex(points), query_points, _LISTED_NEIGHBOR_COUNT)
        row_weights = build_weight_matrix(indices, compute_shepard_weights(distances), len(points))
        return cls.from_points(weight, row_weights, points, query_points)


@runtime_checkable
class NeighborProvider(Protocol):
    """A member that can name the library rows behind a prediction."""

    def compute_neighbor_weights(
        self, library: ViewCache, queries: ViewCache, weights: FloatArray
    ) -> list[NeighborWeights]: ...
