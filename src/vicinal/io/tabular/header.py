"""Finding the header among the first rows of a table."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from statistics import median_high

import numpy as np

from vicinal._core.formatting import format_option
from vicinal._core.types import FloatArray
from vicinal.exceptions import InvalidParameterError
from vicinal.io.options import ReadOptions, is_none_keyword
from vicinal.io.tabular.cells import is_missing, is_number
from vicinal.io.tabular.table import Rows

ID_NAME = re.compile(
    r"id|(sample|specimen|spectrum|lab)[ _.-]*(id|name|no|nr|num|number|code|ref|#)\.?"
    r"|samples?|probe(n[ _.-]*(id|name|nr|nummer)\.?)?|[eé]chantillon|muestra|amostra"
    r"|(sample[ _.-]*)?(ids|names)|identifier|barcode|file[ _.-]*(name)?|name",
    re.IGNORECASE,
)
# Wavelengths and wavenumbers are above this value, and signals or running numbers mostly below.
MIN_TYPICAL_WAVELENGTH = 100

_AXIS_NAME = re.compile(
    r"[#(\[]?\s*(x[ _]?axis:\s*)?"
    r"(wave[ _.-]*(length|number)s?|wvl|wave?|wl|wn|lambda|λ|nm|[uµμ]m|cm\^?[-⁻][1¹]|1/cm"
    r"|nanomet(er|re)s?|raman[ _.-]*shift|wellen(länge|laenge|zahl)|longueur d.onde"
    r"|nombre d.onde|longitud de onda)"
    r"(?P<suffix>[^a-z0-9].*)?",
    re.IGNORECASE,
)
# The cells of a row of types, roles or units, as Orange, SCiO and Origin write under the header.
_ANNOTATION = re.compile(
    r"(u?int|float|dbl|double)(eger|\d*)|unicode|str(ing)?|text|chr|character|num(eric|ber)?"
    r"|real|bool(ean)?|factor|object|[cdstmiw]|continuous|discrete|time|date|class|meta|ignore"
    r"|weight|feature|units?|nm|[uµμ]m|cm\^?-1|1/cm|a\.?u\.?|abs\.?|absorbance|reflectance"
    r"|transmittance|counts|log\s*\(?1/[rt]\)?|%.{0,15}|[rt] ?%|\[.*\]|\(.*\)",
    re.IGNORECASE,
)
_MAX_ANNOTATION_ROWS = 3
# Titles fill fewer columns than this. The margin allows for rows that decimal commas have split.
_MIN_FILLED_FRACTION = 0.4
_MAX_DATA_ROWS_ABOVE_HEADER = 10


class _HeaderRank(IntEnum):
    """The strength of the evidence that a row is the header."""

    TEXT = 0
    ID_NAME = 1
    AXIS_NAME = 2
    WAVELENGTHS = 3


@dataclass(frozen=True)
class Header:
    """The rows above the body of a table.

    Attributes
    ----------
    start, body_start : int
        The indices of the first row below the titles, and of the first row of data.
    names : list of str or None
        None if the table has no header.
    title_row, unit_row : list of str
        As in `CellTable`.
    """

    start: int
    body_start: int
    names: list[str] | None = None
    title_row: list[str] = field(default_factory=list)
    unit_row: list[str] = field(default_factory=list)


@lru_cache(maxsize=1 << 14)
def is_axis_name(name: str) -> bool:
    """Return whether a name denotes a column of wavelengths, unlike ``nm_1100``."""
    match = _AXIS_NAME.fullmatch(name)
    return match is not None and not re.search(r"\d{3}", match["suffix"] or "")


def is_annotation_row(row: list[str]) -> bool:
    """Return whether a row holds types, roles or units."""
    if any(row) and not "".join(row).strip("-"):
        return True
    cells = [cell for cell in row if not is_missing(cell)]
    if any(map(is_number, cells)):
        return False
    return 2 * sum(_ANNOTATION.fullmatch(cell) is not None for cell in cells) > len(cells)


def trim_row(row: list[str]) -> list[str]:
    """Return a row without its trailing empty cells."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def is_evenly_spaced(values: FloatArray) -> bool:
    """Return whether 70 % of the steps are within a quarter of the median step."""
    steps = np.diff(values)
    if not len(steps):
        return False
    median_step = np.quantile(steps, 0.5, method="nearest")
    is_regular = np.abs(steps - median_step) <= 0.25 * abs(median_step)
    return bool(median_step != 0 and is_regular.mean() >= 0.7)


def is_mostly_monotonic(values: FloatArray) -> bool:
    """Return whether 90 % of the steps have the same sign."""
    return len(values) < 2 or bool(abs(np.sign(np.diff(values)).mean()) >= 0.8)


def is_axis_row(values: FloatArray, next_values: FloatArray) -> bool:
    """Return whether a row of numbers is an axis, and not a spectrum like the row below it."""
    if len(values) < 2:
        return False
    median = np.median(values)
    is_large = median >= MIN_TYPICAL_WAVELENGTH
    if is_large and (not len(next_values) or np.median(next_values) < median / 4):
        return True
    if len(values) >= 4 and is_evenly_spaced(values) and not is_evenly_spaced(next_values):
        is_uniform = np.ptp(np.diff(values)) < 0.05 * np.ptp(values) / len(values)
        return bool(is_uniform or is_large)
    return False


def find_header(rows: Rows, line_numbers: list[int], options: ReadOptions) -> Header:
    """Locate the header in ``rows``, which are on the given lines of the file."""
    if options.header is None or is_none_keyword(options.header):
        start, has_names = _detect_first_row(rows, allow_names=options.header is None)
    elif str(options.header).isdigit() and int(options.header) in line_numbers:
        start, has_names = line_numbers.index(int(options.header)), True
    else:
        raise InvalidParameterError(
            f"{format_option('header')} is {options.header!r}; give the number of a line among "
            f"the first {line_numbers[-1]} that is not empty, or 'none'."
        )
    if not has_names:
        return Header(start, start)

    annotation_count = _count_annotation_rows(rows, start)
    title_row = rows[start - 1] if start else []
    return Header(
        start,
        start + 1 + annotation_count,
        _complete_names(rows[start], title_row),
        title_row,
        rows[start + 1] if annotation_count else [],
    )


def _count_annotation_rows(rows: Rows, header_index: int) -> int:
    candidates = rows[header_index + 1 : header_index + 2 + _MAX_ANNOTATION_ROWS]
    for count, row in enumerate(candidates):
        if not is_annotation_row(row):
            # In a table without numbers, such cells may be class labels.
            return count if any(map(is_number, row)) else 0
    return 0


def _complete_names(names: list[str], title_row: list[str]) -> list[str]:
    """In a header of two rows, take the names to the left of the wavelengths from the upper row."""
    blank_count = next((index for index, name in enumerate(names) if name), 0)
    upper_names = title_row[:blank_count]
    if len(upper_names) < blank_count or not all(upper_names):
        return names
    if blank_count > 1 or any(map(ID_NAME.fullmatch, upper_names)):
        return upper_names + names[blank_count:]
    return names


def _detect_first_row(rows: Rows, *, allow_names: bool) -> tuple[int, bool]:
    """Return the index of the first row below the titles, and whether it is a header."""
    lengths = [len(trim_row(row)) for row in rows]
    width = max(median_high(lengths[len(lengths) // 2 :]), median_high(lengths[-3:]))
    if allow_names and (index := _find_axis_header(rows, lengths, width)) is not None:
        return index, True

    min_filled_count = min(width, max(2, _MIN_FILLED_FRACTION * width))
    scores: dict[int, tuple[bool, _HeaderRank, int]] = {}
    data_indices = []
    for index, row in enumerate(rows):
        next_row = rows[index + 1] if index + 1 < len(rows) else []
        if len(row) - row.count("") < min_filled_count:
            continue
        values = _parse_row(row)
        if _is_column_counter(values, next_row):
            continue
        rank = _rank_header(row, values, next_row) if allow_names else None
        if rank is not None:
            is_full = lengths[index] >= width - 1
            scores[index] = (is_full, rank, min(lengths[index], width))
            if is_full and rank is _HeaderRank.WAVELENGTHS:
                break
        elif len(values):
            data_indices.append(index)
            has_full_header = any(score[0] for score in scores.values())
            if has_full_header or len(data_indices) > _MAX_DATA_ROWS_ABOVE_HEADER:
                break

    if not scores:
        full_indices = [index for index in data_indices if lengths[index] >= width]
        return (full_indices or data_indices or [0])[0], False
    best_score = max(scores.values())
    best_indices = [index for index, score in scores.items() if score == best_score]
    named_indices = [
        index for index in best_indices if not any(map(is_missing, trim_row(rows[index])[1:]))
    ]
    # Only above a narrow table is a title likely to be as wide as the header.
    if data_indices and named_indices and width <= 2:
        return named_indices[-1], True
    return best_indices[0], True


def _find_axis_header(rows: Rows, lengths: list[int], width: int) -> int | None:
    """Find a row of labels that starts a column of wavelengths, below any "name, value" rows."""
    for index, row in enumerate(rows):
        if not row or not is_axis_name(row[0]) or lengths[index] < width:
            continue
        if any(map(is_number, row)):
            continue
        body_start = index + 1 + _count_annotation_rows(rows, index)
        if body_start < len(rows) and is_number(rows[body_start][0]):
            return index
    return None


def _parse_row(row: list[str]) -> FloatArray:
    values = np.array([float(cell.replace(",", ".")) for cell in filter(is_number, row)])
    return values[np.abs(values) < 1e100]  # differences of larger values may overflow


def _is_column_counter(values: FloatArray, next_row: list[str]) -> bool:
    """Return whether a row only numbers the columns, above the row of their wavelengths."""
    if len(values) < 10 or values[0] > 1 or (np.diff(values) != 1).any():
        return False
    axis = _parse_row(next_row)
    return is_evenly_spaced(axis) and bool(np.median(axis) >= MIN_TYPICAL_WAVELENGTH)


def _rank_header(row: list[str], values: FloatArray, next_row: list[str]) -> _HeaderRank | None:
    """Return None for a row of data. ``values`` are the numbers in ``row``."""
    if is_axis_name(row[0]) and len(values) != 1:
        return _HeaderRank.AXIS_NAME
    if len(values) > 1 and is_axis_row(values, _parse_row(next_row)):
        return _HeaderRank.WAVELENGTHS
    if any(ID_NAME.fullmatch(cell) for cell in row[:3]):
        return _HeaderRank.WAVELENGTHS if len(values) > 1 else _HeaderRank.ID_NAME
    if not len(values):
        return _HeaderRank.TEXT
    has_name_above_number = any(
        is_number(cell_below) and not is_number(cell) and not is_missing(cell)
        for cell, cell_below in zip(row, next_row, strict=False)
    )
    if has_name_above_number and is_mostly_monotonic(values) and is_evenly_spaced(values):
        return _HeaderRank.TEXT
    return None
