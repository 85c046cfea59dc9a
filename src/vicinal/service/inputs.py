"""Converting a request's JSON document or uploaded files to spectra."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from fastapi import UploadFile

from vicinal.calibration import Calibration
from vicinal.exceptions import InvalidDataError
from vicinal.io import MemorySource, Spectra, read_spectra
from vicinal.service.schemas import PredictionRequest


def convert_to_frame(request: PredictionRequest) -> pd.DataFrame:
    """Return the spectra by id. Without wavelengths, the columns are positions."""
    row_count = len(request.spectra)
    ids = range(1, row_count + 1) if request.ids is None else request.ids
    if len(ids) != row_count:
        raise InvalidDataError(f"There are {row_count} spectra, but {len(ids)} ids.")
    column_count = len(request.spectra[0] if request.wavelengths is None else request.wavelengths)
    for sample_id, spectrum in zip(ids, request.spectra, strict=True):
        if len(spectrum) != column_count or not spectrum:
            raise InvalidDataError(
                f"The spectrum of sample {str(sample_id)!r} has {len(spectrum)} values, but "
                f"{column_count or 'one or more'} are expected."
            )
    index = pd.Index([str(sample_id) for sample_id in ids], name="id")
    columns = None if request.wavelengths is None else pd.Index(request.wavelengths)
    return pd.DataFrame(np.array(request.spectra, dtype=float), index, columns, copy=False)


def read_uploads(
    uploads: Sequence[UploadFile], calibration: Calibration, resample: bool
) -> Spectra:
    """Read the files from memory. A file name only selects the format and names a single scan."""
    schema = calibration.state.query_schema
    return read_spectra(
        [MemorySource(upload.filename or "upload", upload.file.read()) for upload in uploads],
        invalid="keep",
        target_axis=schema.wavelengths,
        columns=schema.columns.tolist() if schema.has_named_columns else None,
        resample=resample,
    )
