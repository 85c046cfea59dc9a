"""OPUS, SPC, ASD, FOSS, OMNIC and PerkinElmer files."""

import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from instrument_files import (
    AXIS,
    BUILDERS,
    VALUES,
    WHITE_REFERENCE,
    build_asd,
    build_foss,
    build_omnic,
    build_opus,
    build_perkinelmer,
    build_spc,
)

from vicinal import read_spectra
from vicinal.exceptions import FileFormatError


@pytest.mark.parametrize("name", BUILDERS)
def test_values_and_units_are_read(name, read_content):
    spectra = read_content(BUILDERS[name](), name)
    assert spectra.X.to_dict("index") == {"a": dict(zip(AXIS, VALUES, strict=True))}
    assert spectra.axis_unit == ("cm-1" if name == "a.0" else "nm")
    assert spectra.signal == ("reflectance" if name == "a.asd" else "absorbance")
    assert read_content(BUILDERS[name](), name, columns="1104:1110").X.shape == (1, 4)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"NIRCAL Project File\nVersion 2.23\n\0" + bytes(2000), "a.nir", "Buchi"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "a.spc", "Shimadzu"),
        (b"Spectral Exte File" + bytes(600), "a.srs", "OMNIC series"),
        (build_omnic(axis_code=2), "a.spa", "interferogram"),
        (b"PEPE".ljust(44) + struct.pack("<HI", 5100, 0), "a.fsm", "images and series"),
        (build_opus(0x807), "a.0", "its blocks are 'igsm'"),
        *(
            (b"\x89PNG" + bytes(20), f"a.{suffix}", "It is not an? ")
            for suffix in ("0", "spc", "asd", "nir", "spa")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_intact_unsupported_file_is_not_called_damaged(content, name, message, read_content):
    with pytest.raises(FileFormatError, match=message) as error:
        read_content(content, name)
    cause = str(error.value).partition(name)[2]
    assert "damaged" not in cause
    assert "cut short" not in cause


def test_foss_constituent_after_zero_is_read(read_content):
    spectra = read_content(build_foss(), "a.cal")
    np.testing.assert_array_equal(spectra.meta[["Ash", "Fat"]], [[np.nan, 12.3]])


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("dtype", ["i2", "i4", "f4"])
@pytest.mark.parametrize("flags", [0, 128, 192], ids=["even", "explicit axis", "axis per subfile"])
def test_spc_variants(byte_order, dtype, flags, read_content):
    spectra = read_content(build_spc(byte_order, dtype, flags=flags, count=3), "a.spc")
    np.testing.assert_array_equal(spectra.X, np.outer([1, 2, 4], VALUES))
    np.testing.assert_array_equal(spectra.X.columns, AXIS)
    assert spectra.X.index.tolist() == ["a_1", "a_2", "a_3"]


def test_spc_log_with_overstated_size_is_ignored(read_content):
    content = build_spc(log=struct.pack("<I60x", 100_000))
    np.testing.assert_array_equal(read_content(content, "a.spc").X, [VALUES])


@pytest.mark.parametrize(
    ("file_options", "signal", "expected_signal", "expected"),
    [
        ({"version": 8, "data_type": 0}, None, "reflectance", VALUES),
        ({"version": 8, "data_type": 0}, "counts", "counts", VALUES * WHITE_REFERENCE),
        ({"version": 6, "data_type": 0}, None, "counts", VALUES * WHITE_REFERENCE),
        ({"version": 6, "data_type": 0}, "reflectance", "reflectance", VALUES),
        ({"data_type": 0, "has_reference": False}, None, "counts", VALUES * WHITE_REFERENCE),
        ({"data_type": 2}, "reflectance", "reflectance", VALUES),
    ],
)
def test_asd_signal(file_options, signal, expected_signal, expected, read_content):
    spectra = read_content(build_asd(**file_options), "leaf.001", signal=signal)
    np.testing.assert_array_equal(spectra.X, [expected])
    assert spectra.signal == expected_signal
    offers_choice = signal is None and file_options.get("has_reference", True)
    assert any("--signal" in note for note in spectra.notes) == offers_choice


@pytest.mark.parametrize(
    ("content", "name", "signal"),
    [
        (build_asd(data_type=2), "a.asd", "reflectance"),
        (build_asd(data_type=2, has_reference=False), "a.asd", "counts"),
        (build_asd(has_reference=False), "a.asd", "counts"),
        (build_opus(0x407), "a.0", "counts"),
    ],
    ids=["radiance", "radiance without reference", "no reference", "single channel"],
)
def test_signal_named_in_error_solves_it(content, name, signal, read_content):
    with pytest.raises(FileFormatError, match=f"--signal {signal}"):
        read_content(content, name)
    assert read_content(content, name, signal=signal).signal == signal


def test_opus_integer_block_is_scaled(read_content):
    np.testing.assert_array_equal(read_content(build_opus(dtype="<i4"), "a.0").X, [VALUES])


def test_opus_parameter_of_negative_length_raises(read_content):
    content = bytearray(build_opus())
    struct.pack_into("<h", content, 110, -4)
    with pytest.raises(FileFormatError, match="negative length"):
        read_content(content, "a.0")


def test_opus_reader_never_replaces_stdout(tmp_path):
    path = tmp_path / "a.0"
    path.write_bytes(build_opus())
    expected = sys.stdout

    def read_and_get_stdout(_):
        read_spectra(path)
        return sys.stdout

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(read_and_get_stdout, range(100))) == {expected}
    assert sys.stdout is expected


def test_missing_extra_is_named(read_content, monkeypatch):
    monkeypatch.setitem(sys.modules, "brukeropus.file.directory", None)
    with pytest.raises(ImportError, match=r"pip install .vicinal\[instruments\]"):
        read_content(build_opus(), "a.0")


def test_omnic_group_is_named_by_titles(read_content):
    content = build_omnic([b"oil", b"\xe9ther"])
    spectra = read_content(content, "a.spg")
    np.testing.assert_array_equal(spectra.X, [VALUES, 2 * VALUES])
    assert spectra.X.index.tolist() == ["oil", "éther"]
    np.testing.assert_array_equal(read_content(content, "a.spg", variable="2").X, [2 * VALUES])


@pytest.mark.parametrize(
    ("label", "expected"), [(b"%T", "transmittance"), (b"Log(1/R)", "absorbance"), (b"INT", None)]
)
def test_perkinelmer_signal(label, expected, read_content):
    assert read_content(build_perkinelmer(label), "a.sp").signal == expected
