"""The command line as a report records it."""

import shlex
from pathlib import Path

from typer import Context
from typer.core import TyperOption

_MAX_VALUES_PER_PARAMETER = 10


def format_command_line(context: Context) -> str:
    """Rebuild the command from the parsed parameters, with file names in place of paths.

    Reports are passed on, and directories would reveal user names and customers.
    """
    words = ["vicinal", str(context.info_name)]
    for parameter in context.command.params:
        name = str(parameter.name)
        source = context.get_parameter_source(name)
        if source is None or source.name != "COMMANDLINE":
            continue
        value = context.params[name]
        flags = parameter.opts[:1] if isinstance(parameter, TyperOption) else []
        if isinstance(value, bool):
            words += flags if value else parameter.secondary_opts[:1]
            continue
        values = value if isinstance(value, list | tuple) else [value]
        for item in values[:_MAX_VALUES_PER_PARAMETER]:
            words += [*flags, _format_value(item)]
        if len(values) > _MAX_VALUES_PER_PARAMETER:
            words.append("...")
    return shlex.join(words)


def _format_value(value: object) -> str:
    return (value.name or ".") if isinstance(value, Path) else str(value)
