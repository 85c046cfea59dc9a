"""The members that are validated for a numeric target.

The list is the same for every library, apart from what its size, axis and signs exclude. It was
chosen for the cross-validated error of the weighted mean, so it favours members that differ.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vicinal.ensemble.members.cell_pls import CELL_BANDWIDTHS, CellPLSMember, build_local_settings
from vicinal.ensemble.members.global_pls import GlobalPLSMember
from vicinal.ensemble.members.kernel_ridge import KernelRidgeMember
from vicinal.ensemble.members.protocol import Member
from vicinal.ensemble.members.ridge import RidgeMember
from vicinal.ensemble.protocols import Family
from vicinal.ensemble.view_table import IDENTITY
from vicinal.ensemble.views import View

_LARGE_LIBRARY_ROWS = 800
_MIN_NEIGHBOR_COUNT = 15
# More rows resolve more directions, and shorter length scales.
_BASE_ROW_COUNT = 400
_RESOLUTION_LIMITS = (1, 4)
_ROWS_PER_SCORE = 10
_SCORE_COUNT_LIMITS = (60, 100)
# The unbinned view is a copy of the library.
_MAX_UNBINNED_ROWS = 10_000
# Ridge factorises a matrix of columns x columns.
_MAX_RIDGE_COLUMNS = 700


class _KernelShape(NamedTuple):
    smooth: bool
    mean_square: float
    is_robust: bool
    round_counts: tuple[int, ...]


# Nearly linear, and tolerant of poor reference values.
_BROAD = _KernelShape(smooth=False, mean_square=0.1, is_robust=True, round_counts=(0, 2))
# Follows local structure, and reverts to a linear model between materials.
_NARROW = _KernelShape(smooth=False, mean_square=1.0, is_robust=False, round_counts=(0, 2))
# For a non-linear response with little noise.
_SMOOTH = _KernelShape(smooth=True, mean_square=0.2, is_robust=False, round_counts=(3,))


class _KernelSetting(NamedTuple):
    view_keys: tuple[str, ...]
    scale: bool = False
    shape: _KernelShape = _BROAD
    prefers_square_root: bool = False


_KERNEL_SETTINGS = (
    _KernelSetting(("none", "absorbance_d1_snv")),
    _KernelSetting(("snv_d1",), scale=True, prefers_square_root=True),
    _KernelSetting(("absorbance_d1",)),
    _KernelSetting(("lower_d1_snv",)),
    _KernelSetting(("middle_d1_snv",)),
    _KernelSetting(("upper_d1_snv",), prefers_square_root=True),
    _KernelSetting(("snv",), scale=True, shape=_NARROW),
    _KernelSetting(("d1_snv",), shape=_NARROW),
    _KernelSetting(("snv_d2",), shape=_NARROW),
    _KernelSetting(("d1_snv",), shape=_SMOOTH),
)
# For named predictors and very short spectra, which have no other view.
_UNFILTERED_KERNEL_SETTINGS = (
    _KernelSetting((IDENTITY,)),
    _KernelSetting((IDENTITY,), scale=True),
    _KernelSetting((IDENTITY,), scale=True, shape=_NARROW),
    _KernelSetting((IDENTITY,), scale=True, shape=_SMOOTH),
    _KernelSetting((IDENTITY,), scale=True, prefers_square_root=True),
)
# (view, PLS scores of the distance or 0 for Euclidean, scale)
_LOCAL_PLS_SETTINGS = (
    ("snv_d1", 3, True),
    ("none", 5, False),
    ("snv", 0, False),
    ("d1_snv", 0, False),
)
# (view, scale). The identity keeps the narrow peaks that binning averages.
_GLOBAL_PLS_SETTINGS = ((IDENTITY, False), ("none", True), ("snv", False))
_RIDGE_VIEW_KEYS = ("d1", "d2_snv")


def build_regression_families(
    views: Mapping[str, View], training_row_count: int, is_non_negative: bool
) -> list[Family]:
    """Return the kernel, local and linear families."""
    kernel_settings = _KERNEL_SETTINGS if "d1" in views else _UNFILTERED_KERNEL_SETTINGS
    views = {"none": views[IDENTITY], **views}
    if training_row_count >= _MAX_UNBINNED_ROWS:
        views[IDENTITY] = views["none"]
    kernel_members = [
        _build_kernel_member(setting, views, training_row_count, is_non_negative)
        for setting in kernel_settings
        if views.keys() >= set(setting.view_keys)
    ]
    local_settings = build_local_settings(
        _choose_neighbor_counts(training_row_count), CELL_BANDWIDTHS
    )
    local_members = [
        CellPLSMember((views[key],), score_count, local_settings, scale)
        for key, score_count, scale in _LOCAL_PLS_SETTINGS
        if key in views
    ]
    linear_members: list[Member] = [
        GlobalPLSMember((views[key],), scale) for key, scale in _GLOBAL_PLS_SETTINGS if key in views
    ]
    linear_members += [
        RidgeMember((views[key],))
        for key in _RIDGE_VIEW_KEYS
        if key in views and views[key].output_count <= _MAX_RIDGE_COLUMNS
    ]
    return [
        Family(kernel_members, prior_weight=0.6, memory_share=0.9),
        Family(local_members, prior_weight=0.2, memory_share=0.05),
        Family(linear_members, prior_weight=0.2, memory_share=0.05),
    ]


def _build_kernel_member(
    setting: _KernelSetting, views: Mapping[str, View], row_count: int, is_non_negative: bool
) -> KernelRidgeMember:
    shape = setting.shape
    is_large = row_count >= _LARGE_LIBRARY_ROWS
    resolution = float(np.clip(row_count / _BASE_ROW_COUNT, *_RESOLUTION_LIMITS))
    return KernelRidgeMember(
        tuple(views[key] for key in setting.view_keys),
        scale=setting.scale,
        score_count=int(np.clip(row_count // _ROWS_PER_SCORE, *_SCORE_COUNT_LIMITS)),
        smooth=shape.smooth,
        mean_square=resolution * shape.mean_square,
        is_robust=shape.is_robust,
        uses_square_root=setting.prefers_square_root and is_non_negative,
        # With many rows the initial metric adds nothing, and each candidate is expensive.
        round_counts=shape.round_counts[-1:] if is_large else shape.round_counts,
    )


def _choose_neighbor_counts(training_row_count: int) -> tuple[int, ...]:
    """Return up to three neighbourhood sizes, each three times the one before."""
    largest = min(training_row_count, 240 if training_row_count < _LARGE_LIBRARY_ROWS else 420)
    smallest = min(training_row_count, _MIN_NEIGHBOR_COUNT)
    return tuple(sorted({max(largest // divisor, smallest) for divisor in (1, 3, 9)}))
