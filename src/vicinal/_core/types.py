"""Type aliases for arrays and for the arguments that users pass."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

lazy import numpy as np
lazy import pandas as pd
lazy from numpy.typing import NDArray

lazy from vicinal._core.protocols import Splitter

type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]
# Ids, groups, classes or reference values: the dtype depends on the data.
type LabelArray = NDArray[Any]

type TableLike = NDArray[Any] | pd.DataFrame | pd.Series | Sequence[Any]
type FilePath = str | PathLike[str]
type RandomStateLike = int | np.random.RandomState | None
# A fold count, "loo", a splitter, (train, test) pairs, or one fold label per sample.
type CrossValidationLike = int | str | Splitter | Iterable[Any]
