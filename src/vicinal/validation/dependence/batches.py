"""Tests for batches: different samples that are similar because they were made together."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from vicinal._core.types import FloatArray, IntArray
from vicinal.validation.dependence.statistics import (
    NeighborGraph,
    Partition,
    RateComparison,
    compare_label_agreement,
    compare_with_chance,
    compute_typical_set_size,
    count_distinct_pairs,
)

# Larger or fewer sets are materials, and a new sample is expected to belong to one of them.
_MAX_BATCH_SIZE = 24
_MIN_BATCH_COUNT = 12
# Rows up to _NEAR_LAG apart are adjacent. Rows up to _FAR_LAG apart are the control, since they
# too are similar in a file that is sorted by material.
_NEAR_LAG = 5
_FAR_LAG = 60
_MIN_ODDS_RATIO = 4.0
# The minimum share of rows whose nearest spectrum is in their own batch, beyond chance.
_MIN_EXCESS_RATE = 0.42
_LINKED_NEIGHBOR_COUNT = 3
_MIN_MONOTONIC_SHARE = 0.7
_MIN_EXPLAINED_SHARE = 0.9


def find_adjacent_runs(
    graphs: list[NeighborGraph], classes: IntArray, numbers: FloatArray
) -> Partition | None:
    """Split the file into runs of similar rows, if nearest spectra are adjacent beyond chance."""
    if _is_sorted_by_value(numbers):
        return None
    comparisons = [_compare_adjacency(graph, classes) for graph in graphs]
    best = int(np.argmax([comparison.observed_rate for comparison in comparisons]))
    if not _is_strong(comparisons[best]):
        return None
    codes = _segment_rows(graphs[best])
    return Partition(codes, comparisons[best]) if _has_batch_sizes(codes) else None


def find_labelled_batches(
    graphs: list[NeighborGraph], classes: IntArray, labels: IntArray
) -> Partition | None:
    """Accept ``labels`` as batches if they are small, many, and contain the nearest spectra."""
    if not _has_batch_sizes(labels):
        return None
    comparison = max(compare_label_agreement(graph, labels, classes) for graph in graphs)
    return Partition(labels, comparison) if _is_strong(comparison) else None


def find_explaining_column(
    graphs: list[NeighborGraph],
    classes: IntArray,
    batch_codes: IntArray,
    columns: Iterable[tuple[str, IntArray]],
) -> str | None:
    """Return the column that contains the batches and best predicts the nearest spectrum."""
    excess_rates = {}
    for name, labels in columns:
        cell_sizes = pd.Series(labels).groupby(batch_codes).value_counts()
        if cell_sizes.groupby(level=0).max().sum() < _MIN_EXPLAINED_SHARE * len(labels):
            continue
        comparison = max(compare_label_agreement(graph, labels, classes) for graph in graphs)
        if _is_strong(comparison):
            excess_rates[name] = comparison.observed_rate - comparison.chance_rate
    return max(excess_rates, key=excess_rates.__getitem__, default=None)


def _is_strong(comparison: RateComparison) -> bool:
    excess_rate = comparison.observed_rate - comparison.chance_rate
    return excess_rate >= _MIN_EXCESS_RATE and comparison.exceeds_chance(_MIN_ODDS_RATIO)


def _has_batch_sizes(codes: IntArray) -> bool:
    sizes = np.bincount(codes)
    is_small = compute_typical_set_size(codes) <= _MAX_BATCH_SIZE and sizes.max() <= len(codes) / 5
    return bool(is_small and len(sizes) >= _MIN_BATCH_COUNT)


def _is_sorted_by_value(numbers: FloatArray) -> bool:
    for column in numbers.T:
        values = column[~np.isnan(column)]
        steps = np.sign(np.diff(values))
        if steps.any() and abs(steps.sum()) >= _MIN_MONOTONIC_SHARE * np.abs(steps).sum():
            return True
    return False


def _compare_adjacency(graph: NeighborGraph, classes: IntArray) -> RateComparison:
    """By chance, the nearest spectrum is any row of the same class within ``_FAR_LAG`` rows."""
    rows, _, indices = graph.tested
    nearest = indices[:, 0]
    lags = np.r_[-_FAR_LAG:0, 1 : _FAR_LAG + 1]
    padded_classes = np.pad(classes, _FAR_LAG, constant_values=-1)
    is_candidate = padded_classes[rows[:, None] + lags + _FAR_LAG] == classes[rows, None]
    near_counts = is_candidate[:, np.abs(lags) <= _NEAR_LAG].sum(axis=1)
    near_shares = near_counts / np.maximum(is_candidate.sum(axis=1), 1)
    nearest_lags = np.abs(nearest - rows)
    is_same_class = classes[nearest] == classes[rows]
    return compare_with_chance(
        is_same_class & (nearest_lags <= _NEAR_LAG),
        near_shares * (is_same_class & (nearest_lags <= _FAR_LAG)),
        count_distinct_pairs(rows, nearest),
    )


def _segment_rows(graph: NeighborGraph) -> IntArray:
    """Return the runs that maximise (neighbour links inside) - penalty * (row pairs inside)."""
    row_count = len(graph)
    rows, _, indices = graph.complete
    neighbors = indices[:, :_LINKED_NEIGHBOR_COUNT]
    lags = np.abs(neighbors - rows[:, None]).ravel()
    later_rows = np.maximum(neighbors, rows[:, None]).ravel()
    is_short = lags < _MAX_BATCH_SIZE
    link_counts = np.zeros((row_count, _MAX_BATCH_SIZE))  # to the row that is `lag` earlier
    np.add.at(link_counts, (later_rows[is_short], lags[is_short]), 1)

    # For Poisson link counts, the likelihood ratio test has the logarithmic mean as threshold.
    inside_rate = link_counts[:, 1].mean()
    outside_rate = (np.sum((lags >= _MAX_BATCH_SIZE) & (lags <= _FAR_LAG)) + 1) / row_count
    outside_rate = min(outside_rate / (_FAR_LAG - _MAX_BATCH_SIZE + 1), inside_rate / 2)
    penalty = (inside_rate - outside_rate) / np.log(inside_rate / outside_rate)
    row_gains = np.cumsum(link_counts, axis=1) - penalty * np.arange(_MAX_BATCH_SIZE)

    best_totals = np.zeros(row_count + 1)
    run_lengths = np.empty(row_count, np.intp)
    run_gains = np.zeros(0)  # of the runs that end at the current row, by length - 1
    for row in range(row_count):
        run_gains = np.r_[0.0, run_gains[: _MAX_BATCH_SIZE - 1]]
        run_gains += row_gains[row, : len(run_gains)]
        totals = run_gains + best_totals[row::-1][: len(run_gains)]
        run_lengths[row] = totals.argmax() + 1
        best_totals[row + 1] = totals.max()

    is_run_start = np.zeros(row_count, bool)
    end = row_count
    while end > 0:
        end -= run_lengths[end - 1]
        is_run_start[end] = True
    return np.cumsum(is_run_start) - 1
