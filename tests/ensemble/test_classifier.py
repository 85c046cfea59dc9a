"""The ensemble for classes, and its members against textbook versions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from shared_data import assert_close
from sklearn.base import is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from vicinal.ensemble import SpectralEnsemble, SpectralEnsembleClassifier
from vicinal.ensemble.members import kernel_discriminant
from vicinal.ensemble.members.discriminant import DiscriminantMember
from vicinal.ensemble.members.kernel_discriminant import KernelDiscriminantMember
from vicinal.ensemble.members.protocol import TrainingSet
from vicinal.ensemble.view_table import IDENTITY, build_views
from vicinal.ensemble.views import ViewCache


def simulate_gaussian_classes(row_count, column_count=8, seed=0):
    """Return rows of three unequally frequent classes, their codes and the true probabilities."""
    rng = np.random.default_rng(seed)
    priors = np.array([0.5, 0.3, 0.2])
    class_codes = rng.choice(3, row_count, p=priors)
    means = 1.5 * np.eye(3, column_count)
    latent = means[class_codes] + rng.normal(size=(row_count, column_count))
    mixing = np.random.default_rng(99).normal(size=(column_count, column_count))
    return latent @ mixing, class_codes, softmax(latent @ means.T + np.log(priors), axis=1)


def build_training_set(X, class_codes, class_count=3):
    views = (build_views(X, None, True)[IDENTITY],)
    return views, TrainingSet(ViewCache(X), np.eye(class_count)[class_codes], 0, np.arange(len(X)))


def compute_shrunk_covariance(X, class_codes, shrinkage, scale):
    means = np.array([X[class_codes == code].mean(axis=0) for code in range(3)])
    residuals = X - means[class_codes]
    covariance = residuals.T @ residuals / (len(X) - 3)
    variances = covariance.diagonal()
    target = np.diag(variances) if scale else variances.mean() * np.eye(X.shape[1])
    return means, covariance + shrinkage * target


@parametrize_with_checks([SpectralEnsembleClassifier(cv=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("column_count", [8, 450], ids=["tall", "wide"])
def test_discriminant_member_equals_textbook_lda(scale, column_count):
    X, class_codes, _ = simulate_gaussian_classes(80, column_count)
    views, training = build_training_set(X[:60], class_codes[:60])
    member = DiscriminantMember(views, scale, settings=((0.1, 0.3),)).fit(training)
    means, covariance = compute_shrunk_covariance(X[:60], class_codes[:60], 0.1, scale)
    distances = cdist(X[60:], means, "mahalanobis", VI=np.linalg.inv(covariance))
    expected = softmax(-0.3 * distances**2 / 2 + np.log(training.Y.mean(axis=0)), axis=1)
    assert_close(member.predict(ViewCache(X[60:]))[:, 0], expected)


def test_kernel_member_equals_textbook_kernel_ridge():
    X, class_codes, _ = simulate_gaussian_classes(80)
    views, training = build_training_set(X[:60], class_codes[:60])
    member = KernelDiscriminantMember(views, 1e-3, inverse_temperatures=(6.0,)).fit(training)
    _, covariance = compute_shrunk_covariance(X[:60], class_codes[:60], 1e-3, False)
    distances = cdist(X, X[:60], "mahalanobis", VI=np.linalg.inv(covariance))
    # The member's length scale uses the degrees of freedom of the pooled covariance.
    distances *= np.linalg.norm(np.diff(member.process.points[:2], axis=0)) / distances[0, 1]
    assert np.mean(distances[:60] ** 2) == pytest.approx(1, rel=0.06)
    kernel = 1 + (1 + distances) * np.exp(-distances)
    priors = training.Y.mean(axis=0)
    duals = np.linalg.solve(kernel[:60] + 3e-3 * np.eye(60), training.Y - priors)
    expected = softmax(6 * (priors + kernel[60:] @ duals), axis=1)
    assert_close(member.predict(ViewCache(X[60:]))[:, 0], expected, 1e-6)


def test_discriminant_member_omits_absent_and_in_compact_form_small_classes():
    X, class_codes, _ = simulate_gaussian_classes(60)
    class_codes[:2] = 3
    views, training = build_training_set(X, class_codes, class_count=5)
    member = DiscriminantMember(views)
    probabilities = member.fit(training).predict(ViewCache(X))
    assert probabilities.max(axis=(0, 1)).astype(bool).tolist() == [True] * 4 + [False]
    compact = member.make_compact().fit(training)
    assert not compact.coefficients.reshape(-1, 5, 8)[:, 3:].any()


def test_subsampling_keeps_every_row_of_a_rare_class(monkeypatch):
    monkeypatch.setattr(kernel_discriminant, "_MAX_TRAINING_ROWS", 50)
    class_codes = np.repeat([0, 1, 2], [200, 6, 100])
    rows = kernel_discriminant._subsample_large_classes(class_codes, 0)
    assert np.bincount(class_codes[rows]).tolist() == [22, 6, 22]


def test_probabilities_are_close_to_the_true_posterior():
    X, class_codes, posterior = simulate_gaussian_classes(2400)
    model = SpectralEnsembleClassifier().fit(X[:400], class_codes[:400])
    probabilities = model.predict_proba(X[400:])
    assert is_classifier(model)
    assert np.abs(probabilities - posterior[400:]).mean() < 0.06
    accuracy = model.score(X[400:], class_codes[400:])
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_noise_labels_give_no_confident_predictions():
    X = np.random.default_rng(1).normal(size=(260, 100))
    model = SpectralEnsembleClassifier().fit(X[:60], np.arange(60) % 2)
    assert model.predict_proba(X[60:]).max(axis=1).mean() < 0.62


def test_nonlinear_boundary_is_learned():
    X = np.random.default_rng(2).normal(size=(700, 3))
    is_outer = np.linalg.norm(X, axis=1) > 1.5
    assert SpectralEnsembleClassifier().fit(X[:200], is_outer[:200]).score(X, is_outer) > 0.93


@pytest.mark.parametrize("column_count", [8, 60])
def test_probabilities_are_invariant_to_units_label_types_and_the_batch(column_count):
    X, class_codes, _ = simulate_gaussian_classes(60, column_count)
    model = SpectralEnsembleClassifier().fit(X, class_codes)
    expected = model.predict_proba(X)
    rescaled = SpectralEnsemble().fit(X * 2.0**-30, np.array(list("abc"))[class_codes])
    assert_close(rescaled.predict_proba(X * 2.0**-30), expected, 1e-6)
    assert_close(model.predict_proba(X[7:8]), expected[7:8], 1e-10)


@pytest.mark.parametrize(
    ("X", "labels"),
    [
        (np.ones((6, 30)), list("aabbbb")),
        (np.eye(2, 30)[[0, 0, 0, 1, 1, 1]], list("aaabbb")),
        (np.eye(6, 30), list("aaaaaa")),
        (np.eye(6, 500), list("abcdef")),
    ],
    ids=["identical rows", "no within-class variance", "one class", "one row per class"],
)
def test_degenerate_library_gives_valid_probabilities(X, labels):
    probabilities = SpectralEnsembleClassifier().fit(X, labels).predict_proba(X)
    assert (probabilities >= 0).all()
    assert_close(probabilities.sum(axis=1), np.ones(6))


def test_compact_kernel_member_approximates_the_full_one():
    X, class_codes, _ = simulate_gaussian_classes(500, column_count=3)
    views, training = build_training_set(X[:300], class_codes[:300])
    compact = KernelDiscriminantMember(views, 1e-3).make_compact().fit(training)
    assert cdist(compact.process.points, compact.projection.transform(X[:300])).min() > 1e-6
    accuracies = [
        np.mean(member.predict(ViewCache(X[300:]))[:, 0].argmax(axis=1) == class_codes[300:])
        for member in (KernelDiscriminantMember(views, 1e-3).fit(training), compact)
    ]
    assert accuracies[1] > accuracies[0] - 0.05
