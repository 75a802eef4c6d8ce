"""Recording, editing, rebuilding, recording again and comparing."""
import os
import shutil
import stat

import pytest
from support.cli import perfwalk, report, tool
from support.screen import explorer

# The work lasts for a set CPU time. It lies in the library, below a function that the fix does not touch.
SLOW = """#include <map>
#include <string>
#include <time.h>
__attribute__((noipa)) size_t load_table() {
    std::map<std::string, int> table;
    for (int i = 0; i < 500; i++) table["a key that needs the heap " + std::to_string(i)] = i;
    return table.size();
}
__attribute__((noipa)) size_t serve() {
    size_t sum = 0;
    while (clock() < 300000)
        sum += load_table();
    return sum;
}
int main(int count, char **) { return count > 1 ? !load_table() : !serve(); }
"""
FIXED = "// Lines\n// have\n// moved.\n" + SLOW.replace("while (clock() < 300000)", "if (!sum)")

BOUNDED = """#include <time.h>
__attribute__((noipa)) void spin(long count) { for (volatile long i = 0; i < count; i++) {} }
__attribute__((noipa)) void parse(int count) { spin(count > 1 ? 20000 : 400000); __asm__(""); }
__attribute__((noipa)) void print(void) { spin(100000); __asm__(""); }
int main(int count, char **words) { for (;;) { parse(count); print(); } }
"""


def build(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "app.cpp").write_text(text)
    tool("g++", "-O1", "-g", "-Wl,--build-id", "app.cpp", "-o", "app", cwd=folder)


def record(folder, *options, command=("./app",), **more):
    return perfwalk("record", *options, "--", *command, cwd=folder, **more).stderr


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    build(folder, SLOW)
    said = [record(folder, "--json")]
    build(folder, FIXED)
    return folder, [*said, record(folder)]


def test_a_new_recording_says_how_it_compares(loop):
    _, (first, second) = loop
    assert "vs last run" not in first
    [line] = [line for line in second.splitlines() if "vs last run" in line]
    assert "CPU " in line and ("(-9" in line or "(-8" in line or "(-100" in line)


def test_nothing_is_said_of_another_command(tmp_path):
    record(tmp_path, command=["true"])
    assert "vs last run" not in record(tmp_path, command=["true", "other"])
    assert "vs last run" in record(tmp_path, command=["true", "other"])


def test_the_edited_function_leads_with_its_line_as_it_was(loop):
    folder, _ = loop
    first = report("diff", cwd=folder)["changes"][0]
    assert (first["name"], first["line"], first["edited"]) == ("serve()", 12, True)
    assert first["change"] in ("shrank", "vanished")
    text = perfwalk("diff", cwd=folder).stdout
    assert "  was at app.cpp:12  sum += load_table();" in text.splitlines() and len(text.splitlines()) < 24


def test_the_explorer_opens_on_it_and_shows_either_side(loop):
    folder, _ = loop
    with explorer("diff", folder / "perf.data.old", folder / "perf.data") as screen:
        screen.wait_for("sum += load_table();")
        assert "serve" in screen.cursor and "app.cpp:12" in screen.text
        screen.press("a").wait_for("while (clock() < 300000)")
        assert "sum += load_table();" in screen.cursor


def test_without_an_edit_the_deepest_function_of_the_users_leads(tmp_path):
    build(tmp_path, SLOW)
    record(tmp_path)
    record(tmp_path, command=["./app", "once"])
    first = report("diff", cwd=tmp_path)["changes"][0]
    assert (first["name"], first["line"], first["edited"]) == ("load_table()", 6, False)


def test_builds_in_two_folders_are_matched(tmp_path):
    for name, text in [("old", SLOW), ("new", "\n\n" + SLOW.replace("300000", "30000"))]:
        build(tmp_path / name, text)
        record(tmp_path / name)
    first = report("diff", tmp_path / "old/perf.data", tmp_path / "new/perf.data")["changes"][0]
    assert (first["name"], first["edited"]) == ("serve()", True)


def test_an_old_recording_shows_its_own_source(loop):
    folder, _ = loop
    assert 'table["a key that needs' in perfwalk("hot", "perf.data.old", cwd=folder).stdout
    listing = perfwalk("annotate", "--show", "source", "serve", "perf.data.old", cwd=folder)
    assert "while (clock() < 300000)" in listing.stdout and "if (!sum)" not in listing.stdout
    assert "as it was when recorded" in listing.stdout + listing.stderr


@pytest.fixture
def spinner(tmp_path):
    build(tmp_path / "project", BOUNDED)
    return tmp_path / "project"


def kept_after_recording(folder):
    cache = folder.parent / "cache"
    record(folder, "--duration", 0.3, env={"XDG_CACHE_HOME": str(cache)})
    return sorted((cache / "perfwalk/sources").glob("*"))


def test_the_cache_is_private_and_bounded(spinner):
    [copy] = kept_after_recording(spinner)
    assert copy.read_text() == BOUNDED
    assert (stat.S_IMODE(copy.stat().st_mode), stat.S_IMODE(copy.parent.stat().st_mode)) == (0o600, 0o700)
    large = copy.with_name("large")
    large.touch()
    os.truncate(large, 64 << 20)
    os.utime(large, (1, 1))
    assert kept_after_recording(spinner) == [copy]


def test_a_file_that_changed_after_the_build_is_not_kept(spinner):
    built = (spinner / "app").stat().st_mtime_ns
    os.utime(spinner / "app.cpp", ns=(built + 1000, built + 1000))
    assert kept_after_recording(spinner) == []


def test_root_keeps_no_file_that_the_programs_owner_could_not_read(spinner):
    is_root = os.geteuid() == 0
    if is_root:
        shutil.chown(spinner / "app", 65534)
    (spinner / "app.cpp").chmod(0o600)
    assert len(kept_after_recording(spinner)) == (0 if is_root else 1)


def test_runs_of_equal_length_compare_shares(tmp_path):
    build(tmp_path, BOUNDED.replace("for (;;)", "while (clock() < 600000)"))
    # What a host steals is sampled but is not on the program's clock, so the lengths are taken from the samples.
    record(tmp_path)
    shutil.copy(tmp_path / "perf.data", tmp_path / "perf.data.old")
    assert report("diff", cwd=tmp_path)["normalized"] and not report("diff", "--absolute", cwd=tmp_path)["normalized"]
    assert "took equally long" in perfwalk("diff", cwd=tmp_path).stdout


def test_a_run_that_was_starved_of_cpu_is_said_to_be(tmp_path):
    build(tmp_path, BOUNDED.replace("for (;;)", "while (clock() < 150000)"))
    cpu = str(min(os.sched_getaffinity(0)))
    record(tmp_path, command=["true"])
    record(tmp_path, command=["taskset", "-c", cpu, "sh", "-c", "./app & ./app; wait"])
    assert report("diff", cwd=tmp_path)["run_after"]["starved"]
    assert "starved of CPU" in perfwalk("diff", cwd=tmp_path).stdout


def test_a_run_without_samples_is_compared_by_cpu_time(loop, tmp_path):
    record(tmp_path, "-F", 1, command=["true"])
    found = report("diff", loop[0] / "perf.data.old", tmp_path / "perf.data")
    assert (found["event"], found["total_after"], found["changes"][0]["name"]) == ("cpu-clock", 0, "serve()")


def test_repeated_commands_are_compared_for_one_run(tmp_path):
    build(tmp_path, BOUNDED.replace("for (;;)", "while (clock() < 60000)"))
    record(tmp_path)
    record(tmp_path, "--repeat", 4)
    found = report("diff", "--absolute", cwd=tmp_path)
    assert (found["run_before"]["repeats"], found["run_after"]["repeats"]) == (1, 4)
    assert found["total_after"] == pytest.approx(report("top", cwd=tmp_path)["total"] / 4)
