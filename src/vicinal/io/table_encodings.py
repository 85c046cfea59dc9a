"""Encoding tables as CSV, TSV, JSON and Excel workbooks, and decoding those same files."""

import csv
import io
import json
import math
import traceback
import zipfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
lazy import xlsxwriter
lazy from python_calamine import CalamineWorkbook
lazy from xlsxwriter.exceptions import FileCreateError
lazy from xlsxwriter.worksheet import Worksheet

from vicinal._core.labels import format_cell
from vicinal.exceptions import OutputError
from vicinal.io.errors import translate_parser_errors
from vicinal.io.outputs import create_temporary_directory
from vicinal.io.tabular.cells import escape_formula

type TableWriter = Callable[[pd.DataFrame], None]
type Cell = str | int | float | None

DELIMITERS = frozendict(csv=",", tsv="\t")

_MAX_SHEET_ROWS = 1_048_576
_MAX_SHEET_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
# Cells are converted to Python objects in blocks of this many, which bounds the memory.
_BLOCK_CELL_COUNT = 500_000
_MAX_LINE_LENGTH = 1 << 24
_WORKBOOK_AUTHOR = "vicinal"
# A spreadsheet program replaces this name when a user saves the workbook.
_WORKBOOK_SIGNATURE = f"<cp:lastModifiedBy>{_WORKBOOK_AUTHOR}<".encode()


def format_column_names(frame: pd.DataFrame) -> list[str]:
    """Return the column names as text."""
    return [format_cell(name) for name in frame.columns]


def iter_text_rows(
    frame: pd.DataFrame, significant_digits: int | None = None
) -> Iterator[Sequence[str]]:
    """Yield the rows as the fields of a CSV file."""
    for block in _iter_row_blocks(frame):
        columns = [_format_column(column, significant_digits) for _, column in block.items()]
        yield from zip(*columns, strict=True)


def iter_value_rows(frame: pd.DataFrame) -> Iterator[Sequence[Cell]]:
    """Yield the rows as Python values, with None for missing values and infinities."""
    for block in _iter_row_blocks(frame):
        columns = [_convert_column(column) for _, column in block.items()]
        yield from zip(*columns, strict=True)


@contextmanager
def open_delimited_writer(
    file: TextIO, delimiter: str, significant_digits: int | None
) -> Iterator[TableWriter]:
    """Yield a function that appends a DataFrame to a CSV or TSV stream."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    has_header = False

    def write_frame(frame: pd.DataFrame) -> None:
        nonlocal has_header
        if not has_header:
            writer.writerow(map(escape_formula, format_column_names(frame)))
            has_header = True
        writer.writerows(iter_text_rows(frame, significant_digits))

    yield write_frame
    file.flush()


@contextmanager
def open_json_writer(file: TextIO) -> Iterator[TableWriter]:
    """Yield a function that appends a DataFrame to a JSON list, one record per line."""
    has_records = False

    def write_frame(frame: pd.DataFrame) -> None:
        nonlocal has_records
        names = format_column_names(frame)
        for row in iter_value_rows(frame):
            separator = ",\n" if has_records else "[\n"
            file.write(separator + json.dumps(dict(zip(names, row, strict=True))))
            has_records = True

    yield write_frame
    file.write("\n]\n" if has_records else "[]\n")
    file.flush()


@contextmanager
def open_workbook_writer(path: Path) -> Iterator[TableWriter]:
    """Yield a function that appends a DataFrame to the only sheet of a workbook."""
    row_count = 0

    def write_frame(frame: pd.DataFrame) -> None:
        nonlocal row_count
        if max(row_count, 1) + len(frame) > _MAX_SHEET_ROWS or frame.shape[1] > _MAX_SHEET_COLUMNS:
            raise OutputError(
                f"The table exceeds the {_MAX_SHEET_ROWS:,} rows or {_MAX_SHEET_COLUMNS:,} columns "
                "of an Excel sheet. Write a .csv file instead."
            )
        if row_count == 0:
            _write_sheet_row(sheet, 0, format_column_names(frame))
            row_count = 1
        for row in iter_value_rows(frame):
            _write_sheet_row(sheet, row_count, row)
            row_count += 1

    # XlsxWriter leaves its zip file open if the disk fills up, so it compresses into memory.
    content = io.BytesIO()
    with create_temporary_directory() as directory:
        settings = {"constant_memory": True, "tmpdir": directory, "use_zip64": True}
        workbook = xlsxwriter.Workbook(content, settings)
        workbook.set_properties({"author": _WORKBOOK_AUTHOR})
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        try:
            yield write_frame
            _close_workbook(workbook)
        finally:
            # Windows cannot remove the directory while this file is open.
            with suppress(OSError):
                sheet.row_data_fh.close()
    path.write_bytes(content.getbuffer())


def iter_written_rows(path: Path, table_format: str) -> Generator[Sequence[Cell]]:
    """Yield the header and the rows of a file that this module wrote.

    Raises a ValueError if another program wrote or saved the file, as far as its bytes show.
    """
    with translate_parser_errors("the existing table"):
        if table_format == "xlsx":
            rows = _iter_workbook_rows(path)
        elif table_format == "json":
            rows = _iter_json_rows(path)
        else:
            rows = _iter_delimited_rows(path, DELIMITERS[table_format])
        yield from rows


def _iter_row_blocks(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    block_size = max(1, _BLOCK_CELL_COUNT // max(1, frame.shape[1]))
    for start in range(0, len(frame), block_size):
        yield frame.iloc[start : start + block_size]


def _format_column(column: pd.Series, significant_digits: int | None) -> list[str]:
    if column.dtype.kind == "f" and significant_digits is not None:
        values = column.to_numpy(dtype=float, na_value=np.nan)
        fields = list(map(f"%.{significant_digits}g".__mod__, values.tolist()))
        is_missing = np.isnan(values)
    elif column.dtype == np.float64:
        values = column.to_numpy()
        fields = list(map(repr, values.tolist()))
        is_missing = np.isnan(values)
    else:
        fields = column.astype(str).fillna("").tolist()
        is_missing = column.isna().to_numpy()
        if column.dtype.kind in "OU":
            fields = list(map(escape_formula, fields))
    for index in np.flatnonzero(is_missing).tolist():
        fields[index] = ""
    return fields


def _convert_column(column: pd.Series) -> list[Cell]:
    if column.dtype != np.float64:
        return list(map(_convert_cell, column.tolist()))
    values = column.to_numpy()
    cells = values.tolist()
    for index in np.flatnonzero(~np.isfinite(values)).tolist():
        cells[index] = None
    return cells


def _convert_cell(cell: object) -> Cell:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, str | int):
        return cell
    return format_cell(cell) or None


def _close_workbook(workbook: xlsxwriter.Workbook) -> None:
    try:
        workbook.close()
    except BaseException as error:
        cause = error.args[0] if isinstance(error, FileCreateError) else error
        # This releases XlsxWriter's open ZipFile while the buffer that it flushes to still exists.
        traceback.clear_frames(cause.__traceback__)
        raise cause from None


def _write_sheet_row(sheet: Worksheet, row_index: int, cells: Sequence[Cell]) -> None:
    """Write each cell by its type, since ``write_row`` turns "=1+1" into a formula."""
    for column_index, cell in enumerate(cells):
        if cell is None or cell == "":
            continue
        if isinstance(cell, bool):
            sheet.write_boolean(row_index, column_index, cell)
        elif not isinstance(cell, str):
            sheet.write_number(row_index, column_index, cell)
        elif len(cell) <= _MAX_CELL_LENGTH:
            sheet.write_string(row_index, column_index, cell)
        else:
            raise OutputError(
                f"Row {row_index + 1}, column {column_index + 1} has {len(cell):,} characters, but "
                f"an Excel cell is limited to {_MAX_CELL_LENGTH:,}. Write a .csv file instead."
            )


def _iter_delimited_rows(path: Path, delimiter: str) -> Iterator[Sequence[Cell]]:
    with path.open(encoding="utf-8", newline="") as file:
        first_line = file.readline(_MAX_LINE_LENGTH)
        if first_line.startswith("\ufeff") or first_line.endswith(("\r\n", "\r")):
            raise ValueError("A byte order mark or a carriage return shows another writer.")
        file.seek(0)
        yield from csv.reader(file, delimiter=delimiter)


def _iter_json_rows(path: Path) -> Iterator[Sequence[Cell]]:
    with path.open(encoding="utf-8") as file:
        first_line = file.readline(_MAX_LINE_LENGTH)
        if first_line == "[]\n":
            return
        if first_line != "[\n":
            raise ValueError("The file is not a list with one record per line.")
        for index, line in enumerate(file):
            if line == "]\n":
                return
            record = json.loads(line.removesuffix(",\n"))
            if index == 0:
                yield list(record)
            yield list(record.values())


def _iter_workbook_rows(path: Path) -> Iterator[Sequence[Cell]]:
    with zipfile.ZipFile(path) as archive, archive.open("docProps/core.xml") as properties:
        if _WORKBOOK_SIGNATURE not in properties.read(_MAX_LINE_LENGTH):
            raise ValueError("Another program saved the workbook.")
    with CalamineWorkbook.from_path(path) as workbook:
        if len(workbook.sheet_names) != 1:
            raise ValueError("A sheet was added to the workbook.")
        for row in workbook.get_sheet_by_index(0, load_merged_cells=False).iter_rows():
            yield list(map(_convert_cell, row))
