import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import RepeatedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks
from textbook import simulate_arrays

from vicinal import LocalPLSRegressorCV, PLSRegressorCV, SpectralEnsemble
from vicinal.ensemble.cross_validation import partition_held_out_rows
from vicinal.ensemble.protocols import SelfValidatingEstimator, list_members
from vicinal.ensemble.regression import RegressionTask
from vicinal.ensemble.view_table import build_views
from vicinal.exceptions import InvalidDataError
from vicinal.scoring import HoldOut, rmsep
from vicinal.simulate import simulate_library


@parametrize_with_checks([SpectralEnsemble(cv=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    library = simulate_library(500, 60, 3)
    X, y = library.loc[:, "1100":], library["protein"]
    return SpectralEnsemble().fit(X[:150], y[:150]), X[:150], y[:150], X[150:], y[150:]


def test_error_is_below_tuned_single_models_and_near_validation_error(fitted):
    ensemble, X, y, queries, expected = fitted
    error = rmsep(expected, ensemble.predict(queries))
    for single_model in (PLSRegressorCV(), LocalPLSRegressorCV()):
        assert error < rmsep(expected, single_model.fit(X, y).predict(queries))
    assert 0.8 * error < ensemble.validation_rmse_ < 1.6 * error
    assert ensemble.members_["weight"].sum() == pytest.approx(1)


def test_unfitted_ensemble_implements_self_validating_protocol():
    assert isinstance(SpectralEnsemble(), SelfValidatingEstimator)
    assert not isinstance(PLSRegressorCV(), SelfValidatingEstimator)


def test_predictions_are_invariant_to_batch_thread_count_and_axis_direction(fitted):
    ensemble, X, y, queries, _ = fitted
    reversed_fit = SpectralEnsemble(n_jobs=1).fit(X.iloc[:, ::-1], y.iloc[::-1])
    single_rows = [reversed_fit.predict(queries.iloc[[row]])[0] for row in range(0, 350, 50)]
    expected = ensemble.predict(queries)[::50]
    np.testing.assert_allclose(single_rows, expected, rtol=0, atol=1e-8 * y.std())


def test_predictions_are_equivariant_to_units(fitted):
    ensemble, X, y, queries, _ = fitted
    converted = SpectralEnsemble().fit(X * 1e-9, y * 1e-9).predict(queries * 1e-9) * 1e9
    np.testing.assert_allclose(converted, ensemble.predict(queries), atol=1e-4 * y.std())


def test_noise_target_with_replicate_scans_shows_no_skill():
    generator = np.random.default_rng(0)
    X, _, _ = simulate_arrays(50)
    X = X.repeat(2, axis=0) + generator.normal(0, 1e-5, (100, 40))
    y = generator.normal(size=50).repeat(2)
    ensemble = SpectralEnsemble().fit(pd.DataFrame(X, [f"S{row // 2}" for row in range(100)]), y)
    assert ensemble.validation_rmse_ > 0.95 * y.std()


def test_each_group_is_held_out_in_one_fold():
    X, y, _ = simulate_arrays(60, column_count=8)
    farms = np.arange(60) % 7
    validation = SpectralEnsemble().fit(X, y, farms).get_validation()
    assert len(set(zip(farms[validation.rows], validation.folds, strict=True))) == 7


def test_repeated_folds_are_all_used():
    X, y, _ = simulate_arrays(30, column_count=8)
    cv = RepeatedKFold(n_splits=3, n_repeats=4, random_state=0)
    validation = SpectralEnsemble(cv).fit(X, y).get_validation()
    assert len(np.unique(validation.folds)) == 12
    assert np.bincount(validation.rows).tolist() == [4] * 30
    for is_held_out in partition_held_out_rows(validation.folds, validation.rows):
        assert not set(validation.rows[is_held_out]) & set(validation.rows[~is_held_out])


def test_many_precise_materials_are_predicted_as_well_as_by_exact_local_pls():
    library = simulate_library(700, 60, 6, seed=2)
    X, y = library.loc[:, "1100":], library["protein"]
    ensemble_error, local_error = (
        rmsep(y[300:], model.fit(X[:300], y[:300]).predict(X[300:]))
        for model in (SpectralEnsemble(), LocalPLSRegressorCV())
    )
    assert ensemble_error < local_error


def test_square_root_members_need_a_non_negative_target():
    X, _, _ = simulate_arrays(30)
    views = build_views(X, None, has_named_columns=False)
    for lowest, expected in ((0.0, True), (-0.1, False)):
        task, _ = RegressionTask.from_targets(X, np.linspace(lowest, 5, len(X)))
        members = list_members(task.build_families(views, len(X)))
        assert any("square root" in member.describe_settings() for member in members) == expected


def test_default_fold_count_adapts_to_a_small_library():
    X, y, _ = simulate_arrays(4, column_count=8)
    assert SpectralEnsemble().fit(X, y).validation_folds_.tolist() == [0, 1, 2, 3]


def test_text_labels_are_classified():
    library = simulate_library(150, 30, 3)
    X, labels = library.loc[:, "1100":], library["material"]
    ensemble = SpectralEnsemble(cv=HoldOut(np.arange(25))).fit(X[:90], labels[:90])
    probabilities = ensemble.predict_proba(X[90:])
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert ensemble.score(X[90:], labels[90:]) > 0.95
    with pytest.raises(InvalidDataError, match="kind that was fitted"):
        ensemble.refit(X, library["protein"])


def test_refit_keeps_weights_and_learns_from_new_rows(fitted):
    ensemble, X, y, queries, expected = fitted
    before = ensemble.predict(queries[200:])
    refitted = ensemble.refit(pd.concat([X, queries[:200]]), pd.concat([y, expected[:200]]))
    pd.testing.assert_series_equal(refitted.members_["weight"], ensemble.members_["weight"])
    assert rmsep(expected[200:], refitted.predict(queries[200:])) < rmsep(expected[200:], before)
    np.testing.assert_array_equal(ensemble.predict(queries[200:]), before)


def test_heaviest_neighbors_are_of_the_same_material(fitted):
    ensemble, _, _, queries, _ = fitted
    materials = simulate_library(500, 60, 3)["material"]
    table = ensemble.neighborhoods(queries[:20]).to_frame().query("rank <= 3")
    assert (materials[table["query"]].to_numpy() == materials[table["neighbor"]]).mean() > 0.9


def test_local_coefficients_recover_a_linear_model():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(120, 6))
    expected = np.arange(6.0) - 2
    ensemble = SpectralEnsemble().fit(X, X @ expected + generator.normal(0, 0.01, 120))
    coefficients, _ = ensemble.local_coefficients(X[:4] / 2)
    np.testing.assert_allclose(coefficients, [expected] * 4, atol=0.05)


@pytest.mark.parametrize("defect", ["constant y", "identical rows", "flat row", "constant column"])
def test_degenerate_library_gives_bounded_predictions(defect):
    X, y, queries = simulate_arrays(30)
    match defect:
        case "constant y":
            y[:] = 0.7
        case "identical rows":
            X[:20] = X[0]
        case "flat row":
            X[0] = 0.3
        case "constant column":
            X[:, 0] = 0.3
    queries = np.vstack([queries, queries * 1e6, queries * 0])
    predictions = SpectralEnsemble().fit(X, y).predict(queries)
    assert (np.abs(predictions - y.mean()) <= 2 * np.ptp(y) + 1e-12).all()
