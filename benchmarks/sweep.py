"""Every estimator and command on small, wide, usual and large libraries, with its added memory."""

import contextlib
import io
import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import vicinal
from benchmarks.markdown import format_duration, print_header, print_row
from benchmarks.timing import time_once
from benchmarks.workloads import write_csv
from vicinal import cli, preprocessing, validation
from vicinal.neighbors import METRICS
from vicinal.simulate import simulate_library

SHAPES = [(60, 700), (200, 10_000), (2_000, 700), (20_000, 700)]
MIN_REPORTED_MEGABYTES = 100
COMMANDS = {
    "inspect": "inspect library.csv",
    "fit --method pls": "fit library.csv -t protein -o m.vicinal --method pls",
    "fit --method local": "fit library.csv -t protein -o m.vicinal --method local",
    "fit --report": "fit library.csv -t protein -o m.vicinal --report r.html",
    "predict": "predict m.vicinal new.csv",
    "validate": "validate m.vicinal new.csv",
    "explain": "explain m.vicinal new.csv --top 5",
    "suggest": "suggest m.vicinal new.csv",
    "update": "update m.vicinal new.csv -o n.vicinal",
    "transfer": "transfer m.vicinal new.csv --first new.csv -o n.vicinal",
    "correct": "correct m.vicinal new.csv -o n.vicinal",
    "compare": "compare m.vicinal n.vicinal --data new.csv",
    "monitor": "monitor m.vicinal new.csv --date date",
    "export, compact": "export m.vicinal -o compact.vicinal",
    "export, ONNX": "export compact.vicinal -o m.onnx",
    "neighbors": "neighbors library.csv new.csv",
    "select": "select library.csv -t protein",
    "split": "split library.csv",
}


def simulate_dataset(row_count, column_count, directory):
    """Raw spectra with four kinds of target, and a tenth as many queries."""
    table = simulate_library(row_count + row_count // 10, column_count, seed=7)
    X = table.loc[:, "1100":]
    library = table.iloc[:row_count]
    random = np.random.default_rng(0)
    mixtures = library[["protein", "fat", "moisture"]] @ random.random((3, 10))
    targets = {
        "": library["protein"],
        "10 targets": mixtures + random.normal(0, 0.1, mixtures.shape),
    }
    for class_count in (3, 50):
        bins = pd.qcut(library["protein"], min(class_count, row_count // 4), labels=False)
        targets[f"{class_count} classes"] = bins.astype(str)
    directory.mkdir()
    write_csv(library.drop(columns="material"), directory / "library.csv")
    new_samples = table.iloc[row_count:].drop(columns="material")
    new_samples.insert(0, "date", 46_000 + np.arange(len(new_samples)))  # spreadsheet serials
    write_csv(new_samples, directory / "new.csv")
    return SimpleNamespace(
        X=X[:row_count], queries=X[row_count:], targets=targets, directory=directory
    )


def make_estimator_job(estimator, variant="", target="", method="predict"):
    def run_estimator(dataset):
        getattr(estimator.fit(dataset.X, dataset.targets[target]), method)(dataset.queries)

    name = ", ".join(filter(None, [f"`{type(estimator).__name__}`", variant, target]))
    return name, run_estimator


def run_command(arguments, dataset):
    messages = io.StringIO()
    with (
        contextlib.chdir(dataset.directory),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(messages),
    ):
        if cli.main(arguments.split()):
            raise ValueError(messages.getvalue())


def iterate_model_jobs():
    for name in ("PLSRegressor", "PLSRegressorCV", "LocalPLSRegressor", "LocalPLSRegressorCV"):
        model_class = getattr(vicinal, name)
        yield make_estimator_job(model_class())
        yield make_estimator_job(model_class(scale=True), "scaled")
        yield make_estimator_job(model_class(), target="10 targets")
    yield make_estimator_job(vicinal.LocalPLSRegressor(average="weighted"), "weighted")
    yield make_estimator_job(vicinal.LocalPLSRegressor(algorithm="modified"), "modified")
    for name in sorted(name for name in vicinal.__all__ if "Classifier" in name):
        for target in ("3 classes", "50 classes"):
            yield make_estimator_job(getattr(vicinal, name)(), target=target)
    for name in ("PCRegressor", "PCRegressorCV", "RobustPLSRegressor", "RobustPLSRegressorCV"):
        yield make_estimator_job(getattr(vicinal, name)())
    for name in ("IntervalPLS", "StepwiseSelector", "SpectralEnsemble", "PCADistances"):
        yield make_estimator_job(getattr(vicinal, name)())
    yield make_estimator_job(vicinal.IntervalPLS(direction="backward"), "backward")
    yield make_estimator_job(vicinal.CanonicalCorrelation(), "", "10 targets", "transform")


def iterate_search_jobs():
    dissimilarities = {metric: vicinal.Dissimilarity(metric) for metric in METRICS} | {
        "window of 51": vicinal.Dissimilarity("correlation", window=51),
        "`opc`": vicinal.Dissimilarity("mahalanobis", projection="pls", n_components="opc"),
    }
    for name, dissimilarity in dissimilarities.items():
        yield make_estimator_job(vicinal.SpectralNeighbors(dissimilarity), name, method="search")


def iterate_other_jobs():
    recipe = "snv,msc,emsc,detrend,d1,gap,cut:1200-2000,resample:1200-2400:1"
    for step in preprocessing.parse_steps(recipe):
        yield make_estimator_job(step, method="transform")
    transfer = preprocessing.PiecewiseDirectStandardization()
    yield (
        "`PiecewiseDirectStandardization`",
        lambda dataset: transfer.fit(1.1 * dataset.X[:30], dataset.X[:30]).transform(dataset.X),
    )
    yield "`kennard_stone`", lambda dataset: validation.kennard_stone(dataset.X, 0.75)
    yield "`duplex`", lambda dataset: validation.duplex(dataset.X, 0.25)
    validate = partial(validation.repeated_double_cv, vicinal.PLSRegressorCV())
    yield "`repeated_double_cv`", lambda dataset: validate(dataset.X, dataset.targets[""]).sep
    for name, arguments in COMMANDS.items():
        yield f"`vicinal {name}`", partial(run_command, arguments)


def read_megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure_job(job, dataset):
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident set size on Linux
    initial_megabytes = read_megabytes("VmRSS")
    try:
        duration = format_duration(time_once(partial(job, dataset)))
    except ValueError as error:
        print(error, file=sys.stderr)
        return "refused"
    added_megabytes = read_megabytes("VmHWM") - initial_megabytes
    if added_megabytes < MIN_REPORTED_MEGABYTES:
        return duration
    return f"{duration}, {added_megabytes:.0f} MB"


def main(only):
    with tempfile.TemporaryDirectory() as directory:
        warm_up, *datasets = (
            simulate_dataset(*shape, Path(directory, str(shape))) for shape in [(100, 60), *SHAPES]
        )
        print_header("Job", *(f"{rows:,} x {columns:,}" for rows, columns in SHAPES))
        for name, job in (*iterate_model_jobs(), *iterate_search_jobs(), *iterate_other_jobs()):
            if re.search(only, name):
                measure_job(job, warm_up)
                print_row(name, *(measure_job(job, dataset) for dataset in datasets))
