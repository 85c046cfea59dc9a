"""Printing results on standard output."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from datetime import datetime

lazy import numpy as np
lazy import pandas as pd
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

lazy from vicinal.report.formatting import FormattedTable, format_table, format_value
lazy from vicinal.report.sections import Section

type JsonValue = bool | int | float | str | list[JsonValue] | dict[str, JsonValue] | None

_DEFAULT_MAX_ROWS = 25
# Lines in a file or a pipe are not wrapped, so that they can be searched.
_UNWRAPPED_WIDTH = 10_000


def escape_control_characters(text: str) -> str:
    """Escape every unprintable character but the newline, so that no id can control a terminal."""
    return "".join(
        character if character.isprintable() or character == "\n" else ascii(character)[1:-1]
        for character in text
    )


def print_sections(sections: Iterable[Section], max_rows: int = _DEFAULT_MAX_ROWS) -> None:
    """Print the text and tables of report sections. Nothing in them is parsed as markup."""
    is_terminal = sys.stdout.isatty()
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if is_terminal else _UNWRAPPED_WIDTH
    )
    if is_terminal:
        _render_sections(console, sections, max_rows)
        return
    with console.capture() as capture:
        _render_sections(console, sections, max_rows)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _render_sections(console: Console, sections: Iterable[Section], max_rows: int) -> None:
    for section in sections:
        console.print(format_value(section.title), style="bold")
        if section.alert:
            console.print("! " + format_value(section.alert), style="bold yellow")
        for paragraph in section.paragraphs:
            console.print(format_value(paragraph))
        for warning in section.warnings:
            console.print("! " + format_value(warning), style="yellow")
        if section.fields:
            console.print(_build_field_grid(section.fields))
        for index, table in enumerate(section.tables):
            if index > 0 or section.fields:
                console.print()
            formatted = format_table(table, max_rows)
            console.print(_build_table(formatted))
            if formatted.omitted_count:
                console.print(f"... and {formatted.omitted_count:,} more; --json lists them all.")
        console.print()


def _build_field_grid(fields: Mapping[str, object]) -> Table:
    grid = Table.grid(Column(style="dim"), Column(overflow="fold"), padding=(0, 2))
    for name, value in fields.items():
        grid.add_row(Text(format_value(name)), Text(format_value(value)))
    return grid


def _build_table(formatted: FormattedTable) -> Table:
    table = Table(box=None, pad_edge=False, header_style="underline")
    for header, is_numeric in zip(formatted.headers, formatted.is_numeric, strict=True):
        table.add_column(Text(header), justify="right" if is_numeric else "left", overflow="fold")
    for row in formatted.rows:
        table.add_row(*map(Text, row))
    return table


def print_json(document: object) -> None:
    print(json.dumps(_convert_to_json(document), indent=2, allow_nan=False))


def _convert_to_json(value: object) -> JsonValue:
    """Convert a table to a list of records, and a non-finite number to null."""
    match value:
        case pd.DataFrame():
            has_ids = any(name is not None and name not in value for name in value.index.names)
            return _convert_to_json((value.reset_index() if has_ids else value).to_dict("records"))
        case np.ndarray() | np.generic() | pd.Series() | pd.Index():
            return _convert_to_json(value.tolist())
        case Mapping():
            return {str(key): _convert_to_json(item) for key, item in value.items()}
        case list() | tuple():
            return [_convert_to_json(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case datetime():
            return value.isoformat()
        case None | str() | int():
            return value
    return None if value is pd.NA else str(value)
