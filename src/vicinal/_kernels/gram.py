"""Weighted PLS in its dual form, from the Gram matrix K = X X' of a neighbourhood.

With the weights on the diagonal of D and the residuals R of the targets, the next score is K D R q,
made orthonormal to the earlier scores under D. Here q is the leading eigenvector of R'D K D R, and
the first score is the constant 1, which centres the others. A component costs rows x rows
multiply-adds (twice that with several targets), whatever the number of columns.

Row 0 of K is the query. It has weight 0, so it gets scores without changing the model.
"""

import math
from typing import NamedTuple

import numpy as np

from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal._kernels.compilation import inline_subkernel, kernel, subkernel
from vicinal._kernels.eigenvector import (
    EigenWorkspace,
    allocate_eigen_workspace,
    compute_leading_eigenvector,
)
from vicinal._kernels.neighborhood import (
    LocalOutputs,
    WeightedNeighbors,
    gather_targets,
    get_max_pending_count,
    initialize_paths,
)
from vicinal._kernels.pls import allocate_aligned_zeros, center_target
from vicinal._kernels.simd import LANE_COUNT, combine_rows, multiply_rows
from vicinal._kernels.vectors import (
    add_scaled,
    compute_dot,
    compute_weighted_dot,
    fill_vector,
    multiply_elements,
    subtract_symmetric_product,
)

# Vectors over the rows are padded to whole cache lines, with rows of weight 0.
_ROW_ALIGNMENT = 8
_STRIP_ROW_COUNT = 64
_EPSILON = float(np.finfo(np.float64).eps)
# Y is fully explained when its residual variance has fallen to this fraction.
_RESIDUAL_TOLERANCE = 1e-24
# A score with a larger relative rounding error is beyond the numerical rank of K.
_MAX_SCORE_ERROR = 1e-2
# R'D K D R is updated, and computed anew when its trace has fallen to this fraction.
_PRODUCT_REFRESH_RATIO = 1e-5


class DualModels(NamedTuple):
    """Fitted models, one per lane. Component 0 is the constant; those past ``rank`` are unset."""

    scores: FloatArray  # (lanes, 0..components, rows): orthonormal under the weights
    score_errors: FloatArray  # (lanes, 0..components): the estimated rounding error of a score
    y_loadings: FloatArray  # (lanes, 0..components, targets)
    rank: IntArray  # (lanes,)


class GramWorkspace(NamedTuple):
    K: FloatArray  # (rows, rows)
    Y: FloatArray  # (targets, neighbours): the targets that vary in the neighbourhood
    targets: IntArray  # (targets,): their indices
    weights: FloatArray  # (LANE_COUNT, rows)
    residuals: FloatArray  # (LANE_COUNT, targets, rows)
    factors: FloatArray  # (LANE_COUNT, rows)
    products: FloatArray  # (LANE_COUNT, rows): factors K
    projections: FloatArray  # (1, the larger of 1 + components and targets)
    target_products: FloatArray  # (LANE_COUNT, targets, targets): R'D K D R
    lane_state: FloatArray  # (4, LANE_COUNT)
    eigen: EigenWorkspace
    models: DualModels


# The rows of GramWorkspace.lane_state.
_INITIAL_VARIANCE = 0
_RESIDUAL_VARIANCE = 1
_ERROR = 2
_REFRESH_TRACE = 3  # the trace of R'D K D R when it was last computed


def allocate_gram_workspace(
    neighbor_count: int, target_count: int, component_count: int
) -> GramWorkspace:
    row_count = neighbor_count + 1
    # An odd number of cache lines per row spreads a column of K over all sets of the cache.
    width = (math.ceil(row_count / _ROW_ALIGNMENT) | 1) * _ROW_ALIGNMENT
    score_count = component_count + 1
    return GramWorkspace(
        K=allocate_aligned_zeros((row_count, width)),
        Y=np.zeros((target_count, neighbor_count)),
        targets=np.zeros(target_count, np.int64),
        weights=allocate_aligned_zeros((LANE_COUNT, width)),
        residuals=allocate_aligned_zeros((LANE_COUNT, target_count, width)),
        factors=allocate_aligned_zeros((LANE_COUNT, width)),
        products=allocate_aligned_zeros((LANE_COUNT, width)),
        projections=np.zeros((1, max(score_count, target_count))),
        target_products=np.zeros((LANE_COUNT, target_count, target_count)),
        lane_state=np.zeros((4, LANE_COUNT)),
        eigen=allocate_eigen_workspace(target_count),
        models=DualModels(
            scores=allocate_aligned_zeros((LANE_COUNT, score_count, width)),
            score_errors=np.zeros((LANE_COUNT, score_count)),
            y_loadings=np.zeros((LANE_COUNT, score_count, target_count)),
            rank=np.zeros(LANE_COUNT, np.int64),
        ),
    )


@inline_subkernel
def _get_padded_count(row_count: int) -> int:
    return (row_count + _ROW_ALIGNMENT - 1) // _ROW_ALIGNMENT * _ROW_ALIGNMENT


@subkernel
def _gather_gram(gram: FloatArray, rows: IntArray, K: FloatArray) -> None:
    """K = gram[rows][:, rows], but each strip of rows only up to the end of its diagonal block."""
    row_count = len(rows)
    for i in range(row_count):
        source = gram[rows[i]]
        # Unsigned indices need no test for wraparound.
        for j in range(i + 1):
            K[i, j] = source[np.uint64(rows[j])]
        for j in range(np.uint64(i - i % _STRIP_ROW_COUNT), np.uint64(i)):
            K[j, i] = K[i, j]
        fill_vector(K[i, row_count : _get_padded_count(row_count)], 0.0)


@subkernel
def _multiply_gram(
    K: FloatArray, row_count: int, factors: FloatArray, lane_count: int, products: FloatArray
) -> None:
    """products = factors K. Reading only one triangle keeps twice as large a K in the cache."""
    for lane in range(lane_count):
        fill_vector(products[lane, : _get_padded_count(row_count)], 0.0)
    for start in range(0, row_count, _STRIP_ROW_COUNT):
        stop = min(start + _STRIP_ROW_COUNT, row_count)
        if start > 0:
            multiply_rows(K, start, stop, start, factors, lane_count, products)
        combine_rows(K, start, stop, _get_padded_count(stop), factors, lane_count, products)


@inline_subkernel
def _initialize_lane(
    lane: int, weights: FloatArray, target_count: int, workspace: GramWorkspace
) -> None:
    """Centre the targets, which fits component 0."""
    models = workspace.models
    row_count = len(weights) + 1
    width = _get_padded_count(row_count)
    weighted_row_count = 0
    for i in range(width):
        workspace.weights[lane, i] = weights[i - 1] if 0 < i < row_count else 0.0
        weighted_row_count += workspace.weights[lane, i] > 0
        models.scores[lane, 0, i] = 1.0
    variance = 0.0
    for target in range(target_count):
        residuals = workspace.residuals[lane, target]
        fill_vector(residuals[:width], 0.0)
        mean, deviation = center_target(workspace.Y[target], weights, True, residuals[1:row_count])
        models.y_loadings[lane, 0, target] = mean
        variance += deviation * deviation
    max_rank = min(models.scores.shape[1], weighted_row_count) - 1
    models.rank[lane] = max_rank if variance > 0 else 0
    workspace.lane_state[_INITIAL_VARIANCE, lane] = variance
    workspace.lane_state[_RESIDUAL_VARIANCE, lane] = variance
    workspace.lane_state[_ERROR, lane] = 0.0


@inline_subkernel
def _add_score(
    lane: int,
    component: int,
    width: int,
    target_count: int,
    gram_error: float,
    workspace: GramWorkspace,
) -> None:
    """Orthonormalise the lane's product with K, and store it as a score with its error.

    On return, the lane's ``factors`` are the weights times the score.
    """
    scores = workspace.models.scores[lane]
    score_errors = workspace.models.score_errors[lane]
    weights = workspace.weights[lane]
    factors = workspace.factors[lane:]
    projections = workspace.projections
    score = scores[component, :width]
    squared_error = gram_error * gram_error * compute_dot(factors[0, :width], factors[0])
    mean = compute_dot(workspace.products[lane, :width], weights)
    for i in range(width):
        score[i] = workspace.products[lane, i] - mean

    # Classical Gram-Schmidt needs two passes. With one target, only the previous score has a
    # projection above the rounding error, so it takes the place of the first pass.
    if target_count == 1:
        projection = compute_weighted_dot(score, scores[component - 1], weights)
        add_scaled(score, -projection, scores[component - 1])
        squared_error += (projection * score_errors[component - 1]) ** 2
    for _ in range(min(target_count, 2)):
        multiply_elements(weights, score, factors[0, :width])
        multiply_rows(scores, 0, component, width, factors, 1, projections)
        for earlier in range(component):
            squared_error += (projections[0, earlier] * score_errors[earlier]) ** 2
            projections[0, earlier] *= -1
        combine_rows(scores, 0, component, width, projections, 1, scores[component:])

    gain = 1 / np.sqrt(compute_weighted_dot(score, score, weights))
    score_errors[component] = gain * np.sqrt(squared_error)
    for i in range(width):
        score[i] *= gain
        factors[0, i] = weights[i] * score[i]


@inline_subkernel
def _deflate_residuals(
    lane: int, component: int, width: int, target_count: int, workspace: GramWorkspace
) -> float:
    """Regress the residuals on the new score, and return their remaining variance."""
    score = workspace.models.scores[lane, component]
    weights = workspace.weights[lane]
    variance = 0.0
    for target in range(target_count):
        residuals = workspace.residuals[lane, target, :width]
        y_loading = compute_dot(residuals, workspace.factors[lane])
        workspace.models.y_loadings[lane, component, target] = y_loading
        for i in range(width):
            residuals[i] -= y_loading * score[i]
            variance += weights[i] * residuals[i] * residuals[i]
    return variance


@subkernel
def _compute_trace(matrix: FloatArray, size: int) -> float:
    trace = 0.0
    for i in range(size):
        trace += matrix[i, i]
    return trace


@subkernel
def _compute_target_products(
    row_count: int, lane_count: int, target_count: int, workspace: GramWorkspace
) -> None:
    width = _get_padded_count(row_count)
    factors = workspace.factors
    for target in range(target_count):
        for lane in range(lane_count):
            residuals = workspace.residuals[lane, target]
            multiply_elements(workspace.weights[lane], residuals, factors[lane, :width])
        _multiply_gram(workspace.K, row_count, factors, lane_count, workspace.products)
        for lane in range(lane_count):
            weights = workspace.weights[lane]
            multiply_elements(weights, workspace.products[lane], factors[lane, :width])
            matrix = workspace.target_products[lane]
            residuals = workspace.residuals[lane]
            multiply_rows(residuals, 0, target + 1, width, factors[lane:], 1, matrix[target:])
            for other in range(target):
                matrix[other, target] = matrix[target, other]
    for lane in range(lane_count):
        trace = _compute_trace(workspace.target_products[lane], target_count)
        workspace.lane_state[_REFRESH_TRACE, lane] = trace


@inline_subkernel
def _deflate_target_products(
    lane: int, component: int, width: int, target_count: int, workspace: GramWorkspace
) -> None:
    """Subtract g c' + c g', with the y loadings c and g = R'D z + (t'D z) c / 2 for z = K D t."""
    y_loadings = workspace.models.y_loadings[lane, component]
    weighted = workspace.factors[lane:]
    score_product = compute_dot(weighted[0, :width], workspace.products[lane])
    multiply_elements(workspace.weights[lane], workspace.products[lane], weighted[0, :width])
    projections = workspace.projections
    multiply_rows(workspace.residuals[lane], 0, target_count, width, weighted, 1, projections)
    add_scaled(projections[0, :target_count], score_product / 2, y_loadings)
    products = workspace.target_products[lane]
    subtract_symmetric_product(products, projections[0, :target_count], y_loadings)


@subkernel
def _fit_dual_lanes(
    weights: FloatArray,
    neighbor_count: int,
    target_count: int,
    max_error: float,
    workspace: GramWorkspace,
) -> bool:
    """Fit one model per row of ``weights``, and return whether all are complete.

    A lane ends early when the estimated error of its predictions, in the units of Y, would exceed
    ``max_error``. The error of an element of K is about epsilon times the largest element.
    """
    lane_count = len(weights)
    row_count = neighbor_count + 1
    width = _get_padded_count(row_count)
    K = workspace.K
    factors = workspace.factors
    state = workspace.lane_state
    rank = workspace.models.rank
    gram_error = 0.0
    for i in range(row_count):
        gram_error = max(gram_error, _EPSILON * K[i, i])
    for lane in range(lane_count):
        _initialize_lane(lane, weights[lane, :neighbor_count], target_count, workspace)

    is_complete = True
    needs_products = target_count > 1
    for component in range(1, workspace.models.scores.shape[1]):
        if needs_products:
            _compute_target_products(row_count, lane_count, target_count, workspace)
            needs_products = False
        has_active_lane = False
        for lane in range(lane_count):
            if component > rank[lane]:
                continue
            has_active_lane = True
            residuals = workspace.residuals[lane]
            direction = residuals[0]
            if target_count > 1:
                matrix = workspace.target_products[lane]
                compute_leading_eigenvector(matrix, target_count, workspace.eigen)
                direction = factors[lane]
                fill_vector(direction[:width], 0.0)
                eigenvector = workspace.eigen.eigenvector
                combine_rows(residuals, 0, target_count, width, eigenvector, 1, factors[lane:])
            multiply_elements(workspace.weights[lane], direction, factors[lane, :width])
        if not has_active_lane:
            break
        _multiply_gram(K, row_count, factors, lane_count, workspace.products)

        for lane in range(lane_count):
            if component > rank[lane]:
                continue
            _add_score(lane, component, width, target_count, gram_error, workspace)
            score_error = workspace.models.score_errors[lane, component]
            state[_ERROR, lane] += score_error * np.sqrt(state[_RESIDUAL_VARIANCE, lane])
            if not (score_error < _MAX_SCORE_ERROR and state[_ERROR, lane] <= max_error):
                rank[lane] = component - 1
                is_complete = False
                continue
            variance = _deflate_residuals(lane, component, width, target_count, workspace)
            state[_RESIDUAL_VARIANCE, lane] = variance
            if variance <= _RESIDUAL_TOLERANCE * state[_INITIAL_VARIANCE, lane]:
                rank[lane] = component

        if target_count > 1:
            _multiply_gram(K, row_count, factors, lane_count, workspace.products)
            for lane in range(lane_count):
                if component < rank[lane]:
                    _deflate_target_products(lane, component, width, target_count, workspace)
                    trace = _compute_trace(workspace.target_products[lane], target_count)
                    needs_products |= trace < _PRODUCT_REFRESH_RATIO * state[_REFRESH_TRACE, lane]
    return is_complete


@subkernel
def _write_outputs(
    lane: int,
    targets: IntArray,
    neighbor_count: int,
    models: DualModels,
    path: FloatArray,
    query_scores: FloatArray,
    scores: FloatArray,
) -> None:
    rank = models.rank[lane]
    for slot in range(len(targets)):
        prediction = 0.0
        for component in range(len(path)):
            if component <= rank:
                y_loading = models.y_loadings[lane, component, slot]
                prediction += models.scores[lane, component, 0] * y_loading
            path[component, targets[slot]] = prediction
    for component in range(len(query_scores)):
        query_scores[component] = models.scores[lane, component + 1, 0] if component < rank else 0.0
    for component in range(min(len(scores), rank)):
        for i in range(neighbor_count):
            scores[component, i] = models.scores[lane, component + 1, i + 1]


@kernel
def fit_gram_neighborhoods(
    gram: FloatArray,
    gram_rows: IntArray,
    Y: FloatArray,
    neighbors: WeightedNeighbors,
    max_error: float,
    is_pending: BoolArray,
    workspace: GramWorkspace,
    outputs: LocalOutputs,
) -> None:
    """Fit each pending (query, size), and clear ``is_pending`` where the fit is accurate.

    ``gram_rows[query]`` holds the row of ``gram`` of the query, then those of its neighbours.
    """
    indices, counts, weights, order = neighbors
    for query in order:
        max_count = get_max_pending_count(counts[query], is_pending[query])
        _gather_gram(gram, gram_rows[query, : max_count + 1], workspace.K)
        for size in range(counts.shape[1] - 1, -1, -1):
            if not is_pending[query, size]:
                continue
            count = counts[query, size]
            target_count = gather_targets(Y, indices[query, :count], workspace.Y, workspace.targets)
            is_accurate = True
            for first_lane in range(0, weights.shape[2], LANE_COUNT):
                lane_weights = weights[query, size, first_lane : first_lane + LANE_COUNT]
                is_accurate &= _fit_dual_lanes(
                    lane_weights, count, target_count, max_error, workspace
                )
                for lane in range(len(lane_weights)):
                    fit = query, size, first_lane + lane
                    initialize_paths(Y[indices[query, 0]], outputs.paths[fit])
                    _write_outputs(
                        lane,
                        workspace.targets[:target_count],
                        count,
                        workspace.models,
                        outputs.paths[fit],
                        outputs.query_scores[fit],
                        outputs.scores[fit],
                    )
            is_pending[query, size] = not is_accurate
