"""The explorer through a real sshd, which the test starts on the loopback interface with keys of its own."""
import getpass
import os
import shutil
import socket
import subprocess
import threading

import pytest

from support.cli import PERFWALK, need, tool
from support.screen import Screen

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")


@pytest.fixture
def ssh(tmp_path):
    """The client's command line. sshd serves its one connection in inetd mode, so there is no start-up to wait for."""
    need("ssh", "unshare")
    if not SSHD:
        pytest.skip("sshd is not installed")
    for key in ("host", "user"):
        tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    settings = [f"AuthorizedKeysFile={tmp_path}/user.pub", "StrictModes=no", "PasswordAuthentication=no",
                "PermitUserRC=no", "PidFile=none"]
    server = [SSHD, "-f", os.devnull, "-h", tmp_path / "host", "-E", tmp_path / "log", *(f"-o{s}" for s in settings)]
    if os.geteuid() == 0 and not os.path.isdir("/run/sshd"):
        # As root, sshd wants a directory that only its service creates. It gets one that no other process sees.
        server = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs run /run && mkdir /run/sshd && exec "$@"', "sh", *server]
    check = subprocess.run([*server, "-t"], capture_output=True, text=True)
    if check.returncode:
        pytest.skip(f"sshd cannot run here: {check.stderr.strip()}")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        def serve():
            with listener.accept()[0] as connection:
                subprocess.run([*server, "-i"], stdin=connection, stdout=connection)
        listener.settimeout(60)
        thread = threading.Thread(target=serve)
        thread.start()
        port = listener.getsockname()[1]
        (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
        yield ["ssh", "-t", "-F", "none", "-p", port, "-i", tmp_path / "user", "-oIdentitiesOnly=yes",
               "-oIdentityAgent=none", "-oBatchMode=yes", f"-oUserKnownHostsFile={tmp_path}/known",
               f"{getpass.getuser()}@127.0.0.1"]
        thread.join()


def test_exploring_over_ssh(ssh, shop_file):
    with Screen([*ssh, f"LC_ALL=C.UTF-8 {PERFWALK} {shop_file}"]) as screen:
        assert "tokenize ◀ hot" in screen.settle().cursor
        assert screen.cost("Down") <= 700 and "malloc" in screen.cursor
        assert screen.resize(120, 30).lines[-1].endswith("q quit") and len(screen.lines[0]) == 120
        assert b"\x1b]52;c;bWFsbG9j\a" in screen.press("y").output
        assert screen.send("q").finish() == 0
        assert "tokenize" not in screen.text
