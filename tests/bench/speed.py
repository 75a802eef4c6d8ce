"""Prints perfwalk's speed and memory beside its peers', and whether each target is met.

usage: speed.py DIRECTORY [peers|text|scaling|explorer]...
"""
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench import inputs
from support.cli import PERFWALK
from support.screen import FRAME_END, Screen, explorer

PERF_PATIENCE = 60
PERF_TAKES_TURNS = 5  # Seconds. Above them, twelve more runs would take minutes.
KNOWN_MISS = "collapsed, a million stacks: time, of md5sum's"
missed: list[str] = []


def check(what: str, value: float, limit: float, unit: str, detail: str = "", at_least: bool = False) -> None:
    met = value >= limit if at_least else value <= limit
    print(f"{what:52}{value:8.2f} {unit:3}{'>=' if at_least else '<='} {limit:<5g}{'ok' if met else 'MISSED':7}{detail}",
          flush=True)
    if not met:
        missed.append(what)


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


def perf_report(path: Path) -> list[object]:
    return ["perf", "report", "--stdio", "--inline", "--no-children", "-i", path]


def perf_seconds(path: Path) -> float:
    start = time.monotonic()
    subprocess.run(["timeout", str(PERF_PATIENCE), *map(str, perf_report(path))],
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def peers(directory: Path) -> None:
    if not shutil.which("samply"):
        print("samply is not installed, so it is left out; conda-forge has it.")
    for name in inputs.RECORDINGS:
        path = inputs.recording(directory, name)
        commands: dict[str, list[object]] = {"perfwalk": [PERFWALK, "top", path]}
        if shutil.which("samply"):
            commands["samply"] = ["samply", "import", "-s", "-o", directory / "samply.json.gz", path]
        # perf's first run may find its own libraries cold, so it counts only when it had to be stopped.
        perf = perf_seconds(path)
        if perf < PERF_TAKES_TURNS:
            commands["perf"] = perf_report(path)
        elif perf < PERF_PATIENCE:
            perf = perf_seconds(path)
        times = dict(zip(commands, medians(directory, *commands.values())))
        ours, perf = times["perfwalk"], times.get("perf", perf)
        if "samply" in times:
            check(f"{name}: time, of samply's", ours / times["samply"], 0.5 if name == "cpp-fp" else 1, "x",
                  f"{ours:.3f} s, {times['samply']:.3f} s")
        check(f"{name}: times faster than perf", perf / ours, 5 if name == "cpp-fp" else 15, "x",
              f"{ours:.3f} s, {perf:.1f} s{' (stopped)' if perf >= PERF_PATIENCE else ''}", at_least=True)
        check(f"{name}: peak memory", peak_megabytes(path), 150, "MB")


def text(directory: Path) -> None:
    for name, make in (("collapsed", inputs.collapsed_text), ("collapsed, a million stacks", inputs.distinct_text),
                       ("perf script", inputs.script_text)):
        path = make(directory)
        ours, md5 = medians(directory, [PERFWALK, "top", path], ["md5sum", path])
        check(f"{name}: time, of md5sum's", ours / md5, 1.5, "x",
              f"{ours:.3f} s, {md5:.3f} s, {path.stat().st_size / 1e6:.0f} MB")


def scaling(directory: Path) -> None:
    families: list[tuple[str, Callable[[Path, int], Path], int]] = [
        ("perf.data", inputs.perf_samples, 20000), ("collapsed", inputs.folded_lines, 20000),
        ("ETL", inputs.etl_samples, 10000), ("pass log", inputs.pass_log, 200),
        ("trace events", inputs.trace_events, 4000), ("pprof", inputs.pprof_samples, 20000)]
    for name, make, size in families:
        small, large = make(directory, size), make(directory, 10 * size)
        short, long = medians(directory, [PERFWALK, "top", small], [PERFWALK, "top", large])
        check(f"{name}: time for ten times the input", long / short, 12, "x", f"{short:.3f} s, {long:.3f} s")
        check(f"{name}: memory for ten times the input", peak_megabytes(large) / peak_megabytes(small), 10, "x")


def milliseconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return 1000 * (time.monotonic() - start)


def key_to_paint(screen: Screen, key: str) -> float:
    since = len(screen.output)
    return milliseconds(lambda: screen.send(key).wait(lambda: screen.output.find(FRAME_END, since) >= 0))


def measure_moves(screen: Screen, name: str, keys: list[str]) -> None:
    times = sorted(key_to_paint(screen, key) for key in keys * (400 // len(keys)))
    check(f"10M samples: key to paint, 99th percentile, {name}", times[len(times) * 99 // 100], 16, "ms",
          f"slowest {times[-1]:.1f} ms")


def measure_job(screen: Screen, name: str, before: list[str], key: str, after: list[str]) -> None:
    times = []
    for _ in range(3):
        screen.press(*before)
        times.append(milliseconds(lambda: screen.press(key)))
        screen.press(*after)
    check(f"10M samples: {name}", statistics.median(times), 300, "ms")


def explore(directory: Path) -> None:
    path = inputs.perf_samples(directory, 1_000_000, 10)
    start = time.monotonic()
    with explorer(path) as screen:
        screen.wait(lambda: FRAME_END in screen.output)
        check("10M samples: first screen", 1000 * (time.monotonic() - start), 100, "ms")
        check("10M samples: q while loading", milliseconds(lambda: screen.send("q").finish()), 100, "ms")
    with explorer(path) as screen:
        loading = milliseconds(lambda: screen.wait_for("named").settle())
        print(f"10M samples: loaded in {loading / 1000:.1f} s")
        screen.press("1", "g", "H")
        moves = ["j", "j", "l", "j", "PgDn", "l", "G", "k", "h", "g", "H", "]", "PgUp"]
        measure_moves(screen, "hot path", moves)
        screen.press("g", "E")
        measure_moves(screen, "all open", moves)
        screen.press("g", "C", "H")
        measure_job(screen, "a transform", ["g", "H"], "m", ["Z"])
        measure_job(screen, "collapsing recursion", [], "r", ["Z"])
        measure_job(screen, "a search", ["/"], "type1.*_2", ["Enter", "Esc"])
        measure_job(screen, "a filter", ["6", "j"], "Space", ["C", "1"])
        peak = next(line for line in open(f"/proc/{screen.process.pid}/status") if line.startswith("VmHWM"))
        check("10M samples: peak memory", int(peak.split()[1]) * 1024 / 1e6, 1000, "MB")


def main(directory: Path, parts: list[str]) -> int:
    os.environ.update(DEBUGINFOD_URLS="", LC_ALL="C.UTF-8")
    directory.mkdir(parents=True, exist_ok=True)
    known = {"peers": peers, "text": text, "scaling": scaling, "explorer": explore}
    for part in parts or known:
        known[part](directory)
    for what in missed:
        print(f"Missed{', as the manual says' * (what == KNOWN_MISS)}: {what}")
    if not missed:
        print("Every target was met.")
    return any(what != KNOWN_MISS for what in missed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
