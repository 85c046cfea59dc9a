from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from calibration_cases import (
    add_spikes,
    assign_columns,
    drop_ids,
    get_figures,
    get_flagged_fraction,
    get_history_notes,
    measure_on_second_instrument,
    read_task,
    set_spectra,
    set_values,
    simulate_spectra,
)
from shared_data import needs_shared

from vicinal import PLSClassifier, calibrate


@pytest.fixture(scope="module")
def fine_library():
    return simulate_spectra(200, 175, n_materials=4)


@pytest.fixture(scope="module")
def fine_batch():
    return simulate_spectra(200, 175, seed=1, n_materials=4)


@pytest.fixture(scope="module")
def calibration(fine_library):
    return calibrate(fine_library, "protein", "pls")


def test_transfer_removes_most_of_the_added_error(
    calibration, fine_library, fine_batch, save_and_load
):
    second = measure_on_second_instrument(fine_batch)
    standards = measure_on_second_instrument(fine_library[19::-1])
    transferred = save_and_load(calibration.with_transfer(standards))
    first_figures = get_figures(calibration, fine_batch)
    first_error = first_figures["rmsep"]
    untransferred_error = get_figures(calibration, second)["rmsep"]
    figures = get_figures(transferred, second)
    assert figures["rmsep"] - first_error < 0.2 * (untransferred_error - first_error)
    assert figures["coverage"] >= first_figures["coverage"] - 0.02
    assert figures["flagged"] <= 0.05
    assert not transferred.detect_drift(second).is_drifted
    assert "piecewise" in get_history_notes(transferred)

    (change,) = transferred.history[-1].error_changes
    assert change.before == pytest.approx(untransferred_error, rel=0.3)
    assert change.after == transferred.target().figures["rmsep"]
    assert change.after == pytest.approx(figures["rmsep"], rel=0.3)
    assert get_figures(transferred.update(second[:50]), second[50:])["rmsep"] < 1.2 * first_error


def test_transfer_of_every_method_and_of_classes(method_calibration, library, batch):
    offset = 0.05 * np.sin(np.arange(60) / 4)
    transferred = method_calibration.with_transfer(library.X[:10] + offset)
    assert "mean offset" in get_history_notes(transferred)
    columns = ["protein", "material"]
    pd.testing.assert_frame_equal(
        transferred.predict(batch.X + offset)[columns], method_calibration.predict(batch)[columns]
    )


def test_class_flag_adapts_to_a_transfer(fine_library, fine_batch):
    calibration = calibrate(fine_library, "material", model=PLSClassifier(8))
    transferred = calibration.with_transfer(measure_on_second_instrument(fine_library[:20]))
    figures = get_figures(transferred, measure_on_second_instrument(fine_batch))
    assert figures["flagged"] < 0.15
    assert figures["accuracy"] == pytest.approx(transferred.target().figures["accuracy"], abs=0.05)


def test_standards_outside_the_library_need_both_instruments(calibration, fine_batch):
    second = measure_on_second_instrument(fine_batch)
    with pytest.raises(ValueError, match="no spectrum in the library"):
        calibration.with_transfer(second)
    transferred = calibration.with_transfer(second[:20], fine_batch[:30], window=11)
    assert (
        get_figures(transferred, second)["rmsep"]
        < 1.3 * get_figures(calibration, fine_batch)["rmsep"]
    )
    by_position = calibration.with_transfer(
        second.X[:20].to_numpy(), fine_batch.X[:20].to_numpy(), window=11
    )
    np.testing.assert_allclose(
        by_position.predict(second)["protein"], transferred.predict(second)["protein"]
    )


def test_row_numbers_are_never_matched(pls_calibration, library):
    unnamed = drop_ids(library)
    unnamed_calibration = calibrate(unnamed, "protein", "pls")
    numbered = pd.DataFrame(library.X[:10].to_numpy(), unnamed.X.index[:10], library.X.columns)
    for transfer in (
        lambda: unnamed_calibration.with_transfer(drop_ids(library[20:40])),
        lambda: unnamed_calibration.with_transfer(numbered),
        lambda: pls_calibration.with_transfer(drop_ids(library[:20]), drop_ids(library[:20])),
    ):
        with pytest.raises(ValueError, match="only row numbers"):
            transfer()


def test_broken_and_mismatched_standards_are_excluded(pls_calibration, library, batch):
    standards = replace(library[:16], X=library.X[:16] + 0.02)
    difference = (library.meta["protein"] - library.meta["protein"].iloc[1]).abs()
    corrupted = set_spectra(
        set_spectra(standards, 0, np.nan), 1, library.X.loc[difference.idxmax()]
    )
    transferred = pls_calibration.with_transfer(corrupted)
    assert transferred.excluded_samples["id"].tolist() == library.X.index[:2].tolist()
    expected = pls_calibration.predict(batch)["protein"]
    np.testing.assert_allclose(transferred.predict(batch.X + 0.02)["protein"], expected)


@needs_shared
def test_reported_error_holds_on_a_real_second_instrument():
    train, _ = read_task("tablets2002_inst1.csv.gz")
    second_train, second_test = read_task("tablets2002_inst2.csv.gz")
    transferred = calibrate(train, "assay").with_transfer(second_train[::13])
    figures = get_figures(transferred, second_test)
    assert 1 / 1.3 < figures["rmsep"] / transferred.target().figures["rmsep"] < 1.3
    assert figures["coverage"] > 0.9


def test_correction_is_the_least_squares_line(pls_calibration, batch, save_and_load):
    other_lab = assign_columns(batch, protein=2 + 1.2 * batch.meta["protein"])
    uncorrected = pls_calibration.predict(batch)["protein"]
    y = other_lab.meta["protein"]
    line = np.polyval(np.polyfit(uncorrected, y, 1), uncorrected)
    for corrected in (
        save_and_load(pls_calibration.with_correction(other_lab)),
        pls_calibration.with_correction(other_lab[:9]).with_correction(other_lab, slope=True),
    ):
        np.testing.assert_allclose(corrected.predict(batch)["protein"], line)
    shifted = pls_calibration.with_correction(other_lab, slope=False).predict(batch)["protein"]
    np.testing.assert_allclose(shifted, uncorrected + (y - uncorrected).mean())
    with pytest.raises(ValueError, match="at least 5"):
        pls_calibration.with_correction(other_lab[:2], slope=True)


def test_correction_reports_the_leave_one_out_error(pls_calibration, batch):
    biased = assign_columns(batch, protein=batch.meta["protein"] + 2)[:20]
    errors = pls_calibration.predict(biased)["protein"] - biased.meta["protein"]
    (change,) = pls_calibration.with_correction(biased, slope=False).history[-1].error_changes
    assert change.before == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert change.after == pytest.approx(errors.std(ddof=0) * 20 / 19)


def test_correction_fits_only_what_is_significant(calibration, fine_batch):
    sets = [fine_batch[start : start + 10] for start in range(0, 200, 10)]
    corrections = [calibration.with_correction(samples).target().correction for samples in sets]
    assert sum(correction == (0, 1) for correction in corrections) >= 17  # tests at 5 % and 1 %
    biased = assign_columns(sets[0], protein=sets[0].meta["protein"] + 2)
    assert calibration.with_correction(biased).target().correction == pytest.approx((2, 1), abs=0.4)


@needs_shared
def test_narrow_range_of_standards_does_not_spoil_tecator():
    train, test = read_task("tecator.csv")
    calibration = calibrate(train, "fat", "pls")
    uncorrected_error = get_figures(calibration, test)["rmsep"]
    order = np.argsort(test.meta["fat"].to_numpy())
    for start in range(0, 55, 6):
        corrected = calibration.with_correction(test[order[start : start + 8]])
        assert get_figures(corrected, test)["rmsep"] < 1.15 * uncorrected_error


def test_decimal_slip_among_standards_is_named(pls_calibration, batch):
    biased = assign_columns(batch, protein=batch.meta["protein"] + 2)[:20]
    slipped = set_values(biased, "protein", 0, 10 * biased.meta["protein"].iloc[0])
    corrected = pls_calibration.with_correction(slipped)
    assert corrected.excluded_samples["id"].tolist() == [batch.X.index[0]]
    assert "decimal slip" in corrected.excluded_samples["reason"].item()
    expected = pls_calibration.with_correction(biased[1:]).target().correction
    assert corrected.target().correction == pytest.approx(expected)


def test_unrelated_standards_are_refused(pls_calibration, library, batch):
    with pytest.raises(ValueError, match="belong together"):
        pls_calibration.with_transfer(library.X[:20].set_axis(library.X.index[20:40]))
    reversed_values = batch.meta["protein"].to_numpy()[::-1]
    with pytest.raises(ValueError, match="belong together"):
        pls_calibration.with_correction(assign_columns(batch, protein=reversed_values))


def test_correction_in_other_units_is_refused(pls_calibration, batch):
    in_grams = assign_columns(batch, protein=10 * batch.meta["protein"])
    with pytest.raises(ValueError, match="other units"):
        pls_calibration.with_correction(in_grams)
    forced = pls_calibration.with_correction(in_grams, slope=True)
    assert forced.target().correction.slope == pytest.approx(10, rel=0.05)


def test_corrected_model_describes_the_second_instrument(calibration, fine_batch, save_and_load):
    second = measure_on_second_instrument(fine_batch)
    standards, test = second[:25], second[25:]
    assert get_flagged_fraction(calibration, test) == 1
    corrected = save_and_load(calibration.with_correction(standards))
    figures = get_figures(corrected, test)
    assert 1 / 1.4 < figures["rmsep"] / corrected.target().figures["rmsep"] < 1.4
    assert figures["coverage"] >= 0.88
    assert figures["mean_width"] < 8 * figures["rmsep"]  # a normal 95 % interval has 4
    assert figures["flagged"] <= 0.1
    assert not corrected.detect_drift(test).is_drifted
    assert get_flagged_fraction(corrected, add_spikes(test.X, 0.1)) >= 0.9
    unknown = simulate_spectra(120, 175, seed=2, n_materials=6)
    unknown = unknown[~unknown.meta["material"].isin(fine_batch.meta["material"])]
    assert get_flagged_fraction(corrected, measure_on_second_instrument(unknown)) > 0.5
