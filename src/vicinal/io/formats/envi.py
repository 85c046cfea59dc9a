"""ENVI files: headers, rasters and spectral libraries. `spectral` maps the rasters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from vicinal._core.optional_dependencies import import_optional
from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock, make_block
from vicinal.io.file_format import SpectraFormat
from vicinal.io.limits import check_size
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source, decode_text
from vicinal.io.units import parse_axis_unit, parse_signal, standardize_axis

type StoredArray = NDArray[np.number]

DATA_SUFFIXES = (
    *("", ".img", ".dat", ".sli", ".raw", ".bin", ".bsq", ".bil", ".bip"),
    *(".envi", ".hyspex", ".cube", ".rfl"),
)

# A value is the rest of the line, or a list in braces that may span lines. ";" starts a comment.
_FIELD = re.compile(r"(?m)^([^;=\n]+)=[ \t]*(?:\{([^}]*)\}|(.*))")
_COMMENT_LINE = re.compile(r"(?m)^;.*")
_INTERLEAVES = ("bsq", "bil", "bip")
# USGS libraries mark a deleted channel with -1.23e34, and GIS programs use +-3.4e38.
_MIN_MISSING_MAGNITUDE = 1e30
# Gains within this relative tolerance of 1 / scale factor describe the same scaling.
_SAME_SCALING_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Header:
    """The fields of an ENVI header, by lower-case name. A list is stored without its braces."""

    name: str
    fields: dict[str, str]

    @property
    def is_library(self) -> bool:
        """Whether each line of the raster is a spectrum."""
        if "file type" in self.fields:
            return "spectral library" in self.fields["file type"].lower()
        return "spectra names" in self.fields

    def get_list(self, key: str) -> list[str]:
        """Return the items of a list, ignoring a trailing comma."""
        return [item.strip() for item in self.fields[key].strip().removesuffix(",").split(",")]

    def get_number(self, key: str, default: float | None = None) -> float:
        """Return a number; without a ``default``, the field is required."""
        if default is not None and not self.fields.get(key):
            return default
        return float(self.get_numbers(key, 1)[0])

    def get_numbers(self, key: str, count: int, default: float | None = None) -> FloatArray:
        """Return a list of ``count`` numbers; without a ``default``, the field is required."""
        if not self.fields.get(key):
            if default is None:
                raise FileFormatError(f"The ENVI header {self.name} has no {key!r}.")
            return np.full(count, default)
        try:
            values = np.array(self.get_list(key), dtype=float)
        except ValueError:
            raise FileFormatError(f"{key!r} in {self.name} is not numeric.") from None
        if len(values) != count:
            raise FileFormatError(
                f"{key!r} in {self.name} has {len(values)} values, but {count} are expected."
            )
        return values

    def get_count(self, key: str, minimum: int = 1, default: int | None = None) -> int:
        """Return a whole number of at least ``minimum``."""
        value = self.get_number(key, default)
        if not (value >= minimum and float(value).is_integer()):
            raise FileFormatError(
                f"{key!r} in {self.name} is {value:g}, but it must be a whole number of {minimum} "
                "or more."
            )
        return int(value)


@dataclass(frozen=True, eq=False)
class Raster:
    """The layout of an ENVI data file. It is picklable and keeps no file open."""

    header: Header
    shape: tuple[int, int, int]  # lines, samples, bands
    dtype: np.dtype
    offset: int
    interleave: str

    def map_file(self, path: PurePath) -> StoredArray:
        """Return a memory map of shape (lines, samples, bands), for any interleave."""
        parameters = _import_spectral("io.envi").gen_params(_describe_layout(self.header))
        parameters.filename = str(path)
        file_classes = {
            "bsq": _import_spectral("io.bsqfile").BsqFile,
            "bil": _import_spectral("io.bilfile").BilFile,
            "bip": _import_spectral("io.bipfile").BipFile,
        }
        file = file_classes[self.interleave](parameters)
        file.fid.close()
        if not file.using_memmap:
            raise FileFormatError(f"{path} cannot be memory-mapped; it may have been cut short.")
        return file.open_memmap(interleave="bip")

    def convert_to_float(self, stored: StoredArray) -> FloatArray:
        """Return a C-ordered copy, with NaN for the values that mark missing data."""
        ignored_value = self.header.get_number("data ignore value", np.nan)
        is_float = stored.dtype.kind == "f"
        with np.errstate(all="ignore"):
            values = stored.astype(float, order="C")
            if not np.isnan(ignored_value):
                # In float32, -9999.9 is stored as another number.
                marker = float(np.array(ignored_value, stored.dtype)) if is_float else ignored_value
                values[values == marker] = np.nan
            if is_float and values.size:
                extrema = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
                if np.abs(extrema).max() >= _MIN_MISSING_MAGNITUDE:
                    values[np.abs(values) >= _MIN_MISSING_MAGNITUDE] = np.nan
        return values


@dataclass(frozen=True, eq=False)
class Bands:
    """The bands that are not marked as bad, in ascending order, and how to calibrate them."""

    indices: IntArray
    axis: FloatArray
    axis_unit: str | None
    signal: str | None
    # A measurement is stored * gains + offsets if there are gains, or else stored / divisor.
    gains: FloatArray | None
    offsets: FloatArray | None
    divisor: float

    def select(self, stored: StoredArray) -> StoredArray:
        """Return these bands of an array whose last dimension has all bands."""
        if np.array_equal(self.indices, np.arange(stored.shape[-1])):
            return stored
        return stored[..., self.indices]

    def calibrate(self, values: FloatArray) -> None:
        """Convert stored values to measurements in place."""
        with np.errstate(all="ignore"):
            if self.gains is not None and self.offsets is not None:
                values *= self.gains
                values += self.offsets
            elif self.divisor != 1:
                values /= self.divisor


def find_files(source: Source) -> tuple[Source, Source] | None:
    """Return the header and the data of an ENVI file, given either; None for any other file."""
    if source.suffix == ".hdr":
        suffixes = (*DATA_SUFFIXES, *map(str.upper, DATA_SUFFIXES))
        data = next(_iter_siblings(source, [source.stem + suffix for suffix in suffixes]), None)
        return None if data is None else (source, data)
    if source.suffix not in DATA_SUFFIXES:
        return None
    names = [base + suffix for base in (source.name, source.stem) for suffix in (".hdr", ".HDR")]
    header = next(_iter_siblings(source, names), None)
    return None if header is None else (header, source)


def require_files(source: Source) -> tuple[Source, Source]:
    """Like `find_files`, but raise if one of the two files is missing."""
    files = find_files(source)
    if files is not None:
        return files
    if source.suffix == ".hdr":
        raise FileNotFoundError(
            f"{source.label} is an ENVI header, but its data file is not beside it. The suffix of "
            f"the data must be one of {', '.join(DATA_SUFFIXES[1:])}, or none."
        )
    raise FileNotFoundError(f"{source.label} is not an ENVI file with a .hdr header beside it.")


def read_header(source: Source) -> Header:
    """Parse a header. `spectral`'s parser accepts only UTF-8 files on disk."""
    if not source.head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"ENVI"):
        raise FileFormatError(f"{source.name} is not an ENVI header: it does not start with ENVI.")
    text = "\n".join(decode_text(source.read_bytes()).splitlines())
    fields = {
        " ".join(key.lower().split()): (items or value).strip()
        for key, items, value in _FIELD.findall(_COMMENT_LINE.sub("", text))
    }
    for key, value in fields.items():
        if value.startswith("{"):
            raise FileFormatError(f"The ENVI header {source.name} is cut short within {key!r}.")
    return Header(source.name, fields)


def parse_raster(header: Header, data: Source) -> Raster:
    """Return the layout that a header describes, after checking it against the size of the data."""
    layout = _describe_layout(header)
    interleave = header.fields.get("interleave", "bsq" if layout["bands"] == 1 else "").lower()
    if interleave not in _INTERLEAVES:
        raise FileFormatError(f"'interleave' in {header.name} must be bsq, bil or bip.")
    envi = _import_spectral("io.envi")
    type_code = envi.envi_to_dtype.get(str(layout["data type"]))
    if type_code is None or np.dtype(type_code).kind == "c":
        raise FileFormatError(f"ENVI data type {layout['data type']} is not supported.")
    for key in ("major frame offsets", "minor frame offsets"):
        if header.get_numbers(key, 2, 0.0).any():
            raise FileFormatError(f"ENVI files with {key} are not supported.")
    dtype = np.dtype(envi.gen_params(layout).dtype)
    shape = (layout["lines"], layout["samples"], layout["bands"])
    raster = Raster(header, shape, dtype, layout["header offset"], interleave)
    _check_data_size(raster, data)
    return raster


def parse_bands(header: Header, band_count: int) -> Bands:
    """Return the axis and the calibration of the good bands."""
    check_size(1, band_count)
    unit = parse_axis_unit(header.fields.get("wavelength units", ""))
    with np.errstate(all="ignore"):
        axis, unit = standardize_axis(header.get_numbers("wavelength", band_count), unit)
    indices = np.flatnonzero(header.get_numbers("bbl", band_count, 1.0))
    if not len(indices):
        raise FileFormatError(f"'bbl' in {header.name} marks every band as bad.")
    indices = indices[np.argsort(axis[indices])]
    axis = axis[indices]
    if not np.isfinite(axis).all() or (np.diff(axis) == 0).any():
        raise FileFormatError(f"A wavelength in {header.name} is repeated or is not a number.")

    divisor = header.get_number("reflectance scale factor", 1.0)
    if not 0 < divisor < np.inf:
        raise FileFormatError(f"'reflectance scale factor' in {header.name} is not positive.")
    signal = parse_signal(header.fields.get("z plot titles", ""))
    if "reflectance scale factor" in header.fields:
        signal = "reflectance"

    # Each of the three calibrations applies to the stored values, so only one may be used.
    reflectance_gains = _parse_gains(header, "data reflectance", band_count, indices)
    if reflectance_gains is not None:
        return Bands(indices, axis, unit, "reflectance", *reflectance_gains, 1.0)
    data_gains = _parse_gains(header, "data", band_count, indices)
    # Beside another scale factor, these gains give radiance and the factor gives reflectance.
    if data_gains is not None and (
        divisor == 1 or np.allclose(data_gains[0], 1 / divisor, _SAME_SCALING_TOLERANCE, 0)
    ):
        return Bands(indices, axis, unit, signal, *data_gains, 1.0)
    return Bands(indices, axis, unit, signal, None, None, divisor)


def read_library(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read an ENVI spectral library."""
    header_source, data = require_files(source)
    header = read_header(header_source)
    if not header.is_library:
        raise FileFormatError("This is an ENVI image. Predict from it, or open it with open_image.")
    raster = parse_raster(header, data)
    spectrum_count, point_count, layer_count = raster.shape
    check_size(spectrum_count, point_count)
    ids = [str(number) for number in range(1, spectrum_count + 1)]
    if "spectra names" in header.fields:
        ids = header.get_list("spectra names")
    if len(ids) != spectrum_count or layer_count != 1:
        raise FileFormatError(
            f"{header.name} has {len(ids)} names and {layer_count} bands, but a library of "
            f"{spectrum_count} spectra needs a name for each, and one band."
        )
    bands = parse_bands(header, point_count)
    stored = np.frombuffer(
        data.read_bytes(), raster.dtype, spectrum_count * point_count, raster.offset
    )
    values = raster.convert_to_float(bands.select(stored.reshape(spectrum_count, point_count)))
    bands.calibrate(values)

    has_data = ~np.isnan(values).all(axis=0)
    if not has_data.any():
        raise FileFormatError("Every value of the ENVI library is marked as missing.")
    block = make_block(
        values[:, has_data], bands.axis[has_data], ids, bands.axis_unit, bands.signal
    )
    block.sources = [file.disk_path for file in (header_source, data) if file.disk_path]
    if excluded_count := point_count - has_data.sum():
        block.notes.append(
            f"{excluded_count} bands that are marked as bad or missing throughout were excluded."
        )
    return block


def _import_spectral(module_name: str) -> ModuleType:
    return import_optional(f"spectral.{module_name}", "instruments", "Reading ENVI files")


def _iter_siblings(source: Source, names: list[str]) -> Iterator[Source]:
    return filter(None, map(source.find_sibling, names))


def _describe_layout(header: Header) -> dict[str, int]:
    layout = {key: header.get_count(key) for key in ("lines", "samples", "bands", "data type")}
    for key in ("header offset", "byte order"):
        layout[key] = header.get_count(key, minimum=0, default=0)
    if layout["byte order"] > 1:
        raise FileFormatError(f"'byte order' in {header.name} must be 0 or 1.")
    return layout


def _check_data_size(raster: Raster, data: Source) -> None:
    line_count, sample_count, band_count = raster.shape
    line_size = sample_count * band_count * raster.dtype.itemsize
    raster_size = line_count * line_size
    excess_size = data.size - raster.offset - raster_size
    sizes = f"{data.size:,} bytes, but its header describes {raster.offset + raster_size:,}"
    if excess_size < 0:
        raise FileFormatError(f"{data.name} is cut short: it has {sizes}.")
    # Trailing bytes are harmless, unless their number shows a wrong data type or, where that
    # would shift the bands, a wrong line count.
    shifts_bands = raster.interleave == "bsq" and band_count > 1
    if excess_size and excess_size % (line_size if shifts_bands else raster_size) == 0:
        raise FileFormatError(f"{data.name} has {sizes}. Check 'data type' and 'lines'.")


def _parse_gains(
    header: Header, prefix: str, band_count: int, indices: IntArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return the gains and offsets of some bands, or None if they change nothing."""
    gains = header.get_numbers(f"{prefix} gain values", band_count, 1.0)[indices]
    offsets = header.get_numbers(f"{prefix} offset values", band_count, 0.0)[indices]
    if not np.isfinite([gains, offsets]).all():
        raise FileFormatError(f"A gain or an offset in {header.name} is not a number.")
    return None if (gains == 1).all() and not offsets.any() else (gains, offsets)


def _is_envi(source: Source) -> bool:
    files = find_files(source)
    return files is not None and b"ENVI" in files[0].head[:16]


def _list_companions(source: Source) -> list[str]:
    return [file.name for file in find_files(source) or ()]


FORMAT = SpectraFormat(
    name="ENVI",
    suffixes=(".sli", ".hdr"),
    matches=_is_envi,
    read=read_library,
    list_companions=_list_companions,
)
