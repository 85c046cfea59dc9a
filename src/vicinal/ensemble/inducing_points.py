"""A kernel model whose basis functions are centred on cluster means, and on no library row."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.matern import fill_covariances, solve_positive_definite
from vicinal.ensemble.gaussian_process import GaussianProcess
from vicinal.neighbors.microaggregation import average_clusters, cluster_samples

_MAX_POINT_COUNT = 600
_POINTS_PER_CLUSTER = 4
_MIN_POINT_COUNT = 150
_MAX_TRAINING_ROWS = 12_000
_RELATIVE_JITTER = 1e-9


def choose_inducing_points(points: FloatArray, group_codes: IntArray) -> FloatArray:
    """Return cluster means, and copies of them with noise of the pooled within-cluster covariance.

    The means alone are too few to span the directions in which the samples of a cluster differ.
    """
    cluster_codes = cluster_samples(points, group_codes, max_cluster_count=_MAX_POINT_COUNT)
    centers = average_clusters(points, cluster_codes, group_codes)
    count = np.clip(_POINTS_PER_CLUSTER * len(centers), _MIN_POINT_COUNT, _MAX_POINT_COUNT)
    deviations = points - centers[cluster_codes]
    variances, axes = np.linalg.eigh(deviations.T @ deviations / len(points))
    # The symmetric square root does not depend on the signs of the eigenvectors.
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    inducing_points = centers[np.arange(count) % len(centers)]
    copies = inducing_points[len(centers) :]
    copies += np.random.default_rng(0).normal(size=copies.shape) @ root
    return inducing_points


def condition_on_inducing_points(
    points: FloatArray,
    Y: FloatArray,
    group_codes: IntArray,
    smooth: bool,
    linear_variance: float,
    noise_variances: FloatArray,
) -> GaussianProcess:
    """Return the subset-of-regressors approximation of a Matern process, as one expert."""
    inducing_points = choose_inducing_points(points, group_codes)
    rows = np.random.default_rng(0).permutation(len(points))[:_MAX_TRAINING_ROWS]

    def compute_kernel(A: FloatArray) -> FloatArray:
        workspace = np.empty((2, len(A), len(inducing_points)))
        np.matmul(A, inducing_points.T, out=workspace[0])
        fill_covariances(A, inducing_points, smooth, linear_variance, workspace)
        return workspace[0]

    # With K_mm = L L', the model is ridge regression on the features K_nm L^-T. Its normal
    # equations are far better conditioned than those of K_nm itself.
    identity = np.eye(len(inducing_points))
    inducing_kernel = compute_kernel(inducing_points)
    jitter = _RELATIVE_JITTER * inducing_kernel.diagonal().mean()
    factor = cholesky(inducing_kernel + jitter * identity, lower=True)
    row_weights = noise_variances[rows] ** -0.5
    features = solve_triangular(factor, compute_kernel(points[rows]).T, lower=True) * row_weights
    means = Y.mean(axis=0)
    residuals = (Y[rows] - means) * row_weights[:, None]
    solution = solve_positive_definite(features @ features.T + identity, features @ residuals)
    duals = solve_triangular(factor, solution, lower=True, trans="T")
    score_count = points.shape[1]
    return GaussianProcess(
        smooth=smooth,
        inverse_length_scales=np.ones(score_count),
        linear_variance=linear_variance,
        points=inducing_points,
        expert_centers=np.zeros((1, score_count)),
        expert_rows=np.arange(len(inducing_points))[None],
        expert_means=means[None],
        dual_coefficients=np.ascontiguousarray(duals)[None],
    )
