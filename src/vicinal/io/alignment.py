"""Putting spectra on another wavelength axis."""

import numpy as np

from vicinal._core.axis import describe_axis, find_contiguous_ranges, match_axis
from vicinal._core.formatting import format_option
from vicinal._core.types import BoolArray, FloatArray
from vicinal.exceptions import AxisMismatchError

# In steps of the axis. Beyond it, the nearest point belongs to another wavelength.
_MAX_SHIFT = 0.5


def align_to_axis(
    values: FloatArray, axis: FloatArray, target_axis: FloatArray, *, resample: bool = False
) -> tuple[FloatArray, str | None]:
    """Return the spectra on ``target_axis``, and a note if they were interpolated.

    Both axes are ascending. Axes that differ only by rounding are the same. If each wavelength
    is shifted by less than half a step, as after an instrument has recalibrated its laser, the
    spectra are interpolated linearly. Any other difference needs ``resample``.
    """
    if is_same_axis(axis, target_axis):
        return values, None
    if is_slightly_shifted(axis, target_axis):
        reason = "whose axis is shifted by less than half a step"
    elif resample:
        _check_coverage(axis, target_axis)
        reason = "on another axis"
    else:
        raise AxisMismatchError(
            f"The spectra are on another wavelength axis: they have {describe_axis(axis)}, but "
            f"{describe_axis(target_axis)} are expected. " + _suggest_remedy(axis, target_axis)
        )
    note = f"Spectra {reason} were interpolated onto {describe_axis(target_axis)}."
    return _interpolate(values, axis, target_axis), note


def is_same_axis(axis: FloatArray, other_axis: FloatArray) -> bool:
    """Return whether two ascending axes differ by no more than rounding."""
    if len(axis) != len(other_axis):
        return False
    if (axis == other_axis).all():
        return True
    try:
        match_axis(other_axis, axis)
    except AxisMismatchError:
        return False
    return True


def find_covered_points(axis: FloatArray, target_axis: FloatArray) -> BoolArray:
    """Return which target points are within half a step of a contiguous range of ``axis``."""
    is_covered = np.zeros(len(target_axis), dtype=bool)
    for indices in find_contiguous_ranges(axis, len(axis)):
        points = axis[indices]
        if len(points) == 1:
            is_covered |= np.isclose(target_axis, points[0], rtol=1e-6)
            continue
        low = points[0] - _MAX_SHIFT * (points[1] - points[0])
        high = points[-1] + _MAX_SHIFT * (points[-1] - points[-2])
        is_covered |= (target_axis > low) & (target_axis < high)
    return is_covered


def is_slightly_shifted(axis: FloatArray, target_axis: FloatArray) -> bool:
    """Return whether each target point is less than half a step from its counterpart."""
    if len(target_axis) < 2:
        return False
    if len(axis) == len(target_axis) + 1:
        # A shifted grid can have one more point within the same limits.
        return any(
            is_slightly_shifted(part, target_axis) and not is_same_axis(part, target_axis)
            for part in (axis[:-1], axis[1:])
        )
    if len(axis) != len(target_axis):
        return False
    steps = np.diff(target_axis)
    nearest_steps = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
    return bool((np.abs(axis - target_axis) < _MAX_SHIFT * nearest_steps).all())


def _suggest_remedy(axis: FloatArray, target_axis: FloatArray) -> str:
    is_covered = find_covered_points(axis, target_axis)
    if is_covered.all():
        return f"To interpolate them, use {format_option('resample')}."
    missing = f"{target_axis[~is_covered][0]:g} is missing."
    if not is_covered.any():
        return missing
    return (
        f"{missing} Files that are read together can be interpolated onto their common range "
        f"with {format_option('resample')}."
    )


def _check_coverage(axis: FloatArray, target_axis: FloatArray) -> None:
    uncovered = target_axis[~find_covered_points(axis, target_axis)]
    if len(uncovered) or len(axis) < 2:
        raise AxisMismatchError(
            f"The spectra have {describe_axis(axis)}, and cannot be resampled onto "
            f"{describe_axis(target_axis)}: {len(uncovered)} of these are outside their range."
        )


def _interpolate(values: FloatArray, axis: FloatArray, target_axis: FloatArray) -> FloatArray:
    upper = np.searchsorted(axis, target_axis).clip(1, len(axis) - 1)
    lower = upper - 1
    weights = (target_axis - axis[lower]) / (axis[upper] - axis[lower])
    with np.errstate(invalid="ignore", over="ignore"):  # an invalid row stays invalid
        return values.take(lower, axis=1) * (1 - weights) + values.take(upper, axis=1) * weights
