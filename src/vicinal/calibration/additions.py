"""Adding samples to a library edit: skipping what it holds, and screening the rest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vicinal._core.types import BoolArray, IntArray, LabelArray
from vicinal.calibration.exclusions import (
    RowExclusion,
    convert_gross_errors,
    convert_reference,
    mask_references,
    name_exclusions,
)
from vicinal.calibration.library_edit import LibraryEdit
from vicinal.calibration.references import ReferencedBatch, screen_spectra
from vicinal.calibration.results import UPPER, VALUE
from vicinal.calibration.revisions import revise_values
from vicinal.exceptions import InvalidDataError
from vicinal.model.library import Library
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget
from vicinal.scoring import replicate_groups
from vicinal.uncertainty.gross_errors import check_error_count, find_value_errors

# Most new values this many half widths from their predictions are not on the library's scale.
_MAX_TYPICAL_ERROR_RATIO = 3.0
_MIN_ROWS_FOR_SCALE_CHECK = 3


def add_samples(edit: LibraryEdit, batch: ReferencedBatch, *, keep_outliers: bool) -> None:
    """Skip what the library holds, screen the rest, and apply it as revisions and new rows."""
    state = edit.state
    source_ids = batch.result.ids.to_numpy(dtype=object)
    usable_batch = batch
    batch, exclusions = screen_spectra(state, batch, "the new samples", keep_outliers=keep_outliers)
    edit.counts["without_value"] = len(source_ids) - len(batch.rows) - len(exclusions)

    references = _convert_to_library_scale(state, batch.references)
    old_codes, excluded_codes, new_codes = _find_identical_spectra(edit.library, batch)
    is_known = _find_known_values(edit, batch, references, old_codes, new_codes)
    is_excluded = np.zeros(references.shape, bool)
    if not keep_outliers:
        is_excluded = _find_excluded_values(edit.library, batch, excluded_codes, new_codes)
    references = references.mask(is_known | is_excluded)
    is_skipped = references.isna().all(axis=1).to_numpy()
    edit.counts["already_in_library"] = int((is_skipped & is_known.any(axis=1)).sum())
    edit.counts["already_excluded"] = int(is_skipped.sum()) - edit.counts["already_in_library"]

    if not keep_outliers:
        value_errors = _screen_values(edit, batch, references)
        references = mask_references(references, value_errors)
        exclusions += [item._replace(row=int(batch.rows[item.row])) for item in value_errors]
    _record_batch_exclusions(edit, usable_batch, exclusions)

    is_same_row = revise_values(edit, batch, references, old_codes, new_codes)
    is_added = references.notna().any(axis=1).to_numpy() & ~is_same_row
    edit.batch = batch.select(is_added)
    edit.references = pd.concat([edit.references, references[is_added]], ignore_index=True)


def _convert_to_library_scale(state: CalibrationState, references: pd.DataFrame) -> pd.DataFrame:
    """Undo any correction, since the model is fitted on uncorrected values."""
    converted = references.reset_index(drop=True)
    for name, values in converted.items():
        target = state.targets[str(name)]
        if isinstance(target, RegressionTarget):
            converted[name] = (values - target.correction.intercept) / target.correction.slope
        elif values.dtype.kind != "f":
            converted[name] = values.astype(object)
    return converted


def _find_identical_spectra(library: Library, batch: ReferencedBatch) -> list[IntArray]:
    """Return codes for the library's, the excluded and the new spectra. Equal ones share a code."""
    excluded_spectra = library.spectra[:0]
    if library.excluded_spectra is not None:
        excluded_spectra = library.excluded_spectra
    parts = [library.spectra, excluded_spectra, batch.spectra.to_numpy()]
    # Single precision hides the last digits, which writing and reading a text file can change.
    with np.errstate(over="ignore", invalid="ignore"):
        stacked = np.nan_to_num(np.concatenate(parts, dtype=np.float32), copy=False)
    return np.split(replicate_groups(stacked), np.cumsum([len(part) for part in parts[:2]]))


def _pair(codes: LabelArray, values: pd.Series | LabelArray) -> pd.MultiIndex:
    values = np.asarray(values)
    return pd.MultiIndex.from_arrays(
        [codes, values.astype(np.float32) if values.dtype.kind == "f" else values]
    )


def _find_known_values(
    edit: LibraryEdit,
    batch: ReferencedBatch,
    references: pd.DataFrame,
    old_codes: IntArray,
    new_codes: IntArray,
) -> BoolArray:
    """Mark the cells whose spectrum is in the library with the same value, corrected or not."""
    columns = []
    for name, values in references.items():
        known_pairs = _pair(old_codes, edit.references[name])
        is_known = _pair(new_codes, values).isin(known_pairs)
        is_known |= _pair(new_codes, batch.references[name]).isin(known_pairs)
        columns.append(is_known & values.notna().to_numpy())
    return np.column_stack(columns)


def _find_excluded_values(
    library: Library, batch: ReferencedBatch, excluded_codes: IntArray, new_codes: IntArray
) -> BoolArray:
    """Mark the cells that an earlier fit or update left out, so that they do not return."""
    excluded = {
        (code, exclusion.target, exclusion.value)
        for code, exclusion in zip(excluded_codes.tolist(), library.exclusions, strict=True)
    }
    is_excluded = np.zeros(batch.references.shape, bool)
    for row in np.flatnonzero(np.isin(new_codes, excluded_codes)):
        code = int(new_codes[row])
        for column, (name, value) in enumerate(batch.references.iloc[row].items()):
            keys = [(code, None, None), (code, name, convert_reference(value))]
            is_excluded[row, column] = not excluded.isdisjoint(keys)
    return is_excluded


def _screen_values(
    edit: LibraryEdit, batch: ReferencedBatch, references: pd.DataFrame
) -> list[RowExclusion]:
    """Return the gross errors among the new values. Their rows index ``references``."""
    library = edit.library
    exclusions = []
    for name, values in references.items():
        target = edit.state.targets[str(name)]
        rows = np.flatnonzero(values.notna())
        if not isinstance(target, RegressionTarget) or len(rows) == 0:
            continue
        _check_scale(target, batch, rows)
        old_rows = np.flatnonzero(edit.references[name].notna())
        # Together with the library, so that samples of a new material can confirm each other.
        all_errors = find_value_errors(
            np.vstack([library.spectra[old_rows], batch.spectra.to_numpy()[rows]]),
            np.r_[edit.references[name].to_numpy()[old_rows], values.to_numpy()[rows]],
            np.r_[library.sample_codes[old_rows], -1 - batch.sample_codes[rows]],
            is_spectral=not edit.state.schema.has_named_columns,
        )
        given_values = batch.references[name].to_numpy()[rows]
        errors = [
            replace(
                error,
                row=error.row - len(old_rows),
                value=float(given_values[error.row - len(old_rows)]),
            )
            for error in all_errors
            if error.row >= len(old_rows)
        ]
        check_error_count(errors, len(rows), f"the new values of {name!r}")
        exclusions += convert_gross_errors(errors, rows, target.name)
    return exclusions


def _check_scale(target: RegressionTarget, batch: ReferencedBatch, rows: IntArray) -> None:
    """Refuse values that contradict the library although their spectra are like its own."""
    rows = rows[batch.result.spectrum_flags[batch.rows[rows]] == 0]
    if len(rows) < _MIN_ROWS_FOR_SCALE_CHECK:
        return
    measured = batch.references[target.name].to_numpy()[rows]
    outputs = batch.get_outputs(target.name)[rows]
    predicted = outputs[:, VALUE]
    half_widths = np.maximum(outputs[:, UPPER] - predicted, 1e-6 * np.ptp(target.trusted_range))
    if np.median(np.abs(measured - predicted) / half_widths) > _MAX_TYPICAL_ERROR_RATIO:
        raise InvalidDataError(
            f"The new values of {target.name!r} contradict the library: their median is "
            f"{np.median(measured):.3g}, where their spectra give {np.median(predicted):.3g}, and "
            "most are far outside their prediction intervals. They may be in other units, or from "
            "another reference method. Convert them, use a correction, or add them as they are "
            "with --keep-outliers (keep_outliers=True in Python)."
        )


def _record_batch_exclusions(
    edit: LibraryEdit, batch: ReferencedBatch, exclusions: list[RowExclusion]
) -> None:
    """The rows of ``exclusions`` index the given table. An unusable spectrum is stored as NaN."""
    known = {
        (exclusion.id, exclusion.target, exclusion.value) for exclusion in edit.library.exclusions
    }
    spectra = batch.spectra.to_numpy()
    indices = dict(zip(batch.rows.tolist(), range(len(batch.rows)), strict=True))
    ids = batch.result.ids.to_numpy(dtype=object)
    for item, exclusion in zip(exclusions, name_exclusions(exclusions, ids), strict=True):
        if (exclusion.id, exclusion.target, exclusion.value) in known:
            continue
        edit.exclusions.append(exclusion)
        is_usable = item.row in indices
        edit.excluded_spectra.append(
            spectra[indices[item.row]] if is_usable else np.full(spectra.shape[1], np.nan)
        )
