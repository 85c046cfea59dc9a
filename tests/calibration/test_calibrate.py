import json
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from calibration_cases import (
    assert_tables_equal,
    assign_columns,
    get_figures,
    read_task,
    set_spectra,
    simulate_noise,
    simulate_spectra,
)
from shared_data import needs_shared
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vicinal import (
    LocalPLSRegressor,
    PCRegressor,
    PLSRegressor,
    RobustPLSRegressor,
    Spectra,
    calibrate,
)
from vicinal._core.progress import observe_progress
from vicinal.calibration import ClassificationTarget, RegressionTarget, folds, model_selection
from vicinal.linear import SIMCAClassifier
from vicinal.preprocessing import SNV
from vicinal.scoring import HoldOut
from vicinal.uncertainty import outliers

ignore_no_skill = pytest.mark.filterwarnings("ignore:On held-out samples")


def test_reported_error_matches_the_test_error(method_calibration):
    # The errors are heavy-tailed, so the RMSEP of a small test set would decide by chance.
    figures = method_calibration.validate(simulate_spectra(1500, seed=99, n_materials=3)).figures
    reported_error = method_calibration.target("protein").figures["rmsep"]
    assert figures.loc["protein", "rpd"] > 4
    assert 0.5 < figures.loc["protein", "rmsep"] / reported_error < 1.4
    assert figures.loc["material", "accuracy"] > 0.95
    assert isinstance(method_calibration.target("protein"), RegressionTarget)
    assert isinstance(method_calibration.target("material"), ClassificationTarget)


def test_baseline_is_global_pls_on_the_same_rows(method_calibration, pls_calibration):
    table = method_calibration.target("protein").validation
    expected = pls_calibration.target().validation["predicted"]
    np.testing.assert_allclose(table["global_pls"], expected, rtol=1e-8)


def test_given_model_matches_scikit_learn(library, batch):
    model = make_pipeline(SNV(), PLSRegressor(6))
    y = library.target("fat")
    calibration = calibrate(library, "FAT", model=model, cv=KFold(4))
    assert "coef_" not in vars(model[-1])
    held_out = cross_val_predict(model, library.X, y, cv=KFold(4))
    np.testing.assert_allclose(calibration.target().validation["predicted"], held_out.clip(0))
    expected = model.fit(library.X, y).predict(batch.X)
    np.testing.assert_allclose(calibration.predict(batch)["fat"], expected.clip(0))


@pytest.mark.parametrize("options", [{"model": PLSRegressor(6)}, {"method": "auto"}])
def test_every_repeated_fold_is_used(library, options):
    cv = RepeatedKFold(n_splits=3, n_repeats=3, random_state=0)
    target = calibrate(library[:45], "protein", cv=cv, **options).target()
    for number, (_, test) in enumerate(cv.split(np.arange(45))):
        assert target.validation.query(f"fold == {number}")["position"].tolist() == test.tolist()
    assert target.figures["n"] == 45


def test_fold_labels_are_accepted_as_cv(library):
    labels = np.arange(120) // 40
    target = calibrate(library, "protein", model=PLSRegressor(6), cv=labels).target()
    np.testing.assert_array_equal(target.validation["fold"], labels)


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ({"method": "pls", "n_components": 4}, PLSRegressor(4)),
        ({"method": "pcr", "n_components": 6}, PCRegressor(6)),
        ({"method": "robust-pls", "n_components": 4}, RobustPLSRegressor(4)),
        ({"method": "local", "n_components": 4, "n_neighbors": 30}, LocalPLSRegressor(30, 4)),
    ],
)
def test_fixed_hyperparameters_match_the_estimator(library, batch, options, estimator):
    calibration = calibrate(library, "protein", preprocess="snv", **options)
    assert calibration.target().settings["n_components"] == options["n_components"]
    expected = make_pipeline(SNV(), estimator).fit(library.X, library.meta["protein"])
    np.testing.assert_allclose(calibration.predict(batch)["protein"], expected.predict(batch.X))


@pytest.mark.parametrize(
    "options", [{"method": "pcr"}, {"method": "robust-pls"}, {"method": "local", "n_neighbors": 40}]
)
def test_remaining_hyperparameters_are_tuned(library, batch, options, save_and_load):
    calibration = save_and_load(calibrate(library, "protein", preprocess="snv", **options))
    settings = calibration.target().settings
    assert settings["n_components"] > 1
    assert settings.get("n_neighbors") == options.get("n_neighbors")
    assert get_figures(calibration, batch)["rpd"] > 3


def test_search_at_its_limit_is_noted():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 60)) * 0.85 ** np.arange(60)
    y = X @ (1 / 0.85 ** np.arange(60))
    library = Spectra(pd.DataFrame(X), pd.DataFrame({"y": y}))
    assert "n_components=25, the limit" in calibrate(library, "y", "pls").notes[0]
    noisy = assign_columns(library, y=X[:, 0] + random.normal(0, 0.3, 200))
    assert calibrate(noisy, "y", "pls").notes == []


def test_each_target_uses_all_rows_that_have_it(library, batch):
    rows = np.arange(len(library))
    incomplete = assign_columns(
        library,
        fat=library.meta["fat"].mask(rows < 50),
        protein=library.meta["protein"].mask(rows % 4 == 0),
    )
    both = calibrate(incomplete, ["protein", "fat"], "pls")
    counts = [(len(target.rows), target.left_out) for target in both.targets.values()]
    assert counts == [(90, 30), (70, 50)]
    columns = ["fat", "fat_low", "fat_high"]
    expected = calibrate(library[50:], "fat", "pls").predict(batch)[columns]
    np.testing.assert_allclose(both.predict(batch)[columns], expected)


@ignore_no_skill
@pytest.mark.parametrize(
    ("options", "seed_count"),
    [({"method": "pls", "select": 20}, 5), ({"method": "local"}, 3), ({"select": 20}, 1)],
)
def test_model_selection_does_not_leak_into_the_error(options, seed_count):
    fits = [calibrate(simulate_noise(40, 100, seed), "y", **options) for seed in range(seed_count)]
    assert np.mean([fit.target().figures["r2"] for fit in fits]) < 0.05


@ignore_no_skill
def test_skill_is_a_significance_test():
    targets = [
        calibrate(
            simulate_noise(40, 3, seed), "y", model=PLSRegressor(1), keep_outliers=True
        ).target()
        for seed in range(40)
    ]
    skill_count = sum(target.has_skill for target in targets)
    assert skill_count <= 2  # 5 %
    assert sum(target.figures["r2"] > 0 for target in targets) > skill_count


def test_lack_of_skill_is_warned_about_once():
    with pytest.warns(UserWarning, match="no better than the mean") as caught:
        calibrate(simulate_noise(40, 30, 0), "y", model=PLSRegressor(10))
    assert len(caught) == 1


def test_row_indices_refer_to_the_rows_as_given(library):
    incomplete = assign_columns(library, fat=library.meta["fat"].mask(np.arange(120) < 10))
    ids = library.X.index
    model = LocalPLSRegressor(20, 3, include=[15], exclude_ids=[ids[20]])
    calibration = calibrate(incomplete, "fat", model=model, cv=HoldOut(np.arange(90, 120)))
    assert calibration.target().validation.index.equals(ids[90:])
    for variant in (calibration, calibration.update(remove=[ids[12]])):
        neighbors = variant.explain(library[20:21]).neighbors["neighbor"].tolist()
        assert neighbors[0] == ids[15]
        assert ids[20] not in neighbors


def test_only_suitable_preprocessing_is_compared(library):
    def list_candidates(spectra):
        scores = calibrate(spectra, "fat", "pls", keep_outliers=True).target().preprocessing_scores
        return ["none"] if scores is None else scores.index.tolist()

    named = library.X.rename(columns=lambda wavelength: f"{wavelength:.0f} band width")
    assert len(list_candidates(library)) == 5
    assert list_candidates(replace(library, X=library.X.iloc[:, ::4])) == ["none", "snv"]
    assert list_candidates(set_spectra(library, 3, 0.5)) == ["none", "savgol:11:2:1"]
    assert list_candidates(Spectra(named, library.meta)) == ["none"]


def test_large_library_is_validated_on_a_subsample(monkeypatch, batch):
    monkeypatch.setattr(folds, "MAX_HELD_OUT_ROWS", 100)
    monkeypatch.setattr(model_selection, "MAX_TUNING_ROWS", 150)
    monkeypatch.setattr(outliers, "_MAX_HELD_OUT_NH_ROWS", 100)
    library = simulate_spectra(600, n_materials=3)
    calibration = calibrate(library, "protein", "local", preprocess="snv")
    assert len(calibration.target().validation) <= 101
    assert len(calibration.target().pipeline[-1].neighbors_.library_) == 600
    assert get_figures(calibration, batch)["coverage"] > 0.85


def test_library_is_a_private_copy(library, batch):
    values = library.X.to_numpy().copy()
    X = pd.DataFrame(values, library.X.index, library.X.columns, copy=False)
    calibration = calibrate(Spectra(X, library.meta), "fat", model=LocalPLSRegressor(30, 4))
    expected = calibration.predict(batch)
    values[:] = 0
    pd.testing.assert_frame_equal(calibration.predict(batch), expected)


def test_ensemble_shares_the_library(library, save_and_load):
    calibration = calibrate(library[:30], "fat", cv=2, random_state=np.random.RandomState(0))
    for variant in (calibration, save_and_load(calibration)):
        assert np.shares_memory(variant.library, variant.target().pipeline[-1].library_)


def test_record_is_immutable(pls_calibration):
    with pytest.raises(TypeError):
        pls_calibration.record["settings"]["level"] = 0.5
    pls_calibration.record["history"].append("entry")
    record = json.loads(json.dumps(pls_calibration.record))
    assert (record["settings"]["level"], record["history"]) == (0.95, [])


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
def test_one_job_starts_no_thread(monkeypatch, library, method):
    started_threads = []
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started_threads.append(thread))
    calibrate(library[:60], "protein", method, n_jobs=1).predict(library, n_jobs=1)
    assert started_threads == []


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
def test_pandas_transform_output_changes_nothing(library, batch, method):
    def fit_and_predict():
        calibration = calibrate(library[:40], "protein", method, preprocess="msc", cv=2)
        calibration.explain(batch[:2])
        return calibration.predict(batch)

    with sklearn.config_context(transform_output="pandas"):
        actual = fit_and_predict()
    assert_tables_equal(actual, fit_and_predict())


def test_progress_names_each_target(library):
    events = []
    with observe_progress(lambda *event: events.append(event)):
        calibrate(library, ["fat", "protein"], "pls")
    assert {("Validating fat", 5, 5), ("Validating protein", 5, 5)} <= set(events)


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
def test_class_codes_need_the_task_option(library, batch, method):
    codes = {"barley": 1, "maize": 2, "wheat": 3}
    coded = assign_columns(library[:60], kind=library.meta["material"][:60].map(codes))
    with pytest.raises(ValueError, match=r"1 to 3.*--task classification.*--task regression"):
        calibrate(coded, "kind", method)
    table = calibrate(coded, "kind", method, task="classification").predict(batch)
    assert list(table)[:4] == ["kind", "kind_p_1", "kind_p_2", "kind_p_3"]
    assert (table["kind"] == batch.meta["material"].map(codes)).mean() > 0.9


def test_task_option_applies_to_the_coded_target(library):
    coded = assign_columns(library, kind=library.meta["material"].factorize()[0])
    mixed = calibrate(coded, ["protein", "kind"], "pls", task="classification")
    assert [target.classes is None for target in mixed.targets.values()] == [True, False]
    for options in ({"task": "regression", "method": "pls"}, {"model": PLSRegressor(5)}):
        assert calibrate(coded, "kind", **options).target().classes is None


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("starch", {}, "no column 'starch'.*protein"),
        ("fat", {"method": "best"}, "method='best'"),
        ("fat", {"task": "ranking"}, "task='ranking'"),
        ("fat", {"level": 95}, "level=95"),
        ("fat", {"cv": 500}, "cv=500.*120 samples"),
        ("fat", {"group": "constant"}, "all in one group"),
        ("fat", {"preprocess": "savgol:101:2:1"}, "101"),
        ("fat", {"model": make_pipeline(StandardScaler(), PLSRegressor())}, "StandardScaler"),
        ("fat", {"model": SNV()}, "SNV predicts nothing"),
        ("fat", {"model": "pls"}, "model='pls'.*use method"),
        ("fat", {"group": np.arange(120) == 0}, "fewer than 2 samples to learn from"),
        ("fat", {"select": "yes"}, "select='yes'"),
        ("fat", {"n_components": 5}, "n_components=5 does not apply to method='auto'"),
        ("fat", {"method": "pls", "n_neighbors": 5}, "needs the method 'local'"),
        ("fat", {"limits": {"T2": 3}}, "limit='T2'"),
        ("fat", {"limits": {"GH": -1}}, "GH=-1"),
        ("fat", {"task": "classification"}, "classes among 120 samples"),
        ("material", {"model": PLSRegressor()}, "holds classes"),
        ("material", {"model": SIMCAClassifier()}, "SIMCAClassifier gives no class probabilities"),
        ("material", {"method": "pcr"}, "holds classes"),
        ("material", {"select": True}, "numeric target"),
        ("constant", {}, "for every sample"),
        ("sparse", {}, "Only 3"),
        ("GH", {}, "two columns 'GH'"),
    ],
)
def test_invalid_option_is_named(library, target, options, message):
    fat = library.meta["fat"]
    spectra = assign_columns(library, constant=1.0, sparse=fat.where(np.arange(120) < 3), GH=fat)
    with pytest.raises(ValueError, match=message):
        calibrate(spectra, target, **options)


@needs_shared
def test_local_method_beats_global_pls_on_tecator():
    train, test = read_task("tecator.csv")
    figures = get_figures(calibrate(train, "fat", "local"), test)
    assert figures["rmsep"] < 0.85  # a manually tuned kNN-LWPLSR; global PLS has 1.8
    assert figures["flagged"] <= 0.05
