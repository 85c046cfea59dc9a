"""Validation in two stages: members that cannot win skip the later folds."""

from itertools import compress

import numpy as np

from vicinal._core.threads import run_single_threaded
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.ensemble.cross_validation import MemberTrainer
from vicinal.ensemble.protocols import Family, list_members
from vicinal.ensemble.weighting import choose_weights
from vicinal.scoring import Fold

_FIRST_STAGE_FRACTION = 0.4
# With fewer folds there is little to save, and with fewer groups the test is unreliable.
_MIN_FOLD_COUNT = 4
_MIN_FIRST_STAGE_GROUPS = 40
# A low threshold is safe: a member near it would not change the error.
_CRITICAL_Z = 0.5


def race_families(
    trainer: MemberTrainer, families: list[Family], folds: list[Fold]
) -> tuple[list[Family], list[FloatArray]]:
    """Return the families of the remaining members, and those members' errors on all folds."""
    first_count = round(_FIRST_STAGE_FRACTION * len(folds))
    first_folds = folds[: max(1, first_count)]
    group_codes = trainer.group_codes[np.concatenate([test for _, test in first_folds])]
    if len(folds) < _MIN_FOLD_COUNT or len(np.unique(group_codes)) < _MIN_FIRST_STAGE_GROUPS:
        return families, trainer.compute_errors(list_members(families), folds)

    first_errors = trainer.compute_errors(list_members(families), first_folds)
    layout = trainer.build_layout(families, first_errors)
    errors = np.concatenate(first_errors)
    with run_single_threaded():
        weights = choose_weights(errors, group_codes, layout)
        is_contender = find_contenders(errors, weights, group_codes)
    is_remaining = np.bincount(layout.member_indices, is_contender) > 0

    remaining_families = []
    for index, family in enumerate(families):
        members = list(compress(family.members, is_remaining[layout.family_indices == index]))
        if members:
            remaining_families.append(family._replace(members=members))
    later_errors = trainer.compute_errors(list_members(remaining_families), folds[first_count:])
    pairs = zip(compress(first_errors, is_remaining), later_errors, strict=True)
    return remaining_families, [np.concatenate(pair, axis=1) for pair in pairs]


def find_contenders(errors: FloatArray, weights: FloatArray, group_codes: IntArray) -> BoolArray:
    """Return which candidates have weight, or might lower the error if they were given some.

    With e the error of the weighted mean, moving weight to a candidate with the error c changes
    the loss at the rate 2 (c - e)'e. A candidate is out if that rate is significantly positive.
    A large error alone does not exclude it, since it may be uncorrelated with e.
    """
    mean_errors = np.tensordot(weights, errors, axes=1)
    row_rates = ((errors - mean_errors) * mean_errors).sum(axis=2)
    groups = np.unique(group_codes, return_inverse=True)[1]
    group_rates = np.zeros((groups.max() + 1, len(errors)))
    np.add.at(group_rates, groups, row_rates.T)
    standard_errors = group_rates.std(axis=0) / np.sqrt(len(group_rates))
    return (weights > 0) | (group_rates.mean(axis=0) <= _CRITICAL_Z * standard_errors)
