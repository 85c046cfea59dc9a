"""The public functions that read files."""

from collections.abc import Iterator
from typing import Literal, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vicinal._core.types import FilePath
from vicinal.exceptions import FileFormatError, InvalidParameterError
from vicinal.io import limits
from vicinal.io.compression import decompress_source
from vicinal.io.discovery import Inputs, require_path
from vicinal.io.options import ReadKeywords, ReadOptions
from vicinal.io.pipeline import ReadPolicy, iter_blocks
from vicinal.io.registry import attribute_errors, read_source_table
from vicinal.io.source import FileSource
from vicinal.io.spectra import Spectra, convert_block
from vicinal.io.tabular.cells import normalize_cell

type InvalidPolicy = Literal["raise", "keep"]


def read_spectra(
    path: Inputs,
    *,
    invalid: InvalidPolicy = "raise",
    target_axis: ArrayLike | None = None,
    **options: Unpack[ReadKeywords],
) -> Spectra:
    """Read spectra from a file, a directory, a zip archive or a list of them.

    Tables (text, Excel, Parquet, MATLAB, NumPy, R), the text exports of instruments and their
    binary files are read, also if gzip-compressed. An option is needed only where a file is
    ambiguous, and the error then names it.

    Parameters
    ----------
    path : path, MemorySource or list of them
        Several files must share one axis, to within half a step, unless ``resample`` is set.
    invalid : {"raise", "keep"}, default="raise"
        With "keep", a value that is missing or is not a number is NaN, and a malformed row, or an
        unreadable file among several, is a row of NaN. The notes give the reasons.
    target_axis : array-like, optional
        The wavelengths to put each file on, such as those of a calibration. By default they are
        those of the first file. A single file that does not fit is returned on its own axis.
    columns : str or list of str, optional
        The predictors: names, ranges ("1100:2498", "AMW:", or by position from 1, "#5:#704") or
        patterns ("nir_*"), in a list or separated by commas.
    id_column : str, optional
        A name, a position ("#1"), or "none" to number the rows from 1.
    sheet, reference_sheet : str or int, optional
        The sheets with the spectra and with the reference values, by name or number from 1. By
        default, other sheets that have the spectra's ids are joined; "none" joins none.
    variable : str, optional
        The matrix of spectra in a MATLAB, .npz or R file; a block of a JCAMP-DX, SPC or OMNIC
        file, by title or number; a column of a text export, by label or position ("#3").
    references : path, optional
        A table of reference values, joined by id; by row order if neither side has ids.
    transpose : bool, optional
        Whether the wavelengths run down the rows.
    header : int or "none", optional
        The line of the header, from 1.
    axis : str, optional
        Evenly spaced wavelengths, "first:last", for spectra that come without any.
    separator, decimal, encoding : str, optional
        Of a text file. The separator is one character, "tab" or "space".
    missing : str or list of str, optional
        More words or codes for a value that was not measured, such as "n.d." or "-999".
    censored : {"missing", "limit", "half", "zero"}, optional
        What a reference value such as ``<0.1`` counts as. ``>5`` is 5 unless "missing".
    zeros : {"keep", "missing"}, optional
        What an exact zero means in a target.
    axis_unit : {"nm", "um", "cm-1"}, optional
        For a file that does not say. Micrometres become nm.
    signal : str, optional
        "absorbance", "reflectance", "transmittance", "kubelka-munk", "counts", "radiance", "dark"
        or "reference": the channel to read from a file that holds several, or the signal of a
        file that does not say. Nothing is converted.
    resample : bool, default=False
        Whether to interpolate files with different axes onto the wavelengths of the first file
        that all of them cover.

    Returns
    -------
    Spectra
        Its ``notes`` say what was decided.
    """
    read_options = ReadOptions(**options)
    (block,) = iter_blocks(path, read_options, _make_policy(None, invalid, target_axis))
    return convert_block(block, read_options)


def iter_spectra(
    path: Inputs,
    *,
    rows: int | None = None,
    invalid: InvalidPolicy = "raise",
    target_axis: ArrayLike | None = None,
    **options: Unpack[ReadKeywords],
) -> Iterator[Spectra]:
    """Yield what `read_spectra` reads, in blocks of at most ``rows`` (by default about 16 MB).

    Memory does not grow with the number of rows of a text table, Parquet or .npy file, or with
    the number of files. An error is raised when its block is reached. Each block has the notes
    that concern it, and the types of its other columns are inferred from its own rows. With
    ``resample``, every file must cover the axis of the first one, or ``target_axis``.
    """
    if rows is not None and rows < 1:
        raise InvalidParameterError(f"rows={rows!r}, but it must be 1 or more.")
    read_options = ReadOptions(**options)
    policy = _make_policy(rows or limits.BLOCK_CELLS, invalid, target_axis)
    for block in iter_blocks(path, read_options, policy):
        spectra = convert_block(block, read_options)
        row_count = rows or max(1, limits.BLOCK_CELLS // len(block.columns))
        if len(spectra) <= row_count:
            yield spectra
            continue
        for start in range(0, len(spectra), row_count):
            yield spectra[start : start + row_count]


def read_table(path: FilePath, **options: Unpack[ReadKeywords]) -> pd.DataFrame:
    """Read a table without spectra, such as a list of samples, with every cell as text.

    The format, dialect and header are detected as for the ``references`` of `read_spectra`. An
    empty cell is "", and an id such as 00012 keeps its zeros.
    """
    source = FileSource(require_path(path))
    with attribute_errors(source):
        table = read_source_table(decompress_source(source), ReadOptions(**options))
        if table.names is None:
            raise FileFormatError("The table has no header to name its columns.")
        if not table.head_rows:
            return pd.DataFrame(columns=table.names, dtype=str)
        cells, _ = table.read_all(list(range(table.column_count)))
    return cells.astype(object).map(normalize_cell).astype(str).set_axis(table.names, axis=1)


def _make_policy(
    block_size: int | None, invalid: InvalidPolicy, target_axis: ArrayLike | None
) -> ReadPolicy:
    if invalid not in ("raise", "keep"):
        raise InvalidParameterError(f"invalid={invalid!r}, but it must be 'raise' or 'keep'.")
    return ReadPolicy(
        block_size=block_size,
        keeps_invalid=invalid == "keep",
        target_axis=None if target_axis is None else np.sort(np.asarray(target_axis, dtype=float)),
    )
