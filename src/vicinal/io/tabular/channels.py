"""Which columns are axes, samples or the channels of one scan, when wavelengths run down rows."""

import re
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from vicinal._core.formatting import format_names, format_option
from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError, InvalidParameterError
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.header import ID_NAME, is_axis_name
from vicinal.io.tabular.orientation import TRANSPOSE_OPTION
from vicinal.io.tabular.table import NoSpectraError
from vicinal.io.units import (
    PROCESSED_SIGNALS,
    Channel,
    classify_channel,
    parse_axis_unit,
    parse_signal,
    split_words,
)

# Instruments save up to this many curves without labels; more columns are samples.
MAX_UNLABELLED_CHANNELS = 5

_BACKGROUNDS = frozendict({Channel.DARK: "dark", Channel.REFERENCE: "reference"})
# Next to a dark or raw channel these words denote the reference, and elsewhere a sample.
_WEAK_REFERENCE_LABEL = re.compile(r"(white|blank|panel)( \W.*)?", re.IGNORECASE)
_GENERIC_LABEL = re.compile(
    r"(ch|chan|channel|col|column|data|series|trace|unnamed|var|v|x|y)\W*\d+", re.IGNORECASE
)
_ONE_LETTER_SIGNALS = frozendict(A="absorbance", R="reflectance", T="transmittance")
_LAST_WORD = re.compile(r"(.+?)[ _.-]+([^\W\d_]+)")


@dataclass(frozen=True)
class ColumnHeader:
    """The name of a column, the unit below it and the title above it. Each may be empty."""

    name: str = ""
    unit: str = ""
    title: str = ""


class SpectrumColumn(NamedTuple):
    """The column indices of one spectrum, and its id if the file has one."""

    axis_index: int
    value_index: int
    sample_id: str | None


@dataclass
class ColumnRoles:
    """The spectra among the columns of a table."""

    spectra: list[SpectrumColumn]
    axis_unit: str | None
    signal: str | None
    notes: list[str] = field(default_factory=list)


class _Curve(NamedTuple):
    """A column of values. ``channel`` is None if its label may be the name of a sample."""

    column_index: int
    name: str
    channel: Channel | None
    signal: str | None

    @property
    def label(self) -> str:
        return self.name or f"#{self.column_index + 1}"


def make_column_headers(
    column_count: int, names: list[str], units: list[str], titles: list[str]
) -> list[ColumnHeader]:
    """Combine rows of names, units and titles, any of which may be short."""
    padded_rows = ((row + [""] * column_count)[:column_count] for row in (names, units, titles))
    return [ColumnHeader(*cells) for cells in zip(*padded_rows, strict=True)]


def assign_column_roles(
    headers: list[ColumnHeader], values: FloatArray, default_axis_index: int, options: ReadOptions
) -> ColumnRoles:
    """Find the spectra, and the axis of each, among columns of numbers.

    ``default_axis_index`` is the axis unless a column is labelled as one. Raises if the labels do
    not tell samples from the channels of one scan.
    """
    axis_by_column = _assign_axes(headers, values, default_axis_index, options)
    if len(set(axis_by_column.values())) > 1:
        # Cary writes the name of a spectrum above its axis.
        headers = [
            replace(header, title=header.title or headers[axis_by_column.get(index, index)].title)
            for index, header in enumerate(headers)
        ]
    curves = _classify_curves(headers, list(axis_by_column))
    if not curves:
        raise NoSpectraError("There is a column of wavelengths, but no column of values.")
    notes: list[str] = []
    chosen = _choose_curves(curves, values, options)
    if omitted := [curve.label for curve in curves if curve not in chosen]:
        notes.append(_describe_choice(chosen, omitted))

    sample_ids = _make_sample_ids(chosen, headers, axis_by_column)
    spectra = [
        SpectrumColumn(axis_by_column[curve.column_index], curve.column_index, sample_id)
        for curve, sample_id in zip(chosen, sample_ids, strict=True)
    ]
    axis_headers = [headers[index] for index in {spectrum.axis_index for spectrum in spectra}]
    axis_units = {parse_axis_unit(f"{header.unit} {header.name}") for header in axis_headers}
    signals = {_get_signal(curve, has_other_channels=bool(omitted)) for curve in chosen}
    for stated in (axis_units - {None}, signals - {None}):
        if len(stated) > 1:
            raise FileFormatError(
                f"The columns differ in their units: {format_names(sorted(map(str, stated)))}. "
                f"Choose with {format_option('variable')}."
            )
    return ColumnRoles(
        spectra, next(filter(None, axis_units), None), next(filter(None, signals), None), notes
    )


def choose_value_column(
    headers: list[ColumnHeader], indices: list[int], values: FloatArray, options: ReadOptions
) -> tuple[int, str | None]:
    """Return the index and the signal of the one column among ``indices`` that is the spectrum."""
    curves = _classify_curves(headers, indices)
    chosen = _choose_curves(curves, values, options)
    if len(chosen) > 1:
        raise FileFormatError(
            f"Any of {format_names([curve.label for curve in chosen])} may hold the spectra. "
            f"Choose with {format_option('variable', chosen[0].label)}."
        )
    return chosen[0].column_index, _get_signal(chosen[0], has_other_channels=len(curves) > 1)


def _assign_axes(
    headers: list[ColumnHeader], values: FloatArray, default_index: int, options: ReadOptions
) -> dict[int, int]:
    """Map each column of values to the nearest axis on its left."""
    is_axis = [is_axis_name(header.name) for header in headers]
    if not any(is_axis):
        is_axis[default_index] = True
    first_axis = values[:, is_axis.index(True)]
    is_filled = ~np.isnan(values).all(axis=0)
    if len(headers) > 3 and len(values) > 2:
        # An axis that is repeated under another label, or under none.
        with np.errstate(invalid="ignore", over="ignore"):
            is_near = np.abs(values[0] - first_axis[0]) <= 1e-3 * abs(first_axis[0])
        for index in np.flatnonzero(is_near & ~np.array(is_axis)).tolist():
            is_axis[index] = np.allclose(values[:, index], first_axis, rtol=1e-3, equal_nan=True)

    # Adjacent axes are alternatives, such as wavelength and Raman shift.
    alternatives: list[list[int]] = []
    for index in np.flatnonzero(is_axis).tolist():
        if alternatives and alternatives[-1][-1] == index - 1:
            alternatives[-1].append(index)
        else:
            alternatives.append([index])
    axis_indices = [
        min(indices, key=lambda index: _rank_axis(headers[index], bool(is_filled[index]), options))
        for indices in alternatives
    ]
    return {
        index: max((axis for axis in axis_indices if axis < index), default=axis_indices[0])
        for index, header in enumerate(headers)
        if not is_axis[index]
        and (header.name or is_filled[index])
        and (
            index > axis_indices[0]
            or classify_channel(header.name) not in (None, Channel.AUXILIARY)
        )
    }


def _rank_axis(header: ColumnHeader, is_filled: bool, options: ReadOptions) -> tuple[bool, ...]:
    unit = parse_axis_unit(f"{header.unit} {header.name}") or "nm"
    return not is_filled, unit != options.axis_unit, "shift" not in header.name.casefold()


def _classify_curves(headers: list[ColumnHeader], indices: list[int]) -> list[_Curve]:
    curves = []
    for index in indices:
        header = headers[index]
        channel = classify_channel(header.name)
        if (title_channel := classify_channel(header.title)) in _BACKGROUNDS and channel:
            curves.append(_Curve(index, header.title, title_channel, None))  # Cary's baselines
            continue
        signal = parse_signal(header.name) if channel or len(indices) == 1 else None
        signal = signal or parse_signal(header.unit.strip("[]() "))
        if len(indices) == 1:
            signal = signal or _ONE_LETTER_SIGNALS.get(header.name)
        curves.append(_Curve(index, header.name, channel, signal))

    if any(curve.channel in (Channel.DARK, Channel.RAW) for curve in curves) and len(curves) <= 5:
        curves = [
            curve._replace(channel=Channel.REFERENCE)
            if _WEAK_REFERENCE_LABEL.fullmatch(curve.name)
            else curve
            for curve in curves
        ]
    return _classify_by_last_word(curves) or curves


def _classify_by_last_word(curves: list[_Curve]) -> list[_Curve] | None:
    """Classify labels such as oat_dark and oat_sample, if all have that form."""
    classified = []
    for curve in curves:
        match = _LAST_WORD.fullmatch(curve.name)
        if curve.channel or not match or not (channel := classify_channel(match[2])):
            return None
        name = curve.name if channel in _BACKGROUNDS else match[1]
        classified.append(_Curve(curve.column_index, name, channel, parse_signal(match[2])))
    return classified if len({curve.channel for curve in classified}) > 1 else None


def _choose_curves(curves: list[_Curve], values: FloatArray, options: ReadOptions) -> list[_Curve]:
    if options.variable is not None:
        return _find_named_curves(curves, options.variable)
    if options.signal and (matches := _match_signal(curves, options.signal)):
        return matches
    if len(curves) == 1 and curves[0].name.casefold().rstrip(".") == "ref":
        return curves  # on its own, this abbreviates reflectance

    candidates = [curve for curve in curves if curve.channel in (None, Channel.RAW, Channel.SIGNAL)]
    unclassified = [curve for curve in curves if curve.channel is None]
    if options.transpose and unclassified:
        return curves
    numbered = [c.label for c in curves if c.channel in _BACKGROUNDS and re.search(r"\d$", c.name)]
    if len(numbered) > 1 and unclassified and options.signal is None:
        raise FileFormatError(
            f"The columns {format_names(numbered)} may be samples, or dark or reference scans. "
            f"Read them as samples with {TRANSPOSE_OPTION}, or skip them by naming the signal of "
            f"the others, as in {format_option('signal', 'counts')}."
        )
    if not candidates:
        return _handle_no_sample(curves)
    if len(candidates) == 1:
        return candidates
    if not unclassified:
        return _choose_among_channels(candidates, values, options)

    has_background = any(curve.channel in _BACKGROUNDS for curve in curves)
    # "Sample 2" next to "Blend" is a name, but "Absorbance" next to "Smoothed" is a channel.
    channels = [curve for curve in candidates if curve.channel and not re.search(r"\d", curve.name)]
    processed = [curve for curve in channels if curve.signal in PROCESSED_SIGNALS]
    if processed and has_background:
        return _choose_among_channels(processed, values, options)
    if len(candidates) <= MAX_UNLABELLED_CHANNELS:
        is_unlabelled = not any(curve.name for curve in candidates)
        if channels or is_unlabelled or _has_ratio_column(candidates, values):
            raise _make_ambiguity_error(candidates)
    return candidates


def _handle_no_sample(curves: list[_Curve]) -> list[_Curve]:
    backgrounds = [_BACKGROUNDS[curve.channel] for curve in curves if curve.channel in _BACKGROUNDS]
    if backgrounds:
        raise NoSpectraError(
            f"The file holds only {format_names([curve.label for curve in curves])}, and no scan "
            f"of a sample. To read it, use {format_option('signal', backgrounds[0])}."
        )
    if len(curves) > 1:
        raise _make_ambiguity_error(curves)
    return curves


def _find_named_curves(curves: list[_Curve], name: str) -> list[_Curve]:
    matches = [
        curve
        for curve in curves
        if name.casefold() in (curve.name.casefold(), f"#{curve.column_index + 1}")
    ]
    if not matches:
        raise InvalidParameterError(
            f"{format_option('variable')} is {name!r}, but the columns of values are "
            f"{format_names([curve.label for curve in curves])}."
        )
    return matches


def _match_signal(curves: list[_Curve], signal: str) -> list[_Curve]:
    """Return the channels that the ``signal`` option selects; none if no label denotes it."""
    if signal in _BACKGROUNDS.values():
        return [
            curve for curve in curves if curve.channel and _BACKGROUNDS.get(curve.channel) == signal
        ]
    matches = [
        curve
        for curve in curves
        if (curve.channel is Channel.SIGNAL and curve.signal == signal)
        or (curve.channel is Channel.RAW and (curve.signal or "counts") == signal)
    ]
    has_sample_names = any(curve.channel is None for curve in curves)
    if has_sample_names and any(re.search(r"\d", curve.name) for curve in matches):
        return []
    return _drop_rescaled_copies(matches)


def _choose_among_channels(
    curves: list[_Curve], values: FloatArray, options: ReadOptions
) -> list[_Curve]:
    """Return the most processed channel, or its columns for several samples."""

    def rank(curve: _Curve) -> tuple[bool, bool, int]:
        # Some software exports channels that it has not computed as zeros.
        is_empty = bool((np.abs(values[:, curve.column_index]) > 0).mean() < 0.1)
        order = (*PROCESSED_SIGNALS, "radiance")
        preference = order.index(curve.signal) if curve.signal in order else len(order)
        return is_empty, curve.channel is not Channel.SIGNAL, preference

    if len({(curve.channel, curve.signal) for curve in curves}) > 1:
        best = min(curves, key=rank)
        curves = [c for c in curves if (c.channel, c.signal) == (best.channel, best.signal)]
    curves = _drop_rescaled_copies(curves)
    # The columns of several samples differ in a number or a bracket, not in their main words.
    wordings = {tuple(split_words(re.sub(r"\(.*\)", "", curve.name))) for curve in curves}
    has_channel_names = all(classify_channel(curve.name) for curve in curves)
    if len(wordings) > 1 and has_channel_names and not options.transpose:
        raise _make_ambiguity_error(curves)
    return curves


def _drop_rescaled_copies(curves: list[_Curve]) -> list[_Curve]:
    """Of a signal that is given both in percent and as a fraction, keep the first."""
    return [curve for curve in curves if ("%" in curve.name) == ("%" in curves[0].name)]


def _has_ratio_column(curves: list[_Curve], values: FloatArray) -> bool:
    """Return whether one column is the reflectance or absorbance that follows from others."""
    if len(curves) < 3 or len(values) < 5:
        return False
    columns = values[:: 1 + len(values) // 50, [curve.column_index for curve in curves]].T
    indices = range(len(columns))
    with np.errstate(all="ignore"):
        for result, sample, reference in permutations(indices, 3):
            darks = [
                columns[index] for index in indices if index not in (result, sample, reference)
            ]
            for dark in [0.0, *darks]:
                ratio = (columns[sample] - dark) / (columns[reference] - dark)
                candidates = np.array([ratio, 100 * ratio, -np.log10(ratio)])
                is_close = np.abs(candidates - columns[result]) < 1e-3 * np.abs(columns[result])
                if is_close.mean(axis=1).max() > 0.8 and np.ptp(columns[result]) > 0:
                    return True
    return False


def _make_ambiguity_error(curves: list[_Curve]) -> FileFormatError:
    return FileFormatError(
        f"The labels do not say whether the columns {format_names([c.label for c in curves])} are "
        "samples or the channels of one scan, such as dark, reference and result. Choose one with "
        f"{format_option('variable', curves[-1].label)}, or read each as a sample with "
        f"{TRANSPOSE_OPTION}."
    )


def _describe_choice(chosen: list[_Curve], omitted_labels: list[str]) -> str:
    if len(chosen) == 1 and chosen[0].channel:
        return (
            f"The channel {chosen[0].label!r} was read, and not {format_names(omitted_labels)}. "
            f"Choose another with {format_option('signal')}."
        )
    return f"Not read as samples: {format_names(omitted_labels)}."


def _get_signal(curve: _Curve, *, has_other_channels: bool) -> str | None:
    if curve.channel in _BACKGROUNDS:
        return _BACKGROUNDS[curve.channel] if has_other_channels else None
    if curve.channel is Channel.RAW and has_other_channels and not re.search(r"\d", curve.name):
        return curve.signal or "counts"
    return curve.signal


def _make_sample_ids(
    curves: list[_Curve], headers: list[ColumnHeader], axis_by_column: dict[int, int]
) -> list[str | None]:
    """Return None for each spectrum that is to be named after the file."""
    names: list[str | None] = [curve.name or None for curve in curves]
    if len(curves) == 1:
        (curve,) = curves
        corner = headers[axis_by_column[curve.column_index]].name
        # Above a single spectrum, a word is more often a quantity than an id.
        is_code = re.search(r"\d", curve.name) and not _GENERIC_LABEL.fullmatch(curve.name)
        is_id = ID_NAME.fullmatch(corner) or (is_code and not (curve.channel or curve.signal))
        return names if is_id else [None]
    if len(set(names)) > 1 or not (curves[0].name and classify_channel(curves[0].name)):
        return names
    # Every column has the same quantity as its name, so the ids are in the row above.
    return [headers[curve.column_index].title or None for curve in curves]
