"""A subset of a library's rows with the values of one target, and its default folds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vicinal._core.arrays import count_distinct
from vicinal._core.types import FloatArray, IntArray, LabelArray
from vicinal.model.library import Library
from vicinal.model.pipeline import transform_library_rows
from vicinal.model.protocols import Transformer
from vicinal.scoring import Fold, make_folds

DEFAULT_FOLD_COUNT = 5


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Rows of a library. Selecting a subset never copies the spectra."""

    library: pd.DataFrame  # all spectra, ids by columns
    rows: IntArray  # ascending indices into the library
    values: LabelArray  # this and the next two have one entry per row
    sample_codes: IntArray  # the scans of one sample share a code
    group_codes: IntArray  # so do all rows that a fold must keep together

    @classmethod
    def from_library(cls, library: Library, columns: pd.Index) -> Self:
        """Return all rows, with a placeholder for the target."""
        frame = pd.DataFrame(library.spectra, library.ids, columns, copy=False)
        rows = np.arange(len(library))
        return cls(frame, rows, np.zeros(len(rows)), library.sample_codes, library.group_codes)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> LabelArray:
        return self.library.index[self.rows].to_numpy(dtype=object)

    @property
    def column_count(self) -> int:
        return self.library.shape[1]

    @property
    def sample_count(self) -> int:
        return count_distinct(self.sample_codes)

    @property
    def inner_group_codes(self) -> IntArray:
        """The codes for cross-validating within these rows. A single group has to be split."""
        return self.group_codes if count_distinct(self.group_codes) > 1 else self.sample_codes

    def select(self, indices: IntArray | slice, values: LabelArray | None = None) -> Self:
        """Return a subset, with its own values of the target unless ``values`` are given."""
        return replace(
            self,
            rows=self.rows[indices],
            values=self.values[indices] if values is None else values,
            sample_codes=self.sample_codes[indices],
            group_codes=self.group_codes[indices],
        )

    def transform(self, steps: tuple[Transformer, ...] = ()) -> pd.DataFrame:
        """Return the read-only spectra after fitted steps."""
        return transform_library_rows(steps, self.library, self.rows)

    def find_independent_rows(self, indices: IntArray) -> IntArray:
        """Return the rows that share no group or sample with the rows at ``indices``."""
        return np.flatnonzero(~np.isin(self.group_codes, self.group_codes[indices]))

    def make_folds(self) -> list[Fold]:
        return make_group_folds(self.inner_group_codes, self.values)


def make_group_folds(
    group_codes: IntArray, values: LabelArray | None = None, fold_count: int = DEFAULT_FOLD_COUNT
) -> list[Fold]:
    """Return venetian blinds over the groups, with fewer folds if there are fewer groups."""
    fold_count = min(fold_count, count_distinct(group_codes))
    return make_folds(fold_count, make_placeholder(len(group_codes)), values, group_codes)


def make_placeholder(row_count: int) -> FloatArray:
    """Return an X for splitters, whose rows are distinct and so are no replicates."""
    return np.arange(row_count, dtype=float)[:, None]
