"""Everything that a calibration consists of."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from vicinal._core.types import FloatArray
from vicinal.exceptions import InvalidParameterError
from vicinal.model.config import CalibrationConfig
from vicinal.model.library import Library
from vicinal.model.notes import Note
from vicinal.model.protocols import Transformer
from vicinal.model.provenance import HistoryEntry, Provenance
from vicinal.model.schema import InputSchema
from vicinal.model.targets import Target
from vicinal.uncertainty.drift import DriftDetector, fit_drift_detector
from vicinal.uncertainty.outliers import OutlierDetector


@dataclass(frozen=True, eq=False)
class InstrumentTransfer:
    """A second instrument, and the step that maps its spectra to the library's."""

    schema: InputSchema
    step: Transformer
    example_spectra: FloatArray  # a few spectra on its axis, for verifying a model file


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CalibrationState:
    """The frozen state behind a `Calibration`."""

    config: CalibrationConfig
    provenance: Provenance
    schema: InputSchema
    library: Library | None  # None in a compact model
    outlier_detector: OutlierDetector
    targets: frozendict[str, Target]
    transfer: InstrumentTransfer | None = None
    notes: tuple[Note, ...] = ()  # findings about the library, such as dependent rows
    drift_detector: DriftDetector | None = None  # None in files that predate the field

    @property
    def query_schema(self) -> InputSchema:
        """The schema of the spectra that are predicted."""
        return self.schema if self.transfer is None else self.transfer.schema

    def require_library(self, operation: str) -> Library:
        """Return the library, or raise an error that names the ``operation`` that needs it."""
        if self.library is None:
            raise InvalidParameterError(
                f"{operation} needs the library, but this is a compact calibration, which does "
                "not contain it. Use the full model file."
            )
        return self.library

    def get_library_frame(self, operation: str) -> pd.DataFrame:
        """Return the library's spectra, ids by columns, without a copy."""
        library = self.require_library(operation)
        ids = pd.Index(library.ids, name="id")
        return pd.DataFrame(library.spectra, ids, self.schema.columns, copy=False)

    def get_drift_detector(self) -> DriftDetector:
        """Return the stored drift detector, or else one that is fitted on first use."""
        return self.drift_detector or self._library_drift_detector

    @cached_property
    def _library_drift_detector(self) -> DriftDetector:
        library = self.require_library("Testing for drift")
        is_spectral = not self.schema.has_named_columns
        return fit_drift_detector(library.spectra, library.sample_codes, is_spectral=is_spectral)

    def derive(self, entry: HistoryEntry, **changes: Any) -> Self:
        """Return a copy with the given fields changed, and ``entry`` appended to the history."""
        provenance = replace(self.provenance, history=(*self.provenance.history, entry))
        return replace(self, provenance=provenance, **changes)
