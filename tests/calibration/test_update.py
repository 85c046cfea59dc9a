import hashlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from calibration_cases import (
    assert_tables_equal,
    assign_columns,
    drop_ids,
    get_figures,
    get_flagged_fraction,
    get_history_notes,
    rescan,
    set_ids,
    set_spectra,
    set_values,
    simulate_noise,
    simulate_spectra,
)

from vicinal import (
    IntervalPLS,
    LocalPLSRegressor,
    PLSRegressor,
    StepwiseSelector,
    calibrate,
    read_spectra,
)
from vicinal.io import write_spectra
from vicinal.linear.protocols import FeatureSelector

ignore_error_increase = pytest.mark.filterwarnings("ignore:.*raises the cross-validated")


def fit_fixed_model(library, target="protein", **options):
    return calibrate(library, target, model=PLSRegressor(8), **options)


@ignore_error_increase
def test_new_material_is_learned_with_the_same_settings(method_calibration, save_and_load):
    samples = simulate_spectra(240, seed=2, n_materials=4)
    soy = samples[samples.meta["material"] == "soy"]
    added, test = soy[:30], soy[30:]
    before = method_calibration.predict(test)
    updated = save_and_load(save_and_load(method_calibration).update(added))
    pd.testing.assert_frame_equal(method_calibration.predict(test), before)
    assert updated.target("protein").settings == method_calibration.target("protein").settings
    assert get_figures(updated, test)["rmsep"] < get_figures(method_calibration, test)["rmsep"] / 2
    assert (before["flag"] != "").all()
    assert get_flagged_fraction(updated, test) < 0.2
    assert (updated.predict(test)["material"] == "soy").all()
    assert len(updated.target("protein").validation) == 150
    for change in updated.history[-1].error_changes:
        key = updated.target(change.target).error_name
        assert change.before == method_calibration.target(change.target).figures[key]
        assert change.after == updated.target(change.target).figures[key]


def test_update_equals_a_fit_with_the_same_settings(batch):
    library = simulate_spectra(100)
    options = {"model": LocalPLSRegressor(40, 5), "preprocess": "msc"}
    updated = calibrate(library[:70], "fat", **options).update(library)
    assert_tables_equal(updated.predict(batch), calibrate(library, "fat", **options).predict(batch))
    assert updated.record["history"][0]["already_in_library"] == 70
    with pytest.raises(ValueError, match="in the library already"):
        updated.update(library)


def test_removal_equals_a_fit_with_the_same_exclusions(library, batch):
    ids = library.X.index
    table = pd.DataFrame({"id": ids[:3], "target": ["", "fat", "protein"], "reason": "mislabelled"})
    updated = fit_fixed_model(library, ["protein", "fat"]).update(remove=table)
    expected = fit_fixed_model(library, ["protein", "fat"], exclude=table)
    assert_tables_equal(updated.predict(batch), expected.predict(batch))
    pd.testing.assert_frame_equal(updated.excluded_samples, expected.excluded_samples)
    assert updated.history[-1].counts["removed"] == 3
    with pytest.raises(ValueError, match="1 more were excluded before"):
        updated.update(library)
    assert len(updated.update(library, keep_outliers=True).target("fat").rows) == 120


def test_removing_a_class_removes_its_column(method_calibration, library):
    maize_ids = library.X.index[library.meta["material"] == "maize"]
    updated = method_calibration.update(remove=maize_ids)
    assert updated.target("material").classes.tolist() == ["barley", "wheat"]
    assert not maize_ids.isin(updated.ids).any()


def test_spectrum_is_replaced_by_removing_and_adding_it(pls_calibration, library):
    new_scan = rescan(library[:1], 1)
    updated = pls_calibration.update(new_scan, remove=new_scan.X.index)
    assert len(updated.ids) == 120
    pd.testing.assert_frame_equal(updated.spectra.loc[new_scan.X.index], new_scan.X)


@pytest.mark.parametrize("source", ["same row", "no ids", "new scan"])
def test_revised_value_replaces_the_old_one(library, batch, source):
    wrong = set_values(library, "protein", 5, library.meta["protein"].iloc[5] + 2)
    revision = {
        "same row": library[5:6],
        "no ids": drop_ids(library[5:6]),
        "new scan": rescan(library[5:6], 1),
    }[source]
    updated = fit_fixed_model(wrong).update(revision)
    sample_id = library.X.index[5]
    target = updated.target()
    assert set(target.values[target.ids == sample_id]) == {library.meta["protein"].iloc[5]}
    assert len(updated.ids) == 120 + (source == "new scan")
    assert f"replaced the value of '{sample_id}'" in get_history_notes(updated)
    assert "replaced by" in updated.excluded_samples["reason"].item()
    if source != "new scan":
        assert_tables_equal(updated.predict(batch), fit_fixed_model(library).predict(batch))


def test_revised_class_applies_to_every_scan(library):
    scans = rescan(library[:40])
    calibration = calibrate(set_values(scans, "material", slice(3), "oats"), "material", "pls")
    assert "oats" not in calibration.update(scans[:1]).target().classes


def test_value_of_another_target_joins_the_existing_row(library):
    incomplete = set_values(library, "fat", slice(10), np.nan)
    updated = fit_fixed_model(incomplete, ["protein", "fat"]).update(library[:10])
    assert len(updated.ids) == 120
    np.testing.assert_array_equal(updated.target("fat").values, library.meta["fat"])


def test_row_numbers_and_reused_ids_replace_nothing(library, batch):
    unnamed = fit_fixed_model(drop_ids(library)).update(drop_ids(batch))
    assert unnamed.target().figures["n"] == len(set(unnamed.ids)) == 180
    reused = fit_fixed_model(library).update(set_ids(batch, library.X.index[:60]))
    assert "Both are kept" in get_history_notes(reused)
    for updated in (unnamed, reused):
        np.testing.assert_array_equal(updated.target().values[:120], library.meta["protein"])
        assert len(updated.ids) == 180


@pytest.mark.parametrize("factor", [10, 0.01, 2])
def test_values_in_other_units_are_refused(method_calibration, batch, factor):
    with pytest.raises(ValueError, match=r"other units.*--keep-outliers"):
        method_calibration.update(assign_columns(batch, protein=factor * batch.meta["protein"]))


def test_forced_harmful_update_warns(pls_calibration, batch):
    doubled = assign_columns(batch, protein=2 * batch.meta["protein"])
    with pytest.warns(UserWarning, match="update raises the cross-validated RMSEP") as caught:
        pls_calibration.update(doubled, keep_outliers=True)
    assert caught[0].filename == __file__


def test_gross_errors_among_new_rows_are_excluded(pls_calibration, batch):
    corrupted = set_spectra(set_values(batch, "protein", 0, -999), 1, np.nan)
    corrupted = set_spectra(corrupted, 2, 100 * batch.X.iloc[2])
    updated = pls_calibration.update(corrupted)
    assert sorted(updated.excluded_samples["id"]) == batch.X.index[:3].tolist()
    assert_tables_equal(updated.predict(batch), pls_calibration.update(batch[3:]).predict(batch))
    with pytest.raises(ValueError, match="in the library already"):
        updated.update(corrupted)
    with pytest.raises(ValueError, match=r"nothing to add.*missing-value code"):
        pls_calibration.update(corrupted[:1])


def test_repeated_update_after_a_correction_is_skipped(pls_calibration, batch):
    other_lab = assign_columns(batch, protein=2 + 1.2 * batch.meta["protein"])
    corrected = pls_calibration.with_correction(other_lab[:30])
    updated = corrected.update(other_lab[:30])
    error = get_figures(corrected, other_lab[30:])["rmsep"]
    assert get_figures(updated, other_lab[30:])["rmsep"] < 1.2 * error
    with pytest.raises(ValueError, match="All 30 samples are in the library already"):
        updated.update(other_lab[:30])


def test_new_replicates_count_once(pls_calibration, batch):
    updated = pls_calibration.update(rescan(batch[:15], suffixes="abc"))
    assert updated.target().figures["n"] == 135
    assert "45 rows are replicate scans of 15" in get_history_notes(updated)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "local", "select": 6, "preprocess": "snv"},
        {"model": IntervalPLS(6)},
        {"model": StepwiseSelector(max_features=5)},
    ],
)
def test_selected_wavelengths_are_kept(library, batch, options, save_and_load):
    def get_support(calibration):
        pipeline = calibration.target().pipeline
        (selector,) = [step for step in pipeline if isinstance(step, FeatureSelector)]
        return selector.get_support()

    calibration = calibrate(library, "protein", **options)
    updated = save_and_load(calibration).update(batch[:1]).update(batch[1:])
    np.testing.assert_array_equal(get_support(updated), get_support(calibration))
    assert len(updated.library) == 180


@pytest.mark.filterwarnings("ignore:On held-out samples")
def test_fixed_selection_does_not_make_the_error_optimistic():
    noise = simulate_noise(41, 100, 0)
    calibration = calibrate(noise[:40], "y", model=StepwiseSelector(max_features=5))
    assert calibration.update(noise[40:]).target().figures["r2"] < 0


@ignore_error_increase
@pytest.mark.filterwarnings("ignore:On held-out samples")
def test_new_rows_of_one_group_are_held_out_together(library, batch):
    calibration = fit_fixed_model(library, group="material")
    updated = calibration.update(assign_columns(batch, material="elsewhere"))
    held_out = updated.target().validation.loc[batch.X.index, "predicted"]
    np.testing.assert_allclose(held_out, calibration.predict(batch)["protein"])


def test_history_keeps_dates_and_file_hashes(pls_calibration, batch, tmp_path, save_and_load):
    path = tmp_path / "additions.csv"
    write_spectra(batch, path)
    updated = pls_calibration.update(read_spectra(path)).update(remove=[batch.X.index[0]])
    addition, removal = save_and_load(updated).history
    assert addition.sources[0].name == "additions.csv"
    assert addition.sources[0].sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert timedelta(0) <= datetime.now(UTC) - addition.date < timedelta(hours=1)
    assert [exclusion.id for exclusion in removal.exclusions] == [batch.X.index[0]]


def test_invalid_updates_are_refused(pls_calibration, library):
    with pytest.raises(ValueError, match="spectra to add, or samples to remove"):
        pls_calibration.update()
    with pytest.raises(ValueError, match="remove names 'nonexistent'"):
        pls_calibration.update(remove=["nonexistent"])
    with pytest.raises(ValueError, match="Only 2 different"):
        pls_calibration.update(remove=library.X.index[2:])
    with pytest.raises(ValueError, match="no values for 'protein'"):
        pls_calibration.update(replace(library, meta=library.meta[["fat"]]))
