"""Spectra as plain arrays: the result of every format module."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.extensions import ExtensionArray

from vicinal._core.types import FloatArray, LabelArray
from vicinal.exceptions import FileFormatError
from vicinal.io.limits import check_size
from vicinal.io.units import standardize_axis

type MetaColumn = Sequence[object] | LabelArray | ExtensionArray

_MAX_WAVELENGTH = 1e9


@dataclass(eq=False)
class SpectraBlock:
    """Consecutive spectra on one axis.

    A block holds no DataFrame, since creating one takes longer than parsing a single scan.

    Attributes
    ----------
    values : ndarray of shape (row_count, column_count)
        NaN marks a missing or invalid value.
    columns : Index
        Ascending wavelengths, or the names of predictors that have no axis.
    ids : list of str
    meta : dict
        The other columns by name, with one value per row.
    axis_unit, signal, notes, sources, has_generated_ids
        As in `Spectra`.
    has_id_column : bool
        False if the ids were generated because the table has none.
    row_errors : list of str
        Why rows are invalid. The pipeline raises the first, or turns all into notes.
    """

    values: FloatArray
    columns: pd.Index
    ids: list[str]
    meta: dict[str, MetaColumn] = field(default_factory=dict)
    axis_unit: str | None = None
    signal: str | None = None
    notes: list[str] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    has_generated_ids: bool = False
    has_id_column: bool = True
    row_errors: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def axis(self) -> FloatArray | None:
        """The wavelengths, or None for named predictors."""
        return self.columns.to_numpy() if self.columns.dtype.kind == "f" else None


def make_row_numbers(start: int, row_count: int) -> list[str]:
    """Return the generated ids of ``row_count`` rows that follow ``start`` others."""
    return [str(number) for number in range(start + 1, start + row_count + 1)]


def make_block(
    values: ArrayLike,
    axis: ArrayLike,
    ids: Sequence[str] | str,
    axis_unit: str | None = None,
    signal: str | None = None,
) -> SpectraBlock:
    """Check an instrument's arrays, and sort them by wavelength.

    ``ids`` is one id per row, or a file's stem, which is numbered if there are several rows.
    Micrometres are converted to nm.
    """
    with np.errstate(all="ignore"):  # casting a signalling NaN sets the invalid flag
        matrix = np.atleast_2d(np.asarray(values, dtype=float))
        wavelengths = np.asarray(axis, dtype=float)
    if not matrix.size or matrix.shape[1] != len(wavelengths):
        raise FileFormatError(
            f"The file has {matrix.shape[1]} points for {len(wavelengths)} wavelengths."
        )
    check_size(*matrix.shape)
    if not (np.abs(wavelengths) < _MAX_WAVELENGTH).all():
        raise FileFormatError("The axis is damaged: a wavelength is not a number or out of range.")

    wavelengths, axis_unit = standardize_axis(wavelengths, axis_unit)
    order = wavelengths.argsort()
    wavelengths = wavelengths[order]
    repeated = wavelengths[1:][np.diff(wavelengths) == 0]
    if len(repeated):
        raise FileFormatError(f"The wavelength {repeated[0]:.10g} is repeated in the axis.")

    if isinstance(ids, str):
        row_numbers = range(1, len(matrix) + 1)
        ids = [ids] if len(matrix) == 1 else [f"{ids}_{number}" for number in row_numbers]
    return SpectraBlock(
        matrix.take(order, axis=1),
        pd.Index(wavelengths, copy=False),
        list(ids),
        axis_unit=axis_unit,
        signal=signal,
    )


def describe_invalid_value(sample_id: str, column: str | float, problem: str) -> str:
    """Return the message for a value of a spectrum that is not a finite number."""
    location = f"column {column!r}" if isinstance(column, str) else f"wavelength {column:.10g}"
    return f"The value of sample {sample_id!r} at {location} is {problem}."
