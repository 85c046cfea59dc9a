"""False alarms and power of the control charts and of `compare`, on simulated errors."""

import numpy as np

from benchmarks.markdown import format_percent, print_header, print_row
from vicinal.quality.control_rules import ControlRule, find_violations
from vicinal.quality.paired_tests import compare_rmsep

RULES = tuple(ControlRule)
RUN_COUNT = 10_000
STABLE_SAMPLE_COUNT = 1_000_000


def compute_detection_rate(draw_errors, bias):
    return np.mean(
        [bool(find_violations(run + bias, RULES)) for run in draw_errors((RUN_COUNT, 10))]
    )


def compute_rejection_rate(draw_errors, sample_count):
    """Half of each model's error variance is shared, as the reference method's error is."""
    codes = np.arange(sample_count)
    p_values = [
        compare_rmsep(shared + first, shared + second, codes, 0.95).p_value
        for shared, first, second in draw_errors((RUN_COUNT, 3, sample_count))
    ]
    return np.mean(np.array(p_values) < 0.05)


def main():
    random = np.random.default_rng(0)
    distributions = {
        "Normal": lambda shape: random.normal(size=shape),
        "Student, 5 degrees of freedom": lambda shape: random.standard_t(5, shape) * np.sqrt(3 / 5),
    }
    print_header(
        "Errors",
        "False alarms per 100 samples",
        "Bias of 1 SEP found in 10 samples",
        "Of 2 SEPs",
        "Equal models rejected, n = 20",
        "n = 100",
    )
    for name, draw_errors in distributions.items():
        alarm_count = len(find_violations(draw_errors(STABLE_SAMPLE_COUNT), RULES))
        rates = [compute_detection_rate(draw_errors, bias) for bias in (1, 2)]
        rates += [compute_rejection_rate(draw_errors, count) for count in (20, 100)]
        false_alarms = f"{100 * alarm_count / STABLE_SAMPLE_COUNT:.2f}"
        print_row(name, false_alarms, *map(format_percent, rates))
