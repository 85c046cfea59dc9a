"""Calibrate spectra with local PLS.

Imports are lazy, so that ``vicinal --help`` does not load the numerical stack.
"""

from vicinal._version import __version__
lazy import vicinal.exceptions as exceptions
lazy import vicinal.io as io
lazy import vicinal.plot as plot
lazy import vicinal.preprocessing as preprocessing
lazy import vicinal.quality as quality
lazy import vicinal.report as report
lazy import vicinal.scoring as scoring
lazy import vicinal.selection as selection
lazy import vicinal.simulate as simulate
lazy import vicinal.validation as validation
lazy from vicinal.calibration import Calibration, calibrate, load
lazy from vicinal.ensemble import SpectralEnsemble, SpectralEnsembleClassifier
lazy from vicinal.io import Spectra, read_spectra
lazy from vicinal.linear import (
    CanonicalCorrelation,
    PCADistances,
    PCRegressor,
    PCRegressorCV,
    PLSClassifier,
    PLSClassifierCV,
    PLSRegressor,
    PLSRegressorCV,
    RobustPLSRegressor,
    RobustPLSRegressorCV,
    SIMCAClassifier,
)
lazy from vicinal.local import (
    LocalPLSClassifier,
    LocalPLSClassifierCV,
    LocalPLSRegressor,
    LocalPLSRegressorCV,
)
lazy from vicinal.neighbors import Dissimilarity, SpectralNeighbors
lazy from vicinal.selection import IntervalPLS, StepwiseSelector

__all__ = [
    "Calibration",
    "CanonicalCorrelation",
    "Dissimilarity",
    "IntervalPLS",
    "LocalPLSClassifier",
    "LocalPLSClassifierCV",
    "LocalPLSRegressor",
    "LocalPLSRegressorCV",
    "PCADistances",
    "PCRegressor",
    "PCRegressorCV",
    "PLSClassifier",
    "PLSClassifierCV",
    "PLSRegressor",
    "PLSRegressorCV",
    "RobustPLSRegressor",
    "RobustPLSRegressorCV",
    "SIMCAClassifier",
    "Spectra",
    "SpectralEnsemble",
    "SpectralEnsembleClassifier",
    "SpectralNeighbors",
    "StepwiseSelector",
    "__version__",
    "calibrate",
    "exceptions",
    "io",
    "load",
    "plot",
    "preprocessing",
    "quality",
    "read_spectra",
    "report",
    "scoring",
    "selection",
    "simulate",
    "validation",
]
