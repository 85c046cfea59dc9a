"""Formatting numbers, lists and tables as text."""

import math
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

# Control characters, surrogates, and the marks that override the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Numbers outside this range are written with an exponent.
_MIN_POSITIONAL = 1e-5
_MAX_POSITIONAL = 1e12
_TABLE_DIGITS = 3
_MAX_SHARED_DECIMALS = 5
_MIN_P_VALUE = 0.001


def format_number(value: float, digits: int = 3) -> str:
    """Round to ``digits`` significant digits, and keep the trailing zeros: 0.50, 110, 1250."""
    if value == 0:
        return "0"
    if not _MIN_POSITIONAL <= abs(value) < _MAX_POSITIONAL:
        return f"{value:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{rounded:.{decimals}f}"


def format_percent(fraction: float) -> str:
    """Format with at most one decimal, and never round an inexact fraction to 0 or 100 %."""
    percent = 100 * fraction
    if 0 < percent < 0.05:
        return "<0.1 %"
    if 99.95 <= percent < 100:
        return ">99.9 %"
    return f"{percent:.1f}".removesuffix(".0") + " %"


def format_p_value(p_value: float) -> str:
    """Return "p = 0.032" or "p < 0.001"."""
    if p_value < _MIN_P_VALUE:
        return f"p < {_MIN_P_VALUE}"
    return f"p = {format_number(p_value, 2)}"


def format_value(value: object) -> str:
    """Format any scalar: floats with four significant digits, and text without control codes."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        number = float(value)
        if math.isnan(number):
            return ""
        return f"{number:.0f}" if 9999.5 <= abs(number) < _MAX_POSITIONAL else f"{number:.4g}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M %Z}".strip()
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return "1 sample" or "1,200 samples"."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"


def format_list(items: Collection[object], limit: int = 5, total_count: int | None = None) -> str:
    """Join the first ``limit`` items, and count the rest of ``total_count`` or of ``items``."""
    shown = [str(item) for item in islice(items, limit)]
    omitted_count = (len(items) if total_count is None else total_count) - len(shown)
    return ", ".join(shown) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def format_file_names(paths: Collection[PurePath | str]) -> str:
    """List the files without their directories, which would reveal user names and customers."""
    return format_list([PurePath(path).name for path in dict.fromkeys(paths)])


def format_settings(settings: Mapping[str, object], separator: str = " = ") -> str:
    """Join the settings that have a value on one line."""
    parts = []
    for name, value in settings.items():
        text = format_list(value, 50) if isinstance(value, list | tuple) else format_value(value)
        if text:
            parts.append(f"{name}{separator}{text}")
    return ", ".join(parts)


class FormattedTable(NamedTuple):
    headers: list[str]
    is_numeric: list[bool]
    rows: list[tuple[str, ...]]
    omitted_count: int


def format_table(table: pd.DataFrame, max_rows: int) -> FormattedTable:
    """Format the first ``max_rows`` rows. A named index becomes the first column."""
    shown = table.head(max_rows)
    if any(name is not None for name in shown.index.names):
        shown = shown.reset_index(allow_duplicates=True)
    columns = [format_column(values) for _, values in shown.items()]
    return FormattedTable(
        headers=[format_value(name) for name in shown.columns],
        is_numeric=[_is_numeric(values) for _, values in shown.items()],
        rows=list(zip(*columns, strict=True)),
        omitted_count=len(table) - len(shown),
    )


def round_to_error(table: pd.DataFrame, error: float) -> pd.DataFrame:
    """Give the float columns the decimals that two significant digits of ``error`` need.

    The values become `Decimal`, which `format_table` prints with exactly those decimals.
    """
    if not _MIN_POSITIONAL <= error < _MAX_POSITIONAL:
        return table
    decimals = max(0, 1 - math.floor(math.log10(error)))

    def round_value(value: float) -> Decimal | float:
        return Decimal(f"{value:z.{decimals}f}") if abs(value) < _MAX_POSITIONAL else value

    return table.apply(
        lambda values: values.map(round_value) if values.dtype.kind == "f" else values
    )


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf" or any(isinstance(value, Decimal) for value in values)


def format_column(values: pd.Series) -> list[str]:
    """Give all floats the same number of decimals, unless their magnitudes differ too much."""
    decimals = _choose_decimals(values) if values.dtype.kind == "f" else None
    if decimals is None:
        return [format_value(value) for value in values]
    return ["" if pd.isna(value) else f"{value:z.{decimals}f}" for value in values]


def _choose_decimals(values: pd.Series) -> int | None:
    magnitudes = values[np.isfinite(values)].abs()
    if magnitudes.empty or magnitudes.max() >= 1e9:
        return None
    if not (magnitudes % 1).any():
        return 0
    # In a long column, a value that happens to be near 0 needs no extra digits.
    small_magnitude = magnitudes[magnitudes > 0].quantile(0.2 if len(magnitudes) > 20 else 0)
    decimals = max(0, _TABLE_DIGITS - 1 - math.floor(math.log10(small_magnitude)))
    return decimals if decimals <= _MAX_SHARED_DECIMALS else None
