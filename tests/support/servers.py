"""Servers for tests, each on loopback and gone when its test ends."""
import getpass
import http.server
import os
import queue
import shlex
import shutil
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from support.cli import need, tool

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")


@contextmanager
def serving(answer: Callable[[Any], object]) -> Iterator[SimpleNamespace]:
    """A web server that calls `answer` with each request's handler, and keeps the paths that were asked for."""
    asked: queue.Queue[str] = queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            asked.put(self.path)
            with suppress(ConnectionError):
                answer(self)

        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", asked=asked)
        server.shutdown()


def stay_silent(request: Any) -> None:
    with suppress(ConnectionError):
        request.rfile.read(1)


def send(request: Any, body: bytes, status: int = 200, **headers: object) -> None:
    request.send_response(status)
    headers.setdefault("Content_Length", len(body))
    for name, value in headers.items():
        if value is not None:
            request.send_header(name.replace("_", "-"), str(value))
    request.end_headers()
    request.wfile.write(body)


def relay(source: socket.socket, sink: socket.socket, limit: int) -> None:
    with suppress(OSError):
        while limit > 0 and (block := source.recv(min(limit, 1 << 16))):
            sink.sendall(block)
            limit -= len(block)
    for end in (source, sink):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


@contextmanager
def serving_ssh(folder: Path, mounts: Sequence[tuple[Path, Path]] = (), cut_after: int = 2**62) -> Iterator[SimpleNamespace]:
    """A real sshd, in inetd mode, with keys of its own. It sees each of `mounts`, a folder and its place, which the client
    does not. `env` has an ssh on its path that knows it as `server`. The link is cut after that many bytes from it."""
    need("ssh", "unshare")
    if not SSHD:
        pytest.skip("sshd is not installed")
    folder.mkdir(exist_ok=True)
    for key in ("host", "user"):
        tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    settings = [f"AuthorizedKeysFile={folder}/user.pub", "StrictModes=no", "PasswordAuthentication=no",
                "PermitUserRC=no", "PidFile=none"]
    server: list[Any] = [SSHD, "-f", os.devnull, "-h", folder / "host", "-E", folder / "log", *(f"-o{s}" for s in settings)]
    steps = [shlex.join(["mount", "--bind", str(source), str(place)]) for source, place in mounts]
    if os.geteuid() == 0 and not os.path.isdir("/run/sshd"):
        # As root, sshd wants a directory that only its service creates. It gets one that no other process sees.
        steps += ["mount -t tmpfs run /run", "mkdir /run/sshd"]
    if steps:
        server = ["unshare", "-m", "sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *server]
    check = subprocess.run([*server, "-t"], capture_output=True, text=True)
    if check.returncode:
        pytest.skip(f"sshd cannot run here: {check.stderr.strip()}")
    served = SimpleNamespace(connections=0)

    def serve(listener: socket.socket) -> None:
        with suppress(OSError):
            while client := listener.accept()[0]:
                served.connections += 1
                ours, theirs = socket.socketpair()
                with client, ours, subprocess.Popen([*server, "-i"], stdin=theirs.fileno(), stdout=theirs.fileno()):
                    theirs.close()
                    threading.Thread(target=relay, args=[client, ours, 2**62], daemon=True).start()
                    relay(ours, client, cut_after)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        (folder / "known").write_text(f"server {(folder / 'host.pub').read_text()}")
        (folder / "config").write_text("\n".join([
            "Hostname 127.0.0.1", f"Port {listener.getsockname()[1]}", f"User {getpass.getuser()}", "HostKeyAlias server",
            f"IdentityFile {folder}/user", "IdentitiesOnly yes", "IdentityAgent none", "BatchMode yes",
            f"UserKnownHostsFile {folder}/known", ""]))
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
        (folder / "ssh").chmod(0o755)
        served.ssh, served.env = folder / "ssh", {"PATH": f"{folder}:{os.environ['PATH']}"}
        yield served
        listener.shutdown(socket.SHUT_RDWR)
