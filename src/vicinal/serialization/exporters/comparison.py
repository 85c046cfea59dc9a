"""Checking an export against the calibration that it was derived from."""

import numpy as np

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import ModelVerificationError
from vicinal.model.compact import synthesize_spectra
from vicinal.model.state import CalibrationState
from vicinal.serialization.verification import select_predictable_spectra

# In SDs of a numeric target, and absolute for a probability.
EXPORT_TOLERANCE = 1e-4
_LIBRARY_ROW_COUNT = 40
_OUTLIER_SPREAD = 3.0


def make_test_spectra(state: CalibrationState) -> FloatArray:
    """Return ordinary spectra, and distant ones that raise flags. They are never written."""
    parts = [synthesize_spectra(state), synthesize_spectra(state, _OUTLIER_SPREAD)]
    if state.transfer is not None:
        parts.append(state.transfer.example_spectra)
    elif state.library is not None:
        parts.append(
            state.library.spectra[subsample_indices(len(state.library), _LIBRARY_ROW_COUNT)]
        )
    return select_predictable_spectra(state, np.vstack(parts))


def check_agreement(
    export_name: str, column: str, actual: FloatArray, expected: FloatArray | IntArray, scale: float
) -> None:
    """Raise unless the values agree to `EXPORT_TOLERANCE` times ``scale``."""
    # The relative part matters only for a wild extrapolation, whose rounding exceeds the scale.
    is_close = np.isclose(actual, expected, rtol=1e-8, atol=EXPORT_TOLERANCE * scale)
    if not is_close.all():
        index = np.unravel_index(is_close.argmin(), is_close.shape)
        raise ModelVerificationError(
            f"The {export_name} gives {column} = {actual[index]:.8g} where predict gives "
            f"{expected[index]:.8g}, so no file was written."
        )
