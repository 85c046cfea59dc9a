"""Finding broken spectra, and spectra in other units.

Each test compares one summary of a spectrum with the median and quartiles of the library, so
errors cannot mask each other. A smooth spectrum of a rare material passes all of them.
"""

from typing import NamedTuple

import numpy as np

from vicinal._core.arrays import find_flat_rows, split_row_blocks, subsample_indices
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.uncertainty.gross_errors.records import GrossError, GrossErrorKind

_MIN_REFERENCE_ROWS = 5
_MIN_COLUMN_COUNT = 20
_MAX_TEMPLATE_ROWS = 500
_MAD_TO_SD = 1.4826
# A summary is abnormal if it exceeds both its ratio to the median and this many robust SDs.
_MIN_Z_SCORE = 6.0
_MIN_SCALE_RATIO = 6.0
_MIN_ROUGHNESS_RATIO = 8.0
# White noise of 8 % of a spectrum's SD. A noisier instrument below that is still usable.
_MIN_ROUGHNESS = 0.2
_SEGMENT_COUNT = 20
_MIN_CLIPPED_SHARE = 0.12
# The correlation with the median spectrum: of most of the library, and of an inversion.
_MIN_TYPICAL_CORRELATION = 0.5
_MAX_INVERTED_CORRELATION = -0.3
# Reversed again, a spectrum correlates about as this quantile does, and clearly better than before.
_MIN_REVERSED_QUANTILE = 0.25
_REVERSED_MARGIN = 0.2


class _Summaries(NamedTuple):
    log_amplitude: FloatArray
    log_magnitude: FloatArray
    log_roughness: FloatArray  # of the second difference, relative to the amplitude
    constant_share: FloatArray  # of the segments of the axis
    correlation: FloatArray  # with the median spectrum
    slope_correlation: FloatArray  # the same for first differences
    reversed_correlation: FloatArray  # the same, with the wavelengths in reverse order


def find_spectrum_errors(
    X: FloatArray, *, is_spectral: bool, reference: FloatArray | None = None
) -> list[GrossError]:
    """Return the rows of X that are unusable, or abnormal relative to ``reference``.

    X may hold NaN and infinity. Without ``reference``, the rows are compared with each other.
    Named predictors (``is_spectral=False``) are only required to be finite.
    """
    kinds: dict[int, GrossErrorKind] = {}

    def record(rows: IntArray, kind: GrossErrorKind) -> None:
        for row in rows.tolist():
            kinds.setdefault(row, kind)

    is_finite = np.isfinite(X.min(axis=1)) & np.isfinite(X.max(axis=1))
    record(np.flatnonzero(~is_finite), GrossErrorKind.NON_FINITE_SPECTRUM)
    is_usable = is_finite
    if is_spectral and X.shape[1] > 2:
        with np.errstate(invalid="ignore", over="ignore"):
            is_usable = is_finite & ~find_flat_rows(X)
        record(np.flatnonzero(~is_usable), GrossErrorKind.FLAT_SPECTRUM)

    usable_rows = np.flatnonzero(is_usable)
    if reference is None:
        reference = X[usable_rows[subsample_indices(len(usable_rows), _MAX_TEMPLATE_ROWS)]]
    else:
        reference = reference[subsample_indices(len(reference), _MAX_TEMPLATE_ROWS)]
        reference = reference[~find_flat_rows(reference)]
    if is_spectral and X.shape[1] >= _MIN_COLUMN_COUNT and len(reference) >= _MIN_REFERENCE_ROWS:
        template = np.median(_standardize(reference)[0], axis=0)
        typical = _summarize(reference, template)
        for block in split_row_blocks(len(usable_rows), X.shape[1]):
            rows = usable_rows[block]
            for kind, is_abnormal in _compare(_summarize(X[rows], template), typical).items():
                record(rows[is_abnormal], kind)
    return [GrossError(row, kind) for row, kind in sorted(kinds.items())]


def _standardize(X: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return centred rows of unit length, and the logarithms of their amplitude and magnitude."""
    magnitudes = np.abs(X).max(axis=1, keepdims=True)
    shapes = X / magnitudes  # first, so that squares cannot overflow
    shapes -= shapes.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(shapes, axis=1, keepdims=True)
    shapes /= lengths
    return shapes, np.log(magnitudes * lengths)[:, 0], np.log(magnitudes)[:, 0]


def _summarize(X: FloatArray, template: FloatArray) -> _Summaries:
    shapes, log_amplitude, log_magnitude = _standardize(X)
    roughness = np.linalg.norm(np.diff(shapes, 2, axis=1), axis=1)
    # Differences over several columns, so that noise does not dominate the correlation.
    lag = max(1, X.shape[1] // 100)
    coarse_slopes = np.diff(shapes[:, ::lag], axis=1)
    segments = np.array_split(X, min(_SEGMENT_COUNT, X.shape[1] // 4), axis=1)
    return _Summaries(
        log_amplitude,
        log_magnitude,
        np.log(roughness + 1e-6),
        np.mean([np.ptp(segment, axis=1) == 0 for segment in segments], axis=0),
        _correlate(shapes, template),
        _correlate(coarse_slopes, np.diff(template[::lag])),
        _correlate(coarse_slopes, np.diff(template[::-lag])),
    )


def _correlate(rows: FloatArray, template: FloatArray) -> FloatArray:
    lengths = np.linalg.norm(rows, axis=1) * np.linalg.norm(template)
    return rows @ template / np.where(lengths > 0, lengths, np.inf)


def _compare(actual: _Summaries, typical: _Summaries) -> dict[GrossErrorKind, BoolArray]:
    amplitude_excess = _compute_excess(
        actual.log_amplitude, typical.log_amplitude, _MIN_SCALE_RATIO
    )
    magnitude_excess = _compute_excess(
        actual.log_magnitude, typical.log_magnitude, _MIN_SCALE_RATIO
    )
    roughness_excess = _compute_excess(
        actual.log_roughness, typical.log_roughness, _MIN_ROUGHNESS_RATIO
    )
    is_noisy = (roughness_excess > 1) & (actual.log_roughness > np.log(_MIN_ROUGHNESS))
    is_inverted = is_reversed = np.zeros(len(actual.correlation), bool)
    if np.quantile(typical.slope_correlation, 0.4) > _MIN_TYPICAL_CORRELATION:
        is_inverted = actual.slope_correlation < _MAX_INVERTED_CORRELATION
        is_inverted &= actual.correlation < 0
        min_correlation = np.quantile(typical.slope_correlation, _MIN_REVERSED_QUANTILE)
        is_reversed = actual.reversed_correlation > np.maximum(
            min_correlation - _REVERSED_MARGIN, actual.slope_correlation + _REVERSED_MARGIN
        )
    clipped_limit = _MIN_CLIPPED_SHARE + 2 * np.quantile(typical.constant_share, 0.75)
    return {
        GrossErrorKind.REVERSED_SPECTRUM: is_reversed,
        GrossErrorKind.INVERTED_SPECTRUM: is_inverted,
        GrossErrorKind.CLIPPED_SPECTRUM: actual.constant_share > clipped_limit,
        GrossErrorKind.NOISY_SPECTRUM: is_noisy,
        GrossErrorKind.SCALED_SPECTRUM: (np.abs(amplitude_excess) > 1) | (magnitude_excess > 1),
    }


def _compute_excess(logs: FloatArray, typical_logs: FloatArray, min_ratio: float) -> FloatArray:
    """Return the signed deviation from the median, as a multiple of the limit."""
    median = np.median(typical_logs)
    robust_sd = _MAD_TO_SD * np.median(np.abs(typical_logs - median))
    return (logs - median) / max(np.log(min_ratio), _MIN_Z_SCORE * robust_sd)
