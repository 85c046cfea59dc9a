"""Sample weights, and scikit-learn's metadata routing."""

import numpy as np
import pytest
import sklearn
import textbook
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

from vicinal import (
    Dissimilarity,
    LocalPLSClassifier,
    LocalPLSClassifierCV,
    LocalPLSRegressor,
    LocalPLSRegressorCV,
)
from vicinal.exceptions import VicinalError
from vicinal.preprocessing import SNV
from vicinal.scoring import HoldOut


def make_weights(count):
    return np.random.default_rng(0).uniform(0.2, 5, count)


def test_sample_weights_multiply_the_distance_weights():
    X, y, queries = textbook.simulate_arrays()
    sample_weight = make_weights(len(X))
    model = LocalPLSRegressor(40, 5, dissimilarity="euclidean").fit(X, y, sample_weight)
    paths = model.predict_path(queries)
    neighborhoods = model.neighborhoods(queries)
    for query, path, actual_weights in zip(queries, paths, neighborhoods.weights, strict=True):
        distances = textbook.compute_distances("euclidean", X, query)
        rows = distances.argsort()[:40]
        weights = textbook.compute_weights(distances[rows], 2) * sample_weight[rows]
        expected = textbook.predict_nipals_path(X[rows], y[rows], weights, query, 5)
        np.testing.assert_allclose(path, expected[:, 0], rtol=1e-8)
        np.testing.assert_allclose(actual_weights, weights / weights.max())


@pytest.mark.parametrize(
    "model",
    [
        LocalPLSRegressor(None, 4, bandwidth=None, scale=True),
        LocalPLSClassifier(None, 4, bandwidth=None, priors="uniform"),
    ],
    ids=str,
)
def test_integer_weights_equal_repeated_rows_when_distances_have_no_effect(model):
    X, y, queries = textbook.simulate_arrays(60)
    y = y > np.median(y) if is_classifier(model) else y
    repeats = np.random.default_rng(0).integers(0, 4, len(X))
    expected = clone(model).fit(X.repeat(repeats, axis=0), y.repeat(repeats)).predict_path(queries)
    np.testing.assert_allclose(model.fit(X, y, repeats).predict_path(queries), expected, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        LocalPLSRegressor(30, 4, clip=True),
        LocalPLSRegressor(30, 4, dissimilarity=Dissimilarity("mahalanobis", projection="pca")),
        LocalPLSClassifier(30, 4, discriminant="lda", balance=True, priors="uniform"),
    ],
    ids=str,
)
def test_a_row_of_weight_zero_is_treated_as_absent(model):
    X, y, queries = textbook.simulate_arrays()
    y = y > np.median(y) if is_classifier(model) else y
    sample_weight = np.r_[np.zeros(30), np.full(len(X) - 30, 7.0)]
    expected = clone(model).fit(X[30:], y[30:]).predict_path(queries)
    actual = model.fit(X, y, sample_weight).predict_path(queries)
    np.testing.assert_allclose(actual, expected, atol=1e-8)


def test_tuning_weights_the_fits_and_the_errors():
    X, y, queries = textbook.simulate_arrays(90)
    weights = make_weights(90)
    weights[[3, 50]] = 0
    search = LocalPLSRegressorCV([30], 4, bandwidth=[2], cv=HoldOut(np.arange(20)))
    search.fit(X, y, sample_weight=weights)
    paths = LocalPLSRegressor(30, 4).fit(X[20:], y[20:], weights[20:]).predict_path(X[:20])
    expected = np.sqrt(np.average((paths - y[:20, None]) ** 2, axis=0, weights=weights[:20]))
    np.testing.assert_allclose(search.cv_results_["rmse"], expected, rtol=1e-6)
    best = LocalPLSRegressor(**search.best_params_).fit(X, y, weights)
    np.testing.assert_allclose(search.predict(queries), best.predict(queries))


@pytest.mark.parametrize("model", [LocalPLSRegressor(), LocalPLSRegressorCV()], ids=str)
@pytest.mark.parametrize("weight", [-1.0, np.nan, 0.0])
def test_invalid_weights_are_refused_by_name(model, weight):
    X, y, _ = textbook.simulate_arrays(30)
    with pytest.raises(VicinalError, match="sample_weight"):
        model.fit(X, y, sample_weight=np.full(30, weight))


@pytest.mark.parametrize("search_class", [LocalPLSRegressorCV, LocalPLSClassifierCV])
def test_groups_are_routed_without_a_request(search_class):
    X, y, _ = textbook.simulate_arrays(60)
    search = search_class([20], 3, cv=3)
    y = y > np.median(y) if is_classifier(search) else y
    groups = np.arange(60) // 20
    pipeline = make_pipeline(SNV(), clone(search))
    with sklearn.config_context(enable_metadata_routing=True):
        actual = pipeline.fit(X, y, groups=groups)[-1].cv_results_["mean_test_score"]
    X = SNV().fit_transform(X)
    np.testing.assert_array_equal(actual, search.fit(X, y, groups).cv_results_["mean_test_score"])
    assert (actual != search.fit(X, y).cv_results_["mean_test_score"]).any()
