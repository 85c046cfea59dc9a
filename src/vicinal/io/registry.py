"""Selecting the format of a source, and reading it in that format."""

from collections.abc import Iterator
from contextlib import contextmanager

from vicinal.exceptions import FileFormatError, VicinalError
from vicinal.io import formats
from vicinal.io.block import SpectraBlock
from vicinal.io.compression import translate_decompression_errors
from vicinal.io.file_format import FileFormat, SpectraFormat, TableFormat, UnsupportedFormat
from vicinal.io.formats import agilent, excel, parquet, text
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.tabular.column_selection import select_wavelengths
from vicinal.io.tabular.extraction import iter_table_blocks
from vicinal.io.tabular.table import CellTable

_FORMATS: tuple[FileFormat, ...] = (
    *formats.FORMATS,
    agilent.FORMAT,
    excel.FORMAT,
    parquet.FORMAT,
    text.FORMAT,
    text.EXPORT_FORMAT,
    UnsupportedFormat(
        name="Nested zip, bzip2, xz, 7z, RAR and tar",
        suffixes=(".zip", ".bz2", ".xz", ".7z", ".rar", ".tar", ".tgz"),
        advice="Extract the archive, or compress with zip or gzip.",
    ),
    UnsupportedFormat(
        name="Binary Avantes and Ocean Optics",
        suffixes=(".trm", ".roh", ".abs8", ".rfl8", ".raw8", ".trm8", ".rfl8x", ".procspec"),
        advice="Export the spectra as text.",
    ),
    UnsupportedFormat(name="Model", suffixes=(".vicinal",), advice="Check the argument order."),
)
# The first format that lists a suffix has it.
_FORMAT_BY_SUFFIX = frozendict(
    {suffix: file_format for file_format in _FORMATS[::-1] for suffix in file_format.suffixes}
)


def find_format(source: Source) -> FileFormat | None:
    """Return the format that the content of a source matches, or else the one of its suffix."""
    for file_format in _FORMATS:
        if file_format.matches is not None and file_format.matches(source):
            return file_format
    return _FORMAT_BY_SUFFIX.get(source.suffix)


@contextmanager
def attribute_errors(source: Source) -> Iterator[None]:
    """Start the message of any error about the content with the name of the source."""
    try:
        with translate_decompression_errors():
            yield
    except VicinalError as error:
        raise type(error)(f"{source.label}: {error}") from error


def iter_source_blocks(
    source: Source, file_format: FileFormat | None, options: ReadOptions, block_size: int | None
) -> Iterator[SpectraBlock]:
    """Yield the spectra of a source, in blocks of ``block_size`` rows where the format allows."""
    readable_format = _require_readable(source, file_format)
    if isinstance(readable_format, SpectraFormat):
        yield select_wavelengths(readable_format.read(source, options), options)
    elif readable_format.iter_blocks is not None:
        yield from readable_format.iter_blocks(source, options, block_size)
    else:
        table = readable_format.read(source, options)
        yield from iter_table_blocks(table, options, block_size, source.stem)


def read_source_table(source: Source, options: ReadOptions) -> CellTable:
    """Return the cells of a source that is a table, such as one of reference values."""
    readable_format = _require_readable(source, find_format(source))
    if isinstance(readable_format, SpectraFormat):
        raise FileFormatError(f"A table is expected, but the format is {readable_format.name}.")
    return readable_format.read(source, options)


def _require_readable(
    source: Source, file_format: FileFormat | None
) -> SpectraFormat | TableFormat:
    if isinstance(file_format, UnsupportedFormat):
        raise FileFormatError(f"{file_format.name} files are not read. {file_format.advice}")
    if not source.head:
        raise FileFormatError("The file is empty.")
    return file_format if isinstance(file_format, SpectraFormat | TableFormat) else text.FORMAT
