"""`SpectralEnsembleClassifier`: the ensemble as a scikit-learn classifier."""

from vicinal._core.estimators import AlignedClassifierMixin
from vicinal._core.types import FloatArray, LabelArray, TableLike
from vicinal.ensemble.base import BaseEnsemble
from vicinal.ensemble.classification import ClassificationTask


class SpectralEnsembleClassifier(AlignedClassifierMixin, BaseEnsemble):
    """A weighted average of shrinkage LDA and kernel discriminant models, without tuning.

    It accepts raw or preprocessed spectra, and tries its own preprocessings. The weights, and each
    member's temperature, minimise the Brier score of out-of-fold probabilities. The labels may be
    of any type, whereas `SpectralEnsemble` treats numbers as a regression target.

    The parameters and attributes are those of `SpectralEnsemble`.

    Examples
    --------
    >>> from vicinal.simulate import simulate_library
    >>> library = simulate_library(60, 40, n_materials=3)
    >>> X = library.loc[:, "1100":]
    >>> SpectralEnsembleClassifier().fit(X, library["material"]).predict_proba(X).shape
    (60, 3)
    """

    task_: ClassificationTask

    def _get_task_type(self, y: TableLike) -> type[ClassificationTask]:
        return ClassificationTask

    @property
    def classes_(self) -> LabelArray:
        """The sorted classes."""
        return self.task_.classes

    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return the probability of each of ``classes_``: (queries, classes)."""
        probabilities, _ = self.predict_with_spread(X)
        return probabilities

    def predict(self, X: TableLike) -> LabelArray:
        """Return the most probable class of each spectrum."""
        class_codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_codes]
