"""The separator, quoting and decimal mark of delimited text."""

import csv
from itertools import chain, islice

from vicinal._core.formatting import format_option
from vicinal.exceptions import FileFormatError, InvalidParameterError
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.cells import (
    infer_decimal_mark,
    is_formatted_number,
    is_number,
    make_ambiguous_number_error,
)
from vicinal.io.tabular.lines import Lines
from vicinal.io.tabular.table import Rows

# In the order of preference. Decimal commas also separate numbers, so the comma comes late.
SEPARATOR_NAMES = frozendict(
    {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
)

_SAMPLE_LINE_COUNT = 5
_SAMPLE_LINE_LENGTH = 4000
_MAX_LINES_PER_RECORD = 50
_END_OF_LINES = "\0"


def parse_separator_option(value: str) -> str:
    """Return the character that the ``separator`` option denotes."""
    separators = {name: mark for mark, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
    separator = separators.get(value, value)
    if (
        len(separator) != 1
        or not separator.isascii()
        or separator.isalnum()
        or separator in '"\n\r'
    ):
        raise InvalidParameterError(
            f"{format_option('separator')} is {value!r}; give one character, tab or space."
        )
    return separator


def detect_separator(lines: list[str], options: ReadOptions) -> str:
    """Return the separator that splits the most numbers out of the rows among ``lines``."""
    if options.separator is not None:
        return parse_separator_option(options.separator)
    # The longest of the later lines are rows and not titles.
    longest_lines = sorted(lines[len(lines) // 2 :], key=len, reverse=True)[:_SAMPLE_LINE_COUNT]
    sample = [
        line[:_SAMPLE_LINE_LENGTH]
        for line in longest_lines
        if 2 * len(line) > len(longest_lines[0])
    ]
    number_counts = {}
    for separator in SEPARATOR_NAMES:
        if 2 * sum(separator in line for line in sample) <= len(sample):
            continue
        rows = list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            is_counted = is_formatted_number if separator in "\t;|" else is_number
            number_counts[separator] = sum(is_counted(cell.strip()) for row in rows for cell in row)
    max_count = max(number_counts.values(), default=0)
    for separator, count in number_counts.items():
        is_decimal_comma = separator == "," and all(is_number(line.strip()) for line in sample)
        if (2 * count > max_count or not max_count) and not is_decimal_comma:
            return separator
    return ";"


def detect_decimal_mark(rows: Rows, separator: str, options: ReadOptions) -> str:
    """Return the decimal mark of the numbers in ``rows``; raise if a comma may group thousands."""
    if options.decimal:
        return options.decimal
    cells = [cell for row in rows[:20] for cell in row[:: 1 + len(row) // 100]]
    if mark := infer_decimal_mark(cells):
        return mark
    numbers = list(filter(is_number, cells))
    comma_numbers = [number for number in numbers if "," in number]
    if len(comma_numbers) <= sum("." in number for number in numbers):
        return "."
    if separator != ";":
        raise make_ambiguous_number_error(comma_numbers[0])
    return ","


def split_record(line_number: int, line: str, later_lines: Lines, separator: str) -> list[str]:
    """Return the cells of a line. A quoted cell may continue in ``later_lines``."""
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    if separator == " ":
        line = line.replace("\t", " ").strip()
    continuation = (text for _, text in islice(later_lines, _MAX_LINES_PER_RECORD))
    record_lines = (f"{text}\n" for text in chain([line], continuation, [_END_OF_LINES]))
    try:
        cells = next(csv.reader(record_lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise FileFormatError(f"Line {line_number} cannot be parsed: {error}.") from error
    if cells and _END_OF_LINES in cells[-1]:
        raise FileFormatError(f"Line {line_number} opens a quotation mark that is never closed.")
    return cells
