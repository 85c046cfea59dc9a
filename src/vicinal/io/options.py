"""The options that resolve what a file leaves ambiguous."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from vicinal._core.formatting import format_option
from vicinal._core.types import FilePath
from vicinal.exceptions import InvalidParameterError

SIGNALS = (
    "absorbance",
    "reflectance",
    "transmittance",
    "kubelka-munk",
    "counts",
    "radiance",
    "dark",
    "reference",
)
_CHOICES = frozendict(
    decimal=(".", ","),
    censored=("missing", "limit", "half", "zero"),
    zeros=("keep", "missing"),
    axis_unit=("nm", "um", "cm-1"),
    signal=SIGNALS,
)


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions` as keyword arguments."""

    columns: str | Sequence[str] | None
    id_column: str | None
    sheet: str | int | None
    variable: str | None
    references: FilePath | None
    reference_sheet: str | int | None
    transpose: bool | None
    header: str | int | None
    axis: str | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    missing: str | Sequence[str] | None
    censored: str | None
    zeros: str | None
    axis_unit: str | None
    signal: str | None
    resample: bool


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword options of `read_spectra`, which describes them."""

    columns: str | Sequence[str] | None = None
    id_column: str | None = None
    sheet: str | int | None = None
    variable: str | None = None
    references: FilePath | None = None
    reference_sheet: str | int | None = None
    transpose: bool | None = None
    header: str | int | None = None
    axis: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: str | Sequence[str] | None = None
    censored: str | None = None
    zeros: str | None = None
    axis_unit: str | None = None
    signal: str | None = None
    resample: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", convert_to_list(self.missing))
        object.__setattr__(self, "columns", convert_to_list(self.columns) or None)
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in choices:
                raise InvalidParameterError(
                    f"{format_option(name)} is {value!r}; use one of "
                    f"{', '.join(map(repr, choices))}."
                )


def is_none_keyword(value: object) -> bool:
    """Return whether an option was set to the word "none", as opposed to being omitted."""
    return isinstance(value, str) and value.casefold() == "none"


def convert_to_list(value: str | Sequence[str] | None) -> list[str]:
    """Return the value of an option that takes one string or several as a list."""
    if value is None:
        return []
    return [value] if isinstance(value, str) else [str(item) for item in value]
