"""The cross-validated estimators against explicit loops over the folds."""

import numpy as np
import pandas as pd
import pytest
from shared_data import assert_close
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vicinal.linear import (
    NoSkillWarning,
    PCRegressorCV,
    PLSClassifier,
    PLSClassifierCV,
    PLSRegressor,
    PLSRegressorCV,
    RobustPLSRegressorCV,
)
from vicinal.linear.skill import suppress_skill_warnings
from vicinal.scoring import COMPONENT_RULES, HoldOut


def make_library(row_count=30, column_count=8, seed=0):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(row_count, 3))
    X = (
        factors @ rng.normal(size=(3, column_count))
        + 0.1 * rng.normal(size=(row_count, column_count))
        + 2
    )
    return X, factors @ [[1, 30], [2, 0], [1, -20]] + 0.2 * rng.normal(size=(row_count, 2))


@pytest.mark.parametrize("column_count", [8, 200])
@pytest.mark.parametrize("cv", [KFold(2), KFold(7), LeaveOneOut()], ids=repr)
@pytest.mark.parametrize(
    "model",
    [
        PLSRegressorCV(4),
        PLSRegressorCV(4, scale=True),
        PLSRegressorCV(4, algorithm="simpls"),
        PLSRegressorCV(4, algorithm="modified"),
        PCRegressorCV(4),
        PCRegressorCV(4, scale=True),
    ],
    ids=repr,
)
def test_curves_equal_refitting_in_every_fold(model, cv, column_count):
    X, Y = make_library(column_count=column_count)
    model = clone(model).set_params(cv=cv).fit(X, Y)
    for count in (0, 2, 4, model.n_components_):
        refitted = clone(model.best_estimator_).set_params(n_components=count)
        held_out = cross_val_predict(refitted, X, Y, cv=cv)
        assert_close(model.press_[count], ((held_out - Y) ** 2).sum(axis=0))
        assert_close(model.mean_rmsecv_[count], np.sqrt(np.mean((held_out - Y) ** 2)))
        fitted = refitted.fit(X, Y).predict(X)
        assert_close(model.rmsec_[count], np.sqrt(np.mean((fitted - Y) ** 2, axis=0)))
    assert_close(model.cv_predictions_, held_out)
    assert_close(model.predict(X), fitted)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("column_count", [8, 200])
def test_robust_pls_is_refitted_for_every_count(column_count):
    X, Y = make_library(column_count=column_count)
    model = RobustPLSRegressorCV(3, cv=KFold(3)).fit(X, Y[:, 0])
    for count in range(4):
        refitted = clone(model.best_estimator_).set_params(n_components=count)
        errors = cross_val_predict(refitted, X, Y[:, 0], cv=KFold(3)) - Y[:, 0]
        assert_close(model.press_[count], errors @ errors)


@pytest.mark.parametrize("estimator_type", [PLSRegressorCV, PCRegressorCV])
@pytest.mark.parametrize("level", [0, 1e3, 1e7])
def test_wide_spectra_of_low_rank_stop_at_that_rank(estimator_type, level):
    rng = np.random.default_rng(2)
    factors = rng.normal(size=(25, 3))
    X = factors @ rng.normal(size=(3, 300)) + level
    model = estimator_type(12, cv="loo").fit(X, factors[:, 0] + 0.3 * rng.normal(size=25))
    assert_close(model.rmsecv_[3:], np.full(10, model.rmsecv_[3]))


def test_hold_out_errors_equal_a_separate_fit():
    X, Y = make_library()
    model = PLSRegressorCV(3, cv=HoldOut(np.arange(8))).fit(X, Y[:, 0])
    errors = PLSRegressor(3).fit(X[8:], Y[8:, 0]).predict_path(X[:8]) - Y[:8, :1]
    assert_close(model.rmsecv_, np.sqrt(np.mean(errors**2, axis=0)))
    assert np.isnan(model.cv_predictions_[8:]).all()


@pytest.mark.parametrize("rule", COMPONENT_RULES)
def test_every_rule_recovers_the_factor_count(rule):
    X, Y = make_library(120, 20)
    assert PLSRegressorCV(8, component_rule=rule).fit(X, Y[:, 0]).n_components_ in (2, 3)


@pytest.mark.parametrize("estimator_type", [PLSRegressorCV, PCRegressorCV])
def test_uncorrelated_target_warns_and_predicts_the_mean(estimator_type):
    X, _ = make_library()
    y = np.random.default_rng(5).normal(size=30)
    design = np.column_stack([np.ones(30), X])
    y -= design @ np.linalg.lstsq(design, y)[0]
    with pytest.warns(NoSkillWarning, match="beats the mean"):
        model = estimator_type(3, cv=5).fit(X, y)
    assert (model.beats_mean_, model.n_components_) == (False, 0)
    assert np.ptp(model.predict(X)) == 0


@pytest.mark.parametrize("estimator_type", [PLSRegressorCV, RobustPLSRegressorCV, PLSClassifierCV])
def test_constant_target_warns(estimator_type):
    X, _ = make_library()
    with pytest.warns(NoSkillWarning):
        assert_close(estimator_type(3).fit(X, np.full(30, 7)).predict(X), np.full(30, 7))


def test_press_is_independent_of_n_jobs():
    X, Y = make_library(200, 150)
    single_threaded, multithreaded = (
        PLSRegressorCV(cv="loo", n_jobs=n_jobs).fit(X, Y) for n_jobs in (1, 2)
    )
    assert np.array_equal(single_threaded.press_, multithreaded.press_)


def test_final_model_matches_columns_by_wavelength():
    X, Y = make_library()
    X = pd.DataFrame(X, columns=[f"{1100 + 2 * j}" for j in range(8)])
    model = PLSRegressorCV().fit(X, Y)
    assert_close(model.predict(X.iloc[:, ::-1]), model.predict(X))
    assert len(pd.DataFrame(model.cv_results_)) == 9


def test_classifier_error_rates_equal_refitting():
    X, Y = make_library(60)
    labels = np.array(["low", "mid", "top"])[np.digitize(Y[:, 0], [-1, 1])]
    model = PLSClassifierCV(4, cv=KFold(6)).fit(X, labels)
    for count in range(1, 5):
        is_wrong = cross_val_predict(PLSClassifier(count), X, labels, cv=KFold(6)) != labels
        assert model.cv_error_rate_[count] == is_wrong.mean()
    assert model.n_components_ == model.cv_error_rate_.argmin()
    refitted = PLSClassifier(model.n_components_).fit(X, labels)
    assert (model.predict(X) == refitted.predict(X)).all()
    assert_close(
        refitted.training_error_rate_, model.training_error_rate_[: model.n_components_ + 1]
    )


@pytest.mark.parametrize("replicate_count", [1, 3])
def test_noise_target_rarely_passes_the_skill_test(replicate_count):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), replicate_count)
    X = make_library(40, 20)[0][groups] + 0.01 * rng.normal(size=(len(groups), 20))
    with suppress_skill_warnings():
        models = [PLSRegressorCV(8).fit(X, rng.normal(size=40)[groups], groups) for _ in range(200)]
    assert np.mean([model.n_components_ > 0 for model in models]) > 0.12
    # The binomial SD of a 5 % rate over 200 runs is 1.5 points.
    assert np.mean([model.beats_mean_ for model in models]) < 0.08


@pytest.mark.parametrize(
    "estimator_type", [PLSRegressorCV, PCRegressorCV, RobustPLSRegressorCV, PLSClassifierCV]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_default_cv_is_leave_one_out_on_eight_samples(estimator_type):
    X, Y = make_library(8)
    y = Y[:, 0] > np.median(Y[:, 0]) if estimator_type is PLSClassifierCV else Y[:, 0]
    with suppress_skill_warnings():
        model = estimator_type().fit(X, y)
        assert_close(model.press_, estimator_type(cv="loo").fit(X, y).press_)


@pytest.mark.parametrize(
    "model", [PLSRegressorCV(4), PLSRegressorCV(4, scale=True), PCRegressorCV(4)], ids=repr
)
def test_integer_sample_weight_equals_repeated_rows(model):
    X, Y = make_library()
    weights = np.arange(30) % 4
    fold_labels = np.arange(30) % 3
    rows = np.repeat(np.arange(30), weights)
    weighted = clone(model).set_params(cv=fold_labels).fit(X, Y, sample_weight=weights)
    repeated = clone(model).set_params(cv=fold_labels[rows]).fit(X[rows], Y[rows])
    assert_close(weighted.rmsecv_, repeated.rmsecv_)
    assert_close(weighted.rmsec_, repeated.rmsec_)
    assert_close(weighted.predict(X), repeated.predict(X))


def test_groups_are_routed_without_a_request():
    X, Y = make_library()
    groups = np.arange(30) // 2
    pipeline = make_pipeline(StandardScaler(), PLSRegressorCV(4))
    with config_context(enable_metadata_routing=True):
        pipeline.fit(X, Y, groups=groups)
    expected = PLSRegressorCV(4).fit(pipeline[0].transform(X), Y, groups)
    assert_close(pipeline[-1].press_, expected.press_)


def test_target_names_come_from_y():
    X, Y = make_library()
    targets = pd.DataFrame(Y, columns=["fat", "water"])
    assert PLSRegressorCV(3).fit(X, targets).target_names_ == ["fat", "water"]
    assert PLSRegressor().fit(X, targets["fat"]).target_names_ == ["fat"]
    assert PLSRegressor().fit(X, pd.DataFrame(Y)).target_names_ is None
