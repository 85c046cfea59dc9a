"""Model files written by vicinal 0.1 behave as they did in that release.

If one of these tests fails, fix the code. The frozen files are never written again.
"""

import ast
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from frozen_models import (
    FROZEN_DIRECTORY,
    assert_matches_record,
    collect_values,
    list_case_names,
    read_recorded_results,
    read_table,
)

import vicinal
from vicinal.preprocessing import parse_steps
from vicinal.serialization import format1, read_model_summary
from vicinal.serialization.archive import open_archive
from vicinal.serialization.decoder import Decoder

DIRECTORY = FROZEN_DIRECTORY / "format1"
CASE_NAMES = list_case_names(DIRECTORY)
# The closed list of vicinal 0.1, without scikit-learn's splitters.
RELEASED_CLASS_NAMES = """
    Calibration Chain Difficulty Intervals Instrument Components Screen HeldOut TargetModel Trust
    Transfer SpectralEnsemble GaussianProcess GlobalMember KernelMember LocalMember View
    CanonicalCorrelation PCADistances PCRegressor PCRegressorCV PLSClassifier PLSClassifierCV
    PLSRegressor PLSRegressorCV RobustPLSRegressor RobustPLSRegressorCV LocalPLSClassifier
    LocalPLSClassifierCV LocalPLSRegressor LocalPLSRegressorCV Dissimilarity SpectralNeighbors
    Detrend EMSC GapDerivative MSC PiecewiseDirectStandardization RangeCut Resample SavitzkyGolay
    SNV HoldOut RandomFolds SystematicSplit VenetianBlinds IntervalPLS StepwiseSelector
"""


@cache
def load_case(name):
    return vicinal.load(DIRECTORY / f"{name}.vicinal"), *read_recorded_results(DIRECTORY, name)


def test_frozen_files_cover_every_released_class():
    expected = set(RELEASED_CLASS_NAMES.split())
    assert len(expected) == 48
    paths = [*DIRECTORY.glob("*.vicinal"), DIRECTORY / "standalone.zip"]
    saved = set().union(*(collect_values(path, "calibration.json", "class") for path in paths))
    assert expected - saved == set()
    assert len(saved - expected) == 15  # the splitters of scikit-learn


@pytest.mark.parametrize("name", CASE_NAMES)
def test_predictions_equal_the_release(name):
    calibration, results, queries, _ = load_case(name)
    assert_matches_record(calibration.predict(queries), results["predict"])


@pytest.mark.parametrize("name", ["auto", "local", "pls", "classes"])
def test_predictions_equal_those_frozen_with_the_release(name):
    actual = load_case(name)[0].predict(vicinal.read_spectra(DIRECTORY / "new.csv"))
    expected = pd.read_csv(DIRECTORY / f"{name}.csv", index_col="id", keep_default_na=False)
    pd.testing.assert_frame_equal(
        actual[expected.columns], expected, check_dtype=False, rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("name", CASE_NAMES)
def test_explanations_equal_the_release(name):
    calibration, results, queries, _ = load_case(name)
    for target, expected in results["explain"].items():
        explanation = calibration.explain(queries[:2], target)
        assert_matches_record(explanation.neighbors, expected["neighbors"])
        if expected["coefficients"] is None:
            continue
        coefficients = read_table(expected["coefficients"]).to_numpy()
        tolerance = 1e-4 * np.abs(coefficients).max()
        np.testing.assert_allclose(explanation.coefficients, coefficients, 0, tolerance)
        intercepts = expected["intercepts"]["data"]
        np.testing.assert_allclose(explanation.intercepts, intercepts, 1e-4, 1e-4)


@pytest.mark.filterwarnings("ignore:.*raises the cross-validated")
@pytest.mark.parametrize("name", CASE_NAMES)
def test_updated_predictions_equal_the_release(name):
    """An update calibrates the intervals and limits anew, so only the model is compared."""
    calibration, results, queries, additions = load_case(name)
    updated = calibration.update(additions)
    assert len(updated.ids) == len(calibration.ids) + len(additions)
    assert_matches_record(updated.predict(queries), results["update"], calibration.targets)


@pytest.mark.parametrize("name", CASE_NAMES)
def test_record_and_limits_equal_the_release(name):
    calibration, results, _, _ = load_case(name)
    expected = results["summary"]
    actual = calibration.summary()
    for key in ("samples", "groups", "columns", "axis", "transfer", "versions", "sources"):
        assert actual[key] == expected[key]
    assert actual["limits"] == pytest.approx(expected["limits"])
    assert expected["settings"].items() <= actual["settings"].items()
    for entry, expected_entry in zip(actual["history"], expected["history"], strict=True):
        assert expected_entry.items() <= entry.items()
    for target, expected_target in expected["targets"].items():
        for key in ("samples", "left_out", "classes", "settings", "level", "correction"):
            assert actual["targets"][target][key] == expected_target[key]
        error_name = "rmsep" if expected_target["classes"] is None else "error_rate"
        error = actual["targets"][target]["figures"][error_name]
        assert error == pytest.approx(expected_target["figures"][error_name])


@pytest.mark.parametrize("name", CASE_NAMES)
def test_saving_again_changes_nothing(name, tmp_path):
    calibration, _, queries, _ = load_case(name)
    calibration.save(tmp_path / "model.vicinal")
    loaded = vicinal.load(tmp_path / "model.vicinal")
    assert read_model_summary(tmp_path / "model.vicinal").format_version == 2
    pd.testing.assert_frame_equal(loaded.predict(queries), calibration.predict(queries))
    assert loaded.summary() == calibration.summary()


def test_member_recipes_reproduce_the_views():
    calibration, _, queries, _ = load_case("auto")
    target = calibration.target()
    views = [view for member in target.model.estimator.models_ for view in member.views]
    labels = {recipe for label in target.tuning["preprocessing"] for recipe in label.split(" | ")}
    assert labels == {view.recipe for view in views}
    for view in views:
        expected = queries.X
        for step in parse_steps(view.recipe):
            expected = step.fit_transform(expected)
        # A view equals its steps up to a constant factor.
        actual = view.transform(queries.X.to_numpy())
        factor = np.linalg.norm(expected) / np.linalg.norm(actual)
        np.testing.assert_allclose(factor * actual, expected, atol=1e-10)


def test_classes_that_no_calibration_holds_are_converted():
    with open_archive(DIRECTORY / "standalone.zip") as archive:
        document = archive.read_document()
        nodes = format1.Converter(archive).convert_node(
            [document["detector"], document["splitters"]]
        )
        detector, splitters = Decoder(archive).decode(nodes)
    library = load_case("pcr")[0].spectra
    np.testing.assert_allclose(detector.distances(library[:4]), document["distances"])
    assert [repr(splitter) for splitter in splitters] == document["splitter_descriptions"]


def test_summary_lists_the_targets():
    summary = read_model_summary(DIRECTORY / "multiple_targets.vicinal")
    assert summary.target_names == ("protein", "fat", "material")
    assert (summary.format_version, summary.is_compact) == (1, False)


def test_converter_imports_no_model_class():
    tree = ast.parse(Path(format1.__file__).read_text())
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    own_modules = {module for module in modules if module.startswith("vicinal")}
    assert own_modules == {"vicinal.scoring", "vicinal.serialization.archive"}
