"""The assessment of a selection: the whole search, repeated in an outer cross-validation."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from vicinal._core.checks import check_targets
from vicinal._core.types import BoolArray, CrossValidationLike, FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.linear import PLSRegressorCV
from vicinal.scoring.folds import concatenate_test_rows
from vicinal.scoring.significance import SIGNIFICANCE_LEVEL
from vicinal.selection._base import Selector
from vicinal.selection.interval_pls import IntervalPLS
from vicinal.validation.preparation import AlignedSamples, align_samples, group_dependent_samples
from vicinal.validation.refitting import arrange_by_row, map_folds

_DEFAULT_FOLD_COUNT = 5
_MIN_BASELINE_COMPONENTS = 20
_MIN_STABLE_FREQUENCY = 0.5


@dataclass(frozen=True, eq=False)
class SelectionAssessment:
    """Errors on rows that had no part in the selection, pooled over targets.

    Attributes
    ----------
    rmse, full_rmse, mean_rmse : float
        With the selection, with the full spectrum, and of predicting the training mean.
    r2, full_r2 : float
    p_value : float
        Of a one-sided paired t test that selection lowers the squared error. A group counts once.
    frequency : ndarray of shape (intervals,)
        The fraction of outer folds that chose each interval; for `StepwiseSelector`, each column.
    limits : ndarray of shape (intervals, 2)
        The first and last wavelength of each, or column indices without an axis.
    measured : ndarray of shape (samples[, targets])
    predictions, full_predictions : ndarray of shape (repeats, samples[, targets])
    """

    rmse: float
    full_rmse: float
    mean_rmse: float
    r2: float
    full_r2: float
    p_value: float
    frequency: FloatArray
    limits: FloatArray
    measured: FloatArray
    predictions: FloatArray
    full_predictions: FloatArray

    @property
    def helps(self) -> bool:
        """Whether selection beats the mean, and the full spectrum by more than chance (5 %)."""
        has_lowest_error = self.rmse < min(self.full_rmse, self.mean_rmse)
        return has_lowest_error and self.p_value < SIGNIFICANCE_LEVEL

    @property
    def verdict(self) -> str:
        """The conclusion in one sentence."""
        errors = f"RMSE {self.rmse:.4g} against {self.full_rmse:.4g} with the full spectrum"
        if min(self.rmse, self.full_rmse) >= self.mean_rmse:
            return (
                f"Selection does not help: {errors}, and neither beats predicting the mean "
                f"({self.mean_rmse:.4g})."
            )
        if self.helps:
            return f"Selection helps: {errors}."
        if self.rmse < self.full_rmse:
            return f"Selection does not help beyond chance: {errors} (p = {self.p_value:.2f})."
        return f"Selection does not help: {errors}."

    def tabulate_intervals(self, selector: IntervalPLS) -> pd.DataFrame:
        """Return ``selector.interval_scores_`` with `frequency` as a further column."""
        return selector.interval_scores_.assign(frequency=self.frequency)

    def find_unstable_intervals(self, selector: IntervalPLS) -> list[int]:
        """Return the intervals that ``selector`` chose, but fewer than half the folds did."""
        selected = np.sort(selector.selected_intervals_)
        return selected[self.frequency[selected] < _MIN_STABLE_FREQUENCY].tolist()


class _FoldResult(NamedTuple):
    predictions: FloatArray
    is_selected: BoolArray
    limits: FloatArray


def _find_selector(pipeline: Pipeline) -> int:
    """Return the index of the one selector in ``pipeline``."""
    indices = [index for index, step in enumerate(pipeline) if isinstance(step, Selector)]
    if len(indices) != 1:
        raise InvalidParameterError(
            f"The estimator has {len(indices)} selectors; give an IntervalPLS, a StepwiseSelector, "
            "or a pipeline with one of them."
        )
    return indices[0]


def _build_baseline(pipeline: Pipeline, selector_index: int) -> Pipeline:
    """Return ``pipeline`` without its selector, and with PLS if the selector was the last step."""
    earlier_steps = pipeline.steps[:selector_index]
    name, selector = pipeline.steps[selector_index]
    later_steps = pipeline.steps[selector_index + 1 :]
    if later_steps:
        return Pipeline([*earlier_steps, *later_steps])
    # The selector's own global model may be handicapped by a low limit or an early-stopping rule.
    regressor = PLSRegressorCV()
    if isinstance(selector, IntervalPLS):
        default_limit = max(_MIN_BASELINE_COMPONENTS, selector.max_components)
        max_components = selector.max_components_global or default_limit
        regressor = PLSRegressorCV(max_components, cv=selector.cv, scale=selector.scale)
    return Pipeline([*earlier_steps, (name, regressor)])


def _evaluate_fold(selector_index: int, model: Pipeline, queries: TableLike) -> _FoldResult:
    return _FoldResult(model.predict(queries), *model[selector_index]._get_candidates())


def _compute_paired_p_value(improvements: FloatArray, group_codes: IntArray) -> float:
    """Test that ``improvements`` (repeats, rows) are positive on average, with groups as units."""
    is_tested = ~np.isnan(improvements)
    tested_groups = np.broadcast_to(group_codes, improvements.shape)[is_tested]
    group_totals = pd.Series(improvements[is_tested]).groupby(tested_groups).sum()
    standard_error = group_totals.sem()
    if not standard_error > 0:
        return 1.0
    return float(stdtr(len(group_totals) - 1, -group_totals.mean() / standard_error))


def validate_selection(
    estimator: BaseEstimator,
    X: TableLike,
    y: TableLike,
    *,
    cv: CrossValidationLike = _DEFAULT_FOLD_COUNT,
    groups: TableLike | None = None,
    detect_dependence: bool = True,
    n_jobs: int | None = None,
) -> SelectionAssessment:
    """Repeat the whole selection in each outer fold, and compare it with the full spectrum.

    Parameters
    ----------
    estimator : IntervalPLS, StepwiseSelector, or a Pipeline with one of them
        The baseline is the same pipeline without the selector. Where the selector itself predicts,
        `PLSRegressorCV` replaces it, with up to 20 components or ``max_components_global``.
    X : array or DataFrame of shape (samples, wavelengths)
    y : array of shape (samples,) or (samples, targets)
    cv : int, "loo", splitter, list of (train, test) or fold labels, default=5
        The outer folds. `RandomFolds` with repeats gives more stable frequencies.
    groups : array of shape (samples,), optional
        Groups and replicates stay together in both loops.
    detect_dependence : bool, default=True
        Also keep together the rows that `find_dependent_rows` finds, such as replicate scans
        under different ids. It has no effect if ``cv`` is not one of vicinal's own forms.
    n_jobs : int, optional
        The number of concurrent outer folds, which divide the cores among them; one by default.
    """
    samples = align_samples(X, y, groups)
    if detect_dependence:
        samples, _ = group_dependent_samples(samples, cv, has_classes=False)
    return assess_selection(estimator, samples, cv, n_jobs)


def assess_selection(
    estimator: BaseEstimator,
    samples: AlignedSamples,
    cv: CrossValidationLike,
    n_jobs: int | None = None,
) -> SelectionAssessment:
    """Like `validate_selection`, for rows that are already aligned and grouped."""
    pipeline = estimator if isinstance(estimator, Pipeline) else Pipeline([("select", estimator)])
    selector_index = _find_selector(pipeline)
    measured = check_targets(samples.X, samples.y).copy()
    folds, group_codes = samples.make_folds(cv, _DEFAULT_FOLD_COUNT)

    fold_results = map_folds(
        partial(_evaluate_fold, selector_index),
        pipeline,
        samples,
        folds,
        n_jobs=n_jobs,
        label="Validating the selection",
    )
    baseline_results = map_folds(
        Pipeline.predict,
        _build_baseline(pipeline, selector_index),
        samples,
        folds,
        n_jobs=n_jobs,
        label="Validating the full spectrum",
    )
    mean_results = [
        np.broadcast_to(measured[train].mean(axis=0), measured[test].shape) for train, test in folds
    ]

    def arrange_predictions(results: list[FloatArray]) -> FloatArray:
        return arrange_by_row(results, folds, len(measured)).reshape(-1, *measured.shape)

    def compute_squared_errors(predictions: FloatArray) -> FloatArray:
        """Return (repeats, rows), averaged over the targets."""
        errors = (predictions - measured).reshape(len(predictions), len(measured), -1)
        return (errors**2).mean(axis=2)

    predictions = arrange_predictions([result.predictions for result in fold_results])
    full_predictions = arrange_predictions(baseline_results)
    squared_errors = compute_squared_errors(predictions)
    full_squared_errors = compute_squared_errors(full_predictions)
    mse = np.nanmean(squared_errors)
    full_mse = np.nanmean(full_squared_errors)
    mean_mse = np.nanmean(compute_squared_errors(arrange_predictions(mean_results)))
    tested_values = measured[concatenate_test_rows(folds)]
    variance = (tested_values - tested_values[0]).var(axis=0).mean() or np.nan
    return SelectionAssessment(
        rmse=float(np.sqrt(mse)),
        full_rmse=float(np.sqrt(full_mse)),
        mean_rmse=float(np.sqrt(mean_mse)),
        r2=float(1 - mse / variance),
        full_r2=float(1 - full_mse / variance),
        p_value=_compute_paired_p_value(full_squared_errors - squared_errors, group_codes),
        frequency=np.mean([result.is_selected for result in fold_results], axis=0),
        limits=fold_results[0].limits,
        measured=measured,
        predictions=predictions,
        full_predictions=full_predictions,
    )
