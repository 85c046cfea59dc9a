"""From the (wavelength, value) pairs of a file to blocks of spectra."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from vicinal._core.formatting import format_names
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock, make_block, make_row_numbers
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.channels import ColumnRoles
from vicinal.io.tabular.column_selection import select_wavelengths

# Field spectrometers have up to three detectors, whose ranges overlap by a few percent.
_MAX_DETECTOR_JOINS = 2
_MAX_OVERLAP_FRACTION = 0.05


def iter_column_blocks(
    values: FloatArray, roles: ColumnRoles, stem: str, options: ReadOptions
) -> Iterator[SpectraBlock]:
    """Yield a block for each axis in ``roles``. Spectra without an id are named after ``stem``."""
    spectrum_count = len(roles.spectra)
    is_numbered = spectrum_count > 1 and not any(column.sample_id for column in roles.spectra)
    for column in roles.spectra:
        if spectrum_count > 1 and not is_numbered and not column.sample_id:
            raise FileFormatError(f"Column {column.value_index + 1} has no id. Fill it in.")
    default_ids = make_row_numbers(0, spectrum_count) if spectrum_count > 1 else [stem]
    numbered_columns = enumerate(roles.spectra)
    for axis_index, group in groupby(numbered_columns, key=lambda item: item[1].axis_index):
        columns = dict(group)
        # A column that is shorter than the others ends in empty cells.
        is_empty = np.isnan(values[:, axis_index])
        rows = values[~is_empty] if is_empty.any() else values
        notes = list(roles.notes)
        axis, matrix = merge_repeated_points(
            rows[:, axis_index],
            rows[:, [column.value_index for column in columns.values()]].T,
            notes,
        )
        ids = [column.sample_id or default_ids[index] for index, column in columns.items()]
        block = make_block(matrix, axis, ids, roles.axis_unit, roles.signal)
        block.notes = notes
        block.has_generated_ids = is_numbered
        block.has_id_column = not is_numbered
        yield select_wavelengths(block, options)


def merge_repeated_points(
    axis: FloatArray, values: FloatArray, notes: list[str]
) -> tuple[FloatArray, FloatArray]:
    """Drop the overlap of adjacent detectors, and average the values of a repeated wavelength."""
    if len(axis) < 2 or not np.isfinite(axis).all():
        return axis, values
    oriented_axis = axis if axis[-1] >= axis[0] else -axis
    steps = np.diff(oriented_axis)
    if steps.min() > 0:
        return axis, values

    reversal_count = int(np.count_nonzero(steps < 0))
    if 0 < reversal_count <= _MAX_DETECTOR_JOINS:
        previous_max = np.maximum.accumulate(np.r_[-np.inf, oriented_axis[:-1]])
        is_overlap = (oriented_axis <= previous_max) & np.r_[False, steps != 0]
        is_small = -steps.min() <= _MAX_OVERLAP_FRACTION * np.ptp(axis)
        if is_small and is_overlap.mean() <= 2 * _MAX_OVERLAP_FRACTION:
            notes.append(
                f"Where the ranges of two detectors overlap, {is_overlap.sum()} points of the "
                "second were dropped."
            )
            axis = axis[~is_overlap]
            values = values[:, ~is_overlap]
            reversal_count = 0

    wavelengths, inverse, counts = np.unique(axis, return_inverse=True, return_counts=True)
    repeated = [f"{wavelength:.10g}" for wavelength in wavelengths[counts > 1]]
    if not repeated:
        return axis, values
    if reversal_count:
        raise FileFormatError(
            f"The wavelengths are not in order, and these are repeated: {format_names(repeated)}."
        )
    notes.append(f"The values of repeated wavelengths were averaged: {format_names(repeated)}.")
    sums = np.zeros((len(wavelengths), len(values)))
    with np.errstate(invalid="ignore", over="ignore"):
        np.add.at(sums, inverse, values.T)
    return wavelengths, sums.T / counts
