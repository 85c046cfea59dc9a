"""The code in the README, the manual and the docstrings runs as it is written."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import vicinal
from vicinal.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(vicinal.__path__, "vicinal.")]
DOCTESTS = [
    test
    for name in ["vicinal", *MODULES]
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]


def extract_python_blocks(page):
    """Each block is padded with empty lines, so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(1)) + block[1]
        for block in re.finditer(r"^```python\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    ]


@pytest.fixture(autouse=True)
def use_temporary_directory_and_agg_backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text(encoding="utf-8")],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_python_blocks_of_page_run(page):
    blocks = extract_python_blocks(page)
    namespace = {"__name__": "__main__"}
    assert len(blocks) == page.read_text(encoding="utf-8").count("```python")
    for block in blocks:
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_docstring_example_passes(test):
    report = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert not result.failed, "".join(report)


def test_tutorial_commands_succeed(capsys):
    lines = re.findall(r"^\$ vicinal (.*)$", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.M)
    assert lines[0] == "demo"
    for line in lines:
        assert main(line.split()) == 0, capsys.readouterr().err
