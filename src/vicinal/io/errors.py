"""Errors for malformed input files."""

from collections.abc import Iterator
from contextlib import contextmanager

from vicinal.exceptions import FileFormatError, VicinalError

_MAX_DETAIL_LENGTH = 120


@contextmanager
def translate_parser_errors(description: str) -> Iterator[None]:
    """Convert any exception that another package's parser raises into a `FileFormatError`.

    ``description`` names the content, as in "the OPUS file". Errors that do not concern the
    content, and vicinal's own, pass through.
    """
    try:
        yield
    except KeyboardInterrupt, SystemExit, GeneratorExit, PermissionError, ImportError, VicinalError:
        raise
    except BaseException as error:  # a panic in a Rust parser is not an Exception
        detail = " ".join(str(error).split())[:_MAX_DETAIL_LENGTH]
        raise FileFormatError(
            f"Cannot read {description}; it is damaged, or a variant of the format that is not "
            f"supported ({type(error).__name__}: {detail})."
        ) from error


def require_size(content: bytes, min_size: int) -> None:
    """Raise if a file, whose format has been recognised, is shorter than its header states."""
    if len(content) < min_size:
        raise FileFormatError(
            f"The file is cut short: it has {len(content):,} of at least {min_size:,} bytes."
        )
