"""Predictions beside reference values, with the replicate scans identified."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.types import BoolArray
from vicinal.calibration import Calibration
from vicinal.io import Spectra
from vicinal.validation.dependence import Dependence, find_dependent_rows


class PredictedSamples(NamedTuple):
    predictions: pd.DataFrame
    is_usable: BoolArray


def predict_samples(calibration: Calibration, spectra: Spectra, resample: bool) -> PredictedSamples:
    """An unusable spectrum gives an empty row, and so costs only its own result."""
    predictions = calibration.predict(spectra, resample=resample, invalid="empty")
    return PredictedSamples(predictions, predictions["GH"].notna().to_numpy())


def find_dependence(spectra: Spectra, values: pd.Series, rows: BoolArray) -> Dependence:
    """Find the dependent ones among ``rows``."""
    X = spectra.X[rows]
    is_complete = np.isfinite(X.to_numpy()).all(axis=0)  # the rest lies outside the model's axis
    return find_dependent_rows(X.loc[:, is_complete], values.to_numpy()[rows])
