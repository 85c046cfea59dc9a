import numpy as np
import pytest
from shared_data import needs_shared, spectra, table

from vicinal.simulate import simulate_library
from vicinal.uncertainty.drift import fit_drift_detector


def fit_detector(X):
    return fit_drift_detector(np.asarray(X), np.arange(len(X)), is_spectral=True)


@pytest.fixture(scope="module")
def detector():
    return fit_detector(simulate_library(400, 80, n_materials=3).loc[:, "1100":])


@pytest.fixture(scope="module")
def new_samples():
    return simulate_library(6000, 80, n_materials=3, seed=1)


@pytest.fixture
def batch(new_samples):
    return new_samples.loc[:, "1100":].to_numpy(copy=True)[:30]


@pytest.mark.parametrize("batch_size", [6, 30])
def test_false_alarm_rate_is_at_most_nominal(detector, new_samples, batch_size):
    X = new_samples.loc[:, "1100":].to_numpy()[: 200 * batch_size]
    results = [detector.test(batch) for batch in np.split(X, 200)]
    # Each limit is the nominal rate plus three binomial SDs.
    assert np.mean([result.p_value < 0.05 for result in results]) <= 0.096
    assert np.mean([result.is_drifted for result in results]) <= 0.031


def test_large_batch_and_batch_of_one_material_are_not_drifted(detector, new_samples):
    assert not detector.test(new_samples.loc[:, "1100":].to_numpy()).is_drifted
    for _, samples in new_samples.groupby("material"):
        assert not detector.test(samples.loc[:, "1100":].to_numpy()[:30]).is_drifted


def test_small_common_band_is_drift(detector, batch):
    result = detector.test(batch + 0.002 * np.exp(-(((np.arange(80) - 30) / 3) ** 2)))
    assert result.is_drifted
    assert result.p_value < 1e-4


def test_recentred_detector_accepts_the_shift_of_its_standards(detector, new_samples, batch):
    shift = 0.002 * np.exp(-(((np.arange(80) - 30) / 3) ** 2))
    standards = new_samples.loc[:, "1100":].to_numpy()[30:60] + shift
    recentred = detector.recenter(standards, np.arange(30))
    assert not recentred.test(batch + shift).is_drifted
    assert recentred.test(batch).is_drifted


def test_two_abnormal_spectra_are_not_drift(detector, batch):
    batch[:2] *= 1000
    assert not detector.test(batch).is_drifted


def test_replicates_count_once(detector, batch):
    codes = np.repeat(np.arange(30), 5)
    result = detector.test(batch[codes], codes)
    assert result.sample_count == 30
    assert result.p_value == pytest.approx(detector.test(batch).p_value)


@pytest.mark.parametrize("row_count", [0, 1, 4])
def test_tiny_batch_has_no_verdict(detector, batch, row_count):
    result = detector.test(batch[:row_count] + 1)
    assert (result.is_drifted, result.p_value) == (False, 1.0)


@needs_shared
def test_last_cassava_year_is_drifted():
    is_last_year = (table("cassava")["year"] == 2013).to_numpy()
    X = spectra("cassava").to_numpy()
    assert fit_detector(X[~is_last_year]).test(X[is_last_year][:30]).is_drifted
