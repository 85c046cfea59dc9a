"""Removing baselines, and the offsets between the detectors of one instrument."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from pybaselines import Baseline
lazy from scipy.spatial import QhullError

from vicinal._core.axis import describe_axis, find_contiguous_ranges
from vicinal._core.checks import check_choice, check_count, check_number
from vicinal._core.types import BoolArray, FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.preprocessing.base import Step
from vicinal.preprocessing.ranges import AxisStep, get_axis_tolerance

BASELINE_METHODS = ("asls", "arpls", "polynomial", "rubberband")
# A penalty on second differences smooths over about smoothness ** (1/4) columns. The default
# makes that a fixed fraction of the spectrum: 1e5 for 1,000 columns.
_SMOOTHNESS_PER_COLUMN_TO_THE_FOURTH = 1e-7
# Above this, the penalised system is too ill-conditioned for float64.
_MAX_SMOOTHNESS = 1e12
# In a shorter range a baseline cannot be told from a band, so its minimum is subtracted.
_MIN_RANGE_LENGTH = 5
_SPLICE_REFERENCE_INDEX = 1


class BaselineRemoval(Step):
    """Estimate the baseline under the peaks of each spectrum, and subtract it.

    It suits spectra with narrow bands that point up, such as Raman intensity or mid-infrared
    absorbance. Each contiguous range of the axis has its own baseline. The algorithms are those
    of pybaselines.

    Parameters
    ----------
    method : {"asls", "arpls", "polynomial", "rubberband"}, default="asls"
        Asymmetric least squares; asymmetrically reweighted penalised least squares, which is
        about ten times slower but passes through the middle of the noise; the modified
        polynomial fit; or the lower convex hull.
    smoothness : float, optional
        For "asls" and "arpls", the penalty on second differences (lambda). A larger value gives
        a stiffer baseline. By default 1e-7 times the fourth power of the number of columns.
    asymmetry : float, default=0.01
        For "asls", the weight of the points above the baseline (p).
    degree : int, default=5
        For "polynomial", the degree.

    Examples
    --------
    >>> BaselineRemoval("rubberband").fit_transform([[1.0, 2.0, 7.0, 4.0, 5.0]]).round(9) + 0
    array([[0., 0., 4., 0., 0.]])
    """

    def __init__(
        self,
        method: str = "asls",
        *,
        smoothness: float | None = None,
        asymmetry: float = 0.01,
        degree: int = 5,
    ) -> None:
        self.method = method
        self.smoothness = smoothness
        self.asymmetry = asymmetry
        self.degree = degree

    def _check_parameters(self) -> None:
        check_choice("method", self.method, BASELINE_METHODS)
        if self.smoothness is not None:
            check_number("smoothness", self.smoothness, high=_MAX_SMOOTHNESS, exclude_low=True)
        check_number("asymmetry", self.asymmetry, 1e-6, 0.5)
        check_count("degree", self.degree, 0)

    def _prepare(self) -> None:
        positions = np.arange(float(self.n_features_in_))
        self._axis = positions if self.wavelengths_ is None else self.wavelengths_
        # The algorithms are not exactly symmetric, so every range is processed ascending.
        self._ranges = [
            columns[np.argsort(self._axis[columns], kind="stable")]
            for columns in find_contiguous_ranges(self.wavelengths_, self.n_features_in_)
        ]
        default_smoothness = _SMOOTHNESS_PER_COLUMN_TO_THE_FOURTH * self.n_features_in_**4
        self._smoothness = self.smoothness or min(default_smoothness, _MAX_SMOOTHNESS)

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        for columns in self._ranges:
            # Scaling to [0, 1] makes the convergence tests independent of units and offset.
            values = block[:, columns]
            values -= values.min(axis=1, keepdims=True)
            scales = values.max(axis=1)
            if len(columns) >= _MIN_RANGE_LENGTH:
                # A fitter caches its matrices and is not thread-safe, so each block has its own.
                fitter = Baseline(self._axis[columns], check_finite=False, assume_sorted=True)
                for spectrum, scale in zip(values, scales, strict=True):
                    if scale > 0:
                        spectrum -= scale * self._estimate_baseline(fitter, spectrum / scale)
            out[:, columns] = values

    def _estimate_baseline(self, fitter: Baseline, spectrum: FloatArray) -> FloatArray:
        match self.method:
            case "asls":
                baseline, _ = fitter.asls(spectrum, lam=self._smoothness, p=self.asymmetry)
            case "arpls":
                baseline, _ = fitter.arpls(spectrum, lam=self._smoothness)
            case "polynomial":
                degree = min(self.degree, len(spectrum) - 1)
                baseline, _ = fitter.modpoly(spectrum, poly_order=degree)
            case _:
                try:
                    baseline, _ = fitter.rubberband(spectrum)
                except QhullError:  # collinear points have no two-dimensional hull
                    baseline = spectrum
        return baseline


class Splice(NamedTuple):
    """The correction of one detector against an adjacent one that is already correct."""

    columns: IntArray
    edge_column: int  # the column of this detector that is nearest to the join
    anchor_columns: IntArray  # the columns of the adjacent detector that are nearest to it
    extrapolation_weights: FloatArray  # from the anchor columns to the edge column


class SpliceCorrection(AxisStep):
    """Remove the jumps at the wavelengths where an instrument changes detector.

    The second detector, which is SWIR1 in a field spectrometer, stays unchanged. A straight line
    through the nearest columns is extrapolated across each join, and the detector beyond the join
    is shifted or scaled to meet it.

    Parameters
    ----------
    joins : float, list of float or None, default=None
        The last wavelength of each detector but the final one, such as (1000, 1800). None
        changes nothing.
    method : {"offset", "gain"}, default="offset"
        Add a constant, which suits absorbance, or multiply by one, which keeps reflectance
        positive.
    window : int, default=10
        The number of columns that the line is fitted to.
    wavelengths : array of shape (wavelengths,), optional
        The axis of spectra that are passed as an array.

    Examples
    --------
    >>> step = SpliceCorrection(1000, wavelengths=[999, 1000, 1001, 1002])
    >>> step.fit_transform([[6.0, 7.0, 3.0, 4.0]]).round(9)
    array([[1., 2., 3., 4.]])
    """

    def __init__(
        self,
        joins: float | TableLike | None = None,
        *,
        method: str = "offset",
        window: int = 10,
        wavelengths: TableLike | None = None,
    ) -> None:
        self.joins = joins
        self.method = method
        self.window = window
        self.wavelengths = wavelengths

    def _check_parameters(self) -> None:
        check_choice("method", self.method, ("offset", "gain"))
        check_count("window", self.window)
        check_joins(self.joins)

    def _prepare(self) -> None:
        self._splices = []
        joins = check_joins(self.joins)
        if not joins:
            return
        axis = self._require_axis()
        order = np.argsort(axis, kind="stable")
        boundaries = np.searchsorted(axis[order], np.add(joins, get_axis_tolerance(axis)), "right")
        detectors = np.split(order, boundaries)
        if not all(map(len, detectors)):
            raise InvalidParameterError(
                f"joins={self.joins!r} leaves a detector without wavelengths: the spectra have "
                f"{describe_axis(axis)}."
            )
        # Corrections proceed outwards from the reference detector.
        first, reference = detectors[: _SPLICE_REFERENCE_INDEX + 1]
        self._splices.append(_make_splice(axis, first, first[-1], reference[: self.window]))
        for previous, current in pairwise(detectors[_SPLICE_REFERENCE_INDEX:]):
            self._splices.append(_make_splice(axis, current, current[0], previous[-self.window :]))

    def get_splices(self) -> tuple[Splice, ...]:
        """Return the fitted corrections, in the order in which they are applied."""
        return tuple(self._splices)

    def _transform_block(self, block: FloatArray, out: FloatArray) -> BoolArray:
        out[:] = block
        is_rejected = np.zeros(len(block), dtype=bool)
        for splice in self._splices:
            anchors = out.take(splice.anchor_columns, axis=1)
            expected = (anchors * splice.extrapolation_weights).sum(axis=1)
            actual = out[:, splice.edge_column]
            if self.method == "offset":
                out[:, splice.columns] += (expected - actual)[:, None]
            else:
                is_positive = (expected > 0) & (actual > 0)
                is_rejected |= ~is_positive
                out[:, splice.columns] *= (expected / np.where(is_positive, actual, 1.0))[:, None]
        return is_rejected

    def _describe_rejection(self) -> tuple[str, str]:
        return "is not positive at a join", "no gain can be computed. Use method='offset'."


def check_joins(joins: float | TableLike | None) -> list[float]:
    """Return parameter ``joins`` as an ascending list."""
    if joins is None:
        return []
    return sorted(check_number("joins", join, -np.inf) for join in np.ravel(joins).tolist())


def _make_splice(
    axis: FloatArray, columns: IntArray, edge_column: int, anchor_columns: IntArray
) -> Splice:
    # With the edge as the origin, the extrapolated value is the intercept of the line.
    offsets = axis[anchor_columns] - axis[edge_column]
    design = np.vander(offsets, min(2, len(offsets)), increasing=True)
    return Splice(columns, edge_column, anchor_columns, np.linalg.pinv(design)[0])
