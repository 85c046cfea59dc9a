"""The container of a model file: a zip archive of one JSON manifest and ``.npy`` arrays."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from vicinal._version import __version__
from vicinal.exceptions import CorruptModelFileError, IncompatibleModelFileError

# A JSON value as the `json` module returns it. Its structure is checked where it is decoded.
type Node = Any
type ObjectNode = dict[str, Node]

FORMAT_NAME = "vicinal calibration"
FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"
HEADER_KEYS = ("format", "format_version", "written_by")
# Unpacked sizes. A library of 100,000 x 700 takes 0.6 GB, and its manifest 5 MB.
MAX_UNPACKED_BYTES = 8 << 30
MAX_MANIFEST_BYTES = 256 << 20
# Booleans, numbers and fixed-width text. Arrays of any other type are stored in the manifest.
NPY_DTYPE_KINDS = "biufU"

_FORMAT_1_DOCUMENT_NAME = "calibration.json"
_NPY_VERSION = (1, 0)
_NPY_HEADER_BYTES = 128
_MAX_DEFLATE_RATIO = 1032
_MAX_REASON_LENGTH = 200
# What zipfile, json and NumPy's header parser raise for malformed bytes. RuntimeError covers
# encrypted members, unknown zip features and excessive JSON nesting.
_PARSER_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    SyntaxError,
    TokenError,
    ValueError,
)


def make_corruption_error(path: Path, reason: str) -> CorruptModelFileError:
    return CorruptModelFileError(
        f"{path} is damaged, or is not a vicinal model file ({reason[:_MAX_REASON_LENGTH]}). "
        "Copy it again, or fit the calibration again."
    )


def make_newer_release_error(path: Path, feature: str) -> IncompatibleModelFileError:
    return IncompatibleModelFileError(
        f"{path} comes from a newer release of vicinal: it has {feature[:_MAX_REASON_LENGTH]}, "
        f"which release {__version__} cannot read. Upgrade vicinal."
    )


def serialize_manifest(
    path: Path, content: ObjectNode, arrays: Mapping[str, NDArray[Any]]
) -> bytes:
    """Add the header to ``content``, and refuse a file that would be too large to load."""
    header = {"format": FORMAT_NAME, "format_version": FORMAT_VERSION, "written_by": __version__}
    manifest = json.dumps(header | content, allow_nan=False, separators=(",", ":")).encode()
    array_bytes = sum(array.nbytes + _NPY_HEADER_BYTES for array in arrays.values())
    _check_size_limit(path, "JSON", len(manifest), MAX_MANIFEST_BYTES)
    _check_size_limit(path, "data", len(manifest) + array_bytes, MAX_UNPACKED_BYTES)
    return manifest


def write_archive(path: Path, manifest: bytes, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write the archive. A `ZipInfo` has a fixed date, so equal content gives equal bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST_NAME), manifest, zipfile.ZIP_DEFLATED, 1)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, _NPY_VERSION, allow_pickle=False)


class ArchiveReader:
    """The members of an open model file. `open_archive` makes one."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, file_size: int) -> None:
        self.path = path
        self._archive = archive
        self._members = {member.filename: member for member in archive.infolist()}
        self._arrays: dict[str, NDArray[Any]] = {}
        self._unpacked_size = sum(member.file_size for member in self._members.values())
        self._check_directory(file_size)

    def _check_directory(self, file_size: int) -> None:
        for name, member in self._members.items():
            is_supported = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if not is_supported or not 0 <= member.header_offset < file_size:
                raise make_corruption_error(self.path, f"invalid directory entry for {name}")
        if self._unpacked_size > _MAX_DEFLATE_RATIO * file_size:
            reason = f"it declares {self._unpacked_size:,} bytes, but has {file_size:,}"
            raise make_corruption_error(self.path, reason)
        _check_size_limit(self.path, "data", self._unpacked_size, MAX_UNPACKED_BYTES)

    def _get_member(self, name: str) -> zipfile.ZipInfo:
        if name not in self._members:
            raise make_corruption_error(self.path, f"{name} is missing")
        return self._members[name]

    def check_declared_size(self, name: str, size: int) -> None:
        """Refuse a length that sets an allocation, but that the file is too small to justify."""
        if size > self._unpacked_size:
            reason = f"{name} declares a size of {size:,} in {self._unpacked_size:,} bytes of data"
            raise make_corruption_error(self.path, reason)

    def read_document(self) -> ObjectNode:
        """Read the JSON member of any format, and check its header."""
        is_format_1 = _FORMAT_1_DOCUMENT_NAME in self._members
        name = _FORMAT_1_DOCUMENT_NAME if is_format_1 else MANIFEST_NAME
        member = self._get_member(name)
        _check_size_limit(self.path, "JSON", member.file_size, MAX_MANIFEST_BYTES)
        with _translate_parser_errors(self.path):
            document = json.loads(self._archive.read(member))
        match document:
            case {"format": format_name, "format_version": int(version), "written_by": str()} if (
                format_name == FORMAT_NAME and version >= 1
            ):
                if version > FORMAT_VERSION:
                    raise make_newer_release_error(self.path, f"file format {version}")
                return document
        raise make_corruption_error(self.path, f"{name} has no valid header")

    def read_array(self, name: str) -> NDArray[Any]:
        """Read a ``.npy`` member. Every reference to one member gets the same array."""
        if name not in self._arrays:
            self._arrays[name] = self._parse_array(self._get_member(name))
        return self._arrays[name]

    def _parse_array(self, member: zipfile.ZipInfo) -> NDArray[Any]:
        with _translate_parser_errors(self.path), self._archive.open(member) as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            # The header must account for every byte: zipfile compares the checksum only when a
            # member is read to its end. An empty array can still declare a huge dimension.
            is_valid = (
                dtype.kind in NPY_DTYPE_KINDS
                and file.tell() + math.prod(shape) * dtype.itemsize == member.file_size
                and max((*shape, math.prod(shape))) <= self._unpacked_size
            )
            if is_valid:
                file.seek(0)
                return np.lib.format.read_array(file, allow_pickle=False)
        reason = f"{member.filename} has {member.file_size:,} bytes, but declares {shape} {dtype}"
        raise make_corruption_error(self.path, reason)


@contextmanager
def open_archive(path: Path) -> Iterator[ArchiveReader]:
    """Open a model file. Exceptions raised by the caller's block propagate unchanged."""
    with path.open("rb") as file:
        with _translate_parser_errors(path):
            archive = zipfile.ZipFile(file)
        with archive:
            yield ArchiveReader(path, archive, os.fstat(file.fileno()).st_size)


@contextmanager
def _translate_parser_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except _PARSER_ERRORS as error:
        raise make_corruption_error(path, str(error)) from error


def _check_size_limit(path: Path, content_name: str, size: int, limit: int) -> None:
    if size > limit:
        raise IncompatibleModelFileError(
            f"{path} has {size:,} bytes of {content_name} when unpacked, but the limit for a "
            f"model file is {limit:,}."
        )
