"""Makes a recording again when the machine, and not perfwalk, left it unfit for its test. No test is ever run again."""
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pytest

Recording = TypeVar("Recording")
MOST_RECORDINGS = 5
# Why each recording was made again. conftest.py takes them for the run's summary.
repeats: list[str] = []


def record_until_fit(make: Callable[[], Recording], flaw: Callable[[Recording], str | None]) -> Recording:
    """Returns the first result of `make` in which `flaw` finds nothing. The test then asserts on it, once.

    `flaw` returns the precondition that failed, as in "the host stalled the program for 40 ms", or None. It judges by a
    witness other than perfwalk: the program's own clock, /proc, or perf. It never looks at what the test asserts on.
    Whatever `make` raises, as for a crash or an unexpected status, fails the test at once.
    """
    found: list[str] = []
    for _ in range(MOST_RECORDINGS):
        recording = make()
        reason = flaw(recording)
        if not reason:
            repeats.extend(found)
            return recording
        found.append(reason)
    pytest.fail(f"none of {MOST_RECORDINGS} recordings met the precondition: {'; '.join(found)}")


def stolen_milliseconds() -> float:
    """How long the host has kept this virtual machine's CPUs from running, in all."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1000 / os.sysconf("SC_CLK_TCK")


def record_unstalled(make: Callable[[], Recording], milliseconds: float = 30) -> Recording:
    """For a test that compares times. The precondition is that the host took no more than `milliseconds` meanwhile."""
    def watched() -> tuple[Recording, float]:
        before = stolen_milliseconds()
        return make(), stolen_milliseconds() - before

    def stall(result: tuple[Recording, float]) -> str | None:
        return f"the host took the CPUs away for {result[1]:.0f} ms" if result[1] > milliseconds else None

    return record_until_fit(watched, stall)[0]
