"""wall-time, against a program that times itself and against recordings whose every switch is laid out by hand."""
import os
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest
from support.binaries import LOADED_AT, build, function, map_with_build_id
from support.cli import FIXTURES, corpus, functions, perfwalk, record, report, stacks, tool
from support.etl import APP, PID as APP_PID, THREAD_START, TID, machine, save
from support.perf_data import BASIC, CALLCHAIN, IN_USER, PID, RAW, Event, PerfData
from support.preconditions import record_with_stall
from support.screen import explorer
from support.users import need_namespaces, program, running, share, user, wait_until

WALL = ("--event", "wall-time")
MILLISECOND = 1_000_000
SOURCE = (FIXTURES / "programs/waiting.c").read_text().splitlines()
THE_WAIT = f"waiting.c:{next(number for number, line in enumerate(SOURCE, 1) if 'THE WAIT' in line)}"


def truth_in(output):
    return {name: int(spent) for name, spent in re.findall(r"^(compute|take_lock|nap) (\d+)$", output, re.M)}


def check_life(path, output, *options, unknown=0):
    """The subject's time is no less than what it measured itself, and no more than what its parent did."""
    selected = report("top", *WALL, "--comm", "^subject$", *options, path)["selected"]
    assert 0.99 * sum(truth_in(output).values()) - unknown <= selected <= 1.01 * int(re.search(r"^life (\d+)$", output, re.M)[1])


def without_stack(path, *kinds):
    """The subject's time of these kinds that is no function's."""
    found = stacks(*WALL, "--comm", "^subject$", "--threshold", 0, path)
    return sum(spent for names, spent in found.items() if "[no stack recorded]" in names and names[-1] in kinds)


def check_shares(path, output, stalled, points, unplaced=0):
    """Each function has the time that it measured, to so many points of the whole. `unplaced` may be missing from any."""
    check_life(path, output, unknown=stalled)
    rows, truth = functions(*WALL, "--comm", "^subject$", "-n", 0, path), truth_in(output)
    margin = sum(truth.values()) * points / 100 + stalled
    assert len(truth) == 3
    for name, spent in truth.items():
        assert spent - unplaced - margin <= rows[name]["total"] <= spent + margin, name
    assert rows["take_lock"]["total"] > 0.8 * truth["take_lock"] - stalled


def record_waiting(someone, *arguments, flags=(), before=()):
    """Returns what the program printed, and for how long the host stalled it."""
    waiting = program(someone.folder, "waiting", *flags)
    return record_with_stall(lambda: someone.perfwalk("record", "--", waiting, *arguments, before=before).stdout)


def sleeping_threads(pid):
    states = (re.search(r"\((.*)\) (.)", path.read_text()) for path in Path(f"/proc/{pid}/task").glob("*/stat"))
    return [state[1] for state in states if state[2] == "S"]


def wait_of(path, thread, name):
    return next(row for row in report("waits", path)["waits"] if (row["thread"], row["function"]) == (thread, name) and
                row["kind"] != "cpu-queue")


@pytest.fixture(scope="module")
def waited():
    """It goes ahead of other work. Otherwise its costliest wait on a busy machine is truly the one for a CPU."""
    with user("root") as root:
        record_waiting(root, 8, 60000, before=("nice", "-n", "-20"))
        yield root.folder / "perf.data"


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("kind", ["root", "plain"])
def test_each_function_has_its_share_and_the_mutex_s_holder_is_named(kind, flags):
    with user(kind) as someone:
        output, stalled = record_waiting(someone, 10, 80000, flags=[flags])
        path = someone.folder / "perf.data"
        # Without privilege a switch has no stack. What a thread runs, or is queued for, between its last sample and a wait
        # then has none either. That is at most a period of running in each round, and any length of queueing.
        unplaced = 0 if someone.is_root else without_stack(path, "[running]", "[wait: queued for a CPU]")
        check_shares(path, output, stalled, 1, unplaced)
        assert functions(*WALL, "-n", 0, path)["compute"]["total"] > 0.1 * truth_in(output)["compute"]
        lock = wait_of(path, "subject", "take_lock")
        assert (lock["kind"], lock["woken_by"][0]["thread"]) == ("lock", "holder")
        assert wait_of(path, "subject", "nap")["kind"] == "sleep" and wait_of(path, "holder", "hold_lock")["kind"] == "io"
        assert report("top", path)["event"].startswith("cpu-clock")


def test_short_waits_have_their_shares_as_root():
    with user("root") as root:
        check_shares(root.folder / "perf.data", *record_waiting(root, 300, 2000), 2)


def test_a_storm_of_switches_thins_the_stacks_and_keeps_the_time():
    with user("root") as root:
        waiting, path, start = program(root.folder, "waiting"), root.folder / "perf.data", time.monotonic()
        # Its 24,000 switches fit in the kernel's buffer, so none is lost however long the recorder is kept from its CPU.
        output = root.perfwalk("record", "--", waiting, 2000, 20).stdout
        seconds = time.monotonic() - start
        check_life(path, output)
        assert report("info", path)["notes"] == []
        # The budget is 10,000 stacks a second and 2,500 at the start. Each CPU's buffer holds 256 more.
        events = tool("perf", "script", "-i", path, "-G", "-F", "event").split()
        assert 0 < events.count("perfwalk:switch:") + events.count("perfwalk:wake:") <= 2500 + 10000 * seconds + 256 * os.cpu_count()


@pytest.mark.parametrize("kind", ["root", "plain"])
def test_a_thread_that_was_blocked_all_along_is_included(kind):
    with user(kind) as someone:
        command = ["sh", "-c", f"echo ready; exec {program(someone.folder, 'waiting')} 1000 50000"]
        with running(*someone.prefix, *command) as process:
            wait_until(lambda: sleeping_threads(process.pid).count("idle") == 3)
            _, stalled = record_with_stall(lambda: someone.perfwalk("record", "-p", process.pid, "--duration", "0.4"))
        path = someone.folder / "perf.data"
        elapsed = report("info", path)["elapsed"]
        assert report("top", *WALL, "--comm", "^idle$", path)["selected"] / 3 == pytest.approx(elapsed, abs=0.1 * elapsed + stalled)


def test_the_report_follows_the_chain_and_blames_no_thread_for_a_timer(waited):
    text = " ".join(perfwalk("waits", waited).stdout.split())
    assert re.search("take_lock .*? holder in hold_lock.*? meanwhile holder waited .*? woken by feeder in feed", text)
    # When the process ends, the idle threads wake to die, and their wait for a CPU is not an idle one.
    assert text.index("Idle:") < re.search(r"(condition|lock/cond) idle \(3\) stay_idle", text).start()
    assert {ender["thread"] for ender in wait_of(waited, "subject", "nap")["woken_by"]} == {"[interrupt]"}


def test_the_scheduler_s_frames_fold_away_and_a_snapshot_keeps_the_waits(waited, tmp_path):
    assert share(functions(*WALL, "-n", 0, waited), "__schedule", "total") < 0.01  # Only where it was running.
    perfwalk("export", "-o", tmp_path / "snapshot.pb.gz", waited)
    assert wait_of(tmp_path / "snapshot.pb.gz", "subject", "take_lock")["woken_by"][0]["function"] == "hold_lock"
    assert report("top", *WALL, tmp_path / "snapshot.pb.gz")["total"] == pytest.approx(report("top", *WALL, waited)["total"])
    assert "take_lock" in perfwalk("export", "--to", "folded", *WALL, waited).stdout
    assert report("diff", *WALL, waited, tmp_path / "snapshot.pb.gz")["event"] == "wall-time"


def test_the_explorer_opens_on_the_wait_and_one_key_makes_each_hop(waited):
    with explorer(waited) as screen:
        screen.wait_for("waiting.c:").settle()
        assert re.search(r"wall time .* CPU .* of ", screen.line(0)) and THE_WAIT in screen.text
        assert "[wait: " in screen.cursor
        # Their waits would make up over half of all. On a busy machine they queue for a CPU, which is not idle.
        assert sum(float(part) for part in re.findall(r"^ *([\d.]+)%.* (?:stay_idle|pthread_join)", screen.text, re.M)) < 20
        screen.press("/take_lock\r", "W").wait_for("Meanwhile")
        assert "holder" in screen.cursor and "hold_lock" in screen.cursor
        screen.press("W")
        assert "feeder" in screen.cursor and "sleep" in screen.cursor
        screen.press("1", "6").wait_for("waiting")
        assert re.search("running .* queued .* waiting", screen.status)
        screen.press("1", "v").wait(lambda: "wall time" not in screen.line(0))
        assert "compute" in screen.text


def test_waits_and_work_are_one_list_and_the_next_finding_changes_the_event(waited):
    found = report("hot", waited)
    kinds = [one["kind"] for one in found["findings"]]
    assert found["event"].startswith("cpu-clock") and kinds[0] == "wait" and "line" in kinds
    assert "wait" not in [one["kind"] for one in report("hot", "--event", "cpu-clock", waited)["findings"]]
    with explorer(waited) as screen:
        screen.wait_for("waiting.c:").settle()
        for number, one in enumerate(found["findings"], 1):
            screen.wait_for_frame(f"{number} of {len(kinds)}: ").settle()
            if one["line"]:
                assert ("wall time" in screen.line(0)) == (one["event"] == "wall-time") and "◀ hot" in screen.cursor
                assert f"waiting.c:{one['line']} " in "".join(screen.lines[-5:])
            screen.press("]")
        screen.wait_for_frame(f"1 of {len(kinds)}: ").wait_for("wall time")


def test_kernel_time_that_a_plain_user_cannot_sample_leads():
    with user("plain") as plain:
        spent = plain.perfwalk("record", "--", program(plain.folder, "in_kernel")).stdout
        if "user CPU" not in spent:  # This machine lets anyone sample the kernel, so the line is found.
            assert "read(" in spent.split("Findings\n")[1].splitlines()[0]
            return
        first = report("hot", plain.folder / "perf.data")["findings"][0]
        assert first["kind"] == "blind" and "in the kernel" in first["text"] and first["total"] > 200 * MILLISECOND
        with explorer(plain.folder / "perf.data") as screen:
            assert "in the kernel, and was not sampled" in screen.wait_for("1 of ").settle().text and "◀ hot" not in screen.text


@pytest.mark.parametrize("options", ["-e cs/period=1/ --switch-events", "-e sched:sched_switch --switch-events"])
def test_perf_s_own_switch_recordings(options, tmp_path):
    need_namespaces()
    output = tmp_path / "printed"
    command = ["unshare", "--mount", "sh", "-c",
               f"mount -t tracefs none /sys/kernel/tracing; perf record -q -N -e cpu-clock/freq=999/ {options} --call-graph dwarf "
               f"-m 8M -o {tmp_path}/perf.data -- {program(tmp_path, 'waiting')} 8 60000 >{output}"]
    _, stalled = record_with_stall(lambda: tool(*command))
    check_shares(tmp_path / "perf.data", output.read_text(), stalled, 1)


def time_without_switches(path):
    """By perf's own account: the subject's time between two switches out, where the switch in is not in the file."""
    script = subprocess.run(["perf", "script", "-i", path, "--ns", "-F", "time,trace"], capture_output=True, text=True)
    if "incompatible file format" in script.stderr:
        pytest.skip("perf cannot read its own tracepoints here")
    switches = re.findall(r"([\d.]+):.* prev_comm=(.*) prev_pid=(\d+) .* next_pid=(\d+)", script.stdout)
    subject = next(leaves for _, name, leaves, _ in switches if name == "subject")
    own = [(float(when), leaves == subject) for when, _, leaves, enters in switches if subject in (leaves, enters)]
    return 1e9 * sum(then - when for (when, left), (then, leaves) in zip(own, own[1:]) if left == leaves)


def test_perf_sched_record(tmp_path):
    """The kernel withholds some tasks' switches from perf, and with them the start of the next task's turn."""
    need_namespaces()
    tool("unshare", "--mount", "sh", "-c", "mount -t tracefs none /sys/kernel/tracing; "
         f"perf sched record -q -N -o perf.data -- sh -c 'echo $$; exec {program(tmp_path, 'waiting')} 4 60000' >printed",
         cwd=tmp_path)
    output = (tmp_path / "printed").read_text()
    check_life(tmp_path / "perf.data", output, "--pid", output.split()[0], unknown=time_without_switches(tmp_path / "perf.data"))
    (tmp_path / "perf.data").unlink()


def test_a_recording_without_waits_says_that_the_time_went_elsewhere(tmp_path):
    path = record(tmp_path / "perf.data", [program(tmp_path, "waiting"), 4, 150000], "-g")
    assert any("perfwalk record" in note for note in report("info", path)["notes"])


class SwitchData(PerfData):
    def attr(self, event):
        whole = bytearray(super().attr(event))
        whole[43] |= 4  # context_switch
        return bytes(whole)

    def switch(self, milliseconds, out):
        self.add_with_trailer(14, b"", PID, PID, milliseconds * MILLISECOND, out << 13)


def test_switches_that_were_lost_or_never_closed_invent_no_time(tmp_path):
    data = SwitchData([Event(BASIC)])
    data.comm("app")
    for milliseconds, out in (100, False), (110, True), (150, False), (160, True):
        data.switch(milliseconds, out)
    data.add_with_trailer(2, data.words(1, 5), PID, PID, 170 * MILLISECOND)
    data.switch(200, True)
    data.sample(0x1000, time=105 * MILLISECOND, period=MILLISECOND)
    path = data.save(tmp_path / "perf.data")
    weights = stacks(*WALL, path).values()
    assert min(weights) > 0 and 60 * MILLISECOND <= sum(weights) <= 100 * MILLISECOND
    assert any("switch" in note for note in report("info", path)["notes"])


def test_a_program_that_hardly_ran_says_so(tmp_path):
    data = SwitchData([Event(BASIC)])
    data.comm("app")
    for milliseconds, out in (100, False), (110, True), (1100, False), (1110, True):
        data.switch(milliseconds, out)
    data.sample(0x1000, time=105 * MILLISECOND, period=MILLISECOND)
    with explorer(data.save(tmp_path / "perf.data")) as screen:
        assert "It hardly ran" in screen.settle().lines[-3] and "perfwalk waits" in screen.status
        screen.press("v").wait_for_frame("wall time")


class OffCpuData(PerfData):
    def features(self):
        def text(name):
            return self.pack("I", 16) + name.encode().ljust(16, b"\0")
        described = [self.attr(event) + self.pack("I", 1) + text(name) + self.words(index + 1)
                     for index, (event, name) in enumerate(zip(self.events, ("cpu-clock", "offcpu-time")))]
        return {**super().features(), 12: self.pack("II", 2, self.attr_size) + b"".join(described)}


@pytest.mark.parametrize("in_raw_data", [False, True], ids=["before 6.16", "since"])
def test_perf_record_off_cpu(in_raw_data, tmp_path):
    binary = build(tmp_path / "spin", "-g")
    running_at, waiting_at = (LOADED_AT + function(binary, name).start + 4 for name in ("hot_loop", "descend"))
    data = OffCpuData([Event(), Event(BASIC | (RAW if in_raw_data else CALLCHAIN), config=10, period=1)])
    data.comm("spin")
    map_with_build_id(data, binary, binary, LOADED_AT, 1 << 20)
    for step in range(200):
        data.sample(running_at, [IN_USER, running_at], time=(5000 + step) * MILLISECOND, period=MILLISECOND)
    at_the_end = 2**64 - 2**32
    if in_raw_data:
        raw = struct.pack("<IIQ4Q4x", PID, PID, 700 * MILLISECOND, 2, IN_USER, waiting_at, 0)
        data.add(9, data.words(2, 0, 0, at_the_end, 0) + data.pack("I", len(raw)) + raw, 2)
    else:
        data.sample(waiting_at, [IN_USER, waiting_at], time=at_the_end, period=700 * MILLISECOND, event=1)
    path = data.save(tmp_path / "perf.data")
    assert report("info", path)["elapsed"] < 2000 * MILLISECOND
    totals = {name: row["total"] for name, row in functions(*WALL, "--no-inline", path).items()}
    assert (totals["hot_loop"], totals["descend"]) == (200 * MILLISECOND, 700 * MILLISECOND)


def test_windows_switches_give_waits_and_their_wakers(tmp_path):
    trace, other, tick = machine(), TID + 1, 10_000  # A millisecond.
    trace.thread(APP_PID, other, "helper")

    def switch(milliseconds, old, new, address, **options):
        trace.switch(milliseconds * tick, old, new, **options)
        trace.stack(milliseconds * tick, APP_PID, new, [APP + address, THREAD_START])

    switch(10, 0, TID, 0x10)
    switch(20, TID, other, 0x20, reason=29)  # A mutex.
    trace.ready(50 * tick, TID)
    trace.stack(50 * tick, APP_PID, other, [APP + 0x30, THREAD_START])
    switch(55, other, TID, 0x40, reason=4)  # A sleep.
    trace.ready(70 * tick, other, from_dpc=True)
    switch(70, TID, other, 0x50)
    rows = {(row["thread"], row["kind"]): row for row in report("waits", save(tmp_path, trace))["waits"]}
    assert [rows[key]["total"] / MILLISECOND for key in (("worker", "lock"), ("worker", "cpu-queue"), ("helper", "sleep"))] == [30, 5, 15]
    assert [ender["thread"] for ender in rows["worker", "lock"]["woken_by"]] == ["helper"]
    assert [ender["thread"] for ender in rows["helper", "sleep"]["woken_by"]] == ["[interrupt]"]


@pytest.mark.parametrize("name", ["etl/win11-cswitch.etl", "etl/win7-cswitch.zip",
                                  "perf-data/simpleperf-perf_with_trace_offcpu_v2.data"])
def test_no_thread_of_a_real_recording_outlives_it(name):
    nodes = report("tree", *WALL, "--by", "thread", "--threshold", 0, corpus(name))["nodes"]
    lives = [node["total"] for node in nodes if re.search(r"\(\d+\)$", node["name"]) and node["depth"] <= 1]
    assert lives and max(lives) <= report("info", corpus(name))["elapsed"]


def test_cpu_time_stands_beside_wall_time(waited):
    """Each figure is what the report of that event alone gives, as a share of the wall time."""
    wall, cpu, whole = functions(*WALL, waited), functions(waited), report("top", *WALL, waited)["total"]
    lines = [line.split() for line in perfwalk("top", *WALL, "-n", 0, waited).stdout.splitlines()]
    assert lines[2][:4] == ["Wall", "CPU", "Self", "Function"]
    shares = [f"{100 * rows['compute']['total'] / whole:.1f}%" for rows in (wall, cpu)]
    assert next(words[:2] for words in lines if words[3:4] == ["compute"]) == shares
    assert "total_second" not in wall["compute"]
    with explorer(*WALL, waited) as screen:
        for key in "123":
            assert any(row.startswith("Wall CPU") for row in screen.press(key).body), key
