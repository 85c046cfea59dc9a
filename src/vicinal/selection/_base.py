"""The base class of the selectors, whose output keeps its ids and wavelengths."""

from collections.abc import Iterable
from math import comb, log
from typing import ClassVar

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from vicinal._core.estimators import AlignedRegressorMixin
from vicinal._core.types import BoolArray, FloatArray, IntArray, TableLike
from vicinal.linear import PLSRegressor
from vicinal.preprocessing.base import Step
from vicinal.scoring.significance import SIGNIFICANCE_LEVEL


class Selector(AlignedRegressorMixin, Step, SelectorMixin):
    """The base class of the selectors: a transformer and a regressor on ``selected_columns_``."""

    # With metadata routing enabled, groups arrive without a call to set_fit_request.
    __metadata_request__fit: ClassVar = {"groups": True}

    learns: ClassVar[bool] = True
    selected_columns_: IntArray

    @property
    def selected_ranges_(self) -> FloatArray:
        """The first and last wavelength, or column index, of each contiguous selected range."""
        is_selected = np.concatenate([[False], self.get_support(), [False]])
        starts, stops = np.flatnonzero(np.diff(is_selected)).reshape(-1, 2).T
        axis = self._get_axis()
        return np.column_stack([axis[starts], axis[stops - 1]])

    def get_final_regressor(self) -> PLSRegressor:
        """Return a regressor that, fitted on the output of `transform`, predicts as this does."""
        raise NotImplementedError

    def _get_candidates(self) -> tuple[BoolArray, FloatArray]:
        """Return whether each candidate was selected, and its first and last wavelength."""
        raise NotImplementedError

    def _prepare(self) -> None:
        self._column_indices = np.sort(self.selected_columns_)

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        out[:] = block[:, self._column_indices]

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self, "selected_columns_")
        return np.isin(np.arange(self.n_features_in_), self.selected_columns_)

    def _get_axis(self) -> FloatArray:
        """Return the wavelengths, or the column indices if there are none."""
        if self.wavelengths_ is None:
            return np.arange(self.n_features_in_, dtype=float)
        return self.wavelengths_

    def fit_transform(
        self, X: TableLike, y: TableLike | None = None, **fit_parameters: TableLike | None
    ) -> TableLike:
        """Fit, and return the selected columns."""
        return self.fit(X, y, **fit_parameters).transform(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def is_any_subset_significant(tests: Iterable[tuple[float, int]], candidate_count: int) -> bool:
    """Return whether a searched subset is significant, given pairs of (p-value, subset size).

    This is a Bonferroni correction. Size k gets 1 / (k (k + 1)) of the significance level, which
    sums to 1 over all sizes, and divides it among all subsets of that size.
    """
    for p_value, size in tests:
        if size == 0:
            continue
        log_divisor = log(comb(candidate_count, size) * size * (size + 1))
        if p_value == 0 or log(p_value) + log_divisor < log(SIGNIFICANCE_LEVEL):
            return True
    return False
