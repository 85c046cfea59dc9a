"""Writing tables and spectra, and recognising the tables that an earlier run wrote."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pandas as pd

from vicinal._core.checks import check_count
from vicinal._core.formatting import format_names
from vicinal._core.labels import format_cell
from vicinal._core.types import FilePath
from vicinal.exceptions import InvalidDataError, OutputError
from vicinal.io.outputs import OutputKind, atomic_write
from vicinal.io.spectra import Spectra
from vicinal.io.table_encodings import (
    DELIMITERS,
    Cell,
    TableWriter,
    format_column_names,
    iter_text_rows,
    iter_value_rows,
    iter_written_rows,
    open_delimited_writer,
    open_json_writer,
    open_workbook_writer,
)
from vicinal.io.tabular.cells import escape_formula, unescape_formula

_TABLE_FORMATS = ("csv", "tsv", "xlsx", "json")
# A table under one of these suffixes would be taken for another format.
_FOREIGN_SUFFIXES = frozenset(
    {".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".mat", ".npy", ".npz", ".rds", ".rda"}
    | {".gz", ".zip", ".vicinal", ".onnx"}
)
# Two spectra that agree in this many columns are taken to be the same.
_COMPARED_WAVELENGTH_COUNT = 32


def check_table_path(path: FilePath | None) -> None:
    """Raise if the suffix of ``path`` belongs to a format that tables are not written in."""
    _resolve_format(path)


@contextmanager
def table_writer(
    path: FilePath | None,
    *,
    format: str | None = None,
    significant_digits: int | None = None,
    kind: OutputKind | None = None,
    overwrite: bool = False,
) -> Iterator[TableWriter]:
    """Yield a function that appends a DataFrame to one table.

    Parameters
    ----------
    path : path or None
        None is standard output. A file appears only when the block ends without an error.
    format : {"csv", "tsv", "xlsx", "json"}, optional
        By default the suffix decides, and anything else is CSV. JSON is a list of records.
    significant_digits : int, optional
        Round the floats of a CSV or TSV file. By default they are written without loss.
    kind : OutputKind, optional
    overwrite : bool, default=False
        As in `check_output`. Without ``kind``, any existing file is replaced.

    Notes
    -----
    A named index is written as the first column. In CSV, text that a spreadsheet would run as
    a formula gets a leading apostrophe, which `read_spectra` removes.
    """
    table_format = _resolve_format(path, format)
    if significant_digits is not None:
        check_count("significant_digits", significant_digits)
    with ExitStack() as stack:
        file = sys.stdout
        if path is not None:
            temporary_path = stack.enter_context(atomic_write(path, kind=kind, overwrite=overwrite))
            if table_format != "xlsx":
                file = stack.enter_context(temporary_path.open("w", encoding="utf-8", newline=""))
        if table_format == "xlsx":
            writer = open_workbook_writer(temporary_path)
        elif table_format == "json":
            writer = open_json_writer(file)
        else:
            writer = open_delimited_writer(file, DELIMITERS[table_format], significant_digits)
        yield _require_same_columns(stack.enter_context(writer))


def write_table(
    frame: pd.DataFrame,
    path: FilePath | None = None,
    *,
    format: str | None = None,
    significant_digits: int | None = None,
    kind: OutputKind | None = None,
    overwrite: bool = False,
) -> None:
    """Write one DataFrame. The parameters are those of `table_writer`."""
    with table_writer(
        path, format=format, significant_digits=significant_digits, kind=kind, overwrite=overwrite
    ) as write_frame:
        write_frame(frame)


def write_spectra(
    spectra: Spectra,
    path: FilePath | None = None,
    *,
    kind: OutputKind | None = None,
    overwrite: bool = False,
) -> None:
    """Write ids, the other columns and the spectra as a table that `read_spectra` reads back."""
    write_table(_make_spectra_table(spectra), path, kind=kind, overwrite=overwrite)


def make_table_kind(description: str, accepts_columns: Callable[[list[str]], bool]) -> OutputKind:
    """Return the kind of the tables from `table_writer` whose column names pass a test."""

    def has_accepted_header(path: Path) -> bool:
        with closing(iter_written_rows(path, _resolve_format(path))) as rows:
            header = next(rows, None)
        if header is None:  # a JSON list without records
            return True
        return accepts_columns([unescape_formula(format_cell(name)) for name in header])

    return OutputKind(description, has_accepted_header)


def make_subset_kind(spectra: Spectra) -> OutputKind:
    """Return the kind of the files from `write_spectra` that contain only rows of ``spectra``.

    A table of spectra has no mark of its origin, but replacing such a subset loses nothing.
    """

    def is_subset(path: Path) -> bool:
        table_format = _resolve_format(path)
        table = _move_index_to_columns(_make_spectra_table(spectra))
        names = format_column_names(table)
        first_wavelength = len(names) - spectra.X.shape[1]
        stride = max(1, spectra.X.shape[1] // _COMPARED_WAVELENGTH_COUNT)
        indices = [*range(first_wavelength), *range(first_wavelength, len(names), stride)]
        source_rows: Iterator[Sequence[Cell]] = iter_value_rows(table.iloc[:, indices])
        if table_format in DELIMITERS:
            names = list(map(escape_formula, names))
            source_rows = iter_text_rows(table.iloc[:, indices])
        with closing(iter_written_rows(path, table_format)) as rows:
            if list(next(rows, names)) != names:
                return False
            known_keys = set(map(_make_row_key, source_rows))
            return all(
                len(row) == len(names)
                and _make_row_key([row[index] for index in indices]) in known_keys
                for row in rows
            )

    return OutputKind("a subset of the same samples", is_subset)


def _make_row_key(row: Sequence[Cell]) -> tuple[str, ...]:
    # A workbook stores 16 significant digits, and does not distinguish 1 from 1.0.
    return tuple(
        f"{cell:.12g}" if isinstance(cell, int | float) else format_cell(cell) for cell in row
    )


def _resolve_format(path: FilePath | None, table_format: str | None = None) -> str:
    suffix = "" if path is None else Path(path).suffix.lower()
    if not table_format:
        table_format = suffix[1:] if suffix[1:] in _TABLE_FORMATS else "csv"
    if suffix in _FOREIGN_SUFFIXES or table_format not in _TABLE_FORMATS:
        requested = path if suffix in _FOREIGN_SUFFIXES else table_format
        raise OutputError(f"Cannot write a table as {requested}; use .csv, .tsv, .xlsx or .json.")
    if path is None and table_format == "xlsx":
        raise OutputError("A workbook cannot be written to standard output; name a file.")
    return table_format


def _make_spectra_table(spectra: Spectra) -> pd.DataFrame:
    spectra = spectra[:]  # aligns meta with X, in case either was modified
    names = format_column_names(spectra.X)
    if spectra.X.columns.dtype.kind == "f":
        prefix = f"{spectra.signal} " if spectra.signal else ""
        suffix = f" {spectra.axis_unit}" if spectra.axis_unit else ""
        names = [prefix + name + suffix for name in names]
    return pd.concat([spectra.meta, spectra.X.set_axis(names, axis=1)], axis=1)


def _move_index_to_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a named index the first columns, unless the frame already has those."""
    if all(name is None or name in frame.columns for name in frame.index.names):
        return frame
    return pd.concat([frame.index.to_frame(index=False), frame.reset_index(drop=True)], axis=1)


def _require_same_columns(write_frame: TableWriter) -> TableWriter:
    """Wrap a writer so that it includes a named index, and rejects a change of columns."""
    expected_columns: pd.Index | None = None

    def write_checked_frame(frame: pd.DataFrame) -> None:
        nonlocal expected_columns
        frame = _move_index_to_columns(frame)
        if expected_columns is None:
            expected_columns = frame.columns
        if not frame.columns.equals(expected_columns):
            raise InvalidDataError(
                f"The columns changed from {format_names(expected_columns)} within one table."
            )
        write_frame(frame)

    return write_checked_frame
