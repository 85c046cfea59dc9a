"""The default calibration on libraries with replicate scans or gross errors, and under drift."""

import numpy as np
import pandas as pd

import vicinal
from benchmarks.accuracy import evaluate_calibration, evaluate_default
from benchmarks.markdown import format_percent, print_header, print_row
from benchmarks.tasks import iterate_tasks, select_spectra

CORRUPTED_SHARE = 0.02
VALUE_CORRUPTIONS = {
    "-999": lambda values: -999.0,
    "Zero": lambda values: 0.0,
    "Value x 10": lambda values: 10 * values,
    "Value / 10": lambda values: values / 10,
}
SPECTRUM_CORRUPTIONS = {
    "Spectrum x 100": lambda X: 100 * X,
    "Inverted": lambda X: 10 ** -(X / np.abs(X).max()),
    "Noise": lambda X: X + np.random.default_rng(0).normal(0, X.std() / 2, X.shape),
}
BATCH_SIZE = 30
BATCH_COUNT = 100
STANDARD_COUNT = 15
TRANSFER_DRAW_COUNT = 3


def simulate_rescans(table):
    """Three scans per sample, with noise and scatter, shuffled and with row numbers as ids."""
    random = np.random.default_rng(0)
    scans = table.iloc[random.permutation(3 * len(table)) // 3].reset_index(drop=True)
    X = select_spectra(scans)
    noise = random.normal(0, 0.002 * X.std().mean(), X.shape)
    scans[X.columns] = X * random.normal(1, 0.002, (len(X), 1)) + noise
    return scans


def measure_replicates(tasks):
    print_header("Task", "Library", "Test error", "Reported", "Ratio", "Coverage")
    for task in tasks:
        if task.kind == "replicates":
            libraries = {"as it is": task.train, "without ids": task.train.reset_index(drop=True)}
        elif task.kind == "regression":
            libraries = {"simulated rescans": simulate_rescans(task.train)}
        else:
            continue
        for name, library in libraries.items():
            result = evaluate_default(library, task.test, task.target)
            errors = f"{result.test_error:.3g}", f"{result.reported_error:.3g}"
            ratio = f"{result.test_error / result.reported_error:.2f}"
            print_row(task.name, name, *errors, ratio, format_percent(result.coverage))


def iterate_corrupted_libraries(task):
    random = np.random.default_rng(0)
    targets = [(corrupt, [task.target]) for corrupt in VALUE_CORRUPTIONS.values()]
    columns = select_spectra(task.train).columns
    spectra = [(corrupt, columns) for corrupt in SPECTRUM_CORRUPTIONS.values()]
    for corrupt, names in targets + spectra:
        rows = random.permutation(len(task.train))[: round(CORRUPTED_SHARE * len(task.train))]
        values = task.train[names].to_numpy(dtype=float, copy=True)
        values[rows] = corrupt(values[rows])
        library = task.train.copy()
        library[names] = values
        yield library


def measure_gross_errors(tasks):
    print_header("Task", "Clean RMSEP", *VALUE_CORRUPTIONS, *SPECTRUM_CORRUPTIONS)
    for task in tasks:
        if task.kind != "regression":
            continue
        clean_error = evaluate_default(task.train, task.test, task.target).test_error
        ratios = [
            evaluate_default(library, task.test, task.target).test_error / clean_error
            for library in iterate_corrupted_libraries(task)
        ]
        print_row(task.name, f"{clean_error:.3g}", *(f"{ratio:.2f}" for ratio in ratios))


def compute_drift_rate(train, test, target):
    calibration = vicinal.calibrate(train, target, "pls", preprocess="none")
    X = select_spectra(test)
    batches = (X.sample(min(BATCH_SIZE, len(X)), random_state=seed) for seed in range(BATCH_COUNT))
    return np.mean([calibration.detect_drift(batch).is_drifted for batch in batches])


def measure_drift(tasks):
    print_header("Task", "Batches of the shifted test set", "Batches of a random quarter")
    for task in tasks:
        shifted = ""
        if task.kind == "shift":
            shifted = format_percent(compute_drift_rate(task.train, task.test, task.target))
        elif task.kind != "regression":
            continue
        table = pd.concat([task.train, task.test])
        is_test = np.random.default_rng(0).permutation(len(table)) % 4 == 0
        rate = compute_drift_rate(table[~is_test], table[is_test], task.target)
        print_row(task.name, shifted, format_percent(rate))


def measure_transfer(directory, tasks):
    """A data set named ``*_inst1`` is transferred to the same samples in ``*_inst2``."""
    print_header("Task", "Before", "After transfer", "Reported", "Ratio", "Coverage")
    for task in tasks:
        name = task.name.split()[0]
        paths = list(directory.glob(name.replace("_inst1", "_inst2") + ".*"))
        if not name.endswith("_inst1") or not paths:
            continue
        second = pd.read_csv(paths[0], dtype={"id": str}, index_col="id")
        test = second.loc[task.test.index]
        calibration = vicinal.calibrate(task.train, task.target)
        before = evaluate_calibration(calibration, test).test_error
        for seed in range(TRANSFER_DRAW_COUNT):
            standards = second.loc[task.train.index].sample(STANDARD_COUNT, random_state=seed)
            result = evaluate_calibration(
                calibration.with_transfer(select_spectra(standards)), test
            )
            errors = (f"{error:.3g}" for error in (before, *result[:2]))
            ratio = f"{result.test_error / result.reported_error:.2f}"
            print_row(
                f"{task.name}, draw {seed + 1}", *errors, ratio, format_percent(result.coverage)
            )


def main(directory, task_list, only):
    tasks = list(iterate_tasks(directory, task_list, only))
    measure_replicates(tasks)
    measure_gross_errors(tasks)
    measure_drift(tasks)
    measure_transfer(directory, tasks)
