"""The result of a search for dependent rows, and its description."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from vicinal._core.types import IntArray


class DependenceEvidence(StrEnum):
    """Why rows were found to be dependent."""

    DUPLICATES = "duplicates"
    RELATED_IDS = "related_ids"
    EQUAL_VALUES = "equal_values"
    SIMILAR_SPECTRA = "similar_spectra"
    ADJACENT_ROWS = "adjacent_rows"
    SHARED_LABEL = "shared_label"


@dataclass(frozen=True)
class DependenceFinding:
    """One kind of evidence that some rows are dependent.

    Attributes
    ----------
    evidence : DependenceEvidence
    row_count, set_count : int
        The rows that it joins to another row, and the sets that they form.
    observed_rate, chance_rate : float
        How often the evidence occurs, and how often it would among independent rows.
    column : str or None
        For ``SHARED_LABEL``, the column that holds the labels; None for the ids.
    """

    evidence: DependenceEvidence
    row_count: int
    set_count: int
    observed_rate: float
    chance_rate: float
    column: str | None = None


@dataclass(frozen=True, eq=False)
class Dependence:
    """The dependent rows of a library.

    Attributes
    ----------
    sample_codes : ndarray of shape (rows,)
        Scans of one sample share a code. Codes count from 0, in order of first appearance.
    block_codes : ndarray of shape (rows,)
        The rows that validation must keep together: whole samples, joined into batches.
    findings : tuple of DependenceFinding
    explaining_column : str or None
        A column, such as a date or a site, whose groups contain the similar rows.
    """

    sample_codes: IntArray
    block_codes: IntArray
    findings: tuple[DependenceFinding, ...] = ()
    explaining_column: str | None = None

    @property
    def sample_count(self) -> int:
        """The number of samples, in which replicate scans count once."""
        return len(np.unique(self.sample_codes))

    @property
    def block_count(self) -> int:
        """The number of independent sets of rows."""
        return len(np.unique(self.block_codes))


def describe_finding(finding: DependenceFinding) -> str:
    """Return one sentence on what was found and why."""
    scans = f"{finding.row_count} rows are replicate scans of {finding.set_count} sample(s)"
    batches = f"{finding.row_count} rows form {finding.set_count} batches of similar spectra"
    rate = f"{100 * finding.observed_rate:.0f} %"
    chance = f"({100 * finding.chance_rate:.0f} % by chance)"
    match finding.evidence:
        case DependenceEvidence.DUPLICATES:
            return f"{scans}: they have the same id or an identical spectrum."
        case DependenceEvidence.RELATED_IDS:
            return f"{scans}: their ids differ only in a suffix, and {rate} of them agree {chance}."
        case DependenceEvidence.EQUAL_VALUES:
            return f"{scans}: {rate} of nearest spectra have an equal reference value {chance}."
        case DependenceEvidence.SIMILAR_SPECTRA:
            return f"{scans}: their spectra are far closer to each other than to any other row."
        case DependenceEvidence.ADJACENT_ROWS:
            return f"{batches}: {rate} of nearest spectra are in adjacent rows {chance}."
        case DependenceEvidence.SHARED_LABEL:
            label = "id prefix" if finding.column is None else repr(finding.column)
            return f"{batches}: {rate} of nearest spectra have the same {label} {chance}."
