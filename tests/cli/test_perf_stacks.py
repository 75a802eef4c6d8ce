"""Records a program whose call stacks are known, and checks what is made of them."""
import os
import platform
import re
import signal
import subprocess

import pytest
from support import perf_data as pd
from support.cli import FIXTURES, functions, need, need_perf, perfwalk, record, report, stacks, tool
from support.perf_stacks import compare_with_perf, measure_joins, our_stacks

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the expected stacks are x86-64's")

DWARF = ("--call-graph", "dwarf", "-F", "1000")
WHOLE_STACKS = ("--call-graph", "dwarf,65528", "-F", "1000", "-m", "4M")
FRAME_POINTERS = ("-O0", "-fno-omit-frame-pointer")
OURS = {"main", "worker", "handler", "realigned", "read_clock", "descend", "left", "right", "outer", "inner", "spin"}


def build(directory, *flags, compiler="gcc"):
    tool(compiler, "-O2", "-pthread", *flags, FIXTURES / "unwind/shapes.c", "-o", directory / "shapes")
    return directory / "shapes"


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def framed(tmp_path_factory):
    return build(tmp_path_factory.mktemp("framed"), *FRAME_POINTERS)


def sampled(directory, command, *options):
    """Without the kernel or a table of build ids, perf and perfwalk both take half the time."""
    return record(directory / "perf.data", command, "-B", *options, event="cpu-clock:u")


def paths_to(leaf, *arguments):
    """The distinct stacks that end in `leaf`, as the fixture's own functions and any broken root."""
    return {tuple(name for name in path[1:] if name in OURS or name.startswith("["))
            for path in stacks("--no-inline", *arguments) if path[-1] == leaf}


def stack_problems(*arguments):
    """The causes and modules of the problems that touch most of the samples."""
    total = report("top", "--no-inline", *arguments)["total"]
    return {(row["cause"], row["module"] or None) for row in report("symbols", "--no-inline", *arguments)["problems"]
            if row["total"] > total / 2 and row["cause"] not in ("stripped", "no-debug-info")}


def perf_totals(recording):
    periods = tool("perf", "script", "-i", recording, "-F", "period", "-G").split()
    return len(periods), sum(map(int, periods))


def our_totals(recording):
    event = report("info", recording)["events"][0]
    return event["samples"], event["weight"]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-static"]), ("gcc", ["-g", "-fno-asynchronous-unwind-tables"]),
    ("gcc", ["-fno-asynchronous-unwind-tables", *FRAME_POINTERS]), ("clang", ["-fuse-ld=lld"])], ids=str)
def test_builds_unwind_to_the_root(tmp_path, compiler, flags):
    recording = sampled(tmp_path, [build(tmp_path, *flags, compiler=compiler), "plain", 50], *DWARF)
    assert paths_to("spin", recording) == {("main", "outer", "inner", "spin")}


@pytest.mark.parametrize("shape, callers", [("signal", ("main", "handler")), ("realigned", ("main", "realigned")),
                                            ("coroutine", ()), ("family", ("worker",))])
def test_unusual_frames_are_passed(tmp_path, shapes, shape, callers):
    recording = sampled(tmp_path, [shapes, shape, 50], *DWARF)
    assert paths_to("spin", recording) == {(*callers, "outer", "inner", "spin")}


def test_the_vdso_is_unwound(tmp_path, shapes):
    found = our_stacks(record(tmp_path / "perf.data", [shapes, "clock"], *DWARF)).values()
    in_vdso = [stack for stack in found if stack.frames and stack.frames[0][0] == "[vdso]"]
    assert in_vdso and all(stack.complete for stack in in_vdso)


def test_stacks_are_perfs_for_any_number_of_threads(tmp_path, shapes):
    recording = record(tmp_path / "perf.data", [shapes, "family", 200], *DWARF)
    if "start_thread" not in tool("perf", "script", "-F", "ip,sym", "--no-inline", "-i", recording):
        pytest.skip("perf names a thread's root only with the C library's debug symbols")
    counts, differences = compare_with_perf(recording)
    assert counts["we_complete"] >= counts["perf_completes"] > 100
    assert counts["same"] >= 0.995 * counts["perf_completes"], differences
    trees = {perfwalk("tree", "--json", recording, env={"PERFWALK_THREADS": count}).stdout for count in ("1", "7")}
    assert len(trees) == 1


@pytest.mark.parametrize("shape, callers", [("plain", ("main",)), ("family", ("worker",))])
def test_frame_pointer_chain_that_reaches_start_code_is_complete(tmp_path, framed, shape, callers):
    recording = sampled(tmp_path, [framed, shape, 50], "-g")
    assert paths_to("spin", recording) == {(*callers, "outer", "inner", "spin")}


def test_start_code_is_known_without_symbols(tmp_path):
    program = build(tmp_path, "-static", "-s", *FRAME_POINTERS)
    recording = sampled(tmp_path, [program, "family"], "-g")
    assert report("symbols", recording)["complete_stacks"] > 0.8


def test_self_weights_are_perfs(tmp_path, framed):
    recording = sampled(tmp_path, [framed, "stairs"], "-g")
    text = tool("perf", "report", "-i", recording, "--stdio", "--no-children", "-g", "none", "-F", "period,dso,sym")
    expected = {name: int(period) for period, name in re.findall(r"^ *(\d+) +shapes +\[\.\] (\w+) *$", text, re.M)}
    rows = functions("--no-inline", recording)
    assert expected["spin"] and {name: rows[name]["self"] for name in expected.keys() & OURS} == {
        name: expected[name] for name in expected.keys() & OURS}


def test_garbage_is_not_shown_as_code(tmp_path, framed):
    symbols = {line.split()[2]: int(line.split()[0], 16) for line in tool("nm", framed).splitlines() if line[0] != " "}
    base = 0x550000000000
    after_call = re.search(r"call .*<spin>\n +(\w+):", tool("objdump", "-d", "--disassemble=inner", framed))
    data = pd.PerfData()
    data.comm("shapes")
    data.mmap(framed, base, 0x4000)
    for garbage in 0x3133343638, base + symbols["main"]:
        chain = [base + symbols["spin"], base + int(after_call[1], 16), garbage, base + int(after_call[1], 16)]
        data.sample(chain[0], [pd.IN_USER, *chain])
    assert stacks(data.save(tmp_path / "perf.data")) == {("shapes", "[stack broken in shapes]", "inner", "spin"): 2}


def test_code_without_frame_pointers_is_blamed(tmp_path, shapes):
    recording = sampled(tmp_path, [shapes], "-g")
    assert stack_problems(recording) == {("no-frame-pointers", "shapes")}


def test_code_without_unwind_rules_is_blamed(tmp_path):
    recording = sampled(tmp_path, [build(tmp_path, "-fno-asynchronous-unwind-tables")], *DWARF)
    assert stack_problems(recording) == {("no-unwind-info", "shapes")}


def test_depth_limit(tmp_path, framed):
    recording = record(tmp_path / "perf.data", [framed, "deep"], "-B", "-g", event="cpu-clock/max-stack=100/u")
    assert stack_problems(recording) == {("depth-limit", None)}


def test_copy_that_is_too_small(tmp_path, shapes):
    recording = sampled(tmp_path, [shapes, "deep"], *DWARF)
    assert stack_problems(recording) == {("stack-copy-exhausted", None)}


def test_cut_stacks_are_joined_truly(tmp_path, shapes):
    recording = sampled(tmp_path, [shapes, "stairs", 50], *WHOLE_STACKS)
    counts = measure_joins(recording, 8192)
    assert counts["right"] == counts["joined"] > 0.9 * counts["cut"] > 0


def test_stacks_are_not_joined_to_the_wrong_twin(tmp_path, shapes):
    recording = sampled(tmp_path, [shapes, "twins", 50], *WHOLE_STACKS)
    counts = measure_joins(recording, 8192)
    assert counts["right"] == counts["joined"] and counts["cut"] > 0


@pytest.mark.parametrize("options", [["-z"], ["--threads"], ["--threads", "-z"], ["--overwrite"], ["--buildid-mmap"]],
                         ids=str)
def test_ways_to_record(tmp_path, framed, options):
    recording = tmp_path / "perf.data"
    command = [*need_perf(), "-B", "-e", "cpu-clock:u", "-g", *options, "-o", recording, framed]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this perf or kernel lacks the option")
    assert our_totals(recording) == perf_totals(recording)
    assert paths_to("spin", recording) == {("main", "outer", "inner", "spin")}


def test_piped_recording(framed):
    command = [*need_perf(), "-q", "-e", "cpu-clock", "-g", "-o", "-", framed]
    assert functions("-", stdin=subprocess.run(command, capture_output=True, check=True).stdout)["outer"]["total"] > 0


def test_killed_recorder(tmp_path, shapes):
    recording = tmp_path / "perf.data"
    # perf's child is its shell, which kills it once the program has filled the buffer several times.
    result = subprocess.run([*need_perf(), "-N", "-e", "cpu-clock", *DWARF, "-o", recording, "--",
                             "sh", "-c", '"$0" plain 300; kill -KILL $PPID', shapes], capture_output=True)
    assert result.returncode == -signal.SIGKILL
    assert "killed" in " ".join(report("info", recording)["notes"])
    assert paths_to("spin", recording) == {("main", "outer", "inner", "spin")}


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(tmp_path, flag):
    need("node")
    script = "function churn(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) % 1009; return x }\n" \
             "for (let i = 0; i < 300; i++) churn(100000); console.log(process.pid)"
    pid = tool(*need_perf(), "-q", "-B", "-e", "cpu-clock:u", "-g", "-k", "mono", "-o",
               "perf.data", "--", "node", flag, "-e", script, cwd=tmp_path).strip()
    try:
        rows = report("top", "--no-inline", tmp_path / "perf.data")
    finally:
        if os.path.exists(f"/tmp/perf-{pid}.map"):
            os.remove(f"/tmp/perf-{pid}.map")
    assert sum(row["self"] for row in rows["functions"] if "churn" in row["name"]) > 0.2 * rows["total"]
