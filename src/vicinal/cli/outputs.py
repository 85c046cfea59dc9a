"""Checking a command's outputs before its computation, and writing them afterwards."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

import pandas as pd

from vicinal.cli.console import escape_control_characters, print_json
from vicinal.cli.decorators import ReadArguments
from vicinal.exceptions import OutputError
from vicinal.io import envi_pair, table_writer
from vicinal.io.outputs import OutputKind, check_output
from vicinal.io.writer import check_table_path
from vicinal.report.formatting import format_count
from vicinal.report.page import REPORT_KIND

logger = logging.getLogger(__name__)

_MAX_SPOOL_MEMORY_BYTES = 1 << 22
# More than any reference method resolves. JSON and workbooks are not rounded.
_CSV_SIGNIFICANT_DIGITS = 6

type TableAppender = Callable[[pd.DataFrame], None]


class Outputs:
    """The files that one command writes. Each ``add`` method ignores a path of None.

    An output may never be an input or another output. Unless ``overwrite`` is set, it may only
    replace a file that its `OutputKind` recognises.
    """

    def __init__(
        self, inputs: Iterable[Path | None], read_arguments: ReadArguments, overwrite: bool
    ) -> None:
        paths = [path for path in (*inputs, read_arguments.get("references")) if path is not None]
        self.inputs = [*paths, *(file for path in paths for file in envi_pair(path))]
        self.overwrite = overwrite
        self._kinds: dict[Path, OutputKind | None] = {}

    def add_file(self, path: Path | None, kind: OutputKind | None) -> None:
        """Check and register an output. Pass no ``kind`` only if `set_kind` follows."""
        if path is None:
            return
        if path.resolve() in self._kinds:
            raise OutputError(f"Two outputs would be written to {path}; give each its own path.")
        self.set_kind(path, kind)

    def set_kind(self, path: Path | None, kind: OutputKind | None) -> None:
        """Check an output again, with a kind that depends on the content of the inputs."""
        if path is not None:
            check_output(path, self.inputs, kind=kind, overwrite=self.overwrite)
            self._kinds[path.resolve()] = kind

    def add_table(self, path: Path | None, kind: OutputKind | None) -> None:
        check_table_path(path)
        self.add_file(path, kind)

    def add_report(self, path: Path | None) -> None:
        self.add_file(path, REPORT_KIND)

    def get_kind(self, path: Path) -> OutputKind:
        kind = self._kinds[path.resolve()]
        assert kind is not None, f"set_kind was not called for {path}"
        return kind

    @contextmanager
    def open_table(self, path: Path | None, as_json: bool = False) -> Iterator[TableAppender]:
        """Yield a function that appends rows to a file, or to standard output if there is none.

        Either receives the whole table or nothing, so a partial table is never mistaken for one.
        """
        open_writer = partial(table_writer, significant_digits=_CSV_SIGNIFICANT_DIGITS)
        if path is not None:
            with open_writer(path, kind=self.get_kind(path), overwrite=self.overwrite) as append:
                yield append
            return
        with tempfile.SpooledTemporaryFile(
            _MAX_SPOOL_MEMORY_BYTES, "w+", encoding="utf-8", newline=""
        ) as spool:
            table_format = "json" if as_json else "csv"
            with redirect_stdout(spool), open_writer(None, format=table_format) as append:
                yield append
            spool.seek(0)
            if sys.stdout.isatty():
                sys.stdout.writelines(map(escape_control_characters, spool))
            else:
                shutil.copyfileobj(spool, sys.stdout)

    def write_table(self, table: pd.DataFrame, path: Path | None, as_json: bool = False) -> None:
        with self.open_table(path, as_json) as append:
            append(table)

    def write_result(self, table: pd.DataFrame, path: Path | None, as_json: bool) -> None:
        """Write a command's only table. If it goes to a file, the JSON document names that."""
        self.write_table(table, path, as_json)
        if path is not None:
            logger.info("Wrote %s to %s.", format_count(len(table), "row"), path)
            if as_json:
                print_json({"output": path, "rows": len(table)})
