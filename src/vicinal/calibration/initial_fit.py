"""Fitting a new calibration on a library."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd

from vicinal._core.arrays import count_distinct
from vicinal._core.types import CrossValidationLike
from vicinal.calibration.cross_validation import (
    get_ensemble_predictions,
    predict_baseline,
    predict_held_out,
    predict_with_fixed_hyperparameters,
)
from vicinal.calibration.fitting import is_local, is_self_validating, renumber_spiked_rows
from vicinal.calibration.folds import make_outer_folds, subsample_folds
from vicinal.calibration.grouping import join_partitions
from vicinal.calibration.methods import (
    ModelOptions,
    build_baseline_search,
    build_model_search,
    list_preprocessing_candidates,
)
from vicinal.calibration.model_selection import ModelSearch, Steps
from vicinal.calibration.results import SHARED_COLUMNS
from vicinal.calibration.screening import MIN_SAMPLES, ScreenedLibrary
from vicinal.calibration.tasks import Classification, Regression, Task
from vicinal.calibration.training import ValidatedModel, train_targets
from vicinal.calibration.training_set import DEFAULT_FOLD_COUNT, TrainingSet
from vicinal.exceptions import InvalidDataError
from vicinal.model.config import CalibrationConfig
from vicinal.model.evidence import HeldOutPredictions
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.model.pipeline import ModelPipeline
from vicinal.model.protocols import CrossValidatedEstimator
from vicinal.model.state import CalibrationState
from vicinal.scoring import Fold

_MIN_GROUPS_FOR_GROUP_ERROR = 3


@dataclass(frozen=True, eq=False)
class _NewTargetJob:
    name: str
    task: Task
    samples: TrainingSet
    left_out: int
    search: ModelSearch
    baseline: ModelSearch | None  # None if the search is itself global PLS
    folds: list[Fold]
    fixed_hyperparameters: frozendict[str, int]
    explaining_column: pd.Series | None  # for the rows of samples

    def run(self) -> ValidatedModel:
        samples = self.samples
        all_rows = np.arange(len(samples))
        if is_self_validating(self.search.template):
            result = self.search.run(samples, all_rows, self.name)
            held_out = get_ensemble_predictions(result.model)
            _forget_given_folds(result.model.estimator, samples)
        else:
            # The folds come first, so that their copies of the spectra are freed before the last.
            label = f"Validating {self.name}"
            held_out = predict_held_out(
                self.search.fit,
                self.task,
                samples,
                self.folds,
                label,
                is_parallel_fit=is_local(self.search.template),
            )
            result = self.search.run(samples, all_rows, self.name)
        baseline_predictions = held_out.predictions
        if self.baseline is not None:
            baseline_predictions = predict_baseline(self.baseline, samples, held_out, self.name)
        notes = result.find_limit_notes(self.name, len(samples), samples.column_count)
        notes += self._measure_new_group_error(result.model, held_out)
        return ValidatedModel(
            model=result.model,
            held_out=held_out,
            baseline_predictions=baseline_predictions,
            hyperparameters=self.fixed_hyperparameters | result.get_hyperparameters(),
            preprocessing_scores=result.preprocessing_scores,
            tuning=result.get_tuning_table(),
            notes=tuple(notes),
        )

    def _measure_new_group_error(
        self, model: ModelPipeline, held_out: HeldOutPredictions
    ) -> list[Note]:
        """Cross-validate over the column, such as a site, that explains the dependent rows."""
        if self.explaining_column is None:
            return []
        samples = self.samples
        codes = join_partitions([self.explaining_column.to_numpy(), samples.sample_codes])
        group_count = count_distinct(codes)
        if group_count < _MIN_GROUPS_FOR_GROUP_ERROR:
            return []
        # If the column holds the very batches that were kept together, the error is known.
        if count_distinct(join_partitions([codes, samples.group_codes])) != count_distinct(
            samples.group_codes
        ):
            samples = replace(samples, group_codes=codes)
            folds = subsample_folds(samples.make_folds(), keep_all_folds=True)
            label = f"Validating {self.name} by {self.explaining_column.name}"
            held_out = predict_with_fixed_hyperparameters(model, self.task, samples, folds, label)
        note = make_note(
            NoteCode.NEW_GROUP_ERROR,
            target=self.name,
            column=str(self.explaining_column.name),
            group_count=group_count,
            error_name=self.task.error_name,
            error=self.task.measure_error(held_out.predictions, samples.values[held_out.rows]),
        )
        return [note]


def _forget_given_folds(ensemble: object, samples: TrainingSet) -> None:
    """An update refits the ensemble on other rows, to which a list of folds does not apply."""
    if isinstance(ensemble, CrossValidatedEstimator) and isinstance(ensemble.cv, list):
        ensemble.cv = min(DEFAULT_FOLD_COUNT, count_distinct(samples.group_codes))


def fit_state(
    screened: ScreenedLibrary,
    options: ModelOptions,
    cv: CrossValidationLike | None,
    config: CalibrationConfig,
) -> CalibrationState:
    """Check every target, then fit them all."""
    if isinstance(cv, Iterator):
        cv = list(cv)  # every target needs the folds
    schema = screened.schema
    library = TrainingSet.from_library(screened.library, schema.columns)
    candidates = list_preprocessing_candidates(options.given_steps, library, schema)
    jobs = [
        _plan_target(values, screened, library, options, candidates, cv)
        for _, values in screened.references.items()
    ]
    _check_column_names(jobs)
    parts = train_targets(jobs, library, schema, config)
    return CalibrationState(
        config=config,
        provenance=screened.provenance,
        schema=schema,
        library=screened.library,
        outlier_detector=parts.outlier_detector,
        drift_detector=parts.drift_detector,
        targets=parts.targets,
        notes=screened.notes,
    )


def _plan_target(
    references: pd.Series,
    screened: ScreenedLibrary,
    library: TrainingSet,
    options: ModelOptions,
    candidates: list[Steps],
    cv: CrossValidationLike | None,
) -> _NewTargetJob:
    name = str(references.name)
    is_used = references.notna().to_numpy()
    rows = np.flatnonzero(is_used[screened.is_in_library])
    samples = library.select(rows, references.to_numpy()[is_used])
    check_samples(name, samples)
    task = (
        Classification(np.unique(samples.values))
        if name in screened.class_targets
        else Regression()
    )

    has_groups = screened.library.groups is not None
    folds = make_outer_folds(cv, samples, is_used, has_groups=has_groups)
    ensemble_cv = cv if cv is None or isinstance(cv, Integral) else folds
    search = build_model_search(options, candidates, task, samples, ensemble_cv)
    template = renumber_spiked_rows(search.template, screened.given_ids, np.flatnonzero(is_used))
    column = screened.explaining_column
    return _NewTargetJob(
        name=name,
        task=task,
        samples=samples,
        left_out=int(screened.missing_counts[name]),
        search=replace(search, template=template),
        baseline=None if options.is_global_pls else build_baseline_search(candidates, task),
        folds=subsample_folds(folds, keep_all_folds=has_groups or cv is not None),
        fixed_hyperparameters=options.fixed_hyperparameters,
        explaining_column=None if column is None else column.iloc[rows],
    )


def check_samples(name: str, samples: TrainingSet) -> None:
    if samples.sample_count < MIN_SAMPLES:
        raise InvalidDataError(
            f"Only {samples.sample_count} different sample(s) have a value for {name!r}, but at "
            f"least {MIN_SAMPLES} are needed."
        )
    if count_distinct(samples.group_codes) < 2:
        raise InvalidDataError(
            f"The samples that have {name!r} are all in one group (replicates join groups), but "
            "validation needs at least 2. Leave out the group."
        )
    if count_distinct(samples.values) == 1:
        raise InvalidDataError(
            f"{name!r} is {samples.values.tolist()[0]!r} for every sample: nothing to learn."
        )


def _check_column_names(jobs: list[_NewTargetJob]) -> None:
    target_columns = [column for job in jobs for column in job.task.get_columns(job.name)]
    columns = pd.Index(["id", *target_columns, *SHARED_COLUMNS])
    if columns.has_duplicates:
        duplicate = columns[columns.duplicated()][0]
        raise InvalidDataError(
            f"The predictions would have two columns {duplicate!r}. Rename the target."
        )
