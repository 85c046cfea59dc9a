"""Writing tables and spectra."""

import csv
import errno
import json
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from xlsxwriter.packager import Packager

from vicinal.exceptions import OutputError
from vicinal.io import Spectra, read_spectra, table_writer, write_spectra, write_table
from vicinal.io.writer import check_table_path, make_subset_kind, make_table_kind
from vicinal.simulate import simulate_library

IDS = ["=1+1", "{=A1}", "+a", "-5", "@x", "'=1", "00012", "NA", 'a,"b"', "http://a", "<b>", "é\nb"]
RESULTS = pd.DataFrame({"fat": [-1.5, np.nan] * 6, "flag": ""}, index=pd.Index(IDS, name="id"))
RESULTS_KIND = make_table_kind("results", lambda names: names == ["id", "fat", "flag"])
LIBRARY = simulate_library(len(IDS), 70).set_axis(RESULTS.index)
parametrize_formats = pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.json"])


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_spectra_round_trip(name, tmp_path):
    expected = Spectra.from_frame(LIBRARY, axis_unit="cm-1", signal="reflectance")
    write_spectra(expected, tmp_path / name)
    actual = read_spectra(tmp_path / name)
    # A workbook stores 16 significant digits.
    pd.testing.assert_frame_equal(actual.X, expected.X, rtol=1e-14, atol=0)
    pd.testing.assert_frame_equal(actual.meta, expected.meta)
    assert (actual.axis_unit, actual.signal) == ("cm-1", "reflectance")


def test_csv_equals_pandas_for_every_dtype(capsys):
    frame = pd.DataFrame(
        {
            "float64": [0.1 + 0.2, np.nan, -np.inf],
            "float32": np.array([0.1, np.nan, 2], dtype=np.float32),
            "nullable": pd.array([1, None, 3], dtype="Int64"),
            "boolean": [True, False, True],
            "date": pd.to_datetime(["2024-05-01", None, "2024-05-03"]),
            "category": pd.Categorical(["a,b", None, "c\rd"]),
            "mixed": [1.5, None, "x"],
        }
    )
    write_table(frame)
    assert capsys.readouterr().out == frame.to_csv(index=False, lineterminator="\n")


def test_significant_digits_round_floats_only(capsys):
    frame = pd.DataFrame({"count": [123456789, 1], "fat": [100 / 3, np.nan]})
    write_table(frame, significant_digits=4)
    assert capsys.readouterr().out == "count,fat\n123456789,33.33\n1,\n"


def test_csv_has_no_formula(capsys):
    write_table(RESULTS.rename(columns={"flag": "=flag"}))
    rows = list(csv.reader(capsys.readouterr().out.splitlines(keepends=True)))
    assert rows[0] == ["id", "fat", "'=flag"]
    assert [row[0] for row in rows[1:6]] == ["'=1+1", "{=A1}", "'+a", "-5", "'@x"]
    assert rows[1][1] == "-1.5"


def test_workbook_has_no_formula(tmp_path):
    write_table(RESULTS, tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(id, "s") for id in IDS]
    assert (sheet["B2"].value, sheet["B3"].value) == (-1.5, None)


def test_oversized_workbook_cell_raises(tmp_path):
    with pytest.raises(OutputError, match="Row 2, column 3 has 40,000 characters"):
        write_table(RESULTS.assign(flag="x" * 40_000), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.csv", pd.read_csv),
        ("a.xlsx", lambda path: pd.read_excel(path, engine="openpyxl")),
        ("a.json", pd.read_json),
    ],
)
def test_blocks_form_one_table(name, read, tmp_path):
    expected = simulate_library(12, 2).reset_index()
    with table_writer(tmp_path / name) as write_frame:
        for start in (0, 5, 10, 15):
            write_frame(expected.iloc[start : start + 5])
    pd.testing.assert_frame_equal(read(tmp_path / name).rename(columns=str), expected)


def test_json_has_null_for_missing_value(capsys):
    write_table(RESULTS, format="json")
    assert json.loads(capsys.readouterr().out)[1] == {"id": "{=A1}", "fat": None, "flag": ""}


@parametrize_formats
def test_interrupted_write_keeps_existing_file(name, tmp_path):
    def write_and_interrupt():
        with table_writer(path) as write_frame:
            write_frame(RESULTS)
            raise KeyboardInterrupt

    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("owner", "function"), [(os, "fsync"), (Packager, "_create_package")])
def test_full_disk_under_workbook_names_cause_and_output(owner, function, tmp_path, monkeypatch):
    def raise_no_space(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(owner, function, raise_no_space)
    with pytest.raises(OSError, match=r"No space left.*a\.xlsx'"):
        write_table(RESULTS, tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.vicinal", "a.parquet", "a.csv.gz"])
def test_foreign_suffix_raises(name):
    with pytest.raises(OutputError, match=r"use \.csv"):
        check_table_path(name)


@parametrize_formats
def test_table_of_same_kind_is_replaced(name, tmp_path):
    write_table(RESULTS[:0], tmp_path / name)
    write_table(RESULTS, tmp_path / name, kind=RESULTS_KIND)
    size = (tmp_path / name).stat().st_size
    write_table(RESULTS[:1], tmp_path / name, kind=RESULTS_KIND)
    assert (tmp_path / name).stat().st_size < size


@parametrize_formats
@pytest.mark.parametrize(
    "existing",
    [
        LIBRARY.assign(flag=""),
        LIBRARY.mask(LIBRARY.iloc[0] == LIBRARY),
        LIBRARY[["fat"]],
        RESULTS.assign(lab=1),
    ],
    ids=["flag column", "empty cells", "reference values", "annotated results"],
)
def test_other_table_is_not_replaced(existing, name, tmp_path):
    write_table(existing, tmp_path / name)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(OutputError, match="not recognised as results"):
        write_table(RESULTS, tmp_path / name, kind=RESULTS_KIND)
    assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda path: RESULTS.to_csv(path, lineterminator="\r\n")),
        ("a.xlsx", lambda path: RESULTS.to_excel(path, engine="openpyxl")),
        ("a.xlsx", lambda path: path.write_text("id,fat,flag\n")),
        ("a.json", lambda path: path.write_text("[\n1\n]\n")),
    ],
)
def test_table_saved_by_another_program_is_not_replaced(name, save, tmp_path):
    save(tmp_path / name)
    with pytest.raises(OutputError, match="not recognised"):
        write_table(RESULTS, tmp_path / name, kind=RESULTS_KIND)


@parametrize_formats
def test_spectra_replace_only_a_subset_of_their_source(name, tmp_path):
    library = LIBRARY.assign(fat=RESULTS["fat"])
    spectra = Spectra.from_frame(library)
    write_spectra(spectra[:8], tmp_path / name)
    write_spectra(spectra[4:], tmp_path / name, kind=make_subset_kind(spectra))
    other_libraries = [
        library[:6],
        library.drop(columns="fat"),
        library.assign(protein=1.0),
        simulate_library(len(IDS), 70, seed=1).set_axis(library.index),
    ]
    for other in map(Spectra.from_frame, other_libraries):
        with pytest.raises(OutputError, match="not recognised as a subset"):
            write_spectra(other, tmp_path / name, kind=make_subset_kind(other))
