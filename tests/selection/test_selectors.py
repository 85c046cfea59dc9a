import numpy as np
import pandas as pd
import pytest
from shared_data import assert_close
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from vicinal import LocalPLSRegressor, Spectra
from vicinal._core.progress import observe_progress
from vicinal.exceptions import InvalidDataError
from vicinal.linear import NoSkillWarning, PLSRegressor, PLSRegressorCV
from vicinal.preprocessing import SNV
from vicinal.scoring import COMPONENT_RULES
from vicinal.selection import IntervalPLS, StepwiseSelector, select_intervals, validate_selection
from vicinal.validation import double_cv

pytestmark = pytest.mark.filterwarnings("ignore::vicinal.linear.NoSkillWarning")


def simulate_single_band(row_count=60, column_count=48, seed=0):
    """Noise, except that columns 12 to 17 carry y."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(row_count, column_count)), rng.normal(size=row_count)
    X[:, 12:18] = 0.3 * X[:, 12:18] + y[:, None]
    return X, y


def label_spectra(X):
    ids = [f"s{row}" for row in range(len(X))]
    return pd.DataFrame(X, ids, [str(1100 + 2 * j) for j in range(X.shape[1])])


@parametrize_with_checks([IntervalPLS(), StepwiseSelector()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def search_by_refitting(X, y, intervals, direction, scale):
    """The full search, refitting every model. Returns (interval, RMSE) per step."""

    def compute_rmse(selected):
        Z = np.hstack([X[:, slice(*intervals[j])] for j in selected])
        models = [PLSRegressor(a, scale=scale) for a in (1, 2, 3)]
        held_out = [cross_val_predict(model, Z, y, cv=KFold(3)) for model in models]
        return min(np.sqrt(np.mean((p - y) ** 2)) for p in held_out)

    all_intervals, moved, errors = range(len(intervals)), [], []
    for _ in range(len(intervals) - (direction == "backward")):
        candidates = {j: {*moved, j} for j in all_intervals if j not in moved}
        scores = {
            j: compute_rmse(s if direction == "forward" else {*all_intervals} - s)
            for j, s in candidates.items()
        }
        moved.append(min(scores, key=scores.get))
        errors.append(scores[moved[-1]])
    return moved, errors


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("scale", [False, True])
def test_search_equals_refitting_every_model(direction, scale):
    X, y = simulate_single_band(21, 100)
    intervals = [(30, 95), (0, 2), (10, 16), (16, 22)]  # uneven, with gaps, one wider than tall
    model = IntervalPLS(
        intervals, direction=direction, scale=scale, max_components=3, cv=KFold(3), full=True
    ).fit(X, y)
    moved, errors = search_by_refitting(X, y, intervals, direction, scale)
    assert model.steps_["interval"].tolist() == moved
    assert_close(model.steps_["rmse"], errors)
    assert_close(model.rmse_, min(errors))
    final = PLSRegressor(model.n_components_, scale=scale).fit(model.transform(X), y)
    assert_close(model.predict(X), final.predict(X[:, model.get_support()]))


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("rule", COMPONENT_RULES)
def test_the_band_with_the_signal_is_found(direction, rule):
    model = IntervalPLS(8, direction=direction, component_rule=rule).fit(*simulate_single_band())
    assert 2 in model.selected_intervals_
    assert model.interval_scores_["rmse"].argmin() == 2


@pytest.mark.parametrize("count", [1, 20, 30, 47, 48])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_partition_has_the_requested_interval_count(count, direction):
    model = IntervalPLS(count, direction=direction, max_steps=1, cv=3).fit(*simulate_single_band())
    assert np.concatenate([np.arange(*pair) for pair in model.intervals_]).tolist() == [*range(48)]
    assert (len(model.intervals_), len(model.steps_)) == (count, 1)


def test_wavelength_limits_work_on_a_descending_axis():
    X, y = simulate_single_band()
    model = IntervalPLS(wavelength_limits=[(1100, 1110), (1134, 1124)], max_steps=1)
    for frame in (label_spectra(X), label_spectra(X).iloc[:, ::-1]):
        kept = model.fit(frame, y).transform(frame)
        assert sorted(kept.columns) == [str(nm) for nm in range(1124, 1135, 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"intervals": 49}, "intervals=49.* 48 "),
        ({"intervals": 0}, "intervals=0"),
        ({"intervals": 2.5}, "intervals=2.5"),
        ({"intervals": [(0, 10), (9, 20)]}, r"\(0, 10\) and \(9, 20\) overlap"),
        ({"intervals": [(40, 49)]}, r"\(40, 49\) does not fit 48"),
        ({"intervals": [(-1, 4)]}, r"\(-1, 4\)"),
        ({"intervals": [(4, 4)]}, r"\(4, 4\)"),
        ({"interval_width": 60}, "interval_width=60.* 48 "),
        ({"wavelength_limits": [(1150, 1300)]}, r"\(1150, 1300\).*1100 to 1194"),
        ({"wavelength_limits": [(1100, 1120), (1120, 1140)]}, r"\(1120, 1140\) overlap"),
        ({"intervals": 4, "interval_width": 5}, "both set"),
        ({"direction": "up"}, "direction='up'"),
        ({"cv": 61}, "cv=61"),
    ],
)
def test_invalid_parameters_are_rejected(options, message):
    X, y = simulate_single_band()
    with pytest.raises(ValueError, match=message):
        IntervalPLS(**options).fit(label_spectra(X), y)


def test_backward_search_rejects_too_many_intervals():
    with pytest.raises(ValueError, match=r"2001 intervals.* 2000"):
        IntervalPLS(2001, direction="backward").fit(*simulate_single_band(14, 2001))


def test_component_counts_are_capped_for_few_samples_and_narrow_intervals():
    model = IntervalPLS(200, max_components=20).fit(*simulate_single_band(14, 400))
    assert model.interval_scores_["n_components"].max() <= 2
    assert len(model.global_curve_) == 12
    assert np.isfinite(model.steps_["rmse"]).all()


def test_search_reports_progress_and_is_independent_of_n_jobs():
    X, y = simulate_single_band(200, 200)
    events = []
    with observe_progress(
        lambda label, completed_count, total_count: events.append(completed_count)
    ):
        single_threaded = IntervalPLS(full=True, max_steps=3, n_jobs=1).fit(X, y)
    assert events == [0, 1, 2, 3]
    assert single_threaded.steps_.equals(
        IntervalPLS(full=True, max_steps=3, n_jobs=2).fit(X, y).steps_
    )


@pytest.mark.parametrize("selector", [IntervalPLS(8), StepwiseSelector()], ids=repr)
class TestBothSelectors:
    def test_a_frame_keeps_its_ids_and_wavelengths(self, selector):
        X, y = simulate_single_band()
        X = label_spectra(X)
        fitted = clone(selector).fit(X, y)
        assert fitted.transform(X.iloc[:, ::-1]).equals(X.loc[:, fitted.get_support()])
        assert_close(fitted.predict(X.iloc[:, ::-1]), fitted.predict(X))

    def test_selector_precedes_a_local_model_in_a_pipeline(self, selector):
        X, y = simulate_single_band(120)
        model = make_pipeline(clone(selector), LocalPLSRegressor(n_neighbors=40, n_components=1))
        assert model.fit(label_spectra(X[:90]), y[:90]).score(label_spectra(X[90:]), y[90:]) > 0.8

    def test_selection_is_invariant_to_units(self, selector):
        X, y = simulate_single_band()
        X[:, 30:36] = 0.1
        original, rescaled = clone(selector).fit(X, y), clone(selector).fit(X * 1e-9, y * 1e-9)
        assert np.array_equal(original.get_support(), rescaled.get_support())
        assert_close(rescaled.predict(X * 1e-9) * 1e9, original.predict(X))

    def test_constant_target_warns(self, selector):
        X, _ = simulate_single_band()
        with pytest.warns(NoSkillWarning):
            fitted = clone(selector).fit(X, np.full(60, 0.7))
        assert_close(fitted.predict(X), np.full(60, 0.7))

    def test_noise_rarely_passes_the_skill_test(self, selector):
        rng = np.random.default_rng(0)
        fits = [
            clone(selector).fit(rng.normal(size=(40, 48)), rng.normal(size=40)) for _ in range(40)
        ]
        # At a true rate of 5 %, 5 or more of 40 has a probability of 0.05.
        assert sum(fitted.beats_mean_ for fitted in fits) < 5
        assert clone(selector).fit(*simulate_single_band(40)).beats_mean_

    def test_final_regressor_reproduces_the_predictions(self, selector):
        X, y = simulate_single_band()
        fitted = clone(selector).fit(X, y)
        regressor = clone(fitted.get_final_regressor()).fit(fitted.transform(X), y)
        assert_close(regressor.predict(fitted.transform(X)), fitted.predict(X))

    def test_pure_noise_shows_no_skill_under_double_cv(self, selector):
        rng = np.random.default_rng(3)
        X, y = rng.normal(size=(50, 200)), rng.normal(size=50)
        model = make_pipeline(clone(selector), PLSRegressorCV(5))
        assert model.fit(X, y).score(X, y) > 0.3
        assert double_cv(model, X, y).r2 < 0.05
        assessment = validate_selection(selector, X, y)
        assert not assessment.helps
        assert "does not help" in assessment.verdict


def test_validation_confirms_a_selection_that_helps():
    X, y = simulate_single_band(60, 240)
    selector = IntervalPLS(40, max_steps=2)
    assessment = validate_selection(selector, label_spectra(X), y, cv=KFold(4))
    assert assessment.verdict.startswith("Selection helps")
    assert (assessment.frequency[2], assessment.limits[2].tolist()) == (1, [1124, 1134])
    for model, rmse in [(selector, assessment.rmse), (PLSRegressorCV(), assessment.full_rmse)]:
        errors = cross_val_predict(model, X, y, cv=KFold(4)) - y
        assert_close(rmse, np.sqrt(np.mean(errors**2)))


def test_baseline_is_the_pipeline_without_the_selector():
    X, y = simulate_single_band()
    pipeline = make_pipeline(SNV(), IntervalPLS(8), PLSRegressor(2))
    expected = cross_val_predict(make_pipeline(SNV(), PLSRegressor(2)), X, y, cv=KFold(3))
    assert_close(validate_selection(pipeline, X, y, cv=KFold(3)).full_predictions[0], expected)


def run_stepwise_by_refitting(X, y):
    def compute_bic(columns):
        design = np.column_stack([np.ones(len(y)), X[:, sorted(columns)]])
        residuals = y - design @ np.linalg.lstsq(design, y)[0]
        fit = len(y) * (np.log(2 * np.pi * np.mean(residuals**2)) + 1)
        return fit + np.log(len(y)) * (len(columns) + 2)

    selected, path = set(), [compute_bic([])]
    while (
        compute_bic(best := min((selected ^ {j} for j in range(X.shape[1])), key=compute_bic))
        < path[-1]
    ):
        selected = best
        path.append(compute_bic(best))
    return sorted(selected), path


@pytest.mark.parametrize("row_count", [35, 200])
def test_stepwise_equals_refitting_every_model(row_count):
    rng, removals = np.random.default_rng(0), 0
    for _ in range(5):
        X = rng.normal(size=(row_count, 10))
        X[:, 0] = X[:, 1:4].sum(axis=1) + 0.7 * X[:, 0]  # a proxy: enters first, may leave later
        y = X[:, 1:4].sum(axis=1) + 0.1 * rng.normal(size=row_count)
        model = StepwiseSelector().fit(X, y)
        selected, path = run_stepwise_by_refitting(X, y)
        assert model.selected_columns_.tolist() == selected
        assert_close(model.bic_path_, path)
        removals += (~model.steps_["added"]).sum()
    assert removals


def test_stepwise_skips_duplicate_columns_and_stops_at_an_exact_fit():
    X = np.random.default_rng(0).normal(size=(30, 6))
    X[:, 3] = X[:, 0]
    model = StepwiseSelector().fit(X, 2 * X[:, 0] - X[:, 1] + 5)
    assert model.get_support().sum() == 2
    assert_close(model.predict(X), 2 * X[:, 0] - X[:, 1] + 5)


def test_selected_ranges_merge_adjacent_intervals():
    X, y = simulate_single_band()
    model = IntervalPLS([(12, 15), (15, 18), (20, 22)], direction="backward", max_steps=1)
    assert model.fit(label_spectra(X), y).selected_ranges_.tolist() == [[1124, 1134]]


def test_select_intervals_equals_the_separate_calls_on_the_rows_with_a_value():
    X, y = simulate_single_band()
    X = label_spectra(X)
    spectra = Spectra(X, pd.DataFrame({"Fat": np.r_[np.nan, y[1:]]}, index=X.index))
    selector = IntervalPLS(8, max_steps=2)
    result = select_intervals(spectra, "fat", selector)
    assert (result.targets, result.missing_count, result.sample_count) == (["Fat"], 1, 59)
    assert result.selector.steps_.equals(clone(selector).fit(X[1:], y[1:]).steps_)
    assert result.assessment.rmse == pytest.approx(validate_selection(selector, X[1:], y[1:]).rmse)
    assert result.assessment.tabulate_intervals(result.selector)["frequency"][2] == 1
    assert 2 not in result.assessment.find_unstable_intervals(result.selector)


def test_detected_replicates_are_validated_like_explicit_groups():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 120)).repeat(3, axis=0) + 0.01 * rng.normal(size=(75, 120))
    y = rng.normal(size=25).repeat(3)
    spectra = Spectra(pd.DataFrame(X), pd.DataFrame({"noise": y}))
    selector = IntervalPLS(4)
    assert select_intervals(spectra, "noise", selector, detect_dependence=False).assessment.r2 > 0.9
    result = select_intervals(spectra, "noise", selector)
    assert result.sample_count == 25
    groups = np.arange(75) // 3
    expected = validate_selection(selector, X, y, groups=groups, detect_dependence=False)
    assert_close(result.assessment.predictions, expected.predictions)
    assert_close(validate_selection(selector, X, y).predictions, expected.predictions)


@pytest.mark.parametrize(
    ("values", "message"),
    [(["oat", "rye"] * 30, "holds classes"), ([1.5, 2.5, 4.5] + [np.nan] * 57, "are 3 samples")],
)
def test_select_intervals_rejects_an_unusable_target(values, message):
    spectra = Spectra(pd.DataFrame(simulate_single_band()[0]), pd.DataFrame({"target": values}))
    with pytest.raises(InvalidDataError, match=message):
        select_intervals(spectra, "target")
