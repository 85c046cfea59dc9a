"""New samples with reference values, as validation, an update and a correction receive them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.calibration.batches import find_sample_codes
from vicinal.calibration.exclusions import RowExclusion, convert_gross_errors
from vicinal.calibration.inputs import SpectraLike, convert_to_referenced_spectra, read_references
from vicinal.calibration.prediction import (
    align_spectra,
    get_predicted_spectra,
    predict_queries,
    prepare_queries,
)
from vicinal.calibration.results import PredictionResult
from vicinal.exceptions import InvalidDataError
from vicinal.io import Spectra
from vicinal.model.evidence import TargetSamples
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget
from vicinal.uncertainty.gross_errors import (
    GrossError,
    GrossErrorKind,
    check_error_count,
    find_spectrum_errors,
)


@dataclass(frozen=True, eq=False)
class ReferencedBatch:
    """The usable rows of a batch, with the current calibration's predictions."""

    source: Spectra  # every row that was given
    result: PredictionResult  # for the same rows
    rows: IntArray  # the indices of the usable ones, to which the remaining fields refer
    spectra: pd.DataFrame  # on the library's axis and instrument
    references: pd.DataFrame  # of the targets that have any value
    sample_codes: IntArray

    def select(self, is_kept: BoolArray) -> Self:
        return replace(
            self,
            rows=self.rows[is_kept],
            spectra=self.spectra[is_kept],
            references=self.references[is_kept],
            sample_codes=self.sample_codes[is_kept],
        )

    def get_outputs(self, target: str) -> FloatArray:
        return self.result.outputs[target][self.rows]


def predict_referenced_batch(
    state: CalibrationState, samples: SpectraLike, *, resample: bool
) -> ReferencedBatch:
    source = convert_to_referenced_spectra(state.query_schema, samples)
    all_references = read_references(state, source)
    queries = prepare_queries(state, source, resample=resample, invalid="empty")
    result = predict_queries(state, queries, "empty")
    rows = np.flatnonzero(result.is_usable)
    spectra = get_predicted_spectra(state, queries, result)
    columns = {name: values.to_numpy()[rows] for name, values in all_references.items()}
    references = pd.DataFrame(columns).dropna(axis=1, how="all")
    if references.columns.empty:
        align_spectra(state, source, resample=resample)  # names the first unusable spectrum
        raise InvalidDataError("No sample has both a usable spectrum and a reference value.")
    coded_spectra = spectra.reset_index(drop=True) if source.has_generated_ids else spectra
    sample_codes = find_sample_codes(coded_spectra, references)
    return ReferencedBatch(source, result, rows, spectra, references, sample_codes)


def screen_spectra(
    state: CalibrationState, batch: ReferencedBatch, subject: str, *, keep_outliers: bool
) -> tuple[ReferencedBatch, list[RowExclusion]]:
    """Return the rows with a value and a sound spectrum, and the exclusions of the others.

    The exclusions refer to the rows of ``batch.source``.
    """
    has_value = pd.DataFrame(read_references(state, batch.source)).notna().any(axis=1).to_numpy()
    unusable_rows = np.flatnonzero(has_value & ~batch.result.is_usable)
    unusable_errors = [
        GrossError(index, _diagnose_unusable(batch.source.X.iloc[row]))
        for index, row in enumerate(unusable_rows)
    ]
    batch = batch.select(has_value[batch.rows])
    errors = []
    if not keep_outliers:
        errors = find_spectrum_errors(
            batch.spectra.to_numpy(),
            is_spectral=not state.schema.has_named_columns,
            reference=None if state.library is None else state.library.spectra,
        )
        check_error_count([*errors, *unusable_errors], int(has_value.sum()), subject)
    exclusions = convert_gross_errors(unusable_errors, unusable_rows)
    exclusions += convert_gross_errors(errors, batch.rows)
    is_sound = ~np.isin(np.arange(len(batch.rows)), [error.row for error in errors])
    return batch.select(is_sound), exclusions


def _diagnose_unusable(spectrum: pd.Series) -> GrossErrorKind:
    values = pd.to_numeric(spectrum, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        return GrossErrorKind.NON_FINITE_SPECTRUM
    # What remains is flat, at least in the range of a step, or of an absurd magnitude.
    has_constant_run = (values[1:] == values[:-1]).any()
    return GrossErrorKind.FLAT_SPECTRUM if has_constant_run else GrossErrorKind.SCALED_SPECTRUM


def convert_to_error_sds(target: RegressionTarget, half_widths: FloatArray) -> FloatArray:
    """Return the SDs of normal errors that have these prediction intervals."""
    return half_widths / ndtri((1 + target.level) / 2)


def get_ordinary_values(target: RegressionTarget) -> FloatArray:
    """Return values that span the target's ordinary range."""
    if isinstance(target.evidence, TargetSamples):
        return target.evidence.values
    return target.intervals.references.values
