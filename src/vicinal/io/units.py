"""The axis units, signals and channels that the labels in a file denote."""

import re
from enum import Enum, auto
from functools import lru_cache

from vicinal._core.types import FloatArray


class Channel(Enum):
    """The role of one of the curves that an instrument saves for a scan."""

    SIGNAL = auto()  # the processed result, such as absorbance
    RAW = auto()  # the detector's reading of the sample
    REFERENCE = auto()
    DARK = auto()
    AUXILIARY = auto()  # pixel numbers, uncertainties and statistics


def _compile_patterns(patterns: dict[str, str]) -> frozendict[str, re.Pattern[str]]:
    return frozendict({name: re.compile(text, re.IGNORECASE) for name, text in patterns.items()})


_UNIT_PATTERNS = _compile_patterns(
    {
        "cm-1": r"cm\s*\^?[-\u207b.][1\u00b9]|1\s*/\s*cm|wavenumber|wellenzahl|raman.?shift",
        "um": r"micromet|micron|(?<![a-z])[u\u00b5\u03bc]m(?![a-z])",
        "nm": r"nanomet|(?<![a-z])nm(?![a-z])",
    }
)
_SIGNAL_PATTERNS = _compile_patterns(
    {
        "absorbance": r"absorbance|absorbanz|extinktion|log\s*\(?1/[rt]|^abs(?![a-z])",
        "kubelka-munk": r"kubelka",
        "reflectance": r"reflectance|reflection|reflexion|^refl(ect)?(?![a-z])|^(% ?r|r ?%)$"
        r"|^tgt\.?/ref",
        "transmittance": r"transmittance|transmission|^trans(?![a-z])|^(% ?tr?|t ?%)( #\d+)?$",
        "radiance": r"(?<![a-z])radiance|^rad\.",
        "counts": r"^counts",
    }
)
# Ratios of a sample to a reference, in the order of preference.
PROCESSED_SIGNALS = ("absorbance", "reflectance", "transmittance", "kubelka-munk")

_CHANNEL_WORDS = frozendict(
    {
        Channel.AUXILIARY: "pixel pixels index chan point no nr sd std stdev stddev dev deviation "
        "error uncertainty noise snr time temperature flag mean average",
        Channel.DARK: "dark dunkel dunkelspektrum obscurit\u00e9",
        Channel.REFERENCE: "ref reference referenz r\u00e9f\u00e9rence referencia background "
        "hintergrund bg bkg baseline wr spectralon",
        Channel.RAW: "sample target tgt raw scope probe \u00e9chantillon muestra intensity "
        "intensit\u00e4t count counts dn rad radiance irr irrad irradiance psd energy",
        Channel.SIGNAL: "absorbance absorbanz absorption extinktion abs log kubelka munk "
        "reflectance reflection reflexion reflect refl transmittance transmission trans ratio "
        "spectrum spectra signal value y",
    }
)
_CHANNEL_BY_WORD = frozendict(
    {word: channel for channel, words in _CHANNEL_WORDS.items() for word in words.split()}
)
# "Dark subtracted" is a result and not the dark scan.
_CORRECTION_WORDS = frozenset({"corrected", "subtracted", "processed"})
# Words that occur in channel labels, but do not make a label one.
_NEUTRAL_WORDS = frozenset(
    {"au", "axis", "beam", "current", "data", "for", "norm", "or", "percent", "relative"}
    | {"scan", "single", "standard", "unitless", "white"}
)
# The name of a file or a row. "dark_1" may be a chocolate, so a number needs a longer name.
_BACKGROUND_SCAN_NAME = re.compile(
    r"dark|background|(dark[ _.-]*(current|scan|spectrum|ref(erence)?)|white[ _.-]*ref(erence)?"
    r"|(background|ref(erence)?)[ _.-]*(scan|spectrum)|spectralon)[ _.-]*\d*",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_BRACKETED = re.compile(r"\(.*?\)|\[.*?\]|100\s*%\s*[TR]|0\s*%\s*[TR]")


@lru_cache(maxsize=1024)
def parse_axis_unit(text: str) -> str | None:
    """Return "nm", "um" or "cm-1" if the text names that unit."""
    return next((unit for unit, pattern in _UNIT_PATTERNS.items() if pattern.search(text)), None)


@lru_cache(maxsize=1024)
def parse_signal(text: str) -> str | None:
    """Return the signal that the text names, such as "reflectance" for ``%R``."""
    return next((name for name, pattern in _SIGNAL_PATTERNS.items() if pattern.search(text)), None)


def standardize_axis(axis: FloatArray, unit: str | None) -> tuple[FloatArray, str | None]:
    """Convert micrometres to nm, without the rounding error of 1.001 * 1000."""
    if unit == "um":
        return (axis * 1000).round(6), "nm"
    return axis, unit


def is_background_scan(name: str) -> bool:
    """Return whether the name of a whole scan says that it is a dark or a reference scan."""
    return _BACKGROUND_SCAN_NAME.fullmatch(name) is not None


def split_words(label: str) -> list[str]:
    """Return the words of a label in lower case: ``DarkCounts_1`` has "dark" and "counts"."""
    return [word.casefold() for word in _WORD.findall(label)]


@lru_cache(maxsize=1024)
def classify_channel(label: str) -> Channel | None:
    """Return the channel that a label denotes, or None if it may be the name of a sample.

    Every word outside brackets must be a technical term, so "Dark (counts)" is a channel and
    "dark roast" is not.
    """
    is_processed = parse_signal(label) in PROCESSED_SIGNALS
    if is_processed and re.match(r"%|[RT] ?%|tgt\.?/ref|log\s*\(?1/", label, re.IGNORECASE):
        return Channel.SIGNAL
    main_words = set(split_words(_BRACKETED.sub(" ", label))) - _NEUTRAL_WORDS
    if not main_words or not main_words <= {*_CHANNEL_BY_WORD, *_CORRECTION_WORDS}:
        return None
    if main_words & _CORRECTION_WORDS:
        return Channel.SIGNAL
    if any(_CHANNEL_BY_WORD[word] is Channel.AUXILIARY for word in main_words):
        return Channel.AUXILIARY
    # Brackets count here: Spectral Evolution writes "Rad. (Ref.)".
    channels = {_CHANNEL_BY_WORD.get(word) for word in split_words(label)}
    for channel in (Channel.DARK, Channel.REFERENCE):
        if channel in channels:
            return channel
    return Channel.RAW if Channel.RAW in channels and not is_processed else Channel.SIGNAL
