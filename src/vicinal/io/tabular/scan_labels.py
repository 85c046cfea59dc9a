"""Finding the names and units of the columns in the header of an instrument's text export."""

import csv
import re
from dataclasses import dataclass

from vicinal.io.tabular.cells import is_number
from vicinal.io.tabular.channels import ColumnHeader, make_column_headers
from vicinal.io.tabular.header import ID_NAME, is_annotation_row, is_axis_name, trim_row
from vicinal.io.tabular.orientation import has_wavelength_names
from vicinal.io.tabular.scan_header import ScanHeader
from vicinal.io.units import classify_channel

# Units and markers such as "Data:" may separate the names from the numbers.
_SEARCHED_LINE_COUNT = 5
_COMMENT_PREFIX = re.compile(r"^(#|%|//|;) +")
_MAX_LINE_LENGTH = 100_000


@dataclass(frozen=True)
class ScanDialect:
    """How the lines of data are written. A separator of " " is any white space."""

    separator: str
    decimal: str
    column_count: int

    def split(self, line: str) -> list[str]:
        """Return the cells of a line without padding or quotes."""
        cells = line.split(None if self.separator == " " else self.separator)
        return [cell.strip(' \t"\0') for cell in cells]


def find_column_headers(
    header_lines: list[str], scan_header: ScanHeader, dialect: ScanDialect
) -> list[ColumnHeader] | None:
    """Label the columns from the last lines of the header; None if it is the header of a table."""
    column_count = dialect.column_count
    if len(scan_header.column_names) == column_count:
        return make_column_headers(column_count, list(scan_header.column_names), [], [])
    rows = [_split_names(line, dialect) for line in header_lines[-_SEARCHED_LINE_COUNT:]]
    units = rows.pop() if len(rows) > 1 and _is_unit_row(rows[-1], rows[-2], column_count) else []
    is_only_row = len(rows) == 1
    for position in reversed(range(len(rows))):
        row = rows[position]
        if len(row) >= max(3, column_count - 1) and _is_wide_header(row):
            return None
        is_last = position == len(rows) - 1
        if _names_an_axis(row) or (is_last and _may_be_names(row, column_count, is_only_row)):
            has_ids = ID_NAME.fullmatch(row[0]) and not _names_an_axis(row)
            has_meta_rows = any(len(later) == column_count for later in rows[position + 1 :])
            if has_ids or has_meta_rows or len(row) < column_count or any(map(is_number, row)):
                return None
            return make_column_headers(
                column_count, row, units, rows[position - 1] if position else []
            )
        if len(row) >= max(2, column_count - 1) and (is_only_row or _is_table_row(row)):
            return None
    return make_column_headers(column_count, [], [], [])


def _split_names(line: str, dialect: ScanDialect) -> list[str]:
    line = _COMMENT_PREFIX.sub("", line) if not line.startswith(dialect.separator) else line
    if dialect.separator == " ":
        # Names may contain single spaces, so wider gaps are tried first.
        names = re.split(r"\s*\t\s*|\s{2,}", line.strip())
        if len(names) != dialect.column_count:
            names = re.findall(r'"[^"]*"|\S+(?:\s+[(\[]\S*)?', line)
        return [name.strip('"') for name in names]
    if '"' in line and len(line) < _MAX_LINE_LENGTH:
        cells = next(csv.reader([line], delimiter=dialect.separator, skipinitialspace=True))
        return trim_row([cell.strip() for cell in cells])
    names = trim_row(dialect.split(line))
    if dialect.separator == "\t" and len(names) > dialect.column_count:
        return [name for name in names if name]  # Renishaw aligns its names with two tabs
    return names


def _is_unit_row(row: list[str], row_above: list[str], column_count: int) -> bool:
    """``cm-1, A`` below a title is the row of names, but below "Wave, Signal" it is the units."""
    if not is_annotation_row(row) or len(row_above) < max(column_count, len(row)):
        return False
    return _names_an_axis(row_above) or not _names_an_axis(row)


def _names_an_axis(row: list[str]) -> bool:
    """Return whether a row labels an axis, unlike "XUNITS, nm" or "Wavelength:, 785"."""
    if not row or row[0].endswith((":", "=")):
        return False
    if len(row) == 2 and not is_axis_name(row[0]):
        return is_axis_name(row[1]) and classify_channel(row[0]) is not None
    return any(map(is_axis_name, row))


def _may_be_names(row: list[str], column_count: int, is_only_row: bool) -> bool:
    """Return whether a row without an axis name labels the columns, and is not a setting."""
    if len(row) != column_count:
        return False
    if is_only_row:
        return True
    if row[0].endswith((":", "=")) or "unit" in row[0].casefold() or any(map(is_number, row)):
        return False
    return len(row) > 2 or classify_channel(row[1]) is not None


def _is_wide_header(row: list[str]) -> bool:
    return not (is_axis_name(row[0]) or row[0].endswith((":", "="))) and has_wavelength_names(row)


def _is_table_row(row: list[str]) -> bool:
    """Return whether a row is a header of wavelengths or ids, or one like "protein, 12.1, 9.8"."""
    if len(row) <= 2 or row[0].endswith((":", "=")):
        return False
    return ID_NAME.fullmatch(row[0]) is not None or 2 * sum(map(is_number, row)) > len(row)
