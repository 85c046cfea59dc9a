"""Outlier rates, robust fits and class probabilities, evaluated on new rows."""

import numpy as np
import pytest
from scipy.optimize import minimize
from shared_data import assert_close
from sklearn.exceptions import ConvergenceWarning

from vicinal.linear import (
    PCADistances,
    PLSClassifier,
    PLSClassifierCV,
    PLSRegressor,
    RobustPLSRegressor,
    RobustPLSRegressorCV,
)
from vicinal.linear.medians import compute_spatial_median


def simulate_mixtures(rng, row_count, column_count=60):
    bands = np.random.default_rng(0).normal(size=(3, column_count))
    concentrations = rng.normal(size=(row_count, 3))
    return concentrations @ bands + 0.1 * rng.normal(
        size=(row_count, column_count)
    ), concentrations @ [1, 2, 3]


@pytest.mark.parametrize(("row_count", "share"), [(30, 0.01), (30, 0.1), (200, 0.01), (200, 0.05)])
def test_false_positive_rate_matches_share(row_count, share):
    rng = np.random.default_rng(1)
    queries = simulate_mixtures(rng, 2000)[0]
    flag_rates = [
        np.mean(
            PCADistances(3, share=share).fit(simulate_mixtures(rng, row_count)[0]).predict(queries)
            == -1
        )
        for _ in range(40)
    ]
    # The folds' models have a tenth fewer rows, so the limits are slightly conservative.
    assert 0.5 * share < np.mean(flag_rates) < 1.3 * share


@pytest.mark.parametrize("cutoff", ["share", "mad"])
def test_each_distance_flags_its_outlier_type(cutoff):
    X = simulate_mixtures(np.random.default_rng(1), 100)[0]
    model = PCADistances(3, cutoff=cutoff).fit(X)
    extreme = model.mean_ + 10 * model.score_sd_[0] * model.components_[0]
    off_subspace = model.mean_ + 3 * np.eye(60)[0]
    assert model.outside([extreme, off_subspace]).tolist() == [[True, False], [False, True]]
    assert model.distances([extreme])[0, 0] == pytest.approx(10)


@pytest.mark.parametrize("cutoff", ["share", "mad"])
def test_full_rank_model_flags_no_orthogonal_distance(cutoff):
    X = np.random.default_rng(1).normal(size=(400, 3))
    assert not PCADistances(5, cutoff=cutoff).fit(X[:50]).outside(X)[:, 1].any()


def test_robust_pls_ignores_wrong_reference_values():
    X, y = simulate_mixtures(np.random.default_rng(2), 160)
    corrupted = y[:80] + 40 * (np.arange(80) < 8)
    robust = RobustPLSRegressorCV(5, cv=4).fit(X[:80], corrupted)
    assert robust.score(X[80:], y[80:]) > 0.98 > PLSRegressor(3).fit(X[:80], corrupted).score(X, y)
    assert set(np.argsort(robust.best_estimator_.case_weights_)[:8]) == set(range(8))


def test_robust_pls_does_not_depend_on_the_order_of_the_rows():
    X, y = simulate_mixtures(np.random.default_rng(2), 41)
    model = RobustPLSRegressor(3)
    assert_close(model.fit(X, y).coef_, model.fit(X[::-1], y[::-1]).coef_)


def test_robust_pls_fits_mostly_equal_targets():
    X, y = simulate_mixtures(np.random.default_rng(2), 60)
    model = RobustPLSRegressor(3).fit(X, np.maximum(y - 1, 0))
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.9


def test_robust_pls_warns_at_max_iter():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        RobustPLSRegressor(max_iter=1).fit(*simulate_mixtures(np.random.default_rng(2), 30))


def test_spatial_median_minimises_the_sum_of_distances():
    points = np.random.default_rng(3).exponential(size=(31, 3))
    optimum = minimize(lambda m: np.linalg.norm(points - m, axis=1).sum(), points.mean(axis=0))
    assert_close(compute_spatial_median(points), optimum.x, 1e-4)


@pytest.mark.parametrize("model", [PLSClassifier(3), PLSClassifierCV(6)], ids=repr)
def test_mean_confidence_matches_accuracy(model):
    rng = np.random.default_rng(4)
    codes = rng.integers(3, size=4400)
    X = rng.normal(size=(4400, 40)) + 1.5 * np.eye(3, 40)[codes]
    labels = np.array(["oat", "pea", "rye"])[codes]
    probabilities = model.fit(X[:400], labels[:400]).predict_proba(X[400:])
    assert_close(probabilities.sum(axis=1), np.ones(4000))
    assert probabilities.max(axis=1).mean() == pytest.approx(
        model.score(X[400:], labels[400:]), abs=0.05
    )


def test_overfitted_classifier_is_not_overconfident():
    rng = np.random.default_rng(5)
    X, labels = rng.normal(size=(160, 300)), np.arange(160) % 2
    model = PLSClassifier(10).fit(X[:60], labels[:60])
    assert model.training_error_rate_[-1] == 0
    assert model.predict_proba(X[60:]).max(axis=1).mean() < 0.6
