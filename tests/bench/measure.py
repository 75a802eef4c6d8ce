"""Times commands and keys, and holds each figure against its target."""
import json
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from support.cli import PERFWALK
from support.screen import FRAME_END, Screen

# The known misses, each with the figure above which it has regressed. docs/performance.md gives their reasons.
CEILINGS = {
    "cpp-fp: time, of samply's": 0.21,
    "cpp-dwarf: time, of samply's": 0.47,
    "rust-dwarf: time, of samply's": 0.59,
    "rustc-dwarf: time, of samply's": 0.62,
    "collapsed, a million stacks: time, of md5sum's": 2.6,
    "10M samples: pprof export, of the time to load": 2.1,
    "fan-out: key to paint, slowest of all views": 320,
    "record: slowing of 1,000 switches a second": 13.5,
}
known_misses: list[str] = []
failures: list[str] = []


def check(what: str, value: float, limit: float, unit: str, detail: str = "", at_least: bool = False) -> None:
    met = value >= limit if at_least else value <= limit
    print(f"{what:58}{value:8.2f} {unit:3}{'>=' if at_least else '<='} {limit:<5g}{'ok' if met else 'MISSED':7}{detail}",
          flush=True)
    if met:
        return
    if what not in CEILINGS:
        failures.append(f"Missed: {what}")
    elif value <= CEILINGS[what]:
        known_misses.append(f"Missed, as the manual says, and within its ceiling of {CEILINGS[what]:g}: {what}")
    else:
        failures.append(f"Regressed past its ceiling of {CEILINGS[what]:g}: {what}")


def verdict() -> int:
    """Prints every miss, and returns the exit status."""
    print("\n".join(known_misses + failures) or "Every target was met.")
    return 1 if failures else 0


def medians(directory: Path, *commands: list[object]) -> list[float]:
    """The commands take turns, so that a slow spell of the machine falls on all of them."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(3):
        subprocess.run(["hyperfine", "-N", "--style", "none", "--warmup", "1", "--runs", "3", "--export-json",
                        directory / "times.json", *(shlex.join(map(str, command)) for command in commands)],
                       check=True, stderr=subprocess.DEVNULL)
        for found, result in zip(times, json.loads((directory / "times.json").read_text())["results"]):
            found += result["times"]
    return [statistics.median(found) for found in times]


def peak_megabytes(path: Path) -> float:
    result = subprocess.run(["/usr/bin/time", "-f", "%M", PERFWALK, "top", path], check=True, capture_output=True)
    return int(result.stderr.split()[-1]) * 1024 / 1e6


def milliseconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return 1000 * (time.monotonic() - start)


def key_to_paint(screen: Screen, key: str) -> float:
    since = len(screen.output)
    return milliseconds(lambda: screen.send(key).wait(lambda: screen.output.find(FRAME_END, since) >= 0))


def peak_of(pid: int) -> float:
    """In megabytes."""
    return int(next(line for line in open(f"/proc/{pid}/status") if line.startswith("VmHWM")).split()[1]) * 1024 / 1e6
