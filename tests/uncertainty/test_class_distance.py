"""The distance to the predicted class: its false alarm rate, and its power against new classes."""

import numpy as np
import pytest
from shared_data import assert_close

from vicinal.uncertainty.class_distance import FALSE_ALARM_RATE, ClassDistanceModel

COLUMN_COUNT = 40


def simulate_classes(rng, class_codes):
    """Classes that differ along minor directions, beneath variation that they all share."""
    basis = np.random.default_rng(0).normal(size=(8, COLUMN_COUNT))
    shared_variation = 3 * rng.normal(size=(len(class_codes), 4)) @ basis[:4]
    noise = 0.2 * rng.normal(size=(len(class_codes), COLUMN_COUNT))
    return shared_variation + 0.3 * basis[4 + class_codes] + noise


def fit_model(X, class_codes, group_codes=None):
    group_codes = np.arange(len(X)) if group_codes is None else group_codes
    return ClassDistanceModel.fit(X, class_codes, group_codes, None, False)


def test_known_classes_pass_and_a_new_class_is_flagged():
    rng = np.random.default_rng(1)
    class_codes = np.arange(150) % 3
    query_codes = np.arange(600) % 3
    known = simulate_classes(rng, query_codes)
    unknown = simulate_classes(rng, np.full(600, 3))
    models = [fit_model(simulate_classes(rng, class_codes), class_codes) for _ in range(8)]
    false_alarms = np.mean([model.compute_ratios(known, query_codes) > 1 for model in models])
    # The folds' models have a fifth fewer rows, so the limits are conservative.
    assert 0.2 * FALSE_ALARM_RATE < false_alarms < 1.3 * FALSE_ALARM_RATE
    assert np.mean(models[0].compute_ratios(unknown, query_codes) > 1) > 0.9


def test_groups_keep_the_false_alarm_rate_for_replicated_scans():
    rng = np.random.default_rng(2)
    group_codes = np.arange(180) // 3
    class_codes = group_codes % 3
    X = simulate_classes(rng, np.arange(60) % 3)[group_codes]
    X += 0.01 * rng.normal(size=X.shape)
    query_codes = np.arange(600) % 3
    queries = simulate_classes(rng, query_codes)
    assert np.mean(fit_model(X, class_codes).compute_ratios(queries, query_codes) > 1) > 0.5
    grouped = fit_model(X, class_codes, group_codes)
    assert np.mean(grouped.compute_ratios(queries, query_codes) > 1) < 0.1


def test_ratios_are_invariant_to_units_and_to_the_batch():
    class_codes = np.arange(90) % 3
    X = simulate_classes(np.random.default_rng(3), class_codes)
    model = fit_model(X, class_codes)
    ratios = model.compute_ratios(X, class_codes)
    assert_close(fit_model(1e-9 * X, class_codes).compute_ratios(1e-9 * X, class_codes), ratios)
    assert model.compute_ratios(X[7:8], class_codes[7:8]) == pytest.approx(ratios[7], rel=1e-12)


def test_small_class_has_no_limit_and_is_not_stored():
    class_codes = np.repeat([0, 1, 2], [30, 4, 30])
    X = simulate_classes(np.random.default_rng(4), class_codes)
    model = fit_model(X, class_codes)
    assert np.array_equal(np.isnan(model.compute_ratios(X, class_codes)), class_codes == 1)
    assert not model.metrics[0].centers[1].any()
    tiny_model = fit_model(X[28:33], class_codes[28:33])
    assert np.isnan(tiny_model.compute_ratios(X[:2], class_codes[:2])).all()


def test_identical_rows_accept_only_themselves():
    class_codes = np.arange(20) % 2
    X = np.eye(2, 30)[class_codes]
    model = fit_model(X, class_codes)
    assert (model.compute_ratios(X, class_codes) <= 1 + 1e-9).all()
    assert (model.compute_ratios(X, 1 - class_codes) > 1).all()
