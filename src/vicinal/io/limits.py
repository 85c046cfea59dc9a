"""The documented limits on the size of an input."""

import zipfile

from vicinal.exceptions import FileFormatError

MAX_COLUMNS = 200_000
MAX_CELLS = 2_000_000_000
MAX_SHEET_CELLS = 100_000_000
MAX_UNPACKED_BYTES = 4_000_000_000
# The default number of values in a block of `iter_spectra`: 16 MB of float64.
BLOCK_CELLS = 2_000_000


def check_size(row_count: int, column_count: int, max_cells: int = MAX_CELLS) -> None:
    """Raise if a table of this shape exceeds `MAX_COLUMNS` or ``max_cells``."""
    if column_count > MAX_COLUMNS:
        raise FileFormatError(
            f"There are {column_count:,} columns, above the limit of {MAX_COLUMNS:,}."
        )
    if row_count * column_count > max_cells:
        raise FileFormatError(
            f"There are {row_count:,} x {column_count:,} cells, above the limit of {max_cells:,}. "
            "Split the data into several files."
        )


def check_unpacked_size(byte_count: int) -> None:
    """Raise if compressed content of this size exceeds `MAX_UNPACKED_BYTES`."""
    if byte_count > MAX_UNPACKED_BYTES:
        raise FileFormatError(
            f"The decompressed content is above the limit of {MAX_UNPACKED_BYTES:,} bytes. "
            "Save the data as uncompressed CSV or as Parquet."
        )


def check_archive_size(archive: zipfile.ZipFile) -> None:
    """Raise if the members of a zip archive together exceed `MAX_UNPACKED_BYTES`."""
    check_unpacked_size(sum(member.file_size for member in archive.infolist()))
