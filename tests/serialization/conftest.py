import pytest

from vicinal import Spectra, calibrate
from vicinal.simulate import simulate_library


def simulate_spectra(row_count, seed):
    table = simulate_library(row_count, 40, n_materials=3, seed=seed)
    return Spectra.from_frame(table.set_axis(f"{seed}-" + table.index))


@pytest.fixture(scope="session")
def library():
    return simulate_spectra(60, seed=0)


@pytest.fixture(scope="session")
def queries():
    return simulate_spectra(20, seed=1)


@pytest.fixture(scope="session")
def pls_calibration(library):
    return calibrate(library, "protein", "pls")
