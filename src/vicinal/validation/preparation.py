"""Preparing samples for validation: aligned rows, and the sets that must stay together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.checks import align_rows, check_spectra, describe_sample, preserve_frame
from vicinal._core.formatting import format_names
from vicinal._core.types import CrossValidationLike, FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidDataError
from vicinal.io import Spectra
from vicinal.scoring import Fold, RandomFolds, SystematicSplit, VenetianBlinds, replicate_groups
from vicinal.scoring.folds import make_folds_and_groups
from vicinal.scoring.replicates import check_groups, join_groups
from vicinal.validation.dependence import Dependence, find_dependent_rows

type Table = LabelArray | pd.Series | pd.DataFrame

# The forms of cv whose folds vicinal constructs. Any other form is used as given.
AUTOMATIC_CV_TYPES = (int, np.integer, str, RandomFolds, SystematicSplit, VenetianBlinds)
# Sums of squares of larger values may overflow.
_MAX_MAGNITUDE = 1e100


class AlignedSamples(NamedTuple):
    """Validated spectra, with their reference values and groups in the same row order."""

    X: FloatArray | pd.DataFrame
    y: Table
    groups: LabelArray | None = None
    # False if the groups were detected, so that a splitter of the user's need not respect them.
    has_explicit_groups: bool = True

    def take_rows(self, rows: IntArray) -> AlignedSamples:
        groups = None if self.groups is None else self.groups[rows]
        return self._replace(X=self.X.take(rows, 0), y=self.y.take(rows, 0), groups=groups)

    def make_folds(self, cv: CrossValidationLike, default: int) -> tuple[list[Fold], IntArray]:
        """Return the folds and the group codes. The ``default`` count adapts to the library."""
        return make_folds_and_groups(cv, self.X, self.y, self.groups, default=default)


class PreparedSpectra(NamedTuple):
    """The rows that have all requested targets, with the sets that must stay together."""

    spectra: Spectra
    targets: pd.DataFrame
    group_codes: IntArray
    dependence: Dependence | None
    missing_count: int


def align_samples(X: TableLike, y: TableLike, groups: TableLike | None) -> AlignedSamples:
    """Validate the whole table before it is split, so that messages name the right row."""
    spectra = preserve_frame(X, check_spectra(X))
    targets = align_rows(spectra, y)
    missing_rows = np.nonzero(np.asarray(pd.isna(targets)))[0]
    if len(missing_rows):
        sample = describe_sample(spectra, missing_rows[0])
        raise InvalidDataError(f"The reference value of {sample} is missing (NaN).")
    group_labels = None if groups is None else check_groups(spectra, groups)
    return AlignedSamples(spectra, targets, group_labels)


def group_dependent_samples(
    samples: AlignedSamples, cv: CrossValidationLike, *, has_classes: bool
) -> tuple[AlignedSamples, Dependence | None]:
    """Add the detected dependent rows to the groups, unless ``cv`` fixes the folds."""
    if not isinstance(cv, AUTOMATIC_CV_TYPES):
        return samples, None
    references = np.asarray(samples.y, dtype=str) if has_classes else samples.y
    dependence = find_dependent_rows(samples.X, references)
    if not dependence.findings:
        return samples, dependence
    group_codes = _merge_groups(samples.groups, dependence)
    has_explicit_groups = samples.groups is not None
    return AlignedSamples(samples.X, samples.y, group_codes, has_explicit_groups), dependence


def prepare_spectra(
    spectra: Spectra, targets: Sequence[str], group: str | None, *, detect_dependence: bool
) -> PreparedSpectra:
    """Resolve the column names, drop the rows that lack one of ``targets``, and group the rest."""
    columns = {spectra.column(name): spectra.target(name).array for name in targets}
    values = pd.DataFrame(columns, index=spectra.X.index)
    is_complete = values.notna().all(axis=1).to_numpy()
    if not is_complete.any():
        raise InvalidDataError(f"No sample has a value for {format_names(values.columns)}.")
    if not is_complete.all():
        spectra = spectra[is_complete]
        values = values[is_complete]

    groups = None
    if group is not None:
        groups = check_groups(spectra.X, spectra.meta[spectra.column(group)])
    dependence = None
    if detect_dependence:
        dependence = _find_dependence(spectra, values)
        groups = _merge_groups(groups, dependence)
    group_codes = replicate_groups(spectra.X, groups)
    return PreparedSpectra(spectra, values, group_codes, dependence, int((~is_complete).sum()))


def _find_dependence(spectra: Spectra, targets: pd.DataFrame) -> Dependence:
    """Apply `find_dependent_rows`. Unusable spectra count as independent samples."""
    references = targets if len(targets.columns) else _select_measurements(spectra.meta)
    metadata = spectra.meta.drop(columns=references.columns)
    values = spectra.X.to_numpy()
    magnitudes = np.maximum(values.max(axis=1), -values.min(axis=1))
    is_usable = magnitudes < _MAX_MAGNITUDE  # False for NaN
    if is_usable.all():
        return find_dependent_rows(spectra.X, references, metadata=metadata)

    rows = np.arange(len(spectra))
    if not is_usable.any():
        return Dependence(rows, rows)
    dependence = find_dependent_rows(
        spectra.X[is_usable], references[is_usable], metadata=metadata[is_usable]
    )

    def add_unusable_rows(codes: IntArray) -> IntArray:
        labels = len(rows) + rows
        labels[is_usable] = codes
        return pd.factorize(labels)[0]

    return replace(
        dependence,
        sample_codes=add_unusable_rows(dependence.sample_codes),
        block_codes=add_unusable_rows(dependence.block_codes),
    )


def _select_measurements(meta: pd.DataFrame) -> pd.DataFrame:
    """Return the columns with fractional values; integers are more often counters or codes."""
    numbers = meta.select_dtypes("floating")
    return numbers.loc[:, (numbers - numbers.round()).abs().max() > 0]


def _merge_groups(groups: LabelArray | None, dependence: Dependence) -> IntArray:
    """Explicit groups replace the detected batches, but never separate replicate scans."""
    if groups is None:
        return dependence.block_codes
    return join_groups(groups, dependence.sample_codes)
