"""Kernel ridge regression with a learned metric as an ensemble member."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar, NamedTuple, Self

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.gaussian_process import GaussianProcess
from vicinal.ensemble.inducing_points import condition_on_inducing_points
from vicinal.ensemble.members.component_ranges import format_range
from vicinal.ensemble.members.protocol import Member, NeighborWeights, TrainingSet
from vicinal.ensemble.metric_learning import (
    LINEAR_VARIANCE_FACTOR,
    LearnedMetric,
    compute_whitening_scales,
    learn_metrics,
)
from vicinal.ensemble.projection import Projection, backpropagate_scores
from vicinal.ensemble.views import View, ViewCache
from vicinal.neighbors.dissimilarity import project


class KernelModel(NamedTuple):
    """One candidate: a Matern kernel model on the points ``scores @ axes.T``."""

    axes: FloatArray  # (scores, scores)
    process: GaussianProcess
    # With a square-root target z, E[z^2] = E[z]^2 + residual_variance.
    residual_variance: float


@dataclass(frozen=True, eq=False)
class KernelRidgeMember(Member):
    """Kernel ridge on principal scores, with a candidate per number of metric learning rounds."""

    model_name: ClassVar[str] = "kernel ridge"

    views: tuple[View, ...]
    scale: bool = False
    score_count: int = 60  # of a single view
    smooth: bool = False  # Matern 5/2 if True, else 3/2
    mean_square: float = 0.1  # see `learn_metrics`
    is_robust: bool = False
    uses_square_root: bool = False  # of the target, with negative values taken as 0
    is_compact: bool = False  # store inducing points in place of the library's own
    round_counts: tuple[int, ...] = (0, 2)
    projections: tuple[Projection, ...] = ()  # one per view
    models: tuple[KernelModel, ...] = ()  # one per round count

    def fit(self, training: TrainingSet) -> Self:
        fits = [
            training.spectra.fit_principal_scores(view, self.scale, self._count_scores())
            for view in self.views
        ]
        projections, score_blocks = zip(*fits, strict=True)
        scales = compute_whitening_scales(score_blocks)
        scores = np.hstack(score_blocks)
        scores *= scales
        if self.uses_square_root:
            training = training._replace(Y=np.sqrt(np.maximum(training.Y, 0)))
        metrics = learn_metrics(scores, training.Y, self.smooth, self.mean_square, self.is_robust)
        models = [
            KernelModel(
                np.ascontiguousarray(metric.transform.T * scales),
                self._condition(scores @ metric.transform, metric, training),
                metric.residual_variance,
            )
            for round_count, metric in enumerate(islice(metrics, max(self.round_counts) + 1))
            if round_count in self.round_counts
        ]
        return replace(self, projections=projections, models=tuple(models))

    def _count_scores(self) -> int:
        """Return the number of scores per view, which shrinks with the number of views."""
        return self.score_count * 4 // (len(self.views) + 3)

    def _condition(
        self, points: FloatArray, metric: LearnedMetric, training: TrainingSet
    ) -> GaussianProcess:
        linear_variance = LINEAR_VARIANCE_FACTOR * self.mean_square
        if self.is_compact:
            return condition_on_inducing_points(
                points,
                training.Y,
                training.group_codes,
                self.smooth,
                linear_variance,
                metric.noise_variances,
            )
        return GaussianProcess.condition(
            points, training.Y, self.smooth, linear_variance, metric.noise_variances
        )

    def predict(self, queries: ViewCache) -> FloatArray:
        scores = queries.project(self.views, self.projections)
        candidates = []
        for axes, process, residual_variance in self.models:
            predictions = process.predict(project(scores, None, axes))
            if self.uses_square_root:
                predictions = np.maximum(predictions, 0) ** 2 + residual_variance
            candidates.append(predictions)
        return np.stack(candidates, axis=1)

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        selected = np.flatnonzero(weights)
        round_counts = tuple(self.round_counts[index] for index in selected)
        return replace(self, round_counts=round_counts), selected

    def make_compact(self) -> Self:
        return replace(self, is_compact=True)

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        scores = queries.project(self.views, self.projections)
        total = np.zeros_like(scores)
        for weight, (axes, process, _) in zip(weights, self.models, strict=True):
            points = project(scores, None, axes)
            gradients = process.compute_gradients(points)
            if self.uses_square_root:
                gradients *= 2 * np.maximum(process.predict(points), 0)
            total += weight * gradients @ axes
        return backpropagate_scores(total, self.projections)

    def compute_neighbor_weights(
        self, library: ViewCache, queries: ViewCache, weights: FloatArray
    ) -> list[NeighborWeights]:
        """The nearest rows in the heaviest candidate's metric, weighted by inverse distance."""
        axes, process, _ = self.models[weights.argmax()]
        points = project(queries.project(self.views, self.projections), None, axes)
        return [NeighborWeights.from_nearest_points(weights.sum(), process.points, points)]

    def describe_settings(self) -> str:
        options = {
            "scaled": self.scale,
            "robust": self.is_robust,
            "square root of the target": self.uses_square_root,
        }
        parts = [
            f"Matern {'5/2' if self.smooth else '3/2'}",
            f"length scale {self.mean_square**-0.5:.2g}",
            f"{format_range(self.round_counts)} metric rounds",
        ]
        return ", ".join(parts + [name for name, is_set in options.items() if is_set])

    def estimate_bytes_per_row(self) -> int:
        return 8 * len(self.round_counts) * len(self.views) * self._count_scores()
