"""ASD (Malvern Panalytical) field spectrometer files, versions 1 to 8."""

import re
import struct

import numpy as np

from vicinal._core.formatting import format_option
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock, make_block
from vicinal.io.errors import require_size
from vicinal.io.file_format import SpectraFormat
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source

_MAGIC_PATTERN = re.compile(rb"ASD|as([2-8])")
_HEADER_SIZE = 484
# Data type, first wavelength, wavelength step, number format and point count.
_HEADER = struct.Struct("<186xB4x2fB4xH")
# Whether a white reference was taken, two times, and the length of a description.
_REFERENCE_HEADER = struct.Struct("<H16xH")
_REFERENCE_FLAGS = frozendict({0: False, 1: True, 0xFFFF: True})
_DTYPES = frozendict({0: "<f4", 2: "<f8"})
_SIGNALS = frozendict({0: "counts", 1: "reflectance", 6: "transmittance", 8: "absorbance"})
# From this version, a file that was saved as raw counts gives reflectance by default.
_FIRST_REFLECTANCE_VERSION = 7


def read_asd(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read the spectrum. From version 2, a file stores counts and then the white reference."""
    content = source.read_bytes()
    require_size(content, 3)
    magic = _MAGIC_PATTERN.match(content)
    if magic is None:
        raise FileFormatError(
            f"It is not an ASD file of version 1 to 8: it starts with {content[:3]!r}."
        )
    version = int(magic[1] or 1)
    require_size(content, _HEADER_SIZE)
    data_type, first, step, number_format, point_count = _HEADER.unpack_from(content)
    if number_format not in _DTYPES:
        raise FileFormatError(f"ASD files with number format {number_format} are not supported.")
    if not (100 < first < 5000 and 0 < step < 100 and first + step * point_count < 30_000):
        raise FileFormatError(
            f"The ASD file is damaged: its axis starts at {first:g} nm in steps of {step:g}."
        )
    dtype = np.dtype(_DTYPES[number_format])
    end = _HEADER_SIZE + point_count * dtype.itemsize
    require_size(content, end)
    values = np.frombuffer(content, dtype, point_count, _HEADER_SIZE)
    axis = first + step * np.arange(point_count)

    stored_signal = _SIGNALS.get(data_type)
    if version == 1:
        if stored_signal is None:
            raise FileFormatError(f"{_describe_unsupported_type(data_type)}.")
        return make_block(values, axis, source.stem, "nm", stored_signal)

    reference = _read_white_reference(content, end, dtype, point_count)
    signal, note = _choose_signal(data_type, version, reference is not None, options.signal)
    if signal != "counts":
        if reference is None:
            raise FileFormatError(
                f"The ASD file has no white reference, so it has no {signal}. For the raw signal, "
                f"use {format_option('signal', 'counts')}."
            )
        values = _convert_counts(values, reference, signal)
    block = make_block(values, axis, source.stem, "nm", signal)
    if note:
        block.notes.append(note)
    return block


def _is_numbered_asd(source: Source) -> bool:
    """Older instruments name their files like OPUS does: leaf.000, leaf.001, ..."""
    is_binary = b"\0" in source.head
    return source.suffix[1:].isdigit() and is_binary and bool(_MAGIC_PATTERN.match(source.head))


def _read_white_reference(
    content: bytes, offset: int, dtype: np.dtype, point_count: int
) -> FloatArray | None:
    require_size(content, offset + _REFERENCE_HEADER.size)
    flag, description_length = _REFERENCE_HEADER.unpack_from(content, offset)
    if flag not in _REFERENCE_FLAGS:
        raise FileFormatError("The ASD file is damaged: its size does not match its header.")
    start = offset + _REFERENCE_HEADER.size + description_length
    require_size(content, start + point_count * dtype.itemsize)
    return np.frombuffer(content, dtype, point_count, start) if _REFERENCE_FLAGS[flag] else None


def _choose_signal(
    data_type: int, version: int, has_reference: bool, requested_signal: str | None
) -> tuple[str, str | None]:
    """Return the signal to compute, and a note if the file also offers another."""
    if requested_signal in (*_SIGNALS.values(), "reference"):
        return str(requested_signal), None
    counts_option = format_option("signal", "counts")
    reflectance_option = format_option("signal", "reflectance")
    signal = _SIGNALS.get(data_type)
    if signal is None:
        option = reflectance_option if has_reference else counts_option
        raise FileFormatError(f"{_describe_unsupported_type(data_type)} as such. Use {option}.")
    if signal != "counts" or not has_reference:
        return signal, None
    if version >= _FIRST_REFLECTANCE_VERSION:
        return "reflectance", (
            "Raw ASD counts were divided by the stored white reference. For the counts, use "
            f"{counts_option}."
        )
    return "counts", (
        "The ASD file was saved as raw counts. To divide them by its white reference, use "
        f"{reflectance_option}."
    )


def _convert_counts(counts: FloatArray, reference: FloatArray, signal: str) -> FloatArray:
    if signal == "reference":
        return reference
    with np.errstate(all="ignore"):
        ratio = counts / reference
        return -np.log10(ratio) if signal == "absorbance" else ratio


def _describe_unsupported_type(data_type: int) -> str:
    return f"ASD files of type {data_type} (radiance, irradiance or unitless) are not read"


FORMAT = SpectraFormat(name="ASD", suffixes=(".asd",), matches=_is_numbered_asd, read=read_asd)
