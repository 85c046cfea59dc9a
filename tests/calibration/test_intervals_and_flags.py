from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from calibration_cases import (
    add_spikes,
    assign_columns,
    get_figures,
    get_flagged_fraction,
    read_task,
    shift_axis,
    simulate_heteroscedastic,
    simulate_spectra,
)
from shared_data import needs_shared

from vicinal import PLSRegressor, calibrate
from vicinal.preprocessing import SavitzkyGolay
from vicinal.uncertainty.conformal import compute_conformal_quantile


def compute_interval_score(errors, half_widths, level):
    """Winkler's score, over 2."""
    return (half_widths + (errors - half_widths).clip(0) / (1 - level)).mean()


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_cover_and_beat_a_constant_width(level):
    new = simulate_heteroscedastic(2000, 99)
    coverages = []
    score_ratios = []
    for seed in range(8):
        library = simulate_heteroscedastic(300, seed)
        calibration = calibrate(library, "y", model=PLSRegressor(6), level=level)
        table = calibration.predict(new)
        errors = (table["y"] - new.meta["y"]).abs()
        half_widths = table["y_high"] - table["y"]
        constant = calibration.target().validation["residual"].abs().quantile(level)
        coverages.append((errors <= half_widths).mean())
        score = compute_interval_score(errors, half_widths, level)
        score_ratios.append(score / compute_interval_score(errors, constant, level))
    assert abs(np.mean(coverages) - level) < 0.02
    assert np.mean(score_ratios) < 0.9


def test_default_intervals_have_their_nominal_coverage():
    new = simulate_spectra(1000, seed=99, n_materials=3)
    libraries = [simulate_spectra(150, seed=seed, n_materials=3) for seed in range(4)]
    coverages = [
        get_figures(calibrate(library, "protein"), new)["coverage"] for library in libraries
    ]
    # The coverage of one fit has an SD of sqrt(0.95 x 0.05 / 150) = 0.018, and the mean 0.009.
    assert 0.93 <= np.mean(coverages) <= 0.98


def test_quantile_has_the_finite_sample_correction():
    assert compute_conformal_quantile(np.arange(1.0, 40), 39, 0.9) == (36, 0.9)  # (39 + 1) x 0.9


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
@pytest.mark.filterwarnings("ignore:On held-out samples")
def test_tiny_library_does_not_claim_the_level(batch, method):
    scans = simulate_spectra(10, n_materials=1)[np.tile(np.arange(10), 3)]
    with pytest.warns(UserWarning, match="at least 19 held-out samples; target 'protein' has 10"):
        calibration = calibrate(scans, "protein", method)
    assert calibration.target().level == 10 / 11
    assert np.isfinite(calibration.predict(batch)["protein_high"]).all()


def test_intervals_widen_with_the_distance(method_calibration, batch):
    band = np.exp(-(((batch.X.columns.to_numpy() - 1600) / 40) ** 2))
    tables = [method_calibration.predict(batch.X + height * band) for height in (0, 0.05, 0.5)]
    half_widths = [(table["protein_high"] - table["protein"]).median() for table in tables]
    assert 1.5 * half_widths[0] < half_widths[1] < half_widths[2] / 1.5


def test_lower_bound_applies_only_to_a_non_negative_target():
    library = simulate_heteroscedastic(200, 0)
    queries = np.outer([0.01, -2], np.eye(6)[0])
    non_negative = calibrate(library[library.meta["y"] >= 0], "y", "pls").predict(queries)
    assert non_negative["y_low"].tolist() == [0, 0]
    assert non_negative["y"].iloc[1] == 0
    assert "y below the library's range" in non_negative["flag"].iloc[1]
    assert (calibrate(library, "y", "pls").predict(queries)["y_low"] < 0).all()


@pytest.mark.parametrize("is_derivative", [False, True])
@pytest.mark.parametrize("preprocess", ["none", "cut:2000-2300"])
def test_flags_separate_ordinary_from_abnormal_spectra(is_derivative, preprocess):
    library = simulate_spectra(250, 175, n_materials=5)
    new = simulate_spectra(360, 175, seed=1, n_materials=6)
    if is_derivative:
        library = replace(library, X=SavitzkyGolay(11, 2, 1).fit_transform(library.X))
        new = replace(new, X=SavitzkyGolay(11, 2, 1).fit_transform(new.X))
    calibration = calibrate(library, "protein", "pls", preprocess=preprocess)
    is_known = new.meta["material"].isin(library.meta["material"])
    ordinary = new.X[is_known]
    assert get_flagged_fraction(calibration, ordinary) <= 0.05
    for abnormal in (new.X[~is_known], add_spikes(ordinary, 0.05), shift_axis(ordinary, 10)):
        assert get_flagged_fraction(calibration, abnormal) >= 0.95


def test_small_cluster_of_the_library_is_not_flagged():
    samples = simulate_spectra(600, n_materials=2)
    new = simulate_spectra(200, seed=1, n_materials=2)
    is_rare = (samples.meta["material"] == "barley").to_numpy()
    calibration = calibrate(samples[~is_rare | (is_rare.cumsum() <= 20)], "protein", "pls")
    assert get_flagged_fraction(calibration, new[new.meta["material"] == "barley"]) <= 0.15


@needs_shared
@pytest.mark.parametrize(
    ("name", "target"), [("nirsoil", "Nt"), ("forages", "ndf"), ("tecator", "fat")]
)
def test_flags_on_real_spectra(name, target):
    train, test = read_task(f"{name}.csv")
    calibration = calibrate(train, target)
    assert get_flagged_fraction(calibration, test.X) <= 0.05
    assert get_flagged_fraction(calibration, add_spikes(test.X, 0.05)) >= 0.95
    assert get_flagged_fraction(calibration, shift_axis(test.X, 10)) >= 0.95


def test_flags_name_their_cause():
    calibration = calibrate(simulate_spectra(200, 175), "fat", "pls")
    X = simulate_spectra(3, 175, seed=1).X.copy()
    X.iloc[0, 50] += 0.05
    X.iloc[1] = shift_axis(X, 4).iloc[1]
    flags = calibration.predict(X)["flag"]
    assert "spike at 1500" in flags.iloc[0]
    assert "shifted" in flags.iloc[1]
    assert flags.iloc[2] == ""


def test_value_outside_the_range_is_flagged():
    library = simulate_heteroscedastic(300, 0)
    calibration = calibrate(library[library.meta["y"].abs() < 1], "y", "pls")
    flags = calibration.predict(np.outer([-1.5, 0.5, 1.5], np.eye(6)[0]))["flag"]
    assert flags.tolist() == ["y below the library's range", "", "y above the library's range"]


def test_material_without_a_target_is_flagged_for_it(library, batch):
    fat = library.meta["fat"].mask(library.meta["material"] == "maize")
    calibration = calibrate(assign_columns(library, fat=fat), ["protein", "fat"], "pls")
    flags = calibration.predict(batch)["flag"]
    is_flagged = flags.str.contains("unlike the samples that have a fat value")
    assert is_flagged.tolist() == (batch.meta["material"] == "maize").tolist()


def test_unknown_class_is_flagged_as_unlike_its_predicted_class(method_calibration, save_and_load):
    new = simulate_spectra(400, seed=7, n_materials=4)
    is_known = new.meta["material"] != "soy"
    flags = save_and_load(method_calibration).predict(new)["flag"]
    is_flagged = flags.str.contains("unlike its predicted class of material")
    assert is_flagged[~is_known].mean() > 0.9
    assert is_flagged[is_known].mean() < 0.1


def test_user_limits_change_only_the_flags(pls_calibration, library, batch, save_and_load):
    expected = pls_calibration.predict(batch)
    strict = save_and_load(pls_calibration.with_limits(gh=1))
    actual = strict.predict(batch)
    assert actual["flag"].str.contains("centre").tolist() == (expected["GH"] > 1).tolist()
    pd.testing.assert_frame_equal(actual.drop(columns="flag"), expected.drop(columns="flag"))
    assert strict.limits == calibrate(library, "protein", "pls", limits={"GH": 1}).limits
    assert strict.update(batch).limits["GH"] == 1
    assert strict.with_limits(GH=None).limits == pls_calibration.limits
    assert strict.record["history"][0]["notes"] == ["The limit of GH is set to 1."]
