"""The contract that every step satisfies."""

import copy

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from vicinal.exceptions import InvalidSpectrumError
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
from vicinal.preprocessing.base import learns_from_data
from vicinal.simulate import simulate_library

library = simulate_library(30, 100)
X = library.loc[:, "1100":]
STEPS = [
    SNV(),
    MSC(),
    EMSC(),
    Detrend(),
    SavitzkyGolay(11, 3, 2),
    SavitzkyGolay(7, 2, 1, edges="trim", spacing="axis"),
    GapDerivative(),
    GapDerivative(4, 3),
    RangeCut([(1200, 1500), (2000, 2200)]),
    Resample(np.arange(1105, 2400, 9.5)),
    Binning(3),
    Absorbance(),
    BaselineRemoval(),
    SpliceCorrection((1400, 1800), method="gain"),
]
parametrize_steps = pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)


def get_expected_failures(step):
    if isinstance(step, SNV | EMSC):
        return {"check_estimators_dtypes": "its integer data contain a flat row, which is rejected"}
    return {}


@parametrize_with_checks(
    [
        SNV(),
        MSC(),
        EMSC(0),
        Detrend(),
        SavitzkyGolay(),
        GapDerivative(edges="nearest"),
        RangeCut(),
        Resample(),
        Binning(),
        Absorbance(floor=1e-3),
        BaselineRemoval(),
        SpliceCorrection(),
    ],
    expected_failed_checks=get_expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@parametrize_steps
@pytest.mark.parametrize(("rows", "columns"), [(250, 333), (15, 10_001)])
def test_row_is_bit_identical_in_any_batch(step, rows, columns):
    spectra = simulate_library(rows, columns).loc[:, "1100":]
    step = clone(step).fit(spectra)
    values = spectra.to_numpy()
    expected = step.transform(values)
    np.testing.assert_array_equal(step.transform(values[::-1])[::-1], expected)
    for row in (0, 7, rows - 1):
        np.testing.assert_array_equal(step.transform(values[[row]])[0], expected[row])


@parametrize_steps
def test_labels_are_preserved_and_input_is_unmodified(step):
    spectra = X.copy()
    step = clone(step)
    result = step.fit_transform(spectra)
    assert spectra.equals(X)
    assert result.index.equals(X.index)
    assert result.columns.astype(float).tolist() == list(map(float, step.get_feature_names_out()))
    assert isinstance(step.transform(X.to_numpy()), np.ndarray)
    relabelled = X.rename(columns=float).iloc[:, ::-1]
    pd.testing.assert_frame_equal(step.transform(relabelled), result)
    frame = step.set_output(transform="pandas").transform(X.to_numpy())
    assert frame.columns.tolist() == step.get_feature_names_out().tolist()


@parametrize_steps
def test_result_is_equivariant_to_units(step):
    expected = clone(step).fit_transform(X).to_numpy()
    actual = clone(step).fit_transform(X * 1e-9)
    if isinstance(step, Absorbance):
        actual -= 9
    elif not isinstance(step, SNV):
        actual /= 1e-9
    np.testing.assert_allclose(actual, expected, atol=1e-11)


@parametrize_steps
@pytest.mark.parametrize("spectra", [X, X.rename(columns=float)], ids=["text", "float"])
def test_pandas_output_configuration_gives_same_values(step, spectra):
    pipeline = make_pipeline(Binning(1), clone(step), SNV())
    expected = pipeline.fit_transform(spectra)
    with config_context(transform_output="pandas"):
        actual = pipeline.fit(spectra).transform(spectra)
    np.testing.assert_array_equal(actual, expected)
    assert actual.index.equals(spectra.index)


@pytest.mark.parametrize("step", [RangeCut((1200, 1500)), Resample([1101, 1300])])
def test_wavelengths_parameter_overrides_generated_column_names(step):
    step = clone(step).set_params(wavelengths=X.columns.astype(float))
    pipeline = make_pipeline(SNV(), step)
    expected = pipeline.fit_transform(X.to_numpy())
    with config_context(transform_output="pandas"):
        actual = pipeline.fit(X.to_numpy()).transform(X.to_numpy())
    np.testing.assert_array_equal(actual, expected)


@parametrize_steps
def test_learns_is_true_if_result_depends_on_training_rows(step):
    first, second = (clone(step).fit(rows).transform(X) for rows in (X[:5], X[5:]))
    assert first.equals(second) != learns_from_data(step)


def test_foreign_transformer_is_assumed_to_learn():
    assert learns_from_data(PLSRegression())


@parametrize_steps
def test_parameters_and_fitted_attributes_rebuild_the_step(step):
    fitted = clone(step).fit(X)
    rebuilt = clone(step)
    for name, value in vars(fitted).items():
        if name.endswith("_"):
            setattr(rebuilt, name, copy.deepcopy(value))
    rebuilt._prepare()
    pd.testing.assert_frame_equal(rebuilt.transform(X), fitted.transform(X), check_exact=True)


@pytest.mark.parametrize("level", [0.0, 0.1, 1e-9, 1e9 / 3])
@pytest.mark.parametrize(
    "steps", [[SNV()], [MSC()], [EMSC()], [Detrend(), SNV()], [SavitzkyGolay(11, 3, 2), SNV()]]
)
def test_flat_spectrum_raises_with_sample_id(steps, level):
    spectra = X.copy()
    spectra.loc["S0004"] = level
    with pytest.raises(InvalidSpectrumError, match="sample 'S0004' is flat"):
        make_pipeline(*steps).fit(X).transform(spectra)


def test_different_axis_raises():
    with pytest.raises(ValueError, match="another wavelength axis"):
        SNV().fit(X).transform(X.rename(columns=lambda nm: float(nm) + 5))


def test_positions_do_not_become_wavelengths():
    trimmed = GapDerivative().fit_transform(pd.DataFrame(X.to_numpy()))
    assert SNV().fit(trimmed).wavelengths_ is None


def test_steps_can_be_tuned_in_a_pipeline():
    model = make_pipeline(SNV(), SavitzkyGolay(deriv=1), RangeCut((1200, 2400)), PLSRegression(5))
    search = GridSearchCV(model, {"savitzkygolay__window": [5, 21]}, cv=3, error_score="raise")
    assert len(set(search.fit(X, library["fat"]).cv_results_["mean_test_score"])) == 2


def test_chemotools_step_works_in_pipeline():
    foreign_snv = pytest.importorskip("chemotools.scatter").StandardNormalVariate()
    actual, expected = (
        make_pipeline(RangeCut((1200, 2400)), snv, SavitzkyGolay(deriv=1))
        for snv in (foreign_snv, SNV())
    )
    np.testing.assert_allclose(actual.fit_transform(X), expected.fit_transform(X), atol=1e-12)
