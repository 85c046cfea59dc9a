"""Saving and loading calibrations, and refusing files that cannot be trusted."""

import hashlib
import io
import json
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from frozen_models import FROZEN_DIRECTORY
from hypothesis import given, settings
from hypothesis import strategies as st

import vicinal
from vicinal import LocalPLSRegressor, calibrate
from vicinal.exceptions import (
    CorruptModelFileError,
    IncompatibleModelFileError,
    ModelFileError,
    ModelVerificationError,
    OutputError,
)
from vicinal.serialization import archive, read_model_summary

HUGE = 4_000_000_000


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def saved_path(library, directory):
    path = directory / "saved.vicinal"
    calibrate(library, "protein", model=LocalPLSRegressor(30, 5), preprocess="snv").save(path)
    return path


@pytest.fixture(scope="module")
def saved_predictions(saved_path, queries):
    return vicinal.load(saved_path).predict(queries)


def copy_with_member(source, destination, member_name, edit_content):
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(destination, "w") as copy:
        for name in original.namelist():
            content = original.read(name)
            edited = edit_content(content) if name == member_name else content
            assert name != member_name or edited != content
            copy.writestr(name, edited)
    return destination


def copy_with_replacement(source, destination, old, new, member_name="manifest.json"):
    return copy_with_member(
        source, destination, member_name, lambda text: text.replace(old.encode(), new.encode())
    )


def make_npy_header(dtype, shape):
    buffer = io.BytesIO()
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue()


@pytest.mark.parametrize("method", ["auto", "local", "pls"])
def test_loaded_calibration_equals_the_saved_one(method, library, queries, tmp_path):
    incomplete = library[:]
    incomplete.meta.loc[incomplete.meta.index[:7], "fat"] = np.nan
    calibration = calibrate(incomplete, ["fat", "material"], method, preprocess="snv", cv=2)
    calibration.save(tmp_path / "model")
    loaded = vicinal.load(tmp_path / "model")
    expected = calibration.predict(queries)
    pd.testing.assert_frame_equal(loaded.predict(queries), expected, check_exact=True)
    pd.testing.assert_frame_equal(loaded.target("fat").tuning, calibration.target("fat").tuning)
    assert loaded.summary() == calibration.summary()
    assert not loaded.library.flags.writeable

    with np.load(tmp_path / "model", allow_pickle=False) as members:
        shapes = {name: members[name].shape for name in members if name != "manifest.json"}
    library_copies = [name for name, shape in shapes.items() if shape in ((60, 40), (53, 40))]
    assert [name for name in library_copies if "process" not in name] == ["library/spectra"]


def test_manifest_has_the_documented_layout(saved_path):
    with zipfile.ZipFile(saved_path) as file:
        manifest = json.loads(file.read("manifest.json"))
    assert manifest["format_version"] == 2
    assert manifest["library"]["spectra"] == {"type": "array", "path": "library/spectra.npy"}
    assert {"provenance", "config", "axis", "outlier_detector", "verification"} < set(manifest)
    [target] = manifest["targets"]
    assert (target["name"], target["type"]) == ("protein", "regression")
    assert [step["type"] for step in target["preprocessing"]] == ["snv"]
    assert target["model"]["type"] == "local_pls"
    assert target["model"]["params"]["neighbor_count"] == 30


def test_saving_is_deterministic(saved_path, tmp_path):
    calibration = vicinal.load(saved_path)
    calibration.save(tmp_path / "first")
    calibration.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_sources_are_recorded_by_name_and_hash(library, tmp_path):
    source = tmp_path / "library.csv"
    vicinal.io.write_spectra(library, source)
    calibrate(vicinal.read_spectra(source), "fat", "pls").save(tmp_path / "model")
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    sources = vicinal.load(tmp_path / "model").record["sources"]
    assert list(sources) == [{"name": "library.csv", "sha256": digest}]
    with zipfile.ZipFile(tmp_path / "model") as file:
        assert tmp_path.name.encode() not in file.read("manifest.json")


def test_summary_is_read_without_the_estimators(saved_path):
    program = (
        "import sys; from vicinal.serialization import read_model_summary; "
        f"print(read_model_summary({str(saved_path)!r}).target_names, 'sklearn' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.stdout == "('protein',) False\n"


def test_save_replaces_only_a_calibration_of_the_same_targets(pls_calibration, tmp_path):
    path = tmp_path / "model.vicinal"
    for content in (b"id,protein\n", (FROZEN_DIRECTORY / "format1" / "pls.vicinal").read_bytes()):
        path.write_bytes(content)
        with pytest.raises(OutputError, match="overwrite"):
            pls_calibration.save(path)
        assert path.read_bytes() == content
    pls_calibration.save(path, overwrite=True)
    assert read_model_summary(path).target_names == ("protein",)

    path.write_bytes((FROZEN_DIRECTORY / "format1" / "auto.vicinal").read_bytes())
    pls_calibration.save(path)
    assert read_model_summary(path).format_version == 2


def test_failed_save_keeps_the_existing_file(pls_calibration, tmp_path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError("disk full")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", raise_disk_full)
    with pytest.raises(OSError, match="disk full"):
        pls_calibration.save(tmp_path / "model", overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.floats(0, 1, exclude_max=True))
def test_truncated_file_is_corrupt(saved_path, directory, fraction):
    content = saved_path.read_bytes()
    (directory / "truncated").write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(CorruptModelFileError, match="damaged"):
        vicinal.load(directory / "truncated")


def test_changed_byte_is_refused_or_harmless(saved_path, saved_predictions, queries, tmp_path):
    content = saved_path.read_bytes()
    random = np.random.default_rng(0)
    # Most of a file is array data, so its two ends, which hold the structure, are sampled too.
    regions = [(0, len(content)), (0, 4000), (len(content) - 3000, len(content))]
    for region in regions * 50:
        changed = bytearray(content)
        changed[random.integers(*region)] ^= random.integers(1, 256)
        (tmp_path / "changed").write_bytes(changed)
        try:
            loaded = vicinal.load(tmp_path / "changed")
        except ModelFileError:
            continue
        pd.testing.assert_frame_equal(loaded.predict(queries), saved_predictions)


@pytest.mark.parametrize(
    ("old", "new", "error_type", "message"),
    [
        ('"format_version":2', '"format_version":3', IncompatibleModelFileError, "format 3"),
        ('"type":"snv"', '"type":"wavelet"', IncompatibleModelFileError, "type 'wavelet'"),
        ('"snv","version":1', '"snv","version":2', IncompatibleModelFileError, "version 2 of"),
        ('"ddof":0', '"ddof":0,"robust":true', IncompatibleModelFileError, "field 'robust'"),
        ('"ddof":0', "", CorruptModelFileError, "'snv' lacks the field 'ddof'"),
        ("vicinal calibration", "other", CorruptModelFileError, "no valid header"),
        ("library/spectra.npy", "other.npy", CorruptModelFileError, "other.npy is missing"),
        ('"type":"tuple"', '"type":"set"', CorruptModelFileError, "invalid node"),
        ('"intercept":0.0,', '"intercept":0.1,', ModelVerificationError, "no longer gives"),
    ],
)
def test_edited_manifest_is_refused(saved_path, tmp_path, old, new, error_type, message):
    path = copy_with_replacement(saved_path, tmp_path / "edited", old, new)
    with pytest.raises(error_type, match=message):
        vicinal.load(path)


@pytest.mark.parametrize(
    ("old", "new", "error_type"),
    [
        ('"class":"PLSRegressor"', '"class":"Ridge"', CorruptModelFileError),
        ('"trust":', '"other":', CorruptModelFileError),
        ('"correction":{"tuple":[0.0', '"correction":{"tuple":[0.1', ModelVerificationError),
        ('"n_features_in_":30', f'"n_features_in_":{HUGE}', CorruptModelFileError),
        ('"range":[0,', f'"range":[-{HUGE},', CorruptModelFileError),
    ],
)
def test_edited_format_1_document_is_refused(tmp_path, old, new, error_type):
    source = FROZEN_DIRECTORY / "format1" / "pls.vicinal"
    path = copy_with_replacement(source, tmp_path / "edited", old, new, "calibration.json")
    with pytest.raises(error_type):
        vicinal.load(path)


def test_rounding_of_another_processor_is_accepted(saved_path, tmp_path):
    path = copy_with_replacement(
        saved_path, tmp_path / "edited", '"intercept":0.0,', '"intercept":0.0005,'
    )
    assert vicinal.load(path).target().correction == (0.0005, 1.0)


@pytest.mark.parametrize("error_type", [ValueError, KeyError, ImportError, OSError])
def test_unrelated_exception_is_not_reported_as_damage(saved_path, monkeypatch, error_type):
    def raise_unrelated_error(*_):
        raise error_type("unrelated")

    monkeypatch.setattr(vicinal.SpectralNeighbors, "_prepare", raise_unrelated_error)
    with pytest.raises(error_type) as raised:
        vicinal.load(saved_path)
    assert type(raised.value) is error_type


def test_object_array_is_never_unpickled(saved_path, tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}]), allow_pickle=True)
    path = copy_with_member(
        saved_path, tmp_path / "edited", "library/spectra.npy", lambda _: buffer.getvalue()
    )
    with pytest.raises(CorruptModelFileError, match="object"):
        vicinal.load(path)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("<f8", (HUGE,)), ("<f8", (HUGE, 0)), ("<U0", (HUGE,))]
)
def test_huge_array_header_is_refused(saved_path, tmp_path, dtype, shape):
    header = make_npy_header(dtype, shape)
    path = copy_with_member(saved_path, tmp_path / "huge", "library/spectra.npy", lambda _: header)
    with pytest.raises(CorruptModelFileError, match="declares"):
        vicinal.load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"column_count":40', f'"column_count":{HUGE}'),
        ('"component_count":5', f'"component_count":{HUGE}'),
        ('"shape":[60]', f'"shape":[{HUGE}]'),
    ],
)
def test_huge_size_in_the_manifest_is_refused(saved_path, tmp_path, old, new):
    path = copy_with_replacement(saved_path, tmp_path / "huge", old, new)
    with pytest.raises(CorruptModelFileError, match="declares a size of 4,000,000,000"):
        vicinal.load(path)


def test_huge_size_in_the_zip_directory_is_refused(saved_path, tmp_path):
    content = bytearray(saved_path.read_bytes())
    # The unpacked size is at byte 24 of an entry of the central directory.
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, HUGE)
    (tmp_path / "huge").write_bytes(content)
    with pytest.raises(CorruptModelFileError, match="declares"):
        vicinal.load(tmp_path / "huge")


def test_size_limit_applies_to_loading_and_saving(
    saved_path, pls_calibration, tmp_path, monkeypatch
):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(IncompatibleModelFileError, match="the limit for a model file"):
        vicinal.load(saved_path)
    with pytest.raises(IncompatibleModelFileError, match="the limit for a model file"):
        pls_calibration.save(tmp_path / "model")
