"""Paired tests between the errors of two models on the same samples."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from vicinal._core.types import FloatArray, IntArray


class PairedTest(NamedTuple):
    """The first model's error minus the second's, its confidence interval and its p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def compare_mean_losses(
    first_losses: FloatArray, second_losses: FloatArray, block_codes: IntArray, level: float
) -> PairedTest:
    """A two-sided t test on the differences, with dependent rows summed into their blocks.

    With one row per block this is the ordinary paired t test.
    """
    differences = first_losses - second_losses
    mean = float(differences.mean())
    block_sums = np.bincount(block_codes, differences - mean)
    block_count = len(block_sums)
    variance = (block_sums**2).sum() * block_count / (block_count - 1) / len(differences) ** 2
    standard_error = float(np.sqrt(variance))
    distribution = stats.t(block_count - 1)
    half_width = float(distribution.ppf((1 + level) / 2)) * standard_error
    if standard_error == 0:
        return PairedTest(mean, mean, mean, float(mean == 0))
    p_value = float(2 * distribution.sf(abs(mean) / standard_error))
    return PairedTest(mean, mean - half_width, mean + half_width, p_value)


def compare_rmsep(
    first_errors: FloatArray, second_errors: FloatArray, block_codes: IntArray, level: float
) -> PairedTest:
    """Test the squared errors, and convert by RMSEP1 - RMSEP2 = (MSE1 - MSE2) / (their sum)."""
    test = compare_mean_losses(first_errors**2, second_errors**2, block_codes, level)
    rmsep_sum = float(np.sqrt(np.mean(first_errors**2)) + np.sqrt(np.mean(second_errors**2))) or 1.0
    return PairedTest(
        test.difference / rmsep_sum, test.low / rmsep_sum, test.high / rmsep_sum, test.p_value
    )


def compare_error_rates(
    first_is_wrong: FloatArray, second_is_wrong: FloatArray, block_codes: IntArray, level: float
) -> PairedTest:
    """The p-value is McNemar's exact one, from the blocks on which the models differ."""
    test = compare_mean_losses(first_is_wrong, second_is_wrong, block_codes, level)
    signs = np.sign(np.bincount(block_codes, first_is_wrong - second_is_wrong))
    discordant_count = int(np.count_nonzero(signs))
    if discordant_count == 0:
        return test._replace(p_value=1.0)
    binomial_test = stats.binomtest(int((signs > 0).sum()), discordant_count)
    return test._replace(p_value=float(binomial_test.pvalue))


def adjust_p_values(p_values: FloatArray) -> FloatArray:
    """Holm's step-down adjustment, which controls the chance of any false rejection."""
    order = np.argsort(p_values, kind="stable")
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return adjusted
