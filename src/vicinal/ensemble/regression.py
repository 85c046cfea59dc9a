"""The ensemble's task for a numeric target."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from sklearn.utils import column_or_1d

from vicinal._core.checks import check_targets
from vicinal._core.types import FloatArray, TableLike
from vicinal.ensemble.protocols import Family
from vicinal.ensemble.regression_members import build_regression_families
from vicinal.ensemble.views import View


@dataclass(frozen=True)
class RegressionTask:
    """One numeric target. Candidates are clipped, so that none can dominate the mean."""

    inflates_errors: ClassVar[bool] = True
    prior_strength: ClassVar[float] = 0.5
    has_robust_weights: ClassVar[bool] = True

    lower_limit: float
    upper_limit: float

    @classmethod
    def from_targets(cls, X: TableLike, y: TableLike) -> tuple[Self, FloatArray]:
        values = column_or_1d(check_targets(X, y), warn=True)
        low = float(values.min())
        high = float(values.max())
        lower_limit = 2 * low - high
        if low >= 0:  # a concentration cannot be negative
            lower_limit = max(lower_limit, 0.0)
        return cls(lower_limit, 2 * high - low), values[:, None].copy()

    def build_families(self, views: Mapping[str, View], training_row_count: int) -> list[Family]:
        return build_regression_families(views, training_row_count, self.lower_limit >= 0)

    def constrain(self, predictions: FloatArray) -> FloatArray:
        return np.clip(predictions, self.lower_limit, self.upper_limit)

    def calibrate(self, held_out_mean: FloatArray, Y: FloatArray) -> Self:
        return self

    def finalize(self, mean: FloatArray) -> FloatArray:
        return mean[:, 0]
