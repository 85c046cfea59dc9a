"""Refitting any estimator or pipeline in each fold, so that no fitted state leaks between folds."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from vicinal._core.checks import align_rows, describe_sample
from vicinal._core.threads import resolve_thread_count
from vicinal._core.types import CrossValidationLike, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.linear.skill import suppress_skill_warnings
from vicinal.scoring import Fold, make_adaptive_folds, replicate_groups
from vicinal.scoring.folds import concatenate_test_rows
from vicinal.scoring.replicates import check_groups, count_groups
from vicinal.validation.preparation import (
    AUTOMATIC_CV_TYPES,
    AlignedSamples,
    Table,
    align_samples,
    group_dependent_samples,
)
from vicinal.validation.runner import run_folds

_DEFAULT_FOLD_COUNT = 5
_SEARCH_TYPES = (GridSearchCV, RandomizedSearchCV)


def iterate_steps(
    estimator: BaseEstimator | str | None, prefix: str = ""
) -> Iterator[tuple[str, BaseEstimator]]:
    """Yield each estimator in nested pipelines, with the prefix of its fit parameters."""
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from iterate_steps(step, f"{prefix}{name}__")
    elif estimator is not None and not isinstance(estimator, str):  # "passthrough"
        yield prefix, estimator


def get_final_step(estimator: BaseEstimator) -> BaseEstimator:
    """Return the last step of a pipeline, or the estimator itself."""
    *_, (_, final_step) = iterate_steps(estimator)
    return final_step


def fit_with_groups[Estimator: BaseEstimator](
    estimator: Estimator, X: TableLike, y: TableLike, groups: TableLike | None = None
) -> Estimator:
    """Fit a clone, passing the groups to every step that cross-validates.

    Steps whose ``fit`` takes ``groups`` get them, merged with the replicates in X (see
    `replicate_groups`), since an earlier step may drop the ids. scikit-learn's searches ignore
    groups when ``cv`` is a count, so with groups that count becomes venetian blinds.

    Parameters
    ----------
    estimator : estimator or Pipeline
        It is not modified.
    X : array or DataFrame of shape (samples, wavelengths)
    y : array of shape (samples,) or (samples, targets)
    groups : array of shape (samples,), optional

    Returns
    -------
    estimator
        The fitted clone.
    """
    group_labels = None if groups is None else check_groups(X, groups)
    return fit_samples(estimator, AlignedSamples(X, align_rows(X, y), group_labels))


def fit_samples[Estimator: BaseEstimator](
    estimator: Estimator, samples: AlignedSamples
) -> Estimator:
    """Like `fit_with_groups`, for rows that are already aligned."""
    model = clone(estimator)
    fit_parameters = _route_groups(model, samples)
    with config_context(enable_metadata_routing=False):
        return model.fit(samples.X, samples.y, **fit_parameters)


def _route_groups(model: BaseEstimator, samples: AlignedSamples) -> dict[str, IntArray]:
    """Return the ``groups`` fit parameters, and give the searches in ``model`` grouped folds."""
    X, y, groups, has_explicit_groups = samples
    consumers = [
        (prefix, step)
        for prefix, step in iterate_steps(model)
        if isinstance(step, _SEARCH_TYPES) or has_fit_parameter(step, "groups")
    ]
    if not consumers:
        return {}
    group_codes = replicate_groups(X, groups)
    if groups is None and count_groups(group_codes) == len(group_codes):
        return {}

    fit_parameters = {}
    for prefix, step in consumers:
        cv = vars(step).get("cv")
        has_automatic_folds = cv is None or isinstance(cv, Integral | str)
        accepts_groups = cv is None or isinstance(cv, AUTOMATIC_CV_TYPES)
        if has_automatic_folds and isinstance(step, _SEARCH_TYPES):
            step.cv = make_adaptive_folds(
                cv or _DEFAULT_FOLD_COUNT, X, y, group_codes, default=_DEFAULT_FOLD_COUNT
            )
        elif accepts_groups or (groups is not None and has_explicit_groups):
            fit_parameters[f"{prefix}groups"] = group_codes
    return fit_parameters


def _run_fold[Result](
    evaluate: Callable[[BaseEstimator, Table], Result],
    estimator: BaseEstimator,
    samples: AlignedSamples,
    fold: Fold,
) -> Result:
    train, test = fold
    # The outer error shows whether the procedure has skill.
    with suppress_skill_warnings():
        model = fit_samples(estimator, samples.take_rows(train))
        return evaluate(model, samples.X.take(test, 0))


def map_folds[Result](
    evaluate: Callable[[BaseEstimator, Table], Result],
    estimator: BaseEstimator,
    samples: AlignedSamples,
    folds: Sequence[Fold],
    *,
    n_jobs: int | None = None,
    label: str = "Validating",
) -> list[Result]:
    """Return ``evaluate(model, test_spectra)`` for a clone fitted on each fold's training rows.

    ``n_jobs`` folds run concurrently, one by default, and divide the available threads.
    """
    tasks = [partial(_run_fold, evaluate, estimator, samples, fold) for fold in folds]
    max_concurrency = 1 if n_jobs is None else resolve_thread_count(n_jobs)
    return run_folds(tasks, label, max_concurrency=max_concurrency)


def arrange_by_row(
    fold_results: Sequence[TableLike], folds: Sequence[Fold], row_count: int
) -> LabelArray:
    """Arrange the folds' results as (repeats, rows, ...); a row's k-th test is in repeat k.

    Rows that were tested less often contain NaN, or None for labels.
    """
    values = np.concatenate([np.asarray(result) for result in fold_results])
    test_rows = concatenate_test_rows(folds)
    repeat_indices = pd.Series(test_rows).groupby(test_rows).cumcount().to_numpy()
    repeat_count = repeat_indices.max() + 1
    shape = (repeat_count, row_count, *values.shape[1:])
    if len(test_rows) == repeat_count * row_count:
        arranged = np.empty(shape, values.dtype)
    else:
        arranged = np.full(shape, np.nan if values.dtype.kind == "f" else None)
    arranged[repeat_indices, test_rows] = values
    return arranged


def predict_out_of_fold(
    estimator: BaseEstimator,
    X: TableLike,
    y: TableLike,
    *,
    cv: CrossValidationLike = _DEFAULT_FOLD_COUNT,
    groups: TableLike | None = None,
    method: str = "predict",
    detect_dependence: bool = True,
    n_jobs: int | None = None,
) -> LabelArray:
    """Predict each row with a clone that was fitted without it, its group and its replicates.

    Parameters
    ----------
    estimator : estimator or Pipeline
    X : array or DataFrame of shape (samples, wavelengths)
    y : array of shape (samples,) or (samples, targets)
    cv : int, "loo", splitter, list of (train, test) or fold labels, default=5
        See `make_folds`. No row may be tested twice.
    groups : array of shape (samples,), optional
        Kept together in these folds, and passed on as in `fit_with_groups`.
    method : str, default="predict"
    detect_dependence : bool, default=True
        Also keep together the rows that `find_dependent_rows` finds, such as replicate scans
        under different ids. It has no effect if ``cv`` is not one of vicinal's own forms.
    n_jobs : int, optional
        The number of concurrent folds, which divide the cores among them; one by default.

    Returns
    -------
    ndarray of shape (samples, ...)
        In row order; NaN (None for labels) where a row is in no test set.
    """
    samples = align_samples(X, y, groups)
    if detect_dependence:
        samples, _ = group_dependent_samples(samples, cv, has_classes=is_classifier(estimator))
    folds, _ = samples.make_folds(cv, _DEFAULT_FOLD_COUNT)
    is_tested_twice = np.bincount(concatenate_test_rows(folds)) > 1
    if is_tested_twice.any():
        sample = describe_sample(samples.X, is_tested_twice.argmax())
        raise InvalidParameterError(
            f"cv tests {sample} more than once; for repeated folds use double_cv."
        )

    def call_method(model: BaseEstimator, queries: Table) -> TableLike:
        result = getattr(model, method)(queries)
        if method != "predict_proba":
            return result
        # A rare class may be absent from the training rows.
        probabilities = pd.DataFrame(result, columns=model.classes_)
        return probabilities.reindex(columns=np.unique(samples.y), fill_value=0.0)

    fold_results = map_folds(call_method, estimator, samples, folds, n_jobs=n_jobs)
    return arrange_by_row(fold_results, folds, len(samples.X))[0]
