"""The suite's own guards: what counts as installed, as a crash, as a reason to record again, and as a regression."""
import os
import re
import subprocess
import sys

import pytest
from bench import measure
from support import cli
from support.cli import ROOT, is_installed, perfwalk
from support.screen import Screen


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("status", [0, 1, 127], ids=["it runs", "as rustup's shim", "as pyenv's shim"])
def test_a_tool_is_present_only_if_it_runs(tmp_path, monkeypatch, status):
    script(tmp_path / "dpkg-shlibdeps", f"exit {status}")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    check = subprocess.run([ROOT / ".make/packages", "check", "deb"], capture_output=True)
    assert is_installed("dpkg-shlibdeps") == (check.returncode == 0) == (status == 0)


def test_a_crash_fails_a_test_that_allows_any_status(tmp_path, monkeypatch):
    monkeypatch.setattr(cli, "PERFWALK", script(tmp_path / "crash", "ulimit -c 0; kill -SEGV $$"))
    with pytest.raises(AssertionError, match="died of signal 11"):
        perfwalk(status=None)


@pytest.mark.parametrize("line", ["kill -SEGV $$", "sh -c 'kill -SEGV $$'; exit"], ids=["itself", "behind a shell"])
def test_a_crash_fails_a_screen_test_that_ignores_the_status(line):
    with pytest.raises(AssertionError, match="died of signal 11"), Screen(["sh", "-c", f"ulimit -c 0; {line}"]) as screen:
        screen.finish()


def test_only_recordings_are_repeated_and_the_summary_counts_them(tmp_path):
    (tmp_path / "test_inner.py").write_text("""
from support.preconditions import record_until_fit

def test_stalled_twice():
    assert record_until_fit(iter([2, 1, 0]).__next__, lambda stall: f"stalled for {stall} s" if stall else None) == 0

def test_never_fit():
    record_until_fit(lambda: 0, lambda _: "too few samples")

def test_crashed_once():
    divisors = iter([0, 1])
    record_until_fit(lambda: 1 / next(divisors), lambda _: None)
""")
    result = subprocess.run([sys.executable, "-m", "pytest", "-q", "-n", "1", "-p", "conftest"], cwd=tmp_path, text=True,
                            capture_output=True, env={**os.environ, "PYTHONPATH": str(ROOT / "tests")})
    assert result.returncode == 1 and "2 failed, 1 passed" in result.stdout
    assert "precondition failed: 2\n  test_inner.py::test_stalled_twice: stalled for 2 s\n" in result.stdout


@pytest.mark.parametrize("what, value, status, words", [
    ("known", 1, 0, "Every target was met"), ("known", 3, 0, "within its ceiling of 3: known"),
    ("known", 3.1, 1, "Regressed past its ceiling of 3: known"), ("known", float("nan"), 1, "Regressed"),
    ("other", 1.1, 1, "Missed: other")])
def test_the_benchmark_forgives_a_known_miss_only_up_to_its_ceiling(monkeypatch, capsys, what, value, status, words):
    for name, fresh in ("CEILINGS", {"known": 3}), ("known_misses", []), ("failures", []):
        monkeypatch.setattr(measure, name, fresh)
    measure.check(what, value, 1, "x")
    assert measure.verdict() == status and words in capsys.readouterr().out


def test_the_manual_states_the_benchmark_s_ceilings():
    table = (ROOT / "docs/performance.md").read_text().split("## Known misses")[1].split("\n## ")[0]
    column = " ".join(row.split("|")[2] for row in table.splitlines() if row.startswith("|"))
    assert [float(figure) for figure in re.findall(r"[\d.]+", column)] == list(measure.CEILINGS.values())
