"""Local PLS discriminant analysis: on class indicators, or by LDA or QDA on the local scores."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from vicinal._core.checks import check_choice, check_labels, check_number
from vicinal._core.estimators import AlignedClassifierMixin
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal._kernels.discriminant import compute_log_posteriors
from vicinal.exceptions import InvalidParameterError
from vicinal.local.base import LocalModel, store_parameters
from vicinal.local.plan import EXACT_PRECISION, LocalFitPlan, LocalFits
from vicinal.neighbors import Dissimilarity
from vicinal.neighbors.search import NeighborhoodSize

type Priors = str | Mapping[Hashable, float] | TableLike


class LocalPLSClassifier(AlignedClassifierMixin, LocalModel):
    """For each query, a weighted PLS on the class indicators of its neighbours.

    Parameters
    ----------
    n_neighbors, n_components, dissimilarity, bandwidth, scale, n_jobs
        As in `LocalPLSRegressor`, and so are ``radius``, ``min_neighbors``, the spiked rows,
        ``cutoff``, ``weight_floor``, ``squared`` and ``algorithm``.
    discriminant : {"regression", "lda", "qda"}, default="regression"
        Take the predicted indicators themselves, or Gaussian densities on the local scores.
    priors : {"proportional", "uniform"}, dict or sequence, default="proportional"
        The class frequencies of new samples: the library's, equal ones, or numbers by class (or in
        sorted order). Each probability is multiplied by its prior over the library's frequency.
    balance : bool, default=False
        Give every class the same weight in the PLS projection of the dissimilarity.
    pooling : float, default=0.0
        For QDA, the fraction of the pooled covariance in each class's. In a direction that a class
        does not span, it takes the pooled variance.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    neighbors_ : SpectralNeighbors

    Examples
    --------
    >>> X, y = [[0.0], [0.1], [1.0], [1.1]], ["hay", "hay", "silage", "silage"]
    >>> LocalPLSClassifier(n_neighbors=3, n_components=1).fit(X, y).predict([[0.9]]).tolist()
    ['silage']
    """

    discriminant: str
    priors: Priors
    balance: bool
    pooling: float

    def __init__(
        self,
        n_neighbors: int | str | None = "auto",
        n_components: int = 10,
        *,
        dissimilarity: Dissimilarity | str | None = None,
        bandwidth: float | None = 2.0,
        scale: bool | str = False,
        discriminant: str = "regression",
        priors: Priors = "proportional",
        balance: bool = False,
        pooling: float = 0.0,
        radius: float | None = None,
        min_neighbors: int = 1,
        include: TableLike | None = None,
        exclude: TableLike | None = None,
        include_ids: TableLike | None = None,
        exclude_ids: TableLike | None = None,
        cutoff: float = 4.0,
        weight_floor: float = 1e-4,
        squared: bool = False,
        algorithm: str = "kernel",
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def _encode_targets(self, X: TableLike, y: TableLike) -> FloatArray:
        self.classes_, codes = check_labels(X, y)
        return (codes[:, None] == np.arange(len(self.classes_))).astype(float)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("discriminant", self.discriminant, ("regression", "lda", "qda"))
        check_number("pooling", self.pooling, 0, 1)
        self._resolve_priors()

    def _resolve_priors(self) -> FloatArray | None:
        """Return a prior per class, or None if the priors are the library's frequencies."""
        priors = self.priors
        classes = self.classes_.tolist()
        if isinstance(priors, str):
            check_choice("priors", priors, ("proportional", "uniform"))
            return np.ones(len(classes)) if priors == "uniform" else None
        if isinstance(priors, Mapping):
            priors = [priors.get(label, np.nan) for label in classes]
        values = np.asarray(priors, dtype=float)
        if values.shape != (len(classes),) or not (np.isfinite(values) & (values > 0)).all():
            raise InvalidParameterError(
                f"priors needs a positive number for each of the classes {classes}."
            )
        return values

    def _compute_projection_weights(self) -> FloatArray | None:
        if not self.balance:
            return self.sample_weight_
        weights = 1 / (self.targets_ @ self._sum_class_weights())
        return weights if self.sample_weight_ is None else weights * self.sample_weight_

    def _sum_class_weights(self) -> FloatArray:
        """Return the total weight of each class, and 1 for a class that has none."""
        weights = self.sample_weight_
        totals = self.targets_.sum(axis=0) if weights is None else weights @ self.targets_
        return np.where(totals > 0, totals, 1.0)

    def build_plan(self, sizes: Sequence[NeighborhoodSize] | None = None) -> LocalFitPlan:
        if self.discriminant == "regression":
            return super().build_plan(sizes)
        # The exponent of a density amplifies the rounding error of the scores.
        return replace(super().build_plan(sizes), needs_scores=True, precision=EXACT_PRECISION)

    def _compute_predictions(self, fits: LocalFits) -> FloatArray:
        if self.discriminant == "regression":
            class_scores = fits.outputs.paths
        else:
            class_scores = self._compute_posteriors(fits)
        priors = self._resolve_priors()
        if priors is None:
            return class_scores
        return normalize_class_scores(class_scores * priors / self._sum_class_weights())

    def _compute_posteriors(self, fits: LocalFits) -> FloatArray:
        indices, counts, weights, _ = fits.neighbors
        _, size_count, bandwidth_count, neighbor_count = weights.shape
        fit_count = math.prod(weights.shape[:3])
        component_count = fits.outputs.query_scores.shape[3]
        labels = self.targets_[indices].argmax(axis=2)
        log_posteriors = np.full((fit_count, component_count + 1, len(self.classes_)), -np.inf)
        compute_log_posteriors(
            fits.outputs.scores.reshape(fit_count, component_count, neighbor_count),
            fits.outputs.query_scores.reshape(fit_count, component_count),
            weights.reshape(fit_count, neighbor_count),
            np.repeat(labels, size_count * bandwidth_count, axis=0),
            np.repeat(counts, bandwidth_count),
            1.0 if self.discriminant == "lda" else float(self.pooling),
            log_posteriors,
        )
        return softmax(log_posteriors, axis=2).reshape(fits.outputs.paths.shape)

    def predict_path(self, X: TableLike) -> FloatArray:
        """Return the class scores, of shape (queries, n_components + 1, classes).

        These are probabilities, or predicted indicators, which may fall outside [0, 1]. A class
        that is absent from a neighbourhood scores 0.
        """
        return self._predict_paths(X)

    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return probabilities by class. Negative indicators become 0, and the rest sum to 1."""
        return normalize_class_scores(self._predict_paths(X)[:, -1])

    def predict(self, X: TableLike) -> LabelArray:
        """Return the most probable class; the first in ``classes_`` on a tie."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


def normalize_class_scores(class_scores: FloatArray) -> FloatArray:
    """Clip negative scores to 0, and scale the last axis to a sum of 1."""
    clipped = np.maximum(class_scores, 0)
    return clipped / clipped.sum(axis=-1, keepdims=True)
