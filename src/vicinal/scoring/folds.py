"""The interpretation of the ``cv`` parameter, which every estimator and function shares."""

import warnings
from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from vicinal._core.checks import align_rows, check_count
from vicinal._core.types import CrossValidationLike, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.scoring.fold_checks import (
    Fold,
    check_disjoint_folds,
    check_group_count,
    check_row_indices,
    convert_mask_to_fold,
)
from vicinal.scoring.replicates import check_groups, count_groups, replicate_groups
from vicinal.scoring.splitters import VenetianBlinds, generate_venetian_masks

# Beyond this total of row indices (200 MB), leave-one-out folds are views of one array.
_MAX_MATERIALIZED_INDICES = 25_000_000
# As in scikit-learn's PredefinedSplit.
_TRAINING_ONLY_LABEL = -1


@runtime_checkable
class _SupportsSplit(Protocol):
    def split(
        self, X: TableLike, y: TableLike | None, groups: TableLike | None, /
    ) -> Iterable[Fold]: ...


def make_folds(
    cv: CrossValidationLike, X: TableLike, y: TableLike | None, groups: TableLike | None = None
) -> list[Fold]:
    """Convert any ``cv`` argument to a list of (training rows, test rows).

    Parameters
    ----------
    cv : int, "loo", splitter, iterable of (train, test), or array of shape (samples,)
        A count gives `VenetianBlinds`. ``"loo"`` leaves out one sample, or one group, at a time.
        Both keep replicates together (see `replicate_groups`). An array gives each sample's fold
        label, where -1 is never tested. Labels, a scikit-learn splitter or a list of folds are
        used as they are, but rejected if they separate one of ``groups``.
    X : array or DataFrame of shape (samples, wavelengths)
        Pass the DataFrame, if there is one: its ids match ``y`` and ``groups`` to the rows.
    y : array of shape (samples,) or (samples, targets), or None
    groups : array of shape (samples,), optional

    Examples
    --------
    >>> [test.tolist() for _, test in make_folds(2, np.eye(4), [4.0, 1.0, 2.0, 3.0])]
    [[1, 3], [0, 2]]
    """
    if isinstance(cv, Integral):
        return list(VenetianBlinds(check_count("cv", cv, 2)).split(X, y, groups))
    if isinstance(cv, str) and cv.lower() == "loo":
        return _make_leave_one_out_folds(replicate_groups(X, groups))
    if isinstance(cv, str) or not isinstance(cv, _SupportsSplit | Iterable):
        raise InvalidParameterError(
            f"cv={cv!r}, but it must be a number of folds, 'loo', a scikit-learn splitter, a "
            "list of (train, test) rows or one fold label per sample."
        )

    group_labels = None if groups is None else check_groups(X, groups)
    if isinstance(cv, _SupportsSplit):
        pairs = _call_splitter(cv, X, y, group_labels)
    else:
        pairs = _read_explicit_folds(cv, X)
    folds = [
        (check_row_indices("cv", train, len(X)), check_row_indices("cv", test, len(X)))
        for train, test in pairs
    ]
    if not folds:
        raise InvalidParameterError("cv gave no folds. If it is a generator, pass list(cv).")
    check_disjoint_folds(folds, X, group_labels)
    return folds


def make_adaptive_folds(
    cv: CrossValidationLike,
    X: TableLike,
    y: TableLike | None,
    groups: TableLike | None = None,
    *,
    default: int = 10,
) -> list[Fold]:
    """Like `make_folds`, but reduce the ``default`` fold count to the number of groups.

    An estimator passes its default ``cv`` as ``default``, so that it accepts a small library.
    Any other count is the user's own, and is rejected if it is too large.
    """
    return make_folds_and_groups(cv, X, y, groups, default=default)[0]


def make_folds_and_groups(
    cv: CrossValidationLike,
    X: TableLike,
    y: TableLike | None,
    groups: TableLike | None = None,
    *,
    default: int = 10,
) -> tuple[list[Fold], IntArray]:
    """Return `make_adaptive_folds` and `replicate_groups`, computing the groups only once."""
    group_codes = replicate_groups(X, groups)
    if not isinstance(cv, Integral):
        return make_folds(cv, X, y, groups), group_codes
    fold_count = check_count("cv", cv, 2)
    if fold_count == default and count_groups(group_codes) > 1:
        fold_count = min(fold_count, count_groups(group_codes))
    test_masks = generate_venetian_masks(fold_count, group_codes, X, y)
    return list(map(convert_mask_to_fold, test_masks)), group_codes


def concatenate_test_rows(folds: Iterable[Fold]) -> IntArray:
    """Return the test rows of all folds, in fold order."""
    return np.concatenate([test for _, test in folds])


def _make_leave_one_out_folds(group_codes: IntArray) -> list[Fold]:
    check_group_count(group_codes, 2, "cv='loo'", "at least 2 are needed")
    group_count = count_groups(group_codes)
    row_count = len(group_codes)
    if group_count * row_count <= _MAX_MATERIALIZED_INDICES:
        return [convert_mask_to_fold(group_codes == code) for code in range(group_count)]
    # In a circular buffer, the training rows start after the test rows and wrap around.
    buffer = np.tile(np.argsort(group_codes, kind="stable"), 2)
    group_bounds = pairwise([0, *np.bincount(group_codes).cumsum()])
    return [(buffer[stop : start + row_count], buffer[start:stop]) for start, stop in group_bounds]


def _call_splitter(
    splitter: _SupportsSplit, X: TableLike, y: TableLike | None, group_labels: LabelArray | None
) -> list[Fold]:
    targets = None if y is None else align_rows(X, y)
    with warnings.catch_warnings():
        # make_folds checks that the folds respect the groups.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(splitter.split(X, targets, group_labels))


def _read_explicit_folds(cv: Iterable[Any], X: TableLike) -> list[Fold]:
    """Return the pairs of ``cv``, or build them if it contains one fold label per row."""
    items = list(cv)
    if not items or not pd.api.types.is_scalar(items[0]):
        return items
    labels = check_groups(X, cv if isinstance(cv, pd.Series) else items, "cv")
    codes, names = pd.factorize(labels, sort=labels.dtype != object)
    return [
        convert_mask_to_fold(codes == code)
        for code, name in enumerate(names)
        if name != _TRAINING_ONLY_LABEL
    ]
