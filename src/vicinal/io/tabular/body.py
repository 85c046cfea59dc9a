"""The rows of delimited text, whose numbers pandas parses."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.cells import (
    is_missing,
    is_number,
    is_remark,
    parse_matrix,
    unescape_formula,
)
from vicinal.io.tabular.dialect import SEPARATOR_NAMES, split_record
from vicinal.io.tabular.lines import TextFile
from vicinal.io.tabular.table import Chunk

# The parser's buffers for so many cells fit the cache.
_CELLS_PER_CALL = 100_000
# The time to parse a number, in the multiply-adds of `run_parallel_chunks`.
_COST_PER_CELL = 50
_UNUSED_SEPARATOR = "\x1f"


class _Row(NamedTuple):
    """The text cells of a row, and its other cells. An item of ``numbers`` may be several cells."""

    texts: list[str]
    numbers: list[str]
    is_split: bool


def is_remark_row(cells: list[str]) -> bool:
    """Return whether a line is a comment or a footer, which may contain separators."""
    if cells and cells[0].startswith(("# ", "//")):
        return len(cells) < 10 or not is_number(cells[-1])
    return not any(map(is_number, cells)) and len(cells) <= 2 and is_remark(" ".join(cells))


@dataclass
class DelimitedBody:
    """The rows from ``first_line_number`` on, which is None if there are none."""

    text: TextFile
    separator: str
    decimal: str
    column_count: int
    first_line_number: int | None
    header_lines: set[str]
    options: ReadOptions
    row_errors: list[str] = field(default_factory=list)

    @property
    def _terminator(self) -> str:
        """The character between the numbers that are passed to pandas."""
        return "\t" if self.separator in (" ", self.decimal) else self.separator

    def iter_chunks(self, text_indices: list[int], row_count: int) -> Iterator[Chunk]:
        """Yield the rows in chunks; see `CellTable`."""
        rows = self._iter_rows(text_indices)
        number_count = self.column_count - len(text_indices)
        while chunk := list(islice(rows, row_count)):
            texts = pd.DataFrame([row.texts for row in chunk], dtype=object)
            yield texts, self._parse_numbers(chunk, number_count)

    def describe_misfit(self, line_number: int, cells: list[str]) -> str | None:
        """Return why a record does not fit the columns, or None if it does."""
        column_count = self.column_count
        if len(cells) < column_count:
            is_truncated = line_number == self.text.unterminated_line_number
            cause = "The file is cut short." if is_truncated else "A value is missing."
        elif not "".join(cells[column_count:]).strip():
            return None
        elif self.separator == "," and len(cells) > column_count + 1:
            cause = "If commas are also the decimal mark, export it with semicolons between cells."
        else:
            separator_name = SEPARATOR_NAMES.get(self.separator, self.separator)
            cause = f"Put quotes around text that holds a {separator_name}."
        return (
            f"Line {line_number} (which starts with {''.join(cells[:1])[:30]!r}) has {len(cells)} "
            f"cells, but the table has {column_count} columns. {cause}"
        )

    def _iter_rows(self, text_indices: list[int]) -> Iterator[_Row]:
        """Check the cell count of each line, which reveals a shifted row, and split off text."""
        first_line_number = self.first_line_number
        if first_line_number is None:
            return
        separator = self.separator
        middle = self.column_count // 2
        leading_count = max((index + 1 for index in text_indices if index < middle), default=0)
        trailing_count = self.column_count - min(
            (index for index in text_indices if index >= middle), default=self.column_count
        )
        header_lines = tuple(self.header_lines)  # hashing a long line is slower than comparing it
        lines = dropwhile(lambda line: line[0] < first_line_number, self.text.iter_lines())
        for line_number, line in lines:
            if line in header_lines:  # concatenated files repeat the header
                continue
            if (plain_line := self._simplify(line)) is not None:
                *cells, remainder = plain_line.split(separator, leading_count)
                cells += remainder.rsplit(separator, trailing_count)
            else:
                cells = split_record(line_number, line, lines, separator)
                if not self._fit_cells(line_number, cells, text_indices):
                    continue
            joined_count = self.column_count - len(cells)
            texts = [
                cells.pop(index if index < middle else index - joined_count)
                for index in reversed(text_indices)
            ]
            texts = [unescape_formula(text.strip()) for text in reversed(texts)]
            yield _Row(texts, cells, is_split=not joined_count)

    def _simplify(self, line: str) -> str | None:
        """Return a line without redundant quotes and separators; None if it needs `csv`."""
        separator = self.separator
        if separator != self._terminator:
            return None
        if quoted_end := line.rfind('"') + 1:
            other = f"[^{re.escape(separator)}]"
            plain_cell = rf'(?<!{other})"([^"{re.escape(separator)}]*)"(?!{other})'
            line = re.sub(plain_cell, r"\1", line[: quoted_end + 1]) + line[quoted_end + 1 :]
            if '"' in line:
                return None
        surplus_count = line.count(separator) + 1 - self.column_count
        if surplus_count < 0 or not line.endswith(separator * surplus_count):
            return None
        return line[: len(line) - surplus_count]

    def _fit_cells(self, line_number: int, cells: list[str], text_indices: list[int]) -> bool:
        """Give ``cells`` the table's length, blanking a malformed row; False for a remark."""
        if error := self.describe_misfit(line_number, cells):
            if is_remark_row([cell.strip() for cell in cells]):
                self.text.notes.append(f"Line {line_number} was skipped as a remark.")
                return False
            self.row_errors.append(error)
            del cells[1 if 0 in text_indices else 0 :]  # at most the id is reliable
        cells[:] = (cells + [""] * self.column_count)[: self.column_count]
        return True

    def _parse_numbers(self, rows: list[_Row], column_count: int) -> FloatArray | pd.DataFrame:
        """Return a matrix, or a table that also has the text of the cells that are no numbers."""
        values = np.empty((len(rows), column_count))
        irregular_spans = []

        def parse_rows(span: slice) -> None:
            try:
                values[span] = self._read_column(rows[span]).reshape(values[span].shape)
            except ValueError:
                irregular_spans.append(span)

        if values.size > _CELLS_PER_CALL:
            row_cost = _COST_PER_CELL * column_count
            max_rows = max(1, _CELLS_PER_CALL // column_count)
            run_parallel_chunks(parse_rows, len(rows), row_cost, max_chunk_size=max_rows)
        elif values.size:
            parse_rows(slice(0, len(rows)))

        invalid_texts = {}
        for span in irregular_spans:
            cells = np.array([self._split_numbers(row) for row in rows[span]], dtype=object)
            values[span] = parse_matrix(
                pd.DataFrame(cells, dtype=object), self.decimal, self.options
            )
            for row, column in np.argwhere(np.isnan(values[span])).tolist():
                if not is_missing(cells[row, column].strip()):
                    invalid_texts[span.start + row, column] = cells[row, column]
        if not invalid_texts:
            return values
        table = values.astype(object)
        for cell_index, text in invalid_texts.items():
            table[cell_index] = text
        return pd.DataFrame(table, dtype=object)

    def _read_column(self, rows: list[_Row]) -> FloatArray:
        """Parse the numbers of all rows as one column; raise ValueError for any other cell.

        This takes half the time of parsing hundreds of columns, and gives the values row by row.
        """
        content = self._terminator.join([part for row in rows for part in row.numbers] + [""])
        column = pd.read_csv(
            io.BytesIO(content.encode()),
            header=None,
            sep=_UNUSED_SEPARATOR,
            lineterminator=self._terminator,
            decimal=self.decimal,
            dtype=float,
            na_filter=False,
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
            low_memory=False,
        )
        return column.to_numpy()

    def _split_numbers(self, row: _Row) -> list[str]:
        return (
            row.numbers if row.is_split else self.separator.join(row.numbers).split(self.separator)
        )
