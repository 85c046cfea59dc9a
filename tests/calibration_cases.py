"""Simulated libraries for the tests of calibrations, and the ways in which real ones go wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from shared_data import SHARED

from vicinal import Spectra
from vicinal.simulate import simulate_library


def simulate_spectra(row_count, column_count=60, seed=0, **options):
    """The ids of different seeds are different."""
    table = simulate_library(row_count, column_count, seed=seed, **options)
    return Spectra.from_frame(table.set_axis(f"{seed}-" + table.index))


def simulate_noise(row_count, column_count, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(row_count, column_count))
    frame = pd.DataFrame(X, columns=1100.0 + np.arange(column_count))
    return Spectra(frame, pd.DataFrame({"y": random.normal(size=row_count)}))


def simulate_heteroscedastic(row_count, seed):
    """Linear data whose noise grows with the value."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(row_count, 6))
    y = X[:, 0] + 0.05 * np.exp(0.7 * X[:, 0]) * random.normal(size=row_count)
    return Spectra(pd.DataFrame(X), pd.DataFrame({"y": y}))


def read_task(file_name):
    """Return the training and the test rows of a public data set."""
    spectra = Spectra.from_frame(pd.read_csv(SHARED / "data" / file_name, dtype={"id": str}))
    return spectra[spectra.meta["set"] == "train"], spectra[spectra.meta["set"] == "test"]


def assign_columns(spectra, **columns):
    return replace(spectra, meta=spectra.meta.assign(**columns))


def set_values(spectra, column, rows, values):
    modified = spectra.meta[column].to_numpy().copy()
    modified[rows] = values
    return assign_columns(spectra, **{column: modified})


def set_spectra(spectra, rows, values):
    X = spectra.X.copy()
    X.iloc[rows] = values
    return replace(spectra, X=X)


def set_ids(spectra, ids):
    return Spectra(spectra.X.set_axis(list(ids)), spectra.meta.set_axis(list(ids)))


def drop_ids(spectra):
    return Spectra(spectra.X.reset_index(drop=True), spectra.meta.reset_index(drop=True))


def rescan(spectra, scan_count=3, noise=1e-4, suffixes=None, seed=0):
    """Return noisy scans of each sample, under its own id unless ``suffixes`` are given."""
    scans = spectra[np.repeat(np.arange(len(spectra)), scan_count)]
    scans = replace(scans, X=scans.X + np.random.default_rng(seed).normal(0, noise, scans.X.shape))
    if suffixes is None:
        return scans
    return set_ids(scans, [f"{name}_{suffix}" for name in spectra.X.index for suffix in suffixes])


def shift_axis(X, distance):
    axis = X.columns.to_numpy()
    shifted = [np.interp(axis + distance, axis, spectrum) for spectrum in X.to_numpy()]
    return pd.DataFrame(shifted, X.index, axis)


def add_spikes(X, relative_height):
    values = X.to_numpy().copy()
    columns = np.random.default_rng(0).integers(X.shape[1], size=len(X))
    values[np.arange(len(X)), columns] += relative_height * np.ptp(values, axis=1)
    return pd.DataFrame(values, X.index, X.columns)


def measure_on_second_instrument(spectra):
    """Blur, shift, amplify and offset the spectra."""
    blurred = pd.DataFrame(gaussian_filter1d(spectra.X, 1.0), spectra.X.index, spectra.X.columns)
    return replace(spectra, X=shift_axis(blurred, 3) * 1.05 + 0.02)


def get_figures(calibration, spectra):
    """Return the validation figures of the first target."""
    return calibration.validate(spectra).figures.iloc[0]


def get_flagged_fraction(calibration, spectra):
    return (calibration.predict(spectra)["flag"] != "").mean()


def get_history_notes(calibration):
    return " ".join(calibration.record["history"][-1]["notes"])


def assert_tables_equal(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-9)
