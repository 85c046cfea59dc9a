"""Farthest-point searches that never store the full distance matrix.

Every distance in this module is squared and Euclidean.
"""

import math

import numpy as np
from sklearn.utils.extmath import randomized_svd

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.linear.standardization import sum_row_squares

_BLOCK_SIZE = 512
_MAX_SAMPLED_ROWS = 2000
# With the residual norm and two terms for the squared norms, a sketch has 32 float32 values.
_SKETCH_AXIS_COUNT = 29
# Relative to two rows' squared norms, this exceeds the float32 rounding of their sketches.
_SKETCH_TOLERANCE = 1e-5
_RADIUS_TOLERANCE = 1e-9


class PointCloud:
    """Rows as points, with low-dimensional sketches that give lower bounds on distances."""

    def __init__(self, values: FloatArray) -> None:
        # Centring on a row near the mean avoids cancellation, and keeps exact ties exact.
        sampled_rows = values[:: math.ceil(len(values) / _MAX_SAMPLED_ROWS)]
        distances_to_mean = np.square(sampled_rows - sampled_rows.mean(axis=0)).sum(axis=1)
        origin = sampled_rows[distances_to_mean.argmin()]
        self.points = values - origin
        self.squared_norms = sum_row_squares(self.points)
        self._sketch_scale = self.squared_norms.max() or 1.0

        # Scores on a few axes, with the norm of the residual, never overestimate a distance.
        axis_count = min(_SKETCH_AXIS_COUNT, *sampled_rows.shape)
        *_, axes = randomized_svd(sampled_rows - origin, axis_count, n_iter=1, random_state=0)
        scores = self.points @ axes.T
        residual_squares = np.maximum(self.squared_norms - np.square(scores).sum(axis=1), 0)
        sketches = np.c_[scores, np.sqrt(residual_squares)] / np.sqrt(self._sketch_scale)

        # |a - b|^2 = (a, |a|^2, 1) . (-2b, 1, |b|^2), so one matrix product gives the bounds.
        norm_terms = self.squared_norms / self._sketch_scale * (1 - _SKETCH_TOLERANCE)
        ones = np.ones(len(values))
        self._left_factors = np.c_[sketches, norm_terms, ones].astype(np.float32)
        self._right_factors = np.c_[-2 * sketches, ones, norm_terms].astype(np.float32)

    def compute_distances(self, rows: IntArray, other_rows: IntArray) -> FloatArray:
        distances = self.points[rows] @ self.points[other_rows].T
        distances *= -2
        distances += self.squared_norms[rows, None]
        distances += self.squared_norms[other_rows]
        return distances

    def update_min_distances(
        self, min_distances: FloatArray, rows: IntArray, members: IntArray
    ) -> None:
        """Lower ``min_distances[rows]`` to the distance of the nearest of ``members``."""
        for start in range(0, len(members), _BLOCK_SIZE):
            self._update_from_block(min_distances, rows, members[start : start + _BLOCK_SIZE])

    def _update_from_block(
        self, min_distances: FloatArray, rows: IntArray, members: IntArray
    ) -> None:
        member_factors = self._right_factors[members]

        def process_chunk(chunk: slice) -> None:
            chunk_rows = rows[chunk]
            row_factors = self._left_factors.take(chunk_rows, axis=0)
            lower_bounds = (member_factors @ row_factors.T).min(axis=0)
            candidates = chunk_rows[lower_bounds <= min_distances[chunk_rows] / self._sketch_scale]
            distances = self.compute_distances(candidates, members).min(axis=1)
            min_distances[candidates] = np.minimum(min_distances[candidates], distances)

        row_cost = member_factors.size + self.points.shape[1]
        run_parallel_chunks(process_chunk, len(rows), row_cost, max_chunk_size=4 * _BLOCK_SIZE)

    def find_farthest_pair(self, rows: IntArray) -> tuple[int, int]:
        """Return the two most distant of ``rows``, the higher index first."""
        rows = rows[np.argsort(-self.squared_norms[rows], kind="stable")]
        radii = np.sqrt(self.squared_norms[rows]) * (1 + _RADIUS_TOLERANCE)
        max_distance = 0.0
        pair = (rows[0], rows[-1])
        for first_start in range(0, len(rows), _BLOCK_SIZE):
            first_block = rows[first_start : first_start + _BLOCK_SIZE]
            for second_start in range(first_start, len(rows), _BLOCK_SIZE):
                # By the triangle inequality, no later block has a more distant pair.
                if (radii[first_start] + radii[second_start]) ** 2 < max_distance:
                    break
                second_block = rows[second_start : second_start + _BLOCK_SIZE]
                distances = self.compute_distances(first_block, second_block)
                first, second = np.unravel_index(distances.argmax(), distances.shape)
                if distances[first, second] > max_distance:
                    max_distance = distances[first, second]
                    pair = (first_block[first], second_block[second])
        return int(max(pair)), int(min(pair))


class MaximinSet:
    """A set of rows that finds the unassigned row with the largest distance to its members.

    Only the distances of the farthest rows, the candidates, are updated on every addition.
    Distances never increase, so the best candidate is the global maximum while it exceeds the
    last known distance of every other row. Then one matrix product updates all rows.
    """

    def __init__(self, cloud: PointCloud, is_unassigned: BoolArray) -> None:
        """Several sets may share ``is_unassigned``, which `add_rows` modifies."""
        self.members: list[int] = []
        self._cloud = cloud
        self._is_unassigned = is_unassigned
        self._min_distances = np.full(len(is_unassigned), np.inf)
        self._processed_member_count = 0
        self._candidates: IntArray = np.empty(0, dtype=np.intp)
        self._candidate_indices: dict[int, int] = {}
        self._candidate_distances: FloatArray = np.empty((0, 0))
        self._max_other_distance = np.inf

    def __len__(self) -> int:
        return len(self.members)

    def add_rows(self, rows: list[int]) -> None:
        self.members += rows
        self._is_unassigned[rows] = False
        candidates = self._candidates
        if not len(candidates):
            return
        if len(rows) == 1 and rows[0] in self._candidate_indices:
            distances = self._candidate_distances[self._candidate_indices[rows[0]]]
            self._min_distances[candidates] = np.minimum(self._min_distances[candidates], distances)
        else:
            self._cloud.update_min_distances(self._min_distances, candidates, np.array(rows))

    def find_farthest_row(self) -> int:
        """Return the farthest unassigned row; the lowest index on a tie."""
        rows = self._candidates[self._is_unassigned[self._candidates]]
        if not len(rows) or self._min_distances[rows].max() <= self._max_other_distance:
            self._refresh_candidates()
            rows = self._candidates
        return int(rows[self._min_distances[rows].argmax()])

    def _refresh_candidates(self) -> None:
        rows: IntArray = np.flatnonzero(self._is_unassigned)
        new_members = np.array(self.members[self._processed_member_count :])
        self._cloud.update_min_distances(self._min_distances, rows, new_members)
        self._processed_member_count = len(self.members)
        self._max_other_distance = -np.inf
        if len(rows) > _BLOCK_SIZE:
            distances = self._min_distances[rows]
            self._max_other_distance = np.partition(distances, -_BLOCK_SIZE)[-_BLOCK_SIZE]
            is_candidate = distances > self._max_other_distance
            is_candidate[distances.argmax()] = True
            rows = rows[is_candidate]
        self._candidates = rows
        self._candidate_indices = {row: index for index, row in enumerate(rows.tolist())}
        self._candidate_distances = self._cloud.compute_distances(rows, rows)
