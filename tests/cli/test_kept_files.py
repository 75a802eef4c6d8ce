"""No output replaces an input, a read-only file, or a file that it cannot have been meant for."""
import os
import shutil
import subprocess

import pytest

from support.cli import FIXTURES, PERFWALK, perfwalk, record, report

RECORDING = sorted((FIXTURES / "seeds/perf").iterdir())[0]


def export(folder, *arguments, status=0):
    (folder / "input").write_text("main;work 3\n")
    return perfwalk("export", "--to", "folded", *arguments, "input", cwd=folder, status=status).stderr


@pytest.mark.parametrize("option", ["--kallsyms", "--timings", "--debug-dir"])
def test_a_file_that_an_option_names_is_an_input(tmp_path, option):
    (tmp_path / "side.txt").write_text("side 1\n")
    assert "never changed" in export(tmp_path, option, "side.txt", "-o", "./side.txt", status=1)
    assert (tmp_path / "side.txt").read_text() == "side 1\n"


def test_the_files_of_a_threads_recording_are_inputs(tmp_path):
    folder = record(tmp_path / "dir.data", ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"], "--threads")
    before = {path: path.read_bytes() for path in folder.iterdir() if path.stat().st_size}
    assert len(before) > 1
    for path in before:
        assert "never changed" in perfwalk("export", "--to", "folded", "-o", path, folder, status=1).stderr
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("name, content, reason", [
    ("Cargo.toml", b'[package]\nname = "app"\n', "no profile"), ("main.c", b"int main;\n", "no profile"),
    ("app", b"\177ELF\2\1\1\0", "a program"), ("other.data", RECORDING.read_bytes(), "another kind (perf)")],
    ids=["manifest", "source", "program", "recording"])
def test_a_file_of_another_kind_is_not_replaced(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    assert reason in export(tmp_path, "-o", name, status=1)
    assert reason in perfwalk("cargo", "-o", name, "check", cwd=tmp_path, status=1).stderr
    assert (tmp_path / name).read_bytes() == content and sorted(os.listdir(tmp_path)) == sorted([name, "input"])


def test_a_file_of_unknown_content_is_kept_and_an_earlier_export_is_not(tmp_path):
    (tmp_path / "notes.txt").write_text("remember this")
    assert "notes.txt.old" in export(tmp_path, "-o", "notes.txt")
    assert export(tmp_path, "-o", "notes.txt") == ""
    assert {path.name: path.read_text() for path in tmp_path.glob("notes*")} == {
        "notes.txt": "main;work 3\n", "notes.txt.old": "remember this"}


def test_a_read_only_file_is_not_replaced(tmp_path):
    (tmp_path / "out").write_text("earlier 1\n")
    (tmp_path / "out").chmod(0o444)
    assert "read-only" in export(tmp_path, "-o", "out", status=1)
    assert (tmp_path / "out").read_text() == "earlier 1\n"


def test_owner_mode_and_links_are_kept(tmp_path):
    out = tmp_path / "out"
    (tmp_path / "link").symlink_to("out")
    export(tmp_path, "-o", "link")
    out.chmod(0o666)
    if os.getuid() == 0:
        shutil.chown(out, 1234, 5678)
    before = out.stat()
    export(tmp_path, "-o", "link")
    after = out.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert (tmp_path / "link").is_symlink() and report("info", out)["format"] == "folded"


@pytest.mark.parametrize("name", ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2", "link"])
def test_a_descriptor_is_written_to_and_its_file_stays(tmp_path, name):
    (tmp_path / "link").symlink_to("/dev/stderr")
    with open(tmp_path / "app.log", "wb", buffering=0) as log:
        log.write(b"earlier\n")
        subprocess.run([PERFWALK, "export", "--to", "folded", "-o", name, "-"], input=b"a 1\n", stderr=log, cwd=tmp_path,
                       check=True)
        log.write(b"later\n")
    assert (tmp_path / "app.log").read_text() == "earlier\na 1\nlater\n"
