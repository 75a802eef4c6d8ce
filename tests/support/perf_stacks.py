"""The stack of each sample of a perf.data, as perfwalk and as perf unwind it, and the measures made of them."""
import os
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import pprof
from support.cli import perfwalk, tool
from support.perf_data import cut_stack_copies

ROOT_NAMES = ("start", "dl_start_user", "clone", "clone3", "GI___clone3")

Frame = tuple[str, int]  # A module's file name, and an offset in it.
Moment = tuple[int, int]  # A thread id, and a time in nanoseconds.


@dataclass(frozen=True)
class Stack:
    frames: tuple[Frame, ...]  # User frames, innermost first.
    complete: bool


def parts(data: int | bytes) -> list[pprof.Field]:
    assert isinstance(data, bytes)
    return pprof.parse(data)


def numbers(data: int | bytes) -> dict[int, int]:
    return {field: value for field, value in parts(data) if isinstance(value, int)}


def packed(data: int | bytes) -> list[int]:
    assert isinstance(data, bytes)
    values, value, shift = [], 0, 0
    for byte in data:
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            values.append(value)
            value = shift = 0
    return values


def is_user_module(name: str) -> bool:
    return not name.startswith(("[kernel", "[bpf")) and ".ko" not in name


def our_stacks(recording: Path, *options: str) -> dict[Moment, Stack]:
    """They are read from a pprof export, which keeps every sample with its addresses."""
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(scratch, "stacks.pb.gz")
        perfwalk("export", "--to", "pprof", "--no-inline", "-o", exported, *options, recording)
        fields, labels = pprof.read(exported), pprof.labels(exported)

    def table(number: int) -> list[int | bytes]:
        return [value for field, value in fields if field == number]

    strings = [text.decode() for text in table(pprof.STRING) if isinstance(text, bytes)]
    modules = {row[1]: os.path.basename(strings[row.get(5, 0)]) for row in map(numbers, table(pprof.MAPPING))}
    names = {row[1]: strings[row.get(2, 0)] for row in map(numbers, table(pprof.FUNCTION))}
    frames, breaks = {}, set()
    for location in table(pprof.LOCATION):
        row = numbers(location)
        if names[numbers(dict(parts(location))[4])[1]].startswith("[stack broken"):
            breaks.add(row[1])
        elif is_user_module(modules.get(row.get(2, 0), "")):
            frames[row[1]] = (modules.get(row.get(2, 0), "[unknown]"), row.get(3, 0))
    found = {}
    for sample, label in zip(table(pprof.SAMPLE), labels):
        ids = packed(dict(parts(sample))[1])
        stack = Stack(tuple(frames[each] for each in ids if each in frames), ids[-1] not in breaks)
        found[int(label["tid"]), int(label["timestamp_ns"])] = stack
    return found


def perf_stacks(recording: Path) -> dict[Moment, Stack]:
    """perf does not say whether it reached the root, so that is judged by the outermost function's name."""
    text = tool("perf", "script", "-i", recording, "-F", "tid,time,ip,sym,dso", "--ns", "--no-inline", "--no-demangle",
                "--max-stack", "8192")
    found = {}
    for block in filter(str.strip, text.split("\n\n")):
        heading = re.match(r"\s*(\d+) +(\d+)\.(\d{9}):", block)
        assert heading, block
        rows = re.findall(r"^\t *([0-9a-f]+) (.*) \((.*)\)$", block, re.M)
        rows = [row for row in rows if is_user_module(os.path.basename(row[2]))]
        frames = tuple((os.path.basename(path), int(address, 16)) for address, _, path in rows)
        complete = bool(rows) and rows[-1][1].lstrip("_") in ROOT_NAMES
        found[int(heading[1]), int(heading[2] + heading[3])] = Stack(frames, complete)
    return found


def compare_with_perf(recording: Path) -> tuple[Counter[str], list[tuple[Stack, Stack]]]:
    """Counts samples with user frames, those that each tool completes, and those of perf's that we have the same.
    `perf_omits` counts the others where perf's stack is ours with frames left out. Also gives perf's stack and ours
    wherever they differ."""
    ours, counts, differences = our_stacks(recording, "--no-join"), Counter[str](), []
    for moment, theirs in perf_stacks(recording).items():
        mine = ours[moment]
        counts.update(samples=bool(mine.frames or theirs.frames), perf_completes=theirs.complete,
                      we_complete=mine.complete and bool(mine.frames), same=theirs.complete and mine == theirs)
        if theirs.complete and mine != theirs:
            rest = iter(mine.frames)
            counts.update(perf_omits=mine.complete and all(frame in rest for frame in theirs.frames))
            differences.append((theirs, mine))
    return counts, differences


def measure_joins(recording: Path, size: int) -> Counter[str]:
    """Cuts the copies down to `size` bytes. Of the samples that the whole copies complete and the cut ones do not,
    counts all, those that are joined, and those whose join is the true stack."""
    truth, counts = our_stacks(recording, "--no-join"), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        shortened = cut_stack_copies(recording, Path(scratch, "cut.data"), size)
        cut, joined = our_stacks(shortened, "--no-join"), our_stacks(shortened)
    for moment, true in truth.items():
        counts.update(samples=true.complete)
        if true.complete and not cut[moment].complete:
            counts.update(cut=1, joined=joined[moment].complete, right=joined[moment] == true)
    return counts
