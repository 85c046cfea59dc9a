"""Workbooks."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from vicinal.io import read_spectra

AXIS = np.arange(980, 1040, 2)


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(startrow=0, **sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx", engine="xlsxwriter") as writer:
            for name, frame in sheets.items():
                numeric = frame.rename(columns=lambda n: int(n) if n.isdigit() else n)
                numeric.to_excel(
                    writer, sheet_name=name, index=False, startrow=startrow, startcol=startrow
                )
                if startrow:
                    writer.sheets[name].write_row(0, 0, ["Harvest", 2024])
        return tmp_path / "book.xlsx"

    return write_workbook


@pytest.mark.parametrize("startrow", [0, 3])
def test_spectra_sheet_is_found_and_joined_to_the_reference_sheet(
    startrow, clean_table, write_workbook, assert_clean
):
    path = write_workbook(
        startrow,
        about=pd.DataFrame({"Remarks": ["Scanned twice"]}),
        lab=clean_table[["id", "protein"]].assign(C1=1.5, C2=2.5, C3=3.5)[::-1],
        scans=clean_table.drop(columns="protein"),
    )
    assert_clean(read_spectra(path))
    assert_clean(read_spectra(path, sheet="3", reference_sheet="LAB"))
    assert read_spectra(path, reference_sheet="none").meta.columns.tolist() == ["farm"]


def test_two_sheets_of_spectra_require_the_sheet_option(clean_table, write_workbook, assert_clean):
    path = write_workbook(old=clean_table.assign(protein=1.0), new=clean_table)
    with pytest.raises(ValueError, match=r"'old', 'new'.*--sheet"):
        read_spectra(path)
    assert_clean(read_spectra(path, sheet="new"))
    with pytest.raises(ValueError, match="'old', 'new'"):
        read_spectra(path, sheet="other")


def test_numeric_ids_and_numbers_stored_as_text_are_converted(
    clean_table, write_workbook, assert_clean
):
    typed = clean_table.astype(str).replace(r"\.", ",", regex=True).assign(id=range(1, 13))
    assert_clean(read_spectra(write_workbook(scans=typed)), ids=map(str, range(1, 13)))


def test_transposed_sheet_is_detected(clean_table, write_workbook, assert_clean):
    transposed = clean_table.set_index("id").iloc[:, 2:].T.set_axis(AXIS).reset_index(names="nm")
    assert_clean(read_spectra(write_workbook(scans=transposed)), protein=False)


def test_empty_cell_error_names_sample_and_wavelength(clean_table, write_workbook):
    clean_table.loc[2, "984"] = np.nan
    with pytest.raises(ValueError, match="'S3' at wavelength 984 is missing"):
        read_spectra(write_workbook(scans=clean_table))


@pytest.fixture
def edit_lab_sheet(clean_table, write_workbook):
    """Return the path of a workbook with the sheets "scans" and "lab", after an edit of "lab"."""

    def edit_lab_sheet(edit):
        path = write_workbook(
            scans=clean_table.drop(columns="protein"), lab=clean_table[["id", "protein"]]
        )
        book = openpyxl.load_workbook(path)
        edit(book["lab"])
        book.save(path)
        return path

    return edit_lab_sheet


@pytest.mark.parametrize(
    ("cell", "message", "missing"),
    [
        ("#DIV/0!", "error '#DIV/0!'", "#DIV/0!"),
        ("#REF!", "error '#REF!'", "#REF!"),
        ("=B2*2", "formula without a stored value", "#UNCALCULATED!"),
    ],
)
@pytest.mark.parametrize("row_number", [4, 13])
def test_error_cell_is_named_and_the_missing_option_solves_it(
    cell, message, missing, row_number, edit_lab_sheet
):
    path = edit_lab_sheet(lambda sheet: sheet.cell(row_number, 2, cell))
    with pytest.raises(ValueError, match=f"'S{row_number - 1}' is .*{message}.*--missing"):
        read_spectra(path).target("protein")
    protein = read_spectra(path, missing=missing).target("protein")
    assert protein.index[protein.isna()].tolist() == [f"S{row_number - 1}"]


def test_merged_cells_apply_to_each_row(clean_table, edit_lab_sheet):
    result = read_spectra(edit_lab_sheet(lambda sheet: sheet.merge_cells("B2:B4")))
    assert result.target("protein").tolist() == [clean_table["protein"][0]] * 3 + [
        *clean_table["protein"][3:]
    ]
    assert "B2:B4" in " ".join(result.notes)


@pytest.mark.parametrize(("number_format", "pattern"), [("00000", "{:05}"), ('"S"000', "S{:03}")])
def test_ids_are_read_as_their_number_format_displays_them(
    number_format, pattern, clean_table, write_workbook, assert_clean
):
    path = write_workbook(scans=clean_table.assign(id=range(1, 13)))
    book = openpyxl.load_workbook(path)
    for cell in book["scans"]["A"][1:]:
        cell.number_format = number_format
    book.save(path)
    assert_clean(read_spectra(path), ids=map(pattern.format, range(1, 13)))


def test_joining_a_hidden_sheet_is_noted(edit_lab_sheet, assert_clean):
    result = read_spectra(edit_lab_sheet(lambda sheet: setattr(sheet, "sheet_state", "hidden")))
    assert_clean(result)
    assert "the hidden sheet 'lab'" in " ".join(result.notes)


def test_channels_on_a_sheet_are_not_samples(tmp_path):
    book = openpyxl.Workbook()
    for number in range(15):
        book.active.append([f"Setting {number}:", number])
    book.active.append(["Wavelength (nm)", "Absorbance (AU)", "Reference Signal", "Sample Signal"])
    for wavelength in AXIS.tolist():
        book.active.append([wavelength, wavelength / 2000, 5000, 1200])
    book.save(tmp_path / "oat.xlsx")
    result = read_spectra(tmp_path / "oat.xlsx")
    np.testing.assert_array_equal(result.X, [AXIS / 2000])
    assert (result.X.index[0], result.signal, result.axis_unit) == ("oat", "absorbance", "nm")


@pytest.mark.parametrize("cell", ["XFD1048576", "CL1048576"])
def test_distant_cell_is_refused_before_the_grid_is_allocated(cell, clean_table, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx", engine="xlsxwriter") as writer:
        clean_table.to_excel(writer)
        writer.sheets["Sheet1"].write(cell, 1)
    with pytest.raises(ValueError, match="above the limit"):
        read_spectra(tmp_path / "book.xlsx")


def test_declared_size_above_the_limit_is_refused(clean_table, write_workbook):
    path = write_workbook(scans=clean_table)
    with zipfile.ZipFile(path, "a") as archive:
        archive.getinfo("xl/worksheets/sheet1.xml").file_size = 10**10
        archive.writestr("padding", "")
    with pytest.raises(ValueError, match="decompressed content is above the limit"):
        read_spectra(path)


def test_text_with_the_xls_suffix_is_read(clean_table, write_file, assert_clean):
    assert_clean(read_spectra(write_file(clean_table.to_csv(sep="\t", index=False), "export.xls")))
