"""A Mahalanobis metric for kernel ridge regression, learned from the regression's own gradients.

Each round solves the kernel system, and replaces the metric by the average outer product of the
fitted function's gradients, so that distances count in the directions in which the target varies.
The same factorisation gives the closed-form leave-one-out residuals, which update the noise.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.matern import compute_inverse_diagonal
from vicinal.ensemble.experts import bisect_cells
from vicinal.ensemble.gaussian_process import compute_mean_gradients
from vicinal.ensemble.marginal_likelihood import solve_kernel_system

# The variance of the kernel's linear term, per unit of the points' mean squared norm.
LINEAR_VARIANCE_FACTOR = 0.1

_WHITENED_SCORE_COUNT = 5
_MAX_CELL_COUNT = 8
# Noise variances are relative to the variance of the Matern term.
_INITIAL_NOISE_VARIANCE = 3e-3
# The smooth kernel is for precise data, and the updates would not get this low from above.
_SMOOTH_INITIAL_NOISE_VARIANCE = 1e-4
_NOISE_VARIANCE_LIMITS = (1e-8, 10.0)
# The metric is fitted to the same rows, so their likelihood underestimates the noise.
_NOISE_INFLATION = 1.5
# Exponents of MacKay's fixed-point update, which converges slowly with an exponent of 1.
_WARM_UP_NOISE_EXPONENT = 2.5
_NOISE_EXPONENT = 1.5
_STUDENT_DEGREES_OF_FREEDOM = 4
# The gradients' outer product is shrunk towards its diagonal, and a multiple of I is added.
_DIAGONAL_SHRINKAGE = 0.5
_ISOTROPIC_VARIANCE = 0.1


class LearnedMetric(NamedTuple):
    """The hyperparameters of kernel ridge regression on the points ``scores @ transform``."""

    transform: FloatArray  # (scores, scores)
    noise_variances: FloatArray  # (rows,)
    residual_variance: float  # the noise in the target's own units, from the previous solve


class _RoundStatistics(NamedTuple):
    likelihood_ratio: float  # above 1 if a larger noise variance is more likely
    gradient_products: FloatArray  # (scores, scores)
    noise_factors: FloatArray  # (rows,)
    residual_variance: float


def compute_whitening_scales(score_blocks: Sequence[FloatArray]) -> FloatArray:
    """Return scales that whiten each block's leading scores, and give the blocks equal variance."""
    block_scales = []
    for block in score_blocks:
        variances = np.maximum(block.var(axis=0), np.finfo(float).tiny)
        squared_scales = 1 / (variances + variances[:_WHITENED_SCORE_COUNT][-1])
        block_scales.append(np.sqrt(squared_scales / (variances @ squared_scales)))
    return np.concatenate(block_scales)


def learn_metrics(
    scores: FloatArray, Y: FloatArray, smooth: bool, mean_square: float, is_robust: bool
) -> Iterator[LearnedMetric]:
    """Yield the metric after 0, 1, 2, ... rounds.

    Parameters
    ----------
    scores : array of shape (rows, scores)
        Centred, and scaled as the initial metric should be.
    smooth : bool
        Matern 5/2 if True, else 3/2.
    mean_square : float
        The mean squared norm of the points in length scales. A larger value is a more local kernel.
    is_robust : bool
        Give rows with large leave-one-out residuals more noise, as a Student's t likelihood does.
    """
    # A large library is solved cell by cell, so the cost of a round is bounded.
    cells = bisect_cells(scores)
    cells = cells[:: max(1, len(cells) // _MAX_CELL_COUNT)]
    covariance = scores.T @ scores / len(scores)
    linear_variance = LINEAR_VARIANCE_FACTOR * mean_square

    def normalize_transform(transform: FloatArray) -> FloatArray:
        current = np.vdot(covariance @ transform, transform)
        return transform * np.sqrt(mean_square / current) if current > 0 else transform

    def compute_noise_variances() -> FloatArray:
        return _NOISE_INFLATION * noise_variance * noise_factors

    def solve_round(cells: Sequence[IntArray]) -> _RoundStatistics:
        return _solve_cells(
            scores, Y, cells, transform, smooth, linear_variance, compute_noise_variances()
        )

    transform = normalize_transform(np.eye(scores.shape[1]))
    noise_variance = _SMOOTH_INITIAL_NOISE_VARIANCE if smooth else _INITIAL_NOISE_VARIANCE
    noise_factors: FloatArray = np.ones(len(scores))
    # A first solve, on half of the rows, only corrects the noise.
    statistics = solve_round([rows[::2] for rows in cells])
    noise_variance = _update_noise(noise_variance, statistics, _WARM_UP_NOISE_EXPONENT)
    while True:
        yield LearnedMetric(transform, compute_noise_variances(), statistics.residual_variance)
        statistics = solve_round(cells)
        noise_variance = _update_noise(noise_variance, statistics, _NOISE_EXPONENT)
        transform = normalize_transform(_factorize_metric(statistics.gradient_products))
        if is_robust:
            noise_factors = statistics.noise_factors


def _update_noise(noise_variance: float, statistics: _RoundStatistics, exponent: float) -> float:
    updated = noise_variance * statistics.likelihood_ratio**exponent
    return float(np.clip(updated, *_NOISE_VARIANCE_LIMITS))


def _factorize_metric(gradient_products: FloatArray) -> FloatArray:
    """Return L, where L L' is the regularised metric."""
    mean_variance = gradient_products.diagonal().mean()
    metric = gradient_products / (mean_variance or 1.0)
    diagonal = _DIAGONAL_SHRINKAGE * metric.diagonal() + _ISOTROPIC_VARIANCE
    return np.linalg.cholesky((1 - _DIAGONAL_SHRINKAGE) * metric + np.diag(diagonal))


def _solve_cells(
    scores: FloatArray,
    Y: FloatArray,
    cells: Sequence[IntArray],
    transform: FloatArray,
    smooth: bool,
    linear_variance: float,
    noise_variances: FloatArray,
) -> _RoundStatistics:
    gradient_products = np.zeros_like(transform)
    misfit = 0.0
    cell_duals = []
    cell_precisions = []
    for rows in cells:
        A = (scores[rows] - scores[rows].mean(axis=0)) @ transform
        centered = Y[rows] - Y[rows].mean(axis=0)
        workspace = np.empty((2, len(rows), len(rows)))
        duals = solve_kernel_system(
            A, centered, smooth, linear_variance, noise_variances[rows], workspace
        )
        factor, slopes = workspace
        for target_duals in duals.T:
            gradients = compute_mean_gradients(A, A, slopes, target_duals, linear_variance)
            gradient_products += gradients.T @ gradients
        misfit += np.vdot(duals, centered)
        cell_duals.append(duals)
        cell_precisions.append(compute_inverse_diagonal(factor))

    noise_factors = np.ones(len(scores))
    if not misfit > 0:  # a constant target
        return _RoundStatistics(1.0, gradient_products, noise_factors, 0.0)
    rows = np.concatenate(cells)
    squared_duals = (np.concatenate(cell_duals) ** 2).sum(axis=1)
    precisions = np.concatenate(cell_precisions)
    # The likelihood is stationary in the noise N where n a'Na / y'a = tr(K^-1 N).
    fitted_noise = len(rows) * (squared_duals @ noise_variances[rows]) / misfit
    # Row i's leave-one-out residual is a_i / (K^-1)_ii, and its variance is 1 / (K^-1)_ii.
    standardized = squared_duals / precisions
    degrees = _STUDENT_DEGREES_OF_FREEDOM
    noise_factors[rows] = (degrees + standardized / standardized.mean()) / (degrees + 1)
    return _RoundStatistics(
        likelihood_ratio=fitted_noise / (precisions @ noise_variances[rows]),
        gradient_products=transform @ gradient_products @ transform.T,
        noise_factors=noise_factors,
        # Fitted residuals N a are too small and leave-one-out residuals too large, so their
        # product estimates the noise.
        residual_variance=float((noise_variances[rows] * standardized).mean()),
    )
