"""The member protocol, and each member against a slow or independent computation."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import StandardScaler

from vicinal import LocalPLSRegressor
from vicinal._kernels.matern import compute_inverse_diagonal
from vicinal.ensemble.marginal_likelihood import solve_kernel_system
from vicinal.ensemble.members.cell_pls import CellPLSMember, LocalSetting, build_local_settings
from vicinal.ensemble.members.gaussian_process import GaussianProcessMember
from vicinal.ensemble.members.global_pls import GlobalPLSMember
from vicinal.ensemble.members.kernel_ridge import KernelRidgeMember
from vicinal.ensemble.members.local_pls import LocalPLSMember
from vicinal.ensemble.members.protocol import NeighborProvider, TrainingSet
from vicinal.ensemble.members.ridge import RidgeMember, RidgeSetting, choose_penalty
from vicinal.ensemble.neighbors import compute_shepard_weights
from vicinal.ensemble.view_table import IDENTITY, build_views
from vicinal.ensemble.views import ViewCache
from vicinal.scoring import rmsep

COLUMN_COUNT = 10
VIEWS = (build_views(np.ones((2, COLUMN_COUNT)), None, has_named_columns=True)[IDENTITY],)
KERNEL_MEMBERS = [
    GaussianProcessMember(VIEWS, smooth=True),
    KernelRidgeMember(VIEWS, is_robust=True),
    KernelRidgeMember(VIEWS + VIEWS, scale=True, smooth=True, uses_square_root=True),
    KernelRidgeMember(VIEWS, is_compact=True),
]
LINEAR_MEMBERS = [GlobalPLSMember(VIEWS, scale=True), RidgeMember(VIEWS)]
LOCAL_MEMBERS = [
    LocalPLSMember(VIEWS, 2, (20, 40)),
    CellPLSMember(VIEWS, 2, build_local_settings((20, 40), (1.0, 3.0))),
]
MEMBERS = KERNEL_MEMBERS + LINEAR_MEMBERS + LOCAL_MEMBERS


def get_member_id(member):
    return type(member).__name__


def make_training_set(X, y):
    return TrainingSet(ViewCache(X), y.reshape(len(X), -1), 0, np.arange(len(X)))


def draw_rows(row_count, seed=0):
    return np.random.default_rng(seed).normal(size=(row_count, COLUMN_COUNT))


@pytest.fixture(scope="module")
def training():
    X = draw_rows(80)
    return make_training_set(X, np.exp(0.5 * X[:, 0]) + X[:, 1] ** 2)


@pytest.fixture(scope="module")
def queries():
    return ViewCache(draw_rows(6, seed=1))


@pytest.mark.parametrize("member", MEMBERS, ids=get_member_id)
def test_selected_candidates_predict_as_they_did_in_validation(member, training, queries):
    expected = member.predict_held_out(training, queries)
    weights = np.zeros(expected.shape[1])
    weights[-1] = 1
    selected_member, selected = member.select_candidates(weights)
    assert len(weights) - 1 in selected
    actual = selected_member.fit(training).predict(queries)
    np.testing.assert_allclose(actual, expected[:, selected], atol=1e-8)


@pytest.mark.parametrize("member", KERNEL_MEMBERS + LINEAR_MEMBERS, ids=get_member_id)
def test_gradients_equal_finite_differences(member, training):
    fitted = member.fit(training)
    X = draw_rows(6, seed=1)
    step = 1e-4 * draw_rows(6, seed=2)
    differences = fitted.predict(ViewCache(X + step)) - fitted.predict(ViewCache(X - step))
    weights = np.linspace(1, 2, differences.shape[1])
    gradients = sum(fitted.compute_gradients(ViewCache(X), weights))
    expected = differences[:, :, 0] @ weights / 2
    np.testing.assert_allclose(np.vecdot(gradients, step), expected, rtol=1e-3)


@pytest.mark.parametrize("member", LOCAL_MEMBERS + KERNEL_MEMBERS[1:2], ids=get_member_id)
def test_neighbor_weights_sum_to_one_and_favor_near_rows(member, training, queries):
    fitted = member.fit(training)
    assert isinstance(fitted, NeighborProvider)
    candidate_count = fitted.predict(queries).shape[1]
    weights = np.full(candidate_count, 1 / candidate_count)
    models = fitted.compute_neighbor_weights(training.spectra, queries, weights)
    assert sum(model.weight for model in models) == pytest.approx(1)
    for _, row_weights, compute_distances in models:
        np.testing.assert_allclose(row_weights.sum(axis=1), 1)
        distances = compute_distances(0, np.arange(len(training.Y)))
        assert row_weights.toarray()[0] @ distances < distances.mean()


def test_cell_model_at_a_center_equals_exact_local_pls(training):
    member = CellPLSMember(VIEWS, 0, (LocalSetting(30, 2.0, (4, 4)),)).fit(training)
    mean, axes = member.models.projection
    centers = mean + member.models.centers @ axes
    exact = LocalPLSRegressor(30, 4, dissimilarity="euclidean", squared=True)
    expected = exact.fit(training.spectra.transform(VIEWS[0]), training.Y).predict(centers)
    np.testing.assert_allclose(member.predict(ViewCache(centers))[:, 0], expected, atol=1e-8)


def test_shepard_weights_vanish_at_the_last_neighbor_and_survive_ties():
    weights = compute_shepard_weights(np.array([[1.0, 2, 4], [0, 1, 2], [3, 3, 3], [0, 0, 0]]))
    weights /= weights.sum(axis=1, keepdims=True)
    expected = [[15 / 18, 3 / 18, 0], [1, 0, 0], [1 / 3] * 3, [1 / 3] * 3]
    np.testing.assert_allclose(weights, expected, atol=1e-12)


def test_ridge_without_emphasis_equals_scikit_learn(training):
    X = training.spectra.transform(VIEWS[0])
    standardized = StandardScaler().fit_transform(X) * np.sqrt((len(X) - 1) / len(X))
    centered = training.Y - training.Y.mean()
    penalty = choose_penalty(standardized.T @ standardized, standardized.T @ centered, centered)
    expected = Ridge(5 * penalty).fit(standardized, training.Y[:, 0]).predict(standardized)
    member = RidgeMember(VIEWS, (RidgeSetting(0, 5.0),)).fit(training)
    np.testing.assert_allclose(member.predict(training.spectra).ravel(), expected)


def test_ridge_penalty_recovers_the_ratio_of_noise_to_prior_variance():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(400, 150))
    Y = X @ generator.normal(0, 0.1, (150, 1)) + generator.normal(size=(400, 1))
    # The grid of penalties has steps of a factor 1.8.
    assert 100 / 1.8 < choose_penalty(X.T @ X, X.T @ Y, Y) < 100 * 1.8


def test_band_emphasis_helps_where_one_band_carries_the_signal():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(380, 150))
    y = X[:, 40:48].sum(axis=1) + generator.normal(0, 0.3, len(X))
    views = (build_views(X, None, has_named_columns=True)[IDENTITY],)
    member = RidgeMember(views, (RidgeSetting(0, 1.0), RidgeSetting(2, 1.0)))
    predictions = member.predict_held_out(make_training_set(X[:80], y[:80]), ViewCache(X[80:]))
    plain, emphasized = (rmsep(y[80:], column) for column in predictions[:, :, 0].T)
    assert emphasized < 0.5 * plain


def test_learned_metric_finds_the_one_direction_that_matters():
    X = draw_rows(500)
    y = np.sin(X[:, :4].sum(axis=1) * 0.7)
    member = KernelRidgeMember(VIEWS, mean_square=1.0)
    predictions = member.predict_held_out(make_training_set(X[:200], y[:200]), ViewCache(X[200:]))
    initial, learned = (rmsep(y[200:], column) for column in predictions[:, :, 0].T)
    assert learned < 0.7 * initial


def test_closed_form_leave_one_out_residuals_equal_refits():
    points = draw_rows(15) / 3
    Y = np.sin(points[:, :1])
    workspace = np.empty((2, 15, 15))
    duals = solve_kernel_system(points, Y, False, 0.1, 0.05, workspace)
    residuals = duals[:, 0] / compute_inverse_diagonal(workspace[0])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    K = 1 + 0.1 * points @ points.T + (1 + distances) * np.exp(-distances)
    model = KernelRidge(0.05, kernel="precomputed")
    expected = Y[:, 0] - cross_val_predict(model, K, Y[:, 0], cv=LeaveOneOut())
    np.testing.assert_allclose(residuals, expected, atol=1e-7)


def test_square_root_back_transform_is_unbiased():
    X = draw_rows(500)
    noise = np.random.default_rng(2).normal(size=len(X))
    y = (4 + 0.5 * X[:, 0] + noise - noise.mean()) ** 2
    queries = draw_rows(2000, seed=1)
    expected = (4 + 0.5 * queries[:, 0]) ** 2 + noise.var()
    member = KernelRidgeMember(VIEWS, uses_square_root=True, round_counts=(2,))
    predictions = member.predict_held_out(make_training_set(X, y), ViewCache(queries))
    # Squaring alone would be too low by the noise variance, which is 1.
    assert abs(predictions.mean() - expected.mean()) < 0.2


def test_compact_kernel_model_is_nearly_as_accurate_and_stores_no_row():
    X = draw_rows(600)
    y = np.sin(X[:, 0]) + 0.5 * X[:, 1] + np.random.default_rng(1).normal(0, 0.2, len(X))
    training = make_training_set(X[:200], y[:200])
    full = KernelRidgeMember(VIEWS, round_counts=(2,)).fit(training)
    compact = full.make_compact().fit(training)
    full_error, compact_error = (
        rmsep(y[200:], member.predict(ViewCache(X[200:])).ravel()) for member in (full, compact)
    )
    assert compact_error < 1.1 * full_error
    rows = full.models[0].process.points
    distances = np.linalg.norm(rows[:, None] - compact.models[0].process.points, axis=2)
    assert distances.min() > 0.05 * rows.std()
