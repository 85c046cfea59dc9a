"""Capabilities that the layers above test for with `isinstance`."""

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

lazy import pandas as pd
lazy from numpy.typing import NDArray


@runtime_checkable
class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]: ...

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int: ...


@runtime_checkable
class SpectraContainer(Protocol):
    """Spectra together with their other columns, as `vicinal.Spectra` holds them."""

    X: pd.DataFrame
    meta: pd.DataFrame
