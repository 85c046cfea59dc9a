"""Sources within gzip files and zip archives, which are decompressed in memory."""

import gzip
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import PurePath, PurePosixPath
from typing import BinaryIO, cast, override

from vicinal.exceptions import FileFormatError
from vicinal.io import limits
from vicinal.io.source import Source

_GZIP_SIGNATURE = b"\x1f\x8b\x08"
_MAX_DEFLATE_RATIO = 1032
_ENCRYPTED_FLAG = 0x1
_SUPPORTED_METHODS = frozenset(
    {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
)


@contextmanager
def translate_decompression_errors() -> Iterator[None]:
    """Raise `FileFormatError` for the errors that reading corrupt compressed data causes."""
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise FileFormatError(f"The compressed data are damaged or cut short ({error}).") from error


def decompress_source(source: Source) -> Source:
    """Return the content of a gzip file, or any other source unchanged."""
    # R compresses its own formats, and their reader decompresses them.
    if source.suffix == ".gz" and source.head.startswith(_GZIP_SIGNATURE):
        return GzipSource(source)
    return source


class _OwningGzipFile(gzip.GzipFile):
    """A gzip stream that closes the stream which it reads from."""

    def __init__(self, compressed_stream: BinaryIO) -> None:
        self._compressed_stream = compressed_stream
        super().__init__(fileobj=compressed_stream, mode="rb")

    @override
    def close(self) -> None:
        with self._compressed_stream:
            super().close()


class GzipSource(Source):
    """The content of a gzip file, named without the ``.gz`` suffix."""

    def __init__(self, compressed: Source) -> None:
        super().__init__(PurePath(compressed.stem), compressed.label)
        self._compressed = compressed
        self.disk_path = compressed.disk_path
        # The format stores its size modulo 2**32, so only decompression gives the true one.
        if compressed.size * _MAX_DEFLATE_RATIO > limits.MAX_UNPACKED_BYTES:
            with self.open() as stream:
                limits.check_unpacked_size(stream.seek(limits.MAX_UNPACKED_BYTES + 1))

    @override
    def open(self) -> BinaryIO:
        return cast(BinaryIO, _OwningGzipFile(self._compressed.open()))

    @override
    def find_sibling(self, name: str) -> Source | None:
        sibling = self._compressed.find_sibling(name) or self._compressed.find_sibling(f"{name}.gz")
        return sibling and decompress_source(sibling)


class ZipMemberSource(Source):
    """A file within an open zip archive."""

    def __init__(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, parent: Source) -> None:
        super().__init__(PurePosixPath(member.filename), f"{parent.label}/{member.filename}")
        self._archive = archive
        self._member = member
        self._parent = parent
        self.disk_path = parent.disk_path

    @override
    def open(self) -> BinaryIO:
        if self._member.flag_bits & _ENCRYPTED_FLAG:
            raise FileFormatError("The archive is encrypted. Extract it first.")
        if self._member.compress_type not in _SUPPORTED_METHODS:
            raise FileFormatError(
                f"The zip compression method {self._member.compress_type} is not supported. "
                "Extract the archive first."
            )
        try:
            return cast(BinaryIO, self._archive.open(self._member))
        except (NotImplementedError, OSError, ValueError) as error:
            raise zipfile.BadZipFile(error) from error

    @override
    def find_sibling(self, name: str) -> Source | None:
        path = posixpath.join(posixpath.dirname(self._member.filename), name)
        member = self._archive.NameToInfo.get(path)
        return None if member is None else ZipMemberSource(self._archive, member, self._parent)

    @cached_property
    @override
    def size(self) -> int:
        return self._member.file_size


@contextmanager
def open_zip_members(source: Source) -> Iterator[list[Source]]:
    """Yield the files in all directories of a zip archive, which is open until the block ends."""
    with source.open() as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except (NotImplementedError, ValueError) as error:
            raise zipfile.BadZipFile(error) from error
        with archive:
            limits.check_archive_size(archive)
            yield [
                ZipMemberSource(archive, member, source)
                for member in archive.infolist()
                if not member.is_dir()
            ]
