"""scikit-learn splitters that keep groups and replicates together."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from vicinal._core.checks import align_rows, check_count
from vicinal._core.types import BoolArray, IntArray, RandomStateLike, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.scoring.fold_checks import (
    Fold,
    check_disjoint_folds,
    check_group_count,
    check_row_indices,
    convert_mask_to_fold,
    resolve_sample_count,
)
from vicinal.scoring.replicates import check_groups, count_groups, replicate_groups


def _rank_groups_by_target(group_codes: IntArray, X: TableLike, y: TableLike | None) -> IntArray:
    """Return the rank of each row's group by its mean y; ties in row order, NaN last."""
    if y is None:
        return group_codes
    target = np.asarray(align_rows(X, y)).reshape(len(group_codes), -1)[:, 0]
    if target.dtype.kind == "O":
        target = pd.Series(target).infer_objects().to_numpy()
    if target.dtype.kind not in "biuf":
        target = pd.factorize(target, sort=True)[0]
    target = target.astype(float)
    is_measured = ~np.isnan(target)
    group_sums = np.bincount(group_codes, np.where(is_measured, target, 0.0))
    with np.errstate(invalid="ignore"):
        group_means = group_sums / np.bincount(group_codes, is_measured)
    group_ranks = np.argsort(np.argsort(group_means, kind="stable"))
    return group_ranks[group_codes]


def generate_venetian_masks(
    fold_count: int, group_codes: IntArray, X: TableLike, y: TableLike | None
) -> Iterator[BoolArray]:
    """Return the test mask of each fold of `VenetianBlinds`."""
    check_group_count(group_codes, fold_count, f"cv={fold_count}")
    fold_indices = _rank_groups_by_target(group_codes, X, y) % fold_count
    return (fold_indices == fold_index for fold_index in range(fold_count))


class _MaskSplitter(BaseCrossValidator):
    """A splitter defined by a test mask per fold. It has one fold unless a subclass has more."""

    # With metadata routing enabled, scikit-learn passes groups only to splitters that request it.
    __metadata_request__split: ClassVar = {"groups": True}

    def split(
        self, X: TableLike, y: TableLike | None = None, groups: TableLike | None = None
    ) -> Iterator[Fold]:
        """Yield the indices of the training rows and the test rows of each fold."""
        return map(convert_mask_to_fold, self._generate_test_masks(X, y, groups))

    def get_n_splits(
        self,
        X: TableLike | None = None,
        y: TableLike | None = None,
        groups: TableLike | None = None,
    ) -> int:
        """Return the number of folds, of all repeats together."""
        return self._count_folds()

    def _count_folds(self) -> int:
        return 1

    def _generate_test_masks(
        self, X: TableLike, y: TableLike | None, groups: TableLike | None
    ) -> Iterator[BoolArray]:
        raise NotImplementedError


class VenetianBlinds(_MaskSplitter):
    """Assign the samples, ranked by y, to the folds round-robin, so that each spans the range.

    The fold is the rank modulo ``n_splits``, with ties in row order. Labels are ranked by class,
    several targets by the first, and groups and replicates as one, by their mean. Without y the
    rank is the row index.

    Parameters
    ----------
    n_splits : int, default=5
    """

    def __init__(self, n_splits: int = 5) -> None:
        self.n_splits = n_splits

    def _count_folds(self) -> int:
        return self.n_splits

    def _generate_test_masks(
        self, X: TableLike, y: TableLike | None, groups: TableLike | None
    ) -> Iterator[BoolArray]:
        fold_count = check_count("n_splits", self.n_splits, 2)
        return generate_venetian_masks(fold_count, replicate_groups(X, groups), X, y)


class RandomFolds(_MaskSplitter):
    """Random folds with near-equal numbers of groups, for repeated validation.

    Groups and replicates stay together.

    Parameters
    ----------
    n_splits : int, default=5
    n_repeats : int, default=1
        Each repeat of ``n_splits`` folds tests every row once.
    random_state : int, RandomState or None, default=0
    """

    def __init__(
        self, n_splits: int = 5, n_repeats: int = 1, random_state: RandomStateLike = 0
    ) -> None:
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.random_state = random_state

    def _count_folds(self) -> int:
        return self.n_splits * self.n_repeats

    def _generate_test_masks(
        self, X: TableLike, y: TableLike | None, groups: TableLike | None
    ) -> Iterator[BoolArray]:
        fold_count = check_count("n_splits", self.n_splits, 2)
        group_codes = replicate_groups(X, groups)
        check_group_count(group_codes, fold_count, f"n_splits={fold_count}")
        random_state = check_random_state(self.random_state)
        for _ in range(check_count("n_repeats", self.n_repeats)):
            group_ranks = random_state.permutation(count_groups(group_codes))
            fold_indices = group_ranks[group_codes] % fold_count
            for fold_index in range(fold_count):
                yield fold_indices == fold_index


class SystematicSplit(_MaskSplitter):
    """One split whose test samples are evenly spaced along the ranks of y.

    As in Jchemo's ``sampsys``, the grid runs from the lowest value to the highest. Groups and
    replicates are ranked, and counted, as one.

    Parameters
    ----------
    test_size : int or float, default=0.25
        The number of test samples, or their fraction.
    """

    def __init__(self, test_size: float = 0.25) -> None:
        self.test_size = test_size

    def _generate_test_masks(
        self, X: TableLike, y: TableLike | None, groups: TableLike | None
    ) -> Iterator[BoolArray]:
        group_codes = replicate_groups(X, groups)
        group_count = count_groups(group_codes)
        test_count = resolve_sample_count("test_size", self.test_size, group_count)
        check_group_count(
            group_codes, test_count + 1, f"test_size={self.test_size}", "leave some for training"
        )
        if test_count > 1:
            test_ranks = np.linspace(0, group_count - 1, test_count).round()
        else:
            test_ranks = np.array([group_count // 2])
        yield np.isin(_rank_groups_by_target(group_codes, X, y), test_ranks)


class HoldOut(_MaskSplitter):
    """One split: the given rows are the test set, and all others the training set.

    Parameters
    ----------
    test_rows : array of int or bool
        Indices from 0, or a mask over all rows.
    """

    def __init__(self, test_rows: TableLike) -> None:
        self.test_rows = test_rows

    def _generate_test_masks(
        self, X: TableLike, y: TableLike | None, groups: TableLike | None
    ) -> Iterator[BoolArray]:
        test_rows = self.test_rows
        if isinstance(test_rows, pd.Series) and test_rows.dtype == bool:
            test_rows = align_rows(X, test_rows, "test_rows")
        is_test_row = np.zeros(len(X), dtype=bool)
        is_test_row[check_row_indices("test_rows", test_rows, len(X))] = True
        if is_test_row.all():
            raise InvalidParameterError(
                f"test_rows contains all {len(X)} samples; leave some for training."
            )
        if groups is not None:
            check_disjoint_folds([convert_mask_to_fold(is_test_row)], X, check_groups(X, groups))
        yield is_test_row
