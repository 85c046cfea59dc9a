"""The ONNX form of the preprocessing operations."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from vicinal.serialization.exporters.graph import Tensor
from vicinal.serialization.exporters.operations import (
    BasisRemoval,
    GainCorrection,
    LinearMap,
    Logarithm,
    Operation,
    ScatterCorrection,
    Standardization,
    WeightedSums,
    fold_operations,
)

# With more terms per output, one dense product replaces a gather per term.
_MAX_SPARSE_TERM_COUNT = 64
# As in the steps themselves: a smaller relative signal is rounding error.
_FLAT_TOLERANCE = 1e-12


def add_linear_map(X: Tensor, operations: Sequence[Operation], linear_map: LinearMap) -> Tensor:
    """Apply operations and then a linear map, into which the trailing affine ones are folded."""
    operations, (coefficients, intercepts) = fold_operations(operations, linear_map)
    return add_operations(X, operations) @ coefficients.T + intercepts


def add_operations(X: Tensor, operations: Iterable[Operation]) -> Tensor:
    for operation in operations:
        X = _add_operation(X, operation)
    return X


def _add_operation(X: Tensor, operation: Operation) -> Tensor:
    match operation:
        case WeightedSums():
            return _add_weighted_sums(X, operation)
        case BasisRemoval(basis):
            return X - X @ basis.T @ basis
        case Standardization(ddof):
            mean = X.mean()
            centered = X - mean
            degrees_of_freedom = X.apply("Shape", start=1).cast() - ddof
            sd = (centered.square().sum() / degrees_of_freedom).sqrt()
            return centered / _require(sd > _FLAT_TOLERANCE * mean.abs(), sd)
        case ScatterCorrection(basis, direction, offsets):
            residuals = X - X @ basis.T @ basis
            gain = residuals @ direction[:, None]
            min_gain = _FLAT_TOLERANCE * np.linalg.norm(direction) * X.square().sum().sqrt()
            return residuals / _require(gain.abs() > min_gain, gain) + offsets
        case Logarithm(floor, offset):
            X = X.maximum(floor)
            return offset - _require(X.min() > 0.0, X).log() / math.log(10)
        case GainCorrection(mask, edge_column, anchor_columns, weights):
            expected = X.take(anchor_columns) @ weights[:, None]
            actual = X.take([edge_column])
            gain = expected / _require(expected.minimum(actual) > 0.0, actual)
            return X + X * (gain - 1.0) * mask


def _add_weighted_sums(X: Tensor, operation: WeightedSums) -> Tensor:
    if operation.columns.shape[1] > _MAX_SPARSE_TERM_COUNT:
        return X @ operation.get_matrix().toarray().T + operation.offsets
    total = X.graph.add_constant(operation.offsets)
    for columns, weights in zip(operation.columns.T, operation.weights.T, strict=True):
        total = total + X.take(columns) * weights
    return total


def _require(is_valid: Tensor, values: Tensor) -> Tensor:
    """Reject the rows that are not valid, and give them values of 1, so that no NaN arises."""
    is_valid.graph.rejections.append(~is_valid)
    return is_valid.select(values, 1.0)
