"""The driver of all local fits: prediction, classification, tuning and the ensemble."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray
from vicinal._kernels.neighborhood import LocalOutputs, WeightedNeighbors
from vicinal.local.gram import GramRows, GramSolver
from vicinal.local.plan import LocalFitPlan, LocalFits
from vicinal.local.primal import PrimalSolver
from vicinal.neighbors import SpectralNeighbors
from vicinal.neighbors.results import NeighborBlock

_MAX_CHUNK_BYTES = 16 << 20


class TrainingData(NamedTuple):
    """The rows that the neighbours are taken from."""

    X: FloatArray
    Y: FloatArray
    sample_weight: FloatArray | None = None


class NeighborSource(NamedTuple):
    """Gives the driver the neighbours of a slice of the queries."""

    get_block: Callable[[slice], NeighborBlock]
    query_cost: float  # approximate multiply-adds per query
    max_block_size: int


def build_search_source(
    search: SpectralNeighbors, queries: FloatArray, plan: LocalFitPlan
) -> NeighborSource:
    """Return a source that searches for each block when it is needed."""
    return NeighborSource(
        lambda chunk: search.search_block(queries[chunk], plan.sizes),
        search.query_cost,
        search.max_block_size,
    )


def fit_local_models(
    data: TrainingData,
    queries: FloatArray,
    source: NeighborSource,
    plan: LocalFitPlan,
    postprocess: Callable[[LocalFits], FloatArray],
    gram_rows: GramRows | None = None,
) -> FloatArray:
    """Weight and fit in chunks of queries, and concatenate the results of ``postprocess``.

    Each fit uses the fastest form that is accurate: the dual form if ``gram_rows`` is given, or the
    primal form in float32, and else the primal form in float64.
    """
    X, Y, sample_weight = data
    row_count, column_count = X.shape
    target_count = Y.shape[1]
    primal = PrimalSolver(X, Y, plan)
    dual = None if gram_rows is None else GramSolver(gram_rows, column_count, Y, plan)
    results_by_start = {}

    def process_chunk(chunk: slice) -> None:
        indices, distances, counts, _ = source.get_block(chunk)
        weights = plan.compute_weights(distances, counts)
        if sample_weight is not None:
            weights *= sample_weight[indices][:, None, None]
            weights /= weights.sum(axis=3, keepdims=True)
        shapes = plan.get_output_shapes(indices.shape[1], column_count, target_count)
        outputs = LocalOutputs(*(np.zeros(weights.shape[:3] + shape) for shape in shapes))
        # Queries whose lowest neighbour is the same row share most of their neighbours. Fitted in
        # succession, they find those rows in the cache.
        order = indices[:, : max(1, indices.shape[1] // 2)].min(axis=1).argsort()
        fits = LocalFits(chunk, WeightedNeighbors(indices, counts, weights, order), outputs)

        uses_dual = is_fitted = np.zeros(counts.shape, bool)
        if dual is not None:
            uses_dual = dual.select_fits(counts)
            is_fitted = dual.fit_selected(fits, uses_dual)
        # A neighbourhood that is too ill-conditioned for the dual form is so for float32 too.
        is_fitted = is_fitted | primal.fit_float32(queries[chunk], fits, ~uses_dual)
        primal.fit_float64(queries[chunk], fits, ~is_fitted)
        results_by_start[chunk.start] = postprocess(fits)

    max_counts = plan.get_max_counts(row_count)
    pass_count = len(plan.bandwidths) * (plan.component_count + target_count + 2)
    query_cost = source.query_cost + 2.0 * pass_count * sum(max_counts) * column_count
    shapes = plan.get_output_shapes(max(max_counts), column_count, target_count)
    values_per_fit = 2 * max(max_counts) + sum(map(math.prod, shapes))
    query_bytes = 8 * len(plan.sizes) * len(plan.bandwidths) * values_per_fit
    max_chunk_size = max(1, min(source.max_block_size, _MAX_CHUNK_BYTES // query_bytes))
    run_parallel_chunks(process_chunk, len(queries), query_cost, max_chunk_size=max_chunk_size)
    return np.concatenate([results_by_start.pop(start) for start in sorted(results_by_start)])
