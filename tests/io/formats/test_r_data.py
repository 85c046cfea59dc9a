"""R data files. R itself wrote the inputs, with r_files/make_files.R."""

from pathlib import Path

import numpy as np
import pytest

from vicinal import read_spectra
from vicinal.exceptions import FileFormatError
from vicinal.io import limits

DIRECTORY = Path(__file__).with_name("r_files")
EXPECTED = np.add.outer(np.arange(1, 5), np.arange(1, 13) / 16)
FAT = [1.5, np.nan, 3.5, 4.5]
FRAME_FILES = [
    "wide.rds",
    "uncompressed.rds",
    "matrix_column.rds",
    "nested_frame.rds",
    "workspace.rda",
]


@pytest.mark.parametrize("name", [*FRAME_FILES, "list.rds", "transposed.rds"])
def test_spectra_axis_and_ids_are_read(name):
    spectra = read_spectra(DIRECTORY / name)
    np.testing.assert_array_equal(spectra.X, EXPECTED)
    assert spectra.X.columns.tolist() == list(range(1100, 1124, 2))
    assert spectra.X.index.tolist() == ["S1", "S2", "S3", "S4"]


@pytest.mark.parametrize("name", FRAME_FILES)
def test_other_columns_keep_their_types_and_missing_values(name):
    meta = read_spectra(DIRECTORY / name).meta
    np.testing.assert_array_equal(meta["fat"], FAT)
    np.testing.assert_array_equal(meta["count"], [1, 2, np.nan, 4])
    assert meta["train"].isna().tolist() == [False, False, False, True]
    assert meta["site"].fillna("").tolist() == ["Müller", "", "Høj", "Müller"]
    assert meta["day"].iloc[3] == "2024-05-04"


def test_data_frame_is_a_table_of_references():
    spectra = read_spectra(DIRECTORY / "transposed.rds", references=DIRECTORY / "references.rds")
    np.testing.assert_array_equal(spectra.target("fat"), FAT)


@pytest.mark.parametrize("variable", ["doubled", "soil.doubled", "soil$doubled"])
def test_two_matrices_need_a_choice(variable):
    path = DIRECTORY / "two_matrices.RData"
    with pytest.raises(FileFormatError, match=r"--variable.*soil\.spc.*soil\.doubled"):
        read_spectra(path)
    np.testing.assert_array_equal(read_spectra(path, variable=variable).X, 2 * EXPECTED)


def test_row_names_that_may_be_wavelengths_need_a_choice():
    path = DIRECTORY / "ambiguous.rds"
    with pytest.raises(FileFormatError, match="--transpose"):
        read_spectra(path)
    np.testing.assert_array_equal(read_spectra(path, transpose=True).X, EXPECTED)
    np.testing.assert_array_equal(read_spectra(path, transpose=False).X, EXPECTED.T)


def test_decompression_stops_at_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(FileFormatError, match="above the limit"):
        read_spectra(DIRECTORY / "wide.rds")


def test_text_under_r_suffix_is_named(read_content):
    with pytest.raises(FileFormatError, match="not a file from R"):
        read_content(b"id,fat\n", "a.rds")
