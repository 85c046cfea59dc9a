"""The HTML that a notebook shows for spectra."""

from html import escape

import numpy as np
import pandas as pd

from vicinal._core.axis import parse_wavelengths
from vicinal._core.types import FloatArray

_MAX_CURVE_COUNT = 30
_MAX_POINT_COUNT = 400
_TABLE_ROW_COUNT = 5
_MAX_NOTE_COUNT = 10
_PLOT_WIDTH = 560
_PLOT_HEIGHT = 140
_LEFT_MARGIN = 64
_BOTTOM_MARGIN = 18


def render_html(
    X: pd.DataFrame, meta: pd.DataFrame, axis_unit: str | None, signal: str | None, notes: list[str]
) -> str:
    """Return the shape, a sample of the curves, the first rows of ``meta`` and the notes."""
    axis = parse_wavelengths(X.columns) if X.size else None
    description = f"{len(X):,} \u00d7 {X.shape[1]:,}"
    if axis is not None:
        description += f", {axis[0]:g} to {axis[-1]:g} {axis_unit or ''}".rstrip()
    if signal is not None:
        description += f", {signal}"
    parts = [f"<p><strong>Spectra</strong>: {escape(description)}</p>"]
    if axis is not None and len(axis) > 1:
        values = X.iloc[:: 1 + (len(X) - 1) // _MAX_CURVE_COUNT].to_numpy(dtype=float)
        parts.append(_render_curves(axis, values))
    if not meta.empty:
        parts.append(meta.head(_TABLE_ROW_COUNT).to_html(max_cols=12, border=0))
    if notes:
        items = "".join(f"<li>{escape(note)}</li>" for note in notes[:_MAX_NOTE_COUNT])
        parts.append(f"<ul>{items}</ul>")
    return f"<div>{''.join(parts)}</div>"


def _render_curves(axis: FloatArray, values: FloatArray) -> str:
    """Draw inline SVG, which needs no plotting library."""
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values) or axis[0] == axis[-1]:
        return ""
    low = values.min()
    high = values.max()
    columns = np.unique(np.linspace(0, len(axis) - 1, _MAX_POINT_COUNT).astype(int))
    xs = _LEFT_MARGIN + _PLOT_WIDTH * (axis[columns] - axis[0]) / (axis[-1] - axis[0])
    curves = []
    for ys in _PLOT_HEIGHT * (high - values[:, columns]) / (high - low or 1.0):
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        curves.append(f'<polyline points="{points}"/>')
    width = _LEFT_MARGIN + _PLOT_WIDTH
    height = _PLOT_HEIGHT + _BOTTOM_MARGIN
    labels = (
        (_LEFT_MARGIN - 6, 10, "end", high),
        (_LEFT_MARGIN - 6, _PLOT_HEIGHT, "end", low),
        (_LEFT_MARGIN, height - 3, "start", axis[0]),
        (width, height - 3, "end", axis[-1]),
    )
    texts = [
        f'<text x="{x}" y="{y}" text-anchor="{anchor}">{value:.5g}</text>'
        for x, y, anchor, value in labels
    ]
    return (
        f'<svg width="{width}" height="{height}" role="img" aria-label="Spectra">'
        f'<g fill="none" stroke="#3b75af" stroke-opacity="0.5">{"".join(curves)}</g>'
        f'<g fill="currentColor" font-size="11">{"".join(texts)}</g></svg>'
    )
