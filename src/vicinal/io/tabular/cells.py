"""What a cell of a table means: a number, a missing value or text."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_option
from vicinal._core.labels import format_cell
from vicinal._core.types import FloatArray, LabelArray
from vicinal.exceptions import FileFormatError
from vicinal.io.options import ReadOptions, convert_to_list

# What a workbook's cell is read as if it has a formula, but no stored result.
UNCALCULATED_FORMULA = "#UNCALCULATED!"

_MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "#nan", "null"}
    | {"-", "--", "\u2013", "\u2014"}
)
_MINUS_SIGN = "\u2212"
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED_NUMBER = re.compile(
    r"[-+]?[1-9]\d{0,2}([.,'\u2019 \u00a0\u202f])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?"
)
# 1,234 is either 1.234 or 1234.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DIGIT_CODE = re.compile(r"0\d+|\d{16,}")
_CENSORED_VALUE = re.compile(r"([<>\u2264\u2265])=?\s*(.+)")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_REMARK = re.compile(r"(#\s|#[a-z]|//|[*>=-]{3}).*|(\S*[^\W\d_]\S*\s+){2}.*[^\W\d_].*", re.DOTALL)
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_CENSORED_FACTORS = frozendict(limit=1.0, half=0.5, zero=0.0)
_MAX_DECIMAL_SAMPLE = 1000


def is_number(text: str) -> bool:
    """Return whether the text is a number, with either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


def is_formatted_number(text: str) -> bool:
    """Return whether the text is a number, possibly with thousands separators."""
    return is_number(text) or _GROUPED_NUMBER.fullmatch(text) is not None


def is_missing(text: str) -> bool:
    """Return whether the text is one of the default markers of a missing value."""
    return text.casefold() in _MISSING_WORDS


def is_digit_code(text: str) -> bool:
    """Return whether a float would lose digits of the text: leading zeros, or more than 15."""
    return _DIGIT_CODE.fullmatch(text) is not None


def is_censored(text: str) -> bool:
    """Return whether the text is a bound, such as ``<0.1``."""
    match = _CENSORED_VALUE.fullmatch(text)
    return match is not None and is_number(match[2])


def is_spreadsheet_error(text: str) -> bool:
    """Return whether the text is an error value, such as ``#DIV/0!``."""
    return _SPREADSHEET_ERROR.fullmatch(text) is not None


def is_remark(text: str) -> bool:
    """Return whether the text is a comment, an end marker or a sentence, and hence no id."""
    return _REMARK.fullmatch(text) is not None


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not is_number(text) else text


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def normalize_cell(cell: object) -> str:
    """Return a cell as text in which strings that look equal are equal.

    Pasted text often has no-break spaces, zero-width characters or decomposed accents.
    """
    text = format_cell(cell)
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text.translate(_INVISIBLE_CHARACTERS))
    return re.sub(r"[^\S\t\n]", " ", text).strip()


def remove_digit_grouping(name: str, decimal: str | None) -> str:
    """Remove the thousands separator that a spreadsheet gave a wavelength: 1,100 or 1 100."""
    match = _GROUPED_NUMBER.fullmatch(name)
    if match and match.start(1) <= 2 and match[1] != (decimal or "."):
        return name.replace(match[1], "")
    return name


def infer_decimal_mark(texts: list[str]) -> str | None:
    """Return the mark that the cells prove to be decimal: 0,5 proves it, but 1,234 does not."""
    sample = texts[:: 1 + len(texts) // _MAX_DECIMAL_SAMPLE]
    unambiguous = "".join(
        text for text in sample if is_number(text) and not _AMBIGUOUS_NUMBER.fullmatch(text)
    )
    point_count = unambiguous.count(".")
    comma_count = unambiguous.count(",")
    if point_count == comma_count == 0:
        return None
    return "." if point_count >= comma_count else ","


def make_ambiguous_number_error(text: str) -> FileFormatError:
    """Return the error for a number such as 1,234 whose decimal mark is unknown."""
    return FileFormatError(
        f"{text!r} may have decimals or a thousands separator. "
        f"Name the decimal mark with {format_option('decimal')}."
    )


def parse_numbers(texts: list[str], file_decimal: str | None, options: ReadOptions) -> FloatArray:
    """Parse the cells of one column, with NaN for those that are no numbers.

    ``file_decimal`` is the decimal mark of the rest of the file, if that is known.
    """
    column_decimal = options.decimal or infer_decimal_mark(texts)
    numbers = {
        text: _parse_number(text, column_decimal, file_decimal or ".")
        for text in dict.fromkeys(texts)
    }
    return np.array([numbers[text] for text in texts], dtype=float)


def _parse_number(text: str, column_decimal: str | None, file_decimal: str) -> float:
    text = text.replace(_MINUS_SIGN, "-")
    if _AMBIGUOUS_NUMBER.fullmatch(text):
        mark = text[-4]
        if column_decimal is None and mark != file_decimal:
            raise make_ambiguous_number_error(text)
        if mark != (column_decimal or file_decimal):
            return float(text.replace(mark, ""))
    if is_number(text):
        return float(text.replace(",", "."))
    if match := _GROUPED_NUMBER.fullmatch(text):
        return float(text.replace(match[1], "").replace(",", "."))
    return np.nan


def parse_matrix(
    cells: pd.DataFrame | FloatArray, decimal: str | None, options: ReadOptions
) -> FloatArray:
    """Return cells as a C-contiguous matrix, with NaN for those that are no numbers."""
    if isinstance(cells, np.ndarray):
        return cells
    if all(dtype.kind in "iuf" for dtype in set(cells.dtypes)):
        return np.array(cells.to_numpy(dtype=float), order="C")
    objects = cells.to_numpy(dtype=object)
    if (values := _convert_plain_numbers(objects.ravel(), decimal)) is not None:
        return values.reshape(objects.shape)
    values = np.empty(objects.shape)
    for index, column in enumerate(objects.T):
        numbers = _convert_plain_numbers(column, decimal)
        if numbers is None:
            # A float is not rewritten as text, which would give it a decimal point.
            is_float = np.array([isinstance(cell, float) for cell in column], dtype=bool)
            numbers = np.where(is_float, column, np.nan).astype(float)
            texts = [format_cell(cell) for cell in column[~is_float]]
            numbers[~is_float] = parse_numbers(texts, decimal, options)
        values[:, index] = numbers
    return values


def _convert_plain_numbers(cells: LabelArray, decimal: str | None) -> FloatArray | None:
    """Convert all cells at once; return None if they are of mixed types or may group digits."""
    kind = pd.api.types.infer_dtype(cells, skipna=False)
    if kind in ("floating", "integer", "mixed-integer-float"):
        return cells.astype(float)
    if kind != "string":
        return None
    joined = "\n".join(cells).replace(_MINUS_SIGN, "-")
    other_mark = "." if decimal == "," else ","
    if other_mark in joined or not joined.isascii() or "'" in joined:
        return None
    texts = np.array(joined.replace(",", ".").split("\n"), dtype=object)
    if len(texts) != len(cells) or (" " in joined and re.search(r"\d \d", joined)):
        return None
    return pd.to_numeric(texts, errors="coerce").astype(float)


def infer_column_type(cells: pd.Series, decimal: str | None, options: ReadOptions) -> pd.Series:
    """Return a non-spectral column as numbers if each cell is one or is missing, else as text."""
    if cells.dtype.kind in "bmM" or (cells.dtype.kind in "iuf" and not options.missing):
        return cells
    user_words = {word.strip().casefold() for word in convert_to_list(options.missing)}
    texts = _blank_missing_cells(cells.tolist(), _MISSING_WORDS | user_words)
    texts, factors = _resolve_censored_values(texts, options.censored)
    values = parse_numbers(texts, decimal, options) * factors

    # A code such as -999 is missing however many decimals it was written with.
    missing_codes = [float(word.replace(",", ".")) for word in user_words if is_number(word)]
    is_absent = np.isin(values, missing_codes) | np.array([not text for text in texts], dtype=bool)
    values[is_absent] = np.nan
    if (np.isfinite(values) | is_absent).all() and not any(map(is_digit_code, texts)):
        is_integer = all(text.lstrip("-").isdigit() for text in texts) and (values % 1 == 0).all()
        return pd.Series(values.astype(np.int64) if is_integer else values, index=cells.index)

    # Numbers among text are rewritten, so that `Spectra.target` needs no decimal mark.
    for row in np.flatnonzero(np.isfinite(values)).tolist():
        if not texts[row].isdigit() or factors[row] != 1:
            texts[row] = format_cell(values[row])
    return pd.Series(texts, index=cells.index).mask(is_absent)


def _blank_missing_cells(cells: Iterable[object], missing_words: frozenset[str]) -> list[str]:
    texts = map(normalize_cell, cells)
    return ["" if text.casefold() in missing_words else text for text in texts]


def _resolve_censored_values(texts: list[str], policy: str | None) -> tuple[list[str], FloatArray]:
    """Replace each censored value by its limit, and return the factor that applies to it."""
    factors = np.ones(len(texts))
    if policy is None:
        return texts, factors
    resolved = list(texts)
    for row, text in enumerate(texts):
        if not is_censored(text):
            continue
        if policy == "missing":
            resolved[row] = ""
            continue
        resolved[row] = text.lstrip("<>\u2264\u2265= ")
        if text.startswith(("<", "\u2264")):
            factors[row] = _CENSORED_FACTORS[policy]
    return resolved, factors
