"""The figures of merit of a calibration.

Every function takes the measured values, then the predicted ones, with shape (samples,) or
(samples, targets), and returns a float or one value per target. Two Series or DataFrames are
matched by id. Samples without a measured value are excluded. A figure that the data do not
define, such as R2 for a constant reference, is NaN.
"""

from collections.abc import Callable

import numpy as np

from vicinal._core.types import IntArray, TableLike
from vicinal.scoring.pairs import (
    PairedValues,
    PerTarget,
    apply_per_target,
    compute_slope,
    compute_standard_deviation,
    divide_or_nan,
    sum_squared_deviations,
)


def rmsep(measured: TableLike, predicted: TableLike) -> PerTarget:
    """Root mean square error of prediction.

    >>> rmsep([1, 2, 3], [3, 4, 5])
    2.0
    """
    return apply_per_target(_compute_rmse, measured, predicted)


def bias(measured: TableLike, predicted: TableLike) -> PerTarget:
    """Mean of predicted minus measured: positive when the predictions are too high."""
    return apply_per_target(lambda pairs: float(pairs.errors.mean()), measured, predicted)


def sep(measured: TableLike, predicted: TableLike) -> PerTarget:
    """Standard error of prediction: the SD of the errors (n - 1), so without the bias."""
    return apply_per_target(
        lambda pairs: compute_standard_deviation(pairs.errors), measured, predicted
    )


def slope(measured: TableLike, predicted: TableLike) -> PerTarget:
    """Slope of the least-squares line of measured on predicted, as in ISO 12099."""
    return apply_per_target(compute_slope, measured, predicted)


def r2(measured: TableLike, predicted: TableLike) -> PerTarget:
    """1 - squared errors / squares about the measured mean. It is not a squared correlation."""
    return apply_per_target(_compute_r2, measured, predicted)


def rpd(measured: TableLike, predicted: TableLike) -> PerTarget:
    """Ratio of performance to deviation: the SD of the measured values (n - 1) over the RMSEP."""
    return apply_per_target(_compute_rpd, measured, predicted)


def rpiq(measured: TableLike, predicted: TableLike) -> PerTarget:
    """The interquartile range of the measured values over the RMSEP."""
    return apply_per_target(_compute_rpiq, measured, predicted)


def summary(
    measured: TableLike, predicted: TableLike, groups: TableLike | None = None
) -> dict[str, PerTarget | IntArray]:
    """Return ``n``, the number of samples scored, and every figure above by its function name.

    With ``groups``, which label the scans of each sample, ``n`` counts the groups and
    ``n_scans`` the rows. The figures are those of a single scan either way.
    """

    def count_per_target(count: Callable[[PairedValues], int]) -> int | IntArray:
        counts = np.nan_to_num(apply_per_target(count, measured, predicted, groups))
        return counts.astype(int) if isinstance(counts, np.ndarray) and counts.ndim else int(counts)

    figures: dict[str, PerTarget | IntArray] = {}
    figures["n"] = count_per_target(lambda pairs: pairs.group_count)
    if groups is not None:
        figures["n_scans"] = count_per_target(lambda pairs: len(pairs.measured))
    for metric in (rmsep, sep, bias, slope, r2, rpd, rpiq):
        figures[metric.__name__] = metric(measured, predicted)
    return figures


def _compute_rmse(pairs: PairedValues) -> float:
    return np.sqrt(np.mean(pairs.errors**2))


def _compute_r2(pairs: PairedValues) -> float:
    return 1 - divide_or_nan(float(np.sum(pairs.errors**2)), sum_squared_deviations(pairs.measured))


def _compute_rpd(pairs: PairedValues) -> float:
    return divide_or_nan(compute_standard_deviation(pairs.measured), _compute_rmse(pairs))


def _compute_rpiq(pairs: PairedValues) -> float:
    first_quartile, third_quartile = np.percentile(pairs.measured, [25, 75])
    return divide_or_nan(third_quartile - first_quartile, _compute_rmse(pairs))
