"""Recorded outputs of R's pls, chemometrics and mdatools, and of Jchemo."""

import numpy as np
import pytest
from peer_cases import preprocess_case
from recorded_cases import load_recorded_case
from shared_data import assert_close, cases, needs_shared, spectra, table
from sklearn.cross_decomposition import CCA
from sklearn.model_selection import PredefinedSplit

from vicinal.linear import (
    CanonicalCorrelation,
    PCADistances,
    PCRegressor,
    PCRegressorCV,
    PLSRegressor,
    PLSRegressorCV,
    RobustPLSRegressor,
)


def convert_options(params):
    scale = {"scale": "x" if params["scale_x"] else False}
    return scale | ({"algorithm": "simpls"} if params["algorithm"] == "simpls" else {})


@cases("pls", "pls", "pcr")
def test_models_match_r(case):
    params, expected = case["params"], case["expected"]
    X, Y, queries, _ = load_recorded_case(case)
    estimator_type = PCRegressor if case["method"] == "pcr" else PLSRegressor
    model = estimator_type(params["max_ncomp"], **convert_options(params)).fit(X, Y)
    is_ill_conditioned = case["data"] == "tecator" and params["algorithm"] in (
        "simpls",
        "oscorespls",
    )
    actual = {
        "predictions_by_ncomp_row_target": model.predict_path(queries)[:, 1:].swapaxes(0, 1),
        "x_variance_percent": 100 * model.x_explained_variance_ratio_,
        "intercept_at_max_ncomp": model.intercept_,
        "coefficients_at_max_ncomp_by_target_variable": model.coef_,
    }
    for name in expected:
        assert_close(actual[name], expected[name], 1e-5 if is_ill_conditioned else 1e-7)


@cases("pls", "pls_cv", "pcr_cv")
def test_validation_matches_r(case):
    params, expected = case["params"], case["expected"]
    X, Y, _, _ = load_recorded_case(case)
    estimator_type = PCRegressorCV if case["method"] == "pcr_cv" else PLSRegressorCV
    is_leave_one_out = params["validation"] == "leave_one_out"
    cv = "loo" if is_leave_one_out else PredefinedSplit(np.arange(len(X)) % params["n_folds"])
    model = estimator_type(params["max_ncomp"], cv=cv, **convert_options(params)).fit(X, Y)
    first_count = 0 if is_leave_one_out else 1  # R's error of the mean ignores the folds
    for name in ("press", "rmsecv", "rmsec"):
        recorded = np.transpose(expected[f"{name}_by_target_ncomp_from_0"])
        assert_close(getattr(model, f"{name}_")[first_count:], recorded[first_count:], 1e-7)
    assert model.n_components_ == expected["ncomp_min_total_press"]
    if Y.shape[1] == 1:
        model.set_params(component_rule="one_sigma").fit(X, Y)
        assert model.n_components_ == expected["ncomp_one_sigma"]


@cases("pls", "cca")
def test_canonical_correlation_matches_r(case):
    X, Y, _, _ = load_recorded_case(case)
    expected, model = case["expected"], CanonicalCorrelation().fit(X, Y)
    variates = model.transform(X).T
    signs = np.sign((model.y_coef_ * expected["y_coefficients_by_pair_target"]).sum(axis=1))
    actual = {
        "x_variates_by_pair_row": variates,
        "y_variates_by_pair_row": model.transform_targets(Y).T,
        "x_coefficients_by_pair_variable": model.x_coef_,
        "y_coefficients_by_pair_target": model.y_coef_,
    }
    assert_close(model.correlations_, expected["correlations"], 1e-7)
    for name in expected.keys() - {"correlations"}:
        assert_close(signs[:, None] * actual[name], expected[name], 1e-7)
    iterative_variate = CCA(1, tol=1e-14, max_iter=5000).fit(X, Y).transform(X)[:, 0]
    assert abs(np.corrcoef(iterative_variate, variates[0])[0, 1]) == pytest.approx(1)


@cases("pls", "prm", where=lambda case: case["name"].endswith("_corrected"))
def test_robust_pls_matches_r(case):
    params, expected = case["params"], case["expected"]
    X, y, queries, _ = load_recorded_case(case)
    model = RobustPLSRegressor(
        params["ncomp"], fair_constant=params["fair_constant"], center=params["center"]
    ).fit(X, y)
    assert model.n_iter_ == expected["n_passes"]
    actual = {
        "x_center": model.x_mean_,
        "coefficients": model.coef_,
        "intercept": model.intercept_,
        "fitted": model.predict(X),
        "test_predictions": model.predict(queries),
        "weights": model.case_weights_,
        "residual_weights": model.residual_weights_,
        "leverage_weights": model.leverage_weights_,
    }
    for name in expected.keys() - {"n_passes", "y_center"}:
        tolerance = 1e-5 if params["center"] == "spatial_median" else 1e-7
        assert_close(actual[name], expected[name], tolerance)


@cases("mdatools", "pls_diagnostics")
def test_diagnostics_match_mdatools(case):
    X, Y, queries, _ = load_recorded_case(case)
    params = case["params"]
    model = PLSRegressor(params["ncomp"], scale=params["scale"], algorithm="simpls").fit(X, Y)
    actual = {
        "vip_by_target_variable": model.vip_by_target_,
        "vip_combined": model.vip_,
        "selectivity_ratio_by_target_variable": model.selectivity_ratio_,
        "test_predictions_by_row_target": model.predict(queries),
    }
    for name, rows in [("train", X), ("test", queries)]:
        actual[f"t2_{name}_by_ncomp_row"] = model.hotelling_t2(rows, path=True)[:, 1:].T
        actual[f"q_{name}_by_ncomp_row"] = model.q_residuals(rows, path=True)[:, 1:].T
    for name, expected in case["expected"].items():
        assert_close(actual[name], expected, 1e-7)


def load_jchemo_spectra(case):
    return preprocess_case(case), (table(case["data"])["set"] == "train").to_numpy()


@cases("jchemo", "plskern")
def test_weighted_pls_matches_jchemo(case):
    params, expected = case["params"], case["expected"]
    X, train = load_jchemo_spectra(case)
    y = table(case["data"])[case["target"]].to_numpy()
    weights = 1 + np.arange(train.sum()) % 7
    model = PLSRegressor(params["nlv"], scale=params["scal"]).fit(X[train], y[train], weights)
    assert_close(model.predict_path(X[~train][:25]), expected["predictions"])
    assert_close(model.score_variances_, expected["score_variances"])
    assert_close(np.abs(model.transform(X[~train][:3])), np.abs(expected["query_scores"]))
    for name, actual in [("coefficients", model.coef_.T), ("intercept", model.intercept_)]:
        if name in expected:
            assert_close(actual, expected[name])


@cases("jchemo", "pca_distances")
def test_pca_distances_match_jchemo(case):
    params = case["params"]
    X, train = load_jchemo_spectra(case)
    model = PCADistances(
        params["nlv"], scale=params["scal"], cutoff="mad", mad_factor=params["cri"]
    )
    model.fit(X[train])
    for column, estimator_type in enumerate(["score", "orthogonal"]):
        expected = case["expected"][f"{estimator_type}_distance"]
        assert_close(getattr(model, f"{estimator_type}_distances_")[:25], expected["train"])
        assert_close(model.distances(X[~train])[:25, column], expected["test"])
        assert_close(getattr(model, f"{estimator_type}_cutoff_"), expected["cutoff"])
        outside = np.flatnonzero(model.outside(X[~train])[:, column])
        assert outside.tolist() == expected["test_outside"]


@needs_shared
@pytest.mark.parametrize("cutoff", ["share", "mad"])
@pytest.mark.parametrize("components", [2, 3, 5])
def test_alcohol_spiked_gasoline_is_flagged(cutoff, components):
    X, alcohol = spectra("octane"), table("octane")["alcohol"].to_numpy().astype(bool)
    model = PCADistances(components, cutoff=cutoff).fit(X[~alcohol])
    assert model.predict(X[alcohol]).tolist() == [-1] * 6
    assert (model.predict(X[~alcohol]) == -1).mean() < (0.05 if cutoff == "share" else 0.25)
