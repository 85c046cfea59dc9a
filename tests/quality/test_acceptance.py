import numpy as np
import pytest
from scipy import stats

from vicinal.quality import assess_validation
from vicinal.quality.acceptance import run_acceptance_tests


def assess(calibration, samples, **options):
    return assess_validation(calibration, calibration.validate(samples), **options).targets[
        "protein"
    ]


def test_limits_equal_textbook_formulas(calibration, routine):
    result = assess(calibration, routine, reference_errors={"PROTEIN": 0.1})
    measured = routine["protein"].to_numpy()
    predicted = calibration.predict(routine)["protein"].to_numpy()
    bias_interval = stats.ttest_1samp(predicted - measured, 0).confidence_interval()
    assert result.tests.loc["bias", ["low", "high"]].tolist() == pytest.approx(bias_interval)

    line, covariance = np.polyfit(predicted, measured, 1, cov=True)
    for name, value, variance in zip(
        ("slope", "intercept"), line, np.diag(covariance), strict=True
    ):
        expected = stats.t.interval(0.95, 38, value, np.sqrt(variance))
        assert result.tests.loc[name, ["low", "high"]].tolist() == pytest.approx(expected)

    sep = np.std(predicted - measured, ddof=1)
    assert result.errors["sep_corrected"] == pytest.approx(np.sqrt(sep**2 - 0.01))
    assert result.sets.loc["validation"].tolist() == pytest.approx(
        [40, measured.mean(), measured.std(ddof=1), measured.min(), measured.max()]
    )


def test_sec_is_the_error_of_the_fit_to_the_library(library, calibration, routine):
    result = assess(calibration, routine)
    residuals = calibration.predict(library)["protein"] - library["protein"]
    assert result.errors["sec"] == pytest.approx(np.sqrt(np.mean(residuals**2)))
    assert result.errors["sec"] < result.errors["rmsecv"]
    assert (result.sets.loc["calibration", "n"], result.fold_count) == (200, 5)


def test_sep_limit_matches_the_f_table():
    values = np.random.default_rng(0).normal(size=(2, 21))
    tests = run_acceptance_tests(*values, expected_sep=2.0, calibration_count=121, level=0.95)
    assert tests.loc["sep", "high"] == pytest.approx(2 * np.sqrt(1.66), rel=1e-3)  # F(20, 120)


def test_each_test_fails_at_its_nominal_rate_for_a_correct_model():
    random = np.random.default_rng(0)
    results = []
    for _ in range(600):
        predicted = random.normal(10, 2, 25)
        expected_sep = random.normal(size=100).std(ddof=1)
        measured = predicted + random.normal(size=25)
        results.append(run_acceptance_tests(measured, predicted, expected_sep, 100, 0.95)["passed"])
    assert 1 - np.mean(results, axis=0) == pytest.approx([0.05] * 4, abs=0.027)  # three SDs


def test_bias_fails_and_an_outlier_is_named(calibration, routine):
    routine["protein"] -= 1.0
    routine.loc["R09", "protein"] -= 2.0
    result = assess(calibration, routine)
    assert not result.tests.loc["bias", "passed"]
    assert not result.passed
    assert result.outliers.index.tolist() == ["R09"]


def test_replicate_scans_count_once(calibration, routine):
    repeated = assess(calibration, routine.loc[routine.index.repeat(3)])
    assert repeated.tests["high"].tolist() == pytest.approx(
        assess(calibration, routine).tests["high"].tolist()
    )
