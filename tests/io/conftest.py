import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def clean_table():
    """A small library as a clean table: id, two reference columns, then 30 wavelengths."""
    rng = np.random.default_rng(0)
    axis = np.arange(980, 1040, 2)
    values = 0.5 + 0.2 * np.sin(axis / 7 + rng.random((12, 1))) + rng.normal(0, 0.002, (12, 30))
    table = pd.DataFrame(values.round(6), columns=axis.astype(str))
    table.insert(0, "id", [f"S{number}" for number in range(1, 13)])
    table.insert(1, "protein", rng.normal(12, 2, 12).round(2))
    table.insert(2, "farm", ["Müller", "Høj", "Rosé"] * 4)
    return table


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False, lineterminator="\n")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def assert_clean(clean_table):
    """Assert that spectra hold the numbers of the clean table."""

    def assert_clean(spectra, *, axis=None, ids=None, protein=True):
        np.testing.assert_allclose(spectra.X, clean_table.iloc[:, 3:], rtol=1e-14)
        axis = clean_table.columns[3:].astype(float) if axis is None else axis
        np.testing.assert_allclose(spectra.X.columns, axis, rtol=1e-14)
        assert spectra.X.index.tolist() == list(clean_table["id"] if ids is None else ids)
        assert spectra.meta.index.equals(spectra.X.index)
        if protein:
            np.testing.assert_allclose(
                spectra.target("protein"), clean_table["protein"], rtol=1e-14
            )

    return assert_clean
