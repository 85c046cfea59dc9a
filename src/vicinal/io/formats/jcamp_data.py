"""Decoding the data tables of JCAMP-DX: plain numbers, and the SQZ, DIF and DUP compression."""

import math
import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io.limits import MAX_COLUMNS

# "?" is a missing value. The last alternative matches what is not a token, so that it is rejected.
_COMPRESSED_TOKEN = re.compile(r"[-+@%A-Za-s.0-9][.0-9]*|[^\s,;]")
_INVALID_PLAIN_CHARACTER = re.compile(r"[^-+.0-9eE?\s,;]")
# A sign also separates two numbers, unless it belongs to an exponent.
_PLAIN_REPLACEMENTS = (
    *((",", " "), (";", " "), ("?", " nan ")),
    *(("-", " -"), ("+", " +"), ("E", "e"), ("e -", "e-"), ("e +", "e+")),
)
_NON_SEPARATOR = re.compile(r"[^\s,;]")
# E and e alone do not show compression, since they also start an exponent.
_COMPRESSION_LETTER = re.compile(r"[@%A-DF-Za-df-s]")
_CHECK_VALUE_TOLERANCE = 1e-6


class _TokenType(Enum):
    VALUE = auto()
    DIFFERENCE = auto()
    REPEAT = auto()


# In a compressed table, one letter encodes a token's type, its sign and its first digit.
_LETTERS = frozendict(
    {
        letter: (token_type, f"{sign}{digit}")
        for token_type, sign, letters, first_digit in (
            (_TokenType.VALUE, "", "@ABCDEFGHI", 0),
            (_TokenType.VALUE, "-", "abcdefghi", 1),
            (_TokenType.DIFFERENCE, "", "%JKLMNOPQR", 0),
            (_TokenType.DIFFERENCE, "-", "jklmnopqr", 1),
            (_TokenType.REPEAT, "", "STUVWXYZs", 1),
        )
        for digit, letter in enumerate(letters, first_digit)
    }
)


class DecodedLines(NamedTuple):
    """The y values of an (X++(Y..Y)) table, and the first index and stated x of each line."""

    values: list[float]
    start_indices: list[int]
    start_positions: list[float]


def decode_numbers(table: str) -> FloatArray:
    """Return all numbers of an uncompressed table."""
    return np.array(_parse_plain_numbers(_separate_plain_numbers(table)))


def decode_lines(table: str, expected_count: int | None) -> DecodedLines:
    """Decode a table whose lines have one x value and then consecutive y values."""
    is_compressed = bool(_COMPRESSION_LETTER.search(table))
    if not is_compressed:
        table = _separate_plain_numbers(table)
    decoded = DecodedLines([], [], [])
    values = decoded.values
    has_check_value = False
    for line in filter(_NON_SEPARATOR.search, table.splitlines()):
        if is_compressed:
            max_count = min(expected_count or MAX_COLUMNS, MAX_COLUMNS) + 1 - len(values)
            (position, *row), ends_in_difference = _decode_compressed_line(line, max_count)
        else:
            position, *row = _parse_plain_numbers(line)
            ends_in_difference = False
        if not row:
            raise FileFormatError(f"The JCAMP-DX line {line[:20]!r} is damaged: it has no y value.")
        start_index = len(values)
        # After a line that ends in a difference, the next one repeats its last value.
        if has_check_value:
            start_index -= 1
            check_value = row.pop(0)
            # Some writers close a complete table with a line whose only value is 0.
            if not row and len(values) == expected_count and check_value == 0:
                continue
            if not math.isclose(check_value, values[-1], abs_tol=_CHECK_VALUE_TOLERANCE):
                raise FileFormatError(
                    f"The JCAMP-DX file is damaged: the line at x = {position:g} fails its check "
                    "value."
                )
        decoded.start_indices.append(start_index)
        decoded.start_positions.append(position)
        values += row
        has_check_value = ends_in_difference
    return decoded


def _separate_plain_numbers(table: str) -> str:
    """Return an uncompressed table with white space between all numbers."""
    if invalid := _INVALID_PLAIN_CHARACTER.search(table):
        raise _make_token_error(invalid[0])
    for old, new in _PLAIN_REPLACEMENTS:
        table = table.replace(old, new)
    return table


def _parse_plain_numbers(text: str) -> list[float]:
    try:
        return list(map(float, text.split()))
    except ValueError as error:
        raise FileFormatError(f"The JCAMP-DX table has a malformed number ({error}).") from None


@lru_cache(maxsize=1 << 14)
def _parse_token(token: str) -> tuple[_TokenType, float]:
    if token == "?":
        return _TokenType.VALUE, math.nan
    token_type, first_digit = _LETTERS.get(token[0], (_TokenType.VALUE, token[0]))
    try:
        return token_type, float(first_digit + token[1:])
    except ValueError:
        raise _make_token_error(token) from None


def _make_token_error(token: str) -> FileFormatError:
    return FileFormatError(f"The JCAMP-DX table contains {token!r}, which is not a number.")


def _decode_compressed_line(line: str, max_count: int) -> tuple[list[float], bool]:
    """Return x and the y values of a line, and whether the last one was a difference."""
    position_token, *tokens = _COMPRESSED_TOKEN.findall(line)
    if position_token[0] in _LETTERS:
        raise FileFormatError(f"The JCAMP-DX line {line[:20]!r} is damaged: it has no x value.")
    _, position = _parse_token(position_token)
    row: list[float] = []
    difference = None
    for token_type, number in map(_parse_token, tokens):
        if token_type is _TokenType.VALUE:
            row.append(number)
            difference = None
        elif not row:
            raise FileFormatError(f"The JCAMP-DX line {line[:20]!r} is damaged: it has no y value.")
        elif token_type is _TokenType.DIFFERENCE:
            row.append(row[-1] + number)
            difference = number
        elif len(row) + number - 1 > max_count:
            raise FileFormatError("The JCAMP-DX table has more points than ##NPOINTS or the limit.")
        else:
            row += [row[-1] + (difference or 0) * step for step in range(1, int(number))]
    return [position, *row], difference is not None
