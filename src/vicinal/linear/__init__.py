"""Global linear models and their diagnostics."""

from vicinal.linear.canonical import CanonicalCorrelation
from vicinal.linear.classifier import PLSClassifier, PLSClassifierCV
from vicinal.linear.outliers import PCADistances
from vicinal.linear.pcr import PCRegressor, PCRegressorCV
from vicinal.linear.pls import PLSRegressor, PLSRegressorCV
from vicinal.linear.robust import RobustPLSRegressor, RobustPLSRegressorCV
from vicinal.linear.simca import AcceptanceCoordinates, SIMCAClassifier
from vicinal.linear.skill import NoSkillWarning

__all__ = [
    "AcceptanceCoordinates",
    "CanonicalCorrelation",
    "NoSkillWarning",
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
]
