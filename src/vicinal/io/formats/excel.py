"""Excel and OpenDocument workbooks: the sheet of spectra, joined to those of reference values."""

from collections.abc import Iterator
from contextlib import suppress

from vicinal._core.formatting import format_names, format_option
from vicinal.exceptions import FileFormatError, InvalidDataError, VicinalError
from vicinal.io.block import SpectraBlock
from vicinal.io.file_format import TableFormat
from vicinal.io.formats.text import TABLE_SUFFIXES
from vicinal.io.options import ReadOptions, is_none_keyword
from vicinal.io.source import Source
from vicinal.io.tabular.extraction import iter_table_blocks
from vicinal.io.tabular.references import ReferenceTable, get_reference_options
from vicinal.io.tabular.sheets import (
    ZIP_SIGNATURE,
    Sheet,
    find_sheet,
    make_sheet_table,
    read_sheets,
)
from vicinal.io.tabular.table import CellTable, NoSpectraError

_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
# Fewer numbered columns, such as C1, C2 and C3, are reference values if another sheet has more.
_MIN_SPECTRUM_LENGTH = 10


def is_workbook(source: Source) -> bool:
    """Return whether a file with the suffix of any table, or with none, is a workbook."""
    has_table_suffix = source.suffix in ("", *_SUFFIXES, *TABLE_SUFFIXES)
    return has_table_suffix and source.head.startswith((ZIP_SIGNATURE, _OLE_SIGNATURE))


def read_reference_sheet(source: Source, options: ReadOptions) -> CellTable:
    """Return the only sheet of a workbook, or the one that ``reference_sheet`` names."""
    sheets = read_sheets(source)
    if options.reference_sheet is not None:
        sheet = find_sheet(sheets, options.reference_sheet, "reference_sheet")
        return make_sheet_table(sheet, options)
    filled_sheets = [sheet for sheet in sheets if not sheet.cells.empty]
    if not filled_sheets:
        raise FileFormatError("The workbook is empty.")
    if len(filled_sheets) > 1:
        raise FileFormatError(
            f"Choose among the sheets {_format_sheet_names(sheets)} with "
            f"{format_option('reference_sheet')}."
        )
    return make_sheet_table(filled_sheets[0], options)


def iter_workbook_blocks(
    source: Source, options: ReadOptions, block_size: int | None
) -> Iterator[SpectraBlock]:
    """Yield the spectra of a workbook, which is read whole whatever the ``block_size``."""
    sheets = read_sheets(source)
    # With a file of reference values, `reference_sheet` refers to that file.
    reference_key = options.reference_sheet if options.references is None else "none"
    reference_sheet = None
    if reference_key is not None and not is_none_keyword(reference_key):
        reference_sheet = find_sheet(sheets, reference_key, "reference_sheet")
    if options.sheet is not None:
        candidates = [find_sheet(sheets, options.sheet, "sheet")]
    else:
        candidates = [sheet for sheet in sheets if sheet is not reference_sheet]
    spectra_sheet, blocks = _read_spectra_sheet(candidates, options, source.stem)
    if len(sheets) > 1:
        blocks[0].notes.insert(0, f"The spectra are on {spectra_sheet.label}.")

    references = []
    if reference_sheet is not None:
        references = [_make_references(reference_sheet, options)]
    elif reference_key is None:
        other_sheets = [sheet for sheet in sheets if sheet is not spectra_sheet]
        references = _find_references(other_sheets, blocks, options)
    joined_blocks = iter(blocks)
    for table in references:
        joined_blocks = table.join(joined_blocks)
    try:
        yield from joined_blocks
    except InvalidDataError as error:
        raise InvalidDataError(
            f"{error} To join no sheet, use {format_option('reference_sheet', 'none')}."
        ) from None


def _format_sheet_names(sheets: list[Sheet]) -> str:
    return format_names([sheet.name for sheet in sheets])


def _read_spectra_sheet(
    candidates: list[Sheet], options: ReadOptions, stem: str
) -> tuple[Sheet, list[SpectraBlock]]:
    """Return the one sheet that holds spectra, or raise the error of the most likely one."""
    sheets = {sheet.name: sheet for sheet in candidates if not sheet.cells.empty}
    if not sheets:
        raise NoSpectraError(f"There is nothing on {_format_sheet_names(candidates)}.")
    blocks: dict[str, list[SpectraBlock]] = {}
    errors: dict[str, VicinalError] = {}
    point_counts = {}
    for name, sheet in sheets.items():
        try:
            table = make_sheet_table(sheet, options)
            blocks[name] = list(iter_table_blocks(table, options, None, stem))
            point_counts[name] = len(blocks[name][0].columns)
        except VicinalError as error:
            errors[name] = error
            if not isinstance(error, NoSpectraError):
                point_counts[name] = sheet.cells.shape[1]

    min_point_count = min(_MIN_SPECTRUM_LENGTH, max(point_counts.values(), default=0))
    names = [name for name, count in point_counts.items() if count >= min_point_count]
    if len(names) > 1:
        raise FileFormatError(
            f"The sheets {format_names(names)} hold spectra. Choose with {format_option('sheet')}."
        )
    name = names[0] if names else max(errors, key=lambda name: sheets[name].cells.size)
    if name in errors:
        raise type(errors[name])(f"On the sheet {name!r}: {errors[name]}")
    return sheets[name], blocks[name]


def _make_references(sheet: Sheet, options: ReadOptions) -> ReferenceTable:
    options = get_reference_options(options)
    return ReferenceTable(make_sheet_table(sheet, options), sheet.label, options)


def _find_references(
    sheets: list[Sheet], blocks: list[SpectraBlock], options: ReadOptions
) -> list[ReferenceTable]:
    """Return the sheets that have the ids of the spectra, and no spectra of their own."""
    tables = []
    for sheet in sheets:
        with suppress(VicinalError):  # a sheet of remarks is not a table
            table = _make_references(sheet, options)
            if any(map(table.has_ids_of, blocks)) and not _holds_spectra(sheet):
                tables.append(table)
    return tables


def _holds_spectra(sheet: Sheet) -> bool:
    options = ReadOptions()
    try:
        block = next(iter_table_blocks(make_sheet_table(sheet, options), options, 1))
    except NoSpectraError:
        return False
    return len(block.columns) >= _MIN_SPECTRUM_LENGTH


FORMAT = TableFormat(
    name="Excel",
    suffixes=_SUFFIXES,
    matches=is_workbook,
    read=read_reference_sheet,
    iter_blocks=iter_workbook_blocks,
)
