"""Builds small programs, and writes recordings of chosen addresses in them."""
import re
from collections.abc import Iterable
from pathlib import Path

from support.cli import FIXTURES, report, tool
from support.perf_data import BASIC, PID, USER, Event, PerfData, padded

SOURCES = FIXTURES / "symbols"
LOADED_AT = 0x7f0000000000
BUILT: dict[tuple[object, ...], bytes] = {}


def build(output: Path, *flags: object, source: str = "spin.c", compiler: str = "gcc") -> Path:
    """A build that gives only one file is made once, and copied from then on."""
    output.parent.mkdir(parents=True, exist_ok=True)
    recipe = (compiler, source, *flags)
    if recipe in BUILT and "split" not in str(flags):
        output.unlink(missing_ok=True)
        output.write_bytes(BUILT[recipe])
        output.chmod(0o755)
        return output
    defaults = ["-O", "-C", "link-arg=-Wl,--build-id"] if compiler == "rustc" else ["-O2", "-Wl,--build-id"]
    tool(compiler, *defaults, *flags, SOURCES / source, "-o", output, cwd=output.parent)
    BUILT[recipe] = output.read_bytes()
    return output


def build_id(binary: Path) -> str:
    found = re.search(r"Build ID: (\w+)", tool("readelf", "-n", binary))
    return found[1] if found else ""


def symbols(binary: Path) -> dict[str, range]:
    """The addresses of each function that has a size."""
    rows = re.findall(r"^(\w+) (\w+) [tTwWi] (.*)$", tool("nm", "-S", binary), re.M)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, name in rows}


def function(binary: Path, word: str) -> range:
    """The addresses of the largest function whose symbol holds the word."""
    return max((addresses for name, addresses in symbols(binary).items() if word in name), key=len)


def segments(binary: Path) -> list[tuple[int, int, int]]:
    """The offset, address and size of each loaded segment."""
    rows = re.findall(r"^ +LOAD +(\w+) (\w+) \w+ (\w+)", tool("readelf", "-lW", binary), re.M)
    return [(int(offset, 16), int(address, 16), int(size, 16)) for offset, address, size in rows]


def map_with_build_id(data: PerfData, path: object, binary: Path, start: int, size: int, offset: int = 0,
                      pid: int = PID, misc: int = USER) -> None:
    identity = bytes.fromhex(build_id(binary))
    body = data.pack("IIQQQ", pid, pid, start, size, offset) + bytes([len(identity), 0, 0, 0])
    body += identity.ljust(20, b"\0") + data.pack("II", 5, 2) + padded(str(path))
    data.add_with_trailer(10, body, pid, pid, 0, misc | bool(identity) << 14)


def sample(binary: Path, addresses: Iterable[int], path: object = None, architecture: str = "x86_64") -> Path:
    """A recording from another host, beside the binary, with its build id and one sample at each address."""
    data, loads = PerfData([Event(BASIC)], architecture), segments(binary)
    map_with_build_id(data, path or binary, binary, LOADED_AT, 2**32)
    for address in addresses:
        offset, start, _ = next(load for load in loads if 0 <= address - load[1] < load[2])
        data.sample(LOADED_AT + address - start + offset)
    return data.save(binary.with_name(binary.name + "-samples.data"))


def names(*arguments: object, **options: object) -> set[str]:
    """The functions in which samples end."""
    return {row["name"] for row in report("top", *arguments, **options)["functions"] if row["self"]}
