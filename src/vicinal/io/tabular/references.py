"""Joining a table of reference values to spectra."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import PureWindowsPath

import pandas as pd

from vicinal._core.formatting import format_names, format_option
from vicinal._core.labels import format_cell
from vicinal.exceptions import FileFormatError, InvalidDataError
from vicinal.io.block import MetaColumn, SpectraBlock, make_row_numbers
from vicinal.io.options import ReadOptions
from vicinal.io.tabular.cells import is_number, is_remark, normalize_cell
from vicinal.io.tabular.id_column import find_id_column
from vicinal.io.tabular.orientation import TRANSPOSE_OPTION
from vicinal.io.tabular.table import CellTable, make_meta_columns

_MAX_LISTED_IDS = 50
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")
_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{0,7}")


def get_reference_options(options: ReadOptions) -> ReadOptions:
    """Return the options without those that describe only the layout of the spectra."""
    return replace(options, header=None, separator=None)


class ReferenceTable:
    """A table of reference values. ``label`` is how messages refer to it."""

    def __init__(self, table: CellTable, label: str, options: ReadOptions) -> None:
        if table.names is None:
            raise FileFormatError(f"The reference values in {label} have no header to name them.")
        self._table = table
        self._names = table.names
        self._label = label
        self._options = options
        self._cells, _ = table.read_all(list(range(table.column_count)))

    def has_ids_of(self, block: SpectraBlock) -> bool:
        """Return whether the table has values for some of these spectra, by id."""
        if not block.has_id_column or len(self._names) < 2:
            return False
        id_index = self._find_id_index(block)
        return id_index is not None and not self._match_ids(id_index, block).empty

    def join(self, blocks: Iterator[SpectraBlock]) -> Iterator[SpectraBlock]:
        """Add the columns to each block: by id, or by row order if neither side has ids."""
        first_block = next(blocks)
        id_index = self._find_id_index(first_block)
        if (id_index is not None) != first_block.has_id_column:
            side = "the spectra" if first_block.has_id_column else "they"
            raise InvalidDataError(
                f"The reference values in {self._label} cannot be joined, since only {side} have "
                f"ids. Name the id column with {format_option('id_column')}, or join by row order "
                f"with {format_option('id_column', 'none')}."
            )
        values = self._make_values(id_index, first_block)
        join_key = "row order" if id_index is None else "id"
        matched_ids: set[str] = set()
        row_count = 0
        for block, next_block in pairwise(chain([first_block], blocks, [None])):
            assert block is not None
            ids = pd.Index(block.ids, dtype=str)
            keys = _make_keys(ids, values.index)
            is_matched = keys.isin(values.index)
            matched_ids.update(keys[is_matched])
            row_count += len(block)
            notes = [f"The values in {self._label} were joined by {join_key}."]
            notes += self._table.cell_notes
            if not is_matched.all():
                unmatched = format_names(ids[~is_matched].unique(), _MAX_LISTED_IDS)
                notes.append(f"No row in {self._label} for {unmatched}.")
            if next_block is None:
                if id_index is None:
                    self._check_row_count(row_count, len(values), block)
                notes += self._check_matches(values.index, matched_ids, ids)
            meta = self._merge_meta(block, values.reindex(keys))
            yield replace(block, meta=meta, notes=block.notes + notes)

    def _get_ids(self, index: int, block: SpectraBlock) -> pd.Index:
        """Return a column as ids. File names are reduced to the stems that scans are named by."""
        ids = [normalize_cell(cell) for cell in self._cells.iloc[:, index].tolist()]
        if set(block.ids).isdisjoint(ids) and all(map(_FILE_NAME.fullmatch, filter(None, ids))):
            stems = [PureWindowsPath(text).stem for text in ids]  # accepts either separator
            if not set(block.ids).isdisjoint(stems):
                ids = stems
        return pd.Index(ids, dtype=str)

    def _match_ids(self, index: int, block: SpectraBlock) -> pd.Index:
        """Return the cells of a column that are ids of the block."""
        ids = self._get_ids(index, block)
        return ids[ids.isin(_make_keys(pd.Index(block.ids, dtype=str), ids))]

    def _find_id_index(self, block: SpectraBlock) -> int | None:
        """Return the column that is named as the id, or else one that holds the block's ids."""
        options = self._options
        if str(options.id_column).casefold() not in ("none", *map(str.casefold, self._names)):
            options = replace(options, id_column=None)
        indices = list(range(len(self._names)))
        named_index = find_id_column(self._table, indices, options)
        if not block.has_id_column:
            return named_index
        for index in indices if named_index is None else [named_index, *indices]:
            shared_ids = self._match_ids(index, block)
            # In another column, a number may equal an id by chance.
            is_reliable = index in (0, named_index) or not all(map(is_number, shared_ids))
            if len(shared_ids) and is_reliable:
                return index
        return named_index

    def _make_values(self, id_index: int | None, block: SpectraBlock) -> pd.DataFrame:
        """Return the typed columns, with one row for each id."""
        indices = [index for index in range(len(self._names)) if index != id_index]
        columns = make_meta_columns(
            self._table, self._cells.iloc[:, indices], indices, self._options
        )
        values = pd.DataFrame(columns, index=self._cells.index)
        if id_index is None:
            return values.set_axis(make_row_numbers(0, len(values)))

        values = values.set_axis(self._get_ids(id_index, block))
        is_footer = values.isna().all(axis=1).to_numpy() & values.index.map(is_remark).to_numpy(
            bool
        )
        values = values[~is_footer]
        if "" in values.index:
            row_number = values.index.tolist().index("") + 1
            raise InvalidDataError(
                f"Row {row_number} of the reference values in {self._label} has no id."
            )
        if not values.index.has_duplicates:
            return values
        groups = values.groupby(level=0, sort=False)
        for name, distinct_counts in groups.nunique().items():
            if distinct_counts.max() > 1:
                raise InvalidDataError(
                    f"Sample {distinct_counts.idxmax()!r} has {distinct_counts.max()} different "
                    f"values of {name!r} in {self._label}. Keep one row for each id."
                )
        return groups.first()

    def _check_row_count(self, spectrum_count: int, row_count: int, block: SpectraBlock) -> None:
        if spectrum_count == row_count:
            return
        remedy = "Add an id column to both."
        if len(block.columns) == row_count:
            remedy = f"If each of the {row_count} columns is a spectrum, use {TRANSPOSE_OPTION}."
        raise InvalidDataError(
            f"There are {spectrum_count} spectra but {row_count} rows in {self._label}, and no "
            f"ids to join them by. {remedy}"
        )

    def _check_matches(
        self, reference_ids: pd.Index, matched_ids: set[str], spectrum_ids: pd.Index
    ) -> list[str]:
        """Raise if no id matched, and return a note on the rows that have no spectrum."""
        if not matched_ids:
            raise InvalidDataError(
                f"No id in {self._label} ({format_names(reference_ids, 3)}) is an id of the "
                f"spectra ({format_names(spectrum_ids, 3)}). See {format_option('id_column')}."
            )
        unused_ids = reference_ids[~reference_ids.isin(matched_ids)]
        if unused_ids.empty:
            return []
        return [f"No spectrum for {format_names(unused_ids, _MAX_LISTED_IDS)} of {self._label}."]

    def _merge_meta(self, block: SpectraBlock, values: pd.DataFrame) -> dict[str, MetaColumn]:
        """Add columns to those of the block. A column of both must agree where both are filled."""
        meta = dict(block.meta)
        existing_names = {name.casefold(): name for name in meta}
        for name, column in values.reset_index(drop=True).items():
            existing_name = existing_names.get(str(name).casefold())
            if existing_name is None:
                meta[str(name)] = column.array
                continue
            existing = pd.Series(meta[existing_name]).astype(object)
            is_conflict = existing.notna() & column.notna() & (existing != column)
            if is_conflict.any():
                row = int(is_conflict.idxmax())
                raise InvalidDataError(
                    f"{name!r} of sample {block.ids[row]!r} is {format_cell(existing[row])} beside "
                    f"the spectra, but {format_cell(column[row])} in {self._label}. Rename one."
                )
            meta[existing_name] = existing.where(existing.notna(), column).infer_objects().array
        return meta


def _make_keys(ids: pd.Index, reference_ids: pd.Index) -> pd.Index:
    """Return the ids as the reference table spells them, if a spreadsheet dropped leading zeros."""
    if ids.isin(reference_ids).all():
        return ids
    stripped_ids, stripped_references = (
        pd.Index([_LEADING_ZEROS.sub("", text) for text in texts], dtype=str)
        for texts in (ids, reference_ids)
    )
    lost_zeros = stripped_references.equals(reference_ids) or stripped_ids.equals(ids)
    is_unambiguous = stripped_ids.nunique() == ids.nunique()
    is_unambiguous &= stripped_references.nunique() == reference_ids.nunique()
    if not (lost_zeros and is_unambiguous):
        return ids
    spellings = dict(zip(stripped_references, reference_ids, strict=True))
    return pd.Index([spellings.get(text, text) for text in stripped_ids], dtype=str)
