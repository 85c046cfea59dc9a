"""The two kinds of target, and the estimators that each method uses for them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from vicinal._core.types import FloatArray, LabelArray
from vicinal.ensemble import SpectralEnsemble, SpectralEnsembleClassifier
from vicinal.linear import PLSClassifier, PLSClassifierCV, PLSRegressor, PLSRegressorCV
from vicinal.local import (
    LocalPLSClassifier,
    LocalPLSClassifierCV,
    LocalPLSRegressor,
    LocalPLSRegressorCV,
)
from vicinal.model.pipeline import ModelOutput, ModelPipeline
from vicinal.model.protocols import Predictor
from vicinal.model.targets import (
    ClassificationTarget,
    Target,
    get_classification_columns,
    get_regression_columns,
)

MAX_GLOBAL_COMPONENTS = 25
INNER_FOLD_COUNT = 5


@dataclass(frozen=True)
class Regression:
    error_name: ClassVar[str] = "rmsep"

    def get_columns(self, name: str) -> list[str]:
        return get_regression_columns(name)

    def predict(self, model: ModelPipeline, X: pd.DataFrame) -> ModelOutput:
        return model.predict_values(X)

    def compute_errors(self, predictions: FloatArray, values: LabelArray) -> FloatArray:
        return predictions - values

    def compute_losses(self, predictions: FloatArray, values: LabelArray) -> FloatArray:
        return np.abs(predictions - values)

    def measure_error(self, predictions: FloatArray, values: LabelArray) -> float:
        """Return the RMSEP."""
        return float(np.sqrt(np.mean((predictions - values) ** 2)))

    def scale_errors(
        self, predictions: FloatArray, values: LabelArray, factor: float
    ) -> FloatArray:
        return predictions + (factor - 1) * self.compute_errors(predictions, values)

    def restrict_to(self, values: LabelArray) -> Regression:
        return self

    def build_global_pls(self) -> Predictor:
        return PLSRegressorCV(MAX_GLOBAL_COMPONENTS, cv=INNER_FOLD_COUNT)

    def build_local_pls(self, **parameters: Any) -> Predictor:
        # The mean over component counts is much less sensitive to tuning noise than one count.
        # Precise data need many components, and then the low counts would only degrade the mean.
        return LocalPLSRegressorCV(average="mean", min_components=[3, 10], **parameters)

    def build_fixed_global_pls(self, component_count: int) -> Predictor:
        return PLSRegressor(component_count)

    def build_fixed_local_pls(self, neighbor_count: int | str, component_count: int) -> Predictor:
        return LocalPLSRegressor(neighbor_count, component_count)

    def build_ensemble(self, random_state: int | None) -> Predictor:
        return SpectralEnsemble(random_state=random_state)

    def convert_scores(self, scores: FloatArray) -> dict[str, FloatArray]:
        """Convert scikit-learn's scores, of which the highest is best, to a column of errors."""
        return {"rmse": -scores}


@dataclass(frozen=True, eq=False)
class Classification:
    classes: LabelArray  # sorted

    error_name: ClassVar[str] = "error_rate"

    def get_columns(self, name: str) -> list[str]:
        return get_classification_columns(name, self.classes)

    def predict(self, model: ModelPipeline, X: pd.DataFrame) -> ModelOutput:
        return model.predict_probabilities(X, self.classes)

    def compute_errors(self, predictions: FloatArray, values: LabelArray) -> FloatArray:
        """Return the probabilities minus the class indicators."""
        return predictions - (values[:, None] == self.classes)

    def compute_losses(self, predictions: FloatArray, values: LabelArray) -> FloatArray:
        return (self.classes[predictions.argmax(axis=1)] != values).astype(float)

    def measure_error(self, predictions: FloatArray, values: LabelArray) -> float:
        """Return the error rate."""
        return float(self.compute_losses(predictions, values).mean())

    def scale_errors(
        self, predictions: FloatArray, values: LabelArray, factor: float
    ) -> FloatArray:
        scaled = np.maximum(
            predictions + (factor - 1) * self.compute_errors(predictions, values), 0
        )
        return scaled / scaled.sum(axis=1, keepdims=True)

    def restrict_to(self, values: LabelArray) -> Classification:
        """Return the task whose classes are those that occur in ``values``."""
        return Classification(np.unique(values))

    def build_global_pls(self) -> Predictor:
        return PLSClassifierCV(MAX_GLOBAL_COMPONENTS, cv=INNER_FOLD_COUNT)

    def build_local_pls(self, **parameters: Any) -> Predictor:
        return LocalPLSClassifierCV(**parameters)

    def build_fixed_global_pls(self, component_count: int) -> Predictor:
        return PLSClassifier(component_count)

    def build_fixed_local_pls(self, neighbor_count: int | str, component_count: int) -> Predictor:
        return LocalPLSClassifier(neighbor_count, component_count)

    def build_ensemble(self, random_state: int | None) -> Predictor:
        return SpectralEnsembleClassifier(random_state=random_state)

    def convert_scores(self, scores: FloatArray) -> dict[str, FloatArray]:
        return {"error_rate": 1 - scores}


type Task = Regression | Classification


def get_task(target: Target) -> Task:
    if isinstance(target, ClassificationTarget):
        return Classification(target.classes)
    return Regression()
