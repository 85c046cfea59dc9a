"""Rules that choose a number of components from a validation curve."""

import numpy as np

from vicinal._core.checks import check_choice, check_number
from vicinal._core.types import BoolArray, FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidParameterError

COMPONENT_RULES = ("minimum", "first_minimum", "wold", "one_sigma", "standard_error")
_RULES_THAT_ALLOW_ZERO = ("minimum", "one_sigma")
_WOLD_PRESS_RATIO = 0.95
# On shorter curves, the rules that stop early use the minimum instead.
_MIN_EARLY_STOPPING_LENGTH = 3


def choose_components(
    rule: str,
    rmse: TableLike,
    *,
    errors: TableLike | None = None,
    fold_mse: TableLike | None = None,
    factor: float = 1.0,
    allow_zero: bool = True,
) -> int | IntArray:
    """Choose a number of components for one validation curve, or for many at once.

    Parameters
    ----------
    rule : str
        - ``"minimum"``: the lowest error; the fewest components on a tie.
        - ``"first_minimum"``: the first count, from 1, after which the error rises.
        - ``"wold"``: the first count, from 1, whose successor keeps over 95 % of its PRESS.
          This rule and the previous one take the largest count if none qualifies, and the lowest
          error if fewer than 3 components were evaluated.
        - ``"one_sigma"``: the fewest components whose RMSE, less the standard error of their
          own held-out errors, is below the lowest RMSE (as in R's pls). Needs ``errors``.
        - ``"standard_error"``: the fewest components, from 1, whose mean MSE over the folds is
          within ``factor`` standard errors of the best one (as in R's chemometrics). Needs
          ``fold_mse``.
    rmse : array of shape (..., 1 + components)
        Curves that start at 0 components. Pad shorter curves at the end with NaN or inf.
    errors : array of shape (..., samples, 1 + components), optional
        The held-out errors.
    fold_mse : array of shape (..., folds, 1 + components), optional
        The mean squared error of each fold.
    factor : float, default=1
    allow_zero : bool, default=True
        Whether ``"minimum"`` and ``"one_sigma"`` may return 0, which predicts the mean.

    Returns
    -------
    int, or ndarray of shape (...)

    Examples
    --------
    >>> curve = [5.0, 3.0, 2.0, 2.1, 1.9]
    >>> choose_components("minimum", curve), choose_components("first_minimum", curve)
    (4, 2)
    """
    check_choice("component_rule", rule, COMPONENT_RULES)
    curves = _replace_padding_with_inf(rmse)
    if not (allow_zero and rule in _RULES_THAT_ALLOW_ZERO):
        curves[..., 0] = np.inf

    counts: IntArray
    match rule:
        case "minimum":
            counts = curves.argmin(axis=-1)
        case "first_minimum":
            counts = _find_first_plateau(curves, press_ratio=1.0)
        case "wold":
            counts = _find_first_plateau(curves, press_ratio=_WOLD_PRESS_RATIO)
        case "one_sigma":
            counts = _apply_one_sigma_rule(curves, _require_argument(rule, "errors", errors))
        case _:
            fold_errors = _require_argument(rule, "fold_mse", fold_mse)
            counts = _apply_standard_error_rule(curves, fold_errors, check_number("factor", factor))
    return int(counts) if np.ndim(counts) == 0 else counts


def beats_mean(rmse: TableLike) -> bool | BoolArray:
    """Return whether a curve, as in `choose_components`, falls below its value at 0 components.

    This compares the numbers only. `skill_test` tests whether the difference is significant.
    """
    return choose_components("minimum", rmse) > 0


def _replace_padding_with_inf(curves: TableLike) -> FloatArray:
    return np.where(np.isfinite(curves), curves, np.inf)


def _require_argument(rule: str, name: str, values: TableLike | None) -> FloatArray:
    if values is None:
        raise InvalidParameterError(f"component_rule={rule!r} needs {name}.")
    return np.asarray(values)


def _compute_standard_error(values: FloatArray) -> FloatArray:
    """Return the standard error of the mean over axis -2; 0 for a single value."""
    count = values.shape[-2]
    with np.errstate(invalid="ignore"):
        deviation = np.std(values, axis=-2, ddof=min(1, count - 1))
    return np.nan_to_num(deviation / np.sqrt(count))


def _apply_one_sigma_rule(curves: FloatArray, errors: FloatArray) -> IntArray:
    lower_bounds = curves - _compute_standard_error(errors)
    return _find_first_eligible(lower_bounds < curves.min(axis=-1, keepdims=True), curves)


def _apply_standard_error_rule(curves: FloatArray, fold_mse: FloatArray, factor: float) -> IntArray:
    mean_mse = _replace_padding_with_inf(fold_mse.mean(axis=-2))
    mean_mse = np.where(np.isinf(curves), np.inf, mean_mse)
    upper_bounds = mean_mse + factor * _compute_standard_error(fold_mse)
    best_counts = mean_mse.argmin(axis=-1, keepdims=True)
    thresholds = np.take_along_axis(upper_bounds, best_counts, axis=-1)
    return _find_first_eligible(mean_mse < thresholds, mean_mse)


def _find_first_eligible(is_eligible: BoolArray, curves: FloatArray) -> IntArray:
    """Return the first eligible count. The minimum is always eligible, even with no margin."""
    is_minimum = curves == curves.min(axis=-1, keepdims=True)
    return (is_eligible | is_minimum).argmax(axis=-1)


def _find_first_plateau(curves: FloatArray, press_ratio: float) -> IntArray:
    """Return the first count whose successor keeps more than ``press_ratio`` of its PRESS."""
    padding = np.full_like(curves[..., :1], np.inf)
    successors = np.concatenate([curves[..., 1:], padding], axis=-1)
    is_plateau = (successors > np.sqrt(press_ratio) * curves) | (curves == 0)
    is_short = np.isfinite(curves).sum(axis=-1) < _MIN_EARLY_STOPPING_LENGTH
    return np.where(is_short, curves.argmin(axis=-1), is_plateau.argmax(axis=-1))
