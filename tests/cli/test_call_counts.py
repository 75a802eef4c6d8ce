"""The formats with exact call counts: callgrind's pairs of caller and callee, and uftrace's folder."""
import re

import pytest

from support.cli import FIXTURES, functions, need, perfwalk, report, stacks, tool

CYCLE = FIXTURES / "seeds/callgrind/cycle.out"
PROGRAM = FIXTURES / "programs/known_calls.c"
CALLS = {"main": 1, "heavy": 2, "light": 1, "leaf": 2100, "fib": 177, "even": 6, "odd": 5}


def calls(path, **options):
    return {name: row["calls"] for name, row in functions(path, **options).items() if name in CALLS}


def graph(*functions):
    """Each function is its name, its own cost, and (callee, calls, cost) for each call."""
    return ("events: Ir\n" + "".join(f"fn={name}\n1 {own}\n" + "".join("cfn=%s\ncalls=%d 1\n1 %d\n" % call for call in rest)
                                     for name, own, *rest in functions)).encode()


def test_only_paths_that_pairs_do_not_decide_are_inferred():
    rows = [(row["depth"], row["name"], row["total"], row["calls"], row.get("inferred", False))
            for row in report("tree", CYCLE, "--by", "none")["nodes"]]
    assert rows == [(0, "main", 1000, 0, False), (1, "print", 600, 2, False), (2, "copy", 400, 5, False),
                    (3, "memcpy", 200, 10, True), (2, "print", 50, 2, False), (3, "print", 0, 7, True),
                    (1, "parse", 300, 1, False), (2, "copy", 200, 10, False), (3, "memcpy", 100, 5, True)]
    assert not any(row.get("inferred") for row in functions(CYCLE).values())
    assert report("top", CYCLE, "-e", "Dr")["total"] == 10


def test_a_cycle_with_two_entries_keeps_what_each_cost():
    text = graph(("main", 0, ("x", 1, 100), ("y", 1, 100)), ("x", 0, ("a", 1, 100)), ("y", 0, ("b", 1, 100)),
                 ("a", 50, ("b", 9, 900)), ("b", 150, ("a", 8, 800)))
    found = functions("-", stdin=text)
    assert [found[name]["total"] for name in "xy"] == [100, 100]
    assert [(found[name]["self"], found[name]["calls"]) for name in "ab"] == [(50, 9), (150, 10)]


def test_a_graph_with_countless_paths_stays_small_and_exact():
    levels = 60
    text = graph(("main", 0, ("a0", 1, 1000 * levels), ("b0", 1, 1000 * levels)),
                 *((f"{side}{level}", 1000, *((f"{next}{level + 1}", 3, 500 * (levels - level - 1)) for next in "ab"
                                              if level + 1 < levels)) for level in range(levels) for side in "ab"))
    found = functions("-", stdin=text)
    assert {(row["self"], row["calls"]) for name, row in found.items() if name[1:] not in ("ain", "0")} == {(1000, 6)}


def test_xdebug_has_units():
    path = FIXTURES / "seeds/callgrind/xdebug.out"
    assert stacks(path) == {("index.php", "{main}"): 3000, ("index.php", "{main}", "php::usleep"): 7000}
    assert "Negative costs" in report("info", path)["notes"][0]


def test_a_cut_file_is_told():
    assert "cut short" in report("info", "-", stdin=CYCLE.read_bytes()[:-60])["notes"][0]


@pytest.mark.parametrize("options", ["", "--dump-instr=yes --collect-jumps=yes --separate-callers=2"])
def test_real_callgrind(tmp_path, options):
    tool("gcc", "-g", PROGRAM, "-o", tmp_path / "app")
    path = tmp_path / "callgrind.out"
    tool("valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={path}", *options.split(), tmp_path / "app")
    assert calls(path) == CALLS and report("info", path)["notes"] == []
    assert report("top", path)["total"] == int(re.search(r"totals: (\d+)", path.read_text())[1])
    for inclusive, column in (("no", "self"), ("yes", "total")) if not options else ():
        text = tool("callgrind_annotate", "--threshold=100", "--auto=no", f"--inclusive={inclusive}", path)
        theirs = {name: int(cost.replace(",", "")) for cost, name in re.findall(r"([\d,]+) .*known_calls.c:(\w+) \[", text)}
        assert all(functions(path)[name][column] == theirs[name] for name in ("main", "heavy", "light", "leaf"))


def test_real_uftrace(tmp_path):
    need("uftrace")
    tool("gcc", "-pg", PROGRAM, "-o", tmp_path / "app")
    tool("uftrace", "record", "./app", cwd=tmp_path)
    folder = tmp_path / "uftrace.data"
    info = report("info", folder)
    assert calls(folder) == CALLS and (info["format"], info["notes"]) == ("uftrace", [])
    assert "install uftrace" in perfwalk("top", folder, env={"PATH": str(tmp_path)}, status=1).stderr
    (folder / "info").write_bytes(b"Ftrace!\0")
    assert "uftrace cannot read it" in perfwalk("top", folder, status=1).stderr
