"""Each cause is made for real and recognised. Then the printed fix is run, and the problem goes."""
import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import cli
from support.binaries import SOURCES, build, function, names, sample
from support.cli import PERFWALK, need, need_perf, perfwalk, report, tool
from support.perf_data import BASIC, GUEST_KERNEL, KERNEL, PID, Event, PerfData

SUDO = ["sudo"] if os.geteuid() else []
DWARF = ("--call-graph", "dwarf", "-F", "1000")

# Each look at a recording with samples of the kernel would read all its symbols.
record = functools.partial(cli.record, event="cpu-clock:u")


def problems(*arguments, **options):
    return report("symbols", *arguments, **options)["problems"]


def find(rows, cause, module=None):
    found = [row for row in rows if row["cause"] == cause and module in (None, row["module"])]
    assert found, [(row["cause"], row["module"]) for row in rows]
    return found[0]


def causes_in(module, *arguments, **options):
    return {row["cause"] for row in problems(*arguments, **options) if row["module"] == module}


def command(problem, word):
    """The words of the first printed command that holds `word`."""
    return shlex.split(next(line for line in problem["fix"].splitlines() if line.startswith("  ") and word in line))


def reopened(problem, word, directory=None):
    """The arguments of a printed perfwalk command."""
    return [directory if each == "DIR" else each for each in command(problem, word)[1:]]


def record_as_told(problem, output, program):
    words = command(problem, "perf record")
    assert problem["rerecord"] and words[-2:] == ["--", "COMMAND"]
    return record(output, program, "-F", "1000", *words[2:-2])


def without_privilege(*arguments):
    """The problems as an ordinary user meets them. Root gives up the capabilities that set it apart."""
    dropped = "-dac_override,-dac_read_search,-syslog"
    prefix = ["setpriv", "--bounding-set", dropped, "--inh-caps", dropped] if os.geteuid() == 0 else []
    need(*prefix[:1])
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("capabilities cannot be dropped here")
    return json.loads(tool(*prefix, PERFWALK, "symbols", "--json", *arguments))["problems"]


@pytest.fixture
def spin(tmp_path):
    return build(tmp_path / "my bin/spin", "-g")


def test_own_c_build_stripped(tmp_path):
    binary = build(tmp_path / "spin", "-s")
    problem = find(problems(record(tmp_path / "perf.data", [binary], *DWARF)), "stripped", "spin")
    assert problem["rerecord"] and "cargo" not in problem["fix"].lower() and "apt" not in problem["fix"]
    tool(*command(problem, "cc ")[:-1], SOURCES / "spin.c", "-o", binary)
    assert "stripped" not in causes_in("spin", record(tmp_path / "again.data", [binary], *DWARF))


def test_own_rust_build_stripped(tmp_path):
    (tmp_path / "src").mkdir()
    shutil.copy(SOURCES / "tally.rs", tmp_path / "src/main.rs")
    (tmp_path / "Cargo.toml").write_text('[package]\nname = "tally"\nversion = "0.1.0"\nedition = "2021"\n'
                                         "[profile.release]\nstrip = true\n")
    environment = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    tool("cargo", "build", "--release", "--offline", cwd=tmp_path, env=environment)
    binary = tmp_path / "target/release/tally"
    problem = find(problems(record(tmp_path / "perf.data", [binary], *DWARF)), "stripped", "tally")
    assert problem["rerecord"]
    tool("env", *command(problem, "cargo"), "--offline", cwd=tmp_path, env=environment)
    assert "stripped" not in causes_in("tally", record(tmp_path / "again.data", [binary], *DWARF))


def test_gap_in_a_rust_build_asks_cargo_for_debug_info(tmp_path):
    """Cargo strips what RUSTFLAGS=-Cdebuginfo=1 makes. The test above shows that these settings work."""
    binary = build(tmp_path / "tally", source="tally.rs", compiler="rustc")
    addresses = function(binary, "tally")
    tool("strip", "--keep-symbol=main", binary)
    problem = find(problems(sample(binary, addresses)), "symbol-gap")
    assert "CARGO_PROFILE_RELEASE_DEBUG=line-tables-only" in command(problem, "cargo")


def test_debug_file_misplaced(spin, tmp_path):
    debug = tmp_path / "symbols/spin.dbg"
    debug.parent.mkdir()
    tool("objcopy", "--only-keep-debug", spin, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", spin)
    problem = find(problems(record(tmp_path / "my perf.data", [spin], *DWARF)), "stripped", "spin")
    assert not problem["rerecord"] and "spin.dbg" in problem["fix"]
    assert "stripped" not in causes_in("spin", *reopened(problem, "--debug-dir", debug.parent))


def test_installed_program_names_its_package(tmp_path):
    need("dpkg-query", "gzip")
    (tmp_path / "noise").write_bytes(os.urandom(3_000_000))
    rows = problems(record(tmp_path / "perf.data", ["gzip", tmp_path / "noise"]))
    if not any(row["module"] == "gzip" for row in rows):
        pytest.skip("gzip's debug symbols are installed")
    problem, version = find(rows, "stripped", "gzip"), tool("dpkg-query", "-Wf", "${Version}", "gzip")
    assert command(problem, "apt install") == [*SUDO, "apt", "install", f"gzip-dbgsym={version}"]
    assert not problem["rerecord"]


@pytest.mark.parametrize("system, expected", [
    ("ID=debian", "apt install libspin1-dbgsym=1:2.0-3\nIf that version has left the archive"),
    ("ID=ubuntu\nID_LIKE=debian", "ddebs"),
    ('ID=rocky\nID_LIKE="rhel fedora"', 'dnf debuginfo-install "$(rpm -qf /usr/lib/libspin.so)"')])
def test_package_of_a_sysroot(spin, tmp_path, system, expected):
    root = tmp_path / "root"
    files = {"etc/os-release": system, "var/lib/dpkg/info/libspin1:amd64.list": "/lib\n/lib/libspin.so\n",
             "var/lib/dpkg/status": "Package: libspin1\nVersion: 1:2.0-3\n", "usr/lib/libspin.so": ""}
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    tool("strip", spin, "-o", root / "usr/lib/libspin.so")
    recording = sample(spin, function(spin, "hot_loop"), path="/usr/lib/libspin.so")
    assert expected in find(problems("--sysroot", root, recording), "stripped")["fix"]


def test_file_missing(spin, tmp_path):
    recording = record(tmp_path / "perf.data", [spin], *DWARF)
    spin.parent.rename(tmp_path / "moved")
    rows = problems(recording)
    problem = find(rows, "file-missing", "spin")
    assert not problem["rerecord"] and f"{spin}: not found" in str(problem["evidence"])
    assert "--debug-dir" in find(rows, "no-unwind-info", "spin")["fix"]
    assert causes_in("spin", *reopened(problem, "--debug-dir", tmp_path / "moved")) == set()


def test_rebuilt_binary_is_never_used(spin, tmp_path):
    recording = record(tmp_path / "perf.data", [spin], *DWARF)
    (tmp_path / "old").mkdir()
    spin.rename(tmp_path / "old/spin-1.0")
    build(spin, "-g", "-DHOT=innocent")
    assert "innocent" not in perfwalk("top", "--json", recording).stdout
    problem = find(problems(recording), "build-id-mismatch", "spin")
    assert causes_in("spin", *reopened(problem, "--debug-dir", tmp_path / "old")) == set()
    # A chance sample may fall in the C library's start-up code, which is linked in without unwind rules.
    assert causes_in("spin", record_as_told(problem, tmp_path / "again.data", [spin])) <= {"no-unwind-info"}


def test_names_are_suspect_after_a_rebuild_without_build_ids(spin, tmp_path):
    recording = record(tmp_path / "perf.data", [spin], "--no-buildid")
    assert causes_in("spin", recording) <= {"no-call-graph"}
    os.utime(recording, (time.time() - 2,) * 2)
    build(tmp_path / "new", "-g", "-DHOT=innocent").rename(spin)
    problem = find(problems(recording), "unverified-binary", "spin")
    assert problem["likely"]
    # A chance sample may fall in the C library's start-up code, which is linked in without unwind rules.
    assert causes_in("spin", record_as_told(problem, tmp_path / "again.data", [spin])) <= {"no-unwind-info"}


def test_unreadable(spin, tmp_path):
    recording = record(tmp_path / "perf.data", [spin], *DWARF)
    spin.chmod(0)
    problem = find(without_privilege(recording), "unreadable", "spin")
    tool(*command(problem, "chmod")[len(SUDO):])
    assert not [row for row in without_privilege(recording) if row["module"] == "spin"]


def test_file_in_a_closed_directory(spin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recording = sample(spin, function(spin, "hot_loop")).rename(tmp_path / "perf.data")
    spin.parent.chmod(0)
    problem = find(without_privilege(recording), "unreadable", "spin")
    spin.parent.chmod(0o700)  # In place of sudo.
    tool(*command(problem, "install")[len(SUDO):])
    spin.unlink()
    assert causes_in("spin", *reopened(problem, "--debug-dir")) == set()


def test_a_printed_command_keeps_the_places_given_before(spin, tmp_path):
    recording = sample(spin, function(spin, "hot_loop"), path="/absent/library")
    spin.unlink()
    given = ["--debug-dir", str(spin.parent), "--sysroot", str(tmp_path)]
    fix = find(problems(*given, recording), "file-missing")["fix"]
    assert [shlex.split(line)[1:-1] for line in fix.splitlines() if line.startswith("  perfwalk")] == [
        [*given, "--debug-dir", "DIR"], [*given[:2], "--sysroot", "DIR"]]


def test_local_symbols_discarded(tmp_path):
    binary = build(tmp_path / "spin", "-Wl,--discard-all")
    problem = find(problems(record(tmp_path / "perf.data", [binary], *DWARF)), "symbol-gap", "spin")
    build(binary, "-Wl,--discard-all", *command(problem, "cc ")[1:-1])
    assert causes_in("spin", record(tmp_path / "again.data", [binary], *DWARF)) == set()


def test_node_without_a_map(tmp_path):
    need("node")
    need_perf()
    script = tmp_path / "app.js"
    script.write_text("function churn(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }\n"
                      "for (let i = 0; i < 300; i++) churn(200000);\n"
                      "require('fs').writeFileSync('pid', String(process.pid));\n")
    problem = find(problems(record(tmp_path / "perf.data", ["node", script], cwd=tmp_path)), "jit-no-map")
    assert problem["rerecord"]
    recording = record(tmp_path / "again.data", [*command(problem, "node")[:-1], script], cwd=tmp_path)
    try:
        assert any("churn" in name for name in names("--no-inline", recording))
    finally:
        Path(f"/tmp/perf-{(tmp_path / 'pid').read_text()}.map").unlink()


def test_kernel_hidden(tmp_path):
    recording = cli.record(tmp_path / "perf.data", ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"])
    if not any(row["resolved"] and "kernel" in row["module"] for row in report("top", recording)["functions"]):
        pytest.skip("this user cannot record the kernel")
    rows = [row for row in without_privilege(recording) if row["cause"] == "kernel-hidden"]
    if not rows:
        pytest.skip("the kernel shows its addresses to every user")
    assert not rows[0]["rerecord"] and "kernel.kptr_restrict=0" in command(rows[0], "sysctl")
    tool("sh", "-c", " ".join(command(rows[0], "cat")[len(SUDO):]), cwd=tmp_path)
    arguments = [tmp_path / each if each == "kallsyms" else each for each in reopened(rows[0], "--kallsyms")]
    assert "kernel-hidden" not in {row["cause"] for row in without_privilege(*arguments)}


def test_other_kernel_vdso_guest_and_no_mapping(tmp_path):
    data = PerfData([Event(BASIC)], architecture="s390x")
    data.mmap("[kernel.kallsyms]_text", 0x100000, 0x100000, 0x100000, pid=2**32 - 1, misc=KERNEL)
    data.mmap("[vdso]", 0x7f0000, 0x2000)
    data.sample(0x100010, misc=KERNEL)
    data.sample(0x7f0900)
    data.sample(0x1234, misc=GUEST_KERNEL)
    data.sample(0x999000)
    rows = problems(data.save(tmp_path / "perf.data"))
    assert "~/.debug" in find(rows, "vdso-mismatch")["fix"]
    assert find(rows, "guest-code")["rerecord"] and find(rows, "no-mapping")["likely"]
    (tmp_path / "kallsyms").write_text("100000 T _text\n100008 T do_work\n100100 T _etext\n")
    assert "do_work" in names(*reopened(find(rows, "kernel-mismatch"), "--kallsyms"), cwd=tmp_path)


def complete(recording):
    return report("symbols", "--no-join", recording)["complete_stacks"]


def test_no_call_graph(spin, tmp_path):
    problem = find(problems(record(tmp_path / "perf.data", [spin])), "no-call-graph")
    assert "--user-callchains" in command(problem, "perf record")
    assert complete(record_as_told(problem, tmp_path / "again.data", [spin])) > 0.8


def test_no_frame_pointers(spin, tmp_path):
    problem = find(problems(record(tmp_path / "perf.data", [spin], "-g")), "no-frame-pointers", "spin")
    assert complete(record_as_told(problem, tmp_path / "again.data", [spin])) > 0.8
    build(spin, "-O0", *command(problem, "cc ")[1:-1])
    assert "no-frame-pointers" not in causes_in("spin", record(tmp_path / "rebuilt.data", [spin], "-g", "-F", "1000"))


def test_stack_copy_exhausted(tmp_path):
    binary = build(tmp_path / "spin", "-DDEPTH=20", "-DFRAME_BYTES=1000")
    problem = find(problems("--no-join", record(tmp_path / "perf.data", [binary], *DWARF)), "stack-copy-exhausted")
    assert "8192 bytes" in problem["reason"] and command(problem, "perf record")[2:4] == ["-F", "250"]
    assert complete(record_as_told(problem, tmp_path / "again.data", [binary])) > 0.8


def test_a_new_recording_keeps_the_event_the_rate_and_the_copy(spin, tmp_path):
    options = ["-e", "task-clock:u", "-F", "300", "--call-graph", "dwarf,32768"]
    recording = record(tmp_path / "perf.data", [spin], *options[2:], event=options[1])
    build(spin, "-g", "-DHOT=innocent")
    assert command(find(problems(recording), "build-id-mismatch"), "perf record")[2:8] == options


def test_copies_are_not_advised_where_they_cannot_be_unwound(tmp_path):
    data = PerfData([Event(BASIC)], architecture="s390x")
    data.sample(0x999000)
    assert command(find(problems(data.save(tmp_path / "perf.data")), "no-call-graph"), "perf record")[-3] == "-g"


def test_depth_limit(tmp_path):
    limit = int(Path("/proc/sys/kernel/perf_event_max_stack").read_text())
    if limit > 500:
        pytest.skip("the kernel's limit has been raised")
    binary = build(tmp_path / "spin", "-O0", f"-DDEPTH={limit + 50}")
    problem = find(problems(record(tmp_path / "perf.data", [binary], "-g")), "depth-limit")
    assert int(re.findall(r"perf_event_max_stack=(\d+)", problem["fix"])[0]) > limit + 50
    without_root = command(problem, "dwarf")[2:-2]
    assert complete(record(tmp_path / "again.data", [binary], "-F", "1000", *without_root)) > 0.8


def test_no_unwind_tables(tmp_path):
    binary = build(tmp_path / "spin", "-fno-asynchronous-unwind-tables")
    problem = find(problems(record(tmp_path / "perf.data", [binary], *DWARF)), "no-unwind-info", "spin")
    build(binary, *command(problem, "cc ")[1:-1])
    assert complete(record(tmp_path / "again.data", [binary], *DWARF)) > 0.8


def test_gap_in_text_is_only_likely(tmp_path):
    (tmp_path / "stacks.folded").write_text("main;work;[unknown] 5\nmain;work 5\n")
    problem = find(problems(tmp_path / "stacks.folded"), "unnamed-in-input")
    assert problem["likely"] and command(problem, "perfwalk") == ["perfwalk", "perf.data"]


@pytest.mark.parametrize("process, blame", [("node", "time by Node.js"), ("other", "perhaps by Node.js")])
def test_a_runtime_in_another_process_is_only_a_guess(tmp_path, process, blame):
    data = PerfData()
    data.comm(process)
    data.mmap("//anon", 0x10000, 0x1000)
    data.mmap("/absent/node", 0x10000, 0x1000, pid=PID + 1)
    data.sample(0x10010)
    data.sample(0x10010, pid=PID + 1)
    assert blame in find(problems(data.save(tmp_path / "perf.data")), "jit-no-map")["reason"]


@pytest.mark.parametrize("option", ["--debug-dir", "--sysroot", "--kallsyms"])
def test_a_mistyped_path_is_noted(option):
    assert f"{option} /absent is of no use" in perfwalk("top", option, "/absent", "-", stdin=b"main;work 5\n").stderr
