"""The neighbour search on `Spectra`, from preprocessing to the result table."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import clone

from vicinal._core.axis import match_columns, parse_wavelengths
from vicinal._core.checks import check_spectra
from vicinal._core.formatting import format_option
from vicinal.exceptions import AxisMismatchError, InvalidParameterError
from vicinal.io import Spectra
from vicinal.neighbors.dissimilarity import resolve_dissimilarity
from vicinal.neighbors.search import SpectralNeighbors
from vicinal.preprocessing import Resample, parse_steps

logger = logging.getLogger(__name__)


def find_neighbors(
    library: Spectra,
    queries: Spectra | None,
    search: SpectralNeighbors,
    *,
    targets: Sequence[str] | None = None,
    preprocess: str | None = None,
    resample: bool = False,
) -> pd.DataFrame:
    """Return each query's nearest library samples with their reference values.

    Parameters
    ----------
    library : Spectra
    queries : Spectra or None
        None searches the library within itself.
    search : SpectralNeighbors
        The settings of the search. A copy is fitted.
    targets : sequence of str, optional
        The reference columns to list; by default all other columns of the library. A PLS
        projection and ``n_components="opc"`` learn from them.
    preprocess : str, optional
        A recipe such as ``"snv,d1"``, fitted on the library.
    resample : bool, default=False
        Interpolate the queries to the wavelengths of the library if their axis differs.

    Returns
    -------
    DataFrame
        The columns of `Neighborhoods.to_frame`, except ``position``.
    """
    _check_projection(search, targets)
    X = library.X
    query_X = None if queries is None else _align_queries(queries, library, resample)
    for step in parse_steps(preprocess or "none"):
        X = step.fit_transform(X)
        if query_X is not None:
            query_X = step.transform(query_X)

    references = pd.concat(map(library.target, targets), axis=1) if targets else library.meta
    neighborhoods = clone(search).fit(X, references if targets else None).search(query_X)
    if search.radius is not None:
        logger.info(
            "%d to %d samples lie within the radius; %d to %d were kept.",
            neighborhoods.n_within.min(),
            neighborhoods.n_within.max(),
            neighborhoods.n_kept.min(),
            neighborhoods.n_kept.max(),
        )
    return neighborhoods.to_frame(references).drop(columns="position")


def _check_projection(search: SpectralNeighbors, targets: Sequence[str] | None) -> None:
    dissimilarity = resolve_dissimilarity(search.dissimilarity)
    if not targets and (dissimilarity.projection == "pls" or dissimilarity.n_components == "opc"):
        raise InvalidParameterError(
            "--projection pls and --n-components opc need a --target (targets= in Python) to "
            "learn from."
        )
    if dissimilarity.n_components is not None and dissimilarity.projection is None:
        option = format_option("n_components", str(dissimilarity.n_components))
        raise InvalidParameterError(f"{option} needs --projection pca or pls.")


def _align_queries(queries: Spectra, library: Spectra, resample: bool) -> pd.DataFrame:
    """Return the query spectra with the columns of the library."""
    for name, expected, actual in (
        ("axis unit", library.axis_unit, queries.axis_unit),
        ("signal", library.signal, queries.signal),
    ):
        if expected and actual and expected != actual:
            raise AxisMismatchError(
                f"The {name} of the queries is {actual}, but that of the library is {expected}. "
                "Convert them first."
            )
    columns = library.X.columns
    values = check_spectra(queries.X)
    try:
        values = values[:, match_columns(columns, queries.X.columns)]
    except AxisMismatchError as error:
        library_axis = parse_wavelengths(columns)
        query_axis = parse_wavelengths(queries.X.columns)
        if library_axis is None or query_axis is None:
            raise
        if not resample:
            raise AxisMismatchError(f"{error} resample=True (--resample) does that.") from None
        values = np.asarray(Resample(library_axis, wavelengths=query_axis).fit_transform(values))
    return pd.DataFrame(values, queries.X.index, columns, copy=False)
