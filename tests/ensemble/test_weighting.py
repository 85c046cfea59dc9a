import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from vicinal.ensemble.weighting import CandidateLayout, choose_weights, solve_simplex_ridge


def draw_errors(error_scales, row_count=400):
    errors = np.random.default_rng(0).normal(size=(len(error_scales), row_count, 1))
    return errors * np.array(error_scales)[:, None, None]


def weight_families(errors, **layout_fields):
    """Weight one candidate per family."""
    indices = np.arange(len(errors))
    layout = CandidateLayout(
        indices, indices, np.zeros(len(errors)), np.ones(len(errors)), 0.5, False
    )
    return choose_weights(errors, np.arange(errors.shape[1]), layout._replace(**layout_fields))


@pytest.mark.parametrize("seed", range(5))
def test_simplex_ridge_equals_a_general_solver(seed):
    generator = np.random.default_rng(seed)
    errors = generator.normal(size=(6, 30)) + generator.uniform(0, 4, (6, 1)) * np.arange(30) / 10
    covariance = errors @ errors.T / 30
    priors = generator.dirichlet(np.full(6, 5))
    expected = minimize(
        lambda w: w @ covariance @ w + 0.02 * ((w - priors) ** 2 / priors).sum(),
        priors,
        bounds=[(0, 1)] * 6,
        constraints=LinearConstraint(np.ones(6), 1, 1),
        tol=1e-12,
    ).x
    np.testing.assert_allclose(solve_simplex_ridge(covariance, priors, 0.02), expected, atol=1e-5)


@pytest.mark.parametrize("family_count", [1, 2, 4])
def test_equally_accurate_families_get_equal_weights(family_count):
    weights = weight_families(draw_errors([1] * family_count))
    np.testing.assert_allclose(weights, 1 / family_count, rtol=0, atol=0.08)


def test_far_more_accurate_family_gets_all_the_weight():
    assert weight_families(draw_errors([20, 1, 30])).tolist() == [0, 1, 0]


def test_weights_converge_to_inverse_variances():
    weights = weight_families(draw_errors(np.sqrt([1, 2, 4]), row_count=20_000))
    np.testing.assert_allclose(weights, np.array([4, 2, 1]) / 7, atol=0.015)


@pytest.mark.parametrize("error_scale", [0, 1])
def test_identical_families_keep_their_prior_weights(error_scale):
    errors = np.tile(draw_errors([error_scale]), (2, 1, 1))
    weights = weight_families(errors, prior_weights=np.array([3.0, 1.0]))
    np.testing.assert_allclose(weights, [0.75, 0.25])


def test_one_gross_error_does_not_decide_robust_weights():
    errors = draw_errors([1, 2])
    errors[:, 0, 0] = 300, 290
    assert weight_families(errors)[0] < 0.1
    assert weight_families(errors, is_robust=True)[0] > 0.7


def test_members_beyond_the_memory_limit_are_dropped():
    weights = weight_families(
        draw_errors([1, 1.2, 1.4]),
        family_indices=np.zeros(3, int),
        prior_weights=np.ones(1),
        memory_shares=np.array([0.6, 0.6, 0.3]),
    )
    assert np.flatnonzero(weights).tolist() == [0, 2]
