"""Weights for the candidates, from their out-of-fold errors.

The weights minimise the squared error of the weighted mean on the simplex, with a ridge penalty
towards prior weights. A member's many similar candidates are first merged in the same way.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from vicinal._core.types import FloatArray, IntArray

# Within a member, the prior of equal weights counts as this many samples.
_MERGING_PRIOR_STRENGTH = 1.0
# Up to this many candidates of one member compete individually.
_MAX_UNMERGED_CANDIDATES = 2
_MAX_COMPONENT_COUNT = 10
# The least weight of a component, and of a candidate within its component.
_MIN_COMPONENT_WEIGHT = 0.03
_MIN_CANDIDATE_WEIGHT = 0.01
# Beyond this multiple of the median error, a row's loss grows linearly, as in Huber's loss.
_HUBER_THRESHOLD = 2.0


class CandidateLayout(NamedTuple):
    """How the candidates are grouped into members, and those into families."""

    member_indices: IntArray  # (candidates,)
    family_indices: IntArray  # (members,)
    memory_shares: FloatArray  # (members,): of the memory that the member's family may use
    prior_weights: FloatArray  # (families,)
    prior_strength: float  # the number of samples that the prior weights count as
    is_robust: bool  # limit the influence of rows that every candidate predicts badly


def choose_weights(
    errors: FloatArray, group_codes: IntArray, layout: CandidateLayout
) -> FloatArray:
    """Return candidate weights that sum to 1, for errors of shape (candidates, rows, targets)."""
    # Rows of one group are correlated, so their information lies between one sample and many.
    sample_count = np.sqrt(len(group_codes) * len(np.unique(group_codes)))
    errors = errors.reshape(len(errors), -1)
    components, owners = _build_components(errors, layout, _MERGING_PRIOR_STRENGTH / sample_count)
    member_priors = layout.prior_weights / np.bincount(layout.family_indices)
    priors = member_priors[layout.family_indices[owners]] / np.bincount(owners)[owners]
    covariance = _compute_covariance(components @ errors, layout.is_robust)
    penalty = layout.prior_strength / sample_count
    selected = _select_components(solve_simplex_ridge(covariance, priors, penalty), owners, layout)
    selected_covariance = covariance[np.ix_(selected, selected)]
    weights = solve_simplex_ridge(selected_covariance, priors[selected], penalty)
    return _drop_small_weights(weights, _MIN_COMPONENT_WEIGHT) @ components[selected]


def _build_components(
    errors: FloatArray, layout: CandidateLayout, penalty: float
) -> tuple[FloatArray, IntArray]:
    """Return the mixtures that compete for weight (components, candidates), and their members."""
    components = []
    owners = []
    for member in range(len(layout.family_indices)):
        candidates = np.flatnonzero(layout.member_indices == member)
        mixtures: FloatArray = np.eye(len(candidates))
        if len(candidates) > _MAX_UNMERGED_CANDIDATES:
            covariance = _compute_covariance(errors[candidates], layout.is_robust)
            weights = solve_simplex_ridge(covariance, np.ones(len(candidates)), penalty)
            mixtures = _drop_small_weights(weights, _MIN_CANDIDATE_WEIGHT)[None]
        member_components = np.zeros((len(mixtures), len(errors)))
        member_components[:, candidates] = mixtures
        components.append(member_components)
        owners += [member] * len(mixtures)
    return np.vstack(components), np.array(owners)


def _compute_covariance(errors: FloatArray, is_robust: bool) -> FloatArray:
    """Return the errors' second moments, relative to the lower quartile of the squared errors."""
    errors = errors.astype(float)
    if is_robust:
        row_errors = np.sqrt((errors**2).mean(axis=0))
        threshold = _HUBER_THRESHOLD * np.median(row_errors)
        if threshold > 0:
            errors *= np.sqrt(threshold / np.maximum(row_errors, threshold))
    covariance = errors @ errors.T
    losses = np.sort(covariance.diagonal())
    # The lower bound keeps the matrix well conditioned where some candidates are exact.
    return covariance / (max(losses[len(losses) // 4], 1e-8 * losses[-1]) or 1.0)


def solve_simplex_ridge(covariance: FloatArray, priors: FloatArray, penalty: float) -> FloatArray:
    """Minimise w'Cw + penalty sum((w - p)^2 / p) over w >= 0 with sum(w) = 1.

    p is ``priors`` normalised. On the simplex the objective is w'Qw plus a constant, with
    Q = C + penalty diag(1 / p). Its minimiser is proportional to that of v'Qv - 2 sum(v) over
    v >= 0, which is a non-negative least-squares problem.
    """
    factor = cholesky(covariance + np.diag(penalty * priors.sum() / priors))
    right_side = solve_triangular(factor, np.ones(len(priors)), trans="T")
    weights, _ = nnls(factor, right_side, maxiter=100 * len(priors))
    return weights / weights.sum()


def _drop_small_weights(weights: FloatArray, min_weight: float) -> FloatArray:
    kept = np.where(weights >= min(min_weight, float(weights.max())), weights, 0.0)
    return kept / kept.sum()


def _select_components(weights: FloatArray, owners: IntArray, layout: CandidateLayout) -> list[int]:
    """Return the heaviest components that fit in their families' memory, and at least one."""
    selected: list[int] = []
    for component in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        members = np.unique(owners[[*selected, component]])
        is_same_family = layout.family_indices[members] == layout.family_indices[owners[component]]
        if not selected or layout.memory_shares[members[is_same_family]].sum() <= 1:
            selected.append(component)
    return selected[:_MAX_COMPONENT_COUNT]


def blend_candidates(predictions: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean (rows, targets) and SD (rows,) over (candidates, rows, targets)."""
    mean = np.einsum("c,cit->it", weights, predictions)
    return mean, np.sqrt(np.einsum("c,cit->i", weights, (predictions - mean) ** 2))
