"""Fitting and predicting with a calibration, in Python and from the shell."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import vicinal
from benchmarks.markdown import format_duration, print_header, print_row
from benchmarks.timing import VICINAL_COMMAND, measure_process, measure_unit, time_best, time_once
from benchmarks.workloads import make_table, simulate_workload, write_csv
from vicinal.simulate import simulate_library

TARGETS = ["protein", "fat", "moisture"]


def print_time(name, seconds):
    print_row(name, format_duration(seconds), f"{seconds / measure_unit():.3g}")


def time_single_prediction(predict, queries):
    """The median, since a production line cannot choose its best run."""
    return median(time_once(partial(predict, queries[row : row + 1])) for row in range(200))


def time_fits(default_library):
    small = simulate_library(550, 700)
    jobs = {
        "Default fit, 550 x 700": (small, "protein", "auto"),
        "Default fit, 550 x 700, three targets": (small, TARGETS, "auto"),
        "Default fit, 850 x 700, 23 classes": (simulate_library(850, 700, 23), "material", "auto"),
        "Default fit, default library": (default_library, "y", "auto"),
        '`method="local"`, 550 x 700': (small, "protein", "local"),
        '`method="local"`, default library': (default_library, "y", "local"),
    }
    for name, (library, target, method) in jobs.items():
        vicinal.calibrate(library[:150], target, method)  # loads the compiled kernels
        print_time(name, time_once(partial(vicinal.calibrate, library, target, method)))


def time_commands(directory, calibration, queries):
    model_path = directory / "default.vicinal"
    queries_path = directory / "queries.csv"
    calibration.save(model_path)
    write_csv(make_table(queries[:20]), queries_path)
    commands = {
        "Import scikit-learn and pandas": (sys.executable, "-c", "import sklearn, pandas"),
        "`vicinal --help`": (*VICINAL_COMMAND, "--help"),
        "`vicinal predict`, 20 spectra": (*VICINAL_COMMAND, "predict", model_path, queries_path),
    }
    for name, command in commands.items():
        print_time(name, min(measure_process(*command).seconds for _ in range(3)))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
    for name in ("`vicinal demo`, empty compilation cache", "`vicinal demo`, again"):
        demo = measure_process(*VICINAL_COMMAND, "demo", cwd=directory, env=environment)
        print_time(name, demo.seconds)


def main():
    X, y, queries, _ = simulate_workload(query_count=2000)
    library = make_table(X, y=y)
    print(f"U = {format_duration(measure_unit())}")
    print_header("Job", "Time", "In U")
    time_fits(library)
    calibration = vicinal.calibrate(library, "y")
    print_time("Predict 2,000 spectra", time_best(lambda: calibration.predict(queries)))
    print_time("Predict one spectrum", time_single_prediction(calibration.predict, queries))
    local = vicinal.LocalPLSRegressor(200, 15).fit(X, y)
    print_time("One spectrum, `LocalPLSRegressor`", time_single_prediction(local.predict, queries))
    with tempfile.TemporaryDirectory() as directory:
        time_commands(Path(directory), calibration, queries)
