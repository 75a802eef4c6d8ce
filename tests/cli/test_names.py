"""Which frames are one row: the tiers of a JIT, the threads of a pool, and unnamed code in a Windows module."""
import pytest
from support.cli import functions, need_perf, perfwalk, record, report, stacks, tool


def test_the_tiers_of_a_javascript_function_are_one_function():
    text = (b"JS:~main /a.js:1:1;JS:~fib /a.js:3:9 1\nJS:~main /a.js:1:1;JS:^fib /a.js:3:9 2\n"
            b"JS:~main /a.js:1:1;JS:*fib /a.js:3:9 4\nJS:~main /a.js:1:1;JS:*fib /b.js:3:9 8\n")
    rows = functions("-", stdin=text)
    assert {name: row["self"] for name, row in rows.items()} == {
        "JS:~main /a.js:1:1": 0, "JS:fib /a.js:3:9": 7, "JS:*fib /b.js:3:9": 8}


def test_threads_of_a_pool_share_a_row():
    threads = [(b"app", 1), (b"worker-1", 2), (b"worker-12", 3), (b"io", 4), (b"io", 5), (b"log2", 6)]
    text = b"".join(b"%s 1/%d 1.0: 1 cpu-clock:\n\t 10 f+0x0 (/bin/app)\n\n" % thread for thread in threads)
    assert {path[-2]: weight for path, weight in stacks("-", "--by", "pool", stdin=text).items()} == {
        "app (1)": 1, "worker-*": 2, "io (*)": 2, "log2 (6)": 1}
    assert len(stacks("-", "--by", "thread", stdin=text)) == 6


def test_unnamed_windows_code_is_one_row_for_each_module():
    text = b"app.exe!main;gfx.dll+0x1100;gfx.dll+0x2200 3\napp.exe!main;gfx.dll+0x3300 1\n"
    rows = [line for line in perfwalk("tree", "-", stdin=text).stdout.splitlines() if "gfx.dll" in line]
    assert len(rows) == 1 and "[gfx.dll]" in rows[0] and rows[0].count("100.0%") == 2
    assert len(functions("-", stdin=text)) == 4
    assert "gfx.dll+0x3300 1" in perfwalk("export", "--to", "folded", "-", stdin=text).stdout


@pytest.mark.slow
def test_an_async_fn_is_not_called_a_closure(tmp_path):
    need_perf()
    (tmp_path / "app.rs").write_text("""
        use std::{future::Future, hint::black_box, sync::Arc, task::{Context, Wake}};
        struct Idle;
        impl Wake for Idle { fn wake(self: Arc<Self>) {} }
        async fn spin() { let mut i = 0u64; while i < 30_000_000 { i += 1; } black_box(i); }
        fn main() { let _ = Box::pin(spin()).as_mut().poll(&mut Context::from_waker(&Arc::new(Idle).into())); }""")
    tool("rustc", "--edition=2021", "-g", "app.rs", cwd=tmp_path)
    assert "app::spin::{async_fn#0}" in functions(record(tmp_path / "perf.data", [tmp_path / "app"]))


@pytest.mark.parametrize("typed", ["*work", "JS:*work", "JS:~work /a.js:1:14"])
def test_annotate_finds_a_javascript_function_by_the_name_of_a_tier(typed):
    text = b"main;JS:*work /a.js:1:14 5\nmain;JS:~work /a.js:1:14 2\nmain;JS:*worker /a.js:9:1 9\n"
    assert report("annotate", typed, "-", stdin=text)["self"] == 7
