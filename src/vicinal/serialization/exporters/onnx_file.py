"""Writing a compact calibration as an ONNX model, which is run and verified first."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, helper
from onnx.reference import ReferenceEvaluator

from vicinal._core.types import FloatArray, IntArray
from vicinal._version import __version__
from vicinal.exceptions import InvalidParameterError
from vicinal.io.outputs import OutputKind, atomic_write
from vicinal.model.evidence import TargetSummary
from vicinal.model.inference import ClassPredictions, Predictions, predict_arrays
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.state import CalibrationState
from vicinal.model.targets import Target
from vicinal.serialization.exporters.comparison import check_agreement
from vicinal.serialization.exporters.graph import Graph, Tensor
from vicinal.serialization.exporters.onnx_prediction import TARGET_FLAG_SHIFT, add_prediction
from vicinal.serialization.exporters.operations import convert_steps
from vicinal.serialization.summary import make_target_kind
from vicinal.serialization.verification import get_value_sd
from vicinal.uncertainty.components import MEASURE_NAMES, SPIKE
from vicinal.uncertainty.flags import SpectrumFlag, TargetFlag

INPUT_NAME = "spectra"
# The versions of ONNX 1.13, which every current runtime loads.
_OPSET_VERSION = 18
_IR_VERSION = 8


def make_onnx_output_kind(state: CalibrationState) -> OutputKind:
    def read_target_names(path: Path) -> Iterable[str]:
        try:
            model = ModelProto.FromString(path.read_bytes())
        except DecodeError:
            return ()
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        return json.loads(metadata.get("targets", "{}")) if model.producer_name == "vicinal" else ()

    return make_target_kind("an ONNX export", state.targets, read_target_names)


def check_exportable(state: CalibrationState) -> None:
    """Refuse a step or a name that ONNX cannot express, before the calibration is compacted."""
    for target in state.targets.values():
        convert_steps(target.model.steps)
    if INPUT_NAME in state.targets:
        raise InvalidParameterError(
            f"The target {INPUT_NAME!r} has the name of the ONNX input. Rename its column."
        )


def write_onnx(
    state: CalibrationState, path: Path, test_spectra: FloatArray, *, overwrite: bool
) -> None:
    """``state`` must be compact. ``test_spectra`` serve only to verify the graph."""
    model = build_onnx_model(state)
    _verify_model(model, state, test_spectra)
    kind = make_onnx_output_kind(state)
    with atomic_write(path, kind=kind, overwrite=overwrite) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())


def build_onnx_model(state: CalibrationState) -> ModelProto:
    graph = Graph()
    outputs = []
    for name, (tensor, element_type) in add_prediction(Tensor(graph, INPUT_NAME), state).items():
        graph.add_output(tensor, name)
        outputs.append(helper.make_tensor_value_info(name, element_type, ["rows"]))
    input_shape: list[str | int] = ["rows", len(state.query_schema.columns)]
    spectra = helper.make_tensor_value_info(INPUT_NAME, TensorProto.DOUBLE, input_shape)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "calibration", [spectra], outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET_VERSION)],
        ir_version=_IR_VERSION,
        producer_name="vicinal",
        producer_version=__version__,
    )
    helper.set_model_props(model, _build_metadata(state))
    onnx.checker.check_model(model, full_check=True)
    return model


def _build_metadata(state: CalibrationState) -> dict[str, str]:
    """Every value is a JSON document."""
    schema = state.query_schema
    flag_names = {flag.value: str(flag.name).lower() for flag in SpectrumFlag}
    flag_names |= {flag.value << TARGET_FLAG_SHIFT: str(flag.name).lower() for flag in TargetFlag}
    metadata = {
        "axis": schema.columns.tolist(),
        "axis_unit": schema.axis_unit,
        "signal": schema.signal,
        "targets": {name: _describe_target(target) for name, target in state.targets.items()},
        "limits": dict(zip(MEASURE_NAMES, state.outlier_detector.limits, strict=True)),
        "flags": flag_names,
    }
    return {key: json.dumps(convert_to_json_value(value)) for key, value in metadata.items()}


def _describe_target(target: Target) -> dict[str, object]:
    assert isinstance(target.evidence, TargetSummary)
    return {
        "classes": target.classes,
        "level": target.level,
        "figures": target.figures,
        "full_model_figures": target.evidence.full_model_figures,
    }


def _verify_model(model: ModelProto, state: CalibrationState, spectra: FloatArray) -> None:
    evaluator = ReferenceEvaluator(model)
    results = evaluator.run(None, {INPUT_NAME: spectra})
    actual = dict(zip(evaluator.output_names, results, strict=True))
    expected = predict_arrays(state, spectra)

    def compare(column: str, values: FloatArray | IntArray, scale: float) -> None:
        check_agreement("ONNX graph", column, actual[column], values, scale)

    for name, target in state.targets.items():
        result = expected.targets[name]
        if isinstance(result, ClassPredictions):
            for column, values in zip(target.columns[1:], result.probabilities.T, strict=True):
                compare(column, values, 1.0)
        else:
            arrays = result.values, result.lower, result.upper
            for column, values in zip(target.columns, arrays, strict=True):
                compare(column, values, get_value_sd(target))
    for index, column in enumerate(MEASURE_NAMES[:SPIKE]):
        compare(column, expected.measurements.measures[:, index], 1.0)
    compare("flag", combine_flags(expected), 1.0)


def combine_flags(predictions: Predictions) -> IntArray:
    """Return the bit masks of the ``flag`` output."""
    target_flags = np.bitwise_or.reduce([result.flags for result in predictions.targets.values()])
    return predictions.flags | target_flags << TARGET_FLAG_SHIFT
