"""Matching measured and predicted values, and applying a statistic to each target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.checks import align_rows
from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidDataError
from vicinal.scoring.replicates import check_groups

# A float for one-dimensional reference values, else one value per target.
type PerTarget = float | FloatArray

# A spread below this fraction of the values themselves is rounding error.
ROUNDING_TOLERANCE = 1e-14


class PairedValues(NamedTuple):
    """The rows of one target that have a reference value."""

    measured: FloatArray
    predicted: FloatArray
    group_codes: IntArray

    @property
    def errors(self) -> FloatArray:
        return self.predicted - self.measured

    @property
    def group_count(self) -> int:
        return len(np.unique(self.group_codes))


def align_pairs(
    measured: TableLike, predicted: TableLike, groups: TableLike | None = None
) -> tuple[FloatArray, FloatArray, IntArray]:
    """Return both as (samples, targets) in the order of ``measured``, and a group code per row."""
    if len(measured) != len(predicted):
        raise InvalidDataError(
            f"There are {len(measured)} measured values but {len(predicted)} predicted."
        )
    rows: TableLike = np.arange(len(measured))
    if isinstance(measured, pd.Series | pd.DataFrame):
        rows = pd.DataFrame(index=measured.index)
        predicted = align_rows(rows, predicted, "predicted")
    if (
        isinstance(measured, pd.DataFrame)
        and isinstance(predicted, pd.DataFrame)
        and set(measured.columns) == set(predicted.columns)
    ):
        predicted = predicted[measured.columns]

    measured_matrix = np.atleast_2d(np.asarray(measured, dtype=float).T).T
    predicted_matrix = np.atleast_2d(np.asarray(predicted, dtype=float).T).T
    if measured_matrix.shape != predicted_matrix.shape or measured_matrix.ndim > 2:
        raise InvalidDataError(
            f"measured has shape {measured_matrix.shape}, but predicted has "
            f"{predicted_matrix.shape}."
        )
    if groups is None:
        return measured_matrix, predicted_matrix, np.arange(len(measured))
    return measured_matrix, predicted_matrix, pd.factorize(check_groups(rows, groups))[0]


def apply_per_target(
    statistic: Callable[[PairedValues], float],
    measured: TableLike,
    predicted: TableLike,
    groups: TableLike | None = None,
) -> PerTarget:
    """Evaluate ``statistic`` on the measured rows of each target; NaN if a target has none."""
    measured_matrix, predicted_matrix, group_codes = align_pairs(measured, predicted, groups)
    results = np.full(measured_matrix.shape[1], np.nan)
    for target, is_measured in enumerate(~np.isnan(measured_matrix.T)):
        if not is_measured.any():
            continue
        pairs = PairedValues(
            measured_matrix[is_measured, target],
            predicted_matrix[is_measured, target],
            group_codes[is_measured],
        )
        with np.errstate(invalid="ignore", over="ignore"):
            results[target] = statistic(pairs)
    return float(results[0]) if np.ndim(measured) == 1 else results


def sum_squared_deviations(values: FloatArray) -> float:
    """Return the sum of squares about the mean; exactly 0 if the values differ by rounding."""
    if np.ptp(values) <= ROUNDING_TOLERANCE * np.abs(values).max():
        return 0.0
    return float(np.sum((values - values.mean()) ** 2))


def divide_or_nan(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else np.nan


def compute_standard_deviation(values: FloatArray) -> float:
    """Return the standard deviation with divisor n - 1; NaN for one value."""
    return np.sqrt(divide_or_nan(sum_squared_deviations(values), len(values) - 1))


def compute_slope(pairs: PairedValues) -> float:
    """Return the slope of the least-squares line of measured on predicted."""
    measured, predicted, _ = pairs
    cross_product = (predicted - predicted.mean()) @ (measured - measured.mean())
    return divide_or_nan(float(cross_product), sum_squared_deviations(predicted))
