"""An edit of a library: its removals, and the library that results from it."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from vicinal._core.arrays import make_read_only
from vicinal._core.labels import normalize_label_case
from vicinal._core.types import FloatArray, IntArray, LabelArray
from vicinal.calibration.exclusions import (
    ExclusionLike,
    RowExclusion,
    append_exclusions,
    fill_excluded_values,
    mask_references,
    name_exclusions,
    resolve_exclusions,
)
from vicinal.calibration.grouping import (
    combine_codes,
    detect_dependence,
    join_partitions,
    make_dependence_notes,
)
from vicinal.calibration.inputs import GroupLike, read_group_labels
from vicinal.calibration.references import ReferencedBatch
from vicinal.model.library import Exclusion, Library
from vicinal.model.notes import Note
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget
from vicinal.validation.dependence import Dependence


@dataclass(eq=False)
class LibraryEdit:
    """The old library's rows followed by the new ones, with the values that they are to have."""

    state: CalibrationState
    library: Library
    references: pd.DataFrame  # (rows, targets), on the library's scale
    batch: ReferencedBatch | None = None  # the rows after the old library's
    exclusions: list[Exclusion] = field(default_factory=list)
    excluded_spectra: list[FloatArray] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def exclude(self, exclusions: list[RowExclusion], ids: LabelArray, spectra: FloatArray) -> None:
        """Record exclusions whose rows index ``ids`` and ``spectra``."""
        self.exclusions += name_exclusions(exclusions, ids)
        self.excluded_spectra += [spectra[exclusion.row] for exclusion in exclusions]


def start_edit(state: CalibrationState) -> LibraryEdit:
    library = state.require_library("update")
    columns = {
        name: pd.Series(target.values, target.rows) for name, target in state.targets.items()
    }
    references = pd.DataFrame(columns, pd.RangeIndex(len(library)))
    text_columns = [name for name, values in columns.items() if values.dtype.kind != "f"]
    return LibraryEdit(state, library, references.astype(dict.fromkeys(text_columns, object)))


def remove_samples(edit: LibraryEdit, remove: ExclusionLike | None) -> None:
    library = edit.library
    removals = resolve_exclusions(
        remove,
        library.ids,
        list(edit.state.targets),
        parameter="remove",
        absent_ids=[exclusion.id for exclusion in library.exclusions],
    )
    removals = fill_excluded_values(removals, edit.references)
    removals = [item for item in removals if item.target is None or item.value is not None]
    edit.exclude(removals, library.ids, library.spectra)
    edit.references = mask_references(edit.references, removals)
    edit.counts["removed"] = len({removal.row for removal in removals})


def build_edited_library(edit: LibraryEdit, group: GroupLike | None) -> tuple[Library, IntArray]:
    """Return the new library, and the index of each of its rows in ``edit.references``."""
    old = edit.library
    kept_rows = np.flatnonzero(edit.references.notna().any(axis=1))
    old_rows = kept_rows[kept_rows < len(old)]
    is_generated_id = (
        np.zeros(len(old), bool) if old.is_generated_id is None else old.is_generated_id
    )
    library = replace(
        old,
        spectra=old.spectra if len(old_rows) == len(old) else make_read_only(old.spectra[old_rows]),
        ids=old.ids[old_rows],
        groups=None if old.groups is None else old.groups[old_rows],
        sample_codes=old.sample_codes[old_rows],
        group_codes=old.group_codes[old_rows],
        is_generated_id=is_generated_id[old_rows],
    )
    if edit.batch is not None and len(edit.batch.rows):
        library = _append_batch(edit, library, edit.batch, edit.references.iloc[kept_rows], group)
    return append_exclusions(library, edit.exclusions, np.array(edit.excluded_spectra)), kept_rows


def _append_batch(
    edit: LibraryEdit,
    library: Library,
    batch: ReferencedBatch,
    references: pd.DataFrame,
    group: GroupLike | None,
) -> Library:
    state = edit.state
    assert library.is_generated_id is not None
    new_ids = batch.spectra.index.to_numpy(dtype=object)
    # A generated row number must not make two samples look like replicates.
    is_generated = batch.source.has_generated_ids
    conflicting_ids = library.ids if is_generated else library.ids[library.is_generated_id]
    suffix = f" (update {len(state.provenance.history) + 1})"
    new_ids = np.where(pd.Index(new_ids).isin(conflicting_ids), new_ids + suffix, new_ids)
    ids = np.concatenate([library.ids, new_ids])
    spectra = make_read_only(np.vstack([library.spectra, batch.spectra.to_numpy()]))
    frame = pd.DataFrame(spectra, ids, state.schema.columns, copy=False)

    class_targets = [
        name for name, target in state.targets.items() if isinstance(target, ClassificationTarget)
    ]
    references = references.astype(dict.fromkeys(class_targets, "category"))
    old_count = len(library)
    is_enabled = state.config.detect_dependence
    metadata = batch.source[:].meta.iloc[batch.rows]
    target_names = {name.casefold() for name in state.targets}
    metadata = metadata.loc[:, [str(name).casefold() not in target_names for name in metadata]]
    # The batch alone shows its own replicates best, and the whole shows rescans of old samples.
    within = detect_dependence(
        frame.iloc[old_count:], references.iloc[old_count:], metadata, is_enabled=is_enabled
    )
    across = detect_dependence(frame, references, None, is_enabled=is_enabled)
    edit.notes += make_dependence_notes(within)
    # Links among old rows were judged when those were added, with more evidence.
    has_new_row = np.isin(across.sample_codes, across.sample_codes[old_count:])
    rescan_codes = np.where(has_new_row, across.sample_codes, -1 - np.arange(len(ids)))
    sample_codes = join_partitions(
        [np.r_[library.sample_codes, -1 - within.sample_codes], rescan_codes]
    )
    block_codes = join_partitions(
        [np.r_[library.group_codes, -1 - within.block_codes], sample_codes]
    )
    groups = _join_groups(state, library, batch, new_ids, group)
    sample_codes, group_codes = combine_codes(frame, Dependence(sample_codes, block_codes), groups)
    return replace(
        library,
        spectra=spectra,
        ids=ids,
        groups=groups,
        sample_codes=sample_codes,
        group_codes=group_codes,
        is_generated_id=np.r_[library.is_generated_id, np.full(len(new_ids), is_generated)],
    )


def _join_groups(
    state: CalibrationState,
    library: Library,
    batch: ReferencedBatch,
    new_ids: LabelArray,
    group: GroupLike | None,
) -> LabelArray | None:
    """Return the old rows' groups, then the new ones'. A sample without one is its own group."""
    if group is None and state.config.group_column in batch.source.meta.columns:
        group = state.config.group_column
    old_groups = library.groups
    new_groups = read_group_labels(batch.source, group, batch.rows)
    if old_groups is None and new_groups is None:
        return None
    if old_groups is None:
        old_groups = "sample " + library.ids
    if new_groups is None:
        new_groups = "sample " + new_ids
    return np.array([*old_groups, *normalize_label_case(list(new_groups), old_groups)], object)
