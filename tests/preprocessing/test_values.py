"""Each step against other software, or against its definition written out."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from shared_data import assert_close, cases, spectra, table
from sklearn.pipeline import make_pipeline

from vicinal.exceptions import InvalidSpectrumError, VicinalError
from vicinal.preprocessing import (
    EMSC,
    MSC,
    SNV,
    Absorbance,
    BaselineRemoval,
    Binning,
    Detrend,
    GapDerivative,
    RangeCut,
    Resample,
    SavitzkyGolay,
    SpliceCorrection,
)
from vicinal.simulate import simulate_library

X = simulate_library(8, 100).loc[:, "1100":].rename(columns=float)
axis = X.columns.to_numpy()


def make_recorded_steps(name, parameters):
    if name == "savgol":
        return [
            SavitzkyGolay(
                parameters["window"],
                parameters["degree"],
                parameters["deriv"],
                edges=parameters.get("edges", "trim"),
                spacing=parameters.get("delta"),
            )
        ]
    if name == "gap_derivative":
        return [GapDerivative(parameters["gap"], parameters["segment"], parameters["deriv"])]
    if name == "snv_detrend":
        return [SNV(ddof=1), Detrend(parameters["degree"])]
    return [{"snv": SNV(parameters.get("ddof", 1)), "msc": MSC()}[name]]


def assert_matches_recorded_case(case):
    steps = []
    for parameters in case["preprocess"]:
        steps += make_recorded_steps(parameters["step"], parameters)
    model = make_pipeline(*(steps or make_recorded_steps(case["method"], case["params"])))
    rows = spectra(case["data"])
    model.fit(rows[table(case["data"])["set"] == "train"])
    assert_close(model.transform(rows.iloc[case["params"]["rows"]]), case["expected"]["values"])


@cases("jchemo", "preprocess")
def test_equal_to_jchemo(case):
    assert_matches_recorded_case(case)


@cases("resemble", "preprocess", "snv", "snv_detrend", "savgol", "msc", "gap_derivative")
def test_equal_to_prospectr(case):
    assert_matches_recorded_case(case)


@pytest.mark.parametrize("settings", [(1, 0, 0), (3, 1, 1), (11, 2, 0), (21, 3, 2), (15, 5, 3)])
def test_savitzky_golay_equals_scipy(settings):
    assert_close(
        SavitzkyGolay(*settings).fit_transform(X), savgol_filter(X, *settings, mode="nearest")
    )


@pytest.mark.parametrize(
    "order", [np.arange(100), np.arange(100)[::-1], np.roll(np.arange(100), 9)]
)
@pytest.mark.parametrize(
    "step",
    [
        SavitzkyGolay(9, 2, 1, edges="trim"),
        GapDerivative(5, 3),
        GapDerivative(4, 3),
        GapDerivative(4, 4),
    ],
)
def test_slope_per_nanometre_is_exact_for_a_parabola_in_any_column_order(step, order):
    parabola = pd.DataFrame([axis**2], columns=axis).iloc[:, order]
    slope = step.set_params(spacing="axis").fit_transform(parabola)
    assert_close(slope.iloc[0], 2 * slope.columns)


@pytest.mark.parametrize("edges", ["nearest", "trim"])
def test_filter_does_not_cross_axis_gap(edges):
    ranges = [(1100, 1500), (2000, 2400)]
    step = SavitzkyGolay(9, 2, 1, edges=edges)
    separate_results = [step.fit_transform(RangeCut(limits).fit_transform(X)) for limits in ranges]
    assert step.fit_transform(RangeCut(ranges).fit_transform(X)).equals(
        pd.concat(separate_results, axis=1)
    )


def test_detrend_uses_the_wavelengths_of_an_uneven_axis():
    uneven = X.iloc[:, np.r_[:30, 60:100:3]]
    expected = [
        x - np.polynomial.Polynomial.fit(uneven.columns, x, 3)(uneven.columns.to_numpy())
        for x in uneven.to_numpy()
    ]
    assert_close(Detrend(3).fit_transform(uneven), expected)


def test_emsc_equals_least_squares():
    water = np.exp(-(((axis - 1940) / 40) ** 2))
    design = np.c_[X.iloc[0], water, np.vander(axis / 1000, 3)]
    fit = np.linalg.lstsq(design, X.T)[0]
    expected = (X - (design[:, 1:] @ fit[1:]).T) / fit[0][:, None]
    step = EMSC(reference=X.iloc[0, ::-1], interferents=[1e-20 * water])
    assert_close(step.fit_transform(X), expected)


def test_msc_undoes_gain_and_offset():
    assert_close(MSC().fit(X).transform([3 * X.mean() + 2])[0], X.mean())


def test_ranges_include_their_ends_on_descending_axis():
    cut = RangeCut([(1128, 1100), (2480, np.inf)]).fit_transform(X.iloc[:, ::-1])
    assert cut.equals(X[[2486, 1128, 1114, 1100]])


def test_resampling_equals_numpy_from_any_axis():
    new = np.linspace(2486, 1100, 77)
    expected = [np.interp(new, axis, row) for row in X.to_numpy()]
    assert_close(Resample(new).fit_transform(X.iloc[:, ::-1]), expected)
    assert_close(Resample(new, wavelengths=axis).fit_transform(X.to_numpy()), expected)
    assert_close(Resample().fit(pd.DataFrame([new], columns=new)).transform(X), expected)


def test_binning_equals_mean_of_reshaped_columns():
    binned = Binning(4).fit_transform(X)
    assert_close(binned, X.to_numpy().reshape(8, 25, 4).mean(axis=2))
    assert_close(binned.columns, axis.reshape(25, 4).mean(axis=1))


def test_bins_cover_both_ends_of_each_range():
    binned = Binning(3).fit_transform(X.iloc[:, np.r_[:7, 50:53]])
    expected = [X.iloc[:, start : start + 3].mean(axis=1) for start in (0, 2, 4, 50)]
    assert_close(binned.T, expected)


def test_absorbance_inverts_reflectance():
    assert_close(Absorbance().fit_transform(10**-X), X)
    assert_close(Absorbance(percent=True).fit_transform(100 * 10**-X), X)


def test_nonpositive_reflectance_raises_unless_floor_is_set():
    reflectance = pd.DataFrame([[0.1, 0.1], [0.1, 0.0]], index=["a", "b"])
    with pytest.raises(InvalidSpectrumError, match="sample 'b' has a value of 0 or less"):
        Absorbance().fit_transform(reflectance)
    assert_close(Absorbance(floor=1e-3).fit_transform(reflectance), [[1, 1], [1, 3]])


@pytest.mark.parametrize("method", ["asls", "arpls", "polynomial", "rubberband"])
def test_baseline_removal_recovers_peaks_on_curved_background(method):
    shifts = np.linspace(1800, 400, 700)
    peaks = sum(np.exp(-(((shifts - centre) / 8) ** 2)) for centre in (620, 1001, 1450))
    background = 20 + 5 * np.exp(-shifts / 900)
    noise = np.random.default_rng(0).normal(0, 1e-3, len(shifts))
    raman = pd.DataFrame([peaks + background + noise], columns=shifts)
    # The background varies by 2.5 peak heights.
    assert_close(BaselineRemoval(method).fit_transform(raman).iloc[0], peaks, tolerance=0.05)


@pytest.mark.parametrize("method", ["asls", "arpls", "polynomial", "rubberband"])
def test_baseline_removal_maps_flat_and_linear_spectra_to_zero(method):
    lines = np.array([np.full(50, 3.0), np.linspace(1, 2, 50)])
    np.testing.assert_allclose(BaselineRemoval(method).fit_transform(lines), 0, atol=1e-6)


def test_asymmetric_least_squares_equals_dense_iteration():
    spectrum = X.to_numpy()[0]
    differences = np.diff(np.eye(len(spectrum)), 2, axis=0)
    weights = np.ones(len(spectrum))
    for _ in range(50):
        system = np.diag(weights) + 300 * differences.T @ differences
        baseline = np.linalg.solve(system, weights * spectrum)
        weights = np.where(spectrum > baseline, 0.05, 0.95)
    step = BaselineRemoval(smoothness=300, asymmetry=0.05)
    assert_close(step.fit_transform([spectrum])[0], spectrum - baseline)


@pytest.mark.parametrize("method", ["offset", "gain"])
def test_splice_correction_restores_line_across_four_detectors(method):
    line = 0.2 + axis / 5000
    joins = [axis[19], axis[59] + 3, axis[79]]
    jumps = np.repeat([0.05, 0, -0.03, 0.02], [20, 40, 20, 20])
    measured = line + jumps if method == "offset" else line * (1 + jumps)
    descending = pd.DataFrame([measured], columns=axis).iloc[:, ::-1]
    corrected = SpliceCorrection(joins, method=method).fit_transform(descending)
    assert_close(corrected.iloc[0], line[::-1])


def test_splice_gain_raises_for_nonpositive_signal():
    with pytest.raises(InvalidSpectrumError, match="not positive at a join"):
        SpliceCorrection(1800, method="gain").fit_transform(-X)


@pytest.mark.parametrize(
    ("step", "data", "message"),
    [
        (SavitzkyGolay(10), X, "window=10, but it must be odd"),
        (SavitzkyGolay(5, 5), X, "degree=5"),
        (SavitzkyGolay(5, 1, 2), X, "deriv=2"),
        (SavitzkyGolay(101), X, "window of 101.* have 100"),
        (SavitzkyGolay(edges="wrap"), X, "edges='wrap'"),
        (SavitzkyGolay(spacing="axis"), X.to_numpy(), "spacing='axis' needs a DataFrame"),
        (SavitzkyGolay(spacing="axis"), X.rename(columns=lambda nm: 1e7 / nm), "evenly spaced"),
        (GapDerivative(), X.iloc[:, np.r_[:8, 50:58]], "longest contiguous range has 8"),
        (RangeCut((400, 700)), X, "400-700 contains no wavelength.* 1100 to 2486"),
        (RangeCut(1100), X, "ranges=1100"),
        (RangeCut((1100, 1200)), X.to_numpy(), "needs to know the wavelengths"),
        (Resample([1100, 2487]), X, "2487 lies outside"),
        (Resample([1100], wavelengths=[1, 2]), X.to_numpy(), "wavelengths has 2 values"),
        (Binning(101), X, "size=101 needs 101 wavelengths"),
        (SpliceCorrection(1000), X, "joins=1000 leaves a detector without wavelengths"),
        (SpliceCorrection(["VNIR"]), X, "joins='VNIR'"),
        (BaselineRemoval("spline"), X, "method='spline'"),
        (MSC(np.ones(100)), X, "reference spectrum .* is flat"),
        (MSC(np.arange(7)), X, "reference does not match"),
    ],
)
def test_invalid_parameters_raise_in_fit(step, data, message):
    with pytest.raises(VicinalError, match=message):
        step.fit(data)
