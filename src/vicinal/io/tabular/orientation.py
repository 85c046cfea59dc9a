"""Detecting whether the wavelengths of a table run across its columns or down its rows."""

import re
from enum import Enum, auto

import numpy as np

from vicinal._core.axis import ColumnLabel, parse_column_label
from vicinal.exceptions import FileFormatError
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.cells import is_number
from vicinal.io.tabular.header import (
    ID_NAME,
    MIN_TYPICAL_WAVELENGTH,
    is_axis_name,
    is_evenly_spaced,
    is_mostly_monotonic,
)
from vicinal.io.tabular.table import CellTable

TRANSPOSE_OPTION = "--transpose (transpose=True in Python)"

_AXIS_PREFIX = re.compile(r"(|x|v|var|spc|spec\w*|nir|band|b|w|wl|wave\w*|abs\w*|refl\w*)[ _.]*")
_MIN_HEADERLESS_ROW_COUNT = 5


class _LabelKind(Enum):
    """What the labels along one side of a table are."""

    WAVELENGTHS = auto()
    RUNNING_NUMBERS = auto()  # wavelengths in steps of 1, or numeric ids
    OTHER = auto()


def find_axis_column(table: CellTable, options: ReadOptions) -> int | None:
    """Return the index of the column of wavelengths if they run down the rows, else None."""
    names = table.names
    if options.transpose is False or not table.head_rows or table.column_count < 2:
        return None
    # R and pandas write row numbers first, and instruments write pixel numbers.
    has_leading_counter = names is not None and len(names) > 2 and _is_counter_name(names[0])
    index = 1 if names and has_leading_counter and is_axis_name(names[1]) else 0
    if options.transpose:
        return index

    corner = names[index] if names else ""
    header_kind = _classify_labels(names[index + 1 :], 2)[0] if names else _LabelKind.OTHER
    if is_axis_name(corner) and header_kind is not _LabelKind.WAVELENGTHS:
        return index
    if options.columns and not is_axis_name(corner):
        return None
    return 0 if _is_first_column_axis(table, index, header_kind, options) else None


def _is_counter_name(name: str) -> bool:
    return name.casefold().strip("#. ") in ("", "pixel", "index", "chan", "channel", "point")


def _is_first_column_axis(
    table: CellTable, index: int, header_kind: _LabelKind, options: ReadOptions
) -> bool:
    """Weigh the labels in a column against those in the header; raise if both may be an axis."""
    cells = table.get_head_column(index)
    column_kind, prefix = _classify_labels(cells, 3)
    if column_kind is _LabelKind.OTHER:
        return False
    is_large = np.median([label.value for label in _parse_labels(cells)]) >= MIN_TYPICAL_WAVELENGTH
    if table.names is None:
        return bool(is_large and not options.axis and len(cells) >= _MIN_HEADERLESS_ROW_COUNT)

    corner = table.names[index]
    is_id_column = bool(ID_NAME.fullmatch(corner) or options.id_column)
    is_counter = column_kind is _LabelKind.RUNNING_NUMBERS
    if has_wavelength_names(table.names):
        if corner or is_id_column or is_counter:
            return False
    elif is_counter:
        if is_id_column or not (is_large or prefix):
            return False
        if header_kind is _LabelKind.OTHER and not corner:
            return True
    elif header_kind is _LabelKind.OTHER:
        return True
    elif header_kind is _LabelKind.RUNNING_NUMBERS:
        if not is_id_column and is_large and is_number(table.names[-1]):
            return True
        if corner and not is_large:
            return False
    raise FileFormatError(
        f"The first column ({cells[0]}, {cells[1]}, ...) may hold sample ids or wavelengths. Use "
        f"{TRANSPOSE_OPTION} if the wavelengths run down the rows, else --no-transpose "
        "(transpose=False)."
    )


def _parse_labels(cells: list[str]) -> list[ColumnLabel]:
    return [label for cell in cells if (label := parse_column_label(cell))]


def _classify_labels(cells: list[str], min_count: int) -> tuple[_LabelKind, str]:
    """Return what most of the cells are, and their common prefix."""
    min_count = max(min_count, (len(cells) + 1) // 2)
    labels = _parse_labels(cells)
    if len(labels) < min_count:
        return _LabelKind.OTHER, ""
    prefix, _, unit = labels[len(labels) // 2]
    values = np.array([label.value for label in labels if label.prefix == prefix])
    if len(values) < min_count:
        return _LabelKind.OTHER, ""
    if unit:
        return _LabelKind.WAVELENGTHS, ""
    if not _AXIS_PREFIX.fullmatch(prefix):
        return _LabelKind.OTHER, prefix
    if is_evenly_spaced(values):
        has_unit_step = np.median(np.abs(np.diff(values))) == 1
        return (_LabelKind.RUNNING_NUMBERS if has_unit_step else _LabelKind.WAVELENGTHS), prefix
    if is_mostly_monotonic(values) and np.median(values) >= MIN_TYPICAL_WAVELENGTH:
        return _LabelKind.RUNNING_NUMBERS, prefix
    return _LabelKind.OTHER, prefix


def has_wavelength_names(names: list[str]) -> bool:
    """Return whether most numbered names are large enough for wavelengths and are no sample ids."""
    labels = _parse_labels(names)
    large_labels = [
        label for label in labels if label.value >= MIN_TYPICAL_WAVELENGTH or label.unit
    ]
    if len(large_labels) < 2 or len(large_labels) <= len(labels) / 2:
        return False
    if _AXIS_PREFIX.fullmatch(large_labels[len(large_labels) // 2].prefix):
        return True
    values = np.array([label.value for label in large_labels])
    return is_evenly_spaced(values) and bool(np.median(np.abs(np.diff(values))) != 1)
