"""Reading a task list and its data sets, in the layout that docs/benchmarks.md describes."""

import re
from typing import NamedTuple

import pandas as pd


class Task(NamedTuple):
    """``train`` and ``test`` hold the rows that have the target, with all their columns."""

    name: str
    kind: str
    target: str
    train: pd.DataFrame
    test: pd.DataFrame
    comparison_error: float  # the task list's optional ``test_error``, else NaN

    @property
    def is_classification(self):
        return self.kind == "classification"


def iterate_tasks(directory, task_list, pattern):
    """Yield the tasks whose name or kind matches the regular expression ``pattern``."""
    for row in pd.read_csv(task_list).to_dict("records"):
        name = f"{row['file'].partition('.')[0]} {row['target']}"
        if not re.search(pattern, f"{name} {row['kind']}"):
            continue
        table = pd.read_csv(directory / row["file"], dtype={"id": str}, index_col="id")
        table = table.dropna(subset=row["target"])
        is_train = table["set"] == "train"
        table = table.drop(columns="set")
        comparison_error = row.get("test_error", float("nan"))
        yield Task(
            name, row["kind"], row["target"], table[is_train], table[~is_train], comparison_error
        )


def select_spectra(table):
    return table.filter(regex=r"^-?[\d.]+$")
