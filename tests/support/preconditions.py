"""Makes a recording again when the machine, and not perfwalk, left it unfit for its test. No test is ever run again."""
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pytest

Recording = TypeVar("Recording")
MOST_RECORDINGS = 5
MOST_STALLED_RECORDINGS = 3
BRIEF_STALL_MILLISECONDS = 30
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


def record_with_stall(make: Callable[[], Recording]) -> tuple[Recording, float]:
    """For a test that compares times. The precondition is that the host took the CPUs for no more than a moment.

    A busy host does so for minutes on end, so the last recording is taken as it is. The nanoseconds that the host took from
    it are returned too: no time can be wrong by more on that account, so the test allows for them.
    """
    stalls: list[float] = []

    def watched() -> Recording:
        before = stolen_milliseconds()
        recording = make()
        stalls.append(stolen_milliseconds() - before)
        return recording

    def flaw(_: Recording) -> str | None:
        is_taken = stalls[-1] <= BRIEF_STALL_MILLISECONDS or len(stalls) == MOST_STALLED_RECORDINGS
        return None if is_taken else f"the host took the CPUs away for {stalls[-1]:.0f} ms"

    return record_until_fit(watched, flaw), stalls[-1] * 1e6


def record_unstalled(make: Callable[[], Recording]) -> Recording:
    """The same, for a test whose bounds are wide enough for a stall."""
    return record_with_stall(make)[0]
