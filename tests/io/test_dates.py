import pandas as pd
import pytest

from vicinal.exceptions import InvalidDataError
from vicinal.io.dates import parse_dates

EXPECTED = pd.to_datetime(["2026-03-01", "2026-03-31", "2026-04-02"])


def parse_texts(texts, order=None):
    return parse_dates(
        pd.Series(texts, [f"S{row}" for row in range(len(texts))], name="day"), order
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d. %m. %Y",
        "%d.%m.%y",
        "%m/%d/%y",
        "%d-%m-%Y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%a, %d %b %Y",
    ],
)
@pytest.mark.parametrize("time", ["", " 14:05", " 2:05:00 PM"])
def test_each_spelling_gives_the_same_dates(pattern, time):
    if pattern == "%Y%m%d" and time:
        time = "_140500"
    expected = EXPECTED + pd.Timedelta("14:05:00" if time else 0)
    assert parse_texts(EXPECTED.strftime(pattern) + time).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "values", [[46082, 46112, 46114], [46082.0, 46112.0, 46114.0], [20260301, 20260331, 20260402]]
)
def test_numbers_are_spreadsheet_serials_or_compact_dates(values):
    assert parse_texts(values).tolist() == EXPECTED.tolist()


def test_offsets_are_converted_to_utc_and_empty_cells_are_missing():
    dates = parse_texts(["2026-03-01T01:00:00+01:00", "", None, "2026-03-31T00:00:00Z"])
    assert dates.dropna().tolist() == EXPECTED[:2].tolist()
    assert dates.isna().tolist() == [False, True, True, False]


def test_ambiguous_day_and_month_need_the_order():
    texts = ["01/01/2026", "01/03/2026", "02/04/2026"]
    with pytest.raises(InvalidDataError, match=r"'01/03/2026' can be 01 March.*--date-order"):
        parse_texts(texts)
    assert parse_texts(texts, "dmy").dt.month.tolist() == [1, 3, 4]
    assert parse_texts(texts, "mdy").dt.month.tolist() == [1, 1, 2]


@pytest.mark.parametrize("text", ["03/31/2026", "30/02/2026", "March", "7", "today", "soon 1 2"])
def test_cell_that_is_no_date_of_the_column_is_named(text):
    with pytest.raises(InvalidDataError, match=f"{text!r} for sample 'S2'"):
        parse_texts(["30/03/2026", "31/03/2026", text])
