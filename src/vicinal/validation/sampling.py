"""Selecting calibration and validation samples by their spectra."""

import math
from collections.abc import Mapping
from numbers import Integral

import numpy as np
import pandas as pd
lazy from sklearn.decomposition import PCA

from vicinal._core.checks import align_rows, check_choice, check_count, check_number, check_spectra
from vicinal._core.types import FloatArray, IntArray, TableLike
from vicinal.exceptions import InvalidParameterError
from vicinal.scoring import replicate_groups
from vicinal.scoring.fold_checks import resolve_sample_count
from vicinal.scoring.replicates import count_groups
from vicinal.validation.farthest_points import MaximinSet, PointCloud

_DEFAULT_COMPONENT_COUNT = 10
# Relative to the first component's SD. Whitening a smaller one would amplify rounding error.
_RANK_TOLERANCE = 1e-7
_STATISTIC_NAMES = ("mean", "sd", "min", "q1", "median", "q3", "max")


def kennard_stone(
    X: TableLike,
    n_select: float,
    *,
    metric: str = "euclidean",
    n_components: float | None = None,
    groups: TableLike | None = None,
) -> IntArray:
    """Select calibration samples that cover the spectra evenly.

    The selection starts with the two most distant samples, then keeps adding the one farthest
    from its nearest selected sample. The remaining samples lie inside the selection, so as a
    test set they give an optimistic error; `duplex` avoids this.

    Parameters
    ----------
    X : array or DataFrame of shape (samples, wavelengths)
    n_select : int or float
        A number of samples, or their fraction. A sample is selected with its group and its
        replicates, so the result may be larger.
    metric : {"euclidean", "mahalanobis"}, default="euclidean"
        Mahalanobis distances are taken on principal component scores.
    n_components : int or float, optional
        The number of principal components, or their fraction of the variance. By default
        Mahalanobis uses 10, and Euclidean the spectra themselves.
    groups : array of shape (samples,), optional
        Each stays in one set. `split_samples` also detects dependent rows by itself.

    Returns
    -------
    ndarray
        Row indices in the order of selection.

    References
    ----------
    Kennard and Stone (1969), Technometrics 11, 137-148.

    Examples
    --------
    >>> kennard_stone([[0.0], [1.0], [4.0], [9.0], [10.0]], 3)
    array([4, 0, 2])
    """
    return _select_sets(1, X, n_select, metric, n_components, groups)[0]


def duplex(
    X: TableLike,
    n_select: float,
    *,
    metric: str = "euclidean",
    n_components: float | None = None,
    groups: TableLike | None = None,
) -> tuple[IntArray, IntArray]:
    """Select a calibration set and a validation set that both cover the spectra.

    Calibration starts with the two most distant samples, and validation with the most distant
    pair of the rest. The smaller set, or calibration on a tie, then adds the sample farthest from
    its own nearest member, until each has ``n_select`` or none is left. Samples in neither set
    usually join the calibration. The parameters are those of `kennard_stone`.

    Returns
    -------
    calibration, validation : ndarray
        Row indices in the order of selection.

    References
    ----------
    Snee (1977), Technometrics 19, 415-428.
    """
    calibration, validation = _select_sets(2, X, n_select, metric, n_components, groups)
    return calibration, validation


def describe_sets(y: TableLike, sets: TableLike | Mapping[str, TableLike]) -> pd.DataFrame:
    """Summarise the reference values of each set, to show whether they span the same range.

    Parameters
    ----------
    y : array, Series or DataFrame of shape (samples,) or (samples, targets)
    sets : array of shape (samples,), or dict
        The name of each sample's set, or the row indices of each named set.

    Returns
    -------
    DataFrame
        A row per target and set, with the columns ``n``, ``missing``, ``mean``, ``sd`` (n - 1),
        ``min``, ``q1``, ``median``, ``q3`` and ``max``.
    """
    values = pd.DataFrame(y).astype(float)
    if not isinstance(sets, Mapping):
        codes, names = pd.factorize(np.asarray(align_rows(values, sets, "sets")))
        sets = {name: codes == code for code, name in enumerate(names)}
    records = {}
    for target, column in values.items():
        for name, rows in sets.items():
            subset = column.iloc[rows]
            count, *statistics = subset.describe().tolist()
            records[target, name] = [int(count), int(subset.isna().sum()), *statistics]
    index = pd.MultiIndex.from_tuples(records, names=["target", "set"])
    return pd.DataFrame(records.values(), index, ["n", "missing", *_STATISTIC_NAMES])


def _select_sets(
    set_count: int,
    X: TableLike,
    n_select: float,
    metric: str,
    n_components: float | None,
    groups: TableLike | None,
) -> list[IntArray]:
    """Grow ``set_count`` disjoint sets by the maximin criterion, always the smallest one next."""
    check_choice("metric", metric, ("euclidean", "mahalanobis"))
    values = check_spectra(X, min_samples=2 * set_count)
    row_count = len(values)
    set_size = resolve_sample_count("n_select", n_select, row_count)
    max_size = math.ceil(row_count / set_count)
    if not 2 <= set_size <= max_size:
        raise InvalidParameterError(
            f"n_select={n_select}, but with {row_count} samples it must give 2 to {max_size}."
        )
    group_codes = replicate_groups(X, groups)
    rows_by_group = np.argsort(group_codes, kind="stable")
    group_starts = np.concatenate([[0], np.bincount(group_codes).cumsum()])
    cloud = PointCloud(_compute_coordinates(values, metric, n_components))
    del values  # the cloud has its own copy
    is_unassigned = np.ones(row_count, dtype=bool)
    sets = [MaximinSet(cloud, is_unassigned) for _ in range(set_count)]

    def add_group(selection: MaximinSet, row: int) -> None:
        code = group_codes[row]
        group_rows = rows_by_group[group_starts[code] : group_starts[code + 1]].tolist()
        selection.add_rows([row, *(other for other in group_rows if other != row)])

    for selection in sets:
        if not is_unassigned.any():
            break
        for row in cloud.find_farthest_pair(np.flatnonzero(is_unassigned)):
            if is_unassigned[row] and len(selection) < set_size:
                add_group(selection, row)
    while sum(map(len, sets)) < row_count:
        smallest = min(sets, key=len)
        if len(smallest) >= set_size:
            break
        add_group(smallest, smallest.find_farthest_row())

    if set_size < row_count == len(sets[0]):
        raise InvalidParameterError(
            f"With n_select={n_select}, keeping the {count_groups(group_codes)} groups together "
            "leaves no sample for validation. Select fewer samples, or use smaller groups."
        )
    return [np.array(selection.members) for selection in sets]


def _compute_coordinates(values: FloatArray, metric: str, n_components: float | None) -> FloatArray:
    """Return the rows in a space where ``metric`` is Euclidean."""
    if n_components is None:
        if metric == "euclidean":
            return values
        n_components = _DEFAULT_COMPONENT_COUNT
    pca_size: float | None
    if isinstance(n_components, Integral):
        pca_size = min(check_count("n_components", n_components), *values.shape)
    else:
        variance_fraction = check_number("n_components", n_components, 0, 1, exclude_low=True)
        pca_size = variance_fraction if variance_fraction < 1 else None

    solver = "covariance_eigh" if len(values) > values.shape[1] else "full"
    pca = PCA(pca_size, svd_solver=solver).set_output(transform="default")
    with np.errstate(invalid="ignore"):
        # covariance_eigh subtracts the mean from the Gram matrix, which loses precision.
        scores = pca.fit_transform(values - values.mean(axis=0))
    deviations = scores.std(axis=0)
    is_within_rank = deviations > _RANK_TOLERANCE * deviations[0]
    if metric == "mahalanobis" and is_within_rank.any():
        return scores[:, is_within_rank] / deviations[is_within_rank]
    return scores
