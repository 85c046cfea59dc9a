"""Long tables, which have a row for each wavelength of each spectrum."""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from vicinal._core.axis import parse_column_label
from vicinal._core.formatting import format_names, format_option
from vicinal._core.labels import format_cell
from vicinal._core.types import IntArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock, describe_invalid_value, make_block, make_row_numbers
from vicinal.io.options import ReadOptions, is_none_keyword
from vicinal.io.tabular.cells import is_missing, is_number, normalize_cell, parse_matrix
from vicinal.io.tabular.channels import choose_value_column, make_column_headers
from vicinal.io.tabular.column_selection import select_wavelengths
from vicinal.io.tabular.header import is_axis_name
from vicinal.io.tabular.id_column import find_id_column
from vicinal.io.tabular.orientation import has_wavelength_names
from vicinal.io.tabular.table import CellTable, make_meta_columns
from vicinal.io.units import Channel, classify_channel, parse_axis_unit

_MAX_COLUMN_COUNT = 50
# The names that melt() and pivot_longer() give to the column of former column names.
_MELTED_AXIS_NAME = re.compile(r"variable|name|band|x", re.IGNORECASE)


def read_long_table(table: CellTable, options: ReadOptions) -> Iterator[SpectraBlock] | None:
    """Return the blocks of a long table, or None if the table has another layout."""
    axis_index = _find_axis_index(table)
    if axis_index is None or options.transpose is not None:
        return None
    long_table = _LongTable(table, axis_index, options)
    return long_table.iter_blocks() if long_table.is_long() else None


def _find_axis_index(table: CellTable) -> int | None:
    names = table.names
    if names is None or table.column_count > _MAX_COLUMN_COUNT or any(map(is_number, names)):
        return None
    if has_wavelength_names(names):  # a wide table may also give the laser's wavelength
        return None
    indices = [index for index, name in enumerate(names) if is_axis_name(name)]
    if not indices and "value" in map(str.casefold, names):
        indices = [index for index, name in enumerate(names) if _MELTED_AXIS_NAME.fullmatch(name)]
    if len(indices) == 1 and all(map(parse_column_label, table.get_head_column(indices[0]))):
        return indices[0]
    return None


class _LongTable:
    """A table with one column of wavelengths, which is read whole."""

    def __init__(self, table: CellTable, axis_index: int, options: ReadOptions) -> None:
        assert table.names is not None
        self._table = table
        self._names = table.names
        self._options = options
        self._axis_index = axis_index
        self._other_indices = [i for i in range(table.column_count) if i != axis_index]
        self._id_index = self._find_id_index()
        text_indices = [index for index in self._other_indices if self._is_text(index)]
        number_indices = [i for i in range(table.column_count) if i not in text_indices]
        texts, numbers = table.read_all(text_indices)
        self._cells = pd.concat(
            [texts.set_axis(text_indices, axis=1), numbers.set_axis(number_indices, axis=1)], axis=1
        )
        self._values = np.full((len(texts), table.column_count), np.nan)
        self._values[:, number_indices] = parse_matrix(numbers, table.decimal, options)
        self._axis = self._values[:, axis_index]
        if np.isnan(self._axis).any():  # former column names, such as X1100
            labels = map(parse_column_label, self._cells[axis_index].tolist())
            self._axis = np.array([label.value if label else np.nan for label in labels])

    def is_long(self) -> bool:
        """Return whether the wavelengths recur, or the rows name the one sample they belong to."""
        distinct_count = len(pd.unique(self._axis))
        if self._id_index is not None and 2 * self._cells[self._id_index].nunique() <= len(
            self._axis
        ):
            return True
        if 2 * distinct_count > len(self._axis):
            return False
        # In a single spectrum, coarse rounding repeats adjacent wavelengths.
        steps = np.diff(self._axis)
        is_monotonic = (steps >= 0).all() or (steps <= 0).all()
        return not is_monotonic or len(set(np.unique_counts(self._axis).counts)) == 1

    def iter_blocks(self) -> Iterator[SpectraBlock]:
        """Yield a block for each run of spectra that have the same wavelengths."""
        if np.isnan(self._axis).any():
            row = int(np.isnan(self._axis).argmax())
            raise FileFormatError(
                f"Row {row + 1} of the table has "
                f"{format_cell(self._cells[self._axis_index].iloc[row])!r} as its wavelength."
            )
        spectrum_codes = self._number_spectra()
        order = np.lexsort((self._axis, spectrum_codes))
        spectrum_rows: list[IntArray] = np.split(
            order, np.flatnonzero(np.diff(spectrum_codes[order])) + 1
        )
        value_index, signal, meta_indices = self._assign_columns(spectrum_codes)

        notes = [*self._table.notes, f"The values are in column {self._names[value_index]!r}."]
        unit_row = self._table.unit_row[self._axis_index : self._axis_index + 1]
        axis_unit = parse_axis_unit(" ".join([*unit_row, self._names[self._axis_index]]))
        first_rows = self._cells.iloc[[rows[0] for rows in spectrum_rows]]
        ids = self._make_ids(first_rows)
        meta = make_meta_columns(self._table, first_rows[meta_indices], meta_indices, self._options)
        self._check_complete(spectrum_rows, ids)
        start = 0
        for _, group in groupby(spectrum_rows, key=lambda rows: self._axis[rows].tobytes()):
            rows = np.array(list(group))
            span = slice(start, start + len(rows))
            start = span.stop
            values = self._values[rows, value_index]
            block = make_block(values, self._axis[rows[0]], ids[span], axis_unit, signal)
            block.meta = {name: column.array[span] for name, column in meta.items()}
            block.notes = list(notes)
            block.has_id_column = self._id_index is not None
            block.has_generated_ids = self._id_index is None
            yield select_wavelengths(block, self._options)

    def _find_id_index(self) -> int | None:
        options = self._options
        known_names = map(str.casefold, self._names)
        if str(options.id_column).casefold() in known_names or options.id_column is None:
            # "Sample" is also the name of a channel, whose values are no ids.
            candidates = [
                index
                for index in self._other_indices
                if options.id_column or not _has_fractions(self._table.get_head_column(index))
            ]
            index = find_id_column(self._table, candidates, options)
            if index is not None and self._names[index]:
                return index
        if is_none_keyword(options.id_column):
            return None
        return next((index for index in self._other_indices if self._has_words(index)), None)

    def _has_words(self, index: int) -> bool:
        cells = self._table.get_head_column(index)
        return 2 * sum(not is_number(cell) and not is_missing(cell) for cell in cells) > len(cells)

    def _is_text(self, index: int) -> bool:
        is_id = index == self._id_index and not classify_channel(self._names[index])
        return is_id or self._has_words(index)

    def _number_spectra(self) -> IntArray:
        """Return each row's spectrum. The n-th value of a sample's wavelength is its n-th scan."""
        keys = pd.DataFrame({"sample": 0, "wavelength": self._axis})
        if self._id_index is not None:
            keys["sample"] = pd.factorize(self._cells[self._id_index], use_na_sentinel=False)[0]
        # A column such as "replicate" or "x" separates scans too, if it divides the rows into
        # groups that each have all wavelengths.
        point_count = len(pd.unique(self._axis))
        for index in self._other_indices:
            if not keys.duplicated().any():
                break
            groups = keys.groupby(["sample", self._cells[index]], dropna=False, sort=False)
            if groups["wavelength"].nunique().min() == point_count:
                keys["sample"] = groups.ngroup()
        keys["scan"] = keys.groupby(["sample", "wavelength"]).cumcount()
        return keys.groupby(["sample", "scan"], sort=False).ngroup().to_numpy()

    def _assign_columns(self, spectrum_codes: IntArray) -> tuple[int, str | None, list[int]]:
        """Return the column of values, its signal, and the columns that describe a spectrum."""
        indices = [index for index in self._other_indices if index != self._id_index]
        distinct_counts = self._cells[indices].groupby(spectrum_codes).nunique().max()
        varying = [index for index in indices if distinct_counts[index] > 1]
        constant = [index for index in indices if index not in varying]
        for index in varying:
            if self._is_text(index):
                raise FileFormatError(
                    f"The column {self._names[index]!r} varies within a spectrum. If it holds the "
                    f"ids, use {format_option('id_column', self._names[index])}."
                )
        # An unnamed column that varies is the row counter of R or pandas.
        value_indices = [index for index in varying if self._names[index]]
        if not value_indices:
            raise FileFormatError(
                f"None of the columns {format_names(self._names)} varies with the wavelength."
            )
        self._check_no_channel_rows(constant)
        headers = make_column_headers(len(self._names), self._names, self._table.unit_row, [])
        value_index, signal = choose_value_column(
            headers, value_indices, self._values, self._options
        )
        return value_index, signal, constant

    def _check_no_channel_rows(self, indices: list[int]) -> None:
        """Raise if a column says that some rows are dark or reference scans of a sample."""
        for index in filter(self._is_text, indices):
            labels = [format_cell(cell) for cell in self._cells[index].unique()]
            channels = set(map(classify_channel, labels))
            if None not in channels and Channel.DARK in channels and len(channels) > 1:
                raise FileFormatError(
                    f"The column {self._names[index]!r} names the channels {format_names(labels)}. "
                    "Keep only the rows of one channel."
                )

    def _check_complete(self, spectrum_rows: list[IntArray], ids: list[str]) -> None:
        """Raise if the spectra share one grid, but one of them lacks a row."""
        grid = np.unique(self._axis)
        if self._options.resample or max(map(len, spectrum_rows)) < len(grid):
            return
        for sample_id, rows in zip(ids, spectrum_rows, strict=True):
            if len(rows) < len(grid):
                wavelength = np.setdiff1d(grid, self._axis[rows])[0]
                raise FileFormatError(
                    f"{describe_invalid_value(sample_id, wavelength, 'missing')} To interpolate "
                    f"it, use {format_option('resample')}."
                )

    def _make_ids(self, first_rows: pd.DataFrame) -> list[str]:
        if self._id_index is None:
            return make_row_numbers(0, len(first_rows))
        ids = [normalize_cell(cell) for cell in first_rows[self._id_index].tolist()]
        if "" in ids:
            raise FileFormatError(
                f"Some rows have no id in column {self._names[self._id_index]!r}."
            )
        return ids


def _has_fractions(cells: list[str]) -> bool:
    return any(is_number(cell) and not cell.isdigit() for cell in cells)
