"""The base class of the preprocessing steps, and the protocols that describe a step."""

from typing import ClassVar, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from vicinal._core.axis import match_columns
from vicinal._core.checks import check_library, check_queries, describe_sample, get_fitted_columns
from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import AxisMismatchError, InvalidParameterError, InvalidSpectrumError

# A block of this many values stays in the processor's cache, together with its temporaries.
_BLOCK_VALUE_COUNT = 1 << 16
# In multiply-adds; it only decides whether threads are worth starting.
_COST_PER_VALUE = 30


@runtime_checkable
class Transformer(Protocol):
    """A scikit-learn transformer."""

    def fit(self, X: TableLike, y: TableLike | None = None) -> Self: ...

    def transform(self, X: TableLike) -> TableLike: ...


@runtime_checkable
class SpectralStep(Transformer, Protocol):
    """A transformer that keeps ids and wavelengths, and declares whether it learns from rows."""

    learns: ClassVar[bool]


def learns_from_data(step: object) -> bool:
    """Return whether cross-validation must refit ``step``. Other packages' steps are refitted."""
    return step.learns if isinstance(step, SpectralStep) else True


class Step(TransformerMixin, BaseEstimator):
    """A transformer whose result for a spectrum does not depend on the rest of the batch.

    A subclass implements `_transform_block`, and where needed `_check_parameters`, `_learn` and
    `_prepare`.

    Attributes
    ----------
    learns : bool
        False if ``fit`` reads only the columns, so that cross-validation may apply the step once
        to all rows without leakage.
    """

    learns: ClassVar[bool] = False
    wavelengths_: FloatArray | None
    n_features_in_: int
    # `_prepare` sets one of these if the output columns differ from the input columns.
    _column_indices: IntArray | None = None
    _output_axis: FloatArray | None = None

    def fit(self, X: TableLike, y: TableLike | None = None) -> Self:
        """Check the parameters against X, of shape (samples, wavelengths), and learn from it."""
        self._fit(self._normalize_columns(X), y)
        return self

    def transform(self, X: TableLike) -> TableLike:
        """Return the transformed spectra: an array for an array, a DataFrame for a DataFrame."""
        X = self._normalize_columns(X)
        return self._transform(check_queries(self, X), X)

    def fit_transform(self, X: TableLike, y: TableLike | None = None) -> TableLike:
        """Fit and transform, validating X once."""
        X = self._normalize_columns(X)
        return self._transform(self._fit(X, y), X)

    def get_feature_names_out(self, input_features: TableLike | None = None) -> LabelArray:
        """Return the names of the output columns, as text."""
        check_is_fitted(self)
        names = self._get_fitted_names()
        if names is None:
            names = get_fitted_columns(self)
        if input_features is not None:
            input_names = pd.Index(input_features)
            if len(input_names) != self.n_features_in_:
                raise AxisMismatchError(
                    f"input_features should have length equal to {self.n_features_in_}, "
                    f"not {len(input_names)}."
                )
            if names is None:
                names = input_names
            elif not self._has_placeholder_names(input_names):
                names = input_names[match_columns(names, input_names)]
        if names is None:
            names = pd.Index([f"x{index}" for index in range(self.n_features_in_)])
        labels = [
            f"{name:.12g}" if isinstance(name, float) else str(name)
            for name in self._map_columns(names)
        ]
        return np.array(labels, dtype=object)

    def _check_parameters(self) -> None:
        """Raise for parameters that are invalid for any spectra."""

    def _learn(self, values: FloatArray, X: TableLike, y: TableLike | None) -> None:
        """Set the fitted attributes."""

    def _prepare(self) -> None:
        """Derive the state of `_transform_block` from the parameters and fitted attributes."""

    def _transform_block(self, block: FloatArray, out: FloatArray) -> BoolArray | None:
        """Fill ``out``, and return the mask of rejected rows if the step can reject any.

        Row sums use ``sum(axis=1)`` and not BLAS, whose rounding depends on the batch.
        """
        raise NotImplementedError

    def _describe_rejection(self) -> tuple[str, str]:
        """Return the defect of a rejected spectrum, and the advice for the user."""
        return "is flat", (
            f"it has no signal for {type(self).__name__} to scale. Measure it again, or exclude it."
        )

    def _has_placeholder_names(self, columns: pd.Index) -> bool:
        """Return whether the step should ignore these column names."""
        return False

    def _normalize_columns(self, X: TableLike) -> TableLike:
        if isinstance(X, pd.DataFrame) and self._has_placeholder_names(X.columns):
            return X.set_axis(pd.RangeIndex(X.shape[1]), axis=1)
        return X

    def _fit(self, X: TableLike, y: TableLike | None) -> FloatArray:
        self._check_parameters()
        values = check_library(self, X)
        self._learn(values, X, y)
        self._prepare()
        return values

    def _require_columns(self, min_count: int, description: str) -> None:
        if self.n_features_in_ < min_count:
            raise InvalidParameterError(
                f"{description} needs {min_count} wavelengths or more, but the spectra have "
                f"{self.n_features_in_} feature(s)."
            )

    def _get_fitted_names(self) -> pd.Index | None:
        # By scikit-learn's convention, the attribute is absent unless the names were text.
        names = vars(self).get("feature_names_in_")
        return None if names is None else pd.Index(names)

    def _map_columns(self, columns: pd.Index) -> pd.Index:
        """Return the output columns for the given input columns."""
        if self._output_axis is not None:
            return pd.Index(self._output_axis)
        if self._column_indices is not None:
            return columns[self._column_indices]
        return columns

    def _count_output_columns(self) -> int:
        if self._output_axis is not None:
            return len(self._output_axis)
        if self._column_indices is not None:
            return len(self._column_indices)
        return self.n_features_in_

    def _transform(self, values: FloatArray, X: TableLike) -> TableLike:
        out = np.empty((len(values), self._count_output_columns()))
        is_rejected = np.zeros(len(values), dtype=bool)

        def transform_rows(rows: slice) -> None:
            rejected_rows = self._transform_block(values[rows], out[rows])
            if rejected_rows is not None:
                is_rejected[rows] = rejected_rows

        width = max(values.shape[1], out.shape[1])
        if len(values) * width <= _BLOCK_VALUE_COUNT:
            transform_rows(slice(None))
        else:
            run_parallel_chunks(
                transform_rows,
                len(values),
                _COST_PER_VALUE * width,
                max_chunk_size=max(1, 2 * _BLOCK_VALUE_COUNT // width),
            )
        if is_rejected.any():
            raise InvalidSpectrumError(self._format_rejection(X, is_rejected))
        if not isinstance(X, pd.DataFrame):
            return out
        return pd.DataFrame(out, index=X.index, columns=self._label_output(X.columns), copy=False)

    def _format_rejection(self, X: TableLike, is_rejected: BoolArray) -> str:
        defect, advice = self._describe_rejection()
        other_count = is_rejected.sum() - 1
        if other_count:
            defect += f" (and {other_count} more)"
        return f"The spectrum of {describe_sample(X, is_rejected.argmax())} {defect}: {advice}"

    def _label_output(self, columns: pd.Index) -> pd.Index:
        """Return the output columns, labelled like the spectra that the step was fitted on."""
        fitted_labels = vars(self).get("feature_names_in_", self.wavelengths_)
        if fitted_labels is not None:
            if not np.array_equal(columns, fitted_labels):
                columns = pd.Index(fitted_labels)
        elif self._output_axis is None and columns.equals(pd.RangeIndex(len(columns))):
            # A subset of the positions would be parsed as wavelengths by the next step.
            return pd.RangeIndex(self._count_output_columns())
        return self._map_columns(columns)
