"""From paths, directories and archives to the sources that hold spectra."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from vicinal._core.formatting import format_names
from vicinal._core.types import FilePath
from vicinal.exceptions import FileFormatError, InvalidParameterError
from vicinal.io.compression import decompress_source, open_zip_members
from vicinal.io.file_format import FileFormat, SpectraFormat, TableFormat
from vicinal.io.options import ReadOptions
from vicinal.io.registry import attribute_errors, find_format
from vicinal.io.source import FileSource, Source
from vicinal.io.units import is_background_scan

type Inputs = FilePath | Source | Iterable[FilePath | Source]

# Hidden files, Excel's lock files and the resource forks of macOS.
_HIDDEN_PREFIXES = (".", "~$")


@dataclass(frozen=True)
class InputFile:
    """A source to read. ``is_listed`` says that it was found in a directory or an archive."""

    source: Source
    file_format: FileFormat | None
    is_listed: bool = False


@dataclass
class InputFiles:
    """The files to read, in order, and notes on those that are skipped."""

    files: list[InputFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_input_files(inputs: Inputs, options: ReadOptions, open_archives: ExitStack) -> InputFiles:
    """Expand directories and zip archives, which stay open until ``open_archives`` is closed."""
    items = [inputs] if isinstance(inputs, str | PathLike | Source) else list(inputs)
    if not items:
        raise InvalidParameterError("No file was given.")
    references = None if options.references is None else require_path(options.references)
    found = InputFiles()
    for item in items:
        if not isinstance(item, Source) and (path := require_path(item)).is_dir():
            _add_directory(found, path, references, options)
            continue
        source = item if isinstance(item, Source) else FileSource(path)
        if source.suffix == ".zip":
            with attribute_errors(source):
                members = open_archives.enter_context(open_zip_members(source))
            members = [m for m in members if not m.name.startswith(_HIDDEN_PREFIXES)]
            _add_listing(found, source.label, members, [], options)
        else:
            found.files.append(_identify(source))
    found.files = _drop_duplicates(found.files)

    name_counts = Counter(file.source.name for file in found.files)
    if repeated_names := [name for name, count in name_counts.items() if count > 1]:
        found.notes.append(
            f"Files in different directories have the same name: {format_names(repeated_names)}. "
            "Scans that are named after them count as replicates."
        )
    return found


def require_path(path: FilePath) -> Path:
    """Return the path of an existing file or directory."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or directory {path}.")
    if not (path.is_file() or path.is_dir()):
        raise OSError(f"{path} is a pipe or a device; save its content as a file first.")
    return path


def _identify(source: Source, *, is_listed: bool = False) -> InputFile:
    with attribute_errors(source):
        source = decompress_source(source)
        return InputFile(source, find_format(source), is_listed)


def _add_directory(
    found: InputFiles, directory: Path, references: Path | None, options: ReadOptions
) -> None:
    sources: list[Source] = []
    skipped_names = []
    with os.scandir(directory) as entries:
        for entry in entries:
            is_references = (
                references and entry.name == references.name and references.samefile(entry)
            )
            if entry.name.startswith(_HIDDEN_PREFIXES) or is_references:
                continue
            if entry.is_file():
                sources.append(FileSource(directory / entry.name))
            else:
                skipped_names.append(entry.name)
    _add_listing(found, str(directory), sources, skipped_names, options)


def _add_listing(
    found: InputFiles,
    label: str,
    sources: list[Source],
    skipped_names: list[str],
    options: ReadOptions,
) -> None:
    """Add the files of spectra among those of a directory or an archive."""
    sources.sort(key=lambda source: _make_natural_sort_key(source.label))
    files = [_identify(source, is_listed=True) for source in sources]
    # Tables beside instrument files are lab results or remarks, and not more spectra.
    chosen = [file for file in files if _is_instrument_file(file)]
    chosen = chosen or [file for file in files if isinstance(file.file_format, TableFormat)]
    if not chosen:
        names = format_names([source.name for source in sources] + skipped_names) or "nothing"
        raise FileFormatError(f"{label} holds no files of spectra, but {names}.")
    if options.signal not in ("dark", "reference"):
        samples = [f for f in chosen if not is_background_scan(f.source.stem)]
        chosen = samples or chosen

    chosen_labels = {file.source.label for file in chosen}
    skipped_names += [source.name for source in sources if source.label not in chosen_labels]
    if skipped_names:
        found.notes.append(f"Not read from {label}: {format_names(sorted(skipped_names))}.")
    found.files += chosen


def _is_instrument_file(file: InputFile) -> bool:
    file_format = file.file_format
    if isinstance(file_format, TableFormat):
        return file_format.is_instrument_file
    return isinstance(file_format, SpectraFormat)


def _make_natural_sort_key(label: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", label)]


def _drop_duplicates(files: list[InputFile]) -> list[InputFile]:
    """Keep a file once if it is named twice, or by both its header and its data."""
    real_directories: dict[str, str] = {}
    distinct_files: dict[object, InputFile] = {}
    for file in files:
        source = file.source
        names = [source.name]
        if isinstance(file.file_format, SpectraFormat) and file.file_format.list_companions:
            with attribute_errors(source):
                names += file.file_format.list_companions(source)
        directory = os.path.dirname(source.label)
        if directory not in real_directories:
            real_directories[directory] = os.path.realpath(directory)
        # Uploads have no location, so two of them with the same name are distinct.
        key = (real_directories[directory], min(names)) if source.disk_path or directory else source
        distinct_files.setdefault(key, file)
    return list(distinct_files.values())
