"""JCAMP-DX files: their records and blocks (McDonald and Wilks 1988, Appl. Spectrosc. 42, 151)."""

import math
import re
from dataclasses import replace

import numpy as np

from vicinal._core.formatting import format_names
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock
from vicinal.io.file_format import SpectraFormat
from vicinal.io.formats.jcamp_data import DecodedLines, decode_lines, decode_numbers
from vicinal.io.formats.scans import Scan, make_even_axis, select_scans, stack_scans
from vicinal.io.limits import check_size
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source, decode_text
from vicinal.io.tabular.points import merge_repeated_points
from vicinal.io.units import Channel, classify_channel, parse_axis_unit, parse_signal

# The records of a block: normalised label to content.
type _Block = dict[str, str]

_DATA_LABELS = ("XYDATA", "XYPOINTS")
_UNSUPPORTED_LABELS = frozendict(NTUPLES="n-tuples", PEAKTABLE="peak tables")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_CHANNEL_SIGNALS = frozendict({Channel.DARK: "dark", Channel.REFERENCE: "reference"})
# ##CONCENTRATIONS is a list of (name, concentration, unit). A name may contain commas.
_PARENTHESIZED = re.compile(r"\(((?:[^()]|\([^()]*\))*)\)")
_CONCENTRATION = re.compile(
    r"(?P<name>.+?)[,;]\s*(?P<value>[-+]?(?:\d+(?:[.,]\d+|\.)?|\.\d+)(?:[eE][-+]?\d+)?)\s*"
    r"(?:[,;][^,;]*)?"
)
# Writers round the x at the start of each line, and some are off by one point.
_LINE_START_TOLERANCE_STEPS = 1.5
_FIRST_VALUE_TOLERANCE = 0.01


def read_jcamp(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read the blocks that contain spectra of samples."""
    blocks = _split_blocks(decode_text(source.read_bytes(), options.encoding))
    data_blocks = [block for block in blocks if any(label in block for label in _DATA_LABELS)]
    if not data_blocks:
        for label, name in _UNSUPPORTED_LABELS.items():
            if any(label in block for block in blocks):
                raise FileFormatError(f"JCAMP-DX {name} are not read, only XYDATA and XYPOINTS.")
        raise FileFormatError("The JCAMP-DX file has no ##XYDATA or ##XYPOINTS.")

    notes: list[str] = []
    with np.errstate(all="ignore"):
        scans, samples = _separate_channels([_parse_scan(block, notes) for block in data_blocks])
    selected = select_scans(scans, options)
    if len(selected) == len(scans) > len(samples):
        selected = samples
        titles = sorted({scan.title for scan in scans} - {scan.title for scan in samples})
        notes.append(f"The JCAMP-DX blocks {format_names(titles)} are not samples.")
    block = stack_scans(selected, scans, source.stem)
    block.notes += dict.fromkeys(notes)
    return block


def _is_jcamp(source: Source) -> bool:
    start = source.head.lstrip(b"\xef\xbb\xbf \r\n").upper()
    return start.startswith((b"##TITLE", b"##JCAMP"))


def _split_blocks(text: str) -> list[_Block]:
    """Return the blocks from ##TITLE to ##END. A link block contains others."""
    text = re.sub(r"\$\$.*", "", "\n".join(text.removeprefix("\ufeff").splitlines()))
    records = re.split(r"(?m)^[ \t]*##", text)[1:]
    if not records:
        raise FileFormatError("It is not a JCAMP-DX file: no line starts with ##.")
    # The first block is open from the start, since some writers put other records before ##TITLE.
    open_blocks: list[_Block] = [{}]
    closed_blocks = []
    for record in records:
        label, _, content = record.partition("=")
        label = re.sub(r"[\s_/-]", "", label).upper()
        if label == "TITLE" and (not open_blocks or "TITLE" in open_blocks[-1]):
            open_blocks.append({})
        if not open_blocks:
            if label in _DATA_LABELS:
                raise FileFormatError(f"The JCAMP-DX file is damaged: ##{label} has no ##TITLE.")
            continue
        block = open_blocks[-1]
        if label in _DATA_LABELS and label in block:
            raise FileFormatError(f"The JCAMP-DX file is damaged: a block has two ##{label}.")
        block[label] = content.strip()
        if label == "END":
            closed_blocks.append(open_blocks.pop())
    if open_blocks:
        raise FileFormatError("The JCAMP-DX file is cut short: it has no ##END.")
    return closed_blocks


def _parse_scan(block: _Block, notes: list[str]) -> Scan:
    axis, values = _decode_points(block)
    y_factor = _parse_number(block, "YFACTOR", 1.0)
    if not y_factor:
        raise FileFormatError("The JCAMP-DX file is damaged: ##YFACTOR is 0.")
    values *= y_factor
    if not _matches_first_value(block, values, y_factor):
        notes.append(
            "##FIRSTY differs from the first value of the JCAMP-DX table, and was ignored."
        )

    # A constant axis is an error, which `make_block` reports.
    if np.ptp(axis):
        axis, (values,) = merge_repeated_points(axis, values[None], notes)
    return Scan(
        axis=axis,
        values=values,
        axis_unit=parse_axis_unit(block.get("XUNITS", "")),
        signal=parse_signal(block.get("YUNITS", "")),
        title=" ".join(block.get("TITLE", "").split()),
        reference_values=_parse_concentrations(block.get("CONCENTRATIONS", ""), notes),
    )


def _parse_number(block: _Block, label: str, default: float | None = None) -> float:
    text = block.get(label, "")
    if not text and default is not None:
        return default
    try:
        # A unit or a remark may follow the number.
        value = float(text.replace(",", ".").split()[0])
    except ValueError, IndexError:
        value = math.nan
    if not math.isfinite(value):
        raise FileFormatError(f"The JCAMP-DX header has no number for ##{label}.")
    return value


def _decode_points(block: _Block) -> tuple[FloatArray, FloatArray]:
    """Return the axis, and the y values before scaling."""
    expected_count = int(_parse_number(block, "NPOINTS", 0)) or None
    check_size(1, expected_count or 0)
    form, _, table = block.get("XYDATA", block.get("XYPOINTS", "")).partition("\n")
    form = form.replace(" ", "").upper()
    x_factor = _parse_number(block, "XFACTOR", 1.0)
    # A comma between digits is a separator by the standard, but a decimal mark in some locales.
    # Only the second reading has the stated number of points.
    may_have_decimal_commas = expected_count is not None and "." not in table

    if form == "(XY..XY)":
        numbers = decode_numbers(table)
        if may_have_decimal_commas and len(numbers) / 2 != expected_count:
            numbers = decode_numbers(_DECIMAL_COMMA.sub(".", table))
        _check_point_count(len(numbers) / 2, expected_count)
        return numbers[::2] * x_factor, numbers[1::2]
    if form != "(X++(Y..Y))":
        raise FileFormatError(f"JCAMP-DX tables of the form {form[:30]!r} are not supported.")

    lines = decode_lines(table, expected_count)
    if may_have_decimal_commas and len(lines.values) != expected_count:
        lines = decode_lines(_DECIMAL_COMMA.sub(".", table), expected_count)
    _check_point_count(len(lines.values), expected_count)
    first, last = (_parse_number(block, label) for label in ("FIRSTX", "LASTX"))
    axis = make_even_axis(first, last, len(lines.values))
    _check_line_starts(lines, axis, x_factor)
    return axis, np.array(lines.values)


def _check_point_count(count: float, expected_count: int | None) -> None:
    if expected_count is not None and count != expected_count:
        raise FileFormatError(
            f"The JCAMP-DX table has {count:g} points, but ##NPOINTS is {expected_count}."
        )
    if count < 2 or count % 1:
        raise FileFormatError(f"The JCAMP-DX table has {count:g} points.")


def _check_line_starts(lines: DecodedLines, axis: FloatArray, x_factor: float) -> None:
    tolerance = _LINE_START_TOLERANCE_STEPS * np.ptp(axis) / (len(axis) - 1) + abs(x_factor)
    stated = np.multiply(lines.start_positions, x_factor)
    expected = axis[lines.start_indices]
    is_wrong = ~(np.abs(stated - expected) <= tolerance)
    if is_wrong.any():
        index = is_wrong.argmax()
        raise FileFormatError(
            f"The JCAMP-DX line that starts at x = {stated[index]:g} should start at "
            f"{expected[index]:g}, according to ##FIRSTX and ##LASTX."
        )


def _matches_first_value(block: _Block, values: FloatArray, y_factor: float) -> bool:
    try:
        stated = _parse_number(block, "FIRSTY")
    except FileFormatError:
        return True
    resolution = min(abs(y_factor), np.ptp(values))
    tolerance = _FIRST_VALUE_TOLERANCE * np.abs(values).max() + resolution
    return not abs(stated - values[0]) > tolerance


def _parse_concentrations(text: str, notes: list[str]) -> dict[str, float]:
    concentrations = {}
    for entry in _PARENTHESIZED.findall(text):
        if match := _CONCENTRATION.fullmatch(entry):
            concentrations[match["name"].strip(' <>"')] = float(match["value"].replace(",", "."))
            continue
        name, separator, remainder = entry.partition(",")
        if not separator:  # the heading "(NCU)"
            continue
        concentrations[name.strip(' <>"')] = math.nan
        if value := remainder.partition(",")[0].strip(" ?"):
            notes.append(f"The concentration {value[:20]!r} was read as not measured.")
    return concentrations


def _classify_scan(scan: Scan) -> Channel | None:
    """Return the channel that a title denotes. "Reference 2" is taken for a standard."""
    if scan.reference_values or any(map(str.isdigit, scan.title)):
        return None
    return classify_channel(scan.title)


def _separate_channels(scans: list[Scan]) -> tuple[list[Scan], list[Scan]]:
    """Return all scans, and those of samples.

    Dark, reference and raw blocks get their own signal, as ##YUNITS is often the sample's.
    """
    channels = [_classify_scan(scan) for scan in scans]
    signals = dict(_CHANNEL_SIGNALS)
    if Channel.SIGNAL in channels:
        signals[Channel.RAW] = "counts"
    samples = [
        scan for scan, channel in zip(scans, channels, strict=True) if channel not in signals
    ]
    if not samples:
        return scans, scans
    labelled_scans = [
        replace(scan, signal=signals[channel]) if channel in signals else scan
        for scan, channel in zip(scans, channels, strict=True)
    ]
    return labelled_scans, samples


FORMAT = SpectraFormat(
    name="JCAMP-DX", suffixes=(".jdx", ".dx", ".jcm", ".jcamp"), matches=_is_jcamp, read=read_jcamp
)
