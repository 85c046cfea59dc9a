"""The codec of every class that a model file can hold, with a module per layer.

A module is imported when a search first reaches it, so that loading a file does not import the
estimators that it does not hold.
"""

import importlib
from collections.abc import Iterator
from functools import lru_cache

from vicinal.serialization.codec import Codec

# In the order of the search. The last ones are rare, and costly to import.
_MODULE_NAMES = (
    "model",
    "uncertainty",
    "preprocessing",
    "linear",
    "neighbors",
    "local",
    "compact",
    "scoring",
    "ensemble",
    "selection",
)


def iterate_codecs() -> Iterator[Codec]:
    for name in _MODULE_NAMES:
        yield from importlib.import_module(f"{__name__}.{name}").CODECS


@lru_cache(maxsize=256)
def find_codec_by_tag(tag: str) -> Codec | None:
    return next((codec for codec in iterate_codecs() if codec.tag == tag), None)


@lru_cache(maxsize=256)
def find_codec_by_type(python_type: type) -> Codec | None:
    return next((codec for codec in iterate_codecs() if codec.python_type is python_type), None)
