"""pprof as the portable snapshot: what a colleague without the binaries sees, and what `go tool pprof` does."""
import gzip
import re
import shutil
import zlib

import pytest

from support import pprof
from support.cli import FIXTURES, functions, perfwalk, record, report, stacks, tool
from support.etl import Trace
from support.windows_builds import build_c

TRACE = FIXTURES / "seeds/trace-event/edges.json"
DEMO = FIXTURES / "snapshots/two-programs.pb.gz"
VERSION_1 = FIXTURES / "snapshots/version-1.pb.gz"

LIBRARY = """
static __attribute__((noinline)) long secret_spin(long n) { volatile long sum = 0; while (n--) sum += n; return sum; }
long library_entry(long n) { return secret_spin(n) + 1; }
"""
PROGRAM = """
#include <time.h>
long library_entry(long n);
static inline __attribute__((always_inline)) long inlined_step(void) { return library_entry(1000000) + 1; }
int main(void) {
    volatile char password[] = "hunter2-on-the-stack";
    while (clock() < CLOCKS_PER_SEC / 5)
        inlined_step();
    return !password[0];
}
"""


def snapshot(folder, *arguments, **options):
    path = folder / "snapshot.pb.gz"
    perfwalk("export", "-o", path, *arguments, **options)
    return path


def answers(*arguments):
    """What the reports say. Rows of equal weight may come in any order."""
    info, tree = report("info", *arguments), report("tree", "--by", "thread", *arguments)
    return {"events": info["events"], "notes": info["notes"], "symbols": report("symbols", *arguments),
            "nodes": sorted(tuple(node.items()) for node in tree["nodes"]), "stacks": stacks(*arguments),
            "functions": sorted(map(str, report("top", *arguments)["functions"]))}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A program with a stripped library, its answers and its snapshot. The binaries are gone afterwards,
    and the recording has no build ids, so the export has to have taken them from the files."""
    folder = tmp_path_factory.mktemp("snapshot")
    binaries, debug = folder / "binaries", folder / "debug"
    binaries.mkdir()
    debug.mkdir()
    library = binaries / "libwork.so"
    tool("gcc", "-O2", "-g", "-shared", "-fPIC", "-Wl,--build-id", "-xc", "-", "-o", library, input=LIBRARY)
    tool("objcopy", "--only-keep-debug", library, debug / "libwork.so.debug")
    tool("strip", library)
    tool("gcc", "-O2", "-g", "-xc", "-", "-xnone", library, "-o", binaries / "app", input=PROGRAM)
    data = record(folder / "perf.data", [binaries / "app"], "-F", "1000", "--no-buildid", "--call-graph", "dwarf")
    expected = [(options, answers(data, *options)) for options in ([], ["--time", "0.05-0.1"])]
    without_inlines = stacks(data, "--no-inline")
    path = snapshot(folder, data)
    shutil.rmtree(binaries)
    return {"data": data, "path": path, "expected": expected, "without_inlines": without_inlines, "debug": debug,
            "library": library}


def test_without_the_binaries_the_answers_are_the_same(recorded):
    for options, expected in recorded["expected"]:
        assert answers(recorded["path"], *options) == expected
    assert stacks(recorded["path"], "--no-inline") == recorded["without_inlines"]
    assert "inlined_step" in functions(recorded["path"])
    assert "stripped" in [problem["cause"] for problem in report("symbols", recorded["path"])["problems"]]


def test_another_build_at_the_same_path_changes_nothing(recorded):
    recorded["library"].parent.mkdir()
    try:
        tool("gcc", "-shared", "-fPIC", "-Wl,--build-id", "-xc", "-", "-o", recorded["library"], input=LIBRARY)
        assert answers(recorded["path"]) == recorded["expected"][0][1]
    finally:
        shutil.rmtree(recorded["library"].parent)


@pytest.mark.parametrize("options", [[], ["--hide", "^main$"]])
def test_gaps_are_named_later_from_build_ids(recorded, tmp_path, options):
    path = snapshot(tmp_path, recorded["path"], *options)
    gaps = sum(row["self"] for row in functions(path).values() if row["module"] == "libwork.so" and not row["resolved"])
    assert functions(path, "--debug-dir", recorded["debug"])["secret_spin"]["self"] == gaps > 0


def test_gaps_are_named_later_from_pdb_identities(tmp_path):
    (tmp_path / "build").mkdir()
    app = build_c(tmp_path / "build")
    trace, base = Trace(), 0x7FF6_1234_0000
    trace.process(4120, "app.exe")
    trace.thread(4120, 8)
    trace.image(4120, base, app.size, r"C:\work\app.exe")
    trace.identity(4120, base, app.guid, app.age, r"C:\build\app.pdb")
    trace.sampled_stack(100, 4120, 8, [base + app.addresses_of("hidden_work")[0]])
    path = snapshot(tmp_path, "-", stdin=trace.to_bytes())
    assert report("symbols", path)["named"] == 0
    assert "hidden_work" in functions(path, "--debug-dir", app.pdb)


def test_no_stack_memory_is_kept(recorded):
    assert b"hunter2-on-the-stack" in recorded["data"].read_bytes()
    assert b"hunter2" not in gzip.decompress(recorded["path"].read_bytes())


def test_a_snapshot_of_a_snapshot_is_the_same_file(tmp_path):
    once = snapshot(tmp_path, VERSION_1).rename(tmp_path / "once.pb.gz")
    assert snapshot(tmp_path, once).read_bytes() == once.read_bytes()


def test_a_large_snapshot_is_one_gzip_member_whatever_the_threads(tmp_path):
    names = [b"f%d_" % i + b"x" * 100_000 for i in range(100)]
    source = tmp_path / "long.folded"
    source.write_bytes(b"".join(b"main;%s 1\n" % name for name in names))
    packed = [snapshot(tmp_path, source, env={"PERFWALK_THREADS": count}).read_bytes() for count in "13"]
    member = zlib.decompressobj(wbits=31)
    content = member.decompress(packed[0])
    assert member.eof and not member.unused_data and packed[0] == packed[1]
    assert re.findall(rb"f\d+_x{100000}", content) == names


def test_go_tool_pprof_reads_every_function(tmp_path):
    path = snapshot(tmp_path, DEMO)
    top = report("top", DEMO)
    total, theirs = pprof.go_top(path, top["unit"])
    flat = {}
    for row in top["functions"]:
        flat[row["name"]] = flat.get(row["name"], 0) + row["self"]
    assert total == top["total"]
    assert {name: theirs[name][0] for name in flat} == flat
    assert theirs["index::words"][1] == functions(DEMO)["index::words"]["total"]
    assert "perfwalk" not in pprof.go_pprof("-top", path)


def test_go_tool_pprof_totals_hold_with_fractions_and_parallel_work(tmp_path):
    path = snapshot(tmp_path, "-", stdin=b"".join(b"main;f%d 0.4\n" % i for i in range(50)) + b"main;aside_[p] 99\n")
    assert pprof.go_top(path, "samples")[0] == 20
    assert stacks(path)["main", "f7"] == 0.4 and stacks(path)["main", "aside"] == 99


def test_every_event_is_kept_and_the_chosen_one_opens(tmp_path):
    source = FIXTURES / "seeds/trace-event/whole.json"
    path = snapshot(tmp_path, source, "--event", "async-time")
    assert report("info", path)["events"] == report("info", source)["events"]
    assert list(functions(path)) == ["read"]
    assert pprof.go_top(path, "nanoseconds")[0] == 20000


def test_labels_are_as_documented(tmp_path):
    assert pprof.labels(snapshot(tmp_path, TRACE, "--tid", 8)) == [
        {"pid": 7, "tid": 8, "comm": "server", "thread_comm": "worker", "timestamp_ns": 112000, "perfwalk.calls": 1}]


def test_a_selection_says_so_and_names_nothing_else(tmp_path):
    path = snapshot(tmp_path, TRACE, "--comm", "worker")
    assert "selection" in report("info", path)["notes"][0]
    assert b"parse" not in gzip.decompress(path.read_bytes())


def test_hidden_functions_do_not_give_their_calls_to_the_caller(tmp_path):
    nodes = report("tree", snapshot(tmp_path, TRACE, "--hide", "parse"))["nodes"]
    assert [(node["calls"], node["self"]) for node in nodes if node["name"] == "main"] == [(1, 100000)]


def test_a_comparison_stays_one(tmp_path):
    counts = b"main;a 10 30\nmain;b 5 0\n"
    assert report("diff", snapshot(tmp_path, "-", stdin=counts))["functions"] == report(
        "diff", "-", stdin=counts)["functions"]


def test_a_file_that_pprof_rewrote_is_read_as_plain_pprof(tmp_path):
    path = tmp_path / "rewritten.pb.gz"
    pprof.go_pprof("-proto", "-tagfocus=comm=xz", f"-output={path}", DEMO)
    assert "rewritten by another tool" in report("info", path)["notes"][0]
    assert sum(stacks(path).values()) == sum(stacks(DEMO, "--comm", "xz").values())


def test_a_newer_version_is_read_as_plain_pprof():
    newer = gzip.decompress(VERSION_1.read_bytes()).replace(b'"version":1', b'"version":2')
    info = report("info", "-", stdin=newer)
    assert "newer perfwalk" in info["notes"][0] and info["events"][0]["weight"] == 3340


def test_the_demo_has_a_gap_to_explain():
    assert DEMO.stat().st_size < 150_000
    problem = report("symbols", DEMO)["problems"][0]
    assert problem["cause"] == "stripped" and problem["module"].startswith("liblzma") and problem["fix"]
