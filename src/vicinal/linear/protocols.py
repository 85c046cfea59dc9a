"""Capabilities of fitted estimators, which the layers above test for with `isinstance`."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from sklearn.base import BaseEstimator

from vicinal._core.types import BoolArray, FloatArray, TableLike


@runtime_checkable
class TunedEstimator(Protocol):
    """A fitted estimator that chose its hyperparameters, such as a scikit-learn search."""

    best_estimator_: BaseEstimator
    best_params_: Mapping[str, object]
    cv_results_: Mapping[str, TableLike]


@runtime_checkable
class LinearPredictor(Protocol):
    """A fitted estimator whose output is ``X @ coef_.T + intercept_``."""

    coef_: FloatArray
    intercept_: float | FloatArray


@runtime_checkable
class FeatureSelector(Protocol):
    """A transformer that keeps a subset of the columns."""

    def get_support(self) -> BoolArray: ...


@runtime_checkable
class ComponentModel(Protocol):
    """A fitted estimator with a number of latent variables."""

    n_components_: int


@runtime_checkable
class LatentModel(Protocol):
    """A fitted PLS or PCR model, with its diagnostics."""

    x_loadings_: FloatArray

    @property
    def x_explained_variance_ratio_(self) -> FloatArray: ...

    @property
    def vip_(self) -> FloatArray: ...

    def hotelling_t2(self, X: TableLike) -> FloatArray: ...

    def q_residuals(self, X: TableLike) -> FloatArray: ...


@runtime_checkable
class DistanceModel(Protocol):
    """A fitted outlier detector with a score distance and an orthogonal distance."""

    score_cutoff_: float
    orthogonal_cutoff_: float

    def distances(self, X: TableLike) -> FloatArray: ...
