import numpy as np
import pandas as pd
import pytest
import textbook

from vicinal import Dissimilarity, Spectra, SpectralNeighbors
from vicinal.exceptions import AxisMismatchError, InvalidParameterError
from vicinal.neighbors import find_neighbors


def make_spectra(X, wavelengths, prefix, **attributes):
    ids = [f"{prefix}{row}" for row in range(len(X))]
    meta = pd.DataFrame({"fat": np.arange(len(X)) + 1.5, "site": "north"}, ids)
    return Spectra(pd.DataFrame(X, ids, wavelengths), meta, **attributes)


def test_table_lists_the_nearest_samples_after_preprocessing():
    X, _, queries = textbook.simulate_arrays(30, 3)
    wavelengths = 1100.0 + np.arange(40)
    table = find_neighbors(
        make_spectra(X, wavelengths, "S"),
        make_spectra(3 * queries + 1, wavelengths, "Q"),
        SpectralNeighbors(n_neighbors=1),
        targets=["fat"],
        preprocess="snv",
    )
    # The Euclidean distance after SNV increases with the correlation dissimilarity.
    rows = [textbook.compute_distances("correlation", X, query).argmin() for query in queries]
    assert table.columns.tolist() == ["query", "rank", "neighbor", "distance", "fat"]
    assert table["neighbor"].tolist() == [f"S{row}" for row in rows]
    assert table["fat"].tolist() == [row + 1.5 for row in rows]


def test_queries_on_another_axis_need_resample():
    library_axis = np.arange(1101.0, 1120, 2)
    query_axis = np.arange(1100.0, 1121)
    library = make_spectra(np.outer([1, 2, 3], library_axis), library_axis, "S", signal="counts")
    queries = make_spectra([2 * query_axis], query_axis, "Q")
    search = SpectralNeighbors(n_neighbors=1)
    with pytest.raises(AxisMismatchError, match="resample=True"):
        find_neighbors(library, queries, search)
    table = find_neighbors(library, queries, search, resample=True)
    assert table.loc[0, ["neighbor", "distance"]].tolist() == ["S1", pytest.approx(0, abs=1e-9)]
    queries.signal = "absorbance"
    with pytest.raises(AxisMismatchError, match=r"absorbance.*counts"):
        find_neighbors(library, queries, search, resample=True)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"projection": "pls"}, "--target"), ({"n_components": 3}, "--projection")],
)
def test_incomplete_projection_settings_are_refused(parameters, message):
    library = make_spectra(np.eye(4), [1100.0, 1102, 1104, 1106], "S")
    with pytest.raises(InvalidParameterError, match=message):
        find_neighbors(library, None, SpectralNeighbors(Dissimilarity(**parameters)))
