"""``monitor``, ``compare`` and the acceptance tests of ``validate``."""

import hashlib
from pathlib import Path

import pandas as pd

import vicinal


def write_routine_file(samples, date_format, periods=30):
    routine = samples[100 : 100 + periods].copy()
    routine.insert(0, "Date", pd.date_range("2026-03-01", periods=periods).strftime(date_format))
    routine.loc["S0116":, "protein"] += 10
    routine.to_csv("routine.csv")


def test_monitor_names_the_first_sample_of_a_bias(run_command, samples):
    write_routine_file(samples, "%d.%m.%Y")
    summary = run_command("monitor m.vicinal routine.csv --date date --json --report m.html").json
    assert ("S0116", "action_limit") in [
        (alarm["id"], alarm["rule"]) for alarm in summary["alarms"]
    ]
    assert summary["action"] == "correct"
    assert "S0116" in Path("m.html").read_text("utf-8")
    assert "vicinal correct" in run_command("monitor m.vicinal routine.csv --date date").stdout


def test_monitor_refuses_ambiguous_dates_until_the_order_is_given(
    run_command, assert_refused, samples
):
    write_routine_file(samples, "%d/%m/%Y", periods=10)
    command = "monitor m.vicinal routine.csv --date Date"
    assert "--date-order" in assert_refused(command)
    assert run_command(f"{command} --date-order dmy --json").json["charts"][0]["n"] == 10


def test_compare_names_the_better_model(run_command, samples):
    vicinal.calibrate(samples[:100], "protein", model=vicinal.PLSRegressor(2)).save("weak.vicinal")
    command = "compare weak.vicinal m.vicinal --data new.csv"
    (record,) = run_command(f"{command} --json --report c.html").json["comparisons"]
    assert record["p_value"] < 0.05
    assert "m is better than weak" in run_command(command).stdout
    assert "weak minus m" in Path("c.html").read_text("utf-8")


def test_compare_tells_two_files_of_one_name_apart(run_command):
    (record,) = run_command("compare m.vicinal m.vicinal --data new.csv --json").json["comparisons"]
    assert (record["first"], record["second"], record["p_value"]) == ("m (1)", "m (2)", 1)


def test_validation_report_has_what_an_auditor_needs(run_command):
    options = "--product <Wheat> --instrument NIR-2 --author QA --unit % --reference-error 0.1"
    summary = run_command(f"validate m.vicinal new.csv {options} --report v.html --json").json
    assert summary["acceptance"]["protein"]["errors"]["sel"] == 0.1
    page = Path("v.html").read_text("utf-8")
    model_hash = hashlib.sha256(Path("m.vicinal").read_bytes()).hexdigest()
    for text in (
        "&lt;Wheat&gt;",
        "NIR-2",
        "SECV",
        "Intercept",
        "5 folds",
        "Flag limits",
        model_hash,
    ):
        assert text in page


def test_reference_error_for_an_unknown_target_is_refused(assert_refused):
    assert "'fat'" in assert_refused("validate m.vicinal new.csv --reference-error fat=0.1")
    assert "'low'" in assert_refused("validate m.vicinal new.csv --reference-error low")
