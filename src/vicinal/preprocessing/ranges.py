"""Steps that change the axis: cutting ranges and resampling."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from vicinal._core.axis import describe_axis, parse_wavelengths
from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.exceptions import AxisMismatchError, InvalidParameterError
from vicinal.preprocessing.base import Step

# Instruments store their axis in float32, so a limit may miss its column by this fraction.
_FLOAT32_TOLERANCE = 2e-7


class AxisStep(Step):
    """A step that needs the wavelengths, from the column names or from ``wavelengths``."""

    wavelengths: TableLike | None

    def _has_placeholder_names(self, columns: pd.Index) -> bool:
        # With pandas output, scikit-learn names the columns of an array x0, x1, ...
        if self.wavelengths is None or columns.inferred_type != "string":
            return False
        return bool(columns.str.fullmatch(r"x\d+").all())

    def _learn(self, values: FloatArray, X: TableLike, y: TableLike | None) -> None:
        if self.wavelengths_ is None and self.wavelengths is not None:
            self.wavelengths_ = _check_axis("wavelengths", self.wavelengths)
            if len(self.wavelengths_) != self.n_features_in_:
                raise InvalidParameterError(
                    f"wavelengths has {len(self.wavelengths_)} values, but the spectra have "
                    f"{self.n_features_in_} columns."
                )

    def _require_axis(self) -> FloatArray:
        if self.wavelengths_ is None:
            raise InvalidParameterError(
                f"{type(self).__name__} needs to know the wavelengths. Pass a DataFrame whose "
                "columns are wavelengths, or give wavelengths=."
            )
        return self.wavelengths_


class RangeCut(AxisStep):
    """Keep the wavelengths that lie in one or more ranges.

    Parameters
    ----------
    ranges : (low, high), list of (low, high) or None, default=None
        In the units of the axis, ends included, in either order. None keeps everything.
    wavelengths : array of shape (wavelengths,), optional
        The axis of spectra that are passed as an array.

    Examples
    --------
    >>> RangeCut((1100, 1200), wavelengths=[1300, 1200, 1100]).fit_transform([[0.3, 0.2, 0.1]])
    array([[0.2, 0.1]])
    """

    _column_indices: IntArray

    def __init__(
        self, ranges: TableLike | None = None, *, wavelengths: TableLike | None = None
    ) -> None:
        self.ranges = ranges
        self.wavelengths = wavelengths

    def _check_parameters(self) -> None:
        if self.ranges is not None:
            check_ranges(self.ranges)

    def _prepare(self) -> None:
        if self.ranges is None:
            self._column_indices = np.arange(self.n_features_in_)
            return
        axis = self._require_axis()
        tolerance = get_axis_tolerance(axis)
        is_selected = np.zeros(len(axis), dtype=bool)
        for low, high in check_ranges(self.ranges):
            is_in_range = (axis >= low - tolerance) & (axis <= high + tolerance)
            if not is_in_range.any():
                raise InvalidParameterError(
                    f"The range {low:g}-{high:g} contains no wavelength: the spectra have "
                    f"{describe_axis(axis)}."
                )
            is_selected |= is_in_range
        self._column_indices = np.flatnonzero(is_selected)

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        block.take(self._column_indices, axis=1, out=out, mode="clip")


class Resample(AxisStep):
    """Interpolate the spectra linearly onto another axis. It never extrapolates.

    Unlike other steps, it accepts a DataFrame on any axis that covers the new one, whatever it
    was fitted on.

    Parameters
    ----------
    axis : array of shape (new wavelengths,) or None, default=None
        The new wavelengths, in the order of the output. None means those seen in ``fit``.
    wavelengths : array of shape (wavelengths,), optional
        The axis of spectra that are passed as an array.

    Examples
    --------
    >>> Resample([1101, 1103], wavelengths=[1100, 1102, 1104]).fit_transform([[0.0, 2.0, 6.0]])
    array([[1., 4.]])
    """

    def __init__(
        self, axis: TableLike | None = None, *, wavelengths: TableLike | None = None
    ) -> None:
        self.axis = axis
        self.wavelengths = wavelengths

    def transform(self, X: TableLike) -> TableLike:
        """Return the spectra on the new axis."""
        check_is_fitted(self)
        X = self._normalize_columns(X)
        axis = parse_wavelengths(X.columns) if isinstance(X, pd.DataFrame) else None
        if axis is None or self.wavelengths_ is None or np.array_equal(axis, self.wavelengths_):
            return super().transform(X)
        return clone(self).set_params(axis=self._output_axis).fit_transform(X)

    def _prepare(self) -> None:
        if self.axis is None and self.wavelengths_ is None:
            source_axis = target_axis = np.arange(float(self.n_features_in_))
            self._output_axis = None
        else:
            source_axis = self._require_axis()
            target_axis = source_axis if self.axis is None else _check_axis("axis", self.axis)
            self._output_axis = target_axis
        order, positions = locate_wavelengths(target_axis, source_axis)
        lower_positions = positions.astype(np.intp)
        self._lower_columns = order[lower_positions]
        self._upper_columns = order[np.minimum(lower_positions + 1, len(source_axis) - 1)]
        self._upper_weights = positions - lower_positions

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        block.take(self._lower_columns, axis=1, out=out, mode="clip")
        increments = block.take(self._upper_columns, axis=1)
        increments -= out
        increments *= self._upper_weights
        out += increments


def get_axis_tolerance(axis: FloatArray) -> float:
    """Return the difference below which two wavelengths of ``axis`` count as equal."""
    return float(_FLOAT32_TOLERANCE * np.abs(axis).max())


def locate_wavelengths(wavelengths: FloatArray, axis: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the order that sorts ``axis``, and each wavelength's fractional index in it."""
    tolerance = get_axis_tolerance(axis)
    is_outside = (wavelengths < axis.min() - tolerance) | (wavelengths > axis.max() + tolerance)
    if is_outside.any():
        raise AxisMismatchError(
            f"Wavelength {wavelengths[is_outside][0]:g} lies outside the spectra, which have "
            f"{describe_axis(axis)}. Nothing is extrapolated: use the range that both axes cover."
        )
    order = np.argsort(axis, kind="stable")
    return order, np.interp(wavelengths, axis[order], np.arange(len(axis)))


def check_ranges(ranges: TableLike) -> FloatArray:
    """Return parameter ``ranges`` as rows of (low, high)."""
    message = f"ranges={ranges!r}, but it must be (low, high) or a list of such pairs."
    try:
        limits = np.atleast_2d(np.asarray(ranges, dtype=float))
    except TypeError, ValueError:
        raise InvalidParameterError(message) from None
    if limits.shape[1:] != (2,) or np.isnan(limits).any():
        raise InvalidParameterError(message)
    return np.sort(limits)


def _check_axis(name: str, values: TableLike) -> FloatArray:
    axis = parse_wavelengths(pd.Index(np.asarray(values))) if np.ndim(values) == 1 else None
    if axis is None or not len(axis) or not np.isfinite(axis).all():
        raise InvalidParameterError(f"{name} must be a list of finite wavelengths.")
    return axis.copy()
