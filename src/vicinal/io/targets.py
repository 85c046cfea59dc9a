"""Converting a column to reference values or class labels, and checking its zeros."""

import re

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_option
from vicinal._core.labels import normalize_label_case
from vicinal._core.types import BoolArray, FloatArray
from vicinal.exceptions import InvalidDataError
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.cells import (
    UNCALCULATED_FORMULA,
    is_censored,
    is_missing,
    is_spreadsheet_error,
    normalize_cell,
    parse_numbers,
)

_NUMBER_WITH_UNIT = re.compile(r"[-+]?\d*[.,]\d+\s*\D{1,8}|\d+\s*%")
_MIN_SUSPECT_ZERO_COUNT = 4
_MIN_SUSPECT_ZERO_FRACTION = 0.05
_MIN_CONTINUOUS_LEVEL_COUNT = 8
_MAX_REGRESSION_ROWS = 400
_MAX_REGRESSION_RANK = 20


def convert_target(column: pd.Series, X: pd.DataFrame, zeros: str | None) -> pd.Series:
    """Return a column as floats or as class labels; see `Spectra.target`."""
    if column.dtype.kind in "iuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(values).any():
            row = int(np.isinf(values).argmax())
            raise _make_value_error(column, row, str(values[row]))
    else:
        texts = ["" if is_missing(text) else text for text in map(normalize_cell, column.tolist())]
        values = parse_numbers(texts, None, ReadOptions())
        is_class = isinstance(column.dtype, pd.CategoricalDtype) or _are_classes(texts, values)
        for row, text in enumerate(texts):
            is_invalid = is_spreadsheet_error(text) if is_class else not np.isfinite(values[row])
            if text and is_invalid:
                raise _make_value_error(column, row, text)
        if is_class:
            labels = normalize_label_case([" ".join(text.split()) for text in texts])
            return pd.Series([label or np.nan for label in labels], column.index, name=column.name)

    is_zero = values == 0
    if zeros == "missing":
        values = np.where(is_zero, np.nan, values)
    elif zeros is None and _are_zeros_suspect(values, X):
        raise InvalidDataError(
            f"{column.name!r} is exactly 0 for {is_zero.sum()} of {len(values)} samples (the first "
            f"is {column.index[is_zero][0]!r}), which may mean 'not measured'. Leave them out with "
            f"{format_option('zeros', 'missing')}, or use them with "
            f"{format_option('zeros', 'keep')}."
        )
    return pd.Series(values, column.index, name=column.name)


def _are_classes(texts: list[str], values: FloatArray) -> bool:
    filled_texts = [text for text in texts if text]
    numeric_texts = [
        text
        for text, value in zip(texts, values, strict=True)
        if np.isfinite(value) or is_censored(text) or _NUMBER_WITH_UNIT.fullmatch(text)
    ]
    # Distinct values count too, since most cells of a sparse column may say "not measured".
    has_many_numbers = len(set(numeric_texts)) > max(5, len(set(filled_texts)) / 2)
    return 2 * len(numeric_texts) < len(filled_texts) and not has_many_numbers


def _make_value_error(column: pd.Series, row: int, text: str) -> InvalidDataError:
    problem = f"{text!r}, which is not a number"
    remedy = f"Correct it, or read it as missing with {format_option('missing', text)}."
    if is_censored(text):
        remedy = (
            f"Say what such a value counts as with {format_option('censored')}: missing, limit, "
            "half or zero."
        )
    elif text == UNCALCULATED_FORMULA:
        problem = "a formula without a stored value"
        remedy = (
            "Open and save the workbook in a spreadsheet program, or read the cell as missing "
            f"with {format_option('missing', text)}."
        )
    elif is_spreadsheet_error(text):
        problem = f"the spreadsheet error {text!r}"
    sample_id = str(column.index[row])
    return InvalidDataError(f"{column.name!r} of sample {sample_id!r} is {problem}. {remedy}")


def _are_zeros_suspect(values: FloatArray, X: pd.DataFrame) -> bool:
    """Return whether many values are zero although their spectra predict otherwise."""
    is_zero = values == 0
    is_nonzero = np.isfinite(values) & ~is_zero
    min_count = max(_MIN_SUSPECT_ZERO_COUNT, _MIN_SUSPECT_ZERO_FRACTION * np.isfinite(values).sum())
    if is_zero.sum() < min_count:
        return False
    levels, counts = np.unique(values[is_nonzero], return_counts=True)
    if len(levels) < _MIN_CONTINUOUS_LEVEL_COUNT or is_zero.sum() <= 2 * np.median(counts):
        return False  # an indicator, or a design in which zero is one level among others
    predictions = _predict_by_pcr(X, values, is_nonzero, is_zero)
    return bool(abs(np.median(predictions)) > np.median(np.abs(values[is_nonzero])) / 2)


def _predict_by_pcr(
    X: pd.DataFrame, values: FloatArray, is_training: BoolArray, is_query: BoolArray
) -> FloatArray:
    """Predict a sample of the queries by an untuned principal component regression."""
    training_rows, query_rows = (
        np.flatnonzero(mask)[:: 1 + mask.sum() // _MAX_REGRESSION_ROWS]
        for mask in (is_training, is_query)
    )
    training_spectra = np.nan_to_num(X.iloc[training_rows].to_numpy(float))
    query_spectra = np.nan_to_num(X.iloc[query_rows].to_numpy(float))
    x_mean = training_spectra.mean(axis=0)
    y_mean = values[training_rows].mean()
    left, singular_values, right = np.linalg.svd(training_spectra - x_mean, full_matrices=False)
    numerical_rank = int((singular_values > 1e-8 * singular_values[0]).sum())
    rank = min(_MAX_REGRESSION_RANK, len(training_rows) // 2, numerical_rank)
    projections = left[:, :rank].T @ (values[training_rows] - y_mean)
    coefficients = right[:rank].T @ (projections / singular_values[:rank])
    return y_mean + (query_spectra - x_mean) @ coefficients
