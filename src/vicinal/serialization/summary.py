"""Identifying a model file from its JSON alone, without importing any model class."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from vicinal._core.formatting import format_names
from vicinal._core.types import FilePath
from vicinal.serialization.archive import make_corruption_error, open_archive
lazy from vicinal.io.outputs import OutputKind


@dataclass(frozen=True)
class ModelFileSummary:
    """What a model file holds."""

    target_names: tuple[str, ...]
    is_compact: bool
    format_version: int


def read_model_summary(path: FilePath) -> ModelFileSummary:
    """Read the target names of a model file of any format, or raise `ModelFileError`."""
    with open_archive(Path(path)) as archive:
        document = archive.read_document()
    match document:
        case {"format_version": 1, "record": {"settings": {"target": list(names)}}}:
            return ModelFileSummary(tuple(names), is_compact=False, format_version=1)
        case {"format_version": version, "library": library, "targets": list(targets)}:
            names = [target.get("name") for target in targets if isinstance(target, dict)]
            return ModelFileSummary(tuple(names), library is None, version)
    raise make_corruption_error(Path(path), "it lists no targets")


def make_model_output_kind(target_names: Iterable[str], *, is_compact: bool = False) -> OutputKind:
    """Return the kind of file that a calibration of these targets may replace.

    A compact file never replaces a full one, which may hold the only copy of a library.
    """

    def read_target_names(path: Path) -> tuple[str, ...]:
        summary = read_model_summary(path)
        return summary.target_names if summary.is_compact == is_compact else ()

    description = "a compact calibration" if is_compact else "a full calibration"
    return make_target_kind(description, target_names, read_target_names)


def make_target_kind(
    description: str,
    target_names: Iterable[str],
    read_target_names: Callable[[Path], Iterable[str]],
) -> OutputKind:
    """Return the kind of the files that have the same set of targets, in any letter case."""
    names = list(target_names)

    def recognize(path: Path) -> bool:
        existing_names = {str(name).casefold() for name in read_target_names(path)}
        return existing_names == {name.casefold() for name in names}

    return OutputKind(f"{description} for {format_names(names)}", recognize)
