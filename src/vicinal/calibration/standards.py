"""What a transfer and a correction share: judging standards, and adapting the detectors to them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from vicinal._core.arrays import count_distinct
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.exceptions import InvalidDataError
from vicinal.linear.outliers import estimate_upper_quantile
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.model.provenance import ErrorChange
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget, Target
from vicinal.uncertainty.class_distance import FALSE_ALARM_RATE
from vicinal.uncertainty.outliers import OutlierDetector, compute_limits

_MAD_TO_SD = 1.4826
# In SDs. No error of prediction or of the reference method is this large.
_MIN_OUTLIER_Z_SCORE = 6.0
_MAX_REJECTED_FRACTION = 0.2
# The margins of a library this much larger apply to standards: those of a small library allow for
# its poorly estimated components, which the standards do not affect.
_LIMIT_SAMPLE_FACTOR = 4
# Standards are unrelated to their predictions if the error exceeds both of these multiples: of the
# library's error, and of the standards' own SD.
_MIN_UNRELATED_ERROR_RATIO = 3.0
_MIN_UNRELATED_SD_RATIO = 0.8
# A smaller increase of a cross-validated error is within its noise.
_MIN_REPORTED_ERROR_RATIO = 1.25


def estimate_robust_sd(residuals: FloatArray) -> float:
    return float(_MAD_TO_SD * np.median(np.abs(residuals - np.median(residuals))))


def find_outlying_residuals(residuals: FloatArray, min_sd: FloatArray | float) -> BoolArray:
    """Return a mask of the residuals that are far from the median of all."""
    sds = np.maximum(estimate_robust_sd(residuals), min_sd)
    return np.abs(residuals - np.median(residuals)) > _MIN_OUTLIER_Z_SCORE * sds


def check_rejected_count(rejected_ids: Iterable[str], sample_count: int) -> None:
    ids = sorted(set(rejected_ids))
    if len(ids) > max(1, _MAX_REJECTED_FRACTION * sample_count):
        raise InvalidDataError(
            f"{len(ids)} of the {sample_count} standards, such as {ids[0]!r}, disagree strongly "
            "with the others. Check that ids, values and spectra belong together, or use them all "
            "with --keep-outliers (keep_outliers=True in Python)."
        )


def check_agreement(target: Target, action: str, *, keep_outliers: bool) -> None:
    """Refuse standards that, as a whole, the adjusted model predicts no better than their mean."""
    table = None if target.standards is None else target.standards.table
    if keep_outliers or table is None:
        return
    error = np.sqrt(np.mean((table["after"] - table["measured"]) ** 2))
    library_error = target.correction.slope * target.library_figures["rmsep"]
    if error > max(
        _MIN_UNRELATED_ERROR_RATIO * library_error,
        _MIN_UNRELATED_SD_RATIO * np.std(table["measured"]),
    ):
        raise InvalidDataError(
            f"After the {action}, the error of {target.name!r} on the standards would be "
            f"{error:.3g}, against {library_error:.3g} in the library, and about as large as their "
            "whole variation. Check that their ids, values and spectra belong together, or "
            "proceed with --keep-outliers (keep_outliers=True in Python)."
        )


def find_error_increase(
    change: ErrorChange, error_name: str, action: str, subject: str
) -> list[Note]:
    """Return a note if an action made the error clearly larger."""
    if not change.after > _MIN_REPORTED_ERROR_RATIO * change.before:
        return []
    note = make_note(
        NoteCode.ERROR_INCREASED,
        target=change.target,
        action=action,
        subject=subject,
        error_name=error_name,
        before=change.before,
        after=change.after,
    )
    return [note]


def adapt_detectors(
    state: CalibrationState,
    spectra: FloatArray,
    sample_codes: IntArray,
    query_offset: FloatArray | None = None,
) -> CalibrationState:
    """Return the state with limits and a drift test under which the standards are ordinary.

    ``spectra`` are the standards as the detectors will see them: mapped or offset by parameters
    that were estimated without them.
    """

    def adapt(detector: OutlierDetector) -> OutlierDetector:
        measures = replace(detector, query_offset=None).measure(spectra).measures
        limits = compute_limits(measures, _LIMIT_SAMPLE_FACTOR * count_distinct(sample_codes))
        return replace(detector, minimum_limits=limits, query_offset=query_offset)

    targets = {}
    for name, target in state.targets.items():
        if target.outlier_detector is not None:
            target = replace(target, outlier_detector=adapt(target.outlier_detector))
        if isinstance(target, ClassificationTarget):
            target = _adapt_class_distance_limit(target, spectra)
        targets[name] = target
    return replace(
        state,
        outlier_detector=adapt(state.outlier_detector),
        drift_detector=state.get_drift_detector().recenter(spectra, sample_codes),
        targets=frozendict(targets),
    )


def _adapt_class_distance_limit(
    target: ClassificationTarget, spectra: FloatArray
) -> ClassificationTarget:
    if target.class_distances is None:
        return target
    probabilities, _ = target.model.predict_probabilities(spectra, target.classes)
    ratios = target.class_distances.compute_ratios(spectra, probabilities.argmax(axis=1))
    ratios = ratios[np.isfinite(ratios)]
    limit = estimate_upper_quantile(ratios, FALSE_ALARM_RATE) if len(ratios) > 1 else 1.0
    return replace(target, class_distance_limit=max(1.0, float(limit)))
