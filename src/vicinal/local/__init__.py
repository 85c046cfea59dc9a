"""Local models: a neighbour search, distance weights and a PLS fit for each query."""

from vicinal.local.classifier import LocalPLSClassifier
from vicinal.local.regressor import LocalPLSRegressor
from vicinal.local.tuning import LocalPLSClassifierCV, LocalPLSRegressorCV

__all__ = ["LocalPLSClassifier", "LocalPLSClassifierCV", "LocalPLSRegressor", "LocalPLSRegressorCV"]
