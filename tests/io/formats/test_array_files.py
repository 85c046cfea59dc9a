"""MATLAB and NumPy files."""

import numpy as np
import pytest
from scipy.io import savemat
from scipy.io.matlab import MatlabObject

from vicinal.exceptions import FileFormatError
from vicinal.io import iter_spectra, read_spectra

AXIS = np.arange(980, 1040, 2)
VALUES = np.random.default_rng(0).random((12, 30))
PROTEIN = np.linspace(9.5, 15, 12)
IDS = [f"S{number}" for number in range(1, 13)]
ARRAYS = {"X": VALUES, "wl": AXIS, "protein": PROTEIN, "id": np.array(IDS)}


def assert_library(spectra, rows=slice(None), columns=slice(None)):
    np.testing.assert_array_equal(spectra.X, VALUES[rows][:, columns])
    np.testing.assert_array_equal(spectra.X.columns, AXIS[columns])
    assert spectra.X.index.tolist() == np.array(IDS)[rows].tolist()
    np.testing.assert_array_equal(spectra.target("protein"), PROTEIN[rows])


def make_cells(rows=None, columns=None):
    """Return a DataSet field with one set, from a (values, name) pair for each mode."""
    cells = np.empty((2, 2), dtype=object)
    for mode, pair in enumerate((rows, columns)):
        cells[mode, 0], cells[mode, 1] = pair or (np.empty((0, 0)), "")
    return cells


def make_dataset(data, **fields):
    fields = {"data": data, "axisscale": make_cells(), **fields}
    record = np.empty((1, 1), dtype=[(name, object) for name in fields])
    for name, value in fields.items():
        record[name][0, 0] = value
    return MatlabObject(record, "dataset")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda path: np.savez_compressed(path, **ARRAYS)),
        ("a.mat", lambda path: savemat(path, ARRAYS)),
        ("a.mat", lambda path: savemat(path, {"data": ARRAYS}, do_compression=True)),
    ],
)
def test_variables_form_one_table(name, save, tmp_path):
    save(tmp_path / name)
    assert_library(read_spectra(tmp_path / name))


def test_matrix_is_transposed_to_match_axis_and_several_need_a_choice(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, **ARRAYS | {"X": VALUES.T, "other": 2 * VALUES.T})
    with pytest.raises(FileFormatError, match=r"--variable.*X.*other"):
        read_spectra(path)
    assert_library(read_spectra(path, variable="X"))


def test_dataset_object_has_axis_labels_classes_and_included_subset(tmp_path):
    rows = np.array([0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11])
    columns = np.arange(2, 30)
    class_lookup = np.empty((2, 1), dtype=object)
    class_lookup[0, 0] = np.array([[0, "Class 0"], [1, "oat"], [2, "rye"]], dtype=object)
    class_lookup[1, 0] = np.empty((0, 0))
    scans = make_dataset(
        VALUES,
        axisscale=make_cells(columns=(AXIS, "Wavelength (nm)")),
        label=make_cells(rows=(np.array(IDS), "Name")),
        include=make_cells((rows + 1, ""), (columns + 1, "")),
        classlookup=class_lookup,
        **{"class": make_cells(rows=(np.arange(12) % 3, "grain"))},
    )
    properties = make_dataset(
        np.c_[PROTEIN, -PROTEIN], label=make_cells(columns=(np.array(["protein", "fat"]), ""))
    )
    savemat(tmp_path / "a.mat", {"scans": scans, "properties": properties})
    spectra = read_spectra(tmp_path / "a.mat")
    assert_library(spectra, rows, columns)
    assert spectra.axis_unit == "nm"
    assert spectra.meta["grain"].fillna("").tolist()[:3] == ["", "oat", "rye"]
    assert sum("marks as excluded" in note for note in spectra.notes) == 2


def test_excluded_reference_value_of_dataset_is_missing(tmp_path):
    protein = make_dataset(PROTEIN[:, None], include=make_cells((np.arange(2, 13), ""), (1, "")))
    savemat(tmp_path / "a.mat", ARRAYS | {"protein": protein})
    actual = read_spectra(tmp_path / "a.mat").target("protein")
    np.testing.assert_array_equal(actual, [np.nan, *PROTEIN[1:]])


def test_npy_matrix_with_and_without_axis_row(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, VALUES)
    np.testing.assert_array_equal(read_spectra(path).X.columns, np.arange(1, 31))
    np.testing.assert_array_equal(read_spectra(path, axis="980:1038").X.columns, AXIS)
    np.save(path, np.asfortranarray(np.vstack([AXIS, VALUES])))
    spectra = read_spectra(path)
    np.testing.assert_array_equal(spectra.X, VALUES)
    np.testing.assert_array_equal(spectra.X.columns, AXIS)
    assert [len(block) for block in iter_spectra(path, rows=7)] == [7, 5]


def test_object_array_is_refused_by_name(tmp_path):
    np.savez(tmp_path / "a.npz", X=VALUES, id=np.array(IDS, dtype=object))
    with pytest.raises(FileFormatError, match="'id' contains Python objects"):
        read_spectra(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("content", "message"), [(b"MATLAB 7.3 MAT-file", "-v7"), (b" 1.0 2.0\n" * 30, "-ascii")]
)
def test_unsupported_matlab_variant_is_named(content, message, read_content):
    with pytest.raises(FileFormatError, match=message):
        read_content(content, "a.mat")


@pytest.mark.parametrize("damage", ["type code", "truncation"])
def test_damaged_matlab_file_raises(damage, tmp_path, read_content):
    savemat(tmp_path / "a.mat", {"X": np.ones((3, 4))})
    content = bytearray((tmp_path / "a.mat").read_bytes())
    if damage == "type code":
        content[176] = 14  # this crashes SciPy's parser
    else:
        del content[-20:]
    with pytest.raises(FileFormatError, match="damaged or cut short"):
        read_content(content, "a.mat")
