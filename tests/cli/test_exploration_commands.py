"""inspect, neighbors, select and split."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import vicinal
from vicinal.validation import kennard_stone


def test_inspect_lists_duplicates_gaps_and_anomalous_spectra(run_command, samples):
    table = pd.concat([samples, samples[:1]]).drop(columns=["1450", "1485", "1520"])
    table.loc["S0009", "1100":] = 0.5
    table.to_csv("odd.csv")
    stdout = run_command("inspect odd.csv").stdout
    for expected_text in (
        "131 scans of 130 samples",
        "replicate scans: S0001",
        "1415 to 1555",
        "S0009",
    ):
        assert expected_text in stdout
    assert run_command("inspect odd.csv --json").json["repeated_ids"] == {"S0001": 2}


def test_read_options_are_passed_to_the_reader(run_command, assert_refused, samples):
    samples.astype({"fat": object}).replace({"fat": {samples["fat"].iloc[0]: "<0.1"}}).to_csv(
        "l.csv"
    )
    assert "--censored" in assert_refused("fit l.csv -t fat")
    columns = run_command("inspect l.csv --censored half --columns 1100:1205 --json").json
    assert columns["predictors"] == 4
    assert next(c for c in columns["columns"] if c["name"] == "fat")["min"] == 0.05


def test_neighbors_match_brute_force_and_include_reference_values(run_command, samples):
    table, X = run_command("neighbors library.csv new.csv -k 3").table, samples.loc[:, "1100":]
    nearest = cdist(X[100:], X[:100]).argsort(axis=1)[:, :3].ravel()
    assert_array_equal(table["query"], samples.index[100:].repeat(3))
    assert_array_equal(table["neighbor"], samples.index[nearest])
    assert_allclose(table["fat"], samples["fat"].iloc[nearest])


def test_neighbors_within_the_library_with_radius_and_spiking(run_command):
    result = run_command(
        "neighbors library.csv --metric mahalanobis --projection pls --n-components opc -t protein "
        "--radius 0.5 --min-neighbors 2 -k 6 --include S0004 --exclude S0005 --preprocess snv"
    )
    table = result.table
    assert (table["query"] != table["neighbor"]).all()
    assert (table["neighbor"] == "S0004").sum() == 99
    assert "S0005" not in set(table["neighbor"])
    assert table.groupby("query").size().between(2, 6).all()
    assert "within the radius" in result.stderr


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("neighbors library.csv --projection pls", "--target"),
        ("neighbors library.csv --radius 1 --min-neighbors 9 -k 3", "9"),
        ("neighbors library.csv --metric correlation --window 4", "odd"),
        ("neighbors library.csv --projection pca --n-components many", "'many'"),
        ("neighbors library.csv new.csv -o new.csv", "also an input"),
        ("select library.csv -t protein --intervals 41", "41"),
        ("select library.csv -t protein --limits 1100-1500,1400-1800", "overlap"),
        ("select library.csv -t protein --limits blue", "--limits"),
        ("select library.csv -t protein --width 4 --intervals 3", "only one"),
        ("select library.csv -t material", "classes"),
        ("split library.csv --test-size 0.9", "--test-size"),
        ("split library.csv --train new.csv --test t.xls", ".xlsx"),
        ("split library.csv --train a.csv --test a.csv", "Two outputs"),
    ],
)
def test_conflicting_options_are_rejected(assert_refused, command_line, expected_text):
    assert expected_text in assert_refused(command_line)


def test_select_finds_an_informative_band(run_command):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 80)), columns=range(1000, 1080))
    X.assign(y=X.loc[:, 1020:1029].sum(axis=1)).to_csv("band.csv", index_label="id")
    result = run_command("select band.csv -t y --intervals 8 -o table.csv --report s.html")
    assert "Selection helps" in result.stdout
    assert "1020 to 1029" in result.stdout
    assert pd.read_csv("table.csv")["frequency"][2] == 1
    assert "Selection helps" in Path("s.html").read_text()


def test_select_on_noise_reports_no_gain(run_command):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(14, 401)))
    X.set_axis(["y", *range(1000, 1400)], axis=1).to_csv("noise.csv", index_label="id")
    document = run_command("select noise.csv -t y --intervals 200 --json").json
    assert not document["helps"]
    assert document["search_rmse"] < document["rmse"]


def test_split_writes_both_sets_and_summarises_them(run_command, samples):
    result = run_command(
        "split library.csv --method kennard-stone --test-size 30 --train a.csv --test b.csv"
    )
    train, test = map(vicinal.read_spectra, ("a.csv", "b.csv"))
    assert set(train.X.index) == set(samples.index[kennard_stone(samples.iloc[:100, 4:], 70)])
    assert_allclose(test.X, samples.loc[test.X.index, "1100":])
    assert_allclose(test.target("fat"), samples.loc[test.X.index, "fat"])
    assert "70 training and 30 test" in result.stdout
    assert "median" in result.stdout


def test_split_leaves_out_samples_without_the_target(run_command, samples):
    samples.assign(fat=samples["fat"][:40]).to_csv("some.csv")
    result = run_command("split some.csv -t FAT")
    assert result.table["id"].tolist() == samples.index[:40].tolist()
    assert (result.table["set"] == "test").sum() == 10
    assert "90 samples were left out" in result.stderr


def test_split_keeps_each_group_in_one_set(run_command, samples):
    samples.assign(farm=np.arange(130) // 5).to_csv("farms.csv")
    sets = run_command("split farms.csv --group farm").table["set"]
    assert sets.groupby(np.arange(130) // 5).nunique().max() == 1
    assert 30 <= (sets == "test").sum() <= 40
    assert len(run_command("split farms.csv --json").json["sets"]) == 130
