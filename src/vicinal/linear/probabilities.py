"""Class indicators, and the calibration of class probabilities by temperature scaling."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from vicinal._core.types import FloatArray, IntArray

_LOG_FACTOR_BOUNDS = (-5, 7)


def encode_indicators(class_codes: IntArray, class_count: int) -> FloatArray:
    """Return the one-hot encoding, of shape (rows, classes)."""
    return (class_codes[:, None] == np.arange(class_count)).astype(float)


def fit_inverse_temperature(
    held_out_scores: FloatArray, class_codes: IntArray, weights: FloatArray | None = None
) -> float:
    """Return the factor on the scores whose softmax maximises the likelihood of the classes.

    As in Platt scaling, the labels are smoothed by 1 / (n + 2), which keeps the factor finite when
    the classes are separable. With ``weights``, n is their sum over the smallest.
    """
    row_count = len(class_codes)
    sample_count = row_count if weights is None else weights.sum() / weights.min()
    smoothing = 1 / (sample_count + 2)

    def compute_loss(log_factor: float) -> float:
        log_probabilities = log_softmax(np.exp(log_factor) * held_out_scores, axis=1)
        true_class = log_probabilities[np.arange(row_count), class_codes]
        likelihoods = (1 - smoothing) * true_class + smoothing * log_probabilities.mean(axis=1)
        return -np.average(likelihoods, weights=weights)

    result = minimize_scalar(compute_loss, bounds=_LOG_FACTOR_BOUNDS, method="bounded")
    return float(np.exp(result.x))
