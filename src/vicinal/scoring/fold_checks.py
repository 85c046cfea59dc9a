"""Validation of fold definitions, shared by the splitters and `make_folds`."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
import pandas as pd

from vicinal._core.checks import check_count, check_number, describe_sample
from vicinal._core.types import BoolArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.scoring.replicates import count_groups

type Fold = tuple[IntArray, IntArray]


def convert_mask_to_fold(is_test_row: BoolArray) -> Fold:
    return np.flatnonzero(~is_test_row), np.flatnonzero(is_test_row)


def check_row_indices(name: str, selection: TableLike, row_count: int) -> IntArray:
    """Return the indices that ``selection``, a mask or a list of indices, stands for."""
    rows = np.asarray(selection)
    if rows.dtype == bool and rows.shape == (row_count,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise InvalidParameterError(f"{name} gives a training or test set without samples.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise InvalidParameterError(
            f"{name} must give rows by index, or as a mask of {row_count} values."
        )
    out_of_range = rows[(rows < 0) | (rows >= row_count)]
    if len(out_of_range):
        raise InvalidParameterError(
            f"{name} contains row {out_of_range[0]}, but the rows are 0 to {row_count - 1}."
        )
    return rows.astype(np.intp)


def check_disjoint_folds(folds: Iterable[Fold], X: TableLike, labels: LabelArray | None) -> None:
    """Raise if a row, or a group of ``labels``, is in both sets of one fold."""
    codes = np.arange(len(X)) if labels is None else pd.factorize(labels)[0]
    for fold_index, (train, test) in enumerate(folds):
        leaked_rows = test[np.isin(codes[test], codes[train], kind="table")]
        if not len(leaked_rows):
            continue
        location = f"in both the training and the test rows of fold {fold_index}"
        if labels is None:
            raise InvalidParameterError(f"cv puts {describe_sample(X, leaked_rows[0])} {location}.")
        raise InvalidParameterError(
            f"cv puts group {str(labels[leaked_rows[0]])!r} {location}. Use a number of folds, "
            "or a splitter for groups such as GroupKFold."
        )


def check_group_count(
    group_codes: IntArray, minimum: int, parameter: str, remedy: str | None = None
) -> None:
    """Raise if there are fewer than ``minimum`` groups. ``parameter`` is as in ``"cv=10"``."""
    group_count = count_groups(group_codes)
    if group_count >= minimum:
        return
    plural = "" if group_count == 1 else "s"
    if group_count < len(group_codes):
        available = f"{group_count} group{plural} (replicates count as one)"
    else:
        available = f"{group_count} sample{plural}"
    if remedy is None:
        remedy = f"use {group_count} folds or fewer" if group_count > 1 else "at least 2 are needed"
    raise InvalidParameterError(f"{parameter}, but the library has {available}; {remedy}.")


def resolve_sample_count(name: str, size: float, total_count: int) -> int:
    """Return an integer ``size`` as it is, and a float as that fraction, of at least 1 sample."""
    if isinstance(size, Integral):
        return check_count(name, size)
    fraction = check_number(name, size, 0, 1, exclude_low=True)
    return max(1, round(fraction * total_count))
