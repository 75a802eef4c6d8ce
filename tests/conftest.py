"""Keeps every test away from the user's caches and from the network, and keeps CI from going quiet."""
import functools
import os
import re
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.cli import CORPUS  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    for variable, folder in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")):
        os.environ.setdefault(variable, str(Path.home() / folder))
    for variable in ("DEBUGINFOD_URLS", "DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "_NT_SYMBOL_PATH",
                     "NO_COLOR", "COLUMNS", "LINES"):
        os.environ.pop(variable, None)
    os.environ.update(HOME=str(tmp_path_factory.mktemp("home")), LC_ALL="C.UTF-8")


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
    refuse_unlisted_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_unlisted_skip((yield).get_result())


# What a real program does while it is recorded is partly chance, and a shared host can stall it. If only such tests
# fail, the exit status asks the Makefile to run those again, on new recordings. A fault fails every try.
only_chance = []


@functools.cache
def records_programs(module):
    return re.search(r'\brecord\(|\bplant\(|"record"|"live"|perfwalk\("cargo"', module.read_text())


def pytest_itemcollected(item):
    if records_programs(item.path):
        item.add_marker("sampled")


def pytest_runtest_logreport(report):
    if report.failed:
        only_chance.append("sampled" in report.keywords and "Sanitizer" not in report.longreprtext)


def pytest_sessionfinish(session):
    if only_chance and all(only_chance):
        session.exitstatus = os.EX_TEMPFAIL
