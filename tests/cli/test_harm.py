"""A recorded program runs as it would alone, and its recording holds what it should and no more."""
import contextlib
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from support.cli import PERFWALK, functions, need, perfwalk, report, stacks, tool
from support.perf_data import BASIC, Event, PerfData
from support.screen import Screen, explorer
from support.users import need_namespaces, need_root, program, running, share, user

recorders = pytest.mark.parametrize("recorder", [[], ["--perf"]], ids=["own", "perf"])
SECRET = b"made-up-secret"

pytestmark = pytest.mark.usefixtures("own_home_with_perf")


@pytest.fixture(scope="module")
def saving(tmp_path_factory):
    return program(tmp_path_factory.mktemp("saving"), "saving")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return program(tmp_path_factory.mktemp("server"), "server")


def runs(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return not re.search(r"State:\s+[ZX]", Path(f"/proc/{pid}/status").read_text())
    return False


@contextlib.contextmanager
def recording(folder, *arguments):
    """`record` in a process group of its own, once its command has printed a first line, which is given too."""
    with subprocess.Popen([PERFWALK, "record", *map(str, arguments)], cwd=folder, text=True, start_new_session=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def signals_and_end(output):
    return re.findall(r"got \w+|saved", output)


# Ending

@recorders
def test_after_ctrl_c_a_command_takes_its_time_and_gives_its_status(recorder, saving, tmp_path):
    with Screen([PERFWALK, "record", "--json", *recorder, "--", saving, 1500, 7], cwd=tmp_path) as screen:
        screen.wait_for("ready").send("Ctrl-C")
        assert screen.finish() == 7
        assert signals_and_end(screen.output.decode()) == ["got INT", "saved"]
        assert b"Ctrl-C again sends it SIGTERM" in screen.output
    assert report("info", tmp_path / "perf.data")["events"][0]["samples"] > 0


def test_only_further_ctrl_cs_hurry_it(saving, tmp_path):
    with Screen([PERFWALK, "record", "--json", "--", saving, 600_000], cwd=tmp_path, size=(200, 24)) as screen:
        screen.wait_for("ready").send("Ctrl-C").wait_for("Ctrl-C again sends it SIGTERM")
        assert "got TRM" not in screen.text
        screen.send("Ctrl-C").wait_for("got TRM").wait_for("Ctrl-C kills it").send("Ctrl-C")
        assert screen.finish() == 128 + signal.SIGKILL and b"saved" not in screen.output
    assert (tmp_path / "perf.data").exists()


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to us", "to the group"])
@pytest.mark.parametrize("number, seen", [(signal.SIGINT, "got INT"), (signal.SIGTERM, "got TRM")], ids=["INT", "TERM"])
def test_a_signal_reaches_the_command_once(send, number, seen, saving, tmp_path):
    with recording(tmp_path, "--", saving, 300, 5) as (process, _):
        send(process.pid, number)
        assert signals_and_end(process.communicate()[0]) == [seen, "saved"] and process.returncode == 5


def test_a_supervisor_s_signals_reach_the_server_and_not_its_workers(tmp_path):
    script = """for name in USR1 HUP; do trap "echo $name" $name; done; trap 'echo TERM; touch done; ends=1' TERM
                (until [ -e done ]; do sleep 0.05; done; sleep 0.2; echo worker finished) & echo ready
                until [ "$ends" ] && wait; do sleep 0.02; done"""
    with recording(tmp_path, "--", "sh", "-c", script) as (process, _):
        for number in (signal.SIGUSR1, signal.SIGHUP, signal.SIGTERM):
            process.send_signal(number)
            assert process.stdout.readline() == number.name[3:] + "\n"
        assert process.communicate()[0] == "worker finished\n" and process.returncode == 0


def test_we_die_of_the_signal_that_ended_the_command_and_leave_none_of_a_shell_s_children(saving, tmp_path):
    with recording(tmp_path, "--", "sh", "-c", f"{saving} 100; true") as (process, _):
        process.terminate()
        assert signals_and_end(process.communicate()[0]) == ["got TRM", "saved"] and process.returncode == -signal.SIGTERM


def test_a_file_that_the_command_writes_to_holds_no_report(server, tmp_path):
    with open(tmp_path / "out", "w") as out:
        said = subprocess.run([PERFWALK, "record", "--", server, "0", "0.1"], stdout=out, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "ready\n" and "server.c:" in said.stderr


@pytest.mark.slow
def test_a_duration_asks_and_waits_and_kills_only_what_ignores_it(saving, tmp_path):
    with recording(tmp_path, "--duration", 1, "--", "sh", "-c", "trap '' TERM; echo $$; exec sleep 600") as (deaf, pid):
        said = perfwalk("record", "-o", "other.data", "--duration", 1, "--", saving, 5500, 3, cwd=tmp_path)
        assert signals_and_end(said.stdout) == ["got TRM", "saved"]
        assert deaf.wait(60) == 0 and not runs(int(pid))


def test_neither_sigquit_nor_our_own_death_ends_the_command(saving, tmp_path):
    with recording(tmp_path, "--", saving, 0) as (process, ready):
        os.killpg(process.pid, signal.SIGQUIT)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        os.kill(int(ready.split()[1]), signal.SIGINT)
        assert signals_and_end(process.stdout.read()) == ["got INT", "saved"]


@recorders
def test_the_command_has_the_signals_limits_and_environment_that_it_has_alone(recorder, tmp_path):
    show = ["sh", "-c", "grep -E '^Sig(Ign|Blk)' /proc/self/status; ulimit -n; nice; ls /proc/self/fd; env | sort"]
    def seen(*before):
        return tool("env", "--ignore-signal=INT,XFSZ", "prlimit", "--nofile=500:", *before, *show, cwd=tmp_path)
    assert seen(PERFWALK, "record", *recorder, "--").startswith(seen())


@recorders
@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -USR1 $$", 128 + signal.SIGUSR1), ("true", 0)])
def test_the_exit_status_is_the_command_s(recorder, script, status, tmp_path):
    assert perfwalk("record", *recorder, "--", "sh", "-c", script, status=None, cwd=tmp_path).returncode == status


@recorders
def test_children_that_outlive_the_command_are_named_and_left(recorder, tmp_path):
    script = "setsid -f sh -c 'echo $$ >pid; exec sleep 600' >/dev/null 2>&1; until grep -qs sleep /proc/$(cat pid)/comm; do :; done"
    said = perfwalk("record", *recorder, "--", "sh", "-c", f"exec 2>/dev/null; {script}", cwd=tmp_path).stderr
    pid = int((tmp_path / "pid").read_text())
    try:
        assert runs(pid) and said.count(f"sleep ({pid})") == 1
        assert recorder or f"sleep ({pid})" in report("info", tmp_path / "perf.data")["notes"][0]
    finally:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("way", ["q", "Ctrl-C", "hang-up"])
def test_live_ends_all_of_its_command_and_lets_it_save(way, saving, tmp_path):
    script = f"({saving} 700 >orphan &); {saving} 700 >child & {saving} 0"
    with explorer("live", "--", "sh", "-c", script, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}) as screen:
        screen.wait_for("LIVE")
        outputs = [tmp_path / "orphan", tmp_path / "child"]
        while not all(path.exists() and "ready" in path.read_text() for path in outputs):
            time.sleep(0.01)
        if way == "hang-up":
            screen.process.send_signal(signal.SIGHUP)
        else:
            screen.send(way)
        assert screen.finish() == {"q": 0, "Ctrl-C": -signal.SIGINT, "hang-up": -signal.SIGHUP}[way]
        assert screen.modes() == screen.first_modes
    assert [signals_and_end(path.read_text()) for path in outputs] == [["got TRM", "saved"]] * 2


# A full disk

@recorders
def test_a_disk_that_fills_stops_the_recording_and_leaves_the_command_room(recorder, tmp_path):
    need_namespaces()
    noisy = program(tmp_path, "noisy_stack")
    (tmp_path / "disk").mkdir()
    script = f"mount -t tmpfs -o size=6m none disk; cd disk; {PERFWALK} record {' '.join(recorder)} -- {noisy} 1.2; " \
             "echo status $?; cp * .."
    result = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert "the disk is nearly full" in result.stderr and result.stdout.endswith("status 1\n")
    assert (tmp_path / "finished").stat().st_size == 50000
    assert share(functions(tmp_path / "perf.data"), "main", "total") > 0.5


def test_a_write_that_fails_leaves_a_file_that_perf_reads_too(tmp_path):
    noisy = program(tmp_path, "noisy_stack")
    result = subprocess.run(["prlimit", "--fsize=500000", PERFWALK, "record", "--", noisy, "0.5"], cwd=tmp_path,
                            capture_output=True, text=True)
    assert result.returncode == 1 and (tmp_path / "finished").exists()
    info = report("info", tmp_path / "perf.data")
    assert any("The recording stopped" in note for note in info["notes"])
    events = tool("perf", "script", "-i", tmp_path / "perf.data", "-G", "-F", "event")
    assert info["events"][0]["samples"] == events.count("cpu-clock") > 0


# What the file holds

def unpacked(path):
    need("zstd")
    data = path.read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end, packed = at + size, b""
    while at < end:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        packed += data[at + 8:at + length] if kind == 81 else b""
        at += length
    return data + subprocess.run(["zstd", "-dc"], input=packed, capture_output=True).stdout


@pytest.mark.parametrize("kind, recorder", [("root", []), ("plain", []), ("root", ["--perf"])], ids=["root", "plain", "perf"])
def test_the_environment_is_not_stored_and_stacks_are_whole(kind, recorder, server):
    with user(kind) as someone:
        shutil.copy(server, someone.folder)
        clean = ("env", "-i", f"PATH={os.defpath}", f"HOME={someone.folder}", f"TOKEN={SECRET.decode()}")
        # The stack's place is random, and for some places a copy ends below the environment.
        script = "for run in 1 2 3 4; do ./server 0 0.03; sleep 0.07; done"
        someone.perfwalk("record", *recorder, "--", "sh", "-c", script, before=clean)
        path = someone.folder / "perf.data"
        assert b"/server\0" in unpacked(path) and SECRET not in unpacked(path)
        heavy = [stack for stack in stacks("--libraries", "show", path) if "heavy" in stack]
        assert heavy and all("_start" in stack for stack in heavy)
        assert not any("perfwalk" in name for stack in stacks("--by", "process", "--threshold", 0, path) for name in stack[:1])
        assert " main\n" in tool("perf", "script", "-f", "-i", path, "-F", "ip,sym", "--no-inline")


def test_nor_is_that_of_a_process_that_was_attached_to(tmp_path):
    with running("sh", "-c", "echo; exec sleep 600", env={"TOKEN": SECRET.decode()}) as process:
        perfwalk("record", "-p", process.pid, "--duration", 0.2, cwd=tmp_path)
    assert any("nanosleep" in name for name in functions("--event", "wall-time", "--libraries", "show", tmp_path / "perf.data"))
    assert SECRET not in unpacked(tmp_path / "perf.data")


def test_nor_that_of_a_32_bit_program(tmp_path):
    (tmp_path / "spin.c").write_text("void _start(void) { for (volatile int i = 0; i < 50000000; i++); __asm__(\"int $0x80\" :: \"a\"(1), \"b\"(0)); }")
    tool("gcc", "-m32", "-nostdlib", "-static", "spin.c", "-o", "spin", cwd=tmp_path)
    tool("env", "-i", f"HOME={tmp_path}", f"TOKEN={SECRET.decode()}", PERFWALK, "record", "--", "./spin", cwd=tmp_path)
    assert functions(tmp_path / "perf.data")["_start"]["self"] > 0 and SECRET not in unpacked(tmp_path / "perf.data")


# Wrong or lost recordings

def has_whole_stacks(path):
    heavy = [stack for stack in stacks("--libraries", "show", path) if "heavy" in stack]
    return heavy and all("_start" in stack for stack in heavy)


def test_a_cut_recording_keeps_its_stacks_and_its_description(server, tmp_path):
    perfwalk("record", "--", server, 0, 0.5, cwd=tmp_path)
    whole = (tmp_path / "perf.data").read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    (tmp_path / "cut.data").write_bytes(whole[:start + size - 10])
    assert has_whole_stacks(tmp_path / "cut.data")
    facts = [report("info", tmp_path / name)["files"][0]["facts"] for name in ("perf.data", "cut.data")]
    assert facts[0] == facts[1]
    # As the recorder of 0.2.0 wrote it, with no features before the records.
    attrs_end = sum(struct.unpack_from("<QQ", whole, 24))
    (tmp_path / "old.data").write_bytes(whole[:attrs_end] + bytes(start - attrs_end) + whole[start:start + size - 10])
    assert has_whole_stacks(tmp_path / "old.data")


def test_a_killed_recorder_leaves_a_recording(server, tmp_path):
    with running(server) as process:
        with subprocess.Popen([PERFWALK, "record", "-p", str(process.pid)], cwd=tmp_path, stderr=subprocess.DEVNULL) as recorder:
            while sum(path.stat().st_size for path in tmp_path.glob("*.part")) < 20000:
                assert recorder.poll() is None
                time.sleep(0.02)
            recorder.kill()
    [path] = tmp_path.glob("*.part")
    assert has_whole_stacks(path) and "was killed" in report("info", path)["notes"][0]


def test_a_recording_of_many_mappings_begins_when_it_began(tmp_path):
    (tmp_path / "many.c").write_text("""
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            for (int i = 0, fd = open("/proc/self/exe", O_RDONLY); i < 20000; i++)
                mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
            puts("ready"), fflush(stdout);
            for (;;) usleep(10000);
        }""")
    tool("gcc", "many.c", "-o", "many", cwd=tmp_path)
    with running(tmp_path / "many") as process:
        start = time.monotonic_ns()
        perfwalk("record", "-p", process.pid, "--duration", 0.3, cwd=tmp_path)
        taken = time.monotonic_ns() - start
    info = report("info", tmp_path / "perf.data")
    [wall] = [event["weight"] for event in info["events"] if event["name"] == "wall-time"]
    assert 0.3e9 <= info["elapsed"] < taken and 0.25e9 < wall < taken


def test_work_on_a_cpu_that_is_not_listed_is_recorded(server, tmp_path):
    need_namespaces()
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("this needs two CPUs")
    (tmp_path / "online").write_text(f"{first}\n")
    script = f"mount --bind online /sys/devices/system/cpu/online; taskset -c {first} {PERFWALK} record -- " \
             f"taskset -c {others[-1]} {server} 0 0.3"
    tool("unshare", "--mount", "sh", "-ec", script, cwd=tmp_path)
    assert sum(row["self"] for row in functions(tmp_path / "perf.data").values()) > 0.2e9


@recorders
@pytest.mark.parametrize("privilege", ["capability", "setgid"])
def test_a_program_that_the_kernel_will_not_record_is_named_and_runs_to_its_end(recorder, privilege, server):
    need_root()
    with user("plain") as plain:
        path = shutil.copy(server, plain.folder)
        if privilege == "setgid":
            os.chmod(path, 0o2755)
        else:  # Revision 2, effective, with CAP_NET_BIND_SERVICE permitted.
            os.setxattr(path, "security.capability", struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0))
        said = plain.perfwalk("record", *recorder, "--", "sh", "-c", "/bin/true; exec ./server 0 0.2")
        assert re.findall(r"records nothing of (\w+)", said.stderr) == ["server"] and said.stdout.startswith("ready")


@pytest.mark.parametrize("level, capability", [(2, "PERFMON"), (3, "SYS_ADMIN"), (4, "SYS_ADMIN")])
def test_the_capability_that_is_advised_gets_past_the_paranoid_level(level, capability, tmp_path):
    need_namespaces()
    (tmp_path / "level").write_text(f"{level}\n")
    script = f"mount --bind level /proc/sys/kernel/perf_event_paranoid; {program(tmp_path, 'without_perf_events')} {PERFWALK} record -- true"
    said = subprocess.run(["unshare", "--mount", "sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True).stderr
    assert re.findall(r"--cap-add (\w+)", said) == [capability]


def test_the_note_on_lost_samples_names_only_options_of_record(tmp_path):
    data = PerfData([Event(BASIC)])
    data.sample(0x1000)
    data.add_with_trailer(2, data.words(0, 5), 1, 1, 200)
    [note] = report("info", data.save(tmp_path / "lost.data"))["notes"]
    assert re.findall(r"-[a-zA-Z]\b", note) == ["-F"] and "-F" in perfwalk("record", "--help").stdout
