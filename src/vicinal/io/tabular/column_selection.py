"""The ``columns`` option: names, ranges, positions and patterns."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np

from vicinal._core.axis import ColumnLabel, parse_column_label
from vicinal._core.formatting import format_names, format_option
from vicinal._core.labels import format_cell
from vicinal.exceptions import InvalidParameterError
from vicinal.io.block import SpectraBlock
from vicinal.io.options import ReadOptions, convert_to_list
from vicinal.io.tabular.columns import Labels, find_spectral_columns, parse_labels

_RANGE = re.compile(r"(.*?):(.*)|([\d.]+)-([\d.]+)")


class ColumnSelector:
    """Resolves the ``columns`` option against the names of a table."""

    def __init__(self, names: list[str], labels: Labels, notes: list[str]) -> None:
        self._names = names
        self._labels = labels
        self._notes = notes
        # The first of equal names wins, and an exact match wins over one in another letter case.
        reversed_names = list(enumerate(names))[::-1]
        self._index_by_name = {name.casefold(): index for index, name in reversed_names}
        self._index_by_name |= {name: index for index, name in reversed_names}

    def select(self, items: list[str]) -> list[int]:
        """Return the indices of the selected columns, each once."""
        if len(items) == 1 and items[0] not in self._names:
            items = items[0].split(",")
        indices = [index for item in items for index in self._select_item(item.strip())]
        return list(dict.fromkeys(indices))

    def _select_item(self, item: str) -> list[int]:
        if item.casefold() in self._index_by_name:
            return [self._find_index(item)]
        if "*" in item:
            pattern = item.lower()
            names = enumerate(self._names)
            matches = [index for index, name in names if fnmatchcase(name.lower(), pattern)]
            return matches or [self._find_index(item)]
        match = _RANGE.fullmatch(item)
        if match is None:
            return [self._find_index(item)]

        first, last = (end.strip() for end in match.groups() if end is not None)
        first_label = parse_column_label(first)
        last_label = parse_column_label(last)
        if first_label and last_label and first_label.prefix == last_label.prefix != "#":
            return self._select_wavelength_range(first_label, last_label)
        ends = (self._find_index(first or "#1"), self._find_index(last or f"#{len(self._names)}"))
        return list(range(min(ends), max(ends) + 1))

    def _select_wavelength_range(self, first: ColumnLabel, last: ColumnLabel) -> list[int]:
        low, high = sorted((first.value, last.value))
        in_range = {
            index: label for index, label in self._labels.items() if low <= label.value <= high
        }
        if not in_range:
            raise InvalidParameterError(
                f"{format_option('columns')} selects {low:g} to {high:g}, but the columns are "
                f"{format_names(self._names)}."
            )
        same_spelling = {
            index: label
            for index, label in in_range.items()
            if label.prefix == first.prefix and first.unit in (None, label.unit)
        }
        return find_spectral_columns(
            self._names, same_spelling or in_range, self._notes, is_user_range=True
        )

    def _find_index(self, name: str) -> int:
        index = self._index_by_name.get(name, self._index_by_name.get(name.casefold()))
        if index is not None:
            return index
        if re.fullmatch(r"#\d+", name) and 1 <= int(name[1:]) <= len(self._names):
            return int(name[1:]) - 1
        expected_label = parse_column_label(name)
        for index, label in self._labels.items():
            if label == expected_label:
                return index
        raise InvalidParameterError(
            f"{format_option('columns')} names {name!r}, but the columns are "
            f"{format_names(self._names)}."
        )


def select_wavelengths(block: SpectraBlock, options: ReadOptions) -> SpectraBlock:
    """Apply the ``columns`` option to spectra that were not read from the columns of a table."""
    if options.columns is None:
        return block
    items = tuple(convert_to_list(options.columns))
    indices = _select_indices(tuple(block.columns.tolist()), items)
    return replace(block, values=block.values.take(indices, axis=1), columns=block.columns[indices])


@lru_cache(maxsize=4)  # the files of a directory share their axis
def _select_indices(columns: tuple[object, ...], items: tuple[str, ...]) -> np.ndarray:
    names = [format_cell(column) for column in columns]
    return np.sort(ColumnSelector(names, parse_labels(names), []).select(list(items)))
