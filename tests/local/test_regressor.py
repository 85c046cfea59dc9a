"""Invariants of the local regressor."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import textbook
from scipy.signal import savgol_filter
from sklearn.utils.estimator_checks import parametrize_with_checks
from textbook import simulate_arrays

from vicinal import (
    Dissimilarity,
    LocalPLSClassifier,
    LocalPLSClassifierCV,
    LocalPLSRegressor,
    LocalPLSRegressorCV,
)
from vicinal.exceptions import VicinalError
from vicinal.local.plan import EXACT_PRECISION

VARIANTS = [
    {},
    {"scale": True},
    {"algorithm": "modified", "average": "weighted", "min_components": 2, "clip": True},
    {"dissimilarity": "correlation", "bandwidth": None, "average": "mean"},
]
for_each_variant = pytest.mark.parametrize("settings", VARIANTS, ids=str)


def get_expected_failures(estimator):
    """With 10 components the plain models interpolate the check's data, whatever the weights."""
    if repr(estimator) in ("LocalPLSRegressor()", "LocalPLSClassifier()"):
        return {}
    reason = "a repeated row also counts towards n_neighbors and the MAD of the distances"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [
        LocalPLSRegressor(),
        LocalPLSClassifier(),
        LocalPLSClassifier(discriminant="qda"),
        LocalPLSRegressorCV(max_components=3, cv=3),
        LocalPLSClassifierCV(max_components=3, cv=3),
    ],
    expected_failed_checks=get_expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def simulate_large_library(differentiate):
    """Return data that are large enough for float32 to be tried."""
    X, y, queries = simulate_arrays(500, 60, 300)
    if differentiate:
        X, queries = (savgol_filter(part, 7, 2, 1) for part in (X, queries))
    return X, y, queries


@pytest.mark.parametrize("seed", range(12))
def test_paths_equal_nipals_with_deflation(seed):
    generator = np.random.default_rng(seed)
    k, columns, targets = generator.integers(12, 70), generator.integers(8, 50), 1 + seed % 3
    X, queries = generator.normal(size=(90, columns)), generator.normal(size=(4, columns))
    Y, bandwidth, scale = (
        np.sin(X[:, :targets]) * 10.0 ** np.arange(targets),
        0.5 + seed / 3,
        seed % 2 == 1,
    )
    model = LocalPLSRegressor(
        k, 6, dissimilarity="euclidean", bandwidth=bandwidth, scale=scale
    ).fit(X, Y)
    for query, path in zip(queries, model.predict_path(queries), strict=True):
        distances = textbook.compute_distances("euclidean", X, query)
        rows = distances.argsort()[:k]
        expected = textbook.predict_nipals_path(
            X[rows], Y[rows], textbook.compute_weights(distances[rows], bandwidth), query, 6, scale
        )
        np.testing.assert_allclose(path, expected, atol=1e-8 * Y.std())


@pytest.mark.parametrize("differentiate", [False, True])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("components", [6, 25])
def test_float32_error_is_below_tolerance(differentiate, scale, components):
    X, y, queries = simulate_large_library(differentiate)
    model = LocalPLSRegressor(150, components, scale=scale).fit(X, y)
    neighborhoods = model.neighborhoods(queries)
    expected = [
        textbook.predict_nipals_path(X[rows], y[rows], w, query, components, scale)[:, 0]
        for rows, w, query in zip(
            neighborhoods.indices, neighborhoods.weights, queries, strict=True
        )
    ]
    assert np.abs(model.predict_path(queries) - expected).max() < 1e-4 * y.std()


def test_float32_is_used_where_it_is_safe():
    X, y, queries = simulate_large_library(differentiate=True)
    model = LocalPLSRegressor(150, 4).fit(X, y)
    exact = model.predict_with_plan(
        queries, replace(model.build_plan(), precision=EXACT_PRECISION)
    )[:, 0, 0, -1, 0]
    assert (model.predict(queries) != exact).mean() > 0.5


@for_each_variant
def test_a_prediction_depends_on_neither_batch_nor_threads(settings):
    X, y, queries = simulate_large_library(differentiate=True)
    batched = LocalPLSRegressor(150, 5, n_jobs=3, **settings).fit(X, y).predict(queries)
    model = LocalPLSRegressor(150, 5, n_jobs=1, **settings).fit(X, y)
    separate = [model.predict(query[None])[0] for query in queries[::-1]]
    np.testing.assert_allclose(separate[::-1], batched, rtol=0, atol=1e-8 * y.std())


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(200, 300), (40, 20)])
def test_pls_stops_at_the_numerical_rank(shape, scale):
    generator = np.random.default_rng(0)
    scores = generator.normal(size=(shape[0] + 5, 3))
    X, y = 5 + scores @ generator.normal(size=(3, shape[1])), np.sin(scores).sum(axis=1)
    queries = X[:5] + generator.normal(0, 0.01, X[:5].shape)
    path = LocalPLSRegressor(150, 12, scale=scale).fit(X[5:], y[5:]).predict_path(queries)
    assert (path[:, 3:] == path[:, 3:4]).all()
    assert (path[:, 2] != path[:, 3]).all()


def test_six_neighbors_give_five_components():
    X, y, queries = simulate_arrays()
    path = LocalPLSRegressor(6, 9).fit(X, y).predict_path(queries)
    assert (path[:, 5:] == path[:, 5:6]).all()


@for_each_variant
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1), (1, 1e-9), (1e25, 1e9), (1e-30, 1e-30)])
def test_predictions_are_invariant_to_units(settings, x_unit, y_unit):
    X, y, queries = simulate_large_library(differentiate=True)
    model = LocalPLSRegressor(150, 5, **settings)
    expected = model.fit(X, y).predict(queries)
    converted = model.fit(X * x_unit, y * y_unit).predict(queries * x_unit) / y_unit
    np.testing.assert_allclose(converted, expected, atol=1e-5 * y.std())


@pytest.mark.parametrize("settings", VARIANTS[:3], ids=str)
def test_a_constant_column_leaves_predictions_unchanged(settings):
    X, y, queries = simulate_arrays()
    model = LocalPLSRegressor(60, 5, **settings)
    expected = model.fit(X, y).predict(queries)
    model.fit(np.insert(X, 3, 0.1, axis=1), y)
    padded = model.predict(np.insert(queries, 3, 0.1, axis=1))
    np.testing.assert_allclose(padded, expected, atol=1e-8 * y.std())


@for_each_variant
def test_degenerate_neighborhoods_give_predictions(settings):
    X, y, queries = simulate_arrays()

    def predict(k, X, y, queries=queries):
        return LocalPLSRegressor(k, 5, **settings).fit(X, y).predict(queries)

    np.testing.assert_allclose(predict(30, X, np.full(len(X), 0.7)), 0.7)
    np.testing.assert_allclose(predict(30, np.tile(X[0], (30, 1)), y[:30]), y[:30].mean())
    np.testing.assert_allclose(predict(1, X, y, X[:9]), y[:9])
    np.testing.assert_allclose(predict(5, X[:1], y[:1]), y[0])
    np.testing.assert_array_equal(predict(999, X, y), predict(len(X), X, y))
    assert np.isfinite(predict(30, X, y, queries * 1e6)).all()


@pytest.mark.parametrize(
    ("distances", "kept_count"),
    [([1, 1, 1, 1, 2, 90], 5), (2000 + np.r_[np.arange(9.0), 99], 9), ([0, 0, 0, 0, 0, 0], 6)],
    ids=["zero MAD", "exp would underflow", "all at zero"],
)
def test_outliers_get_zero_weight_for_degenerate_distances(distances, kept_count):
    X = np.array(distances, dtype=float)[:, None]
    model = LocalPLSRegressor(dissimilarity="euclidean", bandwidth=0.5, weight_floor=0)
    weights = model.fit(X, X[:, 0]).neighborhoods([[0.0]]).weights[0]
    assert (weights > 0).tolist() == [True] * kept_count + [False] * (len(X) - kept_count)


@pytest.mark.parametrize("model", [LocalPLSRegressor(), LocalPLSRegressorCV([40], 4)], ids=str)
def test_columns_match_by_wavelength_and_rows_by_id(model):
    X, y, queries = simulate_arrays()
    axis, ids = 1100 + 2 * np.arange(40), [f"S{row}" for row in range(len(X))]
    expected = model.fit(X, y).predict(queries)
    model.fit(pd.DataFrame(X, ids, axis), pd.Series(y, ids).iloc[::-1])
    relabeled = pd.DataFrame(queries, columns=[f"{nm}.0" for nm in axis]).iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict(relabeled), expected)
    with pytest.raises(VicinalError, match="another wavelength axis"):
        model.predict(pd.DataFrame(queries, columns=axis + 1))


def test_memory_holds_no_queries_by_library_matrix():
    generator = np.random.default_rng(0)
    X, queries = generator.normal(size=(20_000, 6)), generator.normal(size=(4000, 6))
    model = LocalPLSRegressor(20, 2, n_jobs=2).fit(X, X[:, 0])
    model.predict(queries[:2])
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * len(queries) // 4


def test_an_error_names_the_sample_and_the_wavelength():
    X, y, _ = simulate_arrays()
    frame = pd.DataFrame(X, [f"S{row}" for row in range(len(X))], 1100.0 + np.arange(40))
    frame.iloc[7, 3] = np.nan
    with pytest.raises(VicinalError, match="sample 'S7', wavelength 1103"):
        LocalPLSRegressor().fit(frame, y)


@pytest.mark.parametrize(
    "settings",
    [
        {"bandwidth": 0},
        {"n_neighbors": 0},
        {"n_components": -1},
        {"scale": "y"},
        {"n_jobs": 0},
        {"min_components": 11, "average": "mean"},
        {"radius": -1.0},
        {"algorithm": "nipals"},
    ],
    ids=str,
)
def test_an_invalid_parameter_is_named(settings):
    with pytest.raises(VicinalError, match=f"{next(iter(settings))}="):
        LocalPLSRegressor(**settings).fit(*simulate_arrays()[:2])


def test_fit_copies_its_input():
    X, y, queries = simulate_arrays()
    model = LocalPLSRegressor(dissimilarity=Dissimilarity()).fit(X, y)
    expected = model.predict(queries)
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(model.predict(queries), expected)


@pytest.mark.parametrize(
    "settings",
    [*VARIANTS[:2], {"average": "mean", "min_components": 0}, VARIANTS[2] | {"clip": False}],
    ids=str,
)
@pytest.mark.parametrize("target", ["protein", ["protein", "fat"]], ids=str)
def test_local_coefficients_give_the_prediction(settings, target):
    X, y, queries = simulate_arrays(target=target)
    model = LocalPLSRegressor(50, 5, **settings).fit(X, y)
    coefficients, intercepts = model.local_coefficients(queries)
    reconstructed = np.einsum("i...j,ij->i...", coefficients, queries) + intercepts
    np.testing.assert_allclose(reconstructed, model.predict(queries), rtol=1e-8)
