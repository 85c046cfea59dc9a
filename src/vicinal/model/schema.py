"""The columns and units that the input of a calibration must have."""

from dataclasses import dataclass

import pandas as pd

from vicinal._core.axis import parse_wavelengths
from vicinal._core.types import FloatArray

_MIN_COLUMNS_FOR_FLATNESS = 3


@dataclass(frozen=True, eq=False)
class InputSchema:
    """The columns, axis unit and signal of one instrument."""

    columns: pd.Index
    axis_unit: str | None
    signal: str | None

    @property
    def wavelengths(self) -> FloatArray | None:
        """The axis, or None if the columns are positions or names."""
        return parse_wavelengths(self.columns)

    @property
    def has_named_columns(self) -> bool:
        """Whether the columns are named predictors, and so not a spectrum."""
        return self.columns.dtype.kind not in "iuf"

    @property
    def detects_flat_spectra(self) -> bool:
        """Whether a row of equal values is unusable."""
        return not self.has_named_columns and len(self.columns) >= _MIN_COLUMNS_FOR_FLATNESS
