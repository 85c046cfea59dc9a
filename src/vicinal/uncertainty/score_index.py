"""Nearest-neighbour search in the space of standardised principal component scores."""

import numpy as np
from scipy.spatial import KDTree

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray

# A library spectrum is projected with different rounding as a query, but must be at distance 0.
_ZERO_DISTANCE = 1e-9
_LEAF_SIZE = 48
# In multiply-adds; it only decides whether threads are worth starting.
_QUERY_COST = 3e4


class ScoreIndex:
    """Finds the ``neighbor_count`` nearest rows of ``scores``, or all rows if there are fewer.

    With at most 12 dimensions a k-d tree beats the brute-force search that spectra need, by a
    factor that grows with the library.
    """

    def __init__(self, scores: FloatArray, neighbor_count: int) -> None:
        self._tree = KDTree(scores, _LEAF_SIZE, balanced_tree=False)
        self._ranks = np.arange(1, min(neighbor_count, len(scores)) + 1)

    def find_nearest(self, queries: FloatArray) -> tuple[FloatArray, IntArray]:
        """Return the squared distances per component, the scale of GH, and the row indices."""
        distances = np.empty((len(queries), len(self._ranks)))
        rows = np.empty(distances.shape, np.intp)

        def search_chunk(chunk: slice) -> None:
            distances[chunk], rows[chunk] = self._tree.query(queries[chunk], self._ranks)

        run_parallel_chunks(search_chunk, len(queries), _QUERY_COST)
        if (distances[:, 1:] == distances[:, :-1]).any():  # ties go to the lower row
            rows = np.take_along_axis(rows, np.lexsort((rows, distances)), axis=1)
        distances /= np.sqrt(queries.shape[1])
        return np.where(distances > _ZERO_DISTANCE, distances**2, 0.0), rows
