"""Locating the fitted model inside a pipeline, a search or a classifier."""

from typing import Protocol, runtime_checkable

from sklearn.base import BaseEstimator

from vicinal._core.types import LabelArray
from vicinal.exceptions import InvalidParameterError
from vicinal.linear import PLSClassifier
from vicinal.linear.protocols import TunedEstimator
from vicinal.validation.refitting import get_final_step


@runtime_checkable
class _HasTargetNames(Protocol):
    target_names_: LabelArray | None


@runtime_checkable
class _HasClasses(Protocol):
    classes_: LabelArray


def unwrap_model(model: BaseEstimator) -> BaseEstimator:
    """Return the innermost estimator: the one that holds the scores, loadings or coefficients."""
    model = get_final_step(model)
    if isinstance(model, TunedEstimator):
        return unwrap_model(model.best_estimator_)
    if isinstance(model, PLSClassifier):
        return model.regressor_
    return model


def require_global_model(model: BaseEstimator, protocol: type, attribute: str) -> BaseEstimator:
    """Return the innermost estimator, which must implement ``protocol``."""
    inner_model = unwrap_model(model)
    if not isinstance(inner_model, protocol):
        raise InvalidParameterError(
            f"This plot needs a fitted global model, but {type(inner_model).__name__} has no "
            f"{attribute}."
        )
    return inner_model


def get_output_names(model: BaseEstimator) -> list[object] | None:
    """Return the names of a fitted estimator's targets or classes, if it has any."""
    model = get_final_step(model)
    if isinstance(model, _HasClasses):
        return list(model.classes_)
    if isinstance(model, _HasTargetNames) and model.target_names_ is not None:
        return list(model.target_names_)
    return None
