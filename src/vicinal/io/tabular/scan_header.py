"""What the free-form header of an instrument's text export says about its numbers."""

import re
from typing import NamedTuple

from vicinal.io.units import parse_axis_unit, parse_signal

_AXIS_UNIT = re.compile(
    r"^\W*(?:x[ _-]?(?:axis)?[ _]?(?:units?|label)|axisunit\[1\])\W(.*)", re.I | re.M
)
_SIGNAL = re.compile(
    r"^\W*(?:y[ _-]?(?:axis)?[ _]?(?:units?|label)|(?:measuring|photometric) mode)\W+?([%\w].*)",
    re.I | re.M,
)
# Spectral Evolution, Ocean Optics and JASCO.
_POINT_COUNT = re.compile(
    r"^(?:channels:|number of pixels in (?:processed )?spectrum:|npoints[,;\t])\s*(\d{1,9})\W*$",
    re.I | re.M,
)
_SVC_SIGNATURE = "/*** Spectra Vista"
_SPECTRAL_EVOLUTION_MARKER = "Columns ["
_PERKINELMER_MARKER = "#GR"
_PERKINELMER_SIGNALS = frozendict(A="absorbance", R="reflectance", T="transmittance")


class ScanHeader(NamedTuple):
    """The facts that a header states. ``column_names`` are implied by the vendor's format."""

    axis_unit: str | None = None
    signal: str | None = None
    point_count: int | None = None
    column_names: tuple[str, ...] = ()


def parse_scan_header(lines: list[str]) -> ScanHeader:
    """Parse the lines above the data that are not blank."""
    if not lines:
        return ScanHeader()
    text = "\n".join(lines)
    if _SVC_SIGNATURE in lines[0]:
        return _parse_svc_header(text)
    if lines[-1].split() == ["W", "D", "R", "S", "P"]:  # Ocean Optics Jaz
        names = ("Wavelength (nm)", "Dark", "Reference", "Sample", "Processed")
        return ScanHeader(column_names=names)
    if f"\n{_PERKINELMER_MARKER}" in text:
        return _parse_perkinelmer_header(text.partition(_PERKINELMER_MARKER)[2].split())
    axis_unit = _AXIS_UNIT.search(text)
    default_unit = "nm" if _SPECTRAL_EVOLUTION_MARKER in text else None
    signal = _SIGNAL.search(text)
    point_count = _POINT_COUNT.search(text)
    return ScanHeader(
        parse_axis_unit(axis_unit[1]) if axis_unit else default_unit,
        parse_signal(signal[1].strip()) if signal else None,
        int(point_count[1]) if point_count else None,
    )


def _parse_svc_header(text: str) -> ScanHeader:
    units = re.search(r"^units=\s*([A-Za-z]+)", text, re.MULTILINE)
    quantity = units[1] if units else "Counts"
    names = ("Wavelength (nm)", f"{quantity} (Ref.)", f"{quantity} (Target)", "Reflectance (%)")
    return ScanHeader(column_names=names)


def _parse_perkinelmer_header(fields: list[str]) -> ScanHeader:
    """The fields are the two units, then scale, offset, first wavelength, step and point count."""
    units = [field for field in fields[:2] if not re.match(r"[-\d.]", field)]
    numbers = fields[len(units) :]
    signal = "".join(units[1:])
    return ScanHeader(
        parse_axis_unit("".join(units[:1])),
        _PERKINELMER_SIGNALS.get(signal) or parse_signal(signal),
        int(numbers[4]) if len(numbers) > 4 and re.fullmatch(r"[0-9]{1,9}", numbers[4]) else None,
    )
