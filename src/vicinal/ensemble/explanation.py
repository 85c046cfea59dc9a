"""The library rows and the coefficients behind an ensemble's predictions."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from vicinal._core.types import FloatArray, LabelArray
from vicinal.ensemble.members.local_pls import compute_model_neighbor_weights
from vicinal.ensemble.members.protocol import Member, NeighborProvider
from vicinal.ensemble.prediction import predict_members
from vicinal.ensemble.protocols import Task
from vicinal.ensemble.views import ViewCache
from vicinal.local import LocalPLSRegressor
from vicinal.neighbors import Neighborhoods


def blend_neighborhoods(
    members: Sequence[Member],
    member_weights: Sequence[FloatArray],
    library: FloatArray,
    library_ids: LabelArray,
    queries: FloatArray,
    query_ids: LabelArray,
) -> Neighborhoods:
    """Average the members' row weights. Distances are those of the heaviest local model.

    An ensemble without a `NeighborProvider` returns the neighbours of a default local model.
    """
    query_views = ViewCache(queries)
    models = [
        model
        for member, weights in zip(members, member_weights, strict=True)
        if isinstance(member, NeighborProvider)
        for model in member.compute_neighbor_weights(ViewCache(library), query_views, weights)
    ]
    if not models:
        default_model = LocalPLSRegressor().fit_arrays(library, np.zeros((len(library), 1)))
        models = [compute_model_neighbor_weights(default_model, queries, 1.0)]
    heaviest = max(models, key=lambda model: model.weight)
    totals = csr_array(sum(model.weight * model.row_weights for model in models))
    totals.sort_indices()

    indices = []
    distances = []
    weights = []
    for query, (start, stop) in enumerate(pairwise(totals.indptr)):
        order = start + np.argsort(-totals.data[start:stop], kind="stable")
        rows = totals.indices[order].astype(np.intp)
        indices.append(rows)
        weights.append(totals.data[order] / totals.data[order[0]])
        distances.append(heaviest.compute_distances(query, rows))
    return Neighborhoods(
        indices, distances, np.diff(totals.indptr), query_ids, library_ids, weights
    )


def blend_coefficients(
    task: Task, members: Sequence[Member], member_weights: Sequence[FloatArray], queries: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the members' weighted coefficients on the input columns, and the intercepts."""
    query_views = ViewCache(queries)
    coefficients = np.zeros_like(queries)
    for member, weights in zip(members, member_weights, strict=True):
        gradients = member.compute_gradients(query_views, weights)
        for view, view_gradients in zip(member.views, gradients, strict=True):
            coefficients += view.backpropagate(view_gradients, queries)
    predictions, _ = predict_members(task, members, member_weights, queries)
    return coefficients, predictions - (coefficients * queries).sum(axis=1)
