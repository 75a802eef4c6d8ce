#!/usr/bin/env python3
"""Measures the joining of cut stacks against the truth, on each *dwarf*.data of a directory.

usage: measure_joins.py DIRECTORY [BYTES...]

Record without -z and with `--call-graph dwarf,65528`. The copies are cut down to each of BYTES, and the joined stacks
are compared with those that the whole copies give.
"""
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.perf_stacks import measure_joins  # noqa: E402


def main(directory: str, *sizes: str) -> int:
    print("| recording | copy | samples | cut off | joined | of those, right |\n|---|---|---|---|---|---|")
    results = []
    for recording in sorted(Path(directory).glob("*dwarf*.data")):
        for size in map(int, sizes or ("2048", "8192", "16384")):
            counts = measure_joins(recording, size)
            joined, right = counts["joined"], counts["right"]
            print(f"| {recording.stem} | {size} | {counts['samples']:,} | {counts['cut']:,} "
                  f"| {joined:,} ({joined / max(counts['cut'], 1):.1%}) | {right:,} ({right / max(joined, 1):.2%}) |",
                  flush=True)
            results.append(right >= 0.99 * joined)
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
