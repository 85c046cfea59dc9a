"""Thermo OMNIC spectra (.spa) and groups of spectra (.spg)."""

import struct
from collections import defaultdict

import numpy as np

from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock
from vicinal.io.errors import require_size
from vicinal.io.file_format import SpectraFormat, UnsupportedFormat
from vicinal.io.formats.scans import Scan, decode_field, make_even_axis, select_scans, stack_scans
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source

_MAGIC = b"Spectral Data File"
_SERIES_MAGIC = b"Spectral Exte File"
# The title, and the number of directory entries. The directory follows.
_FILE_HEADER = struct.Struct("<30x256s8xH8x")
# The key, offset and size of a section.
_DIRECTORY_ENTRY = struct.Struct("<Bx2I6x")
# Point count, axis code, signal code, and the first and last x.
_SPECTRUM_HEADER = struct.Struct("<4xIB3xB3x2f")
_HEADER_KEY = 2
_VALUES_KEY = 3
_TITLE_KEY = 107
_TITLE_SIZE = 256

_INTERFEROGRAM_AXIS_CODE = 2
_AXIS_UNITS = frozendict({1: "cm-1", 3: "nm", 4: "um", 32: "cm-1"})
_SIGNALS = frozendict(
    {11: "reflectance", 12: "kubelka-munk", 15: "counts", 16: "transmittance", 17: "absorbance"}
)


def read_omnic(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read the processed spectra. Stored interferograms and backgrounds are ignored."""
    content = source.read_bytes()
    if not _MAGIC.startswith(content[: len(_MAGIC)]):
        raise FileFormatError("It is not a Thermo OMNIC file, although its suffix is that of one.")
    require_size(content, _FILE_HEADER.size)
    file_title, entry_count = _FILE_HEADER.unpack_from(content)
    sections = _read_sections(content, entry_count)
    headers = sections[_HEADER_KEY]
    if not headers or len(headers) != len(sections[_VALUES_KEY]):
        raise FileFormatError(
            f"The OMNIC file is damaged: it has {len(headers)} spectrum headers for "
            f"{len(sections[_VALUES_KEY])} spectra."
        )
    titles = [bytes(section[:_TITLE_SIZE]) for section in sections[_TITLE_KEY]]
    if len(titles) != len(headers):
        titles = [file_title] * len(headers)
    scans = list(map(_parse_scan, headers, sections[_VALUES_KEY], titles, strict=True))
    return stack_scans(select_scans(scans, options), scans, source.stem)


def _read_sections(content: bytes, entry_count: int) -> dict[int, list[memoryview]]:
    directory_end = _FILE_HEADER.size + entry_count * _DIRECTORY_ENTRY.size
    require_size(content, directory_end)
    sections = defaultdict(list)
    for key, offset, size in _DIRECTORY_ENTRY.iter_unpack(
        content[_FILE_HEADER.size : directory_end]
    ):
        # The entries with some other keys do not contain an offset.
        if key in (_HEADER_KEY, _VALUES_KEY, _TITLE_KEY):
            require_size(content, offset + size)
            sections[key].append(memoryview(content)[offset : offset + size])
    return sections


def _parse_scan(header: memoryview, data: memoryview, title: bytes) -> Scan:
    if len(header) < _SPECTRUM_HEADER.size:
        raise FileFormatError("The OMNIC file is damaged: a spectrum header is too short.")
    point_count, axis_code, signal_code, first, last = _SPECTRUM_HEADER.unpack_from(header)
    if axis_code == _INTERFEROGRAM_AXIS_CODE:
        raise FileFormatError(
            "The OMNIC file contains an interferogram. Reprocess it to a spectrum in OMNIC."
        )
    if not point_count or len(data) != 4 * point_count:
        raise FileFormatError(
            f"The OMNIC file is damaged: it has {len(data):,} bytes for {point_count:,} points."
        )
    return Scan(
        axis=make_even_axis(first, last, point_count),
        values=np.frombuffer(data, "<f4"),
        axis_unit=_AXIS_UNITS.get(axis_code),
        signal=_SIGNALS.get(signal_code),
        title=decode_field(title),
    )


FORMAT = SpectraFormat(
    name="Thermo OMNIC",
    suffixes=(".spa", ".spg"),
    matches=lambda source: source.head.startswith(_MAGIC),
    read=read_omnic,
)
SERIES_FORMAT = UnsupportedFormat(
    name="Thermo OMNIC series",
    matches=lambda source: source.head.startswith(_SERIES_MAGIC),
    advice="Split the series into .spa files in OMNIC.",
)
