"""Shrinkage linear discriminant analysis (LDA) as an ensemble member."""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from vicinal._core.arrays import count_distinct
from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.members.component_ranges import format_range
from vicinal.ensemble.members.protocol import Member, TrainingSet
from vicinal.ensemble.views import View, ViewCache
from vicinal.linear.within_class import WithinClassBasis
from vicinal.neighbors.dissimilarity import project
from vicinal.neighbors.microaggregation import MIN_CLUSTER_SIZE

MAX_DIMENSION_COUNT = 400

_SHRINKAGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
# LDA is overconfident where its covariance is overfitted or the classes are not Gaussian.
_INVERSE_TEMPERATURES = (1.0, 0.3, 0.1, 0.03)
# The logit of a class that the training rows lack. Unlike -inf, it is safe in any softmax.
_ABSENT_CLASS_LOGIT = -1e30


@dataclass(frozen=True, eq=False)
class DiscriminantMember(Member):
    """Class probabilities by LDA, with a candidate per shrinkage and inverse temperature."""

    model_name: ClassVar[str] = "shrinkage LDA"

    views: tuple[View, ...]
    scale: bool = False
    is_compact: bool = False  # omit the classes whose mean would reveal single samples
    settings: tuple[tuple[float, float], ...] = tuple(product(_SHRINKAGES, _INVERSE_TEMPERATURES))
    mean: FloatArray | None = None
    coefficients: FloatArray | None = None  # (candidates x classes, view columns)
    intercepts: FloatArray | None = None  # (candidates, classes)

    def fit(self, training: TrainingSet) -> Self:
        basis = WithinClassBasis.fit(
            training.spectra.transform(self.views[0]),
            training.Y.argmax(axis=1),
            training.Y.shape[1],
            scale=self.scale,
            max_dimension_count=MAX_DIMENSION_COUNT,
        )
        priors = training.Y.mean(axis=0)
        if self.is_compact:
            sample_counts = [count_distinct(training.group_codes[row > 0]) for row in training.Y.T]
            priors[np.array(sample_counts) < MIN_CLUSTER_SIZE] = 0.0
        class_means = np.where(priors[:, None] > 0, basis.class_means, 0.0)
        log_priors = np.log(priors, out=np.full_like(priors, _ABSENT_CLASS_LOGIT), where=priors > 0)
        coefficients = []
        intercepts = []
        for shrinkage, inverse_temperature in self.settings:
            # logit = t (x' S^-1 m - m' S^-1 m / 2) + log(prior), for class mean m
            weights = inverse_temperature * class_means * basis.compute_precisions(shrinkage)
            coefficients.append(weights @ basis.axes)
            intercepts.append(log_priors - (weights * class_means).sum(axis=1) / 2)
        return replace(
            self,
            mean=basis.mean,
            coefficients=np.vstack(coefficients),
            intercepts=np.array(intercepts),
        )

    def predict(self, queries: ViewCache) -> FloatArray:
        assert self.coefficients is not None
        assert self.intercepts is not None
        logits = project(queries.transform(self.views[0]), self.mean, self.coefficients)
        return softmax(logits.reshape(-1, *self.intercepts.shape) + self.intercepts, axis=2)

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        selected = np.flatnonzero(weights)
        return replace(self, settings=tuple(self.settings[index] for index in selected)), selected

    def make_compact(self) -> Self:
        return replace(self, is_compact=True)

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        raise NotImplementedError("Class probabilities have no regression coefficients.")

    def describe_settings(self) -> str:
        text = f"shrinkage {format_range([shrinkage for shrinkage, _ in self.settings])}"
        return f"{text}, scaled" if self.scale else text

    def estimate_bytes_per_row(self) -> int:
        return 0
