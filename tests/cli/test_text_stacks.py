"""The formats with a frame on each line: perf script, DTrace and xperf."""
from collections import Counter

import pytest
from support.cli import CORPUS, FIXTURES, corpus, functions, perfwalk, report, stacks

SEEDS = FIXTURES / "seeds"
CHAINS = SEEDS / "perf-script/chains.txt"


def weight_by_depth(pairs):
    """Other tools rewrite names, so their stacks are compared by shape."""
    found = Counter()
    for depth, weight in pairs:
        found[depth] += weight
    return found


def expected_shapes(path):
    lines = [line.rsplit(" ", 1) for line in path.read_text().splitlines()]
    return weight_by_depth((stack.count(";") + 1, int(count)) for stack, count in lines)


def our_shapes(*arguments):
    found = stacks(*arguments).items()
    return weight_by_depth((len(path) - path.count("[no callers recorded]"), weight) for path, weight in found)


def test_events_threads_and_times():
    events = report("info", CHAINS)["events"]
    assert [(row["name"], row["unit"], row["samples"], row["weight"]) for row in events] == [
        ("cpu-clock", "nanoseconds", 2, 500000), ("page-faults", "events", 1, 3)]
    first = {("my app", "main", "app::run(int)", "step", "vfs_read"): 250000}
    assert stacks(CHAINS, "--tid", 412) == stacks(CHAINS, "--time", "0-0.25") == first
    assert stacks(CHAINS, "--tid", 413) == {("my app", "0xbad", "0x2040", "La/B;::f", "La/C;::g"): 250000}


def test_inline_frames_take_the_module_of_their_function():
    inlined = {(node["name"], node["module"]) for node in report("tree", CHAINS)["nodes"] if node["inlined"]}
    assert inlined == {("step", "app"), ("La/C;::g", "perf-410.map")}
    assert "step" not in functions(CHAINS, "--no-inline")


@pytest.mark.parametrize("change", [lambda text: text.replace("\t", "    "), lambda text: text.replace("\n\n", "\n"),
                                    lambda text: text.replace("\n", "\r\n"),
                                    lambda text: "Here is the profile:\n\n" + text + "\nThanks\n"])
def test_pasted_text(change):
    assert stacks("-", stdin=change(CHAINS.read_text()).encode()) == stacks(CHAINS)


def test_a_process_is_named_after_its_main_thread():
    text = "".join(f"{task} 1.0: e:\n\t10 f (/m)\n\n" for task in ("worker 4/5", "app 4/4", "worker 4/6", "alone 7/8"))
    assert stacks("-", stdin=text.encode()) == {("app", "f"): 3, ("alone", "f"): 1}


def test_samples_without_call_chains():
    flat = SEEDS / "perf-script/flat.txt"
    assert {name: row["self"] for name, row in functions(flat).items() if row["self"]} == {"work": 1000, "main": 3000}
    assert [row["cause"] for row in report("symbols", flat)["problems"]] == ["no-call-graph"]


def test_the_fields_of_a_tracepoint_are_no_frame():
    text = b"ls 5 [000] 1.000001: raw_syscalls:sys_enter: NR 59 (55, 7f)\n"
    assert stacks("-", stdin=text) == {("ls", "[no callers recorded]", "[no frames]"): 1}


@pytest.mark.parametrize("expected", [pytest.param(path, id=path.stem)
                                      for path in sorted(CORPUS.glob("perf-script/*/expected/*"))] or [None])
def test_perf_script_corpus(expected):
    corpus("perf-script")
    source = expected.parents[1] / (expected.name.split("-collapsed")[0] + ".txt")
    ours, theirs = our_shapes(source, "--event", 0), expected_shapes(expected)
    # FlameGraph keeps only the first event; to inferno, cycles:u and cycles are one.
    if source.stem == "single-line-stacks":
        ours += our_shapes(source, "--event", 1)
    # FlameGraph drops a last sample that no blank line follows.
    drops_last = "flamegraph" in source.parts and not source.read_text().endswith("\n\n")
    assert not theirs - ours and len(ours - theirs) <= drops_last


def test_odd_command_names():
    found = stacks(corpus("perf-script/perfview/corner_case_process_names.perf.data.dump"))
    assert {path[0] for path in found} == {"6", "77", "process 2", "k/2", "k/[2]", "k:2"}


def test_dtrace_and_blondie():
    assert stacks(SEEDS / "dtrace/blondie.stacks") == {("main", "app::sum<u32,4>()", "0x7FF843E4D224"): 3,
                                                       ("main", "Unknown", "RtlFreeHeap"): 2}
    assert stacks(SEEDS / "dtrace/dtrace.stacks") == {("main", "0x104d08831", "app::work", "copyout"): 4}


def test_a_stack_without_a_count_is_reported():
    text = (SEEDS / "dtrace/blondie.stacks").read_bytes() + b"\n\t\tapp.exe`main\n"
    assert "line 11" in perfwalk("top", "-", stdin=text).stderr


@pytest.mark.parametrize("name", ["hex-addresses", "rust-names", "scope_with_no_argument_list", "stack-ustack"])
def test_dtrace_corpus(name):
    expected = expected_shapes(corpus(f"dtrace-blondie/inferno/expected/{name}.txt"))
    assert our_shapes(corpus(f"dtrace-blondie/inferno/{name}.txt")) == expected


def test_blondie_keeps_its_first_stack():
    path = corpus("dtrace-blondie/blondie-self.stacks")
    counts = [int(line) for line in path.read_text().split("\n") if line.strip().isdigit()]
    assert report("top", path)["total"] == sum(counts)


def test_xperf_joins_stacks_by_time_and_thread():
    dump = SEEDS / "xperf/dump.txt"
    assert stacks(dump) == {("app.exe", "main", "sum<u32,4>", "KiPageFault"): 1, ("app.exe", "main", "0x1030"): 1,
                            ("app.exe", "[no callers recorded]", "sum<u32,4>"): 2}
    assert stacks(dump, "--tid", 8) == {("app.exe", "main", "0x1030"): 1}
    assert stacks("-", stdin=dump.read_bytes().replace(b", ", b"\t")) == stacks(dump)


def test_xperf_corpus():
    found = functions(corpus("xperf-dumper/uiforetw-doc-excerpt.txt"))
    assert found["CInterpolatedVarArrayBase<Vector,0>::NoteChanged"]["module"] == "client.dll"
    assert sum(row["self"] for row in found.values()) == 3


@pytest.mark.parametrize("rows", [
    ["k.sys!leaf, k.sys!sum<a,b>", "app.exe!operator!=, app.exe!main"],
    ["1, 0xfffff80000000010, k.sys!leaf, 0xfffff80000000020, k.sys!sum<a,b>", "3, 0x10, app.exe!operator!=, app.exe!main"]])
def test_xperf_rows_with_several_frames(rows):
    sample = "SampledProfile, 10, app.exe (4), 8, 0xfffff80000000010, 0, app.exe!start, k.sys!leaf, 1, Unbatched\n"
    other = "CSwitch, 10, app.exe (4), 8\nStack, 10, 8, k.sys!swap, app.exe!main\n"
    text = (sample + "".join(f"Stack, 10, 8, {row}\n" for row in rows) + other).encode()
    assert stacks("-", stdin=text) == {("app.exe", "main", "operator!=", "sum<a,b>", "leaf"): 1}
    assert report("info", "-", stdin=text)["notes"][0].endswith("are skipped: 2.")
