"""A real server on a loopback port, started by the command as a user would."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

import vicinal
from vicinal.simulate import simulate_library


@pytest.fixture(scope="session")
def samples():
    return simulate_library(110, 40, 2).round(7)


@pytest.fixture(scope="session")
def calibration(samples):
    return vicinal.calibrate(samples[:100], "protein", "pls", preprocess="snv")


@pytest.fixture(scope="session")
def server_directory(tmp_path_factory, samples, calibration):
    directory = tmp_path_factory.mktemp("server")
    (directory / "temporary").mkdir()
    calibration.save(directory / "protein.vicinal")
    classifier = vicinal.calibrate(samples[:100], "material", "pls", preprocess="snv")
    classifier.save(directory / "grain type.vicinal")
    return directory


@contextmanager
def run_server(directory, **variables):
    pytest.importorskip("fastapi")
    command = [sys.executable, "-m", "vicinal", "serve", "protein.vicinal", "grain type.vicinal"]
    environment = os.environ | {"TMPDIR": str(directory / "temporary")} | variables
    with subprocess.Popen(
        [*command, "--port", "0"], cwd=directory, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            log = ""
            while not (match := re.search(r"http://127\.0\.0\.1:\d+", log)):
                line = process.stderr.readline()
                assert line, log
                log += line
            yield match[0]
        finally:
            process.terminate()
            assert "Traceback" not in process.communicate(timeout=30)[1]


@pytest.fixture(scope="session")
def url(server_directory):
    with run_server(server_directory) as url:
        yield url


@pytest.fixture(scope="session")
def token():
    return "a-token-for-these-tests"


@pytest.fixture(scope="session")
def protected_url(server_directory, token):
    with run_server(server_directory, VICINAL_TOKEN=token) as url:
        yield url
