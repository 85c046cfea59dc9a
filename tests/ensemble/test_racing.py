import numpy as np

from vicinal.ensemble.racing import find_contenders


def test_only_candidates_that_cannot_lower_the_error_are_dropped():
    best, noise, independent = np.random.default_rng(0).normal(size=(3, 300, 1))
    errors = np.array([best, 1.5 * best + 0.1 * noise, 3 * independent])
    is_contender = find_contenders(errors, np.array([1.0, 0, 0]), np.arange(300))
    # The third has the largest error, but averaging with it would still help.
    assert is_contender.tolist() == [True, False, True]
