"""speedscope's JSON, read and written."""
import json
import os
from collections import Counter
from pathlib import Path

import pytest

from support.cli import FIXTURES, corpus, functions, perfwalk, report, stacks

SEEDS = FIXTURES / "seeds/speedscope"
TRACE = FIXTURES / "seeds/trace-event/edges.json"


def document(**profile):
    return json.dumps({"shared": {"frames": [{"name": "a"}, {"name": "b"}]},
                       "profiles": [{"type": "sampled", "name": "p", "unit": "none", **profile}]}).encode()


def exported(*arguments, **options):
    return json.loads(perfwalk("export", "--to", "speedscope", *arguments, **options).stdout)


def sampled_stacks(profile, frames):
    found = Counter()
    for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
        found[tuple(frames[index]["name"] for index in stack)] += weight
    return found


@pytest.mark.parametrize("name, scale", [("simple", 1), ("simple-sampled", 1e9), ("two-sampled", 2e9)])
def test_corpus_totals(name, scale):
    found = stacks(corpus(f"speedscope/{name}.speedscope.json"), "--by", "none")
    assert found == {("a", "b"): 5 * scale, ("a", "b", "c"): 5 * scale, ("a", "b", "d"): 4 * scale}


def test_crossed_events_are_repaired_and_reported():
    info = report("info", corpus("speedscope/out-of-order-events.json"))
    assert info["events"][0]["weight"] == 3
    assert len(info["notes"]) == 2


def test_profiles_are_threads_and_units_are_converted():
    assert stacks(SEEDS / "sampled.json") == {
        ("first", "main"): 300_000, ("first", "main", "parse"): 1_500_000,
        ("first", "main", "parse", "util::sort()"): 2_700_000, ("second", "main", "util::sort()"): 10**9}


def test_perfviews_modules_gaps_and_broken_stacks():
    rows = functions(SEEDS / "evented.json")
    assert (rows["parse"]["module"], rows["parse"]["self"], rows["main"]["total"]) == ("app", 2.5e6, 8e6)
    symbols = report("symbols", SEEDS / "evented.json")
    assert symbols["named"] == pytest.approx(8 / 9)
    assert {problem["module"] for problem in symbols["problems"]} == {"ntdll", ""}
    assert "broken-stack" in {problem["cause"] for problem in symbols["problems"]}
    assert all("calls" not in node for node in report("tree", SEEDS / "evented.json")["nodes"])


def test_unlike_units_stay_apart():
    file = json.loads(document(samples=[[0]], weights=[3]))
    file["profiles"].append({**file["profiles"][0], "unit": "bytes", "weights": [64]})
    events = report("info", "-", stdin=json.dumps(file).encode())["events"]
    assert [(event["unit"], event["samples"], event["weight"]) for event in events] == [("samples", 3, 3),
                                                                                        ("bytes", 1, 64)]


@pytest.mark.parametrize("profile, weight, note", [
    ({"samples": [[0], [1], [0]], "weights": [2, -1]}, 2, "valid weight are skipped: 2"),
    ({"samples": [[0]], "weights": [2, 5]}, 2, "valid weight are skipped: 1"),
    ({"samples": [[0, 9], [0.5]], "weights": [2, 1]}, 3, "have no name: 2"),
    ({"samples": [[0]], "weights": [2], "unit": "furlongs"}, 2, "unknown unit"),
    ({"events": [{"type": "O", "frame": 0, "at": 0}, {"type": "?"}, {"type": "C", "frame": 0, "at": 0.5}]}, 0.5,
     "or time are skipped: 1"),
])
def test_damage_is_counted(profile, weight, note):
    info = report("info", "-", stdin=document(**profile))
    assert info["events"][0]["weight"] == weight
    assert note in " ".join(info["notes"])


def test_a_file_cut_short():
    whole = (SEEDS / "evented.json").read_bytes()
    info = report("info", "-", stdin=whole[:whole.index(b'"at":9')])
    assert info["events"][0]["weight"] == 8e6
    assert "cut short at line 5" in info["notes"][0]
    assert "cut short at line 2" in perfwalk("info", "-", stdin=whole[:150], status=1).stderr


def test_export_has_a_profile_for_each_thread_in_time_order():
    file = exported(TRACE)
    main, worker = file["profiles"]
    assert (main["unit"], main["endValue"], file["activeProfileIndex"]) == ("nanoseconds", 100000, 0)
    assert main["weights"] == [10500, 10000, 9500, 5000, 65000]
    assert sampled_stacks(main, file["shared"]["frames"]) == {("main",): 85000, ("main", "parse"): 15000}
    assert sampled_stacks(worker, file["shared"]["frames"]) == {("serve",): 40000}
    assert "worker" in worker["name"]
    assert len(exported(TRACE, "--by", "none")["profiles"]) == 1


def test_a_comparison_is_refused():
    result = perfwalk("export", "--to", "speedscope", "-", stdin=b"a;b 1 2\na 3 4\n", status=1)
    assert "comparison" in result.stderr and not result.stdout


@pytest.mark.parametrize("arguments, stdin", [
    ([TRACE], b""),
    ([TRACE, "--focus", "nothing-has-this-name"], b""),
    ([FIXTURES / "snapshots/version-1.pb.gz"], b""),
    (["-"], b'</script>;"\\\x1b[31m\xff;\xe2\x80\xa8 0.25\n'),
])
def test_exports_match_the_published_schema(arguments, stdin):
    jsonschema = pytest.importorskip("jsonschema")
    if "PERFWALK_SPEEDSCOPE_SCHEMA" not in os.environ:
        pytest.skip("set PERFWALK_SPEEDSCOPE_SCHEMA to speedscope's file-format-schema.json")
    schema = json.loads(Path(os.environ["PERFWALK_SPEEDSCOPE_SCHEMA"]).read_text())
    jsonschema.validate(exported(*arguments, stdin=stdin), schema)
