"""Preprocessing steps as a few elementary operations, which every exporter can express.

In each `formula`, ``x`` is one spectrum, and the other names are the fields of the operation.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import InvalidParameterError
from vicinal.model.compact import probe_affine_map
from vicinal.model.protocols import Transformer
from vicinal.preprocessing import EMSC, SNV, Absorbance, Detrend, SpliceCorrection


class LinearMap(NamedTuple):
    """The map ``X @ coefficients.T + intercepts``."""

    coefficients: FloatArray  # (outputs, inputs)
    intercepts: FloatArray  # (outputs,)


@dataclass(frozen=True, eq=False)
class WeightedSums:
    """A sparse affine map, such as a filter, a range cut or an instrument transfer."""

    name: ClassVar = "weighted_sums"
    formula: ClassVar = "x[i] = offsets[i] + sum over k of weights[i][k] * x[columns[i][k]]"

    columns: IntArray  # (outputs, terms), from 0
    weights: FloatArray  # (outputs, terms)
    offsets: FloatArray  # (outputs,)
    input_count: int

    @classmethod
    def from_matrix(cls, matrix: csr_array, offsets: FloatArray) -> Self:
        """Rows with fewer nonzero entries than the longest are padded with weights of 0."""
        term_counts = np.diff(matrix.indptr)
        is_term = np.arange(max(1, term_counts.max())) < term_counts[:, None]
        columns = np.zeros(is_term.shape, np.int64)
        weights = np.zeros(is_term.shape)
        columns[is_term] = matrix.indices
        weights[is_term] = matrix.data
        return cls(columns, weights, offsets, matrix.shape[1])

    def get_matrix(self) -> csr_array:
        rows = np.repeat(np.arange(len(self.columns)), self.columns.shape[1])
        shape = len(self.columns), self.input_count
        return csr_array((self.weights.ravel(), (rows, self.columns.ravel())), shape)

    def apply(self, X: FloatArray) -> FloatArray:
        return X @ self.get_matrix().T + self.offsets

    def fold_into(self, linear_map: LinearMap) -> LinearMap:
        coefficients, intercepts = linear_map
        return LinearMap(coefficients @ self.get_matrix(), intercepts + coefficients @ self.offsets)


@dataclass(frozen=True, eq=False)
class BasisRemoval:
    """Subtracts the projection on orthonormal rows, such as polynomials."""

    name: ClassVar = "basis_removal"
    formula: ClassVar = "x = x - sum over k of dot(basis[k], x) * basis[k]"

    basis: FloatArray

    def apply(self, X: FloatArray) -> FloatArray:
        return X - X @ self.basis.T @ self.basis

    def fold_into(self, linear_map: LinearMap) -> LinearMap:
        return LinearMap(self.apply(linear_map.coefficients), linear_map.intercepts)


@dataclass(frozen=True, eq=False)
class Standardization:
    name: ClassVar = "snv"
    formula: ClassVar = "x = (x - mean(x)) / sqrt(sum((x - mean(x))^2) / (length(x) - ddof))"

    ddof: int

    def apply(self, X: FloatArray) -> FloatArray:
        return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=self.ddof, keepdims=True)


@dataclass(frozen=True, eq=False)
class ScatterCorrection:
    name: ClassVar = "scatter_correction"
    formula: ClassVar = (
        "r = x - sum over k of dot(basis[k], x) * basis[k]; x = r / dot(direction, r) + offsets"
    )

    basis: FloatArray
    direction: FloatArray
    offsets: FloatArray

    def apply(self, X: FloatArray) -> FloatArray:
        residuals = BasisRemoval(self.basis).apply(X)
        return residuals / (residuals @ self.direction)[:, None] + self.offsets


@dataclass(frozen=True, eq=False)
class Logarithm:
    name: ClassVar = "absorbance"
    formula: ClassVar = "x[i] = offset - log10(max(x[i], floor)), which must be positive"

    floor: float
    offset: float

    def apply(self, X: FloatArray) -> FloatArray:
        return self.offset - np.log(np.maximum(X, self.floor)) / math.log(10)


@dataclass(frozen=True, eq=False)
class GainCorrection:
    """Scales the range of one detector to meet the extrapolation of the adjacent one."""

    name: ClassVar = "gain_correction"
    formula: ClassVar = (
        "gain = sum over k of weights[k] * x[anchor_columns[k]] / x[edge_column]; "
        "x[i] = gain * x[i] for each i where mask[i] is 1"
    )

    mask: IntArray
    edge_column: int
    anchor_columns: IntArray
    weights: FloatArray

    def apply(self, X: FloatArray) -> FloatArray:
        gains = X[:, self.anchor_columns] @ self.weights / X[:, self.edge_column]
        return np.where(self.mask, gains[:, None] * X, X)


type Operation = (
    WeightedSums | BasisRemoval | Standardization | ScatterCorrection | Logarithm | GainCorrection
)


def convert_step(step: Transformer) -> list[Operation]:
    """Return the operations that equal a fitted step, or refuse the step by name."""
    match step:
        case SNV():
            return [Standardization(step.ddof)]
        case Detrend():
            return [BasisRemoval(step.get_basis())]
        case EMSC():
            basis, direction, residual_norm, reference_baseline = step.get_projection()
            return [ScatterCorrection(basis, direction / residual_norm, reference_baseline)]
        case Absorbance():
            return [Logarithm(step.floor or 0.0, 2.0 if step.percent else 0.0)]
        case SpliceCorrection(method="gain"):
            all_columns = np.arange(step.n_features_in_)
            return [
                GainCorrection(np.isin(all_columns, columns).astype(int), edge, anchors, weights)
                for columns, edge, anchors, weights in step.get_splices()
            ]
    affine_map = probe_affine_map(step)
    if affine_map is None:
        raise InvalidParameterError(
            f"The preprocessing step {type(step).__name__} cannot be exported, because it has no "
            "closed formula. Fit the calibration without it, or export a compact .vicinal file."
        )
    return [WeightedSums.from_matrix(*affine_map)]


def convert_steps(steps: Iterable[Transformer]) -> list[Operation]:
    return [operation for step in steps for operation in convert_step(step)]


def is_affine(operation: Operation) -> bool:
    return isinstance(operation, WeightedSums | BasisRemoval)


def fold_operations(
    operations: Sequence[Operation], linear_map: LinearMap
) -> tuple[list[Operation], LinearMap]:
    """Fold the trailing affine operations into the map that follows them; return the others."""
    remaining = list(operations)
    while remaining and isinstance(last := remaining[-1], WeightedSums | BasisRemoval):
        linear_map = last.fold_into(linear_map)
        remaining.pop()
    return remaining, linear_map
