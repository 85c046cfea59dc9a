"""Out-of-fold errors of the members, and an unbiased error for the weights chosen on them."""

import math
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np

from vicinal._core.threads import limit_blas_threads
from vicinal._core.types import BoolArray, CrossValidationLike, FloatArray, IntArray, TableLike
from vicinal.ensemble.members.protocol import Member, TrainingSet
from vicinal.ensemble.protocols import Family, Task
from vicinal.ensemble.view_table import TARGET_COLUMN_COUNT
from vicinal.ensemble.views import ViewCache, ViewKey
from vicinal.ensemble.weighting import CandidateLayout, blend_candidates, choose_weights
from vicinal.scoring import Fold, make_adaptive_folds
from vicinal.validation.runner import run_folds

DEFAULT_FOLD_COUNT = 5
# Memory that the ensemble may use whatever the library's size.
_BASE_MEMORY_BYTES = 400e6
# The fitted members may use that, or this multiple of the library's size.
_MEMORY_PER_LIBRARY_BYTE = 1.4
# The held-out rows that are predicted: this many, or one in 40 of a larger library.
_MAX_HELD_OUT_ROWS = 1200
_LARGE_LIBRARY_ROWS_PER_HELD_OUT_ROW = 40
_WEIGHTING_PART_COUNT = 5
_MIN_FOLDS_AS_PARTS = 4

# Members by their index in the full list.
type MemberBatch = dict[int, Member]


def sample_folds(
    cv: CrossValidationLike, X: TableLike, y: TableLike, groups: TableLike | None, seed: int
) -> list[Fold]:
    """Return the folds of ``cv``. In a large library each keeps a sample of its test rows."""
    row_count = len(X)
    folds = make_adaptive_folds(cv, X, y, groups, default=DEFAULT_FOLD_COUNT)
    max_held_out = max(_MAX_HELD_OUT_ROWS, row_count // _LARGE_LIBRARY_ROWS_PER_HELD_OUT_ROW)
    if groups is None and isinstance(cv, Integral):
        # Venetian blinds are exchangeable, so a few whole folds cost less than a sample of each.
        folds = folds[: math.ceil(max_held_out * len(folds) / row_count)]
    fraction = min(1.0, max_held_out / sum(len(test) for _, test in folds))
    generator = np.random.default_rng(seed)
    return [
        (train, np.sort(generator.permutation(test)[: math.ceil(fraction * len(test))]))
        for train, test in folds
    ]


@dataclass(frozen=True, eq=False)
class MemberTrainer:
    """Fits members on a library, or on its folds, in parallel."""

    X: FloatArray
    Y: FloatArray
    group_codes: IntArray
    task: Task
    target_scale: float
    seed: int

    def compute_errors(self, members: Sequence[Member], folds: list[Fold]) -> list[FloatArray]:
        """Return, per member, the out-of-fold errors (candidates, rows, targets) in target SDs."""
        batches = _batch_by_view(members)
        jobs = [partial(self._validate, batch, fold) for batch in batches for fold in folds]
        fold_errors: list[list[FloatArray]] = [[] for _ in members]
        for result in self._run(jobs, "Validating candidates", shared_memory=False):
            for index, errors in result.items():
                fold_errors[index].append(errors)
        return [np.concatenate(errors, axis=1) for errors in fold_errors]

    def fit_members(self, members: Sequence[Member]) -> list[Member]:
        """Return the members fitted on all rows."""
        jobs = [partial(self._fit, batch) for batch in _batch_by_view(members)]
        fitted = ChainMap(*self._run(jobs, "Fitting members", shared_memory=True))
        return [fitted[index] for index in range(len(members))]

    def build_layout(
        self, families: list[Family], member_errors: list[FloatArray]
    ) -> CandidateLayout:
        """Return the structure of the candidates whose errors `compute_errors` returned."""
        candidate_counts = [len(errors) for errors in member_errors]
        memory_limit = max(_BASE_MEMORY_BYTES, _MEMORY_PER_LIBRARY_BYTE * self.X.nbytes)
        family_indices = []
        memory_shares = []
        for index, family in enumerate(families):
            for member in family.members:
                member_bytes = len(self.X) * member.estimate_bytes_per_row()
                family_indices.append(index)
                memory_shares.append(member_bytes / (family.memory_share * memory_limit))
        return CandidateLayout(
            member_indices=np.repeat(np.arange(len(candidate_counts)), candidate_counts),
            family_indices=np.array(family_indices),
            memory_shares=np.array(memory_shares),
            prior_weights=np.array([family.prior_weight for family in families]),
            prior_strength=self.task.prior_strength,
            is_robust=self.task.has_robust_weights,
        )

    def _validate(self, batch: MemberBatch, fold: Fold) -> dict[int, FloatArray]:
        train, test = fold
        spectra = ViewCache(self.X, train)
        training = TrainingSet(spectra, self.Y[train], self.seed, self.group_codes[train])
        queries = ViewCache(self.X, test)
        results = {}
        with limit_blas_threads():
            for index, member in batch.items():
                predictions = member.predict_held_out(training, queries)
                errors = self.task.constrain(predictions.swapaxes(0, 1)) - self.Y[test]
                results[index] = (errors / self.target_scale).astype(np.float32)
        return results

    def _fit(self, batch: MemberBatch) -> MemberBatch:
        training = TrainingSet(ViewCache(self.X), self.Y, self.seed, self.group_codes)
        with limit_blas_threads():
            return {index: member.fit(training) for index, member in batch.items()}

    def _run[Result](
        self, jobs: Sequence[Callable[[], Result]], label: str, *, shared_memory: bool
    ) -> list[Result]:
        # A job holds about three copies of a view, so on many cores memory sets the limit.
        job_bytes = 3 * 8 * len(self.X) * min(self.X.shape[1], TARGET_COLUMN_COUNT)
        max_concurrency = max(2, int((_BASE_MEMORY_BYTES + 2 * self.X.nbytes) // job_bytes))
        return run_folds(jobs, label, max_concurrency=max_concurrency, shared_memory=shared_memory)


def _batch_by_view(members: Sequence[Member]) -> list[MemberBatch]:
    """Group the members that can share a view and its principal axes. Large batches come first."""
    batches: dict[ViewKey, MemberBatch] = {}
    for index, member in enumerate(members):
        batches.setdefault(member.views[0].key, {})[index] = member
    return sorted(batches.values(), key=len, reverse=True)


def cross_fit_weights(
    errors: FloatArray,
    parts: list[BoolArray],
    group_codes: IntArray,
    layout: CandidateLayout,
) -> tuple[FloatArray, FloatArray]:
    """Return each row's blended error and spread, under weights chosen without its part."""
    mean = np.empty(errors.shape[1:])
    spread = np.empty(errors.shape[1])
    for is_held_out in parts:
        is_training = is_held_out if is_held_out.all() else ~is_held_out
        weights = choose_weights(errors[:, is_training], group_codes[is_training], layout)
        is_used = weights > 0
        blended = blend_candidates(errors[is_used][:, is_held_out], weights[is_used])
        mean[is_held_out], spread[is_held_out] = blended
    return mean, spread


def partition_held_out_rows(fold_indices: IntArray, group_codes: IntArray) -> list[BoolArray]:
    """Return up to five masks over the held-out rows, none of which splits a group."""
    groups = np.unique(group_codes, return_inverse=True)[1]
    part_indices = fold_indices % _WEIGHTING_PART_COUNT
    pair_count = len(np.unique(groups * _WEIGHTING_PART_COUNT + part_indices))
    # Repeated folds hold a row out several times, so they would put it into several parts.
    splits_groups = pair_count > groups.max() + 1
    if splits_groups or fold_indices.max() + 1 < _MIN_FOLDS_AS_PARTS:
        part_indices = groups % _WEIGHTING_PART_COUNT
    return [part_indices == index for index in np.unique(part_indices)]
