"""Downloads happen only when asked for, and no server can make anyone wait. Every server here is on loopback."""
import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.binaries import build, build_id, function, names, sample
from support.cli import PERFWALK, need, perfwalk, record, report, tool
from support.servers import serving, stay_silent


def not_found(request):
    request.send_error(404)


def sending(file, promised=None):
    def answer(request):
        request.send_response(200)
        request.send_header("Content-Length", str(promised or file.stat().st_size))
        request.end_headers()
        request.wfile.write(file.read_bytes())
        if promised:
            stay_silent(request)
    return answer


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Two stripped programs with a recording of each, and the directory `whole` with their unstripped forms."""
    need("debuginfod-find")
    folder, made = tmp_path_factory.mktemp("programs"), {}
    for name, samples in (("light", 1), ("heavy", 9)):
        whole = build(folder / "whole" / name, "-g", f"-DHOT={name}_loop")
        tool("strip", whole, "-o", folder / name)
        recording = sample(folder / name, [function(whole, "_loop").start] * samples)
        made[name] = SimpleNamespace(whole=whole, recording=recording, build_id=build_id(whole))
    return SimpleNamespace(**made, both=[made["light"].recording, made["heavy"].recording])


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def settings(cache, *urls):
    return {"DEBUGINFOD_URLS": " ".join(urls), "DEBUGINFOD_CACHE_PATH": str(cache), "no_proxy": "127.0.0.1"}


def files_in(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def test_off_by_default_with_a_hint(programs, cache):
    with serving(stay_silent) as server:
        output = perfwalk("symbols", programs.heavy.recording, env=settings(cache, server.url)).stdout
        assert server.asked.empty()
    assert "--debuginfod" in output


def test_real_server(programs, cache, tmp_path):
    """debuginfod cannot be told to listen on loopback alone, so it gets a network that has nothing else.
    It ends with the shell, which is the first process of their namespace."""
    need("debuginfod", "unshare", "ip")
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*isolated, "ip", "link", "set", "lo", "up"], capture_output=True).returncode:
        pytest.skip("a private network cannot be made here")
    whole = shutil.copytree(programs.heavy.whole.parent, tmp_path / "whole")
    gone = sample(Path(shutil.copy(programs.light.whole, tmp_path / "copy")),
                  [function(programs.light.whole, "_loop").start], path="/gone/light")
    script = """ip link set lo up
        mkfifo log
        DEBUGINFOD_URLS= debuginfod -vvv -p 8002 -d :memory: -F "$1" >log 2>&1 &
        exec 3<log
        shift
        grep -m 2 'recorded buildid.*atype=' <&3 >indexed
        cat <&3 >/dev/null &
        "$@" """
    fetch = [PERFWALK, "top", "--debuginfod", programs.heavy.recording, gone]
    output = tool(*isolated, "sh", "-c", script, "sh", whole, *fetch, cwd=tmp_path, timeout=60,
                  env={**os.environ, **settings(cache, "http://127.0.0.1:8002")})
    assert "heavy_loop" in output and "light_loop" in output
    assert (cache / programs.light.build_id / "executable").exists()
    assert "heavy_loop" in names("--no-inline", programs.heavy.recording, env=settings(cache))


def test_costliest_first_and_a_miss_is_not_remembered(programs, cache):
    with serving(not_found) as server:
        said = perfwalk("top", "--debuginfod", *programs.both, env=settings(cache, server.url)).stderr
        assert [path.split("/")[2] for path in server.asked.queue] == [programs.heavy.build_id, programs.light.build_id]
    assert "heavy was not found" in said and "timed out" not in said
    assert files_in(cache) == []


def test_the_binary_is_fetched_for_its_stacks_where_a_debug_file_gives_the_names(programs, cache, tmp_path):
    binary, debug = Path(shutil.copy(programs.heavy.whole, tmp_path)), tmp_path / "heavy.debug"
    recording = record(tmp_path / "perf.data", [binary], "--call-graph", "dwarf", event="cpu-clock:u")
    tool("objcopy", "--only-keep-debug", binary, debug)
    binary.unlink()
    assert report("symbols", "--debug-dir", debug, recording)["complete_stacks"] < 0.5

    def only_binary(request):
        (sending(programs.heavy.whole) if "executable" in request.path else not_found)(request)

    with serving(only_binary) as server:
        mended = report("symbols", "--debug-dir", debug, "--debuginfod", recording, env=settings(cache, server.url))
    assert mended["complete_stacks"] > 0.8


def test_silent_server_is_given_up_once_and_the_next_is_asked(programs, cache):
    with serving(stay_silent) as silent, serving(sending(programs.heavy.whole)) as other:
        result = perfwalk("top", "--debuginfod", *programs.both,
                          env={**settings(cache, silent.url, other.url), "DEBUGINFOD_TIMEOUT": "1"})
        assert silent.asked.qsize() == 1 and other.asked.qsize() == 2
    assert "timed out" in result.stderr and "heavy_loop" in result.stdout
    assert "sent a file with another build id" in result.stderr
    assert files_in(cache) == [cache / programs.heavy.build_id / "debuginfo"]


def test_closed_port(programs, cache):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://name:secret@127.0.0.1:{closed.getsockname()[1]}"
        said = perfwalk("top", "--debuginfod", *programs.both, env=settings(cache, url)).stderr
    assert said.count("cannot be reached") == 1 and "secret" not in said


def test_interrupt_ends_the_child_and_leaves_nothing(programs, cache):
    hung_up = threading.Event()

    def send_half(request):
        with suppress(ConnectionError):
            sending(programs.heavy.whole, promised=10**6)(request)
        hung_up.set()

    with serving(send_half) as server:
        with subprocess.Popen([PERFWALK, "top", "--debuginfod", programs.heavy.recording],
                              env={**os.environ, **settings(cache, server.url)},
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            server.asked.get(timeout=30)
            process.send_signal(signal.SIGTERM)
        assert process.returncode == -signal.SIGTERM and hung_up.wait(30)
    assert list(cache.iterdir()) == []


def test_client_not_installed(programs, cache, tmp_path):
    with serving(not_found) as server:
        environment = {**settings(cache, server.url), "PATH": str(tmp_path)}
        said = perfwalk("top", "--debuginfod", *programs.both, env=environment).stderr
    assert said.count("debuginfod-find is not installed") == 1


@pytest.mark.parametrize("status, words, asked", [(401, "wants a login", 1), (403, "refused access", 2), (429, "is busy", 1),
                                                  (503, "is busy", 1)])
def test_a_refusal_is_no_miss(programs, cache, status, words, asked):
    with serving(lambda request: request.send_error(status)) as server:
        said = perfwalk("top", "--debuginfod", *programs.both, env=settings(cache, server.url)).stderr
    assert words in said and "not found" not in said and server.asked.qsize() == asked


def test_each_server_keeps_its_policy_on_signatures(programs, cache, tmp_path):
    (tmp_path / "debuginfod-find").write_text(f"""#!/bin/sh
        echo "$DEBUGINFOD_URLS" >>{tmp_path}/asked; echo "Server query failed: No such file or directory"; exit 1""")
    (tmp_path / "debuginfod-find").chmod(0o755)
    urls = ["file:///a", "ima:enforcing", "file:///b", "file:///c", "ima:ignore", "file:///d"]
    perfwalk("top", "--debuginfod", programs.heavy.recording, env={**settings(cache, *urls), "PATH": str(tmp_path)})
    assert (tmp_path / "asked").read_text().splitlines() == ["file:///a", "ima:enforcing file:///b", "ima:enforcing file:///c",
                                                             "ima:ignore file:///d"]
