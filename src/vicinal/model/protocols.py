"""What the steps and the estimator of a calibration can do."""

from typing import Any, Protocol, Self, runtime_checkable

from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal.neighbors.spiking import SpikedEstimator
lazy from vicinal.neighbors import Neighborhoods


class Estimator(Protocol):
    """A scikit-learn estimator."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **params: Any) -> Self: ...

    def fit(self, X: Any, y: Any = ..., /, **fit_params: Any) -> Self: ...


@runtime_checkable
class Transformer(Estimator, Protocol):
    def transform(self, X: Any, /) -> Any: ...


class Predictor(Estimator, Protocol):
    n_features_in_: int

    def predict(self, X: Any, /) -> LabelArray: ...


@runtime_checkable
class ProbabilityPredictor(Protocol):
    def predict_proba(self, X: TableLike, /) -> FloatArray: ...


class Classifier(Predictor, ProbabilityPredictor, Protocol):
    classes_: LabelArray


@runtime_checkable
class NeighborhoodModel(Protocol):
    """Predicts from the neighbours of each query."""

    def neighborhoods(self, X: TableLike, /) -> Neighborhoods: ...


@runtime_checkable
class LocallyLinearModel(Protocol):
    """Has coefficients and an intercept for each query."""

    def local_coefficients(self, X: TableLike, /) -> tuple[FloatArray, FloatArray]: ...


@runtime_checkable
class CrossValidatedEstimator(Protocol):
    """Has folds of its own."""

    cv: Any


@runtime_checkable
class SpreadPredictor(Protocol):
    """Predicts values or probabilities together with the SD among its members."""

    def predict_with_spread(self, X: TableLike, /) -> tuple[FloatArray, FloatArray]: ...


@runtime_checkable
class WavelengthSelector(Transformer, Protocol):
    """A fitted selector of `vicinal.selection`."""

    @property
    def selected_ranges_(self) -> FloatArray: ...

    def get_final_regressor(self) -> Any: ...


@runtime_checkable
class SpikableEstimator(SpikedEstimator, Protocol):
    """Can force library rows into, or out of, every neighbourhood."""
