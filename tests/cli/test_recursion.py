"""Folded recursion: totals, own costs and callers stay those of the stacks."""
import random
from collections import Counter

import pytest
from support.cli import functions, perfwalk, report, stacks

FOLD = ("--libraries", "fold")


def folded(counts):
    return "".join(f"{';'.join(stack)} {count}\n" for stack, count in counts.items()).encode()


def rows(text):
    return report("tree", *FOLD, "-", stdin=text.encode())["nodes"]


def test_a_function_that_calls_its_caller_keeps_its_total():
    text = "main;put 2\nmain;put;grow 48\nmain;put;grow;put 50\n"
    assert [(row["name"], row["total"], row["self"], row.get("recursion_depth"), row.get("again"))
            for row in rows(text)] == [("main", 100, 0, None, None), ("put", 100, 2, 2, None),
                                       ("grow", 98, 48, None, None), ("put", 50, 50, None, True)]
    shown = perfwalk("tree", *FOLD, "-", stdin=text.encode()).stdout
    assert "put (recursive, 2 deep)" in shown and "put (again)" in shown


def test_a_descent_has_few_rows_however_deep_it_goes():
    cycle = ["sum", "term", "atom"]
    found = rows("".join(f"main;{';'.join((cycle * 40)[:length])} 1\n" for length in range(1, 121)))
    assert [(row["name"], row["total"], row.get("recursion_depth")) for row in found[1:4]] == [
        ("sum", 120, 40), ("term", 119, 40), ("atom", 118, 40)]
    assert [row["name"] for row in found[4:]] == ["sum", "term"]


@pytest.mark.parametrize("seed", range(3))
def test_folding_changes_no_cost_and_invents_no_call(seed):
    chance = random.Random(seed)
    counts = Counter(("main", *chance.choices("abcde", k=chance.randrange(1, 14))) for _ in range(400))
    found = functions(*FOLD, "-", stdin=folded(counts))
    for name in "abcde":
        assert found[name]["total"] == sum(count for stack, count in counts.items() if name in stack)
        assert found[name]["self"] == sum(count for stack, count in counts.items() if name == stack[-1])
    paths = stacks(*FOLD, "--threshold", 0, "-", stdin=folded(counts))
    assert {frozenset(path) for path in paths} == {frozenset(stack) for stack in counts}
    assert ({call for path in paths for call in zip(path, path[1:])} <=
            {call for stack in counts for call in zip(stack, stack[1:])})


@pytest.mark.parametrize("stack, depth", [
    ("main;split;split_[i]", None), ("main;split_[i];split", None), ("main;split;other_[i];split_[i]", None),
    ("main;split;split_[i];split", 3), ("main;split_[i];other;split_[i]", 2)])
def test_inlining_alone_is_no_recursion(stack, depth):
    assert rows(f"{stack} 1\n")[1].get("recursion_depth") == depth
