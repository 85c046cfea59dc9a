"""The principal component projection of a view, which several members can share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal.linear.pca import compute_principal_axes
from vicinal.neighbors.dissimilarity import compute_inverse_deviations, project

_MAX_SAMPLE_ROWS = 2000


class Projection(NamedTuple):
    """Scores are ``(X - mean) @ axes.T``."""

    mean: FloatArray
    axes: FloatArray

    def transform(self, X: FloatArray) -> FloatArray:
        return project(X, self.mean, self.axes)


def sample_rows(row_count: int, generator: np.random.Generator) -> IntArray:
    """Return the rows from which principal axes are estimated: all, or a random sample."""
    return np.sort(generator.permutation(row_count)[:_MAX_SAMPLE_ROWS])


def fit_projection(X: FloatArray, rows: IntArray, score_count: int, scale: bool) -> Projection:
    """Return the leading principal axes of ``X[rows]``, optionally of standardised columns."""
    sample = X[rows]
    # Subtracting a row first keeps the mean of a constant column exact.
    mean = X[0] + (sample - X[0]).mean(axis=0)
    column_scales = compute_inverse_deviations(sample) if scale else 1.0
    axes, _ = compute_principal_axes((sample - mean) * column_scales, score_count)
    if not len(axes):
        return Projection(mean, np.zeros((1, len(mean))))
    return Projection(mean, axes * column_scales)


def backpropagate_scores(
    gradients: FloatArray, projections: Sequence[Projection]
) -> list[FloatArray]:
    """Map gradients on the concatenated scores of several projections to each one's columns."""
    boundaries = np.cumsum([len(axes) for _, axes in projections])[:-1]
    blocks = np.split(gradients, boundaries, axis=1)
    return [block @ axes for block, (_, axes) in zip(blocks, projections, strict=True)]
