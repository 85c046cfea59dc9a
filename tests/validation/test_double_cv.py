import joblib
import numpy as np
import pandas as pd
import pytest
from recorded_cases import load_recorded_case
from shared_data import assert_close, cases
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vicinal._core.progress import observe_progress
from vicinal._core.threads import limit_threads, resolve_thread_count
from vicinal.linear import PLSClassifier, PLSClassifierCV, PLSRegressor, PLSRegressorCV
from vicinal.validation import (
    HoldOut,
    RandomFolds,
    double_cv,
    fit_with_groups,
    predict_out_of_fold,
    repeated_double_cv,
)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(48, 12))
    return X, X[:, :3].sum(axis=1) + 0.3 * rng.normal(size=48)


class RecordedInnerFolds:
    """Finds the outer fold from the targets that it receives."""

    def __init__(self, y, fold_of_row_by_outer_fold):
        self.y, self.recorded = y, np.array(fold_of_row_by_outer_fold)

    def split(self, X, y, groups=None):
        (folds,) = (f[f >= 0] for f in self.recorded if np.array_equal(self.y[f >= 0], y))
        return PredefinedSplit(folds).split()


def build_inner_pls(params, cv):
    rule = {"component_rule": "standard_error", "se_factor": params["se_factor"]}
    return PLSRegressorCV(params["max_ncomp"], cv=cv, algorithm="simpls", **rule)


@cases("pls", "double_cv")
def test_double_cv_matches_r(case):
    params, expected = case["params"], case["expected"]
    X, y, _, _ = load_recorded_case(case)
    model = build_inner_pls(params, RecordedInnerFolds(y, params["inner_fold_by_outer_fold_row"]))
    result = double_cv(model, X, y, cv=PredefinedSplit(params["outer_fold_of_row"]))
    assert result.n_components.tolist() == expected["ncomp_by_outer_fold"]
    assert result.final_components == expected["ncomp_final"]
    assert_close(result.predictions[0], expected["predictions"], 1e-7)
    assert_close(result.sep, expected["sep"], 1e-7)
    assert_close(result.rmsep**2, expected["msep"], 1e-7)
    assert_close(result.sep_by_components[1:], expected["sep_by_ncomp"], 1e-7)


@cases("pls", "repeated_double_cv")
def test_repeated_double_cv_matches_r_statistically(case):
    params, expected = case["params"], case["expected"]
    X, y, _, _ = load_recorded_case(case)
    runs = [
        repeated_double_cv(
            build_inner_pls(params, RandomFolds(7, random_state=seed)), X, y, random_state=seed
        )
        for seed in range(12)
    ]
    assert abs(np.mean([run.sep for run in runs]) - expected["sep_mean"]) < 0.6
    low, high = expected["ncomp_final_range"]
    assert low <= np.median([run.final_components for run in runs]) <= high


def test_pls_equals_a_nested_grid_search(data):
    X, y = data
    search = GridSearchCV(
        PLSRegressor(), {"n_components": range(7)}, cv=KFold(4), scoring="neg_mean_squared_error"
    )
    optimized = double_cv(PLSRegressorCV(6, cv=KFold(4)), X, y, cv=KFold(4))
    assert_close(optimized.predictions[0], cross_val_predict(search, X, y, cv=KFold(4)))
    assert (
        optimized.n_components.tolist()
        == double_cv(search, X, y, cv=KFold(4)).n_components.tolist()
    )


def test_row_space_projection_leaves_predictions_unchanged():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(40, 90)) + 50, rng.normal(size=40)
    X[1], y = X[0], y + 3 * X[:, :30].mean(axis=1)
    X = pd.DataFrame(X, index=[f"s{min(row, 37)}" for row in range(40)])
    model = PLSRegressorCV(5, cv=4)
    optimized, reference = double_cv(model, X, y), double_cv(make_pipeline(model), X, y)
    assert_close(optimized.paths - y.mean(), reference.paths - y.mean())
    assert optimized.n_components.tolist() == reference.n_components.tolist()


def test_repeats_are_arranged_by_row(data):
    X, y = data
    model = make_pipeline(StandardScaler(), PLSRegressorCV(5, cv=3))
    result = repeated_double_cv(model, X, y, n_repeats=3, final="median")
    for repeat in range(3):
        folds = result.folds[4 * repeat : 4 * repeat + 4]
        assert_close(result.predictions[repeat], cross_val_predict(model, X, y, cv=folds))
    assert_close(result.sep, result.errors.std(ddof=1))
    assert_close(result.sep_spread, result.errors.std(axis=1, ddof=1).std(ddof=1))
    assert result.sep_by_repeat_and_components.shape == (3, 6)
    assert result.component_counts.sum() == 12
    assert result.final_components == sorted(result.n_components)[5]


def test_several_targets_get_a_figure_each(data):
    X, y = data
    result = double_cv(PLSRegressorCV(4, cv=3), X, np.column_stack([y, -2 * y]))
    assert result.sep[1] == pytest.approx(2 * result.sep[0])
    assert result.sep_by_components.shape == (5, 2)


def test_a_test_set_scores_only_its_rows(data):
    X, y = data
    result = double_cv(Ridge(), X, y, cv=HoldOut(np.arange(10)))
    errors = Ridge().fit(X[10:], y[10:]).predict(X[:10]) - y[:10]
    assert_close(result.rmsep, np.sqrt(np.mean(errors**2)))
    assert result.final_components is None


def test_a_classifier_gets_an_error_rate(data):
    X, y = data
    labels = np.where(y > 0, "high", "low")
    model = PLSClassifierCV(4, cv=3)
    is_wrong = cross_val_predict(model, X, labels, cv=KFold(4)) != labels
    assert double_cv(model, X, labels, cv=KFold(4)).error_rate == is_wrong.mean()


class GroupCounter(RegressorMixin, BaseEstimator):
    """Predicts the number of groups that it was given."""

    def fit(self, X, y, groups=None):
        self.count_ = 0 if groups is None else len(set(groups))
        return self

    def predict(self, X):
        return np.full(len(X), float(self.count_))


class ThreadLimitReporter(RegressorMixin, BaseEstimator):
    """Predicts the number of threads that it may use."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), resolve_thread_count())


def test_groups_reach_a_step_inside_nested_pipelines(data):
    model = make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), GroupCounter()))
    result = double_cv(model, *data, groups=np.arange(48) // 4)
    assert (result.predictions == 9).all()


def test_repeated_ids_become_groups_after_a_step_that_drops_ids(data):
    X, y = data
    X = pd.DataFrame(X, index=[f"s{row // 2}" for row in range(48)])
    assert fit_with_groups(make_pipeline(StandardScaler(), GroupCounter()), X, y)[-1].count_ == 24


def test_grid_search_with_a_fold_count_keeps_groups_together(data):
    groups = np.arange(48) % 8
    search = fit_with_groups(GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=3), *data, groups)
    assert len(search.cv) == 3
    assert not any(set(groups[train]) & set(groups[test]) for train, test in search.cv)


@pytest.fixture
def noise_replicates():
    """Three scans of each of 30 samples, whose target is unrelated to the spectra."""
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(30), 3)
    X = rng.normal(size=(30, 80))[groups] + 0.01 * rng.normal(size=(90, 80))
    return X, rng.normal(size=30)[groups], groups


def test_unlabelled_replicates_are_detected_and_give_no_false_skill(noise_replicates):
    X, y, groups = noise_replicates
    model = PLSRegressorCV(10, cv=5)
    assert double_cv(model, X, y, detect_dependence=False).r2 > 0.9
    grouped = double_cv(model, X, y, groups=groups, detect_dependence=False)
    assert grouped.r2 < 0.2
    detected = double_cv(model, X, y)
    assert detected.dependence.sample_count == 30
    assert_close(detected.predictions, grouped.predictions)
    assert_close(predict_out_of_fold(model, X, y, cv=4), grouped.predictions[0])
    assert repeated_double_cv(model, X, y, n_repeats=2).r2 < 0.2


def test_detected_replicates_do_not_override_explicit_splitters(noise_replicates):
    X, y, _ = noise_replicates
    shuffled = KFold(4, shuffle=True, random_state=0)
    assert double_cv(PLSRegressorCV(10, cv=5), X, y, cv=shuffled).dependence is None
    assert double_cv(PLSRegressorCV(10, cv=shuffled), X, y).r2 < 0.2


def test_default_fold_counts_adapt_to_three_samples(data):
    X, y = data[0][:3], data[1][:3]
    expected = cross_val_predict(Ridge(), X, y, cv=KFold(3))
    assert_close(predict_out_of_fold(Ridge(), X, y), expected)
    assert_close(double_cv(Ridge(), X, y).predictions[0], expected)


def test_pandas_output_leaves_results_unchanged(data):
    model = make_pipeline(StandardScaler(), PLSRegressorCV(4, cv=3))
    expected = double_cv(model, *data).paths
    with config_context(transform_output="pandas"):
        assert_close(double_cv(model, *data).paths, expected)


@pytest.mark.parametrize(("n_jobs", "thread_limit"), [(None, 4), (1, 4), (2, 2), (8, 1)])
def test_concurrent_folds_divide_the_thread_limit(data, n_jobs, thread_limit):
    with limit_threads(4):
        limits = predict_out_of_fold(ThreadLimitReporter(), *data, n_jobs=n_jobs)
    assert (limits == thread_limit).all()


def test_targets_and_groups_are_matched_by_id(data):
    ids = [f"s{row}" for row in range(48)]
    X, y = pd.DataFrame(data[0], index=ids), pd.Series(data[1], index=ids)
    groups = pd.Series(np.arange(48) // 3, index=ids)
    expected = predict_out_of_fold(PLSRegressor(), X, y, groups=groups)
    assert_close(predict_out_of_fold(PLSRegressor(), X, y[::-1], groups=groups[::-1]), expected)


def test_a_class_absent_from_training_has_probability_zero(data):
    X, y = data
    labels = np.where(y > 0, "b", "c")
    labels[0] = "a"
    probabilities = predict_out_of_fold(PLSClassifier(), X, labels, method="predict_proba")
    assert probabilities[0, 0] == 0
    assert_close(probabilities.sum(axis=1), np.ones(48))


def test_error_names_the_row_of_the_whole_table(data):
    X, y = data
    with pytest.raises(ValueError, match="more than once"):
        predict_out_of_fold(Ridge(), X, y, cv=RandomFolds(2, 2))
    y[40] = np.nan
    with pytest.raises(ValueError, match="row 40"):
        double_cv(Ridge(), X, y)


def test_progress_counts_outer_folds(data):
    events = []
    with observe_progress(
        lambda label, completed_count, total_count: events.append((completed_count, total_count))
    ):
        double_cv(PLSRegressorCV(3, cv=3), *data)
    assert events == [(completed_count, 4) for completed_count in range(5)]


def test_predictions_are_independent_of_n_jobs(data):
    model = PLSRegressorCV(4, cv=3)
    expected = double_cv(model, *data).predictions
    assert_close(double_cv(model, *data, n_jobs=2).predictions, expected)


def test_outer_folds_run_on_dask(data):
    distributed = pytest.importorskip("distributed")
    model = PLSRegressorCV(4, cv=3)
    expected = double_cv(model, *data).predictions
    client = distributed.Client(processes=False, threads_per_worker=2, dashboard_address=None)
    with client, distributed.get_task_stream() as stream, joblib.parallel_config(backend="dask"):
        result = double_cv(model, *data)
    assert stream.data
    assert_close(result.predictions, expected)
