"""One weighted PLS per query in its primal form, on the spectra of its neighbours."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal._kernels.compilation import kernel, subkernel
from vicinal._kernels.neighborhood import (
    LocalOutputs,
    WeightedNeighbors,
    gather_targets,
    get_max_pending_count,
    initialize_paths,
)
from vicinal._kernels.pls import MEAN_SQUARE, PLSModels, PLSSettings, PLSWorkspace
from vicinal._kernels.simd import LANE_COUNT
from vicinal._kernels.vectors import add_scaled, compute_dot, fill_vector

# A fit is aborted when its error amplification exceeds this multiple of the risk limit.
_ABORT_FACTOR = 50
_GATHER_BLOCK_SIZE = 4

# The rows of LocalWorkspace.vectors. One row of coefficients per target follows them.
_ORIGIN = 0
_QUERY = 1
_QUERY_RESIDUAL = 2
VECTOR_COUNT = 3


class LocalWorkspace(NamedTuple):
    """The working memory of `fit_neighborhoods`. The dtype of X sets the precision."""

    X: FloatArray  # (neighbours, padded columns)
    Y: FloatArray  # (targets, neighbours): the targets that vary in the neighbourhood
    targets: IntArray  # (targets,): their indices
    vectors: FloatArray  # (VECTOR_COUNT + targets, padded columns)
    models: PLSModels
    pls: PLSWorkspace


@subkernel
def _predict_query(
    lane: int,
    targets: IntArray,
    models: PLSModels,
    mean_squares: FloatArray,
    y_deviations: FloatArray,
    vectors: FloatArray,
    path: FloatArray,
    query_scores: FloatArray,
    norm_products: FloatArray,
) -> float:
    """Fill the last three arguments for one lane, and return the rounding risk.

    The risk is the first-order change in the predictions, in target SDs, per unit of relative
    error. An error in S = X'Dy, of order rms(x) sd(y), rotates a weight vector by its ratio to the
    deflated S. The prediction changes in proportion to the query's spectral residual.
    """
    residual = vectors[_QUERY_RESIDUAL]
    coefficients = vectors[VECTOR_COUNT:]
    y_scale = models.y_scale[lane]
    for j in range(len(residual)):
        residual[j] = (vectors[_QUERY, j] - models.x_mean[lane, j]) * models.x_gain[lane, j]
    norm_count = len(targets) if norm_products.shape[1] else 0
    for slot in range(len(targets)):
        path[0, targets[slot]] = models.y_mean[lane, slot]
    for slot in range(norm_count):
        fill_vector(coefficients[slot], 0.0)

    risk = 0.0
    for component in range(len(query_scores)):
        rotation = models.rotations[lane, component]
        y_loading = models.y_loadings[lane, component, : len(targets)]
        score = rotation_square = residual_square = 0.0
        for j in range(len(residual)):
            score += residual[j] * rotation[j]
            rotation_square += rotation[j] * rotation[j]
            residual_square += residual[j] * residual[j] * mean_squares[j]
        query_scores[component] = score
        add_scaled(residual, -score, models.loadings[lane, component])

        max_relative_slope = 0.0
        for slot in range(len(targets)):
            target = targets[slot]
            slope = y_loading[slot] * y_scale[slot]
            path[component + 1, target] = path[component, target] + score * slope
            if slope != 0:
                max_relative_slope = max(max_relative_slope, abs(slope) / y_deviations[target])
        if max_relative_slope > 0:
            loading_square = compute_dot(y_loading, y_loading)
            error_scale = np.sqrt(residual_square * models.y_variance[lane] / loading_square)
            score_variance = models.score_variances[lane, component]
            risk += error_scale * max_relative_slope * rotation_square / score_variance

        for slot in range(norm_count):
            add_scaled(coefficients[slot], y_loading[slot], rotation)
            coefficient_square = compute_dot(coefficients[slot], coefficients[slot])
            product = compute_dot(residual, residual) * coefficient_square
            norm_products[component, targets[slot]] = np.sqrt(product)
    return risk


@subkernel
def _write_coefficients(
    lane: int, targets: IntArray, gain: float, models: PLSModels, out: FloatArray
) -> None:
    """out[a, target] = the coefficients with a components, for rows that were scaled by gain."""
    x_gain = models.x_gain[lane]
    for component in range(len(out) - 1):
        rotation = models.rotations[lane, component]
        for slot in range(len(targets)):
            slope = models.y_loadings[lane, component, slot] * models.y_scale[lane, slot] * gain
            previous = out[component, targets[slot]]
            current = out[component + 1, targets[slot]]
            for j in range(len(current)):
                current[j] = previous[j] + slope * rotation[j] * x_gain[j]


@subkernel
def _estimate_range(X: FloatArray, rows: IntArray, origin: FloatArray) -> float:
    """Return the summed absolute difference of the first, middle and last row from ``origin``."""
    total = 0.0
    for i in (0, len(rows) // 2, len(rows) - 1):
        for j in range(X.shape[1]):
            total += abs(X[rows[i], j] - origin[j])
    return total


@subkernel
def _gather_spectra(
    X: FloatArray, rows: IntArray, origin: FloatArray, gain: float, out: FloatArray
) -> None:
    """Copy up to four rows at once, which keeps more cache misses in flight than one would.

    Within a loop over the blocks, LLVM could not rule out aliasing, and would not vectorise this.
    """
    if len(rows) < _GATHER_BLOCK_SIZE:
        for i in range(len(rows)):
            for j in range(X.shape[1]):
                out[i, j] = (X[rows[i], j] - origin[j]) * gain
        return
    row_0, row_1, row_2, row_3 = X[rows[0]], X[rows[1]], X[rows[2]], X[rows[3]]
    for j in range(X.shape[1]):
        offset = origin[j]
        out[0, j] = (row_0[j] - offset) * gain
        out[1, j] = (row_1[j] - offset) * gain
        out[2, j] = (row_2[j] - offset) * gain
        out[3, j] = (row_3[j] - offset) * gain


@kernel
def fit_neighborhoods(
    fit_lanes: Callable[..., float],
    X: FloatArray,
    Y: FloatArray,
    y_deviations: FloatArray,
    queries: FloatArray,
    neighbors: WeightedNeighbors,
    settings: PLSSettings,
    risk_limit: float,
    is_pending: BoolArray,
    workspace: LocalWorkspace,
    outputs: LocalOutputs,
) -> None:
    """Fit each pending (query, size) with all its weightings, in the precision of the workspace.

    ``fit_lanes`` is that kernel, from `link_kernel`. ``is_pending`` is cleared for the fits whose
    rounding risk is within ``risk_limit``.
    """
    indices, counts, weights, order = neighbors
    local_X, local_Y, targets, vectors, models, pls_workspace = workspace
    column_count = X.shape[1]
    abort_threshold = _ABORT_FACTOR * risk_limit
    for query in order:
        max_count = get_max_pending_count(counts[query], is_pending[query])
        if max_count == 0:
            continue

        # The rows are gathered relative to the neighbour of largest weight and scaled to order 1,
        # so that rounding is relative to the variation within the neighbourhood.
        rows = indices[query, :max_count]
        origin_index = 0
        for i in range(counts[query, 0]):
            if weights[query, 0, 0, i] > weights[query, 0, 0, origin_index]:
                origin_index = i
        origin = X[indices[query, origin_index]]
        value_range = _estimate_range(X, rows, origin)
        if value_range == 0 and risk_limit < np.inf:
            continue
        gain = column_count / value_range if value_range > 0 else 1.0
        # In reverse, so that the first rows are still in the cache when the fit starts on them.
        last_block = (max_count - 1) // _GATHER_BLOCK_SIZE * _GATHER_BLOCK_SIZE
        for i in range(last_block, -1, -_GATHER_BLOCK_SIZE):
            _gather_spectra(X, rows[i : i + _GATHER_BLOCK_SIZE], origin, gain, local_X[i:])
        for j in range(column_count):
            vectors[_ORIGIN, j] = origin[j] * gain
            vectors[_QUERY, j] = (queries[query, j] - origin[j]) * gain

        # The largest size goes first, which leaves the rows of the smaller ones in the cache.
        for size in range(counts.shape[1] - 1, -1, -1):
            count = counts[query, size]
            is_accurate = is_pending[query, size]
            target_count = gather_targets(Y, indices[query, :count], local_Y, targets)
            for first_lane in range(0, weights.shape[2], LANE_COUNT):
                if not is_accurate:
                    break
                lane_weights = weights[query, size, first_lane : first_lane + LANE_COUNT]
                amplification = fit_lanes(
                    local_X,
                    vectors[_ORIGIN],
                    local_Y[:target_count],
                    lane_weights,
                    count,
                    settings,
                    abort_threshold,
                    models,
                    pls_workspace,
                )
                is_accurate = amplification <= abort_threshold
                for lane in range(len(lane_weights) if is_accurate else 0):
                    fit = query, size, first_lane + lane
                    initialize_paths(Y[rows[0]], outputs.paths[fit])
                    risk = _predict_query(
                        lane,
                        targets[:target_count],
                        models,
                        pls_workspace.state.column_moments[lane, MEAN_SQUARE],
                        y_deviations,
                        vectors,
                        outputs.paths[fit],
                        outputs.query_scores[fit],
                        outputs.norm_products[fit],
                    )
                    is_accurate &= risk <= risk_limit or risk_limit == np.inf
                    if outputs.coefficients.shape[3]:
                        _write_coefficients(
                            lane, targets[:target_count], gain, models, outputs.coefficients[fit]
                        )
                    scores = outputs.scores[fit]
                    for component in range(len(scores)):
                        for i in range(count):
                            scores[component, i] = models.scores[lane, component, i]
            if is_accurate:
                is_pending[query, size] = False
