"""Parsing a column of dates as labs write them."""

import re
from typing import Literal

import pandas as pd

from vicinal._core.checks import check_choice
from vicinal._core.formatting import format_option
from vicinal._core.labels import format_cell
from vicinal.exceptions import InvalidDataError

type DateOrder = Literal["dmy", "mdy", "ymd"]

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-./ ]) ?(\d{1,2})\2 ?(\d{1,4})\.?(?:[T, _]+(.*))?")
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _-]?(\d\d)(\d\d)(\d\d)?)?")
# Days since 1899-12-30, for the years 1954 to 2064.
_SPREADSHEET_SERIAL = re.compile(r"[2-5]\d{4}(?:\.\d+)?")
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")
# A date with a month name needs a day and a year, which the parser would otherwise invent.
_NAMED_MONTH_DATE = re.compile(r"(?=.*[^\W\d_]{3})\D*\d+\D+\d+.*")
_FIRST_TWO_DIGIT_YEAR = 69


def parse_dates(column: pd.Series, order: DateOrder | None = None) -> pd.Series:
    """Return the column as timestamps; an empty cell gives NaT.

    The order of day and month is inferred from the whole column, and must be given if two orders
    fit. Times with a UTC offset are converted to UTC.
    """
    check_choice("date_order", order, (None, *_ORDERS))
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    texts = column.astype(object).map(format_cell)
    distinct_texts = [text for text in texts.unique() if text]
    candidates = {
        candidate: _parse_texts(distinct_texts, candidate)
        for candidate in (_ORDERS if order is None else (order,))
    }
    valid = [dates for dates in candidates.values() if dates.notna().all()]
    if not valid:
        closest = max(candidates.values(), key=pd.Series.count)
        text = closest.index[closest.isna()][0]
        raise InvalidDataError(
            f"Column {column.name!r} has {text!r} for sample {texts.index[texts == text][0]!r}, "
            "which is not a date, or not in the order of the other dates. Write dates as "
            "2026-03-31."
        )
    for other in valid[1:]:
        if not other.equals(valid[0]):
            text = other.index[other != valid[0]][0]
            raise InvalidDataError(
                f"The dates in column {column.name!r} are ambiguous: {text!r} can be "
                f"{valid[0][text]:%d %B %Y} or {other[text]:%d %B %Y}. Give the order of day, "
                f"month and year with {format_option('date_order', 'dmy')}, or mdy or ymd."
            )
    return pd.Series(valid[0].reindex(texts).array, column.index, name=column.name)


def _parse_texts(texts: list[str], order: DateOrder) -> pd.Series:
    normalized = pd.Series([_normalize_date(text, order) for text in texts], texts, object)
    dates = pd.to_datetime(normalized, format="mixed", errors="coerce", utc=True)
    return dates.dt.tz_localize(None)


def _normalize_date(text: str, order: DateOrder) -> str | None:
    """Return text that has only one reading, or None if it is no date in this order."""
    if match := _COMPACT_DATE.fullmatch(text):
        return "{}-{}-{} {}:{}:{}".format(*match.groups("00"))
    if _SPREADSHEET_SERIAL.fullmatch(text):
        return (_SPREADSHEET_EPOCH + pd.Timedelta(days=float(text))).round("s").isoformat()
    match = _NUMERIC_DATE.fullmatch(text)
    if match is None:
        return text if _NAMED_MONTH_DATE.fullmatch(text) else None

    first, separator, second, third, time = match.groups("")
    if len(first) == 4:
        order = "ymd"
    elif order == "ymd" and (len(third) > 2 or separator != "-"):
        return None  # a two-digit year comes first only in the ISO style
    fields = dict(zip(order, map(int, (first, second, third)), strict=True))
    if fields["m"] > 12:
        return None  # the parser would exchange the day and the month
    if fields["y"] < 100:
        fields["y"] += 1900 if fields["y"] >= _FIRST_TWO_DIGIT_YEAR else 2000
    return f"{fields['y']}-{fields['m']:02}-{fields['d']:02} {time}".strip()
