"""Normalising ids, groups and class labels as text."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

# In shorter codes the letter case is often significant: AA, Aa and aa.
_MIN_CASE_INSENSITIVE_LENGTH = 3


def format_cell(cell: object) -> str:
    """Return a cell as a user would type it: a spreadsheet's 12.0 is "12"."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if cell is None or pd.isna(cell) is True:
        return ""
    return str(cell).removesuffix(".0")


def normalize_label_case(labels: list[str], known_labels: Iterable[str] = ()) -> list[str]:
    """Give labels that differ only in letter case one spelling.

    The spelling is the one in ``known_labels``, or else the most frequent one.
    """
    labels_by_frequency = [label for label, _ in Counter(labels).most_common()]
    spellings: dict[str, str] = {}
    for label in [*known_labels, *labels_by_frequency]:
        if len(label) >= _MIN_CASE_INSENSITIVE_LENGTH:
            spellings.setdefault(label.casefold(), label)
    return [spellings.get(label.casefold(), label) for label in labels]
