"""Local models against the recorded output of Jchemo and resemble."""

import numpy as np
import pandas as pd
import pytest
from peer_cases import convert_jchemo_settings, convert_resemble_dissimilarity, split_case
from shared_data import assert_close, cases

from vicinal import LocalPLSClassifier, LocalPLSRegressor, LocalPLSRegressorCV


def is_comparable(case):
    return "quirk" not in case["name"]


def assert_predictions(actual, expected, y):
    """Local predictions may trade precision up to 1e-4 of the target's SD."""
    assert np.shape(actual) == np.shape(expected)
    assert (np.abs(actual - np.array(expected)) / y.std(axis=0)).max() < 1e-4


def assert_neighborhoods(model, queries, expected):
    neighborhoods = model.neighborhoods(queries[:3])
    assert neighborhoods.indices.tolist() == expected["neighbors"]
    assert_close(neighborhoods.weights, expected["weights"])
    # Jchemo's distances differ from ours by a constant factor.
    distances = np.array(expected["distances"])
    assert_close(
        neighborhoods.distances / neighborhoods.distances.max(), distances / distances.max()
    )


@cases("jchemo", "winvs", where=is_comparable)
def test_weights(case):
    params = case["params"]
    X = np.array(params["distances"], dtype=float)[:, None]
    model = LocalPLSRegressor(
        dissimilarity="euclidean",
        bandwidth=float(params["h"]),
        cutoff=params["criw"],
        squared=params["squared"],
        weight_floor=0,
    )
    neighborhoods = model.fit(X, X[:, 0]).neighborhoods([[0.0]])
    assert_close(
        neighborhoods.weights[0], np.array(case["expected"]["weights"])[neighborhoods.indices[0]]
    )


@cases("jchemo", "lwplsr", where=is_comparable)
def test_lwplsr(case):
    X, y, queries, y_test = split_case(case)
    model = LocalPLSRegressor(
        n_components=case["params"]["nlv"], **convert_jchemo_settings(case["params"])
    )
    path = model.fit(X, y).predict_path(queries)
    assert_neighborhoods(model, queries, case["expected"])
    assert_predictions(path[:25], case["expected"]["predictions"], y)
    rmse = np.sqrt(((path - y_test[:, None]) ** 2).mean(axis=0))
    assert_predictions(rmse, case["expected"]["test_rmse"], y)


@cases("jchemo", "gridscore")
def test_gridscore(case):
    X, y, queries, y_test = split_case(case)
    search = LocalPLSRegressorCV(
        max_components=case["params"]["nlv"],
        cv=[(np.arange(len(X)), len(X) + np.arange(len(queries)))],
        **convert_jchemo_settings(case["params"]),
    ).fit(np.vstack([X, queries]), np.r_[y, y_test])
    expected, best = np.ravel(case["expected"]["rmse"]), case["expected"]["best"]
    np.testing.assert_allclose(pd.DataFrame(search.cv_results_)["rmse"], expected, rtol=1e-3)
    chosen = [search.best_params_[name] for name in ("n_neighbors", "bandwidth", "n_components")]
    assert chosen == [best["k"], best["h"], best["nlv"]]
    assert search.best_score_ == pytest.approx(-best["rmse"], rel=1e-3)


@cases("jchemo", "lwplsravg", "knnr")
def test_averages(case):
    X, y, queries, _ = split_case(case)
    counts = case["params"].get("nlv", [0])
    model = LocalPLSRegressor(
        n_components=max(counts),
        min_components=min(counts),
        average="mean",
        **convert_jchemo_settings(case["params"]),
    )
    assert_predictions(model.fit(X, y).predict(queries[:25]), case["expected"]["predictions"], y)


@cases("jchemo", "lwplsrda", "lwplslda", "lwplsqda")
def test_classifiers(case):
    X, y, queries, _ = split_case(case)
    params, expected = case["params"], case["expected"]
    model = LocalPLSClassifier(
        n_components=params["nlv"],
        discriminant={"rda": "regression"}.get(case["method"][-3:], case["method"][-3:]),
        balance=params["prior"] == "unif",
        pooling=params.get("alpha", 0),
        **convert_jchemo_settings(params),
    ).fit(X, y)
    assert model.classes_.tolist() == expected["classes"]
    assert_neighborhoods(model, queries, expected)
    scores = model.predict_path(queries)[:, expected["components"]]
    assert scores.argmax(axis=2).tolist() == expected["predictions"]
    assert (model.predict(queries) == model.classes_[scores[:, -1].argmax(axis=1)]).all()
    for actual, expected_scores in zip(scores, expected["class_scores"], strict=False):
        if expected_scores is not None and expected_scores[0] is not None:
            # The tolerance is 1e-4 of an indicator's SD.
            np.testing.assert_allclose(actual, expected_scores, atol=4e-5)


def is_supported(case):
    params = case["params"]
    is_unsupported = params["fit"]["model"] == "gpr" or params.get("dissimilarities_as_predictors")
    return not params["pooled"] and not is_unsupported


@cases("resemble", "mbl", where=is_supported)
def test_mbl(case):
    X, y, queries, _ = split_case(case, complete_test=False)
    params, fit, expected = case["params"], case["params"]["fit"], case["expected"]
    model = LocalPLSRegressor(
        params.get("k", params.get("k_max")),
        fit.get("n_components") or fit["max_components"],
        radius=params.get("threshold"),
        min_neighbors=params.get("k_min", 1),
        dissimilarity=convert_resemble_dissimilarity(params),
        bandwidth=None,
        scale=fit["scale"] and "x",
        algorithm="modified" if fit["algorithm"] == "mpls" else "kernel",
        average="weighted" if fit["model"] == "wapls" else None,
        min_components=fit.get("min_components", 1),
        clip=params["clip"],
    ).fit(X, y)
    neighborhoods = model.neighborhoods(queries[:10])
    assert [rows.tolist() for rows in neighborhoods.indices] == expected["neighbors"]
    assert_predictions(model.predict(queries), expected["predictions"], y)
