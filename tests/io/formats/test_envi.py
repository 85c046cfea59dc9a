"""ENVI images, libraries and maps. `spectral` writes the inputs and reads the maps."""

import pickle

import numpy as np
import pytest
from spectral.io import envi

from vicinal.exceptions import FileFormatError, OutputError
from vicinal.io import check_map_output, is_image, map_writer, open_image, read_spectra

CUBE = np.random.default_rng(0).integers(1, 9000, (5, 4, 6)).astype(np.int16)
WAVELENGTHS = [1.001, 1.1, 1.2, 1.3, 1.4, 1.5]
MAP_INFO = ["UTM", "1", "1", "500000", "4000000", "30", "30", "32", "North"]
FIELDS = {
    "wavelength": WAVELENGTHS,
    "wavelength units": "Micrometers",
    "bbl": [1, 1, 0, 1, 1, 1],
    "reflectance scale factor": 10000,
    "data ignore value": -9999,
    "map info": MAP_INFO,
}
GAINS = np.linspace(0.01, 0.06, 6)


@pytest.fixture
def header(tmp_path):
    envi.save_image(str(tmp_path / "cube.hdr"), CUBE, metadata=FIELDS, interleave="bsq")
    return tmp_path / "cube.hdr"


def save_library(directory, values, fields):
    fields = {"wavelength": WAVELENGTHS, "spectra names": ["oak", "007"], **fields}
    envi.SpectralLibrary(np.float32(values), fields).save(str(directory / "plants"))
    return directory / "plants.sli"


def read_all_pixels(path):
    image = open_image(path)
    return image.read_pixels(0, image.lines)[0]


def write_map(path, image, **options):
    with map_writer(path, image, ["fat"], **options) as write_tile:
        write_tile(0, np.ones(20), np.ones((5, 4), dtype=bool))


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("byte_order", [0, 1])
def test_only_valid_pixels_are_read(interleave, byte_order, tmp_path):
    cube = CUBE.copy()
    cube[1, 0, 3] = -9999
    cube[2, 1] = 0
    cube[2, 2, 2] = -9999  # in a bad band
    mask = np.ones((5, 4), np.uint8)
    mask[3, 3] = 0
    envi.save_image(
        str(tmp_path / "a.hdr"), cube, metadata=FIELDS, interleave=interleave, byteorder=byte_order
    )
    envi.save_image(str(tmp_path / "mask.hdr"), mask)
    image = pickle.loads(pickle.dumps(open_image(tmp_path / "a.img", mask=tmp_path / "mask.hdr")))
    spectra, is_valid = image.read(1, 4)
    assert np.argwhere(~is_valid).tolist() == [[0, 0], [1, 1], [2, 3]]
    np.testing.assert_array_equal(spectra.X, np.delete(cube[1:4][is_valid], 2, axis=1) / 10000)
    assert spectra.X.columns.tolist() == [1001, 1100, 1300, 1400, 1500]
    assert (spectra.axis_unit, spectra.signal, spectra.X.index[0]) == ("nm", "reflectance", "1:1")


@pytest.mark.parametrize("marker", [np.nan, np.inf, -1.23e34, -3.4e38, -9999.9])
def test_float_marker_invalidates_pixel(marker, tmp_path):
    cube = CUBE.astype(np.float32)
    cube[0, 1, 4] = marker
    fields = {"wavelength": WAVELENGTHS, "data ignore value": -9999.9}
    envi.save_image(str(tmp_path / "a.hdr"), cube, metadata=fields)
    expected = np.delete(CUBE.reshape(-1, 6), 1, axis=0)
    np.testing.assert_array_equal(read_all_pixels(tmp_path / "a.hdr"), expected)


@pytest.mark.parametrize(
    ("fields", "gain", "offset"),
    [
        ({"data gain values": GAINS, "data offset values": [2] * 6}, GAINS, 2),
        ({"data reflectance gain values": GAINS}, GAINS, 0),
        (
            {
                "data gain values": [5] * 6,
                "data reflectance gain values": GAINS,
                "data reflectance offset values": [-0.1] * 6,
                "reflectance scale factor": 100,
            },
            GAINS,
            -0.1,
        ),
        (
            {
                "data gain values": [1e-4] * 6,
                "data offset values": [-0.1] * 6,
                "reflectance scale factor": 1e4,
            },
            1e-4,
            -0.1,
        ),
        ({"data gain values": [1] * 6, "reflectance scale factor": 1e4}, 1e-4, 0),
        ({"data gain values": GAINS, "reflectance scale factor": 1e4}, 1e-4, 0),
    ],
)
def test_one_calibration_is_applied_to_images_and_libraries(fields, gain, offset, tmp_path):
    expected = CUBE.reshape(-1, 6) * gain + offset
    envi.save_image(str(tmp_path / "a.hdr"), CUBE, metadata={"wavelength": WAVELENGTHS, **fields})
    np.testing.assert_allclose(read_all_pixels(tmp_path / "a.hdr"), expected, rtol=1e-12)
    library = read_spectra(save_library(tmp_path, CUBE[0, :2], fields))
    np.testing.assert_allclose(library.X, expected[:2], rtol=1e-12)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"ENVI\n", b"ENVI\ndescription = {Scanned at 25 \xb0C}\n"),
        (b"ENVI\n", b"ENVI\ndescription = {For a\nspectral library, lines = 2}\n"),
        (b"1.5 }", b"1.5,\n; a comment\n}"),
        (b"\n", b"\r\n"),
        (b"wavelength units", b"Wavelength  Units"),
        (b"byte order = 0\n", b""),
    ],
)
def test_header_variant_gives_same_image(old, new, header):
    expected = read_all_pixels(header)
    assert old in header.read_bytes()
    header.write_bytes(header.read_bytes().replace(old, new))
    assert is_image(header)
    np.testing.assert_array_equal(read_all_pixels(header), expected)
    assert open_image(header).wavelengths[0] == 1001


def test_hyspex_data_with_trailing_bytes_is_read(header):
    expected = read_all_pixels(header)
    data = header.with_suffix(".img").rename(header.with_suffix(".hyspex"))
    data.write_bytes(data.read_bytes() + bytes(16))
    for path in (header, data):
        np.testing.assert_array_equal(read_all_pixels(path), expected)


@pytest.mark.parametrize(
    ("size", "message"), [(238, "cut short.*238 bytes.*240"), (480, "data type"), (288, "lines")]
)
def test_data_size_that_contradicts_header_raises(size, message, header):
    header.with_suffix(".img").write_bytes(bytes(size))
    with pytest.raises(FileFormatError, match=message):
        open_image(header)


def test_library_is_not_an_image(header, tmp_path):
    path = save_library(tmp_path, CUBE[0, :2], {"wavelength": WAVELENGTHS[::-1]})
    header.with_suffix(".csv").write_text("1,2")
    assert not is_image(path)
    assert not is_image(header.with_suffix(".csv"))
    spectra = read_spectra([path, path.with_suffix(".hdr")])
    np.testing.assert_array_equal(spectra.X, CUBE[0, :2, ::-1])
    assert spectra.X.index.tolist() == ["oak", "007"]
    with pytest.raises(ValueError, match="ENVI image"):
        read_spectra(header)


def test_deleted_library_channel_is_missing(tmp_path):
    values = np.ones((2, 6))
    values[1, 1] = -1.23e34
    with pytest.raises(ValueError, match=r"'007' at wavelength 1\.1 is missing"):
        read_spectra(save_library(tmp_path, values, {}))
    values[0, 1] = -1.23e34
    spectra = read_spectra(save_library(tmp_path, values, {}))
    assert spectra.X.columns.tolist() == [1.001, 1.2, 1.3, 1.4, 1.5]


def test_map_has_georeference_and_nan_for_invalid_pixels(header, tmp_path):
    image = open_image(header)
    expected = CUBE[..., :2].astype(float)
    expected[:, 0] = np.nan
    with map_writer(tmp_path / "map.hdr", image, ["fat", "fat, low"]) as write_tile:
        for start, stop in reversed(image.tiles(8)):
            is_valid = ~np.isnan(expected[start:stop, :, 0])
            write_tile(start, expected[start:stop][is_valid], is_valid)
    actual = envi.open(str(tmp_path / "map.hdr"))
    np.testing.assert_array_equal(actual.open_memmap(), expected)
    assert actual.metadata["band names"] == ["fat", "fat; low"]
    assert actual.metadata["map info"] == MAP_INFO


def test_unfinished_map_leaves_no_file(header, tmp_path):
    expected = set(tmp_path.iterdir())
    with (
        pytest.raises(OutputError, match="Line 1"),
        map_writer(tmp_path / "map", open_image(header), ["fat"]) as write_tile,
    ):
        write_tile(0, np.ones(4), np.ones((1, 4), dtype=bool))
    assert set(tmp_path.iterdir()) == expected


def test_map_replaces_only_a_map(header, tmp_path):
    image = open_image(header)
    write_map(tmp_path / "map.hdr", image)
    write_map(tmp_path / "map.hdr", image)
    envi.save_image(str(tmp_path / "other.hdr"), CUBE)
    (tmp_path / "orphan.img").write_bytes(bytes(80))
    (tmp_path / "map.dat").write_text("id,fat")
    for name in ("other.hdr", "orphan.hdr", "map.dat"):
        with pytest.raises(OutputError, match="not recognised as a map"):
            check_map_output(tmp_path / name)
        with pytest.raises(OutputError, match="not recognised as a map"):
            write_map(tmp_path / name, image)
    write_map(tmp_path / "other.hdr", image, overwrite=True)
    assert envi.open(str(tmp_path / "other.hdr")).shape == (5, 4, 1)
    with pytest.raises(OutputError, match="also an input"):
        write_map(tmp_path / "cube.dat", image, overwrite=True)
