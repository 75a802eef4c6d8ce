"""Builds Windows executables with PDBs, and asks LLVM's tools about them. None of them is ever run."""
import json
import os
import re
import subprocess
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from .cli import FIXTURES, need, tool
from .etl import Trace

SOURCES = FIXTURES / "windows"
RUST_TARGET = "x86_64-pc-windows-msvc"
BASE, NTDLL = 0x7FF6_1234_0000, 0x7FF8_0000_0000
Frame = tuple[str, str, int]


@dataclass
class Executable:
    path: Path
    pdb: Path
    guid: uuid.UUID
    age: int
    link_time: int
    size: int
    base: int

    @property
    def pdb_key(self) -> str:
        return f"{self.guid.hex.upper()}{self.age:X}"

    def instructions(self) -> list[int]:
        listing = tool("llvm-objdump-19", "-d", "--no-show-raw-insn", self.path)
        return [int(address, 16) - self.base for address in re.findall(r"(?m)^ *([0-9a-f]+): ", listing)]

    def chains(self, addresses: list[int]) -> dict[int, list[Frame]]:
        """Function, file and line at each address, outermost first; no frames where there is no procedure."""
        output = tool("llvm-symbolizer-19", f"--obj={self.path}", "--relative-address", "--functions=short",
                      "--output-style=JSON", input="\n".join(map(hex, addresses)))
        answers = [json.loads(line)["Symbol"] for line in output.splitlines()]
        return {address: [(frame["FunctionName"], frame["FileName"], frame["Line"])
                          for frame in reversed(frames) if frame["FunctionName"]]
                for address, frames in zip(addresses, answers, strict=True)}

    @cached_property
    def all_chains(self) -> dict[int, list[Frame]]:
        return self.chains(self.instructions())

    def addresses_of(self, *names: str) -> list[int]:
        """The instructions whose chain of functions is exactly this one."""
        return [address for address, chain in self.all_chains.items() if tuple(name for name, _, _ in chain) == names]


def describe(path: Path) -> Executable:
    headers = tool("llvm-readobj-19", "--file-headers", "--coff-debug-directory", path)

    def field(pattern: str) -> str:
        match = re.search(pattern, headers)
        assert match, pattern
        return match[1]

    return Executable(path, path.with_suffix(".pdb"), uuid.UUID(field(r"PDBGUID: \{(.*)\}")),
                      int(field(r"PDBAge: (\d+)")), int(field(r"TimeDateStamp: .*\((0x\w+)\)"), 16),
                      int(field(r"SizeOfImage: (\d+)")), int(field(r"ImageBase: (0x\w+)"), 16))


def build_c(folder: Path, *flags: str, seed: int = 1, machine: str = "x86_64") -> Executable:
    """Another seed gives another build of the same program."""
    folder.mkdir(exist_ok=True)
    tool("clang", f"--target={machine}-pc-windows-msvc", "-O1", "-g", "-gcodeview", "-ffreestanding",
         "-funwind-tables", "-fdebug-compilation-dir=.", f"-DSEED={seed}", *flags, "-c", "program.c",
         "-o", folder / "app.obj", cwd=SOURCES)
    tool("lld-link", "/nologo", "/debug", "/entry:start", "/subsystem:console", "/nodefaultlib", "/Brepro",
         "/pdbaltpath:C:\\build\\app.pdb", "/pdbsourcepath:C:\\src", "app.obj", "/out:app.exe", cwd=folder)
    return describe(folder / "app.exe")


def build_rust(folder: Path) -> Executable:
    """Links with the standard library. What that imports from Windows comes from a library of stubs."""
    need("rustc", "lld-link", "llvm-dlltool-19")
    sysroot = os.environ.get("PERFWALK_WINDOWS_SYSROOT") or tool("rustc", "--print", "sysroot").strip()
    if not Path(sysroot, "lib/rustlib", RUST_TARGET).is_dir():
        pytest.skip(f"Rust's library for {RUST_TARGET} is absent; add the target, or set PERFWALK_WINDOWS_SYSROOT")
    for library in ("kernel32", "ntdll", "userenv", "ws2_32", "dbghelp", "msvcrt"):
        (folder / f"{library}.lib").write_text("!<arch>\n")
    command = ["rustc", "--sysroot", sysroot, "--target", RUST_TARGET, "-O", "-g", "-L.", "-Clinker=lld-link",
               "-Clink-args=/entry:main /subsystem:console /errorlimit:0 /demangle:no", str(SOURCES / "program.rs"),
               "-o", "app.exe"]
    errors = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
    imports = set(re.findall(r"undefined symbol: (?:__declspec\(dllimport\) |__imp_)?(\S+)", errors))
    (folder / "stubs.def").write_text("\n".join(["LIBRARY stubs.dll", "EXPORTS", *sorted(imports), ""]))
    tool("llvm-dlltool-19", "-m", "i386:x86-64", "-d", "stubs.def", "-l", "kernel32.lib", cwd=folder)
    tool(*command, cwd=folder)
    return describe(folder / "app.exe")


def write_trace(folder: Path, app: Executable, stack: list[int], age: int | None = None, identity: str = "pdb") -> Path:
    trace = Trace()
    trace.process(4120, "app.exe")
    trace.thread(4120, 8)
    trace.image(4120, BASE, app.size, r"C:\work\app.exe")
    trace.image(4120, NTDLL, 0x1000, r"C:\Windows\System32\ntdll.dll")
    if identity == "pdb":
        trace.identity(4120, BASE, app.guid, age or app.age, r"C:\build\app.pdb")
    elif identity == "time stamp":
        trace.time_stamp(4120, BASE, app.size, app.link_time)
    for time in (100, 200, 300):
        trace.sampled_stack(time, 4120, 8, [BASE + address for address in stack] + [NTDLL + 0x11])
    (folder / "trace.etl").write_bytes(trace.to_bytes(packed=True))
    return folder / "trace.etl"
