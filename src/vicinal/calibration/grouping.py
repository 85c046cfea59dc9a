"""Combining detected dependence with the user's groups, into the codes of a library."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from vicinal._core.arrays import count_distinct
from vicinal._core.types import IntArray, LabelArray
from vicinal.calibration.training_set import DEFAULT_FOLD_COUNT
from vicinal.model.notes import Note, NoteCode
from vicinal.scoring import replicate_groups
from vicinal.validation.dependence import Dependence, find_dependent_rows
from vicinal.validation.dependence.statistics import connect_rows, get_first_rows


def detect_dependence(
    spectra: pd.DataFrame,
    references: pd.DataFrame,
    metadata: pd.DataFrame | None,
    *,
    is_enabled: bool,
) -> Dependence:
    """Without detection, only repeated ids and identical spectra are replicates."""
    if not is_enabled:
        codes = replicate_groups(spectra)
        return Dependence(codes, codes)
    return find_dependent_rows(spectra, references.reset_index(drop=True), metadata=metadata)


def make_dependence_notes(dependence: Dependence) -> list[Note]:
    return [
        Note(NoteCode.DEPENDENT_ROWS, frozendict(asdict(finding), evidence=finding.evidence.value))
        for finding in dependence.findings
    ]


def join_partitions(partitions: Sequence[LabelArray]) -> IntArray:
    """Return codes that are equal for rows which share a label in any partition, transitively."""
    row_count = len(partitions[0])
    first_rows = []
    for labels in partitions:
        codes = pd.factorize(labels)[0]
        first_rows.append(get_first_rows(codes)[codes])
    rows = np.tile(np.arange(row_count), len(partitions))
    return connect_rows(row_count, rows, np.concatenate(first_rows))


def combine_codes(
    spectra: pd.DataFrame, dependence: Dependence, groups: LabelArray | None
) -> tuple[IntArray, IntArray]:
    """Return the sample codes and the group codes of a `Library`.

    A detected set that straddles two of the user's groups merges them. If that leaves too few
    groups for cross-validation, the user's groups take precedence.
    """
    if groups is None:
        return dependence.sample_codes, dependence.block_codes
    given_codes = replicate_groups(spectra, groups)
    required_count = min(count_distinct(given_codes), DEFAULT_FOLD_COUNT)
    for detected_codes in (dependence.block_codes, dependence.sample_codes):
        group_codes = join_partitions([given_codes, detected_codes])
        if count_distinct(group_codes) >= required_count:
            return dependence.sample_codes, group_codes
    samples_within_groups = pd.MultiIndex.from_arrays([given_codes, dependence.sample_codes])
    return samples_within_groups.factorize()[0], given_codes
