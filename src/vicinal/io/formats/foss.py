"""FOSS (WinISI) .nir and .cal files. wai.spectralio parses the headers."""

import io

import numpy as np

from vicinal._core.optional_dependencies import import_optional
from vicinal._core.types import FloatArray, LabelArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock, make_block
from vicinal.io.errors import require_size, translate_parser_errors
from vicinal.io.file_format import SpectraFormat, UnsupportedFormat
from vicinal.io.formats.scans import decode_field
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source

_FILE_TYPES = (1, 2)  # .nir and .cal
_EVEN_SPACING_MODE = 1
_HEADER_SIZE = 896
_RECORD_HEADER_SIZE = 256
_INDEX_ENTRY_SIZE = 16
# Records are padded to blocks of this many floats, and the constituents fill one block.
_BLOCK_LENGTH = 32
_BUCHI_MAGIC = b"NIRCAL Project File"


def read_foss(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read the spectra that are not marked as deleted, with their constituents."""
    content = source.read_bytes()
    require_size(content, 2)
    if int.from_bytes(content[:2], "little") not in _FILE_TYPES:
        raise FileFormatError(
            f"It is not a FOSS file of spectra, although its suffix is {source.suffix}. Export the "
            "spectra as CSV or JCAMP-DX."
        )
    require_size(content, _HEADER_SIZE)
    foss = import_optional("wai.spectralio.foss.serialisers", "instruments", "Reading FOSS files")
    with translate_parser_errors("the FOSS header"), np.errstate(all="ignore"):
        stream = io.BytesIO(content[:_HEADER_SIZE])
        general = foss.GeneralHeaderSerialiser().deserialise(stream)
        instrument = foss.InstrumentHeaderSerialiser().deserialise(stream)
        segments = [
            instrument.starts[index] + instrument.increments[index] * np.arange(float(point_count))
            for index, point_count in enumerate(instrument.points_per_segment[: instrument.num_seg])
        ]
    if instrument.spacing_mode != _EVEN_SPACING_MODE or not segments:
        raise FileFormatError("Only FOSS files with evenly spaced wavelengths are supported.")

    records = _read_records(content, general.num_points, general.count, general.deleted)
    ids = [
        decode_field(name) or f"{source.stem}_{number}"
        for number, name in enumerate(records["id"], 1)
    ]
    block = make_block(records["values"], np.concatenate(segments), ids, "nm", "absorbance")
    for index, name in enumerate(instrument.constituents[: general.num_consts]):
        values = _widen_decimal(records["constituents"][:, index])
        if options.zeros != "keep" and (values == 0).any():
            values[values == 0] = np.nan
            block.notes.append(f"Zeros of {name!r} were read as not measured, as in WinISI.")
        block.meta[name.strip() or f"#{index + 1}"] = values
    return block


def _read_records(
    content: bytes, point_count: int, active_count: int, deleted_count: int
) -> LabelArray:
    """wai.spectralio is not used for the records, as it drops the constituents after a zero."""
    padded_count = point_count + -point_count % _BLOCK_LENGTH
    record_type = np.dtype(
        {
            "names": ["id", "is_deleted", "values", "constituents"],
            "formats": ["S13", "u1", ("<f4", (point_count,)), ("<f4", (_BLOCK_LENGTH,))],
            "offsets": [0, 15, _RECORD_HEADER_SIZE, _RECORD_HEADER_SIZE + 4 * padded_count],
        }
    )
    record_count = active_count + deleted_count
    expected_size = _HEADER_SIZE + record_count * (record_type.itemsize + _INDEX_ENTRY_SIZE)
    require_size(content, expected_size)
    records = np.frombuffer(content, record_type, record_count, _HEADER_SIZE)
    records = records[records["is_deleted"] == 0]
    if len(content) >= expected_size + record_type.itemsize or len(records) != active_count:
        raise FileFormatError(
            f"The FOSS file is damaged: it does not contain the stated {active_count} spectra."
        )
    return records


def _widen_decimal(values: FloatArray) -> FloatArray:
    """Convert float32 to float64 by its shortest decimal form: 12.3, and not 12.3000002."""
    with np.errstate(invalid="ignore"):
        return values.astype(str).astype(float)


def _is_buchi(source: Source) -> bool:
    return source.suffix == ".nir" and _BUCHI_MAGIC in source.head


FORMAT = SpectraFormat(name="FOSS", suffixes=(".nir", ".cal"), read=read_foss)
BUCHI_FORMAT = UnsupportedFormat(
    name="Buchi NIRCal",
    matches=_is_buchi,
    advice="Export the spectra and their properties from NIRCal as JCAMP-DX.",
)
