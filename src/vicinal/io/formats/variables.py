"""Building one table from named arrays, as MATLAB, R and .npz files contain them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vicinal._core.axis import parse_wavelengths
from vicinal._core.formatting import format_names, format_option
from vicinal._core.labels import format_cell
from vicinal._core.types import BoolArray, LabelArray
from vicinal.exceptions import FileFormatError
from vicinal.io.limits import check_size
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.header import is_evenly_spaced
from vicinal.io.tabular.table import CellTable, make_dataframe_table, make_memory_table
from vicinal.io.units import parse_axis_unit

_AXIS_NAME = re.compile(r"wave|^w[lnv]|lambda|axis|^nm$|^bands?$", re.IGNORECASE)
# A matrix of reference values has fewer columns than this, and a matrix of spectra may have more.
_MAX_REFERENCE_COLUMNS = 30
# An unnamed vector that starts lower is taken for a counter or for reference values.
_MIN_WAVELENGTH = 100
_MIN_AXIS_LENGTH = 10
_MAX_LISTED_VARIABLES = 20


@dataclass(eq=False)
class Variable:
    """An array of a file, with what the file states about its rows and columns.

    Attributes
    ----------
    values : ndarray or DataFrame
        A DataFrame is a complete table, in which the spectra are found by their column names.
    column_labels : list of str or None
        The wavelengths as text, or the names of the columns.
    row_data : dict
        Labels and classes of the rows, by name. The name "" is for row names.
    is_row_included, is_column_included : ndarray of bool or None
    """

    values: LabelArray | pd.DataFrame
    column_labels: list[str] | None = None
    row_data: dict[str, LabelArray] = field(default_factory=dict)
    is_row_included: BoolArray | None = None
    is_column_included: BoolArray | None = None

    @property
    def is_numeric(self) -> bool:
        """Whether it is a table, or a vector or matrix of real numbers."""
        if isinstance(self.values, pd.DataFrame):
            return True
        return self.values.dtype.kind in "iuf" and self.values.ndim in (1, 2)

    @property
    def is_vector(self) -> bool:
        """Whether at most one dimension is longer than 1."""
        is_array = isinstance(self.values, np.ndarray)
        return is_array and self.values.size == max(self.values.shape, default=0)


def make_variables_table(variables: Mapping[str, Variable], options: ReadOptions) -> CellTable:
    """Return a table of the matrix of spectra, and of the arrays with a value for each spectrum."""
    name = _select_spectra(variables, options.variable)
    spectra = variables[name]
    others = {key: variable for key, variable in variables.items() if key != name}
    prefix = name.rpartition(".")[0] + "."
    if isinstance(spectra.values, pd.DataFrame):
        check_size(*spectra.values.shape)
        columns = _collect_columns(others, len(spectra.values), _MAX_REFERENCE_COLUMNS, prefix)
        additions = {key: value for key, value in columns.items() if key not in spectra.values}
        table = make_dataframe_table(spectra.values.assign(**additions))
        if others:
            table.notes.append(f"The table is the variable {name!r}.")
        return table

    matrix = np.atleast_2d(spectra.values)
    axis_names = _find_axes(others, matrix.shape)
    is_transposed, labels = _orient_matrix(spectra, others, axis_names, options)
    if is_transposed:
        matrix = matrix.T
    row_count, column_count = matrix.shape
    check_size(row_count, column_count)
    notes = [
        f"The spectra are the {'columns' if is_transposed else 'rows'} of the variable {name!r}."
    ]
    if labels is None:
        labels = [f"band {number}" for number in range(1, column_count + 1)]
        if options.axis is None:
            notes.append("There are no wavelengths, so the columns are numbered from 1.")

    columns = dict(spectra.row_data)
    if is_transposed:
        columns = {"": np.array(spectra.column_labels)} if spectra.column_labels else {}
    candidates = {key: other for key, other in others.items() if key not in axis_names}
    max_columns = min(_MAX_REFERENCE_COLUMNS, column_count)
    for key, values in _collect_columns(candidates, row_count, max_columns, prefix).items():
        columns.setdefault(key, values)
    # Row names come first, where R's write.csv puts them and where ids are looked for.
    columns = dict(sorted(columns.items(), key=lambda item: item[0] != ""))

    row_mask, column_mask = spectra.is_row_included, spectra.is_column_included
    if is_transposed:
        row_mask, column_mask = column_mask, row_mask
    rows = _list_included(row_mask, row_count, "samples", notes)
    spectral_columns = _list_included(column_mask, column_count, "wavelengths", notes)
    with np.errstate(invalid="ignore"):
        values = matrix[np.ix_(rows, spectral_columns)].astype(float)
    other_cells = pd.DataFrame({key: column[rows] for key, column in columns.items()})
    cells = pd.concat([other_cells, pd.DataFrame(values, copy=False)], axis=1)
    table = make_memory_table([*columns, *(labels[index] for index in spectral_columns)], cells)
    table.notes = notes
    table.spectral_indices = list(range(len(columns), table.column_count))
    return table


def format_axis_labels(axis: LabelArray, axis_name: str) -> list[str]:
    """Return wavelengths as column names, with the unit that ``axis_name`` mentions."""
    unit = parse_axis_unit(axis_name) or ""
    return [f"{format_cell(wavelength)} {unit}".strip() for wavelength in axis]


def format_texts(values: LabelArray) -> LabelArray:
    """Return the cells as text, which is typed later like that of a CSV file."""
    return np.array([format_cell(cell) for cell in values.ravel().tolist()], dtype=object)


def _select_spectra(variables: Mapping[str, Variable], requested_name: str | None) -> str:
    shapes = {
        name: variable.values.shape
        for name, variable in variables.items()
        if variable.is_numeric and variable.values.size > 1
    }
    if requested_name is not None:
        # R users write frame$column, and the frame may be omitted.
        path = str(requested_name).replace("$", ".")
        matches = [name for name in shapes if name == path]
        matches = matches or [name for name in shapes if name.endswith("." + path)]
        matches = matches or [name for name in shapes if path.endswith("." + name)]
    else:
        matches = _find_candidates(shapes)
    if len(matches) == 1:
        return matches[0]
    if not shapes:
        raise FileFormatError(
            "The file contains no vector or matrix of numbers. Its variables are: "
            f"{format_names(variables, _MAX_LISTED_VARIABLES) or 'none'}."
        )
    by_size = sorted(shapes, key=lambda name: -np.prod(shapes[name]))
    descriptions = [f"{name} {shapes[name]}" for name in by_size]
    raise FileFormatError(
        f"Name the matrix that contains the spectra with {format_option('variable')}. "
        f"The arrays of numbers are: {format_names(descriptions, _MAX_LISTED_VARIABLES)}."
    )


def _find_candidates(shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    """Return the largest matrix, and the other arrays that could equally be the spectra."""
    matrices: dict[str, tuple[int, ...]]
    matrices = {name: shape for name, shape in shapes.items() if len(shape) == 2}
    if not matrices:
        matrices = {name: shape for name, shape in shapes.items() if not _AXIS_NAME.search(name)}
    largest = max(matrices.values(), key=np.prod, default=())

    def is_candidate(shape: tuple[int, ...]) -> bool:
        has_similar_size = np.prod(shape) > np.prod(largest) / 2
        has_same_width = len(shape) == 2 and shape[1:] == largest[1:]
        spans_same_axis = min(shape) > 1 and max(largest) in shape[1:]
        is_wide = min(shape) >= _MAX_REFERENCE_COLUMNS
        return bool(has_similar_size or has_same_width or spans_same_axis or is_wide)

    return [name for name, shape in matrices.items() if is_candidate(shape)]


def _find_axes(variables: Mapping[str, Variable], matrix_shape: tuple[int, ...]) -> list[str]:
    """Return the names of the vectors that may be the axis of the matrix."""
    vectors = {
        name: variable.values.ravel()
        for name, variable in variables.items()
        if variable.is_vector and variable.values.size in matrix_shape
    }
    named_axes = [name for name in vectors if _AXIS_NAME.search(name)]
    return named_axes or [
        name
        for name, vector in vectors.items()
        if len(vector) == matrix_shape[1] and _resembles_axis(vector)
    ]


def _resembles_axis(vector: LabelArray) -> bool:
    if vector.dtype.kind not in "iuf" or not np.isfinite(vector).all():
        return False
    return is_evenly_spaced(vector.astype(float)) and bool(vector.min() >= _MIN_WAVELENGTH)


def _orient_matrix(
    spectra: Variable, others: Mapping[str, Variable], axis_names: list[str], options: ReadOptions
) -> tuple[bool, list[str] | None]:
    """Return whether the spectra are the columns of the matrix, and the labels of their axis."""
    row_count, column_count = np.atleast_2d(spectra.values).shape
    row_names = spectra.row_data.get("")
    is_transposed = options.transpose
    if is_transposed is None and row_names is not None and not axis_names:
        is_transposed = _infer_transposition(row_names.tolist(), spectra.column_labels)
    if _is_axis_labels(spectra.column_labels) and not is_transposed:
        return False, spectra.column_labels
    if len(axis_names) > 1 and options.axis is None:
        raise FileFormatError(
            f"Any of {format_names(axis_names)} may be the axis. Give it with "
            f"{format_option('axis')}."
        )

    axis = others[axis_names[0]].values.ravel() if axis_names else None
    if is_transposed is None:
        is_transposed = axis is not None and len(axis) != column_count
    if axis is not None and len(axis) == (row_count if is_transposed else column_count):
        return is_transposed, format_axis_labels(axis, axis_names[0])
    if is_transposed:
        return True, None if row_names is None else row_names.tolist()
    return False, spectra.column_labels


def _infer_transposition(row_names: list[str], column_labels: list[str] | None) -> bool:
    """Return whether the row names are the axis. Raise if they may as well be ids."""
    has_numeric_columns = bool(column_labels and column_labels[0][:1].isdigit())
    if not row_names[0][:1].isdigit() or (has_numeric_columns and _is_axis_labels(column_labels)):
        return False
    axis = parse_wavelengths(pd.Index(row_names))
    if axis is None or len(axis) < _MIN_AXIS_LENGTH or not _resembles_axis(axis):
        return False
    if column_labels and not _is_axis_labels(column_labels):
        return True
    raise FileFormatError(
        f"The row names {row_names[0]!r} to {row_names[-1]!r} could be wavelengths or ids. Use "
        "--transpose for wavelengths, or --no-transpose for ids (transpose= in Python)."
    )


def _is_axis_labels(labels: list[str] | None) -> bool:
    """Return whether labels are wavelengths, and not names or a running number."""
    axis = parse_wavelengths(pd.Index(labels)) if labels else None
    return axis is not None and not np.array_equal(axis, np.arange(1, len(axis) + 1))


def _collect_columns(
    variables: Mapping[str, Variable], row_count: int, max_columns: int, prefix: str
) -> dict[str, LabelArray]:
    """Return the vectors, and the columns of narrow matrices, that have ``row_count`` rows."""
    columns = {}
    for name, variable in variables.items():
        short_name = name.removeprefix(prefix)
        for label, column in _split_columns(variable, short_name, row_count, max_columns).items():
            if variable.is_row_included is not None:
                column = np.where(variable.is_row_included, column, np.nan)
            columns[f"{short_name}.{label}" if label in columns else label] = column
    return columns


def _split_columns(
    variable: Variable, name: str, row_count: int, max_columns: int
) -> dict[str, LabelArray]:
    values = variable.values
    if variable.is_vector and values.size == row_count:
        labels = variable.column_labels or []
        return {labels[0] if len(labels) == 1 else name: format_texts(values)}
    is_aligned = variable.is_numeric and values.ndim == 2 and len(values) == row_count
    if not is_aligned or values.shape[1] >= max_columns:
        return {}
    if isinstance(values, pd.DataFrame):
        return {label: column.to_numpy() for label, column in values.items()}
    default_labels = [f"{name}{number}" for number in range(1, values.shape[1] + 1)]
    return dict(zip(variable.column_labels or default_labels, values.T.astype(float), strict=True))


def _list_included(
    is_included: BoolArray | None, count: int, description: str, notes: list[str]
) -> list[int]:
    if is_included is None or is_included.all():
        return list(range(count))
    if not is_included.any():
        raise FileFormatError(f"The file marks all {description} as excluded.")
    numbers = (np.flatnonzero(~is_included) + 1).tolist()
    notes.append(
        f"{len(numbers)} {description} that the file marks as excluded were not read: numbers "
        f"{format_names(numbers)}."
    )
    return np.flatnonzero(is_included).tolist()
