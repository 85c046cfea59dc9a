"""Partitioning an axis into intervals. An interval is a half-open column range (start, stop)."""

import numpy as np

from vicinal._core.axis import describe_axis
from vicinal._core.checks import check_count
from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidParameterError

# Instruments store their axis in float32.
_FLOAT32_TOLERANCE = 2e-7


def partition_by_count(column_count: int, interval_count: int) -> IntArray:
    """Return contiguous intervals; the first ``column_count % interval_count`` are 1 wider."""
    if check_count("intervals", interval_count) > column_count:
        raise InvalidParameterError(
            f"intervals={interval_count}, but the spectra have {column_count} feature(s); use "
            f"{column_count} or fewer."
        )
    width, remainder = divmod(column_count, interval_count)
    indices = np.arange(interval_count + 1)
    edges = indices * width + np.minimum(indices, remainder)
    return np.column_stack([edges[:-1], edges[1:]])


def partition_by_width(column_count: int, width: int) -> IntArray:
    """Return ``round(column_count / width)`` intervals, so their width is approximate."""
    if check_count("interval_width", width) > column_count:
        raise InvalidParameterError(
            f"interval_width={width}, but the spectra have only {column_count} columns."
        )
    return partition_by_count(column_count, round(column_count / width))


def parse_column_limits(column_count: int, limits: TableLike) -> IntArray:
    """Validate pairs of (start, stop)."""
    pairs = _parse_pairs("intervals", limits, "a count, or pairs of columns (start, stop)")
    for start, stop in pairs:
        if start % 1 or stop % 1 or not 0 <= start < stop <= column_count:
            raise InvalidParameterError(
                f"The interval ({start:g}, {stop:g}) does not fit {column_count} columns: limits "
                f"are integers with 0 <= start < stop <= {column_count}. For wavelengths, use "
                "wavelength_limits."
            )
    intervals = pairs.astype(np.intp)
    _check_disjoint(intervals, pairs)
    return intervals


def parse_wavelength_limits(axis: FloatArray | None, limits: TableLike) -> IntArray:
    """Convert pairs of wavelengths, inclusive and in either order, to intervals."""
    pairs = _parse_pairs("wavelength_limits", limits, "pairs of wavelengths (low, high)")
    if axis is None:
        raise InvalidParameterError(
            "wavelength_limits needs a DataFrame whose columns are wavelengths. For an array, "
            "give columns in intervals."
        )
    intervals = np.array([_find_interval(axis, low, high) for low, high in np.sort(pairs)])
    _check_disjoint(intervals, pairs)
    return intervals


def _find_interval(axis: FloatArray, low: float, high: float) -> tuple[int, int]:
    tolerance = _FLOAT32_TOLERANCE * np.abs(axis).max()
    columns = np.flatnonzero((axis >= low - tolerance) & (axis <= high + tolerance))
    # A rounded limit may lie up to one step beyond the end of the axis.
    margin = np.ptp(axis) / max(len(axis) - 1, 1) + tolerance
    if not len(columns) or low < axis.min() - margin or high > axis.max() + margin:
        raise InvalidParameterError(
            f"The interval ({low:g}, {high:g}) is out of range or contains no wavelength: the "
            f"spectra have {describe_axis(axis)}."
        )
    if np.ptp(columns) >= len(columns):
        raise InvalidParameterError(
            f"The columns of the interval ({low:g}, {high:g}) are not contiguous; sort the "
            "columns by wavelength."
        )
    return columns[0], columns[-1] + 1


def _parse_pairs(name: str, limits: TableLike, expected_form: str) -> FloatArray:
    message = f"{name}={limits!r}, but it must be {expected_form}."
    try:
        pairs = np.atleast_2d(np.asarray(limits, dtype=float))
    except (TypeError, ValueError) as error:
        raise InvalidParameterError(message) from error
    if pairs.shape[1:] != (2,) or not pairs.size or not np.isfinite(pairs).all():
        raise InvalidParameterError(message)
    return pairs


def _check_disjoint(intervals: IntArray, original_limits: FloatArray) -> None:
    order = np.argsort(intervals[:, 0], kind="stable")
    overlaps_next = intervals[order[1:], 0] < intervals[order[:-1], 1]
    if overlaps_next.any():
        index = overlaps_next.argmax()
        first, second = original_limits[order[index : index + 2]]
        raise InvalidParameterError(
            f"The intervals ({first[0]:g}, {first[1]:g}) and ({second[0]:g}, {second[1]:g}) "
            "overlap; a column can be in only one."
        )
