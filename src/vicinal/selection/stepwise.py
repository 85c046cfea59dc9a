"""Stepwise selection of single wavelengths by the Bayesian information criterion."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from vicinal._core.checks import (
    check_choice,
    check_count,
    check_library,
    check_number,
    check_queries,
    preserve_frame,
)
from vicinal._core.progress import report_progress
from vicinal._core.threads import limit_blas_threads
from vicinal._core.types import BoolArray, FloatArray, IntArray, TableLike
from vicinal.linear import PLSRegressor
from vicinal.linear.checks import check_single_target
from vicinal.linear.skill import warn_no_skill
from vicinal.linear.standardization import divide_or_zero, standardize_columns
from vicinal.scoring import replicate_groups
from vicinal.scoring.significance import count_effective_samples
from vicinal.selection._base import Selector, is_any_subset_significant
from vicinal.selection.factorization import UpdatableLeastSquares

# An RSS below this fraction of the total sum of squares is an exact fit.
_EXACT_FIT_TOLERANCE = 1e-24
_PROGRESS_LABEL = "Selecting wavelengths"


class _Step(NamedTuple):
    """One row of ``steps_``."""

    column: int
    wavelength: float
    added: bool
    n_variables: int
    bic: float


class StepwiseSelector(Selector):
    """Select columns for least squares, one step at a time, while the BIC falls.

    From the intercept alone, each step makes the single addition or removal with the lowest
    ``BIC = n (ln(2 pi RSS / n) + 1) + penalty (m + 2)``, for m columns. Columns that are collinear
    with the model are skipped. It is a selector and a regressor, for one target.

    Parameters
    ----------
    direction : {"both", "forward"}, default="both"
    penalty : float, optional
        Per parameter; ln n by default. 2 gives the AIC.
    min_features : int, default=1
        Kept even if the BIC prefers fewer, so that a downstream model has input.
    max_features : int, optional
        No limit by default, unless there are columns enough to fit any y exactly. The BIC then
        falls without bound, and the limit is half the samples.

    Attributes
    ----------
    selected_columns_ : ndarray of shape (selected,)
        Indices, ascending.
    steps_ : DataFrame
        One row per step: ``column``, ``wavelength`` (the index if there is no axis), ``added``,
        and then ``n_variables`` and ``bic`` after it.
    bic_path_ : ndarray of shape (1 + steps,)
        Starts with the intercept alone.
    coef_ : ndarray of shape (wavelengths,)
        0 for the columns that were not selected.
    intercept_, rss_ : float
    beats_mean_ : bool
        False, with a `NoSkillWarning`, if the BIC prefers the intercept alone, or if no step passes
        the F test after a Bonferroni correction for the number of column sets.
    """

    def __init__(
        self,
        *,
        direction: str = "both",
        penalty: float | None = None,
        min_features: int = 1,
        max_features: int | None = None,
    ) -> None:
        self.direction = direction
        self.penalty = penalty
        self.min_features = min_features
        self.max_features = max_features

    def fit(
        self, X: TableLike, y: TableLike | None = None, groups: TableLike | None = None
    ) -> Self:
        """Search on X (samples, wavelengths) and y (samples,).

        ``groups`` and replicates reduce the sample count of the test behind ``beats_mean_``.
        """
        check_choice("direction", self.direction, ("both", "forward"))
        values = check_library(self, X, min_samples=3)
        target = check_single_target(X, y)
        group_codes = replicate_groups(preserve_frame(X, values), groups)
        data, means, scales = standardize_columns(np.column_stack([values, target]), scale=True)
        data[:, -1] *= scales[-1]  # the BIC is in the units of y
        with limit_blas_threads():
            model = UpdatableLeastSquares(data)
            rss_path = self._run_search(model, row_count=len(values))

        selected = model.selected_columns
        self.selected_columns_ = np.array(sorted(selected), dtype=np.intp)
        self.coef_ = np.zeros(values.shape[1])
        self.coef_[selected] = divide_or_zero(model.compute_coefficients(), scales[selected])
        self.intercept_ = float(means[-1] - means[:-1] @ self.coef_)
        self.rss_ = model.rss
        self._prepare()

        sample_count = count_effective_samples(target[:, None], group_codes)
        self.beats_mean_ = self._is_significant(rss_path, sample_count)
        if not self.beats_mean_:
            warn_no_skill(
                "No set of wavelengths beats the mean of this target significantly, given the "
                "number of sets that the search could choose from."
            )
        return self

    def _resolve_size_limits(self, row_count: int) -> tuple[int, int]:
        """Return the minimum and the maximum number of selected columns."""
        column_count = self.n_features_in_
        min_size = check_count("min_features", self.min_features, 0)
        if self.max_features is not None:
            max_size = check_count("max_features", self.max_features, max(min_size, 1))
        elif column_count < row_count - 1:
            max_size = column_count
        else:
            max_size = max(row_count // 2, min_size)
        return min_size, min(max_size, column_count, row_count - 2)

    def _run_search(self, model: UpdatableLeastSquares, row_count: int) -> list[float]:
        """Set ``steps_`` and ``bic_path_``, and return the RSS at each entry of the latter."""
        penalty = np.log(row_count)
        if self.penalty is not None:
            penalty = check_number("penalty", self.penalty)
        min_size, max_size = self._resolve_size_limits(row_count)
        min_rss = max(_EXACT_FIT_TOLERANCE * model.rss, np.finfo(float).tiny)
        axis = self._get_axis()

        def compute_bic(rss: FloatArray | float, size: IntArray | int) -> FloatArray:
            deviance = row_count * (np.log(2 * np.pi * np.maximum(rss, min_rss) / row_count) + 1)
            return deviance + penalty * (size + 2)

        bic_path = [float(compute_bic(model.rss, 0))]
        rss_path = [model.rss]
        steps = []
        visited_sets = {frozenset[int]()}
        while True:
            size = len(model.selected_columns)
            is_selected = np.isin(np.arange(len(axis)), model.selected_columns)
            candidate_rss = model.compute_candidate_rss(
                can_add=size < max_size, can_remove=size > min_size and self.direction == "both"
            )
            candidate_bic = compute_bic(candidate_rss, np.where(is_selected, size - 1, size + 1))
            column = int(candidate_bic.argmin())
            next_set = frozenset(model.selected_columns) ^ {column}
            bic_threshold = np.inf if size < min_size else bic_path[-1]
            # Rounding error could otherwise make the search cycle.
            if not candidate_bic[column] < bic_threshold or next_set in visited_sets:
                break

            is_addition = not is_selected[column]
            if is_addition:
                model.add_column(column)
            else:
                model.remove_column(column)
            visited_sets.add(next_set)
            bic_path.append(float(compute_bic(model.rss, len(next_set))))
            rss_path.append(model.rss)
            steps.append(_Step(column, axis[column], is_addition, len(next_set), bic_path[-1]))
            report_progress(_PROGRESS_LABEL, len(next_set), max_size)
        report_progress(_PROGRESS_LABEL, max_size, max_size)
        self.bic_path_ = np.array(bic_path)
        self.steps_ = pd.DataFrame(steps, columns=_Step._fields)
        return rss_path

    def _is_significant(self, rss_path: list[float], sample_count: float) -> bool:
        """Apply the F test of the regression at each step, allowing for the choice of columns."""
        if not self.bic_path_[-1] < self.bic_path_[0]:
            return False
        total_squares, *step_rss = rss_path
        tests = []
        for rss, size in zip(step_rss, self.steps_["n_variables"].tolist(), strict=True):
            degrees_of_freedom = sample_count - size - 1
            if size and degrees_of_freedom > 0:
                residual_fraction = max(rss / total_squares, _EXACT_FIT_TOLERANCE)
                statistic = max(1 / residual_fraction - 1, 0.0) * degrees_of_freedom / size
                tests.append((float(fdtrc(size, degrees_of_freedom, statistic)), size))
        return is_any_subset_significant(tests, self.n_features_in_)

    def predict(self, X: TableLike) -> FloatArray:
        """Predict by least squares on the selected columns."""
        return check_queries(self, X) @ self.coef_ + self.intercept_

    def get_final_regressor(self) -> PLSRegressor:
        """Return an unfitted PLS of full rank, which is least squares."""
        return PLSRegressor(len(self.selected_columns_))

    def _get_candidates(self) -> tuple[BoolArray, FloatArray]:
        axis = self._get_axis()
        return self.get_support(), np.column_stack([axis, axis])
