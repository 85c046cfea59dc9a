"""The weighted mean of fitted members."""

from collections.abc import Sequence

import numpy as np

from vicinal._core.threads import run_parallel_chunks, run_single_threaded
from vicinal._core.types import FloatArray
from vicinal.ensemble.members.protocol import Member
from vicinal.ensemble.protocols import Task
from vicinal.ensemble.views import ViewCache
from vicinal.ensemble.weighting import blend_candidates

# Every chunk gathers the points of each kernel expert that it uses, so large chunks are faster.
_MAX_CHUNK_SIZE = 2048
# Each chunk has a fixed cost per member, so a few hundred queries are not worth splitting further.
_QUERY_COST = 2e4


def predict_members(
    task: Task, members: Sequence[Member], weights: Sequence[FloatArray], queries: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the values or class probabilities, and the weighted SD among the candidates."""
    candidate_weights = np.concatenate(weights)
    results: dict[int, tuple[FloatArray, FloatArray]] = {}

    def predict_chunk(chunk: slice) -> None:
        query_views = ViewCache(queries[chunk])
        with run_single_threaded():
            predictions = np.hstack([member.predict(query_views) for member in members])
        constrained = task.constrain(predictions.swapaxes(0, 1))
        results[chunk.start] = blend_candidates(constrained, candidate_weights)

    run_parallel_chunks(
        predict_chunk,
        len(queries),
        _QUERY_COST,
        max_chunk_size=_MAX_CHUNK_SIZE,
        chunks_per_thread=1,
    )
    means, spreads = zip(*(results[start] for start in sorted(results)), strict=True)
    return task.finalize(np.concatenate(means)), np.concatenate(spreads)
