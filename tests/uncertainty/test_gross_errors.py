"""Errors are planted in a simulated library, so the expected rows and kinds are known."""

import numpy as np
import pytest

from vicinal.exceptions import InvalidDataError
from vicinal.simulate import simulate_library
from vicinal.uncertainty.gross_errors import (
    GrossErrorKind,
    check_error_count,
    describe_gross_error,
    find_spectrum_errors,
    find_value_errors,
)

ROWS = [3, 40, 41, 77, 120]


def simulate_arrays(row_count=150, seed=0):
    library = simulate_library(row_count, 120, n_materials=3, seed=seed)
    return library.loc[:, "1100":].to_numpy(copy=True), library["protein"].to_numpy(copy=True)


def find_value_kinds(X, y, sample_codes=None):
    codes = np.arange(len(y)) if sample_codes is None else sample_codes
    return {error.row: error.kind for error in find_value_errors(X, y, codes, is_spectral=True)}


def find_spectrum_kinds(X, **options):
    return {error.row: error.kind for error in find_spectrum_errors(X, is_spectral=True, **options)}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("row_count", [8, 20, 150])
def test_clean_library_has_no_errors(seed, row_count):
    X, y = simulate_arrays(row_count, seed)
    assert find_value_kinds(X, y) == {}
    assert find_spectrum_kinds(X) == {}


@pytest.mark.parametrize(
    ("factor", "offset", "kind"),
    [
        (0, -999, GrossErrorKind.MISSING_VALUE_CODE),
        (0, 9999, GrossErrorKind.MISSING_VALUE_CODE),
        (0, -1, GrossErrorKind.MISSING_VALUE_CODE),
        (0, 0, GrossErrorKind.ZERO_VALUE),
        (10, 0, GrossErrorKind.DECIMAL_SLIP),
        (0.1, 0, GrossErrorKind.DECIMAL_SLIP),
        (1000, 0, GrossErrorKind.DECIMAL_SLIP),
    ],
)
def test_wrong_values_are_found_with_their_kind(factor, offset, kind):
    X, y = simulate_arrays()
    y[ROWS] = factor * y[ROWS] + offset
    assert find_value_kinds(X, y) == dict.fromkeys(ROWS, kind)


def test_errors_of_several_kinds_do_not_mask_each_other():
    X, y = simulate_arrays()
    y[0:8] = -999
    y[8:16] *= 10
    y[16:24] = 0
    assert sorted(find_value_kinds(X, y)) == list(range(24))


def test_scans_of_one_sample_do_not_confirm_its_wrong_value():
    X, y = simulate_arrays(50)
    y[7] *= 10
    codes = np.repeat(np.arange(50), 4)
    scans = X[codes] + np.random.default_rng(0).normal(0, 1e-4, (200, X.shape[1]))
    assert sorted(find_value_kinds(scans, y[codes], codes)) == [28, 29, 30, 31]


@pytest.mark.parametrize("seed", range(3))
def test_real_extremes_and_real_zeros_stay(seed):
    random = np.random.default_rng(seed)
    concentrations = random.lognormal(size=(150, 4))
    concentrations[:20, 0] = 0
    concentrations[20, 0] = 10 * concentrations[:, 0].max()
    concentrations[21, 0] = 99
    bands = np.exp(-(((np.arange(100) - np.array([[20], [40], [60], [80]])) / 10) ** 2))
    X = concentrations @ bands + random.normal(0, 0.01, (150, 100))
    assert find_value_kinds(X, concentrations[:, 0]) == {}


def test_material_without_the_analyte_stays():
    library = simulate_library(150, 120, n_materials=3)
    y = library["protein"].where(library["material"] != "maize", 0.0).to_numpy()
    assert find_value_kinds(library.loc[:, "1100":].to_numpy(), y) == {}


def test_hard_rows_and_pure_noise_stay():
    X, y = simulate_arrays()
    y[ROWS] += [6, -5, 7, 5, -6]
    assert find_value_kinds(X, y) == {}
    assert find_value_kinds(X, np.random.default_rng(0).normal(size=len(y))) == {}


@pytest.mark.parametrize(
    ("corrupt", "kind"),
    [
        (lambda X: 100 * X, GrossErrorKind.SCALED_SPECTRUM),
        (lambda X: X / 100, GrossErrorKind.SCALED_SPECTRUM),
        (lambda X: 1e160 * X, GrossErrorKind.SCALED_SPECTRUM),
        (lambda X: 10**-X, GrossErrorKind.INVERTED_SPECTRUM),
        (lambda X: 100 * 10**-X, GrossErrorKind.INVERTED_SPECTRUM),
        (lambda X: X[:, ::-1], GrossErrorKind.REVERSED_SPECTRUM),
        (lambda X: 0 * X, GrossErrorKind.FLAT_SPECTRUM),
        (lambda X: np.where(np.arange(120) == 9, np.nan, X), GrossErrorKind.NON_FINITE_SPECTRUM),
        (lambda X: np.where(np.arange(120) == 9, -999, X), GrossErrorKind.NOISY_SPECTRUM),
        (lambda X: np.where(np.arange(120) > 70, 0, X), GrossErrorKind.CLIPPED_SPECTRUM),
        (lambda X: X + 0.1 * np.sin(np.arange(120) ** 2), GrossErrorKind.NOISY_SPECTRUM),
    ],
)
def test_wrong_spectra_are_found_with_their_kind(corrupt, kind):
    clean, _ = simulate_arrays()
    X = clean.copy()
    X[ROWS] = corrupt(X[ROWS])
    assert find_spectrum_kinds(X) == dict.fromkeys(ROWS, kind)
    assert find_spectrum_kinds(X[ROWS], reference=clean) == dict.fromkeys(range(5), kind)


def test_rare_material_stays():
    library = simulate_library(400, 120, n_materials=4)
    common = library[library["material"] == "wheat"].loc[:, "1100":]
    rare = library[library["material"] == "soy"].loc[:, "1100":][:2]
    assert find_spectrum_kinds(np.vstack([common, rare])) == {}


@pytest.mark.parametrize("factor", [0, 0.1, 10, 100])
@pytest.mark.parametrize("share", [0.3, 0.45])
def test_library_in_two_units_is_refused(factor, share):
    X, y = simulate_arrays()
    y[: round(share * len(y))] *= factor
    errors = find_value_errors(X, y, np.arange(150), is_spectral=True)
    with pytest.raises(InvalidDataError, match="look wrong"):
        check_error_count(errors, 150, "'protein'")


def test_too_many_errors_are_refused_with_the_cause():
    X, y = simulate_arrays()
    y[:45] = -999
    errors = find_value_errors(X, y, np.arange(150), is_spectral=True)
    assert describe_gross_error(errors[0]).startswith("missing-value code: -999")
    check_error_count(errors[:30], 150, "'protein'")
    with pytest.raises(InvalidDataError, match=r"45 of the 150 rows of 'protein'.*--missing"):
        check_error_count(errors, 150, "'protein'")
