"""Test error, reported error and interval coverage of the default calibration and its export."""

from statistics import geometric_mean, mean
from typing import NamedTuple

import vicinal
from benchmarks.markdown import format_percent, print_header, print_row
from benchmarks.tasks import iterate_tasks
from vicinal.scoring import rmsep


class Result(NamedTuple):
    test_error: float  # RMSEP, or the share of wrong classes
    reported_error: float
    coverage: float | None  # None for classes


def evaluate_calibration(calibration, test):
    target = calibration.target()
    table = calibration.predict(test)
    measured = test[target.name].to_numpy()
    predicted = table[target.name].to_numpy()
    if target.classes is not None:
        return Result((predicted != measured).mean(), target.figures["error_rate"], None)
    low, high = (table[f"{target.name}_{bound}"] for bound in ("low", "high"))
    coverage = ((low <= measured) & (measured <= high)).mean()
    return Result(rmsep(measured, predicted), target.figures["rmsep"], coverage)


def evaluate_default(train, test, target):
    """Calibrate with no options. The test rows choose nothing."""
    return evaluate_calibration(vicinal.calibrate(train, target), test)


def print_ratios(subject, ratios):
    worst = max(ratios, key=ratios.get)
    print(
        f"- {subject}: geometric mean {geometric_mean(ratios.values()):.3f}, "
        f"highest {ratios[worst]:.2f} ({worst})."
    )


def print_summary(results):
    print()
    numeric = [entry for entry in results if entry[0].kind in ("regression", "shift")]
    if numeric:
        ratios = {task.name: full.test_error / task.comparison_error for task, full, _ in numeric}
        print_ratios("RMSEP over the task list's", ratios)
        ratios = {
            task.name: compact.test_error / full.test_error for task, full, compact in numeric
        }
        print_ratios("Compact RMSEP over the full one's", ratios)
    coverages = [
        (full.coverage, compact.coverage)
        for task, full, compact in results
        if task.kind == "regression"
    ]
    if coverages:
        full, compact = (format_percent(mean(column)) for column in zip(*coverages, strict=True))
        print(f"- Mean coverage on the regression tasks: {full}; compact, {compact}.")
    wrong_counts = [
        [len(task.test) * error for error in (full.test_error, task.comparison_error)]
        for task, full, _ in results
        if task.is_classification
    ]
    if wrong_counts:
        wrong_count, comparison_count = map(sum, zip(*wrong_counts, strict=True))
        print(f"- Wrong classes: {wrong_count:.0f}, against {comparison_count:.0f}.")


def main(directory, task_list, only):
    print_header("Task", "Kind", "Error", "Ratio", "Reported", "Coverage", "Left out", "Compact")
    results = []
    for task in iterate_tasks(directory, task_list, only):
        calibration = vicinal.calibrate(task.train, task.target)
        full = evaluate_calibration(calibration, task.test)
        compact = evaluate_calibration(calibration.compact(), task.test)
        results.append((task, full, compact))
        print_row(
            task.name,
            task.kind,
            f"{full.test_error:.4g}",
            f"{full.test_error / task.comparison_error:.2f}",
            f"{full.reported_error:.4g}",
            "" if full.coverage is None else format_percent(full.coverage),
            f"{len(calibration.excluded_samples)} of {len(task.train)}",
            f"{compact.test_error:.4g}",
        )
    print_summary(results)
