"""Interval PLS (Norgaard et al. 2000): find the bands that carry the signal."""

from collections.abc import Sequence
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from vicinal._core.checks import (
    check_choice,
    check_count,
    check_library,
    check_queries,
    check_targets,
    preserve_frame,
)
from vicinal._core.threads import apply_n_jobs
from vicinal._core.types import BoolArray, CrossValidationLike, FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.linear import PLSRegressor
from vicinal.linear.checks import copy_fitted_columns
from vicinal.linear.paths import ComponentRule
from vicinal.linear.pls import build_pls_settings
from vicinal.linear.skill import warn_no_skill
from vicinal.scoring import Fold
from vicinal.scoring.folds import concatenate_test_rows, make_folds_and_groups
from vicinal.scoring.significance import count_effective_samples, evaluate_error_ratio
from vicinal.selection._base import Selector, is_any_subset_significant
from vicinal.selection.interval_search import (
    IntervalScorer,
    Score,
    find_best_score,
    search_intervals,
)
from vicinal.selection.intervals import (
    parse_column_limits,
    parse_wavelength_limits,
    partition_by_count,
    partition_by_width,
)

_DEFAULT_INTERVAL_COUNT = 20
# Each backward step fits nearly the whole spectrum once per interval.
_MAX_BACKWARD_INTERVAL_COUNT = 2000


class IntervalPLS(Selector):
    """Add or remove whole intervals of wavelengths while the validation error of PLS falls.

    It is a selector and a regressor. The errors in its results are the ones that the search
    minimised, so they are optimistic: `validate_selection` gives an unbiased estimate.

    Parameters
    ----------
    intervals : int or list of (start, stop), optional
        A count, or column limits from 0 with the stop excluded; these may be uneven and leave
        gaps, which are never selected. By default 20, or every column if there are fewer.
    interval_width : int, optional
        Instead of ``intervals``: make ``round(columns / interval_width)`` intervals.
    wavelength_limits : list of (low, high), optional
        Instead of ``intervals``: limits on the axis, both ends included.
    direction : {"forward", "backward"}, default="forward"
        Backward takes up to 2,000 intervals.
    max_components : int, default=10
        For the models on intervals. Each is also capped by its number of columns, and by the
        smallest training set less one.
    max_components_global : int, optional
        For the model on all columns; ``max_components`` by default.
    component_rule : str, default="minimum"
        See `vicinal.scoring.choose_components`; at least one component is taken.
        ``"first_minimum"`` reproduces mdatools, but can stop at one component on raw spectra.
    se_factor : float, default=1
        For the rule ``"standard_error"``.
    cv : int, "loo", splitter, list of (train, test) or fold labels, default=10
        As in `PLSRegressorCV`.
    scale : bool or "x", default=False
        As in `PLSRegressor`, within each fold. Several targets are scored by their pooled error.
    full : bool, default=False
        Continue after a step that raises the error. Either way the best step is the result.
    max_steps : int, optional
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    selected_intervals_ : ndarray of shape (selected,)
        From 0. Forward, in the order added; backward, the remaining ones, ascending.
    selected_columns_ : ndarray
        Their columns, interval by interval. `transform` keeps the order of the axis instead.
    intervals_ : ndarray of shape (intervals, 2)
        The start and stop of each.
    steps_ : DataFrame
        One row per step: the ``interval`` added or removed, its columns ``start`` and ``stop``,
        ``first_wavelength`` and ``last_wavelength`` (indices without an axis), the
        ``n_components``, ``rmse`` and ``r2`` after the step, and ``kept``, up to the best.
    interval_scores_ : DataFrame
        The same columns for each interval alone, with ``selected`` instead of ``kept``.
    first_step_ : DataFrame
        Likewise for the candidates of step one; backward, these are everything but the interval.
    step_curves_ : ndarray of shape (steps, 1 + components)
        Each step's RMSE from 0 components, NaN beyond its maximum count.
    best_step_ : int
        The row of ``steps_`` that is the result.
    best_estimator_, global_estimator_ : PLSRegressor
        Fitted on what `transform` returns, and on all columns.
    n_components_, rmse_, r2_, curve_
        Of the final model; ``curve_`` is the RMSE from 0 components.
    global_n_components_, global_rmse_, global_r2_, global_curve_
        Of the model on all columns. It is not a candidate, and may have the lower error.
    mean_spectrum_ : ndarray of shape (wavelengths,)
    beats_mean_ : bool
        False, with a `NoSkillWarning`, unless the search's error is significantly below the mean's,
        after a Bonferroni correction for the number of interval sets.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 40))
    >>> IntervalPLS(8, max_steps=1).fit(X, X[:, 10:15].sum(axis=1)).selected_intervals_
    array([2])
    """

    def __init__(
        self,
        intervals: int | TableLike | None = None,
        *,
        interval_width: int | None = None,
        wavelength_limits: TableLike | None = None,
        direction: str = "forward",
        max_components: int = 10,
        max_components_global: int | None = None,
        component_rule: str = "minimum",
        se_factor: float = 1.0,
        cv: CrossValidationLike = 10,
        scale: bool | str = False,
        full: bool = False,
        max_steps: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.intervals = intervals
        self.interval_width = interval_width
        self.wavelength_limits = wavelength_limits
        self.direction = direction
        self.max_components = max_components
        self.max_components_global = max_components_global
        self.component_rule = component_rule
        self.se_factor = se_factor
        self.cv = cv
        self.scale = scale
        self.full = full
        self.max_steps = max_steps
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        check_choice("direction", self.direction, ("forward", "backward"))
        check_count("max_components", self.max_components)
        self._get_rule().check_parameters()
        if self.max_components_global is not None:
            check_count("max_components_global", self.max_components_global)
        if self.max_steps is not None:
            check_count("max_steps", self.max_steps)
        definitions = {
            "intervals": self.intervals,
            "interval_width": self.interval_width,
            "wavelength_limits": self.wavelength_limits,
        }
        given_names = [name for name, value in definitions.items() if value is not None]
        if len(given_names) > 1:
            raise InvalidParameterError(
                f"{given_names[0]} and {given_names[1]} are both set; give one of them."
            )

    def _get_rule(self) -> ComponentRule:
        return ComponentRule(self.component_rule, self.se_factor, allow_zero=False)

    def _build_intervals(self) -> IntArray:
        column_count = self.n_features_in_
        if self.interval_width is not None:
            return partition_by_width(column_count, self.interval_width)
        if self.wavelength_limits is not None:
            return parse_wavelength_limits(self.wavelengths_, self.wavelength_limits)
        if self.intervals is None:
            return partition_by_count(column_count, min(_DEFAULT_INTERVAL_COUNT, column_count))
        if isinstance(self.intervals, Integral):
            return partition_by_count(column_count, int(self.intervals))
        return parse_column_limits(column_count, self.intervals)

    @apply_n_jobs
    def fit(
        self,
        X: TableLike,
        y: TableLike | None = None,
        groups: TableLike | None = None,
        *,
        X_val: TableLike | None = None,
        y_val: TableLike | None = None,
    ) -> Self:
        """Run the search, and fit the global and the final model on X.

        Parameters
        ----------
        X : array or DataFrame of shape (samples, wavelengths)
        y : array of shape (samples,) or (samples, targets)
        groups : array of shape (samples,), optional
            Rows of one group stay in one fold.
        X_val, y_val : optional
            A validation set that replaces ``cv``. After the search it is no longer independent.
        """
        self._check_parameters()
        values = check_library(self, X, min_samples=2)
        targets = check_targets(X, y)
        self.intervals_ = self._build_intervals()
        if self.direction == "backward" and len(self.intervals_) > _MAX_BACKWARD_INTERVAL_COUNT:
            raise InvalidParameterError(
                f"There are {len(self.intervals_)} intervals, but a backward search takes at most "
                f"{_MAX_BACKWARD_INTERVAL_COUNT}; use fewer, or direction='forward'."
            )

        all_spectra = values
        Y = targets.reshape(len(values), -1)
        if X_val is None and y_val is None:
            spectra = preserve_frame(X, values)
            folds, group_codes = make_folds_and_groups(self.cv, spectra, targets, groups)
        else:
            all_spectra, Y, folds = self._append_validation_set(values, Y, X_val, y_val)
            group_codes = np.arange(len(Y))
        settings = build_pls_settings(self.scale)
        scorer = IntervalScorer(all_spectra, Y, self.intervals_, folds, settings, self._get_rule())
        self._run_search(scorer)
        self._prepare()
        self._fit_global_model(scorer, values, targets)
        self.best_estimator_ = PLSRegressor(self.n_components_, scale=self.scale)
        self.best_estimator_.fit(self._transform(values, X), targets)

        test_rows = np.unique(concatenate_test_rows(folds))
        sample_count = count_effective_samples(Y[test_rows], group_codes[test_rows])
        self.beats_mean_ = self._is_significant(sample_count)
        if not self.beats_mean_:
            warn_no_skill(
                "No set of intervals beats the mean significantly in validation, given the "
                "number of sets that the search could choose from."
            )
        return self

    def _append_validation_set(
        self, X: FloatArray, Y: FloatArray, X_val: TableLike | None, y_val: TableLike | None
    ) -> tuple[FloatArray, FloatArray, list[Fold]]:
        """Return both sets stacked, and the one fold that separates them."""
        if X_val is None or y_val is None:
            raise InvalidParameterError("X_val and y_val go together; give both or neither.")
        spectra = np.vstack([X, check_queries(self, X_val)])
        Y_val = check_targets(X_val, y_val).reshape(len(X_val), -1)
        if Y_val.shape[1] != Y.shape[1]:
            raise InvalidDataError(f"y_val has {Y_val.shape[1]} targets, but y has {Y.shape[1]}.")
        fold = (np.arange(len(X)), np.arange(len(X), len(spectra)))
        return spectra, np.vstack([Y, Y_val]), [fold]

    def _run_search(self, scorer: IntervalScorer) -> None:
        all_intervals = list(range(len(self.intervals_)))
        is_forward = self.direction == "forward" or len(all_intervals) == 1
        moved_intervals, step_scores, first_step_scores = search_intervals(
            scorer,
            is_forward=is_forward,
            stops_early=not self.full,
            max_steps=self.max_steps or len(all_intervals),
            max_components=self.max_components,
        )
        self.best_step_ = find_best_score(step_scores)
        accepted_moves = moved_intervals[: self.best_step_ + 1]
        if is_forward:
            self.selected_intervals_ = np.array(accepted_moves)
            single_scores = first_step_scores
        else:
            self.selected_intervals_ = np.setdiff1d(all_intervals, accepted_moves)
            single_sets = [[interval] for interval in all_intervals]
            single_scores = scorer.score_sets(single_sets, self.max_components)
        self.selected_columns_ = np.concatenate(
            [np.arange(start, stop) for start, stop in self.intervals_[self.selected_intervals_]]
        )

        is_selected = np.isin(all_intervals, self.selected_intervals_)
        self.steps_ = self._tabulate_scores(moved_intervals, step_scores, scorer)
        self.steps_["kept"] = np.isin(moved_intervals, accepted_moves)
        self.interval_scores_ = self._tabulate_scores(all_intervals, single_scores, scorer)
        self.interval_scores_["selected"] = is_selected
        self.first_step_ = self._tabulate_scores(all_intervals, first_step_scores, scorer)
        self.first_step_["selected"] = is_selected

        curve_length = max(len(score.curve) for score in step_scores)
        self.step_curves_ = np.full((len(step_scores), curve_length), np.nan)
        for row, score in zip(self.step_curves_, step_scores, strict=True):
            row[: len(score.curve)] = score.curve
        self.n_components_, self.rmse_, curve = step_scores[self.best_step_]
        self.r2_ = float(scorer.compute_r2(self.rmse_))
        self.curve_ = curve[np.isfinite(curve)]

    def _tabulate_scores(
        self, intervals: list[int], scores: Sequence[Score], scorer: IntervalScorer
    ) -> pd.DataFrame:
        starts, stops = self.intervals_[intervals].T
        axis = self._get_axis()
        rmse = np.array([score.rmse for score in scores])
        return pd.DataFrame(
            {
                "interval": np.array(intervals),
                "start": starts,
                "stop": stops,
                "first_wavelength": axis[starts],
                "last_wavelength": axis[stops - 1],
                "n_components": np.array([score.n_components for score in scores]),
                "rmse": rmse,
                "r2": scorer.compute_r2(rmse),
            }
        )

    def _fit_global_model(self, scorer: IntervalScorer, X: FloatArray, y: FloatArray) -> None:
        score = scorer.score_all_columns(self.max_components_global or self.max_components)
        self.global_n_components_, self.global_rmse_, self.global_curve_ = score
        self.global_r2_ = float(scorer.compute_r2(self.global_rmse_))
        self.global_estimator_ = PLSRegressor(self.global_n_components_, scale=self.scale)
        self.global_estimator_._fit_arrays(X, y)
        copy_fitted_columns(self, self.global_estimator_)
        self.mean_spectrum_ = self.global_estimator_.x_mean_.copy()

    def _is_significant(self, sample_count: float) -> bool:
        """Test the search's errors against the mean's, allowing for the choice of intervals."""
        baseline_rmse = self.curve_[0]
        if not self.rmse_ < baseline_rmse:
            return False
        interval_count = len(self.intervals_)
        step_sizes = np.arange(1, len(self.steps_) + 1)
        if self.direction == "backward" and interval_count > 1:
            step_sizes = interval_count - step_sizes
        errors_and_sizes = [
            (self.interval_scores_["rmse"].min(), 1),
            (self.global_rmse_, interval_count),
            *zip(self.steps_["rmse"], step_sizes.tolist(), strict=True),
        ]
        tests = (
            (float(evaluate_error_ratio((rmse / baseline_rmse) ** 2, sample_count).p_value), size)
            for rmse, size in errors_and_sizes
        )
        return is_any_subset_significant(tests, interval_count)

    def predict(self, X: TableLike) -> FloatArray:
        """Predict with the final model."""
        selected_values = check_queries(self, X)[:, self._column_indices]
        return self.best_estimator_.predict(selected_values)

    def get_final_regressor(self) -> PLSRegressor:
        """Return ``best_estimator_``."""
        return self.best_estimator_

    def _get_candidates(self) -> tuple[BoolArray, FloatArray]:
        limits = self.interval_scores_[["first_wavelength", "last_wavelength"]]
        return self.interval_scores_["selected"].to_numpy(), limits.to_numpy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
