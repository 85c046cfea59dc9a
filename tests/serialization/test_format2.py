"""Frozen format 2 files behave as they did when they were written.

If one of these tests fails, fix the code. For a new codec, add a case to ``freeze_format2.py``.
"""

import numpy as np
import pandas as pd
import pytest
from encoded_values import compute_result, read_value
from frozen_models import (
    FROZEN_DIRECTORY,
    assert_matches_record,
    collect_values,
    list_case_names,
    read_inputs,
    read_recorded_results,
)

import vicinal
from vicinal.ensemble.views import ViewCache
from vicinal.serialization.codecs import iterate_codecs

DIRECTORY = FROZEN_DIRECTORY / "format2"


def test_frozen_files_cover_every_codec():
    paths = [*DIRECTORY.glob("*.vicinal"), *DIRECTORY.glob("*.zip")]
    saved_tags = set().union(*(collect_values(path, "manifest.json", "type") for path in paths))
    assert {codec.tag for codec in iterate_codecs()} - saved_tags == set()


@pytest.mark.filterwarnings("ignore:.*raises the cross-validated")
@pytest.mark.parametrize("name", list_case_names(DIRECTORY))
def test_calibration_predicts_as_recorded_and_can_be_maintained(name, tmp_path):
    results, queries, additions = read_recorded_results(DIRECTORY, name)
    calibration = vicinal.load(DIRECTORY / f"{name}.vicinal")
    table = calibration.predict(queries)
    assert_matches_record(table, results["predict"])
    calibration.save(tmp_path / "model.vicinal")
    pd.testing.assert_frame_equal(vicinal.load(tmp_path / "model.vicinal").predict(queries), table)
    if not calibration.is_compact:
        updated = calibration.update(additions, keep_outliers=True)
        assert len(updated.ids) == len(calibration.ids) + len(additions)


def test_estimators_members_and_splitters_behave_as_recorded():
    values = read_value(DIRECTORY / "standalone.zip")
    queries, _ = read_inputs("unchanged")
    for estimator, expected in values["estimators"]:
        actual = np.asarray(compute_result(estimator, queries))
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, err_msg=repr(estimator))
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=repr(estimator))
    for member, expected in values["members"]:
        actual = member.predict(ViewCache(queries.X.to_numpy()))
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, err_msg=member.model_name)
    for splitter, description in values["splitters"]:
        assert repr(splitter) == description
