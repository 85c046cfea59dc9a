import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process.kernels import DotProduct, Matern

from vicinal._kernels.matern import compute_inverse_diagonal, solve_positive_definite
from vicinal.ensemble.gaussian_process import GaussianProcess, compute_cross_covariances
from vicinal.ensemble.marginal_likelihood import MarginalLikelihood
from vicinal.scoring import rmsep


@pytest.mark.parametrize(("smooth", "nu"), [(False, 1.5), (True, 2.5)])
def test_kernel_equals_scikit_learn_matern_plus_linear_term(smooth, nu):
    A = np.random.default_rng(0).normal(size=(9, 4))
    B = A[:5] + 1
    expected = Matern(np.sqrt(2 * nu), nu=nu)(A, B) + 0.3 * DotProduct(0)(A, B) + 1
    np.testing.assert_allclose(compute_cross_covariances(A, B, smooth, 0.3)[0], expected)


@pytest.mark.parametrize("smooth", [False, True])
def test_likelihood_gradient_equals_finite_differences(smooth):
    generator = np.random.default_rng(0)
    points = generator.normal(size=(40, 5))
    trend_basis = generator.normal(size=(5, 4))
    likelihood = MarginalLikelihood([(points, np.sin(points[:, :2]))], trend_basis, smooth)
    parameters = likelihood.get_initial_parameters()
    expected = approx_fprime(parameters, lambda point: likelihood.compute_loss(point)[0], 1e-6)
    _, gradient = likelihood.compute_loss(parameters)
    np.testing.assert_allclose(gradient, expected, atol=1e-4 * np.abs(expected).max())


def test_cholesky_of_indefinite_matrix_raises():
    with pytest.raises(np.linalg.LinAlgError, match="status 2"):
        solve_positive_definite(np.array([[1.0, 2.0], [2.0, 1.0]]), np.ones((2, 1)))


def test_solution_and_inverse_diagonal_equal_numpy():
    A = np.random.default_rng(0).normal(size=(7, 9))
    matrix = A @ A.T
    expected = np.linalg.inv(matrix)
    np.testing.assert_allclose(solve_positive_definite(matrix, A[:, :2]), expected @ A[:, :2])
    np.testing.assert_allclose(compute_inverse_diagonal(matrix), expected.diagonal())


def test_local_experts_cover_a_large_library_with_small_systems():
    generator = np.random.default_rng(0)
    scores = generator.uniform(-3, 3, (3200, 3))
    Y = np.sin(2 * scores[:, :1]) * scores[:, 1:2]
    process = GaussianProcess.fit([scores[200:]], Y[200:], True, generator)
    assert process.expert_rows.shape[1] < 1000
    assert len(np.unique(process.expert_rows)) == 3000
    assert rmsep(Y[:200, 0], process.predict(scores[:200])[:, 0]) < 0.02 * Y.std()
