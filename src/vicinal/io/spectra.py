"""Spectra with their ids and reference values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from vicinal._core.axis import is_positional, parse_wavelengths
from vicinal._core.formatting import format_names
from vicinal._core.labels import format_cell
from vicinal._core.types import BoolArray, IntArray
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.io.block import SpectraBlock
from vicinal.io.options import ReadKeywords, ReadOptions
from vicinal.io.targets import convert_target
lazy from vicinal.io.display import render_html
lazy from vicinal.io.pipeline import read_frame_block

type RowSelector = int | slice | Sequence[int] | IntArray | BoolArray | pd.Series | pd.Index


@dataclass(eq=False, repr=False)
class Spectra:
    """Spectra with their sample ids and the other columns of their table.

    Parameters
    ----------
    X : DataFrame of shape (samples, wavelengths)
        The index holds the sample ids, as text; a repeated id marks replicate scans. The
        columns are ascending wavelengths, or names for predictors that have no axis.
    meta : DataFrame of shape (samples, columns)
        Reference values, groups and so on. Its rows are matched to X by id.
    axis_unit : {"nm", "cm-1"} or None
    signal : str or None
        What the values are, such as "absorbance" or "reflectance".
    notes : list of str
        What the reader understood or decided.
    sources : list of Path
        The files that were read.
    zeros : {"keep", "missing"} or None
        What an exact zero means in a target. None lets `target` refuse doubtful ones.
    has_generated_ids : bool
        Whether the ids are only row numbers, which must not be matched with those of other data.

    Examples
    --------
    >>> table = pd.DataFrame({"id": ["a", "b"], "Fat": [3.1, 4.0], "1102": 0.4, "1100": 0.3})
    >>> spectra = Spectra.from_frame(table)
    >>> spectra.X.columns.tolist(), spectra.target("fat").tolist()
    ([1100.0, 1102.0], [3.1, 4.0])
    """

    X: pd.DataFrame
    meta: pd.DataFrame
    axis_unit: str | None = None
    signal: str | None = None
    notes: list[str] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    zeros: str | None = None
    has_generated_ids: bool = False

    def __post_init__(self) -> None:
        self.X = pd.DataFrame(self.X)
        self.meta = pd.DataFrame(self.meta)
        meta = self._match_meta()
        ids = self.X.index
        if is_positional(ids) and ids.step == 1 and ids.name is None:
            self.has_generated_ids = True
        if ids.inferred_type != "string":
            ids = pd.Index([format_cell(label) for label in ids], dtype=str)
        X = self.X.set_axis(ids.rename("id"))
        if (axis := parse_wavelengths(X.columns)) is not None:
            X.columns = pd.Index(axis)
            if not X.columns.is_monotonic_increasing:
                X = X.sort_index(axis=1)
        self.X = X
        self.meta = meta.set_axis(X.index)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **options: Unpack[ReadKeywords]) -> Spectra:
        """Split a table into spectra and other columns, with the options of `read_spectra`."""
        read_options = ReadOptions(**options)
        return convert_block(read_frame_block(frame, read_options), read_options)

    def __len__(self) -> int:
        return len(self.X)

    def __repr__(self) -> str:
        row_count, column_count = self.X.shape
        names = format_names(self.meta.columns)
        return f"<Spectra: {row_count} x {column_count}; other columns: {names}>"

    def _repr_html_(self) -> str:
        return render_html(self.X, self._match_meta(), self.axis_unit, self.signal, self.notes)

    def __getitem__(self, rows: RowSelector) -> Spectra:
        return self.take(rows)

    def take(self, rows: RowSelector) -> Spectra:
        """Select rows by a mask, a slice or positions from 0."""
        if isinstance(rows, pd.Series) and rows.dtype == bool:
            is_indexed_by_id = rows.index.inferred_type == "string"
            if is_indexed_by_id and not rows.index.equals(self.X.index):
                rows = rows.loc[self.X.index]
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else np.empty(0, dtype=int)
            if rows.dtype.kind not in "biu":
                raise InvalidParameterError(
                    "Select rows by a mask or by position; columns are in .meta."
                )
        return replace(
            self,
            X=self.X.iloc[rows],
            meta=self._match_meta().iloc[rows],
            notes=list(self.notes),
            sources=list(self.sources),
        )

    def column(self, name: str) -> str:
        """Return the name of the meta column that equals ``name`` in any letter case."""
        names = self.meta.columns.tolist()
        if name in names:
            return name
        key = str(name).strip().casefold()
        matches = [candidate for candidate in names if str(candidate).casefold() == key]
        if len(matches) > 1:
            raise InvalidParameterError(
                f"{name!r} could be any of {format_names(matches)}; give its exact case."
            )
        if not matches:
            known = (
                f"The columns are {format_names(names, 40)}" if names else "There are only spectra"
            )
            raise InvalidParameterError(f"There is no column {name!r}. {known}.")
        return matches[0]

    def target(self, name: str) -> pd.Series:
        """Return a column as floats, or as text labels if it is a class; NaN is missing.

        Text among numbers, such as ``<0.1``, is refused. So are many exact zeros that the
        spectra contradict, unless `zeros` says what they mean.
        """
        return convert_target(self._match_meta()[self.column(name)], self.X, self.zeros)

    def _match_meta(self) -> pd.DataFrame:
        """Return ``meta`` in the order of the rows of X, since users may have changed either."""
        meta = self.meta
        ids = self.X.index
        if meta.index.equals(ids):
            return meta
        if meta.columns.empty:
            return pd.DataFrame(index=ids)
        if is_positional(meta.index) and len(meta) == len(ids) and ids.dtype.kind not in "iu":
            return meta.set_axis(ids)
        expected_ids = ids.map(format_cell)
        meta_ids = meta.index.map(format_cell)
        if expected_ids.equals(meta_ids):
            return meta.set_axis(ids)

        # Replicate scans may repeat a row, which must then be identical.
        is_distinct = ~meta.assign(**{" id": meta_ids}).duplicated().to_numpy()
        meta = meta[is_distinct]
        meta_ids = meta_ids[is_distinct]
        if meta_ids.has_duplicates:
            repeated_id = meta_ids[meta_ids.duplicated()][0]
            raise InvalidDataError(
                f"meta cannot be matched to X: it has different rows for {repeated_id!r}."
            )
        missing_ids = expected_ids.difference(meta_ids, sort=False)
        if len(missing_ids):
            raise InvalidDataError(f"meta has no row for {format_names(missing_ids)}.")
        return meta.iloc[meta_ids.get_indexer(expected_ids)].set_axis(ids)


def convert_block(block: SpectraBlock, options: ReadOptions) -> Spectra:
    """Return a block as `Spectra`, without copying its values."""
    ids = pd.Index(block.ids, dtype=str)
    return Spectra(
        X=pd.DataFrame(block.values, index=ids, columns=block.columns, copy=False),
        meta=pd.DataFrame(block.meta, index=ids),
        axis_unit=block.axis_unit,
        signal=block.signal,
        notes=block.notes,
        sources=block.sources,
        zeros=options.zeros,
        has_generated_ids=block.has_generated_ids,
    )
