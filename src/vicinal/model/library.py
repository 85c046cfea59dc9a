"""The rows that a calibration was fitted on, and those that were excluded."""

from dataclasses import dataclass

from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray
from vicinal.model.notes import Note


@dataclass(frozen=True)
class Exclusion:
    """A spectrum, or one of its reference values, that is left out of the fit."""

    id: str
    target: str | None  # None if the spectrum is excluded for every target
    reason: Note
    value: float | str | None = None  # the excluded reference value


@dataclass(frozen=True, eq=False)
class Library:
    """The spectra that have a usable value for at least one target."""

    spectra: FloatArray  # (rows, columns), read-only
    ids: LabelArray  # (rows,), text
    groups: LabelArray | None  # (rows,), text: the user's groups
    sample_codes: IntArray  # (rows,): the scans of one sample share a code
    group_codes: IntArray  # (rows,): so do all rows that a fold keeps together, groups included
    exclusions: tuple[Exclusion, ...] = ()
    excluded_spectra: FloatArray | None = None  # (exclusions, columns); may hold NaN
    # (rows,): whether the id is a generated row number, which identifies no sample. None is never.
    is_generated_id: BoolArray | None = None

    def __len__(self) -> int:
        return len(self.ids)
