"""Significance tests of bias, slope and skill, in which the scans of one sample count once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.scoring.pairs import (
    ROUNDING_TOLERANCE,
    PairedValues,
    PerTarget,
    align_pairs,
    apply_per_target,
    compute_slope,
    compute_standard_deviation,
    divide_or_nan,
    sum_squared_deviations,
)

SIGNIFICANCE_LEVEL = 0.05


class TTest(NamedTuple):
    """The result of a t test: the estimate, its t statistic and the p-value."""

    estimate: PerTarget
    statistic: PerTarget
    p_value: PerTarget


def bias_test(measured: TableLike, predicted: TableLike, groups: TableLike | None = None) -> TTest:
    """Test whether the bias differs from 0: t = bias sqrt(n) / SEP, on n - 1 degrees of freedom.

    The test is two-sided. With ``groups``, which label the scans of each sample, the standard
    error comes from a jackknife over the groups, and n is their effective number:
    ``sum(size)**2 / sum(size**2)``. For groups of equal size this is the t test on their means.
    """
    return _run_per_target(_test_bias, measured, predicted, groups)


def slope_test(measured: TableLike, predicted: TableLike, groups: TableLike | None = None) -> TTest:
    """Test whether the slope differs from 1, on n - 2 degrees of freedom.

    The test is two-sided, and ``groups`` are as in `bias_test`.
    """
    return _run_per_target(_test_slope, measured, predicted, groups)


def skill_test(measured: TableLike, predicted: TableLike, groups: TableLike | None = None) -> TTest:
    """Test whether held-out predictions are better than the mean of the measured values.

    The estimate is R2, pooled over the targets. If it is positive,
    ``t**2 = (n - 2) R2 / (1 - R2)``, and the p-value is that of the F test of one predictor;
    otherwise the p-value is 1. With ``groups``, n is reduced by the design effect of their
    intraclass correlation, so replicate scans of one sample count once.

    For classes, pass 0/1 indicators and probabilities, both of shape (samples, classes). Rows
    with a missing value are excluded.

    Examples
    --------
    >>> skill_test([1, 2, 3, 4, 5], [1.2, 1.9, 3.3, 3.8, 5.1]).p_value < 0.01
    True
    """
    measured_matrix, predicted_matrix, group_codes = align_pairs(measured, predicted, groups)
    is_complete = ~np.isnan(measured_matrix + predicted_matrix).any(axis=1)
    if not is_complete.any():
        return TTest(np.nan, np.nan, 1.0)
    measured_matrix = measured_matrix[is_complete]
    squared_error = np.sum((predicted_matrix[is_complete] - measured_matrix) ** 2)
    total_squares = sum(map(sum_squared_deviations, measured_matrix.T))
    sample_count = count_effective_samples(measured_matrix, group_codes[is_complete])
    return evaluate_error_ratio(divide_or_nan(squared_error, total_squares), sample_count)


def has_skill(measured: TableLike, predicted: TableLike, groups: TableLike | None = None) -> bool:
    """Return whether `skill_test` is significant at 5 %."""
    return bool(skill_test(measured, predicted, groups).p_value < SIGNIFICANCE_LEVEL)


def evaluate_error_ratio(error_ratio: float, sample_count: float) -> TTest:
    """Return `skill_test` for a ratio of the model's held-out squared error to the mean's."""
    r2 = float(1 - error_ratio)
    degrees_of_freedom = sample_count - 2
    if not (r2 > 0 and degrees_of_freedom > 0):
        return TTest(r2, 0.0, 1.0)
    statistic = float(np.sqrt(degrees_of_freedom * r2 / error_ratio)) if error_ratio else np.inf
    return TTest(r2, statistic, _compute_p_value(statistic, degrees_of_freedom))


def count_effective_samples(values: FloatArray, group_codes: IntArray) -> float:
    """Return the row count of ``values`` (rows, targets) over the design effect of the groups.

    The design effect is ``1 + (m - 1) rho``, for the size-weighted mean group size m and the
    intraclass correlation rho, pooled over the targets.
    """
    row_count = len(values)
    deviations = values - values.mean(axis=0)
    total_squares = np.sum(deviations**2)
    if not total_squares:
        return float(row_count)
    # Squared group sums are the squares plus all products of two rows within one group.
    squared_sums = sum(np.sum(np.bincount(group_codes, column) ** 2) for column in deviations.T)
    design_effect = max(1.0, squared_sums / total_squares)
    # The design effect is at most the largest group size, which can exceed the mean size.
    return max(row_count / design_effect, float(len(np.unique(group_codes))))


def _run_per_target(
    run_test: Callable[[PairedValues], tuple[float, float, float]],
    measured: TableLike,
    predicted: TableLike,
    groups: TableLike | None,
) -> TTest:
    def compute_field(index: int) -> PerTarget:
        return apply_per_target(lambda pairs: run_test(pairs)[index], measured, predicted, groups)

    return TTest(estimate=compute_field(0), statistic=compute_field(1), p_value=compute_field(2))


def _test_bias(pairs: PairedValues) -> tuple[float, float, float]:
    errors = pairs.errors
    estimate = float(errors.mean())
    if pairs.group_count == len(errors):
        standard_error = compute_standard_deviation(errors) / np.sqrt(len(errors))
    else:
        standard_error = _compute_jackknife_error(_average_without_each_group(errors, pairs))
    statistic = _compute_statistic(estimate, standard_error, np.abs(pairs.measured).max())
    return estimate, statistic, _compute_p_value(statistic, _count_degrees_of_freedom(pairs, 1))


def _test_slope(pairs: PairedValues) -> tuple[float, float, float]:
    measured, predicted, _ = pairs
    estimate = compute_slope(pairs)
    degrees_of_freedom = _count_degrees_of_freedom(pairs, 2)
    if pairs.group_count == len(measured):
        residual_squares = sum_squared_deviations(measured - estimate * predicted)
        denominator = degrees_of_freedom * sum_squared_deviations(predicted)
        standard_error = np.sqrt(divide_or_nan(residual_squares, denominator))
    else:
        standard_error = _compute_jackknife_error(_compute_slopes_without_each_group(pairs))
    statistic = _compute_statistic(estimate - 1, standard_error, 1.0)
    return estimate, statistic, _compute_p_value(statistic, degrees_of_freedom)


def _count_degrees_of_freedom(pairs: PairedValues, parameter_count: int) -> float:
    if pairs.group_count <= parameter_count:
        return 0.0
    sizes = np.bincount(pairs.group_codes).astype(float)
    return max(1.0, sizes.sum() ** 2 / np.sum(sizes**2) - parameter_count)


def _average_without_each_group(values: FloatArray, pairs: PairedValues) -> FloatArray:
    """Return, for each group, the mean of ``values`` over all other groups."""
    sizes = np.bincount(pairs.group_codes)
    sums = np.bincount(pairs.group_codes, values)
    is_present = sizes > 0
    with np.errstate(divide="ignore"):
        return (sums.sum() - sums[is_present]) / (len(values) - sizes[is_present])


def _compute_slopes_without_each_group(pairs: PairedValues) -> FloatArray:
    x = pairs.predicted - pairs.predicted.mean()
    y = pairs.measured - pairs.measured.mean()
    mean_x, mean_y, mean_xx, mean_xy = (
        _average_without_each_group(values, pairs) for values in (x, y, x * x, x * y)
    )
    with np.errstate(divide="ignore"):
        return (mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2)


def _compute_jackknife_error(estimates: FloatArray) -> float:
    """Return the standard error from the estimates that each omit one group."""
    group_count = len(estimates)
    if group_count < 2:
        return np.nan
    return np.sqrt((group_count - 1) / group_count * sum_squared_deviations(estimates))


def _compute_statistic(difference: float, standard_error: float, scale: float) -> float:
    """Return t. A ``difference`` that is rounding error relative to ``scale`` gives 0."""
    if np.isnan(standard_error) or np.isnan(difference):
        return np.nan
    if abs(difference) <= ROUNDING_TOLERANCE * scale:
        return 0.0
    return difference / standard_error if standard_error else np.copysign(np.inf, difference)


def _compute_p_value(statistic: float, degrees_of_freedom: float) -> float:
    return float(2 * stdtr(degrees_of_freedom, -abs(statistic)))
