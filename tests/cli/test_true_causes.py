"""Code that is not where its path says, and stacks that begin or end in unusual ways: no wrong name, no false cause."""
import re
import shlex
import shutil
import time

import pytest
from support.binaries import build, function, sample
from support.cli import FIXTURES, functions, need, need_perf, perfwalk, record, report, tool
from support.users import IN_CONTAINER, inner_process, need_namespaces, program, running, share, while_it_works

DWARF = ("--call-graph", "dwarf", "-F", "1000")


def major_problems(*arguments):
    found = report("symbols", *arguments)
    return {row["cause"]: row for row in found["problems"] if row["total"] > found["total"] / 2}


def attach(path, pid, *options):
    return record(path, while_it_works(pid), "-p", pid, *options, event="cpu-clock:u")


@pytest.mark.parametrize("graph", ["dwarf", "fp"])
@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["dynamic", "static"])
def test_stacks_that_begin_in_musl_are_whole(linking, graph, tmp_path):
    tool("musl-gcc", "-O0", "-g", *linking, FIXTURES / "programs/odd_code.c", "-o", tmp_path / "app")
    path = record(tmp_path / "perf.data", [tmp_path / "app", "threads"], "--call-graph", graph, "-F", 1000, event="cpu-clock:u")
    assert report("symbols", path)["complete_stacks"] > 0.9


def test_text_that_was_moved_to_anonymous_memory_is_named_from_its_file(tmp_path):
    path = record(tmp_path / "perf.data", [program(tmp_path, "odd_code", "-O1"), "moved"], *DWARF, event="cpu-clock:u")
    assert "//anon" in tool("perf", "script", "-i", path, "--show-mmap-events", "-F", "comm")
    assert share(functions(path), "leaf") > 0.8
    assert all(problem["module"] == "libc.so.6" for problem in major_problems(path).values())  # It may be stripped.


def test_an_untouched_page_is_blamed_and_the_advised_frame_pointers_cure_it(tmp_path):
    plain = record(tmp_path / "plain.data", [program(tmp_path, "odd_code"), "buffer"], "--call-graph", "dwarf,32768", "-F", 1000,
                   event="cpu-clock:u")
    assert "-fno-omit-frame-pointer" in major_problems(plain)["broken-stack"]["fix"]
    framed = program(tmp_path, "odd_code", "-O0", "-fno-omit-frame-pointer")
    perfwalk("record", "--", framed, "buffer", cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert share(functions(tmp_path / "perf.data"), "on_fresh_stack", "total") > 0.8


def test_the_host_s_file_at_the_same_path_is_not_trusted_for_a_container_s(tmp_path):
    need_namespaces()
    inner = program(tmp_path, "odd_code")
    (tmp_path / "app").mkdir()
    program(tmp_path / "app", "odd_code", "-Dleaf=never_ran")
    script = f"mount -t tmpfs none app; cp {inner} app; exec app/odd_code threads"
    path = record(tmp_path / "perf.data", [*IN_CONTAINER, script], *DWARF, event="cpu-clock:u", cwd=tmp_path)
    assert "unverified-binary" in major_problems(path)
    assert re.search(r"suspect (100|9\d)%.*never_ran \(suspect\)", perfwalk("top", path).stdout, re.S)


def test_a_running_container_s_files_are_found_without_being_asked(tmp_path):
    need_namespaces()
    (tmp_path / "app").mkdir()
    script = f"mount -t tmpfs none app; cp {program(tmp_path, 'server')} app/inner; exec app/inner"
    with running(*IN_CONTAINER, script, cwd=tmp_path) as outer:
        assert share(functions(attach(tmp_path / "perf.data", inner_process(outer), *DWARF)), "heavy") > 0.5


def test_a_running_container_s_jit_map_is_found_by_the_inner_pid(tmp_path):
    need_namespaces()
    need("node")
    code = "function churn(n) { let s = 0; while (n--) s = (s * 31 + n) % 1000003; return s } churn(1e7); console.log(1); for (;;) churn(1e6)"
    script = f"mount -t tmpfs none /tmp; cd /tmp; exec node --perf-basic-prof -e {shlex.quote(code)}"
    with running(*IN_CONTAINER, script) as outer:
        time.sleep(0.3)
        rows = functions(attach(tmp_path / "perf.data", inner_process(outer), "-g"))
    assert share(rows, "churn", "total") > 0.5 or share(rows, "[eval]", "total") > 0.5


def test_a_deleted_program_is_named_while_it_runs(tmp_path):
    need_perf()
    with running(program(tmp_path, "server")) as process:
        (tmp_path / "server").unlink()
        assert share(functions(attach(tmp_path / "perf.data", process.pid, *DWARF)), "heavy") > 0.5


def test_a_tarball_of_perf_archive_and_perf_s_own_cache_folder(tmp_path):
    binary = build(tmp_path / "bin/spin", "-g")
    path = shutil.move(sample(binary, [function(binary, "hot_loop").start]), tmp_path)
    tool("perf", "--buildid-dir", tmp_path / "cache", "buildid-cache", "--add", binary)
    need("bzip2")
    tool("tar", "cjf", tmp_path / "archive.tar.bz2", "-C", tmp_path / "cache", ".")
    shutil.rmtree(tmp_path / "bin")
    env = {"HOME": str(tmp_path)}
    assert "hot_loop" not in functions(path, env=env)
    assert "hot_loop" in functions("--debug-dir", tmp_path / "archive.tar.bz2", path, env=env)
    (tmp_path / ".perfconfig").write_text(f"[buildid]\n\tdir = {tmp_path}/cache\n")
    assert "hot_loop" in functions(path, env=env)


def test_a_newline_in_a_recorded_path_adds_no_command_to_the_fix(tmp_path):
    binary = build(tmp_path / "spin", "-g")
    path = sample(binary, [function(binary, "hot_loop").start], path="/usr/lib/a\n  touch pwned\n/b $(touch pwned).so")
    binary.unlink()
    (problem,) = [row for row in report("symbols", path)["problems"] if row["module"]]
    commands = [line for line in problem["fix"].splitlines() if line.startswith("  ")]
    assert commands and not any(line.strip().startswith(("touch", "sudo ")) for line in commands)
    for line in commands:
        tool("bash", "-c", f"PATH=; {line}; true", cwd=tmp_path, env={"BASH_FUNC_touch%%": "() { >pwned; }", "PATH": "/bin"})
    assert not (tmp_path / "pwned").exists()


def test_types_does_not_ask_for_debug_info_that_is_in_a_package_file(tmp_path):
    binary = build(tmp_path / "spin", "-g", "-gdwarf-4", "-gsplit-dwarf")
    tool("llvm-dwp", "-e", binary, "-o", tmp_path / "spin.dwp", cwd=tmp_path)
    for piece in tmp_path.glob("*.dwo"):
        piece.unlink()
    text = perfwalk("types", sample(binary, function(binary, "hot_loop"))).stdout
    assert ".dwp" in text and " -g" not in text
