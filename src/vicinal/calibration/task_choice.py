"""Deciding whether each target is a regression or a classification."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from vicinal._core.formatting import format_option
from vicinal._core.labels import format_cell
from vicinal.calibration.methods import REGRESSION_METHODS, ModelOptions
from vicinal.ensemble.protocols import SelfValidatingEstimator
from vicinal.exceptions import InvalidDataError, InvalidParameterError

_MAX_CLASSES = 200
_MAX_CLASSES_PER_ROW = 0.8
# Numbers may be class codes if they count from 0 or 1 with few gaps, and each occurs repeatedly.
_MAX_CODE = 30
_MIN_CODE_DENSITY = 0.7
_MIN_ROWS_PER_CODE = 4


def find_class_targets(references: pd.DataFrame, options: ModelOptions) -> frozenset[str]:
    """Return the names of the columns to classify. Numbers that may be class codes are refused."""
    columns = {str(name): values.dropna() for name, values in references.items()}
    text_names = [name for name, values in columns.items() if values.dtype.kind != "f"]
    numeric_names = [name for name in columns if name not in text_names]
    coded_names = [name for name in numeric_names if _looks_like_codes(columns[name])]

    if options.estimator is not None and is_classifier(options.estimator):
        names = list(columns)
    elif options.task == "classification":
        # Among several targets, the option applies to those that need it.
        names = text_names + (coded_names or ([] if text_names else numeric_names))
    else:
        if coded_names and options.task == "auto" and not _implies_regression(options):
            raise _make_ambiguity_error(columns[coded_names[0]])
        names = text_names
    for name in names:
        _check_classes(columns[name], options)
    return frozenset(names)


def _looks_like_codes(values: pd.Series) -> bool:
    codes = np.unique(values)
    if len(codes) < 2 or (codes % 1).any() or codes[0] not in (0, 1) or codes[-1] > _MAX_CODE:
        return False
    is_dense = len(codes) >= _MIN_CODE_DENSITY * (codes[-1] - codes[0] + 1)
    return bool(is_dense and len(values) >= _MIN_ROWS_PER_CODE * len(codes))


def _implies_regression(options: ModelOptions) -> bool:
    has_regressor = options.estimator is not None or options.method in REGRESSION_METHODS
    return has_regressor or bool(options.model_steps)


def _make_ambiguity_error(values: pd.Series) -> InvalidDataError:
    codes = np.unique(values)
    return InvalidDataError(
        f"{values.name!r} holds only the whole numbers {codes[0]:g} to {codes[-1]:g}, which may be "
        f"codes of classes. Use {format_option('task', 'classification')} if they are, or "
        f"{format_option('task', 'regression')} if they are amounts."
    )


def _check_classes(values: pd.Series, options: ModelOptions) -> None:
    estimator = options.estimator
    description = f"{values.name!r} holds classes, such as {format_cell(values.iloc[0])!r}"
    if options.method in REGRESSION_METHODS and estimator is None:
        raise InvalidParameterError(
            f"{description}, but method={options.method!r} predicts numbers."
        )
    if not (
        estimator is None
        or is_classifier(estimator)
        or isinstance(estimator, SelfValidatingEstimator)
    ):
        raise InvalidParameterError(
            f"{description}, but {type(estimator).__name__} predicts numbers. Use a classifier, "
            "such as LocalPLSClassifier."
        )
    class_count = values.nunique()
    if class_count > max(1, min(_MAX_CLASSES, _MAX_CLASSES_PER_ROW * len(values))):
        raise InvalidDataError(
            f"{values.name!r} has {class_count} classes among {len(values)} samples. A class needs "
            f"several samples, and there may be at most {_MAX_CLASSES}."
        )
