"""Parquet files as tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd
lazy from pyarrow.parquet import ParquetFile

from vicinal._core.optional_dependencies import import_optional
from vicinal.exceptions import FileFormatError
from vicinal.io import limits
from vicinal.io.errors import translate_parser_errors
from vicinal.io.file_format import TableFormat
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.tabular.table import (
    HEAD_ROW_COUNT,
    CellTable,
    Chunk,
    choose_index_name,
    format_head_rows,
    split_columns,
)

_UNNAMED_INDEX = "__index_level_0__"
# Small buffers without prefetching keep the memory of a wide table low.
_BUFFER_SIZE = 1 << 14


@dataclass(frozen=True)
class _RangeIndex:
    """An evenly spaced pandas index, which is stored in the metadata and not as a column."""

    name: str
    start: int
    step: int


def read_parquet_table(source: Source, options: ReadOptions) -> CellTable:
    """Return the table of a Parquet file, with a pandas index as its first column."""
    import_optional("pyarrow.parquet", "parquet", "Reading Parquet files")
    with _open_file(source) as file:
        stored_names = file.schema_arrow.names
        index_columns = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        range_index = _find_range_index(index_columns)
    limits.check_size(1, len(stored_names))
    index_names = [name for name in index_columns if name in stored_names] or [_UNNAMED_INDEX]
    order = sorted(range(len(stored_names)), key=lambda i: stored_names[i] not in index_names)
    names = [stored_names[index].strip().replace(_UNNAMED_INDEX, "") for index in order]
    if range_index is not None:
        names.insert(0, range_index.name)

    def iter_frames(row_count: int) -> Iterator[pd.DataFrame]:
        start = 0
        with _open_file(source) as file:
            for batch in file.iter_batches(row_count):
                batch.validate(full=True)
                frame = batch.to_pandas(ignore_metadata=True).iloc[:, order]
                if range_index is not None:
                    ids = range_index.start + range_index.step * (start + frame.index)
                    frame = pd.concat([pd.Series(ids), frame], axis=1)
                start += len(frame)
                yield frame.set_axis(range(len(names)), axis=1)
            if start != file.metadata.num_rows:
                raise FileFormatError(
                    f"The Parquet file is damaged: it has {start} of {file.metadata.num_rows} rows."
                )

    def iter_chunks(text_indices: list[int], row_count: int) -> Iterator[Chunk]:
        return (split_columns(frame, text_indices) for frame in iter_frames(row_count))

    head = next(iter_frames(HEAD_ROW_COUNT), pd.DataFrame())
    has_index = range_index is not None or (len(index_names) == 1 and index_names[0] in names)
    if has_index and not head.empty and head[0].dtype.kind != "f":
        names[0] = choose_index_name(names[0], names[1:])
    return CellTable(names, len(names), format_head_rows(head), iter_chunks, options.decimal)


@contextmanager
def _open_file(source: Source) -> Iterator[ParquetFile]:
    with (
        translate_parser_errors("the Parquet file"),
        source.open() as stream,
        ParquetFile(
            source.local_path or stream,
            buffer_size=_BUFFER_SIZE,
            pre_buffer=False,
            page_checksum_verification=True,
        ) as file,
    ):
        yield file


def _find_range_index(index_columns: list[str | dict[str, str | int | None]]) -> _RangeIndex | None:
    """Return None for pandas' default index, and for an index that is stored as columns."""
    for column in index_columns:
        if isinstance(column, dict) and column.get("kind") == "range":
            index = _RangeIndex(
                str(column["name"] or ""), int(column["start"] or 0), int(column["step"] or 1)
            )
            return None if index == _RangeIndex("", 0, 1) else index
    return None


FORMAT = TableFormat(name="Parquet", suffixes=(".parquet", ".pq"), read=read_parquet_table)
