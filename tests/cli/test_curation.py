"""Dependent rows, gross errors, exclusions and the history of a calibration."""

import hashlib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vicinal

FIT = "fit library.csv -t protein --method pls --preprocess snv -o p.vicinal"


def get_verdict(result):
    assert result.status == 0, result.stderr
    return result.stdout[result.stdout.index("Verdict") :]


@pytest.fixture
def replicate_library(run_command, samples):
    """Write three scans of each of 40 samples, under ids that hide the relation."""
    table = samples.iloc[np.repeat(np.arange(40), 3)].copy()
    table.loc[:, "1100":] += np.random.default_rng(0).normal(0, 1e-5, (120, 40))
    table.set_axis(pd.Index([f"R{row:03d}" for row in range(120)], name="id")).to_csv("library.csv")


@pytest.mark.parametrize("command_line", ["inspect library.csv", FIT, "split library.csv"])
def test_replicate_scans_are_reported(run_command, replicate_library, command_line):
    result = run_command(command_line)
    assert "120 rows are replicate scans of 40 sample" in result.stdout + result.stderr


def test_no_detect_dependence_treats_scans_as_samples(run_command, replicate_library):
    def count_samples(options):
        return run_command(f"{FIT} --json {options}").json["targets"]["protein"]["figures"]["n"]

    def count_divided_samples(options):
        sets = run_command(f"split library.csv {options}").table["set"]
        return (sets.groupby(np.arange(120) // 3).nunique() > 1).sum()

    assert (count_samples(""), count_samples("--no-detect-dependence")) == (40, 120)
    assert count_divided_samples("") == 0
    assert count_divided_samples("--no-detect-dependence") > 0


def test_gross_error_is_listed_unless_it_is_kept(run_command, samples):
    library = samples[:100].copy()
    library.loc["S0007", "protein"] = -999
    library.to_csv("library.csv")
    result = run_command(f"{FIT} --report r.html")
    (reason,) = vicinal.load("p.vicinal").excluded_samples["reason"]
    assert "S0007" in get_verdict(result)
    for text in (
        result.stdout,
        Path("r.html").read_text(),
        run_command("inspect p.vicinal").stdout,
    ):
        assert "Excluded samples" in text
        assert reason in text
        assert "Largest held-out errors of protein" in text
    with warnings.catch_warnings(action="ignore"):  # the model then has no skill
        assert run_command(f"{FIT} --keep-outliers --json").json["excluded_samples"] == []


def test_exclude_leaves_out_samples_and_single_values(run_command):
    Path("exclude.csv").write_text("ID;Target;Reason\nS0002;;mouldy\nS0003;fat;rerun, see log\n")
    summary = run_command(f"{FIT} -t fat --exclude exclude.csv --json").json
    assert summary["excluded_samples"] == [
        {"id": "S0002", "target": "", "reason": "mouldy"},
        {"id": "S0003", "target": "fat", "reason": "rerun, see log"},
    ]
    assert [target["samples"] for target in summary["targets"].values()] == [99, 98]


def test_exclude_with_an_unknown_id_is_rejected(assert_refused):
    Path("exclude.csv").write_text("id,target,reason\nS9999,,typo\n")
    assert "S9999" in assert_refused(f"{FIT} --exclude exclude.csv")


@pytest.mark.parametrize("name", ["suspects.csv", "suspects.xlsx"])
def test_suspects_can_be_passed_to_exclude(run_command, assert_refused, samples, name):
    library = samples[:100].rename(index={"S0007": "=007"})
    library.loc["=007", "protein"] += 4
    library.to_csv("library.csv")
    assert run_command(f"{FIT} --suspects {name}").status == 0
    assert "--overwrite" in assert_refused(f"{FIT} --suspects {name}")
    assert run_command(f"{FIT} --exclude {name}").status == 0
    assert "=007" not in vicinal.load("p.vicinal").ids


def test_update_removes_and_replaces_and_inspect_shows_the_history(run_command, samples):
    Path("remove.csv").write_text("id,target,reason\nS0002,,mouldy\n")
    revised = samples[4:5].assign(protein=samples["protein"] + 0.25)
    revised.to_csv("revised.csv")
    assert run_command("update m.vicinal --remove remove.csv -o a.vicinal").status == 0
    assert run_command("update a.vicinal revised.csv -o b.vicinal").status == 0
    target = vicinal.load("b.vicinal").target()
    assert "S0002" not in target.ids
    assert target.values[target.ids == "S0005"].tolist() == revised["protein"].tolist()
    stdout = run_command("inspect b.vicinal").stdout
    file_hash = hashlib.sha256(Path("revised.csv").read_bytes()).hexdigest()
    for text in ("2. update", "1 removed", "3. update", "1 revised", "mouldy", file_hash[:12]):
        assert text in stdout


def test_update_without_a_change_is_rejected(assert_refused):
    assert "--remove" in assert_refused("update m.vicinal -o a.vicinal")


@pytest.mark.parametrize("command", ["update", "correct", "transfer"])
def test_verdict_gives_the_error_before_and_after(run_command, samples, command):
    standards = samples[:25].copy() if command == "transfer" else samples[100:].copy()
    if command != "update":
        standards.loc[:, "1100":] += np.linspace(0, 0.02, 40)
    standards.to_csv("standards.csv")
    verdict = get_verdict(
        run_command(f"{command} m.vicinal standards.csv -o n.vicinal --report r.html")
    )
    calibration = vicinal.load("n.vicinal")
    (change,) = calibration.history[-1].error_changes
    for text in (verdict, Path("r.html").read_text()):
        assert f"was {change.before:#.3g} before, and {change.after:#.3g} after" in text
        assert f"about {calibration.target().figures['rmsep']:#.3g}" in text


def test_coded_classes_need_the_task_option(run_command, assert_refused, samples):
    samples.assign(grade=pd.factorize(samples["material"])[0] + 1).to_csv("coded.csv")
    command_line = "fit coded.csv -t grade --method pls --preprocess none --json"
    assert "--task" in assert_refused(command_line)
    summary = run_command(f"{command_line} --task classification").json
    assert len(summary["targets"]["grade"]["classes"]) == 3


@pytest.mark.parametrize(
    ("options", "expected_model", "expected_settings"),
    [
        ("--method pls --n-components 4", "PLSRegressor", {"n_components": 4}),
        ("--method pcr --n-components 9", "PCRegressor", {"n_components": 9}),
        ("--method robust-pls --n-components 8", "RobustPLSRegressor", {"n_components": 8}),
        ("--method local --n-neighbors 30", "LocalPLSRegressor", {"n_neighbors": 30}),
    ],
)
def test_fit_fixes_hyperparameters(run_command, options, expected_model, expected_settings):
    result = run_command(f"fit library.csv -t protein --preprocess snv --cv 2 {options} --json")
    settings = result.json["targets"]["protein"]["settings"]
    assert settings["model"].startswith(expected_model)
    assert {name: settings[name] for name in expected_settings} == expected_settings


def test_flag_limit_changes_the_flags(run_command, assert_refused):
    assert run_command(f"{FIT} --flag-limit NH=9 --json").json["limits"]["NH"] == 9
    assert run_command("update m.vicinal --flag-limit GH=1 -o n.vicinal").status == 0
    table = run_command("predict n.vicinal new.csv").table
    assert table["flag"].str.contains("centre").tolist() == (table["GH"] > 1).tolist()
    assert "GH=3" in assert_refused(f"{FIT} --flag-limit GH")
    assert "'T2'" in assert_refused(f"{FIT} --flag-limit T2=3")


@pytest.mark.parametrize(
    "command_line",
    [
        "fit broken.csv -t protein --method pls --preprocess snv",
        "validate m.vicinal broken.csv",
        "update m.vicinal broken.csv -o n.vicinal",
        "correct m.vicinal broken.csv -o n.vicinal",
        "transfer m.vicinal broken.csv --first new.csv -o n.vicinal",
        "suggest m.vicinal broken.csv",
        "explain m.vicinal broken.csv",
        "inspect broken.csv",
    ],
)
def test_one_unreadable_value_costs_only_its_row(run_command, samples, command_line):
    batch = samples[100:].astype({"1135": object})
    batch.loc["S0125", "1135"] = "oops"
    batch.to_csv("broken.csv")
    result = run_command(command_line)
    assert result.status == 0, result.stderr
    assert "S0125" in result.stdout + result.stderr
