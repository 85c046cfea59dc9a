"""The Spectra class, its targets and its summary."""

import json

import numpy as np
import pandas as pd
import pytest

from vicinal.io import Spectra, read_spectra, summarize


def test_dataframe_is_split_like_a_file(clean_table, assert_clean):
    assert_clean(Spectra.from_frame(clean_table))
    assert_clean(Spectra.from_frame(clean_table.set_index("id").rename_axis("bag")))
    assert_clean(Spectra.from_frame(clean_table.set_index("id").rename_axis(None)))
    assert_clean(
        Spectra.from_frame(clean_table.rename(columns=lambda n: int(n) if n.isdigit() else n))
    )


def test_spectra_are_one_contiguous_array(clean_table):
    X = Spectra.from_frame(clean_table).X
    assert X.to_numpy().flags.c_contiguous
    assert np.shares_memory(X.to_numpy(), X.to_numpy())
    assert X.index.name == "id"


def test_meta_is_matched_by_id(clean_table, assert_clean):
    table = clean_table.set_index("id")
    spectra = Spectra(table.iloc[:, :1:-1], table.iloc[::-1, :2])
    assert_clean(spectra)
    spectra.meta = spectra.meta.sort_values("protein")
    assert spectra.target("protein").tolist() == clean_table["protein"].tolist()
    assert spectra[[2, 0]].meta["protein"].tolist() == clean_table["protein"][[2, 0]].tolist()
    with pytest.raises(ValueError, match="no row for 'S1'"):
        Spectra(table.iloc[:, 2:], table.iloc[1:, :2])


def test_rows_are_selected_by_mask_slice_or_position(clean_table):
    spectra = Spectra.from_frame(clean_table)
    assert spectra[spectra.meta["farm"] == "Høj"].X.index.tolist() == ["S2", "S5", "S8", "S11"]
    assert (len(spectra[:3]), len(spectra[4]), len(spectra.take([]))) == (3, 1, 0)


def test_unknown_column_error_lists_the_columns(clean_table):
    with pytest.raises(ValueError, match=r"'fat'.*'protein', 'farm'"):
        Spectra.from_frame(clean_table).target("fat")


def replace_protein_cell(clean_table, cell):
    return clean_table.assign(
        protein=[*clean_table["protein"][:4], cell, *clean_table["protein"][5:]]
    )


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "-", "NaN", "#N/A"])
def test_missing_value_markers_become_nan(cell, clean_table, write_file):
    result = read_spectra(write_file(replace_protein_cell(clean_table, cell))).meta["protein"]
    np.testing.assert_array_equal(result, replace_protein_cell(clean_table, np.nan)["protein"])


@pytest.mark.parametrize(
    ("cell", "options", "value"),
    [
        ("<0.1", {"censored": "half"}, 0.05),
        ("<0.1", {"censored": "limit"}, 0.1),
        ("<0.1", {"censored": "missing"}, np.nan),
        (">50", {"censored": "zero"}, 50),
        ("12.3.4", {"missing": "12.3.4"}, np.nan),
        ("n.d.", {"missing": ["N.D."]}, np.nan),
    ],
)
def test_text_among_numbers_needs_an_option(cell, options, value, clean_table, write_file):
    path = write_file(replace_protein_cell(clean_table, cell))
    with pytest.raises(ValueError, match=f"'S5' is '{cell}'.*--{next(iter(options))}"):
        read_spectra(path).target("protein")
    result = read_spectra(path, **options).target("protein")
    np.testing.assert_array_equal(result, replace_protein_cell(clean_table, value)["protein"])


def test_numeric_missing_code_becomes_nan(clean_table, write_file):
    result = read_spectra(
        write_file(replace_protein_cell(clean_table, -999.0)), missing="-999"
    ).target("protein")
    assert result.isna().tolist() == [row == 4 for row in range(12)]


def test_mostly_censored_column_is_not_a_class(clean_table):
    spectra = Spectra.from_frame(clean_table.assign(toxin=["<0.1"] * 9 + [0.3, 0.5, 0.2]))
    with pytest.raises(ValueError, match="--censored"):
        spectra.target("toxin")


def make_mixtures(amounts):
    rng = np.random.default_rng(1)
    parts = np.column_stack([amounts, rng.random((len(amounts), 2))])
    X = parts @ rng.random((3, 40)) + rng.normal(0, 0.01, (len(amounts), 40))
    return pd.DataFrame(X, columns=range(1100, 1140)).assign(y=amounts)


@pytest.mark.parametrize("low", [0, 10])
def test_zeros_that_the_spectra_contradict_need_an_option(low):
    table = make_mixtures(np.random.default_rng(2).uniform(low, low + 5, 80))
    table.loc[::4, "y"] = 0
    with pytest.raises(ValueError, match=r"0 for 20 of 80.*--zeros"):
        Spectra.from_frame(table).target("y")
    assert Spectra.from_frame(table, zeros="missing")[:40].target("y").isna().sum() == 10
    assert (Spectra.from_frame(table, zeros="keep").target("y") == 0).sum() == 20


@pytest.mark.parametrize(
    "amounts",
    [
        [0, 1, 0, 0] * 20,
        np.arange(80) % 10,
        np.random.default_rng(3).normal(size=80).clip(0),
        [0] * 20 + [*np.linspace(5, 9, 60)],
    ],
)
def test_true_zeros_are_accepted(amounts):
    assert Spectra.from_frame(make_mixtures(amounts)).target("y").tolist() == list(amounts)


def test_summary_reports_injected_anomalies(clean_table):
    clean_table.iloc[1, 3:] = clean_table.iloc[0, 3:]
    clean_table.iloc[2, 3:] = 0.5
    clean_table.loc[3, "1010"] += 0.5
    clean_table.iloc[4, 3:] += 3
    clean_table.loc[6, ["id", "protein"]] = "S6", np.nan
    summary = json.loads(
        json.dumps(summarize(Spectra.from_frame(clean_table.drop(columns="1030"))))
    )
    assert summary["axis"] == {"first": 980, "last": 1038, "step": 2}
    assert summary["gaps"] == [[1028, 1032]]
    assert summary["repeated_ids"] == {"S6": 2}
    assert summary["identical_spectra"] == [["S1", "S2"]]
    assert [column["missing"] for column in summary["columns"]] == [1, 0]
    reasons = {anomaly["id"]: anomaly["reason"] for anomaly in summary["odd_spectra"]}
    assert reasons == {"S3": "flat", "S4": "spike at 1010", "S5": "far from the other spectra"}


def test_labels_that_look_equal_are_one_class(clean_table, write_file):
    farms = ["Oak Hill", "Oak\u00a0Hill", "Oak  Hill\u200b", "Ros\u00e9", "Rose\u0301", "ROS\u00c9"]
    spectra = read_spectra(write_file(clean_table.assign(farm=farms * 2)))
    assert set(spectra.target("farm")) == {"Oak Hill", "Ros\u00e9"}


def test_row_numbers_are_marked_as_generated_ids(clean_table, write_file):
    without_ids = clean_table.drop(columns="id")
    assert read_spectra(write_file(without_ids))[2:5].has_generated_ids
    assert read_spectra(write_file(without_ids.to_csv())).has_generated_ids
    assert Spectra.from_frame(without_ids).has_generated_ids
    assert Spectra(clean_table.iloc[:, 3:], pd.DataFrame()).has_generated_ids
    assert not read_spectra(write_file(clean_table.assign(id=range(1, 13)))).has_generated_ids


def test_notebook_display_draws_the_spectra_and_escapes_text(clean_table):
    spectra = Spectra.from_frame(clean_table.assign(farm="<b>"), axis_unit="nm")
    spectra.notes.append("<script>")
    html = spectra._repr_html_()
    assert html.count("<polyline") == 12
    assert "980 to 1038 nm" in html
    assert "<b>" not in html
    assert "<script>" not in html
    assert "<svg" not in spectra.take([])._repr_html_()
