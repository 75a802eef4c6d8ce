"""`perfwalk live` and a pipe that grows, on a replayed stream and on real programs."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.binaries import LOADED_AT, build, function, map_with_build_id
from support.cli import PERFWALK, functions, need_perf, perfwalk, report, tool
from support.perf_data import BASIC, Event, PerfData
from support.screen import Screen, explorer
from support.users import program, running

MILLISECOND = 1_000_000
FINISHED_ROUND = 68


class Replay:
    """A stream of perf records that the test writes piece by piece, with a sample every 10 ms."""

    def __init__(self, folder):
        self.binary = build(folder / "spin", "-g")
        self.data = PerfData([Event(BASIC)])
        self.data.comm("spin")
        map_with_build_id(self.data, self.binary, self.binary, LOADED_AT, 1 << 20)
        self.reader, self.writer = os.pipe()
        self.samples = self.sent = 0

    def run(self, *pattern, seconds=1):
        """The functions take turns."""
        addresses = [LOADED_AT + function(self.binary, name).start for name in pattern]
        for step in range(seconds * 100):
            self.data.sample(addresses[step % len(pattern)], time=(1000 + 10 * self.samples) * MILLISECOND, period=10 * MILLISECOND)
            self.samples += 1
        for _ in range(2):
            self.data.add(FINISHED_ROUND, b"")
        stream = self.data.as_pipe()
        self.sent += os.write(self.writer, stream[self.sent:])

    def end(self):
        os.close(self.writer)


@pytest.fixture
def replay(tmp_path):
    stream = Replay(tmp_path)
    yield stream
    os.close(stream.reader)


def figures(screen):
    """Each function's Self column, from top to bottom."""
    found = (re.match(r"[\d.]+% ([\d.]+)% (?:[├└] )?(hot_loop|descend|main)\b", row) for row in screen.body)
    return {match[2]: float(match[1]) for match in found if match}


def test_a_window_s_figures_are_those_of_the_same_span_of_the_file(replay, tmp_path):
    with explorer("live", "--window", 2, "--no-inline", "-", stdin=replay.reader) as screen:
        replay.run("main", seconds=3)
        replay.run("hot_loop", "hot_loop", "hot_loop", "descend")
        replay.run("descend")
        screen.wait_for("LIVE, last 2 s").press("3").wait(lambda: figures(screen).get("descend") == 62.5)
        rows = functions("--no-inline", "--time", "3-5", replay.data.save(tmp_path / "whole.data"))
        assert figures(screen) == {name: 100 * row["self"] / (2000 * MILLISECOND) for name, row in rows.items()}
        screen.press("V").wait_for("from the start").wait(lambda: figures(screen).get("main") == 60)
        replay.end()
        screen.wait_for("ENDED")
        assert screen.send("q").finish() == 0


def test_it_follows_the_hot_path_until_the_user_moves_and_then_holds_still(replay):
    with explorer("live", "--window", 1, "--no-inline", "-", stdin=replay.reader) as screen:
        replay.run("main", "main", "descend")
        screen.wait(lambda: "main" in screen.cursor)
        replay.run("hot_loop", "hot_loop", "hot_loop", "descend")
        screen.wait(lambda: "hot_loop" in screen.cursor)
        screen.send("Down").wait(lambda: "descend" in screen.cursor)
        place = screen.find("descend")[0]
        replay.run("descend", "descend", "descend", "main")
        screen.wait(lambda: screen.cursor.startswith("75.0%"))
        assert "descend" in screen.cursor and screen.find("descend")[0] == place
        assert list(figures(screen))[-1] == "main"


def test_a_pause_draws_nothing_and_loses_nothing(replay):
    with explorer("live", "--window", "all", "--no-inline", "-", stdin=replay.reader) as screen:
        replay.run("main")
        screen.wait_for("spin.c").send(".").wait_for("PAUSED").send("3").wait_for("Called by").settle()
        replay.run("descend", seconds=3)
        time.sleep(1.3)
        assert not screen.has_output() and figures(screen) == {"main": 100}
        screen.press(".").wait(lambda: figures(screen) == {"main": 25, "descend": 75})


@pytest.mark.parametrize("command", [["live", "--window", "all"], []], ids=["live", "a pipe"])
def test_an_update_that_was_kept_waiting_is_shown_without_another_key(replay, command):
    with explorer(*command, "--no-inline", "-", stdin=replay.reader) as screen:
        replay.run("main")
        screen.wait_for("main").send("/").wait_for("Type part of a name")
        replay.run("descend", seconds=3)
        time.sleep(1.3)  # Updates come once a second. One that is later than this only makes the test easier to pass.
        screen.send("Esc").wait_for("descend")


def test_a_spike_is_found_in_the_timeline_and_compared_with_the_time_before(replay, tmp_path):
    with explorer("live", "--no-inline", "-", stdin=replay.reader, cwd=tmp_path) as screen:
        replay.run("main", seconds=3)
        replay.run("descend")
        replay.run("main", seconds=3)
        screen.wait_for("7.00 s").press("6").wait_for("From ")
        while "From 3.0 s" not in (status := screen.status):
            screen.send("Right").wait(lambda: screen.status != status)
        screen.press("b").wait_for("Change").settle()
        assert "descend" in screen.cursor and "new" in screen.cursor


def test_the_export_is_of_what_is_on_screen(replay, tmp_path):
    with explorer("live", "--window", 1, "--no-inline", "-", stdin=replay.reader, cwd=tmp_path) as screen:
        replay.run("main")
        replay.run("descend")
        screen.wait_for("last 1 s").wait(lambda: "descend" in screen.cursor)
        screen.press("o", "Enter", "\x15window.pb.gz\r").wait_for("window.pb.gz").wait((tmp_path / "window.pb.gz").exists)
    assert list(functions("--no-inline", tmp_path / "window.pb.gz")) == ["descend"]


def test_a_pipe_grows_on_screen_without_live(replay):
    with explorer("--no-inline", "-", stdin=replay.reader) as screen:
        replay.run("main")
        screen.wait_for("partial").wait_for("main")
        replay.run("descend", seconds=3)
        screen.wait(lambda: "descend" in screen.cursor)
        replay.end()
        screen.wait(lambda: "CPU 4.00 s" in screen.line(0) and "partial" not in screen.line(0))


def export_all(screen, path):
    screen.wait(lambda: "partial" not in screen.line(0) and "wall" in screen.line(0)).settle()
    screen.press("o", "Enter", f"\x15{path.name}\r").wait_for(f"Wrote {path.name}")
    return report("tree", path)


def test_a_pipe_that_was_shown_while_it_grew_ends_as_its_file(tmp_path):
    """Stacks that a short copy cuts off are joined, and waits worked out, in every snapshot."""
    whole = tmp_path / "whole.data"
    line = f"{' '.join(need_perf())} -q -N -e cpu-clock --call-graph dwarf,256 --switch-events -m 16 -o - -- "
    tool("sh", "-c", f"{line} sh -c '{program(tmp_path, 'server')} 0 0.5 >/dev/null' >{whole}")
    stream = whole.read_bytes()
    with explorer("--no-inline", "-e", "wall-time", "-", stdin=subprocess.PIPE, cwd=tmp_path) as screen:
        screen.process.stdin.write(stream[:len(stream) // 2])
        screen.process.stdin.flush()
        screen.wait_for("partial")
        screen.process.stdin.write(stream[len(stream) // 2:])
        screen.process.stdin.close()
        of_pipe = export_all(screen, tmp_path / "pipe.pb.gz")
    with explorer("--no-inline", "-e", "wall-time", whole, cwd=tmp_path) as screen:
        assert of_pipe == export_all(screen, tmp_path / "file.pb.gz")


def test_a_pipe_is_read_again_with_the_symbols_that_the_user_names(replay, tmp_path):
    (tmp_path / "moved").mkdir()
    with explorer("--no-inline", "-", stdin=replay.reader) as screen:
        replay.binary = replay.binary.rename(tmp_path / "moved" / "spin")
        replay.run("descend")
        screen.wait_for("partial").send("S").wait_for("Symbols in:").send(f"{tmp_path}/moved\r").wait_for("once the whole")
        assert "descend" not in screen.text
        replay.end()
        screen.wait_for("Looked for symbols again").wait_for("descend")


def test_ctrl_c_on_a_pipe_from_perf_opens_what_has_arrived(tmp_path):
    server = program(tmp_path, "server")
    line = f"trap : INT; {' '.join(need_perf())} -q -N -e cpu-clock -g -m 8 -o - -- sh -c '{server} >/dev/null' | {PERFWALK} -"
    with Screen(["sh", "-c", line]) as screen:
        screen.wait_for("heavy")
        os.killpg(screen.process.pid, signal.SIGINT)
        screen.wait(lambda: "CPU" in screen.line(0) and "partial" not in screen.line(0) and "heavy" in screen.text)
        assert screen.send("q").finish() == 0


@pytest.mark.parametrize("ending", ["q", "hang-up"])
def test_an_attached_program_is_shown_and_left_running(tmp_path, ending):
    need_perf()
    with running(program(tmp_path, "server"), 60) as server, explorer("live", "-p", server.pid) as screen:
        screen.wait_for("LIVE").wait_for("server.c:").wait_for("newborn").wait_for("heavy")
        screen.press("v").wait_for("wall time")
        if ending == "q":
            screen.send("q")
        else:
            screen.process.send_signal(signal.SIGHUP)
        assert screen.finish() == (0 if ending == "q" else -signal.SIGHUP)
        assert re.search(r"State:\s+[RS]", Path(f"/proc/{server.pid}/status").read_text())


def test_a_launched_command_s_profile_stays_open_and_its_output_is_shown_afterwards(tmp_path):
    need_perf()
    with explorer("live", "--", "sh", "-c", f"sleep 0.3; {program(tmp_path, 'server')} 0 0.5", env={"TMPDIR": str(tmp_path)}) as screen:
        screen.wait_for("ENDED").wait_for("heavy")
        assert b"ready" not in screen.output
        assert screen.send("q").finish() == 0 and "ready" in screen.text
    assert os.listdir(tmp_path) == ["server"]


def test_off_a_terminal_it_points_to_record():
    assert "perfwalk record" in perfwalk("live", "--", "true", status=2).stderr
