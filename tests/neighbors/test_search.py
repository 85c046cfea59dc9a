import numpy as np
import pandas as pd
import pytest
import textbook
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from vicinal import Dissimilarity, LocalPLSRegressor, LocalPLSRegressorCV, SpectralNeighbors
from vicinal.exceptions import VicinalError
from vicinal.linear.pca import compute_principal_axes
from vicinal.neighbors import METRICS

METRIC_WINDOWS = [(metric, None) for metric in METRICS] + [("correlation", 5)]


def make_points(row_count=90, column_count=9, seed=0):
    return np.random.default_rng(seed).normal(1, 1, (row_count, column_count))


@parametrize_with_checks(
    [Dissimilarity(), Dissimilarity("mahalanobis", projection="pls"), SpectralNeighbors()]
)
@pytest.mark.filterwarnings("ignore:n_components=1 has no effect")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("metric", "window"), METRIC_WINDOWS)
@pytest.mark.parametrize("seed", range(3))
def test_neighbors_equal_those_of_a_full_sort(metric, window, seed):
    X, queries = make_points(150, seed=seed), make_points(40, seed=seed + 10)
    search = SpectralNeighbors(Dissimilarity(metric, window=window), n_neighbors=17).fit(X)
    matrix = np.array([textbook.compute_distances(metric, X, query, window) for query in queries])
    neighborhoods = search.search(queries)
    np.testing.assert_array_equal(neighborhoods.indices, matrix.argsort(axis=1)[:, :17])
    np.testing.assert_allclose(neighborhoods.distances, np.sort(matrix)[:, :17], rtol=1e-9)
    np.testing.assert_allclose(search.dissimilarity_.pairwise(queries, X), matrix, rtol=1e-9)


def test_search_is_exact_where_float32_cannot_distinguish_the_rows():
    X = np.vstack([1e4 + 1e-6 * make_points(200), -1e4 + 1e-6 * make_points(200, seed=1)])
    queries = np.vstack([X[::40] + 1e-7, np.full((1, 9), 1e30)])
    matrix = np.array([textbook.compute_distances("euclidean", X, query) for query in queries])
    neighborhoods = SpectralNeighbors(n_neighbors=7).fit(X).search(queries)
    np.testing.assert_array_equal(
        neighborhoods.indices, matrix.argsort(axis=1, kind="stable")[:, :7]
    )


@pytest.mark.parametrize("k", [1, 6, 25, 200])
def test_ties_go_to_the_lower_row(k):
    X = np.random.default_rng(0).integers(0, 3, (200, 3)).astype(float)
    matrix = ((X[:20, None] - X) ** 2).sum(axis=2)
    neighborhoods = SpectralNeighbors(n_neighbors=k).fit(X).search(X[:20])
    np.testing.assert_array_equal(
        neighborhoods.indices, matrix.argsort(axis=1, kind="stable")[:, :k]
    )


@pytest.mark.parametrize(
    "dissimilarity",
    [Dissimilarity(metric, window=window) for metric, window in METRIC_WINDOWS]
    + [Dissimilarity("mahalanobis", projection=kind, n_components=5) for kind in ("pca", "pls")],
    ids=str,
)
def test_a_duplicate_is_at_zero_and_a_row_is_left_out_by_index(dissimilarity):
    X = make_points(131)
    X[[70, 130]] = X[3]
    search = SpectralNeighbors(dissimilarity, n_neighbors=3).fit(X, X[:, 0] ** 2)
    within, outside = search.search(), search.search(X[[3]])
    assert within.indices[[3, 70, 130], :2].tolist() == [[70, 130], [3, 130], [3, 70]]
    assert not within.distances[[3, 70, 130], :2].any()
    assert outside.indices.tolist() == [[3, 70, 130]]
    assert not outside.distances.any()


@pytest.mark.parametrize(("metric", "window"), METRIC_WINDOWS)
def test_a_result_depends_on_neither_batch_nor_threads(metric, window):
    X, queries = make_points(600, 70), make_points(150, 70, seed=1)
    dissimilarity = Dissimilarity(metric, window=window, center=True, scale=True)
    batched = SpectralNeighbors(dissimilarity, n_jobs=3).fit(X).search(queries)
    separate = SpectralNeighbors(dissimilarity, n_jobs=1).fit(X).search(queries[[149, 5]])
    np.testing.assert_array_equal(separate.indices, batched.indices[[149, 5]])
    np.testing.assert_array_equal(separate.distances, batched.distances[[149, 5]])


@pytest.mark.parametrize(("metric", "window"), METRIC_WINDOWS)
def test_radius_is_inclusive_and_reports_both_counts(metric, window):
    X, queries, dissimilarity = (
        make_points(),
        make_points(30, seed=1),
        Dissimilarity(metric, window=window),
    )
    matrix = dissimilarity.fit(X).pairwise(queries, X)
    radius = np.sort(matrix[0])[9]
    search = SpectralNeighbors(dissimilarity, radius=radius, min_neighbors=4, n_neighbors=12)
    neighborhoods = search.fit(X).search(queries)
    assert neighborhoods.n_within[0] == 10
    np.testing.assert_array_equal(neighborhoods.n_within, (matrix <= radius).sum(axis=1))
    np.testing.assert_array_equal(neighborhoods.n_kept, neighborhoods.n_within.clip(4, 12))


def test_several_sizes_come_from_one_search():
    X, queries = make_points(), make_points(8, seed=1)
    search = SpectralNeighbors().fit(X)
    for name, values in (("n_neighbors", [3, 20]), ("radius", [0.0, 1.1])):
        for value, neighborhoods in zip(
            values, search.search_sizes(queries, **{name: values}), strict=True
        ):
            separate = SpectralNeighbors(**{name: value}).fit(X).search(queries)
            pd.testing.assert_frame_equal(neighborhoods.to_frame(), separate.to_frame())


def test_spiking_by_id_and_the_result_table():
    X = pd.DataFrame({1100: [0.0, 1, 2, 3, 9]}, index=list("abcde"))
    search = SpectralNeighbors(n_neighbors=2, include_ids=["e"], exclude_ids=["b"]).fit(X)
    neighborhoods = search.search()
    table = neighborhoods.to_frame(pd.Series([5, 4, 3, 2, 1], list("edcba"), name="fat"))
    assert "".join(table["neighbor"]) == "eceaedecdc"
    assert table.iloc[1].tolist() == ["a", 2, "c", 2, 2.0, 3]
    assert neighborhoods.union().tolist() == [0, 2, 3, 4]


def test_sizes_above_the_library_give_all_its_rows():
    search = SpectralNeighbors(n_neighbors=50).fit(make_points(6))
    assert search.kneighbors(make_points(2))[1].shape == (2, 6)
    assert search.kneighbors(return_distance=False).shape == (6, 5)


@pytest.mark.parametrize("window", [None, 5])
def test_a_flat_spectrum_is_uncorrelated_with_any_other(window):
    X = np.vstack([make_points(5), np.full((2, 9), 0.1)])
    matrix = Dissimilarity("correlation", window=window).fit(X).pairwise(X)
    np.testing.assert_allclose(matrix[5], [0.5] * 5 + [0, 0], atol=1e-12)


def test_a_singular_covariance_warns_and_keeps_the_metric():
    X = make_points(column_count=4)
    with pytest.warns(UserWarning, match="singular .rank 4"):
        doubled = Dissimilarity("mahalanobis").fit(np.hstack([X, X]))
    expected = textbook.compute_distances("mahalanobis", X, X[0])
    np.testing.assert_allclose(doubled.pairwise(np.hstack([X, X]))[0], expected, atol=1e-9)


def test_projections_take_class_labels_with_missing_values():
    X = make_points()
    labels = pd.Series(np.where(X[:, 0] > 1, "hay", "straw")).mask(X[:, 1] > 2)
    by_label = Dissimilarity(projection="pls", n_components=2).fit(X, labels)
    by_number = Dissimilarity(projection="pls", n_components=2).fit(
        X, labels.map({"hay": 1, "straw": 0})
    )
    np.testing.assert_allclose(by_label.pairwise(X), by_number.pairwise(X), atol=1e-10)


@pytest.mark.parametrize("shape", [(60, 25), (25, 60)])
def test_principal_axes_hold_over_twenty_orders_of_variance(shape):
    generator = np.random.default_rng(0)
    left = PCA(20).fit_transform(generator.normal(size=(shape[0], 40)))
    right = np.linalg.qr(generator.normal(size=(shape[1], 20)))[0]
    singular = np.logspace(0, -9, 20)
    axes, variances = compute_principal_axes(
        left / np.linalg.norm(left, axis=0) * singular @ right.T, 24
    )
    np.testing.assert_allclose(variances * (shape[0] - 1), singular**2, rtol=1e-5)
    np.testing.assert_allclose(np.abs(axes @ right), np.eye(20), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_neighbors": 2, "include": [0, 1, 2]}, "3 rows .* n_neighbors=2"),
        ({"n_neighbors": 5, "radius": 1, "min_neighbors": 8}, "min_neighbors=8 .* n_neighbors=5"),
        ({"include": [1], "exclude": [1]}, "Row 1 .* both"),
        ({"exclude": [90]}, "row 90.* 0 to 89"),
        ({"include": ["S1"]}, "include_ids"),
        ({"include_ids": ["S1"]}, "'S1', which is not"),
        ({"dissimilarity": Dissimilarity("correlation", window=4)}, "window=4.* odd"),
        ({"dissimilarity": Dissimilarity("correlation", window=11)}, "window=11.* 9 wave"),
        ({"dissimilarity": Dissimilarity(projection="pls")}, "requires y"),
        ({"dissimilarity": "manhattan"}, "'manhattan' is unknown"),
    ],
)
def test_conflicting_settings_are_refused_with_their_numbers(settings, message):
    with pytest.raises(VicinalError, match=message):
        SpectralNeighbors(**settings).fit(make_points())


@pytest.mark.parametrize("kind", ["smooth", "rank 3", "pairs", "tiny"])
def test_few_components_of_many_columns_equal_those_of_an_svd(kind):
    X = np.random.default_rng(0).normal(size=(450, 420)).cumsum(axis=1)
    if kind == "rank 3":
        X = X[:, :3] @ X[:3]
    if kind == "pairs":  # a circulant matrix has each variance twice
        X = np.array([np.roll(np.exp(-np.arange(420) / 9), shift) for shift in range(420)])
    X *= 1e-12 if kind == "tiny" else 1
    count = 3 if kind == "rank 3" else 20
    U, singular, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = U[:, :count] * singular[:count]
    scores = Dissimilarity(projection="pca", n_components=20).fit(X).scores_
    assert scores.shape == expected.shape
    np.testing.assert_allclose(
        scores @ scores.T, expected @ expected.T, rtol=0, atol=1e-12 * singular[0] ** 2
    )


@pytest.mark.parametrize("estimator", [SpectralNeighbors, LocalPLSRegressor, LocalPLSRegressorCV])
@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, np.ndarray.tolist])
def test_a_matrix_as_dissimilarity_is_refused_by_name(estimator, convert):
    X = make_points(20)
    with pytest.raises(VicinalError, match=r"dissimilarity .* Precomputed matrices"):
        estimator(dissimilarity=convert(X @ X.T)).fit(X, X[:, 0])
