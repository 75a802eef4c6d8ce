"""perfwalk's own recorder, as root and as a plain user, against perf and against programs whose work is known."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.cli import FIXTURES, PERFWALK, functions, need, perfwalk, record, report, stacks, tool
from support.planted import answer
from support.rust import write_lines
from support.users import IN_CONTAINER, inner_process, need_namespaces, program, running, share, user, while_it_works

pytestmark = pytest.mark.usefixtures("own_home_with_perf")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return program(tmp_path_factory.mktemp("server"), "server")


@pytest.fixture(params=["root", "plain"])
def anyone(request, server):
    with user(request.param) as someone:
        shutil.copy(server, someone.folder)
        yield someone


def heavy_part(rows):
    return rows["heavy"]["self"] / (rows["heavy"]["self"] + rows["light"]["self"])


def test_a_command_and_its_children_are_recorded_without_any_other_program(anyone):
    result = anyone.perfwalk("record", "--", "/bin/sh", "-c", "./server 0 0.5; true", before=("env", "PATH="))
    assert "server.c:" in result.stdout and ("time in the kernel is left out" in result.stderr) != anyone.is_root
    path = anyone.folder / "perf.data"
    assert heavy_part(functions(path)) == pytest.approx(0.75, abs=0.08)  # Four standard errors of 500 samples.
    assert report("symbols", path)["complete_stacks"] > 0.95


def test_perf_reads_and_unwinds_the_file_and_its_own_recording_agrees(server, tmp_path):
    perfwalk("record", "--", server, 0, 0.5, cwd=tmp_path)
    ours = functions(tmp_path / "perf.data")
    blocks = tool("perf", "script", "-i", tmp_path / "perf.data", "-F", "event,ip,sym", "--no-inline").split("\n\n")
    samples = [block for block in blocks if "cpu-clock" in block]
    assert len(samples) == report("info", tmp_path / "perf.data")["events"][0]["samples"]
    heavy = [block for block in samples if " heavy\n" in block]
    assert heavy and all(" main\n" in block for block in heavy)
    assert len(heavy) / len(samples) == pytest.approx(share(ours, "heavy", "total"), abs=0.005)
    theirs = functions(record(tmp_path / "theirs.data", [server, 0, 0.5], "-F", 999))
    assert heavy_part(ours) == pytest.approx(heavy_part(theirs), abs=0.11)  # Four standard errors.


@pytest.mark.parametrize("how", [["-p", "PID", "--duration", "0.4"], ["--pid", "PID", "--", "sleep", "0.4"]], ids=" ".join)
def test_an_attached_process_is_what_is_recorded_and_it_goes_on(anyone, how):
    with running(*anyone.prefix, anyone.folder / "server") as process:
        anyone.perfwalk("record", *[process.pid if word == "PID" else word for word in how])
        assert process.poll() is None and "T (stopped)" not in Path(f"/proc/{process.pid}/status").read_text()
    assert {path[0] for path in stacks(anyone.folder / "perf.data")} == {"server"}
    # A set time gives few samples on a busy machine, too few to tell how they divide between the two.
    rows = functions(anyone.folder / "perf.data")
    assert share(rows, "heavy") + share(rows, "light") > 0.6


def test_no_thread_is_missed_although_descriptors_and_locked_memory_are_scarce(anyone):
    with running(*anyone.prefix, anyone.folder / "server", 200) as process:
        before = set(map(int, os.listdir(f"/proc/{process.pid}/task")))
        anyone.perfwalk("record", "-p", process.pid, "--duration", "0.7", before=("prlimit", "--nofile=256", "--memlock=65536"))
        lasting = before & set(map(int, os.listdir(f"/proc/{process.pid}/task")))
    rows = stacks("--by", "thread", "--event", "wall-time", "--threshold", 0, anyone.folder / "perf.data")
    seen = {int(found[1]) for path in rows for name in path[:2] if (found := re.search(r"\((\d+)\)", name))}
    assert len(lasting) > 200 and lasting <= seen
    assert functions(anyone.folder / "perf.data")["newborn"]["self"] > 0


def test_the_whole_machine(server, tmp_path):
    need_namespaces()
    with running(server) as process:
        perfwalk("record", "-a", "--", *while_it_works(process.pid), cwd=tmp_path)
    assert share(functions("--pid", process.pid, tmp_path / "perf.data"), "heavy") > 0.5
    (tmp_path / "perf.data").unlink()


def test_a_deleted_program_stays_named_after_it_has_ended(server, tmp_path):
    with running(shutil.copy(server, tmp_path / "gone")) as process:
        (tmp_path / "gone").unlink()
        perfwalk("record", "-p", process.pid, "--", *while_it_works(process.pid), cwd=tmp_path)
    assert share(functions(tmp_path / "perf.data"), "heavy") > 0.5


def test_a_program_in_a_container_stays_named_after_the_container_has_gone(server, tmp_path):
    need_namespaces()
    (tmp_path / "app").mkdir()
    with running(*IN_CONTAINER, f"mount -t tmpfs none app; cp {server} app/inner; exec app/inner", cwd=tmp_path) as outer:
        perfwalk("record", "-p", inner_process(outer), "--duration", "0.3", cwd=tmp_path)
    assert report("hot", tmp_path / "perf.data")["lines"][0]["file"].endswith("server.c")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_leaves_a_whole_file(server, tmp_path, number):
    with running(server) as process:
        with subprocess.Popen([PERFWALK, "record", "-p", str(process.pid)], cwd=tmp_path, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True) as recorder:
            assert "recording server" in recorder.stderr.readline()
            time.sleep(0.3)
            recorder.send_signal(number)
            assert recorder.wait(60) == (0 if number == signal.SIGINT else -number)
        assert process.poll() is None
    info = report("info", tmp_path / "perf.data")
    assert info["events"][0]["samples"] > 0 and not info["notes"]


def test_lost_samples_are_counted(server, tmp_path):
    with subprocess.Popen([PERFWALK, "record", "--no-waits", "-F", "4000", "--", server, "0", "0.6"], cwd=tmp_path,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        child = next(stat for stat in (Path(f"/proc/{pid}/stat") for pid in children) if "(server)" in stat.read_text())
        while child.read_text().split()[2] != "Z":
            time.sleep(0.02)
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate()
    assert recorder.returncode == 0
    event = report("info", tmp_path / "perf.data")["events"][0]
    assert event["lost"] > 0 and event["samples"] + event["lost"] == pytest.approx(2400, rel=0.2)


def test_a_disk_that_is_full_already_is_named_and_the_last_recording_stays(server, tmp_path):
    need_namespaces()
    script = f"mount -t tmpfs -o size=4k none {tmp_path}; cd {tmp_path}; echo earlier >perf.data; " \
             f"{PERFWALK} record -- {server} 0 0.1; echo status $?; ls; cat perf.data"
    result = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True)
    assert "No space left" in result.stderr and result.stdout == "ready\nstatus 1\nperf.data\nearlier\n"


def test_each_obstacle_is_named(tmp_path):
    def refusal(*arguments):
        return perfwalk("record", *arguments, status=1, cwd=tmp_path).stderr

    assert "there is no process 4194303" in refusal("-p", 4194303)
    write_lines(tmp_path / "script", ["#!/absent/shell"]).chmod(0o755)
    assert "/absent/shell" in refusal("--", "./script") and "#!" in refusal("--", "./script")
    assert os.listdir(tmp_path) == ["script"]


def test_a_plain_user_is_told_of_the_sysctl_and_of_another_user_s_process(server):
    need_namespaces()
    with user("plain") as plain, running(server) as process:
        assert "belongs to another user" in plain.perfwalk("record", "-p", process.pid, status=1).stderr
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
            assert "sysctl kernel.perf_event_paranoid=0" in plain.perfwalk("record", "-a", status=1).stderr


def test_a_seccomp_filter_is_named(tmp_path):
    result = subprocess.run([program(tmp_path, "without_perf_events"), PERFWALK, "record", "--", "true"], cwd=tmp_path,
                            capture_output=True, text=True)
    assert result.returncode == 1 and "a seccomp filter forbids" in result.stderr


def test_a_run_that_fails_does_not_displace_the_last_recording(server, tmp_path):
    perfwalk("record", "--", server, 0, 0.05, cwd=tmp_path)
    good = (tmp_path / "perf.data").read_bytes()
    assert "ended with status 3" in perfwalk("record", "--", "sh", "-c", f"{server} 0 0.05; exit 3", status=3, cwd=tmp_path).stderr
    assert (tmp_path / "perf.data").read_bytes() == good and (tmp_path / "perf.data.failed").exists()


@pytest.mark.slow
def test_a_cargo_program_is_built_apart_and_recorded_alone(tmp_path):
    need("cargo")
    source = FIXTURES / "planted/rust_plain.rs"
    write_lines(tmp_path / "Cargo.toml", ["[package]", 'name = "my-app"', 'version = "0.1.0"', 'edition = "2021"'])
    write_lines(tmp_path / "src/main.rs", source.read_text().splitlines())
    tool("cargo", "build", "--release", "--offline", cwd=tmp_path)
    built = (tmp_path / "target/release/my-app").read_bytes()
    result = perfwalk("record", "--cargo", "run", "--release", "--offline", cwd=tmp_path)
    assert answer(source).replace(source.name, "main.rs") in result.stdout.split("Findings\n")[1].splitlines()[0]
    assert {path[0] for path in stacks(tmp_path / "perf.data")} == {"my-app"}
    assert (tmp_path / "target/release/my-app").read_bytes() == built
    assert "perfwalk record --cargo run" in perfwalk("record", "--", "cargo", "run", "--help", cwd=tmp_path).stderr


SCRIPTS = {
    "app.py": "def crunch(n):\n    while n:\n        n -= 1\ndef serve():\n    crunch(6000000)\nserve()",
    "app.js": "function crunch(n) { let s = 0; while (n--) s = (s * 31 + n) % 1000003; return s }\n"
              "function serve() { let s = 0; for (let i = 0; i < 80; i++) s += crunch(1e6); return s }\nserve()",
    "App.java": "public class App { static long crunch(long n) { long s = 0; while (n-- > 0) s = (s * 31 + n) % 1000003; return s; }"
                "public static void main(String[] words) { for (int i = 0; i < 150; i++) if (crunch(1000000) < 0) return; } }",
}


@pytest.mark.parametrize("runtime, script", [("python3.12", "app.py"), ("python3.13", "app.py"), ("node", "app.js"),
                                             ("java", "App.java")])
def test_a_runtime_s_functions_are_named_and_no_file_is_left(runtime, script, tmp_path):
    need(runtime)
    write_lines(tmp_path / "work" / script, [SCRIPTS[script]])
    if runtime == "java":
        tool("javac", script, cwd=tmp_path / "work")
    before = set(os.listdir(tmp_path / "work"))
    result = perfwalk("record", "--", "sh", "-c", f"echo $$; exec {runtime} {script.removesuffix('.java')}", cwd=tmp_path / "work")
    assert "turned on names for" in result.stderr
    assert set(os.listdir(tmp_path / "work")) == before | {"perf.data"}
    assert not Path(f"/tmp/perf-{int(result.stdout.split()[0])}.map").exists()
    path = tmp_path / "work/perf.data"
    assert re.search("crunch|serve|App.main", report("hot", path)["lines"][0]["function"])
    assert report("symbols", path)["complete_stacks"] > 0.8


def test_attaching_to_an_interpreter_says_at_once_what_is_missing(tmp_path):
    with running("python3.12", "-uc", "print('ready')\nwhile True: pass") as process:
        said = perfwalk("record", "-p", process.pid, "--duration", "0.3", cwd=tmp_path).stderr
    assert said.index("restart it with: python -X perf") < said.index("wrote perf.data")
    problem = next(row for row in report("symbols", tmp_path / "perf.data")["problems"] if row["cause"] == "interpreter")
    assert "-X perf" in problem["fix"] and "java" not in problem["fix"].lower()


def test_a_packaged_server_under_load(tmp_path):
    need("redis-server", "redis-benchmark")
    socket = tmp_path / "redis.socket"
    with running("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", cwd=tmp_path) as redis:
        while not socket.exists():
            time.sleep(0.01)
        perfwalk("record", "-p", redis.pid, "--", "redis-benchmark", "-s", socket, "-q", "-n", 30000, "-P", 8, "-t", "set,lpush",
                 cwd=tmp_path)
    assert share(functions(tmp_path / "perf.data"), "aeMain", "total") > 0.9
