"""Calibration transfer: mapping the spectra of one instrument onto those of another."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from sklearn.utils import Tags

from vicinal._core.axis import parse_wavelengths
from vicinal._core.checks import align_rows, check_number, check_spectra
from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.exceptions import AxisMismatchError, InvalidDataError, InvalidParameterError
from vicinal.preprocessing.base import Step
from vicinal.preprocessing.filters import check_odd_window
from vicinal.preprocessing.ranges import locate_wavelengths

_MIN_SAMPLE_COUNT = 3
_FOLD_COUNT = 5
# Ridge penalties, as fractions of the variance in a window.
_PENALTY_GRID = 10.0 ** np.arange(0, -11, -1)
# Standard deviations of the pooling weights, in columns.
_POOLING_GRID = (32.0, 8.0, 2.0, 0.0)
# Each wavelength has a window x window Gram matrix; this limits their total size to 800 MB.
_MAX_GRAM_VALUE_COUNT = 100_000_000
# Hyperparameters are scored on the spectra and on their differences up to this order.
_MAX_SCORED_DERIVATIVE = 2


class PiecewiseDirectStandardization(Step):
    """Map the spectra of a second instrument onto the one that a calibration was made on.

    Fit it on samples measured on both: ``fit(second, first)``, with rows matched by id. Then
    ``transform`` takes spectra of the second instrument and gives them on the axis of the first.
    The two axes may differ, as long as the second covers the first.

    Each wavelength of the first instrument is a ridge regression on a window of the second,
    shrunk towards the identity mapping. Shift, blur and gain change slowly along the
    axis, so adjacent wavelengths pool their statistics, which makes 10 to 30 samples
    sufficient. Choose them to span the library, for example with Kennard-Stone.

    Parameters
    ----------
    window : int, default=11
        An odd number of columns; it must be wider than the shift and the blur.
    penalty : float, optional
        The ridge penalty, as a fraction of the variance in the window.
    pooling : float, optional
        The SD, in columns, of the Gaussian weights that pool adjacent wavelengths. With 0
        each is fitted alone, as in the original method. By default this and ``penalty`` are
        chosen by cross-validation on the transfer samples.

    Attributes
    ----------
    coef_ : ndarray of shape (wavelengths of the first instrument, window)
    intercept_ : ndarray of shape (wavelengths of the first instrument,)
    windows_ : ndarray of the shape of ``coef_``
        The column of the second instrument that each coefficient applies to.
    target_wavelengths_ : ndarray or None
        The axis of the result.
    target_names_ : list of str or None
        Its column names, if the first instrument's are text.
    penalty_, pooling_ : float

    References
    ----------
    Wang, Veltkamp and Kowalski (1991), Analytical Chemistry 63, 2750-2756.
    """

    learns: ClassVar[bool] = True

    def __init__(
        self, window: int = 11, *, penalty: float | None = None, pooling: float | None = None
    ) -> None:
        self.window = window
        self.penalty = penalty
        self.pooling = pooling

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check_parameters(self) -> None:
        check_odd_window(self.window)
        if self.penalty is not None:
            check_number("penalty", self.penalty, 1e-14)
        if self.pooling is not None:
            check_number("pooling", self.pooling, 0, 1e4)

    def _learn(self, values: FloatArray, X: TableLike, y: TableLike | None) -> None:
        target_values = self._check_standards(values, X, y)
        target_axis = None
        self.target_names_ = None
        if isinstance(y, pd.DataFrame):
            target_axis = parse_wavelengths(y.columns)
            if target_axis is not None and y.columns.inferred_type == "string":
                self.target_names_ = y.columns.tolist()
        self.target_wavelengths_ = self.wavelengths_ if target_axis is None else target_axis.copy()

        # Pooling needs adjacent wavelengths in adjacent rows, so both axes are sorted.
        source_order, positions = self._locate_target_columns(target_axis, target_values.shape[1])
        target_order = np.argsort(positions, kind="stable")
        windows, interpolation = _make_windows(source_order, positions[target_order], self.window)
        predictors = values.T[windows]
        residuals = target_values.T[target_order] - (interpolation[:, None] @ predictors)[:, 0]

        poolings = _POOLING_GRID if self.pooling is None else (self.pooling,)
        penalties = _PENALTY_GRID if self.penalty is None else np.array([self.penalty])
        self.pooling_, self.penalty_ = _tune_hyperparameters(
            predictors, residuals, poolings, penalties
        )
        corrections, intercepts = next(
            _solve_ridge(predictors, residuals, [self.pooling_], np.array([self.penalty_]))
        )
        original_order = np.argsort(target_order)
        self.windows_ = windows[original_order]
        self.coef_ = (interpolation + corrections[:, 0])[original_order]
        self.intercept_ = intercepts[original_order, 0]

    def _check_standards(self, values: FloatArray, X: TableLike, y: TableLike | None) -> FloatArray:
        """Return the spectra of the first instrument, in the row order of X."""
        if y is None or np.ndim(y) != 2:
            raise InvalidDataError(
                "This step requires y to be passed, but the target y is None or not a table of "
                "spectra. Give the same samples on both instruments: fit(second, first)."
            )
        if len(values) < _MIN_SAMPLE_COUNT:
            raise InvalidDataError(
                f"There are {len(values)} sample(s) measured on both instruments, but at least "
                f"{_MIN_SAMPLE_COUNT} are needed, and 10 to 30 are usual."
            )
        target_values = check_spectra(align_rows(X, y, "The first instrument"))
        column_count = target_values.shape[1]
        max_window = int(np.sqrt(_MAX_GRAM_VALUE_COUNT / column_count))
        if self.window > max_window:
            raise InvalidParameterError(
                f"window={self.window}, but the limit for {column_count} wavelengths is "
                f"{max_window}. Windows of 5 to 21 columns are usual."
            )
        return target_values

    def _locate_target_columns(
        self, target_axis: FloatArray | None, column_count: int
    ) -> tuple[IntArray, FloatArray]:
        """Like `locate_wavelengths`, for the first instrument's columns among the second's."""
        source_axis = self.wavelengths_
        if target_axis is not None and source_axis is not None:
            # A shifted axis may extend one step further; the regression compensates for that.
            mean_step = np.ptp(source_axis) / max(len(source_axis) - 1, 1)
            clipped_axis = target_axis.clip(source_axis.min(), source_axis.max())
            is_within_step = np.abs(target_axis - clipped_axis) <= mean_step
            wavelengths = np.where(is_within_step, clipped_axis, target_axis)
            return locate_wavelengths(wavelengths, source_axis)
        if column_count != self.n_features_in_:
            raise AxisMismatchError(
                f"The instruments have {self.n_features_in_} and {column_count} columns. To map "
                "one axis onto another, pass DataFrames whose columns are wavelengths."
            )
        return np.arange(column_count), np.arange(float(column_count))

    def _prepare(self) -> None:
        self._output_axis = self.target_wavelengths_
        self._terms = list(zip(self.windows_.T.copy(), self.coef_.T.copy(), strict=True))

    def _map_columns(self, columns: pd.Index) -> pd.Index:
        # scikit-learn's estimators require exactly the names that they were fitted on.
        if self.target_names_ is not None:
            return pd.Index(self.target_names_)
        return super()._map_columns(columns)

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        out[:] = self.intercept_
        term = np.empty_like(out)
        for columns, coefficients in self._terms:
            block.take(columns, axis=1, out=term, mode="clip")
            term *= coefficients
            out += term


def _make_windows(
    source_order: IntArray, positions: FloatArray, window: int
) -> tuple[IntArray, FloatArray]:
    """Return the columns around each fractional position, and their linear interpolation weights.

    The windows at the ends of the axis repeat the end column.
    """
    half_window = window // 2
    padded_order = np.pad(source_order, half_window, mode="edge")
    centres = positions.round().astype(np.intp)
    windows = sliding_window_view(padded_order, window)[centres]
    offsets = np.arange(-half_window, half_window + 1)
    weights = np.maximum(0, 1 - np.abs(offsets - (positions - centres)[:, None]))
    weights /= weights.sum(axis=1, keepdims=True)
    return windows, weights


def _solve_ridge(
    predictors: FloatArray, residuals: FloatArray, poolings: Sequence[float], penalties: FloatArray
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Regress residuals (wavelengths, samples) on predictors (wavelengths, window, samples).

    For each pooling, yield the coefficients (wavelengths, penalties, window) and the intercepts.
    """
    predictor_means = predictors.mean(axis=2, keepdims=True)
    residual_means = residuals.mean(axis=1, keepdims=True)
    centred = predictors - predictor_means
    grams = centred @ centred.mT
    cross_products = centred @ (residuals - residual_means)[..., None]
    # Without this floor, a constant window would be fitted to its rounding error.
    min_variance = 1e-20 * np.square(predictor_means).max() or 1.0
    for pooling in poolings:
        eigenvalues, eigenvectors = np.linalg.eigh(_pool_wavelengths(grams, pooling))
        total_variances = np.maximum(eigenvalues.sum(axis=1), min_variance)
        denominators = eigenvalues[:, None] + np.outer(total_variances, penalties)[..., None]
        rotated = _pool_wavelengths(cross_products, pooling).mT @ eigenvectors
        coefficients = (rotated / denominators) @ eigenvectors.mT
        yield coefficients, residual_means - (coefficients @ predictor_means)[..., 0]


def _pool_wavelengths(products: FloatArray, pooling: float) -> FloatArray:
    return gaussian_filter1d(products, pooling, axis=0) if pooling else products


def _tune_hyperparameters(
    predictors: FloatArray, residuals: FloatArray, poolings: Sequence[float], penalties: FloatArray
) -> tuple[float, float]:
    """Return the pooling and the penalty that best reproduce held-out transfer samples."""
    if len(poolings) == len(penalties) == 1:
        return float(poolings[0]), float(penalties[0])
    squared_errors = np.zeros((_MAX_SCORED_DERIVATIVE + 1, len(poolings), len(penalties)))
    fold_indices = np.arange(predictors.shape[2]) % _FOLD_COUNT
    for fold_index in np.unique(fold_indices):
        is_test = fold_indices == fold_index
        solutions = _solve_ridge(
            predictors[..., ~is_test], residuals[:, ~is_test], poolings, penalties
        )
        for pooling_index, (coefficients, intercepts) in enumerate(solutions):
            predictions = coefficients @ predictors[..., is_test] + intercepts[..., None]
            errors = predictions - residuals[:, None, is_test]
            for order in range(_MAX_SCORED_DERIVATIVE + 1):
                differences = np.diff(errors, order, axis=0)
                squared_errors[order, pooling_index] += np.square(differences).sum(axis=(0, 2))
    # Calibrations depend on fine structure, so each derivative has the weight of the spectra.
    loss = np.log(squared_errors + np.finfo(float).tiny).sum(axis=0)
    best_pooling, best_penalty = np.unravel_index(loss.argmin(), loss.shape)
    return float(poolings[int(best_pooling)]), float(penalties[best_penalty])
