"""The forms and records of perf.data, on public recordings and on generated ones."""
import csv
import struct

import pytest
from support import perf_data as pd
from support import pprof
from support.cli import FIXTURES, corpus, functions, perfwalk, report, stacks, tool
from support.perf_data import IN_KERNEL, IN_USER, KERNEL, PID, Event, PerfData
from support.perf_stacks import our_stacks

CODE, KERNEL_CODE = 0x10000, 0xffffffffc0000000


def started(**options):
    data = PerfData(**options)
    data.comm("app")
    data.mmap("/absent/app", CODE, 0x4000)
    return data


def totals(path, **options):
    return [(event["samples"], event["weight"]) for event in report("info", path, **options)["events"]
            if event["name"] != "wall-time"]


def notes(path):
    return "\n".join(report("info", path)["notes"])


def frames_by_time(path):
    return {time: stack.frames for (_, time), stack in our_stacks(path).items()}


def test_public_recordings_have_perfs_counts():
    expected = {}
    for row in csv.DictReader(corpus("perf-data/EXPECTED.tsv").open(), delimiter="\t"):
        expected.setdefault(row["file"], []).append((int(row["samples"]), int(row["weight"])))
    del expected["gpl-hotspot-true.v1.data"]
    assert {name: totals(corpus("perf-data") / name) for name in expected} == expected


def test_legacy_and_private_formats_are_explained():
    assert "legacy perf.data" in perfwalk("info", corpus("perf-data/gpl-hotspot-true.v1.data"), status=1).stderr
    assert "private record" in perfwalk("info", corpus("perf-data/chromiumos-piped.powerpc.data"), status=1).stderr


def test_hybrid_recording_opens_on_the_busy_core():
    assert report("top", corpus("perf-data/gpl-perfparser-cpp-inlining.data"))["total"] == 590874973


def test_seeds_load():
    assert all(totals(seed)[0][0] > 0 for seed in (FIXTURES / "seeds/perf").iterdir())


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("options", [{}, {"order": ">"}, {"order": ">", "narrow_words": True}, {"attr_size": 64},
                                     {"attr_size": 200}], ids=str)
def test_any_writer(tmp_path, form, options):
    data = started(**options)
    data.sample(CODE + 0x10, [IN_USER, CODE + 0x10, CODE + 0x21], time=7, period=5, tid=PID + 1)
    path = tmp_path / "perf.data"
    path.write_bytes(getattr(data, form)())
    assert {moment: stack.frames for moment, stack in our_stacks(path).items()} == {
        (PID + 1, 7): (("app", 0x10), ("app", 0x20))}
    assert totals("-", stdin=path.read_bytes()) == [(1, 5)]
    assert data.architecture in perfwalk("info", path).stdout


def test_every_sample_field(tmp_path):
    everything = (pd.WEIGHT_STRUCT * 2 - 1) & ~pd.WEIGHT
    event = Event(everything, kind=4, read_format=pd.READ_GROUP_WITH_IDS, registers=0b11,
                  branches=pd.BRANCH_HW_INDEX | pd.BRANCH_COUNTERS)
    data = started(events=[event])
    data.sample(CODE, counters=[9], branches=[(1, 2), (3, 4)], registers=[5, 6], stack=bytes(24), address=0xabc0,
                weight=3 << 32 | 250, source=0x142)
    perfwalk("export", "--to", "pprof", "-o", tmp_path / "out", data.save(tmp_path / "perf.data"))
    assert {0xabc0, 250, 0x142} <= set(pprof.labels(tmp_path / "out")[0].values())
    assert totals(tmp_path / "perf.data") == [(1, 9)]


def test_events_keep_file_order_units_and_layouts(tmp_path):
    data = started(events=[Event(kind=0), Event(pd.BASIC & ~pd.PERIOD, config=2, period=3), Event(config=1)])
    data.sample(CODE, event=1)
    data.sample(CODE, event=2, period=250)
    events = report("info", data.save(tmp_path / "perf.data"))["events"]
    assert [(event["name"], event["unit"], event["weight"]) for event in events] == [
        ("cycles", "events", 0), ("page-faults", "events", 3), ("task-clock", "nanoseconds", 250)]


def test_leader_sampling_weighs_by_growth_in_time_order(tmp_path):
    member = Event(pd.BASIC | pd.READ, read_format=pd.READ_GROUP_WITH_IDS)
    data = started(events=[member, Event(member.fields, config=2, read_format=member.read_format)])
    for time, counters in (30, [300, 9]), (20, [200, 4]), (10, [100, 4]):
        data.sample(CODE, time=time, counters=counters)
    assert totals(data.save(tmp_path / "perf.data")) == [(3, 300), (2, 9)]


def test_maps_follow_time_and_not_file_order(tmp_path):
    data = started()
    for time, offset in (5, 0x1008), (15, 0x1008), (16, 0x3008), (17, 0x8), (45, 0x1008):
        data.sample(CODE + offset, time=time)
    data.sample(CODE + 0x1008, time=46, pid=PID + 1)
    data.sample(CODE + 0x3008, time=55)
    data.comm("next", time=50, is_exec=True)
    data.mmap("/absent/late", CODE + 0x1000, 0x1000, time=40)
    data.fork(PID + 1, PID + 1, time=30)
    data.mmap("/absent/plugin", CODE + 0x1000, 0x1000, offset=0x7000, time=10)
    path = data.save(tmp_path / "perf.data")
    assert {time: frames[0] for time, frames in frames_by_time(path).items()} == {
        5: ("app", 0x1008), 15: ("plugin", 0x7008), 16: ("app", 0x3008), 17: ("app", 0x8), 45: ("late", 0x8),
        46: ("plugin", 0x7008), 55: ("[unknown]", CODE + 0x3008)}
    assert {node["name"]: node["total"] for node in report("tree", path)["nodes"] if not node["depth"]} == {
        "app": 6, "next": 1}


def test_deferred_chains_are_joined_by_thread_and_cookie(tmp_path):
    data = started()
    for time, cookie in (1, 11), (2, 11), (3, 12):
        data.sample(KERNEL_CODE, [IN_KERNEL, KERNEL_CODE, pd.DEFERRED, cookie], time=time, misc=KERNEL)
    data.deferred_chain(12, [CODE + 0x30], time=4, tid=PID + 1)
    data.deferred_chain(11, [CODE + 0x10, CODE + 0x21], time=4)
    found = our_stacks(data.save(tmp_path / "perf.data"))
    assert found[PID, 1].frames == found[PID, 2].frames == (("app", 0x10), ("app", 0x20))
    assert not found[PID, 3].frames and not found[PID, 3].complete


def test_lbr_call_stack(tmp_path):
    data = started(events=[Event(pd.BASIC | pd.CALLCHAIN | pd.BRANCH_STACK, branches=pd.LBR_CALL_STACK)])
    calls = [(CODE + 0x210, CODE + 0x100), (CODE + 0x310, CODE + 0x200)]
    data.sample(CODE + 0x110, [IN_USER, CODE + 0x110, CODE + 0x999], time=1, branches=calls)
    data.sample(KERNEL_CODE, [IN_KERNEL, KERNEL_CODE], time=2, misc=KERNEL, branches=calls)
    callers = (("app", 0x210), ("app", 0x310))
    assert frames_by_time(data.save(tmp_path / "perf.data")) == {1: (("app", 0x110), *callers),
                                                                 2: (("app", 0x100), *callers)}


def test_bpf_names_hold_for_their_time(tmp_path):
    data = started()
    data.kernel_symbol("bpf_prog_first", KERNEL_CODE, 0x100, time=10)
    data.kernel_symbol("bpf_prog_first", KERNEL_CODE, 0x100, time=20, remove=True)
    data.kernel_symbol("bpf_prog_second", KERNEL_CODE, 0x100, time=30)
    for time, period in (15, 1), (25, 2), (35, 4):
        data.sample(KERNEL_CODE + 8, time=time, period=period, misc=KERNEL)
    rows = functions(data.save(tmp_path / "perf.data"))
    assert {name: row["self"] for name, row in rows.items() if row["resolved"]} == {"bpf_prog_first": 1,
                                                                                    "bpf_prog_second": 4}


def test_causes_that_the_recording_shows(tmp_path):
    data = started(events=[Event(pd.BASIC)])
    data.sample(0x999999, period=1)
    data.sample(KERNEL_CODE, period=2, misc=KERNEL)
    data.sample(KERNEL_CODE, period=4, misc=pd.GUEST_KERNEL)
    problems = {row["cause"]: row["total"] for row in report("symbols", data.save(tmp_path / "perf.data"))["problems"]}
    assert problems == {"no-mapping": 1, "kernel-hidden": 2, "guest-code": 4, "no-call-graph": 7}


def test_completeness_is_not_claimed_without_the_binaries(tmp_path):
    data = started()
    data.sample(CODE, [IN_USER, CODE, CODE + 0x20])
    assert report("symbols", data.save(tmp_path / "perf.data"))["complete_stacks"] is None


@pytest.mark.parametrize("closing, lost", [(None, 12), (13, 13)])
def test_a_loss_is_counted_once(tmp_path, closing, lost):
    data = started()
    data.sample(CODE)
    for count in 5, 7:
        data.add_with_trailer(2, data.words(1, count), PID, PID, 200)
    if closing:
        data.add_with_trailer(13, data.words(closing), PID, PID, 0)
    path = data.save(tmp_path / "perf.data")
    assert report("info", path)["events"][0]["lost"] == lost
    assert f"lost while recording: {lost}." in notes(path)


def test_odd_records_are_skipped_and_counted(tmp_path):
    data = started()
    data.add(4242, b"odd")
    data.add(66, data.pack("I", 5))
    data.records.append(b"\xff" * 5)
    data.add(9, data.words(1, CODE))
    data.sample(CODE)
    path = data.save(tmp_path / "perf.data")
    assert totals(path) == [(1, 1)]
    assert "skipped: 1, the first of type 4242" in notes(path) and "no event were skipped: 1" in notes(path)


@pytest.mark.parametrize("kind", [81, 83])
def test_records_run_across_compressed_chunks(tmp_path, kind):
    plain, data = started(), PerfData()
    for index in range(5000):
        plain.sample(CODE + index, [IN_USER, CODE + index], period=index)
    (tmp_path / "records").write_bytes(b"".join(plain.records))
    tool("zstd", "-q", tmp_path / "records")
    packed = (tmp_path / "records.zst").read_bytes()
    for start in range(0, len(packed), 1001):
        chunk = packed[start:start + 1001]
        data.add(kind, chunk if kind == 81 else data.words(len(chunk)) + chunk + bytes(-len(chunk) % 8))
        data.add(68, b"")
    assert totals(data.save(tmp_path / "perf.data")) == [(5000, sum(range(5000)))]


def test_a_file_cut_short_gives_its_whole_samples(tmp_path):
    data = started()
    for index in range(10):
        data.sample(CODE, time=index)
    whole = data.as_file()
    path = tmp_path / "perf.data"
    path.write_bytes(whole[:whole.index(data.records[-3]) + 20])
    assert totals(path) == [(7, 7)]
    assert "cut short" in notes(path)
    path.write_bytes(whole[:50])
    assert "header is cut short" in perfwalk("info", path, status=1).stderr


def jit_entry(kind, time, body):
    return struct.pack("<IIQ", kind, len(body) + 16, time) + body


def jit_load(time, start, index, name):
    return jit_entry(0, time, struct.pack("<IIQQQQ", PID, PID, start, start, 16, index) + name + bytes(17))


@pytest.mark.parametrize("monotonic, named", [(True, {"first": 1, "second": 2 + 4, "alone": 8}),
                                              (False, {"second": 4, "alone": 8})])
def test_jitdump_names_code_by_time(tmp_path, monotonic, named):
    move = jit_entry(1, 30, struct.pack("<II5Q", PID, PID, CODE + 0x100, CODE, CODE + 0x100, 16, 2))
    (tmp_path / f"jit-{PID}.dump").write_bytes(
        struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, PID, 0, 0) + jit_load(10, CODE, 1, b"first") +
        jit_load(20, CODE, 2, b"second") + move + jit_load(31, CODE + 0x200, 3, b"alone"))
    data = PerfData([Event(monotonic=monotonic)])
    data.comm("app")
    data.mmap("//anon", CODE, 0x1000)
    data.mmap(f"/absent/jit-{PID}.dump", 0x90000, 0x1000)
    for time, offset, period in (15, 0, 1), (25, 0, 2), (35, 0x100, 4), (35, 0x200, 8), (35, 0x210, 16):
        data.sample(CODE + offset, time=time, period=period)
    path = data.save(tmp_path / "perf.data")
    assert {name: row["self"] for name, row in functions(path).items() if row["resolved"]} == named
    assert sum(stacks(path).values()) == 31
    assert ("-k mono" in notes(path)) != monotonic
    (tmp_path / f"jit-{PID}.dump").unlink()
    assert f"such as /absent/jit-{PID}.dump" in notes(path)


def test_piped_tracepoint_is_named_from_its_description():
    assert report("info", corpus("perf-data/gpl-perfparser-probe.data.stream.data"))["events"][0]["name"] == (
        "probe_untitled1:main")


def test_v8_lines_whose_paths_came_from_freed_memory(tmp_path):
    script, other = b"/srv/shop/releases/current/app.js", b"/srv/shop/releases/current/lib/prices.js"

    def overwritten(path):
        return b"\xab@\xf7>\0\0\0\0" + b"\x0e\x9d\x19\xd4\x95\0\x21\x07" + path[16:] + b"\0"

    def lines(start, *rows):
        return jit_entry(2, 5, struct.pack("<QQ", start, len(rows)) + b"".join(
            struct.pack("<QII", start + 0x40 + offset, line, 1) + path for offset, line, path in rows))

    (tmp_path / f"jit-{PID}.dump").write_bytes(
        struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0xdeadbeef, PID, 0, 0) +
        lines(CODE + 0x100, (0, 3, other + b"\0")) + jit_load(6, CODE + 0x100, 1, b"JS:*price " + other + b":2:1") +
        lines(CODE, (0, 5, overwritten(script)), (4, 8, overwritten(script)), (8, 3, overwritten(other)),
              (12, 9, overwritten(b"/a/script/that/no/function/has.js"))) +
        jit_load(7, CODE, 2, b"JS:*unique " + script + b":5:16"))
    data = PerfData([Event(monotonic=True)])
    data.comm("node")
    data.mmap("//anon", CODE, 0x1000)
    data.mmap(f"/absent/jit-{PID}.dump", 0x90000, 0x1000)
    for offset, period in (5, 4), (9, 2), (13, 1):
        data.sample(CODE + offset, time=20, period=period)
    found = report("hot", data.save(tmp_path / "perf.data"))["lines"]
    assert [(row["file"], row["line"]) for row in found] == [(script.decode(), 8), (other.decode(), 3), (None, None)]
