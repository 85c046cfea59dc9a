"""Rows that must stay in one fold: explicit groups, repeated ids and identical spectra."""

from hashlib import blake2b

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vicinal._core.checks import align_rows, check_spectra, describe_sample
from vicinal._core.types import IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidDataError

_CHECKSUM_COLUMN_COUNT = 8


def check_groups(X: TableLike, groups: TableLike, name: str = "groups") -> LabelArray:
    """Return one group label per row of X, matched by id. ``name`` is used in messages."""
    labels = np.asarray(align_rows(X, groups, name))
    if labels.size != len(labels):
        raise InvalidDataError(
            f"{name} has shape {labels.shape}, but it must be one label per sample."
        )
    labels = labels.ravel()
    is_missing = _encode_labels(labels) < 0
    if is_missing.any():
        sample = describe_sample(X, is_missing.argmax())
        raise InvalidDataError(
            f"The group of {sample} is missing; {name} needs a label for every sample."
        )
    return labels


def replicate_groups(X: TableLike, groups: TableLike | None = None) -> IntArray:
    """Number the sets of rows that validation must not separate.

    Two rows are in one set if they share a group, a text id (the DataFrame's index) or exactly
    the same spectrum, or are linked by a chain of such rows.

    Parameters
    ----------
    X : array or DataFrame of shape (samples, wavelengths)
    groups : array or Series of shape (samples,), optional

    Returns
    -------
    ndarray of shape (samples,)
        Codes from 0, in order of first appearance.

    Examples
    --------
    >>> replicate_groups([[1, 2], [3, 4], [1, 2], [5, 6]], ["a", "b", "c", "c"])
    array([0, 1, 0, 0])
    """
    # Each edge list maps every row to the first row that it is equivalent to.
    edge_lists = [_find_first_identical_rows(X)]
    if groups is not None:
        edge_lists.append(_find_first_rows_by_label(check_groups(X, groups)))
    # Repeated integers in an index usually result from concatenating tables, and are not ids.
    if isinstance(X, pd.DataFrame) and X.index.dtype.kind == "O" and X.index.has_duplicates:
        edge_lists.append(_find_first_rows_by_label(X.index.to_numpy()))
    return _find_connected_rows(edge_lists)


def join_groups(*labelings: LabelArray) -> IntArray:
    """Return codes for the finest groups that divide no group of any of ``labelings``."""
    return _find_connected_rows([_find_first_rows_by_label(labels) for labels in labelings])


def _find_connected_rows(edge_lists: list[IntArray]) -> IntArray:
    rows = np.arange(len(edge_lists[0]))
    edge_lists = [edges for edges in edge_lists if (edges != rows).any()]
    if not edge_lists:
        return rows
    sources = np.tile(rows, len(edge_lists))
    destinations = np.concatenate(edge_lists)
    graph = coo_array((np.ones(len(sources)), (sources, destinations)), (len(rows), len(rows)))
    _, component_labels = connected_components(graph, directed=False)
    return pd.factorize(component_labels)[0]


def count_groups(group_codes: IntArray) -> int:
    """Return the number of groups, for codes that count from 0 as in `replicate_groups`."""
    return int(group_codes.max()) + 1


def _encode_labels(labels: LabelArray) -> IntArray:
    """Return a code per label, and -1 where the label is missing or blank."""
    codes, names = pd.factorize(labels)
    blank_codes = [
        code for code, name in enumerate(names) if isinstance(name, str) and not name.strip()
    ]
    return np.where(np.isin(codes, blank_codes), -1, codes)


def _find_first_rows_by_label(labels: LabelArray) -> IntArray:
    """Return, for each row, the first row with its label; its own index if it has no label."""
    codes = _encode_labels(labels)
    _, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(codes)), first_rows[inverse])


def _find_first_identical_rows(X: TableLike) -> IntArray:
    """Return, for each row, the first row with the same spectrum."""
    values = np.asarray(X)
    if values.dtype.kind not in "biuf":
        values = check_spectra(X)
    values = values.reshape(len(values), -1)

    # A checksum of a few columns separates nearly all rows; only collisions are hashed in full.
    # Adding 0.0 converts -0.0 to 0.0.
    column_step = max(1, values.shape[1] // _CHECKSUM_COLUMN_COUNT)
    sampled_columns = np.add(values[:, ::column_step], 0.0, dtype=np.float64)
    checksums = sampled_columns.view(np.uint64).sum(axis=1)
    has_collision = pd.Index(checksums).duplicated(keep=False)

    first_rows = np.arange(len(values))
    first_row_by_digest: dict[bytes, int] = {}
    for row in np.flatnonzero(has_collision).tolist():
        digest = blake2b((values[row] + 0.0).tobytes()).digest()
        first_rows[row] = first_row_by_digest.setdefault(digest, row)
    # If all rows are equal, X is a placeholder, as in split(np.zeros(n), y).
    return first_rows if first_rows.any() else np.arange(len(values))
