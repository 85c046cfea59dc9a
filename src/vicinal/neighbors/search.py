"""Exact neighbour search in a spectral library."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from vicinal._core.checks import (
    check_count,
    check_library,
    check_number,
    check_queries,
    check_targets,
    ensure_private_copy,
    get_sample_ids,
)
from vicinal._core.threads import apply_n_jobs, run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.neighbors.dissimilarity import (
    Dissimilarity,
    resolve_dissimilarity,
    set_default_columns,
)
from vicinal.neighbors.index import sort_neighbors
from vicinal.neighbors.results import (
    NeighborBlock,
    Neighborhoods,
    RaggedArray,
    concatenate_prefixes,
)
from vicinal.neighbors.spiking import resolve_spiked_rows

_DEFAULT_NEIGHBOR_COUNT = 50
_COLUMN_ATTRIBUTES = {"n_features_in_", "wavelengths_", "feature_names_in_"}


class NeighborhoodSize(NamedTuple):
    """The rows within ``radius`` (all, if None), but from ``min_count`` to ``max_count`` rows."""

    max_count: int | None
    radius: float | None
    min_count: int


class SpectralNeighbors(BaseEstimator):
    """Find the library spectra that are most similar to each query.

    The search is exact, ties go to the lower row, and a query's result does not depend on the
    other queries.

    Parameters
    ----------
    dissimilarity : Dissimilarity or str, default="euclidean"
    n_neighbors : int, None or "auto", default="auto"
        The number of neighbours or, with a radius, the maximum; None is no limit. ``"auto"`` is 50
        without a radius and no limit with one. A library that is smaller gives all its rows.
    radius : float, optional
        Keep the rows at this dissimilarity or less.
    min_neighbors : int, default=0
        With a radius, the minimum number of neighbours.
    include, exclude : sequence of int, optional
        Indices of rows that are forced into, or excluded from, every neighbourhood. Included rows
        come first and count towards its size.
    include_ids, exclude_ids : sequence, optional
        The same by sample id (the index of the library's DataFrame).
    n_jobs : int, optional
        The number of threads; all cores by default.

    Attributes
    ----------
    dissimilarity_ : Dissimilarity
        The fitted dissimilarity, with its scores and component count.
    library_ : array of shape (samples, wavelengths)
    ids_ : array of shape (samples,)

    Examples
    --------
    >>> search = SpectralNeighbors(n_neighbors=2).fit([[0.0], [1.0], [3.0]])
    >>> search.search([[2.9]]).indices.tolist()
    [[2, 1]]
    """

    def __init__(
        self,
        dissimilarity: Dissimilarity | str | None = "euclidean",
        *,
        n_neighbors: int | str | None = "auto",
        radius: float | None = None,
        min_neighbors: int | None = 0,
        include: TableLike | None = None,
        exclude: TableLike | None = None,
        include_ids: TableLike | None = None,
        exclude_ids: TableLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.dissimilarity = dissimilarity
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.min_neighbors = min_neighbors
        self.include = include
        self.exclude = exclude
        self.include_ids = include_ids
        self.exclude_ids = exclude_ids
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: TableLike | None = None) -> Self:
        """Index the library. ``y`` is needed for a PLS projection or ``"opc"``."""
        values = check_library(self, X)
        Y = resolve_dissimilarity(self.dissimilarity).encode_targets(X, y)
        return self.fit_arrays(ensure_private_copy(values, X), Y, get_sample_ids(X))

    @apply_n_jobs
    def fit_arrays(
        self,
        X: FloatArray,
        Y: FloatArray | None,
        ids: LabelArray | None,
        row_weights: FloatArray | None = None,
    ) -> Self:
        """`fit` on validated arrays, which are stored without a copy.

        ``row_weights`` weight the PLS projection. A row of weight 0 is treated as absent.
        """
        set_default_columns(self, X)
        self.library_ = X
        self.ids_ = np.arange(len(X)) if ids is None else ids
        self.included_, self.excluded_ = resolve_spiked_rows(self, self.ids_)
        if row_weights is not None:
            self._exclude_rows(np.flatnonzero(row_weights == 0))
        self.resolve_size(self.n_neighbors, self.radius)
        dissimilarity = resolve_dissimilarity(self.dissimilarity)
        for name in _COLUMN_ATTRIBUTES & vars(self).keys():
            setattr(dissimilarity, name, vars(self)[name])
        self.dissimilarity_ = dissimilarity.fit_arrays(X, Y, row_weights)
        self._prepare()
        return self

    def _exclude_rows(self, rows: IntArray) -> None:
        self.included_ = np.setdiff1d(self.included_, rows)
        self.excluded_ = np.union1d(self.excluded_, rows)
        if len(self.excluded_) == len(self.library_):
            raise InvalidParameterError("exclude names every row whose sample_weight is positive.")

    def _prepare(self) -> None:
        """Build the index, which a model file does not store."""
        points = self.dissimilarity_.embed_spectra(self.library_, self.dissimilarity_.scores_)
        self._index = self.dissimilarity_.build_index(points)

    def resolve_size(self, n_neighbors: int | str | None, radius: float | None) -> NeighborhoodSize:
        """Validate a neighbourhood size against ``min_neighbors`` and the included rows."""
        return check_size(n_neighbors, radius, self.min_neighbors, len(self.included_))

    def search(self, X: TableLike | None = None) -> Neighborhoods:
        """Return the neighbours of each row of X.

        Without X the library is searched within itself, each row being left out of its own list.
        """
        return self.search_sizes(X)[0]

    def search_sizes(
        self,
        X: TableLike | None = None,
        *,
        n_neighbors: TableLike | None = None,
        radius: TableLike | None = None,
    ) -> list[Neighborhoods]:
        """Like `search`, for each of several ``n_neighbors`` or radii, from one search."""
        check_is_fitted(self)
        radii = [self.radius] if radius is None else radius
        counts = [self.n_neighbors] if n_neighbors is None else n_neighbors
        sizes = [self.resolve_size(count, limit) for limit in radii for count in counts]
        return self._search_queries(X, sizes)

    @apply_n_jobs
    def _search_queries(
        self, X: TableLike | None, sizes: list[NeighborhoodSize]
    ) -> list[Neighborhoods]:
        queries = None if X is None else check_queries(self, X)
        query_ids = self.ids_ if X is None else get_sample_ids(X)
        blocks_by_start: dict[int, NeighborBlock] = {}

        def process_chunk(chunk: slice) -> None:
            if queries is None:
                own_rows = np.arange(chunk.start, chunk.stop)
                block = self._search_points(self._index.points[chunk], sizes, own_rows)
            else:
                block = self.search_block(queries[chunk], sizes)
            blocks_by_start[chunk.start] = block

        # Each chunk reads the whole library, so few large chunks are fastest.
        run_parallel_chunks(
            process_chunk,
            len(query_ids),
            self.query_cost,
            max_chunk_size=self.max_block_size,
            chunks_per_thread=1,
        )
        blocks = [blocks_by_start[start] for start in sorted(blocks_by_start)]
        counts = np.vstack([block.counts for block in blocks])
        radius_counts = np.vstack([block.radius_counts for block in blocks])
        return [
            Neighborhoods(
                concatenate_prefixes([block.indices for block in blocks], counts[:, size]),
                concatenate_prefixes([block.distances for block in blocks], counts[:, size]),
                radius_counts[:, size],
                query_ids,
                self.ids_,
            )
            for size in range(len(sizes))
        ]

    def kneighbors(
        self,
        X: TableLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> RaggedArray | tuple[RaggedArray, RaggedArray]:
        """Return (distances, indices) of a fixed number of neighbours, as scikit-learn does."""
        check_is_fitted(self)
        size = self.resolve_size(self.n_neighbors if n_neighbors is None else n_neighbors, None)
        (neighborhoods,) = self._search_queries(X, [size])
        if return_distance:
            return neighborhoods.distances, neighborhoods.indices
        return neighborhoods.indices

    def agreement(self, y: TableLike) -> pd.DataFrame:
        """Score the dissimilarity by how close each row's y is to that of its nearest neighbour.

        Returns, per target, ``rmsd`` and Pearson's ``r`` over the pairs with both values known,
        and ``standardized_rmsd``: rmsd over the sd of the rows that have every target. Included
        rows count only if they are the nearest.
        """
        check_is_fitted(self)
        Y = check_targets(pd.DataFrame(index=self.ids_), y, allow_missing=True)
        values = pd.DataFrame(Y, columns=pd.DataFrame(y).columns)
        size = NeighborhoodSize(len(self.included_) + 1, None, 0)
        (neighborhoods,) = self._search_queries(None, [size])
        nearest_rows = [
            rows[distances.argmin()]
            for rows, distances in zip(neighborhoods.indices, neighborhoods.distances, strict=True)
        ]
        neighbor_values = values.iloc[nearest_rows].reset_index(drop=True)
        rmsd = ((values - neighbor_values) ** 2).mean() ** 0.5
        return pd.DataFrame(
            {
                "rmsd": rmsd,
                "r": values.corrwith(neighbor_values),
                "standardized_rmsd": rmsd / values.dropna().std(),
            }
        )

    @property
    def query_cost(self) -> float:
        """The approximate number of multiply-adds per query."""
        return self._index.query_cost

    @property
    def max_block_size(self) -> int:
        """The largest number of queries to pass to `search_block`."""
        return self._index.max_block_size

    def search_block(self, queries: FloatArray, sizes: Sequence[NeighborhoodSize]) -> NeighborBlock:
        """Search for a block of validated spectra, from within a parallel chunk."""
        return self._search_points(self.dissimilarity_.embed_spectra(queries), sizes, None)

    def _search_points(
        self, points: FloatArray, sizes: Sequence[NeighborhoodSize], own_rows: IntArray | None
    ) -> NeighborBlock:
        """Search for embedded queries. Query i is excluded from its list as row ``own_rows[i]``."""
        bounds = self._index.compute_bounds(points)
        bounds[:, self.included_] = np.inf
        bounds[:, self.excluded_] = np.inf
        if own_rows is not None:
            bounds[np.arange(len(points)), own_rows] = np.inf
        search_count = max(self._count_required_rows(bounds, size) for size in sizes)
        search_count = min(max(search_count, 1), len(self.library_))
        indices, squares = sort_neighbors(*self._index.find_nearest(points, bounds, search_count))
        distances = sort_keys = self.dissimilarity_.convert_from_squared(squares)
        if len(self.included_):
            indices, distances, sort_keys = self._prepend_included_rows(
                points, own_rows, indices, distances
            )

        available_counts = (sort_keys < np.inf).sum(axis=1)
        counts, radius_counts = np.empty((2, len(points), len(sizes)), np.int64)
        for column, (max_count, radius, min_count) in enumerate(sizes):
            if radius is None:
                counts[:, column] = radius_counts[:, column] = available_counts.clip(0, max_count)
                continue
            radius_counts[:, column] = np.minimum((sort_keys <= radius).sum(1), available_counts)
            requested_counts = radius_counts[:, column].clip(min_count, max_count)
            counts[:, column] = np.minimum(requested_counts, available_counts)
        width = counts.max()
        return NeighborBlock(
            indices[:, :width].copy(), distances[:, :width].copy(), counts, radius_counts
        )

    def _count_required_rows(self, bounds: FloatArray, size: NeighborhoodSize) -> int:
        """Return how many nearest rows determine this size for every query."""
        if size.radius is None:
            return size.max_count or len(self.library_)
        # The margin covers the rounding of the conversion.
        square = self.dissimilarity_.convert_to_squared(size.radius) * (1 + 1e-9)
        return max(size.min_count, self._index.count_candidates(bounds, square))

    def _prepend_included_rows(
        self,
        points: FloatArray,
        own_rows: IntArray | None,
        indices: IntArray,
        distances: FloatArray,
    ) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return indices, distances and sort keys. An included row has the sort key 0."""
        squares = self._index.compute_distances(points, self.included_)
        included_distances = self.dissimilarity_.convert_from_squared(squares)
        if own_rows is not None:
            included_distances[own_rows[:, None] == self.included_] = np.inf
        sort_keys = np.hstack([np.where(included_distances < np.inf, 0, np.inf), distances])
        indices = np.hstack([np.broadcast_to(self.included_, squares.shape), indices])
        distances = np.hstack([included_distances, distances])
        order = np.arange(len(points))[:, None], np.argsort(sort_keys, axis=1, kind="stable")
        return indices[order], distances[order], sort_keys[order]


def check_size(
    n_neighbors: int | str | None,
    radius: float | None,
    min_neighbors: int | None,
    included_count: int,
) -> NeighborhoodSize:
    """Validate the parameters that set the size of a neighbourhood."""
    if isinstance(n_neighbors, str) and n_neighbors == "auto":
        n_neighbors = _DEFAULT_NEIGHBOR_COUNT if radius is None else None
    max_count = None if n_neighbors is None else check_count("n_neighbors", n_neighbors)
    min_count = 0 if min_neighbors is None else check_count("min_neighbors", min_neighbors, 0)
    if max_count is not None and min_count > max_count:
        raise InvalidParameterError(
            f"min_neighbors={min_count} is above n_neighbors={max_count}, the largest size."
        )
    if max_count is not None and included_count > max_count:
        raise InvalidParameterError(
            f"{included_count} rows are included in every neighbourhood, but "
            f"n_neighbors={max_count}; include fewer, or raise n_neighbors."
        )
    if radius is not None:
        radius = check_number("radius", radius)
    return NeighborhoodSize(max_count, radius, min_count)
