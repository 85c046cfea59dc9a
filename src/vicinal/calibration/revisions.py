"""Matching new rows to library samples, and replacing the values that they revise."""

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_names
from vicinal._core.labels import format_cell
from vicinal._core.types import BoolArray, IntArray, LabelArray
from vicinal.calibration.exclusions import (
    RowExclusion,
    convert_reference,
)
from vicinal.calibration.library_edit import LibraryEdit
from vicinal.calibration.references import ReferencedBatch
from vicinal.model.notes import NoteCode, make_note
from vicinal.uncertainty.score_index import ScoreIndex

# A scan is of a library sample if that sample is among this many nearest rows, or this fraction.
_MIN_RESCAN_NEIGHBORS = 3
_MAX_RESCAN_NEIGHBORS = 20
_RESCAN_NEIGHBOR_FRACTION = 0.02


def revise_values(
    edit: LibraryEdit,
    batch: ReferencedBatch,
    references: pd.DataFrame,
    old_codes: IntArray,
    new_codes: IntArray,
) -> BoolArray:
    """Give library samples their new values, and mark the new rows that are library rows."""
    library = edit.library
    has_real_id = edit.references.notna().any(axis=1).to_numpy(copy=True)
    if library.is_generated_id is not None:
        has_real_id &= ~library.is_generated_id
    same_rows = _match_identical_rows(edit, batch, has_real_id, old_codes, new_codes)
    matched_rows = same_rows
    if not batch.source.has_generated_ids:
        rescanned_rows = _look_up(pd.Index(library.ids), has_real_id, batch.spectra.index)
        rescanned_rows[same_rows >= 0] = -1
        rescanned_rows = _confirm_rescans(edit, batch, references, rescanned_rows)
        matched_rows = np.where(same_rows >= 0, same_rows, rescanned_rows)

    scans_by_id = pd.Series(library.ids).groupby(library.ids).indices
    revised_rows: set[int] = set()
    for name, values in references.items():
        original = edit.references[name].to_numpy()
        revised = original.copy()
        has_match = (matched_rows >= 0) & values.notna().to_numpy()
        # The last value for a library row wins.
        for old_row, value in dict(
            zip(matched_rows[has_match], values[has_match], strict=True)
        ).items():
            if pd.isna(original[old_row]):
                revised[old_row] = value
                revised_rows.add(old_row)
            elif not _is_same_value(original[old_row], value):
                scans = (
                    scans_by_id[library.ids[old_row]]
                    if has_real_id[old_row]
                    else np.array([old_row])
                )
                revised[scans[original[scans] == original[old_row]]] = value
        changed_rows = np.flatnonzero(pd.notna(original) & (original != revised))
        _record_revisions(edit, str(name), changed_rows, original, revised)
        revised_rows.update(changed_rows.tolist())
        edit.references[name] = pd.Series(revised, dtype=original.dtype)
    edit.counts["revised"] = len(revised_rows)
    return same_rows >= 0


def _match_identical_rows(
    edit: LibraryEdit,
    batch: ReferencedBatch,
    has_real_id: BoolArray,
    old_codes: IntArray,
    new_codes: IntArray,
) -> IntArray:
    """Return the library row with each new spectrum, or -1. Two real ids must also be equal."""
    is_present = edit.references.notna().any(axis=1).to_numpy()
    if batch.source.has_generated_ids:
        return _look_up(pd.Index(old_codes), is_present, pd.Index(new_codes))
    unnamed_rows = _look_up(pd.Index(old_codes), is_present & ~has_real_id, pd.Index(new_codes))
    old_keys = pd.MultiIndex.from_arrays([old_codes, edit.library.ids])
    new_keys = pd.MultiIndex.from_arrays([new_codes, batch.spectra.index.to_numpy(dtype=object)])
    named_rows = _look_up(old_keys, has_real_id, new_keys)
    return np.where(named_rows >= 0, named_rows, unnamed_rows)


def _is_same_value(old: float | str, new: float | str) -> bool:
    return old == new or (isinstance(old, float) and bool(np.float32(old) == np.float32(new)))


def _look_up(keys: pd.Index, is_eligible: BoolArray, queries: pd.Index) -> IntArray:
    """Return the first eligible row with each query's key, or -1."""
    rows = np.flatnonzero(is_eligible)
    rows = rows[~keys[rows].duplicated()]
    return np.r_[rows, -1][keys[rows].get_indexer(queries)]


def _confirm_rescans(
    edit: LibraryEdit, batch: ReferencedBatch, references: pd.DataFrame, library_rows: IntArray
) -> IntArray:
    """Keep the matches by id that the spectra confirm, since files reuse ids such as 1, 2, 3."""
    rows = np.flatnonzero(library_rows >= 0)
    if len(rows) == 0:
        return library_rows
    library = edit.library
    neighbor_count = np.clip(
        int(_RESCAN_NEIGHBOR_FRACTION * len(library)), _MIN_RESCAN_NEIGHBORS, _MAX_RESCAN_NEIGHBORS
    )
    index = ScoreIndex(edit.state.outlier_detector.reference_scores, int(neighbor_count))
    _, neighbors = index.find_nearest(batch.result.scores[batch.rows[rows]])
    ids = library.ids[library_rows[rows]]
    is_confirmed = (library.ids[neighbors] == ids[:, None]).any(axis=1)
    if is_confirmed.mean() < 0.5:  # the ids are reused, and the few matches are chance
        is_confirmed[:] = False

    old_values = edit.references.iloc[library_rows[rows]].reset_index(drop=True)[references.columns]
    new_values = references.iloc[rows].reset_index(drop=True)
    has_other_value = (old_values.ne(new_values) & old_values.notna() & new_values.notna()).any(
        axis=1
    )
    reused_ids = pd.unique(ids[~is_confirmed & has_other_value.to_numpy()])
    if len(reused_ids):
        edit.notes.append(make_note(NoteCode.IDS_REUSED, ids=format_names(reused_ids)))
    confirmed_rows = library_rows.copy()
    confirmed_rows[rows[~is_confirmed]] = -1
    return confirmed_rows


def _record_revisions(
    edit: LibraryEdit, name: str, rows: IntArray, old_values: LabelArray, new_values: LabelArray
) -> None:
    if len(rows) == 0:
        return
    library = edit.library

    def describe(value: object) -> str:
        return f"{value:.6g}" if isinstance(value, float) else format_cell(value)

    revisions = [
        RowExclusion(
            int(row),
            name,
            make_note(
                NoteCode.REVISED_VALUE, old=describe(old_values[row]), new=describe(new_values[row])
            ),
            convert_reference(old_values[row]),
        )
        for row in rows
    ]
    edit.exclude(revisions, library.ids, library.spectra)
    ids = format_names(pd.unique(library.ids[rows]))
    edit.notes.append(make_note(NoteCode.VALUES_REVISED, target=name, ids=ids))
