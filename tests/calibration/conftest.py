import pytest
from calibration_cases import simulate_spectra

import vicinal


@pytest.fixture(scope="session")
def library():
    return simulate_spectra(120, n_materials=3)


@pytest.fixture(scope="session")
def batch():
    return simulate_spectra(60, seed=1, n_materials=3)


@pytest.fixture(scope="session", params=["auto", "local", "pls"])
def method_calibration(request, library):
    """A calibration of a number and of a class, by each method."""
    return vicinal.calibrate(library, ["protein", "material"], request.param)


@pytest.fixture(scope="session")
def pls_calibration(library):
    return vicinal.calibrate(library, "protein", "pls")


@pytest.fixture
def save_and_load(tmp_path):
    def round_trip(calibration):
        calibration.save(tmp_path / "model.vicinal", overwrite=True)
        return vicinal.load(tmp_path / "model.vicinal")

    return round_trip
