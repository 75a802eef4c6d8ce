"""Two events side by side, and CPU time beside wall time."""
import csv

import pytest
from support.cli import corpus, functions, perfwalk, report
from support.pprof import Profile
from support.screen import explorer

PAIR = ("--event", "instructions,cycles")
WEIGHTS = {"main;parse": (6000, 2000), "main;chase": (1000, 4000), "main;decode": (2990, 0), "main;tiny": (10, 10),
           "main;parse;stall": (0, 3990)}


def save(path, weights=WEIGHTS, names=("instructions", "cycles")):
    profile = Profile(*[(name, "count") for name in names])
    for stack, values in weights.items():
        profile.sample([profile.location(name) for name in reversed(stack.split(";"))], *values)
    return profile.save(path)


@pytest.fixture
def pair(tmp_path):
    return save(tmp_path / "pair.pb.gz")


def rows_of(*arguments):
    """The words of each row, without the lines of the tree and the mark of a rough ratio."""
    lines = perfwalk(*arguments).stdout.splitlines()[2:]
    return [[word.lstrip("~") for word in line.split() if word not in "├└│↳"] for line in lines]


def test_json_has_both_events_and_their_ratio(pair):
    assert report("top", *PAIR, pair)["second"] == {"event": "cycles", "unit": "events", "total": 10000, "selected": 10000}
    rows = functions(*PAIR, pair)
    keys = ("self", "self_second", "self_ratio", "total", "total_second", "total_ratio")
    assert [rows["parse"][key] for key in keys] == [6000, 2000, 3, 6000, 5990, pytest.approx(6000 / 5990)]
    assert [rows["stall"][key] for key in keys] == [0, 3990, 0, 0, 3990, 0]
    assert [rows["decode"][key] for key in keys] == [2990, 0, None, 2990, 0, None]


def test_one_event_adds_no_keys(pair):
    for command in ("top", "tree"):
        text = perfwalk(command, "--json", "--event", "instructions", pair).stdout
        assert "second" not in text and "ratio" not in text and "stall" not in text


def test_text(pair):
    assert rows_of("top", *PAIR, pair)[:3] == [["instructions", "cycles", "Ratio", "Function", "(self", "cost)", "Module"],
                                               ["60.0%", "20.0%", "3.00", "parse"], ["29.9%", ".", ".", "decode"]]
    assert [".", "39.9%", "0.00", "stall"] in rows_of("tree", "--callers", *PAIR, pair)


def test_a_row_is_small_only_if_it_is_small_in_both(tmp_path):
    path = save(tmp_path / "p", {"main;big": (9900, 5000), "main;tiny": (90, 10), "main;stall": (10, 4990)})
    assert rows_of("tree", "--threshold", 5, *PAIR, path)[2:] == [
        ["99.0%", "50.0%", "1.98", "big"], ["0.1%", "49.9%", "0.002", "stall"], ["0.9%", "0.1%", "9.00", "[1", "smaller]"]]


def test_top_lists_what_is_costly_only_in_the_second(tmp_path):
    path = save(tmp_path / "p", {**{f"f{number}": (100, 1) for number in range(40)}, "stall": (0, 960)})
    text = perfwalk("top", *PAIR, path).stdout
    assert "stall" in text and "10 more functions hold 25.0% and 1.0%" in text


def test_transforms_apply_to_both(pair):
    assert report("tree", "--focus", "parse", *PAIR, pair)["second"]["selected"] == 5990
    assert functions("--hide", "stall", *PAIR, pair)["parse"]["self_second"] == 5990


def test_names_with_commas(tmp_path):
    names = ("cpu/event=0xc0,umask=0/", "cpu/event=0x3c,umask=0/")
    path = save(tmp_path / "p", names=names)
    assert "second" not in report("top", "--event", names[1], path)
    both = report("top", "--event", f"{names[1]},{names[0]}", path)
    assert (both["event"], both["second"]["event"]) == (names[1], names[0])


def test_what_cannot_be_shown_is_refused(pair):
    assert "takes one event" in perfwalk("export", "--to", "folded", *PAIR, pair, status=1).stderr
    for names in ("cycles,cycles", "cycles,", ",cycles", "cycles,misses"):
        assert "two different ones" in perfwalk("top", "--event", names, pair, status=1).stderr


@pytest.mark.parametrize("name", ["quipper-i686-3.4.data", "quipper-armv7-3.4.data"])
def test_sums_are_those_of_perf(name):
    table = csv.reader(corpus("perf-data/EXPECTED.tsv").open(), delimiter="\t")
    periods = {row[2]: row[4] for row in table if row[0] == name}
    rows = report("top", *PAIR, corpus("perf-data") / name)["functions"]
    assert sum(row["self"] for row in rows) == int(periods["instructions"])
    assert sum(row["self_second"] for row in rows) == int(periods["cycles"])


def test_the_event_menu_offers_pairs(pair, tmp_path):
    with explorer("--event", "instructions", pair, cwd=tmp_path) as screen:
        assert "instructions beside cycles" in screen.press("v").text
        screen.press("j", "j", "Enter").wait_for("Ratio")
        assert "instructions / cycles = 1.00" in screen.text
        assert any("39.9%" in row and "stall" in row for row in screen.press("E").body)
        assert screen.press("3").body[1].replace("~", "") == "60.0% 20.0% 3.00 parse"
        assert "Ratio" not in screen.press("v", "Enter").text


def test_an_export_holds_the_first_event(pair, tmp_path):
    with explorer(*PAIR, pair, cwd=tmp_path) as screen:
        screen.press("o")
        screen.wait_for("  folded ")
        screen.press(screen.lines[screen.find("  folded ")[0]].split()[0], "Ctrl-U", "out.folded", "Enter")
        screen.wait((tmp_path / "out.folded").exists)
    assert sorted((tmp_path / "out.folded").read_text().splitlines()) == sorted(
        f"{stack} {first}" for stack, (first, _) in WEIGHTS.items() if first)


def test_every_view_takes_a_selection_that_only_the_second_event_has(pair):
    with explorer(*PAIR, "--focus", "stall", pair) as screen:
        for key in "3214":
            screen.press(key, "G", "Enter", "]", "%")
        assert "stall" in screen.press("1", "E").text


@pytest.mark.parametrize("events, ratio", [("cpu,faults", "14.4 us"), ("faults,cpu", "69.4 k/s")])
def test_a_ratio_of_time_and_a_count_has_its_unit(tmp_path, events, ratio):
    profile = Profile(("cpu", "nanoseconds"), ("faults", "count"))
    profile.sample([profile.location("main")], 14_400_000, 1000)
    lines = perfwalk("top", "--event", events, profile.save(tmp_path / "p")).stdout.splitlines()
    assert f"= {ratio}" in lines[0] and ratio in lines[3]


def test_the_headings_of_two_events_stay_apart(pair):
    with explorer(*PAIR, pair) as screen:
        assert "instructions▾ cycles" in screen.settle().press("3").text
