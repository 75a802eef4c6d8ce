"""A format is recognised wherever its keys stand, and a known file that is not read is named."""
import cProfile
import json
import struct

import pytest

from support.cli import FIXTURES, perfwalk, record, report, stacks, tool

SEEDS = FIXTURES / "seeds"
# Longer than what the other formats are recognised by, and full of words that would mislead a search.
FILLER = [{"name": "stackTable", "args": {"traceEvents": 1, "preprocessedProfileVersion": 1}}] * 5000


@pytest.mark.parametrize("name", ["firefox/gecko.json", "firefox/processed.json", "speedscope/sampled.json",
                                  "trace-event/chunks.json", "cpuprofile/app.cpuprofile"])
@pytest.mark.parametrize("order", [list, reversed])
def test_keys_may_stand_anywhere(name, order):
    members = json.loads((SEEDS / name).read_text())
    text = json.dumps({"markers": FILLER, **dict(order(members.items()))}).encode()
    assert report("info", "-", stdin=text)["format"] == name.split("/")[0]
    assert stacks("-", stdin=text) == stacks(SEEDS / name)


def test_a_wrapped_firefox_profile():
    text = json.dumps({"markers": FILLER, "profile": json.loads((SEEDS / "firefox/gecko.json").read_text())})
    assert stacks("-", stdin=text.encode()) == stacks(SEEDS / "firefox/gecko.json")


def test_an_array_of_events_that_starts_with_others():
    text = json.dumps([{}, *FILLER, {"ph": "X", "name": "f", "ts": 0, "dur": 1}])
    assert report("top", "-", stdin=text.encode())["total"] == 1000


@pytest.mark.parametrize("content, words", [
    (b"FLR\0\0\2\0\1" + bytes(60), ["Java Flight Recorder", "jfrconv -o collapsed 'my file' "]),
    (b"\177ELF\2\1\1" + bytes(9) + struct.pack("<H", 4) + bytes(50), ["core dump", "gdb"]),
    (b"\177ELF\2\1\1" + bytes(9) + struct.pack("<H", 3) + bytes(50), ["a program", "perfwalk record"]),
    (struct.pack("<5Q", 0, 3, 0, 10000, 0), ["gperftools", "pprof -proto"]),
    (b"heap profile: 1: 8 [2: 16] @ heap/1048576\n1: 8 [2: 16] @ 0x40 0x50\n", ["heap profile", "pprof -proto"]),
    (b"go 1.21 trace\0\0\0", ["go tool trace"])], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_known_files_are_named(tmp_path, content, words):
    (tmp_path / "my file").write_bytes(content)
    message = perfwalk("top", "my file", cwd=tmp_path, status=1).stderr
    assert all(word in message for word in words), message


def test_real_cprofile_is_named(tmp_path):
    cProfile.run("sorted(range(9))", str(tmp_path / "out.prof"))
    assert "pyprof2calltree -i out.prof" in perfwalk("top", "out.prof", cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize("options", ["", "--no-children -g folded", "--header", "-g none -n"])
def test_real_perf_report_is_named(tmp_path, options):
    path = record(tmp_path / "perf.data", ["sh", "-c", "i=0; while [ $i -lt 9000 ]; do i=$((i+1)); done"], "-g")
    text = tool("perf", "report", "--stdio", "-i", path, *options.split())
    assert "the text of perf report" in perfwalk("top", "-", stdin=text.encode(), status=1).stderr
