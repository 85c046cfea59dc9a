"""Text files: delimited tables, and the exports that instruments write for each scan."""

from collections.abc import Iterator
from dataclasses import replace

from vicinal.io.block import SpectraBlock
from vicinal.io.file_format import TableFormat
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.tabular.delimited import read_delimited_table
from vicinal.io.tabular.extraction import iter_table_blocks
from vicinal.io.tabular.lines import TextFile
from vicinal.io.tabular.scan_export import read_scan_export
from vicinal.io.tabular.table import CellTable

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".dpt", ".prn", ".asc", ".xy")
_EXPORT_SUFFIXES = (
    *(".sed", ".sig"),  # Spectral Evolution, SVC
    *(".ttt", ".trt", ".tat", ".tit"),  # Avantes
    *(".scope", ".transmission", ".absorbance", ".jaz", ".jazirrad"),  # Ocean Optics
    ".sp",  # PerkinElmer UV WinLab
    ".spectrum",  # Si-Ware NeoSpectra
)


def read_text_table(source: Source, options: ReadOptions) -> CellTable:
    """Return the table of a delimited text file."""
    return read_delimited_table(TextFile(source, options.encoding), options)


def iter_text_blocks(
    source: Source, options: ReadOptions, block_size: int | None
) -> Iterator[SpectraBlock]:
    """Yield the spectra of an instrument's export or of a table."""
    file = TextFile(source, options.encoding)
    blocks = read_scan_export(file, source.stem, options)
    if blocks is not None:
        return blocks
    return iter_table_blocks(read_delimited_table(file, options), options, block_size, source.stem)


def _is_misnamed_text(source: Source) -> bool:
    """Instruments write plain text under the suffix .xls."""
    return source.suffix == ".xls" and not source.head.startswith((b"PK", b"\xd0\xcf"))


FORMAT = TableFormat(
    name="text",
    suffixes=TABLE_SUFFIXES,
    matches=_is_misnamed_text,
    read=read_text_table,
    iter_blocks=iter_text_blocks,
)
EXPORT_FORMAT = replace(
    FORMAT, name="instrument text", suffixes=_EXPORT_SUFFIXES, matches=None, is_instrument_file=True
)
