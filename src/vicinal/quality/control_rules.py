"""Run rules for a control chart of standardised values."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from vicinal._core.types import BoolArray, FloatArray

# In SDs from the centre line.
WARNING_LIMIT = 2.0
ACTION_LIMIT = 3.0


class ControlRule(StrEnum):
    """The pattern that raises an alarm."""

    ACTION_LIMIT = "action_limit"
    TWO_OF_THREE = "two_of_three"
    NINE_IN_A_ROW = "nine_in_a_row"


class _Pattern(NamedTuple):
    """``point_count`` of ``window`` consecutive points lie beyond ``limit``, on the same side."""

    limit: float
    point_count: int
    window: int


_PATTERNS = frozendict(
    {
        ControlRule.ACTION_LIMIT: _Pattern(ACTION_LIMIT, 1, 1),
        ControlRule.TWO_OF_THREE: _Pattern(WARNING_LIMIT, 2, 3),
        ControlRule.NINE_IN_A_ROW: _Pattern(0.0, 9, 9),
    }
)
# A violation within this many points of the previous one continues its alarm.
_MAX_GAP = 9


class Violation(NamedTuple):
    """One alarm: successive violations of a rule on one side, by index of the points."""

    rule: ControlRule
    first: int  # the point that completes the pattern
    last: int
    start: int  # the earliest point of the pattern


def find_violations(z_scores: FloatArray, rules: tuple[ControlRule, ...]) -> list[Violation]:
    """Return the alarms of a series, in the order in which they are raised."""
    violations = []
    for rule in rules:
        pattern = _PATTERNS[rule]
        for side in (1, -1):
            is_beyond = side * z_scores > pattern.limit
            violations += _find_rule_violations(rule, pattern, is_beyond)
    return sorted(violations, key=lambda violation: violation.first)


def _find_rule_violations(
    rule: ControlRule, pattern: _Pattern, is_beyond: BoolArray
) -> list[Violation]:
    points = np.flatnonzero(is_beyond)
    ends = points[pattern.point_count - 1 :]
    starts = points[: len(ends)]
    is_match = ends - starts < pattern.window
    ends = ends[is_match]
    starts = starts[is_match]
    is_first = np.diff(ends, prepend=-np.inf) > _MAX_GAP
    is_last = np.diff(ends, append=np.inf) > _MAX_GAP
    indices = zip(ends[is_first], ends[is_last], starts[is_first], strict=True)
    return [Violation(rule, int(first), int(last), int(start)) for first, last, start in indices]
