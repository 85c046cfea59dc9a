"""Rendering sections as one self-contained HTML page."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from html import escape

lazy import jinja2

from vicinal._core.progress import track_progress
from vicinal._core.types import FilePath
from vicinal._version import __version__
from vicinal.io.outputs import atomic_write, make_signature_kind
from vicinal.report.formatting import FormattedTable, format_table, format_value
from vicinal.report.sections import Section
from vicinal.report.svg import render_chart

# These limits keep a page under 5 MB for any number of samples.
_MAX_POINTS_PER_CHART = 3000
_MAX_POINTS_PER_PAGE = 20_000
MAX_TABLE_ROWS = 200
# In characters: the width of a table on A4 paper, and the width above which a cell wraps.
_PRINTABLE_TABLE_WIDTH = 105
_MAX_UNWRAPPED_CELL_LENGTH = 30
_NOTEBOOK_HEIGHT_PIXELS = 800

REPORT_KIND = make_signature_kind("a report", b'<meta name="generator" content="vicinal">')


@dataclass(repr=False)
class Report:
    """A title and its sections, of which the first is the verdict. Notebooks display the page."""

    title: str
    sections: list[Section]

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: {len(self.sections)} sections>"

    def _repr_html_(self) -> str:
        # The frame isolates the page's style sheet from the notebook's.
        return (
            f'<iframe sandbox title="{escape(self.title)}" srcdoc="{escape(self.html())}" '
            f'style="width: 100%; height: {_NOTEBOOK_HEIGHT_PIXELS}px; border: 0"></iframe>'
        )

    def html(self) -> str:
        """Return the page. It contains no script, and loads no resource."""
        charts = [chart for section in self.sections for chart in section.charts]
        max_points = min(_MAX_POINTS_PER_CHART, _MAX_POINTS_PER_PAGE // max(len(charts), 1))
        rendered_charts = {
            id(chart): render_chart(chart, str(index), max_points)
            for index, chart in enumerate(track_progress(charts, "Drawing the report"))
        }
        return _load_template().render(
            title=self.title,
            sections=self.sections,
            date=datetime.now().astimezone(),
            version=__version__,
            get_rendered_chart=lambda chart: rendered_charts[id(chart)],
        )

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the page atomically. ``overwrite`` allows replacing a file that is no report."""
        with atomic_write(path, kind=REPORT_KIND, overwrite=overwrite) as temporary_path:
            temporary_path.write_text(self.html(), encoding="utf-8")


def _needs_detail_rows(table: FormattedTable) -> bool:
    """Return whether the last column is text, such as flags, that has no room beside the rest."""
    if table.is_numeric[-1] or not table.rows:
        return False
    widths = [max(map(len, column)) + 3 for column in zip(table.headers, *table.rows, strict=True)]
    last_width = min(widths[-1], _MAX_UNWRAPPED_CELL_LENGTH)
    return sum(widths[:-1]) + last_width > _PRINTABLE_TABLE_WIDTH


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vicinal.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = format_value
    environment.globals |= {
        "format_table": partial(format_table, max_rows=MAX_TABLE_ROWS),
        "needs_detail_rows": _needs_detail_rows,
        "max_unwrapped_length": _MAX_UNWRAPPED_CELL_LENGTH,
    }
    return environment.get_template("page.html")
