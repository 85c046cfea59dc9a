"""Measuring time and peak memory."""

import subprocess
import sys
import time
import timeit
from functools import cache
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.baseline import predict_paths
from benchmarks.workloads import simulate_workload

VICINAL_COMMAND = (sys.executable, "-m", "vicinal")
# A child inherits its parent's peak memory, so a small intermediate process measures it.
_MEASURING_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak, file=sys.stderr)
"""


class ProcessMeasurement(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str


def time_once(job):
    return timeit.timeit(job, number=1)


def time_best(job, max_repeats=15, max_seconds=1.0):
    """Return the best time of several runs after a warm-up; a slow job gets fewer runs."""
    time.sleep(0.2)  # the BLAS threads of the previous job spin, and would occupy a core
    job()
    times = [time_once(job)]
    while len(times) < max_repeats and sum(times) < max_seconds:
        times.append(time_once(job))
    return min(times)


def time_peer(job):
    """Return the better time of one BLAS thread and all of them."""
    with threadpool_limits(1):
        serial_seconds = time_best(job)
    return min(serial_seconds, time_best(job))


@cache
def measure_unit():
    """Return U in seconds: the baseline's time with k = 500 on the default library."""
    X, y, queries, _ = simulate_workload()
    return time_peer(lambda: predict_paths(X, y, queries, 500, 2))


def measure_process(*command, **options):
    """Run a program, and measure its time and peak memory (on Linux)."""
    process = subprocess.run(
        [sys.executable, "-c", _MEASURING_SCRIPT, *command],
        capture_output=True,
        text=True,
        **options,
    )
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stderr}")
    seconds, kibibytes = map(float, process.stderr.splitlines()[-1].split())
    return ProcessMeasurement(seconds, kibibytes * 1024 / 1e6, process.stdout)
