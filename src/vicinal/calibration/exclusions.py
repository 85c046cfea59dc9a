"""Rows that are left out: those that the user names, and gross errors."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_names
from vicinal._core.labels import format_cell
from vicinal._core.types import FloatArray, IntArray, LabelArray
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.model.library import Exclusion, Library
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.uncertainty.gross_errors import GrossError

# A table with the columns id, target and reason, or just ids.
type ExclusionLike = pd.DataFrame | Iterable[str]

_DEFAULT_REASON = "excluded by the user"


class RowExclusion(NamedTuple):
    """An `Exclusion` that refers to its row by index."""

    row: int
    target: str | None  # None for the whole row
    reason: Note
    value: float | str | None = None


def convert_gross_errors(
    errors: Iterable[GrossError], rows: IntArray, target: str | None = None
) -> list[RowExclusion]:
    """``rows`` gives the index of each row that was screened."""
    return [
        RowExclusion(int(rows[error.row]), target, make_gross_error_note(error), error.value)
        for error in errors
    ]


def make_gross_error_note(error: GrossError) -> Note:
    kind = error.kind.value
    return make_note(NoteCode.GROSS_ERROR, kind=kind, value=error.value, expected=error.expected)


def resolve_exclusions(
    table: ExclusionLike | None,
    ids: LabelArray,
    target_names: Collection[str],
    *,
    parameter: str,
    other_columns: Collection[object] = (),
    absent_ids: Collection[str] = (),
) -> list[RowExclusion]:
    """Find the rows that the user's table names. An id stands for every scan that has it.

    An entry for one of ``other_columns`` is ignored, so that one table serves several fits. So is
    one for an id in ``absent_ids``.
    """
    if table is None:
        return []
    entries = _read_entries(table, parameter)
    rows_by_id = pd.Series(ids).groupby(ids).indices
    unknown_ids = set(entries["id"]) - rows_by_id.keys() - set(absent_ids)
    if unknown_ids:
        raise InvalidDataError(
            f"{parameter} names {format_names(sorted(unknown_ids))}, but the library has no such "
            f"id. Its ids are {format_names(list(rows_by_id), 3)}."
        )
    targets: dict[str, str | None] = {name.casefold(): name for name in target_names}
    targets[""] = None
    ignored_columns = {str(column).casefold() for column in other_columns}
    exclusions: dict[tuple[int, str | None], RowExclusion] = {}
    for sample_id, target_text, reason in entries.itertuples(index=False):
        if target_text.casefold() not in targets:
            if target_text.casefold() in ignored_columns:
                continue
            raise InvalidDataError(
                f"{parameter} names the target {target_text!r} for sample {sample_id!r}, but the "
                f"targets are {format_names(target_names)}. An empty target means all."
            )
        target = targets[target_text.casefold()]
        note = make_note(NoteCode.USER_EXCLUSION, reason=reason or _DEFAULT_REASON)
        for row in map(int, rows_by_id.get(sample_id, ())):
            exclusions.setdefault((row, target), RowExclusion(row, target, note))
    return list(exclusions.values())


def _read_entries(table: ExclusionLike, parameter: str) -> pd.DataFrame:
    """Return the text columns id, target and reason."""
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame({"id": [table] if isinstance(table, str) else list(table)})
    table = table.rename(columns=lambda name: str(name).strip().casefold())
    if "id" not in table and table.index.name == "id":
        table = table.reset_index()
    if "id" not in table or table.columns.has_duplicates:
        raise InvalidParameterError(
            f"{parameter} must have one column 'id', and may have 'target' and 'reason', but its "
            f"columns are {format_names(table.columns) or 'none'}."
        )
    entries = table.reindex(columns=["id", "target", "reason"]).astype(object).map(format_cell)
    return entries[(entries != "").any(axis=1)]


def mask_references(references: pd.DataFrame, exclusions: Iterable[RowExclusion]) -> pd.DataFrame:
    """Return a copy in which the excluded cells are missing."""
    is_excluded = np.zeros(references.shape, bool)
    for row, target, _, _ in exclusions:
        is_excluded[row, slice(None) if target is None else references.columns.get_loc(target)] = (
            True
        )
    return references.mask(is_excluded)


def fill_excluded_values(
    exclusions: Iterable[RowExclusion], references: pd.DataFrame
) -> list[RowExclusion]:
    """Record the value that each exclusion removes from ``references``."""
    filled = []
    for exclusion in exclusions:
        if exclusion.target is not None:
            value = convert_reference(references[exclusion.target].iloc[exclusion.row])
            exclusion = exclusion._replace(value=value)
        filled.append(exclusion)
    return filled


def convert_reference(cell: object) -> float | str | None:
    """Return a reference value as a Python scalar, or None if it is missing."""
    if isinstance(cell, float | int | np.number):
        return None if np.isnan(cell) else float(cell)
    return format_cell(cell) or None


def name_exclusions(exclusions: Iterable[RowExclusion], ids: LabelArray) -> tuple[Exclusion, ...]:
    return tuple(
        Exclusion(str(ids[row]), target, reason, value) for row, target, reason, value in exclusions
    )


def append_exclusions(
    library: Library, exclusions: Sequence[Exclusion], spectra: FloatArray
) -> Library:
    """Return the library with more exclusions, each with its row of ``spectra``."""
    if not exclusions:
        return library
    if library.excluded_spectra is not None:
        spectra = np.vstack([library.excluded_spectra, spectra])
    return replace(library, exclusions=(*library.exclusions, *exclusions), excluded_spectra=spectra)
