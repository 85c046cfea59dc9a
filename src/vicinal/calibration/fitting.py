"""Fitting a pipeline on a training set, with one copy of the spectra."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from vicinal._core.arrays import count_distinct
from vicinal._core.types import IntArray, LabelArray
from vicinal.calibration.training_set import TrainingSet
from vicinal.ensemble.protocols import SelfValidatingEstimator
from vicinal.linear.protocols import FeatureSelector, TunedEstimator
from vicinal.model.pipeline import ModelPipeline
from vicinal.model.protocols import (
    CrossValidatedEstimator,
    NeighborhoodModel,
    SpikableEstimator,
    Transformer,
    WavelengthSelector,
)
from vicinal.neighbors.spiking import resolve_spiked_rows
from vicinal.preprocessing.base import SpectralStep, learns_from_data


def flatten_pipeline(model: object) -> Iterator[Any]:
    """Yield the estimators of a pipeline, and of any pipelines within it, in order."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from flatten_pipeline(step)
    elif model is not None and model != "passthrough":
        yield model


def has_supervised_steps(model: ModelPipeline) -> bool:
    """Return whether a step may learn from y, as a selector or a projection does."""
    return any(
        isinstance(step, FeatureSelector) or not isinstance(step, SpectralStep)
        for step in model.steps
    )


def is_self_validating(model: ModelPipeline) -> bool:
    """An ensemble cross-validates its own choices, but not a selection in front of it."""
    return isinstance(model.estimator, SelfValidatingEstimator) and not has_supervised_steps(model)


def is_local(model: ModelPipeline) -> bool:
    """Return whether the estimator fits a model per query, which it does on all threads."""
    return isinstance(model.estimator, NeighborhoodModel | SpikableEstimator)


def fit_pipeline(template: ModelPipeline, samples: TrainingSet) -> ModelPipeline:
    """Fit copies of the steps and the estimator."""
    steps: tuple[Transformer, ...] = ()
    for step in template.steps:
        steps += (_fit_step(step, steps, samples),)
    estimator = _fit_copy(template.estimator, samples.transform(steps), samples)
    return ModelPipeline(steps, estimator)


def refit_pipeline(model: ModelPipeline, samples: TrainingSet) -> ModelPipeline:
    """Fit a fitted pipeline on other rows, with the same hyperparameters and wavelengths."""
    if isinstance(model.estimator, WavelengthSelector):
        model = ModelPipeline(
            (*model.steps, model.estimator), model.estimator.get_final_regressor()
        )
    steps: tuple[Transformer, ...] = ()
    for step in model.steps:
        is_selector = isinstance(step, FeatureSelector)
        steps += (step if is_selector else _fit_step(_get_tuned(step), steps, samples),)
    X = samples.transform(steps)
    if isinstance(model.estimator, SelfValidatingEstimator):
        return ModelPipeline(steps, model.estimator.refit(X, samples.values, _get_groups(samples)))
    return ModelPipeline(steps, _fit_copy(_get_tuned(model.estimator), X, samples))


def fit_on_rows(template: ModelPipeline, samples: TrainingSet, rows: IntArray) -> ModelPipeline:
    return fit_pipeline(renumber_spiked_rows(template, samples.ids, rows), samples.select(rows))


def refit_on_rows(model: ModelPipeline, samples: TrainingSet, rows: IntArray) -> ModelPipeline:
    return refit_pipeline(renumber_spiked_rows(model, samples.ids, rows), samples.select(rows))


def renumber_spiked_rows(model: ModelPipeline, ids: LabelArray, rows: IntArray) -> ModelPipeline:
    """Return the pipeline for a subset of ``rows``: spiked rows outside it are dropped."""
    if not isinstance(model.estimator, SpikableEstimator):
        return model
    included, excluded = resolve_spiked_rows(model.estimator, ids)
    estimator = clone(_get_tuned(model.estimator)).set_params(
        include=np.flatnonzero(np.isin(rows, included)).tolist() or None,
        exclude=np.flatnonzero(np.isin(rows, excluded)).tolist() or None,
        include_ids=None,
        exclude_ids=None,
    )
    return replace(model, estimator=estimator)


def _get_tuned(estimator: Any) -> Any:
    return estimator.best_estimator_ if isinstance(estimator, TunedEstimator) else estimator


def _fit_step(
    step: Transformer, fitted_steps: tuple[Transformer, ...], samples: TrainingSet
) -> Transformer:
    if learns_from_data(step):
        return _fit_copy(step, samples.transform(fitted_steps), samples)
    first_row = samples.select(slice(1))
    return clone(step).fit(first_row.transform(fitted_steps))


def _get_groups(samples: TrainingSet) -> IntArray | None:
    codes = samples.inner_group_codes
    return codes if count_distinct(codes) < len(codes) else None


def _fit_copy(template: Any, X: pd.DataFrame, samples: TrainingSet) -> Any:
    estimator = clone(template)
    if not has_fit_parameter(estimator, "groups"):
        return estimator.fit(X, samples.values)
    if isinstance(estimator, CrossValidatedEstimator) and isinstance(estimator.cv, Integral):
        # A fold can have fewer groups than the library that the count was chosen for.
        estimator.cv = min(int(estimator.cv), count_distinct(samples.inner_group_codes))
    return estimator.fit(X, samples.values, groups=_get_groups(samples))
