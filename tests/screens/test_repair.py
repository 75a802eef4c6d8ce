"""Unnamed frames in the explorer: why they are, and mending them without leaving it."""
import re
import shutil
import socket

import pytest

from support.cli import need, record, tool
from support.etl import Trace
from support.screen import explorer
from support.windows_builds import build_c
from support.servers import send, serving
from support.windows_builds import build_c, write_trace

SOURCE = """
volatile unsigned long sink;
static inline __attribute__((always_inline)) void stir(void) { for (int i = 0; i < 1000; i++) sink = sink * 31 + i; }
__attribute__((noinline)) void churn(void) { for (int i = 0; i < 60000; i++) stir(); }
int main(void) { churn(); return (int)sink & 0; }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A stripped program's recording, with its debug file where nothing looks for it."""
    folder = tmp_path_factory.mktemp("stripped")
    (folder / "mill.c").write_text(SOURCE)
    (folder / "hidden").mkdir()
    tool("gcc", "-O1", "-g", "-Wl,--build-id", "mill.c", "-o", "mill", cwd=folder)
    tool("objcopy", "--only-keep-debug", "mill", "hidden/mill.debug", cwd=folder)
    tool("strip", "mill", cwd=folder)
    record(folder / "perf.data", [folder / "mill"], "-F", "500", "--call-graph", "dwarf", event="cpu-clock:u")
    return folder


def test_an_unnamed_frame_is_marked_explained_and_found(built):
    with explorer(built / "perf.data") as screen:
        assert re.search(r"\? fn@0x[0-9a-f]+ \[stripped\]", screen.settle().cursor)
        assert re.search(r"named \d%  stacks \d+%$", screen.lines[0])
        hot = screen.cursor
        assert "Fix" in screen.press("x").text and "debuginfod server is set" not in screen.text
        assert screen.press("Esc", "C", "u").cursor.split()[:2] == hot.split()[:2]
        assert screen.status.startswith("Unresolved 1 of")
        assert screen.press("u").status.startswith("Unresolved 2 of")
        assert screen.press("U").status.startswith("Unresolved 1 of")
        assert screen.press("g", "5").cursor.endswith("stripped mill")
        assert "Evidence" in screen.press("Enter").text + screen.press("PgDn").text
        assert screen.press("Esc", "u").cursor.split()[:2] == hot.split()[:2]


def test_adding_symbols_keeps_the_cursor_and_shows_inline_frames(built):
    with explorer(built / "perf.data") as screen:
        assert "No such file" in screen.settle().press("S", "/no/such/place", "Enter").text
        screen.press("S", str(built / "hidden"), "Enter")
        assert "churn" in screen.cursor and "Looked for symbols again" in screen.status
        assert "stir [inlined]" in screen.press("H").cursor and re.match(r"100.0%  mill\.c:3  ", screen.lines[-3])
        assert "churn" in screen.press("I").cursor and "stir" not in screen.text
        assert "stir" in screen.press("I", "H").cursor


def test_rescanning_finds_what_was_installed_since(built, tmp_path):
    with explorer(built / "perf.data", "--debug-dir", tmp_path) as screen:
        assert "fn@" in screen.settle().cursor
        shutil.copy(built / "hidden/mill.debug", tmp_path)
        assert "churn" in screen.press("Ctrl-R").cursor


def test_a_pdb_names_frames_in_place(tmp_path):
    app, other = build_c(tmp_path / "build"), build_c(tmp_path / "other", seed=2)
    trace = Trace()
    trace.process(4120, "app.exe")
    trace.thread(4120, 8)
    trace.image(4120, app.base, app.size, r"C:\work\app.exe")
    trace.identity(4120, app.base, app.guid, app.age, r"C:\build\app.pdb")
    trace.image(4120, 0x7FF8_0000_0000, 0x1000, r"C:\Windows\System32\ntdll.dll")
    trace.sampled_stack(100, 4120, 8, [app.base + app.addresses_of("local_work", "middle", "leaf")[0], 0x7FF8_0000_0011])
    (tmp_path / "trace.etl").write_bytes(trace.to_bytes())
    with explorer(tmp_path / "trace.etl") as screen:
        assert "[pdb-missing]" in screen.settle().cursor
        assert "[pdb-mismatch]" in screen.press("S", str(other.pdb.parent), "Enter").cursor
        assert "local_work" in screen.press("S", str(app.pdb), "Enter").cursor
        assert "leaf [inlined]" in screen.press("H").cursor


def test_the_commands_of_a_fix_are_copied_in_turn(built):
    with explorer(built / "perf.data") as screen:
        assert "1 of 2 to the clipboard: gcc -g" in screen.settle().press("5").press("y").text
        assert "2 of 2 to the clipboard: perfwalk --debug-dir DIR" in screen.press("y").text


def test_broken_stacks_open_on_the_function_list(built, tmp_path):
    record(tmp_path / "perf.data", [built / "mill"], "-F", "500", "--call-graph", "dwarf,8", event="cpu-clock:u")
    with explorer(tmp_path / "perf.data") as screen:
        assert "Called by" in screen.settle().text and "Most stacks are broken" in screen.text


@pytest.fixture
def silent_server():
    need("debuginfod-find")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


def server_env(port, cache):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": str(cache), "no_proxy": "127.0.0.1"}


def test_a_silent_server_makes_nobody_wait(built, silent_server, tmp_path):
    with explorer(built / "perf.data", env=server_env(silent_server.getsockname()[1], tmp_path / "cache")) as screen:
        assert "B fetches all" in screen.settle().press("5").text
        silent_server.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent_server.accept()
        silent_server.settimeout(60)
        screen.send("B").wait_for_frame("B cancels")
        with silent_server.accept()[0]:
            screen.send("3").wait_for_frame("Called by")
            screen.send("B").wait_for("Cancelled the download").settle()
        screen.send("B")
        with silent_server.accept()[0] as connection:
            assert screen.send("q").finish() == 0
            connection.settimeout(60)
            while connection.recv(4096):
                pass


@pytest.fixture
def store(built, tmp_path):
    """A debuginfod server for the hidden debug file, as a directory that the client reads without a network."""
    need("debuginfod-find")
    build_id = re.search(r"Build ID: (\w+)", tool("readelf", "-n", built / "mill"))[1]
    folder = tmp_path / "store/buildid" / build_id
    folder.mkdir(parents=True)
    shutil.copy(built / "hidden/mill.debug", folder / "debuginfo")
    return {"DEBUGINFOD_URLS": f"file://{tmp_path}/store", "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}


def test_a_key_fetches_the_selected_module(built, store):
    with explorer(built / "perf.data", env=store) as screen:
        assert "fn@" in screen.settle().cursor
        assert "churn" in screen.press("B").cursor


def test_the_flag_fetches_everything(built, store):
    with explorer(built / "perf.data", "--debuginfod", env=store) as screen:
        assert "stir" in screen.settle().cursor


def test_the_key_names_a_symbol_server_before_it_asks_it(tmp_path):
    app = build_c(tmp_path / "build")
    trace = write_trace(tmp_path, app, [app.addresses_of("exported_work")[0]])
    with serving(lambda request: send(request, app.pdb.read_bytes())) as server:
        env = {"_NT_SYMBOL_PATH": f"srv*C:\\symbols*{server.url}", "XDG_CACHE_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        with explorer(trace, env=env) as screen:
            assert f"from {server.url.removeprefix('http://')}?" in screen.settle().press("B").text
            assert "exported_work" not in screen.press("Down").press("Enter").text and server.asked.empty()
            assert "exported_work" in screen.press("B").press("Enter").text
