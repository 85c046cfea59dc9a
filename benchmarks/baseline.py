"""kNN-LWPLSR in plain NumPy. It is the denominator of the speed ratios, so it is not optimised.

Neighbours are found by Mahalanobis distance on global PLS scores. Each query gets one weighted
PLS1 fit, which yields its prediction for every number of components.
"""

from itertools import product

import numpy as np

COMPONENT_COUNT = 15
_MAD_TO_SD = 1.4826


def fit_weighted_pls(X, y, weights):
    """Return the means, rotations and y loadings (Dayal and MacGregor's first algorithm)."""
    x_mean = np.average(X, axis=0, weights=weights)
    y_mean = np.average(y, weights=weights)
    centered = X - x_mean
    cross_product = (weights * (y - y_mean)) @ centered
    rotations = np.zeros((COMPONENT_COUNT, X.shape[1]))
    x_loadings = np.zeros_like(rotations)
    y_loadings = np.zeros(COMPONENT_COUNT)
    for component in range(COMPONENT_COUNT):
        direction = cross_product / np.sqrt(cross_product @ cross_product)
        rotation = direction - rotations[:component].T @ (x_loadings[:component] @ direction)
        scores = centered @ rotation
        weighted_scores = weights * scores
        sum_of_squares = weighted_scores @ scores
        rotations[component] = rotation
        x_loadings[component] = weighted_scores @ centered / sum_of_squares
        y_loadings[component] = rotation @ cross_product / sum_of_squares
        cross_product -= sum_of_squares * y_loadings[component] * x_loadings[component]
    return x_mean, y_mean, rotations, y_loadings


def compute_weights(distances, bandwidth):
    """The exponential weights of docs/methods.md."""
    median = np.median(distances)
    robust_sd = _MAD_TO_SD * np.median(np.abs(distances - median))
    weights = np.exp(-(distances - distances.min()) / (bandwidth * robust_sd))
    weights[distances > median + 4 * robust_sd] = 0
    return weights.clip(min=1e-4)


def predict_paths(X, y, queries, neighbor_count, bandwidth):
    """Return predictions of shape (queries, 1 + COMPONENT_COUNT)."""
    x_mean, _, rotations, _ = fit_weighted_pls(X, y, np.ones(len(X)))
    library_scores = (X - x_mean) @ rotations.T
    score_deviations = library_scores.std(axis=0)
    library_scores /= score_deviations
    query_scores = (queries - x_mean) @ rotations.T / score_deviations
    paths = []
    for query, scores in zip(queries, query_scores, strict=True):
        distances = np.sqrt(((library_scores - scores) ** 2).sum(axis=1))
        rows = np.argpartition(distances, neighbor_count - 1)[:neighbor_count]
        weights = compute_weights(distances[rows], bandwidth)
        local_mean, intercept, local_rotations, y_loadings = fit_weighted_pls(
            X[rows], y[rows], weights
        )
        contributions = y_loadings * (local_rotations @ (query - local_mean))
        paths.append(np.cumsum([intercept, *contributions]))
    return np.array(paths)


def compute_grid_rmse(X, y, queries, query_values, neighbor_counts, bandwidths):
    """Return the validation RMSE by (neighbour count, bandwidth), then by component count."""
    rmse = []
    for neighbor_count, bandwidth in product(neighbor_counts, bandwidths):
        errors = predict_paths(X, y, queries, neighbor_count, bandwidth) - query_values[:, None]
        rmse.append(np.sqrt((errors**2).mean(axis=0)))
    return np.array(rmse)
