"""Places samples on chosen lines of a small program, by what objdump and llvm-symbolizer say of it."""
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from support.binaries import segments
from support.cli import FIXTURES, tool
from support.perf_data import IN_USER, USER, Event, PerfData
from support.symbolizer import llvm_chains

EXACT = USER | 1 << 14


@dataclass
class Instruction:
    address: int
    end: int
    text: str


class Program:
    """A fixture, copied to a folder and built there at a fixed address."""

    def __init__(self, folder: Path, *flags: str, source: str = "shop.c", compiler: str = "gcc",
                 objdump: str = "objdump") -> None:
        self.source, self.binary = Path(shutil.copy(FIXTURES / "code" / source, folder)), folder / Path(source).stem
        tool(compiler, "-g", "-O1", "-no-pie", "-fno-pie", *flags, self.source, "-o", self.binary)
        rows = re.findall(r"(?m)^ *(\w+):\t(.*)$", tool(objdump, "-d", "-j.text", "--no-show-raw-insn", self.binary))
        addresses = [int(address, 16) for address, _ in rows]
        self.instructions = [Instruction(address, end, text)
                             for address, end, (_, text) in zip(addresses, addresses[1:], rows)]

    @cached_property
    def lines(self) -> list[int]:
        """For each instruction, its line in the outermost function."""
        chains = llvm_chains(self.binary, [instruction.address for instruction in self.instructions])
        return [chain[-1][2] if chain[-1][1] == str(self.source) else 0 for chain in chains]

    def line(self, comment: str) -> int:
        lines = self.source.read_text().splitlines()
        return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))

    def at(self, comment: str, pattern: str = "") -> Instruction:
        """The first instruction of a line whose text, as objdump has it, matches."""
        line = self.line(comment)
        return next(found for found, its_line in zip(self.instructions, self.lines)
                    if its_line == line and re.search(pattern, found.text))

    def recording(self, event: Event | None = None, architecture: str = "x86_64") -> PerfData:
        data = PerfData([event or Event()], architecture)
        data.comm("shop")
        for offset, address, size in segments(self.binary):
            data.mmap(self.binary, address, size, offset)
        return data

    def add(self, data: PerfData, address: int, callers: Sequence[str] = (), **fields: Any) -> None:
        """`callers` are the comments of the calling lines, innermost first."""
        returns = [self.at(comment, r"^(call|bl)\b").end for comment in callers]
        data.sample(address, [IN_USER, address, *returns], **fields)

    def save(self, data: PerfData) -> Path:
        return data.save(self.binary.with_name("samples.data"))


def sample_shop(shop: Program) -> Path:
    """Of a weight of 100, price_of has 80: 60 after loading `price` and 20 after changing `sold`."""
    data, load, change = shop.recording(), shop.at("price", r"0x8\(%rdi\)"), shop.at("sell", r"0x4c\(%rdi\)")
    shop.add(data, load.end, ["add", "all"], period=50, time=100)
    shop.add(data, load.end, ["one"], period=10, time=200)
    shop.add(data, change.end, ["one"], period=20, time=10**9)
    shop.add(data, shop.at("add", r"^add +%rax").end, ["all"], period=5, time=10**9)
    shop.add(data, shop.at("test", "imul").end, ["recurse", "recurse", "deep"], period=15, time=10**9)
    return shop.save(data)
