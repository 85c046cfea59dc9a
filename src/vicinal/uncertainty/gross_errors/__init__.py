"""Finding gross errors: missing-value codes, decimal slips, zeros and broken spectra."""

from vicinal.uncertainty.gross_errors.records import (
    GrossError,
    GrossErrorKind,
    check_error_count,
    describe_gross_error,
)
from vicinal.uncertainty.gross_errors.spectra import find_spectrum_errors
from vicinal.uncertainty.gross_errors.values import diagnose_values, find_value_errors

__all__ = [
    "GrossError",
    "GrossErrorKind",
    "check_error_count",
    "describe_gross_error",
    "diagnose_values",
    "find_spectrum_errors",
    "find_value_errors",
]
