"""Output protection and atomic writes."""

import errno
from pathlib import Path

import pytest

from vicinal.exceptions import OutputError
from vicinal.io import OutputKind, atomic_write, check_output, outputs
from vicinal.io.outputs import make_signature_kind, remove_temporary_files

REPORT_KIND = make_signature_kind("a report", b"<report>")


def write_report(path, on_write=lambda: None, **options):
    with atomic_write(path, kind=REPORT_KIND, **options) as temporary_path:
        temporary_path.write_text("<report> new")
        on_write()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.mark.parametrize("content", ["", "<report> old"])
def test_empty_or_recognized_file_is_replaced(content, path):
    path.write_text(content)
    write_report(path)
    assert path.read_text() == "<report> new"
    assert list(path.parent.iterdir()) == [path]


def test_unrecognized_file_is_replaced_only_with_overwrite(path):
    path.write_text("id,protein")
    with pytest.raises(OutputError, match=r"not recognised as a report.*--overwrite"):
        write_report(path)
    assert path.read_text() == "id,protein"
    write_report(path, overwrite=True)
    assert path.read_text() == "<report> new"


def test_recognizer_error_counts_as_unrecognized(path):
    path.write_text("text")
    with pytest.raises(OutputError, match="not recognised"):
        check_output(path, kind=OutputKind("a number", lambda path: int(path.read_text()) > 0))


def test_file_created_during_write_is_kept_with_the_result(path):
    with pytest.raises(OutputError, match="result was saved as"):
        write_report(path, lambda: path.write_text("id,protein"))
    assert path.read_text() == "id,protein"
    (recovery_path,) = path.parent.glob("report-*.html")
    assert recovery_path.read_text() == "<report> new"


@pytest.mark.parametrize("link_type", ["same", "symbolic", "hard"])
def test_input_is_never_replaced(link_type, tmp_path):
    source = tmp_path / "scans" / "a.csv"
    source.parent.mkdir()
    source.write_text("<report>")
    output = source if link_type == "same" else tmp_path / "link"
    if link_type == "symbolic":
        output.symlink_to(source)
    elif link_type == "hard":
        output.hardlink_to(source)
    for inputs in ([None, source], [source.parent]):
        with pytest.raises(OutputError, match="also an input"):
            check_output(output, inputs, kind=REPORT_KIND, overwrite=True)


def test_missing_directory_and_directory_path_raise(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        check_output(tmp_path / "absent" / "a.csv")
    with pytest.raises(IsADirectoryError, match="is a directory"):
        check_output(tmp_path)


def raise_sharing_violation(*args, **kwargs):
    raise PermissionError(errno.EACCES, "Permission denied")


def test_locked_file_raises_before_any_work(path, monkeypatch):
    path.write_text("<report>")
    monkeypatch.setattr(Path, "open", raise_sharing_violation)
    with pytest.raises(PermissionError, match="open in another program"):
        check_output(path)


def test_unwritable_directory_raises_before_any_work(path, monkeypatch):
    monkeypatch.setattr(Path, "touch", raise_sharing_violation)
    with pytest.raises(PermissionError, match=r"report\.html: permission denied"):
        check_output(path)


@pytest.mark.parametrize("failure_count", [2, 100])
def test_rename_is_retried_and_result_is_never_lost(failure_count, path, monkeypatch):
    replacements = iter([raise_sharing_violation] * failure_count + [Path.replace])
    monkeypatch.setattr(Path, "replace", lambda *paths: next(replacements)(*paths))
    monkeypatch.setattr(outputs.time, "sleep", lambda seconds: None)
    if failure_count == 2:
        write_report(path)
        assert path.exists()
    else:
        with pytest.raises(OutputError, match=r"open in another program.*saved as"):
            write_report(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["<report> new"]


def test_remove_temporary_files_cleans_unfinished_write(path):
    def abort():
        assert list(path.parent.iterdir())
        remove_temporary_files()
        assert not list(path.parent.iterdir())
        raise SystemExit

    with pytest.raises(SystemExit):
        write_report(path, abort)


def test_new_file_has_default_permissions(path):
    write_report(path)
    plain_path = path.with_name("plain")
    plain_path.touch()
    assert path.stat().st_mode == plain_path.stat().st_mode
