"""Held-out predictions of a whole fitting procedure."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from vicinal._core.arrays import split_row_blocks, subsample_indices
from vicinal._core.types import FloatArray, IntArray
from vicinal.calibration.fitting import is_local, is_self_validating, refit_on_rows, refit_pipeline
from vicinal.calibration.model_selection import MAX_TUNING_ROWS, ModelSearch
from vicinal.calibration.tasks import Task
from vicinal.calibration.training_set import TrainingSet
from vicinal.ensemble.protocols import SelfValidatingEstimator
from vicinal.linear.skill import suppress_skill_warnings
from vicinal.model.evidence import HeldOutPredictions
from vicinal.model.pipeline import ModelOutput, ModelPipeline
from vicinal.scoring import Fold
from vicinal.uncertainty.concurrency import count_affordable_tasks
from vicinal.validation.runner import run_folds

type FitFunction = Callable[[TrainingSet, IntArray], ModelPipeline]


def predict_held_out(
    fit: FitFunction,
    task: Task,
    samples: TrainingSet,
    folds: Sequence[Fold],
    label: str,
    *,
    is_parallel_fit: bool,
) -> HeldOutPredictions:
    """Predict the test rows of each fold with ``fit(samples, training_rows)``.

    The folds run concurrently, unless each fit uses all threads itself (``is_parallel_fit``).
    """
    tasks = [partial(_run_fold, fit, task, samples, fold) for fold in folds]
    row_count = max(len(train) for train, _ in folds)
    concurrency = 1 if is_parallel_fit else count_affordable_tasks(row_count, samples.column_count)
    outputs = run_folds(tasks, label, max_concurrency=concurrency)
    tests = [test for _, test in folds]
    fold_numbers = np.repeat(np.arange(len(folds)), [len(test) for test in tests])
    return _sort_entries(np.concatenate(tests), fold_numbers, _concatenate_outputs(outputs))


def get_ensemble_predictions(model: ModelPipeline) -> HeldOutPredictions:
    """Return the held-out predictions that an ensemble made while it was fitted."""
    assert isinstance(model.estimator, SelfValidatingEstimator)
    rows, folds, predictions, spreads = model.estimator.get_validation()
    return _sort_entries(rows, folds, ModelOutput(predictions, spreads))


def predict_with_fixed_hyperparameters(
    model: ModelPipeline, task: Task, samples: TrainingSet, folds: list[Fold], label: str
) -> HeldOutPredictions:
    """Cross-validate a fitted model on other rows or folds, with no new search."""
    if not is_self_validating(model):
        fit = partial(refit_on_rows, model)
        return predict_held_out(fit, task, samples, folds, label, is_parallel_fit=is_local(model))
    ensemble = copy(model.estimator).set_params(cv=folds)
    return get_ensemble_predictions(refit_pipeline(replace(model, estimator=ensemble), samples))


def get_held_out_folds(samples: TrainingSet, held_out: HeldOutPredictions) -> list[Fold]:
    """Return the test rows of each fold, with all rows that are independent of them."""
    tests = [held_out.rows[held_out.folds == number] for number in np.unique(held_out.folds)]
    return [(samples.find_independent_rows(test), test) for test in tests]


def predict_baseline(
    search: ModelSearch, samples: TrainingSet, held_out: HeldOutPredictions, name: str
) -> FloatArray:
    """Predict the entries of ``held_out`` by global PLS, which is tuned within each fold."""
    # A global model gains nothing from more rows than this.
    folds = [
        (train[subsample_indices(len(train), MAX_TUNING_ROWS)], test)
        for train, test in get_held_out_folds(samples, held_out)
    ]
    label = f"Validating global PLS for {name}"
    return predict_held_out(
        search.fit, search.task, samples, folds, label, is_parallel_fit=False
    ).predictions


def _run_fold(fit: FitFunction, task: Task, samples: TrainingSet, fold: Fold) -> ModelOutput:
    train, test = fold
    with suppress_skill_warnings():
        model = fit(samples, train)
        blocks = split_row_blocks(len(test), samples.column_count)
        outputs = [task.predict(model, samples.select(test[block]).transform()) for block in blocks]
    return _concatenate_outputs(outputs)


def _concatenate_outputs(outputs: Sequence[ModelOutput]) -> ModelOutput:
    predictions, spreads = zip(*outputs, strict=True)
    has_spreads = spreads[0] is not None
    return ModelOutput(
        np.concatenate(predictions), np.concatenate(spreads) if has_spreads else None
    )


def _sort_entries(rows: IntArray, folds: IntArray, output: ModelOutput) -> HeldOutPredictions:
    order = np.lexsort((folds, rows))
    spreads = None if output.spreads is None else output.spreads[order]
    return HeldOutPredictions(rows[order], folds[order], output.predictions[order], spreads)
