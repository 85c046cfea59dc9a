"""What the members with one linear equation per candidate share."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.ensemble.members.protocol import Member
from vicinal.ensemble.views import View, ViewCache
from vicinal.neighbors.dissimilarity import project


@dataclass(frozen=True, eq=False)
class LinearMember(Member):
    """Each candidate predicts ``y_mean + (x - x_mean) @ coefficients`` from one view."""

    views: tuple[View, ...]
    _: KW_ONLY
    x_mean: FloatArray | None = None
    y_mean: FloatArray | None = None
    coefficients: FloatArray | None = None  # (candidates x targets, view columns)

    def predict(self, queries: ViewCache) -> FloatArray:
        assert self.coefficients is not None
        assert self.y_mean is not None
        offsets = project(queries.transform(self.views[0]), self.x_mean, self.coefficients)
        return offsets.reshape(len(queries), -1, len(self.y_mean)) + self.y_mean

    def make_compact(self) -> Self:
        return self

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        assert self.coefficients is not None
        return [np.tile(weights @ self.coefficients, (len(queries), 1))]

    def estimate_bytes_per_row(self) -> int:
        return 0
