"""Gross errors and the user's own exclusions."""

import numpy as np
import pandas as pd
import pytest
from calibration_cases import (
    add_spikes,
    assert_tables_equal,
    assign_columns,
    get_figures,
    get_flagged_fraction,
    read_task,
    set_spectra,
    set_values,
    simulate_spectra,
)
from shared_data import needs_shared

from vicinal import LocalPLSRegressor, calibrate


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
def test_gross_errors_give_the_model_of_the_remaining_rows(library, batch, method):
    library = library[:70]
    corrupted = set_values(
        library, "protein", [3, 8, 9], [-999, 0, 10 * library.meta["protein"].iloc[9]]
    )
    corrupted = set_spectra(corrupted, 20, np.nan)
    corrupted = set_spectra(corrupted, 21, 100 * library.X.iloc[21])
    calibration = calibrate(corrupted, "protein", method, preprocess="snv")
    excluded = calibration.excluded_samples.sort_values("id")
    assert list(excluded) == ["id", "target", "reason"]
    assert excluded["id"].tolist() == library.X.index[[3, 8, 9, 20, 21]].tolist()
    assert excluded["target"].tolist() == ["protein"] * 3 + [""] * 2
    for reason, keyword in zip(
        excluded["reason"], ["code", "zero", "slip", "missing", "units"], strict=True
    ):
        assert keyword in reason
    expected = calibrate(
        library[~library.X.index.isin(excluded["id"])], "protein", method, preprocess="snv"
    )
    assert_tables_equal(calibration.predict(batch), expected.predict(batch))
    assert calibration.target().left_out == 0


def test_wrong_value_is_excluded_only_for_its_target(library, save_and_load):
    corrupted = set_spectra(set_values(library, "protein", 5, -999), 6, 0.5)
    calibration = save_and_load(calibrate(corrupted, ["protein", "fat", "material"], "pls"))
    assert [len(target.rows) for target in calibration.targets.values()] == [118, 119, 119]
    assert len(calibration.summary()["excluded_samples"]) == 2
    pd.testing.assert_frame_equal(calibration.excluded_spectra, corrupted.X.iloc[[6, 5]])
    assert library.X.index[5] in repr(calibration)


def test_clean_library_loses_no_row(method_calibration):
    assert method_calibration.excluded_samples.empty
    assert method_calibration.excluded_spectra.empty


@pytest.mark.filterwarnings("ignore:On held-out samples")
def test_keep_outliers_restores_every_row(library):
    calibration = calibrate(
        set_values(library, "protein", 5, -999), "protein", "pls", keep_outliers=True
    )
    assert calibration.excluded_samples.empty
    assert calibration.target().values.min() == -999
    with pytest.raises(ValueError, match=f"{library.X.index[6]}.*missing"):
        calibrate(set_spectra(library, 6, np.nan), "protein", "pls", keep_outliers=True)


def test_too_many_errors_are_refused(library):
    with pytest.raises(ValueError, match=r"40 of the 120 rows of 'protein'.*--keep-outliers"):
        calibrate(set_values(library, "protein", slice(40), -999), "protein", "pls")


def test_user_exclusions_apply_to_rows_and_single_values(library):
    ids = library.X.index
    censored = library.meta["fat"].astype(object).mask(ids == ids[1], "<0.1")
    table = pd.DataFrame(
        {
            "ID": ids[:4],
            "Target": [None, "FAT", "protein", "moisture"],
            "reason": ["mouldy", "below the limit", None, "not fitted here"],
        }
    )
    calibration = calibrate(
        assign_columns(library, fat=censored), ["protein", "fat"], "pls", exclude=table
    )
    assert calibration.excluded_samples.to_numpy().tolist() == [
        [ids[0], "", "mouldy"],
        [ids[1], "fat", "below the limit"],
        [ids[2], "protein", "excluded by the user"],
    ]
    assert calibration.target("protein").ids.tolist() == ids.delete([0, 2]).tolist()
    assert calibration.target("fat").ids.tolist() == ids[2:].tolist()
    assert [target.left_out for target in calibration.targets.values()] == [0, 0]


@pytest.mark.parametrize(
    ("exclude", "message"),
    [
        (["nonexistent"], "exclude names 'nonexistent'"),
        (pd.DataFrame({"sample": ["0-S0001"]}), "must have one column 'id'"),
        (pd.DataFrame({"id": ["0-S0001"], "target": ["protien"]}), "target 'protien'"),
    ],
)
def test_invalid_exclusions_are_refused(library, exclude, message):
    with pytest.raises(ValueError, match=message):
        calibrate(library, "protein", "pls", exclude=exclude)


def test_doubtful_rows_are_kept_as_suspects_that_can_be_excluded():
    library = simulate_spectra(250, 100, n_materials=2)
    doubtful = set_values(library, "fat", 7, 2 * library.meta["fat"].iloc[7])
    doubtful = set_spectra(doubtful, slice(20, 28), add_spikes(library.X.iloc[20:28], 0.05))
    model = LocalPLSRegressor(80, 8)
    calibration = calibrate(doubtful, "fat", model=model)
    suspects = calibration.suspects
    assert suspects.query("target == 'fat'")["position"].tolist().count(7) == 1
    assert set(suspects.query("target == ''")["position"]) >= set(range(20, 28))
    assert suspects.index.nunique() <= 12
    assert calibration.target().get_largest_errors(1).index[0] == library.X.index[7]
    curated = calibrate(doubtful, "fat", model=model, exclude=suspects)
    assert set(curated.ids) == set(library.X.index) - set(suspects.index)


def test_wrong_class_is_a_suspect():
    library = simulate_spectra(250, 100, n_materials=2)
    (other_class,) = {"wheat", "barley"} - {library.meta["material"].iloc[9]}
    calibration = calibrate(set_values(library, "material", 9, other_class), "material", "pls")
    assert calibration.suspects.query("target == 'material'")["position"].tolist() == [9]
    assert len(calibration.library) == 250


@needs_shared
@pytest.mark.parametrize(
    ("rows", "factor", "offset"),
    [([10], 10, 0), ([5, 25, 45, 65, 85], 0, 0), ([7, 50, 90], 0, -999)],
)
def test_wrong_values_in_tecator_are_listed(rows, factor, offset):
    train, test = read_task("tecator.csv")
    values = factor * train.meta["protein"].to_numpy()[rows] + offset
    calibration = calibrate(set_values(train, "protein", rows, values), "protein")
    assert calibration.excluded_samples["id"].tolist() == train.X.index[rows].tolist()
    assert get_figures(calibration, test)["rmsep"] < 1.15 * 0.53  # of the clean library


@needs_shared
@pytest.mark.parametrize(
    "convert", [lambda X: 100 * X, lambda X: 10**-X], ids=["x100", "reflectance"]
)
def test_spectra_in_other_units_do_not_raise_the_limits(convert):
    train, test = read_task("tecator.csv")
    rows = [4, 40, 80]
    calibration = calibrate(set_spectra(train, rows, convert(train.X.iloc[rows])), "fat", "pls")
    assert calibration.limits == pytest.approx(calibrate(train, "fat", "pls").limits, rel=0.3)
    assert get_flagged_fraction(calibration, convert(test.X)) == 1


@needs_shared
def test_nirsoil_bounds_are_non_negative_and_largest_errors_are_listed():
    train, test = read_task("nirsoil.csv")
    calibration = calibrate(train, "Ciso", "pls")
    table = calibration.predict(test)
    assert table["Ciso_low"].min() == 0
    assert table.eval("Ciso_low <= Ciso < Ciso_high").all()
    largest = calibration.target().validation["residual"].abs().nlargest(2).index.tolist()
    listed = calibration.summary()["targets"]["Ciso"]["largest_errors"]
    assert [record["id"] for record in listed[:2]] == largest
