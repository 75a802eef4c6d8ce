"""Terminals of every kind, slow links, and every way out."""
import contextlib
import os
import random
import re
import resource
import signal
import subprocess
import termios

import pytest

from support.cli import PERFWALK, need
from support.screen import FRAME_END, KEYS, Screen, click, explorer

COLOUR = re.compile(rb"\x1b\[[0-9;]*[34][0-8](;5;\d+)?m")


def assert_restored(screen):
    assert screen.modes() == screen.first_modes
    for on, off in [(b"[?1049h", b"[?1049l"), (b"[?25l", b"[?25h"), (b"[?1000h", b"[?1000l")]:
        assert screen.output.rfind(off) > screen.output.rfind(on)
    assert "tokenize" not in screen.text


@pytest.mark.parametrize("term, colours", [("xterm-256color", 256), ("tmux-256color", 256), ("screen", 8), ("xterm", 8),
                                           ("vt100", 0), ("no-such-terminal", 256), ("", 256)])
def test_terminal_types(shop_file, term, colours):
    with explorer(shop_file, env={"TERM": term}) as screen:
        screen.wait_for("q quit").wait_for("tokenize ◀ hot").send("j").wait(lambda: "malloc" in screen.cursor)
        assert (256 if b"[38;5;" in screen.output else 8 if COLOUR.search(screen.output) else 0) == colours


def test_built_in_entry_without_a_database_or_a_locale(shop_file):
    need("unshare", "mount")
    hide = 'for d in /etc/terminfo /lib/terminfo /usr/share/terminfo /usr/lib/locale; do mount -t tmpfs x $d; done'
    if subprocess.run(["unshare", "-rm", "sh", "-c", "mount -t tmpfs x /lib/terminfo"], capture_output=True).returncode:
        pytest.skip("no private mount namespace here")
    with Screen(["unshare", "-rm", "sh", "-c", f'{hide} 2>/dev/null; exec "$@"', "sh", PERFWALK, shop_file]) as screen:
        assert "tokenize <- hot" in screen.settle().cursor
        assert b"[31m" in screen.output and b"[38;5;" not in screen.output
        assert screen.send("q").finish() == 0
        assert_restored(screen)


def test_no_color(shop_file):
    with explorer(shop_file, env={"NO_COLOR": "1"}) as screen:
        assert "tokenize" in screen.settle().cursor
        assert "▏?0x15" in screen.press("4").text
        assert not COLOUR.search(screen.output)


def test_eight_colours_fill_boxes_and_have_no_cyan_text(shop_file):
    with explorer(shop_file, env={"TERM": "xterm"}) as screen:
        assert b"[36m" not in screen.settle().output
        assert screen.press("4").cell(3, 79).paper == screen.cell(3, 1).paper is not None


def test_text_keeps_the_terminals_own_background(shop):
    assert all(shop.cell(row, column).paper is None for row in range(24) for column in range(80))


@pytest.mark.parametrize("arguments, env", [(["--ascii"], {}), ([], {"LC_ALL": "C"})])
def test_ascii(write, arguments, env):
    with explorer(write("a.folded", "main;größe 2\nmain;other 1\n"), *arguments, env=env) as screen:
        assert "gr??e <- hot" in screen.settle().cursor
        assert screen.press(*"234567?").output.isascii()


def test_a_utf8_locale_that_the_server_lacks(shop_file):
    with explorer(shop_file, env={"LC_ALL": "xx_XX.UTF-8"}) as screen:
        assert "◀ hot" in screen.settle().cursor


def test_text_from_a_profile_is_inert(write):
    name = b"evil\x1b]0\x07\x1b[2Jtitle\xc2\x9b31m\xe2\x80\xae"
    with explorer(write("\x1b[5m.folded", b"m\x1b[5m!main;m\x1b[5m!" + name + b" 3\n")) as screen:
        assert "evil?]0??[2Jtitle?31m?" in screen.settle().cursor
        screen.press("f", "A", "Esc", "x", "i", *"2347", "y", "w")
        assert not re.search(rb"\x1b\]0|\x1b\[5m|\xc2\x9b|\xe2\x80\xae", screen.output)


def test_sizes(shop):
    for size in [(40, 10), (160, 50), (80, 24)]:
        assert "tokenize" in shop.resize(*size).cursor and shop.lines[-1].endswith("? help  q quit")
    assert shop.resize(19, 5).lines[0] == "Too small; q quits"


def test_a_step_sends_at_most_700_bytes(write):
    choose = random.Random(1)
    pool = [f"lib{i % 5}.so!crate_{i % 7}::module_{i * 37 % 101}::Type{i}<T>::method_{i * 7919}" for i in range(300)]
    lines = [";".join(pool[depth * 3 + (choose.random() < 0.1)] for depth in range(choose.randint(20, 60))) +
             f";{choose.choice(pool)} {choose.randint(1, 99)}\n" for _ in range(300)]
    with explorer(write("wide.folded", "".join(lines))) as screen:
        screen.settle()
        for view in "1E234":
            screen.press(view)
            assert max(screen.cost(key) for key in ["Up"] * 25 + ["Down"] * 45) <= 700, view


def test_frames_come_only_for_keys_and_held_keys_share_one(shop):
    assert shop.cost("\x00") == 2 * len(FRAME_END)
    frames = shop.output.count(FRAME_END)
    assert "tock" in shop.press("\x1b[B" * 500).cursor
    assert "tick" in shop.press("k").cursor
    assert shop.output.count(FRAME_END) == frames + 2


def test_a_sequence_split_by_the_link_is_one_key(shop):
    shop.send("\x1b[")
    assert "malloc" in shop.press("B").cursor


def test_quitting_restores_the_terminal(shop_file):
    with explorer(shop_file) as screen:
        assert not screen.settle().modes()[3] & termios.ECHO
        assert screen.send("q").finish() == 0
        assert_restored(screen)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGSEGV,
                                    signal.SIGABRT])
def test_signals_and_crashes_restore_the_terminal(shop_file, number):
    with explorer(shop_file, env={"ASAN_OPTIONS": "handle_segv=0", "TSAN_OPTIONS": "handle_segv=0"}) as screen:
        resource.prlimit(screen.settle().process.pid, resource.RLIMIT_CORE, (0, 0))
        screen.process.send_signal(number)
        assert screen.finish() == -number
        assert_restored(screen)


def test_an_unreadable_file_leaves_one_line(tmp_path):
    with explorer("missing.data", cwd=tmp_path, size=(120, 24)) as screen:
        assert screen.finish() == 1
        assert re.fullmatch(r"perfwalk: missing.data: .*No such file.*", screen.text.strip())
        assert screen.modes() == screen.first_modes


@pytest.mark.parametrize("key, status", [("q", 0), ("Ctrl-C", -signal.SIGINT)])
def test_quitting_while_the_input_never_ends(key, status):
    with explorer("-", stdin=subprocess.PIPE) as screen:
        assert screen.wait_for_frame("q quit").lines[0] == "standard input"
        assert screen.send(key).finish() == status
        assert_restored(screen)
        screen.process.stdin.close()


def test_piped_input_takes_keys_from_the_terminal(shop_file):
    with explorer("-", stdin=subprocess.PIPE) as screen:
        with screen.process.stdin as pipe:
            pipe.write(shop_file.read_bytes())
        assert "malloc" in screen.settle().press("j").cursor


def test_suspending_and_resuming(shop_file):
    need("bash")
    with Screen(["bash", "--norc", "--noediting", "-i"], env={"PS1": "ready>", "HISTFILE": "/dev/null"}) as screen:
        screen.wait_for("ready>").send(f"{PERFWALK} {shop_file}\n").settle().press("j")
        screen.send("Ctrl-Z").wait_for("Stopped").wait(lambda: screen.text.count("ready>") == 2)
        assert_restored(screen)
        screen.send("fg\n").wait_for_frame("tokenize").send("j").wait(lambda: "render" in screen.cursor)
        screen.send("q").wait(lambda: screen.text.count("ready>") == 3)
        assert_restored(screen)
        assert "status 0." in screen.send('echo "status $?."\n').wait(lambda: screen.text.count("ready>") == 4).text


@pytest.mark.parametrize("prefix", [[], ["sh", "-c", 'trap "" HUP; exec "$@"', "sh"]])
def test_a_lost_connection_ends_the_process(shop_file, prefix):
    with Screen([*prefix, PERFWALK, shop_file]) as screen:
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), screen.settle().master)
        assert screen.process.wait(60) in (0, -signal.SIGHUP)


def test_redraw(shop):
    before = shop.text
    os.write(shop.slave, b"\x1b[5;1Hwall: the system is going down")
    assert shop.wait_for("wall").press("Ctrl-L").text == before


def telling_status(*command):
    """A multiplexer ends with 0 however its program did, so a shell shows the status and waits for a key."""
    return ["sh", "-c", '"$@"; echo "status $?."; read -r _', "sh", *command]


def test_under_tmux(shop_file, tmp_path):
    need("tmux")
    command = ["tmux", "-u", "-S", tmp_path / "socket", "-f", os.devnull]
    with Screen([*command, "new-session", *telling_status(PERFWALK, shop_file)], env={"TMUX": ""}) as screen:
        try:
            screen.wait_for("tokenize ◀ hot").send("Down", "c").wait_for("Callers of malloc")
            assert "status 0." in screen.send("q").wait(lambda: re.search(r"status \d+\.", screen.text)).text
            assert screen.send("Enter").finish() == 0
        finally:
            subprocess.run([*command, "kill-server"], capture_output=True)


def test_under_gnu_screen(shop_file, tmp_path):
    need("screen")
    tmp_path.chmod(0o700)
    with Screen(["screen", "-U", "-c", os.devnull, *telling_status(PERFWALK, shop_file)],
                env={"SCREENDIR": str(tmp_path), "STY": ""}) as screen:
        try:
            screen.wait_for("tokenize ◀ hot").send("Down", "c").wait_for("Callers of malloc")
            assert "status 0." in screen.send("q").wait(lambda: re.search(r"status \d+\.", screen.text)).text
            assert screen.send("Enter").finish() == 0
        finally:
            subprocess.run(["screen", "-X", "quit"], env={**os.environ, "SCREENDIR": str(tmp_path)}, capture_output=True)


def test_running_out_of_memory_restores_the_terminal():
    if PERFWALK.parent.name != "build":
        pytest.skip("a sanitizer needs more address space than the cap leaves")
    with explorer("-", stdin=subprocess.PIPE) as screen:
        resource.prlimit(screen.wait_for_frame("q quit").process.pid, resource.RLIMIT_DATA, (1, 1))
        with contextlib.suppress(BrokenPipeError), screen.process.stdin as pipe:
            pipe.write(b"".join(b"main;f%d 1\n" % n for n in range(200000)))
        assert screen.finish() == 1 and "out of memory" in screen.text
        assert_restored(screen)


def test_an_export_that_does_not_fit_leaves_nothing(shop, tmp_path):
    resource.prlimit(shop.process.pid, resource.RLIMIT_FSIZE, (10, 10))
    assert "File too large" in shop.press("o", "Enter", "Enter").text
    assert [path.name for path in tmp_path.iterdir()] == ["shop.folded"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PERFWALK_WALKS", 3))))
def test_random_keys_and_sizes(shop_file, threads_file, write, tmp_path, seed):
    choose = random.Random(seed)
    stacks = "".join(";".join(f"m{n % 3}!f{n}" for n in choose.choices(range(5), [9, 3, 1, 1, 1], k=choose.randint(1, 14))) +
                     f" {choose.randint(1, 50)}\n" for _ in range(40))
    tangle = write("tangle.folded", stacks + shop_file.read_text())
    arguments = [[tangle], [threads_file], ["diff", shop_file, tangle]][seed % 3]
    # Not the keys that quit, suspend or write a file.
    keys = [chr(code) for code in range(33, 127) if chr(code) not in "qo"] + [
        key for key in KEYS if key not in ("Ctrl-C", "Ctrl-Z")]
    keys += ["Up", "Down", "Left", "Right", "Enter", "Z", "1", "2", "3", "4"] * 6 + ["/f\r", "/a\r", "L3\r", "Xf1\r"]
    with explorer(*arguments, cwd=tmp_path, env={"EDITOR": "true", "VISUAL": "true"}) as screen:
        screen.settle()
        for _ in range(150):
            if choose.random() < 0.1:
                screen.resize(choose.choice([5, 20, 40, 80, 200]), choose.choice([3, 6, 10, 24, 60]))
            burst = choose.choices(keys, k=choose.randint(1, 6)) + [click(choose.randrange(24), choose.randrange(80))]
            # The unbound key at the end keeps a burst from ending in half an escape sequence.
            screen.press("".join(KEYS.get(key, key) for key in choose.sample(burst, len(burst) - 1)) + "\x00")
        assert screen.send("\x1b\x1b\x00q").finish() == 0
