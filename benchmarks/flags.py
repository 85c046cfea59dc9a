"""The share of ordinary and of abnormal test spectra that the default calibration flags."""

import numpy as np

import vicinal
from benchmarks.markdown import format_percent, print_header, print_row
from benchmarks.tasks import iterate_tasks, select_spectra
from vicinal.simulate import simulate_library

SHIFT_COLUMN_COUNT = 5
SPIKE_SHARE = 0.05


def compute_flag_rate(calibration, spectra):
    return np.mean(calibration.predict(spectra)["flag"] != "")


def iterate_test_spectra(X):
    """Yield the spectra as they are, as a foreign material, with a spike, and shifted."""
    yield X
    foreign = simulate_library(*X.shape).loc[:, "1100":].to_numpy()
    yield (foreign - foreign.mean()) / foreign.std() * X.std() + X.mean()
    columns = np.arange(X.shape[1])
    is_spike = columns == np.random.default_rng(0).choice(columns, (len(X), 1))
    yield X + SPIKE_SHARE * np.ptp(X, axis=1, keepdims=True) * is_spike
    yield X[:, np.minimum(columns + SHIFT_COLUMN_COUNT, columns[-1])]


def measure_abnormal_spectra(tasks):
    print_header("Task", "Ordinary", "Foreign", "With a spike", "Shifted")
    for task in tasks:
        calibration = vicinal.calibrate(task.train, task.target)
        cases = iterate_test_spectra(select_spectra(task.test).to_numpy())
        print_row(task.name, *(format_percent(compute_flag_rate(calibration, X)) for X in cases))


def measure_unknown_classes(tasks):
    """Leave each class out of the library in turn."""
    print_header("Task", "Classes", "Unknown samples flagged", "Known samples flagged")
    for task in tasks:
        classes = sorted(set(task.train[task.target]) & set(task.test[task.target]))
        if len(classes) < 3:
            continue
        rates = []
        for label in classes:
            library = task.train[task.train[task.target] != label]
            calibration = vicinal.calibrate(library, task.target)
            is_unknown = task.test[task.target] == label
            parts = task.test[is_unknown], task.test[~is_unknown]
            rates.append([compute_flag_rate(calibration, part) for part in parts])
        print_row(task.name, len(classes), *map(format_percent, np.mean(rates, axis=0)))


def main(directory, task_list, only):
    tasks = list(iterate_tasks(directory, task_list, only))
    measure_abnormal_spectra([task for task in tasks if task.kind == "regression"])
    measure_unknown_classes([task for task in tasks if task.is_classification])
