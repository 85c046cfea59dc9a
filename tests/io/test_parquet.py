"""Parquet files."""

import pandas as pd
import pytest

from vicinal.io import MemorySource, iter_spectra, read_spectra

pytest.importorskip("pyarrow")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"S{number}" for number in range(12)], name="id"),
        pd.Index([f"S{number}" for number in range(12)]),
        pd.Index([5, 3, 8, 13, 21, 34, 55, 89, 4, 6, 7, 9], name="bag"),
        pd.RangeIndex(12, 0, -1, name="id"),
        pd.RangeIndex(12, 0, -1),
        pd.RangeIndex(100, 124, 2, name="bag"),
    ],
)
def test_pandas_index_gives_the_ids(index, clean_table, tmp_path, assert_clean):
    path = tmp_path / "library.parquet"
    clean_table.drop(columns="id").set_axis(index).to_parquet(path)
    assert_clean(read_spectra(path), ids=index.astype(str))
    streamed_ids = [name for block in iter_spectra(path, rows=7) for name in block.X.index]
    assert streamed_ids == index.astype(str).tolist()


def test_default_index_is_not_an_id(clean_table, assert_clean):
    assert_clean(read_spectra(MemorySource("library.parquet", clean_table.to_parquet())))
    assert read_spectra(
        MemorySource("a.parquet", clean_table.iloc[:, 1:].to_parquet())
    ).has_generated_ids
