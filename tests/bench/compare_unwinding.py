#!/usr/bin/env python3
"""Compares our unwinding with perf's, frame for frame, on each *dwarf*.data of a directory.

usage: compare_unwinding.py DIRECTORY [--differences]

It fails if perf completes more stacks of any recording, or if over all of them under 99.5% of perf's are ours too.
"""
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.perf_stacks import Stack, compare_with_perf  # noqa: E402


def describe(stack: Stack) -> str:
    return " ".join(f"{module}+{offset:x}" for module, offset in stack.frames) + ("" if stack.complete else " (broken)")


def print_row(name: str, counts: Counter[str]) -> None:
    share = counts["same"] / max(counts["perf_completes"], 1)
    print(f"| {name} | {counts['samples']:,} | {counts['perf_completes']:,} | {counts['we_complete']:,} "
          f"| {counts['same']:,} ({share:.2%}) | {counts['perf_omits']:,} |", flush=True)


def main(directory: str, *options: str) -> int:
    print("| recording | samples | perf completes | perfwalk completes | of perf's, identical | perf omits frames |")
    print("|---" * 6 + "|")
    total, never_fewer = Counter[str](), True
    for recording in sorted(Path(directory).glob("*dwarf*.data")):
        counts, differences = compare_with_perf(recording)
        print_row(recording.stem, counts)
        total.update(counts)
        never_fewer &= counts["we_complete"] >= counts["perf_completes"]
        for theirs, ours in differences if "--differences" in options else []:
            print(f"perf:     {describe(theirs)}\nperfwalk: {describe(ours)}\n")
    print_row("all", total)
    return 0 if never_fewer and total["same"] >= 0.995 * total["perf_completes"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
