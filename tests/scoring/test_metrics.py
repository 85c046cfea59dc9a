import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import r2_score, root_mean_squared_error

from vicinal.scoring import bias_test, rmsep, slope_test, summary

rng = np.random.default_rng(0)
y = rng.normal(10, 2, 40)
predictions = 0.9 * y + 1.2 + rng.normal(0, 0.5, 40)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_figures_equal_scipy_and_scikit_learn(unit):
    error = root_mean_squared_error(y, predictions)
    expected = {
        "n": 40,
        "rmsep": error * unit,
        "sep": stats.tstd(predictions - y) * unit,
        "bias": (predictions.mean() - y.mean()) * unit,
        "slope": stats.linregress(predictions, y).slope,
        "r2": r2_score(y, predictions),
        "rpd": stats.tstd(y) / error,
        "rpiq": stats.iqr(y) / error,
    }
    assert summary(y * unit, predictions * unit) == pytest.approx(expected, rel=1e-10, abs=0)


def test_significance_equals_scipy():
    paired, regression = (
        stats.ttest_rel(predictions, y),
        stats.linregress(predictions, y - predictions),
    )
    assert bias_test(y, predictions)[1:] == pytest.approx((paired.statistic, paired.pvalue))
    assert slope_test(y, predictions) == pytest.approx(
        (regression.slope + 1, regression.slope / regression.stderr, regression.pvalue)
    )


def test_constant_offset_has_significant_bias_and_unit_slope():
    assert bias_test(y, y + 1).p_value == 0
    assert slope_test(y, y + 1).p_value == 1


def test_each_target_is_scored_on_its_measured_samples():
    figures = summary(np.c_[y, np.r_[np.nan, y[1:]]], np.c_[predictions, predictions])
    assert {name: value[1] for name, value in figures.items()} == summary(y[1:], predictions[1:])


def test_tables_are_matched_by_id_and_name():
    frame = pd.DataFrame({"a": y, "b": predictions}, index=[f"s{i}" for i in range(40)])
    assert rmsep(frame, frame.iloc[::-1, ::-1]).tolist() == [0, 0]


def test_a_column_of_predictions_is_not_broadcast():
    assert rmsep(y, predictions[:, None]) == rmsep(y, predictions)


@pytest.mark.parametrize(
    ("measured", "predicted", "undefined"),
    [
        ([], [], {"rmsep", "sep", "bias", "slope", "r2", "rpd", "rpiq"}),
        ([1], [2], {"sep", "slope", "r2", "rpd"}),
        ([0.1] * 3, [1, 2, 3], {"r2"}),
        ([1, 2, 3], [0.1] * 3, {"slope"}),
        ([1, 2, 3], [1, 2, 3], {"rpd", "rpiq"}),
    ],
)
def test_undefined_figures_are_nan(measured, predicted, undefined):
    assert {k for k, v in summary(measured, predicted).items() if np.isnan(v)} == undefined
    assert np.isnan(bias_test(measured, predicted).p_value) == ("sep" in undefined)
    assert np.isnan(slope_test(measured, predicted).p_value) == ("slope" in undefined)
