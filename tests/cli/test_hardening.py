"""Hostile text, the limits, and a machine that runs out of things."""
import json
import os
import resource
import signal
import subprocess
import zlib

import pytest
from support.cli import PERFWALK, functions, perfwalk, report, stacks

HOSTILE = b"main;\x1b]0;title\x07\x1b[2J\x08\xc2\x9b\xe2\x80\xae\"\\ 5\nmain;bad\xff\x81 3\nm\x1b.dll!? 2\n"
MANY = b"".join(b"main;function_%d 1\n" % n for n in range(30000))

capped_memory = pytest.mark.skipif(PERFWALK.parent.name != "build", reason="sanitizers need unlimited address space")


def run_capped(limit, size, *arguments, **options):
    def cap():
        resource.setrlimit(limit, (size, size))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    return subprocess.run([PERFWALK, *map(str, arguments)], preexec_fn=cap, capture_output=True, **options)


@pytest.mark.parametrize("command", ["info", "hot", "tree", "top", "symbols", "diff"])
def test_reports_are_inert(tmp_path, command):
    path = tmp_path / "evil\x1b[31m"
    path.write_bytes(HOSTILE)
    files = [path] * (2 if command == "diff" else 1)
    text, as_json = perfwalk(command, *files), perfwalk(command, "--json", *files)
    assert (text.stdout + text.stderr + as_json.stdout).replace("\n", "").isprintable()
    assert json.loads(as_json.stdout)


def test_json_names_are_whole():
    assert '\x1b]0:title\x07"\\' in functions("-", stdin=b'main;\x1b]0:title\x07"\\ 1\n')


def test_an_error_is_inert(tmp_path):
    assert perfwalk("top", tmp_path / "a\x1b[2J\nb", status=1).stderr[:-1].isprintable()


def test_real_extremes_are_within_the_limits():
    name = "a::" + "B<" * 3000 + ">" * 3000 + "c" * 2000
    deep = ";".join(f"f{n}" for n in range(20000))
    assert functions("-", stdin=f"{deep};{name} 1\n".encode())[name]["self"] == 1
    assert len(report("hot", "-", stdin=f"{deep} 1\n".encode())["paths"][0]["frames"]) == 20000


def packed_run(byte, megabytes):
    packer = zlib.compressobj(9, wbits=31)
    first = packer.compress(byte * (1 << 20)) + packer.flush()
    return first * megabytes


@capped_memory
@pytest.mark.parametrize("content, reason", [
    (lambda: b"a;" * 200000 + b"a 1\n", "more frames than 100000"),
    (lambda: b"a 1\n" + b"n" * (2 << 20) + b" 1\n", "name is longer"),
    (lambda: b"a 1\n" * 99999 + b"n" * (65 << 20) + b" 1\n", "line 100000"),
    (lambda: zlib.compress(packed_run(b"a", 400), wbits=31), "unpacks to more than"),
    (lambda: b'{"traceEvents":[{"ph":"X","ts":1,"dur":1,"name":"a","args":' + b"[" * 1000000, "input: ")],
    ids=["depth", "name", "line", "unpacked", "nesting"])
def test_past_a_limit_comes_a_refusal(tmp_path, content, reason):
    (tmp_path / "input").write_bytes(content())
    result = run_capped(resource.RLIMIT_AS, 1 << 30, "top", "input", cwd=tmp_path)
    assert result.returncode == 1 and reason in result.stderr.decode()


@capped_memory
def test_running_out_of_memory_leaves_no_file(tmp_path):
    (tmp_path / "input").write_bytes(b"".join(b"a%d;b;c;d;e;f;g;h 1\n" % n for n in range(150000)))
    results = [run_capped(resource.RLIMIT_DATA, megabytes << 20, "export", "--to", "svg", "-o", "out", "input", cwd=tmp_path)
               for megabytes in (8, 24, 48)]
    assert all(result.returncode == 1 and b"out of memory" in result.stderr for result in results)
    assert os.listdir(tmp_path) == ["input"]


@pytest.mark.parametrize("to", ["folded", "pprof", "speedscope", "svg"])
def test_a_full_disk_keeps_the_old_file(tmp_path, to):
    (tmp_path / "input").write_bytes(MANY)
    (tmp_path / "out").write_text("old")
    result = run_capped(resource.RLIMIT_FSIZE, 2000, "export", "--to", to, "-o", "out", "input", cwd=tmp_path)
    assert result.returncode == 1 and b"out: cannot write it" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["input", "out"] and (tmp_path / "out").read_text() == "old"


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([PERFWALK, "top", "-"], input=b"a 1\n", stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    (tmp_path / "input").write_bytes(MANY)
    with subprocess.Popen([PERFWALK, "top", "--json", "input"], cwd=tmp_path, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as child:
        child.stdout.read(10)
        child.stdout.close()
        assert child.wait() == -signal.SIGPIPE and child.stderr.read() == b""


def test_an_input_is_never_replaced(tmp_path):
    (tmp_path / "input").write_text("a 1\n")
    (tmp_path / "link").symlink_to("input")
    assert "never changed" in perfwalk("export", "--to", "svg", "-o", "link", "input", cwd=tmp_path, status=1).stderr
    assert (tmp_path / "input").read_text() == "a 1\n"


def test_a_device_or_directory_is_refused(tmp_path):
    assert "device" in perfwalk("top", "/dev/zero", status=1).stderr
    assert "directory" in perfwalk("top", tmp_path, status=1).stderr


def test_a_file_that_shrinks_while_it_is_read(tmp_path):
    """The second input is a pipe, which holds perfwalk between opening the first and reading it."""
    (tmp_path / "input").write_bytes(MANY)
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([PERFWALK, "top", "input", "pipe"], cwd=tmp_path, stderr=subprocess.PIPE) as child:
        with open(tmp_path / "pipe", "w") as pipe:
            os.truncate(tmp_path / "input", 300000)
            pipe.write("a 1\n")
        assert child.wait() == 1 and b"input: the file shrank" in child.stderr.read()


def nested_spans(path, names):
    """Each span has 2 microseconds of its own."""
    path.write_text(json.dumps([{"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": depth, "dur": 2 * (len(names) - depth)}
                                for depth, name in enumerate(names)]))
    return path


def test_the_callers_of_a_deep_recursion_are_those_of_its_stacks(tmp_path):
    names = ["a", "b"] * 150 + ["c"] + ["a", "b"] * 450
    expected = {tuple(reversed(names[:depth + 1])): 2000 for depth in range(len(names))}
    assert stacks("--callers", "--by", "none", nested_spans(tmp_path / "t.json", names)) == expected


def test_an_export_that_would_be_the_square_of_a_great_depth_names_the_limit(tmp_path):
    result = perfwalk("export", "-o", tmp_path / "t.pb.gz", nested_spans(tmp_path / "t.json", ["f"] * 50000), status=1)
    assert "past a limit" in result.stderr and "damaged" not in result.stderr and not (tmp_path / "t.pb.gz").exists()
