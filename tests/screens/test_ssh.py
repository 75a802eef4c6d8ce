"""The explorer through a real sshd, which the test starts on the loopback interface with keys of its own."""
from support.binaries import build, function, sample
from support.cli import PERFWALK
from support.screen import Screen, explorer
from support.servers import serving_ssh


def test_exploring_over_ssh(shop_file, tmp_path):
    with serving_ssh(tmp_path) as server, Screen([server.ssh, "-t", "server", f"LC_ALL=C.UTF-8 {PERFWALK} {shop_file}"]) as screen:
        assert "tokenize ◀ hot" in screen.settle().cursor
        assert screen.cost("Down") <= 700 and "malloc" in screen.cursor
        assert screen.resize(120, 30).lines[-1].endswith("q quit") and len(screen.lines[0]) == 120
        assert b"\x1b]52;c;bWFsbG9j\a" in screen.press("y").output
        assert screen.send("q").finish() == 0
        assert "tokenize" not in screen.text


def test_a_remote_profile_gets_its_names_without_a_key(tmp_path):
    binary = build(tmp_path / "there/spin", "-g", "-DHOT=far_loop")
    recording = sample(binary, [function(binary, "_loop").start])
    binary.parent.rename(tmp_path / "hidden")
    binary.parent.mkdir()
    with serving_ssh(tmp_path / "sshd", [(tmp_path / "hidden", binary.parent)]) as server:
        with explorer(f"server:{recording}", env={**server.env, "XDG_CACHE_HOME": str(tmp_path / "cache")}) as screen:
            assert "far_loop" in screen.settle().text and server.connections == 1
