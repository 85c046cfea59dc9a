"""Weighted PLS by the improved kernel algorithm of Dayal and MacGregor (1997).

A *lane* is one weighting of the rows, and up to `LANE_COUNT` lanes share each pass over the
matrix. A global fit is one lane, the folds of a cross-validation are lanes with weights 0 and 1,
and the bandwidths of a local model are lanes. In the comments, D is the diagonal matrix of the
weights and S = X'DY.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.compilation import inline_subkernel, kernel, subkernel
from vicinal._kernels.eigenvector import (
    EigenWorkspace,
    allocate_eigen_workspace,
    compute_leading_eigenvector,
)
from vicinal._kernels.simd import LANE_COUNT, combine_rows, multiply_rows
from vicinal._kernels.sweeps import SweepBuffers, sum_weighted_rows, sweep_rows
from vicinal._kernels.vectors import (
    add_scaled,
    compute_dot,
    compute_weighted_dot,
    fill_vector,
    multiply_elements,
    scale_vector,
    subtract_symmetric_product,
)

ALGORITHMS = ("kernel", "simpls", "modified")
_KERNEL = ALGORITHMS.index("kernel")
_SIMPLS = ALGORITHMS.index("simpls")
_MODIFIED = ALGORITHMS.index("modified")

_CACHE_LINE_BYTES = 64
# A score variance is rounding noise below these fractions of the columns' variance and mean square.
_VARIANCE_NOISE = 1e-20
_MEAN_SQUARE_NOISE = 1e-28
# Y is fully explained when |S|^2 has fallen to this fraction of its initial value.
_COVARIANCE_TOLERANCE = 1e-30
# Columns whose mean exceeds their range by this factor are shifted before they are summed.
_MAX_OFFSET_RATIO = 1e3
# S'S is updated, and computed anew when its trace has fallen to this fraction.
_PRODUCT_REFRESH_RATIO = 1e-2

# The rows of PLSState.lane_values.
_SCORE_OFFSET = 0
_INITIAL_SQUARED_NORM = 1  # |S|^2 before the first component
_REFRESH_SQUARED_NORM = 2  # |S|^2 when S'S was last computed

# The rows of PLSState.column_moments.
MEAN_SQUARE = 0
_NOISE_VARIANCE = 1
_RESIDUAL_VARIANCE = 2


class PLSSettings(NamedTuple):
    algorithm: int = 0  # index into ALGORITHMS
    scale_x: bool = False
    scale_y: bool = False
    center: bool = True
    triangle: bool = False  # the caller guarantees that the matrix is zero above its diagonal


class PLSModels(NamedTuple):
    """Fitted models, one per lane, for ``x = (row - x_mean) * x_gain``.

    Score a is ``x @ rotations[a]``, and adds ``y_loadings[a] * y_scale`` times itself to
    ``y_mean``. Components from ``rank`` on are all zero.
    """

    x_mean: FloatArray  # (lanes, columns)
    x_gain: FloatArray  # (lanes, columns): 1, or 1 / sd with scaling and 0 for a constant column
    y_mean: FloatArray  # (lanes, targets)
    y_scale: FloatArray  # (lanes, targets): 1, or the sd with scaling
    rotations: FloatArray  # (lanes, components, columns)
    loadings: FloatArray  # (lanes, components, columns)
    y_loadings: FloatArray  # (lanes, components, targets)
    scores: FloatArray  # (lanes, components, rows), including rows of weight 0
    score_variances: FloatArray  # (lanes, components)
    rank: IntArray  # (lanes,)
    x_variance: FloatArray  # (lanes, columns): of x; that of the first lane, unless X is scaled
    y_variance: FloatArray  # (lanes,): the total variance of y / y_scale


class PLSState(NamedTuple):
    """The intermediate results of a fit, all in float64."""

    column_sums: FloatArray  # (2, LANE_COUNT, columns): of the values and of their squares
    column_moments: FloatArray  # (lanes, 3, columns)
    covariances: FloatArray  # (lanes, targets, columns): the deflated S
    residuals: FloatArray  # (lanes, targets, rows)
    y_deviations: FloatArray  # (lanes, targets): the sd of y / y_scale
    scores: FloatArray  # (lanes, rows): of the current component
    lane_values: FloatArray  # (3, lanes)
    loading_basis: FloatArray  # (lanes, components or 0, columns): orthonormal, for SIMPLS
    target_products: FloatArray  # (lanes, targets, targets): S'S
    eigen: EigenWorkspace


class PLSWorkspace(NamedTuple):
    """Only ``buffers`` has the dtype of the matrix, so most of the code is translated once."""

    buffers: SweepBuffers
    state: PLSState


def allocate_aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> FloatArray:
    """Return zeros that start on a cache line, so that no vector load straddles two lines."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    offset = -buffer.__array_interface__["data"][0] % _CACHE_LINE_BYTES
    return buffer[offset : offset + byte_count].view(dtype).reshape(shape)


def allocate_models(
    lane_count: int,
    shape: tuple[int, ...],
    target_count: int,
    component_count: int,
    settings: PLSSettings,
    dtype: DTypeLike,
) -> tuple[PLSModels, PLSWorkspace]:
    """Allocate the output and the workspace of `fit_lanes` for a matrix of this shape and dtype."""
    row_count, column_count = shape
    models = PLSModels(
        x_mean=np.empty((lane_count, column_count)),
        x_gain=np.empty((lane_count, column_count)),
        y_mean=np.empty((lane_count, target_count)),
        y_scale=np.empty((lane_count, target_count)),
        rotations=allocate_aligned_zeros((lane_count, component_count, column_count)),
        loadings=allocate_aligned_zeros((lane_count, component_count, column_count)),
        y_loadings=np.empty((lane_count, component_count, target_count)),
        scores=np.empty((lane_count, component_count, row_count)),
        score_variances=np.empty((lane_count, component_count)),
        rank=np.empty(lane_count, np.int64),
        x_variance=np.empty((lane_count, column_count)),
        y_variance=np.empty(lane_count),
    )
    basis_size = component_count if settings.algorithm == _SIMPLS else 0
    buffers = SweepBuffers(
        vectors=allocate_aligned_zeros((LANE_COUNT, column_count), dtype),
        partial_sums=allocate_aligned_zeros((2, LANE_COUNT, column_count), dtype),
        coefficients=np.empty((LANE_COUNT, row_count), dtype),
    )
    state = PLSState(
        column_sums=np.empty((2, LANE_COUNT, column_count)),
        column_moments=np.empty((lane_count, 3, column_count)),
        covariances=np.empty((lane_count, target_count, column_count)),
        residuals=np.empty((lane_count, target_count, row_count)),
        y_deviations=np.empty((lane_count, target_count)),
        scores=np.zeros((lane_count, row_count)),
        lane_values=np.empty((3, lane_count)),
        loading_basis=np.empty((lane_count, basis_size, column_count)),
        target_products=np.empty((lane_count, target_count, target_count)),
        eigen=allocate_eigen_workspace(target_count),
    )
    return models, PLSWorkspace(buffers, state)


@subkernel
def center_target(
    y: FloatArray, weights: FloatArray, center: bool, residuals: FloatArray
) -> tuple[float, float]:
    """Fill ``residuals`` with the centred y, and return the weighted mean and sd.

    The value of a row that has weight is subtracted first, so a constant y gives exactly 0.
    """
    row_count = len(residuals)
    origin_row = 0
    # The weights sum to 1, so at least one is 1 / row_count or more.
    while weights[origin_row] * row_count < 0.5 and origin_row < row_count - 1:
        origin_row += 1
    origin = y[origin_row] if center else 0.0
    for i in range(row_count):
        residuals[i] = y[i] - origin
    mean = compute_dot(residuals, weights) if center else 0.0
    variance = 0.0
    for i in range(row_count):
        residuals[i] -= mean
        variance += weights[i] * residuals[i] * residuals[i]
    return origin + mean, np.sqrt(variance)


@subkernel
def _compute_target_products(
    covariances: FloatArray, gain: FloatArray, scaled: FloatArray, products: FloatArray
) -> None:
    """products = (gain * S)'(gain * S). The first row of ``scaled`` is overwritten."""
    for target in range(len(covariances)):
        for j in range(len(gain)):
            scaled[0, j] = covariances[target, j] * gain[j] * gain[j]
        multiply_rows(covariances, 0, target + 1, len(gain), scaled, 1, products[target:])
        for other in range(target):
            products[other, target] = products[target, other]


@inline_subkernel
def _compute_rotation(
    component: int, lane: int, target_count: int, algorithm: int, models: PLSModels, state: PLSState
) -> float:
    """Set r = w - R P'w. Return the noise variance of its score, or 0 if Y is fully explained."""
    covariances = state.covariances[lane, :target_count]
    moments = state.column_moments[lane]
    rotations = models.rotations[lane]
    loadings = models.loadings[lane]
    rotation = rotations[component]

    squared_norm = 0.0
    for target in range(target_count):
        squared_norm += compute_dot(covariances[target], covariances[target])
    if component == 0:
        state.lane_values[_INITIAL_SQUARED_NORM, lane] = squared_norm
        state.lane_values[_REFRESH_SQUARED_NORM, lane] = np.inf
    if not squared_norm > _COVARIANCE_TOLERANCE * state.lane_values[_INITIAL_SQUARED_NORM, lane]:
        return 0.0

    gain = loadings[component]  # unused until the loading is computed
    fill_vector(gain, 1.0)
    if algorithm == _MODIFIED:  # correlations instead of covariances
        for j in range(len(rotation)):
            variance = moments[_RESIDUAL_VARIANCE, j]
            threshold = max(1e-14 * moments[MEAN_SQUARE, j], moments[_NOISE_VARIANCE, j])
            gain[j] = 1 / np.sqrt(variance) if variance > threshold else 0.0

    # w is the leading left singular vector of gain * S.
    direction = state.eigen.eigenvector
    direction[0, 0] = 1.0
    if target_count > 1:
        products = state.target_products[lane]
        refresh_norm = _PRODUCT_REFRESH_RATIO * state.lane_values[_REFRESH_SQUARED_NORM, lane]
        if algorithm != _KERNEL or squared_norm < refresh_norm:
            _compute_target_products(covariances, gain, rotations[component:], products)
            state.lane_values[_REFRESH_SQUARED_NORM, lane] = squared_norm
        compute_leading_eigenvector(products, target_count, state.eigen)
    fill_vector(rotation, 0.0)
    combine_rows(covariances, 0, target_count, len(rotation), direction, 1, rotations[component:])
    weight_square = noise_variance = 0.0
    for j in range(len(rotation)):
        rotation[j] *= gain[j]
        weight_square += rotation[j] * rotation[j]
        noise_variance += rotation[j] * rotation[j] * moments[_NOISE_VARIANCE, j]
    scale_vector(rotation, 1 / np.sqrt(weight_square))
    noise_variance /= weight_square

    # Modified Gram-Schmidt, which is stable on collinear spectra.
    for earlier in range(component):
        add_scaled(rotation, -compute_dot(loadings[earlier], rotation), rotations[earlier])
    return noise_variance + compute_weighted_dot(rotation, rotation, moments[_NOISE_VARIANCE])


@subkernel
def _deflate_simpls(
    component: int, loading: FloatArray, basis: FloatArray, covariances: FloatArray
) -> None:
    """Extend the orthonormal basis of the loadings, and project it out of S."""
    vector = basis[component]
    fill_vector(vector, 0.0)
    add_scaled(vector, 1.0, loading)
    for _ in range(2):  # one pass loses orthogonality
        for earlier in range(component):
            add_scaled(vector, -compute_dot(basis[earlier], vector), basis[earlier])
    scale_vector(vector, 1 / np.sqrt(compute_dot(vector, vector)))
    for target in range(len(covariances)):
        covariance = covariances[target]
        for earlier in range(component + 1):
            add_scaled(covariance, -compute_dot(basis[earlier], covariance), basis[earlier])


@inline_subkernel
def _deflate_targets(
    component: int,
    lane: int,
    target_count: int,
    algorithm: int,
    weights: FloatArray,
    models: PLSModels,
    state: PLSState,
) -> None:
    """Regress Y on the new score, and remove the component from the residuals and from S."""
    scores = models.scores[lane, component]
    score_variance = models.score_variances[lane, component]
    loading = models.loadings[lane, component]
    y_loadings = models.y_loadings[lane, component]
    covariances = state.covariances[lane, :target_count]
    for target in range(target_count):
        residuals = state.residuals[lane, target, : len(weights)]
        covariance = compute_weighted_dot(residuals, scores, weights)
        y_loadings[target] = covariance / score_variance
        add_scaled(residuals, -y_loadings[target], scores)
        if algorithm != _SIMPLS:
            add_scaled(covariances[target], -covariance, loading)

    if algorithm == _MODIFIED:
        variances = state.column_moments[lane, _RESIDUAL_VARIANCE]
        for j in range(len(loading)):
            variances[j] -= score_variance * loading[j] * loading[j]
    elif algorithm == _SIMPLS:
        _deflate_simpls(component, loading, state.loading_basis[lane], covariances)
    elif target_count > 1:
        # With v = (t'Dt) p, S has lost v q', so S'S loses g q' + q g' for g = S'v + (v'v) q / 2.
        update = state.eigen.coefficients
        loadings = models.loadings[lane, component:]
        multiply_rows(covariances, 0, target_count, len(loading), loadings, 1, update)
        loading_square = score_variance * compute_dot(loading, loading)
        add_scaled(update[0, :target_count], loading_square / 2, y_loadings)
        scale_vector(update[0, :target_count], score_variance)
        subtract_symmetric_product(
            state.target_products[lane], update[0, :target_count], y_loadings
        )


@subkernel
def _compute_column_moments(
    lane_count: int,
    variance_lane_count: int,
    origin: FloatArray,
    settings: PLSSettings,
    models: PLSModels,
    state: PLSState,
) -> float:
    """Set the column means, gains and noise variances; return the error amplification of scaling.

    Lanes from ``variance_lane_count`` on use the variances of the last lane that has its own.
    """
    max_ratio = 0.0
    for lane in range(lane_count):
        variance_lane = min(lane, variance_lane_count - 1)
        mean_squares = state.column_sums[1, variance_lane]
        mean = models.x_mean[lane]
        gain = models.x_gain[lane]
        moments = state.column_moments[lane]
        for j in range(len(mean)):
            mean[j] = state.column_sums[0, lane, j] if settings.center else 0.0
        for j in range(len(mean)):
            variance = max(mean_squares[j] - models.x_mean[variance_lane, j] ** 2, 0.0)
            raw_mean_square = mean_squares[j] + origin[j] * origin[j]
            noise_variance = _VARIANCE_NOISE * variance + _MEAN_SQUARE_NOISE * raw_mean_square
            gain[j] = 1.0
            moments[MEAN_SQUARE, j] = mean_squares[j]
            moments[_NOISE_VARIANCE, j] = noise_variance
            moments[_RESIDUAL_VARIANCE, j] = variance
        for j in range(len(mean)):
            variance = moments[_RESIDUAL_VARIANCE, j]
            threshold = 1e-13 * moments[MEAN_SQUARE, j] + 100 * moments[_NOISE_VARIANCE, j]
            models.x_variance[lane, j] = variance if variance > threshold else 0.0
        if not settings.scale_x:
            continue
        for j in range(len(mean)):
            if moments[MEAN_SQUARE, j] > max_ratio * moments[_RESIDUAL_VARIANCE, j]:
                max_ratio = moments[MEAN_SQUARE, j] / moments[_RESIDUAL_VARIANCE, j]
        for j in range(len(mean)):
            variance = models.x_variance[lane, j]
            gain[j] = 1 / np.sqrt(variance) if variance > 0 else 0.0
            models.x_variance[lane, j] = variance > 0
        for moment in range(len(moments)):
            for j in range(len(mean)):
                moments[moment, j] *= gain[j] * gain[j]
    return max_ratio * max_ratio


@subkernel
def _initialize_targets(
    Y: FloatArray,
    weights: FloatArray,
    row_count: int,
    settings: PLSSettings,
    models: PLSModels,
    state: PLSState,
) -> None:
    """Set the means and scales of the targets, and their initial residuals."""
    for lane in range(len(weights)):
        models.y_variance[lane] = 0.0
        for target in range(len(Y)):
            residuals = state.residuals[lane, target, :row_count]
            mean, deviation = center_target(Y[target], weights[lane], settings.center, residuals)
            scale = deviation if settings.scale_y and deviation > 0 else 1.0
            scale_vector(residuals, 1 / scale)
            models.y_mean[lane, target] = mean
            models.y_scale[lane, target] = scale
            state.y_deviations[lane, target] = deviation / scale
            models.y_variance[lane] += (deviation / scale) ** 2


@subkernel
def _initialize_covariances(
    X: FloatArray,
    origin: FloatArray,
    weights: FloatArray,
    row_count: int,
    target_count: int,
    settings: PLSSettings,
    models: PLSModels,
    workspace: PLSWorkspace,
) -> float:
    """Set the column moments and S, and return the error amplification of scaling.

    These are weighted sums of the rows: one per lane for the means, then one per target and lane.
    Each pass over X computes `LANE_COUNT` of them.
    """
    lane_count = len(weights)
    buffers, state = workspace
    coefficients = buffers.coefficients
    deviations = state.y_deviations
    # Where the variances only set tolerances, those of the first lane serve all.
    needs_variances = settings.scale_x or settings.algorithm == _MODIFIED
    variance_lane_count = lane_count if needs_variances else 1
    sum_count = lane_count * (1 + target_count)
    amplification = 0.0
    for first_sum in range(0, sum_count, LANE_COUNT):
        slot_count = min(LANE_COUNT, sum_count - first_sum)
        for slot in range(slot_count):
            target = (first_sum + slot) // lane_count - 1
            lane = (first_sum + slot) % lane_count
            if target < 0:
                for i in range(row_count):
                    coefficients[slot, i] = weights[lane, i]
            else:
                # Standardised residuals stay within the range of float32.
                deviation = deviations[lane, target]
                inverse_deviation = 1 / deviation if deviation > 0 else 0.0
                residuals = state.residuals[lane, target]
                for i in range(row_count):
                    coefficients[slot, i] = weights[lane, i] * residuals[i] * inverse_deviation
        square_count = variance_lane_count if first_sum == 0 else 0
        sum_weighted_rows(X, row_count, slot_count, square_count, buffers, state.column_sums)
        if first_sum == 0:
            amplification = _compute_column_moments(
                lane_count, variance_lane_count, origin, settings, models, state
            )
        for slot in range(max(lane_count - first_sum, 0), slot_count):
            target = (first_sum + slot) // lane_count - 1
            lane = (first_sum + slot) % lane_count
            coefficient_sum = 0.0
            for i in range(row_count):
                coefficient_sum += np.float64(coefficients[slot, i])
            covariance = state.covariances[lane, target]
            sums = state.column_sums[0, slot]
            mean = models.x_mean[lane]
            gain = models.x_gain[lane]
            deviation = deviations[lane, target]
            for j in range(len(covariance)):
                covariance[j] = (sums[j] - coefficient_sum * mean[j]) * gain[j] * deviation
    return amplification


@inline_subkernel
def _complete_component(
    component: int,
    lane: int,
    target_count: int,
    algorithm: int,
    weights: FloatArray,
    models: PLSModels,
    state: PLSState,
) -> float:
    """Store the result of a sweep and deflate, or end the fit if the score is rounding noise.

    On entry ``score_variances`` holds the noise variance of the score. Returns the error
    amplification: the mean square of the score's terms over its variance.
    """
    scores = models.scores[lane, component]
    loading = models.loadings[lane, component]
    rotation = models.rotations[lane, component]
    score_variance = score_mean = 0.0
    for i in range(len(weights)):
        scores[i] = state.scores[lane, i]
        score_variance += weights[i] * scores[i] * scores[i]
        score_mean += weights[i] * scores[i]

    is_active = component < models.rank[lane]
    amplification = 0.0
    if is_active:
        mean_squares = state.column_moments[lane, MEAN_SQUARE]
        term_squares = compute_weighted_dot(rotation, rotation, mean_squares)
        amplification = term_squares / score_variance if 0 < score_variance < np.inf else np.inf

    if is_active and score_variance > models.score_variances[lane, component]:
        models.score_variances[lane, component] = score_variance
        sums = state.column_sums[0, lane]
        mean = models.x_mean[lane]
        gain = models.x_gain[lane]
        inverse_variance = 1 / score_variance
        for j in range(len(loading)):
            loading[j] = (sums[j] - score_mean * mean[j]) * gain[j] * inverse_variance
        _deflate_targets(component, lane, target_count, algorithm, weights, models, state)
    else:
        models.rank[lane] = min(models.rank[lane], component)
        models.score_variances[lane, component] = 0.0
        for vector in (rotation, loading, scores, models.y_loadings[lane, component]):
            fill_vector(vector, 0.0)
    return amplification


@kernel
def fit_lanes(
    X: FloatArray,
    origin: FloatArray,
    Y: FloatArray,
    weights: FloatArray,
    row_count: int,
    settings: PLSSettings,
    abort_threshold: float,
    models: PLSModels,
    workspace: PLSWorkspace,
) -> float:
    """Fit one model per row of ``weights`` (each sums to 1) on the first ``row_count`` rows of X.

    Y is (targets, rows). ``origin`` was subtracted from the rows of X, which still carry its
    rounding error. Returns the largest error amplification of any score, and aborts as soon as
    that exceeds ``abort_threshold``.
    """
    buffers, state = workspace
    lane_count = len(weights)
    target_count = len(Y)
    algorithm = settings.algorithm
    component_count = models.rotations.shape[1]
    offsets = state.lane_values[_SCORE_OFFSET]
    for lane in range(lane_count):
        weighted_row_count = 0
        for i in range(row_count):
            weighted_row_count += weights[lane, i] > 0
        models.rank[lane] = min(component_count, weighted_row_count - settings.center, X.shape[1])

    _initialize_targets(Y, weights, row_count, settings, models, state)
    max_amplification = _initialize_covariances(
        X, origin, weights, row_count, target_count, settings, models, workspace
    )
    for component in range(component_count):
        has_active_lane = False
        for lane in range(lane_count):
            rotation = models.rotations[lane, component]
            noise_variance = 0.0
            if component < models.rank[lane]:
                noise_variance = _compute_rotation(
                    component, lane, target_count, algorithm, models, state
                )
            models.score_variances[lane, component] = noise_variance
            if noise_variance > 0:
                has_active_lane = True
            else:
                models.rank[lane] = min(models.rank[lane], component)
                fill_vector(rotation, 0.0)
            # The vector and the offset turn an uncentred, unscaled row into its score.
            multiply_elements(rotation, models.x_gain[lane], buffers.vectors[lane])
            offsets[lane] = compute_dot(buffers.vectors[lane], models.x_mean[lane])
        if has_active_lane:
            sweep_rows(
                X,
                row_count,
                weights,
                offsets,
                component % 2 == 0,
                settings.triangle,
                buffers,
                state.scores,
                state.column_sums[0],
            )
        for lane in range(lane_count):
            amplification = _complete_component(
                component, lane, target_count, algorithm, weights[lane, :row_count], models, state
            )
            max_amplification = max(max_amplification, amplification)
            if max_amplification > abort_threshold:
                return max_amplification
    return max_amplification


def _needs_shifting(X: FloatArray, reference_row: FloatArray, settings: PLSSettings) -> bool:
    """Sums of squares must be taken near the mean. Other sums tolerate a moderate offset."""
    if not settings.center:
        return False
    if settings.scale_x or settings.algorithm == _MODIFIED:
        return True
    sample = X[:: max(1, len(X) // 8)]
    value_range = np.abs(sample - reference_row).max()
    return bool(np.abs(reference_row).max() > _MAX_OFFSET_RATIO * value_range)


def fit_pls(
    X: FloatArray,
    Y: FloatArray,
    weights: FloatArray | None,
    component_count: int,
    settings: PLSSettings = PLSSettings(),  # noqa: B008 (immutable)
) -> PLSModels:
    """Fit PLS of Y (rows, targets) on X, once per row of ``weights`` (at most `LANE_COUNT` rows).

    Weights need not sum to 1, and None is one lane of equal weights. Standard deviations are the
    weighted ones, without a correction for degrees of freedom.
    """
    weights = np.ones((1, len(X))) if weights is None else np.atleast_2d(weights)
    weights = np.ascontiguousarray(weights / weights.sum(axis=1, keepdims=True), dtype=float)
    if len(weights) > LANE_COUNT:
        raise ValueError(f"weights has {len(weights)} rows, but LANE_COUNT={LANE_COUNT}.")
    # NumPy scalars in the settings would compile another signature.
    settings = PLSSettings(int(settings.algorithm), *map(bool, settings[1:]))
    origin = np.zeros(X.shape[1])
    reference_row = X[weights[0].argmax()]
    if _needs_shifting(X, reference_row, settings):
        origin = reference_row.copy()
        X = X - origin
    X = np.require(X, float, ["C", "W"])
    models, workspace = allocate_models(
        len(weights), X.shape, Y.shape[1], component_count, settings, float
    )
    targets = np.array(Y.T, dtype=float, order="C")
    fit_lanes(X, origin, targets, weights, len(X), settings, np.inf, models, workspace)
    models.x_mean[:] += origin
    return models
