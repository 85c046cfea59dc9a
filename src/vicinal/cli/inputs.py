"""Reading the calibration and the spectra that a command names."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from vicinal.calibration import Calibration, load
from vicinal.cli.decorators import ReadArguments
from vicinal.io import Spectra, iter_spectra, read_spectra
from vicinal.report.formatting import format_count
from vicinal.validation.dependence import Dependence, describe_finding

# What the library returns as notes is printed like its log records.
library_logger = logging.getLogger("vicinal")


def load_calibration(path: Path, read_arguments: ReadArguments) -> Calibration:
    """Load a calibration, and make its named predictors the default of ``--columns``."""
    calibration = load(path)
    if calibration.instrument.has_named_columns:
        read_arguments.setdefault("columns", calibration.instrument.columns.tolist())
    return calibration


def read_files(
    paths: Path | Sequence[Path], read_arguments: ReadArguments, *, keep_invalid: bool = False
) -> Spectra:
    """Read spectra, and log the reader's notes.

    ``keep_invalid`` turns an unreadable row into NaN, for a call that excludes and lists such rows.
    """
    spectra = read_spectra(paths, invalid="keep" if keep_invalid else "raise", **read_arguments)
    _log_notes(spectra)
    return spectra


def read_queries(
    paths: Sequence[Path], calibration: Calibration, read_arguments: ReadArguments
) -> Spectra:
    """Read spectra onto the axis that a calibration expects. An unreadable row is NaN."""
    axis = calibration.state.query_schema.wavelengths
    return read_files(paths, read_arguments | {"target_axis": axis}, keep_invalid=True)


def iter_queries(
    paths: Sequence[Path],
    calibration: Calibration,
    read_arguments: ReadArguments,
    block_size: int | None,
) -> Iterator[Spectra]:
    """Yield what `read_queries` returns, in blocks."""
    axis = calibration.state.query_schema.wavelengths
    for block in iter_spectra(
        paths, rows=block_size, invalid="keep", target_axis=axis, **read_arguments
    ):
        _log_notes(block)
        yield block


def _log_notes(spectra: Spectra) -> None:
    for note in spectra.notes:
        library_logger.info("%s", note)


def log_preparation(missing_count: int, dependence: Dependence | None) -> None:
    """Log which rows a split or a selection left out, and which it kept together."""
    if missing_count:
        subject = format_count(missing_count, "sample was", "samples were")
        library_logger.info("%s left out for lack of a value.", subject)
    for finding in () if dependence is None else dependence.findings:
        library_logger.info("%s They are kept together.", describe_finding(finding))


def should_resample(read_arguments: ReadArguments) -> bool:
    return bool(read_arguments.get("resample"))


def drop_reference_arguments(read_arguments: ReadArguments) -> ReadArguments:
    """Return the arguments for a second file, which the first file's references do not describe."""
    reference_keys = ("references", "reference_sheet")
    return {key: value for key, value in read_arguments.items() if key not in reference_keys}
