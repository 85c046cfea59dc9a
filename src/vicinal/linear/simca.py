"""Soft independent modelling of class analogy (SIMCA), with data-driven limits."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from vicinal._core.checks import (
    check_count,
    check_labels,
    check_library,
    check_number,
    check_queries,
    preserve_frame,
)
from vicinal._core.estimators import AlignedClassifierMixin
from vicinal._core.formatting import format_names
from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray, TableLike
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.linear.outliers import estimate_upper_quantile
from vicinal.linear.pca import compute_principal_axes
from vicinal.linear.standardization import divide_or_zero, standardize_columns
from vicinal.linear.subspace import PCASubspace, compute_held_out_distances, estimate_noise_levels
from vicinal.scoring import make_adaptive_folds, replicate_groups

type ClassLabel = str | int | float | bool

_FOLD_COUNT = 10
_MIN_SAMPLES_PER_CLASS = 3
# Upper bounds on a count that is chosen by explained variance.
_MAX_AUTOMATIC_COMPONENTS = 20
_MIN_ROWS_PER_COMPONENT = 3
_DEGREES_OF_FREEDOM_RANGE = (1.0, 250.0)
_NEAREST = "nearest"
_UNKNOWN_TEXT_LABEL = "unknown"


class AcceptanceCoordinates(NamedTuple):
    """The content of the acceptance plot of one class.

    A row is accepted where ``score_ratios / score_limit + residual_ratios / residual_limit`` is
    at most 1: below the straight line between the two limits.

    Attributes
    ----------
    score_ratios, residual_ratios : ndarray of shape (queries,)
        h / h0 and q / q0: each squared distance over its held-out mean in the class.
    score_limit, residual_limit : float
    is_accepted : ndarray of shape (queries,)
    """

    score_ratios: FloatArray
    residual_ratios: FloatArray
    score_limit: float
    residual_limit: float
    is_accepted: BoolArray


@dataclass(frozen=True, eq=False)
class ClassModel:
    """The PCA model of one class, and the distribution of its two squared distances."""

    subspace: PCASubspace
    mean_distances: FloatArray  # (h0, q0)
    degrees_of_freedom: FloatArray  # (N_h, N_q)
    limit: float  # on N_h h / h0 + N_q q / q0

    def compute_ratios(self, X: FloatArray) -> FloatArray:
        """Return h / h0 and q / q0: (rows, 2)."""
        return self.subspace.compute_distances(X, scale_residuals=True) ** 2 / self.mean_distances

    def combine_ratios(self, ratios: FloatArray) -> FloatArray:
        """Return the total distance over its limit."""
        return (ratios * self.degrees_of_freedom).sum(axis=1) / self.limit


class SIMCAClassifier(AlignedClassifierMixin, BaseEstimator):
    """A PCA model per class, each of which accepts or rejects a spectrum on its own.

    A spectrum may be accepted by no class, by one or by several. The total distance to a class is
    ``N_h h / h0 + N_q q / q0``, for the squared score distance h and the squared orthogonal
    distance q. h0 and q0 are their means, and ``N = 2 mean**2 / variance``. These and the limit
    are estimated from ten-fold held-out distances within the class.

    Parameters
    ----------
    n_components : int or float, default=0.99
        The count for every class, or the fraction of each class's variance to explain. A
        fraction gives at most 20 components, and at most one per three rows.
    alpha : float, default=0.05
        The fraction of a class's own new samples that it rejects.
    scale : bool, default=False
        Divide each column by its standard deviation within the class.
    outlier_label : str, int or None, default=None
        What `predict` returns where no class accepts. None is "unknown" for text classes, and -1
        for numbers (or one below the lowest class, if that is negative). ``"nearest"`` returns
        the nearest class anyway.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    n_components_per_class_ : ndarray of shape (classes,)
    class_models_ : list

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 5)) + np.repeat([0, 10], 30)[:, None]
    >>> model = SIMCAClassifier(2).fit(X, ["oat"] * 30 + ["rye"] * 30)
    >>> model.predict([[0] * 5, [10] * 5, [5] * 5]).tolist()
    ['oat', 'rye', 'unknown']
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        n_components: float = 0.99,
        *,
        alpha: float = 0.05,
        scale: bool = False,
        outlier_label: ClassLabel | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.outlier_label = outlier_label

    def fit(self, X: TableLike, y: TableLike, groups: TableLike | None = None) -> Self:
        """Fit a model per class. With ``groups``, ``alpha`` holds for the rows of new groups."""
        if isinstance(self.n_components, Integral):
            check_count("n_components", self.n_components)
        else:
            check_number("n_components", self.n_components, 0, 1, exclude_low=True)
        check_number("alpha", self.alpha, 0, 0.5, exclude_low=True)
        values = check_library(self, X, min_samples=_MIN_SAMPLES_PER_CLASS)
        self.classes_, class_codes = check_labels(X, y)
        if self._resolve_outlier_label() in self.classes_.tolist():
            raise InvalidParameterError(
                f"{self._resolve_outlier_label()!r} is a class, so it cannot mark rejected "
                "spectra; set outlier_label to another value."
            )
        group_codes = replicate_groups(preserve_frame(X, values), groups)
        self.class_models_ = []
        for code, label in enumerate(self.classes_.tolist()):
            rows = np.flatnonzero(class_codes == code)
            self.class_models_.append(self._fit_class(label, values[rows], group_codes[rows]))
        return self

    def _fit_class(self, label: ClassLabel, X: FloatArray, group_codes: IntArray) -> ClassModel:
        sample_count = len(np.unique(group_codes))
        if sample_count < _MIN_SAMPLES_PER_CLASS:
            raise InvalidDataError(
                f"Class {label!r} has {sample_count} sample(s) or group(s), but its limit needs "
                f"at least {_MIN_SAMPLES_PER_CLASS}."
            )
        folds = make_adaptive_folds(_FOLD_COUNT, X, None, group_codes, default=_FOLD_COUNT)
        max_rank = min(len(train) for train, _ in folds) - 1
        component_count = min(self._choose_component_count(X), max_rank)
        subspace = PCASubspace.fit(X, component_count, scale=self.scale)
        held_out = compute_held_out_distances(
            X, folds, component_count, scale=self.scale, scale_residuals=True
        )

        # Where the components span the data, a distance is rounding error with no distribution.
        noise_levels = estimate_noise_levels(divide_or_zero(X, subspace.scale))
        distances = np.maximum(held_out, noise_levels) ** 2
        means = np.maximum(distances.mean(axis=0), np.finfo(float).tiny)
        ratios = distances / means
        is_noise = (held_out <= noise_levels).all(axis=0)
        with np.errstate(divide="ignore"):
            degrees_of_freedom = np.clip(2 / ratios.var(axis=0, ddof=1), *_DEGREES_OF_FREEDOM_RANGE)
        degrees_of_freedom[is_noise] = 1.0
        ratios[:, is_noise] = 0.0
        limit = estimate_upper_quantile(ratios @ degrees_of_freedom, self.alpha)
        return ClassModel(subspace, means, degrees_of_freedom, limit or 1.0)

    def _choose_component_count(self, X: FloatArray) -> int:
        if isinstance(self.n_components, Integral):
            return int(self.n_components)
        standardized, *_ = standardize_columns(X, scale=self.scale)
        max_count = min(_MAX_AUTOMATIC_COMPONENTS, len(X) // _MIN_ROWS_PER_COMPONENT)
        _, variances = compute_principal_axes(standardized, max_count)
        required_variance = self.n_components * standardized.var(axis=0, ddof=1).sum()
        return min(int(np.searchsorted(variances.cumsum(), required_variance)) + 1, max_count)

    def _resolve_outlier_label(self) -> ClassLabel:
        if self.outlier_label is not None:
            return self.outlier_label
        if self.classes_.dtype.kind in "biuf":
            return min(int(self.classes_.min()), 0) - 1
        return _UNKNOWN_TEXT_LABEL

    @property
    def n_components_per_class_(self) -> IntArray:
        """The number of components of each class."""
        return np.array([len(model.subspace.axes) for model in self.class_models_])

    def compute_relative_distances(self, X: TableLike) -> FloatArray:
        """Return the total distance to each class over its limit: (queries, classes)."""
        queries = check_queries(self, X)
        with np.errstate(over="ignore"):
            return np.column_stack(
                [
                    model.combine_ratios(model.compute_ratios(queries))
                    for model in self.class_models_
                ]
            )

    def predict_membership(self, X: TableLike) -> BoolArray:
        """Return whether each of ``classes_`` accepts each spectrum: (queries, classes)."""
        return self.compute_relative_distances(X) <= 1

    def predict_sets(self, X: TableLike) -> list[list[ClassLabel]]:
        """Return the classes that accept each spectrum, nearest first; none, one or several."""
        distances = self.compute_relative_distances(X)
        orders = np.argsort(distances, axis=1, kind="stable")
        accepted_counts = (distances <= 1).sum(axis=1)
        return [
            self.classes_[order[:count]].tolist()
            for order, count in zip(orders, accepted_counts, strict=True)
        ]

    def predict(self, X: TableLike) -> LabelArray:
        """Return the nearest class that accepts each spectrum, or else ``outlier_label``."""
        distances = self.compute_relative_distances(X)
        nearest_codes = distances.argmin(axis=1)
        if self.outlier_label == _NEAREST:
            return self.classes_[nearest_codes]
        outlier_label = self._resolve_outlier_label()
        labels = [*self.classes_.tolist(), outlier_label]
        # NumPy would convert numbers to text if the two were mixed.
        is_mixed = isinstance(outlier_label, str) != isinstance(labels[0], str)
        label_array = np.array(labels, dtype=object if is_mixed else None)
        return label_array[np.where(distances.min(axis=1) <= 1, nearest_codes, -1)]

    def compute_acceptance(self, X: TableLike, label: ClassLabel) -> AcceptanceCoordinates:
        """Return the coordinates and the boundary of the acceptance plot of class ``label``."""
        check_is_fitted(self, "class_models_")
        labels = self.classes_.tolist()
        if label not in labels:
            raise InvalidParameterError(
                f"label={label!r} is not a class; the classes are {format_names(labels)}."
            )
        model = self.class_models_[labels.index(label)]
        with np.errstate(over="ignore"):
            ratios = model.compute_ratios(check_queries(self, X))
        score_limit, residual_limit = (model.limit / model.degrees_of_freedom).tolist()
        return AcceptanceCoordinates(
            score_ratios=ratios[:, 0],
            residual_ratios=ratios[:, 1],
            score_limit=score_limit,
            residual_limit=residual_limit,
            is_accepted=model.combine_ratios(ratios) <= 1,
        )
