"""Corrections for multiplicative scatter and polynomial trends."""

from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth

from vicinal._core.checks import check_count, check_queries
from vicinal._core.types import BoolArray, FloatArray, TableLike
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.preprocessing.base import Step

# Variation below this fraction of a spectrum's magnitude is rounding error.
_FLAT_TOLERANCE = 1e-12


class ScatterProjection(NamedTuple):
    """The constants of a fitted EMSC.

    With r the part of a spectrum that is orthogonal to the rows of ``basis``, the corrected
    spectrum is ``r * residual_norm / (r @ direction) + reference_baseline``.
    """

    basis: FloatArray
    direction: FloatArray
    residual_norm: float
    reference_baseline: FloatArray


class SNV(Step):
    """Standard normal variate: centre each spectrum and divide it by its standard deviation.

    Parameters
    ----------
    ddof : int, default=0
        The divisor of the variance is the number of wavelengths minus ``ddof``. Jchemo uses 0
        and prospectr 1.

    References
    ----------
    Barnes, Dhanoa and Lister (1989), Applied Spectroscopy 43, 772-777.

    Examples
    --------
    >>> SNV(ddof=1).fit_transform([[2.0, 4.0, 6.0]])
    array([[-1.,  0.,  1.]])
    """

    def __init__(self, ddof: int = 0) -> None:
        self.ddof = ddof

    def _check_parameters(self) -> None:
        check_count("ddof", self.ddof, 0)

    def _prepare(self) -> None:
        self._require_columns(max(2, self.ddof + 1), f"SNV with ddof={self.ddof}")

    def _transform_block(self, block: FloatArray, out: FloatArray) -> BoolArray:
        mean = block.sum(axis=1) / block.shape[1]
        np.subtract(block, mean[:, None], out=out)
        deviation = np.sqrt(np.square(out).sum(axis=1) / (block.shape[1] - self.ddof))
        is_flat = deviation <= _FLAT_TOLERANCE * np.abs(mean)
        out *= 1 / np.where(is_flat, 1.0, deviation)[:, None]
        return is_flat


class Detrend(Step):
    """Subtract from each spectrum its least-squares polynomial in wavelength.

    Put `SNV` before it for the "SNV-detrend" of Barnes et al. Without wavelengths, the columns
    are taken to be evenly spaced.

    Parameters
    ----------
    degree : int, default=2
    """

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def _check_parameters(self) -> None:
        check_count("degree", self.degree, 0)

    def _prepare(self) -> None:
        self._basis = _orthonormalize(_make_polynomial_basis(self, self.degree))

    def get_basis(self) -> FloatArray:
        """Return the orthonormal polynomials that are projected out, one per row."""
        return self._basis

    def _transform_block(self, block: FloatArray, out: FloatArray) -> None:
        _project_out(self._basis, block, out)


class EMSC(Step):
    """Extended multiplicative scatter correction.

    Each spectrum x is fitted as b times the reference, plus a polynomial in wavelength, plus the
    interferents. The result is x without the polynomial and the interferents, divided by b.

    Parameters
    ----------
    degree : int, default=2
    reference : array or Series of shape (wavelengths,), optional
        By default, the mean of the spectra given to ``fit``.
    interferents : array or DataFrame of shape (spectra, wavelengths), optional
        Spectra whose contribution is to be removed, such as that of water.

    Attributes
    ----------
    reference_ : ndarray of shape (wavelengths,)
    interferents_ : ndarray of shape (spectra, wavelengths)

    References
    ----------
    Martens and Stark (1991), Journal of Pharmaceutical and Biomedical Analysis 9, 625-635.
    """

    learns: ClassVar[bool] = True

    def __init__(
        self,
        degree: int = 2,
        reference: TableLike | None = None,
        interferents: TableLike | None = None,
    ) -> None:
        self.degree = degree
        self.reference = reference
        self.interferents = interferents

    def _check_parameters(self) -> None:
        check_count("degree", self.degree, 0)

    def _learn(self, values: FloatArray, X: TableLike, y: TableLike | None) -> None:
        self._require_columns(self.degree + 2, repr(self))
        reference = values.mean(axis=0) if self.reference is None else self.reference
        references = self._check_spectra_parameter("reference", reference)
        if len(references) != 1:
            raise InvalidParameterError(
                f"reference contains {len(references)} spectra, but it must be one."
            )
        self.reference_ = references[0]
        self.interferents_ = self._check_spectra_parameter("interferents", self.interferents)

    def _check_spectra_parameter(self, name: str, spectra: TableLike | None) -> FloatArray:
        """Return parameter ``name`` as a matrix with the fitted columns."""
        if spectra is None:
            return np.empty((0, self.n_features_in_))
        if isinstance(spectra, pd.Series):
            spectra = spectra.to_frame().T
        try:
            if np.ndim(spectra) < 2:
                spectra = np.atleast_2d(spectra)
            return check_queries(self, spectra).copy()
        except ValueError as error:
            raise InvalidParameterError(f"{name} does not match the spectra. {error}") from None

    def _prepare(self) -> None:
        polynomials = _make_polynomial_basis(self, self.degree)
        self._basis = _orthonormalize(np.vstack([polynomials, self.interferents_]))
        # Only the part of the reference that is orthogonal to the basis determines b.
        residual = np.empty((1, self.n_features_in_))
        _project_out(self._basis, self.reference_[None], residual)
        self._residual_norm = np.linalg.norm(residual)
        if self._residual_norm <= _FLAT_TOLERANCE * np.linalg.norm(self.reference_):
            raise InvalidDataError(
                f"The reference spectrum of {type(self).__name__} (by default the mean) is flat "
                "once its baseline is removed. Use uncentred spectra, or give reference=."
            )
        self._direction = residual[0] / self._residual_norm
        self._reference_baseline = self.reference_ - residual[0]

    def get_projection(self) -> ScatterProjection:
        """Return the constants that define the correction."""
        return ScatterProjection(
            self._basis, self._direction, float(self._residual_norm), self._reference_baseline
        )

    def _transform_block(self, block: FloatArray, out: FloatArray) -> BoolArray:
        _project_out(self._basis, block, out)
        projection = (out * self._direction).sum(axis=1)
        norm = np.sqrt(np.square(block).sum(axis=1))
        is_flat = np.abs(projection) <= _FLAT_TOLERANCE * norm
        out *= self._residual_norm / np.where(is_flat, 1.0, projection)[:, None]
        out += self._reference_baseline
        return is_flat


class MSC(EMSC):
    """Multiplicative scatter correction: fit x = a + b reference, and return (x - a) / b.

    Parameters
    ----------
    reference : array or Series of shape (wavelengths,), optional
        By default, the mean of the spectra given to ``fit``.

    Attributes
    ----------
    reference_ : ndarray of shape (wavelengths,)

    References
    ----------
    Geladi, MacDougall and Martens (1985), Applied Spectroscopy 39, 491-500.
    """

    degree = 0
    interferents = None

    def __init__(self, reference: TableLike | None = None) -> None:
        self.reference = reference


def _make_polynomial_basis(step: Step, degree: int) -> FloatArray:
    """Return the Legendre polynomials on the step's axis, one per row."""
    axis = np.arange(step.n_features_in_) if step.wavelengths_ is None else step.wavelengths_
    scaled_axis = 2 * (axis - axis.min()) / (np.ptp(axis) or 1.0) - 1
    return np.polynomial.legendre.legvander(scaled_axis, min(degree, len(axis) - 1)).T


def _orthonormalize(rows: FloatArray) -> FloatArray:
    # Unit norms make the rank decision independent of the units of each row.
    norms = np.linalg.norm(rows, axis=1)
    is_nonzero = norms > 0
    return np.ascontiguousarray(orth(rows[is_nonzero].T / norms[is_nonzero]).T)


def _project_out(basis: FloatArray, block: FloatArray, out: FloatArray) -> None:
    """Remove from each spectrum its projection on orthonormal rows that span the constants."""
    # This turns a flat spectrum into exact zeros, which a later step can still detect.
    np.subtract(block, block[:, :1], out=out)
    workspace = np.empty_like(out)
    for vector in basis:
        coefficients = np.multiply(out, vector, out=workspace).sum(axis=1)
        out -= np.multiply(coefficients[:, None], vector, out=workspace)
