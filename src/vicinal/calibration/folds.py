"""The outer folds, which measure a calibration's error."""

from numbers import Integral

import numpy as np
from sklearn.model_selection import PredefinedSplit

from vicinal._core.arrays import count_distinct, subsample_indices
from vicinal._core.protocols import Splitter
from vicinal._core.types import BoolArray, CrossValidationLike
from vicinal.calibration.training_set import TrainingSet, make_placeholder
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.scoring import Fold, HoldOut, RandomFolds, SystematicSplit, VenetianBlinds, make_folds

MAX_HELD_OUT_ROWS = 4_000
_MIN_HELD_OUT_ROWS = 3
_MIN_TRAINING_SAMPLES = 2
_GROUP_AWARE_SPLITTERS = (RandomFolds, SystematicSplit, VenetianBlinds)


def make_outer_folds(
    cv: CrossValidationLike | None, samples: TrainingSet, is_used: BoolArray, *, has_groups: bool
) -> list[Fold]:
    """Return folds over ``samples``. ``is_used`` marks them among the rows that were given."""
    placeholder = make_placeholder(len(samples))
    if cv is None:
        folds = samples.make_folds()
    elif isinstance(cv, Integral | str):
        folds = make_folds(cv, placeholder, samples.values, samples.group_codes)
    elif isinstance(cv, Splitter) and not isinstance(cv, HoldOut | PredefinedSplit):
        passes_groups = has_groups or isinstance(cv, _GROUP_AWARE_SPLITTERS)
        groups = samples.group_codes if passes_groups else None
        folds = make_folds(cv, placeholder, samples.values, groups)
    else:
        folds = _renumber_folds(make_folds(cv, make_placeholder(len(is_used)), None), is_used)
    return _remove_leaks(folds, samples)


def _renumber_folds(folds: list[Fold], is_used: BoolArray) -> list[Fold]:
    """Convert indices among the given rows to indices among the used ones."""
    new_indices = np.cumsum(is_used) - 1
    return [
        (new_indices[train[is_used[train]]], new_indices[test[is_used[test]]])
        for train, test in folds
    ]


def _remove_leaks(folds: list[Fold], samples: TrainingSet) -> list[Fold]:
    """Drop the training rows that are replicates of a test row, or in its group."""
    is_tested = np.zeros(len(samples), bool)
    safe_folds = []
    for given_train, given_test in folds:
        if len(given_test) == 0:
            continue
        test = np.unique(given_test)
        train = np.intersect1d(given_train, samples.find_independent_rows(test))
        if count_distinct(samples.sample_codes[train]) < _MIN_TRAINING_SAMPLES:
            raise InvalidDataError(
                f"Holding out sample {samples.ids[test[0]]!r}, with the rest of its fold, their "
                f"groups and their replicates, leaves fewer than {_MIN_TRAINING_SAMPLES} samples "
                "to learn from. Use smaller groups, or more folds."
            )
        is_tested[test] = True
        safe_folds.append((train, test))
    if is_tested.sum() < _MIN_HELD_OUT_ROWS:
        raise InvalidParameterError(
            f"cv tests {is_tested.sum()} sample(s); at least {_MIN_HELD_OUT_ROWS} are needed."
        )
    return safe_folds


def subsample_folds(folds: list[Fold], *, keep_all_folds: bool) -> list[Fold]:
    """Limit the test rows of a large library. One fold suffices if it has enough of them."""
    first_test = folds[0][1]
    if not keep_all_folds and len(first_test) >= MAX_HELD_OUT_ROWS / 2:
        folds = folds[:1]
    fraction = MAX_HELD_OUT_ROWS / sum(len(test) for _, test in folds)
    return [
        (train, test[subsample_indices(len(test), int(fraction * len(test)) + 1)])
        for train, test in folds
    ]
