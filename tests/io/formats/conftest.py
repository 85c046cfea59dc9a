import pytest

from vicinal import read_spectra


@pytest.fixture
def read_content(tmp_path):
    """Return a function that saves bytes under a name and reads them as spectra."""

    def read(content, name, **options):
        (tmp_path / name).write_bytes(content)
        return read_spectra(tmp_path / name, **options)

    return read
