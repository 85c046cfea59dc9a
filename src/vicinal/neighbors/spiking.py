"""Spiking: rows that are forced into, or excluded from, every neighbourhood."""

from typing import Protocol

import numpy as np

from vicinal._core.types import IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidParameterError


class SpikedEstimator(Protocol):
    include: TableLike | None
    exclude: TableLike | None
    include_ids: TableLike | None
    exclude_ids: TableLike | None


def resolve_spiked_rows(estimator: SpikedEstimator, ids: LabelArray) -> tuple[IntArray, IntArray]:
    """Return the ascending row indices that an estimator includes, and those that it excludes."""
    included = _resolve_rows("include", estimator.include, estimator.include_ids, ids)
    excluded = _resolve_rows("exclude", estimator.exclude, estimator.exclude_ids, ids)
    conflicts = np.intersect1d(included, excluded)
    if len(conflicts):
        row = conflicts[0]
        raise InvalidParameterError(
            f"Row {row} (id {str(ids[row])!r}) is both included and excluded."
        )
    if len(excluded) == len(ids):
        raise InvalidParameterError(f"exclude names all {len(ids)} rows of the library.")
    return included, excluded


def _resolve_rows(
    name: str, indices: TableLike | None, requested_ids: TableLike | None, ids: LabelArray
) -> IntArray:
    rows = np.ravel([] if indices is None else indices)
    if len(rows) and rows.dtype.kind not in "iu":
        raise InvalidParameterError(
            f"{name} takes row indices from 0, not {rows.tolist()[0]!r}; ids go in {name}_ids."
        )
    invalid_rows = rows[(rows < 0) | (rows >= len(ids))]
    if len(invalid_rows):
        raise InvalidParameterError(
            f"{name} names row {invalid_rows[0]}, but the library's {len(ids)} rows are 0 to "
            f"{len(ids) - 1}."
        )
    if requested_ids is not None:
        requested_labels = np.ravel(requested_ids).astype(str)
        labels = ids.astype(str)
        unknown_labels = requested_labels[~np.isin(requested_labels, labels)]
        if len(unknown_labels):
            raise InvalidParameterError(
                f"{name}_ids names {str(unknown_labels[0])!r}, which is not in the library."
            )
        rows = np.concatenate([rows, np.flatnonzero(np.isin(labels, requested_labels))])
    return np.unique(rows).astype(np.int64)
