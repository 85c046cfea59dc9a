"""Protecting existing files, and writing a file atomically."""

import errno
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vicinal._core.formatting import format_option
from vicinal._core.types import FilePath
from vicinal.exceptions import OutputError

_SIGNATURE_SEARCH_SIZE = 4096
# This leaves room for the prefix and the suffix within the 255 bytes of a file name.
_MAX_TEMPORARY_STEM_LENGTH = 50
# On Windows, virus scanners and sync clients briefly lock a file that has just been closed.
_RENAME_RETRY_DELAYS_SECONDS = (0.02, 0.1, 0.5)
_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOCKED_ADVICE = "it is read-only, or open in another program such as Excel"

_temporary_paths: set[Path] = set()


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that vicinal writes, and that a later run may therefore replace.

    Attributes
    ----------
    description : str
        For messages, such as "a calibration for 'protein'".
    recognize : callable
        Takes the path of an existing file, and returns True only if it is of this kind. Raising
        a ValueError or an OSError counts as False.
    """

    description: str
    recognize: Callable[[Path], bool]


def make_signature_kind(description: str, signature: bytes) -> OutputKind:
    """Return the kind of the files that contain ``signature`` in their first 4 kB."""

    def has_signature(path: Path) -> bool:
        with path.open("rb") as file:
            return signature in file.read(_SIGNATURE_SEARCH_SIZE)

    return OutputKind(description, has_signature)


def check_output(
    path: FilePath | None,
    inputs: Iterable[FilePath | None] = (),
    *,
    kind: OutputKind | None = None,
    overwrite: bool = False,
) -> None:
    """Raise if an output cannot be written, or if writing it would lose data.

    Parameters
    ----------
    path : path or None
        None is standard output, which always passes.
    inputs : list of paths
        Files and directories that are being read. They are never replaced.
    kind : OutputKind, optional
        If given, an existing file must be empty or of this kind.
    overwrite : bool, default=False
        Allow an existing file of any kind.
    """
    if path is None:
        return
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"The output {path} is a directory; name a file.")
    if path.exists():
        _check_not_input(path, inputs)
    if _is_stream(path):
        return
    _check_writable(path)
    if not overwrite:
        _check_kind(path, kind)


@contextmanager
def atomic_write(
    path: FilePath, *, kind: OutputKind | None = None, overwrite: bool = False
) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, and rename it to ``path`` if the block succeeds.

    ``kind`` and ``overwrite`` are those of `check_output`. If ``path`` has become locked or has
    been replaced by the time the block ends, the result is saved under a name that the error gives.
    """
    path = Path(path)
    check_output(path, kind=kind, overwrite=overwrite)
    with _translate_no_space_error(path):
        if _is_stream(path):
            yield path
            return
        target = path.resolve()
        with _create_temporary_file(target) as temporary_path:
            if target.exists():
                with suppress(OSError):  # some network and FAT file systems have no modes
                    shutil.copymode(target, temporary_path)
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            _publish(temporary_path, target, None if overwrite else kind)


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield a temporary directory that `remove_temporary_files` also removes."""
    with _remove_on_exit(Path(tempfile.mkdtemp(prefix="vicinal-"))) as directory:
        yield directory


def remove_temporary_files() -> None:
    """Remove the files of unfinished writes. Call it before an exit that skips ``finally``."""
    for path in _temporary_paths.copy():
        _remove_path(path)


def _is_stream(path: Path) -> bool:
    """Return whether ``path`` is a pipe or a device, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def _check_not_input(path: Path, inputs: Iterable[FilePath | None]) -> None:
    for input_path in (Path(item).expanduser() for item in inputs if item is not None):
        for file in input_path.iterdir() if input_path.is_dir() else [input_path]:
            if file.exists() and file.samefile(path):
                raise OutputError(f"The output {path} is also an input ({file}); choose another.")


def _check_writable(path: Path) -> None:
    """Try the operations of a write, since os.access ignores Windows' locks and ACLs."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {path}: the directory {target.parent} does not exist."
        )
    try:
        if target.exists():
            target.open("rb+").close()
    except PermissionError as error:
        raise PermissionError(f"Cannot write {path}: {_LOCKED_ADVICE}.") from error
    try:
        with _create_temporary_file(target):
            pass
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise type(error)(f"Cannot write {path}: {cause} in {target.parent}.") from error


def _check_kind(path: Path, kind: OutputKind | None) -> None:
    if kind is None or not path.is_file() or path.stat().st_size == 0:
        return
    with suppress(ValueError, OSError):
        if kind.recognize(path):
            return
    raise OutputError(
        f"{path} already exists and is not recognised as {kind.description}, so its content would "
        f"be lost. Choose another name, or replace it with {format_option('overwrite')}."
    )


@contextmanager
def _create_temporary_file(target: Path) -> Iterator[Path]:
    name = f".{target.name[:_MAX_TEMPORARY_STEM_LENGTH]}.{secrets.token_hex(4)}.part"
    with _remove_on_exit(target.with_name(name)) as path:
        path.touch(exist_ok=False)
        yield path


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[Path]:
    try:
        _temporary_paths.add(path)
        yield path
    finally:
        _remove_path(path)
        _temporary_paths.discard(path)


def _remove_path(path: Path) -> None:
    # A failure to clean up must not hide the error that is being handled.
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _publish(temporary_path: Path, target: Path, kind: OutputKind | None) -> None:
    """Rename the finished file to ``target``, or else to an unused name beside it."""
    try:
        _check_kind(target, kind)
        _replace_with_retries(temporary_path, target)
    except (OutputError, PermissionError) as error:
        recovery_path = target.with_stem(f"{target.stem}-{secrets.token_hex(3)}")
        temporary_path.rename(recovery_path)
        is_locked = isinstance(error, PermissionError)
        cause = _LOCKED_ADVICE if is_locked else "another file was saved under that name"
        raise OutputError(
            f"Cannot replace {target}: {cause}. The result was saved as {recovery_path}."
        ) from error


def _replace_with_retries(source: Path, target: Path) -> None:
    for delay in _RENAME_RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay)
    source.replace(target)


@contextmanager
def _translate_no_space_error(path: Path) -> Iterator[None]:
    """Name the output in the error of a full disk, which names no file or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_SPACE_ERRNOS:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
