"""Partitioning a large library among overlapping local experts, each with a small kernel system."""

import math

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal.neighbors.index import find_nearest_centers

EXPERT_ROW_COUNT = 800
_MAX_SINGLE_EXPERT_ROWS = 1200
# A cell holds the rows that one expert predicts.
_MAX_CELL_ROWS = 600
_MAX_SPLIT_SAMPLE_ROWS = 500
_LLOYD_ITERATIONS = 3
_CENTER_BLOCK_SIZE = 16


def partition_experts(points: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the experts' centres and training rows: (experts, columns) and (experts, rows)."""
    if len(points) <= _MAX_SINGLE_EXPERT_ROWS:
        return points.mean(axis=0)[None], np.arange(len(points))[None]
    centers = np.array([points[rows].mean(axis=0) for rows in bisect_cells(points)])
    # Lloyd's iterations move the boundaries into the gaps between materials.
    for _ in range(_LLOYD_ITERATIONS):
        nearest = find_nearest_centers(points, centers)
        sums = np.array([np.bincount(nearest, column, len(centers)) for column in points.T]).T
        counts = np.bincount(nearest, minlength=len(centers))
        centers = sums[counts > 0] / counts[counts > 0, None]
    return centers, _select_training_rows(points, centers)


def bisect_cells(points: FloatArray) -> list[IntArray]:
    """Return the rows of each cell. Cells are halved along their first principal axis."""
    pending = [np.arange(len(points))]
    cells: list[IntArray] = []
    while pending:
        rows = pending.pop()
        if len(rows) <= _MAX_CELL_ROWS:
            cells.append(rows)
            continue
        sample = points[rows[:: math.ceil(len(rows) / _MAX_SPLIT_SAMPLE_ROWS)]]
        axis = np.linalg.eigh(np.atleast_2d(np.cov(sample.T))).eigenvectors[:, -1]
        axis *= np.sign(axis[np.abs(axis).argmax()])
        pending += np.array_split(rows[np.argsort(points[rows] @ axis, kind="stable")], 2)
    return cells


def _select_training_rows(points: FloatArray, centers: FloatArray) -> IntArray:
    """An expert is fitted on the rows of its cell, and on those closest to the cell's boundary."""
    nearest = find_nearest_centers(points, centers)
    half_norms = (centers**2).sum(axis=1) / 2
    # Half the squared distance to the nearest centre, less a term that is constant per point.
    nearest_costs = half_norms[nearest] - np.einsum("ij,ij->i", points, centers[nearest])
    # Negative random ranks put a cell's own rows first, and subsample a cell that has too many.
    interior_ranks = -np.random.default_rng(0).random(len(points))
    training_rows = []
    for first in range(0, len(centers), _CENTER_BLOCK_SIZE):
        block = slice(first, first + _CENTER_BLOCK_SIZE)
        margins = half_norms[block, None] - centers[block] @ points.T - nearest_costs
        for expert, margin in enumerate(margins, first):
            ranks = np.where(nearest == expert, interior_ranks, np.abs(margin))
            rows = np.argpartition(ranks, EXPERT_ROW_COUNT)[:EXPERT_ROW_COUNT]
            training_rows.append(np.sort(rows))
    return np.array(training_rows)
