"""Bruker OPUS files, parsed by brukeropus."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vicinal._core.formatting import format_names, format_option
from vicinal._core.optional_dependencies import import_optional
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock, make_block
from vicinal.io.errors import require_size, translate_parser_errors
from vicinal.io.file_format import SpectraFormat
from vicinal.io.formats.scans import make_even_axis
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source

_MAGIC = b"\n\n\xfe\xfe"
_HEADER = struct.Struct("<12x3I")
_DIRECTORY_ENTRY = struct.Struct("<3I")
_PARAMETER_HEADER = struct.Struct("<3s3xh")
# A block contains parameters if it has a parameter type or is the information block.
_TYPE_MASK = 0x3FFFFF
_PARAMETER_TYPE_MASK = 0x3F0
_INFO_BLOCK_TYPE = 0x80000
_FLOAT_FORMAT = 1
_INTEGER_FORMAT = 2
# The stated minimum and maximum may deviate by this fraction of their range.
_EXTREMA_TOLERANCE = 1e-3

_AXIS_UNITS = frozendict(WN="cm-1", MI="um", NM="nm")
# brukeropus's keys of the processed blocks, in order of preference. "ra" is Raman intensity.
_PROCESSED_SIGNALS = frozendict(
    a="absorbance",
    logr="absorbance",
    r="reflectance",
    t="transmittance",
    km="kubelka-munk",
    atr="absorbance",
    ra=None,
)
_SIGNALS = _PROCESSED_SIGNALS | {"sm": "counts", "rf": "reference"}


class _DataBlock(NamedTuple):
    key: str
    stored_values: FloatArray  # 2-D for a series; there may be padding after the last point
    parameters: Mapping[str, int | float | str]


def read_opus(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read the latest block that has the requested signal, or else the preferred one."""
    content = source.read_bytes()
    _check_directory(content)
    data_blocks, sample_name = _parse_blocks(content)
    candidates = _select_blocks(data_blocks, options.signal)
    data_block = candidates[0]
    signal = _SIGNALS[data_block.key]

    unit_code = data_block.parameters.get("dxu")
    if unit_code not in _AXIS_UNITS:
        raise FileFormatError(f"OPUS files with the axis unit {unit_code!r} are not supported.")
    with translate_parser_errors("the OPUS file"), np.errstate(all="ignore"):
        values = _scale_values(data_block)
        first, last = (float(data_block.parameters[name]) for name in ("fxv", "lxv"))
    axis = make_even_axis(first, last, values.shape[-1])
    block = make_block(values, axis, source.stem, _AXIS_UNITS[unit_code], signal)
    block.meta["sample_name"] = [sample_name] * len(block)
    if len(candidates) > 1:
        block.notes.append(f"Of several OPUS blocks, the latest {signal or 'spectrum'} was read.")
    return block


def _is_opus(source: Source) -> bool:
    return source.head.startswith(_MAGIC)


def _check_directory(content: bytes) -> None:
    """brukeropus reads a truncated block in part, and never returns from a negative length."""
    if not _MAGIC.startswith(content[: len(_MAGIC)]):
        raise FileFormatError("It is not a Bruker OPUS file, although its suffix is that of one.")
    require_size(content, _HEADER.size)
    start, capacity, entry_count = _HEADER.unpack_from(content)
    if entry_count > capacity:
        raise FileFormatError("The OPUS file is damaged: its directory has too many entries.")
    directory_end = start + capacity * _DIRECTORY_ENTRY.size
    require_size(content, directory_end)
    for block_type, word_count, offset in _DIRECTORY_ENTRY.iter_unpack(
        content[start:directory_end]
    ):
        if not offset:
            break
        end = offset + 4 * word_count
        require_size(content, end)
        if block_type & _PARAMETER_TYPE_MASK or block_type & _TYPE_MASK == _INFO_BLOCK_TYPE:
            _check_parameter_lengths(content, offset, end)


def _check_parameter_lengths(content: bytes, offset: int, end: int) -> None:
    while offset + _PARAMETER_HEADER.size <= end:
        name, length = _PARAMETER_HEADER.unpack_from(content, offset)
        if name == b"END":
            return
        if length < 0:
            raise FileFormatError("The OPUS file is damaged: a parameter has a negative length.")
        offset += _PARAMETER_HEADER.size + 2 * length


def _parse_blocks(content: bytes) -> tuple[list[_DataBlock], str]:
    """Return the data blocks, latest first, and the sample name."""
    feature = "Reading Bruker OPUS files"
    directory_module = import_optional("brukeropus.file.directory", "instruments", feature)
    block_module = import_optional("brukeropus.file.block", "instruments", feature)
    with translate_parser_errors("the OPUS file"), np.errstate(all="ignore"):
        blocks = directory_module.FileDirectory(content).blocks
        data_blocks = [
            _DataBlock(
                data.get_data_key(),
                data.data["y"] if data.is_data_series() else data.data,
                status.data,
            )
            for data, status in block_module.pair_data_and_status_blocks(blocks)
        ]
        stored_keys = {block.get_data_key() for block in blocks if block.is_data()}
        sample_names = [
            block.data["snm"] for block in blocks if block.is_sm_param() and "snm" in block.data
        ]
    # Otherwise a block with another signal would be read in place of the unmatched one.
    if stored_keys.intersection(_PROCESSED_SIGNALS) - {block.key for block in data_blocks}:
        raise FileFormatError("The OPUS file is damaged: a spectrum does not match its parameters.")
    return data_blocks, str(sample_names[-1]) if sample_names else ""


def _select_blocks(data_blocks: list[_DataBlock], signal: str | None) -> list[_DataBlock]:
    ranked_blocks = [block for key in _SIGNALS for block in data_blocks if block.key == key]
    selected = [block for block in ranked_blocks if signal and _SIGNALS[block.key] == signal]
    selected = selected or [block for block in ranked_blocks if block.key in _PROCESSED_SIGNALS]
    if selected:
        return selected
    keys = [block.key for block in data_blocks]
    message = (
        "The OPUS file has no absorbance, reflectance or transmittance; its blocks are "
        f"{format_names(keys) or 'none'}."
    )
    if "sm" in keys:
        message += f" For the single-channel spectrum, use {format_option('signal', 'counts')}."
    raise FileFormatError(message)


def _scale_values(data_block: _DataBlock) -> FloatArray:
    parameters = data_block.parameters
    point_count = int(parameters["npt"])
    stored_values = data_block.stored_values[..., :point_count]
    is_known_format = parameters.get("dpf") in (_FLOAT_FORMAT, _INTEGER_FORMAT)
    if not is_known_format or stored_values.shape[-1] != point_count:
        raise FileFormatError("The OPUS file is damaged: its points do not match its header.")
    if parameters["dpf"] == _INTEGER_FORMAT:  # brukeropus parses every block as float32
        stored_values = stored_values.view(np.int32)
    if stored_values.ndim == 2:
        return stored_values.astype(float)

    scale = float(parameters["csf"])
    values = (scale * stored_values).astype(float)
    expected = np.array([parameters["mny"], parameters["mxy"]], dtype=float)
    actual = np.array([values.min(), values.max()])
    tolerance = _EXTREMA_TOLERANCE * np.ptp(actual)
    # The extrema are accepted before or after scaling, since readers of the format disagree.
    if not any((np.abs(actual - factor * expected) <= tolerance).all() for factor in (scale, 1)):
        raise FileFormatError(
            f"The OPUS file is damaged: its values span {actual}, but its header states {expected}."
        )
    return values


FORMAT = SpectraFormat(name="Bruker OPUS", suffixes=(".0",), matches=_is_opus, read=read_opus)
