"""Prediction from a finite matrix: values, intervals, probabilities and flag codes."""

from typing import NamedTuple

import numpy as np
from sklearn import config_context

from vicinal._core.threads import limit_threads
from vicinal._core.types import FloatArray, IntArray
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget, RegressionTarget, Target
from vicinal.uncertainty.components import Measurements
from vicinal.uncertainty.flags import TargetFlag

# Each target with a detector of its own is another chance of a false flag, so its limits are wider.
TARGET_LIMIT_FACTOR = 1.25
# Up to this many rows run on one thread, so that BLAS's thread limit is set once, not per stage.
_MAX_SERIAL_ROW_COUNT = 4


class RegressionPredictions(NamedTuple):
    values: FloatArray
    lower: FloatArray
    upper: FloatArray
    flags: IntArray  # `TargetFlag` bit masks


class ClassPredictions(NamedTuple):
    probabilities: FloatArray  # (rows, classes)
    class_indices: IntArray
    flags: IntArray  # `TargetFlag` bit masks


class Predictions(NamedTuple):
    targets: dict[str, RegressionPredictions | ClassPredictions]
    measurements: Measurements
    flags: IntArray  # `SpectrumFlag` bit masks


def predict_arrays(state: CalibrationState, X: FloatArray) -> Predictions:
    """Predict at least one finite spectrum whose columns are those of ``state.query_schema``."""
    return predict_standardized(state, standardize_spectra(state, X))


def standardize_spectra(state: CalibrationState, X: FloatArray) -> FloatArray:
    """Map spectra from the instrument of the queries to that of the library."""
    if state.transfer is None or len(X) == 0:
        return X
    with config_context(transform_output="default"):
        return state.transfer.step.transform(X)


def predict_standardized(state: CalibrationState, X: FloatArray) -> Predictions:
    """Like `predict_arrays`, for the output of `standardize_spectra`."""
    detector = state.outlier_detector
    n_jobs = 1 if len(X) <= _MAX_SERIAL_ROW_COUNT else None
    with config_context(transform_output="default"), limit_threads(n_jobs):
        measurements = detector.measure(X)
        limit_ratios = detector.compute_limit_ratios(measurements.measures)
        targets = {
            name: _predict_target(target, X, measurements, limit_ratios, detector.query_offset)
            for name, target in state.targets.items()
        }
    return Predictions(targets, measurements, detector.compute_flags(measurements.measures))


def _predict_target(
    target: Target,
    X: FloatArray,
    measurements: Measurements,
    limit_ratios: FloatArray,
    query_offset: FloatArray | None,
) -> RegressionPredictions | ClassPredictions:
    flags = np.zeros(len(X), np.int64)
    if target.outlier_detector is not None:
        is_like_library = limit_ratios <= 1
        measurements = target.outlier_detector.measure(X)
        limit_ratios = target.outlier_detector.compute_limit_ratios(measurements.measures)
        is_unlike_target = is_like_library & (limit_ratios > TARGET_LIMIT_FACTOR)
        flags[is_unlike_target] |= TargetFlag.UNLIKE_TARGET_SAMPLES
    match target:
        case RegressionTarget():
            return _predict_values(target, X, measurements, limit_ratios, flags)
        case ClassificationTarget():
            return _predict_classes(target, X, flags, query_offset)


def _predict_values(
    target: RegressionTarget,
    X: FloatArray,
    measurements: Measurements,
    limit_ratios: FloatArray,
    flags: IntArray,
) -> RegressionPredictions:
    model_values, spreads = target.model.predict_values(X)
    half_widths = target.intervals.compute_half_widths(model_values, spreads, measurements)
    # No held-out row lay beyond the limits, so from there the width grows with the distance.
    half_widths = target.adjust_half_widths(half_widths * np.maximum(limit_ratios, 1))
    values = target.adjust_values(model_values)
    low, high = target.trusted_range
    flags[values < low] |= TargetFlag.BELOW_RANGE
    flags[values > high] |= TargetFlag.ABOVE_RANGE
    values = np.maximum(values, target.lower_bound)
    lower = np.maximum(values - half_widths, target.lower_bound)
    return RegressionPredictions(values, lower, values + half_widths, flags)


def _predict_classes(
    target: ClassificationTarget, X: FloatArray, flags: IntArray, query_offset: FloatArray | None
) -> ClassPredictions:
    probabilities, _ = target.model.predict_probabilities(X, target.classes)
    class_indices = probabilities.argmax(axis=1)
    if target.class_distances is not None:
        spectra = X if query_offset is None else X - query_offset
        ratios = target.class_distances.compute_ratios(spectra, class_indices)
        flags[ratios > target.class_distance_limit] |= TargetFlag.UNLIKE_PREDICTED_CLASS
    return ClassPredictions(probabilities, class_indices, flags)
