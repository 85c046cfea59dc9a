"""Parsing and formatting steps as one line of text, as written after ``--preprocess``."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.exceptions import InvalidParameterError
from vicinal.preprocessing.base import Step
from vicinal.preprocessing.baselines import (
    BASELINE_METHODS,
    BaselineRemoval,
    SpliceCorrection,
    check_joins,
)
from vicinal.preprocessing.conversion import Absorbance
from vicinal.preprocessing.filters import Binning, GapDerivative, SavitzkyGolay
from vicinal.preprocessing.ranges import RangeCut, Resample, check_ranges
from vicinal.preprocessing.scatter import EMSC, MSC, SNV, Detrend

type _Parameters = dict[str, object]

# (window, degree, deriv) of the Savitzky-Golay filters that have a short name.
DERIVATIVE_SHORTHANDS = frozendict(d1=(11, 2, 1), d2=(21, 3, 2))

_NUMBER = r"-?\d+(?:\.\d+)?"
_RANGE_PATTERN = re.compile(f"({_NUMBER})-({_NUMBER})(?:nm)?")
_MAX_RESAMPLED_COLUMNS = 1_000_000


@dataclass(frozen=True)
class _StepSyntax:
    """The text form ``name:argument:argument`` of one class of step."""

    step_class: type[Step]
    usage: str
    # The parameters that positional integers fill, in order.
    positional: tuple[str, ...] = ()
    # Words that stand for a (parameter, value).
    flags: Mapping[str, tuple[str, object]] = frozendict()
    # The parameters that are written ``name=number``, with their types.
    keywords: Mapping[str, type[int | float]] = frozendict()

    def parse_arguments(self, arguments: list[str]) -> _Parameters:
        """Return the parameters for ``arguments``, or raise a ValueError."""
        parameters: _Parameters = {}
        positional_arguments = []
        for argument in arguments:
            keyword, _, value = argument.partition("=")
            if argument in self.flags:
                name, flag_value = self.flags[argument]
                parameters[name] = flag_value
            elif keyword in self.keywords:
                parameters[keyword] = self.keywords[keyword](value)
            else:
                positional_arguments.append(argument)
        return parameters | self._parse_positional(positional_arguments)

    def format_arguments(self, step: Step) -> list[str] | None:
        """Return the arguments that reproduce ``step``, or None if text cannot express it."""
        parameters = step.get_params()
        if parameters.get("reference") is not None or parameters.get("interferents") is not None:
            return None
        arguments = self._format_positional(step)
        if arguments is None:
            return None
        defaults = self.step_class().get_params()
        for flag, (name, value) in self.flags.items():
            if parameters[name] == value != defaults[name]:
                arguments.append(flag)
        for name in self.keywords:
            value = parameters[name]
            if value != defaults[name] and not isinstance(value, str):
                # "+" separates steps, so an exponent must not contain it.
                arguments.append(f"{name}={value:.12g}".replace("+", ""))
        return arguments

    def _parse_positional(self, arguments: list[str]) -> _Parameters:
        names = self.positional[: len(arguments)]
        return dict(zip(names, map(int, arguments), strict=True))

    def _format_positional(self, step: Step) -> list[str] | None:
        values = [step.get_params()[name] for name in self.positional]
        defaults = [self.step_class().get_params()[name] for name in self.positional]
        if len(values) == 1 and values == defaults:
            return []
        return [str(value) for value in values]


class _CutSyntax(_StepSyntax):
    def _parse_positional(self, arguments: list[str]) -> _Parameters:
        if not arguments:
            raise ValueError("A range is required.")
        return {"ranges": [_parse_range(argument) for argument in arguments]}

    def _format_positional(self, step: Step) -> list[str]:
        return [f"{low:.12g}-{high:.12g}" for low, high in check_ranges(step.ranges)]


class _ResampleSyntax(_StepSyntax):
    def _parse_positional(self, arguments: list[str]) -> _Parameters:
        limits, spacing = arguments
        return {"axis": _make_even_axis(*_parse_range(limits), abs(float(spacing)))}

    def _format_positional(self, step: Step) -> list[str] | None:
        axis = np.asarray([] if step.axis is None else step.axis)
        if len(axis) < 2 or axis.dtype.kind not in "iuf":
            return None
        even_axis, spacing = np.linspace(axis[0], axis[-1], len(axis), retstep=True)
        if not np.allclose(axis, even_axis, rtol=1e-10, atol=0):
            return None
        return [f"{axis[0]:.12g}-{axis[-1]:.12g}", f"{abs(spacing):.12g}"]


class _SpliceSyntax(_StepSyntax):
    def _parse_positional(self, arguments: list[str]) -> _Parameters:
        if not arguments:
            raise ValueError("A join is required.")
        return {"joins": [float(argument) for argument in arguments]}

    def _format_positional(self, step: Step) -> list[str]:
        return [f"{join:.12g}" for join in check_joins(step.joins)]


_FILTER_FLAGS = frozendict(
    trim=("edges", "trim"), nearest=("edges", "nearest"), axis=("spacing", "axis")
)
_SYNTAX_BY_NAME = frozendict(
    snv=_StepSyntax(SNV, "snv:DDOF", ("ddof",)),
    msc=_StepSyntax(MSC, "msc"),
    emsc=_StepSyntax(EMSC, "emsc:DEGREE", ("degree",)),
    detrend=_StepSyntax(Detrend, "detrend:DEGREE", ("degree",)),
    savgol=_StepSyntax(
        SavitzkyGolay,
        "savgol:WINDOW:DEGREE:DERIV",
        positional=("window", "degree", "deriv"),
        flags=_FILTER_FLAGS,
        keywords={"spacing": float},
    ),
    gap=_StepSyntax(
        GapDerivative,
        "gap:GAP:SEGMENT:DERIV",
        positional=("gap", "segment", "deriv"),
        flags=_FILTER_FLAGS,
        keywords={"spacing": float},
    ),
    bin=_StepSyntax(Binning, "bin:SIZE", ("size",)),
    cut=_CutSyntax(RangeCut, "cut:LOW-HIGH"),
    resample=_ResampleSyntax(Resample, "resample:FIRST-LAST:STEP"),
    absorbance=_StepSyntax(
        Absorbance,
        "absorbance[:percent][:floor=VALUE]",
        flags={"percent": ("percent", True)},
        keywords={"floor": float},
    ),
    baseline=_StepSyntax(
        BaselineRemoval,
        f"baseline[:{'|'.join(BASELINE_METHODS)}]",
        flags={method: ("method", method) for method in BASELINE_METHODS},
        keywords={"smoothness": float, "asymmetry": float, "degree": int},
    ),
    splice=_SpliceSyntax(
        SpliceCorrection,
        "splice:JOIN:JOIN[:gain]",
        flags={"offset": ("method", "offset"), "gain": ("method", "gain")},
        keywords={"window": int},
    ),
)
_NAME_BY_CLASS = frozendict({syntax.step_class: name for name, syntax in _SYNTAX_BY_NAME.items()})
_ALIASES_BY_NAME = frozendict(
    none=("raw",),
    savgol=("sg", "sg0", "smooth", "savitzkygolay"),
    d1=("sg1", "der1", "deriv1", "1d"),
    d2=("sg2", "der2", "deriv2", "2d"),
    detrend=("dt",),
    gap=("gapder", "gapderivative", "norris"),
    cut=("range", "rangecut"),
    bin=("binning",),
    absorbance=("log1r", "log1/r"),
    baseline=("baselineremoval",),
    splice=("splicecorrection",),
)
_NAME_BY_ALIAS = frozendict(
    {alias: name for name, aliases in _ALIASES_BY_NAME.items() for alias in aliases}
)


def parse_steps(text: str) -> list[Step]:
    """Parse a recipe such as ``"snv,savgol:21:3:2"`` into unfitted steps.

    Commas, ``+`` or spaces separate steps, and colons their parameters; case does not matter.
    The steps are ``none``, ``snv``, ``msc``, ``emsc:DEGREE``, ``detrend:DEGREE``,
    ``savgol:WINDOW:DEGREE:DERIV``, ``d1`` (savgol:11:2:1), ``d2`` (savgol:21:3:2),
    ``gap:GAP:SEGMENT:DERIV``, ``bin:SIZE``, ``cut:LOW-HIGH:LOW-HIGH...``,
    ``resample:FIRST-LAST:STEP``, ``absorbance``, ``baseline:METHOD`` and ``splice:JOIN:JOIN...``.
    Omitted parameters keep their defaults. The filters also take ``trim`` or ``nearest`` for
    their edges, and ``axis`` or ``spacing=STEP`` for their spacing. The other numeric parameters
    of the last three steps are written ``name=value``.

    Examples
    --------
    >>> parse_steps("SNV + d2")
    [SNV(), SavitzkyGolay(degree=3, deriv=2, window=21)]
    """
    steps = [_parse_step(token) for token in _split_steps(text)]
    return [step for step in steps if step is not None]


def describe_steps(steps: Iterable[object]) -> str:
    """Format steps as the recipe that `parse_steps` reads.

    A step that has no text form, such as one of another package, appears as its class name.

    Examples
    --------
    >>> describe_steps([SNV(), SavitzkyGolay(21, 3, 2)]), describe_steps([])
    ('snv,savgol:21:3:2', 'none')
    """
    return ",".join(map(_format_step, steps)) or "none"


def _split_steps(text: str) -> list[str]:
    """Return one token ``name:argument:argument`` per step."""
    text = text.lower().replace("log(1/r)", "absorbance")
    text = re.sub(r"\s*([:=-])\s*", r"\1", text)
    text = re.sub(r"(?<=\de)\+(?=\d)", "", text)
    # Function-call syntax: "savgol(9, 3, 1)" becomes "savgol:9:3:1".
    text = re.sub(r"\s*\(([^()]*)\)", lambda match: re.sub(r"[,\s]+", ":", f" {match[1]}"), text)
    tokens: list[str] = []
    for word in re.findall(r"[^\s,;+]+", text):
        is_argument = word.isdecimal() or _RANGE_PATTERN.fullmatch(word)
        if tokens and is_argument:
            tokens[-1] += f":{word}"
        else:
            tokens.append(word)
    return tokens


def _parse_step(token: str) -> Step | None:
    name, *arguments = token.rstrip(":").split(":")
    name = re.sub("[-_]", "", name)
    name = _NAME_BY_ALIAS.get(name, name)
    if name == "none" and not arguments:
        return None
    if name in DERIVATIVE_SHORTHANDS:
        syntax = _SYNTAX_BY_NAME["savgol"]
        step: Step = SavitzkyGolay(*DERIVATIVE_SHORTHANDS[name])
    elif name in _SYNTAX_BY_NAME:
        syntax = _SYNTAX_BY_NAME[name]
        step = syntax.step_class()
    else:
        usages = ["none", *DERIVATIVE_SHORTHANDS]
        usages += [syntax.usage for syntax in _SYNTAX_BY_NAME.values()]
        raise InvalidParameterError(
            f"The preprocessing step {token!r} is unknown. The steps are {', '.join(usages)}."
        )
    try:
        step.set_params(**syntax.parse_arguments(arguments))
    except ValueError, ArithmeticError:
        raise InvalidParameterError(
            f"The preprocessing step {token!r} must be written {syntax.usage}."
        ) from None
    try:
        step._check_parameters()
    except InvalidParameterError as error:
        raise InvalidParameterError(f"In the preprocessing step {token!r}, {error}") from None
    return step


def _format_step(step: object) -> str:
    class_name = type(step).__name__
    if not isinstance(step, Step) or type(step) not in _NAME_BY_CLASS:
        return class_name
    if isinstance(step, RangeCut) and step.ranges is None:
        return "none"
    if isinstance(step, SpliceCorrection) and not check_joins(step.joins):
        return "none"
    name = _NAME_BY_CLASS[type(step)]
    arguments = _SYNTAX_BY_NAME[name].format_arguments(step)
    return class_name if arguments is None else ":".join([name, *arguments])


def _parse_range(text: str) -> tuple[float, float]:
    match = _RANGE_PATTERN.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not LOW-HIGH.")
    return float(match[1]), float(match[2])


def _make_even_axis(first: float, last: float, spacing: float) -> FloatArray:
    # The tolerance keeps the last wavelength when the quotient is rounded down.
    count = int(abs(last - first) / spacing + 1e-6) + 1
    if count > _MAX_RESAMPLED_COLUMNS:
        raise ValueError(f"{count} columns exceed the limit of {_MAX_RESAMPLED_COLUMNS}.")
    return (first + np.copysign(spacing, last - first) * np.arange(count)).round(9)
