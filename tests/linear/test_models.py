"""PLS and PCR against textbook versions, and the rules that every result obeys."""

import numpy as np
import pandas as pd
import pytest
from shared_data import assert_close
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from vicinal import linear
from vicinal.linear import CanonicalCorrelation, PCRegressor, PLSRegressor, RobustPLSRegressor

REGRESSORS = [
    PLSRegressor(4),
    PLSRegressor(4, scale=True),
    PLSRegressor(4, scale="x", algorithm="simpls"),
    PCRegressor(4),
    PCRegressor(4, scale=True),
    RobustPLSRegressor(4),
    RobustPLSRegressor(4, scale=True),
]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 9)) @ rng.normal(size=(9, 9)) + 5
    return X, X @ rng.normal(size=(9, 3)) + rng.normal(size=(40, 3))


@parametrize_with_checks(
    [
        PLSRegressor(),
        PCRegressor(),
        RobustPLSRegressor(),
        CanonicalCorrelation(),
        linear.PLSClassifier(),
        linear.PCADistances(),
        linear.PLSRegressorCV(),
        linear.PCRegressorCV(),
        linear.PLSClassifierCV(),
        linear.RobustPLSRegressorCV(2, cv=2),
    ]
)
@pytest.mark.filterwarnings("ignore::vicinal.linear.NoSkillWarning")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def fit_nipals(X, Y, components):
    X, Y, results = X - X.mean(axis=0), Y - Y.mean(axis=0), []
    for _ in range(components):
        w = np.linalg.svd(X.T @ Y)[0][:, 0]
        t = X @ w
        p, q = X.T @ t / (t @ t), Y.T @ t / (t @ t)
        results.append((w, t, p, q, Y @ q / (q @ q)))
        X, Y = X - np.outer(t, p), Y - np.outer(t, q)
    return [np.column_stack(part) for part in zip(*results, strict=True)]


@pytest.mark.parametrize("targets", [1, 3])
def test_kernel_algorithm_equals_nipals_with_deflation(data, targets):
    X, Y = data[0], data[1][:, :targets]
    model = PLSRegressor(5).fit(X, Y)
    W, T, P, Q, U = fit_nipals(X, Y, 5)
    signs = np.sign((W * model.x_weights_).sum(axis=0))
    names = ["x_weights_", "x_scores_", "x_loadings_", "y_loadings_", "y_scores_"]
    for name, expected in zip(names, [W, T, P, Q, U], strict=True):
        assert_close(getattr(model, name), expected * signs)
    assert_close(model.coef_.T, W @ np.linalg.solve(P.T @ W, Q.T))
    explained = (T**2).sum(axis=0) * (Q**2).sum(axis=0)
    assert_close(model.vip_, np.sqrt(9 * W**2 @ explained / explained.sum()))
    assert_close(model.y_explained_variance_ratio_, explained / (40 * Y.var(axis=0).sum()))


@pytest.mark.parametrize("model", REGRESSORS[:5], ids=repr)
def test_full_rank_is_weighted_least_squares(data, model):
    X, Y = data
    weights = np.arange(40) % 4
    model = clone(model).set_params(n_components=9).fit(X, Y, weights)
    expected = LinearRegression().fit(X, Y, weights)
    assert_close(model.coef_, expected.coef_)
    assert_close(model.intercept_, expected.intercept_)
    assert_close(model.inverse_transform(model.transform(X)), X)
    assert_close(model.x_explained_variance_ratio_.sum(), 1)


def test_pcr_equals_pca_then_least_squares(data):
    expected = make_pipeline(PCA(3), LinearRegression()).fit(*data)
    model = PCRegressor(3).fit(*data)
    assert_close(model.predict(data[0]), expected.predict(data[0]))
    assert_close(model.x_explained_variance_ratio_, expected[0].explained_variance_ratio_)


@pytest.mark.parametrize("model", REGRESSORS[:5], ids=repr)
def test_path_equals_separate_fits(data, model):
    path = clone(model).fit(*data).predict_path(data[0])
    for count in range(5):
        refitted = clone(model).set_params(n_components=count).fit(*data)
        assert_close(path[:, count], refitted.predict(data[0]))


def test_t2_and_q_follow_their_definitions(data):
    X, Y = data
    model = PLSRegressor(3, scale=True).fit(X, Y)
    scores = model.transform(X)
    assert_close(model.hotelling_t2(X), (scores**2 / scores.var(axis=0, ddof=1)).sum(axis=1))
    residuals = (X - model.inverse_transform(scores)) / X.std(axis=0, ddof=1)
    assert_close(model.q_residuals(X), (residuals**2).sum(axis=1))


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
class TestInvariance:
    @pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1), (1, 1e-9), (1e9, 1e9)])
    def test_predictions_are_equivariant_to_units(self, data, model, x_unit, y_unit):
        X, y = data[0], data[1][:, 0]
        scaled = clone(model).fit(X * x_unit, y * y_unit)
        assert_close(scaled.predict(X * x_unit) / y_unit, clone(model).fit(X, y).predict(X))

    def test_constant_column_leaves_predictions_unchanged(self, data, model):
        X, y = data[0], data[1][:, 0]
        padded = np.column_stack([X, np.full(40, 0.1)])
        fitted = clone(model).fit(padded, y)
        assert_close(fitted.predict(padded), clone(model).fit(X, y).predict(X))
        assert abs(fitted.selectivity_ratio_[-1]) < 1e-8

    def test_path_is_constant_beyond_the_rank(self, data, model):
        rng = np.random.default_rng(1)
        X = rng.normal(size=(45, 3)) @ rng.normal(size=(3, 60)) + 100
        fitted = clone(model).set_params(n_components=50).fit(X[:40], data[1][:, 0])
        path = fitted.predict_path(X[40:])
        assert (fitted.n_components_, path.shape) == (3, (5, 51))
        assert_close(path[:, -1], path[:, 3])
        assert_close(path[:, -1], fitted.predict(X[40:]))

    def test_degenerate_library_predicts_the_mean(self, data, model):
        X = data[0]
        assert_close(clone(model).fit(X, np.full(40, 0.3)).predict(X), np.full(40, 0.3))
        identical_rows = np.tile(X[0], (3, 1))
        assert_close(clone(model).fit(identical_rows, [1.0, 2.0, 3.0]).predict(X), np.full(40, 2.0))

    def test_columns_are_matched_by_wavelength(self, data, model):
        X = pd.DataFrame(data[0], columns=np.arange(1100, 1109))
        fitted = clone(model).fit(X, data[1][:, 0])
        assert_close(fitted.predict(X.iloc[:, ::-1].rename(columns=str)), fitted.predict(X))

    def test_model_does_not_share_memory_with_its_input(self, data, model):
        X, y = data[0], data[1][:, 0].copy()
        fitted, queries = clone(model).fit(X, y), X.copy()
        original = fitted.predict_path(queries), fitted.y_scores_
        X[:], y[:] = 0, 0
        assert_close(fitted.predict_path(queries), original[0])
        assert_close(fitted.y_scores_, original[1])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PLSRegressor(-1), "n_components=-1"),
        (PLSRegressor(scale="y"), "scale='y'"),
        (PLSRegressor(algorithm="svd"), "algorithm='svd'"),
        (RobustPLSRegressor(), "3 targets"),
    ],
)
def test_invalid_parameter_is_rejected(data, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)


def test_negative_weight_is_rejected(data):
    with pytest.raises(ValueError, match="-1 for row 39"):
        PLSRegressor().fit(*data, sample_weight=[1] * 39 + [-1])


def test_canonical_correlation_of_one_target_is_the_multiple_correlation(data):
    X, y = data[0], data[1][:, 0]
    model = CanonicalCorrelation().fit(X, y)
    assert_close(model.correlations_**2, [LinearRegression().fit(X, y).score(X, y)])
    assert_close(model.transform(X).T @ model.transform_targets(y), [model.correlations_])


def test_canonical_correlation_rejects_too_few_samples(data):
    with pytest.raises(ValueError, match="only 12 samples"):
        CanonicalCorrelation().fit(data[0][:12], data[1][:12])
