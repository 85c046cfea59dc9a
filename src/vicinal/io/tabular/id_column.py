"""Detecting which column of a table holds the sample ids."""

from vicinal._core.formatting import format_names, format_option
from vicinal.exceptions import InvalidParameterError
from vicinal.io.options import ReadOptions, is_none_keyword
from vicinal.io.tabular.cells import is_digit_code, is_missing, is_number
from vicinal.io.tabular.header import ID_NAME
from vicinal.io.tabular.table import CellTable

# With replicate scans, at least this fraction of the ids is expected to be distinct.
_MIN_DISTINCT_FRACTION = 0.3
# In fewer rows, repeated ids cannot be told from classes.
_MIN_ROWS_WITH_REPLICATES = 21


def find_id_column(table: CellTable, candidates: list[int], options: ReadOptions) -> int | None:
    """Return the index of the id column, which is among ``candidates``, or None."""
    names = table.names or [""] * table.column_count
    if is_none_keyword(options.id_column):
        return None
    if options.id_column is not None:
        return _find_named_column(names, candidates, options.id_column)

    named_indices = [
        index
        for index in candidates
        if ID_NAME.fullmatch(names[index]) and any(table.get_head_column(index))
    ]
    if named_indices:
        return min(named_indices, key=lambda index: _rank_id_name(names[index].casefold()))
    # The second column qualifies only if the first holds row names.
    for index in (0,) if names[0] else (0, 1):
        if index in candidates and _has_id_values(table.get_head_column(index), index):
            return index
    if 0 in candidates and not names[0] and all(table.get_head_column(0)):
        return 0  # row names, as R and pandas write them
    return None


def is_row_counter(table: CellTable, index: int) -> bool:
    """Return whether a column is the unnamed first one in which R and pandas number the rows."""
    if index != 0 or (table.names and table.names[0]):
        return False
    cells = table.get_head_column(0)
    return any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def _find_named_column(names: list[str], candidates: list[int], name: str) -> int:
    matches = [index for index in candidates if name in (names[index], f"#{index + 1}")]
    if not matches:
        matches = [index for index in candidates if names[index].casefold() == name.casefold()]
    if not matches:
        known_names = format_names([names[index] for index in candidates], 40) or "only spectra"
        raise InvalidParameterError(
            f"{format_option('id_column')} is {name!r}, but the columns are: {known_names}."
        )
    return matches[0]


def _has_id_values(cells: list[str], index: int) -> bool:
    texts = [cell for cell in cells if cell]
    has_codes = any(
        is_digit_code(text) or not (is_number(text) or is_missing(text)) for text in texts
    )
    has_measurements = any(is_number(text) and not text.isdigit() for text in texts)
    if not has_codes or has_measurements:
        return False
    distinct_count = len(set(texts))
    allows_replicates = index == 0 and len(cells) >= _MIN_ROWS_WITH_REPLICATES
    if allows_replicates:
        return distinct_count > _MIN_DISTINCT_FRACTION * len(cells)
    return distinct_count == len(cells)


def _rank_id_name(name: str) -> int:
    """Return 0 for the name that most certainly denotes the id, and more for the others."""
    if name == "id":
        return 0
    if name.endswith("id"):
        return 1
    return 3 if name.startswith(("file", "name")) else 2
