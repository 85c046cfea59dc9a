"""Local fits on the spectra of the neighbours."""

import math
import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal._kernels.compilation import as_read_only, link_kernel
from vicinal._kernels.local import VECTOR_COUNT, LocalWorkspace, fit_neighborhoods
from vicinal._kernels.pls import (
    ALGORITHMS,
    PLSSettings,
    allocate_aligned_zeros,
    allocate_models,
    fit_lanes,
)
from vicinal._kernels.simd import LANE_COUNT
from vicinal.local.plan import EXACT_PRECISION, LocalFitPlan, LocalFits

# Below this many values per pass, float32 is not faster than float64.
_MIN_FLOAT32_VALUE_COUNT = 30_000
# Rows of the workspace are padded with zeros to whole cache lines.
_COLUMN_ALIGNMENT = 16


@cache
def _link_fit_lanes(dtype: np.dtype[np.floating]) -> Callable[..., float]:
    """The arguments only supply the types with which `fit_neighborhoods` calls it."""
    matrix = np.empty((1, 1))
    settings = PLSSettings()
    outputs = allocate_models(1, matrix.shape, 1, 1, settings, dtype)
    return link_kernel(
        fit_lanes, matrix.astype(dtype), matrix[0], matrix, matrix, 1, settings, 0.0, *outputs
    )


class _ThreadWorkspaces(threading.local):
    """Each thread reuses its workspaces from chunk to chunk."""

    def __init__(self) -> None:
        self.by_dtype: dict[type[np.floating], LocalWorkspace] = {}


class PrimalSolver:
    """Fits in float32 where that is accurate, and else in float64.

    The precision of a fit does not depend on the other queries.
    """

    def __init__(self, X: FloatArray, Y: FloatArray, plan: LocalFitPlan) -> None:
        self._X = as_read_only(X)
        self._Y = as_read_only(Y)
        self._y_deviations = Y.std(axis=0)
        self._plan = plan
        self._lane_count = min(len(plan.bandwidths), LANE_COUNT)
        self._workspaces = _ThreadWorkspaces()

    def fit_float32(
        self, queries: FloatArray, fits: LocalFits, is_selected: BoolArray
    ) -> BoolArray:
        """Try the selected (query, size) pairs that float32 suits; return the accurate ones."""
        is_attempted = is_selected & self._is_float32_faster(fits.neighbors.counts)
        is_pending = is_attempted.copy()
        # With several targets, nearly equal singular values of X'DY add to the risk.
        risk_limit = self._plan.precision / (1 if self._Y.shape[1] == 1 else 4)
        self._fit_pending(queries, fits, is_pending, np.float32, risk_limit)
        return is_attempted & ~is_pending

    def fit_float64(self, queries: FloatArray, fits: LocalFits, is_selected: BoolArray) -> None:
        """Fit the selected (query, size) pairs."""
        self._fit_pending(queries, fits, is_selected.copy(), np.float64, np.inf)

    def _is_float32_faster(self, counts: IntArray) -> BoolArray:
        plan = self._plan
        # The other algorithms divide by deflated variances or loadings, which float32 would lose.
        if plan.precision == EXACT_PRECISION or ALGORITHMS[plan.settings.algorithm] != "kernel":
            return np.zeros(counts.shape, bool)
        is_large = counts * self._X.shape[1] * self._lane_count >= _MIN_FLOAT32_VALUE_COUNT
        return is_large & (counts > plan.component_count + 1)

    def _fit_pending(
        self,
        queries: FloatArray,
        fits: LocalFits,
        is_pending: BoolArray,
        dtype: type[np.floating],
        risk_limit: float,
    ) -> None:
        if not is_pending.any():
            return
        # Rounding the weights too keeps the last bits of a query from changing any float32 value.
        weights = fits.neighbors.weights.astype(dtype, copy=False).astype(float, copy=False)
        settings = self._plan.settings
        workspace = self._get_workspace(weights.shape[3], dtype)
        fit_neighborhoods(
            _link_fit_lanes(workspace.X.dtype),
            self._X,
            self._Y,
            self._y_deviations,
            as_read_only(queries),
            fits.neighbors._replace(weights=weights),
            settings,
            risk_limit,
            is_pending,
            workspace,
            fits.outputs,
        )

    def _get_workspace(self, row_count: int, dtype: type[np.floating]) -> LocalWorkspace:
        workspaces = self._workspaces.by_dtype
        if dtype not in workspaces or len(workspaces[dtype].X) < row_count:
            plan = self._plan
            target_count = self._Y.shape[1]
            column_count = math.ceil(self._X.shape[1] / _COLUMN_ALIGNMENT) * _COLUMN_ALIGNMENT
            shape = row_count, column_count
            workspaces[dtype] = LocalWorkspace(
                allocate_aligned_zeros(shape, dtype),
                np.empty((target_count, row_count)),
                np.empty(target_count, np.int64),
                np.zeros((VECTOR_COUNT + target_count, column_count)),
                *allocate_models(
                    self._lane_count,
                    shape,
                    target_count,
                    plan.component_count,
                    plan.settings,
                    dtype,
                ),
            )
        return workspaces[dtype]
