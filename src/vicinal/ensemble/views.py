"""Views: the preprocessings that the ensemble tries. None learns from the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.compilation import as_read_only
from vicinal._kernels.search import normalize_rows
from vicinal.ensemble.projection import Projection, fit_projection, sample_rows

# At least this many principal axes are computed, so that members with fewer can share them.
_MIN_SHARED_SCORE_COUNT = 60
_BLOCK_VALUE_COUNT = 1 << 16
# A larger view is recomputed, which costs less than the fits that use it.
_MAX_CACHED_BYTES = 50e6

type ViewKey = tuple[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class View:
    """Optionally -ln(max(x, floor)) and SNV, then a strided convolution, and optionally SNV."""

    recipe: str  # `parse_steps` turns it into steps that equal this view up to a constant factor
    kernel: FloatArray
    windows: IntArray  # (outputs, kernel length): the input columns of each output
    column_count: int
    snv_before: bool = False
    snv_after: bool = False
    absorbance_floor: float | None = None

    @property
    def key(self) -> ViewKey:
        """Equal for equal views of one ensemble, which are distinct objects after loading."""
        return self.recipe, self.windows.shape

    @property
    def output_count(self) -> int:
        return len(self.windows)

    @cached_property
    def _matrix(self) -> csr_array:
        values = np.tile(self.kernel, self.output_count)
        row_starts = len(self.kernel) * np.arange(self.output_count + 1)
        shape = self.output_count, self.column_count
        return csr_array((values, self.windows.ravel(), row_starts), shape)

    def transform(self, X: FloatArray, rows: IntArray | None = None) -> FloatArray:
        """Return the view of X, or of ``X[rows]`` without copying those rows first."""
        output = np.empty((len(X) if rows is None else len(rows), self.output_count))

        def transform_chunk(chunk: slice) -> None:
            block = self._convert_to_absorbance(X[chunk] if rows is None else X[rows[chunk]])
            if self.snv_before:
                block = _normalize(block)
            block = (self._matrix @ block.T).T
            output[chunk] = _normalize(block) if self.snv_after else block

        row_cost = 10.0 * (self.column_count + self.windows.size)
        max_chunk_size = max(1, _BLOCK_VALUE_COUNT // self.column_count)
        run_parallel_chunks(transform_chunk, len(output), row_cost, max_chunk_size=max_chunk_size)
        return output

    def _convert_to_absorbance(self, X: FloatArray) -> FloatArray:
        if self.absorbance_floor is None:
            return X
        return -np.log(np.maximum(X, self.absorbance_floor))

    def backpropagate(self, gradients: FloatArray, X: FloatArray) -> FloatArray:
        """Map each row's gradient on the view to its spectrum, with SNV's divisors held fixed."""
        signal = self._convert_to_absorbance(X)
        if self.snv_after:
            gradients = _backpropagate_snv(gradients, signal @ self._matrix.T)
        gradients = gradients @ self._matrix
        if self.snv_before:
            gradients = _backpropagate_snv(gradients, signal)
        if self.absorbance_floor is not None:
            gradients = -gradients / np.where(self.absorbance_floor < X, X, np.inf)
        return gradients


class ViewCache:
    """Some rows of a matrix of spectra, with their views and principal scores cached."""

    def __init__(self, X: FloatArray, rows: IntArray | None = None) -> None:
        self._X = X
        self._rows = rows
        self._outputs: dict[ViewKey, FloatArray] = {}
        self._principal_scores: dict[tuple[ViewKey, bool, int], tuple[Projection, FloatArray]] = {}

    def __len__(self) -> int:
        return len(self._X if self._rows is None else self._rows)

    def transform(self, view: View) -> FloatArray:
        """Return the view of the rows. The result is shared, so it must not be modified."""
        output = self._outputs.get(view.key)
        if output is None:
            output = view.transform(self._X, self._rows)
            if output.nbytes <= _MAX_CACHED_BYTES:
                self._outputs[view.key] = output
        return output

    def project(self, views: Sequence[View], projections: Sequence[Projection]) -> FloatArray:
        """Return the concatenated scores of each view under its projection."""
        pairs = zip(views, projections, strict=True)
        return np.hstack([projection.transform(self.transform(view)) for view, projection in pairs])

    def fit_principal_scores(
        self, view: View, scale: bool, score_count: int
    ) -> tuple[Projection, FloatArray]:
        """Return the view's principal axes and scores: ``score_count``, or the rank if lower."""
        shared_count = max(score_count, _MIN_SHARED_SCORE_COUNT)
        key = view.key, scale, shared_count
        if key not in self._principal_scores:
            X = self.transform(view)
            rows = sample_rows(len(X), np.random.default_rng(0))
            projection = fit_projection(X, rows, shared_count, scale)
            self._principal_scores[key] = projection, projection.transform(X)
        (mean, axes), scores = self._principal_scores[key]
        return Projection(mean, axes[:score_count]), scores[:, :score_count]


def _normalize(block: FloatArray) -> FloatArray:
    """Apply SNV up to a constant factor. A flat spectrum becomes 0."""
    output = np.empty((len(block), block.shape[1] + 1))
    normalize_rows(as_read_only(block), True, output)
    return output[:, :-1]


def _backpropagate_snv(gradients: FloatArray, X: FloatArray) -> FloatArray:
    norms = np.linalg.norm(X - X.mean(axis=1, keepdims=True), axis=1, keepdims=True)
    centered = gradients - gradients.mean(axis=1, keepdims=True)
    return centered / np.where(norms > 0, norms, np.inf)
