"""Delimited text as a table: its dialect and header."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from vicinal.exceptions import FileFormatError
from vicinal.io import limits
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.body import DelimitedBody, is_remark_row
from vicinal.io.tabular.cells import is_number, unescape_formula
from vicinal.io.tabular.dialect import (
    detect_decimal_mark,
    detect_separator,
    split_record,
)
from vicinal.io.tabular.header import ID_NAME, Header, find_header, is_axis_name, trim_row
from vicinal.io.tabular.lines import Lines, TextFile
from vicinal.io.tabular.table import (
    HEAD_ROW_COUNT,
    CellTable,
    NoSpectraError,
    Rows,
)

_MAX_HEAD_LINES = 5 * HEAD_ROW_COUNT
_HEAD_CHARACTERS = 50_000
_UNIT = re.compile(r"\(?(nm|cm-1|[uµ]m)\)?")
_HTML_OR_XML = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


class _Record(NamedTuple):
    line_number: int
    first_line: str
    cells: list[str]


def read_delimited_table(text: TextFile, options: ReadOptions) -> CellTable:
    """Detect the dialect and the header. The rows are read when the table is iterated."""
    separator, records = _read_head(text, options)
    rows = [[cell.strip() for cell in record.cells] for record in records]
    header = find_header(rows, [record.line_number for record in records], options)
    head_rows = [row for row in rows[header.body_start :] if not is_remark_row(row)]
    if header.names is None:
        names = None
        column_count = max((len(trim_row(row)) for row in head_rows), default=0)
    else:
        names = _fit_names(list(map(unescape_formula, header.names)), head_rows, separator)
        column_count = len(names)
    column_count = max(column_count, 1)
    decimal = detect_decimal_mark(head_rows, separator, options)
    if header.start:
        line_number = records[header.start].line_number
        text.notes.append(f"The table starts at line {line_number}, below its titles.")
    if decimal == ",":
        text.notes.append("The numbers have decimal commas.")

    first_line_number = records[header.body_start].line_number if head_rows else None
    header_lines = {record.first_line for record in records[header.start : header.body_start]}
    body = DelimitedBody(
        text, separator, decimal, column_count, first_line_number, header_lines, options
    )
    _check_first_rows(records, header, body)
    return CellTable(
        names,
        column_count,
        head_rows,
        body.iter_chunks,
        decimal,
        text.notes,
        title_row=header.title_row,
        unit_row=header.unit_row,
        row_errors=body.row_errors,
    )


def _read_head(text: TextFile, options: ReadOptions) -> tuple[str, list[_Record]]:
    """Return the separator and the first records."""
    lines = text.iter_lines()
    head_lines = []
    character_count = 0
    for line_number, line in islice(lines, _MAX_HEAD_LINES):
        head_lines.append((line_number, line))
        character_count += len(line)
        if character_count > max(_HEAD_CHARACTERS, 10 * len(line)):
            break
    if not head_lines:
        raise FileFormatError("The file is empty.")
    if _HTML_OR_XML.match(head_lines[0][1]):
        raise NoSpectraError("The file is HTML or XML, which is not read. Save it as CSV or .xlsx.")
    separator = detect_separator([line for _, line in head_lines], options)
    if separator != " ":
        limits.check_size(1, max(line.count(separator) + 1 for _, line in head_lines))
    records = _iter_records(chain(head_lines, lines), separator)
    return separator, list(islice(records, len(head_lines)))


def _iter_records(lines: Lines, separator: str) -> Iterator[_Record]:
    for line_number, line in lines:
        yield _Record(line_number, line, split_record(line_number, line, lines, separator))


def _fit_names(header: list[str], head_rows: Rows, separator: str) -> list[str]:
    """Return one name for each column of the rows."""
    if separator == " ":  # "1100 nm" is one name
        joined: list[str] = []
        for cell in header:
            joined.append(f"{joined.pop()} {cell}" if joined and _UNIT.fullmatch(cell) else cell)
        header = joined
    if header and header[0].startswith("# "):  # as numpy.savetxt writes it
        header = [header[0].removeprefix("# "), *header[1:]]
    names = trim_row(header)
    max_length = max((len(trim_row(row)) for row in head_rows), default=0)
    first_rows = head_rows[:5]
    filled_names = [name for name in names if name]
    if separator == "\t" and {len(row) for row in first_rows} == {len(filled_names)}:
        return filled_names  # Renishaw aligns its names with two tabs
    if max_length == len(names) + 1 and all(len(row) > len(header) for row in first_rows):
        has_counter = first_rows[0][0] in ("0", "1")
        if names and is_axis_name(names[0]) and not has_counter:
            return names
        starts_with_ids = (
            bool(names)
            and ID_NAME.fullmatch(names[0])
            and all(not is_number(row[0]) and is_number(row[1]) for row in first_rows)
        )
        if not starts_with_ids:
            return ["", *names]  # R writes no name above its row names
    return header[: max(len(names), max_length)]


def _check_first_rows(records: list[_Record], header: Header, body: DelimitedBody) -> None:
    """Raise if no row fits the header, since the layout would then be misjudged."""
    first_records = records[header.body_start :][:3]
    errors = [body.describe_misfit(record.line_number, record.cells) for record in first_records]
    if not errors or not all(errors):
        return
    cells = [cell.strip() for record in records for cell in record.cells]
    if 4 * sum(map(is_number, cells)) < len(cells):
        raise NoSpectraError("No table of numbers was found.")
    raise FileFormatError(errors[0])
