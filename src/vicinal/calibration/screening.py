"""Screening a new library: exclusions, then broken spectra, dependent rows and wrong values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vicinal._core.arrays import make_read_only, split_row_blocks
from vicinal._core.checks import check_spectra
from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray
from vicinal.calibration.exclusions import (
    ExclusionLike,
    RowExclusion,
    append_exclusions,
    convert_gross_errors,
    fill_excluded_values,
    mask_references,
    name_exclusions,
    resolve_exclusions,
)
from vicinal.calibration.grouping import combine_codes, detect_dependence, make_dependence_notes
from vicinal.calibration.inputs import GroupLike, convert_to_floats, get_schema, read_group_labels
from vicinal.calibration.methods import ModelOptions
from vicinal.calibration.provenance import make_provenance
from vicinal.calibration.task_choice import find_class_targets
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.io import Spectra
from vicinal.model.config import CalibrationConfig
from vicinal.model.library import Library
from vicinal.model.notes import Note
from vicinal.model.provenance import Provenance
from vicinal.model.schema import InputSchema
from vicinal.uncertainty.gross_errors import (
    check_error_count,
    find_spectrum_errors,
    find_value_errors,
)

MIN_SAMPLES = 5


@dataclass(frozen=True, eq=False)
class ScreenedLibrary:
    """A private copy of the usable rows, so that the caller's table can be freed."""

    library: Library
    schema: InputSchema
    provenance: Provenance
    notes: tuple[Note, ...]
    class_targets: frozenset[str]
    # A column, such as a date or a site, that explains the dependent rows: (library rows,).
    explaining_column: pd.Series | None
    # These have one entry for each row that was given.
    given_ids: LabelArray
    is_in_library: BoolArray
    references: pd.DataFrame  # NaN where a value is missing or excluded
    missing_counts: pd.Series  # by target, of the values that were never there


def screen_library(
    spectra: Spectra,
    target: str | Sequence[str],
    group: GroupLike | None,
    exclude: ExclusionLike | None,
    options: ModelOptions,
    config: CalibrationConfig,
) -> ScreenedLibrary:
    spectra = spectra[:]  # which matches the rows of meta to those of X
    spectra = replace(spectra, meta=spectra.meta.rename(columns=str))
    schema = get_schema(spectra)
    is_spectral = not schema.has_named_columns
    ids = spectra.X.index.to_numpy(dtype=object)
    references, exclusions = _read_references(spectra, _get_target_names(spectra, target), exclude)
    removed_counts = mask_references(references.isna(), exclusions).isna().sum()
    missing_counts = references.isna().sum() - removed_counts
    class_targets = find_class_targets(references, options)

    rows = _find_referenced_rows(references)
    values = _copy_rows(spectra.X, rows, allow_missing=not config.keep_outliers)
    if not config.keep_outliers:
        errors = find_spectrum_errors(values, is_spectral=is_spectral)
        check_error_count(errors, len(rows), "the library")
        exclusions += convert_gross_errors(errors, rows)
        references = mask_references(references, exclusions)
        values, rows = _drop_unreferenced_rows(values, rows, references)

    metadata = spectra.meta.drop(columns=references.columns)
    dependence = detect_dependence(
        pd.DataFrame(values, ids[rows], schema.columns, copy=False),
        references.iloc[rows].astype(dict.fromkeys(class_targets, "category")),
        metadata.iloc[rows],
        is_enabled=config.detect_dependence,
    )
    if not config.keep_outliers:
        for name in references.columns.difference(class_targets, sort=False):
            column = references[name].iloc[rows]
            exclusions += _screen_values(values, column, dependence.sample_codes, rows, is_spectral)
        references = mask_references(references, exclusions)
        is_kept = references.iloc[rows].notna().any(axis=1).to_numpy()
        dependence = replace(
            dependence,
            sample_codes=dependence.sample_codes[is_kept],
            block_codes=dependence.block_codes[is_kept],
        )
        values, rows = _drop_unreferenced_rows(values, rows, references)

    groups = read_group_labels(spectra, group, rows)
    codes = combine_codes(pd.DataFrame(values, ids[rows], copy=False), dependence, groups)
    is_generated_id = np.ones(len(rows), bool) if spectra.has_generated_ids else None
    library = Library(
        make_read_only(values), ids[rows], groups, *codes, is_generated_id=is_generated_id
    )
    excluded_spectra = convert_to_floats(spectra.X.iloc[[item.row for item in exclusions]])
    explaining_column = None
    if dependence.explaining_column is not None and groups is None:
        explaining_column = metadata[dependence.explaining_column].iloc[rows]
    return ScreenedLibrary(
        library=append_exclusions(library, name_exclusions(exclusions, ids), excluded_spectra),
        schema=schema,
        provenance=make_provenance(spectra.sources),
        notes=tuple(make_dependence_notes(dependence)),
        class_targets=class_targets,
        explaining_column=explaining_column,
        given_ids=ids,
        is_in_library=references.notna().any(axis=1).to_numpy(),
        references=references,
        missing_counts=missing_counts,
    )


def _get_target_names(spectra: Spectra, target: str | Sequence[str]) -> list[str]:
    names = list(target) if np.iterable(target) and not isinstance(target, str) else [target]
    looks_like_values = len(names) == len(spectra) > len(spectra.meta.columns)
    if not names or looks_like_values:
        raise InvalidParameterError(
            "target must be the name of a column of the library, or a list of names."
        )
    return list(dict.fromkeys(map(spectra.column, names)))


def _read_references(
    spectra: Spectra, names: list[str], exclude: ExclusionLike | None
) -> tuple[pd.DataFrame, list[RowExclusion]]:
    """The user's exclusions come first, so that an excluded cell need not be a number."""
    cells = spectra.meta[names]
    exclusions = resolve_exclusions(
        exclude,
        spectra.X.index.to_numpy(dtype=object),
        list(cells.columns),
        parameter="exclude",
        other_columns=spectra.meta.columns,
    )
    exclusions = fill_excluded_values(exclusions, cells)
    remaining = replace(spectra, meta=mask_references(cells, exclusions))
    references = {name: remaining.target(name).to_numpy() for name in cells.columns}
    for name, values in references.items():
        if pd.isna(values).all():
            raise InvalidDataError(f"None of the {len(values)} samples has a value for {name!r}.")
    return pd.DataFrame(references), exclusions


def _find_referenced_rows(references: pd.DataFrame) -> IntArray:
    return np.flatnonzero(references.notna().any(axis=1))


def _drop_unreferenced_rows(
    values: FloatArray, rows: IntArray, references: pd.DataFrame
) -> tuple[FloatArray, IntArray]:
    is_kept = np.isin(rows, _find_referenced_rows(references))
    if not is_kept.any():
        raise InvalidDataError("No sample has both a usable spectrum and a reference value.")
    return (values, rows) if is_kept.all() else (values[is_kept], rows[is_kept])


def _copy_rows(frame: pd.DataFrame, rows: IntArray, *, allow_missing: bool) -> FloatArray:
    """Copy a block at a time, so that there is no second copy on the way."""
    convert = convert_to_floats if allow_missing else check_spectra
    values = np.empty((len(rows), frame.shape[1]))
    for block in split_row_blocks(*values.shape):
        values[block] = convert(frame.iloc[rows[block]])
    return values


def _screen_values(
    spectra: FloatArray,
    references: pd.Series,
    sample_codes: IntArray,
    rows: IntArray,
    is_spectral: bool,
) -> list[RowExclusion]:
    """All arguments have one entry per row of ``spectra``."""
    is_measured = references.notna().to_numpy()
    if is_measured.sum() < MIN_SAMPLES or references.nunique() == 1:
        return []  # such a target is refused later
    errors = find_value_errors(
        spectra if is_measured.all() else spectra[is_measured],
        references.to_numpy(float)[is_measured],
        sample_codes[is_measured],
        is_spectral=is_spectral,
    )
    check_error_count(errors, int(is_measured.sum()), repr(references.name))
    return convert_gross_errors(errors, rows[is_measured], str(references.name))
