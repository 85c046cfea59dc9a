"""What a format module declares. `registry` selects among these declarations."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from vicinal.io.block import SpectraBlock
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.tabular.table import CellTable


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """How the files of a format are recognised.

    Attributes
    ----------
    name : str
        The name of the format in messages, such as "Bruker OPUS".
    suffixes : tuple of str
        In lower case, with the dot.
    matches : callable, optional
        Whether a source has this format, judged by ``source.head``. It takes precedence over
        the suffixes of all formats, and is called for every file, so it must be fast.
    """

    name: str
    suffixes: tuple[str, ...] = ()
    matches: Callable[[Source], bool] | None = None


@dataclass(frozen=True, kw_only=True)
class SpectraFormat(FileFormat):
    """A format that states which values are spectra, as instrument files do.

    Attributes
    ----------
    read : callable
        Returns all spectra of a source, or raises `FileFormatError`.
    list_companions : callable, optional
        The names of the files that make up one data set with the source, such as a header and
        its data. Only the first of them that is encountered is read.
    """

    read: Callable[[Source, ReadOptions], SpectraBlock]
    list_companions: Callable[[Source], Iterable[str]] | None = None


@dataclass(frozen=True, kw_only=True)
class TableFormat(FileFormat):
    """A format of tables, whose spectra, ids and other columns are detected afterwards.

    Attributes
    ----------
    read : callable
        Returns the table of a source, which may also be one of reference values alone.
    iter_blocks : callable, optional
        Yields the spectra of a source in blocks of at most the given number of rows. It is needed
        only if a source may be something other than one table, such as a workbook.
    is_instrument_file : bool
        Whether such files are never lab results. See `discovery` for its effect in a directory.
    """

    read: Callable[[Source, ReadOptions], CellTable]
    iter_blocks: Callable[[Source, ReadOptions, int | None], Iterator[SpectraBlock]] | None = None
    is_instrument_file: bool = False


@dataclass(frozen=True, kw_only=True)
class UnsupportedFormat(FileFormat):
    """A format that is recognised only in order to refuse it by name."""

    advice: str = "Export the spectra as CSV or JCAMP-DX."
