"""Tests for replicate scans: related ids, equal reference values and near-identical spectra."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray
from vicinal.validation.dependence.statistics import (
    SIGNIFICANCE_LEVEL,
    NeighborGraph,
    Neighbors,
    Partition,
    RateComparison,
    compare_label_agreement,
    compare_with_chance,
    compute_typical_set_size,
    connect_rows,
    count_distinct_pairs,
    get_first_rows,
)

_MAX_SCAN_COUNT = 12
_MIN_ODDS_RATIO = 4.0
_MIN_ID_AGREEMENT = 0.7
# Up to this many rows with one reference value are one sample, whatever their spectra.
_SMALL_SET_SIZE = 6
_MIN_REPLICATED_SHARE = 0.5
# Fewer distinct reference values than this may be the levels of a designed experiment.
_MAX_LEVEL_COUNT = 12
# The next sample is at least this many times as far away as the last near-identical scan.
_MIN_GAP_RATIO = 2.0
# Near-identical spectra are one sample only if their values differ by less than this many SDs.
_MAX_VALUE_DIFFERENCE = 0.25

# Each pattern is removed from the ids: "S1_a", "S1 (2)", "S1_2.txt", "S1rep2", "S1a", "b_S1".
_SCAN_MARKERS = (
    re.compile(r"[\W_]+[^\W_]+\)?$"),
    re.compile(r"[\W_]+[^\W_]+\)?[\W_]+[^\W_]+$"),
    re.compile(r"(?<=\d)[a-z]+\d{0,2}$"),
    re.compile(r"^[^\W_]+[\W_]+"),
)


class References(NamedTuple):
    """The reference values of each row."""

    numbers: FloatArray  # (rows, numeric targets), NaN where not measured
    classes: IntArray  # one code per combination of classes; all 0 without class targets

    def take(self, rows: IntArray) -> References:
        return References(self.numbers[rows], self.classes[rows])

    def rank_values(self) -> IntArray:
        """Return the dense rank of each row's numeric values, and -1 for a row without any."""
        is_measured = ~np.isnan(self.numbers).all(axis=1)
        ranks = np.full(len(self.numbers), -1)
        if is_measured.any():
            values = np.nan_to_num(self.numbers[is_measured], nan=np.inf)
            ranks[is_measured] = np.unique(values, axis=0, return_inverse=True)[1].ravel()
        return ranks


class Candidates(NamedTuple):
    """The rows among which a test looks for replicates."""

    ids: LabelArray
    references: References
    graphs: list[NeighborGraph]


def iterate_id_stems(ids: LabelArray) -> Iterator[IntArray]:
    """Yield the partitions of the rows by id, with each kind of scan marker removed."""
    texts = [str(sample_id).casefold() for sample_id in ids]
    for marker in _SCAN_MARKERS:
        codes = pd.factorize(np.array([marker.sub("", text) for text in texts], object))[0]
        if 1 < codes.max() + 1 < len(codes):
            yield codes


def find_related_ids(candidates: Candidates) -> Partition | None:
    """Join ids with one stem, if their values agree or, without values, their spectra do."""
    ids, references, graphs = candidates
    ranks = references.rank_values()
    has_values = (ranks >= 0).any()
    # Without values to confirm it, a larger set is more likely a batch than one sample.
    size_limit = _MAX_SCAN_COUNT if has_values else _SMALL_SET_SIZE
    for stems in iterate_id_stems(ids):
        if compute_typical_set_size(stems) > size_limit:
            continue
        if has_values:
            comparison = _compare_value_agreement(stems, ranks)
        else:
            comparison = max(compare_label_agreement(g, stems, references.classes) for g in graphs)
        is_consistent = comparison.observed_rate >= _MIN_ID_AGREEMENT
        if is_consistent and comparison.exceeds_chance(_MIN_ODDS_RATIO):
            # A scan without a value belongs to its stem's sample; another value does not.
            filled = pd.Series(ranks).where(ranks >= 0).groupby(stems).transform("first")
            values = np.where(ranks >= 0, ranks, filled.fillna(-1))
            keys = pd.MultiIndex.from_arrays([stems, values, references.classes])
            return Partition(keys.factorize()[0], comparison)
    return None


def _compare_value_agreement(stems: IntArray, ranks: IntArray) -> RateComparison:
    """Compare equal values within a stem with equal values between consecutive stems."""
    rows = np.flatnonzero(ranks >= 0)
    rows = rows[np.argsort(stems[rows], kind="stable")]
    is_same_stem = np.diff(stems[rows]) == 0
    is_equal = np.diff(ranks[rows]) == 0
    # The added half count keeps the chance above 0 in a small library.
    chance = (is_equal[~is_same_stem].sum() + 0.5) / ((~is_same_stem).sum() + 1)
    return compare_with_chance(is_equal[is_same_stem], np.array([chance]))


def find_equal_values(candidates: Candidates) -> Partition | None:
    """Join rows with equal values, if nearest spectra tie more often than rounding explains."""
    _, references, graphs = candidates
    ranks = references.rank_values()
    if ranks.max() < 1 or _has_discrete_levels(references.numbers, ranks):
        return None
    comparisons = [_compare_ties(graph.tested, ranks) for graph in graphs]
    best = int(np.argmin([comparison.p_value for comparison in comparisons]))
    if not comparisons[best].exceeds_chance(_MIN_ODDS_RATIO):
        return None
    return Partition(_link_ties(graphs[best].complete, ranks), comparisons[best])


def _link_ties(neighbors: Neighbors, ranks: IntArray) -> IntArray:
    """Values also tie by chance, so link a row to its neighbours up to the first other value.

    If replicates explain most ties, every small set of equal values is joined as well.
    """
    rows, _, indices = neighbors
    measured = np.flatnonzero(ranks >= 0)
    set_sizes = np.bincount(ranks[measured])[ranks[measured]]
    size_limit = max(_SMALL_SET_SIZE, compute_typical_set_size(ranks[measured]))
    is_tied = (ranks[indices] == ranks[rows, None]) & (ranks[rows, None] >= 0)
    is_linked = np.logical_and.accumulate(is_tied, axis=1)[:, : int(size_limit) - 1]
    first, neighbor_ranks = np.nonzero(is_linked)
    second = indices[first, neighbor_ranks]
    if is_tied[measured[set_sizes > 1], 0].mean() >= _MIN_REPLICATED_SHARE:
        in_small_set = measured[set_sizes <= size_limit]
        first_rows = measured[get_first_rows(ranks[measured])]
        first = np.r_[first, in_small_set]
        second = np.r_[second, first_rows[ranks[in_small_set]]]
    return connect_rows(len(ranks), first, second)


def _has_discrete_levels(numbers: FloatArray, ranks: IntArray) -> bool:
    """Return whether values tie by design or by coarse rounding, so that ties are no evidence."""
    level_count = ranks.max() + 1
    set_size = compute_typical_set_size(ranks[ranks >= 0])
    is_grid = all(_is_regular_grid(column[~np.isnan(column)]) for column in numbers.T)
    if level_count < _MAX_LEVEL_COUNT:
        return is_grid or set_size > _SMALL_SET_SIZE
    return is_grid and set_size > _SMALL_SET_SIZE


def _is_regular_grid(values: FloatArray) -> bool:
    steps = np.diff(np.unique(values))
    return len(steps) < 2 or bool(np.quantile(steps, 0.7) <= 1.01 * steps.min())


def _compare_ties(neighbors: Neighbors, ranks: IntArray) -> RateComparison:
    """Among nearest spectra with an equal or the next distinct value, test the share of ties.

    Between independent samples, a row with the next value is as likely to be nearest as a row
    with an equal one, however the values were rounded.
    """
    rows = neighbors.rows
    nearest = neighbors.indices[:, 0]
    counts = np.pad(np.bincount(ranks[ranks >= 0]), (1, 1))
    rank_differences = np.abs(ranks[rows] - ranks[nearest])
    is_informative = (ranks[rows] >= 0) & (ranks[nearest] >= 0) & (rank_differences <= 1)
    is_informative &= counts[ranks[rows] + 1] > 1
    rows = rows[is_informative]
    tie_counts = counts[ranks[rows] + 1] - 1
    next_value_counts = counts[ranks[rows]] + counts[ranks[rows] + 2]
    return compare_with_chance(
        rank_differences[is_informative] == 0,
        tie_counts / (tie_counts + next_value_counts),
        count_distinct_pairs(rows, nearest[is_informative]),
    )


def find_similar_spectra(candidates: Candidates) -> Partition | None:
    """Join small sets of spectra that a gap in the distances separates from all other rows."""
    _, references, graphs = candidates
    if len(graphs[0]) <= 2 * _MAX_SCAN_COUNT:
        return None
    comparisons = [_compare_gaps(graph.tested, references) for graph in graphs]
    best = int(np.argmin([comparison.p_value for comparison in comparisons]))
    if not comparisons[best].exceeds_chance(_MIN_ODDS_RATIO):
        return None
    neighbors = graphs[best].complete
    linked_rows, linked_ranks = np.nonzero(_find_neighbors_before_gap(neighbors, references))
    codes = connect_rows(len(graphs[0]), linked_rows, neighbors.indices[linked_rows, linked_ranks])
    return Partition(codes, comparisons[best])


def _find_neighbors_before_gap(neighbors: Neighbors, references: References) -> BoolArray:
    """Mark each row's neighbours up to its widest gap, if they all share its reference values."""
    rows, distances, indices = neighbors
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = distances[:, 1:_MAX_SCAN_COUNT] / distances[:, : _MAX_SCAN_COUNT - 1]
    ratios = np.nan_to_num(ratios, nan=1.0)
    is_before_gap = np.arange(indices.shape[1]) <= ratios.argmax(axis=1)[:, None]

    is_compatible = references.classes[indices] == references.classes[rows, None]
    for values in references.numbers.T:
        tolerance = _MAX_VALUE_DIFFERENCE * pd.Series(values).std()
        is_compatible &= ~(np.abs(values[indices] - values[rows, None]) > tolerance)
    # A small class is isolated too, but one sample cannot be a whole class.
    class_sizes = np.bincount(references.classes)[references.classes[rows]]
    is_set = ratios.max(axis=1) >= _MIN_GAP_RATIO
    is_set &= (is_compatible | ~is_before_gap).all(axis=1)
    is_set &= is_before_gap.sum(axis=1) + 1 < class_sizes
    return is_before_gap & is_set[:, None]


def _compare_gaps(neighbors: Neighbors, references: References) -> RateComparison:
    """In D dimensions, P(d[m + 1] / d[m] > t) = t ** (-m D) for independent points.

    D is the maximum likelihood estimate from the neighbours beyond any replicates.
    """
    distant = neighbors.distances[:, _MAX_SCAN_COUNT - 1 :]
    distant = distant[distant[:, 0] > 0]
    if not len(distant):
        return RateComparison(0.0, 0.0, 1.0)
    neighbor_ranks = _MAX_SCAN_COUNT + np.arange(distant.shape[1] - 1)
    inverse_dimension = np.median(np.diff(np.log(distant), axis=1) @ neighbor_ranks)
    inverse_dimension /= len(neighbor_ranks)
    pair_chance = _MIN_GAP_RATIO ** (-1 / max(inverse_dimension, 0.01))
    chance = max(pair_chance / (1 - min(pair_chance, 0.5)), 10 * SIGNIFICANCE_LEVEL)
    has_gap = _find_neighbors_before_gap(neighbors, references)[:, 0]
    trial_count = count_distinct_pairs(neighbors.rows, neighbors.indices[:, 0])
    return compare_with_chance(has_gap, np.array([chance]), trial_count)
