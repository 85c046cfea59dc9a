"""Log records, warnings and progress, on standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from vicinal._core.progress import observe_progress
from vicinal.cli.console import escape_control_characters

logger = logging.getLogger(__name__)


class _StderrHandler(logging.Handler):
    """Prints records prefixed by their level. A repeated note or warning is printed once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed_lines: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = _get_prefix(record)
        line = prefix + record.getMessage()
        if prefix and line in self._printed_lines:
            return
        self._printed_lines.add(line)
        # sys.stderr is looked up each time, because the progress bar replaces it.
        with suppress(OSError):  # after SIGHUP the terminal is closed
            print(escape_control_characters(line), file=sys.stderr)


def _get_prefix(record: logging.LogRecord) -> str:
    if record.levelno >= logging.ERROR:
        return "Error: "
    if record.levelno >= logging.WARNING:
        return "Warning: "
    is_status_message = record.name.startswith("vicinal.cli")
    return "" if is_status_message else "Note: "


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the package's log records from level INFO, and warnings without their source line."""
    package_logger = logging.getLogger("vicinal")
    previous_level = package_logger.level
    handler = _StderrHandler()
    package_logger.addHandler(handler)
    package_logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _log_warning
            yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(previous_level)


def _log_warning(message: Warning | str, *location: object, **keywords: object) -> None:
    logger.warning("%s", message)


def show_progress() -> AbstractContextManager[None]:
    """Display progress events: as a bar on a terminal, and otherwise as one line per stage."""
    return _show_progress_bar() if sys.stderr.isatty() else _log_stages()


def _log_stages() -> AbstractContextManager[None]:
    logged_labels: list[str] = []

    def log_stage(label: str, completed_count: int, total_count: int) -> None:
        # A stage starts again for each target.
        is_start = completed_count == 0 and [label] != logged_labels[-1:]
        if is_start or label not in logged_labels:
            logged_labels.append(label)
            logger.info("%s ...", label)

    return observe_progress(log_stage)


@contextmanager
def _show_progress_bar() -> Iterator[None]:
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("Working", total=None)

    def update_bar(label: str, completed_count: int, total_count: int) -> None:
        description = escape_control_characters(label)
        if total_count == 0:
            bar.update(task, description=f"{description}: {completed_count:,}")
            return
        # Rich stops the clock of a task that reaches its total, but more stages may follow.
        total = total_count + 1e-6
        bar.update(task, description=description, completed=completed_count, total=total)

    with bar, observe_progress(update_bar):
        yield
