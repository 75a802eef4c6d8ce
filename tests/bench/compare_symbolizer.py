#!/usr/bin/env python3
"""Compares inline chains, files and lines with llvm-symbolizer's, at every sampled address that has debug info.

usage: compare_symbolizer.py DIR     DIR holds recordings named *.data, whose binaries are still in place
       compare_symbolizer.py BINARY...   takes every instruction of each, but for the padding between functions

Prints a row for each recording and module, then some differences. Fails if, in any recording, less than 99.9% of the
addresses agree.
"""
import re
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.binaries import sample  # noqa: E402
from support.cli import tool  # noqa: E402
from support.symbolizer import compare, our_chains  # noqa: E402

REQUIRED = 0.999
DIFFERENCES_SHOWN = 3


def check(recording: Path) -> bool | None:
    """Whether enough addresses agree, or None if none has debug info."""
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
    if not compared:
        return None
    passed = differing <= compared * (1 - REQUIRED)
    print(f"{recording.name:20} {1 - differing / compared:.3%} of {compared} agree{'' if passed else ': TOO FEW'}")
    return passed


def check_every_instruction(binary: Path) -> bool | None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copy(binary, scratch))
        listing = tool("objdump", "-d", "--no-show-raw-insn", copy)
        addresses = re.findall(r"^ *([0-9a-f]+):\t(?!.*nop|xchg +%ax,%ax|int3)", listing, re.M)
        return check(sample(copy, (int(address, 16) for address in addresses)))


def main() -> int:
    paths = list(map(Path, sys.argv[1:]))
    recordings = [recording for path in paths for recording in sorted(path.glob("*.data"))]
    verdicts = set(map(check, recordings)) | {check_every_instruction(path) for path in paths if path.is_file()}
    if not verdicts:
        sys.exit(__doc__)
    return 0 if True in verdicts and False not in verdicts else 1


if __name__ == "__main__":
    sys.exit(main())
