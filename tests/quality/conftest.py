import pandas as pd
import pytest

import vicinal
from vicinal.simulate import simulate_library


@pytest.fixture(scope="session")
def library():
    return simulate_library(200, 40, 1)


@pytest.fixture(scope="session")
def calibration(library):
    return vicinal.calibrate(library, "protein", "pls", preprocess="snv")


@pytest.fixture
def routine():
    samples = simulate_library(40, 40, 1, seed=2).rename(index=lambda name: f"R{name[-2:]}")
    samples.insert(0, "date", pd.date_range("2026-03-01", periods=len(samples)))
    return samples
