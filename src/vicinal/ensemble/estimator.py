"""`SpectralEnsemble`: validate many candidates out of fold, and average the best."""

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from vicinal._core.checks import align_rows, check_queries
from vicinal._core.estimators import AlignedRegressorMixin
from vicinal._core.threads import apply_n_jobs
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal.ensemble.base import BaseEnsemble
from vicinal.ensemble.classification import ClassificationTask
from vicinal.ensemble.explanation import blend_coefficients
from vicinal.ensemble.protocols import Task
from vicinal.ensemble.regression import RegressionTask


def _has_classes(ensemble: SpectralEnsemble) -> bool:
    return isinstance(vars(ensemble).get("task_"), ClassificationTask)


class SpectralEnsemble(AlignedRegressorMixin, BaseEnsemble):
    """A weighted average of kernel ridge, local PLS and linear models, without tuning.

    It accepts raw or preprocessed spectra, and tries its own preprocessings. With text labels
    for y it predicts as `SpectralEnsembleClassifier` does.

    Parameters
    ----------
    cv : int, "loo", splitter or list of (train, test), default=5
        A count is venetian blinds over the rows ranked by y, which keep groups and replicates
        together. In a large library only a sample of the held-out rows is predicted.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    members_ : DataFrame
        ``model``, ``preprocessing``, ``settings``, ``weight`` and each member's own out-of-fold
        ``rmse``, the heaviest first.
    validation_rows_, validation_folds_ : arrays
        The indices of the rows that were held out, and their folds.
    validation_predictions_, validation_spread_ : arrays
        For those rows, from members fitted without them, weighted by the errors on other folds.
    validation_rmse_ : float
        The expected error on new samples. For classes it is taken over the indicators.
    classes_ : array or None

    Examples
    --------
    >>> from vicinal.simulate import simulate_library
    >>> library = simulate_library(80, 40)
    >>> ensemble = SpectralEnsemble().fit(library.loc[:, "1100":], library["protein"])
    >>> float(ensemble.members_["weight"].sum().round(6))
    1.0
    """

    def _get_task_type(self, y: TableLike) -> type[Task]:
        is_text = pd.api.types.infer_dtype(np.asarray(y).ravel()) in ("string", "boolean")
        return ClassificationTask if is_text else RegressionTask

    @property
    def classes_(self) -> LabelArray | None:
        """The sorted classes, or None for a numeric target."""
        return self.task_.classes if isinstance(self.task_, ClassificationTask) else None

    def predict(self, X: TableLike) -> LabelArray:
        """Return the predicted values, or the most probable classes."""
        predictions, _ = self.predict_with_spread(X)
        if self.classes_ is None:
            return predictions
        return self.classes_[predictions.argmax(axis=1)]

    @available_if(_has_classes)
    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return the probability of each class."""
        return self.predict_with_spread(X)[0]

    def score(self, X: TableLike, y: TableLike, sample_weight: TableLike | None = None) -> float:
        """Return R2, or the accuracy for classes."""
        if not _has_classes(self):
            return super().score(X, y, sample_weight)
        if sample_weight is not None:
            sample_weight = align_rows(X, sample_weight, "sample_weight")
        return float(accuracy_score(align_rows(X, y), self.predict(X), sample_weight=sample_weight))

    @available_if(lambda ensemble: not _has_classes(ensemble))
    @apply_n_jobs
    def local_coefficients(self, X: TableLike) -> tuple[FloatArray, FloatArray]:
        """Return each query's coefficients on the input columns, and its intercept.

        The coefficients are the weighted mean of the members' own, with SNV's divisor held fixed.
        With the intercept they reproduce the prediction.
        """
        queries = check_queries(self, X)
        return blend_coefficients(self.task_, self.models_, self.weights_, queries)
