"""Finding wrong reference values.

A value is an error only if it is far from its out-of-fold prediction and a known kind of mistake
explains it. A sample that is merely hard to predict stays, so the reported error includes it.
"""

import re

import numpy as np
import pandas as pd

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.local import LocalPLSRegressor
from vicinal.uncertainty.gross_errors.records import MAX_ERROR_SHARE, GrossError, GrossErrorKind
from vicinal.validation.embedding import Embedding, average_by_code, find_other_neighbors

_MAD_TO_SD = 1.4826
_MISSING_VALUE_CODE = re.compile(r"-?(9{2,}(\.9+)?|8{3,}|7{3,})|-[19]|-10{2,}")

# In SDs of the prediction error: the deviation that each explanation requires.
_MIN_CODE_Z_SCORE = 4.0
_MIN_ZERO_Z_SCORE = 3.0
_MIN_SMALL_SLIP_Z_SCORE = 5.0
_MIN_LARGE_SLIP_Z_SCORE = 12.0
_MIN_IMPLAUSIBLE_Z_SCORE = 20.0
# A slip changes a value tenfold or more. The rest of that factor allows for prediction error.
_MIN_SLIP_RATIO = 4.5
_LOWEST_SHARE = 0.02

_COMPONENT_COUNT = 25
_FOLD_COUNT = 5
_MAX_TRAINING_ROWS = 4000
_MIN_SAMPLES_FOR_MODEL = 12
_MEDIAN_NEIGHBOR_COUNT = 9
_ROUND_COUNT = 2
# Rows beyond this many SDs do not train the next round, whether or not they prove to be errors.
_TRAINING_Z_SCORE = 4.0
_MAX_CONSISTENT_LOG_SD = 0.3
_MIN_DOUBTFUL_RATIO = 2.0
_MAX_ROWS_FOR_SD = 600
_ROWS_PER_LEVEL = 40


def find_value_errors(
    X: FloatArray, y: FloatArray, sample_codes: IntArray, *, is_spectral: bool
) -> list[GrossError]:
    """Return the rows whose reference value ``y`` is a gross error, given the spectra X."""
    # The scans of a sample share its mistake and must not confirm each other.
    item_codes = pd.MultiIndex.from_arrays([sample_codes, y]).factorize()[0]
    first_rows = np.unique(item_codes, return_index=True)[1]
    values = y[first_rows]
    if len(values) < _MIN_SAMPLES_FOR_MODEL:
        predicted = np.full(len(values), np.median(values))
        error_sd = np.full(len(values), _estimate_sd(values - predicted))
        is_trusted = np.abs(values - predicted) <= _TRAINING_Z_SCORE * error_sd
    else:
        points = [
            average_by_code(embedding.transform(X), item_codes)
            for embedding in _fit_embeddings(X, is_spectral)
        ]
        folds = pd.factorize(sample_codes[first_rows])[0] % _FOLD_COUNT
        predicted, error_sd, is_trusted = _predict_robustly(points, values, folds)
    item_errors = {
        error.row: error
        for error in diagnose_values(values, predicted, error_sd, values[is_trusted])
    }
    return [
        GrossError(row, error.kind, error.value, error.expected)
        for row, item in enumerate(item_codes.tolist())
        if (error := item_errors.get(item))
    ]


def diagnose_values(
    values: FloatArray, predicted: FloatArray, error_sd: FloatArray, trusted_values: FloatArray
) -> list[GrossError]:
    """Return the values that a known mistake explains.

    ``predicted`` must come from a model that did not see the values, ``error_sd`` is the SD of
    each prediction's error, and ``trusted_values`` gives the ordinary range of the target.
    """
    is_code = _find_codes(values, trusted_values)
    ordinary = trusted_values[~_find_codes(trusted_values, trusted_values)]
    low = float(ordinary.min())
    high = float(ordinary.max())
    z_scores = np.abs(values - predicted) / np.maximum(error_sd, 1e-9 * max(-low, high, 1e-300))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = values / predicted
    is_outside = (values > high + (high - low)) | (values < low - (high - low))

    # Where zero is an ordinary value, some zeros are mispredicted like any other value.
    is_zero = values == 0
    zero_limit = _MIN_ZERO_Z_SCORE
    if is_zero.any() and np.median(z_scores[is_zero]) < _MIN_ZERO_Z_SCORE / 2:
        zero_limit = _MIN_LARGE_SLIP_Z_SCORE
    is_too_small = (ratios > 0) & (ratios < 1 / _MIN_SLIP_RATIO)
    # Less deviation suffices for a value that is also among the lowest of the library.
    is_lowest = np.abs(values) <= np.quantile(np.abs(ordinary), _LOWEST_SHARE)
    is_too_small &= z_scores > np.where(is_lowest, _MIN_ZERO_Z_SCORE, _MIN_SMALL_SLIP_Z_SCORE)
    is_too_large = (np.abs(ratios) > _MIN_SLIP_RATIO) & (z_scores > _MIN_LARGE_SLIP_Z_SCORE)
    # A ratio says nothing about a target that takes both signs, unless the value is out of range.
    is_slip = (is_too_small | is_too_large) & (is_outside | _has_one_sign(ordinary))

    explanations = {
        GrossErrorKind.MISSING_VALUE_CODE: is_code & (z_scores > _MIN_CODE_Z_SCORE),
        GrossErrorKind.ZERO_VALUE: is_zero & (z_scores > zero_limit) & _has_one_sign(ordinary),
        GrossErrorKind.DECIMAL_SLIP: is_slip,
        GrossErrorKind.IMPLAUSIBLE_VALUE: is_outside & (z_scores > _MIN_IMPLAUSIBLE_Z_SCORE),
    }
    errors: dict[int, GrossError] = {}
    for kind, is_explained in explanations.items():
        for row in np.flatnonzero(is_explained).tolist():
            errors.setdefault(row, GrossError(row, kind, float(values[row]), float(predicted[row])))
    return [errors[row] for row in sorted(errors)]


def _has_one_sign(values: FloatArray) -> bool:
    return bool(np.quantile(values, 0.02) >= 0 or np.quantile(values, 0.98) <= 0)


def _find_codes(values: FloatArray, trusted_values: FloatArray) -> BoolArray:
    """Mark values such as -999 and 9999 that lie apart from the other trusted values."""
    candidates = [
        value for value in np.unique(values) if _MISSING_VALUE_CODE.fullmatch(f"{value:.12g}")
    ]
    others = trusted_values[~np.isin(trusted_values, candidates)]
    if not len(others):
        return np.zeros(len(values), bool)
    margin = np.ptp(others) / 4
    is_apart = (values < others.min() - margin) | (values > others.max() + margin)
    is_apart |= (values < 0) & (others.min() >= 0)
    return np.isin(values, candidates) & is_apart


def _estimate_sd(residuals: FloatArray) -> float:
    """The scaled median absolute residual; the mean if most residuals are exactly 0."""
    return float(_MAD_TO_SD * (np.median(np.abs(residuals)) or np.mean(np.abs(residuals))))


def _fit_embeddings(X: FloatArray, is_spectral: bool) -> list[Embedding]:
    return [
        Embedding.fit(X, _COMPONENT_COUNT, is_spectral=is_spectral, uses_shape=uses_shape)
        for uses_shape in (False, True)
    ]


def _predict_robustly(
    points: list[FloatArray], values: FloatArray, folds: IntArray
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return out-of-fold predictions, their error SDs, and the rows that agree with them.

    Medians of neighbours start the iteration, because no minority of errors can shift them.
    """
    rows = np.arange(len(values))
    reference_rows = subsample_indices(len(values), _MAX_TRAINING_ROWS)
    distances, neighbors = find_other_neighbors(
        points[-1], rows, _MEDIAN_NEIGHBOR_COUNT, reference_rows
    )
    # The error of an isolated spectrum grows with its distance from the others.
    isolation = distances.mean(axis=1)
    isolation = np.maximum(isolation / (np.quantile(isolation, 0.9) or np.inf), 1.0)
    is_code = _find_codes(values, values) | _find_scattered_zeros(values, neighbors)
    neighbor_values = np.ma.masked_array(values[neighbors], is_code[neighbors])
    predicted = np.ma.median(neighbor_values, axis=1).filled(np.median(values[~is_code]))
    is_consistent = _separate_units(values, predicted)
    if is_consistent is not None:
        relative_sd = _estimate_sd(values[is_consistent] / predicted[is_consistent] - 1)
        return predicted, relative_sd * np.abs(predicted), is_consistent
    error_sd = _estimate_sd_by_level(values - predicted, predicted, ~is_code) * isolation
    is_trusted = ~is_code & (np.abs(values - predicted) <= _TRAINING_Z_SCORE * error_sd)

    # Only a value that is far from that median can be an error, and needs a better prediction.
    magnitudes = np.sort(np.abs([values, predicted]), axis=0)
    is_doubtful = ~is_trusted | (magnitudes[1] > _MIN_DOUBTFUL_RATIO * magnitudes[0])
    if not is_doubtful.any():
        return predicted, error_sd, is_trusted
    is_sampled = np.isin(rows, subsample_indices(len(values), _MAX_ROWS_FOR_SD)) & ~is_code
    refined = np.flatnonzero(is_doubtful | is_sampled)
    for _ in range(_ROUND_COUNT):
        predictions = [
            _predict_out_of_fold(scores, values, folds, is_trusted, refined) for scores in points
        ]
        predicted[refined] = np.mean(predictions, axis=0)
        error_sd = _estimate_sd_by_level(values - predicted, predicted, is_sampled) * isolation
        error_sd[refined] = np.hypot(error_sd[refined], np.std(predictions, axis=0))
        deviations = np.abs(values - predicted)[refined]
        is_trusted[refined] = deviations <= _TRAINING_Z_SCORE * error_sd[refined]
        is_trusted &= ~is_code
    return predicted, error_sd, is_trusted


def _find_scattered_zeros(values: FloatArray, neighbors: IntArray) -> BoolArray:
    """Mark the zeros, unless they are neighbours of each other well beyond chance.

    Real zeros have similar spectra, whereas unmeasured samples lie anywhere in the library.
    """
    is_zero = values == 0
    if not is_zero.any():
        return is_zero
    chance_share = is_zero.mean()
    return is_zero & (is_zero[neighbors[is_zero]].mean() < (1 + 2 * chance_share) / 3)


def _separate_units(values: FloatArray, medians: FloatArray) -> BoolArray | None:
    """If many values are in other units, return a mask of those that agree with their neighbours.

    So many errors would corrupt a model. They show as a gap in the ratios to the neighbours'
    medians, which are then either near 1 or beyond that of a decimal slip.
    """
    is_positive = (values > 0) & (medians > 0)
    log_ratios = np.abs(np.log(values[is_positive] / medians[is_positive]))
    is_close = log_ratios < np.log(_MIN_SLIP_RATIO)
    if (~is_close).sum() <= MAX_ERROR_SHARE * len(values) or not is_close.any():
        return None
    if _estimate_sd(log_ratios[is_close]) > _MAX_CONSISTENT_LOG_SD:
        return None
    is_consistent = is_positive.copy()
    is_consistent[is_positive] = is_close
    return is_consistent


def _predict_out_of_fold(
    points: FloatArray, values: FloatArray, folds: IntArray, is_trusted: BoolArray, rows: IntArray
) -> FloatArray:
    predicted = np.full(len(rows), np.median(values))
    for fold in np.unique(folds[rows]):
        train = np.flatnonzero(is_trusted & (folds != fold))
        train = train[subsample_indices(len(train), _MAX_TRAINING_ROWS)]
        if len(train) < 2:
            continue
        component_count = int(np.clip(len(train) // 5, 1, 10))
        model = LocalPLSRegressor(
            min(len(train), 80),
            component_count,
            average="mean",
            min_components=min(3, component_count),
        )
        model.fit(points[train], values[train])
        is_in_fold = folds[rows] == fold
        predicted[is_in_fold] = model.predict(points[rows[is_in_fold]])
    return predicted


def _estimate_sd_by_level(
    residuals: FloatArray, predicted: FloatArray, is_included: BoolArray
) -> FloatArray:
    """Interpolate robust SDs between quantile bins of the prediction.

    Above the last bin, the SD grows in proportion to the prediction.
    """
    rows = np.flatnonzero(is_included)
    rows = rows[np.argsort(predicted[rows], kind="stable")]
    bins = np.array_split(rows, int(np.clip(len(rows) // _ROWS_PER_LEVEL, 1, 20)))
    levels = np.array([np.median(predicted[members]) for members in bins])
    deviations = np.array([_estimate_sd(residuals[members]) for members in bins])
    # A small bin can underestimate by chance, so no bin goes far below the pooled value.
    deviations = np.maximum(deviations, _estimate_sd(residuals[rows]) / 2)
    error_sd = np.interp(predicted, levels, deviations)
    if levels[-1] > 0:
        error_sd *= np.maximum(predicted / levels[-1], 1.0)
    return error_sd
