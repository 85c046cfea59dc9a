"""Translating the options of `calibrate` to preprocessing candidates and estimators."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from vicinal._core.arrays import find_flat_rows
from vicinal._core.checks import check_choice, check_count
from vicinal._core.types import CrossValidationLike
from vicinal.calibration.fitting import flatten_pipeline, has_supervised_steps, is_local
from vicinal.calibration.model_selection import MAX_COMPARISON_ROWS, ModelSearch, Steps
from vicinal.calibration.tasks import INNER_FOLD_COUNT, MAX_GLOBAL_COMPONENTS, Classification, Task
from vicinal.calibration.training_set import TrainingSet
from vicinal.ensemble.protocols import SelfValidatingEstimator
from vicinal.exceptions import InvalidParameterError
from vicinal.linear import PCRegressor, PCRegressorCV, RobustPLSRegressor, RobustPLSRegressorCV
from vicinal.linear.protocols import FeatureSelector
from vicinal.local.tuning import choose_default_sizes
from vicinal.model.pipeline import ModelPipeline
from vicinal.model.protocols import (
    Predictor,
    ProbabilityPredictor,
    Transformer,
)
from vicinal.model.schema import InputSchema
from vicinal.neighbors import Dissimilarity
from vicinal.preprocessing import parse_steps
from vicinal.preprocessing.recipes import MIN_SNV_COLUMNS, list_candidate_recipes
lazy from vicinal.selection import IntervalPLS
lazy from vicinal.serialization import check_savable

METHODS = ("auto", "local", "pls")
REGRESSION_METHODS = ("robust-pls", "pcr")
TASKS = ("auto", "regression", "classification")

# A recipe, a step or pipeline, or a list of those.
type PreprocessLike = str | BaseEstimator | Sequence[str | BaseEstimator]

# A search by correlation keeps a copy of the library, so it is not tried above this size.
_MAX_CORRELATION_VALUES = 20_000_000
# The cost of a local fit is linear in the column count, so fewer queries tune wide spectra.
_QUERY_VALUE_BUDGET = 700_000
_MIN_TUNING_QUERIES = 300
_MAX_TUNING_QUERIES = 1000
# The baseline is only a point of reference, so fewer rows choose its preprocessing.
_MAX_BASELINE_COMPARISON_ROWS = 800
# Principal components ignore y, so PCR needs more of them than PLS does.
_MAX_PRINCIPAL_COMPONENTS = 40


@dataclass(frozen=True, eq=False)
class ModelOptions:
    """The checked options that determine the model of every target."""

    method: str
    task: str
    n_components: int | None
    n_neighbors: int | None
    given_steps: Steps | None  # of ``preprocess``; None if validation chooses
    model_steps: Steps  # of ``model`` and ``select``
    estimator: Predictor | None  # of ``model``
    compares_preprocessing: bool
    random_state: int | None

    @property
    def is_global_pls(self) -> bool:
        """Whether the model is its own baseline."""
        return self.has_builtin_tuner and self.method == "pls" and not self.model_steps

    @property
    def fixed_hyperparameters(self) -> frozendict[str, int]:
        counts = {"n_components": self.n_components, "n_neighbors": self.n_neighbors}
        return frozendict({name: count for name, count in counts.items() if count is not None})

    @property
    def has_builtin_tuner(self) -> bool:
        return self.estimator is None and self.method != "auto" and self.n_components is None


def check_model_options(
    method: str,
    preprocess: PreprocessLike | None,
    model: BaseEstimator | None,
    select: bool | int | BaseEstimator | None,
    *,
    task: str,
    n_components: int | None,
    n_neighbors: int | None,
    random_state: int | None,
) -> ModelOptions:
    check_choice("method", method, METHODS + REGRESSION_METHODS)
    check_choice("task", task, TASKS)
    effective_method = method if model is None else "model"
    _check_fixed_count(
        "n_components", n_components, effective_method, ("local", "pls", *REGRESSION_METHODS)
    )
    _check_fixed_count("n_neighbors", n_neighbors, effective_method, ("local",))
    *model_steps, estimator = list(flatten_pipeline(model)) or [None]
    selector = _build_selector(select)
    if selector is not None:
        model_steps.append(selector)
    is_automatic = preprocess is None or (isinstance(preprocess, str) and preprocess == "auto")
    return ModelOptions(
        method=method,
        task=task,
        n_components=None if n_components is None else int(n_components),
        n_neighbors=None if n_neighbors is None else int(n_neighbors),
        estimator=None if estimator is None else _check_estimator(estimator),
        given_steps=None if is_automatic else _parse_preprocess(preprocess),
        model_steps=_check_steps(model_steps),
        compares_preprocessing=is_automatic and (model is None or preprocess is not None),
        random_state=random_state,
    )


def _check_fixed_count(name: str, count: int | None, method: str, methods: Sequence[str]) -> None:
    if count is None:
        return
    check_count(name, count)
    if method not in methods:
        subject = "a given model" if method == "model" else f"method={method!r}"
        raise InvalidParameterError(
            f"{name}={count} does not apply to {subject}. It needs the method "
            f"{' or '.join(map(repr, methods))}."
        )


def _parse_preprocess(preprocess: PreprocessLike | None) -> Steps:
    steps: list[Any] = []
    for item in preprocess if isinstance(preprocess, list | tuple) else [preprocess]:
        steps += parse_steps(item) if isinstance(item, str) else flatten_pipeline(item)
    return _check_steps(steps)


def _check_steps(steps: list[Any]) -> Steps:
    for step in steps:
        check_savable(step)
        if not isinstance(step, Transformer):
            raise InvalidParameterError(
                f"{type(step).__name__} cannot be a step: it has no transform method."
            )
    return tuple(clone(step) for step in steps)


def _check_estimator(estimator: object) -> Predictor:
    if not isinstance(estimator, BaseEstimator):
        raise InvalidParameterError(
            f"model={estimator!r}, but it must be an estimator, such as PLSRegressor(10). For "
            f"{', '.join(METHODS)}, use method."
        )
    check_savable(estimator)
    if not (is_regressor(estimator) or is_classifier(estimator)):
        raise InvalidParameterError(
            f"model={type(estimator).__name__} predicts nothing; add a regressor."
        )
    if is_classifier(estimator) and not isinstance(estimator, ProbabilityPredictor):
        raise InvalidParameterError(
            f"model={type(estimator).__name__} gives no class probabilities, which a calibration "
            "needs. Use it on its own; a calibration of classes flags unknown classes itself."
        )
    return clone(estimator)


def _build_selector(select: object) -> FeatureSelector | None:
    match select:
        case None | False:
            return None
        case True:
            return IntervalPLS()
        case Integral():
            return IntervalPLS(intervals=int(select))
        case FeatureSelector():
            return select
    raise InvalidParameterError(
        f"select={select!r}, but it must be True, a number of intervals or a selector."
    )


def list_preprocessing_candidates(
    given_steps: Steps | None, samples: TrainingSet, schema: InputSchema
) -> list[Steps]:
    """Return the given steps, or else the standard recipes that suit the library."""
    if given_steps is not None:
        return [given_steps]
    has_flat_rows = find_flat_rows(samples.library.to_numpy()).any()
    recipes = list_candidate_recipes(
        samples.column_count,
        allow_snv=not schema.has_named_columns and not has_flat_rows,
        allow_derivatives=schema.wavelengths is not None,
    )
    return [tuple(recipe.make_steps()) for recipe in recipes]


def build_model_search(
    options: ModelOptions,
    candidates: list[Steps],
    task: Task,
    samples: TrainingSet,
    cv: CrossValidationLike | None,
) -> ModelSearch:
    """Choose the estimator, and the way that the preprocessing is to be compared."""
    steps = options.model_steps
    if isinstance(task, Classification) and any(isinstance(s, FeatureSelector) for s in steps):
        raise InvalidParameterError(
            "Wavelength selection needs a numeric target, but this one holds classes."
        )
    if not options.compares_preprocessing:
        candidates = [options.given_steps or ()]
    if len(candidates) == 1:  # these steps may use y, which decides how an ensemble is validated
        steps = (*candidates[0], *steps)
        candidates = [()]

    estimator = _build_estimator(options, task, samples)
    if isinstance(estimator, SelfValidatingEstimator):
        candidates = [()]  # it compares its own
        if cv is not None and not has_supervised_steps(ModelPipeline(steps, estimator)):
            estimator = clone(estimator).set_params(cv=cv)
    template = ModelPipeline(steps, estimator)
    return ModelSearch(
        task=task,
        candidates=candidates,
        screening_estimator=(
            _build_screening_local_pls(task, samples, options.n_neighbors)
            if is_local(template)
            else task.build_global_pls()
        ),
        template=template,
        is_builtin_tuner=options.has_builtin_tuner,
    )


def build_baseline_search(candidates: list[Steps], task: Task) -> ModelSearch:
    """Return the search for global PLS, which every model is compared with."""
    estimator = task.build_global_pls()
    template = ModelPipeline((), estimator)
    return ModelSearch(
        task,
        candidates,
        estimator,
        template,
        is_builtin_tuner=True,
        max_comparison_rows=_MAX_BASELINE_COMPARISON_ROWS,
    )


def _build_estimator(options: ModelOptions, task: Task, samples: TrainingSet) -> Predictor:
    if options.estimator is not None:
        return options.estimator
    component_count = options.n_components
    match options.method, component_count:
        case "local", None:
            return _build_local_pls(task, samples, options.n_neighbors)
        case "local", int():
            return task.build_fixed_local_pls(options.n_neighbors or "auto", component_count)
        case "pls", None:
            return task.build_global_pls()
        case "pls", int():
            return task.build_fixed_global_pls(component_count)
        case "robust-pls", None:
            return RobustPLSRegressorCV(MAX_GLOBAL_COMPONENTS, cv=INNER_FOLD_COUNT)
        case "robust-pls", int():
            return RobustPLSRegressor(component_count)
        case "pcr", None:
            return PCRegressorCV(_MAX_PRINCIPAL_COMPONENTS, cv=INNER_FOLD_COUNT)
        case "pcr", int():
            return PCRegressor(component_count)
    return task.build_ensemble(options.random_state)


def _count_tuning_queries(samples: TrainingSet) -> int:
    affordable_count = _QUERY_VALUE_BUDGET // samples.column_count
    return min(_MAX_TUNING_QUERIES, max(_MIN_TUNING_QUERIES, affordable_count))


def _build_local_pls(task: Task, samples: TrainingSet, neighbor_count: int | None) -> Predictor:
    dissimilarities: list[Dissimilarity | None] = [None]
    value_count = len(samples) * samples.column_count
    if samples.column_count >= MIN_SNV_COLUMNS and value_count < _MAX_CORRELATION_VALUES:
        dissimilarities.append(Dissimilarity("correlation"))
    max_queries = _count_tuning_queries(samples)
    return task.build_local_pls(
        n_neighbors="auto" if neighbor_count is None else [neighbor_count],
        dissimilarity=dissimilarities,
        max_queries=max_queries,
    )


def _build_screening_local_pls(
    task: Task, samples: TrainingSet, neighbor_count: int | None
) -> Predictor:
    """One neighbourhood size and fewer queries suffice to rank the preprocessing."""
    largest_sizes = choose_default_sizes(min(len(samples), MAX_COMPARISON_ROWS))[-3:]
    estimator = _build_local_pls(task, samples, neighbor_count or largest_sizes[0])
    return estimator.set_params(max_queries=_count_tuning_queries(samples) * 3 // 5)
