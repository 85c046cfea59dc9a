"""The warning that a model is not significantly better than ignoring the spectra."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])

_is_suppressed: ContextVar[bool] = ContextVar("are_skill_warnings_suppressed", default=False)


class NoSkillWarning(UserWarning):
    """In validation, the model was not significantly better than ignoring the spectra."""


@contextmanager
def suppress_skill_warnings() -> Iterator[None]:
    """Suppress `NoSkillWarning` in this thread, as within the fold of an outer validation.

    Unlike `warnings.catch_warnings`, this is thread-safe.
    """
    with _is_suppressed.set(True):
        yield


def warn_no_skill(message: str) -> None:
    """Emit a `NoSkillWarning`, attributed to the first caller outside vicinal."""
    if not _is_suppressed.get():
        warnings.warn(message, NoSkillWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))
