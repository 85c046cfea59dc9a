"""What to fit for each query, and the arrays that hold the fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.neighborhood import LocalOutputs, WeightedNeighbors
from vicinal._kernels.pls import PLSSettings
from vicinal._kernels.weights import compute_weights
from vicinal.neighbors.search import NeighborhoodSize

# Values of LocalFitPlan.precision: the largest rounding risk that a fit may have before it is
# repeated in float64. The error, in target SDs, is typically 1e-9 and rarely 1e-7 of the risk.
FOR_PREDICTING = 150.0
FOR_TUNING = 5e3
EXACT_PRECISION = 0.0


@dataclass(frozen=True)
class LocalFitPlan:
    """The models to fit for each query: every size with every bandwidth and component count."""

    sizes: Sequence[NeighborhoodSize]
    bandwidths: Sequence[float | None]
    component_count: int
    cutoff: float = 4.0
    weight_floor: float = 1e-4
    squared: bool = False
    settings: PLSSettings = field(default_factory=PLSSettings)
    precision: float = FOR_PREDICTING
    needs_norm_products: bool = False
    needs_scores: bool = False
    needs_coefficients: bool = False

    def get_max_counts(self, row_count: int) -> list[int]:
        """Return the largest number of neighbours of each size, in a library of this many rows."""
        return [min(size.max_count or row_count, row_count) for size in self.sizes]

    def compute_weights(self, distances: FloatArray, counts: IntArray) -> FloatArray:
        """Return weights of shape (queries, sizes, bandwidths, neighbours) that sum to 1."""
        if self.squared:
            distances = distances**2
        bandwidths = np.array(self.bandwidths, dtype=float)  # None becomes NaN
        weights = np.zeros((*counts.shape, len(bandwidths), distances.shape[1]))
        compute_weights(distances, counts, bandwidths, self.cutoff, self.weight_floor, weights)
        return weights

    def get_output_shapes(
        self, neighbor_count: int, column_count: int, target_count: int
    ) -> list[tuple[int, ...]]:
        """Return the shapes of the fields of `LocalOutputs` for one fit."""
        count = self.component_count
        return [
            (count + 1, target_count),
            (count,),
            (count, target_count if self.needs_norm_products else 0),
            (count if self.needs_scores else 0, neighbor_count),
            (count + 1 if self.needs_coefficients else 0, target_count, column_count),
        ]


class LocalFits(NamedTuple):
    """The fits of a block of queries."""

    query_slice: slice  # the block, among all queries
    neighbors: WeightedNeighbors
    outputs: LocalOutputs
