import numpy as np
import pytest

from vicinal.quality.control_rules import ControlRule, find_violations

ALL_RULES = tuple(ControlRule)


def find_first_violation_naively(z_scores):
    for index in range(len(z_scores)):
        for side in (1, -1):
            recent = side * z_scores[: index + 1]
            two_of_three = recent[-1] > 2 and (recent[-3:] > 2).sum() >= 2
            if recent[-1] > 3 or two_of_three or (recent[-9:] > 0).sum() == 9:
                return index
    return None


@pytest.mark.parametrize(
    ("z_scores", "expected"),
    [
        ([0, 3.1, 0], [("action_limit", 1, 1, 1)]),
        ([2.5, 0, 2.5], [("two_of_three", 2, 2, 0)]),
        ([2.5, -2.5, 0, 2.5], []),
        ([-1, *[0.1] * 11], [("nine_in_a_row", 9, 11, 1)]),
        ([*[0.1] * 8, -0.1, 0.1], []),
        ([4, *[0] * 10, 4], [("action_limit", 0, 0, 0), ("action_limit", 11, 11, 11)]),
        ([], []),
    ],
)
def test_patterns_raise_the_expected_alarms(z_scores, expected):
    assert find_violations(np.array(z_scores, dtype=float), ALL_RULES) == expected


def test_first_alarm_equals_that_of_a_naive_scan():
    for z_scores in np.random.default_rng(0).normal(0.3, 1.1, (300, 40)):
        violations = find_violations(z_scores, ALL_RULES)
        first = violations[0].first if violations else None
        assert first == find_first_violation_naively(z_scores)


def test_bias_of_two_sds_is_detected_within_ten_points():
    series = np.random.default_rng(0).normal(2, 1, (1000, 10))
    assert np.mean([bool(find_violations(z_scores, ALL_RULES)) for z_scores in series]) >= 0.95


def test_action_limit_alone_has_the_normal_false_alarm_rate():
    z_scores = np.random.default_rng(0).normal(size=400_000)
    alarm_count = len(find_violations(z_scores, (ControlRule.ACTION_LIMIT,)))
    assert alarm_count / len(z_scores) == pytest.approx(0.0027, rel=0.1)  # three Poisson SDs
