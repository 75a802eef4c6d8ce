"""Logs of -Ztime-passes on their own: line formats, nesting, untangling and the `crates` report."""
import json
import re

import pytest
from support.cli import corpus, functions, perfwalk, report, stacks
from support.rust import MILLISECOND, library, lines_of, read_truth, score, time_line, write_lines

SERIAL = ["   Compiling alpha v1.0.0", *lines_of(library()), "   Compiling beta v0.2.0", *lines_of(library(3, 200))]
ALPHA = ("alpha", "alpha (lib)")


def piped(lines):
    return {"stdin": "".join(f"{line}\n" for line in lines).encode()}


def in_milliseconds(paths, skip=0):
    return {path[skip:]: weight / MILLISECOND for path, weight in paths.items()}


def passes_of(lines):
    """Self milliseconds for each path below a log's only unit."""
    return in_milliseconds(stacks("-", **piped(lines)), skip=2)


def test_the_tree_is_crate_unit_pass_and_sums_hold():
    tree = in_milliseconds(stacks("-", **piped(SERIAL)))
    assert tree[(*ALPHA, "type_check_crate", "coherence_checking")] == 10
    assert tree[(*ALPHA, "type_check_crate")] == 20
    assert tree[(*ALPHA, "generate_crate_metadata", "monomorphization_collector_graph_walk")] == 6
    assert tree[(*ALPHA, "link", "link_crate", "link_binary", "link_rlib")] == 8
    assert tree[(*ALPHA, "untimed")] == 10
    assert tree[(*ALPHA, "LLVM_passes")] == 25
    assert report("top", "-", **piped(SERIAL))["total"] == 400 * MILLISECOND


def test_the_function_list_sums_a_pass_over_crates():
    rows = functions("-", **piped(SERIAL))
    assert rows["type_check_crate"]["total"] == 120 * MILLISECOND
    assert not {"alpha", "alpha (lib)", "total"} & rows.keys()


@pytest.mark.parametrize("line", [
    "time: 0.026\tparse_crate",
    "time: 0.026 parse_crate",
    "  time: 0.026; rss: 55MB\tparse_crate",
    "time:   0.026; rss:   607MB ->   637MB\tparse_crate",
    "time:   0.026; rss: 12345MB -> 12000MB ( -345MB)\tparse_crate",
    "time:   0.026; rss start:   53MB\tparse_crate",
    "time:   0.026; rss end:   53MB\tparse_crate",
    'time: {"pass":"parse_crate","time":0.026,"rss_start":null,"rss_end":null}',
    'time: {"pass":"parse_crate","time":2.6e-2,"rss_start":92889088,"rss_end":92889088}',
    "<pre><code>time:   0.026; rss:   53MB -&gt;   67MB (  +15MB)\tparse_crate</code></pre>",
])
def test_every_line_format(line):
    assert passes_of([line]) == {("parse_crate",): 26}


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: text.replace("\t", "    ").encode(),
    lambda text: text.replace("\t", "\xa0 ").encode(),
    lambda text: re.sub(" +", " ", text).encode(),
    lambda text: re.sub("(?m)^", "2019-09-24T19:27:08.8452537Z ", text).encode(),
    lambda text: re.sub("(?m)^", "[00:37:52] ", text).encode(),
    lambda text: re.sub("(?m)^", "> ", text).encode(),
    lambda text: text.replace("   Compiling", "\x1b[1m\x1b[92m   Compiling\x1b[0m").encode(),
    lambda text: text.replace("time:", "    Building [=>  ] 1/7: alpha\r\x1b[Ktime:").encode(),
    lambda text: f"Help! Build time: 5 minutes, wall time: 1.250 seconds.\n```\n{text}```\nThanks".encode(),
])
def test_a_log_reads_the_same_however_it_was_saved(save):
    assert stacks("-", stdin=save("\n".join(SERIAL) + "\n")) == stacks("-", **piped(SERIAL))


def test_old_logs_nest_by_indentation():
    assert passes_of(["    time: 0.004; rss: 71MB\texpand crate", "  time: 0.005; rss: 71MB\texpansion",
                      "    time: 0.009; rss: 80MB\tllvm module passes [tiny.9pxpcsxs-cgu.0]",
                      "  time: 0.002; rss: 72MB\tlinking", "time: 0.010; rss: 87MB\t\ttotal"]) == {
        ("expansion", "expand crate"): 4, ("expansion",): 1, ("llvm module passes",): 9, ("linking",): 2,
        ("untimed",): 3}


def test_unknown_passes_nest_by_memory():
    assert passes_of(lines_of([("earlier", 5, 40, 50), ("inner", 10, 50, 60), ("outer", 30, 50, 70),
                               ("total", 35, 30, 60)])) == {("earlier",): 5, ("outer", "inner"): 10, ("outer",): 20}


@pytest.mark.parametrize("link, expected", [
    (("link", 52, 80, 71), ("link", "finish_ongoing_codegen")),
    (("link", 11, 70, 71), ("finish_ongoing_codegen",)),
])
def test_the_figures_decide_where_releases_differ(link, expected):
    log = lines_of([("finish_ongoing_codegen", 40, 80, 70), ("link_crate", 10, 70, 71), link])
    assert passes_of(log)[expected] == 40


def test_siblings_that_overlap_are_not_counted_twice():
    log = lines_of([("crate_lints", 40, 50, 51), ("module_lints", 45, 50, 51), ("lint_checking", 50, 50, 51),
                    ("total", 50, 30, 50)])
    assert report("top", "-", **piped(log))["total"] == 50 * MILLISECOND
    assert "1 pass did not fit" in perfwalk("top", "-", **piped(log)).stderr


def test_damaged_lines_are_counted():
    result = perfwalk("crates", "-", **piped([*SERIAL, "time:   0.0time:   0.001; rss: 4", 'time: {"pass":"x","ti']))
    assert f"Skipped 2 damaged time lines, the first at line {len(SERIAL) + 1}" in result.stderr


def test_a_log_without_time_lines_says_how_to_get_them():
    result = perfwalk("crates", "-", status=1, **piped(["   Compiling alpha v1.0.0"]))
    assert "-Ztime-passes" in result.stderr and result.stderr.count("\n") == 1


def test_mixed_lines_are_untangled_and_called_guesses():
    first, second = lines_of(library()), lines_of(library(3, 200))
    log = ["   Compiling alpha v1.0.0", "   Compiling beta v0.2.0",
           *(line for pair in zip(first, second) for line in pair)]
    result = perfwalk("crates", "--json", "-", **piped(log[:-1]))
    units = sorted(json.loads(result.stdout)["units"], key=lambda unit: unit["lines"])
    assert [unit["lines"] for unit in units] == [list(range(3, 32, 2)), list(range(4, 31, 2))]
    assert [unit["finished"] for unit in units] == [True, False]
    assert all(unit["attribution"] == "inferred" and set(unit["candidates"]) == {"alpha", "beta"} for unit in units)
    assert "--target-dir" in result.stderr and "Unfinished" in result.stderr


def test_a_library_is_named_after_the_build_script_before_it():
    script = lines_of([("parse_crate", 1, 40, 41), ("run_linker", 50, 41, 42), ("total", 60, 30, 42)])
    units = report("crates", "-", **piped(["   Compiling alpha v1.0.0", *script, "   Compiling beta v1.0.0",
                                           *lines_of(library(2)), *lines_of(library(3))]))["units"]
    assert [(unit["package"], unit["kind"]) for unit in units] == [
        ("alpha", "lib"), ("beta", "lib"), ("alpha", "build-script")]


def test_in_a_log_without_totals_a_unit_ends_with_linking():
    units = report("crates", "-", **piped(line for line in SERIAL if not line.endswith("total")))["units"]
    assert [(unit["package"], unit["finished"], unit["total"] // MILLISECOND) for unit in units] == [
        ("beta", True, 270), ("alpha", True, 90)]


def test_without_cargo_the_package_is_unknown():
    (unit,) = report("crates", "-", **piped(lines_of(library())))["units"]
    assert (unit["package"], unit["candidates"], unit["total"]) == (None, [], 100 * MILLISECOND)


def test_two_versions_of_a_package_are_kept_apart():
    log = [line.replace("beta", "alpha") for line in SERIAL]
    assert {path[0] for path in stacks("-", **piped(log))} == {"alpha v1.0.0", "alpha v0.2.0"}


def test_tag_puts_the_unit_before_each_line_and_is_inert(tmp_path):
    log = write_lines(tmp_path / "build.log", [*SERIAL, "warning: \x1b[2J\x07", time_line("evil\x07", 1, 1, 1)])
    output = perfwalk("crates", "--tag", log).stdout
    tagged = [[part.strip() for part in line.split("|", 1)] for line in output.splitlines()]
    assert [text for _, text in tagged[:len(SERIAL)]] == [line.strip() for line in SERIAL]
    assert [tag for tag, _ in tagged[:len(SERIAL)]] == ["", *["? alpha (lib)"] * 15, "", *["? beta (lib)"] * 15]
    assert not re.search("[\x07\x1b]", output)


def test_the_table_lists_the_slowest_unit_first():
    rows = perfwalk("crates", "-", **piped(SERIAL)).stdout.splitlines()
    assert rows[0] == "2 units, 400 ms in all; ? marks an inferred name"
    assert rows[3].split() == ["300", "ms", "75.0%", "260", "MB", "?", "beta", "(lib)", "type_check_crate"]


def test_a_log_of_many_crates_is_placed_whole():
    first, second = lines_of(library()), lines_of(library(3, 200))
    units = report("crates", "-", **piped([line for pair in zip(first, second) for line in pair] * 300))["units"]
    assert [unit["total"] // MILLISECOND for unit in units] == [300] * 300 + [100] * 300


def alone(log, *options):
    return report("crates", "-", *options, stdin=log.read_bytes())["units"]


@pytest.mark.parametrize("name, least", [
    *((f"router/{release}-text-j{jobs}-build", least) for release in ("1.81", "1.95")
      for jobs, least in ((2, 98), (4, 93), (8, 85), (12, 75))),
    ("router/1.95-json-j8-build", 85), ("router/1.63-text-j4-build", 93), ("router/sim-text-j12-build", 75),
    ("tiny/1.38-text-j1-build", 100),
])
def test_real_logs_are_grouped(name, least):
    units, truth = alone(corpus(f"time-passes/{name}.log")), corpus(f"time-passes/{name}.truth.tsv")
    assert score(units, truth)["grouped"] >= least
    assert sorted(line for unit in units for line in unit["lines"]) == sorted(read_truth(truth))
    assert {unit["attribution"] for unit in units} == {"inferred"}


def test_verbose_logs_list_the_right_package():
    stem = "time-passes/router/1.95-text-j4-build-v"
    assert score(alone(corpus(f"{stem}.log")), corpus(f"{stem}.truth.tsv"))["listed"] >= 95


def test_a_saved_page_with_icons_is_no_flame_graph():
    page = ["<!-- saved from a forum -->", "<html><svg></svg><pre>", *SERIAL, "</pre></html>"]
    assert report("info", "-", **piped(page))["format"] == "time-passes"


def test_the_forum_log():
    units = alone(corpus("time-passes/forum-mixed.log"))
    assert len(units) == 15
    assert sum(unit["finished"] for unit in units) == 4
    assert len({line for unit in units for line in unit["lines"]}) == 208


@pytest.mark.parametrize("name, replayed", [("replay-nothing-rebuilt", 10), ("replay-verbose-j1", 6),
                                            ("all-targets", 0), ("terminal-capture", 0)])
def test_replays_are_flagged(name, replayed):
    assert sum(unit["replayed"] for unit in alone(corpus(f"time-passes/traps/{name}.log"))) == replayed


@pytest.mark.parametrize("name", ["all-targets.target", "all-targets.cargo-timing.html"])
def test_a_binarys_tests_have_a_label_of_their_own(name):
    labels = [unit["label"] for unit in report("crates", corpus(f"time-passes/traps/{name}"))["units"]]
    assert {"my-app (test)", "my-app (bin test)", "my-app (test it)"} <= set(labels)


def test_the_timings_page_sharpens_names():
    stem = "time-passes/router/1.95-text-j4-build-timings"
    units = alone(corpus(f"{stem}.log"), "--timings", corpus(f"{stem}.cargo-timing.html"))
    assert score(units, corpus(f"{stem}.truth.tsv"))["named"] >= 90
    assert all(unit["attribution"] == "inferred" and unit["start"] is not None for unit in units)


def test_the_timings_page_of_another_build_is_not_used():
    page = corpus("time-passes/traps/cargo-1.81-check.cargo-timing.html")
    result = perfwalk("crates", "-", "--timings", page, **piped(SERIAL))
    assert "of another build" in result.stderr and "alpha (lib)" in result.stdout


def test_the_timings_page_opens_alone(tmp_path):
    rows = [{"name": "old", "version": "1.0.0", "target": "", "start": 0.1, "duration": 0.5, "rmeta_time": 0.2},
            {"name": "new", "version": "1.0.0", "target": " lib (check)", "start": 0.1, "duration": 0.3,
             "sections": [["frontend", {"start": 0, "end": 0.1}]]},
            {"name": "new", "mode": "run-custom-build", "target": " build script (run)", "start": 0, "duration": 0.1},
            {"name": "new", "target": ' bin "my-tool"', "start": 0.4, "duration": 1}, {"name": "timeless"}]
    page = write_lines(tmp_path / "page.html", ["<script>", f"const UNIT_DATA = {json.dumps(rows)};", "</script>"])
    assert in_milliseconds(stacks(page), skip=1) == {
        ("old (lib)", "frontend"): 200, ("old (lib)", "backend"): 300, ("new (lib)", "frontend"): 100,
        ("new (lib)", "backend"): 200, ("new (build script run)", "run_build_script"): 100,
        ("new (bin my_tool)", "compile_and_link"): 1000}
    assert "Skipped 1 of the page's 5 units" in perfwalk("crates", page).stderr
