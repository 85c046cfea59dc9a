"""The interfaces of the ensemble: to the kind of target below it, and to its callers."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import pandas as pd

from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.ensemble.members.protocol import Member
from vicinal.ensemble.views import View


class Family(NamedTuple):
    """Members whose candidates compete with each other for one share of the weight."""

    members: Sequence[Member]
    prior_weight: float  # relative to the other families
    memory_share: float  # of the memory that the fitted ensemble may use


def list_members(families: Sequence[Family]) -> list[Member]:
    return [member for family in families for member in family.members]


class Task(Protocol):
    """What depends on the kind of target: regression or classification."""

    # Whether `refit` multiplies the held-out errors by the optimism of the weights.
    inflates_errors: ClassVar[bool]
    # The number of samples that the families' prior weights count as.
    prior_strength: ClassVar[float]
    # Whether rows that every candidate predicts badly count less when the weights are chosen.
    has_robust_weights: ClassVar[bool]

    @classmethod
    def from_targets(cls, X: TableLike, y: TableLike) -> tuple[Self, FloatArray]:
        """Validate y, and return the task with the members' targets: (rows, targets)."""

    def build_families(self, views: Mapping[str, View], training_row_count: int) -> list[Family]:
        """Return the unfitted members to validate."""

    def constrain(self, predictions: FloatArray) -> FloatArray:
        """Make the candidates' predictions valid before they are averaged. Targets come last."""

    def calibrate(self, held_out_mean: FloatArray, Y: FloatArray) -> Self:
        """Return the task with whatever `finalize` learns from the held-out weighted mean."""

    def finalize(self, mean: FloatArray) -> FloatArray:
        """Convert the weighted mean (rows, targets) to values (rows,) or class probabilities."""


class ValidationPredictions(NamedTuple):
    """Held-out predictions. With repeated folds a row occurs several times."""

    rows: IntArray
    folds: IntArray
    predictions: FloatArray  # values, or probabilities of shape (rows, classes)
    spread: FloatArray


@runtime_checkable
class SelfValidatingEstimator(Protocol):
    """An estimator whose `fit` cross-validates its own choices, so that callers need not."""

    def fit(self, X: TableLike, y: TableLike, groups: TableLike | None = None) -> Self: ...

    def refit(self, X: TableLike, y: TableLike, groups: TableLike | None = None) -> Self:
        """Return a copy with the same hyperparameters, fitted and validated on other rows."""

    def predict_with_spread(self, X: TableLike) -> tuple[FloatArray, FloatArray]:
        """Return values or class probabilities, and the disagreement among the members."""

    def get_validation(self) -> ValidationPredictions: ...

    def get_member_table(self) -> pd.DataFrame: ...
