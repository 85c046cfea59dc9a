"""The results of a neighbour search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vicinal._core.checks import align_rows
from vicinal._core.types import FloatArray, IntArray, LabelArray, TableLike

# A matrix with one row per query, or a list of arrays if their lengths differ.
type RaggedArray = NDArray[Any] | list[NDArray[Any]]


class NeighborBlock(NamedTuple):
    """The neighbours of a block of queries. Each size uses a prefix of the one list."""

    indices: IntArray  # (queries, largest count)
    distances: FloatArray  # (queries, largest count)
    counts: IntArray  # (queries, sizes): the length of each prefix
    radius_counts: IntArray  # (queries, sizes): spiked rows, and others within the radius


@dataclass(frozen=True)
class Neighborhoods:
    """The neighbours of each query: spiked rows first, then by ascending distance.

    Attributes
    ----------
    indices, distances : arrays of shape (queries, k), or lists of arrays if the sizes differ
        ``indices[i]`` holds the library row indices of query i's neighbours.
    n_within : array of shape (queries,)
        The number of rows within the radius (spiked rows included), before any size limit.
    query_ids, library_ids : arrays
        Sample ids, or row indices where there are none.
    weights : like ``distances``, or None
        From a local model: the weights of its fit, scaled to a maximum of 1.
    """

    indices: RaggedArray
    distances: RaggedArray
    n_within: IntArray
    query_ids: LabelArray
    library_ids: LabelArray
    weights: RaggedArray | None = None

    def __len__(self) -> int:
        return len(self.query_ids)

    @property
    def n_kept(self) -> IntArray:
        """The size of each neighbourhood."""
        return np.array([len(rows) for rows in self.indices])

    def union(self) -> IntArray:
        """Return the indices of the library rows that are a neighbour of any query."""
        return np.unique(np.concatenate(self.indices))

    def to_frame(self, values: TableLike | None = None) -> pd.DataFrame:
        """Return one row per query and neighbour.

        The columns are ``query``, ``rank`` (from 1), ``neighbor`` (its id), ``position`` (its row
        index) and ``distance``, then ``weight`` if there is one, and the neighbour's ``values``: a
        Series or DataFrame with one row per library row.
        """
        rows = np.concatenate(self.indices)
        sizes = self.n_kept
        offsets = np.repeat(sizes.cumsum() - sizes, sizes)
        table = pd.DataFrame(
            {
                "query": np.repeat(self.query_ids, sizes),
                "rank": np.arange(len(rows)) - offsets + 1,
                "neighbor": self.library_ids[rows],
                "position": rows,
                "distance": np.concatenate(self.distances),
            }
        )
        if self.weights is not None:
            table["weight"] = np.concatenate(self.weights)
        if values is None:
            return table
        library = pd.DataFrame(index=self.library_ids)
        references = pd.DataFrame(align_rows(library, values, "values"))
        references = references.rename(columns={name: f"{name}_neighbor" for name in table})
        return table.join(references.iloc[rows].reset_index(drop=True))


def concatenate_prefixes(blocks: Sequence[NDArray[Any]], lengths: IntArray) -> RaggedArray:
    """Return the first ``lengths[i]`` entries of row i, where the rows come in blocks."""
    if lengths.min() == lengths.max():
        return np.concatenate([block[:, : lengths[0]] for block in blocks])
    rows = (row for block in blocks for row in block)
    return [row[:length].copy() for row, length in zip(rows, lengths, strict=True)]
