"""Double (nested) cross-validation: an inner loop tunes, and an outer loop estimates the error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline

from vicinal import scoring
from vicinal._core.checks import check_choice, check_spectra
from vicinal._core.threads import resolve_thread_count
from vicinal._core.types import (
    CrossValidationLike,
    FloatArray,
    IntArray,
    LabelArray,
    RandomStateLike,
    TableLike,
)
from vicinal.linear import PCRegressorCV, PLSRegressorCV
from vicinal.linear.held_out import is_rotation_invariant, project_onto_row_space
from vicinal.linear.paths import extend_path
from vicinal.linear.pls import build_pls_settings
from vicinal.linear.protocols import ComponentModel, TunedEstimator
from vicinal.scoring import Fold, RandomFolds, replicate_groups
from vicinal.scoring.pairs import PerTarget
from vicinal.scoring.replicates import count_groups
from vicinal.validation.dependence import Dependence
from vicinal.validation.preparation import AlignedSamples, align_samples, group_dependent_samples
from vicinal.validation.refitting import arrange_by_row, map_folds

_DEFAULT_FOLD_COUNT = 4
# With this many outer folds per thread, concurrent outer folds balance better than inner ones.
_MIN_FOLDS_PER_THREAD = 2


@dataclass(frozen=True, eq=False)
class DoubleCVResult:
    """Outer-fold predictions, and the figures that follow from them.

    Figures pool all repeats, and have one value per target where y has several.

    Attributes
    ----------
    measured : ndarray of shape (samples[, targets])
    predictions : ndarray of shape (repeats, samples[, targets])
        NaN (None for labels) where a row was not tested.
    folds : list of (train, test)
        The outer folds of all repeats.
    n_components : ndarray of shape (folds,) or None
        The count that each outer fold chose; None if the last step has no components.
    final_components : int or None
        The count to use for the final model.
    paths : ndarray of shape (repeats, samples, 1 + components[, targets]) or None
        Predictions with one fixed count in every outer fold, for `PLSRegressorCV` and
        `PCRegressorCV`.
    dependence : Dependence or None
        The dependent rows that were detected; None if there was no search for them.
    """

    measured: LabelArray
    predictions: LabelArray
    folds: list[Fold]
    n_components: IntArray | None
    final_components: int | None
    paths: FloatArray | None
    dependence: Dependence | None = None

    def _apply_metric(
        self, metric: Callable[[TableLike, TableLike], PerTarget], predictions: FloatArray
    ) -> PerTarget:
        """Pool the repeats, and exclude the rows that were not tested."""
        measured = np.where(np.isnan(predictions), np.nan, self.measured)
        pooled_shape = (-1, *self.measured.shape[1:])
        return metric(measured.reshape(pooled_shape), predictions.reshape(pooled_shape))

    @property
    def errors(self) -> FloatArray:
        """Predicted minus measured, shaped like ``predictions``."""
        return self.predictions - self.measured

    @property
    def sep(self) -> PerTarget:
        """The standard deviation of the errors (n - 1)."""
        return self._apply_metric(scoring.sep, self.predictions)

    @property
    def rmsep(self) -> PerTarget:
        """The root mean square of the errors."""
        return self._apply_metric(scoring.rmsep, self.predictions)

    @property
    def bias(self) -> PerTarget:
        """The mean of the errors."""
        return self._apply_metric(scoring.bias, self.predictions)

    @property
    def r2(self) -> PerTarget:
        """1 - squared errors / squares about the measured mean; about 0 or less without skill."""
        return self._apply_metric(scoring.r2, self.predictions)

    @property
    def sep_by_repeat(self) -> FloatArray:
        """SEP of each repeat: (repeats[, targets])."""
        return np.array([self._apply_metric(scoring.sep, repeat) for repeat in self.predictions])

    @property
    def sep_spread(self) -> PerTarget:
        """The standard deviation of SEP between repeats; NaN for one repeat."""
        values = self.sep_by_repeat
        return values.std(axis=0, ddof=1) if len(values) > 1 else values[0] * np.nan

    @property
    def sep_by_components(self) -> FloatArray | None:
        """SEP with a fixed count, from 0: (1 + components[, targets])."""
        return None if self.paths is None else self._compute_sep_curve(self.paths)

    @property
    def sep_by_repeat_and_components(self) -> FloatArray | None:
        """The same for each repeat: (repeats, 1 + components[, targets])."""
        if self.paths is None:
            return None
        return np.array([self._compute_sep_curve(repeat[None]) for repeat in self.paths])

    def _compute_sep_curve(self, paths: FloatArray) -> FloatArray:
        predictions_by_count = np.moveaxis(paths, 2, 0)
        return np.array([self._apply_metric(scoring.sep, path) for path in predictions_by_count])

    @property
    def component_counts(self) -> IntArray | None:
        """How many outer folds chose 0, 1, 2, ... components."""
        if self.n_components is None:
            return None
        path_length = 0 if self.paths is None else self.paths.shape[2]
        return np.bincount(self.n_components, minlength=path_length)

    @property
    def error_rate(self) -> float:
        """For a classifier, the fraction of wrong classes."""
        is_tested = ~pd.isna(self.predictions)
        return float((self.predictions != self.measured)[is_tested].mean())


class _FoldResult(NamedTuple):
    predictions: LabelArray
    component_count: int | None
    path: FloatArray | None


def _get_component_count(model: BaseEstimator) -> int | None:
    count: object = None
    if isinstance(model, TunedEstimator):
        count = model.best_params_.get("n_components")
    if count is None and isinstance(model, ComponentModel):
        count = model.n_components_
    return int(count) if isinstance(count, Integral) else None


def _evaluate_fold(model: BaseEstimator, queries: TableLike) -> _FoldResult:
    while isinstance(model, Pipeline):
        if len(model) > 1:
            queries = model[:-1].transform(queries)
        model = model[-1]
    path = None
    if isinstance(model, PLSRegressorCV | PCRegressorCV):
        path = model.full_estimator_.predict_path(queries)
    return _FoldResult(model.predict(queries), _get_component_count(model), path)


def _compress_wide_spectra(model: PLSRegressorCV, samples: AlignedSamples) -> AlignedSamples:
    """Project wide spectra onto their row space, once for all folds. No prediction changes."""
    row_count, column_count = samples.X.shape
    is_invariant = is_rotation_invariant(build_pls_settings(model.scale, model.algorithm))
    # Other forms of cv may read the ids or the spectra.
    if column_count <= row_count or not is_invariant or not isinstance(model.cv, int | str):
        return samples
    # The projection drops the ids, and makes identical spectra differ by rounding.
    group_codes = replicate_groups(samples.X, samples.groups)
    groups = group_codes if count_groups(group_codes) < row_count else None
    return samples._replace(X=project_onto_row_space(check_spectra(samples.X)), groups=groups)


def _choose_final_count(counts: IntArray, final: str) -> int:
    if final == "median":
        return int(np.sort(counts)[(len(counts) - 1) // 2])
    return int(np.bincount(counts).argmax())


def _arrange_paths(
    fold_results: Sequence[_FoldResult], folds: Sequence[Fold], row_count: int
) -> FloatArray | None:
    paths = [result.path for result in fold_results if result.path is not None]
    if not paths:
        return None
    max_count = max(path.shape[1] for path in paths) - 1
    return arrange_by_row([extend_path(path, max_count) for path in paths], folds, row_count)


def double_cv(
    estimator: BaseEstimator,
    X: TableLike,
    y: TableLike,
    *,
    cv: CrossValidationLike = _DEFAULT_FOLD_COUNT,
    groups: TableLike | None = None,
    final: str = "most_frequent",
    detect_dependence: bool = True,
    n_jobs: int | None = None,
) -> DoubleCVResult:
    """Estimate the error of a whole procedure, its tuning and selection included.

    A clone is fitted on the training rows of each outer fold, where it tunes itself, and
    predicts the rest. The inner loop is the estimator's own: `PLSRegressorCV`, a search, or a
    pipeline with a selector. With `PLSRegressorCV`, five inner folds and all component counts
    share each pass over the spectra, and wide spectra are projected onto their row space.

    Parameters
    ----------
    estimator : estimator or Pipeline
    X : array or DataFrame of shape (samples, wavelengths)
    y : array of shape (samples,) or (samples, targets)
    cv : int, "loo", splitter, list of (train, test) or fold labels, default=4
        The outer folds; see `make_folds`.
    groups : array of shape (samples,), optional
        Groups and replicates stay together in both loops; see `fit_with_groups`.
    final : {"most_frequent", "median"}, default="most_frequent"
        How the folds' counts are combined. Both take the smaller count on a tie.
    detect_dependence : bool, default=True
        Also keep together the rows that `find_dependent_rows` finds, such as replicate scans
        under different ids. It has no effect if ``cv`` is not one of vicinal's own forms.
    n_jobs : int, optional
        The number of concurrent outer folds, which divide the cores among them. They run through
        joblib, so its Dask backend can distribute them.

    Examples
    --------
    >>> from vicinal import PLSRegressorCV
    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> result = double_cv(PLSRegressorCV(cv=5), X, X @ [1, 2, 3])
    >>> result.final_components, round(result.r2, 6)
    (3, 1.0)
    """
    check_choice("final", final, ("most_frequent", "median"))
    samples = align_samples(X, y, groups)
    row_count = len(samples.X)
    dependence = None
    if detect_dependence:
        has_classes = is_classifier(estimator)
        samples, dependence = group_dependent_samples(samples, cv, has_classes=has_classes)
    folds, _ = samples.make_folds(cv, _DEFAULT_FOLD_COUNT)
    if type(estimator) is PLSRegressorCV:
        samples = _compress_wide_spectra(estimator, samples)
        has_many_folds = len(folds) >= _MIN_FOLDS_PER_THREAD * resolve_thread_count()
        if n_jobs is None and estimator.n_jobs is None and has_many_folds:
            n_jobs = -1
    fold_results = map_folds(_evaluate_fold, estimator, samples, folds, n_jobs=n_jobs)

    predictions = arrange_by_row([result.predictions for result in fold_results], folds, row_count)
    chosen_counts = [result.component_count for result in fold_results]
    counts = None if None in chosen_counts else np.array(chosen_counts)
    return DoubleCVResult(
        measured=np.array(samples.y).reshape(predictions.shape[1:]),
        predictions=predictions,
        folds=folds,
        n_components=counts,
        final_components=None if counts is None else _choose_final_count(counts, final),
        paths=_arrange_paths(fold_results, folds, row_count),
        dependence=dependence,
    )


def repeated_double_cv(
    estimator: BaseEstimator,
    X: TableLike,
    y: TableLike,
    *,
    n_splits: int = 4,
    n_repeats: int = 10,
    random_state: RandomStateLike = 0,
    groups: TableLike | None = None,
    final: str = "most_frequent",
    detect_dependence: bool = True,
    n_jobs: int | None = None,
) -> DoubleCVResult:
    """Run `double_cv` on several random splits, which shows the spread of SEP and of the counts.

    The method is that of Filzmoser, Liebmann and Varmuza (2009).

    Parameters
    ----------
    n_splits : int, default=4
        Outer folds in each repeat.
    n_repeats : int, default=10
    random_state : int, RandomState or None, default=0
    estimator, X, y, groups, final, detect_dependence, n_jobs
        As in `double_cv`.
    """
    cv = RandomFolds(n_splits, n_repeats, random_state)
    return double_cv(
        estimator,
        X,
        y,
        cv=cv,
        groups=groups,
        final=final,
        detect_dependence=detect_dependence,
        n_jobs=n_jobs,
    )
