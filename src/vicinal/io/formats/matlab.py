"""MATLAB files up to version 7, including PLS_Toolbox DataSet objects."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from vicinal._core.formatting import format_names
from vicinal._core.labels import format_cell
from vicinal._core.types import BoolArray, LabelArray
from vicinal.exceptions import FileFormatError
from vicinal.io.errors import translate_parser_errors
from vicinal.io.file_format import TableFormat
from vicinal.io.formats.variables import (
    Variable,
    format_axis_labels,
    format_texts,
    make_variables_table,
)
from vicinal.io.limits import MAX_CELLS
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.tabular.table import CellTable

type _Structure = Mapping[str, object]

_LOADER_SCRIPT = Path(__file__).with_name("matlab_process.py")
_MAX_DETAIL_LENGTH = 120
# The modes (dimensions) of a DataSet.
_ROWS = 0
_COLUMNS = 1


def read_matlab(source: Source, options: ReadOptions) -> CellTable:
    """Return the variables of a MAT-file as one table."""
    if source.head.startswith(b"MATLAB 7.3"):
        raise FileFormatError("MATLAB 7.3 files are not read. Save it with save(..., '-v7').")
    structure = _load_in_child_process(source.read_bytes())
    with translate_parser_errors("the MATLAB file"):
        variables = dict(_iter_variables(structure))
    opaque_names = [name for name, value in structure.items() if value is None]
    opaque_note = (
        "MATLAB tables, strings and class instances cannot be read; the file has "
        f"{format_names(opaque_names)}. Convert them with table2array, cellstr or struct."
    )
    if opaque_names and not variables:
        raise FileFormatError(opaque_note)
    table = make_variables_table(variables, options)
    if opaque_names:
        table.notes.append(opaque_note)
    return table


def _load_in_child_process(content: bytes) -> _Structure:
    command = [sys.executable, "-P", str(_LOADER_SCRIPT), str(MAX_CELLS)]
    process = subprocess.run(command, input=content, capture_output=True, check=False)
    if process.returncode:
        last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        detail = last_line[:_MAX_DETAIL_LENGTH] or "the parser crashed"
        if content.startswith(b"MATLAB"):
            raise FileFormatError(f"The MATLAB file is damaged or cut short ({detail}).")
        raise FileFormatError(
            f"It is not a binary MATLAB file ({detail}). If it was saved with -ascii, rename it to "
            ".txt."
        )
    # The pickle was written by our script; it is not content of the file.
    result = pickle.loads(process.stdout)
    if isinstance(result, int):
        raise FileFormatError(f"There are {result:,} cells, above the limit of {MAX_CELLS:,}.")
    return result


def _iter_variables(structure: _Structure, prefix: str = "") -> Iterator[tuple[str, Variable]]:
    """Yield the arrays of nested structures, named like ``outer.inner``."""
    for name, value in structure.items():
        if isinstance(value, np.ndarray):
            yield prefix + name, Variable(value)
        elif isinstance(value, dict) and _is_dataset(value):
            yield prefix + name, _convert_dataset(value)
        elif isinstance(value, dict):
            yield from _iter_variables(value, f"{prefix}{name}.")


def _is_dataset(structure: _Structure) -> bool:
    scales = structure.get("axisscale")
    has_cell_array = isinstance(scales, np.ndarray) and scales.dtype == object and scales.ndim > 1
    return has_cell_array and isinstance(structure.get("data"), np.ndarray)


def _convert_dataset(dataset: _Structure) -> Variable:
    values = np.asarray(dataset["data"])
    included_rows, included_columns = (
        _get_included_numbers(dataset, mode) for mode in (_ROWS, _COLUMNS)
    )
    if values.ndim == 1:
        # Loading squeezes a single row or column, so the other fields must show which it was.
        column_fields = [*_list_sets(dataset, "axisscale", _COLUMNS), ("", included_columns)]
        is_row = any(len(cells) > 1 for _, cells in column_fields)
        values = values.reshape((1, -1) if is_row else (-1, 1))
    if values.ndim != 2:
        return Variable(values)

    row_count, column_count = values.shape
    variable = Variable(
        values,
        column_labels=_get_column_labels(dataset, column_count),
        is_row_included=_make_mask(included_rows, row_count),
        is_column_included=_make_mask(included_columns, column_count),
    )
    for field_name in ("label", "class", "axisscale"):
        for number, (name, cells) in enumerate(_list_sets(dataset, field_name, _ROWS), 1):
            if len(cells) != row_count:
                continue
            if field_name == "label" and "id" not in variable.row_data:
                name = "id"
            elif not name or name in variable.row_data:
                name = field_name if number == 1 else f"{field_name}{number}"
            if field_name == "class":
                cells = _name_classes(dataset, number - 1, cells)
            variable.row_data[name] = format_texts(cells)
    return variable


def _list_sets(dataset: _Structure, field_name: str, mode: int) -> list[tuple[str, LabelArray]]:
    """Return the (name, values) of each set in a cell array of shape (modes, 2, sets)."""
    cells = dataset.get(field_name)
    if not isinstance(cells, np.ndarray) or cells.shape[1:2] != (2,) or len(cells) <= mode:
        return []
    sets = cells[mode].reshape(2, -1).T
    return [
        (name.strip() if isinstance(name, str) else "", np.ravel(values)) for values, name in sets
    ]


def _get_column_labels(dataset: _Structure, column_count: int) -> list[str] | None:
    for name, axis in _list_sets(dataset, "axisscale", _COLUMNS):
        if len(axis) == column_count:
            return format_axis_labels(axis, name)
    for _, labels in _list_sets(dataset, "label", _COLUMNS):
        if len(labels) == column_count:
            return format_texts(labels).tolist()
    return None


def _get_included_numbers(dataset: _Structure, mode: int) -> LabelArray:
    # Early versions of the object spell the field without its last letter.
    cells = dataset.get("include", dataset.get("includ"))
    if not isinstance(cells, np.ndarray) or cells.dtype != object or len(cells) <= mode:
        return np.empty(0)
    return np.ravel(cells.reshape(len(cells), -1)[mode, 0])


def _make_mask(numbers: LabelArray, count: int) -> BoolArray | None:
    return np.isin(np.arange(1, count + 1), numbers) if len(numbers) else None


def _name_classes(dataset: _Structure, set_index: int, codes: LabelArray) -> LabelArray:
    """Return the name of each row's class. Code 0 means that a row has no class."""
    names = {}
    lookups = dataset.get("classlookup")
    if isinstance(lookups, np.ndarray) and lookups.size:
        row_lookups = lookups.reshape(len(lookups), -1)[_ROWS]
        if set_index < len(row_lookups):
            names = dict(np.reshape(row_lookups[set_index], (-1, 2)).tolist())
    return np.array([format_cell(names.get(code, code)) if code else "" for code in codes.tolist()])


FORMAT = TableFormat(name="MATLAB", suffixes=(".mat",), read=read_matlab)
