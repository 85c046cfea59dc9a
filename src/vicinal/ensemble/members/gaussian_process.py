"""A Gaussian process on principal component scores as an ensemble member.

Only calibrations that were saved by version 0.1 have it, for prediction and for updates.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.gaussian_process import GaussianProcess
from vicinal.ensemble.members.protocol import Member, TrainingSet
from vicinal.ensemble.projection import (
    Projection,
    backpropagate_scores,
    fit_projection,
    sample_rows,
)
from vicinal.ensemble.views import View, ViewCache

# A library of many materials varies in more directions.
_LARGE_LIBRARY_ROWS = 1200
_SMALL_LIBRARY_SCORE_COUNT = 40
_LARGE_LIBRARY_SCORE_COUNT = 60


@dataclass(frozen=True, eq=False)
class GaussianProcessMember(Member):
    """A Gaussian process on the principal components of one or more views: one candidate."""

    model_name: ClassVar[str] = "Gaussian process"

    views: tuple[View, ...]
    smooth: bool  # Matern 5/2 if True, else 3/2
    scale: bool = False
    projections: tuple[Projection, ...] = ()  # one per view
    process: GaussianProcess | None = None

    def fit(self, training: TrainingSet) -> Self:
        generator = np.random.default_rng(training.seed)
        row_count = len(training.Y)
        pca_rows = sample_rows(row_count, generator)
        projections = []
        score_blocks = []
        for view in self.views:
            X = training.spectra.transform(view)
            projection = fit_projection(X, pca_rows, self._count_scores(row_count), self.scale)
            projections.append(projection)
            score_blocks.append(projection.transform(X))
        process = GaussianProcess.fit(score_blocks, training.Y, self.smooth, generator)
        return replace(self, projections=tuple(projections), process=process)

    def _count_scores(self, row_count: int) -> int:
        """Return the number of scores per view, which shrinks with the number of views."""
        is_large = row_count >= _LARGE_LIBRARY_ROWS
        count = _LARGE_LIBRARY_SCORE_COUNT if is_large else _SMALL_LIBRARY_SCORE_COUNT
        return count * 4 // (len(self.views) + 3)

    def _compute_scores(self, queries: ViewCache) -> FloatArray:
        return queries.project(self.views, self.projections)

    def predict(self, queries: ViewCache) -> FloatArray:
        assert self.process is not None
        return self.process.predict(self._compute_scores(queries))[:, None]

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        return self, np.zeros(1, int)

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        assert self.process is not None
        gradients = weights[0] * self.process.compute_gradients(self._compute_scores(queries))
        return backpropagate_scores(gradients, self.projections)

    def describe_settings(self) -> str:
        text = f"Matern {'5/2' if self.smooth else '3/2'} on PCA scores"
        return f"{text}, scaled" if self.scale else text

    def estimate_bytes_per_row(self) -> int:
        return 8 * len(self.views) * self._count_scores(_LARGE_LIBRARY_ROWS)
