"""Raw Windows traces, alone and in archives."""
import re
import zipfile

import pytest
from support.cli import FIXTURES, corpus, functions, perfwalk, report, stacks
from support.etl import APP, GUID, KERNEL, NTDLL, PID, THREAD_START, TID, Trace, machine, save


def archive(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name, content in members.items():
            out.writestr(name.replace("_", "."), content)
    return path


def addresses(*arguments):
    """Self weight for each stack, as the addresses that stand for its frames."""
    found = {}
    for path, weight in stacks("--by", "none", *arguments).items():
        key = tuple(int(match[0], 16) for name in path if (match := re.search("0x[0-9a-f]+", name)))
        found[key] = found.get(key, 0) + weight
    return found


def causes(*arguments):
    return {(problem["cause"], problem["module"] or ""): problem for problem in report("symbols", *arguments)["problems"]}


def test_real_trace_has_perfviews_samples():
    path = corpus("etl/net.4.5.2.x64.etl.zip")
    baseline = corpus("etl/expected/net.4.5.2.x64.baseline.txt").read_text()
    expected = int(re.search(r"COUNT Windows Kernel/PerfInfo/Sample:(\d+)", baseline)[1])
    info = report("info", path)
    assert [(event["samples"], event["weight"]) for event in info["events"]] == [(expected, expected)]
    assert not info["notes"]
    problems = causes(path)
    assert problems["no-call-graph", ""]["total"] == 2
    # PerfView's baseline shows the start of this GUID.
    assert re.search(r"ntdll.pdb with the identity 6048FDB62DCD41C18\w{15}2", " ".join(
        line for problem in report("symbols", path)["problems"] for line in problem["evidence"]))


def test_real_trace_without_samples_says_how_to_record():
    message = perfwalk("info", corpus("etl/SelfDescribingSingleEvent.etl"), status=1).stderr
    assert "no CPU samples" in message and "wpr -start CPU" in message


@pytest.mark.parametrize("packed", [False, True])
def test_samples_meet_their_stacks_in_any_order(tmp_path, packed):
    trace = machine()
    trace.stack(200, PID, TID, [APP + 0x20, THREAD_START])
    trace.sampled_stack(100, PID, TID, [APP + 0x10, APP + 0x30, THREAD_START])
    trace.sample(200, TID, APP + 0x20)
    trace.stack(300, PID, TID, [APP + 0x99, THREAD_START])
    path = save(tmp_path, trace, packed=packed)
    assert addresses(path) == {(0x100, 0x30, 0x10): 1, (0x100, 0x20): 1}
    assert report("info", path)["format"] == "etl"
    assert report("symbols", path)["complete_stacks"] == 1
    assert ["worker" in " ".join(names[:2]) for names in stacks("--by", "thread", path)] == [True, True]


def test_key_means_its_next_definition(tmp_path):
    trace = machine()
    for time, leaf in ((100, 0x10), (300, 0x20)):
        trace.sample(time, TID, KERNEL + leaf)
        trace.stack_key(time, PID, TID, 7, kernel=True)
        trace.stack_key(time, PID, TID, 8)
        trace.define_key(time + 50, 7, [KERNEL + leaf, KERNEL + leaf + 0x200])
    trace.define_key(900, 8, [APP + 0x40, THREAD_START])
    assert addresses(save(tmp_path, trace)) == {(0x100, 0x40, 0x210, 0x10): 1, (0x100, 0x40, 0x220, 0x20): 1}


def test_one_deferred_walk_serves_a_stay_in_the_kernel(tmp_path):
    trace = machine()
    trace.sampled_stack(100, PID, TID, [KERNEL + 0x10])
    trace.sampled_stack(200, PID, TID, [KERNEL + 0x20])
    trace.stack(200, PID, TID, [APP + 0x40, THREAD_START])
    trace.sampled_stack(300, PID, TID, [KERNEL + 0x30])
    trace.sampled_stack(400, PID, TID, [APP + 0x50, THREAD_START])
    assert addresses(save(tmp_path, trace)) == {(0x100, 0x40, 0x10): 1, (0x100, 0x40, 0x20): 1, (0x30,): 1,
                                                (0x100, 0x50): 1}


def test_idle_samples_count_only_in_deferred_calls(tmp_path):
    trace = machine()
    trace.sample(100, 0, KERNEL + 0x10)
    assert "idle" in perfwalk("info", save(tmp_path, trace), status=1).stderr
    trace.sample(200, 0, KERNEL + 0x20, in_dpc=True)
    assert addresses(save(tmp_path, trace)) == {(0x20,): 1}


def test_ids_and_addresses_are_reused(tmp_path):
    trace, plugin = machine(), 0x2_0000_0000
    trace.image(PID, plugin, 0x1000, r"C:\first.dll", time=50, hook=0x30A)
    trace.image(PID, plugin, 0x1000, r"C:\first.dll", time=150, hook=0x1402)
    trace.image(PID, plugin - 0x1000, 0x2000, r"C:\second.dll", time=250, hook=0x30A)
    trace.process(9, "other.exe", started=350)
    trace.thread(9, TID, started=360)
    for time in (100, 200, 300):
        trace.sampled_stack(time, PID, TID, [plugin + 8, THREAD_START])
    trace.sample(400, TID, plugin + 8)
    nodes = report("tree", save(tmp_path, trace))["nodes"]
    assert {node["name"]: node["total"] for node in nodes if node["depth"] == 0} == {"app.exe": 3, "other.exe": 1}
    assert sorted(node["module"] or "" for node in nodes if node["self"]) == ["", "", "first.dll", "second.dll"]


def test_32_bit_kernel(tmp_path):
    trace = Trace(pointer_size=4)
    trace.process(PID, "old.exe")
    trace.thread(PID, TID)
    trace.image(PID, 0x40_0000, 0x1000, r"C:\old.exe")
    trace.image(0, 0x8000_0000, 0x1000, r"C:\Windows\ntoskrnl.exe")
    trace.sampled_stack(100, PID, TID, [0x8000_0010, 0x40_0020, 0x40_0030])
    path = save(tmp_path, trace)
    assert addresses(path) == {(0x30, 0x20, 0x10): 1}
    assert "/Oy-" in causes(path)["no-frame-pointers", "old.exe"]["fix"]


def test_each_cause_has_its_own_fix(tmp_path):
    trace, generated = machine(), 0x5_0000_0000
    trace.thread(9, 10)
    trace.sampled_stack(100, PID, TID, [generated, APP + 0x11, THREAD_START])
    trace.sampled_stack(200, PID, TID, [APP + 0x10, generated + 1])
    trace.sampled_stack(300, PID, TID, [APP + 0x10] * 192)
    trace.sampled_stack(400, PID, TID, [APP + 0x10, APP + 0x21])
    trace.sample(500, 10, APP)
    problems = causes(save(tmp_path, trace))
    expected = {
        ("pdb-missing", "app.exe"): "debug = true",
        ("pdb-missing", "ntdll.dll"): "--symbol-server https://msdl.microsoft.com/download/symbols",
        ("generated-code", ""): "runtime's own events",
        ("no-mapping", ""): "PROC_THREAD+LOADER",
        ("no-unwind-info", ""): "RtlAddGrowableFunctionTable",
        ("depth-limit", ""): "recurses",
        ("broken-stack", ""): "disablepagingexecutive",
        ("no-call-graph", ""): "-stackwalk Profile",
    }
    assert problems.keys() == expected.keys()
    for key, words in expected.items():
        assert [other for other, problem in problems.items() if words in problem["fix"]] == [key]


def test_unmerged_trace(tmp_path):
    trace = machine(merged=False)
    trace.sampled_stack(100, PID, TID, [APP + 0x10, THREAD_START])
    assert "xperf -merge" in causes(save(tmp_path, trace))["unmerged-trace", "app.exe"]["fix"]


@pytest.mark.parametrize("frame, cause, words", [
    ("app.exe!<Symbols disabled>", "symbols-disabled", "Load Symbols"),
    ("app.exe!<PDB not found>", "pdb-missing", "debug = true"),
    ("app.exe!?", "pdb-missing", "export again"),
    ("app.exe+0x1a2b", "pdb-missing", "--debug-dir"),
    ("ntdll.dll!<PDB not found>", "pdb-missing", "_NT_SYMBOL_PATH"),
    ("app.exe!<Missing ImageId event>", "unmerged-trace", "xperf -merge"),
    ("?!?", "no-mapping", "DotNET"),
])
def test_gaps_in_text_get_windows_advice(frame, cause, words):
    problems = report("symbols", "-", stdin=f"app.exe!main;{frame} 5\n".encode())["problems"]
    assert [problem["cause"] for problem in problems] == [cause]
    assert words in problems[0]["fix"]


def test_diagsession_merges_its_traces(tmp_path):
    kernel, identities = machine(merged=False), Trace()
    kernel.sampled_stack(100, PID, TID, [APP + 0x10, THREAD_START])
    identities.identity(PID, NTDLL, GUID, 0x1A, "ntdll.pdb")
    path = archive(tmp_path / "report.diagsession", metadata_xml="<x/>", ids_etl=identities.to_bytes(),
                   kernel_etl=kernel.to_bytes(), again_ETL=kernel.to_bytes(packed=True), junk_etl=b"not a trace")
    assert addresses(path) == {(0x100, 0x10): 1}
    assert causes(path)["pdb-missing", "ntdll.dll"]["evidence"][0].endswith("0E0F101A")
    assert "junk.etl" in report("info", path)["notes"][0]


def test_traces_of_different_boots_keep_their_own_images(tmp_path):
    first, second = machine(), Trace(booted_at=133 * 10**15)
    second.image(PID, APP, 0x10000, r"C:\later.exe")
    for trace in (first, second):
        trace.sampled_stack(100, PID, TID, [APP + 0x10])
    path = archive(tmp_path / "two.zip", a_etl=first.to_bytes(), b_etl=second.to_bytes())
    assert {row["module"] for row in report("top", path)["functions"] if row["self"]} == {"app.exe", "later.exe"}


def test_bad_archives_are_explained(tmp_path):
    path = archive(tmp_path / "notes.zip", notes_txt="hello")
    assert "no .etl trace" in perfwalk("info", path, status=1).stderr
    path.write_bytes(path.read_bytes()[:-30])
    assert "cut short" in perfwalk("info", path, status=1).stderr


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_a_members_name_need_not_be_ascii(tmp_path, locale):
    trace = machine()
    trace.sampled_stack(100, PID, TID, [APP + 0x10, THREAD_START])
    path = archive(tmp_path / "one.zip", **{"größe_etl": trace.to_bytes()})
    assert report("top", path, env={"LC_ALL": locale})["total"] == report("top", save(tmp_path, trace))["total"]


def test_a_damaged_list_of_members_is_noted(tmp_path):
    trace = machine()
    trace.sampled_stack(100, PID, TID, [APP + 0x10, THREAD_START])
    path = archive(tmp_path / "two.zip", first_etl=trace.to_bytes(), second_etl=trace.to_bytes())
    path.write_bytes(b"XXXX".join(path.read_bytes().rsplit(b"PK\1\2", 1)))
    assert "traces may be missing" in report("info", path)["notes"][0]


def test_damage_and_losses_are_reported(tmp_path):
    trace = machine(lost=12)
    for time in range(100, 1300, 100):
        trace.sampled_stack(time, PID, TID, [APP + 0x10, THREAD_START])
    path = save(tmp_path, trace, packed=True)
    path.write_bytes(path.read_bytes()[:-10])
    notes = " ".join(report("info", path)["notes"])
    assert "1 of 5 buffers" in notes and "lost 12 events" in notes
    assert sum(row["self"] for row in functions(path).values()) == 8


def test_a_diagsession_that_is_a_compound_file():
    """The file holds plain.etl. wimlib packed its chunks, and libgsf wrote the container."""
    session = FIXTURES / "seeds/diagsession/compound.diagsession"
    assert stacks(session) == stacks(FIXTURES / "seeds/etl/plain.etl")
    assert "cut short" in perfwalk("info", "-", stdin=session.read_bytes()[:1000], status=1).stderr
