"""demo, fit, validate, explain, suggest, update, transfer and correct."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import vicinal
from vicinal.cli.commands import demo

FIT = "fit library.csv --method pls --preprocess snv"


def compute_rmsep(path, samples):
    errors = vicinal.load(path).predict(samples)["protein"] - samples["protein"]
    return np.sqrt(np.mean(errors**2))


def test_fit_prints_data_hyperparameters_and_outliers(run_command, samples):
    library = samples[:100].copy()
    library.loc["S0007", "protein"] += 30
    library.iloc[:3, library.columns.get_loc("protein")] = np.nan
    library.to_csv("library.csv")
    result = run_command(f"{FIT} --target PROTEIN -o p.vicinal --report p.html")
    target = vicinal.load("p.vicinal").target()
    for expected_text in (
        "40 wavelengths from 1100 to 2465",
        "3 rows left out for lack of a value",
        f"n_components = {target.settings['n_components']}",
        f"about {target.figures['rmsep']:#.3g}",
        "S0007",
    ):
        assert expected_text in result.stdout
    assert "..." not in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert "It contains the whole library: 97 spectra" in result.stderr
    assert "vicinal fit library.csv" in Path("p.html").read_text()


@pytest.mark.filterwarnings("ignore:On held-out samples the model of fat")
def test_fit_passes_its_options_to_calibrate(run_command):
    command_line = f"{FIT} -t protein -t material --level 0.8 --cv 3 --seed 4 --json"
    settings = run_command(command_line).json["settings"]
    assert settings["target"] == ["protein", "material"]
    expected = {"level": 0.8, "cv": 3, "random_state": 4, "preprocess": "snv"}
    assert {name: settings[name] for name in expected} == expected
    predicted = run_command("predict protein-material.vicinal new.csv").table
    assert set(predicted["material"]) == {"wheat", "barley", "maize"}
    summary = run_command(f"{FIT} -t fat --group material --intervals 4 --json").json
    assert (summary["groups"], summary["settings"]["select"]) == (3, 4)


def test_default_output_name_does_not_replace_a_file(assert_refused):
    Path("protein.vicinal").write_text("user data")
    assert "-o" in assert_refused(f"{FIT} -t protein")


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("-t starch -o m.vicinal", "'protein'"),
        ("-t protein -o library.csv", "also an input"),
        ("-t protein -o x --report ./x", "Two outputs"),
        ("-t protein -o x --report nowhere/r.html", "does not exist"),
        ("-t protein -o .", "directory"),
        ("-t protein -o new.csv --references new.csv", "also an input"),
        ("-t protein --preprocess magic", "'magic'"),
        ("-t protein --method forest", "--method"),
        ("-t protein --group farm", "'farm'"),
        ("-t protein --level 95", "level"),
        ("-t protein --decimal x", "--decimal"),
    ],
)
def test_fit_rejects_invalid_options_before_computing(assert_refused, options, expected_text):
    message = assert_refused(f"fit library.csv {options}")
    assert expected_text in message
    assert "Validating" not in message


def test_validate_scores_by_group_and_writes_each_error(run_command, samples):
    result = run_command(
        "validate m.vicinal new.csv --group material -o errors.csv --report v.html --json"
    )
    errors, expected = pd.read_csv("errors.csv"), compute_rmsep("m.vicinal", samples[100:])
    assert result.json["targets"]["protein"]["rmsep"] == pytest.approx(expected)
    assert np.sqrt(np.mean(errors["residual"] ** 2)) == pytest.approx(expected)
    assert errors.columns[0] == "id"
    assert len(result.json["by_group"]) == 3
    stdout = run_command("validate m.vicinal new.csv --group material").stdout
    for expected_text in (
        f"{expected:.3g}",
        "SEP",
        "p (bias)",
        "p (slope)",
        "RPD",
        "coverage",
        "barley",
    ):
        assert expected_text in stdout


def test_validate_needs_reference_values(assert_refused, samples):
    samples[100:].drop(columns="protein").to_csv("new.csv")
    assert "'protein'" in assert_refused("validate m.vicinal new.csv")


def test_update_does_not_modify_its_input_model(run_command, assert_refused):
    assert run_command("update m.vicinal new.csv -o n.vicinal --json").json["samples"] == 130
    assert len(vicinal.load("m.vicinal").ids) == 100
    assert "also an input" in assert_refused("update m.vicinal new.csv -o m.vicinal")


def test_transfer_removes_most_of_a_second_instruments_error(run_command, samples):
    second = samples.copy()
    second.loc[:, "1100":] = second.loc[:, "1100":] * np.linspace(1.02, 1.1, 40) + 0.02
    second[:25].to_csv("second.csv")
    assert run_command("transfer m.vicinal second.csv -o t.vicinal").status == 0
    assert run_command("transfer m.vicinal second.csv --first library.csv -o u.vicinal").status == 0
    before, same = (
        compute_rmsep("m.vicinal", second[100:]),
        compute_rmsep("m.vicinal", samples[100:]),
    )
    for path in ("t.vicinal", "u.vicinal"):
        assert compute_rmsep(path, second[100:]) - same < (before - same) / 2


def test_correct_removes_a_bias(run_command, samples):
    samples[100:].assign(protein=samples["protein"] + 3).to_csv("new.csv")
    assert "Correction" in run_command("correct m.vicinal new.csv --no-slope -o c.vicinal").stdout
    figures = run_command("validate c.vicinal new.csv --json").json["targets"]["protein"]
    assert figures["bias"] == pytest.approx(0, abs=1e-8)
    assert vicinal.load("c.vicinal").target().correction[1] == 1


def test_suggest_matches_the_python_call(run_command, calibration, samples):
    expected = calibration.suggest(samples[100:], 4).index.tolist()
    assert run_command("suggest m.vicinal new.csv -n 4").table["id"].tolist() == expected


def test_explained_coefficients_give_the_prediction(
    run_command, assert_refused, calibration, samples
):
    table = run_command("explain m.vicinal new.csv --id S0103 --top 5 --coefficients b.csv").table
    assert table["rank"].tolist() == [1, 2, 3, 4, 5]
    assert_allclose(table["protein"], samples.loc[table["neighbor"], "protein"])
    recipe, intercept, *slopes = pd.read_csv("b.csv", index_col="id").loc["S0103"]
    assert recipe == "none"
    sample = samples.loc[["S0103"], "1100":]
    assert_allclose(sample @ slopes + intercept, calibration.predict(sample)["protein"], rtol=1e-4)
    assert set(run_command("explain m.vicinal new.csv --json").json) == {
        "neighbors",
        "coefficients",
    }
    assert "'nobody'" in assert_refused("explain m.vicinal new.csv --id nobody")


def test_predict_takes_named_predictors_from_the_model(run_command, samples):
    named = samples.rename(columns=lambda c: f"{'abc'[int(c) % 3]}{c}x" if c.isdigit() else c)
    named[:100].to_csv("library.csv")
    named[100:].iloc[:, ::-1].to_csv("new.csv")
    assert (
        run_command("fit library.csv -t fat --method pls --columns #6:#45 --report r.html").status
        == 0
    )
    table = run_command("predict fat.vicinal new.csv --report p.html").table
    assert np.corrcoef(table["fat"], samples["fat"][100:])[0, 1] > 0.9


def test_demo_compares_methods_and_keeps_existing_files(run_command, monkeypatch):
    monkeypatch.setattr(demo, "_LIBRARY_SIZE", 40)
    monkeypatch.setattr(demo, "_WAVELENGTH_COUNT", 20)
    Path("vicinal-demo").mkdir()
    Path("vicinal-demo/new.csv").write_text("user data")
    stdout = run_command("demo").stdout
    for expected_text in ("simulated", "global PLS", "local PLS", "default", "vicinal-demo-2"):
        assert expected_text in stdout
    assert Path("vicinal-demo/new.csv").read_text() == "user data"
    again = run_command("predict vicinal-demo-2/protein.vicinal vicinal-demo-2/new.csv").table
    assert_allclose(again["protein"], pd.read_csv("vicinal-demo-2/predictions.csv")["protein"])
    assert "simulated" in Path("vicinal-demo-2/report.html").read_text()
    described = run_command("inspect vicinal-demo-2/protein.vicinal --json").json
    weights = [member["weight"] for member in described["targets"]["protein"]["members"]]
    assert sum(weights) == pytest.approx(1)
    assert "weight" in run_command("inspect vicinal-demo-2/protein.vicinal").stdout


def test_progress_is_logged_for_each_target(run_command, samples):
    samples[:40].to_csv("small.csv")
    stderr = run_command("fit small.csv -t protein -t fat --cv 2").stderr
    assert stderr.count("Fitting members") == 2
