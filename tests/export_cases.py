"""Small calibrations that, together, have every method, step and adjustment that is exported."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from frozen_models import FROZEN_DIRECTORY
from sklearn.pipeline import make_pipeline

import vicinal
from vicinal import Spectra, calibrate
from vicinal import preprocessing as steps
from vicinal.simulate import simulate_library

COLUMN_COUNT = 30


@cache
def simulate_spectra(row_count=90, seed=0, material_count=3):
    table = simulate_library(row_count, COLUMN_COUNT, n_materials=material_count, seed=seed)
    return Spectra.from_frame(table.set_axis(f"lot{seed}-" + table.index))


def convert_to_second_instrument(spectra):
    """Apply a gain and an offset, and add a wavelength between every fourth pair."""
    X = 1.05 * spectra.X + 0.02
    axis = X.columns.to_numpy()
    midpoints = (axis[:-1:4] + axis[1::4]) / 2
    return Spectra(steps.Resample(np.union1d(axis, midpoints)).fit_transform(X), spectra.meta)


def convert_to_named_columns(spectra):
    X = spectra.X.iloc[:, ::6] * [1, 100, 1, 0.01, 1]
    return Spectra(X.set_axis([f"sensor_{letter}" for letter in "abcde"], axis=1), spectra.meta)


def fit_pipeline(*pipeline, target="protein"):
    return calibrate(simulate_spectra(), target, model=make_pipeline(*pipeline), cv=3)


def fit_with_missing_values(method):
    library = simulate_spectra()[:]
    library.meta.loc[library.meta["material"] == library.meta["material"].iloc[0], "fat"] = np.nan
    return calibrate(library, ["protein", "fat", "material"], method, cv=3)


def fit_transferred_and_corrected():
    calibration = calibrate(simulate_spectra(), "protein", "pls", preprocess="d1", cv=3)
    second = convert_to_second_instrument(simulate_spectra()[:20])
    standards = convert_to_second_instrument(simulate_spectra(30, seed=2))
    standards.meta["protein"] = 1.3 * standards.meta["protein"] + 4
    return calibration.with_transfer(second, window=5).with_correction(standards, slope=True)


def fit_replicated():
    library = simulate_spectra(40)
    noise = np.random.default_rng(0).normal(0, 1e-4, (120, COLUMN_COUNT))
    X = pd.concat([library.X] * 3) + noise
    return calibrate(Spectra(X, pd.concat([library.meta] * 3)), "protein", "pls", cv=3)


LINEAR_CASES = {
    "multiple_targets": lambda: fit_with_missing_values("pls"),
    "transferred": fit_transferred_and_corrected,
    "replicated": fit_replicated,
    "two_clusters": lambda: calibrate(simulate_spectra(10, 0, 1), "protein", "pls", level=0.8),
    "named_columns": lambda: calibrate(convert_to_named_columns(simulate_spectra()), "fat", "pls"),
    "linear_steps": lambda: fit_pipeline(
        steps.SpliceCorrection(1700, window=3),
        steps.RangeCut([(1150, 1800), (1950, 2450)]),
        steps.SavitzkyGolay(5, 2, 1),
        steps.Detrend(1),
        steps.Binning(2),
        vicinal.PCRegressor(8),
    ),
    "snv_between_filters": lambda: fit_pipeline(
        steps.GapDerivative(1, 2),
        steps.Detrend(),
        steps.SNV(ddof=1),
        steps.Resample(np.linspace(1300, 2300, 25)),
        vicinal.RobustPLSRegressor(5),
    ),
    "nonlinear_steps": lambda: fit_pipeline(
        steps.SpliceCorrection([1500, 2000], method="gain", window=2),
        steps.Absorbance(percent=True, floor=1e-3),
        steps.EMSC(),
        vicinal.PLSRegressorCV(8, cv=3),
    ),
    "projection": lambda: fit_pipeline(
        steps.MSC(), vicinal.Dissimilarity(projection="pca"), vicinal.PLSRegressor(8)
    ),
    "selection": lambda: fit_pipeline(
        vicinal.IntervalPLS(4, cv=3), steps.SNV(), vicinal.StepwiseSelector(max_features=5)
    ),
    "interval_pls": lambda: fit_pipeline(vicinal.IntervalPLS(4, cv=3)),
}
NONLINEAR_CASES = {
    "default": lambda: calibrate(simulate_spectra(), "protein", cv=2),
    "default_classes": lambda: calibrate(simulate_spectra(), "material", cv=2),
    "local": lambda: calibrate(simulate_spectra(), "fat", "local", preprocess="snv,d1", cv=2),
    "local_classes": lambda: fit_pipeline(vicinal.LocalPLSClassifier(40, 4), target="material"),
    "format1_default": lambda: vicinal.load(FROZEN_DIRECTORY / "format1" / "auto.vicinal"),
}
CASES = LINEAR_CASES | NONLINEAR_CASES


@cache
def fit_case(name):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about weak models
        return CASES[name]()


@cache
def compact_case(name):
    return fit_case(name).compact()


def simulate_queries(case_name):
    """Return ordinary spectra, those of unknown materials, a spike and a wavelength shift."""
    queries = simulate_spectra(30, seed=1, material_count=5)
    X = queries.X.copy()
    X.iloc[0, 17] += 0.3
    X.iloc[1] = np.roll(X.iloc[1], 1)
    queries = Spectra(X, queries.meta)
    if case_name == "transferred":
        return convert_to_second_instrument(queries)
    return convert_to_named_columns(queries) if case_name == "named_columns" else queries
