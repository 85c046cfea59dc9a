import io
import json
from typing import NamedTuple

import pandas as pd
import pytest

import vicinal
from vicinal.cli import main
from vicinal.simulate import simulate_library


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def table(self):
        assert self.status == 0, self.stderr
        return pd.read_csv(io.StringIO(self.stdout), keep_default_na=False, na_values=[])

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout, parse_constant=pytest.fail)


@pytest.fixture(scope="session")
def samples():
    return simulate_library(130, 40, 3).round(7)


@pytest.fixture(scope="session")
def calibration(samples):
    model = vicinal.LocalPLSRegressor(n_neighbors=40, n_components=8)
    return vicinal.calibrate(samples[:100], "protein", model=model)


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys, samples, calibration):
    """Run a command line in a directory with library.csv, new.csv and m.vicinal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VICINAL_TRACEBACK", raising=False)
    samples[:100].to_csv("library.csv")
    samples[100:].to_csv("new.csv")
    calibration.save("m.vicinal")

    def run_command(command_line):
        capsys.readouterr()
        return CommandResult(main(command_line.split()), *capsys.readouterr())

    return run_command


@pytest.fixture
def assert_refused(run_command, tmp_path):
    """Assert that a command fails with one message and changes no file, and return its stderr."""

    def read_all_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def assert_refused(command_line):
        files_before = read_all_files()
        result = run_command(command_line)
        assert (result.status, result.stdout) == (1, "")
        assert read_all_files() == files_before
        assert result.stderr.count("Error: ") == 1
        assert "Unexpected" not in result.stderr
        return result.stderr

    return assert_refused
