import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from textbook import simulate_arrays

from vicinal import (
    Dissimilarity,
    LocalPLSClassifier,
    LocalPLSClassifierCV,
    LocalPLSRegressor,
    LocalPLSRegressorCV,
)
from vicinal.local.tuning import choose_default_sizes
from vicinal.preprocessing import SNV
from vicinal.scoring import HoldOut, make_folds

PCA = Dissimilarity("mahalanobis", projection="pca", n_components=4)


@pytest.mark.parametrize(
    ("grid", "fixed"),
    [
        ({"n_neighbors": [20, 45], "dissimilarity": [None, "cosine"]}, {"scale": True}),
        ({"radius": [0.6, 1.2], "dissimilarity": [PCA]}, {"min_neighbors": 8, "clip": True}),
        ({"n_neighbors": [30], "min_components": [1, 3]}, {"average": "weighted"}),
    ],
    ids=["sizes", "radii", "averages"],
)
def test_each_cell_equals_a_model_refitted_in_every_fold(grid, fixed):
    X, y, _ = simulate_arrays(90)
    bandwidths = [0.5, 1, 2, 4, 6, np.inf, None]
    search = LocalPLSRegressorCV(max_components=4, bandwidth=bandwidths, cv=3, **grid, **fixed)
    table = pd.DataFrame(search.fit(X, y).cv_results_)
    for cell in table.sample(12, random_state=0).itertuples():
        model = LocalPLSRegressor(**cell.params, **fixed)
        errors = cross_val_predict(model, X, y, cv=make_folds(3, X, y)) - y
        assert cell.rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-6)
    assert search.best_score_ == -table["rmse"].min()
    assert search.best_params_ == table["params"][table["rmse"].idxmin()]


@pytest.mark.parametrize("fixed", [{}, {"average": "weighted"}, {"scale": True}])
def test_wide_spectra_give_the_same_table_also_past_the_rank(fixed):
    X, y, _ = simulate_arrays(20, column_count=300)
    X, y = X.repeat(3, axis=0), y.repeat(3) + np.random.default_rng(0).normal(0, 0.1, 60)
    search = LocalPLSRegressorCV([9, 30], 12, cv=3, **fixed).fit(X, y)
    for cell in pd.DataFrame(search.cv_results_).sample(12, random_state=0).itertuples():
        model = LocalPLSRegressor(**cell.params, **fixed)
        errors = cross_val_predict(model, X, y, cv=make_folds(3, X, y)) - y
        assert cell.rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)


def test_spiked_rows_keep_their_identity_in_a_fold_and_never_leak():
    X, y, _ = simulate_arrays(90)
    search = LocalPLSRegressorCV(
        [15], 3, bandwidth=[None], include=[2, 50], exclude=[60], cv=HoldOut(np.arange(10))
    )
    model = LocalPLSRegressor(15, 3, bandwidth=None, include=[40], exclude=[50]).fit(X[10:], y[10:])
    expected = np.sqrt(((model.predict_path(X[:10]) - y[:10, None]) ** 2).mean(axis=0))
    np.testing.assert_allclose(search.fit(X, y).cv_results_["rmse"], expected)


@pytest.mark.parametrize("grouping", ["identical", "ids", "groups", "splitter"])
def test_replicates_do_not_leak_into_the_score(grouping):
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(60, 8)).repeat(3, axis=0), generator.normal(size=60).repeat(3)
    samples = np.arange(60).repeat(3)
    if grouping != "identical":
        X = X + generator.normal(0, 1e-3, X.shape)
    if grouping == "ids":
        X = pd.DataFrame(X, [f"S{sample}" for sample in samples])
    search = LocalPLSRegressorCV([2], 0, cv=GroupKFold(4) if grouping == "splitter" else 5)
    search.fit(X, y, samples if grouping in ("groups", "splitter") else None)
    assert -search.best_score_ > 0.9 * y.std()


def test_the_default_grid_follows_the_library():
    assert choose_default_sizes(8) == [8]
    assert choose_default_sizes(100) == [12, 25, 50, 100]
    assert choose_default_sizes(50_000) == [100, 200, 400, 800]


def test_regressor_works_in_a_pipeline_under_grid_search():
    X, y, queries = simulate_arrays()
    pipeline = make_pipeline(SNV(), LocalPLSRegressor(40))
    search = GridSearchCV(pipeline, {"localplsregressor__n_components": [0, 6]}, cv=3).fit(X, y)
    assert search.best_params_ == {"localplsregressor__n_components": 6}
    assert search.predict(queries).shape == (len(queries),)


@pytest.mark.parametrize("discriminant", ["regression", "lda", "qda"])
def test_the_classifier_table_equals_refitted_classifiers(discriminant):
    X, y, _ = simulate_arrays(90)
    labels = np.array(["low", "mid", "high"])[np.digitize(y, np.quantile(y, [0.3, 0.7]))]
    search = LocalPLSClassifierCV([25, 50], 3, cv=3, discriminant=discriminant).fit(X, labels)
    for cell in pd.DataFrame(search.cv_results_).sample(8, random_state=0).itertuples():
        model = LocalPLSClassifier(**cell.params, discriminant=discriminant)
        predicted = cross_val_predict(model, X, labels, cv=make_folds(3, X, labels))
        assert cell.error_rate == pytest.approx(np.mean(predicted != labels))
