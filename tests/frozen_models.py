"""Reading the frozen model files, their inputs and their recorded results."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from vicinal import Spectra

FROZEN_DIRECTORY = Path(__file__).parent / "serialization" / "frozen"


def list_case_names(directory):
    return sorted(path.stem for path in directory.glob("*.vicinal"))


def read_table(record):
    return pd.DataFrame(record["data"], record["index"], record["columns"])


def read_inputs(kind):
    """Return the queries and the samples of an update, as one kind of instrument gives them."""
    tables = json.loads((FROZEN_DIRECTORY / "format1" / "inputs.json").read_text())[kind]
    return _make_spectra(tables["queries"]), _make_spectra(tables["additions"])


def read_recorded_results(directory, case_name):
    """Return the recorded results of a case, its queries and the samples of its update."""
    results = json.loads((directory / f"{case_name}.json").read_text())
    return results, *read_inputs(results["inputs"])


def _make_spectra(record):
    X = read_table(record["X"])
    if record["X"]["columns"] == list(range(X.shape[1])):
        X.columns = pd.RangeIndex(X.shape[1])
    return Spectra(X, read_table(record["meta"]))


def assert_matches_record(table, record, columns=None):
    """Compare the recorded columns. Local fits may run in float32, whose rounding varies."""
    expected = read_table(record)
    assert table.index.tolist() == expected.index.tolist()
    for column in expected.columns if columns is None else columns:
        if expected[column].dtype.kind in "if":
            np.testing.assert_allclose(
                table[column].astype(float), expected[column], 1e-4, 1e-4, err_msg=str(column)
            )
        else:
            assert table[column].tolist() == expected[column].tolist()


def collect_values(path, member_name, key):
    """Return every value that ``key`` has anywhere in a JSON member of an archive."""
    values = set()

    def collect(node):
        if isinstance(node.get(key), str):
            values.add(node[key])

    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read(member_name), object_hook=collect)
    return values
