import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.quality import Action, monitor_calibration
from vicinal.simulate import simulate_library


def set_errors(calibration, routine, z_scores):
    """Give the samples reference values with these errors, in units of the expected error."""
    error = calibration.target().figures["rmsep"]
    routine["protein"] = calibration.predict(routine)["protein"] - error * np.asarray(z_scores)
    return routine


def make_stable_errors(count=40):
    return np.resize([0.8, -0.9, 0.3, -1.2, 1.1, -0.1], count)


def make_check_scans(routine):
    scans = routine.iloc[[0] * len(routine)].set_axis(["QC"] * len(routine)).rename_axis("id")
    scans = scans.assign(date=routine["date"].to_numpy(), protein=np.nan)
    scans.loc[:, "1100":] += np.random.default_rng(0).normal(0, 2e-5, (len(scans), 40))
    return scans


def test_stable_series_needs_no_action(calibration, routine):
    samples = set_errors(calibration, routine, make_stable_errors())
    monitoring = monitor_calibration(calibration, samples, "DATE")
    (chart,) = monitoring.charts
    error = calibration.target().figures["rmsep"]
    assert chart.action_limits == pytest.approx((-3 * error, 3 * error))
    assert chart.z_scores == pytest.approx(make_stable_errors())
    assert monitoring.action is Action.NONE
    assert monitoring.summary()["alarms"] == []


def test_bias_is_dated_whatever_the_row_order_and_calls_for_a_correction(calibration, routine):
    z_scores = make_stable_errors() + 3.5 * (np.arange(40) >= 20)
    samples = set_errors(calibration, routine, z_scores).sample(frac=1, random_state=0)
    monitoring = monitor_calibration(calibration, samples, "date")
    first_alarm = json.loads(json.dumps(monitoring.summary()))["alarms"][0]
    assert (first_alarm["id"], first_alarm["rule"]) == ("R21", "action_limit")
    assert monitoring.action is Action.CORRECT


def test_small_lasting_bias_calls_for_a_correction(calibration, routine):
    z_scores = np.resize([0.7] * 10 + [-0.1] * 2 + [0.7] * 7 + [-0.1], 40)
    samples = set_errors(calibration, routine, z_scores)
    monitoring = monitor_calibration(calibration, samples, "date")
    assert set(monitoring.alarms["rule"]) == {"nine_in_a_row"}
    assert monitoring.action is Action.CORRECT


def test_wider_scatter_calls_for_an_update(calibration, routine):
    samples = set_errors(calibration, routine, 4 * make_stable_errors())
    assert monitor_calibration(calibration, samples, "date").action is Action.UPDATE


def test_one_wrong_value_calls_only_for_a_recheck(calibration, routine):
    samples = set_errors(calibration, routine, make_stable_errors())
    samples.loc["R11", "protein"] = -999
    monitoring = monitor_calibration(calibration, samples, "date")
    assert monitoring.alarms[["id", "action"]].to_numpy().tolist() == [["R11", "recheck"]]


def test_bias_of_two_seps_raises_an_alarm_within_ten_samples(calibration):
    samples = simulate_library(600, 40, 1, seed=3)
    samples["protein"] += 2 * calibration.target().figures["sep"]
    samples["date"] = pd.date_range("2026-01-01", periods=len(samples))
    runs = [samples[start : start + 10] for start in range(0, len(samples), 10)]
    has_alarm = [len(monitor_calibration(calibration, run, "date").alarms) > 0 for run in runs]
    assert np.mean(has_alarm) >= 0.95


def test_replicate_scans_are_one_point(calibration, routine):
    samples = set_errors(calibration, routine, make_stable_errors())
    scans = samples.loc[samples.index.repeat(4)]
    monitoring = monitor_calibration(calibration, scans, "date")
    assert monitoring.charts[0].z_scores == pytest.approx(make_stable_errors())


def test_changed_check_sample_points_to_the_instrument(calibration, routine):
    scans = make_check_scans(routine)
    assert monitor_calibration(calibration, scans, "date").action is Action.NONE
    scans.iloc[25:, -10:] += 0.01
    monitoring = monitor_calibration(calibration, scans, "date")
    assert [chart.quantity for chart in monitoring.charts] == ["protein", "GH", "residual"]
    assert monitoring.alarms["date"].min() == routine["date"].iloc[25]
    assert monitoring.action is Action.INSTRUMENT


def test_check_limits_are_student_prediction_limits(calibration, routine):
    scans = make_check_scans(routine)[:30]
    scans.loc[:, "1100":] += np.random.default_rng(1).normal(0, 1e-3, (30, 40))
    chart = monitor_calibration(calibration, scans, "date").charts[0]
    baseline = calibration.predict(scans[:10])["protein"]
    scale = baseline.std() * np.sqrt(1.1)
    expected = stats.t.interval(0.9973002, 9, baseline.mean(), scale)
    assert chart.action_limits == pytest.approx(expected, rel=1e-6)


def test_unusable_spectrum_and_missing_date_cost_only_their_rows(calibration, routine):
    samples = set_errors(calibration, routine, make_stable_errors())
    samples.loc["R05", "1100":] = 0.5
    samples.loc["R07", "date"] = pd.NaT
    monitoring = monitor_calibration(calibration, samples, "date")
    assert monitoring.unusable_ids == ("R05", "R07")
    assert len(monitoring.charts[0].points) == 38


def test_input_without_anything_to_chart_is_refused(calibration, routine):
    with pytest.raises(InvalidDataError, match="nothing to chart"):
        monitor_calibration(calibration, routine.drop(columns="protein"), "date")
    with pytest.raises(InvalidParameterError, match="'QC' has usable scans on 0"):
        monitor_calibration(calibration, routine, "date", check_samples="QC")
