"""Comparing two profiles."""
import os
from dataclasses import dataclass
from functools import partial

import pytest
from support.binaries import LOADED_AT, build, function, map_with_build_id
from support.cli import perfwalk, record, report, tool
from support.perf_data import BASIC, PID, Event, PerfData, padded
from support.preconditions import record_unstalled
from support.screen import explorer

MILLISECOND = 1_000_000
BEFORE = "main;parse 4000\nmain;eval 5000\nmain;old 1000\n"
AFTER = "main;parse 4030\nmain;eval;lookup 2500\nmain;eval 5600\n"

# Each function runs once, for a set CPU time, so two runs differ by a sample or two whatever the processor's speed.
PROGRAM = """
#include <time.h>
#define WORK(name) __attribute__((noipa)) void name(long milliseconds) { \\
    for (long end = clock() + milliseconds * 1000; clock() < end;) for (volatile long i = 0; i < 500000; i++) {} }
PADDING
WORK(first) WORK(second) WORK(third)
int main(void) { first(90); second(SECOND); third(60); }
"""


def write_sides(folder, before=BEFORE, after=AFTER):
    (folder / "before").write_text(before)
    (folder / "after").write_text(after)
    return folder / "before", folder / "after"


def changes(*arguments):
    return [(row["name"], row["self_before"], row["self_after"], row["change"])
            for row in report("diff", *arguments)["functions"]]


def test_largest_change_comes_first(tmp_path):
    sides = write_sides(tmp_path)
    assert changes(*sides) == [("lookup", 0, 2500, "new"), ("old", 1000, 0, "vanished"), ("eval", 5000, 5600, "grew"),
                               ("parse", 4000, 4030, "noise"), ("main", 0, 0, "grew")]
    text = perfwalk("diff", *sides).stdout
    assert "absolute weights: 10,000 before, 12,130 after" in text
    assert text.splitlines()[4] == "lookup is new, with 2,500."


def test_normalize_compares_shares(tmp_path):
    sides = write_sides(tmp_path, "a 100\nb 300\n", "a 1000\nb 3000\n")
    assert {change for *_, change in changes("--normalize", *sides)} == {"same"}
    assert "Comparing shares" in perfwalk("diff", "--normalize", *sides).stdout


def test_unlike_units_need_normalize(tmp_path):
    sides = write_sides(tmp_path, after="app 1 1.0: 1000 cpu-clock:\n\t 10 main+0x0 (/bin/app)\n\n")
    assert "--normalize" in perfwalk("diff", *sides, status=1).stderr
    assert report("diff", "--normalize", *sides)["total_before"] == 1000


def test_hashes_suffixes_and_modules_do_not_part_a_function(tmp_path):
    sides = write_sides(tmp_path, "app::run::h0123456789abcdef 10\nold.dll!f 20\ng.constprop.0 30\n",
                        "app::run::hfedcba9876543210 10\nnew.dll!f 20\ng.isra.0 20\ng.cold 10\n")
    assert sorted(row[1:] for row in changes(*sides)) == [(10, 10, "same"), (20, 20, "same"), (30, 30, "same")]


def test_one_file_with_two_counts(tmp_path):
    two, one = write_sides(tmp_path, "main;a 100 300\nmain;b 50 50\n")
    assert changes(two)[0] == ("a", 100, 300, "grew")
    assert "Comparing" in perfwalk(two).stdout
    assert "second profile" in perfwalk("diff", one, status=1).stderr


def test_fail_above(tmp_path):
    before, after = write_sides(tmp_path)
    assert "lookup grew by 25.0%" in perfwalk("diff", "--fail-above", 22, before, after, status=1).stderr
    assert "eval grew by 31.0%" in perfwalk("diff", "--fail-above", 26, before, after, status=1).stderr
    perfwalk("diff", "--fail-above", 32, before, after)
    perfwalk("diff", "--fail-above", 0, before, before)


def leading(*arguments):
    return [(row["name"], row["change"]) for row in report("diff", *arguments)["changes"]]


def timed(**milliseconds):
    """The text of `perf script`, with a sample for each millisecond. Underscores part a stack's frames."""
    return "".join("app 1 1.0: 1000000 cpu-clock:\n" +
                   "".join(f"\t 10 {name}+0x0 (/bin/app)\n" for name in reversed(stack.split("_"))) + "\n"
                   for stack, count in milliseconds.items() for _ in range(count))


def test_a_subtree_is_judged_by_its_total(tmp_path):
    spread = {f"main_setup_f{number}": 2 for number in range(45)}
    slow, fast = write_sides(tmp_path, timed(main_work=500, **spread), timed(main_work=500, main_setup_f1=5))
    assert {name: change for name, *_, change in changes(slow, fast)}["setup"] == "shrank"
    assert leading(slow, fast) == [("setup", "shrank")]
    assert "setup grew by 16.8%" in perfwalk("diff", "--fail-above", 10, fast, slow, status=1).stderr


def said(*arguments):
    return " ".join(perfwalk("diff", *arguments).stdout.split())


def test_a_change_in_which_all_moved_alike_is_real(tmp_path):
    before, after = write_sides(tmp_path, timed(main_a=6000, main_b=3000), timed(main_a=6480, main_b=3240))
    assert report("diff", before, after)["change"] == "grew" and "moved alike" in said(before, after)
    perfwalk("diff", "--fail-above", 5, before, after, status=1)
    after.write_text(timed(main_a=7300, main_b=3000))
    assert leading(before, after) == [("a", "grew")] and "moved alike" not in said(before, after)


def test_what_drifted_with_the_remainder_is_noise(tmp_path):
    before, after = write_sides(tmp_path, timed(main_a=4000, main_b=3000, main_c=3000),
                                timed(main_a=100, main_b=3450, main_c=3450))
    assert leading(before, after) == [("a", "shrank")]
    perfwalk("diff", "--fail-above", 1, before, after)
    after.write_text(timed(main_a=100, main_b=3600, main_c=3000))
    assert leading(before, after) == [("a", "shrank"), ("b", "grew")]


def test_a_stray_sample_draws_no_warning(tmp_path):
    sides = write_sides(tmp_path, timed(main_a=12), timed(main_a=11, main_stray=1))
    assert perfwalk("diff", "--fail-above", 5, *sides).stderr == ""


def test_a_diff_that_is_all_noise_says_so_and_opens_on_the_cost(tmp_path):
    sides = write_sides(tmp_path, timed(main_load_parse=150), timed(main_load_parse=153))
    with explorer("diff", *sides) as screen:
        assert "(+2.0%, noise)" in screen.settle().lines[0]
        assert "parse" in screen.cursor and "hot" not in screen.cursor


@dataclass
class Run(PerfData):
    command: str = ""

    def attr(self, event):
        whole = bytearray(super().attr(event))
        whole[41] |= 16  # enable_on_exec
        whole[43] |= 4  # context_switch
        return bytes(whole)

    def features(self):
        words = [padded(word) for word in ("perf", "record", "--", *self.command.split())]
        line = self.pack("I", len(words)) + b"".join(self.pack("I", len(word)) + word for word in words)
        return {**super().features(), 11: line}


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    """Makes the recording of a command that runs in one function and, half way, waits. Times are in milliseconds."""
    folder = tmp_path_factory.mktemp("made")
    binary = build(folder / "spin", "-g")

    def make(running, waiting=0, command="./spin", name="hot_loop"):
        data, address = Run([Event(BASIC)], command=command), LOADED_AT + function(binary, name).start + 4
        data.comm("spin", is_exec=True)
        map_with_build_id(data, binary, binary, LOADED_AT, 1 << 20)
        now = MILLISECOND
        for pause in (waiting, 0):
            data.add_with_trailer(14, b"", PID, PID, now, 0)
            for _ in range(running // 2):
                now += MILLISECOND
                data.sample(address, time=now - 1, period=MILLISECOND)
            data.add_with_trailer(14, b"", PID, PID, now, 1 << 13)
            now += pause * MILLISECOND + 1
        return data.save(folder / f"{len(list(folder.iterdir()))}.data")
    return make


def test_one_build_and_command_excuse_only_a_small_change(run_of):
    first, slower, doubled = run_of(3000), run_of(3500), run_of(6000)
    assert "(+16.7%, noise)" in said(first, slower) and "build and the command are the same" in said(first, slower)
    assert report("diff", first, doubled)["change"] == "grew" and "the cause is the input" in said(first, doubled)
    assert report("diff", first, run_of(3500, command="./spin more"))["change"] == "grew"


def test_two_programs_do_not_differ_by_noise(run_of):
    text = said(run_of(150), run_of(120, command="./other", name="descend"))
    assert "The commands differ" in text and "descend is new" in text and "noise" not in text


def test_short_runs_that_agree_are_not_compared_by_shares(run_of):
    assert not report("diff", run_of(150), run_of(150))["normalized"]
    assert report("diff", run_of(600), run_of(600))["normalized"]


def test_a_changed_wait_leads_but_json_and_checks_keep_to_cpu_time(run_of):
    slow, fast = run_of(600, waiting=900), run_of(600, waiting=100)
    assert "wall time 1.50 s -> 700 ms" in said(slow, fast)
    assert "CPU 600 ms -> 600 ms" in said("--event", "cpu-clock", slow, fast)
    found = report("diff", slow, fast)
    assert (found["event"], found["normalized"]) == ("cpu-clock", False)
    perfwalk("diff", "--fail-above", 5, fast, slow)
    with explorer("diff", slow, fast) as screen:
        screen.wait_for("wall time 1.50 s -> 700 ms").press("v").wait_for("CPU 600 ms -> 600 ms")
        screen.press("v").wait_for("wall time 1.50 s -> 700 ms")


def test_one_thread_that_queued_is_not_told_to_run_fewer(tmp_path):
    data = Run([Event(BASIC)], command="./app")
    data.comm("app", is_exec=True)
    for start in range(1, 2000, 10):
        data.add_with_trailer(14, b"", PID, PID, start * MILLISECOND, 0)
        data.sample(0x1000, time=start * MILLISECOND + 1, period=MILLISECOND)
        data.add_with_trailer(14, b"", PID, PID, (start + 1) * MILLISECOND, 3 << 13)  # Preempted.
    text = perfwalk("hot", data.save(tmp_path / "perf.data")).stdout
    assert "had to queue for a CPU" in text and "fewer threads" not in text


def test_the_deepest_function_that_holds_most_of_the_change_leads(tmp_path):
    before = "main;load;parse;a 300\nmain;load;parse;b 300\nmain;load;parse;c 300\nmain;load;open 90\nmain;run 500\n"
    sides = write_sides(tmp_path, before, "main;load;parse;a 5\nmain;run 500\nmain;run;index 120\n")
    assert leading(*sides)[0] == ("parse", "shrank") and ("index", "new") in leading(*sides)
    assert leading(*reversed(sides))[0] == ("parse", "grew")


@pytest.mark.parametrize("moved", ["main;renamed;inner 900\nmain;renamed 900\n", "main;inner 900\nmain 900\n",
                                   "main;outer;inner 900\nmain;outer;split 900\n"])
def test_a_function_that_was_renamed_inlined_or_split_has_not_changed(tmp_path, moved):
    before = "main;outer;inner 900\nmain;outer 900\nmain;mended 400\n"
    assert leading(*write_sides(tmp_path, before, moved + "main;mended 100\n")) == [("mended", "shrank")]


def test_among_shares_a_function_that_took_anothers_place_leads(tmp_path):
    sides = write_sides(tmp_path, "main;scan 900\nmain;print 100\n", "main;look 900\nmain;print 100\n")
    assert leading("--normalize", *sides) == [("look", "new"), ("scan", "vanished")] and leading(*sides) == []


def test_a_renamed_caller_fails_no_check(tmp_path):
    perfwalk("diff", "--fail-above", 5, *write_sides(tmp_path, "main;old;work 900\n", "main;new;work 900\n"))


def test_a_bare_diff_takes_the_last_two_recordings_or_builds(tmp_path):
    assert "has no perf.data" in perfwalk("diff", cwd=tmp_path, status=1).stderr
    (tmp_path / "perf.data").write_text(AFTER)
    assert "only perf.data, without perf.data.old" in perfwalk("diff", cwd=tmp_path, status=1).stderr
    (tmp_path / "perf.data.old").write_text(BEFORE)
    assert perfwalk("diff", cwd=tmp_path).stdout.startswith("perf.data.old -> perf.data  10,000 -> 12,130")
    os.utime(tmp_path / "perf.data", (1, 1))
    for name in ("cargo-build.jsonl", "cargo-build.jsonl.old"):
        (tmp_path / name).write_text(BEFORE)
    assert perfwalk("diff", cwd=tmp_path).stdout.startswith("cargo-build.jsonl.old -> cargo-build.jsonl")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "app.c").write_text(PROGRAM)
    for name, defines in [("old", ["-DSECOND=60", "-DPADDING="]), ("new", ["-DSECOND=300", "-DPADDING=WORK(pad)"])]:
        tool("gcc", "-O1", "-fno-omit-frame-pointer", *defines, "app.c", "-o", name, cwd=folder)
    return [record_unstalled(partial(record, folder / f"{number}.data", [folder / name], "-g", "-F", 500))
            for number, name in enumerate(["old", "old", "new"])]


def test_a_planted_slowdown_leads(runs):
    name, before, _, change = changes(runs[0], runs[2])[0]
    assert (name, change) == ("second", "grew") and before > 0


def test_two_runs_differ_only_by_noise(runs):
    found = {name: change for name, *_, change in changes("--normalize", runs[0], runs[1])}
    assert {"first", "second", "third"} <= set(found) and set(found.values()) <= {"same", "noise"}


def test_a_diff_is_exported_with_both_sides(tmp_path):
    (tmp_path / "a").write_text("main;work 10\n")
    (tmp_path / "b").write_text("main;work 30\n")
    perfwalk("diff", "-o", "change.folded", "a", "b", cwd=tmp_path)
    assert (tmp_path / "change.folded").read_text() == "main;work 10 30\n"
