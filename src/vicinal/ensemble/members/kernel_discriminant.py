"""Kernel ridge regression on class indicators, in the metric of the within-class covariance."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.gaussian_process import GaussianProcess
from vicinal.ensemble.inducing_points import condition_on_inducing_points
from vicinal.ensemble.members.discriminant import MAX_DIMENSION_COUNT
from vicinal.ensemble.members.protocol import Member, NeighborWeights, TrainingSet
from vicinal.ensemble.projection import Projection
from vicinal.ensemble.views import View, ViewCache
from vicinal.linear.within_class import WithinClassBasis

_INVERSE_TEMPERATURES = (3.0, 6.0, 12.0)
_NOISE_VARIANCE = 3e-3
_RETAINED_VARIANCE = 0.995
# In a larger library, the largest classes are subsampled.
_MAX_TRAINING_ROWS = 12_000


@dataclass(frozen=True, eq=False)
class KernelDiscriminantMember(Member):
    """A Matern 3/2 kernel on whitened spectra, with a candidate per inverse temperature.

    One factorisation serves all classes. The probabilities are the softmax of the indicators.
    """

    model_name: ClassVar[str] = "kernel discriminant"

    views: tuple[View, ...]
    shrinkage: float
    scale: bool = False
    is_compact: bool = False  # store inducing points in place of the library's own
    inverse_temperatures: tuple[float, ...] = _INVERSE_TEMPERATURES
    projection: Projection | None = None
    process: GaussianProcess | None = None

    def fit(self, training: TrainingSet) -> Self:
        rows = _subsample_large_classes(training.Y.argmax(axis=1), training.seed)
        X = training.spectra.transform(self.views[0])[rows]
        Y = training.Y[rows]
        basis = WithinClassBasis.fit(
            X,
            Y.argmax(axis=1),
            Y.shape[1],
            scale=self.scale,
            max_dimension_count=MAX_DIMENSION_COUNT,
        )
        precisions = basis.compute_precisions(self.shrinkage)
        variances = precisions * (basis.variances + Y.mean(axis=0) @ basis.class_means**2)
        order = np.argsort(-variances, kind="stable")
        total_variance = variances.sum()
        count = np.searchsorted(variances[order].cumsum(), _RETAINED_VARIANCE * total_variance) + 1
        # The mean squared distance between two rows is 1.
        length_scale = np.sqrt(2 * total_variance) or 1.0
        axes = basis.compute_whitening(self.shrinkage)[order[:count]] / length_scale

        points = (X - basis.mean) @ axes.T
        noise_variances = np.full(len(Y), _NOISE_VARIANCE)
        if self.is_compact:
            group_codes = training.group_codes[rows]
            process = condition_on_inducing_points(
                points, Y, group_codes, False, 0.0, noise_variances
            )
        else:
            process = GaussianProcess.condition(points, Y, False, 0.0, noise_variances)
        return replace(self, projection=Projection(basis.mean, axes), process=process)

    def predict(self, queries: ViewCache) -> FloatArray:
        assert self.projection is not None
        assert self.process is not None
        points = self.projection.transform(queries.transform(self.views[0]))
        indicators = self.process.predict(points)
        return softmax(np.array(self.inverse_temperatures)[:, None] * indicators[:, None], axis=2)

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        selected = np.flatnonzero(weights)
        inverse_temperatures = tuple(self.inverse_temperatures[index] for index in selected)
        return replace(self, inverse_temperatures=inverse_temperatures), selected

    def make_compact(self) -> Self:
        return replace(self, is_compact=True)

    def compute_neighbor_weights(
        self, library: ViewCache, queries: ViewCache, weights: FloatArray
    ) -> list[NeighborWeights]:
        """The nearest rows in the kernel's metric, weighted by inverse distance."""
        assert self.projection is not None
        library_points = library.project(self.views, [self.projection])
        query_points = queries.project(self.views, [self.projection])
        return [NeighborWeights.from_nearest_points(weights.sum(), library_points, query_points)]

    def compute_gradients(self, queries: ViewCache, weights: FloatArray) -> list[FloatArray]:
        raise NotImplementedError("Class probabilities have no regression coefficients.")

    def describe_settings(self) -> str:
        text = f"Matern 3/2, shrinkage {self.shrinkage:g}"
        return f"{text}, scaled" if self.scale else text

    def estimate_bytes_per_row(self) -> int:
        return 0  # bounded by _MAX_TRAINING_ROWS


def _subsample_large_classes(class_codes: IntArray, seed: int) -> IntArray:
    """Return at most `_MAX_TRAINING_ROWS` rows, by capping the size of every class equally."""
    if len(class_codes) <= _MAX_TRAINING_ROWS:
        return np.arange(len(class_codes))
    shuffled_rows = np.random.default_rng(seed).permutation(len(class_codes))
    ranks_in_class = pd.Series(shuffled_rows).groupby(class_codes[shuffled_rows]).cumcount()
    order = np.argsort(ranks_in_class.to_numpy(), kind="stable")
    return np.sort(shuffled_rows[order[:_MAX_TRAINING_ROWS]])
