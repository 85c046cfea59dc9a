"""Converting results and settings to values that JSON can hold."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from vicinal._core.protocols import Splitter


def convert_to_json_value(value: object) -> Any:
    """Return nested dicts, lists and scalars. NaN is None; infinities and objects are text."""
    match value:
        case np.ndarray() | np.generic():
            return convert_to_json_value(value.tolist())
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        case None | bool() | int() | float() | str():
            return value
        case Mapping():
            return {str(key): convert_to_json_value(item) for key, item in value.items()}
        case list() | tuple():
            return [convert_to_json_value(item) for item in value]
        case datetime():
            return value.isoformat(timespec="seconds")
        case BaseEstimator() | Splitter():
            return " ".join(repr(value).split())
        case _:
            return type(value).__name__
