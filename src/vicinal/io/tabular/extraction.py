"""From a table of cells, whatever file it came from, to blocks of spectra."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_names, format_option
from vicinal._core.labels import format_cell
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io import limits
from vicinal.io.block import SpectraBlock, describe_invalid_value, make_row_numbers
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.background_rows import drop_background_rows
from vicinal.io.tabular.cells import is_missing, is_remark, normalize_cell, parse_matrix
from vicinal.io.tabular.layout import TableLayout, detect_layout
from vicinal.io.tabular.long_table import read_long_table
from vicinal.io.tabular.orientation import find_axis_column
from vicinal.io.tabular.summary_rows import SummaryRowDetector
from vicinal.io.tabular.table import CellTable, make_meta_columns
from vicinal.io.tabular.transposition import VerticalTable

# A table that is read whole is parsed in larger chunks, since each has a cost per column.
_WHOLE_TABLE_CHUNK_FACTOR = 4
_MAX_ERRORS_PER_CHUNK = 10


def iter_table_blocks(
    table: CellTable, options: ReadOptions, block_size: int | None, stem: str = ""
) -> Iterator[SpectraBlock]:
    """Yield the spectra of a table of any layout.

    A table with a spectrum in each row gives blocks of at most ``block_size`` rows, or a single
    block if that is None. ``stem`` is the id of a single spectrum that has none.
    """
    limits.check_size(1, table.column_count)
    if table.names is None and table.is_header_optional:
        options = replace(options, header="none")
    if table.spectral_indices:
        return _iter_row_blocks(table, options, block_size)
    if (blocks := read_long_table(table, options)) is not None:
        return blocks
    axis_index = find_axis_column(table, options)
    if axis_index is None:
        return drop_background_rows(_iter_row_blocks(table, options, block_size), stem, options)

    vertical_table = VerticalTable(table, axis_index, options)
    options = replace(options, id_column=None)
    if vertical_table.lacks_axis():
        return _iter_row_blocks(vertical_table.transpose_matrix(), options, block_size)
    roles = vertical_table.assign_roles()
    if not vertical_table.has_single_axis(roles):
        return vertical_table.iter_blocks(roles, stem)
    transposed = vertical_table.transpose(roles, stem)
    return _iter_row_blocks(transposed, options, block_size, roles.axis_unit, roles.signal)


def _iter_row_blocks(
    table: CellTable,
    options: ReadOptions,
    block_size: int | None,
    axis_unit: str | None = None,
    signal: str | None = None,
) -> Iterator[SpectraBlock]:
    layout = detect_layout(table, options, axis_unit)
    reader = _RowReader(table, replace(layout, signal=signal or layout.signal), options)
    if block_size is None:
        chunk_size = _WHOLE_TABLE_CHUNK_FACTOR * limits.BLOCK_CELLS // table.column_count
    else:
        chunk_size = min(block_size, limits.BLOCK_CELLS // table.column_count)
    for texts, cells in table.iter_chunks(layout.text_indices, max(1, chunk_size)):
        reader.append(texts, cells)
        if block_size is None:
            limits.check_size(reader.row_count, table.column_count)
        elif reader.has_pending_rows():
            yield reader.flush()
    if not reader.row_count:
        raise FileFormatError("The table has a header, but no rows.")
    if reader.has_pending_rows():
        yield reader.flush()


class _RowReader:
    """Converts the chunks of a table to ids and values, and collects them into blocks."""

    def __init__(self, table: CellTable, layout: TableLayout, options: ReadOptions) -> None:
        self.row_count = 0
        self._table = table
        self._layout = layout
        self._options = options
        self._summary_detector = SummaryRowDetector()
        self._notes: list[str] = []
        self._errors: list[str] = []
        self._ids: list[str] = []
        self._values: list[FloatArray] = []
        self._meta_cells: list[pd.DataFrame] = []

    def append(self, texts: pd.DataFrame, cells: pd.DataFrame | FloatArray) -> None:
        """Add the next chunk of the table."""
        layout = self._layout
        self._errors += self._table.row_errors
        self._table.row_errors.clear()
        texts = texts.set_axis(layout.text_indices, axis=1)
        values = parse_matrix(cells, self._table.decimal, self._options)
        if layout.value_order is not None:
            values = values.take(layout.value_order, axis=1)
        is_valid = np.isfinite(values).all(axis=1)
        if not is_valid.all():
            is_kept = ~self._find_remark_rows(texts, values)
            texts = texts[is_kept]
            values = values[is_kept]
            is_valid = is_valid[is_kept]
            cells = pd.DataFrame(cells)[is_kept]

        ids = self._make_ids(texts)
        for row in np.flatnonzero(~is_valid)[:_MAX_ERRORS_PER_CHUNK].tolist():
            row_cells = pd.DataFrame(cells).iloc[row]
            self._errors.append(self._describe_invalid_row(ids[row], values[row], row_cells))
        self._summary_detector.check(ids, values[:, 0])
        self.row_count += len(ids)
        self._ids += ids
        self._values.append(values)
        self._meta_cells.append(texts[layout.meta_indices])

    def has_pending_rows(self) -> bool:
        """Return whether rows were appended since the last `flush`."""
        return bool(self._ids)

    def flush(self) -> SpectraBlock:
        """Return the pending rows as a block."""
        layout = self._layout
        meta_cells = pd.concat(self._meta_cells, ignore_index=True)
        meta = make_meta_columns(self._table, meta_cells, layout.meta_indices, self._options)
        block = SpectraBlock(
            values=np.concatenate(self._values) if len(self._values) > 1 else self._values[0],
            columns=layout.columns,
            ids=self._ids,
            meta={name: column.array for name, column in meta.items()},
            axis_unit=layout.axis_unit,
            signal=layout.signal,
            notes=[*self._table.notes, *layout.notes, *self._notes],
            has_generated_ids=layout.has_generated_ids,
            has_id_column=layout.id_index is not None,
            row_errors=self._errors,
        )
        self._notes = []
        self._errors = []
        self._ids = []
        self._values = []
        self._meta_cells = []
        return block

    def _find_remark_rows(self, texts: pd.DataFrame, values: FloatArray) -> np.ndarray:
        """Mark the rows that hold nothing but one comment, such as a footer."""
        is_remark_row = np.zeros(len(values), dtype=bool)
        for row in np.flatnonzero(np.isnan(values).all(axis=1)).tolist():
            filled = [text for text in map(format_cell, texts.iloc[row]) if text]
            if len(filled) == 1 and is_remark(filled[0]) and not self._errors:
                is_remark_row[row] = True
                self._notes.append(f"The row {format_names(filled)} was skipped as a remark.")
        return is_remark_row

    def _make_ids(self, texts: pd.DataFrame) -> list[str]:
        if self._layout.id_index is None:
            return make_row_numbers(self.row_count, len(texts))
        ids = [normalize_cell(cell) for cell in texts[self._layout.id_index].tolist()]
        if "" not in ids:
            return ids
        self._errors.append(
            f"Sample number {self.row_count + ids.index('') + 1} has no id. Fill it in, or number "
            f"the rows with {format_option('id_column', 'none')}."
        )
        numbers = make_row_numbers(self.row_count, len(ids))
        return [
            sample_id or f"row {number}" for sample_id, number in zip(ids, numbers, strict=True)
        ]

    def _describe_invalid_row(self, sample_id: str, values: FloatArray, cells: pd.Series) -> str:
        position = int(np.isfinite(values).argmin())
        order = self._layout.value_order
        text = format_cell(cells.iloc[position if order is None else order[position]])
        problem = "missing" if is_missing(text) else f"{text[:40]!r}, which is not a number"
        return describe_invalid_value(sample_id, self._layout.columns[position], problem)
