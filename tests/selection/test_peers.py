"""Recorded outputs of mdatools and of R's step."""

import numpy as np
import pytest
from recorded_cases import load_recorded_case
from shared_data import assert_close, cases

from vicinal.selection import IntervalPLS, StepwiseSelector
from vicinal.selection.intervals import partition_by_count, partition_by_width

CASES_WITH_WRONG_COUNT = ("cut_150_count_20", "cut_100_count_40", "cut_100_count_30")


def convert_limits(recorded):
    return np.column_stack([recorded["start"], recorded["stop_exclusive"]]).tolist()


@cases("mdatools", "ipls_intervals", where=lambda case: case["name"] not in CASES_WITH_WRONG_COUNT)
def test_partitions_match_mdatools(case):
    params = case["params"]
    if "n_intervals" in params:
        intervals = partition_by_count(params["n_predictors"], params["n_intervals"])
    else:
        intervals = partition_by_width(params["n_predictors"], params["interval_width"])
    assert intervals.tolist() == convert_limits(case["expected"]["intervals"])


@cases("mdatools", "ipls", where=lambda case: case["params"].get("shows_defect") != "D4")
def test_interval_pls_matches_mdatools(case):
    params, expected = case["params"], case["expected"]
    X, y, X_test, y_test = load_recorded_case(case)
    has_explicit_limits = "interval_limits" in params or "shows_defect" in params
    model = IntervalPLS(
        convert_limits(expected["intervals"]) if has_explicit_limits else params.get("n_intervals"),
        interval_width=params.get("interval_width"),
        direction=params["direction"],
        max_components=params["max_ncomp_interval"],
        max_components_global=params["max_ncomp_global"],
        component_rule={"min": "first_minimum", "wold": "wold"}[params["ncomp_criterion"]],
        cv=params.get("n_folds"),
        scale=params["scale"],
        full=params["full"],
        max_steps=params["max_iterations"],
    )
    test_set = {"X_val": X_test, "y_val": y_test} if params["validation"] == "test_rows" else {}
    model.fit(X, y, **test_set)
    tolerance, curve_tolerance = (1e-5, 1e-3) if case["data"] == "tecator" else (1e-7, 1e-7)

    assert model.intervals_.tolist() == convert_limits(expected["intervals"])
    assert model.selected_intervals_.tolist() == expected["selected_intervals"]
    assert model.selected_columns_.tolist() == expected["selected_variables"]
    for table, recorded in [(model.first_step_, "first_step"), (model.steps_, "steps")]:
        assert table["interval"].tolist() == expected[recorded]["interval"]
        assert table["n_components"].tolist() == expected[recorded]["ncomp"]
        assert_close(table["rmse"], expected[recorded]["rmse"], tolerance)
        assert_close(table["r2"], expected[recorded]["r2"], tolerance)
    for curve, recorded in zip(model.step_curves_, expected["steps"]["rmse_by_ncomp"], strict=True):
        assert_close(curve[np.isfinite(curve)][1:], recorded, curve_tolerance)
    for prefix, recorded in [("global_", expected["global_model"]), ("", expected["final_model"])]:
        assert getattr(model, f"{prefix}n_components_") == recorded["ncomp"]
        assert_close(getattr(model, f"{prefix}rmse_"), recorded["rmse"], tolerance)
        assert_close(getattr(model, f"{prefix}r2_"), recorded["r2"], tolerance)
        assert_close(getattr(model, f"{prefix}curve_")[1:], recorded["rmse_by_ncomp"], tolerance)
    assert_close(model.predict(X_test), expected["final_model"]["test_predictions"], tolerance)


@cases("pls", "stepwise")
def test_stepwise_matches_r(case):
    X, y, _, _ = load_recorded_case(case)
    expected, model = case["expected"], StepwiseSelector().fit(X, y)
    steps = expected["steps"]
    assert model.steps_["column"].tolist() == steps["variable"]
    assert model.steps_["added"].tolist() == steps["added"]
    assert model.steps_["n_variables"].tolist() == steps["n_variables"]
    assert model.get_support(indices=True).tolist() == expected["selected_variables"]
    assert_close(model.bic_path_, [expected["bic_intercept_only"], *steps["bic"]], 1e-7)
    assert_close(model.coef_[model.selected_columns_], expected["coefficients"], 1e-7)
    assert model.intercept_ == pytest.approx(expected["intercept"], rel=1e-7)
    assert model.rss_ == pytest.approx(expected["rss"], rel=1e-7)
