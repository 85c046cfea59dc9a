"""Formatting names and options for messages."""

from collections.abc import Collection
from itertools import islice

_MAX_NAME_LENGTH = 60


def format_option(name: str, value: str | None = None) -> str:
    """Name an option for users of both the command line and Python."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{flag} ({name}= in Python)"
    argument = value if value.isalnum() else repr(value)
    return f"{flag} {argument} ({name}={value!r} in Python)"


def format_names(names: Collection[object], limit: int = 10) -> str:
    """Quote the first ``limit`` names, and count the remainder."""
    text = ", ".join(repr(str(name)[:_MAX_NAME_LENGTH]) for name in islice(names, limit))
    if len(names) > limit:
        text += f" and {len(names) - limit} more"
    return text
