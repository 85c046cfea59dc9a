"""No command replaces a file unless it is an earlier output of the same kind."""

from pathlib import Path

import pandas as pd
import pytest

import vicinal

FIT = "fit library.csv -t protein --method pls --preprocess none"
SELECT = "select library.csv -t fat --intervals 2 --max-components 2 --outer-cv 2"
# Each command line ends with the option that takes the output.
TABLE_COMMANDS = [
    "predict m.vicinal new.csv -o",
    "validate m.vicinal new.csv --group material -o",
    "suggest m.vicinal new.csv -o",
    "explain m.vicinal new.csv -o",
    "explain m.vicinal new.csv --coefficients",
    "neighbors library.csv -o",
    f"{SELECT} -o",
    "split library.csv -o",
    "split library.csv --train",
    "split library.csv --test",
]
MODEL_COMMANDS = [
    f"{FIT} -o",
    "update m.vicinal new.csv -o",
    "transfer m.vicinal library.csv -o",
    "correct m.vicinal new.csv -o",
]
REPORT_COMMANDS = [
    *(f"{command_line} out.vicinal --report" for command_line in MODEL_COMMANDS),
    "predict m.vicinal new.csv --report",
    "validate m.vicinal new.csv --report",
    f"{SELECT} --report",
]


def assert_succeeds(result):
    assert result.status == 0, result.stderr


@pytest.mark.parametrize("command_line", TABLE_COMMANDS)
def test_table_replaces_only_its_unmodified_earlier_version(
    run_command, assert_refused, command_line
):
    assert_succeeds(run_command(f"{command_line} out.csv"))
    assert_succeeds(run_command(f"{command_line} out.csv"))
    pd.read_csv("out.csv", dtype=str).assign(lab_value=1.5).to_csv("out.csv", index=False)
    assert "--overwrite" in assert_refused(f"{command_line} out.csv")
    assert_succeeds(run_command(f"{command_line} out.csv --overwrite"))
    assert "lab_value" not in Path("out.csv").read_text()


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "json"])
def test_class_predictions_are_recognized_in_every_format(run_command, samples, suffix):
    vicinal.calibrate(samples[:100], ["material", "fat"], "pls", preprocess="none").save(
        "k.vicinal"
    )
    for command in ("predict", "validate", "suggest"):
        for _ in range(2):
            assert_succeeds(run_command(f"{command} k.vicinal new.csv -o {command}.{suffix}"))


@pytest.mark.parametrize(
    "edit_library",
    [
        lambda table: table.assign(flag="checked"),
        lambda table: table.assign(**{"1135": table["1135"].shift()}),
        lambda table: table[["protein", "fat"]],
    ],
    ids=["flag column", "empty cell", "only reference values"],
)
def test_predictions_do_not_replace_a_library(assert_refused, samples, edit_library):
    edit_library(samples[:100]).to_csv("library.csv")
    assert "--overwrite" in assert_refused("predict m.vicinal new.csv -o library.csv")


def test_table_of_another_command_is_not_replaced(run_command, assert_refused):
    assert_succeeds(run_command("suggest m.vicinal new.csv -o out.csv"))
    assert "--overwrite" in assert_refused("predict m.vicinal new.csv -o out.csv")


def test_split_does_not_replace_other_spectra(assert_refused):
    assert "--overwrite" in assert_refused("split library.csv --train new.csv")


@pytest.mark.parametrize("command_line", MODEL_COMMANDS)
def test_model_replaces_only_a_model_of_the_same_targets(
    run_command, assert_refused, samples, command_line
):
    vicinal.calibrate(samples[:30], "fat", "pls", preprocess="none").save("out.vicinal")
    message = assert_refused(f"{command_line} out.vicinal")
    assert "--overwrite" in message
    assert "..." not in message  # no stage of the computation has started
    assert_succeeds(run_command(f"{command_line} out.vicinal --overwrite"))
    assert_succeeds(run_command(f"{command_line} out.vicinal"))


@pytest.mark.parametrize("command_line", REPORT_COMMANDS)
def test_report_does_not_replace_a_model(assert_refused, calibration, command_line):
    calibration.save("other.vicinal")
    assert "--overwrite" in assert_refused(f"{command_line} other.vicinal")


def test_report_replaces_a_report_or_with_overwrite(run_command):
    Path("r.html").write_text("<p>user data</p>")
    assert_succeeds(run_command("validate m.vicinal new.csv --report r.html --overwrite"))
    assert_succeeds(run_command("predict m.vicinal new.csv --report r.html"))


def test_overwrite_does_not_replace_an_input(assert_refused):
    assert "also an input" in assert_refused("predict m.vicinal new.csv -o new.csv --overwrite")


def test_table_cannot_have_the_suffix_of_a_model(assert_refused):
    assert ".csv" in assert_refused("predict m.vicinal new.csv -o table.vicinal")


def test_locked_output_is_refused_before_computing(run_command, assert_refused, monkeypatch):
    """Windows denies write access to a file that Excel has open."""
    assert_succeeds(run_command("predict m.vicinal new.csv -o p.xlsx"))
    open_file = Path.open

    def open_unless_locked(path, mode="r", *arguments, **keywords):
        if path.name == "p.xlsx" and mode not in ("r", "rb"):
            raise PermissionError(13, "Permission denied")
        return open_file(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_unless_locked)
    message = assert_refused("predict m.vicinal new.csv -o p.xlsx")
    assert "Excel" in message
    assert "Predicting" not in message


@pytest.mark.parametrize(
    "command_line",
    [
        "fit {0}/library.csv -t protein --method pls --output={0}/p.vicinal",
        "predict {0}/m.vicinal {0}/new.csv -o{0}/p.csv",
        "validate {0}/m.vicinal {0}/spectra.csv --references {0}/lab.csv",
        "select {0}/library.csv -t fat --intervals 2",
    ],
)
def test_report_contains_file_names_but_no_directory(run_command, samples, tmp_path, command_line):
    samples.loc["S0101":, "1100":].to_csv("spectra.csv")
    samples[["protein"]].to_csv("lab.csv")
    assert_succeeds(run_command(f"{command_line} --report {{0}}/r.html".format(tmp_path)))
    page = Path("r.html").read_text()
    assert tmp_path.name not in page
    assert "--report r.html" in page
