"""Many choices of `perf script -F`, with and without call chains, against what perf and perf.data say of the samples."""
import random
import re
from collections import Counter

import pytest

from support.cli import FIXTURES, record, report, stacks, tool

NAMES = ["dd", "cc1", "a b 12", "77", "12345", "w 54321", "x: y", "k/2 [003]", "1.5: U", "fourteen bytes", "# z", "|1 b",
         "app"]
HEAD = ["comm", "pid", "tid", "cpu", "misc", "tod", "time", "period", "event"]
OTHERS = ["dso", "symoff", "addr", "data_src", "weight", "flags", "uregs", "insn", "insnlen", "data_page_size",
          "code_page_size"]


def choices(count):
    chance = random.Random(1)
    for _ in range(count):
        yield ",".join([field for field in HEAD if chance.random() < .45] + ["ip", "sym"] +
                       [field for field in OTHERS if chance.random() < .2])


FIELDS = ["+pid", "+insn", "+srcline,+srccode,+insn", "ip,sym", "ip,sym,dso", "comm,ip,sym", "comm,pid,ip,sym,dso",
          "comm,ip,sym,srcline", "period,ip,sym", "event,ip,sym", *choices(20)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    tool("gcc", "-g", "-no-pie", FIXTURES / "programs/named_threads.c", "-o", folder / "app")
    path = record(folder / "perf.data", [folder / "app", *NAMES], "-g", "-c", 1000000, "-d", "-W", "--sample-cpu",
                  "-k", "monotonic", "--user-regs=" + ("ax,bx" if tool("uname", "-m") == "x86_64\n" else "x0"),
                  "--data-page-size", "--code-page-size", event="cpu-clock:u")
    rows = tool("perf", "script", "-i", path, "-G", "-F", "comm,ip,sym").splitlines()
    assert len(rows) == report("info", path)["events"][0]["samples"]
    return path, [(row[:16].strip(), re.split("[.@]", row[16:].split()[1])[0]) for row in rows]


def check(recording, *options):
    path, samples = recording
    text = tool("perf", "script", "-i", path, "--no-inline", *options).encode()
    info = report("info", "-", stdin=text)
    assert (info["format"], info["notes"]) == ("perf-script", [])
    (event,) = info["events"]
    assert event["samples"] == len(samples)
    fields = options[options.index("-F") + 1] if "-F" in options else "+"
    each = 1000000 if "period" in fields or "+" in fields else 1
    by_name = "comm" in fields or "+" in fields
    found = Counter()
    for stack, weight in stacks("-", "--by", "thread" if by_name else "none", stdin=text).items():
        thread = next(name for name in (*reversed(stack), "") if not name or name.split(" (")[0] in NAMES)
        found[thread.split(" (")[0], stack[-1]] += weight / each
    expected = Counter((name if by_name else "", leaf) for name, leaf in samples)
    assert {key: found[key] for key in expected if key[1] != "[unknown]"} == {
        key: count for key, count in expected.items() if key[1] != "[unknown]"}


@pytest.mark.parametrize("chains", [[], ["-G"]], ids=["chains", "flat"])
@pytest.mark.parametrize("fields", FIELDS)
def test_fields(recording, fields, chains):
    check(recording, "-F", fields, *chains)


@pytest.mark.parametrize("options", ["--header --ns", "--show-mmap-events --show-task-events", "--reltime",
                                     "--show-task-events -G -F comm,tid,ip,sym"])
def test_options(recording, options):
    check(recording, *options.split())


@pytest.mark.parametrize("spacing", [" ", "   "])
def test_flat_lines_that_lost_their_padding(spacing):
    rows = [("app", 200), ("dd", 201), ("dd", 201), ("cc1", 202)]
    text = "".join(spacing.join([name, str(tid), "401156", "add (/bin/app)\n"]) for name, tid in rows)
    assert stacks("-", stdin=text.encode()) == {(name, "[no callers recorded]", "add"): count
                                                for name, count in Counter(name for name, _ in rows).items()}
