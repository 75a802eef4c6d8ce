"""Keeps every test away from the user's caches and from the network, and keeps CI from going quiet."""
import os
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.cli import CORPUS, need_perf  # noqa: E402
from support.preconditions import repeats  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    for variable, folder in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")):
        os.environ.setdefault(variable, str(Path.home() / folder))
    for variable in ("DEBUGINFOD_URLS", "DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "_NT_SYMBOL_PATH",
                     "NO_COLOR", "COLUMNS", "LINES"):
        os.environ.pop(variable, None)
    os.environ.update(HOME=str(tmp_path_factory.mktemp("home")), LC_ALL="C.UTF-8")


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """Other tests must not find the copies that are kept in ~/.debug."""
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def own_home_with_perf(own_home):
    need_perf()


@pytest.fixture(scope="session", autouse=True)
def usual_signals():
    """A background job or nohup hands these down as ignored, and so would the tests to the programs that they signal."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


# The only skips that CI accepts, each with why it may happen there.
ALLOWED_SKIPS = {
    "sanitizers need unlimited address space": "the release build runs it",
    "a sanitizer needs more address space than the cap leaves": "the release build runs it",
    "only the release build is shipped": "the release build runs it",
    **({} if CORPUS.is_dir() else {"the corpus is absent": "other people's files are not ours to ship"}),
}


def refuse_unlisted_skip(report):
    reason = report.longrepr[2] if report.skipped and isinstance(report.longrepr, tuple) else None
    if reason and os.environ.get("PERFWALK_STRICT_SKIPS") and not any(allowed in reason for allowed in ALLOWED_SKIPS):
        report.outcome, report.longrepr = "failed", f"{reason}\nInstall what it needs, or list it in tests/conftest.py."


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    refuse_unlisted_skip(report)
    # A report's attributes travel with it from xdist's workers.
    report.repeats = repeats.copy()
    repeats.clear()


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_unlisted_skip((yield).get_result())


def pytest_terminal_summary(terminalreporter):
    reports = [report for group in terminalreporter.stats.values() for report in group]
    repeated = [(report.nodeid, reason) for report in reports for reason in getattr(report, "repeats", [])]
    terminalreporter.write_line(f"Recordings made again because a precondition failed: {len(repeated)}")
    for test, reason in repeated:
        terminalreporter.write_line(f"  {test}: {reason}")
