"""The coefficients of local models, which predict any spectrum and not only the query."""

from collections.abc import Sequence

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal.local.driver import NeighborSource, TrainingData, fit_local_models
from vicinal.local.plan import EXACT_PRECISION, LocalFitPlan, LocalFits
from vicinal.neighbors.results import NeighborBlock
from vicinal.neighbors.search import NeighborhoodSize


def append_intercepts(
    coefficients: FloatArray, predictions: FloatArray, queries: FloatArray
) -> FloatArray:
    """Append to coefficients (queries, ..., columns) the intercepts that give ``predictions``."""
    products = np.einsum("i...j,ij->i...", coefficients, queries)
    return np.concatenate([coefficients, (predictions - products)[..., None]], axis=-1)


def fit_coefficient_paths(
    X: FloatArray,
    Y: FloatArray,
    indices: IntArray,
    distances: FloatArray,
    sizes: Sequence[int],
    bandwidths: Sequence[float | None],
    component_count: int,
) -> FloatArray:
    """Fit weighted PLS in float64 on given neighbourhoods, for every size and bandwidth.

    ``indices`` and ``distances`` are (neighbourhoods, neighbours), by ascending distance. The
    weights are those of `LocalPLSRegressor` with its default cutoff and floor. The result has the
    shape (neighbourhoods, sizes, bandwidths, 0..components, targets, columns + 1), with the
    intercept last.
    """
    plan = LocalFitPlan(
        [NeighborhoodSize(size, None, 1) for size in sizes],
        bandwidths,
        component_count,
        precision=EXACT_PRECISION,
        needs_coefficients=True,
    )
    counts = np.tile(plan.get_max_counts(indices.shape[1]), (len(indices), 1))
    indices = np.array(indices, np.int64, order="C")
    distances = np.array(distances, float, order="C")
    nearest_rows = X[indices[:, 0]]

    def get_block(chunk: slice) -> NeighborBlock:
        return NeighborBlock(indices[chunk], distances[chunk], counts[chunk], counts[chunk])

    def get_coefficients(fits: LocalFits) -> FloatArray:
        outputs = fits.outputs
        return append_intercepts(
            outputs.coefficients, outputs.paths, nearest_rows[fits.query_slice]
        )

    source = NeighborSource(get_block, 0.0, len(indices))
    return fit_local_models(TrainingData(X, Y), nearest_rows, source, plan, get_coefficients)
