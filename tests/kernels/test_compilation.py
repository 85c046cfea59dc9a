"""The disk cache of compiled kernels, tested on a temporary package with two tiny kernels."""

import importlib
import shutil
import sys

import numba
import pytest

from vicinal._kernels import compilation

PACKAGE_NAME = "temporary_kernels"
INNER_SOURCE = """
from temporary_kernels.compilation import subkernel

@subkernel
def get_offset():
    return {offset}
"""
OUTER_SOURCE = """
from temporary_kernels.compilation import kernel
from temporary_kernels.inner import get_offset

@kernel
def add_offset(value):
    return value + get_offset()
"""


@pytest.fixture
def package_directory(tmp_path, monkeypatch):
    directory = tmp_path / PACKAGE_NAME
    directory.mkdir()
    shutil.copy(compilation.__file__, directory)
    (directory / "__init__.py").touch()
    (directory / "inner.py").write_text(INNER_SOURCE.format(offset=1))
    (directory / "outer.py").write_text(OUTER_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    yield directory
    unload_package()


def unload_package():
    for name in [name for name in sys.modules if name.startswith(PACKAGE_NAME)]:
        del sys.modules[name]


def run_after_import():
    """Import the package anew, and return the kernel's result and whether it was cached."""
    unload_package()
    add_offset = importlib.import_module(f"{PACKAGE_NAME}.outer").add_offset
    return add_offset(10), bool(add_offset.stats.cache_hits)


def test_editing_a_subkernel_in_another_file_invalidates_the_cache(package_directory):
    assert run_after_import() == (11, False)
    assert run_after_import() == (11, True)
    (package_directory / "inner.py").write_text(INNER_SOURCE.format(offset=2))
    assert run_after_import() == (12, False)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_an_empty_cache_file_is_rebuilt(package_directory, pattern):
    run_after_import()
    (cache_file,) = package_directory.rglob(pattern)
    cache_file.write_bytes(b"")
    assert run_after_import() == (11, False)
    assert run_after_import() == (11, True)
