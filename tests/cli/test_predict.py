from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

from vicinal.io import limits

CSV_TOLERANCE = 1e-5  # six significant digits
IDS = ["=1+1", "[red]", "<script>", "00012", "a\x1b[2Jb", ":smile:"]


def test_table_matches_the_python_call(run_command, calibration, samples):
    table, expected = (
        run_command("predict m.vicinal new.csv").table,
        calibration.predict(samples[100:]),
    )
    assert table.columns[:4].tolist() == ["id", "protein", "protein_low", "protein_high"]
    assert table.columns[-1] == "flag"
    assert_array_equal(table["id"], expected.index)
    assert_allclose(table["protein"], expected["protein"], rtol=CSV_TOLERANCE)
    records = pd.DataFrame(run_command("predict m.vicinal new.csv --json").json)
    assert_allclose(records["protein_low"], expected["protein_low"])


def test_stdout_is_empty_or_json_when_writing_a_file(run_command):
    assert run_command("predict m.vicinal new.csv -o p.csv").stdout == ""
    assert run_command("predict m.vicinal new.csv -o p.xlsx --json").json["rows"] == 30
    assert_allclose(
        pd.read_excel("p.xlsx", engine="openpyxl").protein,
        pd.read_csv("p.csv").protein,
        rtol=CSV_TOLERANCE,
    )


def test_files_directories_and_blocks_give_one_table(run_command, samples, monkeypatch):
    whole = run_command("predict m.vicinal library.csv new.csv").table
    Path("day").mkdir()
    samples[:60].to_csv("day/1.csv")
    samples[60:].iloc[:, ::-1].to_csv("day/2.csv", sep=";", decimal=",")
    monkeypatch.setattr(limits, "BLOCK_CELLS", 800)
    parts = run_command("predict m.vicinal day --report r.html").table
    assert_array_equal(parts["id"], samples.index)
    assert_allclose(parts["protein"], whole["protein"], rtol=CSV_TOLERANCE)
    assert "130 samples were predicted" in Path("r.html").read_text()


@pytest.mark.parametrize("output", ["", "--json", "-o old.csv", "-o old.csv --report r.html"])
def test_error_in_a_late_block_leaves_no_partial_table(
    run_command, assert_refused, samples, output
):
    run_command("predict m.vicinal new.csv -o old.csv")
    samples.loc[:, "1100":"1800"].to_csv("short.csv")
    assert "short.csv" in assert_refused(f"predict m.vicinal library.csv short.csv {output}")


@pytest.mark.parametrize("value", [np.nan, "oops", 1e160, "flat"])
def test_unusable_spectrum_costs_only_its_row(run_command, samples, monkeypatch, value):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 800)
    expected = run_command("predict m.vicinal new.csv").table.set_index("id").drop("S0125")
    batch = samples[100:].astype({"1135": object})
    if value == "flat":
        batch.loc["S0125", "1100":] = 0.5
    else:
        batch.loc["S0125", "1135"] = value
    batch.to_csv("new.csv")
    result = run_command("predict m.vicinal new.csv --report r.html")
    table = result.table.set_index("id")
    assert table.loc["S0125", ["protein", "flag"]].tolist() == ["", "no usable spectrum"]
    assert_allclose(table["protein"].drop("S0125").astype(float), expected["protein"], rtol=1e-5)
    assert "1 spectrum is unusable" in result.stderr
    assert "S0125" in Path("r.html").read_text()


def test_csv_has_six_significant_digits(run_command):
    first_row = run_command("predict m.vicinal new.csv").stdout.splitlines()[1]
    digits = [cell.replace(".", "").lstrip("0") for cell in first_row.split(",")[1:4]]
    assert max(map(len, digits)) == 6


def test_wildcards_are_expanded_in_files_but_not_in_options(run_command, samples):
    """Windows shells pass a wildcard on unexpanded, as this test does."""
    named = samples.rename(columns=lambda name: f"nir_{name}" if name.isdigit() else name)
    named[:60].to_csv("nir_1.csv")
    named[60:].to_csv("nir_2.csv")
    table = run_command("predict m.vicinal nir* --columns nir*").table
    assert_array_equal(table["id"], samples.index)


def test_different_axis_requires_resample(run_command, assert_refused, calibration, samples):
    X = samples.loc["S0101":, "1100":]
    axis = np.arange(1097, 2480, 11)
    other = pd.DataFrame(CubicSpline(X.columns.astype(float), X, axis=1)(axis), X.index, axis)
    other.to_csv("other.csv")
    assert "--resample" in assert_refused("predict m.vicinal other.csv")
    predicted = run_command("predict m.vicinal new.csv other.csv --resample").table["protein"]
    expected = [calibration.predict(part, resample=True)["protein"] for part in (X, other)]
    assert_allclose(predicted, pd.concat(expected), rtol=CSV_TOLERANCE)


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("new.csv m.vicinal", "new.csv"),
        ("absent.vicinal new.csv", "absent.vicinal"),
        ("m.vicinal absent.csv", "absent.csv"),
        ("m.vicinal new.csv -o new.csv", "also an input"),
        ("m.vicinal new.csv -o p.xls", ".xlsx"),
        ("m.vicinal new.csv --mask new.csv", "--mask"),
    ],
)
def test_error_names_the_invalid_file(assert_refused, command_line, expected_text):
    assert expected_text in assert_refused(f"predict {command_line}")


def test_ids_stay_text(run_command, samples):
    batch = samples[100:106].set_axis(pd.Index(IDS, name="id"))
    batch.to_csv("new.csv")
    assert [row["id"] for row in run_command("predict m.vicinal new.csv --json").json] == IDS
    assert run_command("predict m.vicinal new.csv").table["id"][0] == "'=1+1"
    run_command("predict m.vicinal new.csv -o p.xlsx")
    assert pd.read_excel("p.xlsx", engine="openpyxl", dtype=str)["id"][:4].tolist() == IDS[:4]
    batch[1:].to_csv("new.csv")
    assert r"[red], <script>, 00012, a\x1b[2Jb, :smile:" in run_command("inspect new.csv").stdout


def test_control_characters_in_ids_are_escaped_on_a_terminal(run_command, samples, monkeypatch):
    samples[100:106].set_axis(pd.Index(IDS, name="id")).to_csv("new.csv")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert r"a\x1b[2Jb" in run_command("predict m.vicinal new.csv").stdout


def test_predict_and_validate_lead_with_the_drift_verdict(run_command, samples):
    assert not run_command("predict m.vicinal new.csv -o p.csv --json").json["drift"]["is_drifted"]
    assert "no drift" in run_command("validate m.vicinal new.csv").stdout.splitlines()[1]

    batch = samples[100:].copy()
    batch.loc[:, "1100":] += 0.02 * np.sin(np.arange(40) / 3)
    batch.to_csv("new.csv")
    result = run_command("predict m.vicinal new.csv -o p.csv --json --report r.html")
    assert result.json["drift"]["is_drifted"]
    assert result.stderr.index("Warning: The batch has drifted") < result.stderr.index("Predicted")
    assert '<p class="alert">The batch has drifted' in Path("r.html").read_text()
    stdout = run_command("validate m.vicinal new.csv").stdout
    assert "has drifted" in stdout.splitlines()[1]
    assert stdout.count("has drifted") == 1


def test_average_replicates_gives_one_row_per_id(run_command, samples):
    rescans = samples[100:].copy()
    rescans.loc[:, "1100":] += np.random.default_rng(0).normal(0, 1e-4, (30, 40))
    rescans.to_csv("rescans.csv")
    command_line = "predict m.vicinal new.csv rescans.csv"
    scans = pd.DataFrame(run_command(f"{command_line} --json").json).groupby("id")["protein"]
    table = run_command(f"{command_line} --average-replicates --report r.html").table
    assert (table["scans"] == 2).all()
    assert_allclose(table["protein"], scans.mean(), rtol=CSV_TOLERANCE)
    assert_allclose(table["protein_sd"], scans.std(), rtol=CSV_TOLERANCE)
    assert ">scans</th>" in Path("r.html").read_text()
    for _ in range(2):  # its own table is recognised
        assert run_command(f"{command_line} --average-replicates -o p.csv").status == 0
