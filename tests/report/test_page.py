"""Formatting and rendering, for any content."""

import re
from functools import partial
from html import unescape

import numpy as np
import pandas as pd
import pytest

from vicinal import plot
from vicinal.exceptions import OutputError
from vicinal.report import Report
from vicinal.report.charts import build_confusion_chart
from vicinal.report.formatting import format_number, format_percent, format_table, round_to_error
from vicinal.report.sections import Chart, Section
from vicinal.report.svg import render_chart


def test_page_of_100000_samples_is_under_five_megabytes(parse_report):
    values = np.random.default_rng(0).normal(size=(100_000, 2))
    values[77_777] = 9, -9
    ids = pd.Index([f"{row:040d}" for row in range(len(values))])
    draw = partial(plot.measured_predicted, pd.Series(values[:, 0], ids), values[:, 1])
    charts = [Chart(f"Target {index}", draw) for index in range(12)]
    section = Section("Verdict", tables=[pd.DataFrame(values, ids)] * 12, charts=charts)
    page = parse_report(Report("Large", [section]))
    assert len(page.html.encode()) < 5_000_000
    assert all(ids[77_777] in tooltips for tooltips in page.tooltips)
    assert "of 100,000 points are drawn" in page.html


@pytest.mark.parametrize("point_count", [0, 1, 2, 3, 50])
def test_every_point_gets_an_escaped_tooltip(point_count):
    ids = [f"s\x00{index}" for index in range(point_count)]
    values = pd.Series(np.arange(point_count, dtype=float), ids)
    rendered = render_chart(Chart("", partial(plot.residuals, values, 2 * values)), "salt", 100)
    expected = [rf"s\x00{index}" for index in range(point_count)]
    assert re.findall("<title>(.*?)</title>", rendered.svg) == expected


def test_table_columns_share_decimals_and_keep_three_digits():
    table = pd.DataFrame({"a": [12.5, 0.25, np.nan], "b": [1e-9, 1.0, 2.0], "c": [3.0, 4, 5]})
    expected = [("12.500", "1e-09", "3"), ("0.250", "1", "4"), ("", "2", "5")]
    assert format_table(table, 9).rows == expected


@pytest.mark.parametrize(
    ("value", "digits", "expected"),
    [
        (112.4, 2, "110"),
        (0.5, 2, "0.50"),
        (9.996, 3, "10.0"),
        (-12345.6, 3, "-12300"),
        (0.000123456, 3, "0.000123"),
        (1.5e-9, 2, "1.5e-09"),
        (0.0, 3, "0"),
        (float("nan"), 3, "nan"),
    ],
)
def test_numbers_have_no_exponent_in_the_usual_range(value, digits, expected):
    assert format_number(value, digits) == expected


def test_predictions_are_rounded_to_their_error():
    table = pd.DataFrame({"value": [12.3456, -0.001, np.nan], "high": [1544.1, 2.0, 1e30]})
    formatted = format_table(round_to_error(table, 0.81), 9)
    assert formatted.rows == [("12.35", "1544.10"), ("0.00", "2.00"), ("", "1e+30")]
    assert formatted.is_numeric == [True, True]


def test_percentages_are_not_rounded_to_none_or_all():
    fractions = [0, 0.0001, 0.0526, 0.95, 0.9999, 1]
    expected = ["0 %", "<0.1 %", "5.3 %", "95 %", ">99.9 %", "100 %"]
    assert list(map(format_percent, fractions)) == expected


def test_notebook_display_is_the_page_in_a_sandboxed_frame():
    html = Report('"><b>', [Section("Verdict", ["a < b"])])._repr_html_()
    assert re.findall(r"<(/?\w+)", html) == ["iframe", "/iframe"]
    assert " sandbox " in html
    assert "<p>a &lt; b</p>" in unescape(re.search('srcdoc="(.*?)"', html, re.DOTALL)[1])


def test_save_replaces_only_a_report(tmp_path):
    report = Report("Title", [Section("Verdict")])
    path = tmp_path / "page.html"
    path.write_text("<p>user data</p>")
    with pytest.raises(OutputError, match="overwrite"):
        report.save(path)
    assert path.read_text() == "<p>user data</p>"
    report.save(path, overwrite=True)
    report.save(path)
    assert "<h1>Title</h1>" in path.read_text(encoding="utf-8")


def test_confusion_matrix_of_50_classes_is_labelled():
    measured = pd.Series([f"class {row % 50}" for row in range(150)], name="species")
    svg = render_chart(build_confusion_chart(measured, measured), "salt", 100).svg
    assert svg.count(">class 49</text>") == 2
    assert svg.count(">3</text>") == 50
