"""An exported equation, evaluated without vicinal, gives the calibration's predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from export_cases import LINEAR_CASES, compact_case, fit_case, fit_pipeline, simulate_queries

import vicinal
from vicinal.exceptions import InvalidParameterError, ModelVerificationError, OutputError
from vicinal.preprocessing import BaselineRemoval
from vicinal.serialization.exporters.operations import LinearMap, WeightedSums


def apply_step(step, x):
    """Follow the formula that the file gives for each type of step."""
    match step["type"]:
        case "weighted_sums":
            return step["offsets"] + (x[step["columns"]] * step["weights"]).sum(axis=1)
        case "snv":
            return (x - x.mean()) / np.sqrt(((x - x.mean()) ** 2).sum() / (len(x) - step["ddof"]))
        case "basis_removal":
            return x - sum(np.dot(row, x) * np.array(row) for row in step["basis"])
        case "scatter_correction":
            residual = apply_step(step | {"type": "basis_removal"}, x)
            return residual / np.dot(step["direction"], residual) + step["offsets"]
        case "absorbance":
            return step["offset"] - np.log10(np.maximum(x, step["floor"]))
        case "gain_correction":
            gain = np.dot(step["weights"], x[step["anchor_columns"]]) / x[step["edge_column"]]
            return np.where(step["mask"], gain * x, x)


def evaluate_equation(equation, spectrum):
    x = np.array(spectrum)
    for step in equation["steps"]:
        x = apply_step(step, x)
    if "classes" in equation:
        scores = equation["intercepts"] + np.dot(equation["coefficients"], x)
        return np.exp(scores - scores.max()) / np.exp(scores - scores.max()).sum()
    value = equation["intercept"] + np.dot(equation["coefficients"], x)
    return value if equation["lower_bound"] is None else max(value, equation["lower_bound"])


def export_document(calibration, directory):
    calibration.export(directory / "equation.json")
    return json.loads((directory / "equation.json").read_text())


@pytest.mark.parametrize("name", LINEAR_CASES)
def test_equation_reproduces_predictions(name, tmp_path):
    calibration = fit_case(name)
    queries = simulate_queries(name)
    document = export_document(calibration, tmp_path)
    assert document["input"]["columns"] == queries.X.columns.tolist()
    spectra = np.vstack([queries.X, document["example_spectrum"]])
    table = calibration.predict(spectra)
    for equation, target in zip(document["equations"], calibration.targets.values(), strict=True):
        expected = table[target.name if target.classes is None else target.columns[1:]].to_numpy()
        actual = [evaluate_equation(equation, spectrum) for spectrum in spectra]
        np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-7)
        np.testing.assert_allclose(equation["example_result"], expected[-1], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", ["linear_steps", "transferred", "interval_pls"])
def test_linear_steps_are_folded_into_the_raw_axis(name, tmp_path):
    document = export_document(fit_case(name), tmp_path)
    [equation] = document["equations"]
    assert (equation["steps"], equation["applies_to"]) == ([], "the raw spectrum")
    assert len(equation["coefficients"]) == len(document["input"]["columns"])


def test_only_steps_up_to_the_last_nonlinear_one_are_stated(tmp_path):
    [equation] = export_document(fit_case("snv_between_filters"), tmp_path)["equations"]
    assert [step["type"] for step in equation["steps"]] == ["weighted_sums", "basis_removal", "snv"]
    assert equation["applies_to"] == "the spectrum after gap:1:2:1,detrend,snv:1"


def test_compact_calibration_gives_the_same_equation(tmp_path):
    [expected] = export_document(fit_case("selection"), tmp_path)["equations"]
    [actual] = export_document(compact_case("selection"), tmp_path)["equations"]
    np.testing.assert_allclose(actual["coefficients"], expected["coefficients"])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("name", ["multiple_targets", "snv_between_filters"])
def test_sheet_sums_to_its_example(name, suffix, tmp_path):
    path = tmp_path / f"sheet{suffix}"
    for _ in range(2):  # a sheet may replace an earlier one
        fit_case(name).export(path)
    sheet = pd.read_csv(path) if suffix == ".csv" else pd.read_excel(path, engine="openpyxl")
    assert sheet["target"].unique().tolist() == list(fit_case(name).targets)
    for _, terms in sheet.groupby(["target", "class"], dropna=False):
        assert terms["term"].iloc[0] == "intercept"
        total = terms["coefficient"] @ terms["example_x"]
        assert total == pytest.approx(terms["example_sum"].iloc[0], rel=1e-7)


def test_sheet_applies_to_a_raw_spectrum(tmp_path):
    calibration = fit_case("linear_steps")
    calibration.export(tmp_path / "sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv", index_col="term")
    queries = simulate_queries("linear_steps")
    np.testing.assert_allclose(sheet.index[1:].astype(float), queries.X.columns)
    assert sheet.loc["intercept", "applies_to"].endswith("A sum below 0 is replaced by 0.")
    intercept, *coefficients = sheet["coefficient"]
    actual = np.maximum(intercept + queries.X @ coefficients, 0)
    np.testing.assert_allclose(actual, calibration.predict(queries)["protein"], atol=1e-7)


def test_local_model_is_refused(tmp_path):
    calibration = fit_pipeline(vicinal.LocalPLSRegressor(30, 4))
    with pytest.raises(InvalidParameterError, match=r"LocalPLSRegressor\) is not one linear"):
        calibration.export(tmp_path / "equation.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".json", ".onnx"])
def test_iterative_step_is_refused_by_name(suffix, tmp_path):
    calibration = fit_pipeline(BaselineRemoval("rubberband"), vicinal.PLSRegressor(5))
    with pytest.raises(InvalidParameterError, match="BaselineRemoval cannot be exported"):
        calibration.export(tmp_path / f"model{suffix}")


def test_wrong_equation_is_never_written(tmp_path, monkeypatch):
    fold_into = WeightedSums.fold_into

    def fold_with_error(self, linear_map):
        coefficients, intercepts = fold_into(self, linear_map)
        return LinearMap(coefficients, intercepts + 0.01)

    monkeypatch.setattr(WeightedSums, "fold_into", fold_with_error)
    with pytest.raises(ModelVerificationError, match="no file was written"):
        fit_case("linear_steps").export(tmp_path / "equation.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".json", ".onnx", ".vicinal", ".csv"])
def test_export_replaces_only_its_own_kind(suffix, tmp_path):
    path = tmp_path / f"model{suffix}"
    path.write_text("id,protein\n")
    with pytest.raises(OutputError, match="overwrite"):
        fit_case("interval_pls").export(path)
    fit_case("interval_pls").export(path, overwrite=True)
    fit_case("linear_steps").export(path)
    with pytest.raises(OutputError, match="overwrite"):
        fit_case("named_columns").export(path)  # of another target


def test_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(OutputError, match=r"'\.vicinal', '\.onnx', '\.json'"):
        fit_case("interval_pls").export(tmp_path / "model.pkl")
