"""The ONNX form of a whole prediction: from raw spectra to the columns of `predict`."""

from functools import reduce
from operator import add, or_

import numpy as np
from onnx import TensorProto

from vicinal._core.arrays import FLATNESS_TOLERANCE
from vicinal._core.types import FloatArray
from vicinal.model.compact import get_mean_spectrum
from vicinal.model.inference import TARGET_LIMIT_FACTOR
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget, RegressionTarget, Target
from vicinal.serialization.exporters.graph import Tensor
from vicinal.serialization.exporters.onnx_models import add_model
from vicinal.serialization.exporters.onnx_steps import add_operations
from vicinal.serialization.exporters.onnx_uncertainty import (
    MeasureTensors,
    add_class_ratios,
    add_half_widths,
    add_measures,
)
from vicinal.serialization.exporters.operations import convert_step
from vicinal.uncertainty.components import MEASURE_NAMES, SPIKE
from vicinal.uncertainty.flags import SpectrumFlag, TargetFlag

# In the ``flag`` output, the bits of `TargetFlag` follow those of `SpectrumFlag`.
TARGET_FLAG_SHIFT = 8

type Columns = dict[str, tuple[Tensor, int]]  # by name: a (rows,) tensor and its element type
type TargetFlags = list[tuple[TargetFlag, Tensor]]


def add_prediction(spectra: Tensor, state: CalibrationState) -> Columns:
    """Mirror `predict` with ``invalid="empty"``, but give the flag as a bit mask."""
    graph = spectra.graph
    X = _replace_unusable_spectra(spectra.cast(), state)
    if state.transfer is not None:
        X = add_operations(X, convert_step(state.transfer.step))
    measured = add_measures(X, state.outlier_detector)

    numbers: dict[str, Tensor] = {}
    target_flags: TargetFlags = []
    for target in state.targets.values():
        numbers |= _add_target(X, state, target, measured, target_flags)
    numbers |= dict(zip(MEASURE_NAMES[:SPIKE], measured.measures, strict=False))

    conditions = [
        (1 << index, measure > state.outlier_detector.limits[index])
        for index, measure in enumerate(measured.measures)
    ]
    for flag in TargetFlag:
        if matches := [condition for code, condition in target_flags if code == flag]:
            conditions.append((flag << TARGET_FLAG_SHIFT, reduce(or_, matches)))
    flags = reduce(add, [int(bit) * condition.cast() for bit, condition in conditions])

    is_unusable = reduce(or_, graph.rejections)
    columns: Columns = {}
    for name, tensor in numbers.items():
        named_target = state.targets.get(name)
        if isinstance(named_target, ClassificationTarget):
            columns[name] = _add_class_labels(tensor, is_unusable, named_target)
        else:
            columns[name] = is_unusable.select(np.nan, tensor).reshape(-1), TensorProto.DOUBLE
    flags = is_unusable.select(int(SpectrumFlag.UNUSABLE_SPECTRUM), flags)
    columns["flag"] = flags.reshape(-1).cast(TensorProto.INT32), TensorProto.INT32
    return columns


def _replace_unusable_spectra(X: Tensor, state: CalibrationState) -> Tensor:
    """Reject spectra that are not finite, oversized or flat, and compute with the mean instead."""
    # A comparison with NaN is false.
    is_invalid = ~(X.abs() < state.outlier_detector.max_magnitude)
    is_unusable = is_invalid.cast().max() > 0.0
    X = is_invalid.select(0.0, X)
    if state.query_schema.detects_flat_spectra:
        is_unusable |= ~(X.max() - X.min() > FLATNESS_TOLERANCE * X.abs().max())
    X.graph.rejections.append(is_unusable)
    return is_unusable.select(get_mean_spectrum(state), X)


def _add_target(
    X: Tensor, state: CalibrationState, target: Target, measured: MeasureTensors, flags: TargetFlags
) -> dict[str, Tensor]:
    """Return the target's columns, with a class as its index, and append to ``flags``."""
    if target.outlier_detector is not None:
        is_like_library = ~(measured.limit_ratios > 1.0)
        measured = add_measures(X, target.outlier_detector)
        is_unlike_target = is_like_library & (measured.limit_ratios > TARGET_LIMIT_FACTOR)
        flags.append((TargetFlag.UNLIKE_TARGET_SAMPLES, is_unlike_target))
    if isinstance(target, RegressionTarget):
        tensors = _add_values(X, target, measured, flags)
    else:
        tensors = _add_classes(X, target, state.outlier_detector.query_offset, flags)
    return dict(zip(target.columns, tensors, strict=True))


def _add_values(
    X: Tensor, target: RegressionTarget, measured: MeasureTensors, flags: TargetFlags
) -> list[Tensor]:
    model_values, spreads = add_model(X, target.model)
    half_widths = add_half_widths(target.intervals, model_values, spreads, measured)
    half_widths = target.correction.slope * half_widths * measured.limit_ratios.maximum(1.0)
    added_square = target.transfer_half_width**2 + target.correction_half_width**2
    half_widths = (half_widths.square() + added_square).sqrt()
    values = target.correction.intercept + target.correction.slope * model_values
    low, high = target.trusted_range
    flags.append((TargetFlag.BELOW_RANGE, values < low))
    flags.append((TargetFlag.ABOVE_RANGE, values > high))
    values = values.maximum(target.lower_bound)
    return [values, (values - half_widths).maximum(target.lower_bound), values + half_widths]


def _add_classes(
    X: Tensor, target: ClassificationTarget, query_offset: FloatArray | None, flags: TargetFlags
) -> list[Tensor]:
    probabilities, _ = add_model(X, target.model)
    class_indices = probabilities.apply("ArgMax", axis=1)
    if target.class_distances is not None and target.class_distances.metrics:
        spectra = X if query_offset is None else X - query_offset
        ratios = add_class_ratios(spectra, target.class_distances, class_indices)
        flags.append((TargetFlag.UNLIKE_PREDICTED_CLASS, ratios > target.class_distance_limit))
    columns = [probabilities.take([index]) for index in range(len(target.classes))]
    return [class_indices.cast(), *columns]


def _add_class_labels(
    class_indices: Tensor, is_unusable: Tensor, target: ClassificationTarget
) -> tuple[Tensor, int]:
    graph = class_indices.graph
    indices = is_unusable.select(len(target.classes), class_indices)
    if target.classes.dtype.kind in "iuf":
        labels, element_type = graph.add_constant([*target.classes, np.nan]), TensorProto.DOUBLE
    else:
        labels = graph.add_constant([*map(str, target.classes), ""], object)
        element_type = TensorProto.STRING
    return labels.apply("Gather", indices.reshape(-1).cast(TensorProto.INT64)), element_type
