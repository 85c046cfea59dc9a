"""Gaussian process regression on principal component scores, linear in the library's size.

The kernel is Matern + linear + constant, with a length scale per score. A large library is covered
by overlapping local experts, which share those length scales.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from vicinal._core.threads import limit_blas_threads, run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.matern import fill_covariances
from vicinal.ensemble.experts import EXPERT_ROW_COUNT, partition_experts
from vicinal.ensemble.marginal_likelihood import MarginalLikelihood, solve_kernel_system
from vicinal.neighbors.dissimilarity import project
from vicinal.neighbors.index import find_nearest_centers

# Hyperparameters are learned on all rows up to this count, and above it on subsets of rows.
_MAX_FULL_LIKELIHOOD_ROWS = 450
_SUBSET_ROW_COUNT = 300
_SUBSET_COUNT = 2
_WHITENED_SCORE_COUNT = 12
_QUERY_BLOCK_SIZE = 256
_MAX_CACHED_EXPERT_COUNT = 16


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The posterior mean of a fitted process."""

    smooth: bool  # Matern 5/2 if True, else 3/2
    inverse_length_scales: FloatArray  # (scores,)
    linear_variance: float  # relative to the variance of the Matern term
    points: FloatArray  # (rows, scores), divided by the length scales
    expert_centers: FloatArray  # (experts, scores)
    expert_rows: IntArray  # (experts, rows per expert)
    expert_means: FloatArray  # (experts, targets)
    dual_coefficients: FloatArray  # (experts, rows per expert, targets)

    @classmethod
    def fit(
        cls,
        score_blocks: list[FloatArray],
        Y: FloatArray,
        smooth: bool,
        generator: np.random.Generator,
    ) -> Self:
        """Fit on blocks of principal component scores, each from one view of the spectra."""
        initial_scales, trend_basis = _initialize_length_scales(score_blocks)
        points = np.hstack(score_blocks) * initial_scales
        subsets = [(points[rows], Y[rows]) for rows in _sample_subsets(points, generator)]
        with limit_blas_threads():
            likelihood = MarginalLikelihood(subsets, trend_basis, smooth)
            scales, linear_variance, noise_variance = likelihood.maximize()
        noise_variances = np.full(len(Y), noise_variance)
        process = cls.condition(points * scales, Y, smooth, linear_variance, noise_variances)
        return replace(process, inverse_length_scales=initial_scales * scales)

    @classmethod
    def condition(
        cls,
        points: FloatArray,
        Y: FloatArray,
        smooth: bool,
        linear_variance: float,
        noise_variances: FloatArray,
    ) -> Self:
        """Return the posterior for unit length scales and a given noise variance per row."""
        centers, expert_rows = partition_experts(points)
        means = Y[expert_rows].mean(axis=1)
        duals = np.empty((*expert_rows.shape, Y.shape[1]))
        expert_count, row_count = expert_rows.shape

        def fit_experts(chunk: slice) -> None:
            workspace = np.empty((2, row_count, row_count))
            for expert in range(chunk.start, chunk.stop):
                rows = expert_rows[expert]
                A = points[rows] - centers[expert]
                residuals = Y[rows] - means[expert]
                duals[expert] = solve_kernel_system(
                    A, residuals, smooth, linear_variance, noise_variances[rows], workspace
                )

        run_parallel_chunks(fit_experts, expert_count, row_count**3 / 6)
        unit_scales = np.ones(points.shape[1])
        return cls(smooth, unit_scales, linear_variance, points, centers, expert_rows, means, duals)

    def predict(self, scores: FloatArray) -> FloatArray:
        """Return the posterior mean, of shape (queries, targets)."""
        predictions = np.empty((len(scores), self.expert_means.shape[1]))
        for expert, rows, Q, A in self._group_by_expert(scores):
            K, _ = compute_cross_covariances(Q, A, self.smooth, self.linear_variance)
            offsets = project(K, None, self.dual_coefficients[expert].T)
            predictions[rows] = self.expert_means[expert] + offsets
        return predictions

    def compute_gradients(self, scores: FloatArray) -> FloatArray:
        """Return the gradient of the first target's prediction with respect to the scores."""
        gradients = np.empty_like(scores)
        for expert, rows, Q, A in self._group_by_expert(scores):
            duals = self.dual_coefficients[expert, :, 0]
            _, slopes = compute_cross_covariances(Q, A, self.smooth, self.linear_variance)
            gradients[rows] = compute_mean_gradients(Q, A, slopes, duals, self.linear_variance)
        return gradients * self.inverse_length_scales

    def _group_by_expert(
        self, scores: FloatArray
    ) -> Iterator[tuple[int, IntArray, FloatArray, FloatArray]]:
        """Yield an expert, a block of its queries' rows, their centred points, and its own."""
        queries = scores * self.inverse_length_scales
        nearest = find_nearest_centers(queries, self.expert_centers)
        for expert in np.unique(nearest):
            center = self.expert_centers[expert]
            A = self._center_points(expert)
            query_rows = np.flatnonzero(nearest == expert)
            for first in range(0, len(query_rows), _QUERY_BLOCK_SIZE):
                rows = query_rows[first : first + _QUERY_BLOCK_SIZE]
                yield expert, rows, queries[rows] - center, A

    @cached_property
    def _centered_points_by_expert(self) -> dict[int, FloatArray]:
        return {}

    def _center_points(self, expert: int) -> FloatArray:
        """Return an expert's centred points, which cost more to gather than one prediction."""
        cache = self._centered_points_by_expert
        A = cache.get(expert)
        if A is None:
            A = self.points[self.expert_rows[expert]]
            A -= self.expert_centers[expert]
            if len(cache) < _MAX_CACHED_EXPERT_COUNT:
                cache[expert] = A
        return A


def compute_cross_covariances(
    Q: FloatArray, A: FloatArray, smooth: bool, linear_variance: float
) -> tuple[FloatArray, FloatArray]:
    """Return the kernel between the queries Q and the points A, and its slopes."""
    workspace = np.empty((2, len(Q), len(A)))
    # Large dual coefficients would amplify BLAS's rounding error, which depends on the batch.
    workspace[0] = project(Q, None, A)
    fill_covariances(Q, A, smooth, linear_variance, workspace)
    return workspace[0], workspace[1]


def compute_mean_gradients(
    Q: FloatArray, A: FloatArray, slopes: FloatArray, duals: FloatArray, linear_variance: float
) -> FloatArray:
    """Return the gradient of k(q, A) duals at each row q of Q, given the kernel's slopes."""
    weighted_points = duals[:, None] * A
    matern_gradients = slopes @ weighted_points - (slopes @ duals)[:, None] * Q
    return matern_gradients + linear_variance * weighted_points.sum(axis=0)


def _initialize_length_scales(score_blocks: list[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """Return inverse length scales that whiten each block's leading scores, and the trend basis.

    Each block has two trends: a constant, and a slope in the log variance, which is the degree of
    whitening.
    """
    score_count = sum(block.shape[1] for block in score_blocks)
    scales = np.empty(score_count)
    trend_basis = np.zeros((score_count, 2 * len(score_blocks)))
    first = 0
    for index, block in enumerate(score_blocks):
        columns = slice(first, first + block.shape[1])
        first = columns.stop
        variances = np.maximum(block.var(axis=0), np.finfo(float).tiny)
        whitened = variances / (variances + variances[:_WHITENED_SCORE_COUNT][-1])
        scales[columns] = np.sqrt(whitened / variances / (2 * whitened.sum() * len(score_blocks)))
        logs = np.log(variances)
        trend_basis[columns, 2 * index] = 1.0
        trend_basis[columns, 2 * index + 1] = (logs - logs.mean()) / max(2 * logs.std(), 1.0)
    return scales, trend_basis


def _sample_subsets(points: FloatArray, generator: np.random.Generator) -> list[IntArray]:
    """Return equally large random subsets: of a small library, or of regions like an expert's."""
    row_count = len(points)
    if row_count <= _MAX_FULL_LIKELIHOOD_ROWS:
        return [np.arange(row_count)]
    if row_count <= 2 * _SUBSET_COUNT * _SUBSET_ROW_COUNT:
        size = min(_SUBSET_ROW_COUNT, row_count // _SUBSET_COUNT)
        return np.split(generator.permutation(row_count)[: size * _SUBSET_COUNT], _SUBSET_COUNT)
    subsets: list[IntArray] = []
    separations = generator.random(row_count)
    for _ in range(_SUBSET_COUNT + 1):
        # The upper quartile is far from the earlier regions without being an outlier.
        center = points[np.argsort(separations)[row_count * 3 // 4]]
        distances = ((points - center) ** 2).sum(axis=1)
        region = np.argsort(distances)[:EXPERT_ROW_COUNT]
        separations = np.minimum(separations, distances) if subsets else distances
        subsets.append(generator.choice(region, _SUBSET_ROW_COUNT, replace=False))
    return subsets
