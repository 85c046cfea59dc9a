"""`read_spectra` beside `pandas.read_csv`. Only pandas is told the dialect."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.markdown import format_duration, print_header, print_row
from benchmarks.timing import time_best
from benchmarks.workloads import make_table
from vicinal import read_spectra

DIALECTS = {"commas": {"sep": ",", "decimal": "."}, "semicolons": {"sep": ";", "decimal": ","}}


def compare_readers(name, path, files, **dialect):
    seconds = time_best(lambda: read_spectra(path))
    pandas_seconds = time_best(lambda: [pd.read_csv(file, **dialect) for file in files])
    durations = map(format_duration, (seconds, pandas_seconds))
    print_row(name, *durations, f"{pandas_seconds / seconds:.2f}")


def compare_tables(directory, random):
    table = make_table(random.random((4000, 700)).round(7), protein=random.random(4000).round(2))
    text = table.to_csv()
    for name, dialect in DIALECTS.items():
        path = directory / f"{name}.csv"
        path.write_text(text.replace(",", dialect["sep"]).replace(".", dialect["decimal"]))
        compare_readers(f"A 4,000 x 700 CSV file, {name}", path, [path], **dialect)


def compare_single_scans(directory, random):
    directory.mkdir()
    files = [directory / f"scan_{index}.csv" for index in range(5000)]
    for file in files:
        lines = [f"{900 + 3.5 * i:.2f},{value:.6f}\n" for i, value in enumerate(random.random(228))]
        file.write_text("".join(["Wavelength (nm),Absorbance (AU)\n", *lines]))
    compare_readers("5,000 single-scan files of 228 wavelengths", directory, files)


def main():
    random = np.random.default_rng(0)
    print_header("Input", "vicinal", "pandas", "Speedup")
    with tempfile.TemporaryDirectory() as directory:
        compare_tables(Path(directory), random)
        compare_single_scans(Path(directory, "scans"), random)
