"""The command registry, and the mapping from exceptions to messages and exit statuses."""

import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Annotated

import typer

from vicinal._version import __version__
from vicinal.cli.commands import (
    compare,
    correct,
    demo,
    explain,
    export,
    fit,
    inspect,
    monitor,
    neighbors,
    predict,
    select,
    serve,
    split,
    suggest,
    transfer,
    update,
    validate,
)
from vicinal.cli.messages import log_to_stderr
from vicinal.cli.signals import interrupt_on_signals

logger = logging.getLogger(__name__)

# In the order of the help text.
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.run_demo,
    "inspect": inspect.run_inspect,
    "fit": fit.run_fit,
    "predict": predict.run_predict,
    "validate": validate.run_validate,
    "compare": compare.run_compare,
    "monitor": monitor.run_monitor,
    "explain": explain.run_explain,
    "suggest": suggest.run_suggest,
    "update": update.run_update,
    "transfer": transfer.run_transfer,
    "correct": correct.run_correct,
    "export": export.run_export,
    "serve": serve.run_serve,
    "neighbors": neighbors.run_neighbors,
    "select": select.run_select,
    "split": split.run_split,
}


class ExitStatus(IntEnum):
    """Typer adds the status 2, for a usage error."""

    SUCCESS = 0
    FAILURE = 1
    INTERRUPTED = 130


app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in COMMANDS.items():
    app.command(_name)(_command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"vicinal {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Calibrate spectra with local PLS. To get started, run 'vicinal demo'."""


def main(args: Sequence[str] | None = None) -> int:
    """Run a command, by default the one in ``sys.argv``, and return its exit status.

    The status is 0 for success, 1 for invalid input, 2 for a usage error and 130 after a signal.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An id that the console's encoding lacks must not abort the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    with log_to_stderr():
        status = _run_command(args)
        if status == ExitStatus.INTERRUPTED:
            logger.info("Stopped.")
    return int(status)


def _run_command(args: Sequence[str] | None) -> int:
    status: int = ExitStatus.SUCCESS
    try:
        with interrupt_on_signals(ExitStatus.INTERRUPTED):
            try:
                # On Windows, Typer would expand wildcards in every value, as in --columns "nir*".
                app(args, "vicinal", windows_expand_args=False)
            except SystemExit as system_exit:
                status = int(system_exit.code or 0)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    except BrokenPipeError:
        # The interpreter flushes stdout again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.FAILURE
    except Exception as error:
        if os.environ.get("VICINAL_TRACEBACK"):
            raise
        logger.error("%s", _describe_error(error))
        return ExitStatus.FAILURE
    return status


def _describe_error(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return (
        f"Unexpected {type(error).__name__}: {error}. This is a bug in vicinal; set "
        "VICINAL_TRACEBACK=1 to print the traceback."
    )
