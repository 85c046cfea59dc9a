"""Run one benchmark, and print its tables as Markdown. Run nothing else meanwhile."""

import argparse
import importlib
import os
import warnings
from pathlib import Path

SIMULATED_BENCHMARKS = {
    "speed": "the estimators beside the NumPy baseline and the fastest Python peers",
    "calibration": "fitting and predicting with the default calibration",
    "reading": "read_spectra beside pandas",
    "scale": "a library of 100,000 x 700 and an image of a million pixels",
    "sweep": "every estimator and command on small, wide, usual and large libraries",
    "service": "the latency of vicinal serve",
    "monitoring": "false alarms and power of the control charts and of compare",
}
TASK_BENCHMARKS = {
    "accuracy": "test error, reported error and interval coverage of the default calibration",
    "robustness": "replicate scans, gross errors and drift",
    "flags": "the share of ordinary and abnormal spectra that are flagged",
    "precision": "the effect of float32 on local predictions",
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, description in (SIMULATED_BENCHMARKS | TASK_BENCHMARKS).items():
        command = commands.add_parser(name, help=description)
        if name in TASK_BENCHMARKS:
            command.add_argument("directory", type=Path, help="the directory of the data sets")
            command.add_argument("task_list", type=Path, help="a CSV file: kind, file, target")
        if name in (*TASK_BENCHMARKS, "sweep"):
            command.add_argument("--only", default="", help="a regular expression for row names")
    return vars(parser.parse_args())


if __name__ == "__main__":
    # These variables tie OpenBLAS to an older processor. NumPy must not be imported yet.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    warnings.simplefilter("ignore")
    arguments = parse_arguments()
    importlib.import_module(f"benchmarks.{arguments.pop('benchmark')}").main(**arguments)
