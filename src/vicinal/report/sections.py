"""The content of a report, as plain data that a page or a terminal can render."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd


class Chart(NamedTuple):
    """A caption, and a function that draws on the axes passed as ``ax``."""

    caption: str
    draw: Callable[..., object]
    is_full_width: bool = False
    is_square: bool = False  # applies to a chart of full width


@dataclass
class Section:
    """A heading and its content, which is rendered in the order of these fields.

    ``alert`` is a warning that invalidates the rest of the section. A terminal omits the charts.
    """

    title: str
    alert: str | None = field(default=None, kw_only=True)
    paragraphs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    fields: dict[str, object] = field(default_factory=dict)
    tables: list[pd.DataFrame] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
