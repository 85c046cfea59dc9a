"""Gaussian discriminant analysis on the PLS scores of a neighbourhood."""

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.compilation import kernel, subkernel
from vicinal._kernels.vectors import compute_dot

# The scores are standardised, so a conditional variance below this indicates singularity.
_SINGULAR_VARIANCE = 1e-10


@subkernel
def _factorize_cholesky(covariance: FloatArray, fallback: FloatArray, factor: FloatArray) -> None:
    """factor factor' = covariance, where a singular pivot is replaced by that of ``fallback``."""
    for a in range(len(covariance)):
        for b in range(a):
            factor[a, b] = (covariance[a, b] - compute_dot(factor[a, :b], factor[b])) / factor[b, b]
        variance = covariance[a, a] - compute_dot(factor[a, :a], factor[a])
        factor[a, a] = np.sqrt(variance) if variance > _SINGULAR_VARIANCE else fallback[a, a]


@subkernel
def _compute_score_gains(scores: FloatArray, weights: FloatArray, gains: FloatArray) -> int:
    """Set ``gains`` to 1 / sd of each score, and return the number of scores that vary."""
    rank = 0
    for a in range(len(scores)):
        variance = 0.0
        for i in range(len(weights)):
            variance += weights[i] * scores[a, i] * scores[a, i]
        gains[a] = 1 / np.sqrt(variance) if variance > 0 else 0.0
        rank += variance > 0
    return rank


@subkernel
def _accumulate_class_moments(
    scores: FloatArray,
    gains: FloatArray,
    weights: FloatArray,
    labels: IntArray,
    priors: FloatArray,
    deviations: FloatArray,
    means: FloatArray,
    covariances: FloatArray,
) -> None:
    """Add each class's weighted mean and the lower triangle of its covariance to zeroed arrays."""
    for i in range(len(weights)):
        if weights[i] > 0:
            label = labels[i]
            for a in range(len(scores)):
                means[label, a] += weights[i] / priors[label] * scores[a, i] * gains[a]
    for i in range(len(weights)):
        if weights[i] > 0:
            label = labels[i]
            for a in range(len(scores)):
                deviations[a] = scores[a, i] * gains[a] - means[label, a]
                weighted_deviation = weights[i] / priors[label] * deviations[a]
                for b in range(a + 1):
                    covariances[label, a, b] += weighted_deviation * deviations[b]


@kernel
def compute_log_posteriors(
    scores: FloatArray,
    query_scores: FloatArray,
    weights: FloatArray,
    labels: IntArray,
    counts: IntArray,
    pooling: float,
    out: FloatArray,
) -> None:
    """out[fit, a, class] = log(prior x density) on the first a scores, up to a constant.

    A class's covariance is (1 - pooling) its own + pooling x the pooled one, so 1 is LDA. One
    Cholesky factor serves every a. ``out`` must be -inf on entry, which absent classes keep.
    """
    component_count = scores.shape[1]
    class_count = out.shape[2]
    matrix_shape = component_count, component_count
    pooled_factor = np.zeros(matrix_shape)
    class_factor = np.zeros(matrix_shape)
    minimum_factor = np.zeros(matrix_shape)
    for a in range(component_count):
        minimum_factor[a, a] = np.sqrt(_SINGULAR_VARIANCE)
    gains = np.zeros(component_count)
    deviations = np.zeros(component_count)

    for fit in range(len(scores)):
        row_count = counts[fit]
        row_weights = weights[fit, :row_count]
        rank = _compute_score_gains(scores[fit], row_weights, gains)
        priors = np.zeros(class_count)
        class_sizes = np.zeros(class_count)
        for i in range(row_count):
            priors[labels[fit, i]] += row_weights[i]
            class_sizes[labels[fit, i]] += row_weights[i] > 0
        means = np.zeros((class_count, component_count))
        covariances = np.zeros((class_count, *matrix_shape))
        _accumulate_class_moments(
            scores[fit, :rank],
            gains,
            row_weights,
            labels[fit],
            priors,
            deviations,
            means,
            covariances,
        )

        present_class_count = 0
        for label in range(class_count):
            present_class_count += class_sizes[label] > 0
            if class_sizes[label] == 1:  # use the covariance of the whole neighbourhood
                for a in range(rank):
                    covariances[label, a, a] = 1.0
        pooled = np.zeros(matrix_shape)
        for label in range(class_count):
            class_weight = priors[label] * row_count / max(row_count - present_class_count, 1)
            for a in range(rank):
                for b in range(a + 1):
                    pooled[a, b] += class_weight * covariances[label, a, b]
        _factorize_cholesky(pooled[:rank], minimum_factor, pooled_factor)

        for label in range(class_count):
            if class_sizes[label] == 0:
                continue
            factor = pooled_factor
            if pooling < 1:
                covariance = covariances[label]
                for a in range(rank):
                    for b in range(a + 1):
                        covariance[a, b] += pooling * (pooled[a, b] - covariance[a, b])
                _factorize_cholesky(covariance[:rank], pooled_factor, class_factor)
                factor = class_factor
            log_posterior = np.log(priors[label])
            out[fit, 0, label] = log_posterior
            for a in range(component_count):
                if a < rank:  # one step of the forward substitution that whitens the query
                    deviation = query_scores[fit, a] * gains[a] - means[label, a]
                    whitened = (deviation - compute_dot(factor[a, :a], deviations)) / factor[a, a]
                    deviations[a] = whitened
                    log_posterior -= whitened * whitened / 2 + np.log(factor[a, a])
                out[fit, a + 1, label] = log_posterior
