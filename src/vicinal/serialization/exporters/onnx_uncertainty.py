"""The ONNX form of the outlier detector, the prediction intervals and the class distances."""

from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.ensemble.projection import Projection
from vicinal.serialization.exporters.graph import Tensor, compute_squared_distances, concatenate
from vicinal.serialization.exporters.onnx_ensemble import add_scores
from vicinal.uncertainty.class_distance import (
    LIBRARY_DISTANCE_EXPONENT,
    MIN_SQUARED_DISTANCE,
    ClassDistanceModel,
    ClassMetric,
)
from vicinal.uncertainty.components import (
    COLUMNS_PER_OBSERVATION,
    GH,
    MIN_MEAN_CURVATURE,
    NH,
    RESIDUAL,
    PrincipalComponents,
)
from vicinal.uncertainty.conformal import (
    DISTANCE_NEIGHBOR_COUNT,
    LOG_OFFSET,
    NEIGHBOR_COUNT,
    RANK_OFFSET,
    PredictionIntervalModel,
)
from vicinal.uncertainty.outliers import OutlierDetector


class MeasureTensors(NamedTuple):
    scores: Tensor  # (rows, leading components)
    measures: list[Tensor]  # (rows, 1) each, in the order of MEASURE_NAMES
    limit_ratios: Tensor


def add_measures(X: Tensor, detector: OutlierDetector) -> MeasureTensors:
    """Mirror `OutlierDetector.measure` and `OutlierDetector.compute_limit_ratios`."""
    components = detector.components
    if detector.query_offset is not None:
        X = X - detector.query_offset
    scores, residuals = _decompose((X - components.mean) * components.column_weights, components)
    leading_scores = scores.take(np.arange(components.leading_count))
    gh = leading_scores.square().mean()
    nh = _compute_distances(leading_scores, detector.reference_scores).min()
    residual = residuals.square().mean().sqrt()
    measures = [gh, nh, residual]
    if components.has_shape_measures:
        measures.append(_measure_spikes(residuals, len(components.mean)))
        measures.append(_measure_shifts(X, scores, residuals, components))
    limits = detector.automatic_limits
    distance_ratios = (gh / limits[GH]).maximum(nh / limits[NH]).sqrt()
    limit_ratios = distance_ratios.maximum(residual / limits[RESIDUAL])
    return MeasureTensors(leading_scores, measures, limit_ratios)


def _decompose(centered: Tensor, components: PrincipalComponents) -> tuple[Tensor, Tensor]:
    scores = centered @ components.loadings.T
    residuals = (centered - scores @ components.loadings) / components.residual_sds
    return scores / components.score_sds, residuals


def _compute_distances(scores: Tensor, centers: FloatArray) -> Tensor:
    """Return squared distances per component, as `ScoreIndex` does."""
    return compute_squared_distances(scores, centers) / centers.shape[1]


def _measure_spikes(residuals: Tensor, column_count: int) -> Tensor:
    reflected_columns = np.pad(np.arange(column_count), 1, mode="reflect")
    neighbor_sums = residuals.take(reflected_columns[:-2]) + residuals.take(reflected_columns[2:])
    curvature = (neighbor_sums - 2.0 * residuals).abs()
    return curvature.max() / curvature.mean().maximum(MIN_MEAN_CURVATURE)


def _measure_shifts(
    X: Tensor, scores: Tensor, residuals: Tensor, components: PrincipalComponents
) -> Tensor:
    # As np.gradient: central differences, and one-sided ones at the two ends.
    columns = np.pad(np.arange(len(components.mean)), 1, mode="edge")
    gradient = (X.take(columns[2:]) - X.take(columns[:-2])) / (columns[2:] - columns[:-2])
    gradient_scores, gradient_residuals = _decompose(gradient, components)
    cross_product = (gradient_scores * scores).sum()
    cross_product += (gradient_residuals * residuals).sum() / COLUMNS_PER_OBSERVATION
    squared_norm = gradient_scores.square().sum()
    squared_norm += gradient_residuals.square().sum() / COLUMNS_PER_OBSERVATION
    return cross_product.abs() / (squared_norm + 1.0)


def add_half_widths(
    intervals: PredictionIntervalModel,
    predictions: Tensor,
    spreads: Tensor | None,
    measured: MeasureTensors,
) -> Tensor:
    """Mirror `PredictionIntervalModel.compute_half_widths`."""
    graph = predictions.graph
    references = intervals.references
    neighbor_count = min(NEIGHBOR_COUNT, len(references.values))
    all_distances = _compute_distances(measured.scores, references.scores)
    squared_distances, indices = all_distances.find_smallest(neighbor_count)
    nearest_distances = squared_distances.take(
        np.arange(min(DISTANCE_NEIGHBOR_COUNT, neighbor_count))
    )
    neighbor_errors = graph.apply("Gather", references.absolute_errors, indices)
    neighbor_values = graph.apply("Gather", references.values, indices)

    error_unit = references.absolute_errors.mean() or 1.0
    rank_weights = 1 / (np.arange(neighbor_count) + RANK_OFFSET)
    rank_weights /= rank_weights.sum() * error_unit
    magnitudes = [
        (neighbor_errors * rank_weights).sum(),
        ((neighbor_values - predictions).abs() * rank_weights).sum(),
        nearest_distances.mean().sqrt(),
        measured.measures[GH].sqrt(),
        measured.measures[RESIDUAL] * intervals.residual_gain,
        0.0 * predictions if spreads is None else spreads / error_unit,
    ]
    level = (predictions - references.values.mean()) / (references.values.std() or 1.0)
    features = concatenate([_add_arcsinh(level), (concatenate(magnitudes) + LOG_OFFSET).log()])

    difficulty = intervals.difficulty
    clipped = features.maximum(difficulty.feature_minima).minimum(difficulty.feature_maxima)
    exponents = ((clipped - difficulty.feature_means) * difficulty.weights).sum()
    return intervals.quantile * difficulty.scale * exponents.exp()


def _add_arcsinh(values: Tensor) -> Tensor:
    """ONNX Runtime has the Asinh operator for float32 only."""
    magnitudes = (values.abs() + (values.square() + 1.0).sqrt()).log()
    return (values < 0.0).select(0.0 - magnitudes, magnitudes)


def add_class_ratios(X: Tensor, model: ClassDistanceModel, class_indices: Tensor) -> Tensor:
    """Mirror `ClassDistanceModel.compute_ratios`, but give 0 for a class that has no limit."""
    log_ratios = X.graph.add_constant(-np.nan_to_num(model.limits, nan=np.inf))
    for metric in model.metrics:
        log_ratios += _add_class_statistics(X, metric) / len(model.metrics)
    return (log_ratios.apply("GatherElements", class_indices, axis=1) / 2.0).exp()


def _add_class_statistics(X: Tensor, metric: ClassMetric) -> Tensor:
    """Return the statistic of each row for every class."""
    scores = add_scores(X, [metric.view], [Projection(metric.mean, metric.axes)])
    whitened_centers = np.matvec(metric.whitenings, metric.centers)
    whitened = (scores @ np.concatenate(metric.whitenings).T).reshape(0, *whitened_centers.shape)
    squares = (whitened - whitened_centers).square().sum(axis=2).reshape(0, len(metric.centers))
    log_distances = squares.maximum(MIN_SQUARED_DISTANCE).log()
    class_count = len(metric.centers) - 1
    library_part = LIBRARY_DISTANCE_EXPONENT * log_distances.take([class_count])
    return log_distances.take(np.arange(class_count)) - library_part
