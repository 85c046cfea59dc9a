from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from calibration_cases import (
    assign_columns,
    drop_ids,
    get_figures,
    rescan,
    set_spectra,
    set_values,
)
from scipy import stats
from sklearn.metrics import precision_score, recall_score

from vicinal import PLSClassifier, PLSRegressor, calibrate


def test_figures_match_their_definitions(pls_calibration, batch):
    validation = pls_calibration.validate(batch, group="material")
    table = pls_calibration.predict(batch)
    y = batch.meta["protein"]
    errors = table["protein"] - y
    line = stats.linregress(table["protein"], y)
    expected = {
        "n": 60,
        "rmsep": np.sqrt((errors**2).mean()),
        "sep": errors.std(),
        "bias_p": stats.ttest_1samp(errors, 0).pvalue,
        "slope": line.slope,
        "slope_p": 2 * stats.t.sf(abs(line.slope - 1) / line.stderr, len(y) - 2),
        "coverage": y.between(table["protein_low"], table["protein_high"]).mean(),
    }
    assert validation.figures.loc["protein", list(expected)].to_dict() == pytest.approx(expected)
    biases = errors.groupby(batch.meta["material"]).mean()
    np.testing.assert_allclose(validation.by_group.loc["protein", "bias"], biases)
    assert validation.get_largest_errors("protein", 3).index.equals(errors.abs().nlargest(3).index)
    assert not validation.errors["in_library"].any()
    assert not validation.drift.is_drifted


def test_class_figures_match_scikit_learn(library, batch):
    calibration = calibrate(library, "material", model=PLSClassifier(2))
    mislabelled = set_values(batch, "material", slice(12), "maize")
    validation = calibration.validate(mislabelled)
    target = calibration.target()
    for table, figures in (
        (validation.tables["material"], validation.get_class_figures("material")),
        (target.validation, target.class_figures),
    ):
        for name in target.classes:
            indicators = (table["measured"] == name, table["predicted"] == name)
            expected = [
                indicators[0].sum(),
                recall_score(*indicators),
                recall_score(*indicators, pos_label=False),
                precision_score(*indicators),
            ]
            np.testing.assert_allclose(figures.loc[name], expected)


def test_baseline_p_value_is_a_paired_t_test(library):
    target = calibrate(library, "protein", model=PLSRegressor(6)).target()
    table = target.validation
    losses = [(table[column] - table["measured"]) ** 2 for column in ("predicted", "global_pls")]
    assert target.baseline_p_value == pytest.approx(stats.ttest_rel(*losses).pvalue)


@pytest.mark.parametrize("ids", ["same", "suffixed", "none"])
def test_significance_tests_count_samples(pls_calibration, batch, ids):
    scans = rescan(batch[:20], suffixes="abc" if ids == "suffixed" else None)
    scans = drop_ids(scans) if ids == "none" else scans
    errors = pls_calibration.predict(scans)["protein"] - scans.meta["protein"]
    expected = stats.ttest_1samp(errors.to_numpy().reshape(20, 3).mean(axis=1), 0).pvalue
    figures = get_figures(pls_calibration, scans)
    assert (figures["n"], figures["n_scans"]) == (20, 60)
    assert figures["bias_p"] == pytest.approx(expected)


def test_library_samples_are_noted(pls_calibration, library):
    for samples in (drop_ids(library[:9]), replace(library[:9], X=library.X[:9] + 1e-3)):
        notes = " ".join(pls_calibration.validate(samples).notes)
        assert "9 of the 9 samples are in the calibration's library" in notes


def test_standards_of_a_correction_are_noted(pls_calibration, batch):
    biased = assign_columns(batch, protein=batch.meta["protein"] + 2)
    corrected = pls_calibration.with_correction(biased[:15])
    for samples in (biased[:20], drop_ids(biased[:20])):
        assert "15 of the 20 samples are standards" in " ".join(corrected.validate(samples).notes)
    assert "standards" not in " ".join(corrected.validate(biased[15:]).notes)


def test_error_far_above_the_expected_one_is_noted(method_calibration, batch):
    assert "worse" not in " ".join(method_calibration.validate(batch).notes)
    noise = np.random.default_rng(0).normal(0, 1.5, len(batch))
    degraded = assign_columns(batch, protein=batch.meta["protein"] + noise)
    degraded = set_values(degraded, "material", slice(30), "maize")
    notes = [note for note in method_calibration.validate(degraded).notes if "worse" in note]
    assert [note.partition(":")[0] for note in notes] == ["protein", "material"]


def test_unusable_spectrum_costs_only_its_row(pls_calibration, batch):
    validation = pls_calibration.validate(set_spectra(batch, 0, np.nan), group="material")
    pd.testing.assert_frame_equal(validation.figures, pls_calibration.validate(batch[1:]).figures)
    assert batch.X.index[0] in validation.notes[0]
    assert len(validation.predictions) == 60


def test_wrong_reference_value_is_named_but_kept(pls_calibration, batch):
    validation = pls_calibration.validate(set_values(batch, "protein", 3, -999))
    assert f"{batch.X.index[3]}' look wrong (missing-value code" in validation.notes[0]
    assert validation.figures.loc["protein", "n"] == 60


def test_samples_without_the_target_are_refused(pls_calibration, batch):
    with pytest.raises(ValueError, match="no values for 'protein'"):
        pls_calibration.validate(replace(batch, meta=batch.meta[["fat"]]))


@pytest.mark.filterwarnings("ignore:On held-out samples", "ignore:.*raises the cross-validated")
def test_letter_case_of_classes_and_groups_is_ignored(library, batch):
    def capitalize(spectra, step):
        names = spectra.meta["material"].str.upper().to_numpy()
        return set_values(spectra, "material", slice(None, None, step), names[::step])

    expected = calibrate(library, "material", "pls")
    actual = calibrate(capitalize(library, 7), "material", "pls")
    pd.testing.assert_frame_equal(actual.predict(batch), expected.predict(batch))
    pd.testing.assert_series_equal(
        get_figures(actual, capitalize(batch, 1)), get_figures(expected, batch)
    )
    grouped = calibrate(capitalize(library, 7), "protein", "pls", group="material")
    assert set(grouped.update(capitalize(batch, 1)).groups) == set(library.meta["material"])
