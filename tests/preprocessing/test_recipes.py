import numpy as np
import pytest
from shared_data import assert_close
from sklearn.pipeline import make_pipeline

from vicinal.preprocessing import parse_steps
from vicinal.preprocessing.filters import get_bin_starts
from vicinal.preprocessing.recipes import RECIPES, list_candidate_recipes
from vicinal.simulate import simulate_library


def standardize_rows(values):
    return (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)


@pytest.mark.parametrize("key", RECIPES)
@pytest.mark.parametrize(("column_count", "bin_size"), [(30, 1), (701, 3), (2000, 8)])
def test_printed_recipe_reproduces_combined_kernel(key, column_count, bin_size):
    X = simulate_library(3, column_count).loc[:, "1100":]
    recipe = RECIPES[key].adapt(column_count, bin_size)
    kernel = recipe.compute_kernel()
    values = standardize_rows(X.to_numpy()) if recipe.snv_before else X.to_numpy()
    starts = get_bin_starts(column_count, len(kernel), bin_size)
    expected = np.array([np.correlate(row, kernel)[starts] for row in values])
    if recipe.snv_after:
        expected = standardize_rows(expected)
    pipeline = make_pipeline(*parse_steps(str(recipe)), "passthrough")
    assert_close(pipeline.fit_transform(X), expected)


@pytest.mark.parametrize(
    ("column_count", "expected"),
    [
        (100, "savgol:11:2:2:trim,snv"),
        (24, "savgol:7:2:2:trim,snv"),
        (2200, "savgol:23:2:2:trim,snv"),
    ],
)
def test_window_adapts_to_column_count(column_count, expected):
    assert str(RECIPES["d2_snv"].adapt(column_count, 1)) == expected


@pytest.mark.parametrize(
    ("column_count", "allow_snv", "allow_derivatives", "expected_keys"),
    [
        (9, True, True, ["none"]),
        (21, True, True, ["none", "snv"]),
        (41, True, True, ["none", "snv", "d1", "snv_d1"]),
        (42, True, True, ["none", "snv", "d1", "snv_d1", "snv_d2"]),
        (42, False, True, ["none", "d1"]),
        (42, True, False, ["none", "snv"]),
    ],
)
def test_candidates_suit_the_spectra(column_count, allow_snv, allow_derivatives, expected_keys):
    actual = list_candidate_recipes(
        column_count, allow_snv=allow_snv, allow_derivatives=allow_derivatives
    )
    assert actual == [RECIPES[key] for key in expected_keys]
