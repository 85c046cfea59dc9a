"""Preprocessing steps and a final estimator."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from vicinal._core.arrays import make_read_only, split_row_blocks
from vicinal._core.types import FloatArray, IntArray, LabelArray
from vicinal.linear.protocols import FeatureSelector, LinearPredictor, TunedEstimator
from vicinal.model.protocols import Classifier, Predictor, SpreadPredictor, Transformer
from vicinal.preprocessing import describe_steps


class ModelOutput(NamedTuple):
    predictions: FloatArray  # (rows,) values, or (rows, classes) probabilities
    spreads: FloatArray | None  # (rows,), the SD among the members of an ensemble


@dataclass(frozen=True, eq=False)
class ModelPipeline:
    """Steps and an estimator, either all unfitted (a template) or all fitted."""

    steps: tuple[Transformer, ...]
    estimator: Predictor

    def transform[Table: (FloatArray, pd.DataFrame)](self, X: Table) -> Table:
        return apply_steps(self.steps, X)

    def predict_values(self, X: FloatArray | pd.DataFrame) -> ModelOutput:
        features = apply_steps(self.steps, X)
        if isinstance(self.estimator, SpreadPredictor):
            values, spreads = self.estimator.predict_with_spread(features)
            return ModelOutput(np.ravel(values), spreads)
        return ModelOutput(np.ravel(self.estimator.predict(features)), None)

    def predict_probabilities(
        self, X: FloatArray | pd.DataFrame, classes: LabelArray
    ) -> ModelOutput:
        """Return a column for each of ``classes``, a sorted superset of the estimator's."""
        features = apply_steps(self.steps, X)
        classifier = cast("Classifier", self.estimator)
        if isinstance(self.estimator, SpreadPredictor):
            probabilities, spreads = self.estimator.predict_with_spread(features)
        else:
            probabilities, spreads = classifier.predict_proba(features), None
        return ModelOutput(expand_classes(probabilities, classifier.classes_, classes), spreads)

    def get_linear_model(self) -> LinearPredictor | None:
        """Return the estimator, or the one that it tuned, if it is one linear equation."""
        candidates: list[object] = [self.estimator]
        if isinstance(self.estimator, TunedEstimator):
            candidates.append(self.estimator.best_estimator_)
        for candidate in candidates:
            if (
                isinstance(candidate, LinearPredictor)
                and np.size(candidate.coef_) == self.estimator.n_features_in_
            ):
                return candidate
        return None

    def describe_preprocessing(self) -> str:
        """Return the recipe of the steps, without any wavelength selector."""
        return describe_steps(step for step in self.steps if not isinstance(step, FeatureSelector))


def expand_classes(
    probabilities: FloatArray, fitted_classes: LabelArray, classes: LabelArray
) -> FloatArray:
    """Add columns of 0 for the ``classes`` that the training rows lacked."""
    expanded = np.zeros((len(probabilities), len(classes)))
    expanded[:, np.searchsorted(classes, fitted_classes)] = probabilities
    return expanded


def apply_steps[Table: FloatArray | pd.DataFrame](steps: Iterable[Transformer], X: Table) -> Table:
    """Apply fitted steps to an array, or to a DataFrame, which keeps its index."""
    for step in steps:
        transformed = step.transform(X)
        if isinstance(X, pd.DataFrame) and not isinstance(transformed, pd.DataFrame):
            transformed = pd.DataFrame(transformed, X.index, copy=False)
        X = transformed
    return X


def transform_library_rows(
    steps: tuple[Transformer, ...], library: pd.DataFrame, rows: IntArray
) -> pd.DataFrame:
    """Apply fitted steps to ascending ``rows`` of the library, a block at a time.

    The result is read-only, so that an estimator can keep it without a copy.
    """
    if not steps and len(rows) == len(library):
        return library
    values = np.empty(0)
    columns = library.columns
    for block in split_row_blocks(len(rows), library.shape[1]):
        block_rows = rows[block]
        spectra = library.to_numpy()[block_rows]
        frame = pd.DataFrame(spectra, library.index[block_rows], library.columns, copy=False)
        transformed = apply_steps(steps, frame)
        if block.start == 0:
            values = np.empty((len(rows), transformed.shape[1]))
            columns = transformed.columns
        values[block] = transformed.to_numpy()
    return pd.DataFrame(make_read_only(values), library.index[rows], columns, copy=False)
