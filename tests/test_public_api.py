"""Everything that the documentation of vicinal 0.1 shows still exists, with a compatible signature.

`public_api.py` made the record from that release. Additions are allowed, and removals are not.
"""

import inspect
import json
import pkgutil

import numpy as np
import pytest
from encoded_values import fit_default_estimator
from public_api import (
    RECORD_PATH,
    get_parameters,
    list_command_outputs,
    list_library_outputs,
    list_options,
    list_parameters,
    simulate_tables,
)
from sklearn.base import BaseEstimator

import vicinal
from vicinal.io import open_image
from vicinal.scoring import bias_test
from vicinal.selection import validate_selection
from vicinal.validation import double_cv

RECORD = json.loads(RECORD_PATH.read_text())
PATHS_WITH_ATTRIBUTES = [path for path, entry in RECORD["names"].items() if entry.get("attributes")]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_accepts_recorded_calls(function, recorded):
    parameters = get_parameters(function)
    current = list_parameters(function)
    assert current["positional"][: len(recorded["positional"])] == recorded["positional"]
    assert set(recorded["keyword"]) <= {*current["positional"], *current["keyword"]}
    recorded_names = {*recorded["positional"], *recorded["keyword"]}
    for name in {*current["positional"], *current["keyword"]} - recorded_names:
        assert parameters[name].default is not inspect.Parameter.empty, f"{name} is required"


@pytest.fixture(scope="module")
def library():
    return vicinal.Spectra.from_frame(simulate_tables()[0])


@pytest.fixture(scope="module")
def results(library, tmp_path_factory):
    """Instances of the documented classes that are not estimators, by class name."""
    X = library.X.iloc[:, ::3]
    y = library.target("protein")
    calibration = vicinal.calibrate(library, ["protein", "material"], "pls")
    header = tmp_path_factory.mktemp("image") / "scene.hdr"
    header.write_text(
        "ENVI\nsamples = 1\nlines = 1\nbands = 2\ndata type = 4\ninterleave = bip\n"
        "byte order = 0\nwavelength = {1100, 1200}\n"
    )
    np.ones(2, "<f4").tofile(header.with_suffix(".img"))
    return {
        "Calibration": [calibration],
        "TargetModel": [calibration.target("protein"), calibration.target("material")],
        "Explanation": [calibration.explain(library[:1], "protein")],
        "Validation": [calibration.validate(library[:10])],
        "Image": [open_image(header)],
        "Neighborhoods": [vicinal.SpectralNeighbors().fit(X).search(X[:1])],
        "TTest": [bias_test(y, y[::-1].to_numpy())],
        "SelectionAssessment": [validate_selection(vicinal.IntervalPLS(2, cv=3), X, y, cv=2)],
        "DoubleCVResult": [double_cv(vicinal.PLSRegressorCV(3, cv=3), X, y)],
    }


@pytest.fixture(scope="module")
def fitted_estimators():
    return {}


@pytest.mark.parametrize("path", RECORD["names"])
def test_name_and_signatures_are_kept(path):
    member = pkgutil.resolve_name(path)
    recorded = RECORD["names"][path]
    if "parameters" in recorded:
        assert_accepts_recorded_calls(member, recorded["parameters"])
    for name, parameters in recorded.get("methods", {}).items():
        assert_accepts_recorded_calls(inspect.unwrap(getattr(member, name)), parameters)


@pytest.mark.parametrize("path", PATHS_WITH_ATTRIBUTES)
def test_attributes_are_kept(path, library, results, fitted_estimators):
    class_ = pkgutil.resolve_name(path)
    if issubclass(class_, BaseEstimator):
        if class_ not in fitted_estimators:
            fitted_estimators[class_] = fit_default_estimator(class_, library)
        instances = [fitted_estimators[class_]]
    else:
        instances = results[path.rpartition(".")[2]]
    for instance in instances:
        assert isinstance(instance, class_)
        names = set(RECORD["names"][path]["attributes"])
        if getattr(instance, "classes", None) is not None:
            names.discard("trusted_range")  # it was never defined for classes
        assert {name for name in names if not hasattr(instance, name)} == set()


@pytest.mark.parametrize("command", RECORD["options"])
def test_command_options_are_kept(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert set(RECORD["options"][command]) - set(list_options(command)) == set()


def test_output_columns_are_kept(tmp_path):
    outputs = list_command_outputs(tmp_path) | list_library_outputs()
    missing = {
        name: sorted(set(columns) - set(outputs[name]))
        for name, columns in RECORD["outputs"].items()
    }
    assert {name: columns for name, columns in missing.items() if columns} == {}
    # Programs may read these tables by position.
    for name in ("predict", "predict -o"):
        assert outputs[name][: len(RECORD["outputs"][name])] == RECORD["outputs"][name]
