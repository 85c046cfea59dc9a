"""Splitting a library into a training and a test set, as ``vicinal split`` does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from vicinal._core.checks import check_choice
from vicinal._core.formatting import format_option
from vicinal._core.threads import limit_threads
from vicinal.exceptions import InvalidParameterError
from vicinal.io import Spectra
from vicinal.validation.dependence import Dependence
from vicinal.validation.preparation import prepare_spectra
from vicinal.validation.sampling import describe_sets, duplex, kennard_stone

_METHODS = ("duplex", "kennard-stone")


@dataclass(frozen=True, eq=False)
class SampleSplit:
    """A training set and a test set.

    Attributes
    ----------
    train, test : Spectra
    sets : DataFrame
        The column ``set`` is "train" or "test" for each row, in the original order.
    summary : DataFrame or None
        `describe_sets` of the numeric columns, if there are any.
    method : {"duplex", "kennard-stone"}
    missing_count : int
        The number of rows that are in neither set, because they lack the target.
    dependence : Dependence or None
        The dependent rows that were detected; None if ``detect_dependence`` was False.
    """

    train: Spectra
    test: Spectra
    sets: pd.DataFrame
    summary: pd.DataFrame | None
    method: str
    missing_count: int
    dependence: Dependence | None


def split_samples(
    spectra: Spectra,
    test_size: float = 0.25,
    *,
    method: str = "duplex",
    metric: str = "euclidean",
    n_components: float | None = None,
    target: str | None = None,
    group: str | None = None,
    steps: Sequence[BaseEstimator] = (),
    detect_dependence: bool = True,
    n_jobs: int | None = None,
) -> SampleSplit:
    """Split a library into a training and a test set by its spectra.

    Parameters
    ----------
    spectra : Spectra
    test_size : int or float, default=0.25
        The number of test rows, or their fraction. Groups are never divided, so the actual
        number may differ.
    method : {"duplex", "kennard-stone"}, default="duplex"
        `duplex` spreads both sets over the spectra. `kennard_stone` assigns the extremes to the
        training set, so its test error is optimistic.
    metric, n_components
        As in `kennard_stone`.
    target : str, optional
        Split only the rows that have a value in this column.
    group : str, optional
        A column whose groups stay in one set. Replicates always do.
    steps : sequence of transformers, optional
        Preprocessing for the distances. The returned spectra are the original ones.
    detect_dependence : bool, default=True
        Also keep together the rows that are detected as dependent, such as replicate scans
        under different ids.
    n_jobs : int, optional
        Threads; all cores by default.
    """
    method = method.lower().replace("_", "-")
    check_choice("method", method, _METHODS)
    with limit_threads(n_jobs):
        targets = [] if target is None else [target]
        prepared = prepare_spectra(spectra, targets, group, detect_dependence=detect_dependence)
        spectra = prepared.spectra
        row_count = len(spectra)
        test_count = _resolve_test_count(test_size, row_count, method)
        X = spectra.X
        for step in steps:
            X = clone(step).fit_transform(X)

        groups = prepared.group_codes
        if method == "duplex":
            _, test_rows = duplex(
                X, test_count, metric=metric, n_components=n_components, groups=groups
            )
            is_test = np.isin(np.arange(row_count), test_rows)
        else:
            training_rows = kennard_stone(
                X, row_count - test_count, metric=metric, n_components=n_components, groups=groups
            )
            is_test = ~np.isin(np.arange(row_count), training_rows)

    rows_by_set = {"train": np.flatnonzero(~is_test), "test": np.flatnonzero(is_test)}
    numeric_columns = spectra.meta.select_dtypes("number")
    return SampleSplit(
        train=spectra[~is_test],
        test=spectra[is_test],
        sets=pd.DataFrame({"set": np.where(is_test, "test", "train")}, spectra.X.index),
        summary=describe_sets(numeric_columns, rows_by_set) if numeric_columns.size else None,
        method=method,
        missing_count=prepared.missing_count,
        dependence=prepared.dependence,
    )


def _resolve_test_count(test_size: float, row_count: int, method: str) -> int:
    minimum, maximum = (2, row_count // 2) if method == "duplex" else (1, row_count - 2)
    count = round(test_size * row_count) if 0 < test_size < 1 else test_size
    if not minimum <= count <= maximum or count % 1:
        raise InvalidParameterError(
            f"{format_option('test_size')} is {test_size:g}, but with {row_count} samples, "
            f"{method} needs a test set of {minimum} to {maximum}."
        )
    return int(count)
