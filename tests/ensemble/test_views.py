import numpy as np
import pandas as pd
import pytest
from textbook import simulate_arrays

from vicinal.ensemble.view_table import build_views
from vicinal.preprocessing import parse_steps


@pytest.mark.parametrize("column_count", [40, 700, 2300])
def test_printed_recipe_reproduces_the_view_up_to_a_factor(column_count):
    X, _, _ = simulate_arrays(10, column_count=column_count)
    X = np.exp(X / np.abs(X).max())
    axis = 1000 + 0.5 * np.arange(column_count)
    views = build_views(X, axis, has_named_columns=False)
    assert "absorbance" in views["absorbance_d1"].recipe
    for view in views.values():
        expected = pd.DataFrame(X, columns=axis)
        for step in parse_steps(view.recipe):
            expected = step.fit_transform(expected)
        actual = view.transform(X)
        np.testing.assert_allclose(
            actual / np.linalg.norm(actual), expected / np.linalg.norm(expected), atol=1e-10
        )


def test_backpropagated_gradients_give_the_same_inner_product():
    X, _, _ = simulate_arrays(20, column_count=600)
    for view in build_views(X, None, has_named_columns=False).values():
        if view.absorbance_floor is None:
            gradients = np.random.default_rng(0).normal(size=(20, view.output_count))
            expected = (gradients * view.transform(X)).sum(axis=1)
            actual = (view.backpropagate(gradients, X) * X).sum(axis=1)
            np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_absorbance_gradients_equal_finite_differences():
    generator = np.random.default_rng(0)
    X = generator.uniform(0.1, 1, (5, 40))
    step = 1e-7 * generator.normal(size=X.shape)
    view = build_views(X, None, has_named_columns=False)["absorbance_d1"]
    gradients = generator.normal(size=(5, view.output_count))
    expected = np.vecdot(gradients, view.transform(X + step) - view.transform(X))
    actual = np.vecdot(view.backpropagate(gradients, X), step)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_no_window_spans_a_gap_in_the_axis():
    axis = np.r_[1100:1200:2, 1500:1600:2].astype(float)
    X, _, _ = simulate_arrays(20, column_count=100)
    for view in build_views(X, axis, has_named_columns=False).values():
        assert np.ptp(axis[view.windows], axis=1).max() < 100
