"""Decorators that add the shared options to a command."""

import gc
import glob
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

lazy from vicinal._core.threads import limit_threads

type Command = Callable[..., None]
# The keyword arguments of `read_spectra` that were given on the command line.
ReadArguments = dict[str, Any]


class _ReadOption(NamedTuple):
    value_type: Any
    metavar: str | None
    help: str
    flag: str | None = None


# One entry per field of `vicinal.io.ReadOptions`, which is too slow to import for --help.
_READ_OPTIONS = {
    "columns": _ReadOption(
        str, "LIST", "The predictors: names, ranges (1100:2498, #5:#704) or a pattern (nir_*)."
    ),
    "id_column": _ReadOption(str, "COLUMN", "The sample ids: a name, a position (#1) or none."),
    "references": _ReadOption(Path, "FILE", "A table of reference values, joined by id."),
    "sheet": _ReadOption(str, "SHEET", "The sheet with the spectra, by name or number from 1."),
    "reference_sheet": _ReadOption(str, "SHEET", "The sheet with the reference values, or none."),
    "variable": _ReadOption(
        str, "NAME", "The matrix, block or channel column to read, if a file has several."
    ),
    "transpose": _ReadOption(bool, None, "Whether each row is a wavelength."),
    "header": _ReadOption(str, "LINE", "The line number of the header, from 1, or none."),
    "axis": _ReadOption(str, "FIRST:LAST", "Evenly spaced wavelengths, for a file without any."),
    "separator": _ReadOption(str, "CHAR", "The field delimiter: one character, tab or space."),
    "decimal": _ReadOption(str, "CHAR", "The decimal separator: . or ,"),
    "encoding": _ReadOption(str, "NAME", "The encoding of a text file, such as cp1252."),
    "missing": _ReadOption(list[str], "TEXT", "A missing-value code. May be repeated."),
    "censored": _ReadOption(str, "RULE", "How to read <0.1: missing, limit, half or zero."),
    "zeros": _ReadOption(str, "RULE", "How to read an exact 0 in a target: keep or missing."),
    "axis_unit": _ReadOption(str, "UNIT", "nm, um or cm-1, if the file does not state it."),
    "signal": _ReadOption(
        str, "KIND", "The signal, or the channel to read: absorbance, reflectance, counts, ..."
    ),
    "resample": _ReadOption(
        bool, None, "Interpolate spectra whose wavelength axes differ onto one axis.", "--resample"
    ),
}
_JobsOption = Annotated[
    int | None, Option(min=1, metavar="N", help="The number of threads. Default: all cores.")
]


def add_read_options(command: Command) -> Command:
    """Add the read options, and pass those that were given as ``read_arguments``."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _READ_OPTIONS}
        read_arguments = {name: value for name, value in values.items() if value is not None}
        command(**arguments, read_arguments=read_arguments)

    parameters = dict(inspect.signature(command).parameters)
    del parameters["read_arguments"]
    for name, option in _READ_OPTIONS.items():
        flags = [] if option.flag is None else [option.flag]
        info = Option(*flags, metavar=option.metavar, help=option.help)
        parameters[name] = _make_option(name, Annotated[option.value_type | None, info])
    _set_parameters(run_command, list(parameters.values()))
    return run_command


def add_jobs_option(command: Command) -> Command:
    """Add ``--jobs``, and run the command within that thread limit and with its paths expanded."""

    @wraps(command)
    def run_command(*, jobs: int | None, **arguments: Any) -> None:
        _import_numerical_stack()
        with limit_threads(jobs):
            command(**{name: _expand_paths(value) for name, value in arguments.items()})

    parameters = list(inspect.signature(command).parameters.values())
    # In the help text, --jobs precedes the read options.
    index = sum(parameter.name not in _READ_OPTIONS for parameter in parameters)
    parameters.insert(index, _make_option("jobs", _JobsOption))
    _set_parameters(run_command, parameters)
    return run_command


def _make_option(name: str, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _set_parameters(function: Command, parameters: Sequence[inspect.Parameter]) -> None:
    """Set both the signature and the annotations, because Typer reads both."""
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}


def _import_numerical_stack() -> None:
    """Load the BLAS libraries, which a thread limit can only restrict once they are loaded.

    The imports allocate about a million long-lived objects, so the garbage collector is paused
    for them and then told to ignore them.
    """
    if "vicinal.calibration" in sys.modules:
        # `main` was called from a running program, whose garbage must remain collectable.
        return
    gc.disable()
    try:
        importlib.import_module("vicinal.calibration")
    finally:
        gc.freeze()
        gc.enable()


def _expand_paths(value: object) -> object:
    """Expand ``~``, and wildcards in a list of files. Windows shells do neither."""
    if isinstance(value, Path):
        return _expand_home(value)
    if isinstance(value, list) and all(isinstance(item, Path) for item in value):
        return [match for path in value for match in _expand_wildcards(_expand_home(path))]
    return value


def _expand_home(path: Path) -> Path:
    # Path.expanduser alone would take a file name such as ~$book.xlsx for a user name.
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _expand_wildcards(path: Path) -> list[Path]:
    """Return the matching files. A pattern without a match is kept, for the error message."""
    if path.exists():
        return [path]
    return [Path(match) for match in sorted(glob.glob(str(path)))] or [path]
