"""What the instrument formats share: choosing among the scans of a file, and stacking them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vicinal._core.axis import describe_axis, match_axis
from vicinal._core.formatting import format_names, format_option
from vicinal._core.types import FloatArray
from vicinal.exceptions import AxisMismatchError, FileFormatError, InvalidParameterError
from vicinal.io.block import SpectraBlock, make_block
from vicinal.io.options import ReadOptions

# A reflectance or transmittance whose median exceeds this is not a fraction.
_MAX_FRACTION = 2
_MAX_LISTED_SCANS = 10


@dataclass(frozen=True, eq=False)
class Scan:
    """One of the spectra in a file, with its own axis."""

    axis: FloatArray
    values: FloatArray
    axis_unit: str | None
    signal: str | None
    title: str = ""
    reference_values: dict[str, float] = field(default_factory=dict)


def select_scans(scans: Sequence[Scan], options: ReadOptions) -> list[Scan]:
    """Return the scans that ``variable`` names by number or title, or that have ``signal``."""
    if options.variable is None or len(scans) == 1:
        selected = [scan for scan in scans if options.signal and scan.signal == options.signal]
        return selected or list(scans)
    name = str(options.variable).casefold()
    selected = [scan for number, scan in enumerate(scans, 1) if name == str(number)]
    selected = selected or [scan for scan in scans if name == scan.title.casefold()]
    if not selected:
        raise InvalidParameterError(
            f"{format_option('variable')} is {options.variable!r}, but the spectra in the file are "
            f"{_list_scans(scans)}."
        )
    return selected


def stack_scans(scans: Sequence[Scan], all_scans: Sequence[Scan], stem: str) -> SpectraBlock:
    """Return scans on one axis as a block. They are named by their titles, if those differ.

    ``all_scans`` are listed in the error for scans that cannot be stacked.
    """
    first = scans[0]
    if any((scan.axis_unit, scan.signal) != (first.axis_unit, first.signal) for scan in scans):
        raise _make_choice_error("units", all_scans)
    try:
        rows = [_reorder_values(scan, first.axis) for scan in scans]
    except AxisMismatchError:
        raise _make_choice_error("axes", all_scans) from None

    titles = [scan.title for scan in scans]
    has_own_names = all(titles) and len(set(titles)) > 1
    ids = titles if has_own_names else stem
    block = make_block(rows, first.axis, ids, first.axis_unit, first.signal)
    if any(titles):
        block.meta["title"] = titles
    for name in dict.fromkeys(name for scan in scans for name in scan.reference_values):
        block.meta[name] = np.array([scan.reference_values.get(name, np.nan) for scan in scans])
    if block.signal in ("transmittance", "reflectance") and _is_percent(first.values):
        block.notes.append(f"The {block.signal} appears to be in percent; it was not converted.")
    return block


def make_even_axis(first: float, last: float, point_count: int) -> FloatArray:
    """Return the axis that a header describes. `make_block` rejects it if it is not finite."""
    with np.errstate(all="ignore"):
        return np.linspace(first, last, point_count)


def decode_field(content: bytes) -> str:
    """Return the text of a fixed-width field that a Windows program padded with NUL."""
    return content.partition(b"\0")[0].decode("cp1252", "replace").strip()


def _reorder_values(scan: Scan, axis: FloatArray) -> FloatArray:
    if scan.axis is axis or np.array_equal(scan.axis, axis):
        return scan.values
    with np.errstate(all="ignore"):
        return scan.values[match_axis(axis, scan.axis)]


def _is_percent(values: FloatArray) -> bool:
    with np.errstate(invalid="ignore"):
        return bool(np.count_nonzero(values > _MAX_FRACTION) > len(values) / 2)


def _make_choice_error(difference: str, scans: Sequence[Scan]) -> FileFormatError:
    return FileFormatError(
        f"The spectra in the file have different {difference}. Choose one by number or title, as "
        f"in {format_option('variable', '1')}: {_list_scans(scans)}."
    )


def _list_scans(scans: Sequence[Scan]) -> str:
    descriptions = [
        f"{number} = {format_names([scan.title])} ({describe_axis(scan.axis)})"
        for number, scan in enumerate(scans[:_MAX_LISTED_SCANS], 1)
    ]
    if len(scans) > _MAX_LISTED_SCANS:
        descriptions.append(f"and {len(scans) - _MAX_LISTED_SCANS} more")
    return ", ".join(descriptions)
