"""The calibrations that a server keeps loaded."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vicinal._core.types import FilePath
from vicinal.calibration import Calibration, load
from vicinal.calibration.provenance import hash_files
from vicinal.exceptions import InvalidParameterError, InvalidSpectrumError
from vicinal.model.inference import predict_standardized
from vicinal.service.schemas import ModelDescription


@dataclass(frozen=True)
class ServedModel:
    calibration: Calibration
    description: ModelDescription


def load_models(paths: Iterable[FilePath]) -> frozendict[str, ServedModel]:
    """Load each model file under its stem."""
    models: dict[str, ServedModel] = {}
    for path in map(Path, paths):
        if path.stem in models:
            raise InvalidParameterError(
                f"Two model files are named {path.stem!r}, and would share a URL. Rename one."
            )
        models[path.stem] = _load_model(path)
    return frozendict(models)


def _load_model(path: Path) -> ServedModel:
    calibration = load(path)
    schema = calibration.state.query_schema
    _warm_up(calibration)
    description = ModelDescription(
        name=path.stem,
        sha256=hash_files([path])[0].sha256,
        targets=list(calibration.targets),
        columns=calibration.columns,
        wavelengths=schema.columns.tolist(),
        axis_unit=schema.axis_unit,
        signal=schema.signal,
    )
    return ServedModel(calibration, description)


def _warm_up(calibration: Calibration) -> None:
    """Import the modules and compile the kernels that the first request would wait for."""
    state = calibration.state
    calibration.predict(np.empty((0, len(state.query_schema.columns))))
    # A step may refuse the library's mean spectrum, which is flat if the library was centred.
    with suppress(InvalidSpectrumError):
        predict_standardized(state, state.outlier_detector.components.mean[None])
