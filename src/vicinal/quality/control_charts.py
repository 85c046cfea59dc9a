"""Control charts of prediction errors and of a check sample, and the action that an alarm needs."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from vicinal._core.types import FloatArray
from vicinal.quality.control_rules import (
    ACTION_LIMIT,
    WARNING_LIMIT,
    ControlRule,
    Violation,
    find_violations,
)

MIN_BASELINE_COUNT = 5
_MAX_BASELINE_COUNT = 20
# An alarm is diagnosed from this many points or more, starting at its pattern.
_MIN_DIAGNOSED_COUNT = 10
_DIAGNOSIS_SIGNIFICANCE_LEVEL = 0.01
_MIN_FLAGGED_SHARE = 1 / 3


class Action(StrEnum):
    """What an alarm calls for, in order of rising priority."""

    NONE = "none"
    RECHECK = "recheck"
    CORRECT = "correct"
    UPDATE = "update"
    INSTRUMENT = "instrument"


@dataclass(frozen=True, eq=False)
class ControlChart:
    """A series over time, with its limits.

    Attributes
    ----------
    quantity : str
        A target, or the distance ``GH`` or ``residual``.
    check_sample : str or None
        The id of the check sample; None for the chart of predicted minus reference values.
    points : DataFrame
        By id, in order of time: ``date``, ``value`` and ``is_flagged``.
    center : float
    warning_limits, action_limits : (float, float)
        A limit that does not apply is infinite.
    rules : tuple of ControlRule
    """

    quantity: str
    check_sample: str | None
    points: pd.DataFrame
    center: float
    warning_limits: tuple[float, float]
    action_limits: tuple[float, float]
    rules: tuple[ControlRule, ...]
    z_scores: FloatArray

    @cached_property
    def violations(self) -> list[Violation]:
        """The alarms, by index of the points."""
        return find_violations(self.z_scores, self.rules)

    def diagnose(self, violation: Violation) -> Action:
        """Return the action that an alarm of this chart calls for."""
        stop = max(violation.last + 1, violation.start + _MIN_DIAGNOSED_COUNT)
        action = self._diagnose_points(slice(violation.start, stop))
        if action is Action.RECHECK and violation.rule is ControlRule.NINE_IN_A_ROW:
            # A small bias becomes significant only over all the points since it began.
            return self._diagnose_points(slice(violation.start, None))
        return action

    def _diagnose_points(self, points: slice) -> Action:
        z_scores = self.z_scores[points]
        is_flagged = self.points["is_flagged"].to_numpy()[points]
        # One wrong reference value or scan must not decide, so the worst point is set aside.
        others = np.delete(z_scores, np.abs(z_scores).argmax())
        if len(others) < 2:
            return Action.RECHECK
        bias_p_value = 2 * stats.norm.sf(abs(others.mean()) * np.sqrt(len(others)))
        scatter_p_value = stats.chi2.sf(others.var() * len(others), len(others) - 1)
        has_bias = bias_p_value < _DIAGNOSIS_SIGNIFICANCE_LEVEL
        has_scatter = scatter_p_value < _DIAGNOSIS_SIGNIFICANCE_LEVEL
        if not (has_bias or has_scatter):
            return Action.RECHECK
        if self.check_sample is not None:
            return Action.INSTRUMENT
        is_mostly_bias = has_bias and (not has_scatter or abs(others.mean()) > others.std())
        if is_mostly_bias and is_flagged.mean() < _MIN_FLAGGED_SHARE:
            return Action.CORRECT
        return Action.UPDATE


def build_error_chart(target: str, points: pd.DataFrame, expected_error: float) -> ControlChart:
    """Chart predicted minus reference values around 0, in units of the calibration's error."""
    return ControlChart(
        target,
        None,
        points,
        0.0,
        (-WARNING_LIMIT * expected_error, WARNING_LIMIT * expected_error),
        (-ACTION_LIMIT * expected_error, ACTION_LIMIT * expected_error),
        tuple(ControlRule),
        points["value"].to_numpy() / expected_error,
    )


def build_check_chart(
    quantity: str, check_sample: str, points: pd.DataFrame, min_sd: float, *, is_distance: bool
) -> ControlChart:
    """Chart a check sample around its own first results. A distance has only upper limits.

    The limits are Student prediction limits with the tail areas of 2 and 3 SDs, so a short
    baseline widens them. The run of nine is not applied, since the centre is an estimate.
    """
    values = points["value"].to_numpy()
    count = int(np.clip(len(values) // 3, MIN_BASELINE_COUNT, _MAX_BASELINE_COUNT))
    center = float(values[:count].mean())
    scale = max(values[:count].std(ddof=1), min_sd) * np.sqrt(1 + 1 / count)
    distribution = stats.t(count - 1)

    def compute_limits(z_score: float) -> tuple[float, float]:
        half_width = float(scale * distribution.isf(stats.norm.sf(z_score)))
        return -np.inf if is_distance else center - half_width, center + half_width

    t_scores = (values - center) / scale
    tail_areas = np.maximum(distribution.sf(np.abs(t_scores)), np.finfo(float).tiny)
    z_scores = np.sign(t_scores) * stats.norm.isf(tail_areas)
    return ControlChart(
        quantity,
        check_sample,
        points,
        center,
        compute_limits(WARNING_LIMIT),
        compute_limits(ACTION_LIMIT),
        (ControlRule.ACTION_LIMIT, ControlRule.TWO_OF_THREE),
        np.maximum(z_scores, 0) if is_distance else z_scores,
    )
