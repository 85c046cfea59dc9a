"""Parsing and matching wavelength axes."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import AxisMismatchError

_LABEL_PATTERN = re.compile(
    r"(?P<prefix>(?:.{0,60}?\D)??)\s*(?P<number>\d{1,12}(?:[.,]\d+)?(?:e[+-]?0?\d\d?)?)\s*"
    r"[_.(\[]?(?P<unit>nm|[uµμ]m|cm\^?-1|cm\.1|cm⁻¹|1/cm)?[.)\]]?",
    re.IGNORECASE,
)
# A step this many times its adjacent steps is a gap in the axis, as left by RangeCut.
_GAP_RATIO = 3
# Instruments store their axis in float32.
_FLOAT32_TOLERANCE = 2e-7


class ColumnLabel(NamedTuple):
    """A parsed column name: ``spc.1100 nm`` is ("spc.", 1100.0, "nm")."""

    prefix: str
    value: float
    unit: str | None


@lru_cache(maxsize=1 << 16)
def parse_column_label(label: Hashable) -> ColumnLabel | None:
    """Parse a column name that contains one number; return None for any other name."""
    match = _LABEL_PATTERN.fullmatch(str(label).strip())
    if match is None:
        return None
    prefix = match["prefix"].casefold()
    value = float(match["number"].replace(",", "."))
    if prefix == "-":  # Raman shifts can be negative
        prefix = ""
        value = -value
    unit = match["unit"] and match["unit"].lower()
    if unit and unit != "nm":
        unit = "cm-1" if "cm" in unit else "um"
    return ColumnLabel(prefix, value, unit)


def is_positional(columns: pd.Index) -> bool:
    """Return whether the columns are pandas' default labels, as for a converted array."""
    return isinstance(columns, pd.RangeIndex) and columns.start == 0


def parse_wavelengths(columns: pd.Index) -> FloatArray | None:
    """Return the axis that the column names encode, or None for positions or other text."""
    if is_positional(columns):
        return None
    if columns.dtype.kind in "iuf":
        return columns.to_numpy(dtype=float)
    labels = [label for name in columns.tolist() if (label := parse_column_label(name))]
    if len(labels) < len(columns) or len({label.prefix for label in labels}) != 1:
        return None
    return np.array([label.value for label in labels])


def describe_axis(axis: FloatArray) -> str:
    return f"{len(axis)} wavelengths from {axis.min():g} to {axis.max():g}"


def match_axis(expected: FloatArray, actual: FloatArray) -> IntArray:
    """Return ``order`` such that ``actual[order]`` is ``expected``, or raise for another axis."""
    actual_order = np.argsort(actual, kind="stable")
    expected_order = np.argsort(expected, kind="stable")
    same_length = len(actual) == len(expected)
    if same_length and _is_same_grid(expected[expected_order], actual[actual_order]):
        return actual_order[np.argsort(expected_order)]

    missing = np.setdiff1d(expected, actual)
    unexpected = np.setdiff1d(actual, expected)
    if len(missing):
        cause = f"{missing[0]:g} is missing"
    elif len(unexpected):
        cause = f"{unexpected[0]:g} is extra"
    else:
        cause = "one is repeated"
    raise AxisMismatchError(
        f"The spectra are on another wavelength axis: they have {describe_axis(actual)}, "
        f"but {describe_axis(expected)} are expected ({cause}). Resample them to that axis."
    )


def _is_same_grid(first: FloatArray, second: FloatArray) -> bool:
    """Return whether two ascending axes differ only by rounding."""
    differences = first - second
    max_difference = np.abs(differences).max()
    storage_error = _FLOAT32_TOLERANCE * np.abs(first).max()
    if max_difference <= storage_error:
        return True
    step = np.diff(first).min() if len(first) > 1 else 0.0
    rounding_error = (_infer_resolution(first) + _infer_resolution(second)) / 2 + storage_error
    # Rounding errors have both signs; a mean offset indicates a shifted axis.
    is_unbiased = abs(differences.mean()) <= step / 20
    return bool(max_difference <= min(rounding_error, step / 2) and is_unbiased)


def _infer_resolution(axis: FloatArray) -> float:
    """Return the value of the last decimal digit that the axis was written with."""
    for decimals in range(7):
        if np.allclose(axis, axis.round(decimals), rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 0.0


def match_columns(expected: pd.Index, actual: pd.Index) -> IntArray:
    """Like `match_axis`, for column names: by wavelength if both encode one, else by name."""
    expected_axis = parse_wavelengths(expected)
    actual_axis = parse_wavelengths(actual)
    if expected_axis is not None and actual_axis is not None:
        return match_axis(expected_axis, actual_axis)

    missing = expected.difference(actual, sort=False)
    if len(missing):
        raise AxisMismatchError(f"Column {missing[0]!r} is missing ({len(missing)} in all).")
    unexpected = actual.difference(expected, sort=False)
    if len(unexpected):
        raise AxisMismatchError(
            f"Column {unexpected[0]!r} was not among the fitted ({len(unexpected)} in all)."
        )
    if actual.has_duplicates:
        raise AxisMismatchError(f"Column {actual[actual.duplicated()][0]!r} is repeated.")
    return actual.get_indexer(expected)


def find_contiguous_ranges(axis: FloatArray | None, column_count: int) -> list[IntArray]:
    """Return the column indices of each range without a gap. A non-monotonic axis is sorted."""
    order = np.arange(column_count)
    if axis is None or column_count < 3:
        return [order]
    if (np.diff(axis) > 0).any():
        order = np.argsort(axis, kind="stable")
    steps = np.abs(np.diff(axis[order]))
    adjacent_steps = np.maximum(np.r_[0, steps[:-1]], np.r_[steps[1:], 0])
    return np.split(order, np.flatnonzero(steps > _GAP_RATIO * adjacent_steps) + 1)
