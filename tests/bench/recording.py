"""What recording and the live view cost, beside perf record and perf top."""
import os
import re
import signal
import statistics
import subprocess
import threading
import time
from pathlib import Path

from bench import inputs
from bench.measure import check, key_to_paint, milliseconds, peak_of
from support.cli import PERFWALK, need_perf, stacks
from support.screen import FRAME_END, Screen, explorer
from support.users import program, running


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def recorders(directory: Path) -> dict[str, list[str]]:
    output = ["-o", str(directory / "scratch.data")]
    return {"perfwalk": [str(PERFWALK), "record", *output],
            "perf": [*need_perf(), "-N", "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf,16384", "-z", *output]}


def attached_cost(command: list[str], pid: int, seconds: float) -> tuple[float, float]:
    """The recorder's CPU time until it samples, and its share of the target's from then on."""
    with subprocess.Popen([*command, "-p", str(pid)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(0.5)
        before, target = cpu_seconds(process.pid), cpu_seconds(pid)
        time.sleep(seconds)
        share = (cpu_seconds(process.pid) - before) / (cpu_seconds(pid) - target)
        process.send_signal(signal.SIGTERM)
    return before - 0.5 * share, share


def switching_time(directory: Path, prefix: list[str]) -> float:
    output = subprocess.run([*prefix, directory / "switching"], capture_output=True, text=True, check=True).stdout
    return float(output.split()[0])


def recorder(directory: Path) -> None:
    commands = recorders(directory)
    server = program(directory, "server")
    with running(server) as process:
        (start, share), (perf_start, perf_share) = (attached_cost(command, process.pid, 5) for command in commands.values())
    check("record: CPU time to start", 1000 * start, 20, "ms", f"perf {1000 * perf_start:.0f} ms")
    check("record: CPU time, of the sampled", 100 * share, 2, "%", f"perf {100 * perf_share:.1f}%")

    with running(server, 1000) as process:
        threads = set(os.listdir(f"/proc/{process.pid}/task"))
        with subprocess.Popen([*commands["perfwalk"], "-p", str(process.pid), "--duration", "1"], stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE) as attaching:
            check("record: attaching to 1,000 threads", milliseconds(lambda: attaching.stderr and attaching.stderr.readline()), 1000, "ms")
            attaching.communicate()
        threads &= set(os.listdir(f"/proc/{process.pid}/task"))
    rows = stacks("--by", "thread", "--event", "wall-time", "--threshold", 0, directory / "scratch.data")
    check("record: threads missed", len(threads - {tid for path in rows for tid in re.findall(r"\((\d+)\)", " ".join(path[:2]))}), 0, "")

    program(directory, "switching")
    prefixes: list[list[str]] = [[], [*commands["perfwalk"], "--"], [*commands["perfwalk"], "--no-waits", "--"],
                [*commands["perf"], "-e", "cs/period=1/", "--switch-events", "--"]]
    rounds = [[switching_time(directory, prefix) for prefix in prefixes] for _ in range(11)]
    ours, sampling, perf = (statistics.median(100 * (times[way] / times[0] - 1) for times in rounds) for way in (1, 2, 3))
    check("record: slowing of 1,000 switches a second", ours, 2, "%", f"with --no-waits {sampling:.1f}%, perf {perf:.1f}%")
    for path in directory.glob("scratch.data*"):
        path.unlink()


def watch(screen: Screen, seconds: float) -> tuple[float, float, float]:
    """Percent of a core, bytes a second and repaints a second."""
    before, since, end = cpu_seconds(screen.process.pid), len(screen.output), time.monotonic() + seconds
    while time.monotonic() < end:
        if not screen.has_output():
            time.sleep(0.02)
    drawn = screen.output[since:]
    return 100 * (cpu_seconds(screen.process.pid) - before) / seconds, len(drawn) / seconds, drawn.count(FRAME_END) / seconds


def replay_day() -> None:
    reader, writer = os.pipe()
    peaks = []

    def feed(pid: int) -> None:
        with open(writer, "wb") as stream:
            for second, piece in enumerate(inputs.replayed_day(24 * 60)):
                stream.write(piece)
                if second % (6 * 3600) == 0:
                    peaks.append(peak_of(pid))

    with explorer("live", "-", stdin=reader) as screen:
        feeder = threading.Thread(target=feed, args=[screen.process.pid])
        feeder.start()
        while feeder.is_alive():
            watch(screen, 0.5)
        screen.wait_for("ENDED")
        check("live: peak memory over a replayed day", peak_of(screen.process.pid), 200, "MB",
              "every six hours: " + " ".join(f"{peak:.0f}" for peak in peaks[1:]))
    os.close(reader)


def live(directory: Path) -> None:
    inputs.recording(directory, "cpp-dwarf")
    with running("sh", "-c", f"echo; exec {directory}/words 300") as process:
        with Screen(["perf", "top", "-g", "-e", "cpu-clock", "-F", 999, "-p", process.pid]) as screen:
            perf_first = milliseconds(lambda: screen.wait(lambda: re.search(r"\d%", screen.text)))
            perf_cpu, perf_bytes, _ = watch(screen, 10)
        with explorer("live", "-p", process.pid) as screen:
            check("live: first rows", milliseconds(lambda: screen.wait_for("main")), 500, "ms", f"perf top {perf_first:.0f} ms")
            watch(screen, 3)
            cpu, drawn, repaints = watch(screen, 20)
            check("live: CPU, of one core", cpu, 5, "%", f"perf top {perf_cpu:.1f}%")
            check("live: bytes a second", drawn, 2000, "B", f"perf top {perf_bytes:.0f} B")
            check("live: repaints a second", repaints, 1.05, "")
            times = []
            for key in "jjlkhg" * 50:
                times.append(key_to_paint(screen, key))
                watch(screen, 0.02)
            check("live: key to paint, 99th percentile", sorted(times)[len(times) * 99 // 100], 16, "ms")
            watch(screen.press("."), 1.5)
            check("live: bytes a second while paused", watch(screen, 3)[1], 0, "B")
    replay_day()
