"""Held-out losses of a grid of local models: one search per fold and dissimilarity."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from vicinal._core.progress import report_progress
from vicinal._core.threads import resolve_thread_count, run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import InvalidDataError
from vicinal.linear.held_out import is_rotation_invariant, project_onto_row_space
from vicinal.local.base import LocalModel
from vicinal.local.driver import TrainingData, build_search_source, fit_local_models
from vicinal.local.gram import compute_gram_matrix, is_gram_worthwhile
from vicinal.local.plan import EXACT_PRECISION, FOR_TUNING, LocalFitPlan, LocalFits
from vicinal.neighbors import Dissimilarity
from vicinal.neighbors.search import NeighborhoodSize
from vicinal.scoring import Fold

type LossFunction = Callable[[FloatArray, FloatArray], FloatArray]

_QUERY_BATCH_SIZE = 512
_MIN_TASKS_PER_THREAD = 4
_MAX_CONCURRENT_BYTES = 100 << 20
# In multiply-adds. A rotation cannot be interrupted, so a longer one would delay Ctrl-C.
_MAX_ROTATION_COST = 5e10
_MAX_SMALL_JOB_COST = 4e9
_MAX_NARROW_COLUMN_COUNT = 128


class FitGrid(NamedTuple):
    """The candidates to score. Every component count is scored for each combination."""

    dissimilarities: Sequence[Dissimilarity | str | None]
    sizes: Sequence[NeighborhoodSize]
    bandwidths: Sequence[float | None]
    variants: Sequence[dict[str, Any]]  # parameters that act after the local fit


def drop_unweighted_rows(folds: list[Fold], sample_weight: FloatArray) -> list[Fold]:
    """Remove the rows of weight 0, and the folds that have no training or test rows left."""
    has_weight = sample_weight > 0
    folds = [(train[has_weight[train]], test[has_weight[test]]) for train, test in folds]
    folds = [(train, test) for train, test in folds if len(train) and len(test)]
    if not folds:
        raise InvalidDataError(
            "No fold has both a training row and a test row whose sample_weight is positive."
        )
    return folds


def subsample_test_rows(folds: list[Fold], max_count: int) -> list[Fold]:
    """Keep evenly spaced test rows of each fold, about ``max_count`` in total."""
    step = math.ceil(sum(len(test) for _, test in folds) / max_count)
    return [(train, test[::step]) for train, test in folds]


def sum_fold_losses(
    model: LocalModel,
    data: TrainingData,
    folds: Sequence[Fold],
    grid: FitGrid,
    compute_losses: LossFunction,
) -> FloatArray:
    """Return the losses, times the sample weights, summed over the test rows of each fold.

    The shape is (folds, dissimilarities, sizes, bandwidths, variants, 0..components, losses).
    ``model`` must give its spiked rows as arrays of indices into the data.
    """
    query_count = len(grid.dissimilarities) * sum(len(test) for _, test in folds)
    scorer = _FoldScorer(model, data, grid, compute_losses, query_count)
    tasks = list(product(folds, grid.dissimilarities))
    sums: dict[int, FloatArray] = {}
    completed_count = 0

    def process_tasks(chunk: slice) -> None:
        nonlocal completed_count
        for index in range(chunk.start, chunk.stop):
            for losses in scorer.iterate_losses(*tasks[index]):
                sums[index] = losses.sum(axis=0) + sums.get(index, 0.0)
                completed_count += len(losses)
                report_progress("Tuning", completed_count, query_count)

    # Concurrent tasks also parallelise the fits of the dissimilarities, but each copies the
    # library. Otherwise the threads divide the queries of one task.
    thread_count = resolve_thread_count()
    has_enough_tasks = len(tasks) >= _MIN_TASKS_PER_THREAD * thread_count
    if has_enough_tasks and thread_count * data.X.nbytes < _MAX_CONCURRENT_BYTES:
        run_parallel_chunks(process_tasks, len(tasks), data.X.size, max_chunk_size=1)
        report_progress("Tuning", query_count, query_count)  # other threads have no listener
    else:
        process_tasks(slice(0, len(tasks)))
    totals = np.array([sums[index] for index in range(len(tasks))])
    return totals.reshape(len(folds), len(grid.dissimilarities), *totals.shape[1:])


class _FoldScorer:
    """Holds what all folds and dissimilarities share: a Gram matrix, or else rotated spectra."""

    def __init__(
        self,
        model: LocalModel,
        data: TrainingData,
        grid: FitGrid,
        compute_losses: LossFunction,
        query_count: int,
    ) -> None:
        self._model = model
        self._data = data
        self._variants = grid.variants
        self._compute_losses = compute_losses
        plan = replace(model.build_plan(grid.sizes), bandwidths=grid.bandwidths)
        self._plan = replace(plan, precision=_choose_precision(data.X, plan, query_count))
        self._gram = self._rotated = None
        if is_gram_worthwhile(data.X, data.Y.shape[1], self._plan, query_count):
            self._gram = compute_gram_matrix(data.X)
        elif _is_rotation_worthwhile(data.X, self._plan, query_count):
            self._rotated = project_onto_row_space(data.X)

    def iterate_losses(
        self, fold: Fold, dissimilarity: Dissimilarity | str | None
    ) -> Iterator[FloatArray]:
        """Yield the weighted losses of the test rows, in batches."""
        train, test = fold
        model = self._fit_fold_model(dissimilarity, train)
        training_data = model.get_training_data()
        if self._rotated is not None:
            training_data = training_data._replace(X=self._rotated[train])
        variants = [copy(model).set_params(**parameters) for parameters in self._variants]
        if self._gram is not None:  # consecutive queries then read the same part of it
            test = test[self._gram.rows[test].argsort()]
        for rows in np.array_split(test, math.ceil(len(test) / _QUERY_BATCH_SIZE)):
            queries = self._data.X[rows]
            yield fit_local_models(
                training_data,
                queries if self._rotated is None else self._rotated[rows],
                build_search_source(model.neighbors_, queries, self._plan),
                self._plan,
                partial(self._score_fits, variants, rows),
                None if self._gram is None else self._gram.select_rows(train, rows),
            )

    def _fit_fold_model(
        self, dissimilarity: Dissimilarity | str | None, train: IntArray
    ) -> LocalModel:
        """Fit the model on the training rows. A spiked row that is held out is not used."""
        model = copy(self._model).set_params(
            dissimilarity=dissimilarity,
            n_neighbors=None,
            include=np.flatnonzero(np.isin(train, np.asarray(self._model.include))),
            exclude=np.flatnonzero(np.isin(train, np.asarray(self._model.exclude))),
        )
        X, Y, sample_weight = self._data
        # A slice avoids copying the spectra.
        rows = slice(len(train)) if np.array_equal(train, np.arange(len(train))) else train
        weights = None if sample_weight is None else sample_weight[rows]
        return model.fit_arrays(X[rows], Y[rows], None, weights)

    def _score_fits(
        self, variants: list[LocalModel], rows: IntArray, fits: LocalFits
    ) -> FloatArray:
        _, Y, sample_weight = self._data
        rows = rows[fits.query_slice, None, None, None, None]
        predictions = np.stack([model._compute_predictions(fits) for model in variants], axis=3)
        losses = self._compute_losses(predictions, Y[rows])
        return losses if sample_weight is None else losses * sample_weight[rows, None]


def _count_row_reads(X: FloatArray, plan: LocalFitPlan, query_count: int) -> int:
    """Return how often the primal form multiplies a spectrum by a vector."""
    pass_count = query_count * len(plan.bandwidths) * plan.component_count
    return pass_count * sum(plan.get_max_counts(len(X)))


def _choose_precision(X: FloatArray, plan: LocalFitPlan, query_count: int) -> float:
    """A small job on narrow spectra gains too little from other forms to repay compiling them."""
    column_count = X.shape[1]
    cost = _count_row_reads(X, plan, query_count) * column_count
    is_small = column_count <= _MAX_NARROW_COLUMN_COUNT and cost <= _MAX_SMALL_JOB_COST
    return EXACT_PRECISION if is_small else FOR_TUNING


def _is_rotation_worthwhile(X: FloatArray, plan: LocalFitPlan, query_count: int) -> bool:
    """Return whether fitting in the row space of X gives the same models in less time.

    Unscaled PLS is invariant to a rotation, so the held-out rows leak nothing through it.
    """
    if not is_rotation_invariant(plan.settings):
        return False
    row_count, column_count = X.shape
    saving = _count_row_reads(X, plan, query_count) * (column_count - row_count)
    rotation_cost = row_count * X.size
    return saving > 4 * rotation_cost and rotation_cost < _MAX_ROTATION_COST
