"""Ridge regression that emphasises informative bands, as an ensemble member.

Each round of emphasis rescales the columns by the smoothed magnitude of the previous round's
coefficients, which lowers the penalty on the bands that carry the signal.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.matern import solve_positive_definite
from vicinal.ensemble.members.component_ranges import format_range
from vicinal.ensemble.members.linear import LinearMember
from vicinal.ensemble.members.protocol import TrainingSet
from vicinal.neighbors.dissimilarity import compute_inverse_deviations

# The penalties among which the marginal likelihood chooses, relative to the largest eigenvalue.
_RELATIVE_PENALTIES = np.logspace(-10, 0, 41)
# The SD of the Gaussian filter over the squared coefficients, in columns.
_SMOOTHING_WIDTH = 4
_MIN_EMPHASIS = 1e-3


class RidgeSetting(NamedTuple):
    """The hyperparameters of one candidate."""

    round_count: int
    penalty_factor: float  # relative to the penalty of highest marginal likelihood


_SETTINGS = tuple(RidgeSetting(*values) for values in product((0, 2), (1.0, 5.0, 25.0)))


@dataclass(frozen=True, eq=False)
class RidgeMember(LinearMember):
    """Ridge regression on standardised columns, with a candidate per `RidgeSetting`."""

    model_name: ClassVar[str] = "ridge"

    settings: tuple[RidgeSetting, ...] = _SETTINGS

    def fit(self, training: TrainingSet) -> Self:
        X = training.spectra.transform(self.views[0])
        x_mean = X.mean(axis=0)
        y_mean = training.Y.mean(axis=0)
        inverse_deviations = compute_inverse_deviations(X)
        standardized = X - x_mean
        standardized *= inverse_deviations
        Y = training.Y - y_mean
        gram = standardized.T @ standardized
        products = standardized.T @ Y
        penalty = choose_penalty(gram, products, Y)

        # The penalty on a column is inversely proportional to its prior variance.
        prior_variances = [np.ones(len(gram))]
        for _ in range(max(setting.round_count for setting in self.settings)):
            solution = _solve_ridge(gram, products, penalty / prior_variances[-1])
            squares = (solution**2).sum(axis=1) / prior_variances[-1]
            emphasis = gaussian_filter1d(squares, _SMOOTHING_WIDTH)
            emphasis = emphasis / (emphasis.mean() or 1.0) + _MIN_EMPHASIS
            prior_variances.append(prior_variances[-1] * emphasis)
        solutions = [
            _solve_ridge(gram, products, factor * penalty / prior_variances[round_count]).T
            for round_count, factor in self.settings
        ]
        coefficients = np.vstack(solutions) * inverse_deviations
        return replace(self, x_mean=x_mean, y_mean=y_mean, coefficients=coefficients)

    def select_candidates(self, weights: FloatArray) -> tuple[Self, IntArray]:
        selected = np.flatnonzero(weights)
        return replace(self, settings=tuple(self.settings[index] for index in selected)), selected

    def describe_settings(self) -> str:
        round_counts, factors = zip(*self.settings, strict=True)
        return f"{format_range(round_counts)} emphasis rounds, penalty x {format_range(factors)}"


def _solve_ridge(gram: FloatArray, products: FloatArray, penalties: FloatArray) -> FloatArray:
    return solve_positive_definite(gram + np.diag(penalties), products)


def choose_penalty(gram: FloatArray, products: FloatArray, Y: FloatArray) -> float:
    """Return the penalty of highest marginal likelihood, with the noise variance profiled out."""
    total = np.vdot(Y, Y)
    if not (total > 0 and gram.any()):
        return 1.0
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues = np.maximum(eigenvalues, 0)
    penalties = eigenvalues[-1] * _RELATIVE_PENALTIES[:, None]
    explained = ((eigenvectors.T @ products) ** 2).sum(axis=1) / (eigenvalues + penalties)
    misfits = np.maximum(total - explained.sum(axis=1), 1e-12 * total)
    losses = (len(Y) - 1) * np.log(misfits) + np.log1p(eigenvalues / penalties).sum(axis=1)
    return float(penalties[losses.argmin(), 0])
