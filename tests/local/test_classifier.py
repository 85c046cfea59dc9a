import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from vicinal import LocalPLSClassifier
from vicinal.exceptions import VicinalError

for_each_discriminant = pytest.mark.parametrize("discriminant", ["regression", "lda", "qda"])


def make_classes(sizes=(40, 25, 15), column_count=5):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    X = (
        np.random.default_rng(0).normal(size=(len(codes), column_count))
        + 1.5 * np.eye(column_count)[codes]
    )
    return X, np.array(["hay", "oat", "rye"])[codes]


def test_lda_on_all_rows_and_components_equals_global_lda():
    X, y = make_classes()
    actual = LocalPLSClassifier(None, 5, bandwidth=None, discriminant="lda").fit(X, y)
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    # scikit-learn's pooled covariance divides by n, and ours by n - classes.
    differences = X[:, None] - reference.means_
    distances = np.einsum(
        "igj,jk,igk->ig", differences, np.linalg.inv(reference.covariance_ * 80 / 77), differences
    )
    densities = reference.priors_ * np.exp(-distances / 2)
    np.testing.assert_allclose(actual.predict_proba(X), densities / densities.sum(1, keepdims=True))


@for_each_discriminant
@pytest.mark.parametrize("k", [1, 3, 8, 500])
def test_probabilities_are_valid_for_singular_classes_and_far_queries(discriminant, k):
    X, y = make_classes((40, 2, 1))
    queries = np.vstack([X, X * 1e6])
    model = LocalPLSClassifier(k, 5, discriminant=discriminant).fit(X, y)
    probabilities = model.predict_proba(queries)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (model.predict(queries) == model.classes_[probabilities.argmax(axis=1)]).all()
    assert model.score(X, y) > 0.9


@for_each_discriminant
def test_a_neighborhood_of_one_class_gives_that_class(discriminant):
    X, y = make_classes()
    X[y == "rye"] += 100
    model = LocalPLSClassifier(10, dissimilarity="euclidean", discriminant=discriminant).fit(X, y)
    assert model.predict_proba(X[-2:]).tolist() == [[0, 0, 1]] * 2


def test_priors_multiply_the_odds():
    X, y = make_classes()
    reference = LocalPLSClassifier(discriminant="lda").fit(X, y).predict_proba(X)
    model = LocalPLSClassifier(discriminant="lda", priors={"hay": 40, "oat": 25, "rye": 150})
    adjusted = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        adjusted[:, 2] / adjusted[:, 0], 10 * reference[:, 2] / reference[:, 0]
    )
    uniform = LocalPLSClassifier(discriminant="lda", priors="uniform").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        uniform[:, 2] / uniform[:, 0], 40 / 15 * reference[:, 2] / reference[:, 0]
    )
    with pytest.raises(VicinalError, match="each of the classes"):
        LocalPLSClassifier(priors={"hay": 1}).fit(X, y)
