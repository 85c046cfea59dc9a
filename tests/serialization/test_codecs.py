"""Every savable class has a complete codec, and values survive encoding."""

import inspect
import json
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from encoded_values import (
    compute_result,
    fit_default_estimator,
    list_public_estimators,
    read_value,
    write_value,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RepeatedKFold

from vicinal import PLSRegressorCV, scoring
from vicinal.exceptions import IncompatibleModelFileError, ModelFileError
from vicinal.serialization import check_savable, decoder, encoder
from vicinal.serialization.codec import Codec, EnumCodec, EstimatorCodec, Field
from vicinal.serialization.codecs import find_codec_by_type, iterate_codecs

CODECS = list(iterate_codecs())


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("codecs")


def round_trip(value, directory):
    write_value(value, directory / "value.zip")
    return read_value(directory / "value.zip")


def test_tags_and_types_are_unique():
    assert len({codec.tag for codec in CODECS}) == len(CODECS)
    assert len({codec.python_type for codec in CODECS}) == len(CODECS)


@pytest.mark.parametrize("codec", CODECS, ids=lambda codec: codec.tag)
def test_codec_lists_every_constructor_argument(codec):
    if isinstance(codec, EnumCodec):
        expected = {"value"}
    else:
        expected = set(inspect.signature(codec.python_type).parameters)
    if codec.tag in ("regression", "classification"):
        expected = expected - {"model"} | {"steps", "estimator"}
    assert set(codec.fields) == expected
    keys = [field.key for field in codec.fields.values()]
    assert len(set(keys) - {"type", "version"}) == len(keys)


@pytest.mark.filterwarnings("ignore::UserWarning")  # about the quality of a default fit
@pytest.mark.parametrize("estimator_type", list_public_estimators(), ids=lambda type: type.__name__)
def test_fitted_estimator_survives_encoding(estimator_type, library, queries, directory):
    estimator = fit_default_estimator(estimator_type, library[:40])
    loaded = round_trip(estimator, directory)

    codec = find_codec_by_type(estimator_type)
    assert isinstance(codec, EstimatorCodec)
    fitted_names = {name for name in vars(estimator) if name.endswith("_") and name[0] != "_"}
    assert fitted_names - set(codec.state_fields) == set()
    np.testing.assert_array_equal(
        compute_result(loaded, queries), compute_result(estimator, queries)
    )


@pytest.mark.parametrize(
    "cv",
    [
        scoring.VenetianBlinds(3),
        scoring.RandomFolds(3, 2),
        scoring.SystematicSplit(),
        scoring.HoldOut(range(0, 60, 3)),
        KFold(3, shuffle=True, random_state=1),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=1),
        [(np.arange(30), range(30, 60))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitter_survives_encoding(cv, library, directory):
    y = library.target("fat")
    actual = round_trip(PLSRegressorCV(8, cv=cv), directory).fit(library.X, y).press_
    np.testing.assert_array_equal(actual, PLSRegressorCV(8, cv=cv).fit(library.X, y).press_)


nested_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.dictionaries(st.sampled_from(["type", "version", "path", 1]), inner)
        | st.dictionaries(st.text(), inner).map(frozendict)
    ),
    max_leaves=10,
)


@settings(deadline=None, derandomize=True)
@given(nested_values)
def test_builtin_values_survive_encoding(directory, value):
    assert repr(round_trip(value, directory)) == repr(value)


def test_tables_and_dates_survive_encoding(directory):
    table = pd.DataFrame({"a": [1.5, np.nan], "b": ["x", None], 3: [True, False]}, ["p", "q"])
    date = datetime(2027, 1, 2, 3, 4, tzinfo=UTC)
    loaded_table, loaded_series, loaded_date = round_trip([table, table["a"], date], directory)
    pd.testing.assert_frame_equal(loaded_table, table)
    pd.testing.assert_series_equal(loaded_series, table["a"])
    assert loaded_date == date


def test_foreign_class_is_refused_by_name():
    with pytest.raises(ModelFileError, match=r"Ridge \(of sklearn\) cannot be saved"):
        check_savable(PLSRegressorCV(cv=Ridge()))


@dataclass
class OldBand:
    width_in_nm: float


@dataclass
class NewBand:
    width: float
    shape: str


def test_older_version_is_upgraded_and_newer_is_refused(directory, monkeypatch):
    def convert_width_to_micrometres(node):
        return node | {"width": node["width"] / 1000}

    old_codec = Codec("band", OldBand, [Field("width", "width_in_nm")])
    new_codec = Codec(
        "band",
        NewBand,
        ["width", Field("shape", default="gaussian")],
        upgrades=[convert_width_to_micrometres],
    )
    monkeypatch.setattr(encoder, "find_codec_by_type", {OldBand: old_codec, NewBand: new_codec}.get)
    assert json.dumps(encoder.Encoder().encode(OldBand(20.0), "")) == (
        '{"type": "band", "version": 1, "width": 20.0}'
    )
    monkeypatch.setattr(decoder, "find_codec_by_tag", {"band": new_codec}.get)
    assert round_trip(OldBand(20.0), directory) == NewBand(0.02, "gaussian")
    monkeypatch.setattr(decoder, "find_codec_by_tag", {"band": old_codec}.get)
    with pytest.raises(IncompatibleModelFileError, match="version 2 of 'band'"):
        round_trip(NewBand(0.02, "lorentzian"), directory)
