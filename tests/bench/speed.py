"""Prints perfwalk's speed and memory beside its peers', and whether each target is met.

usage: speed.py DIRECTORY [peers|text|scaling|growth|explorer|recorder|live]...
"""
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench import inputs
from bench.measure import check, key_to_paint, medians, milliseconds, peak_megabytes, peak_of, verdict
from bench.recording import live, recorder
from support.cli import PERFWALK, is_installed
from support.screen import FRAME_END, Screen, explorer

PERF_PATIENCE = 60
PERF_TAKES_TURNS = 5  # Seconds. Above them, twelve more runs would take minutes.
OF_SAMPLY = {"cpp-fp": 0.1, "cpp-dwarf": 0.3, "rust-dwarf": 0.3, "rustc-dwarf": 0.35}


def perf_report(path: Path) -> list[object]:
    return ["perf", "report", "--stdio", "--inline", "--no-children", "-i", path]


def perf_seconds(path: Path) -> float:
    start = time.monotonic()
    subprocess.run(["timeout", str(PERF_PATIENCE), *map(str, perf_report(path))],
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def compressed(directory: Path, name: str) -> None:
    path = inputs.recording(directory, name)
    ours, zstd = medians(directory, [PERFWALK, "top", path], ["zstd", "-qt", inputs.zstd_stream(path)])
    if name == "cpp-dwarf-z":
        check(f"{name}: time, of zstd -t's", ours / zstd, 1.25, "x", f"{ours:.3f} s, {zstd:.3f} s")
    else:
        print(f"{name}: {ours:.3f} s, and zstd -t {zstd:.3f} s")
    check(f"{name}: peak memory", peak_megabytes(path), 100, "MB")


def peers(directory: Path) -> None:
    if not is_installed("samply"):
        print("samply is not installed, so it is left out; conda-forge has it.")
    for name, target in OF_SAMPLY.items():
        path = inputs.recording(directory, name)
        commands: dict[str, list[object]] = {"perfwalk": [PERFWALK, "top", path]}
        if is_installed("samply"):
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
            check(f"{name}: time, of samply's", ours / times["samply"], target, "x", f"{ours:.3f} s, {times['samply']:.3f} s")
        check(f"{name}: times faster than perf", perf / ours, 5 if name == "cpp-fp" else 15, "x",
              f"{ours:.3f} s, {perf:.1f} s{' (stopped)' if perf >= PERF_PATIENCE else ''}", at_least=True)
        check(f"{name}: peak memory", peak_megabytes(path), 100, "MB")
    compressed(directory, "cpp-dwarf-z")
    compressed(directory, "cpp-own")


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


def best_time(command: list[object], directory: Path) -> tuple[float, int]:
    """The best of three times, and the bytes of the output."""
    def once() -> float:
        with open(directory / "output", "w") as output:
            return milliseconds(lambda: subprocess.run(list(map(str, command)), stdout=output, stderr=subprocess.DEVNULL, timeout=300))
    return min(once() for _ in range(3)) / 1000, (directory / "output").stat().st_size


COMMANDS = ["info", "hot", "hot --callers", "top", "tree", "tree --json", "tree --callers", "tree --libraries fold",
            "tree --focus f1", "symbols", "types", "annotate f1", "diff SAME", "export --to folded", "export --to svg",
            "export --to speedscope", "export --to pprof"]
KEYS = ["j", "G", "k", "g", "H", "]", "E", "G", "C", "2", "l", "G", "3", "j", "G", "4", "j", "5", "6", "7", "1", "c", "l", "1",
        "x", "Esc", "r", "Z", "H", "m", "Z", "R", "R", "R", "w", "j", "w"]


def growth(directory: Path) -> None:
    """Each shape at two sizes. A command may take as much longer as its input or its output is larger."""
    shapes: list[tuple[str, Callable[[Path, int], Path], int]] = [
        ("depth", inputs.deep_stack, 9998), ("depth of a trace", inputs.deep_trace, 9999),
        ("recursion in a trace", inputs.recursive_trace, 9999), ("fan-out", inputs.wide_tree, 100000),
        ("name length", inputs.long_names, 1000)]
    for shape, make, size in shapes:
        small, large = make(directory, size), make(directory, 10 * size)
        ratios = {}
        for command in COMMANDS:
            (short, little), (long, much) = (
                best_time([PERFWALK, *(path if word == "SAME" else word for word in command.split()), path], directory)
                for path in (small, large))
            ratios[command] = long / short / max(1, much / max(little, 1) / 10)
        worst = max(ratios, key=lambda command: ratios[command])
        check(f"{shape}: time for ten times as much, worst command", ratios[worst], 20, "x", worst)
        with explorer(large) as screen:
            screen.wait_for("named").settle()
            times = []
            for key in KEYS:
                since = len(screen.output)
                times.append((key_to_paint(screen, key), key))
                screen.settle(since)
            check(f"{shape}: key to paint, slowest of all views", max(times)[0], 100, "ms",
                  " ".join(f"{key} {spent:.0f}" for spent, key in sorted(times, reverse=True)[:4]))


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
        partial = milliseconds(lambda: screen.wait_for("partial").wait_for("function_"))
        check("10M samples: a partial tree", partial, 1000, "ms")
        loading = partial + milliseconds(lambda: screen.wait(lambda: "partial" not in screen.text and "named" in screen.text).settle())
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
        check("10M samples: peak memory", peak_of(screen.process.pid), 1000, "MB")
    loaded, exported = (best_time([PERFWALK, *command, path], directory)[0] for command in (["top"], ["export", "--to", "pprof"]))
    check("10M samples: pprof export, of the time to load", (exported - loaded) / loaded, 1, "x", f"{exported - loaded:.1f} s, {loaded:.1f} s")


def main(directory: Path, parts: list[str]) -> int:
    os.environ.update(DEBUGINFOD_URLS="", LC_ALL="C.UTF-8")
    directory.mkdir(parents=True, exist_ok=True)
    known = {"peers": peers, "text": text, "scaling": scaling, "growth": growth, "explorer": explore,
             "recorder": recorder, "live": live}
    for part in parts or known:
        known[part](directory)
    return verdict()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
