"""Spectral preprocessing. Every step is a scikit-learn transformer that keeps the wavelengths."""

from vicinal.preprocessing.baselines import BaselineRemoval, SpliceCorrection
from vicinal.preprocessing.conversion import Absorbance
from vicinal.preprocessing.filters import Binning, GapDerivative, SavitzkyGolay
from vicinal.preprocessing.ranges import RangeCut, Resample
from vicinal.preprocessing.scatter import EMSC, MSC, SNV, Detrend
from vicinal.preprocessing.syntax import describe_steps, parse_steps
from vicinal.preprocessing.transfer import PiecewiseDirectStandardization

__all__ = [
    "EMSC",
    "MSC",
    "SNV",
    "Absorbance",
    "BaselineRemoval",
    "Binning",
    "Detrend",
    "GapDerivative",
    "PiecewiseDirectStandardization",
    "RangeCut",
    "Resample",
    "SavitzkyGolay",
    "SpliceCorrection",
    "describe_steps",
    "parse_steps",
]
