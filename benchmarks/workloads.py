"""Simulated libraries for timing."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from vicinal.preprocessing import SNV, SavitzkyGolay
from vicinal.simulate import simulate_library


class Workload(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    queries: np.ndarray
    query_values: np.ndarray


def simulate_workload(row_count=3701, query_count=374, column_count=680):
    """Ten materials after SNV and a second derivative. The defaults are the default library."""
    library = simulate_library(row_count + query_count, column_count, n_materials=10)
    y = library["protein"].to_numpy()
    X = library.loc[:, "1100":].to_numpy()
    del library
    X = SavitzkyGolay(21, 3, 2).fit_transform(SNV().fit_transform(X))
    return Workload(X[:row_count], y[:row_count], X[row_count:], y[row_count:])


def make_table(X, **targets):
    """Return spectra as a lab keeps them: with ids, reference values and an axis in nm."""
    ids = pd.Index([f"S{row}" for row in range(len(X))], name="id")
    axis = (1100 + 2 * np.arange(X.shape[1])).astype(str)
    return pd.concat([pd.DataFrame(targets, ids), pd.DataFrame(X, ids, axis)], axis=1)


def write_csv(table, path):
    """Write the seven or eight digits that instruments give."""
    columns = {name: values.to_numpy(np.float32) for name, values in table.items()}
    pyarrow.csv.write_csv(pyarrow.table({"id": table.index, **columns}), path)
