"""Finding the rows of a library that are not independent: replicate scans and batches."""

from vicinal.validation.dependence.detection import find_dependent_rows
from vicinal.validation.dependence.findings import (
    Dependence,
    DependenceEvidence,
    DependenceFinding,
    describe_finding,
)

__all__ = [
    "Dependence",
    "DependenceEvidence",
    "DependenceFinding",
    "describe_finding",
    "find_dependent_rows",
]
