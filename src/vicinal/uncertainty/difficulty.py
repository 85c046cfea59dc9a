"""The expected absolute error of a prediction, as a log-linear function of its features."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import minimize

from vicinal._core.types import FloatArray

# In rows: the evidence that it takes to move a weight halfway from its prior value.
_L2_PENALTY = 100.0
_MIN_FEATURE_SD = 1e-9
_MAX_LOG_SCALE = 20
_MAX_STANDARDIZED_WEIGHT = 2


@dataclass(frozen=True, eq=False)
class DifficultyModel:
    """``scale * exp((clip(features) - feature_means) @ weights)``."""

    feature_minima: FloatArray
    feature_maxima: FloatArray
    feature_means: FloatArray
    weights: FloatArray
    scale: float

    def predict(self, features: FloatArray) -> FloatArray:
        clipped = features.clip(self.feature_minima, self.feature_maxima)
        return self.scale * np.exp(((clipped - self.feature_means) * self.weights).sum(axis=1))


def fit_difficulty_model(
    features: FloatArray, absolute_errors: FloatArray, prior_weights: FloatArray
) -> DifficultyModel:
    """Maximise a penalised Laplace likelihood.

    The weight of the first feature, the predicted level, may have either sign. The others are
    non-negative, since those features can only make a sample harder.
    """
    minima = features.min(axis=0)
    maxima = features.max(axis=0)
    means = features.mean(axis=0)
    mean_error = absolute_errors.mean()
    if mean_error == 0:
        return DifficultyModel(minima, maxima, means, np.zeros(len(means)), 0.0)

    sds = features.std(axis=0)
    is_variable = sds > _MIN_FEATURE_SD
    prior = prior_weights * np.where(is_variable, sds, 0)
    sds = np.where(is_variable, sds, np.inf)
    standardized = (features - means) / sds
    relative_errors = absolute_errors / mean_error

    def compute_loss_and_gradient(parameters: FloatArray) -> tuple[float, FloatArray]:
        log_difficulties = parameters[0] + standardized @ parameters[1:]
        ratios = relative_errors * np.exp(-log_difficulties)
        deviation = parameters[1:] - prior
        penalty_gradient = _L2_PENALTY * deviation
        loss = (log_difficulties + ratios).sum() + penalty_gradient @ deviation / 2
        gradient = np.r_[(1 - ratios).sum(), (1 - ratios) @ standardized + penalty_gradient]
        return loss / len(features), gradient / len(features)

    bounds = [
        (-_MAX_LOG_SCALE, _MAX_LOG_SCALE),
        (-_MAX_STANDARDIZED_WEIGHT, _MAX_STANDARDIZED_WEIGHT),
        *[(0, _MAX_STANDARDIZED_WEIGHT)] * (len(means) - 1),
    ]
    parameters = minimize(
        compute_loss_and_gradient,
        np.r_[0, prior],
        jac=True,
        bounds=bounds,
        options={"ftol": 1e-14, "gtol": 1e-9},
    ).x
    scale = float(mean_error * np.exp(parameters[0]))
    return DifficultyModel(minima, maxima, means, parameters[1:] / sds, scale)
