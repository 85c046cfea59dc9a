"""Tables whose wavelengths run down the rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from vicinal._core.axis import parse_column_label
from vicinal._core.labels import format_cell
from vicinal.io.block import SpectraBlock
from vicinal.io.options import ReadOptions, is_none_keyword
from vicinal.io.tabular.cells import parse_matrix
from vicinal.io.tabular.channels import ColumnRoles, assign_column_roles, make_column_headers
from vicinal.io.tabular.header import MIN_TYPICAL_WAVELENGTH, is_mostly_monotonic
from vicinal.io.tabular.points import iter_column_blocks
from vicinal.io.tabular.table import CellTable, make_memory_table

_TRANSPOSED_NOTE = "The wavelengths run down the rows."
# The roles of the columns of a wider table are judged by its first rows.
_MAX_NARROW_COLUMN_COUNT = 20
_SAMPLE_ROW_COUNT = 20


class VerticalTable:
    """A table with a spectrum in each column, which is read whole."""

    def __init__(self, table: CellTable, axis_index: int, options: ReadOptions) -> None:
        self._table = table
        self._options = options
        self._axis_index = axis_index
        self._label_cells, self._cells = table.read_all(list(range(axis_index + 1)))
        self._labels = [format_cell(cell) for cell in self._label_cells.iloc[:, axis_index]]
        parsed_labels = [parse_column_label(label) for label in self._labels]
        self._axis = np.array([label.value if label else np.nan for label in parsed_labels])

    def lacks_axis(self) -> bool:
        """Return whether the first column of a table without a header is a spectrum too."""
        options = self._options
        if self._table.names is not None or options.axis_unit == "um":
            return False
        if not (is_none_keyword(options.header) or options.axis):
            return False
        axis = self._axis[~np.isnan(self._axis)]
        return not (
            len(axis) and is_mostly_monotonic(axis) and np.median(axis) >= MIN_TYPICAL_WAVELENGTH
        )

    def assign_roles(self) -> ColumnRoles:
        """Find the spectra among the columns."""
        table = self._table
        rows = np.flatnonzero(~np.isnan(self._axis))
        if table.column_count > _MAX_NARROW_COLUMN_COUNT:
            rows = rows[:_SAMPLE_ROW_COUNT]
        headers = make_column_headers(
            table.column_count, table.names or [], table.unit_row, table.title_row
        )
        return assign_column_roles(headers, self._parse_rows(rows), self._axis_index, self._options)

    def has_single_axis(self, roles: ColumnRoles) -> bool:
        """Return whether all spectra are on the first axis, and can thus be transposed."""
        return all(
            column.axis_index == self._axis_index < column.value_index for column in roles.spectra
        )

    def iter_blocks(self, roles: ColumnRoles, stem: str) -> Iterator[SpectraBlock]:
        """Yield the spectra of a table with several axes."""
        roles.notes += self._table.notes
        values = self._parse_rows(np.arange(len(self._axis)))
        return iter_column_blocks(values, roles, stem, self._options)

    def transpose(self, roles: ColumnRoles, stem: str) -> CellTable:
        """Return the table with a spectrum in each row. Rows such as "protein" become columns."""
        positions = [column.value_index - self._axis_index - 1 for column in roles.spectra]
        cells = pd.DataFrame(self._cells.iloc[:, positions].to_numpy().T)
        names = self._labels
        ids = [column.sample_id or "" for column in roles.spectra]
        if ids == [""]:
            ids = [stem]
        if any(ids):
            names = ["id", *names]
            cells = pd.concat([pd.Series(ids), cells], axis=1)
        transposed = make_memory_table(names, cells, self._table.decimal)
        transposed.notes = [*self._table.notes, _TRANSPOSED_NOTE, *roles.notes]
        return transposed

    def transpose_matrix(self) -> CellTable:
        """Return the table with a spectrum in each row, for a table without an axis."""
        cells = pd.concat([self._label_cells, self._cells], axis=1)
        transposed = make_memory_table(None, pd.DataFrame(cells.to_numpy().T), self._table.decimal)
        transposed.notes = [*self._table.notes, _TRANSPOSED_NOTE]
        return transposed

    def _parse_rows(self, rows: np.ndarray) -> np.ndarray:
        values = np.full((len(rows), self._table.column_count), np.nan)
        values[:, self._axis_index] = self._axis[rows]
        values[:, self._axis_index + 1 :] = parse_matrix(
            self._cells.iloc[rows], self._table.decimal, self._options
        )
        return values
