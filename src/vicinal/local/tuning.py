"""Hyperparameter search for the local models, by cross-validation on a grid."""

from collections.abc import Iterable
from copy import copy
from itertools import compress, product
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags

from vicinal._core.checks import (
    check_count,
    check_library,
    check_queries,
    get_sample_ids,
    preserve_frame,
)
from vicinal._core.estimators import AlignedClassifierMixin, AlignedRegressorMixin
from vicinal._core.threads import apply_n_jobs
from vicinal._core.types import CrossValidationLike, FloatArray, LabelArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.linear.checks import check_sample_weight
from vicinal.local.base import LocalModel, check_bandwidth, store_parameters
from vicinal.local.classifier import LocalPLSClassifier, Priors, normalize_class_scores
from vicinal.local.cross_validation import (
    FitGrid,
    drop_unweighted_rows,
    subsample_test_rows,
    sum_fold_losses,
)
from vicinal.local.driver import TrainingData
from vicinal.local.regressor import LocalPLSRegressor
from vicinal.neighbors import Dissimilarity, Neighborhoods
from vicinal.neighbors.dissimilarity import resolve_dissimilarity
from vicinal.neighbors.search import check_size
from vicinal.neighbors.spiking import resolve_spiked_rows
from vicinal.scoring import make_adaptive_folds

# One value of a hyperparameter, or the values to try.
type Candidates[Value] = Value | Iterable[Value]
type ParameterGrid = dict[str, list[Any]]

_DEFAULT_BANDWIDTHS = (1.0, 2.0, 4.0, 6.0, np.inf)
_DEFAULT_FOLD_COUNT = 5
_MIN_DEFAULT_SIZE = 12
_TUNED_PARAMETERS = {"n_neighbors", "dissimilarity", "bandwidth", "radius", "min_components"}


def choose_default_sizes(row_count: int) -> list[int]:
    """Return up to four neighbourhood sizes, each twice the last, for this many training rows."""
    if row_count < 1000:
        max_size = min(row_count, 200)
    elif row_count < 5000:
        max_size = 400
    else:
        max_size = 800
    min_size = min(row_count, _MIN_DEFAULT_SIZE)
    return sorted({max(max_size // divisor, min_size) for divisor in (1, 2, 4, 8)})


def _list_candidates(name: str, candidates: Candidates[Any]) -> list[Any]:
    is_collection = np.iterable(candidates) and not isinstance(candidates, str)
    values = list(candidates) if is_collection else [candidates]
    if not values:
        raise InvalidParameterError(f"{name} is an empty list; give at least one value to try.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


class _LocalModelCV(BaseEstimator):
    """Subclasses define the model class, the losses and the score."""

    _model_class: ClassVar[type[LocalModel]]
    __metadata_request__fit: ClassVar = {"groups": True}

    n_neighbors: Candidates[int | str | None]
    max_components: int
    dissimilarity: Candidates[Dissimilarity | str | None]
    bandwidth: Candidates[float | None]
    radius: Candidates[float | None]
    min_neighbors: int
    cv: CrossValidationLike
    max_queries: int | None
    n_jobs: int | None

    def _compute_losses(self, predictions: FloatArray, expected: FloatArray) -> FloatArray:
        """Return the losses of each prediction, along the last axis."""
        raise NotImplementedError

    def _summarize_losses(self, losses: FloatArray) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return the score to maximise, and result columns, of which the last breaks ties."""
        raise NotImplementedError

    def _list_average_starts(self) -> list[int]:
        """Return the candidates for ``min_components``; none if the model does not average."""
        return []

    @apply_n_jobs
    def fit(
        self,
        X: TableLike,
        y: TableLike,
        groups: TableLike | None = None,
        sample_weight: TableLike | None = None,
    ) -> Self:
        """Score the grid, then fit the best settings on all rows.

        The rows of one of the ``groups`` stay in one fold. ``sample_weight`` weights the fits, as
        in `LocalPLSRegressor.fit`, and the errors of the held-out rows.
        """
        values = check_library(self, X)
        weights = check_sample_weight(X, sample_weight)
        model = self._build_template()
        Y = model._encode_targets(X, y)
        # Models that differ only in how they average over component counts share their fits.
        variants = [{"min_components": start} for start in self._list_average_starts()] or [{}]
        for parameters in variants:
            copy(model).set_params(**parameters)._check_settings()
        included, excluded = resolve_spiked_rows(model, get_sample_ids(X))

        folds = make_adaptive_folds(
            self.cv, preserve_frame(X, values), y, groups, default=_DEFAULT_FOLD_COUNT
        )
        if weights is not None:
            folds = drop_unweighted_rows(folds, weights)
        if self.max_queries is not None:
            folds = subsample_test_rows(folds, check_count("max_queries", self.max_queries))
        training_row_count = min(len(train) for train, _ in folds)
        grid = self._build_grid(training_row_count, len(included), values.shape[1])
        sizes = [
            check_size(count, radius, self.min_neighbors, len(included))
            for radius, count in product(grid["radius"], grid["n_neighbors"])
        ]
        loss_sums = sum_fold_losses(
            copy(model).set_params(
                include=included, exclude=excluded, include_ids=None, exclude_ids=None
            ),
            TrainingData(values, Y, weights),
            folds,
            FitGrid(grid["dissimilarity"], sizes, grid["bandwidth"], variants),
            self._compute_losses,
        )
        fold_weights = [len(test) if weights is None else weights[test].sum() for _, test in folds]
        loss_sums = loss_sums.reshape(len(folds), -1, loss_sums.shape[-1])
        self._store_results(grid, loss_sums, np.array(fold_weights))
        self.best_estimator_ = clone(model).set_params(**self.best_params_).fit(X, y, weights)
        return self

    def _build_template(self) -> LocalModel:
        """Return the model with the parameters that are not tuned."""
        model = self._model_class()
        parameters = self.get_params(deep=False)
        fixed_names = (parameters.keys() & model.get_params().keys()) - _TUNED_PARAMETERS
        return model.set_params(
            n_components=check_count("max_components", self.max_components, 0),
            **{name: parameters[name] for name in fixed_names},
        )

    def _build_grid(self, row_count: int, included_count: int, column_count: int) -> ParameterGrid:
        """Return the validated candidates, in the order of the axes of `sum_fold_losses`."""
        is_matrix = isinstance(self.dissimilarity, pd.DataFrame)  # it iterates over its labels
        dissimilarities = [self.dissimilarity] if is_matrix else self.dissimilarity
        grid = {
            "dissimilarity": _list_candidates("dissimilarity", dissimilarities),
            "radius": _list_candidates("radius", self.radius),
            "n_neighbors": _list_candidates("n_neighbors", self.n_neighbors),
            "bandwidth": _list_candidates("bandwidth", self.bandwidth),
        }
        if grid["n_neighbors"] == ["auto"]:
            min_size = max(included_count, self.min_neighbors)
            sizes = sorted({max(size, min_size) for size in choose_default_sizes(row_count)})
            grid["n_neighbors"] = sizes if self.radius is None else [None]
        for bandwidth in grid["bandwidth"]:
            check_bandwidth(bandwidth)
        for dissimilarity in grid["dissimilarity"]:
            resolve_dissimilarity(dissimilarity).check_settings(column_count)
        if average_starts := self._list_average_starts():
            grid["min_components"] = average_starts
        grid["n_components"] = list(range(self.max_components + 1))
        return grid

    def _store_results(
        self, grid: ParameterGrid, loss_sums: FloatArray, fold_weights: FloatArray
    ) -> None:
        """Set the results from the losses, summed to the shape (folds, grid cells, losses)."""
        if self.radius is None:
            del grid["radius"]
        cells = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        is_valid = [cell["n_components"] >= cell.get("min_components", 0) for cell in cells]
        cells = list(compress(cells, is_valid))
        loss_sums = loss_sums[:, is_valid]
        scores, columns = self._summarize_losses(loss_sums.sum(axis=0) / fold_weights.sum())
        fold_scores, _ = self._summarize_losses(loss_sums / fold_weights[:, None, None])
        self.cv_results_: dict[str, Any] = {
            **{f"param_{name}": [cell[name] for cell in cells] for name in grid},
            **columns,
            "mean_test_score": scores,
            "std_test_score": fold_scores.std(axis=0),
            "rank_test_score": rankdata(-scores, method="min"),
            "params": cells,
        }
        tie_breaker = list(columns.values())[-1]
        self.best_index_ = int(np.lexsort((tie_breaker, -scores))[0])
        self.best_params_ = cells[self.best_index_]
        self.best_score_ = float(scores[self.best_index_])

    def predict(self, X: TableLike) -> LabelArray:
        """Predict with the best settings."""
        queries = check_queries(self, X)
        return self.best_estimator_.predict(queries)

    def predict_path(self, X: TableLike) -> FloatArray:
        """Return the best model's predictions for each component count from 0 to its own."""
        queries = check_queries(self, X)
        return self.best_estimator_.predict_path(queries)

    def neighborhoods(self, X: TableLike) -> Neighborhoods:
        """Return the neighbours, distances and weights of each prediction."""
        check_queries(self, X)
        return self.best_estimator_.neighborhoods(X)


class LocalPLSRegressorCV(AlignedRegressorMixin, _LocalModelCV):
    """A `LocalPLSRegressor` whose dissimilarity, size, bandwidth and components are validated.

    Parameters
    ----------
    n_neighbors : list of int or "auto", default="auto"
        ``"auto"`` is up to four sizes that suit the library, or no limit with a radius.
    max_components : int, default=20
        Every count from 0 to this is tried.
    dissimilarity : list of Dissimilarity, optional
    bandwidth : list of float or None, default=(1, 2, 4, 6, inf)
    radius : list of float, optional
    min_components : int or list of int, default=1
        With ``average``, the first count of the average. All values share their fits.
    cv : int, "loo", splitter or list of (train, test), default=5
        A count is venetian blinds over the rows ranked by y. `vicinal.validation.HoldOut` and
        `SystematicSplit` give one validation split.
    max_queries : int or None, default=10000
        If more rows than this are held out in all, an evenly spaced sample of them is scored.
    scale, n_jobs, ...
        The other settings of `LocalPLSRegressor` are passed on as they are.

    Attributes
    ----------
    cv_results_ : dict of columns
        One entry per cell of the grid: ``param_*``, ``rmse`` (over all held-out rows together; the
        mean over targets) and ``mean_test_score``, its negative. It loads into a DataFrame.
    best_params_ : dict
    best_score_ : float
        The negative RMSE of the best cell. It was used to choose, so it is optimistic.
    best_estimator_ : LocalPLSRegressor
    """

    _model_class = LocalPLSRegressor

    average: str | None
    min_components: Candidates[int]

    def __init__(
        self,
        n_neighbors: Candidates[int | str | None] = "auto",
        max_components: int = 20,
        *,
        dissimilarity: Candidates[Dissimilarity | str | None] = None,
        bandwidth: Candidates[float | None] = _DEFAULT_BANDWIDTHS,
        cv: CrossValidationLike = 5,
        max_queries: int | None = 10_000,
        scale: bool | str = False,
        radius: Candidates[float | None] = None,
        min_neighbors: int = 1,
        include: TableLike | None = None,
        exclude: TableLike | None = None,
        include_ids: TableLike | None = None,
        exclude_ids: TableLike | None = None,
        cutoff: float = 4.0,
        weight_floor: float = 1e-4,
        squared: bool = False,
        algorithm: str = "kernel",
        average: str | None = None,
        min_components: Candidates[int] = 1,
        clip: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def _list_average_starts(self) -> list[int]:
        return _list_candidates("min_components", self.min_components) if self.average else []

    def _compute_losses(self, predictions: FloatArray, expected: FloatArray) -> FloatArray:
        return (predictions - expected) ** 2

    def _summarize_losses(self, losses: FloatArray) -> tuple[FloatArray, dict[str, FloatArray]]:
        rmse = np.sqrt(losses)
        target_count = rmse.shape[-1]
        columns = {}
        if target_count > 1:
            columns = {f"rmse_{target}": rmse[..., target] for target in range(target_count)}
        columns["rmse"] = rmse.mean(axis=-1)
        return -columns["rmse"], columns

    def local_coefficients(self, X: TableLike) -> tuple[FloatArray, FloatArray]:
        """Return each query's own coefficients and intercept, with the best settings."""
        queries = check_queries(self, X)
        return self.best_estimator_.local_coefficients(queries)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class LocalPLSClassifierCV(AlignedClassifierMixin, _LocalModelCV):
    """A `LocalPLSClassifier` tuned as `LocalPLSRegressorCV` tunes the regressor.

    The score is the accuracy on the held-out rows, and ties go to the lower Brier score.
    ``cv_results_`` has ``error_rate`` and ``brier`` instead of ``rmse``.
    """

    _model_class = LocalPLSClassifier

    def __init__(
        self,
        n_neighbors: Candidates[int | str | None] = "auto",
        max_components: int = 20,
        *,
        dissimilarity: Candidates[Dissimilarity | str | None] = None,
        bandwidth: Candidates[float | None] = _DEFAULT_BANDWIDTHS,
        cv: CrossValidationLike = 5,
        max_queries: int | None = 10_000,
        scale: bool | str = False,
        discriminant: str = "regression",
        priors: Priors = "proportional",
        balance: bool = False,
        pooling: float = 0.0,
        radius: Candidates[float | None] = None,
        min_neighbors: int = 1,
        include: TableLike | None = None,
        exclude: TableLike | None = None,
        include_ids: TableLike | None = None,
        exclude_ids: TableLike | None = None,
        cutoff: float = 4.0,
        weight_floor: float = 1e-4,
        squared: bool = False,
        algorithm: str = "kernel",
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    @property
    def classes_(self) -> LabelArray:
        return self.best_estimator_.classes_

    def _compute_losses(self, predictions: FloatArray, expected: FloatArray) -> FloatArray:
        is_misclassified = predictions.argmax(axis=-1) != expected.argmax(axis=-1)
        brier = ((normalize_class_scores(predictions) - expected) ** 2).sum(axis=-1)
        return np.stack([is_misclassified, brier], axis=-1)

    def _summarize_losses(self, losses: FloatArray) -> tuple[FloatArray, dict[str, FloatArray]]:
        return 1 - losses[..., 0], {"error_rate": losses[..., 0], "brier": losses[..., 1]}

    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return probabilities by class, with the best settings."""
        queries = check_queries(self, X)
        return self.best_estimator_.predict_proba(queries)
