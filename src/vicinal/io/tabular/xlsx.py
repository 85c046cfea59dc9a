"""What the XML of an .xlsx file says that calamine does not report."""

import html
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from vicinal.exceptions import FileFormatError
from vicinal.io import limits

# Row and column, from 0.
type CellIndex = tuple[int, int]

_READ_SIZE = 1 << 20
# A sheet is held as a dense grid up to its furthest cell. Above this size it must be mostly filled.
_MAX_SPARSE_CELLS = 5_000_000
_MAX_CELLS_PER_FILLED_CELL = 20

_CELL_END = re.compile(rb".*</(?:\w+:)?c>", re.DOTALL)
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_UNCALCULATED_CELL = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,9})"(?![^>]*t="str")[^>/]*><f\b[^>]*(?:/>|>[^<]*</f>)'
    rb"(?:<v\s*/>|<v></v>)?</c>"
)
# A number format that pads with zeros, after an optional literal prefix: 00000 or "S"000.
_PADDED_FORMAT = re.compile(r'((?:"[^"]*"|\\.)*)(0+)')


@dataclass
class SheetDetails:
    """The cells of a sheet whose stored value is not what a user sees.

    Attributes
    ----------
    uncalculated_cells : list
        Formulas without a stored result, as programs other than spreadsheets write them.
    padded_cells : dict
        The literal prefix and the digit count of each number that is displayed as a code.
    """

    uncalculated_cells: list[CellIndex] = field(default_factory=list)
    padded_cells: dict[CellIndex, tuple[str, int]] = field(default_factory=dict)


def inspect_workbook(archive: zipfile.ZipFile) -> dict[str, SheetDetails]:
    """Return the details by sheet name; raise before calamine allocates an oversized grid.

    Every member is read, which also verifies its checksum.
    """
    limits.check_archive_size(archive)
    names_by_member = _read_sheet_names(archive)
    padded_styles = _read_padded_styles(archive)
    details = {}
    for member in archive.namelist():
        if "worksheets/" in member and member.endswith(".xml"):
            sheet_name = names_by_member.get(member.rpartition("/")[2], member)
            details[sheet_name] = _inspect_sheet(_iter_xml(archive, member), padded_styles)
        else:
            with archive.open(member) as stream:
                while stream.read(_READ_SIZE):
                    pass
    return details


def check_sheet_size(row_count: int, column_count: int, filled_count: int) -> None:
    """Raise if the grid up to the furthest cell of a sheet is too large, or large and empty."""
    limits.check_size(row_count, column_count, limits.MAX_SHEET_CELLS)
    if row_count * column_count > max(_MAX_SPARSE_CELLS, _MAX_CELLS_PER_FILLED_CELL * filled_count):
        raise FileFormatError(
            f"A sheet has {filled_count:,} filled cells, but extends to row {row_count:,} and "
            f"column {column_count:,}, which is above the limit of {_MAX_SPARSE_CELLS:,} cells "
            "for a mostly empty sheet. Delete the cells that are far from the table."
        )


def _iter_xml(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Yield a member in pieces that split no cell."""
    remainder = b""
    with archive.open(member) as stream:
        while data := stream.read(_READ_SIZE):
            content = remainder + data
            match = _CELL_END.match(content)
            end = match.end() if match else max(0, len(content) - _READ_SIZE)
            yield content[:end]
            remainder = content[end:]
    yield remainder


def _inspect_sheet(
    pieces: Iterator[bytes], padded_styles: dict[bytes, tuple[str, int]]
) -> SheetDetails:
    details = SheetDetails()
    padded_cell = re.compile(
        rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]*? s="(' + b"|".join(padded_styles) + rb')"[^>/]*>'
    )
    row_count = 0
    filled_count = 0
    column_names = {b"A"}
    for xml in pieces:
        if cells := _FILLED_CELL.findall(xml):
            filled_count += len(cells)
            column_names.update(column for column, _ in cells)
            row_count = max(row_count, int(cells[-1][1]))
        if b"<f" in xml:
            matches = _UNCALCULATED_CELL.findall(xml)
            details.uncalculated_cells += [_parse_cell_index(*match) for match in matches]
        for column, row, style in padded_cell.findall(xml) if padded_styles else []:
            details.padded_cells[_parse_cell_index(column, row)] = padded_styles[style]
    column_count = max(_parse_cell_index(name, b"1")[1] for name in column_names) + 1
    check_sheet_size(row_count, column_count, filled_count)
    return details


def _parse_cell_index(column: bytes, row: bytes) -> CellIndex:
    column_number = 0
    for letter in column:
        column_number = 26 * column_number + letter - ord("A") + 1
    return int(row) - 1, column_number - 1


def _read_member(archive: zipfile.ZipFile, member: str) -> str:
    return archive.read(member).decode(errors="replace") if member in archive.NameToInfo else ""


def _find_elements(xml: str, tag: str) -> list[dict[str, str]]:
    """Return the attributes, without namespace prefixes, of each element with this tag."""
    return [
        {name: html.unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', attributes)}
        for attributes in re.findall(rf"<{tag}\s([^>]*)>", xml)
    ]


def _read_sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map the file name of each worksheet to the name of its sheet."""
    relationships = _find_elements(
        _read_member(archive, "xl/_rels/workbook.xml.rels"), "Relationship"
    )
    files = {item.get("Id"): item.get("Target", "").rpartition("/")[2] for item in relationships}
    sheets = _find_elements(_read_member(archive, "xl/workbook.xml"), "sheet")
    return {files.get(sheet.get("id"), ""): sheet.get("name", "") for sheet in sheets}


def _read_padded_styles(archive: zipfile.ZipFile) -> dict[bytes, tuple[str, int]]:
    """Map the index of each cell style that displays a code to its prefix and digit count."""
    xml = _read_member(archive, "xl/styles.xml")
    formats = {}
    for number_format in _find_elements(xml.partition("</numFmts>")[0], "numFmt"):
        match = _PADDED_FORMAT.fullmatch(number_format.get("formatCode", ""))
        if match is None:
            continue
        prefix = re.sub(r'["\\]', "", match[1])
        if prefix[:1].isalpha() or (not prefix and len(match[2]) > 1):
            formats[number_format.get("numFmtId")] = (prefix, len(match[2]))
    styles = _find_elements(xml.partition("<cellXfs")[2].partition("</cellXfs>")[0], "xf")
    return {
        str(index).encode(): formats[style.get("numFmtId")]
        for index, style in enumerate(styles)
        if style.get("numFmtId") in formats
    }
