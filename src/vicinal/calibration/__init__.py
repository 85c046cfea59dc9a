"""Fitting, applying and maintaining a calibration."""

from vicinal.calibration.api import Calibration, calibrate, load
from vicinal.calibration.distributed import connect, map_in_order
from vicinal.calibration.evaluation import Validation
from vicinal.calibration.explanation import Explanation
from vicinal.calibration.images import ImagePrediction
from vicinal.calibration.methods import METHODS, REGRESSION_METHODS
from vicinal.calibration.streaming import PredictionStream, StreamSummary
from vicinal.model.targets import ClassificationTarget, RegressionTarget, TargetModel
from vicinal.uncertainty.drift import DriftResult

__all__ = [
    "METHODS",
    "REGRESSION_METHODS",
    "Calibration",
    "ClassificationTarget",
    "DriftResult",
    "Explanation",
    "ImagePrediction",
    "PredictionStream",
    "RegressionTarget",
    "StreamSummary",
    "TargetModel",
    "Validation",
    "calibrate",
    "connect",
    "load",
    "map_in_order",
]
