"""Results do not depend on the number of threads. TSan runs this file."""
import pytest
from support.cli import ROOT, perfwalk, record, tool


def assert_same_for_any_threads(*arguments):
    results = [perfwalk(*arguments, env={"PERFWALK_THREADS": str(count)}).stdout for count in (1, 2, 7)]
    assert len(results[0]) > 1000 and results[0] == results[1] == results[2]


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    program = tmp_path_factory.mktemp("words") / "words"
    tool("g++", "-O1", "-g", "-fno-omit-frame-pointer", ROOT / "tests/bench/workloads/words.cpp", "-o", program)
    return program


@pytest.mark.parametrize("stacks", ["fp", "dwarf"])
@pytest.mark.slow
def test_perf_data(words, tmp_path, stacks):
    data = record(tmp_path / "perf.data", [words, 0.5], "--call-graph", stacks, "-F", 4000)
    assert_same_for_any_threads("tree", "--json", data)
    (tmp_path / "script").write_text(tool("perf", "script", "--no-inline", "-i", data) * 3)
    assert_same_for_any_threads("top", "--json", tmp_path / "script")


def test_collapsed_stacks(tmp_path):
    (tmp_path / "stacks").write_text("".join(f"main;{'f' * 90}{n % 97};g{n % 89} 0.{n}\n" for n in range(1, 100000)))
    assert_same_for_any_threads("top", "--json", tmp_path / "stacks")
