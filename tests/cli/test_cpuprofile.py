"""V8's profiles, in files of their own and among trace events."""
import json
from collections import Counter

import pytest

from support.cli import FIXTURES, functions, report, stacks, tool

SEEDS = FIXTURES / "seeds"
APP = SEEDS / "cpuprofile/app.cpuprofile"
SCRIPT = """function checkout(n) { let sum = 0;
  for (let i = 0; i < n; i++) sum += Math.sqrt(i);
  return sum; }
for (let i = 0; i < 10; i++) checkout(1e6);
"""


def test_a_sample_lasts_until_the_next_in_time():
    assert stacks(APP) == {("(anonymous) app.js:7", "checkout"): 4000000, ("(idle)",): 4000000}
    assert stacks(APP, "-e", "cpu-time") == {("(anonymous) app.js:7", "checkout"): 4000000}


def test_other_forms():
    assert stacks(SEEDS / "cpuprofile/nested.cpuprofile") == {("main", "add"): 2000000, ("main",): 1000000}
    assert stacks(SEEDS / "cpuprofile/app.heapprofile") == {("load",): 4096}
    profile = json.loads(APP.read_text())
    assert stacks("-", stdin=json.dumps({"profile": profile}).encode()) == stacks(APP)
    assert stacks("-", stdin=json.dumps({"nodes": profile["nodes"]}).encode()) == {
        ("(anonymous) app.js:7", "checkout"): 3, ("(idle)",): 1}


def test_a_file_cut_among_its_samples_gives_the_nodes_counts():
    text = APP.read_bytes().split(b"4, 3, 3]")[0]
    assert report("top", "-", stdin=text)["total"] == 4 and "cut short" in report("info", "-", stdin=text)["notes"][0]


def test_samples_among_trace_events():
    chunks = SEEDS / "trace-event/chunks.json"
    assert list(functions(chunks)) == ["RunTask"] and "--event sampled-time" in report("info", chunks)["notes"][0]
    assert stacks(chunks, "-e", "sampled-time", "--by", "none", "--tid", 1) == {("checkout",): 4000000}
    assert stacks(SEEDS / "trace-event/stack-frames.json", "--by", "none") == {("start", "checkout"): 4}


def test_real_node(tmp_path):
    (tmp_path / "app.js").write_text(SCRIPT)
    tool("node", "--cpu-prof", "--cpu-prof-name=app.cpuprofile", "--trace-event-categories",
         "disabled-by-default-v8.cpu_profiler", "app.js", cwd=tmp_path)
    path = tmp_path / "app.cpuprofile"
    profile = json.loads(path.read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    times = sorted(zip((sum(profile["timeDeltas"][:i + 1]) for i in range(len(profile["samples"]))), profile["samples"]))
    expected = Counter()
    for (time, node), (later, _) in zip(times, times[1:] + [(times[-1][0] + (times[-1][0] - times[0][0]) / (len(times) - 1), 0)]):
        expected[names[node]] += (later - time) * 1000
    assert report("info", path)["events"][0]["samples"] == len(times)
    assert functions(path)["checkout"]["self"] == pytest.approx(expected["checkout"], abs=1000)
    assert functions(tmp_path / "node_trace.1.log", "-e", "sampled-time")["checkout"]["self"] > 0
