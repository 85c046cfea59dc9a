"""A table of cells: the common form of all tabular formats."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_names
from vicinal._core.labels import format_cell
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io import limits
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.cells import infer_column_type, normalize_cell
from vicinal.io.units import parse_axis_unit

type Rows = list[list[str]]
# Consecutive rows: the text columns, and the others as cells or as an array that the receiver owns.
type Chunk = tuple[pd.DataFrame, pd.DataFrame | FloatArray]

HEAD_ROW_COUNT = 100
_MIN_HEAD_ROW_COUNT = 8
_MAX_HEAD_CELLS = 50_000


class NoSpectraError(FileFormatError):
    """A file or sheet is intact but holds no spectra, like a table of reference values."""


@dataclass
class CellTable:
    """A table without its title rows. Columns are addressed by index.

    Attributes
    ----------
    names : list of str or None
        None if there is no header.
    column_count : int
    head_rows : list of list of str
        The first rows below the header, from which the layout is detected.
    iter_chunks : callable
        Takes the indices of the columns to leave as text and a row count, and yields all rows in
        chunks of that size.
    decimal : str or None
        The decimal mark of numbers that are stored as text.
    notes, cell_notes : list of str
        The latter concern values, and so are also given for a table of reference values.
    spectral_indices : list of int or None
        The columns of the spectra, if the format states them.
    is_header_optional : bool
        Whether a table without names is normal for the format, as for a NumPy array.
    title_row, unit_row : list of str
        The row directly above the header, and a row of units below it. Either may be empty.
    row_errors : list of str
        `iter_chunks` appends the reason for each malformed row, and yields that row blank.
    """

    names: list[str] | None
    column_count: int
    head_rows: Rows
    iter_chunks: Callable[[list[int], int], Iterator[Chunk]]
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    spectral_indices: list[int] | None = None
    is_header_optional: bool = False
    title_row: list[str] = field(default_factory=list)
    unit_row: list[str] = field(default_factory=list)
    row_errors: list[str] = field(default_factory=list)
    cell_notes: list[str] = field(default_factory=list)

    def get_head_column(self, index: int) -> list[str]:
        """Return the cells of one column in `head_rows`."""
        return [row[index] if index < len(row) else "" for row in self.head_rows]

    def read_all(self, text_indices: list[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return all rows as the columns at ``text_indices`` and the other columns."""
        chunk_size = max(1, limits.BLOCK_CELLS // self.column_count)
        text_chunks = []
        other_chunks = []
        row_count = 0
        for texts, others in self.iter_chunks(text_indices, chunk_size):
            if self.row_errors:
                raise FileFormatError(self.row_errors[0])
            row_count += len(texts)
            limits.check_size(row_count, self.column_count)
            text_chunks.append(texts)
            other_chunks.append(pd.DataFrame(others))
        if not row_count:
            raise FileFormatError("The table has a header, but no rows.")
        return pd.concat(text_chunks, ignore_index=True), pd.concat(other_chunks, ignore_index=True)


def split_columns(cells: pd.DataFrame, text_indices: list[int]) -> Chunk:
    """Return the columns at ``text_indices``, and the others."""
    other_indices = np.delete(np.arange(cells.shape[1]), text_indices)
    return cells.iloc[:, text_indices], cells.iloc[:, other_indices]


def format_head_rows(cells: pd.DataFrame) -> Rows:
    """Return the first rows as text."""
    row_count = min(HEAD_ROW_COUNT, _MAX_HEAD_CELLS // max(1, cells.shape[1]))
    rows = cells.iloc[: max(_MIN_HEAD_ROW_COUNT, row_count)].to_numpy(dtype=object).tolist()
    return [[format_cell(cell) for cell in row] for row in rows]


def make_memory_table(
    names: list[str] | None, cells: pd.DataFrame, decimal: str | None = None
) -> CellTable:
    """Return a table of cells that are already in memory."""
    cells = cells.set_axis(range(cells.shape[1]), axis=1).reset_index(drop=True)

    def iter_chunks(text_indices: list[int], row_count: int) -> Iterator[Chunk]:
        for start in range(0, len(cells), row_count):
            yield split_columns(cells.iloc[start : start + row_count], text_indices)

    return CellTable(names, cells.shape[1], format_head_rows(cells), iter_chunks, decimal)


def make_dataframe_table(frame: pd.DataFrame) -> CellTable:
    """Return a DataFrame as a table. Its index becomes a column, unless it is the default one."""
    names = [format_cell(name) for name in frame.columns]
    index = frame.index
    if index.nlevels == 1 and index.name is None and index.equals(pd.RangeIndex(len(index))):
        return make_memory_table(names, frame)

    index_names = [format_cell(name) for name in index.names]
    if index.nlevels == 1 and index.inferred_type == "string":
        index_names = [choose_index_name(index_names[0], names)]
    cells = pd.concat([index.to_frame(index=False), frame.reset_index(drop=True)], axis=1)
    return make_memory_table(index_names + names, cells)


def choose_index_name(index_name: str, column_names: list[str]) -> str:
    """Return "id" for a named index, unless a column has that name or the index is an axis."""
    has_id_column = any(name.casefold() == "id" for name in [index_name, *column_names])
    if not index_name or has_id_column or parse_axis_unit(index_name):
        return index_name
    return "id"


def make_meta_columns(
    table: CellTable, cells: pd.DataFrame, indices: list[int], options: ReadOptions
) -> dict[str, pd.Series]:
    """Name and type ``cells``, which are the columns of ``table`` at ``indices``.

    A column without a name or any value is dropped.
    """
    names = [normalize_cell(name) for name in table.names or []] or [""] * table.column_count
    name_counts = Counter([*(names[index] for index in indices), "id", ""])
    columns = {}
    for position, index in enumerate(indices):
        name = names[index]
        unique_name = name if name_counts[name] == 1 else f"{name} #{index + 1}".strip()
        try:
            column = infer_column_type(cells.iloc[:, position], table.decimal, options)
        except FileFormatError as error:
            raise FileFormatError(f"In column {format_names([unique_name])}, {error}") from None
        if name or column.notna().any():
            columns[unique_name] = column
    return columns
