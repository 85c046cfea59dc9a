"""Global PLS as an ensemble member."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.pls import PLSSettings, fit_pls
from vicinal.ensemble.members.component_ranges import (
    ComponentRanges,
    build_averaging_matrix,
    describe_components,
    get_max_component_count,
)
from vicinal.ensemble.members.linear import LinearMember
from vicinal.ensemble.members.protocol import TrainingSet

_SINGLE_COUNTS = tuple((count, count) for count in range(1, 9))
_WIDE_RANGES = tuple((count, count + count // 2) for count in range(2, 21, 2))


@dataclass(frozen=True, eq=False)
class GlobalPLSMember(LinearMember):
    """Global PLS, with a candidate per range of component counts."""

    model_name: ClassVar[str] = "global PLS"

    scale: bool = False
    component_ranges: ComponentRanges = _SINGLE_COUNTS + _WIDE_RANGES

    def fit(self, training: TrainingSet) -> Self:
        X = training.spectra.transform(self.views[0])
        component_count = get_max_component_count(self.component_ranges)
        model = fit_pls(X, training.Y, None, component_count, PLSSettings(0, self.scale))
        # A candidate's weight on component a is the share of its counts that are a or more.
        averaging = build_averaging_matrix(self.component_ranges)
        component_weights = averaging[:, ::-1].cumsum(axis=1)[:, -2::-1]
        y_loadings = component_weights[:, None] * model.y_loadings[0].T
        coefficients = y_loadings @ model.rotations[0] * model.x_gain[0]
        return replace(
            self,
            x_mean=model.x_mean[0],
            y_mean=model.y_mean[0],
            coefficients=coefficients.reshape(-1, X.shape[1]),
        )

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        selected = np.flatnonzero(weights)
        ranges = tuple(self.component_ranges[index] for index in selected)
        return replace(self, component_ranges=ranges), selected

    def describe_settings(self) -> str:
        return describe_components(self.component_ranges, self.scale)
