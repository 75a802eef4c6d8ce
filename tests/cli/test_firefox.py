"""The Firefox Profiler's formats, as samply and Firefox write them."""
import gzip
import json
import re
from collections import Counter

import pytest
from support.cli import corpus, functions, need, perfwalk, record, report, stacks, tool

META = {"preprocessedProfileVersion": 49, "product": "app", "sampleUnits": {"threadCPUDelta": "µs"}}
TABLES = {
    "stackTable": {"frame": [0, 1, 2], "prefix": [None, 0, 0]},
    "frameTable": {"func": [0, 1, 2], "address": [-1, -1, -1], "inlineDepth": [0, 1, 0]},
    "funcTable": {"name": [0, 1, 2], "resource": [-1, -1, -1]},
}
STRINGS = ["main", "work", "wait"]


def encode(samples, tables=TABLES):
    thread = {"name": "main", "pid": "7.1", "tid": 8, "samples": samples, "stringArray": STRINGS, **tables}
    return json.dumps({"meta": META, "libs": [], "threads": [thread]}).encode()


def test_real_windows_profile():
    path = corpus("firefox-samply/samply-windows-rust.json.gz")
    threads = json.loads(gzip.decompress(path.read_bytes()))["threads"]
    weights = Counter()
    for thread in threads:
        weights[thread["processName"]] += sum(thread["samples"]["weight"])
    event = report("info", path)["events"][0]
    assert (event["samples"], event["weight"]) == (20_981, weights.total())
    assert {node["name"]: node["total"] for node in report("tree", path)["nodes"] if not node["depth"]} == weights
    problems = {problem["module"]: problem for problem in report("symbols", path)["problems"]}
    assert "ntkrnlmp.pdb with the identity 8E0154339DE8EA44AC65562262A984951" in problems["ntoskrnl.exe"]["evidence"][0]
    assert "--symbol-server" in problems["ntoskrnl.exe"]["fix"]
    assert "g02_problem.pdb" in problems["g02_problem.exe"]["fix"]


def count_samples(profile):
    own = sum(len(thread["samples"].get("data") or thread["samples"].get("stack") or []) for thread in profile["threads"])
    return own + sum(map(count_samples, profile.get("processes", [])))


@pytest.mark.parametrize("name, function", [("gecko-2", "frobnicate"), ("processed-3", "frobnicate"),
                                            ("simple-firefox", "gamma"), ("ls-profile", None)])
def test_other_real_profiles(name, function):
    path = corpus(f"firefox-samply/{name}.json")
    document = json.loads(path.read_text())
    info = report("info", path)
    assert (info["format"], info["events"][0]["samples"]) == ("firefox", count_samples(document.get("profile", document)))
    assert function is None or functions(path)[function]["resolved"]


def test_waiting_is_weighed_and_can_be_left_out():
    data = encode({"stack": [1, 2, 2], "time": [0, 1, 9], "weight": [1, 1, 8], "threadCPUDelta": [900, 100, 0]})
    assert stacks("-", stdin=data) == {("app", "main", "work"): 1, ("app", "main", "wait"): 9}
    assert stacks("--event", "cpu-time", "--pid", 7, "-", stdin=data) == {("app", "main", "work"): 900_000,
                                                                          ("app", "main", "wait"): 100_000}
    assert [node["name"] for node in report("tree", "-", stdin=data)["nodes"] if node["inlined"]] == ["work"]


def test_shared_tables():
    shared = {
        "stringArray": STRINGS,
        "stackTable": {"frame": [0, 1, 2], "prefixOffset": [0, 1, 2]},
        "frameTable": {"func": [0, 1, 2], "address": [0, 16, 0], "lib": [0, 0, 0], "flags": [0, 2, 0]},
        "funcTable": {"name": [0, 1, 2], "resource": [0, 0, 0], "flags": [0, 0, 0]},
    }
    threads = [{"tid": str(stack), "samples": {"stack": [stack], "timeDeltas": [1]}} for stack in (1, 2)]
    data = json.dumps({"meta": META, "libs": [{"name": "libwork.so"}], "shared": shared, "threads": threads}).encode()
    assert stacks("-", stdin=data) == {("app", "main", "work"): 1, ("app", "main", "wait"): 1}
    assert [name for name, row in functions("-", stdin=data).items() if row["module"] == "libwork.so"] == ["work"]


def test_bad_references_are_counted_and_the_rest_loads():
    looping = {**TABLES, "stackTable": {"frame": [0, 1, 9], "prefix": [None, 1, 0]}}
    data = encode({"stack": [0, 1, 2, 99, None], "time": [0, 1, 2, 3, 4]}, looping)
    info = report("info", "-", stdin=data)
    assert info["events"][0]["weight"] == 5 and info["notes"][0].startswith("3 samples")
    assert functions("-", stdin=data)["main"]["total"] == 1


def test_unusable_profiles_are_explained():
    assert "no samples" in perfwalk("info", "-", stdin=encode({"stack": []}), status=1).stderr
    assert "cut short" in perfwalk("info", "-", stdin=encode({"stack": [0]})[:-20], status=1).stderr


@pytest.fixture(params=[["-fuse-ld=lld"], ["-no-pie"]], ids=["lld", "fixed"])
def linux_program(request, tmp_path):
    """With lld, code lies at another distance from the first segment in memory than in the file.

    samply itself misplaces code that shares its page of the file with the first segment. The table prevents that.
    """
    need("ld.lld")
    source = "const char table[9000] = {1};\n" \
             "__attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 40000000; i++); }\n" \
             "int main(void) { spin(); }"
    tool("gcc", "-O1", "-Wl,--build-id=sha1", *request.param, "-xc", "-", "-o", tmp_path / "app", input=source)
    return tmp_path / "app"


def test_linux_addresses_count_from_the_first_segment(linux_program):
    base = int(re.search(r"LOAD +\w+ (\w+)", tool("readelf", "-lW", linux_program))[1], 16)
    address = int(re.search(r"(\w+) T spin", tool("nm", linux_program))[1], 16) - base
    build_id = re.search(r"Build ID: (\w+)", tool("readelf", "-n", linux_program))[1]
    thread = {"samples": {"stack": [0], "time": [0]}, "stringArray": [hex(address)], "resourceTable": {"lib": [0]},
              "stackTable": {"frame": [0], "prefix": [None]}, "frameTable": {"func": [0], "address": [address]},
              "funcTable": {"name": [0], "resource": [0]}}
    library = {"name": "app", "path": "/elsewhere/app", "codeId": build_id}
    data = json.dumps({"meta": META, "libs": [library], "threads": [thread]}).encode()
    assert list(functions("--debug-dir", linux_program.parent, "-", stdin=data)) == ["spin"]
    assert [problem["cause"] for problem in report("symbols", "-", stdin=data)["problems"]] == ["file-missing"]
    debug_file = linux_program.parent / f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    tool("objcopy", "--only-keep-debug", linux_program, debug_file)
    assert list(functions("--debug-dir", linux_program.parent / "debug", "-", stdin=data)) == ["spin"]


def test_samply_import_agrees_with_perf(linux_program, tmp_path):
    need("samply")
    data = record(tmp_path / "perf.data", [linux_program])
    tool("samply", "import", "--save-only", "-o", tmp_path / "profile.json.gz", data)
    expected = tool("perf", "script", "-i", data, "-F", "ip,sym").split().count("spin")
    assert functions(tmp_path / "profile.json.gz")["spin"]["self"] == expected > 0


@pytest.mark.parametrize("threads, message", [
    ('[{"samples": {"stack": [0, 1x]}}]', "stops being valid JSON at line 1"),
    ('[{"samples": {"data": [[0], [1x]], "schema": {"stack": 0}}}]', "stops being valid JSON at line 1"),
    ('[], "processes": ' + '[{"processes": ' * 20 + "[]" + "}]" * 20, "nest more than")], ids=["column", "row", "nested"])
def test_damage_inside_the_json_is_named(threads, message):
    text = f'{{"threads": {threads}}}'.encode()
    assert message in perfwalk("info", "--format", "firefox", "-", stdin=text, status=1).stderr
