"""What the tests for dependence share: the neighbour graph, and the comparison with chance."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.validation.embedding import find_other_neighbors

# Several kinds of evidence are tested on each library, so each test has a low error rate.
SIGNIFICANCE_LEVEL = 1e-3
_NEIGHBOR_COUNT = 24
_MAX_TESTED_ROWS = 2000


class Neighbors(NamedTuple):
    rows: IntArray  # (queries,)
    distances: FloatArray  # (queries, neighbours), ascending
    indices: IntArray


@dataclass(frozen=True)
class NeighborGraph:
    """Nearest neighbours. A sample of rows serves the tests; all are searched only on demand."""

    points: FloatArray

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def tested(self) -> Neighbors:
        return self._search(subsample_indices(len(self), _MAX_TESTED_ROWS))

    @cached_property
    def complete(self) -> Neighbors:
        if len(self) <= _MAX_TESTED_ROWS:
            return self.tested
        return self._search(np.arange(len(self)))

    def _search(self, rows: IntArray) -> Neighbors:
        neighbor_count = min(_NEIGHBOR_COUNT, len(self) - 1)
        candidates = np.arange(len(self))
        return Neighbors(rows, *find_other_neighbors(self.points, rows, neighbor_count, candidates))


class RateComparison(NamedTuple):
    """How often an event occurs, against how often it would by chance."""

    observed_rate: float
    chance_rate: float
    p_value: float

    def exceeds_chance(self, min_odds_ratio: float) -> bool:
        """Return whether the excess is significant, and large enough to matter."""
        observed_odds_product = self.observed_rate * (1 - self.chance_rate)
        chance_odds_product = self.chance_rate * (1 - self.observed_rate)
        is_large = observed_odds_product >= min_odds_ratio * chance_odds_product
        return is_large and self.p_value < SIGNIFICANCE_LEVEL


class Partition(NamedTuple):
    """The sets of rows that one test proposes, and its evidence."""

    codes: IntArray
    comparison: RateComparison


def compare_with_chance(
    is_event: BoolArray, chances: FloatArray, trial_count: int | None = None
) -> RateComparison:
    """One-sided binomial test on ``trial_count`` independent trials; by default one per event.

    The binomial tail at the mean chance bounds the tail for unequal chances.
    """
    if not len(is_event):
        return RateComparison(0.0, 0.0, 1.0)
    trial_count = len(is_event) if trial_count is None else trial_count
    observed_rate = float(is_event.mean())
    chance_rate = min(1.0, float(chances.mean()))
    event_count = round(observed_rate * trial_count)
    p_value = float(bdtrc(event_count - 1, trial_count, chance_rate))
    return RateComparison(observed_rate, chance_rate, p_value)


def count_distinct_pairs(first: IntArray, second: IntArray) -> int:
    """Count unordered pairs: two mutual nearest neighbours are one piece of evidence."""
    return len(np.unique(np.sort(np.column_stack([first, second]), axis=1), axis=0))


def compare_label_agreement(
    graph: NeighborGraph, labels: IntArray, strata: IntArray
) -> RateComparison:
    """Test whether nearest neighbours share a label more often than random rows of a stratum."""
    rows, _, indices = graph.tested
    nearest = indices[:, 0]
    cells = pd.factorize(labels * (strata.max() + 1) + strata)[0]
    other_cell_rows = np.bincount(cells)[cells[rows]] - 1
    other_stratum_rows = np.maximum(np.bincount(strata)[strata[rows]] - 1, 1)
    return compare_with_chance(
        cells[rows] == cells[nearest],
        other_cell_rows / other_stratum_rows,
        count_distinct_pairs(rows, nearest),
    )


def connect_rows(row_count: int, first: IntArray, second: IntArray) -> IntArray:
    """Return a code for each connected component of the graph with edges (first, second)."""
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(row_count, row_count))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def get_first_rows(codes: IntArray) -> IntArray:
    """Return the first row of each code, in the order of the codes."""
    return np.unique(codes, return_index=True)[1]


def compute_typical_set_size(codes: IntArray) -> float:
    """Return the median, over rows that share their code, of the size of their set."""
    sizes = np.bincount(codes)[codes]
    return float(np.median(sizes[sizes > 1])) if (sizes > 1).any() else 1.0
