"""Joining a table of reference values to spectra."""

import numpy as np
import pandas as pd
import pytest

from vicinal.io import iter_spectra, read_spectra, read_table


def test_references_are_joined_by_id_and_the_unmatched_are_listed(clean_table, write_file):
    scans = write_file(pd.concat([clean_table, clean_table[:1]]).drop(columns="protein"))
    lab = write_file(
        "Lab results\n\nProbe;Protein\nS3;3,5\nS1;1,5\nS1;1,5\nS2;n/a\nS99;9\n", "lab.csv"
    )
    result = read_spectra(scans, references=lab)
    expected = [1.5, np.nan, 3.5, *[np.nan] * 9, 1.5]
    np.testing.assert_array_equal(result.target("protein"), expected)
    assert all(name in " ".join(result.notes) for name in ("'S99'", "'S4'", "'S12'"))
    assert result.sources == [scans, lab]
    blocks = iter_spectra(scans, references=lab, rows=2)
    np.testing.assert_array_equal(pd.concat([b.target("protein") for b in blocks]), expected)


@pytest.mark.parametrize("columns", [["protein"], ["protein", "farm"]])
def test_references_are_joined_by_order_only_without_ids(
    columns, clean_table, write_file, assert_clean
):
    scans, lab = write_file(clean_table.iloc[:, 3:]), write_file(clean_table[columns], "lab.csv")
    result = read_spectra(scans, references=lab)
    assert_clean(result, ids=map(str, range(1, 13)))
    assert "row order" in " ".join(result.notes)
    with pytest.raises(ValueError, match="12 spectra but 11 rows"):
        read_spectra(scans, references=write_file(clean_table[columns][1:], "short.csv"))
    with pytest.raises(ValueError, match="only the spectra have ids"):
        read_spectra(write_file(clean_table.drop(columns="protein")), references=lab)


@pytest.mark.parametrize(
    ("lab", "message"),
    [
        ("id,fat\nS1,1\nS1,2\n", "'S1' has 2 different"),
        ("id,fat\nA,1\n", "No id in"),
        ("id,Protein\nS2,1\n", "'S2'.*beside the spectra"),
    ],
)
def test_conflicting_or_unmatched_references_are_refused(lab, message, clean_table, write_file):
    with pytest.raises(ValueError, match=message):
        read_spectra(write_file(clean_table), references=write_file(lab, "lab.csv"))


@pytest.mark.parametrize(
    ("spectrum_pattern", "reference_pattern"),
    [
        ("{:05}", "{}"),
        ("{}", "{:05}"),
        ("leaf_{}", "leaf_{}.sed"),
        ("leaf_{}", "C:\\day1\\leaf_{}.sed"),
    ],
)
def test_ids_are_joined_despite_leading_zeros_or_a_file_suffix(
    spectrum_pattern, reference_pattern, clean_table, write_file, assert_clean
):
    ids = [spectrum_pattern.format(number) for number in range(1, 13)]
    reference_ids = [reference_pattern.format(number) for number in range(1, 13)]
    lab = write_file(clean_table[["protein"]].assign(id=reference_ids)[::-1], "lab.csv")
    assert_clean(
        read_spectra(
            write_file(clean_table.drop(columns="protein").assign(id=ids)), references=lab
        ),
        ids=ids,
    )


def test_ids_that_differ_only_in_leading_zeros_are_not_merged(clean_table, write_file):
    scans = write_file(clean_table[:2].drop(columns="protein").assign(id=["7", "007"]))
    result = read_spectra(scans, references=write_file("id,fat\n7,1.5\n", "lab.csv"))
    np.testing.assert_array_equal(result.target("fat"), [1.5, np.nan])


def test_count_mismatch_suggests_transpose_and_that_option_solves_it(
    clean_table, write_file, assert_clean
):
    scans = write_file(clean_table.iloc[:, 3:].T.to_csv(header=False, index=False))
    lab = write_file(clean_table[["protein"]], "lab.csv")
    with pytest.raises(ValueError, match="--transpose"):
        read_spectra(scans, header="none", references=lab)
    result = read_spectra(scans, header="none", references=lab, transpose=True)
    assert_clean(result, axis=np.arange(1, 31), ids=map(str, range(1, 13)))


def test_read_table_returns_every_cell_as_text(write_file):
    table = read_table(write_file("id;target;reason\n00012;;spilt\n'=A1;fat;1,50\n"))
    assert table.to_dict("list") == {
        "id": ["00012", "=A1"],
        "target": ["", "fat"],
        "reason": ["spilt", "1,50"],
    }
    assert read_table(write_file("id,reason\n")).columns.tolist() == ["id", "reason"]
