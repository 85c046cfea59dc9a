"""Lists what the README, the manual and the API reference of a release show.

``python tests/public_api.py CHECKOUT`` records the installed release, whose sources are in
CHECKOUT, in `RECORD_PATH`. `test_public_api.py` checks the current code against that record.
"""

import contextlib
import csv
import dataclasses
import inspect
import io
import json
import pkgutil
import re
import sys
import tempfile
import warnings
from annotationlib import Format
from pathlib import Path

import vicinal
from vicinal.cli import main
from vicinal.simulate import simulate_library

RECORD_PATH = Path(__file__).with_name("public_api.json")
COMMAND_LINES = {
    "fit": "fit library.csv -t protein -t material --method pls -o model.vicinal",
    "inspect": "inspect library.csv",
    "inspect model": "inspect model.vicinal",
    "predict": "predict model.vicinal new.csv",
    "validate": "validate model.vicinal new.csv",
    "explain": "explain model.vicinal new.csv --target protein",
    "suggest": "suggest model.vicinal new.csv -n 3",
    "update": "update model.vicinal new.csv -o updated.vicinal",
    "transfer": "transfer model.vicinal library.csv -o transferred.vicinal",
    "correct": "correct model.vicinal new.csv -o corrected.vicinal",
    "neighbors": "neighbors library.csv new.csv -k 2 --target protein",
    "select": "select library.csv --target protein --intervals 3 --cv 3 --outer-cv 2",
    "split": "split library.csv",
}
TABLE_COMMANDS = ("predict", "validate", "explain", "suggest", "neighbors", "select", "split")


def get_parameters(function):
    return inspect.signature(function, annotation_format=Format.STRING).parameters


def list_parameters(function):
    """Return the names of the positional and of the keyword-only parameters."""
    parameters = [p for p in get_parameters(function).values() if p.name != "self"]
    return {
        "positional": [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD],
        "keyword": [p.name for p in parameters if p.kind is p.KEYWORD_ONLY],
    }


def simulate_tables():
    library = simulate_library(50, 30, n_materials=2)
    new = simulate_library(12, 30, n_materials=2, seed=1)
    return library, new.set_axis(("new" + new.index).rename("id"))


def run_command(arguments):
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(io.StringIO()) as errors:
        status = main(arguments)
    assert status == 0, f"vicinal {' '.join(arguments)}: {errors.getvalue()}"
    return output.getvalue()


def list_options(command):
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", run_command([command, "--help"]))))


def list_command_outputs(directory):
    """Return the JSON keys and the table columns of each command."""
    library, new = simulate_tables()
    outputs = {}
    with contextlib.chdir(directory):
        library.to_csv("library.csv")
        new.to_csv("new.csv")
        for name, line in COMMAND_LINES.items():
            document = json.loads(run_command([*line.split(), "--json"]))
            outputs[f"{name} --json"] = list(document[0] if type(document) is list else document)
        for name in TABLE_COMMANDS:
            run_command([*COMMAND_LINES[name].split(), "-o", f"{name}.csv"])
            with open(f"{name}.csv", encoding="utf-8-sig") as file:
                outputs[f"{name} -o"] = next(csv.reader(file))
    return outputs


def list_library_outputs():
    """Return the columns of each table and the keys of each dictionary of a calibration."""
    library, new = simulate_tables()
    calibration = vicinal.calibrate(library, ["protein", "material"], "pls")
    validation = calibration.validate(new)
    outputs = {
        "predict": calibration.predict(new),
        "scores": calibration.scores(new).drop(columns=calibration.scores(new).filter(like="PC")),
        "suggest": calibration.suggest(new, 2),
        "suspects": calibration.suspects,
        "explain.neighbors": calibration.explain(new, "protein").neighbors,
        "validate.figures": validation.figures,
        "limits": calibration.limits,
        "record": calibration.record,
        "summary": calibration.summary(),
    }
    for name, target in calibration.targets.items():
        outputs[f"{name}.validation"] = target.validation
        outputs[f"{name}.figures"] = target.figures
        outputs[f"{name}.settings"] = target.settings
        outputs[f"{name}.tuning"] = target.tuning
        outputs[f"{name}.summary"] = calibration.summary()["targets"][name]
        outputs[f"validate.tables.{name}"] = validation.tables[name]
    return {name: [str(key) for key in output] for name, output in outputs.items()}


def _list_documented_attributes(class_):
    """Return the names in the Attributes section of a NumPy-style docstring."""
    section = re.search(r"Attributes\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(class_) or "", re.DOTALL)
    heading_pattern = r"^(\w+(?:, \w+)*)(?: :.*)?,?$"
    headings = re.findall(heading_pattern, section[1], re.MULTILINE) if section else []
    return [name for heading in headings for name in re.findall(r"\w+", heading)]


def _describe_class(class_, hidden_pattern):
    methods = {}
    attributes = _list_documented_attributes(class_)
    for base in reversed(class_.__mro__):
        if not base.__module__.startswith("vicinal"):
            continue
        for name, member in vars(base).items():
            # The reference omits members without a docstring.
            if re.search(hidden_pattern, name) or not _has_own_docstring(member):
                continue
            if inspect.isfunction(getattr(class_, name)) or inspect.ismethod(getattr(class_, name)):
                methods[name] = list_parameters(getattr(class_, name))
            else:
                attributes.append(name)
    description = {"methods": methods, "attributes": sorted(set(attributes))}
    # Users read the attributes and call the methods of a result type, but do not construct it.
    has_parameters = "Parameters\n" in (class_.__doc__ or "") or not (attributes or methods)
    is_result = dataclasses.is_dataclass(class_) and not has_parameters
    if not is_result and not issubclass(class_, Warning):
        description["parameters"] = list_parameters(class_)
    return description


def _has_own_docstring(member):
    return bool(member.__doc__) and member.__doc__ != type(member).__doc__


def _list_import_paths(checkout):
    pages = [checkout / "README.md", *(checkout / "docs").rglob("*.md")]
    manual = "\n".join(page.read_text() for page in pages if page.name != "architecture.md")
    paths = set(re.findall(r"(?<![\w./-])vicinal(?:\.\w+)+", manual))
    for module, names in re.findall(r"from (vicinal[\w.]*) import (\([^)]*\)|.*)", manual):
        paths |= {f"{module}.{name}" for name in re.findall(r"\w+", names.partition("#")[0])}
    for name in ["vicinal", *re.findall(r"^::: (\S+)", manual, re.MULTILINE)]:
        members = getattr(pkgutil.resolve_name(name), "__all__", ())
        paths |= {f"{name}.{member}" for member in members}
    return sorted(paths)


def record_release(checkout):
    filters = re.findall(r'- "!(.*)"', (checkout / "mkdocs.yml").read_text())
    names = {}
    for path in _list_import_paths(checkout):
        member = pkgutil.resolve_name(path)
        names[path] = {}
        if inspect.isfunction(member):
            names[path] = {"parameters": list_parameters(member)}
        elif inspect.isclass(member):
            names[path] = _describe_class(member, "|".join(filters))
    commands_page = (checkout / "docs" / "commands.md").read_text()
    commands = re.findall(r"^## vicinal (\w+)", commands_page, re.MULTILINE)
    documented = set(re.findall(r"`(?:[^`]* )?\[?(--?[a-z][a-z-]*)", commands_page))
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        outputs = list_command_outputs(directory) | list_library_outputs()
    options = {command: list_options(command) for command in commands}
    assert not (unlisted := documented.difference(["-m"], *options.values())), unlisted
    sections = {"names": names, "options": options, "outputs": outputs}
    # A line per entry keeps the file readable.
    blocks = [
        f'"{section}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for section, entries in sections.items()
    ]
    RECORD_PATH.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


if __name__ == "__main__":
    record_release(Path(sys.argv[1]))
