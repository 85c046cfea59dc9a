import numpy as np
import pytest
from scipy import stats

import vicinal
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.quality import compare_calibrations
from vicinal.quality.paired_tests import adjust_p_values, compare_error_rates, compare_rmsep


@pytest.fixture(scope="module")
def weak_calibration(library):
    return vicinal.calibrate(library, "protein", model=vicinal.PLSRegressor(3))


def test_comparison_equals_scipys_paired_t_test(calibration, weak_calibration, routine):
    comparison = compare_calibrations({"weak": weak_calibration, "good": calibration}, routine)
    first, second = (
        (model.predict(routine)["protein"] - routine["protein"]) ** 2
        for model in (weak_calibration, calibration)
    )
    expected = stats.ttest_rel(first, second)
    rmsep_sum = np.sqrt(first.mean()) + np.sqrt(second.mean())
    (record,) = comparison.summary()["comparisons"]
    assert record["p_value"] == pytest.approx(expected.pvalue)
    assert record["difference"] == pytest.approx(np.sqrt(first.mean()) - np.sqrt(second.mean()))
    expected_interval = np.divide(expected.confidence_interval(), rmsep_sum)
    assert [record["low"], record["high"]] == pytest.approx(expected_interval)
    assert (record["better"], record["n"]) == ("good", 40)


def test_replicate_scans_add_no_evidence(calibration, weak_calibration, routine):
    models = {"weak": weak_calibration, "good": calibration}
    scans = routine.loc[routine.index.repeat(3)].reset_index(drop=True)
    scans.loc[:, "1100":] += np.random.default_rng(0).normal(0, 1e-9, (120, 40))
    single, repeated = (compare_calibrations(models, data).comparisons for data in (routine, scans))
    assert repeated["p_value"][0] == pytest.approx(single["p_value"][0], rel=1e-3)


def test_groups_count_once_and_unusable_rows_are_left_out(calibration, weak_calibration, routine):
    routine["farm"] = np.arange(40) % 8
    routine.loc["R03", "1100":] = 1.0
    models = {"weak": weak_calibration, "good": calibration, "same": calibration}
    comparison = compare_calibrations(models, routine, group="farm")
    assert comparison.unusable_ids == ("R03",)
    assert comparison.comparisons["n"].tolist() == [8, 8, 8]
    assert comparison.comparisons["p_value"][2] == 1


@pytest.mark.parametrize("scan_count", [1, 3])
@pytest.mark.parametrize("sample_count", [20, 100])
def test_equally_good_models_are_rejected_at_about_the_nominal_rate(sample_count, scan_count):
    random = np.random.default_rng(0)
    codes = np.repeat(np.arange(sample_count), scan_count)
    p_values = []
    for _ in range(1000):
        shared, first, second = random.normal(size=(3, sample_count))[:, codes]
        p_values.append(compare_rmsep(shared + first, shared + second, codes, 0.95).p_value)
    assert 0.029 <= np.mean(np.array(p_values) < 0.05) <= 0.071  # three binomial SDs


def test_classes_get_mcnemars_exact_test():
    # One sample favours the first model and nine the second: p = 2 (1 + 10) / 1024.
    first = np.r_[np.ones(9), 0, np.ones(5), np.zeros(85)]
    second = np.r_[np.zeros(9), 1, np.ones(5), np.zeros(85)]
    test = compare_error_rates(first, second, np.arange(100), 0.95)
    assert (test.difference, test.p_value) == pytest.approx((0.08, 22 / 1024))


def test_holm_adjustment_matches_a_worked_example():
    adjusted = adjust_p_values(np.array([0.01, 0.04, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_invalid_comparisons_are_refused(library, calibration, routine):
    with pytest.raises(InvalidParameterError, match="at least 2"):
        compare_calibrations({"only": calibration}, routine)
    fat = vicinal.calibrate(library, "fat", model=vicinal.PLSRegressor(8))
    with pytest.raises(InvalidDataError, match="share a target"):
        compare_calibrations({"protein": calibration, "fat": fat}, routine)
