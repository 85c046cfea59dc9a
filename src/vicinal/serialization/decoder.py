"""Decoding JSON nodes. Only classes that have a codec are instantiated, and no code is read."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from vicinal._core.types import FloatArray
from vicinal.exceptions import CorruptModelFileError
from vicinal.serialization.archive import (
    ArchiveReader,
    Node,
    ObjectNode,
    make_corruption_error,
    make_newer_release_error,
)
from vicinal.serialization.codec import Codec, EnumCodec, EstimatorCodec, Field, Presence, Values
from vicinal.serialization.codecs import find_codec_by_tag

_TYPE_KEYS = frozenset({"type", "version"})


class Decoder:
    """The inverse of `Encoder`, for the nodes of one open archive."""

    def __init__(self, archive: ArchiveReader, derived_arrays: Sequence[Node] = ()) -> None:
        self._archive = archive
        self._derived_arrays: list[FloatArray] = []
        # A recipe refers only to earlier ones.
        for recipe in derived_arrays:
            self._derived_arrays.append(self.decode(recipe).compute())

    def decode(self, node: Node) -> Any:
        if isinstance(node, list):
            return [self.decode(item) if isinstance(item, list | dict) else item for item in node]
        if not isinstance(node, dict):
            return node
        match node:
            case {"type": str(tag), "version": int(version)}:
                return self._decode_instance(tag, version, node)
            case {"type": "array", "path": str(name)}:
                return self._archive.read_array(name)
            case {"type": "derived_array", "index": int(index)}:
                if 0 <= index < len(self._derived_arrays):
                    return self._derived_arrays[index]
        return self._build_container({key: self.decode(item) for key, item in node.items()})

    def _build_container(self, parts: dict[str, Any]) -> Any:
        match parts:
            case {"type": "float", "value": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"type": "datetime", "value": str(text)}:
                return datetime.fromisoformat(text)
            case {"type": "tuple", "items": list(items)}:
                return tuple(items)
            case {"type": "range", "bounds": [int(start), int(stop), int(step)]} if step:
                self._archive.check_declared_size("a range", (stop - start) // step)
                return range(start, stop, step)
            case {"type": "mapping", "keys": list(keys), "values": list(values)}:
                return dict(zip(keys, values, strict=True))
            case {"type": "frozen_mapping", "keys": list(keys), "values": list(values)}:
                return frozendict(zip(keys, values, strict=True))
            case {"type": "object_array", "shape": list(shape), "items": list(items)}:
                self._check_sizes("an array", shape)
                if math.prod(shape) == len(items):
                    return np.fromiter(items, object, len(items)).reshape(shape)
            case {"type": "index", "labels": labels, "name": name}:
                return pd.Index(labels, name=name)
            case {"type": "series", "values": values, "index": index, "name": name}:
                return pd.Series(values, index, name=name)
            case {"type": "table", "values": list(values), "index": index, "columns": columns}:
                return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)
        raise self._make_schema_error(f"invalid node of type {parts.get('type')!r}")

    def _decode_instance(self, tag: str, version: int, node: ObjectNode) -> Any:
        codec = self._get_codec(tag, version)
        for upgrade in codec.upgrades[version - 1 :]:
            node = upgrade(node)
        body = {key: item for key, item in node.items() if key not in _TYPE_KEYS}
        if isinstance(codec, EstimatorCodec):
            return self._decode_estimator(codec, body)
        arguments = self._decode_fields(tag, codec.fields, body)
        if isinstance(codec, EnumCodec) and not codec.has_value(arguments["value"]):
            raise make_newer_release_error(self._archive.path, f"the {tag} {arguments['value']!r}")
        return codec.build_instance(arguments)

    def _get_codec(self, tag: str, version: int) -> Codec:
        codec = find_codec_by_tag(tag)
        if codec is None:
            raise make_newer_release_error(self._archive.path, f"the type {tag!r}")
        if version > codec.version:
            raise make_newer_release_error(self._archive.path, f"version {version} of {tag!r}")
        if version < 1:
            raise self._make_schema_error(f"{tag!r} has version {version}")
        return codec

    def _decode_estimator(self, codec: EstimatorCodec, body: ObjectNode) -> object:
        params = self._decode_fields(codec.tag, codec.fields, body.get("params"))
        estimator = codec.build_instance(params)
        if "state" in body:
            state = self._decode_fields(codec.tag, codec.state_fields, body["state"])
            codec.set_state(estimator, state)
        return estimator

    def _decode_fields(self, tag: str, fields: Mapping[str, Field], body: Node) -> Values:
        if not isinstance(body, dict):
            raise self._make_schema_error(f"{tag!r} has no fields")
        # A later release can add a field without a new version. Ignoring it could change results.
        if unknown_keys := body.keys() - {field.key for field in fields.values()}:
            feature = f"the field {min(unknown_keys)!r} of {tag!r}"
            raise make_newer_release_error(self._archive.path, feature)
        values = {}
        for name, field in fields.items():
            if field.key in body:
                values[name] = self.decode(body[field.key])
                if field.is_size:
                    self._check_sizes(f"{field.key} of {tag!r}", values[name])
            elif field.default is Presence.REQUIRED:
                raise self._make_schema_error(f"{tag!r} lacks the field {field.key!r}")
            elif field.default is not Presence.OPTIONAL:
                values[name] = field.default
        return values

    def _check_sizes(self, name: str, value: object) -> None:
        if isinstance(value, int):
            self._archive.check_declared_size(name, value)
        elif isinstance(value, list | tuple):
            for item in value:
                self._check_sizes(name, item)

    def _make_schema_error(self, reason: str) -> CorruptModelFileError:
        return make_corruption_error(self._archive.path, reason)
