"""Text exports of instruments: columns of numbers between a header and a footer of any form."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_option
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io import limits
from vicinal.io.block import SpectraBlock
from vicinal.io.options import ReadOptions, convert_to_list
from vicinal.io.tabular.cells import is_formatted_number, is_missing, is_number, parse_matrix
from vicinal.io.tabular.channels import (
    MAX_UNLABELLED_CHANNELS,
    ColumnHeader,
    assign_column_roles,
)
from vicinal.io.tabular.dialect import detect_decimal_mark, parse_separator_option
from vicinal.io.tabular.header import (
    ID_NAME,
    MIN_TYPICAL_WAVELENGTH,
    is_axis_name,
    trim_row,
)
from vicinal.io.tabular.lines import UNTERMINATED_NOTE, TextFile
from vicinal.io.tabular.points import iter_column_blocks
from vicinal.io.tabular.scan_header import ScanHeader, parse_scan_header
from vicinal.io.tabular.scan_labels import ScanDialect, find_column_headers
from vicinal.io.units import classify_channel

# A line of data starts with a number and a separator. Blank lines and comments do not end a run.
_DATA_LINE = (
    r'[ \t"]*+[-+.]{0,2}+[0-9][0-9.eE\x27\u00a0\u202f+-]*+'  # with any thousands separators
    r'(?:[,;|\t]|"?+ *+[,;|\t]|"?+ ++[-+.0-9"N#]).*+\n'
)
_RUN = re.compile(rf"^{_DATA_LINE}(?:{_DATA_LINE}|(?P<gap>[ \t,;]*+\n|#.*+\n))*+", re.MULTILINE)
_FIRST_NUMBER = re.compile(r'[ \t"]*([-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?)')
_SPACED_NUMBERS = re.compile(r"\d +[-+]?[.,]?\d")
_MIN_POINT_COUNT = 3
_MIN_UNLABELLED_POINT_COUNT = 5
_SAMPLE_ROW_COUNT = 4
_AXIS_SAMPLE_SIZE = 16
_MAX_GAP_LINE_COUNT = 3
_PADDING = ' \t,;"\0\x1a\ufeff'


@dataclass(frozen=True)
class _NumericBlock:
    """The longest run of data lines in a text, which ends with a line ending."""

    text: str
    start: int
    end: int
    has_gaps: bool
    other_runs: list[tuple[int, int]]

    def get_line_number(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def get_data(self) -> str:
        return self.text[self.start : self.end]

    def get_header_lines(self) -> list[str]:
        """Return the lines above the block, or above the data that a corrupt line cut off."""
        end = self.start
        for start, run_end in reversed(self.other_runs):
            is_adjacent = self.text.count("\n", run_end, end) <= _MAX_GAP_LINE_COUNT
            if run_end <= end and is_adjacent and self.text.count("\n", start, run_end) > 2:
                end = start
        return _split_filled_lines(self.text[:end])

    def get_footer_lines(self) -> list[str]:
        return _split_filled_lines(self.text[self.end :])


def read_scan_export(
    file: TextFile, stem: str, options: ReadOptions
) -> Iterator[SpectraBlock] | None:
    """Return the spectra of an export, or None if the file is to be read as a table."""
    if options.transpose is False or options.header is not None or options.axis is not None:
        return None
    export = _ScanExport.detect(file.first_block, options)
    if export is not None and not file.is_small:
        export = _ScanExport.detect(file.read(), options)
    return None if export is None else export.read(stem)


def _split_filled_lines(text: str) -> list[str]:
    return [line.replace("\0", "") for line in text.split("\n") if line.strip(_PADDING)]


def _find_numeric_block(text: str) -> _NumericBlock | None:
    runs = list(_RUN.finditer(text))
    if not runs:
        return None
    longest = max(runs, key=lambda run: text.count("\n", *run.span())) if runs[1:] else runs[0]
    other_spans = [run.span() for run in runs if run is not longest]
    return _NumericBlock(text, *longest.span(), longest["gap"] is not None, other_spans)


def _detect_separator(line: str) -> str:
    for separator in ";|":
        if separator in line:
            return separator
    if "\t" in line.strip() and not re.search(r",\s", line):
        # Tabs that indent or align the numbers do not mark empty cells.
        is_aligned = line.startswith("\t") or re.fullmatch(r"\s*\S+\t\t+\S+\s*", line)
        return " " if is_aligned else "\t"
    return " " if _SPACED_NUMBERS.search(line) else ","


@dataclass(frozen=True)
class _ScanExport:
    """A file whose numeric block has been located, and whose columns have been labelled."""

    block: _NumericBlock
    lines: list[str]
    dialect: ScanDialect
    headers: list[ColumnHeader]
    scan_header: ScanHeader
    is_terminated: bool
    options: ReadOptions

    @classmethod
    def detect(cls, text: str, options: ReadOptions) -> _ScanExport | None:
        """Return None unless the text may be columns of numbers along an axis."""
        text = text.lstrip("\ufeff").rstrip("\0\x1a")
        is_terminated = text.rstrip(" \t").endswith("\n")
        block = _find_numeric_block(text if is_terminated else text + "\n")
        if block is None:
            return None
        data = block.get_data()
        lines = data.split("\n")[:-1]
        if block.has_gaps:
            lines = [line for line in lines if line.strip(_PADDING) and not line.startswith("#")]
        if len(lines) < _MIN_POINT_COUNT:
            return None
        dialect = cls._detect_dialect(lines, options)
        if dialect is None:
            return None
        header_lines = block.get_header_lines()
        scan_header = parse_scan_header(header_lines)
        headers = find_column_headers(header_lines, scan_header, dialect)
        if headers is None:
            return None
        return cls(block, lines, dialect, headers, scan_header, is_terminated, options)

    @staticmethod
    def _detect_dialect(lines: list[str], options: ReadOptions) -> ScanDialect | None:
        sample = lines[:: 1 + len(lines) // _SAMPLE_ROW_COUNT]
        if options.separator is None:
            separator = _detect_separator(sample[len(sample) // 2])
        else:
            separator = parse_separator_option(options.separator)
        if separator == "," and re.search(r'"\d+,\d', sample[0]):
            return None  # quoted decimal commas need a CSV parser
        dialect = ScanDialect(separator, ".", 0)
        rows = [trim_row(dialect.split(line)) for line in sample]
        column_count = max(map(len, rows))
        text_count = sum(
            not (is_formatted_number(cell) or is_missing(cell)) for row in rows for cell in row
        )
        if column_count < 2 or text_count >= len(rows):
            return None
        decimal = options.decimal or "."
        if separator != "," and any("," in line for line in sample):
            rows = [dialect.split(line) for line in lines[:: 1 + len(lines) // 20]]
            decimal = detect_decimal_mark(rows, separator, options)
        return ScanDialect(separator, decimal, column_count)

    def read(self, stem: str) -> Iterator[SpectraBlock] | None:
        """Parse the numbers. Return None if they turn out to be a table of another layout."""
        axis_indices = [i for i, header in enumerate(self.headers) if is_axis_name(header.name)]
        axis_index = axis_indices[0] if axis_indices else 0
        if not axis_indices and not self._has_unlabelled_axis():
            return None
        limits.check_size(self.dialect.column_count, len(self.lines))
        values = self._parse_values()
        axis = values[:, axis_index]
        if self._is_long_table(axis, axis_index) or self._has_meta_rows():
            return None
        self._check_boundaries(values[:, 0])
        self._check_decimal_commas()

        roles = assign_column_roles(self.headers, values, axis_index, self.options)
        if len(roles.spectra) == 1:
            roles.signal = roles.signal or self.scan_header.signal
        roles.axis_unit = roles.axis_unit or self.scan_header.axis_unit
        if not self.is_terminated and not self.block.get_footer_lines():
            roles.notes.append(UNTERMINATED_NOTE)
        return iter_column_blocks(values, roles, stem, self.options)

    def _has_unlabelled_axis(self) -> bool:
        """Return whether the first column is an axis on the evidence of its values."""
        if len(self.lines) < _MIN_UNLABELLED_POINT_COUNT:
            return False
        sample = self.lines[:: 1 + len(self.lines) // _AXIS_SAMPLE_SIZE]
        cells = [self.dialect.split(line)[0] for line in [self.lines[1], *sample]]
        numbers = np.array([float(cell.replace(",", ".")) for cell in cells if is_number(cell)])
        if len(numbers) < _MIN_UNLABELLED_POINT_COUNT or not (np.abs(numbers) < 1e9).all():
            return False
        if abs(np.sign(np.diff(numbers[1:])).mean()) < 0.75:
            return False
        is_large = np.median(numbers) >= MIN_TYPICAL_WAVELENGTH
        has_unit_step = abs(numbers[0] - numbers[1]) == 1
        names = [header.name for header in self.headers]
        if any(names):
            # The first column could also hold ids, and the others reference values or predictors.
            selected = re.split("[,:]", ",".join(convert_to_list(self.options.columns)))
            if not set(filter(None, names)).isdisjoint(selected):
                return False
            if all(map(classify_channel, names[1:])):
                return True
            return bool(len(names) == 2 and is_large and not has_unit_step)
        if len(names) == 2:
            return bool(is_large or not has_unit_step or self.block.start)
        return bool(is_large and (self.block.start or len(names) <= 1 + MAX_UNLABELLED_CHANNELS))

    def _parse_values(self) -> FloatArray:
        """Return the numbers with each column contiguous."""
        dialect = self.dialect
        lines = self.lines
        data = self.block.get_data()
        if dialect.decimal == "," and "." in data:
            return self._parse_irregular_values()
        if dialect.decimal == ",":
            lines = [line.replace(",", ".") for line in lines]
        if lines[0].rstrip(" ").endswith(dialect.separator):
            lines = [line.rstrip(f" {dialect.separator}") for line in lines]
        delimiter = None if dialect.separator == " " else dialect.separator
        # For a few long columns, this takes a fraction of the time of pandas.read_csv.
        with suppress(ValueError):
            values = np.loadtxt(lines, delimiter=delimiter, comments=None, quotechar='"', ndmin=2)
            if values.shape == (len(lines), dialect.column_count):
                return np.asfortranarray(values)
        return self._parse_irregular_values()

    def _parse_irregular_values(self) -> FloatArray:
        """Parse lines that have empty cells, text or digit grouping, cell by cell."""
        dialect = self.dialect
        axis_count = sum(is_axis_name(header.name) for header in self.headers)
        rows = []
        for line in self.lines:
            cells = dialect.split(line)
            is_short = len(cells) < dialect.column_count and axis_count < 2
            if is_short or len(trim_row(cells)) > dialect.column_count:
                line_number = self.block.get_line_number(self.block.text.rfind(f"{line}\n"))
                is_last = line is self.lines[-1] and not self.is_terminated
                raise FileFormatError(
                    f"Line {line_number} has {len(trim_row(cells))} cells, but the other lines of "
                    f"data have {dialect.column_count}."
                    + (" The file is cut short." if is_short and is_last else "")
                )
            if not is_formatted_number(cells[0]):
                raise self._make_line_error(self.block.text.rfind(f"{line}\n"))
            rows.append((cells + [""] * dialect.column_count)[: dialect.column_count])
        return parse_matrix(pd.DataFrame(rows, dtype=object), dialect.decimal, self.options)

    def _is_long_table(self, axis: FloatArray, axis_index: int) -> bool:
        steps = np.diff(axis[np.isfinite(axis)])
        if not len(steps) or steps.min() > 0 or steps.max() < 0:
            leading_names = (header.name for header in self.headers[:axis_index])
            return any(map(ID_NAME.fullmatch, leading_names))
        is_labelled = is_axis_name(self.headers[axis_index].name)
        return is_labelled and 2 * len(np.unique(axis)) <= len(axis)

    def _has_meta_rows(self) -> bool:
        """Return whether a table of samples continues with rows such as "protein,12.1,11.8"."""
        footer_lines = self.block.get_footer_lines()
        sample_names = [header.name for header in self.headers[1:]]
        if not footer_lines or not all(sample_names) or any(map(classify_channel, sample_names)):
            return False
        name, *cells = trim_row(self.dialect.split(footer_lines[0]))
        is_name = name[:1].isalpha() and not name.endswith(":")
        return is_name and len(cells) == self.dialect.column_count - 1 and len(cells) > 1

    def _check_boundaries(self, first_column: FloatArray) -> None:
        """Raise if data continue beyond the block, so that no point is dropped unnoticed."""
        block = self.block
        step = float(np.abs(np.diff(first_column[:50])).max())
        for start, end in block.other_runs:
            line_count = block.text.count("\n", start, end)
            is_before = start < block.start
            gap_start, gap_end = (end, block.start) if is_before else (block.end, start)
            gap_line_count = block.text.count("\n", gap_start, gap_end)
            nearest_line = _split_filled_lines(block.text[start:end])[-1 if is_before else 0]
            edge = first_column[0 if is_before else -1]
            if gap_line_count <= _MAX_GAP_LINE_COUNT and self._continues(
                nearest_line, edge, 5 * step
            ):
                raise self._make_line_error(gap_start)
            if line_count >= max(10, len(self.lines) // 4):
                raise FileFormatError(
                    f"There are two separate blocks of numbers, at lines "
                    f"{block.get_line_number(min(start, block.start))} and "
                    f"{block.get_line_number(max(start, block.start))}. Save each in its own file."
                )
        self._check_adjacent_lines()
        declared_count = self.scan_header.point_count
        if declared_count is not None and len(self.lines) < declared_count:
            raise FileFormatError(
                f"The file is cut short: its header declares {declared_count} points, but it has "
                f"{len(self.lines)}."
            )

    def _check_decimal_commas(self) -> None:
        """Raise for lines such as 900,5,0,25, which may be two numbers with decimal commas."""
        is_settled = self.options.variable or self.options.transpose or self.headers[0].name
        is_split = self.dialect.separator == "," and self.dialect.column_count in (3, 4)
        if is_split and not is_settled and "." not in self.block.get_data():
            raise FileFormatError(
                f"In lines such as {self.lines[0][:40]!r}, commas may be both the separator and "
                "the decimal mark. If so, export the file with semicolons between cells; if not, "
                f"choose a column with {format_option('variable', '#2')}."
            )

    def _continues(self, line: str, edge: float, tolerance: float) -> bool:
        cells = trim_row(self.dialect.split(line))
        if len(cells) != self.dialect.column_count or not is_number(cells[0]):
            return False
        return abs(float(cells[0].replace(",", ".")) - edge) <= tolerance

    def _check_adjacent_lines(self) -> None:
        """Raise if the line above or below the block is a corrupt line of data."""
        block = self.block
        above_offset = block.text.rfind("\n", 0, max(0, block.start - 1)) + 1
        for offset in (above_offset, block.end):
            line = block.text[offset : block.text.find("\n", offset)]
            if offset == block.start or not line.strip(_PADDING):
                continue
            first_cell, *cells = trim_row(self.dialect.split(line))
            digit_count = sum(map(str.isdigit, first_cell))
            is_numeric = len(cells) == self.dialect.column_count - 1 and all(
                map(is_formatted_number, cells)
            )
            if is_numeric and (first_cell[:1].isdigit() or 2 * digit_count >= len(first_cell)):
                raise self._make_line_error(offset)
            if offset == block.end and not cells and _FIRST_NUMBER.fullmatch(line):
                is_last = len(block.get_footer_lines()) == 1 and not self.is_terminated
                raise self._make_line_error(offset, " The file is cut short." if is_last else "")

    def _make_line_error(self, offset: int, cause: str = "") -> FileFormatError:
        line = self.block.text[offset : self.block.text.find("\n", offset)]
        return FileFormatError(
            f"Line {self.block.get_line_number(offset)} ({line[:40]!r}) is among the data, but is "
            f"not {self.dialect.column_count} numbers.{cause}"
        )
