"""Steps and linear models that keep what prediction needs, and nothing about any single sample."""

from dataclasses import replace
from typing import NamedTuple, Never, Self

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from vicinal._core.arrays import split_row_blocks
from vicinal._core.checks import check_queries
from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidParameterError, InvalidSpectrumError
from vicinal.linear import PLSClassifier
from vicinal.linear.protocols import LinearPredictor, TunedEstimator
from vicinal.model.pipeline import ModelPipeline
from vicinal.model.protocols import Transformer
from vicinal.model.state import CalibrationState
from vicinal.preprocessing.base import Step
lazy from vicinal.selection import IntervalPLS

_COLUMN_ATTRIBUTES = ("n_features_in_", "wavelengths_", "feature_names_in_")
# A power of two scales exactly, and a large one keeps the offset's rounding out of the weights.
_PROBE_AMPLITUDE = 2.0**30
_AFFINITY_TOLERANCE = 1e-9
_SYNTHETIC_SPECTRUM_COUNT = 10


class ColumnSelection(Step):
    """Keeps the columns that a wavelength selector chose."""

    def __init__(self, columns: IntArray) -> None:
        self.columns = columns

    def get_support(self) -> BoolArray:
        return np.isin(np.arange(self.n_features_in_), self.columns)

    def _prepare(self) -> None:
        self._column_indices = self.columns

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        block.take(self.columns, axis=1, out=out, mode="clip")


class _FixedEstimator(BaseEstimator):
    """An estimator that was derived from a fitted one, and that has no training procedure."""

    coef_: FloatArray
    intercept_: FloatArray
    n_features_in_: int

    @classmethod
    def from_fitted(cls, source: object, coef: FloatArray, intercept: FloatArray) -> Self:
        """Return an estimator with these coefficients, for the input columns of ``source``."""
        estimator = cls()
        attributes = vars(source)
        for name in _COLUMN_ATTRIBUTES:
            if name in attributes:
                setattr(estimator, name, attributes[name])
        estimator.coef_ = coef
        estimator.intercept_ = intercept
        return estimator

    def fit(self, X: TableLike, y: TableLike | None = None) -> Never:
        raise InvalidParameterError(
            f"{type(self).__name__} is part of a compact calibration, and cannot be fitted. Use "
            "the full model file."
        )

    def _evaluate(self, X: TableLike) -> FloatArray:
        return check_queries(self, X) @ self.coef_.T + self.intercept_


class LinearProjection(_FixedEstimator):
    """Maps spectra to the scores ``X @ coef_.T + intercept_``."""

    def transform(self, X: TableLike) -> FloatArray:
        return self._evaluate(X)


class LinearEquation(RegressorMixin, _FixedEstimator):
    """Predicts ``X @ coef_ + intercept_``."""

    def predict(self, X: TableLike) -> FloatArray:
        return self._evaluate(X)


class SoftmaxEquation(ClassifierMixin, _FixedEstimator):
    """Predicts the probabilities ``softmax(X @ coef_.T + intercept_)``."""

    classes_: LabelArray

    def predict_proba(self, X: TableLike) -> FloatArray:
        return softmax(self._evaluate(X), axis=1)

    def predict(self, X: TableLike) -> LabelArray:
        return self.classes_[self._evaluate(X).argmax(axis=1)]


def extract_equation(model: ModelPipeline) -> LinearEquation | SoftmaxEquation | None:
    """Return the estimator as one global equation, or None if it is not one."""
    estimator: object = model.estimator
    if isinstance(estimator, LinearEquation | SoftmaxEquation):
        return estimator
    if isinstance(estimator, IntervalPLS):  # its model has only the selected columns
        coefficients = np.zeros(estimator.n_features_in_)
        coefficients[estimator.get_support()] = np.ravel(estimator.best_estimator_.coef_)
        intercept = np.ravel(estimator.best_estimator_.intercept_)[0]
        return LinearEquation.from_fitted(estimator, coefficients, intercept)
    if isinstance(estimator, TunedEstimator):
        estimator = estimator.best_estimator_
    if isinstance(estimator, PLSClassifier):
        equation = SoftmaxEquation.from_fitted(
            model.estimator,
            estimator.sharpness_ * estimator.coef_,
            estimator.sharpness_ * np.ravel(estimator.intercept_),
        )
        equation.classes_ = estimator.classes_
        return equation
    if not isinstance(estimator, LinearPredictor):
        return None
    coefficients = np.ravel(estimator.coef_)
    intercept = np.ravel(estimator.intercept_)[0]
    return LinearEquation.from_fitted(model.estimator, coefficients, intercept)


class AffineMap(NamedTuple):
    """The map ``X @ matrix.T + offsets``."""

    matrix: csr_array  # (outputs, inputs)
    offsets: FloatArray


def probe_affine_map(step: Transformer) -> AffineMap | None:
    """Return the matrix of a fitted step from its response to unit vectors, if it is affine."""
    column_count = vars(step)["n_features_in_"]
    test_rows = np.random.default_rng(0).normal(size=(2, column_count)) * _PROBE_AMPLITUDE
    try:
        offsets = step.transform(np.zeros((1, column_count)))[0]
        responses = step.transform(np.vstack([test_rows, test_rows.sum(axis=0)])) - offsets
    except InvalidSpectrumError:
        return None
    residual = responses[0] + responses[1] - responses[2]
    if np.abs(residual).max() > _AFFINITY_TOLERANCE * np.abs(responses).max():
        return None
    columns = []
    for block in split_row_blocks(column_count, column_count):
        row_count = len(range(column_count)[block])
        probes = _PROBE_AMPLITUDE * np.eye(row_count, column_count, block.start)
        columns.append(csr_array(((step.transform(probes) - offsets) / _PROBE_AMPLITUDE).T))
    return AffineMap(hstack(columns, format="csr"), offsets)


def remove_sample_records(state: CalibrationState) -> CalibrationState:
    """Drop the standards, and whatever can hold an id: notes, descriptions and file names."""
    history = tuple(
        replace(entry, sources=(), notes=(), exclusions=()) for entry in state.provenance.history
    )
    targets = {
        name: replace(
            target, standards=target.standards and replace(target.standards, table=None), notes=()
        )
        for name, target in state.targets.items()
    }
    config = replace(
        state.config,
        model=None,
        select=None if isinstance(state.config.select, str) else state.config.select,
        cv=None if isinstance(state.config.cv, str) else state.config.cv,
    )
    transfer = state.transfer and replace(state.transfer, example_spectra=synthesize_spectra(state))
    return replace(
        state,
        config=config,
        provenance=replace(state.provenance, sources=(), history=history),
        targets=frozendict(targets),
        transfer=transfer,
        notes=(),
    )


def get_mean_spectrum(state: CalibrationState) -> FloatArray:
    """Return the library's mean on the axis of the queries, as a matrix of one row."""
    return _convert_to_query_axis(state, state.outlier_detector.components.mean[None])


def synthesize_spectra(state: CalibrationState, spread: float = 1.0) -> FloatArray:
    """Return spectra on the axis of the queries, with random scores on the leading components.

    ``spread`` is the SD of the scores relative to the library's. Unlike the mean, random spectra
    are never equidistant from two cluster centres, where rounding would decide their order.
    """
    components = state.outlier_detector.components
    leading = slice(components.leading_count)
    shape = _SYNTHETIC_SPECTRUM_COUNT, components.leading_count
    scores = np.random.default_rng(0).normal(0, spread * components.score_sds[leading], shape)
    deviations = scores @ components.loadings[leading] / components.column_weights
    return _convert_to_query_axis(state, components.mean + deviations)


def _convert_to_query_axis(state: CalibrationState, spectra: FloatArray) -> FloatArray:
    if state.transfer is None:
        return spectra
    library_axis = state.schema.wavelengths
    query_axis = state.query_schema.wavelengths
    if library_axis is None or query_axis is None:  # the columns then correspond one to one
        return spectra
    return np.array([np.interp(query_axis, library_axis, spectrum) for spectrum in spectra])
