"""A description of a set of spectra, and of its anomalies."""

from collections import defaultdict
from typing import TypedDict

import numpy as np
import pandas as pd

from vicinal._core.axis import parse_wavelengths
from vicinal._core.types import FloatArray
from vicinal.exceptions import VicinalError
from vicinal.io import limits
from vicinal.io.spectra import Spectra

# Stricter than the gaps that filters stop at, so that a single missing column is reported.
_GAP_RATIO = 1.75
_GAP_WINDOW = 11
_MAX_SAMPLE_SIZE = 1000
_MIN_POINTS_FOR_SPIKES = 20
_MIN_ROWS_FOR_OUTLIERS = 8
# A spike's second difference exceeds the typical one by this factor, and 5 % of the range.
_SPIKE_RATIO = 15
_MIN_SPIKE_FRACTION = 0.05


class AxisSummary(TypedDict):
    first: float
    last: float
    step: float


class ColumnSummary(TypedDict):
    name: str
    kind: str
    missing: int
    distinct: int
    min: float | None
    max: float | None
    problem: str | None


class Anomaly(TypedDict):
    id: str
    reason: str


class SpectraSummary(TypedDict):
    samples: int
    predictors: int
    axis: AxisSummary | None
    axis_unit: str | None
    signal: str | None
    range: list[float] | None
    columns: list[ColumnSummary]
    repeated_ids: dict[str, int]
    identical_spectra: list[list[str]]
    gaps: list[list[float]]
    odd_spectra: list[Anomaly]
    notes: list[str]
    sources: list[str]


def summarize(spectra: Spectra) -> SpectraSummary:
    """Describe spectra in plain data that can be written as JSON.

    Returns
    -------
    dict
        ``samples``, ``predictors`` : counts.
        ``axis`` : ``first``, ``last`` and the median ``step``; None for named predictors.
        ``axis_unit``, ``signal``, ``notes``, ``sources`` : as in `Spectra`.
        ``range`` : the lowest and highest value of the spectra.
        ``columns`` : for each meta column its ``name``, ``kind`` ("number" or "text"), counts of
        ``missing`` and ``distinct`` values, ``min`` and ``max`` (None for text), and ``problem``,
        the reason why it would be refused as a target, or None.
        ``repeated_ids`` : id to number of scans.
        ``identical_spectra`` : lists of ids whose spectra are equal.
        ``gaps`` : pairs of adjacent wavelengths that are unusually far apart.
        ``odd_spectra`` : the ``id`` and ``reason`` of each flat, spiked or outlying spectrum.
    """
    values = spectra.X.to_numpy(dtype=float)
    ids = spectra.X.index.astype(str)
    axis = parse_wavelengths(spectra.X.columns)
    scan_counts = ids.value_counts(sort=False)
    anomalies = sorted(_find_anomalies(values, axis).items())
    return {
        "samples": len(values),
        "predictors": values.shape[1],
        "axis": None if axis is None else _summarize_axis(axis),
        "axis_unit": spectra.axis_unit,
        "signal": spectra.signal,
        "range": [float(np.nanmin(values)), float(np.nanmax(values))] if values.size else None,
        "columns": [_summarize_column(spectra, name) for name in spectra.meta.columns],
        "repeated_ids": {name: int(count) for name, count in scan_counts[scan_counts > 1].items()},
        "identical_spectra": _find_identical_spectra(values, ids),
        "gaps": [] if axis is None else _find_gaps(axis),
        "odd_spectra": [{"id": ids[row], "reason": reason} for row, reason in anomalies],
        "notes": list(spectra.notes),
        "sources": [str(path) for path in spectra.sources],
    }


def _summarize_axis(axis: FloatArray) -> AxisSummary:
    step = float(np.median(np.diff(axis))) if len(axis) > 1 else 0.0
    return {"first": float(axis[0]), "last": float(axis[-1]), "step": step}


def _summarize_column(spectra: Spectra, name: str) -> ColumnSummary:
    column = spectra.meta[name]
    problem = None
    try:
        spectra.target(name)
    except VicinalError as error:
        problem = str(error)
    is_numeric = column.dtype.kind in "iuf"
    has_values = is_numeric and column.notna().any()
    return {
        "name": str(name),
        "kind": "number" if is_numeric else "text",
        "missing": int(column.isna().sum()),
        "distinct": int(column.nunique()),
        "min": float(column.min()) if has_values else None,
        "max": float(column.max()) if has_values else None,
        "problem": problem,
    }


def _find_identical_spectra(values: FloatArray, ids: pd.Index) -> list[list[str]]:
    ids_by_hash = defaultdict(list)
    for sample_id, row in zip(ids, values, strict=True):
        ids_by_hash[hash((row + 0.0).tobytes())].append(sample_id)  # adding 0 turns -0.0 into 0.0
    return [group for group in ids_by_hash.values() if len(group) > 1]


def _find_gaps(axis: FloatArray) -> list[list[float]]:
    steps = pd.Series(np.diff(axis))
    local_steps = steps.rolling(_GAP_WINDOW, center=True, min_periods=1).median()
    gap_indices = np.flatnonzero(steps > _GAP_RATIO * local_steps)
    return [axis[index : index + 2].tolist() for index in gap_indices]


def _find_anomalies(values: FloatArray, axis: FloatArray | None) -> dict[int, str]:
    """Return the reason for each row that is flat, has a spike or is an outlier."""
    if not values.size:
        return {}
    sample = values[:: 1 + len(values) // _MAX_SAMPLE_SIZE]
    center = np.median(sample, axis=0)
    scale = np.ones(values.shape[1])
    if axis is None:  # named predictors have units of their own
        scale = np.where(np.ptp(sample, axis=0), sample.std(axis=0), 1.0)

    reasons = {}
    distances = np.empty(len(values))
    block_size = max(1, limits.BLOCK_CELLS // values.shape[1])
    for start in range(0, len(values), block_size):
        block = values[start : start + block_size]
        distances[start : start + block_size] = np.linalg.norm((block - center) / scale, axis=1)
        if axis is not None and len(axis) >= _MIN_POINTS_FOR_SPIKES:
            for row, column in _find_spikes(block, sample):
                reasons[start + row] = f"spike at {axis[column]:g}"
        if block.shape[1] > 1:
            is_flat = np.ptp(block, axis=1) <= 1e-9 * np.abs(block[:, 0])
            for row in np.flatnonzero(is_flat).tolist():
                reasons[start + row] = "flat"

    if len(values) >= _MIN_ROWS_FOR_OUTLIERS:
        median, upper_quartile = np.quantile(distances, [0.5, 0.75])
        threshold = max(3 * upper_quartile, upper_quartile + 10 * (upper_quartile - median))
        for row in np.flatnonzero(distances > threshold).tolist():
            reasons.setdefault(row, "far from the other spectra")
    return reasons


def _find_spikes(block: FloatArray, sample: FloatArray) -> list[tuple[int, int]]:
    """Return the row and column of points whose curvature is extreme for both row and column."""
    curvature = np.abs(np.diff(block, 2, axis=1))
    sampled_curvature = curvature[:, :: 1 + curvature.shape[1] // 200]
    typical = np.quantile(sampled_curvature, 0.8, axis=1, keepdims=True)
    if len(sample) >= 5:
        column_typical = np.quantile(np.abs(np.diff(sample, 2, axis=1)), 0.7, axis=0)
        typical = np.maximum(typical, column_typical)
    min_height = _MIN_SPIKE_FRACTION * np.ptp(block, axis=1, keepdims=True)
    curvature[curvature <= np.maximum(_SPIKE_RATIO * typical, min_height)] = 0
    rows = np.flatnonzero(curvature.any(axis=1)).tolist()
    return [(row, int(curvature[row].argmax()) + 1) for row in rows]
