"""Dissimilarities between spectra, as Euclidean distances between embedded points."""

import warnings
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags

from vicinal._core.checks import (
    align_rows,
    check_choice,
    check_count,
    check_library,
    check_queries,
    check_targets,
    parse_scale,
)
from vicinal._core.threads import limit_blas_threads, run_parallel_chunks
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal._kernels.compilation import as_read_only
from vicinal._kernels.pls import PLSSettings, fit_pls
from vicinal._kernels.search import normalize_rows, project_rows
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.linear.pca import compute_principal_axes
from vicinal.neighbors.index import PointIndex, SearchIndex, WindowIndex
from vicinal.neighbors.opc import compute_opc_curve

METRICS = ("euclidean", "mahalanobis", "cosine", "angle", "correlation")
DEFAULT_COMPONENT_COUNT = 15
# A standard deviation below this fraction of a column's value is rounding noise.
_CONSTANT_TOLERANCE = 1e-13


class Dissimilarity(TransformerMixin, BaseEstimator):
    """A dissimilarity between spectra, learned from a reference library alone.

    Parameters
    ----------
    metric : {"euclidean", "mahalanobis", "cosine", "angle", "correlation"}, default="euclidean"
        With d the difference of two points in p dimensions, these are sqrt(d'd / p),
        sqrt(d' C^-1 d / p), (1 - cos) / 2, the angle in radians, and (1 - r) / 2.
    projection : {None, "pca", "pls"}, default=None
        Compare scores in place of spectra. A projection always centres. ``"pls"`` needs y, and
        learns from the rows where it is known.
    n_components : int, float or "opc", optional
        A count (15 if not given; fewer where the rank is lower), a fraction of the variance, or
        ``"opc"``: the count at which nearest neighbours agree best on y.
    max_components : int, default=40
        The largest count that a fraction or ``"opc"`` may choose.
    center : bool, default=False
        Subtract the library's mean spectrum.
    scale : bool or "x", default=False
        Divide each column by its standard deviation (divisor n - 1). True also scales the targets
        of a PLS projection.
    window : int, optional
        For ``"correlation"``: average r over all complete windows of this odd width.
    variance_rule : {"cumulative", "each"}, default="cumulative"
        What a fraction means: the components together reach it, or each of them does.

    Attributes
    ----------
    n_components_ : int or None
        The number of scores that are compared; None without a projection.
    scores_ : array of shape (samples, n_components_) or None
    explained_variance_ratio_ : array of shape (n_components_,) or None
    opc_rmsd_ : array or None
        With ``"opc"``, the root mean square difference in y between nearest neighbours on
        1, 2, ... scores. Several targets are standardised and averaged.

    Examples
    --------
    >>> X = [[0.0, 0.0], [3.0, 3.0]]
    >>> Dissimilarity("euclidean").fit(X).pairwise(X).tolist()
    [[0.0, 3.0], [3.0, 0.0]]
    """

    scores_: FloatArray | None

    def __init__(
        self,
        metric: str = "euclidean",
        *,
        projection: str | None = None,
        n_components: float | str | None = None,
        max_components: int = 40,
        center: bool = False,
        scale: bool | str = False,
        window: int | None = None,
        variance_rule: str = "cumulative",
    ) -> None:
        self.metric = metric
        self.projection = projection
        self.n_components = n_components
        self.max_components = max_components
        self.center = center
        self.scale = scale
        self.window = window
        self.variance_rule = variance_rule

    def fit(self, X: TableLike, y: TableLike | None = None) -> Self:
        """Learn means, scales and axes. ``y`` may have missing values, or hold class labels."""
        values = check_library(self, X)
        return self.fit_arrays(values, self.encode_targets(X, y))

    def encode_targets(self, X: TableLike, y: TableLike | None) -> FloatArray | None:
        """Return y as a matrix, with indicators for classes; None if these settings ignore y."""
        if not (self.projection == "pls" or (self.projection and self.n_components == "opc")):
            return None
        if y is None:
            raise InvalidDataError(
                "A PLS projection or n_components='opc' requires y to be passed, but the target "
                "y is None."
            )
        table = pd.DataFrame(np.asarray(align_rows(X, y))).infer_objects()
        labels = table[0]
        if table.shape[1] == 1 and labels.dropna().map(type).eq(str).any():
            return pd.get_dummies(labels, dtype=float).mask(labels.isna()).to_numpy()
        return check_targets(X, y, allow_missing=True).reshape(len(table), -1)

    def check_settings(self, column_count: int) -> None:
        """Raise if the settings conflict with each other or with the number of columns."""
        check_choice("metric", self.metric, METRICS)
        check_choice("projection", self.projection, (None, "pca", "pls"))
        check_choice("variance_rule", self.variance_rule, ("cumulative", "each"))
        check_count("max_components", self.max_components)
        parse_scale(self.scale)

        requested = self.n_components
        is_fraction = isinstance(requested, Real) and 0 < float(requested) <= 1
        if isinstance(requested, Integral):
            check_count("n_components", requested)
        elif requested not in (None, "opc") and not is_fraction:
            raise InvalidParameterError(
                f"n_components={requested!r}, but it must be a count, a fraction of the variance "
                "up to 1, or 'opc'."
            )
        if requested is not None and self.projection is None:
            warnings.warn(
                f"n_components={requested!r} has no effect without projection='pca' or 'pls'.",
                stacklevel=4,
            )

        if self.window is None:
            return
        if self.metric != "correlation" or self.projection:
            raise InvalidParameterError(
                f"window={self.window} needs metric='correlation' and no projection."
            )
        if check_count("window", self.window, 3) % 2 == 0 or self.window > column_count:
            raise InvalidParameterError(
                f"window={self.window}, but it must be odd and at most the {column_count} "
                "wavelengths."
            )

    def fit_arrays(
        self, X: FloatArray, Y: FloatArray | None, row_weights: FloatArray | None = None
    ) -> Self:
        """`fit` on validated arrays.

        ``row_weights`` weight the PLS projection. Nothing is learned from a row of weight 0.
        """
        if row_weights is not None and not row_weights.all():
            rows = np.flatnonzero(row_weights)
            self.fit_arrays(X[rows], None if Y is None else Y[rows], row_weights[rows])
            if self.projection:
                self.scores_ = self._compute_scores(X)
            return self
        set_default_columns(self, X)
        self.check_settings(X.shape[1])
        self.mean_: FloatArray | None = None
        self.gain_: FloatArray | None = None
        self.axes_: FloatArray | None = None
        self.whitening_: FloatArray | None = None
        self.scores_ = None
        self.explained_variance_ratio_: FloatArray | None = None
        self.opc_rmsd_: FloatArray | None = None
        self.n_components_: int | None = None
        with limit_blas_threads():
            if self.projection != "pls":  # PLS learns its own mean and gain
                if self.center or self.projection:
                    self.mean_ = X.mean(axis=0)
                if self.scale:
                    self.gain_ = compute_inverse_deviations(X)
            if self.projection:
                self._fit_projection(X, Y, row_weights)
            if self.metric == "mahalanobis":
                points = self._compute_scores(X) if self.scores_ is None else self.scores_
                self._fit_whitening(points)
        return self

    def _fit_projection(
        self, X: FloatArray, Y: FloatArray | None, row_weights: FloatArray | None
    ) -> None:
        requested = DEFAULT_COMPONENT_COUNT if self.n_components is None else self.n_components
        max_count = int(requested) if isinstance(requested, Integral) else self.max_components
        max_count = min(max_count, *X.shape)
        is_complete = np.ones(len(X), bool) if Y is None else ~np.isnan(Y).any(axis=1)
        if not is_complete.any():
            raise InvalidDataError(f"None of the {len(X)} samples has every reference value.")

        if self.projection == "pls":
            assert Y is not None
            weights = np.where(is_complete, 1.0 if row_weights is None else row_weights, 0.0)
            axes, ratios = self._fit_pls_axes(X, np.nan_to_num(Y), weights, max_count)
        if self.projection == "pca" or not len(axes):  # PLS has no axes if y is constant
            centered = self._compute_scores(X)
            axes, variances = compute_principal_axes(centered, max_count)
            ratios = variances * (len(X) - 1) / np.vdot(centered, centered)
        if not len(axes):  # all rows are equal
            axes = np.zeros((1, X.shape[1]))
            ratios = np.zeros(1)
        self.axes_ = axes if self.gain_ is None else axes * self.gain_
        scores = self._compute_scores(X)

        if isinstance(requested, str):
            assert Y is not None
            rows = is_complete if self.projection == "pls" else slice(None)
            self.opc_rmsd_ = compute_opc_curve(scores[rows], Y[rows])
            count = int(self.opc_rmsd_.argmin()) + 1
        elif isinstance(requested, Integral):
            count = len(axes)
        elif self.variance_rule == "each":
            count = max(1, int((ratios >= requested).sum()))
        else:
            count = min(len(axes), int((ratios.cumsum() < requested).sum()) + 1)
        self.n_components_ = count
        self.explained_variance_ratio_ = ratios[:count]
        self.axes_ = self.axes_[:count].copy()
        self.scores_ = scores[:, :count].copy()

    def _fit_pls_axes(
        self, X: FloatArray, Y: FloatArray, weights: FloatArray, max_count: int
    ) -> tuple[FloatArray, FloatArray]:
        """Set the mean and the gain, and return the axes and their explained variance ratios."""
        scale_x, scale_y = parse_scale(self.scale)
        models = fit_pls(X, Y, weights, max_count, PLSSettings(scale_x=scale_x, scale_y=scale_y))
        rank = models.rank[0]
        self.mean_ = models.x_mean[0]
        if scale_x:  # from the divisor n to n - 1
            self.gain_ = models.x_gain[0] * np.sqrt(1 - 1 / np.count_nonzero(weights))
        variances = models.score_variances[0, :rank] * (models.loadings[0, :rank] ** 2).sum(axis=1)
        return models.rotations[0, :rank], variances / models.x_variance[0].sum()

    def _fit_whitening(self, points: FloatArray) -> None:
        gain = compute_inverse_deviations(points)  # so that the rank does not depend on the units
        standardized = (points - points.mean(axis=0)) * gain
        axes, variances = compute_principal_axes(standardized, points.shape[1])
        if len(axes) < np.count_nonzero(gain) and not self.projection:
            warnings.warn(
                f"The covariance of the {points.shape[1]} wavelengths is singular (rank "
                f"{len(axes)}), so the Mahalanobis distance uses its pseudo-inverse. "
                "projection='pca' or 'pls' gives a better conditioned distance.",
                stacklevel=4,
            )
        whitening = axes * gain / np.sqrt(variances)[:, None]
        self.whitening_ = whitening if len(axes) else np.zeros((1, points.shape[1]))

    def _compute_scores(self, X: FloatArray) -> FloatArray:
        if self.axes_ is not None:
            return project(X, self.mean_, self.axes_)
        if self.mean_ is not None:
            X = X - self.mean_
        return X if self.gain_ is None else X * self.gain_

    def transform(self, X: TableLike) -> FloatArray:
        """Return the scores or, without a projection, the centred and scaled spectra."""
        return np.array(self._compute_scores(check_queries(self, X)))

    def get_feature_names_out(self, input_features: TableLike | None = None) -> LabelArray:
        """Return names for the columns of `transform`."""
        prefix = self.projection or "x"
        count = self.n_components_ or self.n_features_in_
        return np.array([f"{prefix}{number}" for number in range(1, count + 1)], dtype=object)

    def pairwise(self, X: TableLike, Y: TableLike | None = None) -> FloatArray:
        """Return the full matrix of dissimilarities from each row of X to each of Y (or of X)."""
        queries = self.embed_spectra(check_queries(self, X))
        points = queries if Y is None else self.embed_spectra(check_queries(self, Y))
        index = self.build_index(points)
        matrix = np.empty((len(queries), len(points)))

        def process_chunk(chunk: slice) -> None:
            matrix[chunk] = self.convert_from_squared(index.compute_distances(queries[chunk]))

        run_parallel_chunks(
            process_chunk, len(queries), 4 * index.query_cost, max_chunk_size=index.max_block_size
        )
        return matrix

    def embed_spectra(self, X: FloatArray, scores: FloatArray | None = None) -> FloatArray:
        """Return points whose Euclidean distance increases with the dissimilarity.

        X must be validated. ``scores`` are its scores, if they have been computed already.
        """
        if self.metric == "euclidean" and self.axes_ is None and self.gain_ is None:
            return X  # centring would change only the rounding
        points = self._compute_scores(X) if scores is None else scores
        if self.whitening_ is not None:
            return project(points, None, self.whitening_)
        if self.metric == "euclidean" or self.window:
            return points
        center = self.metric == "correlation"
        normalized = np.empty((len(X), points.shape[1] + 1))
        run_parallel_chunks(
            lambda chunk: normalize_rows(as_read_only(points[chunk]), center, normalized[chunk]),
            len(X),
            20 * points.shape[1],
        )
        return normalized

    def build_index(self, points: FloatArray) -> SearchIndex:
        """Return the search index of embedded points."""
        return WindowIndex(points, int(self.window)) if self.window else PointIndex(points)

    @property
    def _dimension_count(self) -> int:
        if self.whitening_ is not None:
            return len(self.whitening_)
        return self.n_components_ or self.n_features_in_

    def convert_from_squared(self, squares: FloatArray) -> FloatArray:
        """Return the dissimilarities for these squared distances of embedded points."""
        if self.metric == "angle":
            angles = 2 * np.arcsin(np.minimum(np.sqrt(squares) / 2, 1))
            return np.where(squares < np.inf, angles, np.inf)
        if self.metric in ("cosine", "correlation"):
            return squares / 4
        return np.sqrt(squares / self._dimension_count)

    def convert_to_squared(self, distance: float) -> float:
        """The inverse of `convert_from_squared`."""
        if self.metric == "angle":
            return float(2 * np.sin(min(distance, np.pi) / 2)) ** 2
        if self.metric in ("cosine", "correlation"):
            return 4 * distance
        return distance**2 * self._dimension_count

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.projection == "pls" or self.n_components == "opc"
        return tags


def resolve_dissimilarity(dissimilarity: Dissimilarity | str | None) -> Dissimilarity:
    """Return an unfitted copy of a `Dissimilarity`, or one for a metric's name."""
    if dissimilarity is None:
        return Dissimilarity()
    if isinstance(dissimilarity, Dissimilarity):
        return clone(dissimilarity)
    if not isinstance(dissimilarity, str):
        raise InvalidParameterError(
            f"dissimilarity is of type {type(dissimilarity).__name__}, but it must be a "
            f"Dissimilarity or one of {', '.join(map(repr, METRICS))}. Precomputed matrices and "
            "callables are not supported."
        )
    check_choice("dissimilarity", dissimilarity, METRICS)
    return Dissimilarity(dissimilarity)


def set_default_columns(estimator: BaseEstimator, X: FloatArray) -> None:
    """Record the columns of a plain array, unless `check_library` has recorded those of a table."""
    vars(estimator).setdefault("n_features_in_", X.shape[1])
    vars(estimator).setdefault("wavelengths_", None)


def compute_inverse_deviations(X: FloatArray) -> FloatArray:
    """Return 1 / sd of each column, and 0 for a column that is constant up to rounding."""
    deviations = (X - X[0]).std(axis=0, ddof=min(1, len(X) - 1))
    is_variable = deviations > _CONSTANT_TOLERANCE * np.abs(X[0])
    return np.divide(1, deviations, out=np.zeros(X.shape[1]), where=is_variable)


def project(X: FloatArray, mean: FloatArray | None, axes: FloatArray) -> FloatArray:
    """Return (X - mean) axes', with a rounding that does not depend on the other rows of X."""
    scores = np.empty((len(X), len(axes)))
    axes = as_read_only(axes)
    origin = as_read_only(np.zeros(X.shape[1]) if mean is None else mean)
    run_parallel_chunks(
        lambda chunk: project_rows(as_read_only(X[chunk]), origin, axes, scores[chunk]),
        len(X),
        axes.size,
    )
    return scores
