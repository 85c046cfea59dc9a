"""The inputs and outputs that the primal and the dual form of a local fit share."""

from typing import NamedTuple

from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal._kernels.compilation import subkernel


class WeightedNeighbors(NamedTuple):
    """The neighbours of a block of queries. Each size uses a prefix of the one list."""

    indices: IntArray  # (queries, neighbours)
    counts: IntArray  # (queries, sizes)
    weights: FloatArray  # (queries, sizes, bandwidths, neighbours), summing to 1
    order: IntArray  # (queries,): the order in which to fit them


class LocalOutputs(NamedTuple):
    """Every array starts with the axes (queries, sizes, bandwidths).

    The last three are optional: they are filled only if they are not empty, and start as zeros.
    """

    paths: FloatArray  # (..., 0..components, targets)
    query_scores: FloatArray  # (..., components)
    norm_products: FloatArray  # (..., components, targets): |spectral residual| |coefficients|
    scores: FloatArray  # (..., components, neighbours)
    coefficients: FloatArray  # (..., 0..components, targets, columns)


@subkernel
def get_max_pending_count(counts: IntArray, is_pending: BoolArray) -> int:
    max_count = 0
    for size in range(len(counts)):
        if is_pending[size]:
            max_count = max(max_count, counts[size])
    return max_count


@subkernel
def gather_targets(Y: FloatArray, rows: IntArray, local_Y: FloatArray, targets: IntArray) -> int:
    """Copy the targets that vary in ``rows``, list them in ``targets``, and return their number.

    A neighbourhood usually contains few of the classes, and the others then cost nothing.
    """
    target_count = 0
    for target in range(Y.shape[1]):
        is_variable = False
        for i in range(len(rows)):
            local_Y[target_count, i] = Y[rows[i], target]
            is_variable |= local_Y[target_count, i] != local_Y[target_count, 0]
        targets[target_count] = target
        target_count += is_variable
    return target_count


@subkernel
def initialize_paths(y: FloatArray, path: FloatArray) -> None:
    """Predict a neighbour's y for every component count, which holds for the constant targets."""
    for component in range(len(path)):
        for target in range(len(y)):
            path[component, target] = y[target]
