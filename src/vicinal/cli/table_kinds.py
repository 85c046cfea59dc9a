"""How an existing file is recognised as a command's earlier table, which may be replaced.

Each predicate accounts for every column, so that a table to which a user has added a column,
such as the lab's values, is not recognised.
"""

from collections.abc import Iterable

from vicinal._core.axis import parse_column_label
from vicinal._core.labels import format_cell
from vicinal.io.outputs import OutputKind
from vicinal.io.writer import make_table_kind

_DIAGNOSTIC_COLUMNS = ["GH", "NH", "residual", "flag"]
_ERROR_COLUMNS = {
    "measured",
    "predicted",
    "residual",
    "low",
    "high",
    "in_library",
    "sample",
    "group",
    "flag",
}
_NEIGHBOR_COLUMNS = ["query", "rank", "neighbor", "distance"]
_INTERVAL_COLUMNS = {
    "interval",
    "start",
    "stop",
    "first_wavelength",
    "last_wavelength",
    "n_components",
    "rmse",
    "r2",
    "selected",
    "frequency",
}


def _are_prediction_columns(columns: list[str]) -> bool:
    """Return whether the columns are those of one or more targets, and then the diagnostics."""
    target_columns = columns[: -len(_DIAGNOSTIC_COLUMNS)]
    if columns[len(target_columns) :] != _DIAGNOSTIC_COLUMNS:
        return False
    while target_columns:
        name, *rest = target_columns
        if rest[:2] == [f"{name}_low", f"{name}_high"]:
            companion_count = 3 if rest[2:3] == [f"{name}_sd"] else 2
        else:
            companion_count = sum(column.startswith(f"{name}_p_") for column in rest)
        if companion_count == 0:
            return False
        target_columns = rest[companion_count:]
    return True


def _is_prediction_table(columns: list[str]) -> bool:
    columns = [column for column in columns if column != "scans"]  # of --average-replicates
    return columns[:1] == ["id"] and _are_prediction_columns(columns[1:])


def _is_suggestion_table(columns: list[str]) -> bool:
    return columns[:2] in (["id", "rank"], ["id", "suggestion_rank"]) and _are_prediction_columns(
        columns[2:]
    )


def _is_error_table(columns: list[str]) -> bool:
    return columns[:4] == ["id", "target", "measured", "predicted"] and (
        {"flag", "in_library"} <= set(columns[2:]) <= _ERROR_COLUMNS
    )


PREDICTIONS = make_table_kind("a table from 'vicinal predict'", _is_prediction_table)
SUGGESTIONS = make_table_kind("a table from 'vicinal suggest'", _is_suggestion_table)
ERRORS = make_table_kind("a table from 'vicinal validate'", _is_error_table)
INTERVALS = make_table_kind(
    "a table from 'vicinal select'", lambda columns: set(columns) == _INTERVAL_COLUMNS
)
SETS = make_table_kind("a table from 'vicinal split'", lambda columns: columns == ["id", "set"])
# Users edit this table and pass it to --exclude, so an existing one is never ours to replace.
SUSPECTS = OutputKind("an unedited list of suspects", lambda path: False)


def make_neighbors_kind(value_columns: Iterable[object]) -> OutputKind:
    """Recognise the neighbours from `neighbors` or `explain`, with any of ``value_columns``."""
    names = [format_cell(column) for column in value_columns]
    optional_columns = {"weight", *names, *(f"{name}_neighbor" for name in names)}

    def is_neighbor_table(columns: list[str]) -> bool:
        return columns[:4] == _NEIGHBOR_COLUMNS and set(columns[4:]) <= optional_columns

    return make_table_kind("a table of neighbours", is_neighbor_table)


def make_coefficients_kind(predictor_names: Iterable[object]) -> OutputKind:
    """Recognise intercepts with coefficients by wavelength, or by any of ``predictor_names``."""
    names = {format_cell(name) for name in predictor_names}

    def is_coefficient_table(columns: list[str]) -> bool:
        return columns[:3] == ["id", "preprocess", "intercept"] and all(
            column in names or parse_column_label(column) is not None for column in columns[3:]
        )

    return make_table_kind("a table of coefficients", is_coefficient_table)
