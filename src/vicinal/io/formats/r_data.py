"""R's .rds and .rda files, parsed by rdata. No R code in them is evaluated."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
lazy from rdata.parser import RObject

from vicinal._core.optional_dependencies import import_optional
from vicinal._core.types import LabelArray
from vicinal.exceptions import FileFormatError
from vicinal.io.errors import translate_parser_errors
from vicinal.io.file_format import TableFormat
from vicinal.io.formats.variables import Variable, format_texts, make_variables_table
from vicinal.io.limits import check_unpacked_size
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source
from vicinal.io.tabular.table import CellTable

_DECOMPRESSORS: Mapping[bytes, Callable[..., io.BufferedIOBase]] = frozendict(
    {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
)
_CHUNK_SIZE = 1 << 24
# A workspace starts with its own magic, and a single object with its serialisation type.
_WORKSPACE_MAGIC = (b"RDX", b"RDA", b"RDB")
_OBJECT_MAGIC = (b"X\n", b"A\n", b"A\r\n", b"B\n")
_LATIN1_FLAG = 1 << 2
_TIME_UNITS = frozendict(Date="D", POSIXct="s")
# A nested data frame of this many numeric columns is a matrix of spectra.
_MIN_SPECTRAL_COLUMNS = 10


def read_r_data(source: Source, options: ReadOptions) -> CellTable:
    """Return a data frame, or a matrix with the vectors that match its rows, as a table."""
    parser = import_optional("rdata.parser", "r", "Reading R data files")
    with translate_parser_errors("the R data file"):
        content = _decompress(source.read_bytes())
        is_workspace = content.startswith(_WORKSPACE_MAGIC)
        if not is_workspace and not content.startswith(_OBJECT_MAGIC):
            raise FileFormatError("It is not a file from R's save() or saveRDS().")
        root = parser.parse_data(content, extension=".rda" if is_workspace else ".rds").object
        objects = _convert_pairlist(root) if is_workspace else {"": root}
        variables = {}
        for name, r_object in objects.items():
            for path, variable in _iter_variables(name, r_object):
                variables[path or source.stem] = variable
    return make_variables_table(variables, options)


def _decompress(content: bytes) -> bytes:
    """rdata would decompress without a limit on the size."""
    for magic, open_stream in _DECOMPRESSORS.items():
        if content.startswith(magic):
            output = io.BytesIO()
            with open_stream(io.BytesIO(content)) as stream:
                while chunk := stream.read(_CHUNK_SIZE):
                    output.write(chunk)
                    check_unpacked_size(output.tell())
            return output.getvalue()
    return content


def _iter_variables(name: str, r_object: RObject) -> Iterator[tuple[str, Variable]]:
    """Yield the arrays within an object, named like ``frame.column``.

    rdata's own conversion is not used, since it fails for data frames with matrix columns.
    """
    attributes = _convert_pairlist(r_object.attributes)
    match r_object.info.type.name:
        case "LGL" | "INT" | "REAL" | "STR":
            yield name, _convert_array(r_object, attributes)
        case "VEC" if "data.frame" in _get_strings(attributes.get("class")):
            yield from _iter_frame_variables(name, r_object, attributes)
        case "VEC":
            for key, member in _name_members(r_object, attributes):
                yield from _iter_variables(_join_names(name, key), member)
        case "S4":
            for key, slot in attributes.items():
                yield from _iter_variables(_join_names(name, key), slot)


def _iter_frame_variables(
    name: str, r_object: RObject, attributes: dict[str, RObject]
) -> Iterator[tuple[str, Variable]]:
    """Yield a frame of vectors as one table, and a frame with matrix columns by column."""
    columns = [
        column
        for key, member in _name_members(r_object, attributes)
        for column in _iter_variables(key, member)
    ]
    row_names = _get_row_names(attributes)
    if all(variable.values.ndim == 1 for _, variable in columns):
        frame = pd.DataFrame(dict(enumerate(variable.values for _, variable in columns)), row_names)
        yield name, Variable(frame.set_axis([key for key, _ in columns], axis=1))
        return
    for key, variable in columns:
        if isinstance(variable.values, pd.DataFrame):
            variable = _convert_nested_frame(variable.values)
        if row_names is not None:
            variable.row_data[""] = row_names
        yield _join_names(name, key), variable


def _convert_nested_frame(frame: pd.DataFrame) -> Variable:
    """Return a wide numeric frame as a matrix, like the one that it was converted from."""
    is_numeric = all(dtype.kind in "iuf" for dtype in frame.dtypes)
    if not is_numeric or frame.shape[1] < _MIN_SPECTRAL_COLUMNS:
        return Variable(frame)
    variable = Variable(frame.to_numpy(float), list(frame.columns))
    if not isinstance(frame.index, pd.RangeIndex):
        variable.row_data[""] = frame.index.to_numpy(dtype=object)
    return variable


def _get_row_names(attributes: dict[str, RObject]) -> LabelArray | None:
    if "row.names" not in attributes:
        return None
    names = _convert_vector(attributes["row.names"])
    # R stores automatic row names as NA and the row count.
    if not len(names) or pd.isna(names[0]):
        return None
    return format_texts(names)


def _convert_array(r_object: RObject, attributes: dict[str, RObject]) -> Variable:
    values = _convert_vector(r_object)
    classes = _get_strings(attributes.get("class"))
    if "factor" in classes:
        levels = np.array([None, *_get_strings(attributes["levels"])], dtype=object)
        values = levels[np.nan_to_num(values).astype(int)]
    for class_name, unit in _TIME_UNITS.items():
        if class_name in classes:
            values = pd.to_datetime(values, unit=unit).astype(str).to_numpy(dtype=object)
    if "dim" not in attributes:
        return Variable(values)

    variable = Variable(values.reshape(attributes["dim"].value, order="F"))
    if variable.values.ndim == 2 and "dimnames" in attributes:
        row_names, column_names = map(_get_strings, attributes["dimnames"].value)
        variable.column_labels = column_names or None
        if row_names:
            variable.row_data[""] = np.array(row_names, dtype=object)
    return variable


def _convert_vector(r_object: RObject) -> LabelArray:
    """Return an atomic vector. NA is NaN among numbers, and None otherwise."""
    if r_object.info.type.name == "STR":
        return np.array([_decode_string(item) for item in r_object.value], dtype=object)
    values = r_object.value
    if not np.ma.is_masked(values):
        with np.errstate(invalid="ignore"):
            # R's NA is a signalling NaN, which would raise warnings in later arithmetic.
            return np.asarray(values) + 0 if values.dtype.kind == "f" else np.asarray(values)
    if values.dtype.kind == "b":
        return np.array(values.tolist(), dtype=object)
    return values.astype(float).filled(np.nan)


def _get_strings(r_object: RObject | None) -> list[str]:
    if r_object is None or r_object.info.type.name != "STR":
        return []
    return [_decode_string(item) or "" for item in r_object.value]


def _decode_string(r_string: RObject) -> str | None:
    if r_string.value is None:
        return None
    encoding = "cp1252" if r_string.info.gp & _LATIN1_FLAG else "utf-8"
    return r_string.value.decode(encoding, "replace")


def _convert_pairlist(node: RObject | None) -> dict[str, RObject]:
    """Return a tagged linked list, such as attributes or a workspace, as a dictionary."""
    items = {}
    while node is not None and node.info.type.name == "LIST":
        value, next_node = node.value
        if node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            items[_decode_string(symbol.value) or ""] = value
        node = next_node
    return items


def _name_members(
    r_object: RObject, attributes: dict[str, RObject]
) -> Iterator[tuple[str, RObject]]:
    names = _get_strings(attributes.get("names")) or [""] * len(r_object.value)
    for number, (name, member) in enumerate(zip(names, r_object.value, strict=True), 1):
        yield name or f"V{number}", member


def _join_names(parent_name: str, name: str) -> str:
    return f"{parent_name}.{name}" if parent_name else name


FORMAT = TableFormat(name="R data", suffixes=(".rds", ".rda", ".rdata"), read=read_r_data)
