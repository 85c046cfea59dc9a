"""Converting users' spectra, reference values and groups to arrays on a calibration's axis."""

import logging

import numpy as np
import pandas as pd

from vicinal._core.axis import is_positional, match_columns, parse_column_label, parse_wavelengths
from vicinal._core.checks import align_rows, check_spectra
from vicinal._core.formatting import format_names
from vicinal._core.labels import format_cell, normalize_label_case
from vicinal._core.types import FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import AxisMismatchError, InvalidDataError
from vicinal.io import Spectra
from vicinal.io.alignment import align_to_axis
from vicinal.io.tabular.header import ID_NAME
from vicinal.model.schema import InputSchema
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget, Target
from vicinal.scoring.replicates import check_groups

_LOGGER = logging.getLogger(__name__)

type SpectraLike = Spectra | TableLike
# The name of a column, or one label per sample.
type GroupLike = str | TableLike


def get_schema(spectra: Spectra) -> InputSchema:
    return InputSchema(spectra.X.columns, spectra.axis_unit, spectra.signal)


def convert_to_spectra(table: SpectraLike, parameter: str) -> Spectra:
    """Accept `Spectra`, or one DataFrame of spectra and their other columns."""
    if isinstance(table, pd.DataFrame):
        return Spectra.from_frame(table)
    if not isinstance(table, Spectra):
        raise InvalidDataError(
            f"{parameter} is a {type(table).__name__}, but it must be Spectra, as read_spectra "
            "gives, or a DataFrame with the spectra and the reference values."
        )
    return table


def convert_to_referenced_spectra(schema: InputSchema, table: SpectraLike) -> Spectra:
    """Like `convert_to_spectra`, but named predictors are identified by the ``schema``."""
    if isinstance(table, pd.DataFrame) and schema.has_named_columns:
        X = _select_spectral_columns(schema, table)
        return Spectra(X, table.drop(columns=X.columns).set_axis(X.index))
    return convert_to_spectra(table, "spectra")


def read_group_labels(
    spectra: Spectra, group: GroupLike | None, rows: IntArray | slice = slice(None)
) -> LabelArray | None:
    """Return the group of each of ``rows`` as text."""
    if group is None:
        return None
    if isinstance(group, str):
        group = spectra[:].meta[spectra.column(group)]
    labels = np.asarray(align_rows(spectra.X, group, "group"))[rows]
    labels = check_groups(pd.DataFrame(index=spectra.X.index[rows]), labels)
    texts = [format_cell(label) for label in labels.tolist()]
    return np.array(normalize_label_case(texts), object)


def read_references(state: CalibrationState, spectra: Spectra) -> dict[str, pd.Series]:
    """Return the reference values of those targets for which the spectra have any."""
    column_names = {str(column).casefold() for column in spectra.meta.columns}
    references = {}
    for name, target in state.targets.items():
        if name.casefold() not in column_names:
            continue
        values = spectra.target(name)
        if values.notna().any():
            references[name] = _convert_references(target, values).rename(name)
    if not references:
        raise InvalidDataError(
            f"The samples have no values for {format_names(list(state.targets))}. Their other "
            f"columns are: {format_names(spectra.meta.columns) or 'none'}."
        )
    return references


def _convert_references(target: Target, values: pd.Series) -> pd.Series:
    if isinstance(target, ClassificationTarget) and target.classes.dtype.kind != "f":
        labels = normalize_label_case([format_cell(label) for label in values], target.classes)
        return pd.Series(labels, values.index, object).where(values.notna())
    if values.dtype.kind != "f":
        raise InvalidDataError(
            f"{target.name!r} holds text, such as {values.dropna().iloc[0]!r}, not numbers."
        )
    return values


def check_units(schema: InputSchema, spectra: Spectra) -> None:
    comparisons = [
        ("on an axis in", schema.axis_unit, spectra.axis_unit),
        ("in", schema.signal, spectra.signal),
    ]
    for preposition, expected, actual in comparisons:
        if expected and actual and expected != actual:
            raise AxisMismatchError(
                f"The spectra are {preposition} {actual}, but the calibration was made "
                f"{preposition} {expected}. Convert them first."
            )


def read_queries(
    schema: InputSchema, spectra: SpectraLike, *, resample: bool, allow_missing: bool = False
) -> tuple[FloatArray, pd.Index]:
    """Return the values in the column order of the ``schema``, and the ids.

    With ``allow_missing``, a row that has a missing or infinite value is returned as all NaN.
    """
    frame = _convert_to_frame(schema, spectra)
    is_incomplete = np.zeros(len(frame), bool)
    if allow_missing:
        values = convert_to_floats(frame)
        is_incomplete = ~np.isfinite(values).all(axis=1)
        if is_incomplete.any():
            values = np.where(is_incomplete[:, None], 0, values)
    else:
        values = check_spectra(frame) if len(frame) else np.empty(frame.shape)

    if is_positional(frame.columns) or is_positional(schema.columns):
        if values.shape[1] != len(schema.columns):
            raise AxisMismatchError(
                f"The spectra have {values.shape[1]} columns, but the calibration expects "
                f"{len(schema.columns)}."
            )
    elif not frame.columns.equals(schema.columns):
        values = _align_columns(schema, values, frame.columns, resample)
    if is_incomplete.any():
        values[is_incomplete] = np.nan
    return values, frame.index.rename("id") if frame.index.nlevels == 1 else frame.index


def convert_to_floats(frame: pd.DataFrame) -> FloatArray:
    """Cells that are not numbers become NaN."""
    values = frame.to_numpy()
    if values.dtype.kind not in "biuf":
        values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.ascontiguousarray(values, dtype=float)


def _align_columns(
    schema: InputSchema, values: FloatArray, columns: pd.Index, resample: bool
) -> FloatArray:
    axis = parse_wavelengths(columns)
    library_axis = schema.wavelengths
    try:
        return values.take(match_columns(schema.columns, columns), axis=1)
    except AxisMismatchError:
        if axis is None or library_axis is None:
            raise
    order = np.argsort(axis, kind="stable")
    aligned, note = align_to_axis(values[:, order], axis[order], library_axis, resample=resample)
    if note is not None:
        _LOGGER.info(note)
    return np.ascontiguousarray(aligned)


def _convert_to_frame(schema: InputSchema, spectra: SpectraLike) -> pd.DataFrame:
    match spectra:
        case Spectra():
            check_units(schema, spectra)
            return spectra.X
        case pd.Series():
            return _select_spectral_columns(schema, spectra.to_frame().T.infer_objects())
        case pd.DataFrame():
            return _select_spectral_columns(schema, spectra)
    values = np.asarray(spectra)
    if values.ndim not in (1, 2):
        raise InvalidDataError(
            f"The spectra are a {type(spectra).__name__} of shape {values.shape}; give Spectra, "
            "as read_spectra returns, a DataFrame, or an array of (samples, wavelengths)."
        )
    return pd.DataFrame(np.atleast_2d(values), copy=False)


def _select_spectral_columns(schema: InputSchema, table: pd.DataFrame) -> pd.DataFrame:
    """The table's own index is kept, unless it is row numbers and the table has an id column."""
    if _has_only_spectral_columns(schema, table.columns):
        return table
    other_columns = table.columns[~table.columns.isin(schema.columns)]
    id_columns = [
        name for name in other_columns if isinstance(name, str) and ID_NAME.fullmatch(name)
    ]
    if schema.has_named_columns:
        X = table.drop(columns=other_columns)
        if id_columns:
            X = X.set_axis(table[id_columns[0]].map(format_cell))
    elif len(table) == 0:
        return pd.DataFrame(index=table.index, columns=schema.columns, dtype=float)
    else:
        spectra = Spectra.from_frame(table)
        check_units(schema, spectra)
        X = spectra.X
    has_row_numbers = table.index.dtype.kind in "iu" and table.index.name is None
    if (id_columns and has_row_numbers) or len(X) != len(table):
        return X
    return X.set_axis(table.index)


def _has_only_spectral_columns(schema: InputSchema, columns: pd.Index) -> bool:
    if columns.equals(schema.columns) or is_positional(columns):
        return True
    if schema.has_named_columns or parse_wavelengths(columns) is None:
        return False
    label = parse_column_label(columns[0])
    return label is None or label.unit in (None, schema.axis_unit)
