"""Trace-event JSON: exact calls, and time for each."""
import json
import random
from collections import Counter

import pytest

from support.cli import FIXTURES, functions, need, perfwalk, report, stacks, tool

SEEDS = FIXTURES / "seeds/trace-event"


def edge(phase, time, name=None, **more):
    return {"ph": phase, "ts": time, "pid": 1, "tid": 1, **({"name": name} if name else {}), **more}


def call(name, start, duration, **more):
    return edge("X", start, name, dur=duration, **more)


def text(events):
    return events if isinstance(events, bytes) else json.dumps(events).encode()


def self_times(events, *options):
    """In microseconds, by "outer;inner"."""
    found = stacks("-", "--by", "none", *options, stdin=text(events))
    return {";".join(path): weight / 1000 for path, weight in found.items()}


def call_counts(*arguments, **options):
    found, path = Counter(), []
    for node in report("tree", "--by", "none", *arguments, **options)["nodes"]:
        path[node["depth"]:] = [node["name"]]
        found[";".join(path)] += node["calls"]
    return found


def notes(events):
    return " ".join(report("info", "-", stdin=text(events))["notes"])


def test_begins_and_ends_give_self_time_calls_and_threads():
    trace = SEEDS / "edges.json"
    assert stacks(trace) == {("server", "main"): 85000, ("server", "main", "parse"): 15000, ("server", "serve"): 40000}
    assert call_counts(trace) == {"main": 1, "main;parse": 2, "serve": 1}
    assert list(functions(trace, "--comm", "worker")) == ["serve"]
    info = report("info", trace)
    assert (info["format"], info["events"][0]["unit"], info["notes"]) == ("trace-event", "nanoseconds", [])


def test_a_time_range_cuts_calls():
    events = [call("main", 0, 4e6), call("work", 1e6, 2e6)]
    assert self_times(events, "--time", "0.5-1.5") == {"main": 5e5, "main;work": 5e5}


def random_calls(generator, path, start, events, expected, counts):
    """Adds a call and all within it, as begins and ends, and returns when it ends."""
    path = path + [generator.choice("abcd")]
    key, now = ";".join(path), start
    counts[key] += 1
    events.append(edge("B", start, path[-1]))
    for _ in range(generator.randrange(4) if len(path) < 6 else 0):
        pause = generator.randrange(3)
        expected[key] += pause
        now = random_calls(generator, path, now + pause, events, expected, counts)
    pause = generator.randrange(3)
    expected[key] += pause
    events.append(edge("E", now + pause, path[-1]))
    return now + pause


def test_nesting_is_exact_even_among_equal_times():
    generator, events, expected, counts, now = random.Random(1), [], Counter(), Counter(), 0
    for _ in range(40):
        now = random_calls(generator, [], now, events, expected, counts)
    assert self_times(events) == +expected
    assert call_counts("-", stdin=text(events)) == counts


def test_whole_calls_may_come_in_any_order():
    events = [call("main", 0, 100), call("a", 0, 30), call("b", 30, 40), call("c", 35, 5), call("a", 90, 10)]
    for seed in range(3):
        random.Random(seed).shuffle(events)
        assert self_times(events) == {"main": 20, "main;a": 40, "main;b": 35, "main;b;c": 5}


def test_the_order_of_writing_nests_equal_intervals():
    assert self_times([call("all", 0, 9), call("outer", 1, 5), call("inner", 1, 5)])["all;outer;inner"] == 5
    assert self_times([call("inner", 1, 5), call("outer", 1, 5), call("all", 0, 9)])["all;outer;inner"] == 5


def test_whole_calls_mix_with_begins_and_ends():
    events = [call("top", 0, 50), edge("B", 0, "a"), call("x", 2, 6), edge("B", 3, "b"), edge("E", 5), edge("E", 20)]
    assert self_times(events) == {"top": 30, "top;a": 14, "top;a;x": 4, "top;a;x;b": 2}


def test_times_since_1970_keep_their_nanoseconds():
    trace = b'[{"ph":"B","ts":1700000000000000.001,"name":"f"},{"ph":"E","ts":1700000000000000.004}]'
    assert functions("-", stdin=trace)["f"]["self"] == 3


def test_ends_and_ids_may_be_spelled_differently():
    events = [edge("B", 0, "a"), edge("B", 1, "b begins", pid=1.0), edge("E", 3, "b ends", tid="1"), edge("E", 4, "a")]
    assert self_times(events) == {"a": 2, "a;b begins": 2}


def test_negative_times():
    assert self_times([call("late", 5, 1), call("main", -10, 20)]) == {"main": 19, "main;late": 1}


def test_asynchronous_spans_are_an_event_of_their_own():
    events = report("info", SEEDS / "whole.json")["events"]
    assert [(event["name"], event["weight"]) for event in events] == [("wall-time", 100000), ("async-time", 20000)]
    assert set(functions(SEEDS / "whole.json")) == {"Compile", "Parse é"}


@pytest.mark.parametrize("phases, more", [("BE", {}), ("be", {"id": 1})], ids=["threaded", "async"])
def test_tracing_chrome_spans_are_told_apart_by_module_and_nest_across_modules(phases, more):
    def span(module, start, end, *inner):
        place = {"cat": module, ".file": "src/main.rs", ".line": 3, **more}
        return [edge(phases[0], start, "run", **place), *inner, edge(phases[1], end, "run", **place)]
    events = span("app", 0, 10, *span("app::parser", 1, 3), *span("app::writer", 4, 7))
    assert self_times(events) == {"app::run": 5, "app::run;app::parser::run": 2, "app::run;app::writer::run": 3}


@pytest.mark.parametrize("events, times, note", [
    ([edge("B", 0, "a"), edge("B", 2, "b"), edge("E", 5, "b")], {"a": 2, "a;b": 3}, "never end"),
    ([edge("E", 0, "a"), edge("B", 1, "a"), edge("E", 3, "a")], {"a": 2}, "not open"),
    ([edge("B", 0, "a"), edge("E", 1, "linux:schedule"), edge("E", 3, "a")], {"a": 3}, "not open"),
    ([edge("B", 0, "a"), edge("B", 1, "b"), edge("E", 4, "a")], {"a": 1, "a;b": 3}, "still open"),
    ([call("a", 0, 10), call("b", 2, 11)], {"a": 2, "a;b": 8}, "overlap"),
    ([call("a", 0, 10), call("b", 7, 20)], {"a": 7, "b": 20}, "overlap"),
    ([call("a", 0, 1), call("b", 2, -1), call("c", "soon", 1), 7], {"a": 1}, "ts or dur are skipped: 3"),
    ([call("a", 0, 1), edge("C", 1, "heap")], {"a": 1}, "not calls"),
])
def test_repairs_are_reported(events, times, note):
    assert self_times(events) == times
    assert note in notes(events)


def test_a_trace_may_be_cut_anywhere():
    whole = text({"traceEvents": [call("first", 0, 10), call("sec\"ond", 10, 1234, args={"a": [{}]})]})
    start, end = whole.index(b"}") + 1, len(whole) - len("}]}")
    for cut in range(start, end, 5):
        assert self_times(whole[:cut]) == {"first": 10}
    assert "cut short at line 1" in notes(whole[:end])
    assert "before its first call" in perfwalk("top", "-", stdin=whole[:start - 1], status=1).stderr


def test_one_event_on_each_line():
    assert self_times(b"\n".join(map(text, [call("a", 0, 3), call("b", 1, 1)]))) == {"a": 2, "a;b": 1}


def test_names_are_unescaped_and_demangled():
    names = ["tab\t\"é\U0001f980\\", "_ZN4util4sortEv", "_RNvCs1aBWwuGybLu_1k3fib"]
    rows = functions("-", stdin=text([call(name, 2 * i, 1) for i, name in enumerate(names)]))
    assert set(rows) == {names[0], "util::sort()", "k::fib"}


def test_perfviews_made_up_calls_are_not_counted():
    events = [edge("B", 0, "f", cat="sampleEvent"), edge("E", 1000, "f", cat="sampleEvent")]
    assert ["calls" in node for node in report("tree", "-", stdin=text(events))["nodes"] if node["name"] == "f"] == [False]


def test_nesting_is_bounded():
    deep = text([edge("B", time, "f") for time in range(100_001)])
    assert "more frames than" in perfwalk("info", "-", stdin=deep, status=1).stderr
    brackets = b'[{"ph":"X","ts":0,"dur":1,"name":"f","args":' + b"[" * 10**6 + b"]" * 10**6 + b"}]"
    assert self_times(brackets) == {"f": 1}


def test_clang_time_trace(tmp_path):
    source = tmp_path / "unit.c"
    source.write_text("#include <stdio.h>\nint main(void) { return puts(\"x\"); }\n")
    tool("clang", "-c", "-ftime-trace", "-ftime-trace-granularity=0", source, "-o", tmp_path / "unit.o")
    events = json.loads((tmp_path / "unit.json").read_text())["traceEvents"]
    whole = next(event["dur"] for event in events if event["name"] == "ExecuteCompiler") * 1000
    top = report("top", tmp_path / "unit.json")
    totals = {row["name"]: row["total"] for row in top["functions"]}
    assert top["total"] == totals["ExecuteCompiler"] == whole
    assert totals["Backend"] == 1000 * sum(event["dur"] for event in events if event["name"] == "Backend")


def test_uftrace_counts_the_calls_of_a_rust_program(tmp_path):
    need("uftrace")
    tool("rustc", "-O", "-g", FIXTURES / "programs/known_calls.rs", "-o", tmp_path / "known_calls")
    tool("uftrace", "record", "--no-libcall", "--no-sched", "-P", "^known_calls::", "./known_calls", cwd=tmp_path)
    trace = tool("uftrace", "dump", "--chrome", cwd=tmp_path).encode()
    counts = Counter()
    for path, calls in call_counts("-", stdin=trace).items():
        counts[path.rsplit("::", 1)[-1]] += calls
    assert [counts[name] for name in ("main", "fib", "repeat", "leaf")] == [1, 1973 + 177, 2, 42]
    assert notes(trace) == ""
