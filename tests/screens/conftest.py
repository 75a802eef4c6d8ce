"""Small profiles whose every figure can be worked out by hand."""
import pytest

from support.screen import explorer

# 1,000 samples, so that a count of 10 is 1%.
SHOP = """\
shop!main;shop!serve;shop!parse;shop!tokenize 400
shop!main;shop!serve;shop!parse;libc.so.6!malloc 60
shop!main;shop!serve;shop!parse 40
shop!main;shop!serve;shop!render;shop!escape 150
shop!main;shop!serve;shop!render;libc.so.6!malloc 50
shop!main;shop!serve;shop!render;libz.so.1!0x15a40 100
shop!main;shop!log;libc.so.6!write;vmlinux!vfs_write_[k] 120
shop!main;shop!log;libc.so.6!malloc 30
shop!main;shop!walk;shop!walk;shop!walk 45
shop!main;shop!tick 3
shop!main;shop!tock 2
"""


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path
    return write_file


@pytest.fixture
def shop_file(write):
    return write("shop.folded", SHOP)


@pytest.fixture
def shop(shop_file):
    """With every frame as a row. test_your_code.py has the folded one."""
    with explorer("--libraries", "show", shop_file, cwd=shop_file.parent) as screen:
        yield screen.settle()
        assert screen.send("q").finish() == 0


@pytest.fixture
def threads_file(write):
    """Over one second, `reader` runs for the first half and `writer` for all of it, each in two functions in turn."""
    def sample(thread, tid, step, event, function):
        return (f"{thread} 100/{tid} {10 + step / 100:.6f}: 10000000 {event}:\n"
                f"\t1000 {function}+0x1 (/bin/app)\n\t2000 main+0x1 (/bin/app)\n\n")
    text = ""
    for step in range(100):
        text += sample("writer", 102, step, "cpu-clock", "encode" if step < 50 else "flush")
        text += sample("reader", 101, step, "cpu-clock", "decode") if step < 50 else ""
        text += sample("writer", 102, step, "page-faults", "touch") if step < 10 else ""
    return write("threads.txt", text)
