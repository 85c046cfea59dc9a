"""Moving-window filters along the axis: smoothing, derivatives and binning."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate1d

from vicinal._core.axis import find_contiguous_ranges
from vicinal._core.checks import check_choice, check_count, check_number
from vicinal._core.types import FloatArray, IntArray
from vicinal.exceptions import InvalidParameterError
from vicinal.preprocessing.base import Step

_DEFAULT_WINDOW = 11


class _Segment(NamedTuple):
    """A contiguous range of the axis, which is filtered separately."""

    input_columns: slice | IntArray
    retained: slice  # the filtered values that remain after trimming
    output_columns: slice
    scale: float  # converts a derivative per column to one per axis unit


class _Filter(Step):
    """A moving window, applied in wavelength order and never across a gap in the axis."""

    deriv: int
    edges: str
    spacing: float | str | None

    def _get_window_length(self) -> int:
        raise NotImplementedError

    def _compute_kernel(self) -> FloatArray:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_count("deriv", self.deriv, 0)
        check_choice("edges", self.edges, ("nearest", "trim"))
        if isinstance(self.spacing, str):
            check_choice("spacing", self.spacing, ("axis",))
        elif self.spacing is not None:
            check_number("spacing", self.spacing, exclude_low=True)

    def _prepare(self) -> None:
        window = self._get_window_length()
        # With the end values repeated, even the few bands of a filter photometer fill a small
        # window.
        if self.edges == "trim" or window > _DEFAULT_WINDOW:
            self._require_columns(window, f"{self!r}, with a window of {window},")
        self._segments = self._find_segments(window)
        self._kernel = self._compute_kernel()

        columns = np.arange(self.n_features_in_)
        indices = np.concatenate(
            [columns[segment.input_columns][segment.retained] for segment in self._segments]
        )
        self._column_indices = None if np.array_equal(indices, columns) else indices
        self._output_axis = None
        if window % 2 == 0 and self.wavelengths_ is not None:
            # An even window is centred half a step before its column.
            centres = []
            for segment in self._segments:
                axis = self.wavelengths_[segment.input_columns]
                centres.append(correlate1d(axis, [0.5, 0.5], mode="nearest")[segment.retained])
            self._output_axis = np.concatenate(centres)

    def _find_segments(self, window: int) -> list[_Segment]:
        ranges = find_contiguous_ranges(self.wavelengths_, self.n_features_in_)
        trimmed_count = window - 1 if self.edges == "trim" else 0
        first_retained = window // 2 if self.edges == "trim" else 0
        segments = []
        output_start = 0
        for columns in ranges:
            count = len(columns) - trimmed_count
            if count <= 0:
                continue
            segment = _Segment(
                input_columns=_convert_to_slice(columns),
                retained=slice(first_retained, first_retained + count),
                output_columns=slice(output_start, output_start + count),
                scale=self._get_spacing(columns) ** -self.deriv,
            )
            segments.append(segment)
            output_start += count
        if not segments:
            raise InvalidParameterError(
                f"{self!r} has a window of {window}, but the longest contiguous range has "
                f"{max(map(len, ranges))} wavelengths. Use a narrower window, or apply RangeCut "
                "after this step."
            )
        return segments

    def _get_spacing(self, columns: IntArray) -> float:
        """Return the distance between columns, in the unit that derivatives are given per."""
        if self.spacing != "axis":
            return float(self.spacing or 1.0)
        if self.wavelengths_ is None:
            raise InvalidParameterError(
                "spacing='axis' needs a DataFrame whose columns are wavelengths. For an array, "
                "give the spacing as a number."
            )
        axis = self.wavelengths_[columns]
        even_axis, spacing = np.linspace(axis[0], axis[-1], len(axis), retstep=True)
        deviations = np.abs(axis - even_axis)
        if deviations.max() > abs(spacing) / 2:
            raise InvalidParameterError(
                "spacing='axis' needs evenly spaced wavelengths, but "
                f"{axis[deviations.argmax()]:g} is {deviations.max():g} off the even grid. Put "
                "Resample before this step."
            )
        return float(spacing) if len(axis) > 1 else 1.0

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        for segment in self._segments:
            values = block[:, segment.input_columns]
            result = out[:, segment.output_columns]
            if self.edges == "trim":
                result[:] = correlate1d(values, self._kernel, mode="nearest")[:, segment.retained]
            else:
                correlate1d(values, self._kernel, mode="nearest", output=result)
            if segment.scale != 1:
                result *= segment.scale


class SavitzkyGolay(_Filter):
    """Smooth or differentiate each spectrum with a moving least-squares polynomial.

    The defaults for ``edges`` and ``spacing`` equal SciPy's ``savgol_filter(mode="nearest")``.
    Ranges that a gap in the wavelengths separates are filtered separately.

    Parameters
    ----------
    window : int, default=11
        An odd number of columns.
    degree : int, default=2
        The degree of the polynomial; below ``window``.
    deriv : int, default=0
        The order of the derivative, at most ``degree``; 0 smooths.
    edges : {"nearest", "trim"}, default="nearest"
        Repeat the end values, or drop the (window - 1) / 2 columns at each end.
    spacing : None, "axis" or float, default=None
        Derivatives are per column step, per unit of the wavelengths (ascending or not),
        or per unit of an axis with this step.

    References
    ----------
    Savitzky and Golay (1964), Analytical Chemistry 36, 1627-1639.

    Examples
    --------
    >>> SavitzkyGolay(3, 2, 1, edges="trim").fit_transform([[0.0, 1.0, 4.0, 9.0, 16.0]])
    array([[2., 4., 6.]])
    """

    def __init__(
        self,
        window: int = _DEFAULT_WINDOW,
        degree: int = 2,
        deriv: int = 0,
        *,
        edges: str = "nearest",
        spacing: float | str | None = None,
    ) -> None:
        self.window = window
        self.degree = degree
        self.deriv = deriv
        self.edges = edges
        self.spacing = spacing

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_odd_window(self.window)
        if check_count("degree", self.degree, 0) >= self.window:
            raise InvalidParameterError(
                f"degree={self.degree}, but it must be below window={self.window}."
            )
        if self.deriv > self.degree:
            raise InvalidParameterError(
                f"deriv={self.deriv}, but it must be at most degree={self.degree}."
            )

    def _get_window_length(self) -> int:
        return self.window

    def _compute_kernel(self) -> FloatArray:
        return compute_savitzky_golay_kernel(self.window, self.degree, self.deriv)


class GapDerivative(_Filter):
    """The gap-segment (Norris-Williams) derivative, as in prospectr.

    It is the difference between the means of segments, divided by (gap + segment) ** deriv. Each
    value is labelled with the wavelength at the centre of the columns that it used.

    Parameters
    ----------
    gap : int, default=5
        The number of columns skipped between two segments.
    segment : int, default=3
        The number of columns averaged in each segment.
    deriv : int, default=1
    edges : {"trim", "nearest"}, default="trim"
    spacing : None, "axis" or float, default=None
        Both as in `SavitzkyGolay`.
    """

    def __init__(
        self,
        gap: int = 5,
        segment: int = 3,
        deriv: int = 1,
        *,
        edges: str = "trim",
        spacing: float | str | None = None,
    ) -> None:
        self.gap = gap
        self.segment = segment
        self.deriv = deriv
        self.edges = edges
        self.spacing = spacing

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("gap", self.gap, 0)
        check_count("segment", self.segment)

    def _get_window_length(self) -> int:
        return self.segment + self.deriv * (self.gap + self.segment)

    def _compute_kernel(self) -> FloatArray:
        stride = self.gap + self.segment
        kernel = np.full(self.segment, 1 / self.segment)
        for _ in range(self.deriv):
            kernel = (np.pad(kernel, (stride, 0)) - np.pad(kernel, (0, stride))) / stride
        return kernel


class Binning(Step):
    """Replace each group of adjacent columns by its mean, labelled with its mean wavelength.

    The bins cover each contiguous range from end to end. If ``size`` does not divide the length
    of a range, some bins overlap by one or more columns. A range shorter than ``size`` is dropped.

    Parameters
    ----------
    size : int, default=2
        The number of columns in a bin.

    Examples
    --------
    >>> Binning(2).fit_transform([[1.0, 3.0, 5.0, 9.0]])
    array([[2., 7.]])
    """

    def __init__(self, size: int = 2) -> None:
        self.size = size

    def _check_parameters(self) -> None:
        check_count("size", self.size)

    def _prepare(self) -> None:
        self._require_columns(self.size, f"Binning with size={self.size}")
        bins = [
            sliding_window_view(columns, self.size)[
                get_bin_starts(len(columns), self.size, self.size)
            ]
            for columns in find_contiguous_ranges(self.wavelengths_, self.n_features_in_)
            if len(columns) >= self.size
        ]
        if not bins:
            raise InvalidParameterError(
                f"size={self.size}, but no contiguous range has that many wavelengths."
            )
        # Row k holds the k-th column of every bin.
        self._bin_columns = np.concatenate(bins).T.copy()
        self._column_indices = self._bin_columns[self.size // 2]
        self._output_axis = None
        if self.wavelengths_ is not None:
            self._output_axis = self.wavelengths_[self._bin_columns].mean(axis=0)

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        block.take(self._bin_columns[0], axis=1, out=out, mode="clip")
        for columns in self._bin_columns[1:]:
            out += block.take(columns, axis=1)
        out /= self.size


def get_bin_starts(run_length: int, kernel_length: int, bin_size: int) -> IntArray:
    """Return the first column of each window that covers a range, at most ``bin_size`` apart."""
    last_start = run_length - kernel_length
    window_count = math.ceil(last_start / bin_size) + 1
    return np.linspace(0, last_start, window_count).round().astype(int)


def compute_savitzky_golay_kernel(window: int, degree: int, deriv: int) -> FloatArray:
    """Return the weights whose dot product with a window is the derivative at its centre."""
    # Offsets in [-1, 1] keep the Vandermonde matrix well conditioned.
    half_window = max(window // 2, 1)
    offsets = (np.arange(window) - window // 2) / half_window
    projection = np.linalg.pinv(np.vander(offsets, degree + 1, increasing=True))
    kernel = projection[deriv] * (math.factorial(deriv) / half_window**deriv)
    # SciPy halves the work if the kernel is exactly symmetric or antisymmetric.
    return (kernel + (-1) ** deriv * kernel[::-1]) / 2


def check_odd_window(window: int) -> None:
    """Raise unless parameter ``window`` is a positive odd integer."""
    if check_count("window", window) % 2 == 0:
        raise InvalidParameterError(f"window={window}, but it must be odd; use {window + 1}.")


def _convert_to_slice(columns: IntArray) -> slice | IntArray:
    """Return consecutive indices as a slice, which selects them without a copy."""
    if (np.diff(columns) == 1).all():
        return slice(columns[0], columns[-1] + 1)
    return columns
