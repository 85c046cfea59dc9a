import numpy as np
import pytest
from shared_data import cases

from vicinal.scoring import COMPONENT_RULES, beats_mean, choose_components


def apply_rule_by_definition(rule, rmse, errors, fold_mse):
    counts = range(1, len(rmse))
    if rule == "minimum":
        return np.argmin(rmse)
    if rule == "one_sigma":
        margin = errors.std(axis=0, ddof=1) / len(errors) ** 0.5
        return next(a for a in range(len(rmse)) if rmse[a] - margin[a] < rmse.min())
    if rule == "standard_error":
        mean = fold_mse.mean(axis=0)
        best = min(counts, key=lambda a: mean[a])
        limit = mean[best] + 2 * fold_mse[:, best].std(ddof=1) / len(fold_mse) ** 0.5
        return next(a for a in counts if mean[a] < limit)
    if len(counts) < 3:
        return min(counts, key=lambda a: rmse[a])
    ratio = 0.95 if rule == "wold" else 1
    return next((a for a in counts[:-1] if rmse[a + 1] ** 2 / rmse[a] ** 2 > ratio), counts[-1])


@pytest.mark.parametrize("rule", COMPONENT_RULES)
def test_padded_curves_in_one_call_equal_the_definition(rule):
    rng = np.random.default_rng(1)
    errors = rng.normal(size=(300, 40, 9)) * np.cumprod(rng.uniform(0.7, 1.15, (300, 1, 9)), -1)
    lengths = rng.integers(2, 10, 300)
    errors = np.where(np.arange(9) < lengths[:, None, None], errors, np.nan)
    rmse, fold_mse = np.sqrt((errors**2).mean(1)), (errors**2).reshape(300, 5, 8, 9).mean(2)
    expected = [
        apply_rule_by_definition(rule, rmse[i, :n], errors[i, :, :n], fold_mse[i, :, :n])
        for i, n in enumerate(lengths)
    ]
    assert (
        choose_components(rule, rmse, errors=errors, fold_mse=fold_mse, factor=2).tolist()
        == expected
    )


@cases("mdatools", "ipls")
def test_counts_equal_mdatools(case):
    rule = {"min": "first_minimum", "wold": "wold"}[case["params"]["ncomp_criterion"]]
    steps = case["expected"]["steps"]
    assert [choose_components(rule, [0, *curve]) for curve in steps["rmse_by_ncomp"]] == steps[
        "ncomp"
    ]


@pytest.mark.parametrize("rule", COMPONENT_RULES)
def test_a_perfect_fit_stops_where_it_is_reached(rule):
    curve = np.array([2.0, 1, 0, 0, 0])
    assert choose_components(rule, curve, errors=[curve], fold_mse=[curve**2]) == 2


def test_rising_curve_gives_zero_components_if_allowed():
    assert choose_components("minimum", [1, 3, 2]) == 0
    assert choose_components("minimum", [1, 3, 2], allow_zero=False) == 2
    assert beats_mean([[1, 3, 2], [3, 1, 2]]).tolist() == [False, True]


@pytest.mark.parametrize("rule", ["best", "one_sigma", "standard_error"])
def test_unknown_rule_or_missing_argument_is_rejected(rule):
    with pytest.raises(ValueError, match=f"component_rule='{rule}'"):
        choose_components(rule, [2, 1])
