"""Reading ENVI image cubes tile by tile, and writing maps of results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_option
from vicinal._core.types import BoolArray, FilePath, FloatArray
from vicinal.exceptions import FileFormatError, InvalidParameterError, OutputError
from vicinal.io.formats import envi
from vicinal.io.limits import check_size
from vicinal.io.outputs import OutputKind, atomic_write, check_output
from vicinal.io.source import FileSource
from vicinal.io.spectra import Spectra

type TileWriter = Callable[[int, FloatArray, BoolArray], None]

_MAP_DTYPE = np.dtype("<f4")
_FLOAT32_TYPE_CODE = 4
# This field identifies the maps that a later run may replace.
_GENERATOR_KEY = "generator"
_GENERATOR = "vicinal"
# The fields that a map copies from its image.
_GEOREFERENCE_LIST_KEYS = (
    "map info",
    "coordinate system string",
    "projection info",
    "geo points",
    "pixel size",
)
_GEOREFERENCE_NUMBER_KEYS = ("x start", "y start")
# The format cannot quote these characters within a list.
_RESERVED_CHARACTERS = str.maketrans(",{}\r\n", ";()  ")


class _ImageFile(NamedTuple):
    header_path: Path
    data_path: Path
    raster: envi.Raster

    def read_lines(self, start: int, stop: int) -> envi.StoredArray:
        # Each tile has its own memory map, so that the pages of earlier tiles are released.
        return self.raster.map_file(self.data_path)[start:stop]


@dataclass(frozen=True, eq=False)
class Image:
    """An ENVI image cube, from `open_image`. It is small, picklable and keeps no file open.

    Attributes
    ----------
    lines, samples : int
        The height and width in pixels.
    wavelengths : ndarray
        The ascending wavelengths of the bands that are not marked as bad.
    axis_unit, signal : str or None
        As in `Spectra`.
    """

    lines: int
    samples: int
    wavelengths: FloatArray
    axis_unit: str | None
    signal: str | None
    _bands: envi.Bands
    _cube: _ImageFile
    _mask: _ImageFile | None = None

    @property
    def sources(self) -> list[Path]:
        """The header and data files of the image and of its mask."""
        files = [file for file in (self._cube, self._mask) if file is not None]
        return [path for file in files for path in (file.header_path, file.data_path)]

    def tiles(self, pixels: int = 8192) -> list[tuple[int, int]]:
        """Return ranges of lines that cover the image, each with about ``pixels`` pixels."""
        step = max(1, pixels // self.samples)
        return [(start, min(start + step, self.lines)) for start in range(0, self.lines, step)]

    def read(self, start: int, stop: int) -> tuple[Spectra, BoolArray]:
        """Read the lines from ``start`` up to ``stop``, counted from 0.

        Returns
        -------
        spectra : Spectra
            The valid pixels only, line by line, with ids "line:sample". There may be none.
        valid : ndarray of bool, shape (stop - start, samples)
            False where a pixel is masked, is zero in all bands, or has a band without data.
        """
        values, is_valid = self.read_pixels(start, stop)
        ids = [f"{start + line}:{sample}" for line, sample in np.argwhere(is_valid).tolist()]
        X = pd.DataFrame(values, pd.Index(ids, dtype=str), self.wavelengths, copy=False)
        spectra = Spectra(X, pd.DataFrame(), self.axis_unit, self.signal, [], self.sources)
        return spectra, is_valid

    def read_pixels(self, start: int, stop: int) -> tuple[FloatArray, BoolArray]:
        """Like `read`, but return the spectra as an array, which is faster."""
        if not 0 <= start < stop <= self.lines:
            raise InvalidParameterError(
                f"start={start} and stop={stop} are not a range within the {self.lines} lines."
            )
        stored = self._bands.select(self._cube.read_lines(start, stop))
        values = self._cube.raster.convert_to_float(stored).reshape(-1, len(self.wavelengths))
        # The sum of squares is NaN if a band is missing, and 0 if all bands are.
        is_valid = np.einsum("ij,ij->i", values, values) > 0
        if self._mask is not None:
            mask = self._mask.raster.convert_to_float(self._mask.read_lines(start, stop))
            is_valid &= np.nan_to_num(mask.ravel()) != 0
        if not is_valid.all():
            values = values[is_valid]
        self._bands.calibrate(values)
        return values, is_valid.reshape(stop - start, self.samples)


def envi_pair(path: FilePath) -> list[Path]:
    """Return the header and the data of an ENVI file, given either; nothing for any other file."""
    path = Path(path)
    files = envi.find_files(FileSource(path)) if path.is_file() else None
    return [path.with_name(file.name) for file in files or ()]


def is_image(path: FilePath) -> bool:
    """Return whether a path is the header or data of an ENVI image, and not a set of spectra."""
    paths = envi_pair(path)
    if not paths:
        return False
    try:
        return not envi.read_header(FileSource(paths[0])).is_library
    except FileFormatError:  # `read_spectra` reports it, if the file is an ENVI file at all
        return False


def open_image(path: FilePath, *, mask: FilePath | None = None) -> Image:
    """Open an ENVI image (BSQ, BIL or BIP) by its header or its data file.

    ``mask`` is a one-band ENVI image of the same size, in which 0 marks the pixels to skip.
    """
    cube = _open_image_file(Path(path))
    line_count, sample_count, band_count = cube.raster.shape
    check_size(sample_count, band_count)
    bands = envi.parse_bands(cube.raster.header, band_count)
    image = Image(line_count, sample_count, bands.axis, bands.axis_unit, bands.signal, bands, cube)
    if mask is None:
        return image
    mask_file = _open_image_file(Path(mask))
    expected_shape = (line_count, sample_count, 1)
    if mask_file.raster.shape != expected_shape:
        raise InvalidParameterError(
            f"{format_option('mask')} has (lines, samples, bands) = {mask_file.raster.shape}, "
            f"but the image needs {expected_shape}."
        )
    return replace(image, _mask=mask_file)


def map_files(path: FilePath) -> tuple[Path, Path]:
    """Return the header and the data file that `map_writer` creates for a path."""
    path = Path(path)
    if path.suffix.lower() == ".hdr":
        has_data_suffix = Path(path.stem).suffix.lower() in envi.DATA_SUFFIXES[1:]
        return path, path.with_suffix("" if has_data_suffix else ".img")
    if path.suffix.lower() not in envi.DATA_SUFFIXES:
        raise OutputError(f"A map is an ENVI file: end its name in .hdr or .img, not {path}.")
    return path.with_suffix(".hdr"), path


def check_map_output(
    path: FilePath, inputs: Iterable[FilePath | None] = (), *, overwrite: bool = False
) -> None:
    """Like `check_output`, for both files of a map. They may replace an earlier map."""
    inputs = list(inputs)
    header_path, data_path = map_files(path)
    for file_path in (header_path, data_path):
        check_output(file_path, inputs, kind=_make_map_kind(header_path), overwrite=overwrite)


@contextmanager
def map_writer(
    path: FilePath,
    image: Image,
    names: Sequence[str],
    *,
    description: str = "",
    overwrite: bool = False,
) -> Iterator[TileWriter]:
    """Yield ``write(start, values, valid)``, which stores one tile of a float32 ENVI map.

    ``start`` and ``valid`` are those of `Image.read`, and ``values`` has the shape (valid
    pixels, layers), with the layers in the order of ``names``. Other pixels are NaN. Tiles may
    come in any order. The files, named by `map_files`, appear once every line is written. Without
    ``overwrite``, they replace only an earlier map.
    """
    check_map_output(path, image.sources, overwrite=overwrite)
    header_path, data_path = map_files(path)
    is_written = np.zeros(image.lines, dtype=bool)

    def write_tile(start: int, values: FloatArray, is_valid: BoolArray) -> None:
        tile = np.full((len(names), *is_valid.shape), np.nan, dtype=_MAP_DTYPE)
        tile[:, is_valid] = np.reshape(values, (is_valid.sum(), len(names))).T
        for layer_index, layer in enumerate(tile):
            file.seek((layer_index * image.lines + start) * image.samples * _MAP_DTYPE.itemsize)
            file.write(layer.tobytes())
        is_written[start : start + len(is_valid)] = True

    kind = _make_map_kind(header_path)
    with (
        atomic_write(header_path, kind=kind, overwrite=overwrite) as temporary_header,
        atomic_write(data_path, kind=kind, overwrite=overwrite) as temporary_data,
    ):
        with temporary_data.open("wb") as file:
            yield write_tile
        if not is_written.all():
            raise OutputError(f"Line {np.argmin(is_written)} of the map was never written.")
        temporary_header.write_text(_format_map_header(image, names, description), encoding="utf-8")


def _open_image_file(path: Path) -> _ImageFile:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    header, data = envi.require_files(FileSource(path))
    raster = envi.parse_raster(envi.read_header(header), data)
    directory = path.absolute().parent
    return _ImageFile(directory / header.name, directory / data.name, raster)


def _make_map_kind(header_path: Path) -> OutputKind:
    def is_part_of_map(path: Path) -> bool:
        header = envi.read_header(FileSource(header_path))
        if header.fields.get(_GENERATOR_KEY) != _GENERATOR:
            return False
        if path.suffix.lower() == ".hdr":
            return True
        shape = [header.get_count(key) for key in ("lines", "samples", "bands")]
        return bool(path.stat().st_size == np.prod(shape) * _MAP_DTYPE.itemsize)

    return OutputKind("a map that vicinal wrote", is_part_of_map)


def _format_map_header(image: Image, names: Sequence[str], description: str) -> str:
    band_names = [name.translate(_RESERVED_CHARACTERS) for name in names]
    fields = {
        "description": f"{{{description.translate(_RESERVED_CHARACTERS) or 'Predictions'}}}",
        _GENERATOR_KEY: _GENERATOR,
        "samples": image.samples,
        "lines": image.lines,
        "bands": len(names),
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": _FLOAT32_TYPE_CODE,
        "interleave": "bsq",
        "byte order": 0,
        "data ignore value": "nan",
        "band names": f"{{{', '.join(band_names)}}}",
    }
    for key, value in image._cube.raster.header.fields.items():
        if key in _GEOREFERENCE_LIST_KEYS:
            fields[key] = f"{{{value}}}"
        elif key in _GEOREFERENCE_NUMBER_KEYS:
            fields[key] = value
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items())
