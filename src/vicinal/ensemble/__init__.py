"""The default calibration: an average of cross-validated kernel, local and linear models."""

from vicinal.ensemble.classifier import SpectralEnsembleClassifier
from vicinal.ensemble.estimator import SpectralEnsemble

__all__ = ["SpectralEnsemble", "SpectralEnsembleClassifier"]
