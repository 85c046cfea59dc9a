"""Galactic (Thermo GRAMS) SPC files: the new format in both byte orders, and the old format."""

import struct
from enum import IntFlag
from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock
from vicinal.io.errors import require_size
from vicinal.io.file_format import SpectraFormat, UnsupportedFormat
from vicinal.io.formats.scans import Scan, make_even_axis, select_scans, stack_scans
from vicinal.io.limits import MAX_COLUMNS
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source

_BYTE_ORDERS = frozendict({0x4B: "<", 0x4C: ">"})
_OLD_VERSION = 0x4D
_HEADER_SIZE = 512
_OLD_HEADER_SIZE = 224
_SUBHEADER_SIZE = 32
_LOG_POINTER_OFFSET = 248
# This exponent marks IEEE floats. Any other scales fixed-point integers.
_FLOAT_EXPONENT = -128
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"

_AXIS_UNITS = frozendict({1: "cm-1", 2: "um", 3: "nm", 13: "cm-1"})
_SIGNALS = frozendict(
    {
        2: "absorbance",
        3: "kubelka-munk",
        4: "counts",
        10: "absorbance",
        128: "transmittance",
        129: "reflectance",
    }
)


class _Flags(IntFlag):
    SHORT_VALUES = 1
    MULTIFILE = 4
    AXIS_PER_SUBFILE = 64
    EXPLICIT_AXIS = 128


class _Header(NamedTuple):
    flags: _Flags
    exponent: int
    point_count: int
    first: float
    last: float
    subfile_count: int
    axis_code: int
    signal_code: int
    byte_order: str
    is_old: bool
    data_start: int
    data_end: int


def read_spc(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read every subfile. The log block is ignored."""
    content = source.read_bytes()
    require_size(content, 2)
    version = content[1]
    if version == _OLD_VERSION:
        header = _parse_old_header(content)
    elif version in _BYTE_ORDERS:
        header = _parse_header(content, _BYTE_ORDERS[version])
    else:
        raise FileFormatError(f"It is not a Galactic SPC file: its version byte is {version:#04x}.")
    if not header.subfile_count or (
        header.subfile_count > 1 and _Flags.MULTIFILE not in header.flags
    ):
        raise FileFormatError(
            f"The SPC file is damaged: its flags do not allow {header.subfile_count} spectra."
        )
    scans = _read_subfiles(content, header)
    return stack_scans(select_scans(scans, options), scans, source.stem)


def _parse_header(content: bytes, byte_order: str) -> _Header:
    require_size(content, _HEADER_SIZE)
    flags, *fields = struct.unpack_from(f"{byte_order}B2xbI2dI2B", content)
    (log_offset,) = struct.unpack_from(f"{byte_order}I", content, _LOG_POINTER_OFFSET)
    data_end = min(log_offset or len(content), len(content))
    return _Header._make([_Flags(flags), *fields, byte_order, False, _HEADER_SIZE, data_end])


def _parse_old_header(content: bytes) -> _Header:
    require_size(content, _OLD_HEADER_SIZE + _SUBHEADER_SIZE)
    flag_bits, exponent, points, first, last, axis_code, signal_code = struct.unpack_from(
        "<Bxh3f2B", content
    )
    flags = _Flags(flag_bits)
    if not (1 <= points <= MAX_COLUMNS and points.is_integer() and abs(exponent) <= 128):
        raise FileFormatError("The SPC file is damaged: its point count or exponent is invalid.")
    if flags & (_Flags.EXPLICIT_AXIS | _Flags.AXIS_PER_SUBFILE):
        raise FileFormatError("Old-format SPC files with an explicit axis are not supported.")
    subfile_count = 1
    if _Flags.MULTIFILE in flags:
        # The old header has no count. Rounding up makes a partial subfile an error.
        value_size = 2 if _Flags.SHORT_VALUES in flags else 4
        subfile_size = _SUBHEADER_SIZE + value_size * points
        subfile_count = int(np.ceil((len(content) - _OLD_HEADER_SIZE) / subfile_size))
    return _Header(
        flags=flags,
        exponent=exponent,
        point_count=int(points),
        first=first,
        last=last,
        subfile_count=subfile_count,
        axis_code=axis_code,
        signal_code=signal_code,
        byte_order="<",
        is_old=True,
        data_start=_OLD_HEADER_SIZE,
        data_end=len(content),
    )


def _read_subfiles(content: bytes, header: _Header) -> list[Scan]:
    offset = header.data_start
    has_axis_per_subfile = _Flags.AXIS_PER_SUBFILE in header.flags
    if has_axis_per_subfile:
        axis: FloatArray = np.empty(0)
    elif _Flags.EXPLICIT_AXIS in header.flags:
        axis, offset = _read_array(content, offset, header.byte_order + "f4", header.point_count)
    else:
        require_size(content, offset + 2 * header.point_count)
        axis = make_even_axis(header.first, header.last, header.point_count)

    axis_unit = _AXIS_UNITS.get(header.axis_code)
    signal = _SIGNALS.get(header.signal_code)
    scans = []
    for _ in range(header.subfile_count):
        subfile_start = offset
        require_size(content, offset + _SUBHEADER_SIZE)
        exponent, point_count = struct.unpack_from(f"{header.byte_order}xb14xI", content, offset)
        offset += _SUBHEADER_SIZE
        if has_axis_per_subfile:
            axis, offset = _read_array(content, offset, header.byte_order + "f4", point_count)
        if not len(axis):
            raise FileFormatError("The SPC file has a spectrum without points.")
        if _Flags.MULTIFILE not in header.flags or header.exponent == _FLOAT_EXPONENT:
            exponent = header.exponent
        values, offset = _read_values(content, offset, header, exponent, len(axis))
        scans.append(Scan(axis, values, axis_unit, signal))

    # Room for another subfile shows a wrong count. With an axis per subfile, an index follows.
    excess_size = header.data_end - offset
    if excess_size < 0 or (excess_size >= offset - subfile_start and not has_axis_per_subfile):
        raise FileFormatError("The SPC file is damaged: its size does not match its header.")
    return scans


def _read_values(
    content: bytes, offset: int, header: _Header, exponent: int, count: int
) -> tuple[FloatArray, int]:
    """Return the y values of a subfile, and the offset after them."""
    if exponent == _FLOAT_EXPONENT:
        return _read_array(content, offset, header.byte_order + "f4", count)
    if _Flags.SHORT_VALUES in header.flags:
        integers, end = _read_array(content, offset, header.byte_order + "i2", count)
        return integers * 2.0 ** (exponent - 16), end
    if header.is_old:
        # The old format stores the signed high word before the low word.
        words, end = _read_array(content, offset, "<i2", 2 * count)
        integers = words[::2] * 2**16 + words[1::2] % 2**16
    else:
        integers, end = _read_array(content, offset, header.byte_order + "i4", count)
    return integers * 2.0 ** (exponent - 32), end


def _read_array(content: bytes, offset: int, dtype: str, count: int) -> tuple[FloatArray, int]:
    end = offset + count * np.dtype(dtype).itemsize
    require_size(content, end)
    with np.errstate(invalid="ignore"):
        return np.frombuffer(content, dtype, count, offset).astype(float), end


def _is_shimadzu(source: Source) -> bool:
    return source.suffix == ".spc" and source.head.startswith(_OLE_MAGIC)


FORMAT = SpectraFormat(name="Galactic SPC", suffixes=(".spc",), read=read_spc)
SHIMADZU_FORMAT = UnsupportedFormat(name="Shimadzu SPC", matches=_is_shimadzu)
