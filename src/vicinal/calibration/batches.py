"""A batch of new spectra as a whole: its replicate scans, and its drift from the library."""

import numpy as np
import pandas as pd

from vicinal._core.types import IntArray
from vicinal.calibration.prediction import Queries
from vicinal.model.state import CalibrationState
from vicinal.uncertainty.drift import DriftResult
lazy from vicinal.validation.dependence import find_dependent_rows

_MAX_DRIFT_ROWS = 2_000


def find_sample_codes(spectra: pd.DataFrame, references: pd.DataFrame | None = None) -> IntArray:
    """Return a code per row that the scans of one sample share, whatever their ids."""
    if len(spectra) < 2:
        return np.arange(len(spectra))
    if references is not None:
        references = references.reset_index(drop=True)
    return find_dependent_rows(spectra, references).sample_codes


def sample_for_drift(state: CalibrationState, queries: Queries) -> pd.DataFrame:
    """Return a bounded subsample of the usable spectra. Row numbers are replaced by NaN ids."""
    ids = queries.ids[queries.is_usable]
    if queries.has_generated_ids:
        ids = pd.Index(np.full(len(ids), np.nan))
    frame = pd.DataFrame(queries.values, ids.to_flat_index(), state.schema.columns, copy=False)
    return limit_drift_sample(frame)


def limit_drift_sample(spectra: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows with the lowest hashes, which do not depend on how a batch is split."""
    if len(spectra) <= _MAX_DRIFT_ROWS:
        return spectra
    hashes = pd.util.hash_array(spectra.to_numpy()[:, ::7].sum(axis=1))
    return spectra.iloc[np.sort(np.argsort(hashes, kind="stable")[:_MAX_DRIFT_ROWS])]


def detect_batch_drift(
    state: CalibrationState, spectra: pd.DataFrame, sample_codes: IntArray | None = None
) -> DriftResult:
    """Test usable spectra that are on the library's axis and instrument."""
    if sample_codes is None:
        sample_codes = find_sample_codes(spectra)
    values = spectra.to_numpy(float)
    offset = state.outlier_detector.query_offset
    if offset is not None and len(values):
        values = values - offset
    return state.get_drift_detector().test(values, sample_codes)
