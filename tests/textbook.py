"""Slow reference implementations of the local method, and the data to test with."""

import numpy as np

from vicinal.simulate import simulate_library


def simulate_arrays(row_count=160, query_count=12, column_count=40, seed=0, target="protein"):
    """Return X, y and the queries."""
    library = simulate_library(row_count + query_count, column_count, 3, seed)
    X = library.loc[:, "1100":].to_numpy().copy()
    return X[:row_count], library[target].to_numpy()[:row_count].copy(), X[row_count:]


def compute_distances(metric, X, query, window=None):
    if window:
        spans = [slice(start, start + window) for start in range(X.shape[1] - window + 1)]
        return np.mean([compute_distances(metric, X[:, span], query[span]) for span in spans], 0)
    differences = X - query
    if metric == "euclidean":
        return np.sqrt((differences**2).mean(axis=1))
    if metric == "mahalanobis":
        return np.sqrt((differences * np.linalg.solve(np.cov(X.T), differences.T).T).mean(axis=1))
    if metric == "correlation":
        X = X - X.mean(axis=1, keepdims=True)
        query = query - query.mean()
    cosines = X @ query / np.linalg.norm(X, axis=1) / np.linalg.norm(query)
    return np.arccos(cosines) if metric == "angle" else (1 - cosines) / 2


def compute_weights(distances, bandwidth):
    median = np.median(distances)
    deviation = 1.4826 * np.median(np.abs(distances - median))
    weights = np.exp(-(distances - distances.min()) / (bandwidth * deviation))
    weights[distances > median + 4 * deviation] = 0
    return np.maximum(weights, 1e-4)


def predict_nipals_path(X, Y, weights, query, component_count, scale=False):
    """Weighted NIPALS with deflation. Returns predictions of shape (0..components, targets)."""
    weights = weights / weights.sum()
    Y = Y.reshape(len(Y), -1)
    path = [weights @ Y]
    query = query - weights @ X
    X = X - weights @ X
    Y = Y - weights @ Y
    x_scale = np.sqrt(weights @ X**2) if scale else 1.0
    y_scale = np.sqrt(weights @ Y**2) if scale else 1.0
    X, Y, query = X / x_scale, Y / y_scale, query / x_scale
    for _ in range(component_count):
        direction = np.linalg.svd(X.T @ (weights[:, None] * Y), full_matrices=False)[0][:, 0]
        scores = X @ direction
        query_score = query @ direction
        projector = weights * scores / (weights @ scores**2)
        x_loading = projector @ X
        y_loading = projector @ Y
        X = X - np.outer(scores, x_loading)
        Y = Y - np.outer(scores, y_loading)
        query = query - query_score * x_loading
        path.append(path[-1] + query_score * y_loading * y_scale)
    return np.array(path)
