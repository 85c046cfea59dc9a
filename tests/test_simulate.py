import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.neighbors import NearestNeighbors

from vicinal.preprocessing import SNV
from vicinal.scoring import rmsep
from vicinal.simulate import simulate_library


def compute_global_rmsep(X, y, queries, expected):
    models = (PLSRegression(count, scale=False).fit(X, y) for count in (10, 15, 20, 25))
    return min(rmsep(expected, model.predict(queries)) for model in models)


def test_library_round_trips_through_csv(tmp_path):
    library = simulate_library(40, 700, 10)
    assert list(library.columns[:6]) == ["material", "protein", "fat", "moisture", "1100", "1102"]
    assert library.shape == (40, 704)
    assert library["material"].nunique() == 10
    library.to_csv(tmp_path / "library.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "library.csv", index_col="id"), library)


def test_seed_determines_samples():
    assert simulate_library(9, 20, seed=1).equals(simulate_library(9, 20, seed=1))
    assert not simulate_library(9, 20, seed=1).equals(simulate_library(9, 20, seed=2))


@pytest.mark.parametrize("target", ["protein", "fat"])
def test_local_pls_has_lower_error_than_global_pls(target):
    library, new = simulate_library(), simulate_library(60, seed=1)
    X, queries = (SNV().fit_transform(t.loc[:, "1100":].to_numpy()) for t in (library, new))
    y = library[target].to_numpy()
    neighbors = NearestNeighbors(n_neighbors=80).fit(X).kneighbors(queries)[1]
    local = [
        PLSRegression(12, scale=False).fit(X[rows], y[rows]).predict([query])[0]
        for rows, query in zip(neighbors, queries, strict=True)
    ]
    assert rmsep(new[target], local) < 0.7 * compute_global_rmsep(X, y, queries, new[target])


def test_error_on_linear_library_increases_with_noise():
    errors = []
    for noise in (0, 1, 5):
        library = simulate_library(400, 100, 2, nonlinearity=0, noise=noise)
        X, y = library.loc[:, "1100":].to_numpy(), library["protein"].to_numpy()
        errors.append(compute_global_rmsep(X[:300], y[:300], X[300:], y[300:]))
    assert errors[0] < 1e-3  # the reference values have three decimals
    assert np.all(np.diff(errors) > 0.1)


def test_invalid_size_raises():
    with pytest.raises(ValueError, match="n_materials=0"):
        simulate_library(n_materials=0)
