"""A gross error as data, its description, and the limit on their number."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from vicinal._core.formatting import format_option
from vicinal.exceptions import InvalidDataError

# Beyond this share, robust statistics cannot tell which rows are the correct ones.
MAX_ERROR_SHARE = 0.2


class GrossErrorKind(StrEnum):
    """The explanation of a wrong reference value or spectrum."""

    MISSING_VALUE_CODE = "missing_value_code"
    ZERO_VALUE = "zero_value"
    DECIMAL_SLIP = "decimal_slip"
    IMPLAUSIBLE_VALUE = "implausible_value"
    NON_FINITE_SPECTRUM = "non_finite_spectrum"
    FLAT_SPECTRUM = "flat_spectrum"
    SCALED_SPECTRUM = "scaled_spectrum"
    INVERTED_SPECTRUM = "inverted_spectrum"
    REVERSED_SPECTRUM = "reversed_spectrum"
    NOISY_SPECTRUM = "noisy_spectrum"
    CLIPPED_SPECTRUM = "clipped_spectrum"


_DESCRIPTIONS = frozendict(
    {
        GrossErrorKind.MISSING_VALUE_CODE: "missing-value code",
        GrossErrorKind.ZERO_VALUE: "zero that seems to mean 'not measured'",
        GrossErrorKind.DECIMAL_SLIP: "decimal slip or other units",
        GrossErrorKind.IMPLAUSIBLE_VALUE: "value far outside the range of the others",
        GrossErrorKind.NON_FINITE_SPECTRUM: "spectrum with missing or infinite values",
        GrossErrorKind.FLAT_SPECTRUM: "flat spectrum",
        GrossErrorKind.SCALED_SPECTRUM: "spectrum in other units",
        GrossErrorKind.INVERTED_SPECTRUM: "inverted spectrum, as reflectance is among absorbances",
        GrossErrorKind.REVERSED_SPECTRUM: "spectrum whose wavelengths are in reverse order",
        GrossErrorKind.NOISY_SPECTRUM: "spectrum with strong noise, spikes or steps",
        GrossErrorKind.CLIPPED_SPECTRUM: "spectrum that is constant over part of its range",
    }
)


@dataclass(frozen=True)
class GrossError:
    """A row that is wrong. ``value`` and ``expected`` are None for an error in the spectrum."""

    row: int
    kind: GrossErrorKind
    value: float | None = None
    expected: float | None = None


def describe_gross_error(error: GrossError) -> str:
    """Return the reason for leaving a row out."""
    description = _DESCRIPTIONS[error.kind]
    if error.value is None or error.expected is None:
        return description
    return f"{description}: {error.value:.6g}, where the spectrum gives {error.expected:.3g}"


def check_error_count(errors: Sequence[GrossError], row_count: int, subject: str) -> None:
    """Refuse data in which too many rows look wrong. ``subject`` names it in the message."""
    if len(errors) <= max(1, MAX_ERROR_SHARE * row_count):
        return
    kind = Counter(error.kind for error in errors).most_common(1)[0][0]
    example = next(error for error in errors if error.kind is kind)
    advice = "Correct them"
    if kind is GrossErrorKind.MISSING_VALUE_CODE:
        advice = f"Declare the code with {format_option('missing', f'{example.value:g}')}"
    elif kind is GrossErrorKind.ZERO_VALUE:
        advice = f"Declare them with {format_option('zeros', 'missing')}"
    raise InvalidDataError(
        f"{len(errors)} of the {row_count} rows of {subject} look wrong (for example, "
        f"{describe_gross_error(example)}), but at most {100 * MAX_ERROR_SHARE:g} % are left out "
        f"automatically. {advice}, or keep every row with --keep-outliers (keep_outliers=True in "
        "Python)."
    )
