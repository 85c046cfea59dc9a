"""Encoding Python values as JSON nodes and named arrays."""

import math
from collections.abc import Hashable, Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vicinal.exceptions import ModelFileError
from vicinal.serialization.archive import NPY_DTYPE_KINDS, Node, ObjectNode
from vicinal.serialization.codec import Codec, EstimatorCodec, Field, Values
from vicinal.serialization.codecs import find_codec_by_type

_JSON_SCALAR_TYPES = frozenset({type(None), bool, int, str})
_FINGERPRINT_LENGTH = 16


def check_savable(value: object) -> None:
    """Raise `ModelFileError`, naming the class, if a model file cannot hold ``value``."""
    Encoder().encode(value, "")


class Encoder:
    """Encodes values, and collects their arrays. Equal arrays are stored once.

    Every ``location`` is the position of a value in the manifest, such as ``targets/0/model``.
    It names the archive member of an array.

    Attributes
    ----------
    arrays : dict
        The arrays to store, by member name.
    derived_arrays : list
        The recipes that ``"derived_array"`` nodes refer to by index.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.derived_arrays: list[Node] = []
        self._nodes_by_fingerprint: dict[Hashable, list[tuple[NDArray[Any], Node]]] = {}

    def encode(self, value: object, location: str) -> Node:
        if type(value) in _JSON_SCALAR_TYPES:
            return value
        match value:
            case np.generic():
                return self.encode(value.item(), location)
            case float():
                return value if math.isfinite(value) else {"type": "float", "value": str(value)}
            case np.ndarray():
                return self._encode_array(value, location)
            case list():
                return self._encode_items(value, location)
            case tuple() if type(value) is tuple:
                return {"type": "tuple", "items": self._encode_items(value, location)}
            case range():
                return {"type": "range", "bounds": [value.start, value.stop, value.step]}
            case dict():
                return self._encode_mapping("mapping", value, location)
            case frozendict():
                return self._encode_mapping("frozen_mapping", value, location)
            case datetime():
                return {"type": "datetime", "value": value.isoformat()}
            case pd.Index() | pd.Series() | pd.DataFrame():
                return self._encode_pandas(value, location)
        value_type: type = type(value)
        if (codec := find_codec_by_type(value_type)) is not None:
            return self._encode_instance(codec, value, location)
        package = value_type.__module__.partition(".")[0]
        raise ModelFileError(
            f"{value_type.__name__} (of {package}) cannot be saved in a calibration, which holds "
            "only vicinal's own estimators and steps. Use one of those, or apply it to the "
            "spectra beforehand."
        )

    def _encode_items(self, items: Iterable[object], location: str) -> list[Node]:
        return [
            item if type(item) in _JSON_SCALAR_TYPES else self.encode(item, f"{location}/{index}")
            for index, item in enumerate(items)
        ]

    def _encode_mapping(self, tag: str, mapping: Mapping[Any, object], location: str) -> Node:
        return {
            "type": tag,
            "keys": self._encode_items(mapping, f"{location}/keys"),
            "values": self._encode_items(mapping.values(), location),
        }

    def _encode_pandas(self, value: pd.Index | pd.Series | pd.DataFrame, location: str) -> Node:
        parts: dict[str, object]
        if isinstance(value, pd.DataFrame):
            tag = "table"
            columns = [column.to_numpy() for _, column in value.items()]
            parts = {"values": columns, "index": value.index, "columns": value.columns}
        elif isinstance(value, pd.Series):
            tag = "series"
            parts = {"values": value.to_numpy(), "index": value.index, "name": value.name}
        elif isinstance(value, pd.RangeIndex):
            tag = "index"
            parts = {"labels": range(value.start, value.stop, value.step), "name": value.name}
        else:
            tag = "index"
            parts = {"labels": value.to_numpy(), "name": value.name}
        nodes = {key: self.encode(part, f"{location}/{key}") for key, part in parts.items()}
        return {"type": tag} | nodes

    def _encode_array(self, array: NDArray[Any], location: str) -> Node:
        if array.dtype.kind not in NPY_DTYPE_KINDS:
            items = self._encode_items(array.ravel().tolist(), location)
            return {"type": "object_array", "shape": list(array.shape), "items": items}
        node = self._find_equal_array(array)
        if node is None:
            name = f"{location.removeprefix('/')}.npy"
            self.arrays[name] = array
            node = {"type": "array", "path": name}
            self._remember_array(array, node)
        return node

    def _find_equal_array(self, array: NDArray[Any]) -> Node | None:
        for candidate, node in self._nodes_by_fingerprint.get(_compute_fingerprint(array), ()):
            if candidate is array or np.array_equal(candidate, array):
                return node
        return None

    def _remember_array(self, array: NDArray[Any], node: Node) -> None:
        self._nodes_by_fingerprint.setdefault(_compute_fingerprint(array), []).append((array, node))

    def _add_derived_array(self, array: NDArray[Any], recipe: object) -> None:
        """Store ``recipe`` in place of every later occurrence of ``array``."""
        if self._find_equal_array(array) is None:
            recipe_node = self.encode(recipe, f"derived_arrays/{len(self.derived_arrays)}")
            # The recipe's source can equal its result, and has then just been stored.
            if self._find_equal_array(array) is None:
                node = {"type": "derived_array", "index": len(self.derived_arrays)}
                self._remember_array(array, node)
                self.derived_arrays.append(recipe_node)

    def _encode_instance(self, codec: Codec, instance: object, location: str) -> ObjectNode:
        node: ObjectNode = {"type": codec.tag, "version": codec.version}
        arguments = codec.get_arguments(instance)
        if not isinstance(codec, EstimatorCodec):
            self._add_derived_arrays(codec, instance)
            return node | self._encode_fields(codec.fields, arguments, location)
        node["params"] = self._encode_fields(codec.fields, arguments, f"{location}/params")
        if state := codec.get_state(instance):
            self._add_derived_arrays(codec, instance)
            node["state"] = self._encode_fields(codec.state_fields, state, location)
        return node

    def _add_derived_arrays(self, codec: Codec, instance: object) -> None:
        if codec.list_derived_arrays is not None:
            for array, recipe in codec.list_derived_arrays(instance):
                self._add_derived_array(array, recipe)

    def _encode_fields(
        self, fields: Mapping[str, Field], values: Values, location: str
    ) -> ObjectNode:
        return {
            fields[name].key: self.encode(value, f"{location}/{fields[name].key}")
            for name, value in values.items()
        }


def _compute_fingerprint(array: NDArray[Any]) -> Hashable:
    """Return a key from a strided sample. Equal arrays have equal keys."""
    stride = max(1, array.size // _FINGERPRINT_LENGTH)
    return array.shape, array.dtype.str, array.flat[::stride].tobytes()
