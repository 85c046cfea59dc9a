"""Score distance and orthogonal distance: how far a spectrum lies within and off a PCA model."""

from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin

from vicinal._core.checks import (
    check_choice,
    check_count,
    check_library,
    check_number,
    check_queries,
    parse_scale,
    preserve_frame,
)
from vicinal._core.types import BoolArray, FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.linear.standardization import divide_or_zero
from vicinal.linear.subspace import PCASubspace, compute_held_out_distances, estimate_noise_levels
from vicinal.scoring import make_adaptive_folds, replicate_groups
from vicinal.scoring.replicates import count_groups

_MAD_TO_SD = 1.4826
_FOLD_COUNT = 10


def _compute_median_and_robust_sd(distances: FloatArray) -> tuple[FloatArray, FloatArray]:
    median = np.median(distances, axis=0)
    return median, _MAD_TO_SD * np.median(np.abs(distances - median), axis=0)


def estimate_upper_quantile(values: FloatArray, tail_probability: float) -> float:
    """Return the level that a new value from the same distribution exceeds that often.

    The k-th largest of n values is exceeded with probability k / (n + 1). Beyond the largest, the
    tail is assumed exponential, with the mean excess of the top quarter as its scale.
    """
    expected_exceedances = tail_probability * (len(values) + 1)
    if expected_exceedances >= 1:
        return float(np.quantile(values, 1 - tail_probability, method="weibull"))
    tail = np.sort(values)[-max(2, len(values) // 4 + 1) :]
    mean_excess = (tail[1:] - tail[0]).mean()
    return float(tail[-1] - mean_excess * np.log(expected_exceedances))


class PCADistances(OutlierMixin, BaseEstimator):
    """Flag spectra that are extreme within a PCA model, or that it cannot reproduce.

    The score distance is the length of the scores, each over its training standard deviation
    (divisor n). The orthogonal distance is the length of the spectrum minus its reconstruction,
    in the spectrum's own units even with ``scale``. A row is flagged if either exceeds its
    cut-off.

    Parameters
    ----------
    n_components : int, default=5
        At most the numerical rank.
    scale : bool, default=False
    cutoff : {"share", "mad"}, default="share"
        ``"share"`` flags ``share`` of new clean rows, by both distances together. It assumes
        clean training rows, and estimates the limits from their held-out distances (ten folds),
        because in-sample distances are biased low.
        ``"mad"`` is the median plus ``mad_factor`` x 1.4826 x MAD of the training distances, as
        in Jchemo. It resists outliers among the training rows, but flags an unknown fraction.
    share : float, default=0.01
    mad_factor : float, default=3

    Attributes
    ----------
    score_distances_, orthogonal_distances_ : ndarray of shape (samples,)
        Of the training rows.
    score_cutoff_, orthogonal_cutoff_ : float
    components_ : ndarray of shape (components, wavelengths)
    score_sd_ : ndarray of shape (components,)
    mean_, scale_ : ndarray of shape (wavelengths,)
    n_components_ : int
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        n_components: int = 5,
        *,
        scale: bool = False,
        cutoff: str = "share",
        share: float = 0.01,
        mad_factor: float = 3.0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.cutoff = cutoff
        self.share = share
        self.mad_factor = mad_factor

    def fit(
        self, X: TableLike, y: TableLike | None = None, groups: TableLike | None = None
    ) -> Self:
        """Fit the model and its cut-offs. With ``groups``, ``share`` holds for new groups."""
        check_count("n_components", self.n_components)
        check_choice("cutoff", self.cutoff, ("share", "mad"))
        check_number("share", self.share, 0, 0.5, exclude_low=True)
        check_number("mad_factor", self.mad_factor)
        values = check_library(self, X, min_samples=2)
        scale_x, _ = parse_scale(self.scale)
        subspace = PCASubspace.fit(values, self.n_components, scale=scale_x)
        self.mean_ = subspace.mean
        self.scale_ = subspace.scale
        self.components_ = subspace.axes
        self.score_sd_ = subspace.score_sd
        self.n_components_ = len(subspace.axes)

        distances = subspace.compute_distances(values)
        noise_levels = estimate_noise_levels(values)
        if self.cutoff == "mad":
            median, deviation = _compute_median_and_robust_sd(distances)
            cutoffs = median + self.mad_factor * deviation
        else:
            group_codes = replicate_groups(preserve_frame(X, values), groups)
            cutoffs = self._compute_held_out_cutoffs(values, group_codes, noise_levels)
        self.score_cutoff_, self.orthogonal_cutoff_ = np.maximum(cutoffs, noise_levels).tolist()
        self.score_distances_, self.orthogonal_distances_ = distances.T.copy()
        self.offset_ = -1.0
        return self

    def _compute_held_out_cutoffs(
        self, X: FloatArray, group_codes: IntArray, noise_levels: FloatArray
    ) -> FloatArray:
        if count_groups(group_codes) < 2:
            raise InvalidParameterError(
                "cutoff='share' needs at least 2 groups, but there is 1; use cutoff='mad'."
            )
        folds = make_adaptive_folds(_FOLD_COUNT, X, None, group_codes, default=_FOLD_COUNT)
        distances = compute_held_out_distances(X, folds, self.n_components, scale=bool(self.scale))
        distances[distances <= noise_levels] = 0.0
        median, deviation = _compute_median_and_robust_sd(distances)
        deviation = np.where(deviation > 0, deviation, distances.std(axis=0))
        # One quantile of the larger standardised distance limits both distances jointly.
        max_z_scores = divide_or_zero(distances - median, deviation).max(axis=1)
        return median + estimate_upper_quantile(max_z_scores, self.share) * deviation

    def distances(self, X: TableLike) -> FloatArray:
        """Return the score distance and the orthogonal distance: (queries, 2)."""
        queries = check_queries(self, X)
        subspace = PCASubspace(self.mean_, self.scale_, self.components_, self.score_sd_)
        return subspace.compute_distances(queries)

    def outside(self, X: TableLike) -> BoolArray:
        """Return whether each of the two distances exceeds its cut-off: (queries, 2)."""
        return self.distances(X) > [self.score_cutoff_, self.orthogonal_cutoff_]

    def score_samples(self, X: TableLike) -> FloatArray:
        """Return minus the larger ratio of a distance to its cut-off; lower is more unusual."""
        with np.errstate(over="ignore"):
            return -(self.distances(X) / [self.score_cutoff_, self.orthogonal_cutoff_]).max(axis=1)

    def decision_function(self, X: TableLike) -> FloatArray:
        """Return `score_samples` + 1, which is negative for a flagged row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: TableLike) -> IntArray:
        """Return -1 for a flagged row and 1 for the others, as scikit-learn's detectors do."""
        return np.where(self.decision_function(X) < 0, -1, 1)
