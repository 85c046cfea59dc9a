"""The significance tests against SciPy, and their false positive rates on simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vicinal.scoring import bias_test, has_skill, skill_test, slope_test, summary


def simulate_scans(rng, scan_counts):
    """Return unbiased predictions with slope 1, whose error is mostly shared within a sample."""
    groups = np.repeat(np.arange(len(scan_counts)), scan_counts)
    sample_predictions, sample_errors = rng.normal(size=(2, len(scan_counts)))
    measured = (sample_predictions + 0.5 * sample_errors)[groups]
    predicted = sample_predictions[groups] + 0.02 * rng.normal(size=len(groups))
    return measured, predicted, groups


def test_bias_test_on_equal_groups_equals_the_t_test_of_their_means():
    measured, predicted, groups = simulate_scans(np.random.default_rng(0), [3] * 12)
    expected = stats.ttest_1samp((predicted - measured).reshape(12, 3).mean(axis=1), 0)
    result = bias_test(measured, predicted, groups)
    assert (result.statistic, result.p_value) == pytest.approx(tuple(expected))


def test_slope_test_on_groups_equals_an_explicit_jackknife():
    measured, predicted, groups = simulate_scans(np.random.default_rng(0), [2] * 10)
    slopes = [
        stats.linregress(predicted[groups != group], measured[groups != group]).slope
        for group in range(10)
    ]
    statistic = (stats.linregress(predicted, measured).slope - 1) / np.sqrt(9 * np.var(slopes))
    result = slope_test(measured, predicted, groups)
    assert result.statistic == pytest.approx(statistic)
    assert result.p_value == pytest.approx(2 * stats.t.sf(abs(statistic), 8))


@pytest.mark.parametrize("run_test", [bias_test, slope_test])
@pytest.mark.parametrize("scan_counts", [[3] * 20, [1, 2, 3, 8] * 5], ids=["equal", "unequal"])
def test_false_positive_rate_is_nominal_only_with_groups(run_test, scan_counts):
    rng = np.random.default_rng(1)
    runs = [simulate_scans(rng, scan_counts) for _ in range(300)]
    # The binomial SD of a 5 % rate over 300 runs is 1.3 points.
    assert 0.01 < np.mean([run_test(*run).p_value < 0.05 for run in runs]) < 0.085
    assert np.mean([run_test(*run[:2]).p_value < 0.05 for run in runs[:100]]) > 0.15


@pytest.mark.parametrize("run_test", [bias_test, slope_test])
def test_single_group_has_no_p_value(run_test):
    assert np.isnan(run_test([1, 2, 4], [2, 2, 5], groups=["a"] * 3).p_value)


def test_summary_counts_samples_and_scans_by_id():
    measured = pd.Series([1, 1, 2, 2, np.nan], index=list("abcde"))
    groups = pd.Series(list("xxyyz"), index=measured.index)
    figures = summary(measured, [1, 2, 2, 3, 4], groups[::-1])
    assert (figures["n"], figures["n_scans"]) == (2, 4)


def test_skill_test_of_a_least_squares_line_equals_its_f_test():
    x, noise = np.random.default_rng(2).normal(size=(2, 25))
    y = 0.4 * x + noise
    line = stats.linregress(x, y)
    result = skill_test(y, line.intercept + line.slope * x)
    assert (result.estimate, result.p_value) == pytest.approx((line.rvalue**2, line.pvalue))


def test_skill_test_counts_exact_replicates_once():
    y, noise = np.random.default_rng(3).normal(size=(2, 15))
    predicted = y + 0.8 * noise
    groups = np.repeat(np.arange(15), 4)
    assert skill_test(y[groups], predicted[groups], groups) == pytest.approx(
        skill_test(y, predicted)
    )


def test_skill_needs_more_than_a_positive_r2():
    y = np.random.default_rng(4).normal(size=100)
    assert not has_skill(y, y.mean() + 0.001 * (y - y.mean()))
    assert not has_skill(y, -y)
    assert not has_skill(np.ones(100), np.ones(100))
    assert has_skill(y, y)
