"""The hyperparameters of a Gaussian process, by maximum marginal likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from vicinal._core.types import FloatArray
from vicinal._kernels.matern import (
    fill_covariances,
    invert_from_cholesky,
    solve_positive_definite,
    weight_slopes,
)

_MAX_EVALUATIONS = 20
_RELATIVE_JITTER = 1e-9
# The parameter vector: log noise SD, log linear SD, two trends per view, then one z per score.
_INITIAL_LOG_DEVIATIONS = (-3.5, -1.0)
_INITIAL_TRENDS = (-0.7, 0.0)
_LOG_DEVIATION_BOUNDS = ((-9, 1), (-5, 4))
_LENGTH_SCALE_BOUNDS = (-6, 3)


class Hyperparameters(NamedTuple):
    """Variances are relative to that of the Matern term."""

    inverse_length_scales: FloatArray
    linear_variance: float
    noise_variance: float


def solve_kernel_system(
    points: FloatArray,
    Y: FloatArray,
    smooth: bool,
    linear_variance: float,
    noise_variances: float | FloatArray,
    workspace: FloatArray,
) -> FloatArray:
    """Return (K + noise I)^-1 Y, for points that are already divided by their length scales.

    ``workspace[0]`` receives the lower Cholesky factor, and ``workspace[1]`` the kernel's slopes.
    """
    K = workspace[0]
    np.matmul(points, points.T, out=K)
    fill_covariances(points, points, smooth, linear_variance, workspace)
    diagonal = K.reshape(-1)[:: len(points) + 1]
    diagonal += noise_variances + _RELATIVE_JITTER * diagonal.mean()
    return solve_positive_definite(K, Y)


class MarginalLikelihood:
    """The negative log posterior of the hyperparameters, with the signal variance profiled out.

    A score's inverse length scale is exp(trend + z / 2), with a standard normal prior on z.

    Parameters
    ----------
    subsets : sequence of (points, Y)
        Equally large sets of rows, treated as independent.
    trend_basis : array of shape (scores, trends)
    """

    def __init__(
        self,
        subsets: Sequence[tuple[FloatArray, FloatArray]],
        trend_basis: FloatArray,
        smooth: bool,
    ) -> None:
        self._trend_basis = trend_basis
        self._smooth = smooth
        self._first_z = len(_INITIAL_LOG_DEVIATIONS) + trend_basis.shape[1]
        self._subsets = []
        for points, Y in subsets:
            if np.ptp(Y, axis=0).any():
                centered = Y - Y.mean(axis=0)
                centered /= np.linalg.norm(centered)
                self._subsets.append((points - points.mean(axis=0), centered))
        row_count = len(subsets[0][0])
        self._workspace = np.empty((2, row_count, row_count))

    def get_initial_parameters(self) -> FloatArray:
        score_count, trend_count = self._trend_basis.shape
        trends = np.tile(_INITIAL_TRENDS, trend_count // len(_INITIAL_TRENDS))
        return np.concatenate([_INITIAL_LOG_DEVIATIONS, trends, np.zeros(score_count)])

    def maximize(self) -> Hyperparameters:
        initial = self.get_initial_parameters()
        bounds = [*_LOG_DEVIATION_BOUNDS] + [_LENGTH_SCALE_BOUNDS] * (len(initial) - 2)
        options = {"maxfun": _MAX_EVALUATIONS}
        result = minimize(self.compute_loss, initial, jac=True, bounds=bounds, options=options)
        return self._unpack(result.x)

    def _unpack(self, parameters: FloatArray) -> Hyperparameters:
        trend = self._trend_basis @ parameters[2 : self._first_z]
        return Hyperparameters(
            inverse_length_scales=np.exp(trend + parameters[self._first_z :] / 2),
            linear_variance=float(np.exp(2 * parameters[1])),
            noise_variance=float(np.exp(2 * parameters[0])),
        )

    def compute_loss(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        """Return the loss and its gradient."""
        scales, linear_variance, noise_variance = self._unpack(parameters)
        z = parameters[self._first_z :]
        loss = z @ z / 2
        scale_gradient = np.zeros(len(z))
        deviation_gradient = np.zeros(2)
        W, slopes = self._workspace
        for points, Y in self._subsets:
            A = points * scales
            duals = solve_kernel_system(
                A, Y, self._smooth, linear_variance, noise_variance, self._workspace
            )
            misfit = np.vdot(duals, Y)
            loss += len(A) / 2 * np.log(misfit) + np.log(W.diagonal()).sum()
            # d(loss) = tr(W dK) / 2, with W = K^-1 - n a a' / misfit.
            invert_from_cholesky(W)
            weight_slopes(W, np.ascontiguousarray(duals.T), len(A) / misfit, slopes)
            linear_terms = linear_variance * np.einsum("ij,ij->j", A, W @ A)
            deviation_gradient += noise_variance * W.trace(), linear_terms.sum()
            scale_gradient += linear_terms + np.einsum("ij,ij->j", A, slopes @ A)
            scale_gradient -= slopes.sum(axis=1) @ A**2
        gradient = [deviation_gradient, scale_gradient @ self._trend_basis, scale_gradient / 2 + z]
        return float(loss), np.concatenate(gradient)
