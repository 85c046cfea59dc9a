"""The command as a process: help, threads, signals, pipes and terminals."""

import io
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest
import typer

import vicinal
from vicinal.cli.app import app
from vicinal.io import ReadOptions

COMMANDS = typer.main.get_command(app).commands
COMMANDS_WITHOUT_SPECTRA = {"demo", "export", "serve"}
VICINAL = [sys.executable, "-m", "vicinal"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def get_flags(command_name):
    return {flag for parameter in COMMANDS[command_name].params for flag in parameter.opts}


def read_directory():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_help_does_not_import_the_numerical_stack():
    code = (
        "import sys; from vicinal.cli import main\n"
        f"for arguments in [[], *([name] for name in {list(COMMANDS)})]:\n"
        "    assert main([*arguments, '--help']) == 0\n"
        "assert main(['--version']) == 0\n"
        "assert not {'numpy', 'pandas', 'sklearn', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert f"vicinal {vicinal.__version__}" in process.stdout


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"serve"}))
def test_command_has_the_shared_options(name):
    expected = {"--json", "--jobs"}
    if name not in COMMANDS_WITHOUT_SPECTRA:
        expected |= {"--" + field.name.replace("_", "-") for field in fields(ReadOptions)}
    if get_flags(name) & {"--output", "--report"}:
        expected.add("--overwrite")
    assert expected <= get_flags(name)


def test_manual_lists_every_command_and_option():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    for name in COMMANDS:
        terms = [f"vicinal {name}", *(flag for flag in get_flags(name) if flag.startswith("--"))]
        assert [term for term in terms if term not in manual] == []


def test_usage_error_has_status_2(run_command):
    result = run_command("fit library.csv")
    assert (result.status, result.stdout) == (2, "")
    assert "--target" in result.stderr


@pytest.mark.parametrize(
    "command_line",
    [
        "fit library.csv -t protein --method local --preprocess snv --cv 2",
        "predict m.vicinal library.csv",
        "update m.vicinal new.csv -o n.vicinal",
        "select library.csv -t fat --intervals 4",
    ],
)
def test_one_job_starts_no_thread(run_command, monkeypatch, command_line):
    started_threads = []
    start_thread = threading.Thread.start

    def record_thread(thread):
        started_threads.append(thread.name)
        start_thread(thread)

    monkeypatch.setattr(threading.Thread, "start", record_thread)
    assert run_command(f"{command_line} --jobs 1").status == 0
    assert started_threads == []


def test_predict_does_not_import_plotting_libraries(run_command):
    code = (
        "import sys; from vicinal.cli import main\n"
        "assert main(['predict', 'm.vicinal', 'new.csv']) == 0\n"
        "assert not {'matplotlib', 'jinja2', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_id_outside_the_console_encoding_is_escaped(run_command, samples, monkeypatch):
    samples[100:].rename(index={"S0101": "麦"}).to_csv("new.csv")
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp437")
    monkeypatch.setattr(sys, "stdout", console)
    assert run_command("predict m.vicinal new.csv").status == 0
    assert run_command("inspect new.csv").status == 0
    assert console.buffer.getvalue().count(rb"\u9ea6") == 2


@posix_only
def test_closed_pipe_prints_no_error(run_command):
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run(
        [*VICINAL, "inspect", "new.csv"], stdout=write_end, stderr=subprocess.PIPE
    )
    os.close(write_end)
    assert process.stderr == b""


def restore_default_handlers():
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@posix_only
@pytest.mark.parametrize(
    ("signal_name", "command_line"),
    [
        ("SIGINT", "fit library.csv -t protein -t fat -o m.vicinal --overwrite"),
        ("SIGTERM", "predict m.vicinal -o p.xlsx " + "library.csv " * 2000),
        ("SIGHUP", "predict m.vicinal -o p.csv " + "library.csv " * 2000),
    ],
    ids=["SIGINT", "SIGTERM", "SIGHUP"],
)
def test_signal_stops_the_run_and_changes_no_file(run_command, signal_name, command_line):
    files_before = read_directory()
    with subprocess.Popen(
        [*VICINAL, *command_line.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=restore_default_handlers,
    ) as process:
        next(line for line in process.stderr if line.endswith("...\n"))
        process.send_signal(signal.Signals[signal_name])
        stderr = process.stderr.read()
    assert process.returncode == 130
    assert "Stopped." in stderr
    assert "Traceback" not in stderr
    assert read_directory() == files_before


def read_until_closed(descriptor):
    chunks = []
    with suppress(OSError):  # Linux raises EIO when the other end of a terminal is closed
        while chunk := os.read(descriptor, 1 << 16):
            chunks.append(chunk)
    os.close(descriptor)
    return b"".join(chunks).decode(errors="replace")


@posix_only
def test_progress_goes_to_the_terminal_and_results_to_stdout(run_command, tmp_path):
    controller, terminal = os.openpty()
    with (tmp_path / "stdout.txt").open("w+") as stdout:
        with subprocess.Popen(
            [*VICINAL, "predict", "m.vicinal", "new.csv"],
            stdout=stdout,
            stderr=terminal,
            env=os.environ | {"TERM": "xterm"},
        ):
            os.close(terminal)
            screen = read_until_closed(controller)
        stdout.seek(0)
        table = pd.read_csv(stdout, keep_default_na=False)
    pd.testing.assert_frame_equal(table, run_command("predict m.vicinal new.csv").table)
    assert "Predicting" in screen
    assert screen.rfind("\x1b[?25h") > screen.rfind("\x1b[?25l")  # the cursor is visible again
