"""The role of each column of a table that has a spectrum in each row."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_option
from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import FileFormatError, InvalidParameterError
from vicinal.io.options import ReadOptions, convert_to_list
from vicinal.io.tabular.cells import is_missing, is_number, remove_digit_grouping
from vicinal.io.tabular.column_selection import ColumnSelector
from vicinal.io.tabular.columns import (
    Labels,
    find_all_wavelength_columns,
    find_spectral_columns,
    parse_labels,
)
from vicinal.io.tabular.id_column import find_id_column, is_row_counter
from vicinal.io.tabular.table import CellTable, NoSpectraError
from vicinal.io.units import parse_axis_unit, parse_signal, standardize_axis

_CORRUPT_WAVELENGTH = re.compile(r"\d{3}|#[A-Z]|(?i:inf(inity)?$)")
_TIMESTAMP = re.compile(r"\d{10,}")
_DIGITS_BY_LETTER = str.maketrans("OoIlSBZ", "0011582")


@dataclass(frozen=True)
class TableLayout:
    """Where the spectra, ids and other columns of a table are.

    Attributes
    ----------
    text_indices : list of int
        All columns that are not spectral. They are read as text.
    id_index : int or None
    meta_indices : list of int
    value_order : ndarray or None
        The positions, among the spectral columns, of those in ``columns``. None if they are all,
        in the order of the file.
    columns : Index
        Ascending wavelengths, or names.
    """

    text_indices: list[int]
    id_index: int | None
    meta_indices: list[int]
    value_order: IntArray | None
    columns: pd.Index
    axis_unit: str | None
    signal: str | None
    has_generated_ids: bool
    notes: list[str]


def detect_layout(table: CellTable, options: ReadOptions, axis_unit: str | None) -> TableLayout:
    """Assign the roles. ``axis_unit`` is the unit of wavelengths whose labels state none."""
    notes: list[str] = []
    names = [remove_digit_grouping(name, table.decimal) for name in table.names or []]
    names = names or [""] * table.column_count
    labels = parse_labels(names)
    selected = _select_spectral_columns(table, names, labels, options, notes)
    spectral = set(selected)
    if options.columns is not None or len(labels) > len(selected):
        # Other wavelengths are dropped, so that they do not become hundreds of meta columns.
        has_choice = options.columns is not None or _has_other_channels(labels, selected)
        spectral |= find_all_wavelength_columns(names, labels) if has_choice else set()
    text_indices = [index for index in range(table.column_count) if index not in spectral]

    id_index = find_id_column(table, text_indices, options)
    meta_indices = [
        index for index in text_indices if index != id_index and not is_row_counter(table, index)
    ]
    if id_index is None:
        notes.append("There is no id column, so the rows are numbered from 1.")
    elif names[id_index].casefold() != "id":
        notes.append(f"The ids come from column {names[id_index] or id_index + 1!r}.")

    columns, stated_unit, signal = _make_columns(table, names, labels, selected, options, notes)
    indices = np.array(selected)
    if columns.dtype.kind == "f":
        order = columns.argsort()
        axis, axis_unit = standardize_axis(columns.to_numpy()[order], stated_unit or axis_unit)
        columns = pd.Index(axis)
        indices = indices[order]
    if columns.has_duplicates:
        raise FileFormatError(
            f"The column {names[indices[columns.duplicated().argmax()]]!r} is there twice. Remove "
            f"one, or give the positions of the spectra with "
            f"{format_option('columns', '#first:#last')}."
        )
    if table.names and options.columns is None:
        for index in text_indices:
            _check_adjacent_column(table, names, labels, index, spectral)

    value_order = np.searchsorted(sorted(spectral), indices)
    is_identity = np.array_equal(value_order, np.arange(len(spectral)))
    return TableLayout(
        text_indices=text_indices,
        id_index=id_index,
        meta_indices=meta_indices,
        value_order=None if is_identity else value_order,
        columns=columns,
        axis_unit=axis_unit,
        signal=signal,
        has_generated_ids=id_index is None or is_row_counter(table, id_index),
        notes=notes,
    )


def parse_axis_option(text: str, point_count: int) -> FloatArray:
    """Return the wavelengths that "first:last" or "first:last:step" denotes."""
    parts = [part.strip() for part in str(text).split(":")]
    if len(parts) not in (2, 3) or not all(map(is_number, parts)) or parts[0] == parts[1]:
        raise InvalidParameterError(
            f"{format_option('axis')} is {text!r}; write it as first:last, like 1100:2498."
        )
    first, last, *step = (float(part.replace(",", ".")) for part in parts)
    if step and not np.isclose(abs(step[0]) * (point_count - 1), abs(last - first), rtol=1e-4):
        raise InvalidParameterError(
            f"{format_option('axis')} is {text!r}, but the spectra have {point_count} points. "
            f"If some columns are not spectra, use {format_option('columns')}."
        )
    return np.linspace(first, last, point_count).round(9)


def _select_spectral_columns(
    table: CellTable, names: list[str], labels: Labels, options: ReadOptions, notes: list[str]
) -> list[int]:
    if table.names is None:
        _check_headerless_table(table, options)
    if options.columns is not None:
        return ColumnSelector(names, labels, notes).select(convert_to_list(options.columns))
    if table.names is None:
        return _select_numeric_columns(table, options)
    if table.spectral_indices:
        return table.spectral_indices
    return find_spectral_columns(names, labels, notes, signal=options.signal)


def _has_other_channels(labels: Labels, selected: list[int]) -> bool:
    """Return whether the selected wavelengths occur again under another prefix."""
    wavelengths = {labels[index].value for index in selected if index in labels}
    repeat_count = sum(label.value in wavelengths for label in labels.values())
    return repeat_count >= 2 * len(selected)


def _is_numeric_column(table: CellTable, index: int) -> bool:
    cells = [row[index] for row in table.head_rows if index < len(row)]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _check_headerless_table(table: CellTable, options: ReadOptions) -> None:
    if not any(_is_numeric_column(table, index) for index in range(table.column_count)):
        raise NoSpectraError("No table of numbers was found.")
    if options.header is None and options.axis is None:
        raise FileFormatError(
            "There is no header with wavelengths. Give them with "
            f"{format_option('axis', '1100:2498')}, number the columns with "
            f"{format_option('header', 'none')}, or name the header's line with the same option."
        )


def _select_numeric_columns(table: CellTable, options: ReadOptions) -> list[int]:
    """Return the spectra of a table without a header; raise if ids or targets may be among them."""
    indices = [index for index in range(table.column_count) if _is_numeric_column(table, index)]
    first_number = indices[0] + 1
    if options.id_column == f"#{first_number}":
        return indices[1:]
    first_cells = table.get_head_column(indices[0])
    last_cells = table.get_head_column(indices[-1])
    has_integer_ids = all(map(str.isdigit, first_cells)) and set(first_cells) != {"0"}
    if has_integer_ids and not all(map(str.isdigit, last_cells)):
        raise FileFormatError(
            f"Column {first_number} holds whole numbers, which may be ids. Give the positions of "
            f"the spectra, as in {format_option('columns', f'#{first_number + 1}:')}."
        )
    if options.header is None and str(options.axis).count(":") == 1:
        # Integer limits with an irregular step suggest that some columns are reference values.
        axis = parse_axis_option(str(options.axis), len(indices)).round(6)
        if not (axis[[0, -1]] % 1).any() and (axis.round(2) != axis).any():
            raise FileFormatError(
                f"{len(indices)} columns hold numbers, which gives {format_option('axis')} a step "
                f"of {axis[1] - axis[0]:g}. Say which are spectra, as in "
                f"{format_option('columns', f'#{first_number}:')}."
            )
    return indices


def _make_columns(
    table: CellTable,
    names: list[str],
    labels: Labels,
    selected: list[int],
    options: ReadOptions,
    notes: list[str],
) -> tuple[pd.Index, str | None, str | None]:
    """Return the wavelengths or names of the ``selected`` columns, their unit and their signal."""
    selected_labels = [labels[index] for index in selected if index in labels]
    is_axis = len(selected_labels) == len(selected)
    is_axis = is_axis and len({label.prefix for label in selected_labels}) == 1
    numbers = np.array([label.value for label in selected_labels])
    if options.axis is not None:
        axis = parse_axis_option(options.axis, len(selected))
        if is_axis and numbers.min() in (0, 1):
            axis = axis[numbers.argsort().argsort()]  # X1, X10, X2 may be sorted as text
        return pd.Index(axis), None, None
    if table.names is None:
        notes.append("There are no wavelengths, so the columns are numbered from 1.")
        return pd.Index(np.arange(1.0, len(selected) + 1)), None, None
    if not is_axis:
        return pd.Index([names[index] for index in selected]), None, None

    prefix, _, unit = selected_labels[0]
    unit_text = "".join(table.unit_row[selected[0] : selected[0] + 1]).strip("[]() ")
    unit = unit or parse_axis_unit(prefix) or parse_axis_unit(unit_text)
    return pd.Index(numbers), unit, parse_signal(prefix) or parse_signal(unit_text)


def _check_adjacent_column(
    table: CellTable, names: list[str], labels: Labels, index: int, spectral: set[int]
) -> None:
    """Raise for a column of numbers next to the spectra whose wavelength is lost or mistyped."""
    sides = [side for side in (-1, 1) if index + side in spectral]
    if not sides or not _is_numeric_column(table, index):
        return
    if all(map(_TIMESTAMP.fullmatch, table.get_head_column(index))):
        return  # OceanView leaves this column unnamed
    name = names[index]
    is_lost = is_missing(name) or (_CORRUPT_WAVELENGTH.match(name) and index not in labels)
    is_mistyped = any(_is_mistyped(name, labels, index + side, index + 2 * side) for side in sides)
    if (index > 0 and is_lost) or is_mistyped:
        found = f"the name {name!r}" if name else "no name"
        raise FileFormatError(
            f"Column {index + 1} holds numbers, but has {found} in place of a wavelength. "
            f"Correct it, or name the spectra with {format_option('columns')}."
        )


def _is_mistyped(name: str, labels: Labels, near_index: int, far_index: int) -> bool:
    """Return whether a name is the next wavelength with look-alike letters or stray characters."""
    if near_index not in labels or far_index not in labels:
        return False
    expected = f"{2 * labels[near_index].value - labels[far_index].value:g}"
    text = name[len(labels[near_index].prefix) :] if len(name) > len(expected) else name
    if name == expected or len(expected) < 3:
        return False
    numbers = re.findall(r"[0-9]+(?:\.[0-9]+)?", unicodedata.normalize("NFKC", name))
    if float(expected) in map(float, numbers):
        return True
    if text.translate(_DIGITS_BY_LETTER).startswith(expected):
        return True
    is_substitution = len(text) == len(expected) and text[0].isdigit() and not is_number(text)
    if is_substitution:
        return sum(map(str.__ne__, text, expected, strict=True)) == 1
    return text[:1].isdigit() and re.sub(r"[^\d.]", "", text) == expected
