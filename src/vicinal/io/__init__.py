"""Files to spectra, and results to files.

Imports are lazy, so that loading a calibration does not load the readers.
"""

from vicinal._core.types import FilePath
lazy from vicinal.io.images import (
    Image,
    check_map_output,
    envi_pair,
    is_image,
    map_files,
    map_writer,
    open_image,
)
lazy from vicinal.io.options import ReadOptions
lazy from vicinal.io.outputs import OutputKind, atomic_write, check_output
lazy from vicinal.io.reader import iter_spectra, read_spectra, read_table
lazy from vicinal.io.source import MemorySource
lazy from vicinal.io.spectra import Spectra
lazy from vicinal.io.summary import summarize
lazy from vicinal.io.writer import table_writer, write_spectra, write_table

__all__ = [
    "FilePath",
    "Image",
    "MemorySource",
    "OutputKind",
    "ReadOptions",
    "Spectra",
    "atomic_write",
    "check_map_output",
    "check_output",
    "envi_pair",
    "is_image",
    "iter_spectra",
    "map_files",
    "map_writer",
    "open_image",
    "read_spectra",
    "read_table",
    "summarize",
    "table_writer",
    "write_spectra",
    "write_table",
]
