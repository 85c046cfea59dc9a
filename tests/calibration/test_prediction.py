import json
import logging
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from calibration_cases import (
    assert_tables_equal,
    assign_columns,
    drop_ids,
    rescan,
    set_spectra,
    simulate_spectra,
)

from vicinal import PLSRegressor, Spectra, calibrate
from vicinal.exceptions import InvalidSpectrumError
from vicinal.simulate import simulate_library


def test_table_has_the_documented_columns(method_calibration, batch):
    table = method_calibration.predict(batch)
    value_columns = ["protein", "protein_low", "protein_high"]
    class_columns = ["material_p_barley", "material_p_maize", "material_p_wheat"]
    assert list(table) == [
        *value_columns,
        "material",
        *class_columns,
        "GH",
        "NH",
        "residual",
        "flag",
    ]
    assert table.index.equals(batch.X.index)
    assert table.eval("protein_low < protein < protein_high").all()
    np.testing.assert_allclose(table[class_columns].sum(axis=1), 1)
    assert table[class_columns].idxmax(axis=1).eq("material_p_" + table["material"]).all()
    assert list(method_calibration.predict(batch[:0])) == list(table)
    json.dumps(method_calibration.summary(), allow_nan=False)


def test_row_is_independent_of_batch_and_thread(method_calibration, batch):
    with ThreadPoolExecutor(4) as pool:
        rows = list(
            pool.map(lambda row: method_calibration.predict(batch[row : row + 1]), range(20))
        )
    assert_tables_equal(pd.concat(rows), method_calibration.predict(batch[::-1])[::-1][:20])


def test_calibration_can_be_pickled(method_calibration, batch):
    restored = pickle.loads(pickle.dumps(method_calibration))
    assert_tables_equal(restored.predict(batch), method_calibration.predict(batch))


def test_notebook_display_escapes_names(library):
    renamed = assign_columns(library, **{"<b>fat": library.meta["fat"]})
    html = calibrate(renamed, "<b>fat", model=PLSRegressor(5))._repr_html_()
    assert "&lt;b&gt;fat" in html
    assert "<b>" not in html


def test_every_input_form_gives_the_same_rows(pls_calibration, batch):
    X = batch.X
    expected = pls_calibration.predict(batch)
    table = pd.concat([batch.meta, X.rename(columns=str)], axis=1)
    for form in (X, X.iloc[:, ::-1], X.rename(columns="X{}".format), table, table.reset_index()):
        assert_tables_equal(pls_calibration.predict(form), expected)
    np.testing.assert_allclose(
        pls_calibration.predict(X.to_numpy()).iloc[:, 0], expected["protein"]
    )
    assert_tables_equal(pls_calibration.predict(X.iloc[0]), expected[:1])


def test_other_axis_is_refused_or_resampled(pls_calibration):
    fine = simulate_library(5, 120, 3).loc[:, "1100":]
    with pytest.raises(ValueError, match=r"another wavelength axis.*resample"):
        pls_calibration.predict(fine)
    actual = pls_calibration.predict(fine, resample=True)
    expected = pls_calibration.predict(fine.iloc[:, ::2])
    np.testing.assert_allclose(actual["protein"], expected["protein"], rtol=1e-4)
    with pytest.raises(ValueError, match="outside"):
        pls_calibration.predict(fine.iloc[:, 10:], resample=True)
    with pytest.raises(ValueError, match=r"120 columns.*expects 60"):
        pls_calibration.predict(fine.to_numpy())


@pytest.mark.parametrize("resample", [False, True])
def test_slightly_shifted_axis_is_interpolated(pls_calibration, batch, caplog, resample):
    axis = batch.X.columns.to_numpy()
    shifted_axis = axis + 0.1 * (axis[1] - axis[0])
    with caplog.at_level(logging.INFO, "vicinal"):
        aligned = pls_calibration.align(batch.X.set_axis(shifted_axis, axis=1), resample=resample)
    expected = [np.interp(axis, shifted_axis, spectrum) for spectrum in batch.X.to_numpy()]
    np.testing.assert_allclose(aligned.iloc[:, 1:], np.array(expected)[:, 1:])
    assert "interpolated" in caplog.text


@pytest.mark.parametrize("units", [{"signal": "reflectance"}, {"axis_unit": "cm-1"}])
def test_other_units_are_refused(library, batch, units):
    calibration = calibrate(replace(library, signal="absorbance", axis_unit="nm"), "fat", "pls")
    with pytest.raises(ValueError, match=next(iter(units.values()))):
        calibration.predict(replace(batch, **units))


@pytest.mark.parametrize(
    ("values", "cause"),
    [(0.0, "flat"), (0.7, "flat"), (np.nan, "missing"), (1e160 * np.arange(60), "magnitude")],
    ids=["zero", "constant", "nan", "huge"],
)
def test_unusable_spectrum_is_named_or_left_empty(method_calibration, batch, values, cause):
    X = set_spectra(batch[:6], 2, values).X
    with pytest.raises(InvalidSpectrumError, match=f"{X.index[2]}.*{cause}"):
        method_calibration.predict(X)
    table = method_calibration.predict(X, invalid="empty")
    assert table.iloc[2, :-1].isna().all()
    assert table["flag"].iloc[2] == "no usable spectrum"
    assert_tables_equal(table.drop(X.index[2]), method_calibration.predict(X.drop(X.index[2])))
    assert method_calibration.predict(X[2:3], invalid="empty").dtypes.equals(table.dtypes)


def test_spectrum_that_is_flat_only_in_the_used_range(library, batch):
    calibration = calibrate(library, "fat", "pls", preprocess="cut:1100-1800,snv")
    X = batch.X[:5].copy()
    X.iloc[3, :40] = 1.0
    with pytest.raises(ValueError, match=f"{X.index[3]}.*flat"):
        calibration.predict(X)
    assert calibration.predict(X, invalid="empty")["fat"].isna().tolist() == [0, 0, 0, 1, 0]


def test_invalid_empty_does_not_hide_other_errors(pls_calibration, batch, monkeypatch):
    def fail(self, X):
        raise ValueError("unrelated failure")

    monkeypatch.setattr(PLSRegressor, "predict", fail)
    with pytest.raises(ValueError, match="unrelated failure"):
        pls_calibration.predict(batch, invalid="empty")


def test_named_predictors_are_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["mass", "pH", "clay"])
    table = X.assign(y=X @ [1, 2, 3])
    calibration = calibrate(Spectra(X, table[["y"]]), "y", "pls")
    np.testing.assert_allclose(calibration.predict(table.iloc[:, ::-1])["y"], table["y"])
    assert calibration.validate(table).figures.loc["y", "rmsep"] < 1e-9
    assert calibration.predict(0 * X[:1])["y"].abs().item() < 1e-9
    with pytest.raises(ValueError, match="'pH' is missing"):
        calibration.predict(table.drop(columns="pH"))


def test_results_are_equivariant_to_units(library, batch):
    def predict(signal_scale, value_scale):
        spectra = Spectra(library.X * signal_scale, library.meta[["fat"]] * value_scale)
        table = calibrate(spectra, "fat", model=PLSRegressor(8)).predict(batch.X * signal_scale)
        return table.assign(**table.filter(like="fat") / value_scale)

    pd.testing.assert_frame_equal(predict(1e-9, 1e9), predict(1, 1), rtol=1e-5)


def test_library_spectrum_is_at_distance_zero(pls_calibration, library):
    assert (pls_calibration.predict(library[3:20])["NH"] == 0).all()


def test_explanation_reproduces_the_prediction(method_calibration, library, batch):
    queries = batch[:4]
    explanation = method_calibration.explain(queries, "protein")
    features = method_calibration.preprocessed(queries, "protein")
    values = (explanation.coefficients * features).sum(axis=1) + explanation.intercepts
    np.testing.assert_allclose(values, method_calibration.predict(queries)["protein"], atol=1e-3)
    recipe = method_calibration.target("protein").settings["preprocess"]
    assert explanation.equations["preprocess"].tolist() == [recipe] * 4
    neighbors = explanation.neighbors
    np.testing.assert_array_equal(
        neighbors["protein"], library.meta["protein"][neighbors["neighbor"]]
    )
    nearest = method_calibration.explain(queries, "material", max_neighbors=1).neighbors
    assert nearest["material"].tolist() == queries.meta["material"].tolist()
    partial = method_calibration.explain(
        set_spectra(queries, 0, np.nan), "protein", invalid="empty"
    )
    assert partial.coefficients.index.equals(queries.X.index[1:])
    with pytest.raises(ValueError, match="protein"):
        method_calibration.explain(queries)


def test_suggestions_cover_the_missing_materials(pls_calibration):
    new = set_spectra(simulate_spectra(100, seed=3, n_materials=5), 0, np.nan)
    suggestions = pls_calibration.suggest(new[np.tile(np.arange(100), 2)], 4)
    assert suggestions["rank"].tolist() == [1, 2, 3, 4]
    assert suggestions.index.is_unique
    assert suggestions.index.equals(new.X.index[suggestions["position"] % 100])
    assert set(new.meta["material"][suggestions.index]) == {"soy", "rapeseed"}
    assert len(pls_calibration.suggest(new[:4], 10)) == 3


@pytest.mark.parametrize("name", ["rank", "position"])
def test_suggestions_keep_a_target_with_a_reserved_name(library, batch, name):
    renamed = assign_columns(library, **{name: library.meta["protein"]})
    calibration = calibrate(renamed, name, model=PLSRegressor(6))
    suggestions = calibration.suggest(batch, 3)
    assert suggestions.columns.is_unique
    assert f"suggestion_{name}" in suggestions.columns[:2]
    assert_tables_equal(suggestions.iloc[:, 2:], calibration.predict(batch).loc[suggestions.index])


def test_averaged_replicates_match_a_groupby(method_calibration, batch):
    scans = rescan(batch[:8])[np.random.default_rng(0).permutation(24)]
    actual = method_calibration.predict(scans, average_replicates=True)
    by_id = (
        method_calibration.predict(scans)
        .drop(columns=["material", "flag"])
        .groupby("id", sort=False)
    )
    assert_tables_equal(actual[by_id.mean().columns], by_id.mean())
    np.testing.assert_allclose(actual["protein_sd"], by_id["protein"].std())
    assert actual["scans"].tolist() == [3] * 8
    assert actual["material"].tolist() == batch.meta["material"][actual.index].tolist()
    assert not actual["flag"].str.contains("disagree").any()


def test_averaging_flags_disagreeing_and_unusable_scans(method_calibration, batch):
    scans = rescan(batch[:4])
    difference = (batch.meta["protein"] - batch.meta["protein"].iloc[0]).abs()
    is_other_material = batch.meta["material"] != batch.meta["material"].iloc[0]
    scans = set_spectra(scans, 1, batch.X.loc[difference[is_other_material].idxmax()])
    scans = set_spectra(scans, [3, 6, 7, 8], np.nan)
    table = method_calibration.predict(scans, invalid="empty", average_replicates=True)
    assert table["scans"].tolist() == [3, 2, 0, 3]
    first_flag, *other_flags = table["flag"]
    assert "scans disagree on protein" in first_flag
    assert "scans disagree on material" in first_flag
    assert other_flags[0].startswith("an unusable scan was left out")
    assert other_flags[1] == "no usable spectrum"
    assert "scan" not in other_flags[2]
    assert table["protein"].isna().tolist() == [False, False, True, False]


def test_row_numbers_of_different_blocks_are_not_averaged(pls_calibration, batch):
    blocks = [drop_ids(batch[:5]), drop_ids(batch[5:10])]
    (table,) = pls_calibration.predict_stream(blocks, average_replicates=True)
    assert table["scans"].tolist() == [1] * 10
