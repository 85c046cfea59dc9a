"""Compact models, which store nothing about any single sample of their library.

A compact model is an ensemble of the members' compact forms, validated and weighted anew.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from vicinal._core.checks import check_library, check_queries
from vicinal._core.types import FloatArray, IntArray, LabelArray, TableLike
from vicinal.ensemble.base import BaseEnsemble
from vicinal.ensemble.classification import ClassificationTask
from vicinal.ensemble.explanation import blend_coefficients
from vicinal.ensemble.members.cell_pls import CELL_BANDWIDTHS, CellPLSMember, build_local_settings
from vicinal.ensemble.members.protocol import Member
from vicinal.ensemble.prediction import predict_members
from vicinal.ensemble.protocols import Family, Task, ValidationPredictions
from vicinal.ensemble.regression import RegressionTask
from vicinal.ensemble.view_table import IDENTITY
from vicinal.ensemble.views import View
from vicinal.local import LocalPLSClassifier, LocalPLSRegressor
from vicinal.scoring import Fold

type CompactableEstimator = BaseEnsemble | LocalPLSRegressor | LocalPLSClassifier

# The distances that stand in for a local model's own: Euclidean, and on 5 or 15 PLS scores.
_LOCAL_SCORE_COUNTS = (0, 5, 15)
_LOCAL_NEIGHBOR_COUNTS = (30, 100, 400)


class CompactEnsemble(BaseEstimator):
    """The fitted members and weights of an ensemble, without its library."""

    task_: Task
    models_: list[Member]
    weights_: list[FloatArray]
    members_: pd.DataFrame

    @property
    def classes_(self) -> LabelArray | None:
        """The sorted classes, or None for a numeric target."""
        return self.task_.classes if isinstance(self.task_, ClassificationTask) else None

    def predict_with_spread(self, X: TableLike) -> tuple[FloatArray, FloatArray]:
        """Return the values (or class probabilities), and the weighted SD among the members."""
        queries = check_queries(self, X)
        return predict_members(self.task_, self.models_, self.weights_, queries)

    def predict(self, X: TableLike) -> LabelArray:
        """Return the predicted values, or the most probable classes."""
        predictions, _ = self.predict_with_spread(X)
        return predictions if self.classes_ is None else self.classes_[predictions.argmax(axis=1)]

    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return the probability of each class."""
        return self.predict_with_spread(X)[0]

    def local_coefficients(self, X: TableLike) -> tuple[FloatArray, FloatArray]:
        """Return each query's coefficients on the input columns, and its intercept."""
        queries = check_queries(self, X)
        return blend_coefficients(self.task_, self.models_, self.weights_, queries)


class _CompactTrainer(BaseEnsemble):
    """Fits the compact counterparts of the members that ``source`` stands for."""

    def __init__(self, source: CompactableEstimator, cv: list[Fold]) -> None:
        super().__init__(cv)
        self.source = source

    def _get_task_type(self, y: TableLike) -> type[Task]:
        if isinstance(self.source, BaseEnsemble):
            return type(self.source.task_)
        return ClassificationTask if isinstance(self.source, LocalPLSClassifier) else RegressionTask

    def _build_families(self, views: Mapping[str, View], training_row_count: int) -> list[Family]:
        if isinstance(self.source, BaseEnsemble):
            families = super()._build_families(views, training_row_count)
        else:
            families = [_build_local_family(views[IDENTITY], self.source, training_row_count)]
        compact_families = []
        for family in families:
            compact_forms = [member.make_compact() for member in family.members]
            members = [member for member in compact_forms if member is not None]
            if members:
                compact_families.append(family._replace(members=members))
        return compact_families


def _build_local_family(
    view: View, source: LocalPLSRegressor | LocalPLSClassifier, training_row_count: int
) -> Family:
    neighbor_counts = np.unique(np.minimum(_LOCAL_NEIGHBOR_COUNTS, training_row_count))
    settings = build_local_settings(tuple(neighbor_counts.tolist()), CELL_BANDWIDTHS)
    members = [
        CellPLSMember((view,), score_count, settings, scale=bool(source.scale))
        for score_count in _LOCAL_SCORE_COUNTS
    ]
    return Family(members, prior_weight=1.0, memory_share=1.0)


def fit_compact_model(
    estimator: CompactableEstimator,
    X: TableLike,
    y: TableLike,
    sample_codes: IntArray,
    folds: list[Fold],
) -> tuple[CompactEnsemble, ValidationPredictions]:
    """Return the compact form of a fitted estimator, with its own out-of-fold predictions.

    X and y are the estimator's library. Rows with equal ``sample_codes`` count as one sample.
    """
    trainer = _CompactTrainer(estimator, folds).fit(X, y, sample_codes)
    compact = CompactEnsemble()
    check_library(compact, X)
    compact.task_ = trainer.task_
    compact.models_ = trainer.models_
    compact.weights_ = trainer.weights_
    compact.members_ = trainer.members_
    return compact, trainer.get_validation()
