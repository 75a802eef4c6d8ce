"""Cargo's target directory, alone and as the key to a log."""
import json
import os
import re
from collections import Counter

import pytest
from support.cli import corpus, perfwalk, report, stacks
from support.rust import MILLISECOND, library, lines_of, read_truth, score, write_lines

EPOCH = 1_700_000_000


def store(target, folder, unit, passes, began=0.0, flags=("-Ztime-passes",), messages=()):
    """Leaves a unit in `folder` of the target directory as cargo would, `began` seconds after EPOCH."""
    folder = target / folder
    output = write_lines(folder / f"output-{unit}", [*messages, *lines_of(passes)])
    if flags:
        (folder / f"{unit}.json").write_text(json.dumps({"rustc": 2**63 + 5, "rustflags": flags}))
    stamp = write_lines(folder / "invoked.timestamp", [])
    os.utime(stamp, (EPOCH + began,) * 2)
    os.utime(output, (EPOCH + began + passes[-1][1] / 1000 + 0.01,) * 2)
    return lines_of(passes)


def labels(*arguments):
    return sorted(unit["label"] for unit in report("crates", *arguments)["units"])


@pytest.fixture
def target(tmp_path):
    return tmp_path / "target"


def test_units_are_named_by_their_files(target):
    store(target, "debug/.fingerprint/my-app-0123abcd", "lib-my_app", library())
    store(target, "debug/.fingerprint/my-app-4567abcd", "build-script-build-script-build", library(2), began=0.05)
    store(target, "debug/build/newer/89abcdef/fingerprint", "test-integration-test-it", library(3), began=0.1)
    write_lines(target / "debug/deps/my_app-0123abcd.d", ["x.rlib: /registry/src/my-app-1.2.3-rc.1/src/lib.rs"])
    units = report("crates", target)["units"]
    assert [(unit["package"], unit["kind"], unit["attribution"]) for unit in units] == [
        ("newer", "test", "exact"), ("my-app", "build-script", "exact"), ("my-app", "lib", "exact")]
    assert [round(unit["start"] / MILLISECOND) for unit in units] == [100, 50, 0]
    assert units[2]["version"] == "1.2.3-rc.1"
    assert report("info", target)["format"] == "cargo-target"


@pytest.mark.parametrize("folder, began, flags", [
    ("release", 0.05, ["-Ztime-passes"]),
    ("debug", 0.05, ["-Ztime-passes", "-Copt-level=1"]),
    ("debug", 60, ["-Ztime-passes"]),
    ("debug", 0.3, ["-Ztime-passes"]),
])
def test_builds_that_coexist_are_told_apart(target, folder, began, flags):
    store(target, "debug/.fingerprint/alpha-01", "lib-alpha", library())
    store(target, f"{folder}/.fingerprint/alpha-02", "lib-alpha", library(2), began, flags)
    events = report("info", target)["events"]
    assert [(event["name"], event["weight"] / MILLISECOND) for event in events] == [
        ("compile time", 200), ("earlier-1", 100)]
    assert report("crates", target, "--event", "earlier-1")["total"] == 100 * MILLISECOND
    assert "--event earlier-1" in perfwalk("crates", target).stderr


def test_a_slow_build_script_does_not_split_a_build(target):
    store(target, "debug/.fingerprint/alpha-01", "build-script-build-script-build", library())
    began = write_lines(target / "debug/build/alpha-02/invoked.timestamp", [])
    ended = write_lines(target / "debug/.fingerprint/alpha-02/run-build-script-build-script-build.json", ["{}"])
    os.utime(began, (EPOCH + 0.12,) * 2)
    os.utime(ended, (EPOCH + 60,) * 2)
    store(target, "debug/.fingerprint/alpha-03", "lib-alpha", library(), began=60)
    assert labels(target) == ["alpha (build script)", "alpha (lib)"]


def test_a_failed_unit_stays_with_its_build(target):
    store(target, "debug/.fingerprint/alpha-01", "lib-alpha", library())
    error = '{"message":"time: 1.000; rss: 1MB quoted","level":"error"}'
    store(target, "debug/.fingerprint/beta-01", "lib-beta", library(), began=0.1, flags=None, messages=[error])
    assert labels(target) == ["alpha (lib)", "beta (lib, failed)"]


def test_a_directory_without_time_lines_says_what_to_do(target):
    write_lines(target / "debug/.fingerprint/alpha-01/output-lib-alpha", ['{"level":"warning"}'])
    assert "perfwalk cargo build" in perfwalk("top", target, status=1).stderr


def test_a_directory_beside_the_log_is_used_for_the_lines_that_it_has(target):
    store(target, "debug/.fingerprint/stale-01", "lib-stale", library(5))
    known = store(target, "debug/.fingerprint/alpha-01", "lib-alpha", library())
    log = write_lines(target.parent / "build.log", ["   Compiling alpha v1.0.0", *known, "   Compiling beta v1.0.0",
                                                    *lines_of(library(2))])
    assert [(unit["package"], unit["attribution"], unit["lines"]) for unit in report("crates", log)["units"]] == [
        ("beta", "inferred", list(range(18, 33))), ("alpha", "exact", list(range(2, 17)))]


def test_the_owner_of_an_identical_line_is_certain_only_if_the_order_shows_it(target):
    same = library()[0]
    alpha = store(target, "debug/.fingerprint/alpha-01", "lib-alpha", [same, *library(2)[1:]])
    beta = store(target, "debug/.fingerprint/beta-01", "lib-beta", [same, *library(3)[1:]])
    log = write_lines(target.parent / "build.log", [line for pair in zip(alpha, beta) for line in pair])
    assert sorted(unit["uncertain_lines"] for unit in report("crates", log)["units"]) == [[1], [2]]
    result = perfwalk("crates", "--tag", log)
    assert [line.startswith("?") for line in result.stdout.splitlines()] == [True] * 2 + [False] * 28
    assert "the very same text" in result.stderr
    write_lines(log, [*alpha, *beta])
    assert {unit["package"]: unit["uncertain_lines"] for unit in report("crates", log)["units"]}["alpha"] == []


def test_the_directory_of_another_build_names_nothing(target):
    store(target, "debug/.fingerprint/stale-01", "lib-stale", library(5))
    log = write_lines(target.parent / "build.log", lines_of(library()))
    assert labels(log) == ["unknown crate (lib)"]
    assert "none of this log's units" in perfwalk("crates", log, "--target-dir", target).stderr
    assert "missing" in perfwalk("crates", log, "--target-dir", target / "missing", status=1).stderr


def test_file_times_give_away_a_replay(target):
    old = store(target, "debug/.fingerprint/alpha-01", "lib-alpha", library())
    new = store(target, "debug/.fingerprint/alpha-02", "bin-alpha", library(2), began=60)
    log = write_lines(target.parent / "build.log", ["   Compiling alpha v1.0.0", *old, *new,
                                                    "    Finished `dev` profile target(s) in 0.50s"])
    assert labels(log) == ["alpha (bin)", "alpha (lib, replayed)"]


@pytest.mark.parametrize("name", ["1.81-text-j12-build", "1.95-json-j8-build", "1.95-text-j4-build-timings"])
def test_real_logs_are_named(name):
    stem = f"time-passes/router/{name}"
    units = report("crates", corpus(f"{stem}.log"))["units"]
    assert [unit["attribution"] for unit in units] == ["exact"] * 35
    assert score(units, corpus(f"{stem}.truth.tsv"))["named"] >= 98
    truth = read_truth(corpus(f"{stem}.truth.tsv"))
    assert all(truth[line][1] == unit["package"] for unit in units for line in {*unit["lines"]} - {*unit["uncertain_lines"]})


@pytest.mark.parametrize("name, parent_of_finish", [("1.81-text-j12-build", "link"), ("1.95-json-j8-build", None),
                                                    ("1.95-text-j4-build-timings", None)])
def test_real_passes_nest_as_the_compiler_runs_them(name, parent_of_finish):
    target = corpus(f"time-passes/router/{name}.target")
    parents = {}
    for path in stacks(target):
        parents.setdefault(path[-1], set()).add(path[-2] if len(path) > 3 else None)
    assert parents["coherence_checking"] == {"type_check_crate"}
    assert parents["monomorphization_collector_graph_walk"] == {"generate_crate_metadata", "codegen_crate"}
    assert parents["finish_ongoing_codegen"] == {parent_of_finish}
    assert "did not fit" not in perfwalk("top", target).stderr


def test_each_pass_of_a_real_build_is_exact():
    target = corpus("time-passes/router/1.95-json-j8-build.target")
    printed, shown, crate = Counter(), Counter(), None
    for output in target.glob("debug/.fingerprint/*/output-*"):
        for line in map(json.loads, re.findall("(?m)^time: (.*)", output.read_text())):
            printed[output.parent.name.rsplit("-", 1)[0], line["pass"]] += round(line["time"] * 1e9)
    for node in report("tree", target)["nodes"]:
        crate = node["name"] if node["depth"] == 0 else crate
        if node["depth"] and node["name"] != "untimed":
            shown[crate, "total" if node["depth"] == 1 else node["name"]] += node["total"]
    assert shown == printed
