"""HOST:PATH through a real sshd whose files the client cannot see."""
import os
import pwd
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.binaries import LOADED_AT, build, function, names, sample
from support.cli import PERFWALK, need, perfwalk, record, report, tool
from support.perf_data import BASIC, PID, Event, PerfData
from support.rust import write_lines
from support.servers import serving_ssh

AWKWARD = "it's $(touch pwned) `touch pwned`; *"


@pytest.fixture
def host(tmp_path):
    """Files are made in `there`, and hidden from the client when the server starts."""
    there, hidden = tmp_path / "there", tmp_path / "hidden"
    there.mkdir()

    def serve(**options):
        there.rename(hidden)
        there.mkdir()
        return serving_ssh(tmp_path / "sshd", [(hidden, there)], **options)
    return SimpleNamespace(there=there, hidden=hidden, serve=serve, cache={"XDG_CACHE_HOME": str(tmp_path / "cache")})


def cached(tmp_path):
    return sorted(path.name for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_a_profile_its_binary_and_its_debug_file_come_over_one_connection(host, tmp_path):
    binary = build(host.there / AWKWARD / "spin", "-g")
    recording = sample(binary, [function(binary, "_loop").start])
    expected = report("top", recording)["functions"]
    tool("objcopy", "--only-keep-debug", binary, binary.with_suffix(".debug"))
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={binary.with_suffix('.debug')}", binary)
    with host.serve() as server:
        assert report("top", f"server:{recording}", env={**server.env, **host.cache}, cwd=tmp_path)["functions"] == expected
        assert server.connections == 1
    assert cached(tmp_path) == ["debug", "elf"]
    assert not (tmp_path / "pwned").exists() and not (Path(pwd.getpwuid(os.getuid()).pw_dir) / "pwned").exists()


def test_stacks_are_unwound_with_a_binary_that_has_no_build_id(host):
    binary = build(host.there / "spin", "-g", "-Wl,--build-id=none")
    recording = record(host.there / "perf.data", [binary], "--call-graph", "dwarf", event="cpu-clock:u")
    expected = report("tree", recording)["nodes"]
    assert "descend" in {node["name"] for node in expected}
    with host.serve() as server:
        assert report("tree", f"server:{recording}", env={**server.env, **host.cache})["nodes"] == expected


def test_a_remote_binary_with_a_local_debug_file_and_never_another_build(host, tmp_path):
    whole = build(tmp_path / "local/spin", "-g", "-DHOT=first_loop")
    tool("strip", whole, "-o", host.there / "spin")
    recording = sample(host.there / "spin", [function(whole, "_loop").start])
    tool("objcopy", "--only-keep-debug", whole)
    with host.serve() as server:
        env = {**server.env, **host.cache}
        assert names(f"server:{recording}", "--no-inline", "--debug-dir", whole.parent, env=env) == {"first_loop"}
        build(host.hidden / "spin", "-g", "-DHOT=second_loop")
        result = perfwalk("top", f"server:{recording}", env=env)
    assert "has another build" in result.stderr and "_loop" not in result.stdout and cached(tmp_path) == []


def test_jit_maps_and_the_kernels_symbols(host, tmp_path):
    data = PerfData([Event(BASIC)])
    data.mmap("//anon", LOADED_AT, 0x1000)
    data.sample(LOADED_AT + 4)
    jit = data.save(host.there / "jit.data")
    (host.there / f"perf-{PID}.map").write_text(f"{LOADED_AT:x} 10 compiled_there\n")
    kernel = record(host.there / "kernel.data", ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"], event="cpu-clock:k")
    expected = names(kernel)
    with host.serve() as server:
        env = {**os.environ, **server.env, **host.cache}
        assert names(f"server:{jit}", env=env) == {"compiled_there"}
        blind = ["unshare", "-m", "sh", "-c", 'mount --bind /dev/null /proc/kallsyms && exec "$@"', "sh"]
        printed = tool(*blind, PERFWALK, "top", "-n", 0, f"server:{kernel}", env=env)
    assert "kallsyms" in cached(tmp_path) and expected and all(name in printed for name in expected)


def test_a_jitdump(host):
    need("node")
    write_lines(host.there / "app.js", ["function churn(n) { let s = 0; while (n--) s = (s * 31 + n) % 1000003; return s }",
                                        "for (let i = 0; i < 30; i++) churn(1e6)"])
    path = record(host.there / "perf.data", ["node", "--perf-prof", "app.js"], "-k", "mono", event="cpu-clock:u", cwd=host.there)
    with host.serve() as server:
        assert any("app.js" in name for name in names(f"server:{path}", env={**server.env, **host.cache}))


@pytest.mark.parametrize("large", ["profile", "binary"])
def test_a_link_that_is_cut_midway(host, tmp_path, large):
    binary = build(host.there / "spin", "-g")
    recording = sample(binary, [function(binary, "_loop").start] * (20000 if large == "profile" else 1))
    binary.write_bytes(binary.read_bytes() + bytes(10**6))
    with host.serve(cut_after=200_000) as server:
        result = perfwalk("top", f"server:{recording}", env={**server.env, **host.cache}, status=int(large == "profile"))
    assert "the connection to server was cut" in result.stderr and "_loop" not in result.stdout and cached(tmp_path) == []


def test_what_is_wrong_there_is_named(host):
    with host.serve() as server:
        for path, words in ((host.there / "absent.data", "server has no such file"), (host.there, "it is a directory")):
            assert words in perfwalk("top", f"server:{path}", env=server.env, status=1).stderr


def test_local_names_make_no_connection(host, tmp_path):
    (tmp_path / "server:12.folded").write_text("main;work 3\n")
    with host.serve() as server:
        assert names("server:12.folded", env=server.env, cwd=tmp_path) == {"work"}
        assert "No such file" in perfwalk("top", "server::handle", env=server.env, cwd=tmp_path, status=1).stderr
        for absent in ("./server:13.folded", r"C:\traces\cpu.etl"):
            assert "No such file" in perfwalk("top", absent, env=server.env, cwd=tmp_path, status=1).stderr
        assert server.connections == 0
