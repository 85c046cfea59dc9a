"""Named byte streams: files on disk, members of archives and uploads."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePath
from typing import BinaryIO, override

lazy import charset_normalizer

from vicinal._core.formatting import format_option
from vicinal.exceptions import FileFormatError, InvalidParameterError

HEAD_SIZE = 512
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


class Source(ABC):
    """The content of one input file, wherever it is stored.

    Attributes
    ----------
    name : str
        The file name, without directories or a compression suffix.
    stem, suffix : str
        The parts of ``name``. The suffix is in lower case.
    label : str
        How messages refer to the source.
    disk_path : Path or None
        The file on disk that contains the source, which may be an archive.
    local_path : Path or None
        The same, but only if that file is the content itself and can be memory-mapped.
    """

    disk_path: Path | None = None
    local_path: Path | None = None

    def __init__(self, path: PurePath, label: str) -> None:
        self.name = path.name
        self.stem = path.stem
        self.suffix = path.suffix.lower()
        self.label = label

    @abstractmethod
    def open(self) -> BinaryIO:
        """Return a new seekable stream, which the caller closes."""

    def find_sibling(self, name: str) -> Source | None:
        """Return the file called ``name`` in the same directory, if there is one."""
        return None

    def read_bytes(self) -> bytes:
        """Return the whole content."""
        with self.open() as stream:
            return stream.read()

    @cached_property
    def head(self) -> bytes:
        """The first `HEAD_SIZE` bytes, by which a format is recognised."""
        with self.open() as stream:
            return stream.read(HEAD_SIZE)

    @cached_property
    def size(self) -> int:
        """The length of the content in bytes."""
        with self.open() as stream:
            return stream.seek(0, io.SEEK_END)


class FileSource(Source):
    """An uncompressed file on disk."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, str(path))
        self.path = self.disk_path = self.local_path = path

    @override
    def open(self) -> BinaryIO:
        return self.path.open("rb")

    @override
    def find_sibling(self, name: str) -> Source | None:
        path = self.path.with_name(name)
        return FileSource(path) if path.is_file() else None


class MemorySource(Source):
    """The content of a file that is held in memory, such as an upload.

    Parameters
    ----------
    name : str
        The file name. Its suffix selects the format, and its stem is the id of a single scan.
    content : bytes
    """

    def __init__(self, name: str, content: bytes) -> None:
        path = PurePath(name)
        super().__init__(path, path.name)
        self._content = content

    @override
    def open(self) -> BinaryIO:
        return io.BytesIO(self._content)


class NotTextError(FileFormatError):
    """The content of a file is binary, or is text in an encoding that is not detected."""


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """Decode UTF-8, UTF-16 or Western Windows text, or text in the given ``encoding``."""
    if encoding is not None:
        with translate_encoding_errors(encoding):
            return content.decode(encoding)
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    )
    # Its ranking is made for prose, and prefers cp1252 to valid UTF-8 in some tables.
    match = min(matches, key=lambda candidate: candidate.encoding != "utf_8", default=None)
    if match is None:
        raise NotTextError(
            "The content is not a supported format, nor UTF-8, UTF-16 or Western Windows text. "
            f"For text in another encoding, use {format_option('encoding')}."
        )
    return str(match)


@contextmanager
def translate_encoding_errors(encoding: str) -> Iterator[None]:
    """Name the ``encoding`` option if its value is unknown or does not fit the content."""
    try:
        yield
    except LookupError as error:
        raise InvalidParameterError(
            f"{format_option('encoding')} is {encoding!r}, which is not a known encoding."
        ) from error
    except UnicodeError as error:
        raise FileFormatError(
            f"The text cannot be decoded as {encoding}. Correct {format_option('encoding')}."
        ) from error
