"""The command line and the reports, on stacks small enough to add up by hand."""
import gzip
import json
import lzma
import subprocess

import pytest
from support.cli import functions, need, perfwalk, report, stacks

STACKS = b"""main;parse;lex 50
main;parse;malloc 8
main;parse 2
main;eval;eval;eval;malloc 9
main;eval;add 21
main;print;malloc 6
main;0x7f001234 4
"""

SCRIPT = b"".join(b"%s %d/%d %.6f: 1000 cpu-clock:\n\t 10 %s+0x0 (/bin/app)\n\t 20 main+0x0 (/bin/app)\n\n" % sample
                  for sample in [(b"app", 1, 1, 10.0, b"first"), (b"worker", 1, 2, 11.0, b"second"),
                                 (b"shell", 3, 3, 12.0, b"third")])


def own_costs(*arguments, stdin=STACKS):
    return {name: row["self"] for name, row in functions("-", *arguments, stdin=stdin).items() if row["self"]}


def test_top_counts_recursion_once():
    top = report("top", "-", stdin=STACKS)
    assert (top["unit"], top["total"]) == ("samples", 100)
    assert [(row["name"], row["self"], row["total"]) for row in top["functions"][:3]] == [
        ("lex", 50, 50), ("malloc", 23, 23), ("add", 21, 21)]
    rows = {row["name"]: row for row in top["functions"]}
    assert rows["eval"]["total"] == 30 and not rows["0x7f001234"]["resolved"]


def test_hot_paths_start_from_what_was_passed_over():
    hot = report("hot", "-", stdin=STACKS)
    assert [[frame["name"] for frame in path["frames"]] for path in hot["paths"][:3]] == [
        ["main", "parse", "lex"], ["main", "eval", "add"], ["main", "eval", "eval", "eval", "malloc"]]
    assert [(row["name"], row["callers"]) for row in hot["functions"]] == [("malloc", 3)]


@pytest.mark.parametrize("lines, end, stop", [
    (["a;b 5", "a 5"], "a", "self"),
    (["a;b 5", "a 4"], "b", "self"),
    ([f"a;b{n} 1" for n in range(6)], "a", "scatter"),
    ([f"a;b{n} 1" for n in range(5)], "b0", "self")])
def test_where_a_hot_path_stops(lines, end, stop):
    path = report("hot", "-", stdin="\n".join(lines).encode())["paths"][0]
    assert (path["frames"][-1]["name"], path["stop"]) == (end, stop)


def test_off_a_terminal_the_hot_paths_are_printed():
    text = perfwalk("-", stdin=STACKS).stdout
    assert text == perfwalk("hot", "-", stdin=STACKS).stdout
    assert " 50.0%  50.0%  lex" in text and "named 96%" in text


def test_tree_sums_small_rows_in_one():
    assert perfwalk("tree", "--ascii", "--threshold", "10", "-", stdin=STACKS).stdout.splitlines()[3:] == [
        "100.0%      .  main",
        " 60.0%   2.0%  + parse",
        " 50.0%  50.0%  | + lex",
        "  8.0%   8.0%  | ` [1 smaller]",
        " 30.0%      .  + eval",
        " 21.0%  21.0%  | + add",
        "  9.0%      .  | ` [1 smaller]",
        " 10.0%   4.0%  ` [2 smaller]"]


def test_a_tree_of_callers_has_one_cost_and_marks_an_only_caller():
    lines = perfwalk("tree", "--callers", "--ascii", "-", stdin=b"main;a;b 3\nmain;c 1\n").stdout.splitlines()
    assert lines[2].split()[:2] == ["Cost", "Function"]
    assert lines[3:] == [" 75.0%  b", " 75.0%  \\ a", " 75.0%  \\ main", " 25.0%  c", " 25.0%  \\ main"]


def test_a_deep_tree_says_how_far_it_is_indented():
    deep = "".join(";".join(f"f{n}" for n in range(depth)) + ";side 1\n" for depth in range(1, 16)).encode()
    lines = perfwalk("tree", "--ascii", "-n", 15, "-", stdin=deep).stdout.splitlines()
    assert [line[15:] for line in lines[-4:-1]] == ["| " * 11 + "+ f12", "+12 + f13", "+12 | + f14"]
    assert "--limit" in lines[-1]


def test_columns_line_up_in_a_pipe():
    lines = perfwalk("top", "-", stdin=b"app!main;app!tokenize_the_input 2\n").stdout.splitlines()[2:]
    assert [line.rindex(" ") for line in lines] == [lines[0].index(" Module")] * 3


def test_callers_tree():
    assert stacks("--callers", "-", stdin=STACKS)["malloc", "parse", "main"] == 8


def test_focus_and_hide_keep_percentages_of_the_whole():
    assert own_costs("--focus", "^EVAL|^eval") == {"add": 21, "malloc": 9}
    assert own_costs("--focus", "eval", "--hide", "malloc|add") == {"eval": 30}
    assert own_costs("--hide", ".") == {"[all frames hidden]": 100}
    top = report("top", "-", "--focus=eval", stdin=STACKS)
    assert (top["total"], top["selected"]) == (100, 30)


@pytest.mark.parametrize("arguments, left", [
    (["--pid", 1], {"first", "second"}), (["--tid", 2], {"second"}), (["--comm", "^sh"], {"third"}),
    (["--time", "0.5-1500ms"], {"second"}), (["--time", "1-"], {"second", "third"}), (["--pid", 9], set())])
def test_sample_filters(arguments, left):
    assert set(own_costs(*arguments, stdin=SCRIPT)) == left


@pytest.mark.parametrize("by, tops", [("process", {"app", "shell"}), ("none", {"main"}),
                                      ("thread", {"app (1)", "worker (2)", "shell (3)"})])
def test_top_level(by, tops):
    assert {path[0] for path in stacks("--by", by, "-", stdin=SCRIPT)} == tops


def test_symbols_and_min_named():
    symbols = report("symbols", "-", stdin=STACKS)
    assert (symbols["named"], symbols["complete_stacks"]) == (0.96, None)
    [problem] = symbols["problems"]
    assert (problem["self"], problem["callers"]) == (4, [{"name": "main", "total": 4}]) and problem["fix"]
    perfwalk("symbols", "--min-named", 96, "-", stdin=STACKS)
    assert "96.00%" in perfwalk("symbols", "--min-named", 97, "-", stdin=STACKS, status=1).stderr


def test_an_unnamed_root_does_not_lead_the_problems():
    problems = report("symbols", "-", stdin=b"start.dll!?;main;work 95\nstart.dll!?;main;zip.dll!? 5\n")["problems"]
    assert [problem["module"] for problem in problems] == ["zip.dll", "start.dll"]


def test_like_files_merge_and_unlike_ones_do_not(tmp_path):
    (tmp_path / "a").write_bytes(STACKS)
    (tmp_path / "b").write_bytes(SCRIPT)
    assert functions("a", "a", cwd=tmp_path)["lex"]["self"] == 100
    assert [event["weight"] for event in report("info", "a", "b", cwd=tmp_path)["events"]] == [100, 3000]
    assert "cpu-clock" in perfwalk("top", "a", "b", cwd=tmp_path).stderr
    assert report("top", "a", "b", "--event", "cpu", cwd=tmp_path)["total"] == 3000
    assert "cpu-clock" in perfwalk("top", "b", "--event", "cycles", cwd=tmp_path, status=1).stderr


def zstd(content):
    need("zstd")
    return subprocess.run(["zstd", "-c"], input=content, capture_output=True, check=True).stdout


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, zstd, lambda content: content.decode().encode("utf-16-le"),
                                  lambda content: gzip.compress(content[:30]) + gzip.compress(content[30:])])
def test_packed_input(pack):
    assert own_costs(stdin=pack(STACKS)) == own_costs()


def test_packed_input_that_is_cut_short_says_so():
    packed = gzip.compress(b"".join(b"main;f%d 1\n" % n for n in range(50000)))
    info = report("info", "-", stdin=packed[:len(packed) // 2])
    assert 10000 < info["events"][0]["weight"] < 50000 and "cut short" in info["notes"][0]


@pytest.mark.parametrize("content, reason", [(None, "No such file"), (b"", "empty"), (b"\0\1\2\3" * 9, "not a profile"),
                                             (b"Dear reader,\nthis is a letter.\n", "not a profile")])
def test_unreadable_input_gets_one_line(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "input").write_bytes(content)
    result = perfwalk("top", "input", cwd=tmp_path, status=1)
    [line] = result.stderr.splitlines()
    assert line.startswith("perfwalk: input: ") and reason in line and "; " in line and not result.stdout


def test_the_default_file(tmp_path):
    assert "perfwalk record" in perfwalk(cwd=tmp_path, status=1).stderr
    (tmp_path / "perf.data").write_bytes(STACKS)
    assert json.loads(perfwalk("--json", "top", cwd=tmp_path).stdout)["total"] == 100


@pytest.mark.parametrize("arguments", ["--nonsense", "top --by sideways", "top --pid x", "top --time 3-1", "top --focus (",
                                       "top --tag", "top --limit", "diff a b c", "annotate", "record", "export --to png -",
                                       "top --format png", "top - -", "--json=1"])
def test_wrong_usage(arguments):
    assert len(perfwalk(*arguments.split(), status=2).stderr.splitlines()) == 1


def test_a_filter_that_cannot_be_answered_is_refused():
    assert "no times" in perfwalk("top", "--time", "1-2", "-", stdin=STACKS, status=1).stderr
    assert "no processes" in perfwalk("top", "--pid", 1, "-", stdin=STACKS, status=1).stderr


def test_hot_sums_a_recursion():
    """sort has 2 of its own at each of 20 levels, and so 40 of 100."""
    stacks = "main;walk 60\n" + "".join(f"main{';sort' * depth} 2\n" for depth in range(1, 21))
    [spread] = report("hot", "-", stdin=stacks.encode())["functions"]
    assert (spread["name"], spread["self"], spread["places"]) == ("sort", 40, 20)
    assert "17 recursive calls, with 34.0% self" in perfwalk("hot", "--libraries=show", "-", stdin=stacks.encode()).stdout


def test_filters_take_the_terms_of_a_search():
    text = b"app!main;libc.so.6!qsort;app!compare 3\napp!main;app!libc_check 1\n"
    assert own_costs("--focus", "module:libc", stdin=text) == {"compare": 3}
    assert set(stacks("-", "--hide", "module:libc", stdin=text)) == {("main", "compare"), ("main", "libc_check")}


def test_a_filter_that_matches_nothing_says_so():
    assert "No function matches 'zebra'" in perfwalk("top", "-", "--hide", "zebra", stdin=STACKS).stderr
    assert perfwalk("top", "-", "--hide", "lex", stdin=STACKS).stderr == ""


def test_percentages_can_be_of_the_selection():
    rows = perfwalk("top", "-", "--focus", "eval", "--relative", stdin=STACKS).stdout.splitlines()
    assert [row.split()[0] for row in rows if "add" in row or "malloc" in row] == ["70.0%", "30.0%"]
