"""Fitting and predicting, as shared by the ensembles for regression and classification."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from vicinal._core.checks import (
    check_library,
    check_queries,
    ensure_private_copy,
    get_fitted_columns,
    get_sample_ids,
    preserve_frame,
)
from vicinal._core.threads import apply_n_jobs, run_single_threaded
from vicinal._core.types import CrossValidationLike, FloatArray, RandomStateLike, TableLike
from vicinal.ensemble.cross_validation import (
    DEFAULT_FOLD_COUNT,
    MemberTrainer,
    cross_fit_weights,
    partition_held_out_rows,
    sample_folds,
)
from vicinal.ensemble.explanation import blend_neighborhoods
from vicinal.ensemble.members.protocol import Member
from vicinal.ensemble.prediction import predict_members
from vicinal.ensemble.protocols import Family, Task, ValidationPredictions, list_members
from vicinal.ensemble.racing import race_families
from vicinal.ensemble.view_table import build_views
from vicinal.ensemble.views import View
from vicinal.ensemble.weighting import blend_candidates, choose_weights
from vicinal.exceptions import InvalidDataError
from vicinal.neighbors import Neighborhoods
from vicinal.scoring import Fold, replicate_groups


class BaseEnsemble(BaseEstimator):
    """A weighted mean of cross-validated members. A subclass chooses the `Task`."""

    def __init__(
        self,
        cv: CrossValidationLike = DEFAULT_FOLD_COUNT,
        random_state: RandomStateLike = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _get_task_type(self, y: TableLike) -> type[Task]:
        raise NotImplementedError

    def _build_families(self, views: Mapping[str, View], training_row_count: int) -> list[Family]:
        return self.task_.build_families(views, training_row_count)

    @apply_n_jobs
    def fit(self, X: TableLike, y: TableLike, groups: TableLike | None = None) -> Self:
        """Validate the candidates, weight them, and fit the selected ones on all rows."""
        values = check_library(self, X, min_samples=2)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        trainer, folds = self._store_library(X, values, y, groups)
        has_named_columns = self.wavelengths_ is None and get_fitted_columns(self) is not None
        views = build_views(self.library_, self.wavelengths_, has_named_columns)
        families = self._build_families(views, min(len(train) for train, _ in folds))
        families, member_errors = race_families(trainer, families, folds)
        members = list_members(families)
        layout = trainer.build_layout(families, member_errors)
        errors = np.concatenate(member_errors)
        del member_errors

        group_codes = trainer.group_codes[self.validation_rows_]
        parts = partition_held_out_rows(self.validation_folds_, group_codes)
        with run_single_threaded():
            weights = choose_weights(errors, group_codes, layout)
            mean_errors, spread = cross_fit_weights(errors, parts, group_codes, layout)
        in_sample_errors, _ = blend_candidates(errors[weights > 0], weights[weights > 0])
        self.optimism_ = 1.0
        if in_sample_errors.any():
            ratio = np.linalg.norm(mean_errors) / np.linalg.norm(in_sample_errors)
            self.optimism_ = max(1.0, float(ratio))
        self._store_validation(trainer.Y, mean_errors, spread)

        selected_members = []
        selected_errors = []
        self.weights_: list[FloatArray] = []
        for index in np.unique(layout.member_indices[weights > 0]):
            candidates = np.flatnonzero(layout.member_indices == index)
            member, selected = members[index].select_candidates(weights[candidates])
            selected_members.append(member)
            selected_errors.append(errors[candidates[selected]])
            self.weights_.append(weights[candidates[selected]])
        self._fit_members(trainer, selected_members, selected_errors)
        return self

    @apply_n_jobs
    def refit(self, X: TableLike, y: TableLike, groups: TableLike | None = None) -> Self:
        """Return an ensemble with the same members and weights, fitted on another library.

        Its validation errors are multiplied by the optimism that choosing the weights had caused.
        """
        values = check_queries(self, X)
        if self._get_task_type(y) is not type(self.task_):
            raise InvalidDataError(
                "y must be of the kind that was fitted: numbers, or class labels."
            )
        refitted = copy(self)
        trainer, folds = refitted._store_library(X, values, y, groups)
        errors = trainer.compute_errors(self.models_, folds)
        mean_errors, spread = blend_candidates(
            np.concatenate(errors), np.concatenate(self.weights_)
        )
        if self.task_.inflates_errors:
            mean_errors *= self.optimism_
        refitted._store_validation(trainer.Y, mean_errors, spread)
        refitted._fit_members(trainer, self.models_, errors)
        return refitted

    def _store_library(
        self, X: TableLike, values: FloatArray, y: TableLike, groups: TableLike | None
    ) -> tuple[MemberTrainer, list[Fold]]:
        self.task_, Y = self._get_task_type(y).from_targets(X, y)
        is_mutable = values.flags.writeable or _is_writable_by_caller(X)
        self.library_ = ensure_private_copy(values, X) if is_mutable else values
        self.ids_ = get_sample_ids(X)
        self.target_scale_ = float(np.sqrt(Y.var(axis=0).sum())) or 1.0
        table = preserve_frame(X, values)
        folds = sample_folds(self.cv, table, y, groups, self.seed_)
        test_rows = [test for _, test in folds]
        self.validation_rows_ = np.concatenate(test_rows)
        self.validation_folds_ = np.repeat(np.arange(len(folds)), [len(rows) for rows in test_rows])
        group_codes = replicate_groups(table, groups)
        trainer = MemberTrainer(
            self.library_, Y, group_codes, self.task_, self.target_scale_, self.seed_
        )
        return trainer, folds

    def _store_validation(self, Y: FloatArray, errors: FloatArray, spread: FloatArray) -> None:
        held_out_targets = Y[self.validation_rows_]
        mean = held_out_targets + self.target_scale_ * errors
        self.task_ = self.task_.calibrate(mean, held_out_targets)
        self.validation_predictions_ = self.task_.finalize(mean)
        self.validation_spread_ = self.target_scale_ * spread
        self.validation_rmse_ = self._compute_rmse(errors)

    def _compute_rmse(self, errors: FloatArray) -> float:
        return self.target_scale_ * float(np.sqrt((errors**2).mean()))

    def _fit_members(
        self, trainer: MemberTrainer, members: Sequence[Member], errors: list[FloatArray]
    ) -> None:
        self.models_ = trainer.fit_members(members)
        records = []
        for member, weights, member_errors in zip(members, self.weights_, errors, strict=True):
            mean_errors, _ = blend_candidates(member_errors, weights / weights.sum())
            records.append(
                {
                    "model": member.model_name,
                    "preprocessing": " | ".join(view.recipe for view in member.views),
                    "settings": member.describe_settings(),
                    "weight": weights.sum(),
                    "rmse": self._compute_rmse(mean_errors),
                }
            )
        table = pd.DataFrame(records)
        self.members_ = table.sort_values("weight", ascending=False, ignore_index=True)

    def get_validation(self) -> ValidationPredictions:
        """Return the ``validation_*`` arrays."""
        return ValidationPredictions(
            self.validation_rows_,
            self.validation_folds_,
            self.validation_predictions_,
            self.validation_spread_,
        )

    def get_member_table(self) -> pd.DataFrame:
        """Return ``members_``."""
        return self.members_

    @apply_n_jobs
    def predict_with_spread(self, X: TableLike) -> tuple[FloatArray, FloatArray]:
        """Return the values (or class probabilities), and the weighted SD among the members."""
        queries = check_queries(self, X)
        return predict_members(self.task_, self.models_, self.weights_, queries)

    @apply_n_jobs
    def neighborhoods(self, X: TableLike) -> Neighborhoods:
        """Return the library rows with most weight in the local members' fits, heaviest first."""
        queries = check_queries(self, X)
        return blend_neighborhoods(
            self.models_, self.weights_, self.library_, self.ids_, queries, get_sample_ids(X)
        )


def _is_writable_by_caller(X: TableLike) -> bool:
    """pandas returns read-only views of memory that it may still write to."""
    base = np.asarray(X)
    while isinstance(base.base, np.ndarray) and isinstance(X, pd.DataFrame):
        base = base.base
    return base.flags.writeable
