"""The greedy search of interval PLS, which adds or removes one interval per step."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from vicinal._core.progress import report_progress
from vicinal._core.threads import run_parallel_chunks
from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.pls import PLSSettings
from vicinal.linear.held_out import (
    FoldPredictor,
    ShiftedMatrix,
    batch_folds,
    is_rotation_invariant,
    predict_held_out_paths,
)
from vicinal.linear.paths import ComponentRule, pool_targets
from vicinal.scoring import Fold
from vicinal.scoring.folds import concatenate_test_rows

# Errors within this relative difference are tied, so that rounding never decides.
_TIE_TOLERANCE = 1e-11
_MAX_ERRORS_PER_CHUNK = 4_000_000
# The fixed cost of one pass over a row, expressed as a number of columns.
_OVERHEAD_COLUMN_COUNT = 50
_PROGRESS_LABEL = "Selecting intervals"

type IntervalSet = Sequence[int]


class Score(NamedTuple):
    """The cross-validated error of one set of intervals."""

    n_components: int
    rmse: float
    curve: FloatArray  # from 0 components; NaN beyond the set's column count


class SearchResult(NamedTuple):
    moved_intervals: list[int]  # added or removed, in step order
    step_scores: list[Score]
    first_step_scores: list[Score]  # one per interval


def find_best_score(scores: Sequence[Score]) -> int:
    """Return the index of the lowest error; the first on a tie."""
    errors = np.array([score.rmse for score in scores])
    return int((errors <= errors.min() * (1 + _TIE_TOLERANCE)).argmax())


class IntervalScorer:
    """Cross-validates PLS on any set of intervals, always with the same folds and rule."""

    def __init__(
        self,
        X: FloatArray,
        Y: FloatArray,
        intervals: IntArray,
        folds: list[Fold],
        settings: PLSSettings,
        rule: ComponentRule,
    ) -> None:
        self._X = X
        self._Y = Y
        self._folds = folds
        self._settings = settings
        self._rule = rule
        self._widths = intervals[:, 1] - intervals[:, 0]
        self._blocks = [self._extract_block(start, stop) for start, stop in intervals]
        self._fold_batches = list(batch_folds(folds, len(X)))
        self._measured = Y[concatenate_test_rows(folds)]
        self._fold_sizes = [len(test) * Y.shape[1] for _, test in folds]
        self._max_rank = max(1, min(len(train) for train, _ in folds) - 1)

    @property
    def interval_count(self) -> int:
        return len(self._blocks)

    def compute_r2(self, rmse: FloatArray | float) -> FloatArray:
        """Return R2 for a pooled RMSE; NaN if the targets are constant."""
        variance = (self._measured - self._measured[0]).var(axis=0).mean()
        return 1 - np.square(rmse) / (variance or np.nan)

    def score_all_columns(self, max_components: int) -> Score:
        """Score the global model, which includes the columns that are in no interval."""
        component_count = min(max_components, self._max_rank, self._X.shape[1])
        path = predict_held_out_paths(
            self._X, self._Y, self._folds, component_count, self._settings
        )
        return self._score_paths(path[None])[0]

    def score_sets(self, interval_sets: Sequence[IntervalSet], max_components: int) -> list[Score]:
        """Score each set of intervals."""
        widths = [int(self._widths[intervals].sum()) for intervals in interval_sets]
        component_count = min(max_components, self._max_rank, max(widths))
        path_shape = (len(self._measured), component_count + 1, self._Y.shape[1])
        scores: dict[int, Score] = {}

        def process_chunk(chunk: slice) -> None:
            paths = np.empty((chunk.stop - chunk.start, *path_shape))
            predictor = FoldPredictor(self._Y, component_count, self._settings)
            matrices = self._assemble_matrices(interval_sets[chunk])
            for path, matrix, width in zip(paths, matrices, widths[chunk], strict=True):
                predictor.predict_into(path, matrix, self._fold_batches)
                path[:, width + 1 :] = np.nan
            scores.update(enumerate(self._score_paths(paths), chunk.start))

        pass_count = 2.0 * len(self._folds) * (component_count + 1)
        set_cost = pass_count * len(self._Y) * (max(widths) + _OVERHEAD_COLUMN_COUNT)
        max_chunk_size = max(1, _MAX_ERRORS_PER_CHUNK // int(np.prod(path_shape)))
        # The sets cost about the same, and a long chunk reuses its buffers.
        run_parallel_chunks(
            process_chunk,
            len(interval_sets),
            set_cost,
            max_chunk_size=max_chunk_size,
            chunks_per_thread=1,
        )
        return [scores[index] for index in range(len(interval_sets))]

    def _score_paths(self, paths: FloatArray) -> list[Score]:
        """Apply the rule to held-out paths (sets, test rows, 1 + components, targets)."""
        errors = pool_targets(paths - self._measured[:, None])
        counts, curves = self._rule.choose_counts(errors, self._fold_sizes)
        return [
            Score(int(count), float(curve[count]), curve)
            for count, curve in zip(counts, curves, strict=True)
        ]

    def _extract_block(self, start: int, stop: int) -> ShiftedMatrix:
        """Return one interval without padding."""
        row_count = len(self._X)
        # Without scaling, an interval needs no more columns than there are rows.
        rotate = is_rotation_invariant(self._settings) and stop - start > 2 * row_count
        width = row_count if rotate else stop - start
        values, origin = ShiftedMatrix.from_spectra(self._X[:, start:stop], rotate=rotate)
        return ShiftedMatrix(values[:, :width], origin[:width])

    def _assemble_matrices(self, interval_sets: Sequence[IntervalSet]) -> Iterator[ShiftedMatrix]:
        """Yield each set's columns in a reused buffer, copying only the blocks that change."""
        matrix = ShiftedMatrix.allocate_zeros(0, 0)
        width = 0
        current_layout: set[tuple[int, int]] = set()
        for intervals in interval_sets:
            block_widths = (len(self._blocks[interval].origin) for interval in intervals)
            *offsets, total_width = accumulate(block_widths, initial=0)
            if total_width != width:
                matrix = ShiftedMatrix.allocate_zeros(len(self._Y), total_width)
                width = total_width
                current_layout = set()
            layout = set(zip(intervals, offsets, strict=True))
            for interval, offset in layout - current_layout:
                values, origin = self._blocks[interval]
                matrix.values[:, offset : offset + len(origin)] = values
                matrix.origin[offset : offset + len(origin)] = origin
            current_layout = layout
            yield matrix


def search_intervals(
    scorer: IntervalScorer,
    *,
    is_forward: bool,
    stops_early: bool,
    max_steps: int,
    max_components: int,
) -> SearchResult:
    """Run the search. With ``stops_early`` it ends before the first step that raises the error."""
    remaining = list(range(scorer.interval_count))
    step_count = min(max_steps, len(remaining) if is_forward else len(remaining) - 1)
    moved_intervals: list[int] = []
    step_scores: list[Score] = []
    first_step_scores: list[Score] = []
    for step in range(step_count):
        report_progress(_PROGRESS_LABEL, step, step_count)
        if is_forward:
            candidates = [[*moved_intervals, added] for added in remaining]
        else:
            candidates = [[kept for kept in remaining if kept != removed] for removed in remaining]
        scores = scorer.score_sets(candidates, max_components)
        best_index = find_best_score(scores)
        if step == 0:
            first_step_scores = scores
        elif stops_early and scores[best_index].rmse > step_scores[-1].rmse * (1 + _TIE_TOLERANCE):
            break
        moved_intervals.append(remaining.pop(best_index))
        step_scores.append(scores[best_index])
    report_progress(_PROGRESS_LABEL, step_count, step_count)
    return SearchResult(moved_intervals, step_scores, first_step_scores)
