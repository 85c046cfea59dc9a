"""A library of 100,000 x 700 and an image of a million pixels, with their peak memory."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import vicinal
from benchmarks.markdown import format_duration, format_percent, print_header, print_row
from benchmarks.timing import VICINAL_COMMAND, measure_process, measure_unit
from benchmarks.workloads import make_table, simulate_workload, write_csv
from vicinal.scoring import rmsep

IMAGE_SIZE = 1000
BAND_COUNT = 200
_LOCAL_PLS_SCRIPT = """
import time, numpy as np, vicinal
X, y, queries = (np.load(f"{name}.npy") for name in ("X", "y", "queries"))
vicinal.LocalPLSRegressor(200, 15).fit(X[:300], y[:300]).predict(queries[:9])
start = time.perf_counter()
vicinal.LocalPLSRegressor(200, 15).fit(X, y).predict(queries)
print(time.perf_counter() - start)
"""


def print_measurement(name, measurement):
    seconds = measurement.seconds
    units = f"{seconds / measure_unit():.3g}"
    print_row(name, format_duration(seconds), units, f"{measurement.peak_megabytes:,.0f} MB")


def run_command(name, arguments, directory):
    measurement = measure_process(*VICINAL_COMMAND, *arguments.split(), cwd=directory)
    print_measurement(name, measurement)
    return measurement.output


def measure_image(directory):
    X, y, pixels, _ = simulate_workload(query_count=IMAGE_SIZE, column_count=BAND_COUNT)
    library = make_table(X, y=y)
    vicinal.calibrate(library, "y").save(directory / "image.vicinal")
    for line_count in (IMAGE_SIZE // 10, IMAGE_SIZE):
        np.tile(pixels.astype("<f4"), (line_count, 1)).tofile(directory / "scene.img")
        (directory / "scene.hdr").write_text(
            f"ENVI\nsamples = {IMAGE_SIZE}\nlines = {line_count}\nbands = {BAND_COUNT}\n"
            "header offset = 0\ndata type = 4\ninterleave = bip\nbyte order = 0\n"
            f"wavelength = {{{', '.join(library.columns[1:])}}}\n"
        )
        name = f"`vicinal predict`, image of {line_count:,} x {IMAGE_SIZE:,} x {BAND_COUNT}"
        run_command(name, f"predict image.vicinal scene.hdr -o map{line_count}.hdr", directory)


def measure_large_library(directory):
    X, y, queries, query_values = simulate_workload(100_000, 10_000, 700)
    for name, values in {"X": X, "y": y, "queries": queries}.items():
        np.save(directory / f"{name}.npy", values)
    write_csv(make_table(X, y=y), directory / "library.csv")
    write_csv(make_table(queries), directory / "queries.csv")

    local = measure_process(sys.executable, "-c", _LOCAL_PLS_SCRIPT, cwd=directory)
    name = "`LocalPLSRegressor`, k = 200, fit and predict 10,000"
    print_measurement(name, local._replace(seconds=float(local.output)))
    summary = run_command("`vicinal fit`", "fit library.csv -t y -o y.vicinal --json", directory)
    for count, file_name in ((10_000, "queries.csv"), (100_000, "library.csv")):
        arguments = f"predict y.vicinal {file_name} -o predictions{count}.csv"
        run_command(f"`vicinal predict`, {count:,} spectra", arguments, directory)

    table = pd.read_csv(directory / "predictions10000.csv")
    target = json.loads(summary)["targets"]["y"]
    coverage = np.mean((table["y_low"] <= query_values) & (query_values <= table["y_high"]))
    print(
        f"\nRMSEP on the 10,000 queries: {rmsep(query_values, table['y']):.3f}; "
        f"reported: {target['figures']['rmsep']:.3f}; "
        f"global PLS: {target['global_pls_figures']['rmsep']:.3f}; "
        f"interval coverage: {format_percent(coverage)}."
    )


def main():
    print(f"U = {format_duration(measure_unit())}")
    print_header("Job", "Time", "In U", "Peak memory")
    with tempfile.TemporaryDirectory() as directory:
        measure_image(Path(directory))
        measure_large_library(Path(directory))
