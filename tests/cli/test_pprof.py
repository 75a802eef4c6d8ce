"""Other tools' pprof files."""
import re
from collections import Counter

import pytest

from support import pprof
from support.cli import corpus, functions, perfwalk, report, stacks, tool


def events(*arguments, **options):
    return [(event["name"], event["unit"], event["samples"], event["weight"])
            for event in report("info", *arguments, **options)["events"]]


def cpu_profile():
    profile = pprof.Profile(("samples", "count"), ("cpu", "milliseconds"))
    main, parse = profile.location("main"), profile.location("peek", "next", "parse")
    profile.sample([parse, main], 3, 30)
    profile.sample([main], 1, 10)
    return profile


@pytest.mark.parametrize("name", ["sample.cpu", "simple.pb.gz", "large.cpu"])
def test_corpus_matches_go_tool_pprof(name):
    path = corpus(f"pprof/{name}")
    top = report("top", path)
    total, theirs = pprof.go_top(path, top["unit"], "-symbolize=none")
    assert top["total"] == total
    modules = Counter(row["name"] for row in top["functions"])  # pprof merges a name's rows across modules.
    ours = {row["name"]: (row["self"], row["total"]) for row in top["functions"]
            if row["resolved"] and modules[row["name"]] == 1}
    assert ours and ours == {name: theirs.get(name) for name in ours}


def test_each_sample_type_is_an_event(tmp_path):
    path = cpu_profile().save(tmp_path / "cpu.pb.gz")
    assert events(path) == [("samples", "samples", 4, 4), ("cpu", "nanoseconds", 4, 40e6)]
    assert stacks(path) == {("main",): 10e6, ("main", "parse", "next", "peek"): 30e6}
    assert stacks(path, "--event", "samples", "--no-inline") == {("main",): 1, ("main", "parse"): 3}


def test_a_heap_profile_opens_on_the_type_that_it_names():
    profile = pprof.Profile(("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_space", "bytes"))
    profile.fields.append((pprof.DEFAULT_SAMPLE_TYPE, profile.string("alloc_space")))
    profile.sample([profile.location("freed")], 2, 4096, 0)
    profile.sample([profile.location("kept")], 1, 16, 16)
    assert events("-", stdin=profile.encode()) == [
        ("alloc_objects", "events", 2, 3), ("alloc_space", "bytes", 2, 4112), ("inuse_space", "bytes", 1, 16)]
    assert report("top", "-", stdin=profile.encode())["total"] == 4112


def test_labels_give_threads_and_times():
    profile = pprof.Profile(("samples", "count"))
    profile.sample([profile.location("early")], 1, thread="io", thread_id="7", timestamp_ns=5 * 10**9)
    profile.sample([profile.location("late")], 1, thread="db", tid=8, timestamp_ns=7 * 10**9)
    for options, name in [(["--comm", "db"], "late"), (["--tid", 7], "early"), (["--time", "1-3"], "late")]:
        assert list(functions("-", *options, stdin=profile.encode())) == [name]


def test_bare_addresses_are_named_from_the_binary(tmp_path):
    (tmp_path / "library.c").write_text("int wanted(int x) { return x * 3; }\n")
    library = tmp_path / "library.so"
    tool("gcc", "-shared", "-Wl,--build-id=0x0123456789abcdef", tmp_path / "library.c", "-o", library)
    offset = int(re.search(r"(\w+) T wanted", tool("nm", library))[1], 16)
    profile = pprof.Profile(("samples", "count"))
    mapping = profile.mapping("/gone/library.so", 0x7f0000001000, 0x1000, "0123456789abcdef")
    profile.sample([profile.location(mapping=mapping, address=0x7f0000000000 + offset + 1)], 1)
    assert report("symbols", "-", stdin=profile.encode())["named"] == 0
    assert list(functions("-", "--debug-dir", tmp_path, stdin=profile.encode())) == ["wanted"]


def test_what_is_skipped_is_counted():
    profile = cpu_profile()
    profile.sample([profile.location("short")], 1)
    profile.sample([profile.location("shrank")], 0, -5)
    profile.sample([99], 1, 10)
    info = report("info", "-", stdin=profile.encode())
    assert info["events"][1]["weight"] == 50e6
    assert [re.search(r"^\w+ \w+", note)[0] for note in info["notes"] if ": 1." in note] == [
        "Damaged samples", "Negative values", "References to"]


def test_a_file_cut_short():
    whole = cpu_profile().encode()
    info = report("info", "-", stdin=whole[:-2])
    assert info["events"][1]["weight"] == 40e6 and "cut short" in info["notes"][0]
    assert "cut short" in perfwalk("info", "-", stdin=whole[:40], status=1).stderr


def test_inline_frames_count_towards_the_limit_on_depth():
    profile = pprof.Profile(("samples", "count"))
    deep = profile.location(*["f"] * 1000)
    profile.sample([deep] * 101, 1)
    assert "more frames than" in perfwalk("info", "-", stdin=profile.encode(), status=1).stderr
