"""Replicate scans, batches and groups must not make the reported error optimistic."""

import numpy as np
import pandas as pd
import pytest
from calibration_cases import (
    assign_columns,
    drop_ids,
    get_figures,
    read_task,
    rescan,
    simulate_noise,
    simulate_spectra,
)
from shared_data import needs_shared
from sklearn.model_selection import KFold

from vicinal import LocalPLSRegressor, PLSRegressor, Spectra, calibrate

ignore_no_skill = pytest.mark.filterwarnings("ignore:On held-out samples")
NEAREST_NEIGHBOR = LocalPLSRegressor(1, 0)


@ignore_no_skill
@pytest.mark.parametrize("evidence", ["same id", "related ids", "no ids", "group", "splitter"])
def test_replicates_are_held_out_together(evidence):
    samples = simulate_noise(30, 20, 0)
    scans = rescan(samples, 2, 1e-3, "ab" if evidence == "related ids" else None)
    options = {"cv": KFold(4)} if evidence == "splitter" else {}
    if evidence == "group":
        scans = assign_columns(scans, farm=scans.X.index)
        options = {"group": "farm", "detect_dependence": False}
    if evidence in ("no ids", "group"):
        scans = drop_ids(scans)
    calibration = calibrate(scans, "y", model=NEAREST_NEIGHBOR, **options)
    assert calibration.target().figures["r2"] < 0  # a leak would give 1
    assert calibration.limits["NH"] > 0.1
    if evidence != "group":
        assert calibration.target().figures["n"] == 30
        assert "60 rows are replicate scans of 30 sample" in calibration.notes[0]


def test_detection_can_be_overridden():
    scans = drop_ids(rescan(simulate_noise(30, 20, 0), 2, 1e-3))
    shuffled_folds = KFold(10, shuffle=True, random_state=0)
    calibration = calibrate(
        scans, "y", model=NEAREST_NEIGHBOR, cv=shuffled_folds, detect_dependence=False
    )
    assert calibration.notes == []
    assert calibration.target().figures["r2"] > 0.5


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
def test_suffixed_scans_equal_scans_with_one_id(library, batch, method):
    targets = ["protein", "material"]
    options = {"method": method, "cv": 2, "preprocess": "snv"}
    expected = calibrate(rescan(library[:30], 2), targets, **options)
    actual = calibrate(rescan(library[:30], 2, suffixes="ab"), targets, **options)
    pd.testing.assert_frame_equal(actual.predict(batch), expected.predict(batch))
    for name in targets:
        assert actual.target(name).figures == expected.target(name).figures


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
def test_two_groups_suffice(library, method):
    calibration = calibrate(library[:40], "protein", method, group=np.arange(40) // 20)
    assert calibration.target().validation["fold"].nunique() == 2


def test_given_groups_survive_replicates_that_straddle_them(library):
    scans = rescan(library[:40], 2, suffixes="ab")
    calibration = calibrate(scans, "protein", "pls", group=np.arange(80) % 2)
    assert calibration.target().validation["fold"].tolist() == [0, 1] * 40


def simulate_sites(site_count, rows_per_site):
    """Each site adds a spectral signature of its own, and a bias to the reference values."""
    samples = simulate_spectra(site_count * rows_per_site, n_materials=1)
    random = np.random.default_rng(0)
    sites = np.repeat(np.arange(site_count), rows_per_site)
    X = samples.X + random.normal(0, 0.01, (site_count, samples.X.shape[1]))[sites]
    protein = samples.meta["protein"] + random.normal(0, 4, site_count)[sites]
    meta = pd.DataFrame({"protein": protein, "site": [f"site {site}" for site in sites]})
    return Spectra(X, meta)


@ignore_no_skill
def test_batches_give_the_error_for_a_new_batch():
    library = simulate_sites(20, 6)
    model = LocalPLSRegressor(30, 6)
    calibration = calibrate(library, "protein", model=model)
    expected = calibrate(library, "protein", model=model, group="site").target().figures["rmsep"]
    assert calibration.target().figures["rmsep"] == pytest.approx(expected)
    assert f"for a new 'site', the cross-validated RMSEP is {expected:.3g}" in calibration.notes[-1]


@ignore_no_skill
def test_error_for_a_new_group_is_also_shown():
    library = rescan(simulate_sites(5, 12), 2, suffixes="ab")
    for options in ({"method": "auto"}, {"model": PLSRegressor(10)}):
        target = calibrate(library, "protein", **options).target()
        (note,) = target.notes
        assert note.parameters["column"] == "site"
        assert note.parameters["error"] > 1.5 * target.figures["rmsep"]
    grouped = calibrate(library, "protein", group="site", model=PLSRegressor(10)).target()
    assert note.parameters["error"] == pytest.approx(grouped.figures["rmsep"])


@needs_shared
@pytest.mark.parametrize(
    ("file_name", "target"), [("fishoil_raman.csv.gz", "iodine"), ("soil_yamsys_mir.csv.gz", "C")]
)
def test_reported_error_holds_on_real_replicates(file_name, target):
    train, test = read_task(file_name)
    calibration = calibrate(train, target)
    figures = get_figures(calibration, test)
    assert figures["rmsep"] < 1.3 * calibration.target().figures["rmsep"]
    assert figures["coverage"] >= 0.88


@needs_shared
def test_reported_error_holds_on_rescans_of_tecator():
    train, test = read_task("tecator.csv")
    calibration = calibrate(rescan(train, noise=1e-5, suffixes="abc"), "protein")
    figures = get_figures(calibration, test)
    assert figures["rmsep"] < 1.3 * calibration.target().figures["rmsep"]
    assert figures["coverage"] >= 0.88


@needs_shared
def test_production_batches_of_tablets_are_found():
    train, _ = read_task("tablets_dyrby_nir.csv.gz")
    calibration = calibrate(train, "type", "pls")
    assert "batches" in " ".join(calibration.notes)
    expected = calibrate(train, "type", "pls", group="group", detect_dependence=False)
    assert calibration.target().figures["error_rate"] == expected.target().figures["error_rate"]
