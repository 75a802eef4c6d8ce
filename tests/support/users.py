"""Programs to record, and perfwalk as root and as a user without privilege."""
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from support.cli import FIXTURES, PERFWALK, need, need_perf, tool

IN_CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c"]
NOBODY = 60000 + os.getpid() % 5000  # Tests that run side by side must not share one allowance of locked memory.


class User(NamedTuple):
    prefix: list[str]  # Runs a command as this user.
    folder: Path  # Theirs to write, and their home. It has a copy of perfwalk.
    is_root: bool

    def perfwalk(self, *arguments: object, status: int = 0, before: tuple[str, ...] = ()) -> Any:
        command = [*self.prefix, *before, self.folder / "perfwalk", *arguments]
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=self.folder, timeout=120,
                                env={**os.environ, "HOME": str(self.folder)})
        assert result.returncode == status and "Sanitizer" not in result.stderr, result.stderr
        return result


def need_root() -> None:
    if os.geteuid():
        pytest.skip("this needs root")


def need_namespaces() -> None:
    need_root()
    if subprocess.run([*IN_CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("no namespace can be made here, as in a chroot or a container")


@contextmanager
def user(kind: str) -> Iterator[User]:
    """`kind` is "root" or "plain". pytest's own folders are closed to other users."""
    need_perf()
    if kind == "root":
        need_root()
    drops = kind == "plain" and not os.geteuid()
    need(*["setpriv"] * drops)
    if drops and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("only root may record here")
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(PERFWALK, f"{name}/perfwalk")
        if drops:
            os.chown(name, NOBODY, NOBODY)
        prefix = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] * drops
        yield User(prefix, Path(name), kind == "root")


def program(folder: Path, name: str, *flags: str) -> Path:
    tool("gcc", "-O2", "-g", "-pthread", *flags, FIXTURES / f"programs/{name}.c", "-o", folder / name)
    return folder / name


@contextmanager
def running(*command: object, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A process that has printed its first line, and is killed afterwards."""
    need(str(command[0]))
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield process
        finally:
            process.kill()


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def while_it_works(pid: int) -> list[str]:
    """A command that ends once the process's first thread has run for 0.2 s more, however busy the machine is.

    That gives 200 samples, of which a share of three quarters lies eight standard errors above a half.
    """
    read = f"read -r ran _ </proc/{pid}/schedstat"
    return ["sh", "-c", f"{read}; end=$((ran + 200000000)); while {read} && [ $ran -lt $end ]; do sleep 0.05; done"]


def inner_process(outer: "subprocess.Popen[str]") -> int:
    """The one child of `unshare --fork`."""
    return int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())


def share(rows: dict[str, Any], name: str, column: str = "self") -> float:
    """Of the self cost of all rows, the part of the functions whose names hold `name`."""
    return float(sum(row[column] for key, row in rows.items() if name in key) / sum(row["self"] for row in rows.values()))
