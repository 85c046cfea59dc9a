"""Seeded property tests: a truncated or garbled file gives a clear error, never a crash."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from instrument_files import BUILDERS, VALUES, build_jcamp, build_omnic, build_spc, link_jcamp

from vicinal import read_spectra
from vicinal.exceptions import VicinalError

CASE_COUNT = int(os.environ.get("VICINAL_FUZZ_CASES", "60"))
ENVI_HEADER = b"""ENVI
file type = ENVI Spectral Library
samples = 8
lines = 2
bands = 1
data type = 4
byte order = 0
data ignore value = -1
data gain values = {2, 2, 2, 2, 2, 2, 2, 2}
spectra names = {a, b}
wavelength = {1100, 1102, 1104, 1106, 1108, 1110, 1112, 1114}"""


def build_numpy_file(save):
    buffer = io.BytesIO()
    save(buffer, np.tile(VALUES, (3, 2)))
    return buffer.getvalue()


CONTENTS = {name: build() for name, build in BUILDERS.items()} | {
    "linked.jdx": link_jcamp(
        build_jcamp(records="##CONCENTRATIONS=(NCU)\n(a,1,%)\n"), build_jcamp()
    ),
    "multifile.spc": build_spc(flags=192, count=2),
    "a.spg": build_omnic([b"a", b"b"]),
    "a.hdr": ENVI_HEADER,
    "a.npy": build_numpy_file(np.save),
    "a.npz": build_numpy_file(np.savez),
    "a.rds": (Path(__file__).with_name("r_files") / "matrix_column.rds").read_bytes(),
}


@pytest.fixture(params=CONTENTS)
def path(request, tmp_path):
    if request.param == "a.hdr":
        np.tile(VALUES, 2).astype("<f4").tofile(tmp_path / "a.sli")
    path = tmp_path / request.param
    path.write_bytes(CONTENTS[path.name])
    assert len(read_spectra(path))
    return path


def test_truncated_file_raises(path):
    content = CONTENTS[path.name]
    # A JCAMP-DX file is complete without the "=" of its ##END.
    for size in np.random.default_rng(0).integers(0, len(content) - 1, CASE_COUNT):
        path.write_bytes(content[:size])
        with pytest.raises(VicinalError, match=path.name):
            read_spectra(path)


def test_garbled_file_gives_finite_spectra_or_vicinal_error(path, capfd):
    rng = np.random.default_rng(0)
    original = np.frombuffer(CONTENTS[path.name], np.uint8)
    # Most bytes of a binary header are unused zeros, so the others are garbled more often.
    weights = 1.0 + 20 * np.convolve(original != 0, np.ones(4), "same")
    for _ in range(CASE_COUNT):
        content = original.copy()
        indices = rng.choice(len(content), rng.integers(1, 5), p=weights / weights.sum())
        content[indices] = rng.choice(
            [*rng.integers(0, 256, 4), *rng.choice(original, 2), 0, 127, 255], len(indices)
        )
        path.write_bytes(content.tobytes())
        try:
            is_acceptable = np.isfinite(read_spectra(path).X).all(axis=None)
        except VicinalError as error:
            is_acceptable = path.name in str(error)
        assert is_acceptable
    assert capfd.readouterr() == ("", "")
