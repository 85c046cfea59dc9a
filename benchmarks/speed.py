"""The estimators beside the NumPy baseline and the fastest Python peers."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import vicinal
from benchmarks import baseline, peers
from benchmarks.markdown import format_duration, print_header, print_row
from benchmarks.timing import measure_unit, time_best, time_once, time_peer
from benchmarks.workloads import simulate_workload
from vicinal.validation import HoldOut, repeated_double_cv

NEIGHBOR_COUNTS = [200, 350, 500, 1000]
BANDWIDTHS = [1, 2, 4, 6, np.inf]
HELD_OUT_ROW_COUNT = 300


class Job(NamedTuple):
    name: str
    run: Callable[[], object]
    peer_name: str = ""
    time_peer: Callable[[], float] | None = None


def compare_prediction(X, y, queries):
    speedups = []
    for neighbor_count in (200, 500, 1000):
        model = vicinal.LocalPLSRegressor(neighbor_count, 15, bandwidth=2)

        def predict(model=model):
            return model.fit(X, y).predict_path(queries)

        predict_baseline = partial(baseline.predict_paths, X, y, queries, neighbor_count, 2)
        difference = np.abs(predict() - predict_baseline()).max() / y.std()
        name = f"Fit and predict, k = {neighbor_count}"
        # Interleaved runs expose both to the same variation in host load.
        rounds = [(time_best(predict), time_peer(predict_baseline)) for _ in range(2)]
        seconds, baseline_seconds = np.min(rounds, axis=0)
        print_comparison(name, seconds, baseline_seconds, f"{difference:.0e} SD")
        speedups.append(baseline_seconds / seconds)
    print_row("Geometric mean", "", "", f"{geometric_mean(speedups):.1f}", "")


def compare_tuning(X, y):
    split = len(X) - HELD_OUT_ROW_COUNT
    model = vicinal.LocalPLSRegressorCV(
        NEIGHBOR_COUNTS, 15, bandwidth=BANDWIDTHS, cv=HoldOut(np.arange(split, len(X)))
    )
    tables = []

    def tune_baseline():
        parts = X[:split], y[:split], X[split:], y[split:]
        tables.append(baseline.compute_grid_rmse(*parts, NEIGHBOR_COUNTS, BANDWIDTHS))

    seconds = time_best(lambda: model.fit(X, y), max_seconds=3)
    with threadpool_limits(1):
        baseline_seconds = time_once(tune_baseline)
    baseline_seconds = min(baseline_seconds, time_once(tune_baseline))
    difference = np.abs(model.cv_results_["rmse"] / tables[0].ravel() - 1).max()
    name = "Tune 4 k x 5 h x 16 component counts"
    print_comparison(name, seconds, baseline_seconds, f"{difference:.0e} of RMSE")


def print_comparison(name, seconds, baseline_seconds, difference):
    durations = map(format_duration, (seconds, baseline_seconds))
    print_row(name, *durations, f"{baseline_seconds / seconds:.1f}", difference)


def iterate_search_jobs(X, y, queries):
    def make_search(*arguments, **settings):
        search = vicinal.SpectralNeighbors(
            vicinal.Dissimilarity(*arguments, **settings), n_neighbors=50
        )
        return lambda: search.fit(X, y).search(queries)

    weighted_average = vicinal.LocalPLSRegressor(
        200, 15, dissimilarity="correlation", bandwidth=None, average="weighted", min_components=5
    )
    yield Job(
        "Weighted-average local PLS, k = 200", lambda: weighted_average.fit(X, y).predict(queries)
    )
    yield Job(
        "50 neighbours, 20 PCA scores",
        make_search("mahalanobis", projection="pca", n_components=20),
        "scikit-learn",
        partial(peers.time_scikit_learn_pca_search, X, queries, 50, 20),
    )
    yield Job(
        "50 neighbours, correlation",
        make_search("correlation"),
        "scikit-learn",
        partial(peers.time_scikit_learn_cosine_search, X, queries, 50),
    )
    yield Job(
        "50 neighbours, PLS scores by `opc` up to 40",
        make_search("mahalanobis", projection="pls", n_components="opc"),
    )
    yield Job("50 neighbours, correlation in a window of 51", make_search("correlation", window=51))


def iterate_global_jobs(X, y):
    yield Job(
        "Global PLS, 20 components",
        lambda: vicinal.PLSRegressor(20).fit(X, y),
        "ikpls",
        partial(peers.time_ikpls_fit, X, y, 20),
    )
    yield Job(
        "Global PLS, 10-fold validation",
        lambda: vicinal.PLSRegressorCV(20, cv=10).fit(X, y),
        "ikpls",
        partial(peers.time_ikpls_validation, X, y, 20, np.arange(len(X)) % 10),
    )
    yield Job(
        "Global PLS, leave-one-out on 500 rows",
        lambda: vicinal.PLSRegressorCV(20, cv="loo").fit(X[:500], y[:500]),
        "ikpls",
        partial(peers.time_ikpls_validation, X[:500], y[:500], 20, np.arange(500)),
    )


def iterate_selection_jobs(X, y):
    inner = vicinal.PLSRegressorCV(20, cv=10, component_rule="standard_error", se_factor=2)
    yield Job(
        "Repeated double CV, 5 x 4 x 10 folds (A)",
        lambda: repeated_double_cv(inner, X, y, n_splits=4, n_repeats=5).sep,
    )
    for direction in ("forward", "backward"):
        selector = vicinal.IntervalPLS(
            20, direction=direction, max_components=10, component_rule="first_minimum", cv=10
        )
        yield Job(f"Interval PLS {direction}, 20 intervals (A)", partial(selector.fit, X, y))


def main():
    X, y, queries, _ = simulate_workload()
    print_header("Job", "vicinal", "Baseline", "Speedup", "Largest difference")
    compare_prediction(X, y, queries)
    compare_tuning(X, y)

    print(f"\nU = {format_duration(measure_unit())}")
    print_header("Job", "vicinal", "In U", "Peer", "Peer's time", "Speedup")
    small = simulate_workload(500, 100, 700)
    for job in (
        *iterate_search_jobs(X, y, queries),
        *iterate_global_jobs(X, y),
        *iterate_selection_jobs(small.X, small.y),
    ):
        seconds = time_best(job.run, max_repeats=50)
        peer_cells = "", ""
        if job.time_peer is not None:
            peer_seconds = job.time_peer()
            peer_cells = format_duration(peer_seconds), f"{peer_seconds / seconds:.1f}"
        units = f"{seconds / measure_unit():.3f}"
        print_row(job.name, format_duration(seconds), units, job.peer_name, *peer_cells)
