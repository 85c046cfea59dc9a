"""Every format can be read from a .gz file, a .zip archive and memory, as from a plain file."""

import gzip
import io
import zipfile

import numpy as np
import pytest
from instrument_files import BUILDERS, VALUES

from vicinal.io import MemorySource, read_spectra


def build_npy():
    buffer = io.BytesIO()
    np.save(buffer, [VALUES])
    return buffer.getvalue()


CONTENTS = {name: build() for name, build in BUILDERS.items()} | {"a.npy": build_npy()}


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"scans/{name}", content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", CONTENTS)
def test_container_gives_same_values(name, read_content):
    content = CONTENTS[name]
    for spectra in (
        read_content(gzip.compress(content), f"{name}.gz"),
        read_content(build_zip({name: content}), "scans.zip"),
        read_spectra(MemorySource(name, content)),
    ):
        np.testing.assert_array_equal(spectra.X, [VALUES])


def test_envi_library_in_archive_is_read_once(read_content):
    header = "ENVI\nfile type = ENVI Spectral Library\nsamples = 2\nlines = 1\nbands = 1\n"
    header += "data type = 1\nwavelength = {900, 910}\n"
    spectra = read_content(build_zip({"a.hdr": header, "a.sli": bytes([3, 4])}), "scans.zip")
    np.testing.assert_array_equal(spectra.X, [[3, 4]])
