"""Mixins that give scikit-learn's ``score`` the row alignment that ``fit`` has."""

from sklearn.base import ClassifierMixin, RegressorMixin

from vicinal._core.checks import align_rows
from vicinal._core.types import TableLike


class AlignedRegressorMixin(RegressorMixin):
    """A regressor whose ``score`` matches y to X by id."""

    def score(self, X: TableLike, y: TableLike, sample_weight: TableLike | None = None) -> float:
        """Return R2. A Series or DataFrame of reference values is matched to X by id."""
        return float(super().score(X, *_align_score_arguments(X, y, sample_weight)))


class AlignedClassifierMixin(ClassifierMixin):
    """A classifier whose ``score`` matches y to X by id."""

    def score(self, X: TableLike, y: TableLike, sample_weight: TableLike | None = None) -> float:
        """Return the accuracy. A Series of classes is matched to X by id."""
        return float(super().score(X, *_align_score_arguments(X, y, sample_weight)))


def _align_score_arguments(
    X: TableLike, y: TableLike, sample_weight: TableLike | None
) -> tuple[TableLike, TableLike | None]:
    if sample_weight is not None:
        sample_weight = align_rows(X, sample_weight, "sample_weight")
    return align_rows(X, y), sample_weight
