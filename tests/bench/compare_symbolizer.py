#!/usr/bin/env python3
"""Compares inline chains, files and lines with llvm-symbolizer's, at every sampled address that has debug info.

usage: compare_symbolizer.py DIR     DIR holds recordings named *.data, whose binaries are still in place

Prints a row for each recording and module, then some differences. Fails if less than 99.9% of all addresses agree.
"""
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.symbolizer import compare, our_chains  # noqa: E402

REQUIRED = 0.999
DIFFERENCES_SHOWN = 3


def check(recording: Path) -> tuple[int, int]:
    """Returns how many addresses were compared, and how many of them differ."""
    compared = differing = 0
    for path, chains in sorted(our_chains(recording).items()):
        agreement = compare(chains, Path(path)) if Path(path).is_file() else None
        if not agreement or not agreement.compared:
            continue
        compared += agreement.compared
        differing += len(agreement.differences)
        print(f"{recording.name:20} {Path(path).name:28} {agreement.compared:7} addresses, "
              f"{agreement.inlined:7} inlined, {len(agreement.differences):5} differ")
        for address, ours, theirs in agreement.differences[:DIFFERENCES_SHOWN]:
            print(f"    {address:#x}\n      perfwalk {ours}\n      llvm     {theirs}")
    if compared:
        print(f"{recording.name:20} {1 - differing / compared:.3%} of {compared} agree")
    return compared, differing


def main() -> int:
    recordings = sorted(Path(sys.argv[1]).glob("*.data")) if len(sys.argv) == 2 else []
    if not recordings:
        sys.exit(__doc__)
    compared, differing = map(sum, zip(*map(check, recordings)))
    print(f"{compared - differing} of {compared} agree in all")
    return 0 if compared and differing <= compared * (1 - REQUIRED) else 1


if __name__ == "__main__":
    sys.exit(main())
