"""PerkinElmer binary spectra (.sp)."""

import struct
from enum import IntEnum

import numpy as np

from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock
from vicinal.io.errors import require_size, translate_parser_errors
from vicinal.io.file_format import SpectraFormat
from vicinal.io.formats.scans import Scan, decode_field, make_even_axis, stack_scans
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.units import parse_axis_unit, parse_signal

_MAGIC = b"PEPE"
_HEADER_SIZE = 44
# The id and the size of a block. The content of a member block starts with a 2-byte type code.
_BLOCK_HEADER = struct.Struct("<HI")
_TEXT_START = 4
_VALUES_START = 6
_SPECTRUM_BLOCK_ID = 120

# The labels that `parse_signal` does not know.
_SIGNALS = frozendict(
    {
        "a": "absorbance",
        "t": "transmittance",
        "r": "reflectance",
        "km": "kubelka-munk",
        "k-m": "kubelka-munk",
        "egy": "counts",
    }
)


class _Member(IntEnum):
    AXIS_RANGE = 35698
    POINT_COUNT = 35701
    AXIS_LABEL = 35703
    SIGNAL_LABEL = 35704
    VALUES = 35708
    NAME = 35713


def read_perkinelmer(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read the spectrum of a file that starts with "PEPE"."""
    content = source.read_bytes()
    require_size(content, _HEADER_SIZE + _BLOCK_HEADER.size)
    block_id, size = _BLOCK_HEADER.unpack_from(content, _HEADER_SIZE)
    if block_id != _SPECTRUM_BLOCK_ID:
        raise FileFormatError(
            "The PerkinElmer file is not a single spectrum; images and series are not supported."
        )
    start = _HEADER_SIZE + _BLOCK_HEADER.size
    require_size(content, start + size)
    with translate_parser_errors("the PerkinElmer file"):
        members = _split_members(content[start : start + size])
        first, last = struct.unpack("<2x2d", members[_Member.AXIS_RANGE])
        (point_count,) = struct.unpack("<2xI", members[_Member.POINT_COUNT])
        data = members[_Member.VALUES][_VALUES_START:]
    if not point_count or len(data) != 8 * point_count:
        raise FileFormatError(
            f"The PerkinElmer file is damaged: it has {len(data):,} bytes for {point_count:,} "
            "points."
        )
    axis_label, signal_label, title = (
        decode_field(members.get(member, b"")[_TEXT_START:])
        for member in (_Member.AXIS_LABEL, _Member.SIGNAL_LABEL, _Member.NAME)
    )
    scan = Scan(
        axis=make_even_axis(first, last, point_count),
        values=np.frombuffer(data, "<f8"),
        axis_unit=parse_axis_unit(axis_label),
        signal=_SIGNALS.get(signal_label.lower()) or parse_signal(signal_label),
        title=title,
    )
    return stack_scans([scan], [scan], source.stem)


def _split_members(content: bytes) -> dict[int, bytes]:
    """Return the content of consecutive blocks by id."""
    members = {}
    offset = 0
    while offset < len(content):
        member_id, size = _BLOCK_HEADER.unpack_from(content, offset)
        start = offset + _BLOCK_HEADER.size
        offset = start + size
        members[member_id] = content[start:offset]
    return members


# Some PerkinElmer programs write text under the suffix .sp, so only the content identifies it.
FORMAT = SpectraFormat(
    name="PerkinElmer",
    matches=lambda source: source.head.startswith(_MAGIC),
    read=read_perkinelmer,
)
