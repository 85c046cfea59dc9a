"""The latency of `vicinal serve` on loopback, alone and under 16 concurrent clients."""

import http.client
import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

import vicinal
from benchmarks.markdown import format_duration, print_header, print_row
from benchmarks.timing import VICINAL_COMMAND
from benchmarks.workloads import make_table, simulate_workload

SECONDS_BY_CLIENT_COUNT = {1: 5, 16: 60}


def run_client(port, body, duration_seconds):
    """Return the latency of each request, and the distinct (status, body) responses."""
    latencies = []
    responses = set()
    deadline = time.perf_counter() + duration_seconds
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        while (start := time.perf_counter()) < deadline:
            connection.request(
                "POST", "/models/y/predict", body, {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            responses.add((response.status, response.read()))
            latencies.append(time.perf_counter() - start)
    return latencies, responses


def measure_clients(port, body, client_count, duration_seconds):
    with ThreadPoolExecutor(client_count) as pool:
        futures = [
            pool.submit(run_client, port, body, duration_seconds) for _ in range(client_count)
        ]
        latency_lists, response_sets = zip(*(future.result() for future in futures), strict=True)
    latencies = np.concatenate(latency_lists)
    responses = set().union(*response_sets)
    statuses = ", ".join(sorted({str(status) for status, _ in responses}))
    percentiles = map(format_duration, np.percentile(latencies, [50, 99]))
    print_row(client_count, f"{len(latencies):,}", *percentiles, statuses, len(responses))


def main():
    X, y, queries, _ = simulate_workload()
    library = make_table(X, y=y)
    wavelengths = library.columns[1:].astype(float).tolist()
    body = json.dumps({"ids": ["a"], "wavelengths": wavelengths, "spectra": queries[:1].tolist()})
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "y.vicinal")
        vicinal.calibrate(library, "y").save(path)
        command = [*VICINAL_COMMAND, "serve", path, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                matches = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr)
                port = int(next(filter(None, matches))[1])
                print_header(
                    "Clients", "Requests", "Median", "99 %", "Statuses", "Distinct results"
                )
                for client_count, duration_seconds in SECONDS_BY_CLIENT_COUNT.items():
                    measure_clients(port, body.encode(), client_count, duration_seconds)
            finally:
                server.terminate()
