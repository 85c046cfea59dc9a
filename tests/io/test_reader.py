"""Reading several files: directories, archives, axes and invalid rows."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from shared_data import SHARED, needs_shared

from vicinal.exceptions import AxisMismatchError, FileFormatError, VicinalError
from vicinal.io import MemorySource, iter_spectra, limits, read_spectra
from vicinal.io.alignment import align_to_axis

AXIS = np.linspace(4000, 4400, 201)


def compute_band(axis):
    return np.exp(-(((axis - 4200) / 60) ** 2))


def format_scan(axis=AXIS):
    return "".join(f"{x:.5f}\t{y:.8f}\n" for x, y in zip(axis, compute_band(axis), strict=True))


def make_zip(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def test_directory_is_read_in_natural_order_and_lists_skipped_files(write_file):
    for name in ("s10.txt", "s2.txt", "s1.txt", ".hidden", "dark.txt", "white_ref_01.txt"):
        write_file(format_scan(), f"scans/{name}")
    write_file("Scanned on Monday, twice.\nThe lamp was new.\n", "scans/README.txt")
    write_file("id,fat\ns1,1.5\n", "scans/lab.csv")
    write_file(bytes(range(256)), "scans/s1.dat")
    directory = write_file(b"\xff\xd8", "scans/photo.jpg").parent
    result = read_spectra(directory)
    assert result.X.index.tolist() == ["s1", "s2", "s10"]
    for name in ("dark.txt", "white_ref_01.txt", "README.txt", "lab.csv", "photo.jpg"):
        assert name in " ".join(result.notes)
    assert [len(block) for block in iter_spectra(directory, rows=2)] == [2, 1]


def test_tables_beside_instrument_files_are_skipped(clean_table, write_file):
    write_file(clean_table, "scans/library.csv")
    path = write_file(format_scan(), "scans/leaf.sed")
    assert read_spectra([path.parent, path]).X.index.tolist() == ["leaf"]


def test_row_numbers_continue_across_files(clean_table, write_file):
    paths = [write_file(clean_table.iloc[:, 1:].to_csv(), f"{name}.csv") for name in "ab"]
    assert read_spectra(paths).X.index.is_unique


def test_compressed_tables_equal_the_plain_one(clean_table, write_file, assert_clean, tmp_path):
    content = clean_table.to_csv(index=False).encode()
    clean_table.to_excel(tmp_path / "book.xlsx", index=False)
    assert_clean(read_spectra(write_file(gzip.compress(content), "library.csv.gz")))
    assert_clean(read_spectra(write_file(make_zip({"data/library.csv": content}), "a.zip")))
    assert_clean(
        read_spectra(
            write_file(make_zip({"a.xlsx": (tmp_path / "book.xlsx").read_bytes()}), "b.zip")
        )
    )
    assert_clean(
        read_spectra(MemorySource("upload.zip", make_zip({"a.csv.gz": gzip.compress(content)})))
    )
    lab = write_file(
        gzip.compress(clean_table[["id", "protein"]].to_csv(index=False).encode()), "lab.csv.gz"
    )
    assert_clean(read_spectra(write_file(clean_table.drop(columns="protein")), references=lab))


def test_zip_archive_is_read_like_a_directory(write_file):
    members = {"day/b.dpt": format_scan(), "day/a.dpt": format_scan(), "__MACOSX/day/._a.dpt": "\0"}
    path = write_file(make_zip(members), "scans.zip")
    result = read_spectra(path)
    assert (result.X.index.tolist(), result.sources) == (["a", "b"], [path])


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip"])
def test_decompressed_size_is_limited(name, write_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    content = b"\n" * 100_001
    path = write_file(
        gzip.compress(content) if "gz" in name else make_zip({"a.csv": content}), name
    )
    with pytest.raises(FileFormatError, match="above the limit of 100,000 bytes"):
        read_spectra(path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_corrupt_container_is_refused_or_gives_the_clean_values(name, clean_table, assert_clean):
    text = clean_table.to_csv(index=False).encode()
    write_workbook = io.BytesIO()
    clean_table.to_excel(write_workbook, index=False)
    contents = {"a.csv.gz": gzip.compress(text, mtime=0), "a.zip": make_zip({"a.csv": text})}
    content = contents.get(name, write_workbook.getvalue())
    rng = np.random.default_rng(0)
    indices = [*rng.integers(len(content), size=30), *range(len(content) - 60, len(content), 2)]
    for index in indices:
        garbled = content[:index] + bytes([content[index] ^ 0x55]) + content[index + 1 :]
        for corrupt in (content[:index], garbled):
            try:
                result = read_spectra(MemorySource(name, corrupt))
            except VicinalError:
                continue
            assert_clean(result)


def test_garbled_table_is_refused_or_changes_one_row(clean_table):
    text = clean_table.to_csv(index=False, lineterminator="\n")
    rng = np.random.default_rng(0)
    for index in rng.integers(text.index("\n") + 1, len(text), size=150):
        garbled = text[:index] + rng.choice(list('x\0\n\t,;. -9"é')) + text[index + 1 :]
        try:
            result = read_spectra(MemorySource("a.csv", garbled.encode()))
        except VicinalError:
            continue
        assert (result.X.to_numpy() != clean_table.iloc[:, 3:].to_numpy()).sum() <= 1


@pytest.mark.parametrize(
    "other_axis",
    [AXIS + 0.6, AXIS * 1.00004, np.r_[AXIS, 4402] - 0.7],
    ids=["shift", "scale", "longer"],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_slightly_different_axes_are_interpolated(other_axis, is_reversed, write_file):
    paths = [write_file(format_scan(), "a.dpt"), write_file(format_scan(other_axis), "b.dpt")]
    result = read_spectra(paths[::-1] if is_reversed else paths)
    # The error of linear interpolation is at most step**2 / 8 times the second derivative.
    np.testing.assert_allclose(result.X, [compute_band(result.X.columns)] * 2, atol=2.8e-4)
    assert "interpolated" in result.notes[0]


@pytest.mark.parametrize("other_axis", [AXIS + 21, AXIS[:-1], np.linspace(3900, 4500, 451)])
def test_other_axes_require_resample(other_axis, write_file):
    paths = [write_file(format_scan(), "a.dpt"), write_file(format_scan(other_axis), "b.dpt")]
    with pytest.raises(AxisMismatchError, match=r"b\.dpt.*--resample"):
        read_spectra(paths)
    result = read_spectra(paths, resample=True)
    expected_axis = AXIS[(other_axis[0] - 1 < AXIS) & (other_axis[-1] + 1 > AXIS)]
    np.testing.assert_array_equal(result.X.columns, expected_axis)
    np.testing.assert_allclose(result.X, [compute_band(expected_axis)] * 2, atol=2.8e-4)


def test_resampling_neither_extrapolates_nor_bridges_a_gap():
    for axis in (AXIS[:150], np.delete(AXIS, slice(80, 120))):
        with pytest.raises(AxisMismatchError, match="outside their range"):
            align_to_axis(np.ones((1, len(axis))), axis, AXIS, resample=True)


def test_target_axis_makes_a_file_independent_of_the_others(write_file):
    paths = [write_file(format_scan(AXIS + shift), f"{shift}.dpt") for shift in (0.7, -0.7)]
    together = read_spectra(paths, target_axis=AXIS)
    pd.testing.assert_frame_equal(together.X[1:], read_spectra(paths[1], target_axis=AXIS).X)
    np.testing.assert_array_equal(together.X.columns, AXIS)


@pytest.mark.parametrize(("old", "new"), [(",0.", ",x."), (",0.", ",,0."), (",0.", "0.")])
def test_invalid_row_is_kept_as_nan(old, new, clean_table, write_file):
    lines = clean_table.to_csv(index=False).splitlines(keepends=True)
    lines[1] = lines[1].replace(old, new, 1)
    lines[7] = lines[7].replace(old, new, 1)
    result = read_spectra(write_file("".join(lines)), invalid="keep")
    is_invalid = result.X.isna().any(axis=1)
    assert result.X.index[is_invalid].tolist() == ["S1", "S7"]
    np.testing.assert_array_equal(result.X[~is_invalid], clean_table.drop(index=[0, 6]).iloc[:, 3:])
    assert "S7" in " ".join(result.notes)


def test_unusable_file_is_kept_as_nan_unless_all_are(write_file):
    contents = {"a": "", "b": format_scan(AXIS[:50]), "c": format_scan(), "d": "\0\1\2x" * 9}
    paths = [write_file(content, f"{name}.dpt") for name, content in contents.items()]
    (result,) = iter_spectra(paths, invalid="keep", target_axis=AXIS)
    assert result.X.isna().all(axis=1).to_dict() == {"a": True, "b": True, "c": False, "d": True}
    with pytest.raises(FileFormatError, match=r"a\.dpt: The file is empty"):
        read_spectra(paths[:2], invalid="keep", target_axis=AXIS)


@needs_shared
@pytest.mark.parametrize(
    ("name", "shape", "first_value"),
    [
        ("agilent.asp", (1, 30), 0.395),
        ("avantes_nul_padding.ttt", (1, 30), 25),
        ("axis_drift", (2, 30), 0.25),
        ("library.csv.gz", (3, 30), 0.25),
        ("long_table.csv", (3, 6), 0.25),
        ("nirscan_nano.csv", (1, 30), 0.25),
        ("nirscan_nano_full_header.csv", (1, 30), 0.25),
        ("omnic_three_digit_exponent.CSV", (1, 30), 0.25),
        ("orange_three_row_header.csv", (3, 30), 0.25),
        ("ossl_suffix.csv", (3, 30), 0.25),
        ("perkinelmer.asc", (1, 30), 0.25),
        ("repeated_wavenumber.txt", (1, 29), 0.25),
        ("scio_type_row.csv", (3, 30), 0.25),
        ("sed_directory", (2, 30), 25),
        ("spectrasuite_footer.txt", (1, 30), 25),
        ("svc.sig", (1, 30), 25),
        ("two_columns_short.csv", (1, 11), 0.25),
        ("xy_pairs.csv", (2, 30), 0.25),
    ],
)
def test_reference_input_gives_its_listed_result(name, shape, first_value):
    result = read_spectra(SHARED / "inputs" / name)
    assert (result.X.shape, result.X.iloc[0, 0]) == (shape, first_value)
