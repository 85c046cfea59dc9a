import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from shared_data import assert_close, needs_shared, spectra, table
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from vicinal.preprocessing import PiecewiseDirectStandardization, parse_steps
from vicinal.scoring import rmsep
from vicinal.simulate import simulate_library

library = simulate_library(200, 200, 2)
first = library.loc[:, "1100":].rename(columns=float)


def simulate_second_instrument(X):
    """A shift of 1.3 columns, a blur, a sloping gain, an offset and some noise."""
    columns = np.arange(X.shape[1])
    shifted = CubicSpline(columns, X, axis=1)(np.minimum(columns + 1.3, columns[-1]))
    blurred = gaussian_filter1d(shifted, 1.2, axis=1, mode="nearest")
    noise = np.random.default_rng(0).normal(0, 2e-5, X.shape)
    return pd.DataFrame(
        blurred * np.linspace(1.02, 1.1, len(columns)) + 0.01 + noise, X.index, X.columns
    )


second = simulate_second_instrument(first)


class SelfStandardization(PiecewiseDirectStandardization):
    """scikit-learn's checks pass reference values as y, where this step needs spectra."""

    def _learn(self, values, X, y):
        super()._learn(values, X, None if y is None else 2 * values + 1)


@parametrize_with_checks([SelfStandardization()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("recipe", ["none", "snv,d2"])
@pytest.mark.parametrize("count", [10, 30])
@pytest.mark.parametrize(
    ("name", "target"),
    [
        (None, "protein"),
        pytest.param("nirsoil", "Ciso", marks=needs_shared),
        pytest.param("tecator", "fat", marks=needs_shared),
    ],
)
def test_transfer_removes_most_of_added_error(name, target, count, recipe):
    y = (table(name) if name else library)[target].dropna()
    X = (spectra(name) if name else first).loc[y.index]
    other = simulate_second_instrument(X)
    train = np.arange(len(y)) % 3 > 0
    model = make_pipeline(*parse_steps(recipe), PLSRegression(10, scale=False)).fit(
        X[train], y[train]
    )
    transfer = PiecewiseDirectStandardization().fit(other[train].sample(count, random_state=0), X)
    original, before, after = (
        rmsep(y[~train], model.predict(new[~train]))
        for new in (X, other, transfer.transform(other))
    )
    assert before > 1.05 * original
    assert after - original < 0.2 * (before - original)


def test_rows_are_matched_by_id_and_columns_by_wavelength():
    expected = PiecewiseDirectStandardization().fit(second[:15], first[:15]).transform(second)
    shuffled = first.sample(frac=1, random_state=0).iloc[:, ::-1]
    actual = (
        PiecewiseDirectStandardization().fit(second.iloc[:15, ::-1], shuffled).transform(second)
    )
    pd.testing.assert_frame_equal(actual.iloc[:, ::-1], expected)


def test_the_result_is_on_the_axis_of_the_first_instrument():
    coarse = first.iloc[:, 10:-10:2]
    result = PiecewiseDirectStandardization().fit(second[:20], coarse).transform(second)
    assert result.columns.equals(coarse.columns)
    assert np.std((result - coarse).to_numpy()) < 0.05 * np.std(
        (second[coarse.columns] - coarse).to_numpy()
    )


def test_without_pooling_it_is_least_squares_on_each_window():
    A, B = np.random.default_rng(0).normal(size=(2, 30, 9))
    design = np.c_[A[:, 3:6], np.ones(30)]
    actual = PiecewiseDirectStandardization(3, penalty=1e-14, pooling=0).fit_transform(A, B)
    assert_close(actual[:, 4], design @ np.linalg.lstsq(design, B[:, 4])[0])


def test_identical_instruments_give_identity():
    assert_close(PiecewiseDirectStandardization().fit(first[:5], first).transform(first), first)


def test_result_is_independent_of_units_and_batch():
    A, B = second.to_numpy(copy=True), first.to_numpy(copy=True)
    A[:, :20], B[:, :20] = 0.1, 0.3
    step = PiecewiseDirectStandardization().fit(A[:20], B[:20])
    rescaled = PiecewiseDirectStandardization().fit(1e-9 * A[:20], 1e-9 * B[:20])
    assert_close(rescaled.transform(1e-9 * A), 1e-9 * step.transform(A), 1e-6)
    np.testing.assert_array_equal(step.transform(A[[33]])[0], step.transform(A)[33])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (second[:10], first[1:], "no value for sample 'S0001'"),
        (second[:2], first, "at least 3"),
        (second[:10], library["fat"], r"fit\(second, first\)"),
        (second.iloc[:10, 5:], first, "1100 lies outside"),
        (second.to_numpy(), first.to_numpy()[:, 1:], "200 and 199 columns"),
    ],
)
def test_invalid_standards_raise(X, y, message):
    with pytest.raises(ValueError, match=message):
        PiecewiseDirectStandardization().fit(X, y)


def test_oversized_window_raises_before_allocation():
    with pytest.raises(ValueError, match="window=100001, but the limit for 200 wavelengths"):
        PiecewiseDirectStandardization(100_001).fit(second[:10], first)
