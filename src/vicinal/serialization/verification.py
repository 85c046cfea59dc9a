"""A few predictions that are saved with a model, and computed again when it is loaded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import FloatArray
from vicinal.exceptions import InvalidSpectrumError, ModelVerificationError
from vicinal.model.compact import synthesize_spectra
from vicinal.model.evidence import TargetSummary
from vicinal.model.inference import ClassPredictions, predict_arrays
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget, Target

_SPECTRUM_COUNT = 3
_CANDIDATE_COUNT = 10
_MEAN_WEIGHT = 0.1
# Of the target's SD plus the interval's width. It allows for another processor's rounding.
_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Verification:
    """Spectra with, per target, their value and interval or their class probabilities.

    A spectrum that the model cannot predict has 0 in every column.
    """

    spectra: FloatArray
    predictions: dict[str, FloatArray]


def compute_verification(state: CalibrationState) -> Verification:
    spectra = select_predictable_spectra(state, _make_candidate_spectra(state))[:_SPECTRUM_COUNT]
    return Verification(spectra, _predict(state, spectra) if len(spectra) else {})


def select_predictable_spectra(state: CalibrationState, spectra: FloatArray) -> FloatArray:
    """Drop the synthetic spectra that a step refuses, such as one that is flat in its range."""
    if _can_predict(state, spectra):
        return spectra
    return spectra[[_can_predict(state, spectrum[None]) for spectrum in spectra]]


def _make_candidate_spectra(state: CalibrationState) -> FloatArray:
    """Return spectra for ``state.query_schema`` that are near the library's, but not among them."""
    if state.library is None:
        return synthesize_spectra(state)
    spectra = state.library.spectra if state.transfer is None else state.transfer.example_spectra
    spectra = spectra[subsample_indices(len(spectra), _CANDIDATE_COUNT)]
    return (1 - _MEAN_WEIGHT) * spectra + _MEAN_WEIGHT * spectra.mean(axis=0)


def verify_state(
    state: CalibrationState, verification: Verification, path: Path, written_by: str
) -> None:
    """Raise `ModelVerificationError` unless ``state`` reproduces the saved predictions."""
    is_predicted = np.zeros(len(verification.spectra), bool)
    for expected in verification.predictions.values():
        is_predicted |= expected.any(axis=1)
    if not is_predicted.any():
        return
    for name, actual in _predict(state, verification.spectra[is_predicted]).items():
        saved = verification.predictions.get(name)
        if saved is None or not _is_close(state.targets[name], actual, saved[is_predicted]):
            raise ModelVerificationError(
                f"{path} no longer gives the predictions of {name!r} that it gave when it was "
                f"saved (by vicinal {written_by}), so it was edited or this installation "
                "computes differently. Fit the calibration again."
            )


def _can_predict(state: CalibrationState, spectra: FloatArray) -> bool:
    try:
        predict_arrays(state, spectra)
    except InvalidSpectrumError:
        return False
    return True


def _predict(state: CalibrationState, spectra: FloatArray) -> dict[str, FloatArray]:
    matrices = {}
    for name, result in predict_arrays(state, spectra).targets.items():
        if isinstance(result, ClassPredictions):
            matrices[name] = result.probabilities
        else:
            matrices[name] = np.column_stack([result.values, result.lower, result.upper])
    return {name: np.nan_to_num(matrix) for name, matrix in matrices.items()}


def _is_close(target: Target, actual: FloatArray, expected: FloatArray) -> bool:
    if actual.shape != expected.shape:
        return False
    scale: FloatArray | float = 1.0
    if not isinstance(target, ClassificationTarget):
        scale = get_value_sd(target) + np.ptp(actual, axis=1, keepdims=True)
    return bool((np.abs(actual - expected) <= _TOLERANCE * scale).all())


def get_value_sd(target: Target) -> float:
    """Return the SD of the reference values of a numeric target."""
    if isinstance(target.evidence, TargetSummary):
        return target.evidence.value_sd or 0.0
    return float(np.std(target.evidence.values))
