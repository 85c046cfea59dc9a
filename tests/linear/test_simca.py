"""SIMCA against its definition, and its rejection rates on new rows."""

import numpy as np
import pytest
from shared_data import assert_close
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.linear import SIMCAClassifier


def simulate_class(rng, row_count, class_seed=0):
    mean, *bands = np.random.default_rng(class_seed).normal(size=(4, 30))
    scores = rng.normal(size=(row_count, 3))
    return mean + scores @ bands + 0.1 * rng.normal(size=(row_count, 30))


@pytest.fixture
def library():
    rng = np.random.default_rng(0)
    X = np.vstack([simulate_class(rng, 40, class_seed) for class_seed in (0, 1)])
    return X, np.repeat(["oat", "rye"], 40)


@parametrize_with_checks([SIMCAClassifier(outlier_label="nearest")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_distances_equal_the_definition(library):
    X, y = library

    def compute_distances(training_rows, queries):
        pca = PCA(3).fit(training_rows)
        scores = pca.transform(queries)
        h = (scores**2 / pca.transform(training_rows).var(axis=0)).sum(axis=1)
        q = ((queries - pca.inverse_transform(scores)) ** 2).sum(axis=1)
        return np.column_stack([h, q])

    fold_labels = np.arange(40) % 10
    held_out = np.vstack(
        [compute_distances(X[:40][fold_labels != k], X[:40][fold_labels == k]) for k in range(10)]
    )
    weights = 2 * held_out.mean(axis=0) / held_out.var(axis=0, ddof=1)
    limit = np.quantile(held_out @ weights, 0.9, method="weibull")
    model = SIMCAClassifier(3, alpha=0.1).fit(X, y)
    expected = compute_distances(X[:40], X) @ weights / limit
    assert_close(model.compute_relative_distances(X)[:, 0], expected)

    plot = model.compute_acceptance(X, "oat")
    total = plot.score_ratios / plot.score_limit + plot.residual_ratios / plot.residual_limit
    assert_close(total, expected)
    assert np.array_equal(plot.is_accepted, expected <= 1)


@pytest.mark.parametrize(("row_count", "alpha"), [(15, 0.05), (60, 0.05), (60, 0.2)])
def test_rejection_rate_of_new_rows_matches_alpha(row_count, alpha):
    rng = np.random.default_rng(1)
    queries = simulate_class(rng, 500)
    models = [
        SIMCAClassifier(alpha=alpha).fit(simulate_class(rng, row_count), np.zeros(row_count))
        for _ in range(30)
    ]
    # The folds' models have a tenth fewer rows, so the limits are slightly conservative.
    assert 0.5 * alpha < np.mean([model.predict(queries) == -1 for model in models]) < 1.3 * alpha


def test_groups_keep_the_rejection_rate_for_replicated_scans():
    rng = np.random.default_rng(2)
    X = simulate_class(rng, 15).repeat(4, axis=0) + 0.005 * rng.normal(size=(60, 30))
    queries = simulate_class(rng, 500)
    model = SIMCAClassifier(5)
    assert model.fit(X, ["oat"] * 60).predict_membership(queries).mean() < 0.5
    assert model.fit(X, ["oat"] * 60, np.arange(60) // 4).predict_membership(queries).mean() > 0.8


def test_answer_is_none_one_or_several_classes(library):
    X, y = library
    rng = np.random.default_rng(3)
    model = SIMCAClassifier().fit(np.vstack([X, simulate_class(rng, 40)]), [*y, *["bran"] * 40])
    queries = [X[:40].mean(axis=0), X[40:].mean(axis=0), simulate_class(rng, 1, class_seed=2)[0]]
    assert [sorted(labels) for labels in model.predict_sets(queries)] == [
        ["bran", "oat"],
        ["rye"],
        [],
    ]
    assert model.predict(queries)[1:].tolist() == ["rye", "unknown"]
    assert model.n_components_per_class_.tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("classes", "outlier_label", "expected"),
    [([1, 2], None, [1, -1]), ([-1, 1], None, [-1, -2]), ([1, 2], "other", [1, "other"])],
)
def test_outlier_label_keeps_the_type_of_the_classes(library, classes, outlier_label, expected):
    X, _ = library
    model = SIMCAClassifier(outlier_label=outlier_label).fit(X, np.repeat(classes, 40))
    assert model.predict([X[:40].mean(axis=0), X[0] + 100]).tolist() == expected


@pytest.mark.parametrize("scale", [False, True])
def test_distances_are_invariant_to_units_and_constant_columns(library, scale):
    X, y = library
    expected = SIMCAClassifier(scale=scale).fit(X, y).compute_relative_distances(X)
    rescaled = np.column_stack([X, np.full(80, 0.3)]) * 1e-9
    model = SIMCAClassifier(scale=scale).fit(rescaled, y)
    assert_close(model.compute_relative_distances(rescaled), expected)


def test_full_rank_model_ignores_the_rounding_error_of_its_residuals():
    X = np.random.default_rng(4).normal(size=(600, 3))
    model = SIMCAClassifier(3).fit(X[:200], ["oat"] * 200)
    assert 0.9 < model.predict_membership(X[200:]).mean() < 0.99


def test_invalid_input_is_rejected(library):
    X, y = library
    with pytest.raises(InvalidDataError, match="Class 'rye' has 2 sample"):
        SIMCAClassifier().fit(X[:42], y[:42])
    with pytest.raises(InvalidParameterError, match="'unknown' is a class"):
        SIMCAClassifier().fit(X, np.repeat(["oat", "unknown"], 40))
    with pytest.raises(InvalidParameterError, match=r"n_components=1\.5"):
        SIMCAClassifier(1.5).fit(X, y)
    with pytest.raises(InvalidParameterError, match="label='pea' is not a class"):
        SIMCAClassifier().fit(X, y).compute_acceptance(X, "pea")
