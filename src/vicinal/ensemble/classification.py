"""The ensemble's task for a target of classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from vicinal._core.checks import check_labels
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal.ensemble.members.discriminant import DiscriminantMember
from vicinal.ensemble.members.kernel_discriminant import KernelDiscriminantMember
from vicinal.ensemble.protocols import Family
from vicinal.ensemble.view_table import IDENTITY
from vicinal.ensemble.views import View
from vicinal.local.classifier import normalize_class_scores

# (view, scale)
_VIEW_SETTINGS = (
    ("none", True),
    ("snv", True),
    ("d1", True),
    ("d1", False),
    ("snv_d1", True),
    ("snv_d2", False),
)
_KERNEL_SHRINKAGES = (1e-3, 0.03, 1.0, 30.0)
# A kernel member's cost grows with the rows, so a large library gets a coarser grid.
_LARGE_LIBRARY_ROWS = 2000
_LARGE_LIBRARY_KERNEL_SHRINKAGES = (0.01, 3.0)


@dataclass(frozen=True, eq=False)
class ClassificationTask:
    """The members are fitted on class indicators, and their probabilities are averaged."""

    inflates_errors: ClassVar[bool] = False
    has_robust_weights: ClassVar[bool] = False
    # Only the few rows near a class boundary inform the weights, so the prior counts for more.
    prior_strength: ClassVar[float] = 5.0

    classes: LabelArray

    @classmethod
    def from_targets(cls, X: TableLike, y: TableLike) -> tuple[Self, FloatArray]:
        classes, codes = check_labels(X, y)
        return cls(classes), np.eye(len(classes))[codes]

    def build_families(self, views: Mapping[str, View], training_row_count: int) -> list[Family]:
        settings = [(views[key], scale) for key, scale in _VIEW_SETTINGS if key in views]
        if "none" not in views:
            settings += [(views[IDENTITY], True), (views[IDENTITY], False)]
        linear_members = [DiscriminantMember((view,), scale) for view, scale in settings]
        is_large = training_row_count >= _LARGE_LIBRARY_ROWS
        shrinkages = _LARGE_LIBRARY_KERNEL_SHRINKAGES if is_large else _KERNEL_SHRINKAGES
        kernel_members = [
            KernelDiscriminantMember((view,), shrinkage, scale)
            for view, scale in settings
            for shrinkage in shrinkages
        ]
        return [
            Family(linear_members, prior_weight=0.5, memory_share=0.5),
            Family(kernel_members, prior_weight=0.5, memory_share=0.5),
        ]

    def constrain(self, predictions: FloatArray) -> FloatArray:
        # The members of a format 1 file predict indicators, which may lie outside [0, 1].
        return normalize_class_scores(predictions)

    def calibrate(self, held_out_mean: FloatArray, Y: FloatArray) -> Self:
        # The candidates differ in temperature, so choosing their weights calibrates the mean.
        return self

    def finalize(self, mean: FloatArray) -> FloatArray:
        # Held-out errors are stored in float32, so their mean needs normalising again.
        return normalize_class_scores(mean)
