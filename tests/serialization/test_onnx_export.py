"""An ONNX export gives the compact calibration's predictions, in two independent runtimes."""

import json
import shutil
import subprocess
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from encoded_values import list_candidate_members
from export_cases import CASES, compact_case, fit_case, simulate_queries, simulate_spectra
from onnx.reference import ReferenceEvaluator

import vicinal
from vicinal.exceptions import ModelVerificationError
from vicinal.serialization.exporters import onnx_uncertainty

# The bits of the flag, and a phrase of the text that `predict` gives for each.
FLAG_PHRASES = {
    1: "far from the library's centre",
    2: "no similar sample",
    4: "spectral features",
    8: "spike at",
    16: "shifted",
    32: "no usable spectrum",
    256: "unlike the samples that have",
    512: "below the library's range",
    1024: "above the library's range",
    2048: "unlike its predicted class",
}


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("onnx")
    return {name: compact_case(name).export(directory / f"{name}.onnx").path for name in CASES}


def make_spectra(name):
    """Return queries, followed by a spectrum with a missing value, a flat one and a huge one."""
    X = simulate_queries(name).X.to_numpy()
    unusable = np.vstack([X[2], np.full(X.shape[1], 0.5), 1e30 * X[2]])
    unusable[0, 3] = np.nan
    return np.vstack([X, unusable])


def run_reference(path, spectra):
    evaluator = ReferenceEvaluator(str(path))
    return dict(zip(evaluator.output_names, evaluator.run(None, {"spectra": spectra}), strict=True))


def assert_equals_compact_model(outputs, name):
    expected = compact_case(name).predict(make_spectra(name), invalid="empty")
    assert list(outputs) == expected.columns.tolist()
    scales = dict.fromkeys(expected.columns, 1.0)
    for target in fit_case(name).targets.values():
        if target.classes is None:
            scales |= dict.fromkeys(target.columns, np.std(target.values))
        else:
            assert list(outputs[target.name]) == expected[target.name].fillna("").tolist()
            del scales[target.name]
    del scales["flag"]
    for column, scale in scales.items():
        actual = np.array(outputs[column], float)
        np.testing.assert_allclose(actual, expected[column], 1e-9, 1e-4 * scale, err_msg=column)
    flags = np.array(outputs["flag"])
    assert ((flags != 0) == (expected["flag"] != "")).all()
    for bit, phrase in FLAG_PHRASES.items():
        assert ((flags & bit != 0) == expected["flag"].str.contains(phrase)).all(), phrase


@pytest.mark.parametrize("name", CASES)
def test_reference_runtime_equals_the_compact_model(name, model_paths):
    assert_equals_compact_model(run_reference(model_paths[name], make_spectra(name)), name)


def test_queries_raise_every_flag(model_paths):
    flags = [run_reference(model_paths[name], make_spectra(name))["flag"] for name in CASES]
    assert (np.concatenate(flags) == 0).any()
    assert np.bitwise_or.reduce(np.concatenate(flags)) & sum(FLAG_PHRASES) == sum(FLAG_PHRASES)


def test_onnxruntime_web_equals_the_compact_model(model_paths):
    probe = ["node", "--eval", "require.resolve('onnxruntime-web')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs Node.js, and npm's onnxruntime-web on NODE_PATH")
    jobs = [
        {"path": str(path), "spectra": pd.DataFrame(make_spectra(name)).replace(np.nan, None)}
        for name, path in model_paths.items()
    ]
    process = subprocess.run(
        ["node", Path(__file__).with_name("run_onnx.cjs")],
        input=json.dumps(jobs, default=lambda table: table.to_numpy().tolist()),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr[-2000:]
    for name, outputs in zip(model_paths, json.loads(process.stdout), strict=True):
        assert_equals_compact_model(outputs, name)


@pytest.mark.parametrize("name", ["default", "default_classes"])
def test_every_candidate_member_is_exported(name, tmp_path):
    """A fit selects only a few members, so this ensemble gets all of them with equal weights."""
    calibration = compact_case(name)
    target = calibration.target()
    members, training = list_candidate_members(simulate_spectra(), target.name)
    forms = [member.make_compact() for member in members]
    ensemble = copy(target.model.estimator)
    ensemble.models_ = [form.fit(training) for form in forms if form is not None]
    counts = [member.predict(training.spectra).shape[1] for member in ensemble.models_]
    ensemble.weights_ = [np.full(count, 1 / count / len(counts)) for count in counts]
    target = replace(target, model=replace(target.model, estimator=ensemble))
    state = replace(calibration.state, targets=frozendict({target.name: target}))

    spectra = simulate_queries(name).X.to_numpy()
    outputs = run_reference(vicinal.Calibration(state).export(tmp_path / "all.onnx").path, spectra)
    expected = vicinal.Calibration(state).predict(spectra)
    for column in target.columns[1:]:
        np.testing.assert_allclose(outputs[column], expected[column], rtol=1e-6, atol=1e-6)


def test_full_and_compact_calibrations_export_the_same_file(model_paths, tmp_path):
    path = fit_case("multiple_targets").export(tmp_path / "model.onnx").path
    assert path.read_bytes() == model_paths["multiple_targets"].read_bytes()


def test_model_has_standard_operators_and_describes_its_input(tmp_path):
    library = simulate_spectra()
    library = vicinal.Spectra(library.X, library.meta, axis_unit="nm", signal="absorbance")
    vicinal.calibrate(library, "protein", "pls").export(tmp_path / "model.onnx")
    model = onnx.load(tmp_path / "model.onnx")
    assert {node.domain for node in model.graph.node} == {""}
    assert [value.name for value in model.graph.input] == ["spectra"]
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert metadata["axis"] == library.X.columns.tolist()
    assert (metadata["axis_unit"], metadata["signal"]) == ("nm", "absorbance")
    assert metadata["targets"]["protein"]["level"] == 0.95
    assert set(FLAG_PHRASES) <= set(map(int, metadata["flags"]))


def test_spectrum_that_a_step_refuses_is_flagged(tmp_path):
    library = simulate_spectra()
    calibration = vicinal.calibrate(library, "protein", "pls", preprocess="cut:1100-1800,snv")
    spectra = library.X.to_numpy()[:2].copy()
    spectra[0, library.X.columns <= 1800] = 0.5
    outputs = run_reference(calibration.export(tmp_path / "model.onnx").path, spectra)
    assert outputs["flag"][0] == 32
    assert np.isnan(outputs["protein"]).tolist() == [True, False]


def test_wrong_graph_is_never_written(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_uncertainty, "LOG_OFFSET", 0.5)
    with pytest.raises(ModelVerificationError, match="protein_low"):
        fit_case("interval_pls").export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
