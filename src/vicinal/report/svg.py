"""Rendering a chart as inline SVG, in which each point has its sample id as a tooltip."""

import io
import re
import warnings
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
lazy import matplotlib.style
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from vicinal._core.types import FloatArray, IntArray, LabelArray
from vicinal.plot._scatter import get_sample_collections
from vicinal.report.formatting import format_value
from vicinal.report.sections import Chart

_RC_PARAMETERS = {
    "svg.fonttype": "none",  # the browser renders the text, in any script that it has a font for
    "font.size": 9,
    "axes.linewidth": 0.6,
    "path.simplify_threshold": 0.25,
}
_HALF_WIDTH_SIZE = (4.7, 3.4)
_FULL_WIDTH_SIZE = (9.6, 3.2)
_MAX_ID_LENGTH = 80
_GRID_SIZES = (96, 64, 48, 32, 24, 16, 8, 4, 1)
_MAX_GRID_FRACTION = 0.6
_EXCESS_DECIMALS = re.compile(r"(\.\d\d)\d+")


class RenderedChart(NamedTuple):
    svg: str
    point_count: int
    drawn_count: int


def render_chart(chart: Chart, id_salt: str, max_points: int) -> RenderedChart:
    """Render at most ``max_points`` points. ``id_salt`` makes the element ids unique in a page."""
    with matplotlib.style.context(["default", _RC_PARAMETERS | {"svg.hashsalt": id_salt}]):
        width, height = _FULL_WIDTH_SIZE if chart.is_full_width else _HALF_WIDTH_SIZE
        figure = Figure((width, width if chart.is_square else height), layout="constrained")
        ax = figure.subplots()
        chart.draw(ax=ax)
        point_count, ids_by_group = _downsample_collections(ax, max_points)
        buffer = io.StringIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(buffer, format="svg", transparent=True)
    svg = _convert_to_inline_svg(buffer.getvalue(), ids_by_group, chart.caption)
    return RenderedChart(svg, point_count, sum(map(len, ids_by_group.values())))


def _downsample_collections(ax: Axes, max_points: int) -> tuple[int, dict[str, LabelArray]]:
    """Return the original point count, and the ids that remain in each SVG group."""
    collections = get_sample_collections(ax)
    # A small collection, such as the flagged samples, passes its unused budget to the larger ones.
    collections.sort(key=lambda collection: len(collection.sample_ids))
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # freezes the limits
    to_unit_square = ax.transScale + ax.transLimits
    budget = max_points
    ids_by_group = {}
    for index, collection in enumerate(collections):
        offsets = np.asarray(collection.get_offsets())
        rows = downsample_points(
            to_unit_square.transform(offsets), budget // (len(collections) - index)
        )
        budget -= len(rows)
        group_id = f"samples{index}"
        collection.set(offsets=offsets[rows], gid=group_id)
        ids_by_group[group_id] = collection.sample_ids[rows]
    return sum(len(collection.sample_ids) for collection in collections), ids_by_group


def downsample_points(points: FloatArray, max_count: int) -> IntArray:
    """Select points of the unit square: one per grid cell, and then a systematic sample.

    The grid keeps every isolated point, and the sample shows the density.
    """
    if len(points) <= max_count:
        return np.arange(len(points))
    for grid_size in _GRID_SIZES:
        cells = (points.clip(0, 0.999) * grid_size).astype(int) @ [grid_size, 1]
        _, grid_rows = np.unique(cells, return_index=True)
        if len(grid_rows) <= _MAX_GRID_FRACTION * max_count:
            break
    sample_size = max(max_count - len(grid_rows), 0)
    return np.union1d(grid_rows, np.linspace(0, len(points) - 1, sample_size, dtype=int))


def _convert_to_inline_svg(document: str, ids_by_group: dict[str, LabelArray], caption: str) -> str:
    root = ElementTree.fromstring(document)
    for element in root.iter():
        _minify_element(element)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
    for group in root.iter("g"):
        group_id = group.attrib.pop("id", "")
        if group_id in ids_by_group:
            _add_tooltips(group, ids_by_group[group_id])
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "role": "img",
        "aria-label": format_value(caption),
    }
    return ElementTree.tostring(root, encoding="unicode")


def _minify_element(element: ElementTree.Element) -> None:
    """Remove XML namespaces, whitespace, and coordinate decimals after the second."""
    element.tag = _strip_namespace(element.tag)
    element.attrib = {_strip_namespace(key): value for key, value in element.items()}
    element.tail = None
    if element.tag not in ("text", "tspan"):
        element.text = None
    for key in element.attrib.keys() & {"d", "x", "y"}:
        coordinates = _EXCESS_DECIMALS.sub(r"\1", element.attrib[key])
        element.set(key, " ".join(coordinates.split()))


def _strip_namespace(name: str) -> str:
    return name.rpartition("}")[2]


def _add_tooltips(group: ElementTree.Element, ids: LabelArray) -> None:
    group.set("class", "samples")
    # Matplotlib references one marker many times, but may write a single point as a path.
    markers = group.findall(".//use") or group.findall("path")
    for marker, sample_id in zip(markers, ids, strict=True):
        group.set("style", marker.attrib.pop("style"))
        ElementTree.SubElement(marker, "title").text = format_value(sample_id)[:_MAX_ID_LENGTH]
