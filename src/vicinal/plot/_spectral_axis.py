"""The x axis of plots against wavelength."""

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from vicinal._core.axis import find_contiguous_ranges, parse_wavelengths
from vicinal._core.types import FloatArray

_LABELS_BY_UNIT = {"nm": "Wavelength (nm)", "cm-1": "Wavenumber (cm⁻¹)"}


class FittedOnSpectra(Protocol):
    wavelengths_: FloatArray | None
    n_features_in_: int


class SpectralAxis(NamedTuple):
    values: FloatArray
    label: str


def get_spectral_axis(source: pd.DataFrame | FittedOnSpectra, unit: str | None) -> SpectralAxis:
    """Return the wavelengths of spectra or of an estimator, or else the column indices."""
    if isinstance(source, pd.DataFrame):
        wavelengths = parse_wavelengths(source.columns)
        column_count = source.shape[1]
    else:
        wavelengths = source.wavelengths_
        column_count = source.n_features_in_
    if wavelengths is None:
        return SpectralAxis(np.arange(column_count, dtype=float), "Column")
    return SpectralAxis(wavelengths, _LABELS_BY_UNIT.get(unit or "", "Wavelength"))


def break_curves_at_gaps(axis: FloatArray, curves: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Sort curves of shape (..., wavelengths) by the axis, and insert NaN at each gap in it."""
    order = np.argsort(axis)
    axis = axis[order]
    curves = np.asarray(curves, dtype=float)[..., order]
    gap_indices = [indices[0] for indices in find_contiguous_ranges(axis, len(axis))[1:]]
    return (
        np.insert(axis, gap_indices, axis[gap_indices]),
        np.insert(curves, gap_indices, np.nan, axis=-1),
    )
