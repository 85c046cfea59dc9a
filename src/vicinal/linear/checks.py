"""Input validation that the linear models add to `vicinal._core.checks`."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import column_or_1d

from vicinal._core.checks import align_rows, check_targets, describe_sample
from vicinal._core.types import FloatArray, TableLike
from vicinal.exceptions import InvalidDataError

_COLUMN_ATTRIBUTES = ("n_features_in_", "wavelengths_", "feature_names_in_")


def check_sample_weight(X: TableLike, sample_weight: TableLike | None) -> FloatArray | None:
    """Return the weights of the rows of X, divided by their sum."""
    if sample_weight is None:
        return None
    weights = np.asarray(align_rows(X, sample_weight, "sample_weight"), dtype=float)
    if weights.ndim != 1:
        raise InvalidDataError(
            f"sample_weight has shape {weights.shape}; give one number per sample."
        )
    is_invalid = ~np.isfinite(weights) | (weights < 0)
    if is_invalid.any():
        row = is_invalid.argmax()
        raise InvalidDataError(
            f"sample_weight is {weights[row]:g} for {describe_sample(X, row)}, but it must be a "
            "finite number of 0 or more."
        )
    if not weights.any():
        raise InvalidDataError("Every sample_weight is zero; at least one must be positive.")
    return weights / weights.sum()


def check_single_target(X: TableLike, y: TableLike | None) -> FloatArray:
    """Return the reference values as a vector, for the models that take one target."""
    targets = check_targets(X, y)
    if targets.ndim == 2 and targets.shape[1] > 1:
        raise InvalidDataError(
            f"y has {targets.shape[1]} targets, but this model takes one at a time."
        )
    return column_or_1d(targets, warn=True)


def get_target_names(y: TableLike) -> list[str] | None:
    """Return the column names of a DataFrame or the name of a Series, if they are text."""
    names: list[object] = [None]
    if isinstance(y, pd.DataFrame):
        names = y.columns.tolist()
    elif isinstance(y, pd.Series):
        names = [y.name]
    return list(map(str, names)) if all(isinstance(name, str) for name in names) else None


def copy_fitted_columns(source: BaseEstimator, destination: BaseEstimator) -> None:
    """Give an inner model, fitted on validated arrays, the columns that the user passed."""
    for name in _COLUMN_ATTRIBUTES:
        if name in vars(source):
            setattr(destination, name, vars(source)[name])
