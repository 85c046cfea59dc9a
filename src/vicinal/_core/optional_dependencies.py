"""Importing the packages that an extra provides."""

import importlib
from types import ModuleType


def import_optional(module_name: str, extra_name: str, feature: str) -> ModuleType:
    """Import ``module_name``, or raise an ImportError that names the extra for ``feature``."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(
            f'{feature} needs the {extra_name!r} extra: pip install "vicinal[{extra_name}]"'
        ) from error
