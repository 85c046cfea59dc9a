import re
from html import unescape
from html.parser import HTMLParser

import pytest

import vicinal
from vicinal import report
from vicinal.simulate import simulate_library


class ParsedPage(HTMLParser):
    """The tags, attributes, headings, verdict and tooltips of a report."""

    def __init__(self, html):
        super().__init__()
        self.html = html
        self.tags = set()
        self.attributes = []
        self.feed(html)
        self.headings = list(map(unescape, re.findall("<h2>(.*?)</h2>", html)))
        self.verdict = unescape(html[html.index("<main>") : html.index("</section>")])
        self.charts = re.findall("<svg.*?</svg>", html, re.DOTALL)
        self.tooltips = [
            list(map(unescape, re.findall("<title>(.*?)</title>", chart))) for chart in self.charts
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes


@pytest.fixture(scope="session")
def parse_report():
    return lambda report: ParsedPage(report.html())


@pytest.fixture(scope="session")
def markup_ids():
    return [
        "<script>alert(1)</script>",
        '"><img src=x onerror=alert(1)>',
        "{{ 7 * 7 }}",
        "$a$",
        "麦",
    ]


@pytest.fixture(scope="package")
def samples(markup_ids):
    """The first markup id has a wrong reference value, and the last spectrum has a spike."""
    table = simulate_library(110, 40, 3)
    table.iloc[3, table.columns.get_loc("protein")] = -999
    table.iloc[-1, 20] += 0.3
    return table.rename(index=dict(zip(table.index[3:], markup_ids, strict=False)))


@pytest.fixture(scope="package")
def calibration(samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "library.csv"
    samples[:80].to_csv(path)
    model = vicinal.LocalPLSRegressorCV([30, 60], 8, bandwidth=[2, 4], cv=3)
    return vicinal.calibrate(vicinal.read_spectra(path), "protein", model=model, preprocess="snv")


@pytest.fixture(scope="package")
def page(calibration, parse_report):
    return parse_report(report.calibration_report(calibration, command="vicinal fit <x>"))
