"""The dual (Gram matrix) and primal forms of local PLS, against each other and the textbook."""

from dataclasses import replace

import numpy as np
import pytest
import textbook

from vicinal import LocalPLSRegressorCV, SpectralNeighbors
from vicinal._kernels.pls import PLSSettings
from vicinal.local import cross_validation
from vicinal.local.coefficients import fit_coefficient_paths
from vicinal.local.driver import TrainingData, build_search_source, fit_local_models
from vicinal.local.gram import GramSolver, compute_gram_matrix, is_gram_worthwhile
from vicinal.local.plan import EXACT_PRECISION, FOR_TUNING, LocalFitPlan
from vicinal.neighbors.search import NeighborhoodSize

QUERY_COUNT = 4


def make_plan(sizes, bandwidths, component_count):
    sizes = [NeighborhoodSize(size, None, 1) for size in sizes]
    return LocalFitPlan(sizes, bandwidths, component_count, precision=FOR_TUNING)


def predict_first_rows(X, Y, plan, *, use_gram):
    """Return the paths of the first rows, from the other rows."""
    query_rows, library_rows = np.split(np.arange(len(X)), [QUERY_COUNT])
    search = SpectralNeighbors().fit(X[library_rows])
    return fit_local_models(
        TrainingData(X[library_rows], Y[library_rows]),
        X[query_rows],
        build_search_source(search, X[query_rows], plan),
        plan if use_gram else replace(plan, precision=EXACT_PRECISION),
        lambda fits: fits.outputs.paths,
        compute_gram_matrix(X).select_rows(library_rows, query_rows) if use_gram else None,
    )


def predict_textbook_path(X, Y, query, size, bandwidth, component_count, center=None):
    distances = textbook.compute_distances("euclidean", X, query if center is None else center)
    rows = distances.argsort()[:size]
    weights = textbook.compute_weights(distances[rows], bandwidth)
    return textbook.predict_nipals_path(X[rows], Y[rows], weights, query, component_count)


@pytest.fixture
def dual_results(monkeypatch):
    """Records, for each fit, whether the dual form gave the result."""
    results = []
    fit_selected = GramSolver.fit_selected

    def record_results(solver, fits, is_selected):
        is_fitted = fit_selected(solver, fits, is_selected)
        results.extend(is_fitted.ravel())
        return is_fitted

    monkeypatch.setattr(GramSolver, "fit_selected", record_results)
    return results


@pytest.mark.parametrize("bandwidth_count", range(1, 8))
@pytest.mark.parametrize("targets", ["one", "three", "classes"])
def test_both_forms_equal_nipals(bandwidth_count, targets, dual_results):
    X, Y, _ = textbook.simulate_arrays(100, 0, 300, bandwidth_count, ["protein", "fat"])
    Y = {
        "one": Y[:, :1],
        "three": np.column_stack([Y, np.sin(Y[:, 0])]),
        "classes": np.eye(30)[Y[:, 0].argsort().argsort() * 30 // len(Y)],
    }[targets]
    sizes = (15, 40, 71)
    bandwidths = np.linspace(1, 5, bandwidth_count)
    plan = make_plan(sizes, bandwidths, 9)
    dual = predict_first_rows(X, Y, plan, use_gram=True)
    primal = predict_first_rows(X, Y, plan, use_gram=False)
    assert dual_results == [True] * QUERY_COUNT * len(sizes)
    for query, size, lane in np.ndindex(dual.shape[:3]):
        expected = predict_textbook_path(
            X[QUERY_COUNT:], Y[QUERY_COUNT:], X[query], sizes[size], bandwidths[lane], 9
        )
        # The Gram matrix squares the condition number of these raw spectra.
        np.testing.assert_allclose(dual[query, size, lane], expected, rtol=0, atol=1e-5 * Y.std())
        np.testing.assert_allclose(primal[query, size, lane], expected, rtol=0, atol=1e-8 * Y.std())


def test_several_targets_stay_accurate_while_their_covariance_falls_by_many_orders(dual_results):
    generator = np.random.default_rng(0)
    factors = generator.normal(size=(64, 20))
    X = factors * np.logspace(0, -4, 20) @ generator.normal(size=(20, 300))
    Y = factors * np.logspace(0, -4, 20) @ generator.normal(size=(20, 3))
    plan = make_plan([50], [2.0, None], 19)
    actual = predict_first_rows(X, Y, plan, use_gram=True)
    assert dual_results == [True] * QUERY_COUNT
    expected = predict_first_rows(X, Y, plan, use_gram=False)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-8 * Y.std())


@pytest.mark.parametrize("defect", ["rank 3", "duplicates", "identical", "offset", "outlier"])
def test_an_ill_conditioned_gram_matrix_falls_back_to_the_spectra(defect, dual_results):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(60, 200))
    if defect == "rank 3":
        X = X[:, :3] @ X[:3]
    elif defect == "duplicates":
        X[QUERY_COUNT:] = X[QUERY_COUNT : QUERY_COUNT + 7].repeat(8, axis=0)
    elif defect == "identical":
        X[:] = X[0]
    else:
        X[30 if defect == "offset" else -1 :] += 1e9
    Y = generator.normal(size=(60, 1))
    plan = make_plan([20], [2.0, None], 8)
    actual = predict_first_rows(X, Y, plan, use_gram=True)
    assert dual_results == [False] * QUERY_COUNT
    np.testing.assert_array_equal(actual, predict_first_rows(X, Y, plan, use_gram=False))


@pytest.mark.parametrize("size", [1, 2, 6])
@pytest.mark.parametrize("is_constant", [False, True])
def test_the_dual_form_stops_at_the_rank_of_a_small_neighborhood(size, is_constant, dual_results):
    X, y, _ = textbook.simulate_arrays(40, 0, 200)
    Y = np.full((40, 1), 0.7) if is_constant else y[:, None]
    plan = make_plan([size], [2.0], 9)
    actual = predict_first_rows(X, Y, plan, use_gram=True)
    assert dual_results == [True] * QUERY_COUNT
    np.testing.assert_allclose(actual, predict_first_rows(X, Y, plan, use_gram=False), rtol=1e-7)


def test_the_cost_model_rejects_the_gram_matrix_where_it_is_slower_or_invalid():
    X = np.broadcast_to(0.0, (2000, 700))
    plan = make_plan([50, 200], [1.0, 2.0, 4.0], 20)
    assert is_gram_worthwhile(X, 1, plan, 2000)
    assert not is_gram_worthwhile(X, 1, plan, 5)
    assert not is_gram_worthwhile(X[:, :10], 1, make_plan([200], [2.0], 10), 2000)
    assert not is_gram_worthwhile(X, 1, replace(plan, settings=PLSSettings(scale_x=True)), 2000)
    assert not is_gram_worthwhile(np.broadcast_to(0.0, (50_000, 700)), 1, plan, 10**9)


def test_the_tuning_table_is_the_same_in_both_forms(monkeypatch, dual_results):
    X, y, _ = textbook.simulate_arrays(120, 0, 200)
    search = LocalPLSRegressorCV([20, 60], 12, dissimilarity=[None, "correlation"], cv=3)
    actual = search.fit(X, y).cv_results_["rmse"]
    assert dual_results == [True] * 120 * 2 * 2
    monkeypatch.setattr(cross_validation, "is_gram_worthwhile", lambda *arguments: False)
    np.testing.assert_allclose(actual, search.fit(X, y).cv_results_["rmse"], rtol=1e-4)


def test_coefficient_paths_predict_other_spectra_as_nipals_does():
    X, Y, queries = textbook.simulate_arrays(80, 4, 30, target=["protein", "fat"])
    *centers, query = queries
    distances = np.array([textbook.compute_distances("euclidean", X, point) for point in centers])
    sizes, bandwidths = (20, 500), (1.0, 3.0)
    paths = fit_coefficient_paths(
        X, Y, distances.argsort(), np.sort(distances), sizes, bandwidths, 6
    )
    for center, size, lane in np.ndindex(paths.shape[:3]):
        expected = predict_textbook_path(
            X, Y, query, sizes[size], bandwidths[lane], 6, centers[center]
        )
        np.testing.assert_allclose(paths[center, size, lane] @ np.r_[query, 1], expected, rtol=1e-8)
