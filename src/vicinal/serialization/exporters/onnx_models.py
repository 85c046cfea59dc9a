"""The ONNX form of the estimators of a compact calibration."""

from typing import NamedTuple

import numpy as np

from vicinal.ensemble.compact import CompactEnsemble
from vicinal.exceptions import InvalidParameterError
from vicinal.model.compact import LinearEquation, SoftmaxEquation
from vicinal.model.pipeline import ModelPipeline
from vicinal.serialization.exporters.graph import Tensor
from vicinal.serialization.exporters.onnx_ensemble import add_ensemble
from vicinal.serialization.exporters.onnx_steps import add_linear_map, add_operations
from vicinal.serialization.exporters.operations import LinearMap, convert_steps


class ModelTensors(NamedTuple):
    predictions: Tensor  # (rows, 1) values, or (rows, classes) probabilities
    spreads: Tensor | None  # (rows, 1)


def add_model(X: Tensor, model: ModelPipeline) -> ModelTensors:
    operations = convert_steps(model.steps)
    estimator = model.estimator
    match estimator:
        case LinearEquation():
            linear_map = LinearMap(estimator.coef_[None], np.array([estimator.intercept_]))
            return ModelTensors(add_linear_map(X, operations, linear_map), None)
        case SoftmaxEquation():
            linear_map = LinearMap(estimator.coef_, estimator.intercept_)
            return ModelTensors(add_linear_map(X, operations, linear_map).softmax(), None)
        case CompactEnsemble():
            return ModelTensors(*add_ensemble(add_operations(X, operations), estimator))
    raise InvalidParameterError(f"The model {type(estimator).__name__} has no ONNX form.")
