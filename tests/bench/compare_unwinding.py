#!/usr/bin/env python3
"""Compares our unwinding with perf's, frame for frame, on each *dwarf*.data of a directory.

usage: compare_unwinding.py DIRECTORY [--differences]
"""
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.perf_stacks import Stack, compare_with_perf  # noqa: E402


def describe(stack: Stack) -> str:
    return " ".join(f"{module}+{offset:x}" for module, offset in stack.frames) + ("" if stack.complete else " (broken)")


def main(directory: str, *options: str) -> int:
    print("| recording | samples | perf completes | perfwalk completes | of perf's, identical |\n|---|---|---|---|---|")
    results = []
    for recording in sorted(Path(directory).glob("*dwarf*.data")):
        counts, differences = compare_with_perf(recording)
        share = counts["same"] / max(counts["perf_completes"], 1)
        print(f"| {recording.stem} | {counts['samples']:,} | {counts['perf_completes']:,} | {counts['we_complete']:,} "
              f"| {counts['same']:,} ({share:.2%}) |", flush=True)
        results.append(share >= 0.995 and counts["we_complete"] >= counts["perf_completes"])
        for theirs, ours in differences if "--differences" in options else []:
            print(f"perf:     {describe(theirs)}\nperfwalk: {describe(ours)}\n")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
