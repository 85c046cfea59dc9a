"""Choosing preprocessing and hyperparameters, as one procedure that each fold can repeat."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from vicinal._core.arrays import subsample_indices
from vicinal._core.types import IntArray
from vicinal.calibration.fitting import fit_on_rows, fit_pipeline, is_local, refit_pipeline
from vicinal.calibration.tasks import Task
from vicinal.calibration.training_set import TrainingSet
from vicinal.ensemble.protocols import SelfValidatingEstimator
from vicinal.linear.protocols import TunedEstimator
from vicinal.linear.skill import suppress_skill_warnings
from vicinal.local import LocalPLSClassifierCV, LocalPLSRegressorCV
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.model.pipeline import ModelPipeline
from vicinal.model.protocols import Predictor, Transformer, WavelengthSelector
from vicinal.preprocessing import describe_steps
from vicinal.uncertainty.concurrency import count_affordable_tasks
from vicinal.validation.runner import run_folds

type Steps = tuple[Transformer, ...]

# A larger library is subsampled for these two stages.
MAX_COMPARISON_ROWS = 2_500
MAX_TUNING_ROWS = 20_000
# With more rows, the local searches of the outer folds score a third as many held-out rows. Their
# choices are noisier than the final one, which makes the reported error slightly conservative.
_MAX_ROWS_FOR_FULL_FOLD_SEARCH = 1_000
_FOLD_QUERY_DIVISOR = 3


class SearchResult(NamedTuple):
    model: ModelPipeline
    preprocessing_scores: pd.DataFrame | None
    tuner: Predictor  # the fitted estimator that chose the hyperparameters

    def get_hyperparameters(self) -> frozendict[str, Any]:
        """Return the choices that validation made, as JSON values."""
        chosen: dict[str, object] = {}
        if isinstance(self.tuner, TunedEstimator):
            chosen |= self.tuner.best_params_
        if chosen.get("dissimilarity", "") is None:
            del chosen["dissimilarity"]
        if isinstance(self.tuner, SelfValidatingEstimator):
            chosen["members"] = len(self.tuner.get_member_table())
        for part in (*self.model.steps, self.model.estimator):
            if isinstance(part, WavelengthSelector):
                chosen["selected"] = part.selected_ranges_
        return frozendict(convert_to_json_value(chosen))

    def get_tuning_table(self) -> pd.DataFrame | None:
        if isinstance(self.tuner, SelfValidatingEstimator):
            return self.tuner.get_member_table()
        if not isinstance(self.tuner, TunedEstimator):
            return None
        table = pd.DataFrame(self.tuner.cv_results_).drop(columns="params", errors="ignore")
        if "param_dissimilarity" in table:
            descriptions = map(convert_to_json_value, table["param_dissimilarity"])
            table["param_dissimilarity"] = [text or "default" for text in descriptions]
        return table

    def find_limit_notes(self, target: str, row_count: int, column_count: int) -> list[Note]:
        """Return a note for each count that is at the end of its grid, but not of the data."""
        if not isinstance(self.tuner, TunedEstimator):
            return []
        notes = []
        chosen = self.tuner.best_params_
        results = self.tuner.cv_results_
        # Some folds of the inner cross-validation had only this many rows.
        training_row_count = row_count * 3 // 4
        for parameter, data_limit in (
            ("n_components", min(column_count, training_row_count)),
            ("n_neighbors", training_row_count),
        ):
            tried = pd.Series(
                results.get(f"param_{parameter}", results.get(parameter, ()))
            ).dropna()
            if tried.nunique() > 1 and chosen[parameter] == tried.max() < data_limit:
                value = int(tried.max())
                notes.append(
                    make_note(
                        NoteCode.SEARCH_AT_LIMIT, target=target, parameter=parameter, value=value
                    )
                )
        return notes


@dataclass(frozen=True, eq=False)
class ModelSearch:
    """Compares preprocessing candidates, and fits the template behind the best one."""

    task: Task
    candidates: list[Steps]
    screening_estimator: Predictor  # a fast cross-validated estimator that ranks the candidates
    template: ModelPipeline
    # Whether the estimator is a built-in tuner, which may be tuned on a subsample and unwrapped.
    is_builtin_tuner: bool
    max_comparison_rows: int = MAX_COMPARISON_ROWS

    def run(self, samples: TrainingSet, rows: IntArray, label: str = "") -> SearchResult:
        """Search and fit on the given rows. ``label`` names the target in progress events."""
        steps = self.candidates[0]
        scores = None
        if len(self.candidates) > 1:
            comparison_rows = rows[subsample_indices(len(rows), self.max_comparison_rows)]
            steps, scores = self._compare_preprocessing(samples.select(comparison_rows), label)
        template = replace(self.template, steps=(*steps, *self.template.steps))
        if not self.is_builtin_tuner:
            model = fit_on_rows(template, samples, rows)
            return SearchResult(model, scores, model.estimator)

        tuned = fit_on_rows(template, samples, rows[subsample_indices(len(rows), MAX_TUNING_ROWS)])
        tuner: Any = tuned.estimator
        model = replace(tuned, estimator=tuner.best_estimator_)
        if len(rows) > MAX_TUNING_ROWS:
            model = refit_pipeline(model, samples.select(rows))
        return SearchResult(model, scores, tuner)

    def fit(self, samples: TrainingSet, rows: IntArray) -> ModelPipeline:
        """Repeat the search for an outer fold, which only estimates the error."""
        search = self
        if self.is_builtin_tuner and len(rows) > _MAX_ROWS_FOR_FULL_FOLD_SEARCH:
            search = replace(
                self,
                screening_estimator=_reduce_queries(self.screening_estimator),
                template=replace(self.template, estimator=_reduce_queries(self.template.estimator)),
            )
        return search.run(samples, rows).model

    def _compare_preprocessing(
        self, samples: TrainingSet, label: str
    ) -> tuple[Steps, pd.DataFrame]:
        """Return the best candidate, and the errors of all."""

        def score_candidate(steps: Steps) -> float:
            template = ModelPipeline(steps, self.screening_estimator)
            with suppress_skill_warnings():
                tuner: Any = fit_pipeline(template, samples).estimator
            return tuner.best_score_

        scores = run_folds(
            [partial(score_candidate, steps) for steps in self.candidates],
            f"Comparing preprocessing for {label}",
            max_concurrency=1
            if is_local(self.template)
            else count_affordable_tasks(len(samples), samples.column_count),
            shared_memory=True,
        )
        recipes = pd.Index(map(describe_steps, self.candidates), name="preprocess")
        errors = pd.DataFrame(self.task.convert_scores(np.array(scores)), recipes)
        return self.candidates[np.argmax(scores)], errors


def _reduce_queries(tuner: Predictor) -> Predictor:
    if not isinstance(tuner, LocalPLSRegressorCV | LocalPLSClassifierCV) or not tuner.max_queries:
        return tuner
    return clone(tuner).set_params(max_queries=tuner.max_queries // _FOLD_QUERY_DIVISOR)
