"""Runs perfwalk and the tools that tests compare it with."""
import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
PERFWALK = Path(os.environ.get("PERFWALK", ROOT / "build/perfwalk"))
CORPUS = Path(os.environ.get("PERFWALK_CORPUS", ROOT.parent / "shared/corpus"))


def perfwalk(*arguments: object, status: int | None = 0, stdin: bytes = b"", env: dict[str, str] | None = None,
             cwd: Path | None = None, timeout: float = 120) -> Any:
    """Runs the program and checks its exit status, which None allows to be any but death by a signal.

    Its output must be UTF-8.
    """
    result: Any = subprocess.run([PERFWALK, *map(str, arguments)], input=stdin, capture_output=True, cwd=cwd,
                                 env={**os.environ, **(env or {})}, timeout=timeout)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert "Sanitizer" not in result.stderr and "runtime error:" not in result.stderr, result.stderr
    if status is None:
        assert result.returncode >= 0, f"perfwalk died of signal {-result.returncode}\n{result.stderr}"
    else:
        assert result.returncode == status, result.stderr
    return result


def report(command: str, *arguments: object, **options: Any) -> Any:
    return json.loads(perfwalk(command, "--json", *arguments, **options).stdout)


def functions(*arguments: object, **options: Any) -> dict[str, Any]:
    """The rows of `top` by name."""
    return {row["name"]: row for row in report("top", *arguments, **options)["functions"]}


def stacks(*arguments: object, **options: Any) -> dict[tuple[str, ...], float]:
    """Self weight for each path of `tree`, as a tuple of names from the root."""
    found: dict[tuple[str, ...], float] = {}
    path: list[str] = []
    for node in report("tree", *arguments, **options)["nodes"]:
        path[node["depth"]:] = [node["name"]]
        if node["self"]:
            found[tuple(path)] = found.get(tuple(path), 0) + node["self"]
    return found


def tool(*arguments: object, **options: Any) -> str:
    """Runs another program, which must be installed and succeed, and returns its output."""
    need(str(arguments[0]), *["ld.lld"] * ("-fuse-ld=lld" in arguments))
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, errors="replace", **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@functools.cache
def _runs(name: str, path: str) -> bool:
    return subprocess.run([ROOT / ".make/runs", name], env={**os.environ, "PATH": path}).returncode == 0


def is_installed(program: str) -> bool:
    """A name on the path must also run. A file that is given by its path is a test's own, and is not tried."""
    if "/" in program:
        return os.access(program, os.X_OK)
    return _runs(program, os.environ["PATH"])


def need(*programs: str) -> None:
    for program in programs:
        if not is_installed(program):
            pytest.skip(f"{program} is not installed")


def corpus(path: str) -> Path:
    if not (CORPUS / path).exists():
        pytest.skip("the corpus is absent; set PERFWALK_CORPUS")
    return CORPUS / path


@functools.cache
def working_perf_record() -> list[str]:
    """Newer kernels refuse call stacks to a user who may not sample the kernel, unless its frames are left out."""
    if not is_installed("perf"):
        return []
    plain = ["perf", "record", "--no-bpf-event"]
    for command in (plain, [*plain, "--user-callchains"]):
        with tempfile.TemporaryDirectory() as scratch:
            probe = [*command, "-N", "-g", "-e", "cpu-clock", "-o", f"{scratch}/probe.data", "true"]
            if subprocess.run(probe, capture_output=True).returncode == 0:
                return command
    return []


def need_perf() -> list[str]:
    """The start of a command that records call stacks as this user."""
    if not working_perf_record():
        pytest.skip("perf cannot record here")
    return working_perf_record()


def record(output: Path, command: list[Any], *perf_options: object, event: str = "cpu-clock", **options: Any) -> Path:
    """Records `command`, a list, without copying binaries to perf's cache."""
    tool(*need_perf(), "-q", "-N", "-e", event, *perf_options, "-o", output, "--", *command, **options)
    return output
