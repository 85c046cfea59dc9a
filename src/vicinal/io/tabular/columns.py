"""Detecting which columns of a table are the spectra."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vicinal._core.axis import ColumnLabel, parse_column_label
from vicinal._core.formatting import format_names, format_option
from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import FileFormatError
from vicinal.io.tabular.header import MIN_TYPICAL_WAVELENGTH, is_evenly_spaced
from vicinal.io.tabular.orientation import TRANSPOSE_OPTION
from vicinal.io.tabular.table import NoSpectraError
from vicinal.io.units import Channel, classify_channel, parse_signal

# Parsed column names by column index. A group is those that have one prefix and unit.
type Labels = dict[int, ColumnLabel]

_SUFFIXED_NAME = re.compile(r"(.*\d\s*(?:nm|cm-1)?)[_ .]*[(\[]?([A-Za-z%][A-Za-z_%]{0,15})[)\]]?")
# So many numbered columns are spectra even if their numbers are too small for wavelengths.
_MIN_LONG_GROUP_SIZE = 30
_MAX_STRAY_RUN_LENGTH = 5
_STEP_WINDOW = 21


class _Runs(NamedTuple):
    """The stretches of an axis without a jump or a reversal, as positions, longest first."""

    all_runs: list[IntArray]
    long_runs: list[IntArray]
    median_step: float


def parse_labels(names: list[str]) -> Labels:
    """Parse the names that contain a number. A common suffix, as in 1500_abs, joins the prefix."""
    labels: Labels = {}
    suffixed_labels: Labels = {}
    for index, name in enumerate(names):
        if label := parse_column_label(name):
            labels[index] = label
        elif (match := _SUFFIXED_NAME.fullmatch(name)) and (label := parse_column_label(match[1])):
            prefix = f"{match[2].casefold()} {label.prefix}"
            suffixed_labels[index] = label._replace(prefix=prefix)
    # A few such names are more likely analytes or descriptors, such as PCB101_ug or RDF010m.
    for group in _group_labels(suffixed_labels):
        is_long_axis = _is_long(group) and _is_axis(group)
        if is_long_axis or 2 * len(group) > len(names) > 3:
            labels |= group
    return dict(sorted(labels.items()))


def find_spectral_columns(
    names: list[str],
    labels: Labels,
    notes: list[str],
    *,
    signal: str | None = None,
    is_user_range: bool = False,
) -> list[int]:
    """Return the indices of the one group of ``labels`` that is spectra.

    ``signal`` chooses among groups that are the channels of one scan. ``is_user_range`` says that
    the labels were selected with the ``columns`` option, and so need no further evidence.
    """
    groups = _group_labels(labels)
    if not is_user_range:
        groups = [group for group in groups if _is_large_enough(group, len(names))]
    axis_groups = [
        group for group in groups if _is_axis(group) and not _are_years(_get_values(group))
    ]
    if axis_groups:
        groups = [group for group in groups if _is_axis(group) or _is_long(group)]
    groups.sort(
        key=lambda group: (group in axis_groups or _is_long(group), len(group)), reverse=True
    )
    if not groups or not (is_user_range or _is_axis(groups[0]) or 4 * len(groups[0]) > len(names)):
        raise NoSpectraError(
            f"No wavelengths were found among the columns {format_names(names)}. If the predictors "
            f"have other names, give them with {format_option('columns', 'first:last')}; if the "
            f"wavelengths run down the rows, use {TRANSPOSE_OPTION}."
        )

    best_group, *other_groups = groups
    rival_groups = [
        group
        for group in other_groups
        if len(group) >= min(5, len(best_group)) and not _are_years(_get_values(group))
    ]
    if rival_groups:
        best_group = _choose_channel_group(names, [best_group, *rival_groups], signal, notes)
    _check_single_axis(names, best_group, is_user_range=is_user_range)
    return _drop_stray_columns(names, best_group, notes)


def find_all_wavelength_columns(names: list[str], labels: Labels) -> set[int]:
    """Return the indices of every long group of spectral columns, selected or not."""
    indices: set[int] = set()
    for group in _group_labels(labels):
        if _is_long(group) or (len(group) >= 10 and _is_axis(group)):
            indices.update(_drop_stray_columns(names, group, []))
    return indices


def _group_labels(labels: Labels) -> list[Labels]:
    groups: dict[tuple[str, str | None], Labels] = defaultdict(dict)
    for index, label in labels.items():
        groups[label.prefix, label.unit][index] = label
    return list(groups.values())


def _get_values(group: Labels) -> FloatArray:
    return np.array([label.value for label in group.values()])


def _get_first_label(group: Labels) -> ColumnLabel:
    return next(iter(group.values()))


def _is_long(group: Labels) -> bool:
    return len(group) >= _MIN_LONG_GROUP_SIZE


def _is_large_enough(group: Labels, column_count: int) -> bool:
    """The less a group resembles wavelengths, the more of the table it must be."""
    if _is_axis(group):
        return len(group) >= 2
    is_majority = len(group) >= 3 and 2 * len(group) > column_count + 1
    is_large_part = len(group) >= 5 and 3 * len(group) > column_count
    return is_majority or is_large_part or len(group) >= 20


def _is_axis(group: Labels) -> bool:
    """Return whether labels are wavelengths on their own evidence, unlike C1, C2 or N2019."""
    label = _get_first_label(group)
    if not label.prefix or label.unit:
        return True
    values = _get_values(group)
    if len(values) < 6 and _are_years(values):
        return False
    return bool(np.median(values) >= MIN_TYPICAL_WAVELENGTH)


def _are_years(values: FloatArray) -> bool:
    is_year = (values % 1 == 0) & (values >= 1950) & (values <= 2100)
    return bool(is_year.all() and (np.abs(np.diff(values)) == 1).all())


def _choose_channel_group(
    names: list[str], groups: list[Labels], signal: str | None, notes: list[str]
) -> Labels:
    """Choose among groups whose prefixes name the channels of one scan, or raise."""
    prefixes = [_get_first_label(group).prefix for group in groups]
    channels = [classify_channel(prefix) for prefix in prefixes]
    expected_channel = {
        "dark": Channel.DARK,
        "reference": Channel.REFERENCE,
        "counts": Channel.RAW,
    }.get(signal or "", Channel.SIGNAL)
    matches = [
        index for index, prefix in enumerate(prefixes) if signal and parse_signal(prefix) == signal
    ]
    if not matches:
        matches = [index for index, channel in enumerate(channels) if channel is expected_channel]
    if not matches and expected_channel is Channel.SIGNAL:
        backgrounds = (Channel.DARK, Channel.REFERENCE)
        matches = [index for index, channel in enumerate(channels) if channel not in backgrounds]
    elif None in channels:
        matches = []
    if len(matches) != 1:
        raise _make_two_blocks_error(names, list(groups[0]), list(groups[1]))
    chosen_prefix = prefixes.pop(matches[0])
    notes.append(
        f"The spectra are the {chosen_prefix!r} columns; {format_names(prefixes)} were not read. "
        f"Choose others with {format_option('columns')}."
    )
    return groups[matches[0]]


def _make_two_blocks_error(
    names: list[str], indices: list[int], other_indices: list[int]
) -> FileFormatError:
    first, second = sorted((indices, other_indices))
    first_range, second_range = (f"#{block[0] + 1}:#{block[-1] + 1}" for block in (first, second))
    return FileFormatError(
        f"There are two blocks of spectra, {names[first[0]]} to {names[first[-1]]} and "
        f"{names[second[0]]} to {names[second[-1]]}. Choose with "
        f"{format_option('columns', first_range)} or {second_range!r}, which are positions, or "
        "with a pattern such as 'nir*'."
    )


def _find_runs(values: FloatArray) -> _Runs:
    steps = np.diff(values)
    median_step = float(np.quantile(steps, 0.5, method="nearest"))
    padded_steps = np.pad(np.abs(steps), _STEP_WINDOW // 2, constant_values=np.nan)
    windows = sliding_window_view(padded_steps, _STEP_WINDOW)
    # Only a step well above the smallest one can be a jump, and there are few of those.
    candidates = np.flatnonzero(np.abs(steps) > 2.5 * np.abs(steps).min())
    is_break = steps * median_step <= 0
    if len(candidates):
        local_steps = np.nanmedian(windows[candidates], axis=1)
        is_break[candidates] |= np.abs(steps[candidates]) > 2.5 * local_steps

    runs: list[IntArray] = np.split(np.arange(len(values)), np.flatnonzero(is_break) + 1)
    runs.sort(key=len, reverse=True)
    long_runs = [
        run
        for run in runs
        if len(run) > _MAX_STRAY_RUN_LENGTH or (len(run) > 2 and not _are_years(values[run]))
    ]
    return _Runs(runs, long_runs, median_step)


def _check_single_axis(names: list[str], group: Labels, *, is_user_range: bool) -> None:
    """Raise if a group is two axes: they overlap, run both ways, or differ in range and step."""
    indices = np.array(list(group))
    values = _get_values(group)
    if len(values) < 6:
        return
    _, long_runs, median_step = _find_runs(values)
    if len(long_runs) > 1 and len(long_runs[0]) + len(long_runs[1]) > 0.6 * len(values):
        first, second = long_runs[:2]
        lower, upper = sorted((np.sort(values[first]), np.sort(values[second])), key=min)
        fine_step, coarse_step = sorted((np.diff(lower)[-5:].mean(), np.diff(upper)[:5].mean()))
        gap = upper[0] - lower[-1]
        is_other_range = gap > 20 * coarse_step > 30 * fine_step and len(second) >= 10
        if gap <= 0 or (is_other_range and not is_user_range):
            raise _make_two_blocks_error(names, indices[first].tolist(), indices[second].tolist())

    reversed_steps = np.flatnonzero(np.diff(values) * median_step < 0)
    is_contiguous = len(reversed_steps) >= 4 and np.ptp(reversed_steps) < len(reversed_steps)
    if is_contiguous:
        # The label at the turning point belongs to the forward run.
        second = reversed_steps if reversed_steps[0] == 0 else reversed_steps + 1
        if is_evenly_spaced(values[second]) and not _are_years(np.sort(values[second])):
            first_indices = np.delete(indices, second).tolist()
            raise _make_two_blocks_error(names, first_indices, indices[second].tolist())


def _drop_stray_columns(names: list[str], group: Labels, notes: list[str]) -> list[int]:
    """Return a group's indices without columns such as "2019" that are not part of its axis."""
    indices = np.array(list(group))
    values = _get_values(group)
    if len(values) < 3:
        return list(group)
    runs, long_runs, median_step = _find_runs(values)
    if len(runs) == 1 or not long_runs:
        return list(group)
    if not is_evenly_spaced(values[np.sort(np.concatenate(long_runs))]):
        return list(group)

    stray_positions: list[int] = []
    for run in runs[1:]:
        if len(run) <= _MAX_STRAY_RUN_LENGTH and _is_stray_run(run, values, indices, median_step):
            stray_positions.extend(run)
    if stray_positions:
        stray_names = format_names([names[index] for index in indices[sorted(stray_positions)]])
        notes.append(f"Not read as wavelengths, since they do not fit the axis: {stray_names}.")
    return np.delete(indices, stray_positions).tolist()


def _is_stray_run(run: IntArray, values: FloatArray, indices: IntArray, median_step: float) -> bool:
    # In steps, from the nearest other label.
    distance = np.abs(np.delete(values, run)[:, None] - values[run]).min() / abs(median_step)
    boundaries = [step for step in (run[0] - 1, run[-1]) if 0 <= step < len(values) - 1]
    is_interior = len(boundaries) == 2
    is_in_order = (np.diff(values)[boundaries] * median_step > 0).all()
    are_years = _are_years(values[run])
    if distance <= 8:
        return bool(distance < 0.6 and are_years and not (is_in_order and is_interior))
    is_adjacent = (np.diff(indices)[boundaries] == 1).all()
    if not (is_in_order and is_adjacent):
        return True
    if is_interior:  # an isolated band between two ranges is a wavelength
        return False
    return bool(are_years or len(run) == 1 or values[run].max() < np.median(values) / 20)
