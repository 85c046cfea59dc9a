"""NumPy arrays (.npy) and archives (.npz). Pickled objects are never loaded."""

import math
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import IO

import numpy as np
import pandas as pd

from vicinal._core.labels import format_cell
from vicinal._core.types import LabelArray
from vicinal.exceptions import FileFormatError
from vicinal.io.errors import translate_parser_errors
from vicinal.io.file_format import TableFormat
from vicinal.io.formats.variables import Variable, make_variables_table
from vicinal.io.limits import check_archive_size, check_size
from vicinal.io.options import ReadOptions, is_none_keyword
from vicinal.io.source import Source
from vicinal.io.tabular.header import is_axis_row
from vicinal.io.tabular.table import (
    HEAD_ROW_COUNT,
    CellTable,
    Chunk,
    format_head_rows,
    make_dataframe_table,
    split_columns,
)


def read_npy(source: Source, options: ReadOptions) -> CellTable:
    """Return a matrix as a table. Its first row is the header if it resembles an axis."""
    with source.open() as stream, translate_parser_errors("the NumPy file"):
        _check_header(stream, source.size, "The array")

    @cache
    def load_array() -> LabelArray:
        with source.open() as stream:
            return np.lib.format.read_array(stream)

    def get_array() -> LabelArray:
        with translate_parser_errors("the NumPy file"):
            if source.local_path is None:
                return load_array()
            # Each chunk has its own memory map, so that the pages of earlier chunks are released.
            return np.lib.format.open_memmap(source.local_path, mode="r")

    array = get_array()
    if array.dtype.names and array.ndim == 1:
        return make_dataframe_table(pd.DataFrame(np.array(array)))
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2) or not array.size:
        raise FileFormatError(
            f"The array has dtype {array.dtype} and shape {array.shape}; it is not a matrix of "
            "numbers."
        )
    array = np.atleast_2d(array)
    row_count, column_count = array.shape
    check_size(1, column_count)
    has_header = not is_none_keyword(options.header) and _starts_with_axis(array)

    def iter_chunks(text_indices: list[int], chunk_size: int) -> Iterator[Chunk]:
        for start in range(int(has_header), row_count, chunk_size):
            with np.errstate(invalid="ignore"):
                values = np.array(np.atleast_2d(get_array())[start : start + chunk_size], float)
            yield split_columns(pd.DataFrame(values, copy=False), text_indices)

    _, first_rows = next(iter_chunks([], HEAD_ROW_COUNT))
    table = CellTable(None, column_count, format_head_rows(first_rows), iter_chunks)
    table.is_header_optional = True
    if has_header:
        table.names = [format_cell(wavelength) for wavelength in array[0]]
        table.notes.append("The first row contains the wavelengths.")
    return table


def read_npz(source: Source, options: ReadOptions) -> CellTable:
    """Return the arrays of an archive as one table."""
    variables = {}
    with (
        source.open() as stream,
        translate_parser_errors("the NumPy archive"),
        zipfile.ZipFile(stream) as archive,
    ):
        check_archive_size(archive)
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                continue
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as member_stream:
                _check_header(member_stream, member.file_size, f"The array {name!r}")
                member_stream.seek(0)
                variables[name] = Variable(np.lib.format.read_array(member_stream))
    return make_variables_table(variables, options)


def _check_header(stream: IO[bytes], file_size: int, description: str) -> None:
    """Check an array against its file's size, before any memory is allocated for it."""
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise FileFormatError(
            f"{description} contains Python objects, which are not loaded because that can run "
            "code. Save text with dtype=str and numbers with dtype=float."
        )
    expected_size = stream.tell() + math.prod(shape) * dtype.itemsize
    if file_size != expected_size:
        cause = "cut short" if file_size < expected_size else "damaged"
        raise FileFormatError(
            f"{description} is {cause}: it has {file_size:,} bytes, but its header describes "
            f"{expected_size:,}."
        )


def _starts_with_axis(matrix: LabelArray) -> bool:
    if len(matrix) < 2:
        return False
    with np.errstate(all="ignore"):
        first_row, second_row = np.nan_to_num(matrix[:2].astype(float), posinf=0, neginf=0)
        return is_axis_row(first_row, second_row)


NPY_FORMAT = TableFormat(name="NumPy array", suffixes=(".npy",), read=read_npy)
NPZ_FORMAT = TableFormat(name="NumPy archive", suffixes=(".npz",), read=read_npz)
