"""Local fits from a Gram matrix, and the cost model that decides where they are faster."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal._kernels.compilation import as_read_only
from vicinal._kernels.gram import allocate_gram_workspace, fit_gram_neighborhoods
from vicinal._kernels.pls import ALGORITHMS
from vicinal.local.plan import EXACT_PRECISION, LocalFitPlan, LocalFits

# The matrix may take this many bytes, in addition to the size of the spectra.
_MAX_EXTRA_BYTES = 200 << 20
_BLOCK_ROW_COUNT = 256
# The rows are ordered by their products with this many of them.
_PIVOT_COUNT = 16
# The estimated rounding error that a fit may have, in target SDs, per unit of the plan's precision.
_MAX_ERROR_PER_RISK = 2e-8

# The costs are in float64 multiply-adds of the SIMD products.
_GATHER_COST = 30  # per element of a neighbourhood's Gram matrix
_COLUMN_COST = 100  # per column, component and bandwidth: the primal form's rotation and loading
_GRAM_ROW_COST = 100  # per neighbour, component and bandwidth: orthogonalising the score


class GramRows(NamedTuple):
    """A Gram matrix that contains both the library and the queries."""

    gram: FloatArray
    library_rows: IntArray
    query_rows: IntArray


class GramMatrix(NamedTuple):
    values: FloatArray
    rows: IntArray  # the row and column of each spectrum

    def select_rows(self, library_rows: IntArray, query_rows: IntArray) -> GramRows:
        return GramRows(self.values, self.rows[library_rows], self.rows[query_rows])


def estimate_gram_savings(
    counts: IntArray, column_count: int, target_count: int, plan: LocalFitPlan
) -> FloatArray:
    """Return the cost of the primal form less that of the dual form, for these neighbour counts."""
    is_supported = (
        plan.precision != EXACT_PRECISION
        and ALGORITHMS[plan.settings.algorithm] == "kernel"
        and not (plan.settings.scale_x or plan.needs_norm_products or plan.needs_coefficients)
    )
    if not is_supported:
        return np.zeros(counts.shape)
    lane_count = len(plan.bandwidths)
    component_count = plan.component_count
    # Memory limits the speed of a pass with fewer than two lanes.
    pass_cost = max(lane_count, 2)
    # Two float32 products per component cost as much as one in float64.
    primal_passes = component_count + 1 + target_count / 2
    primal_cost = column_count * (
        counts * pass_cost * primal_passes + _COLUMN_COST * lane_count * component_count
    )
    gram_passes = component_count if target_count == 1 else 2 * component_count + target_count
    gram_cost = counts * (
        counts * (pass_cost * gram_passes + _GATHER_COST)
        + _GRAM_ROW_COST * lane_count * component_count
    )
    return (primal_cost - gram_cost).astype(float)


def is_gram_worthwhile(
    X: FloatArray, target_count: int, plan: LocalFitPlan, query_count: int
) -> bool:
    """Return whether this many queries repay the Gram matrix of X, and it fits in memory."""
    row_count, column_count = X.shape
    if 8 * row_count**2 > _MAX_EXTRA_BYTES + X.nbytes:
        return False
    counts = np.array(plan.get_max_counts(row_count))
    savings = estimate_gram_savings(counts, column_count, target_count, plan).clip(0)
    return bool(query_count * savings.sum() > row_count**2 * (column_count / 2 + _GATHER_COST))


def compute_gram_matrix(X: FloatArray) -> GramMatrix:
    """Return the Gram matrix of the centred spectra, scaled to order 1.

    Local fits are invariant to both steps, so held-out rows leak nothing through them. Similar
    spectra get adjacent rows, so that a neighbourhood lies in few cache lines.
    """
    centered = X - X.mean(axis=0)
    centered /= max(centered.max(), np.finfo(float).tiny)
    pivots = centered[:: math.ceil(len(X) / _PIVOT_COUNT)]
    order = KDTree(centered @ pivots.T, balanced_tree=False).indices
    centered = centered[order]
    gram = np.empty((len(X), len(X)))
    # The longest blocks go first, which balances the threads.
    starts = range(0, len(X), _BLOCK_ROW_COUNT)[::-1]

    def process_blocks(blocks: slice) -> None:
        for start in starts[blocks]:
            stop = start + _BLOCK_ROW_COUNT
            np.matmul(centered[start:stop], centered[:stop].T, out=gram[start:stop, :stop])
            gram[:start, start:stop] = gram[start:stop, :start].T

    run_parallel_chunks(process_blocks, len(starts), _BLOCK_ROW_COUNT * X.size, max_chunk_size=1)
    return GramMatrix(as_read_only(gram), order.argsort())


class GramSolver:
    """Fits the neighbourhoods for which the dual form is faster, where it is accurate."""

    def __init__(
        self, rows: GramRows, column_count: int, Y: FloatArray, plan: LocalFitPlan
    ) -> None:
        self._rows = rows
        self._column_count = column_count
        self._Y = as_read_only(Y)
        self._plan = plan
        self._max_error = _MAX_ERROR_PER_RISK * plan.precision * math.sqrt(Y.var(axis=0).sum())

    def select_fits(self, counts: IntArray) -> BoolArray:
        """Return the (query, size) pairs for which the dual form is faster."""
        return estimate_gram_savings(counts, self._column_count, self._Y.shape[1], self._plan) > 0

    def fit_selected(self, fits: LocalFits, is_selected: BoolArray) -> BoolArray:
        """Try the selected (query, size) pairs, and return those that were fitted accurately."""
        if not is_selected.any():
            return is_selected
        gram, library_rows, query_rows = self._rows
        indices, counts, _, _ = fits.neighbors
        neighbor_count = int(counts[is_selected].max())
        is_pending = is_selected.copy()
        fit_gram_neighborhoods(
            gram,
            np.column_stack([query_rows[fits.query_slice], library_rows[indices]]),
            self._Y,
            fits.neighbors,
            self._max_error,
            is_pending,
            allocate_gram_workspace(neighbor_count, self._Y.shape[1], self._plan.component_count),
            fits.outputs,
        )
        return is_selected & ~is_pending
