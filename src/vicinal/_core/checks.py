"""Input validation shared by every estimator: users' tables in, finite float64 arrays out."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from vicinal._core.axis import is_positional, match_columns, parse_wavelengths
from vicinal._core.protocols import SpectraContainer
from vicinal._core.types import FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import (
    AxisMismatchError,
    InvalidDataError,
    InvalidParameterError,
    InvalidSpectrumError,
)


def describe_sample(X: TableLike, row: int | np.integer) -> str:
    """Name a row in a message: by id if it has one, else by index."""
    if isinstance(X, pd.DataFrame | pd.Series) and not isinstance(X.index, pd.RangeIndex):
        return f"sample {str(X.index[row])!r}"
    return f"row {row}"


def _describe_cell(X: TableLike, row: np.integer, column: np.integer) -> str:
    if not isinstance(X, pd.DataFrame):
        return f"{describe_sample(X, row)}, column {column}"
    kind = "column" if parse_wavelengths(X.columns) is None else "wavelength"
    label = X.columns[column]
    label_text = f"{label:g}" if isinstance(label, float) else str(label)
    return f"{describe_sample(X, row)}, {kind} {label_text}"


def _reject_container(X: object) -> None:
    if not isinstance(X, np.ndarray | pd.DataFrame) and isinstance(X, SpectraContainer):
        raise InvalidDataError(
            "X is a Spectra object, but estimators take a matrix. Pass spectra.X as X, and "
            "spectra.meta[column] as y."
        )


def check_spectra(X: TableLike, *, min_samples: int = 1) -> FloatArray:
    """Return X as a finite, C-ordered float64 matrix. It may share memory with X."""
    _reject_container(X)
    values: Any = X
    if isinstance(X, pd.DataFrame):
        values = X.to_numpy()
        if values.dtype == object:
            numeric = X.apply(pd.to_numeric, errors="coerce")
            values = numeric.to_numpy(dtype=float, na_value=np.nan)
    # check_array costs more than predicting one spectrum, so float64 matrices bypass it.
    is_matrix = type(values) is np.ndarray and values.dtype == np.float64 and values.ndim == 2
    if not (is_matrix and len(values) >= min_samples and values.size):
        values = check_array(
            values, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=min_samples
        )
    values = np.ascontiguousarray(values)

    # A finite row sum proves that the row is finite, without a mask of the whole matrix.
    with np.errstate(over="ignore", invalid="ignore"):
        row_sums = np.einsum("ij->i", values)
    for row in np.flatnonzero(~np.isfinite(row_sums)):
        invalid_columns = np.flatnonzero(~np.isfinite(values[row]))
        if len(invalid_columns):
            raise InvalidSpectrumError(
                f"The value at {_describe_cell(X, row, invalid_columns[0])} is missing or not a "
                "finite number (NaN or inf)."
            )
    return values


def check_library(estimator: BaseEstimator, X: TableLike, *, min_samples: int = 1) -> FloatArray:
    """Validate the spectra given to ``fit``, and record their columns on the estimator.

    Sets ``n_features_in_``, ``wavelengths_`` (None without an axis) and, if the column names are
    text, ``feature_names_in_``.
    """
    values = check_spectra(X, min_samples=min_samples)
    estimator.n_features_in_ = values.shape[1]
    estimator.wavelengths_ = None
    vars(estimator).pop("feature_names_in_", None)
    if isinstance(X, pd.DataFrame):
        estimator.wavelengths_ = parse_wavelengths(X.columns)
        if X.columns.inferred_type == "string":
            estimator.feature_names_in_ = X.columns.to_numpy(dtype=object)
    return values


def get_fitted_columns(estimator: BaseEstimator) -> pd.Index | None:
    """Return the wavelengths, or else the column names, that an estimator was fitted on."""
    if estimator.wavelengths_ is not None:
        return pd.Index(estimator.wavelengths_)
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else pd.Index(names)


def check_queries(estimator: BaseEstimator, X: TableLike) -> FloatArray:
    """Validate the spectra given to a fitted estimator, and order the columns as in ``fit``."""
    # check_is_fitted is slow relative to one prediction, so it only produces the error.
    if "n_features_in_" not in vars(estimator):
        check_is_fitted(estimator, "n_features_in_")
    values = check_spectra(X)
    if isinstance(X, pd.DataFrame) and not is_positional(X.columns):
        expected = get_fitted_columns(estimator)
        if expected is not None and not expected.equals(X.columns):
            values = values.take(match_columns(expected, X.columns), axis=1)
    if values.shape[1] != estimator.n_features_in_:
        raise AxisMismatchError(
            f"X has {values.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    return values


def align_rows(
    X: TableLike, values: TableLike, name: str = "y"
) -> LabelArray | pd.Series | pd.DataFrame:
    """Order per-sample values like the rows of X: by id if both have ids, else by position."""
    _reject_container(X)
    if isinstance(values, pd.DataFrame | pd.Series):
        if isinstance(X, pd.DataFrame) and _needs_reordering(X.index, values.index):
            return _select_by_id(values, X.index, name)
        aligned = values
    else:
        aligned = np.asarray(values)
    row_count = np.shape(X)[0] if hasattr(X, "shape") else len(np.asarray(X))
    value_count = len(aligned) if aligned.ndim else 1
    if aligned.ndim == 0 or value_count != row_count:
        raise InvalidDataError(f"X has {row_count} samples, but {name} has {value_count}.")
    return aligned


def _needs_reordering(ids: pd.Index, value_ids: pd.Index) -> bool:
    # Integers that count 0, 1, 2, ..., as after reset_index, are row numbers and not ids.
    has_row_numbers = any(index.equals(pd.RangeIndex(len(index))) for index in (ids, value_ids))
    return not has_row_numbers and not ids.equals(value_ids)


def _select_by_id(
    values: pd.Series | pd.DataFrame, ids: pd.Index, name: str
) -> pd.Series | pd.DataFrame:
    missing_ids = ids.difference(values.index, sort=False)
    if len(missing_ids):
        raise InvalidDataError(f"{name} has no value for sample {str(missing_ids[0])!r}.")
    if values.index.has_duplicates:
        duplicate_id = values.index[values.index.duplicated()][0]
        raise InvalidDataError(
            f"{name} cannot be matched to the spectra by id: {str(duplicate_id)!r} is repeated."
        )
    return values.loc[ids]


def _require_targets(y: TableLike | None) -> TableLike:
    if y is None:
        raise InvalidDataError("This estimator requires y to be passed, but the target y is None.")
    return y


def check_targets(X: TableLike, y: TableLike | None, *, allow_missing: bool = False) -> FloatArray:
    """Return the reference values of the rows of X as float64, 1-D or 2-D like ``y``."""
    aligned = align_rows(X, _require_targets(y))
    values = check_array(
        aligned, dtype=np.float64, order="C", ensure_2d=False, ensure_all_finite=False
    )
    is_invalid = np.isinf(values) if allow_missing else ~np.isfinite(values)
    if is_invalid.any():
        row = np.nonzero(is_invalid)[0][0]
        raise InvalidDataError(
            f"The reference value of {describe_sample(X, row)} is missing or not finite "
            "(NaN or inf)."
        )
    return values


def check_labels(X: TableLike, y: TableLike | None) -> tuple[LabelArray, IntArray]:
    """Return the sorted classes and, for each row of X, the index of its class."""
    labels = column_or_1d(np.asarray(align_rows(X, _require_targets(y))), warn=True)
    is_missing = ~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels)
    if is_missing.any():
        sample = describe_sample(X, is_missing.argmax())
        raise InvalidDataError(f"The class of {sample} is missing or infinite (NaN or inf).")
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


def check_count(name: str, value: object, minimum: int = 1) -> int:
    """Return parameter ``name`` as an int of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InvalidParameterError(
            f"{name}={value!r}, but it must be a whole number of {minimum} or more."
        )
    return int(value)


def check_number(
    name: str, value: object, low: float = 0.0, high: float = np.inf, *, exclude_low: bool = False
) -> float:
    """Return parameter ``name`` as a float in [low, high], or (low, high] if ``exclude_low``."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not low <= number <= high or (exclude_low and number == low):
        constraint = f"above {low:g}" if exclude_low else f"of {low:g} or more"
        if high < np.inf:
            constraint += f" and at most {high:g}"
        raise InvalidParameterError(f"{name}={value!r}, but it must be a number {constraint}.")
    return number


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise unless parameter ``name`` is one of ``choices``."""
    for choice in choices:
        # Only strings are compared by value: 1 == True, and an array has no truth value.
        if value is choice or (isinstance(value, str) and value == choice):
            return
    raise InvalidParameterError(
        f"{name}={value!r} is unknown; use {', '.join(map(repr, choices))}."
    )


def parse_scale(scale: object) -> tuple[bool, bool]:
    """Return whether to scale X and whether to scale Y: True is both, and "x" is X alone."""
    if isinstance(scale, bool | np.bool_):
        return bool(scale), bool(scale)
    check_choice("scale", scale, (False, True, "x"))
    return True, False


def get_sample_ids(X: TableLike) -> LabelArray:
    """Return the index of a DataFrame, or else the row numbers."""
    if isinstance(X, pd.DataFrame):
        return np.array(X.index.to_flat_index())
    return np.arange(len(np.asarray(X)))


def ensure_private_copy(values: FloatArray, X: TableLike) -> FloatArray:
    """Return ``values``, the result of validating X, in memory that the caller cannot modify."""
    is_converted = isinstance(X, pd.DataFrame | np.ndarray) and values.flags.owndata
    if is_converted and not np.may_share_memory(values, X):
        return values
    return values.copy()


def preserve_frame(X: TableLike, values: FloatArray) -> FloatArray | pd.DataFrame:
    """Return X if it is a DataFrame, whose ids identify replicates; else its checked ``values``."""
    return X if isinstance(X, pd.DataFrame) else values
