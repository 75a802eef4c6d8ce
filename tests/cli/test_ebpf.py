"""The output of bpftrace and of bcc's tools."""
import json

import pytest

from support.cli import FIXTURES, perfwalk, report, stacks

SEEDS = FIXTURES / "seeds"
MAPS = SEEDS / "bpftrace/maps.txt"


def kernel_functions(*arguments):
    text = perfwalk("export", "--to", "speedscope", *arguments).stdout
    return {frame["name"] for frame in json.loads(text)["shared"]["frames"]
            if "kernel" in frame.get("perfwalk", {}).get("marks", [])}


def test_each_map_with_stacks_is_an_event():
    info = report("info", MAPS)
    assert {row["name"]: row["weight"] for row in info["events"]} == {"samples": 13, "@bytes": 4096, "@sizes": 3, "@waits": 12}
    assert "Entries of maps that have no stack among their keys are skipped: 2." in info["notes"]
    assert stacks(MAPS, "-e", "samples") == {
        ("my app", "main", "checksum"): 2, ("idle", "[no callers recorded]", "[no frames]"): 6,
        ("my app", "main", "0x7f3a1c02724a", "__libc_read", "entry_SYSCALL_64_after_hwframe", "read_zero"): 5}
    assert [(row["name"], row["module"]) for row in report("top", MAPS, "-e", "@bytes")["functions"] if row["self"]] == [
        ("ns::Table<int, char>::grow(int)", "app")]


def test_the_kernels_stack_goes_below_the_users_whichever_key_it_is():
    path = SEEDS / "bpftrace/maps.json"
    assert stacks(path) == {("my app", "main", "checksum"): 2,
                            ("my app", "main", "__libc_read", "do_syscall_64", "read_zero"): 5}
    assert kernel_functions(path) == {"do_syscall_64", "read_zero"}


def test_a_cut_entry_and_a_map_printed_twice_are_told():
    entries = "".join(f"@[\n    f{count}+1\n]: {count}\n" for count in (1, 2))
    notes = " ".join(report("info", "-", stdin=(entries * 2 + "@[\n    g+1\n").encode())["notes"])
    assert "more than once" in notes and "line 14" in notes


def test_bpftrace_without_stacks_is_explained():
    assert "kstack" in perfwalk("top", "-", stdin=b"Attaching 1 probe...\n@[bash]: 3\n", status=1).stderr


def test_bcc_profile():
    path = SEEDS / "bcc/profile.txt"
    assert stacks(path) == {("my app", "main", "__read", "entry_SYSCALL_64_after_hwframe", "vfs_read"): 1,
                            ("worker", "[stack broken]", "schedule"): 2, ("my app", "main", "[unknown]", "checksum"): 12}
    assert list(stacks(path, "--pid", 7040).values()) == [2]
    assert kernel_functions(path) == {"entry_SYSCALL_64_after_hwframe", "vfs_read", "schedule"}


def test_bcc_offcputime_is_time():
    path = SEEDS / "bcc/offcputime.txt"
    assert [(row["name"], row["unit"], row["weight"]) for row in report("info", path)["events"]] == [
        ("off-cpu-time", "nanoseconds", 981204000)]
    assert "microseconds" in report("info", "-", stdin=path.read_bytes().split(b"\n", 1)[1])["notes"][0]


@pytest.mark.parametrize("name", ["bpftrace/maps.txt", "bcc/profile.txt"])
def test_text_that_lost_its_indent(name):
    text = "".join(line.strip() + "\r\n" for line in (SEEDS / name).read_text().splitlines())
    assert stacks("-", "-e", "samples", stdin=text.encode()) == stacks(SEEDS / name, "-e", "samples")
