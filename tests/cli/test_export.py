import json
from pathlib import Path

import pytest

import vicinal


def test_compact_export_works_with_the_other_commands(run_command, assert_refused):
    summary = run_command("export m.vicinal -o c.vicinal --json").json
    assert (summary["kind"], summary["size_bytes"]) == ("compact", Path("c.vicinal").stat().st_size)
    assert vicinal.load("c.vicinal").is_compact
    stdout = run_command("inspect c.vicinal").stdout
    assert "full calibration" in stdout
    assert "S00" not in stdout
    for command in ("predict", "validate"):
        result = run_command(f"{command} c.vicinal new.csv --report r.html")
        assert result.status == 0, result.stderr
        assert "S0001" not in Path("r.html").read_text()
    assert "compact" in assert_refused("update c.vicinal new.csv -o n.vicinal")


def test_export_prints_both_errors(run_command, calibration):
    stdout = run_command("export m.vicinal -o c.vicinal").stdout
    for exported in (calibration, vicinal.load("c.vicinal")):
        assert f"{exported.target().figures['rmsep']:#.3g}" in stdout


def test_linear_model_is_exported_as_an_equation(run_command):
    run_command("fit library.csv -t fat --method pls --preprocess none")
    assert "equation" in run_command("export fat.vicinal -o fat.json").stdout
    assert "fat" in json.dumps(json.loads(Path("fat.json").read_text()))


@pytest.mark.parametrize(
    ("output", "expected_text"),
    [
        ("m.vicinal", "also an input"),
        ("full.vicinal", "--overwrite"),
        ("library.csv", "--overwrite"),
        ("m.pmml", ".onnx"),
        ("m.json", "linear"),
    ],
)
def test_invalid_export_is_rejected(assert_refused, calibration, output, expected_text):
    calibration.save("full.vicinal")
    assert expected_text in assert_refused(f"export m.vicinal -o {output}")
