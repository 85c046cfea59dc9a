"""The sheets of a workbook as tables."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy import python_calamine
lazy from xlsxwriter.utility import xl_range

from vicinal._core.formatting import format_names, format_option
from vicinal._core.labels import format_cell
from vicinal._core.types import LabelArray
from vicinal.exceptions import FileFormatError, InvalidParameterError
from vicinal.io import limits
from vicinal.io.errors import translate_parser_errors
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.tabular.cells import UNCALCULATED_FORMULA, infer_decimal_mark
from vicinal.io.tabular.header import find_header
from vicinal.io.tabular.table import CellTable, format_head_rows, make_memory_table
from vicinal.io.tabular.xlsx import CellIndex, SheetDetails, inspect_workbook

ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass(frozen=True)
class Sheet:
    """A worksheet. ``cells`` has no empty row or column, and its index is the row number."""

    name: str
    cells: pd.DataFrame
    is_hidden: bool
    notes: list[str]

    @property
    def label(self) -> str:
        """How messages refer to the sheet."""
        return f"the {'hidden ' if self.is_hidden else ''}sheet {self.name!r}"


def read_sheets(source: Source) -> list[Sheet]:
    """Read every worksheet, with each cell as a user sees it."""
    details: dict[str, SheetDetails] = {}
    with translate_parser_errors("the workbook"), source.open() as stream:
        if source.head.startswith(ZIP_SIGNATURE):
            with zipfile.ZipFile(stream) as archive:
                details = inspect_workbook(archive)
            stream.seek(0)
        try:
            workbook = python_calamine.CalamineWorkbook.from_filelike(stream)
        except python_calamine.PasswordError as error:
            raise FileFormatError(
                "The workbook is protected by a password. Save a copy without one."
            ) from error
        with workbook:
            return [
                _read_sheet(workbook, metadata, details.get(metadata.name, SheetDetails()))
                for metadata in workbook.sheets_metadata
                if metadata.typ == python_calamine.SheetTypeEnum.WorkSheet
            ]


def _read_sheet(
    workbook: python_calamine.CalamineWorkbook,
    metadata: python_calamine.SheetMetadata,
    details: SheetDetails,
) -> Sheet:
    try:
        worksheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
        merged_ranges = worksheet.merged_cell_ranges
    except python_calamine.MergedCellsNotSupported:  # OpenDocument
        worksheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
        merged_ranges = []
    last_cells = [worksheet.end or (0, 0), *details.uncalculated_cells]
    row_count, column_count = (max(indices) + 1 for indices in zip(*last_cells, strict=True))
    limits.check_size(row_count, column_count, limits.MAX_SHEET_CELLS)
    grid = np.full((row_count, column_count), "", dtype=object)
    rows: Sequence[Sequence[object]] = worksheet.to_python(
        skip_empty_area=False, preserve_errors=True
    )
    for index, row in enumerate(rows):
        if python_calamine.CellError in set(map(type, row)):
            row = [c.value if isinstance(c, python_calamine.CellError) else c for c in row]
        grid[index, : len(row)] = row

    for cell_index in details.uncalculated_cells:
        grid[cell_index] = UNCALCULATED_FORMULA
    for (row_index, column_index), (prefix, digit_count) in details.padded_cells.items():
        if row_index < row_count and column_index < column_count:
            text = format_cell(grid[row_index, column_index])
            if text.isdigit():
                grid[row_index, column_index] = prefix + text.zfill(digit_count)
    notes = []
    if filled_ranges := _fill_merged_cells(grid, merged_ranges):
        notes.append(
            f"On the sheet {metadata.name!r}, the value of the merged cells "
            f"{format_names(filled_ranges)} applies to each of their rows."
        )

    is_filled = grid != ""
    filled_rows = np.flatnonzero(is_filled.any(axis=1))
    cells = grid[np.ix_(filled_rows, np.flatnonzero(is_filled.any(axis=0)))]
    is_hidden = metadata.visible != python_calamine.SheetVisibleEnum.Visible
    return Sheet(
        metadata.name, pd.DataFrame(cells, filled_rows + 1, dtype=object), is_hidden, notes
    )


def _fill_merged_cells(
    grid: LabelArray, merged_ranges: list[tuple[CellIndex, CellIndex]]
) -> list[str]:
    """Copy the value of each range that spans rows down its first column; return those ranges."""
    filled_ranges = []
    for (top, left), (bottom, right) in merged_ranges:
        is_inside = top < grid.shape[0] and left < grid.shape[1]
        if bottom > top and is_inside and grid[top, left] != "":
            grid[top : bottom + 1, left] = grid[top, left]
            filled_ranges.append(xl_range(top, left, bottom, right))
    return filled_ranges


def find_sheet(sheets: list[Sheet], key: str | int, option_name: str) -> Sheet:
    """Return the sheet that a name, in any letter case, or a number from 1 denotes."""
    for sheet in sheets:
        if isinstance(key, str) and sheet.name.casefold() == key.casefold():
            return sheet
    if str(key).isdigit() and 1 <= int(key) <= len(sheets):
        return sheets[int(key) - 1]
    raise InvalidParameterError(
        f"{format_option(option_name)} is {key!r}, but the sheets, from 1, are "
        f"{format_names([sheet.name for sheet in sheets], 40)}."
    )


def make_sheet_table(sheet: Sheet, options: ReadOptions) -> CellTable:
    """Return the table below the titles of a sheet."""
    if sheet.cells.empty:
        raise FileFormatError(f"The sheet {sheet.name!r} is empty.")
    head_rows = format_head_rows(sheet.cells)
    header = find_header(head_rows, sheet.cells.index[: len(head_rows)].tolist(), options)
    is_filled = sheet.cells.iloc[header.start :].to_numpy() != ""
    indices = np.flatnonzero(is_filled.any(axis=0)).tolist()
    body = sheet.cells.iloc[header.body_start :, indices]

    def select_columns(row: list[str]) -> list[str]:
        return [row[index] for index in indices] if row else []

    names = None if header.names is None else select_columns(header.names)
    texts = [cell for cell in body.iloc[:5].to_numpy().ravel() if isinstance(cell, str)]
    table = make_memory_table(names, body, options.decimal or infer_decimal_mark(texts))
    table.title_row = select_columns(header.title_row)
    table.unit_row = select_columns(header.unit_row)
    table.cell_notes = sheet.notes
    table.notes += sheet.notes
    if header.start:
        row_number = sheet.cells.index[header.start]
        table.notes.append(f"The table starts at row {row_number}, below its titles.")
    return table
