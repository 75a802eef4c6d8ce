"""The types that annotate names, held against the addresses that the registers held when a sample was taken."""
import platform
import re

import pytest
from support.cli import FIXTURES, record, report, tool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="types are tracked in x86-64 code")

# For each region of regions.cpp: the type, its size, and the bytes of its array.
REGIONS = {1: ("Vertex", 56, range(40, 52)), 2: ("Edge", 24, ()), 3: ("Tree", 40, ()), 4: ("Record", 40, range(16, 28))}
FIELD_TYPES = re.compile(r"(Vertex|Edge|Tree) \*|(long|short)( int)?|int|char|float|double")
REGISTERS = "ax,bx,cx,dx,si,di,bp,sp," + ",".join(f"r{number}" for number in range(8, 16))


def accessed_address(operand, registers):
    address = 0
    for sign, term, scale in re.findall(r"([+-]?)(\w+)(?:\*(\d))?", operand):
        value = int(term, 16) if term.startswith("0x") else registers[term.upper().removeprefix("R")]
        address += value * int(scale or 1) * (-1 if sign == "-" else 1)
    return address % 2**64


def judge(data, address):
    name, size, array = REGIONS[address >> 32]
    offset = address % 2**32 % size
    if not data["type"] or FIELD_TYPES.fullmatch(data["type"]):
        return "no record"
    alike = offset == data["offset"] or (offset in array and data["offset"] in array)
    return "right" if data["type"] == name and (alike or (data["field"], offset) == ("left | right", 16)) else "wrong"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_no_access_is_given_a_wrong_type_or_offset(tmp_path, compiler):
    tool(compiler, "-g", "-O2", "-no-pie", FIXTURES / "code/regions.cpp", "-o", tmp_path / "regions")
    recording = record(tmp_path / "perf.data", [tmp_path / "regions"], "-F", "20000", f"--user-regs={REGISTERS}",
                       event="cpu-clock:u")
    names = [row["name"] for row in report("top", "--no-inline", recording)["functions"] if row["module"] == "regions"]
    instructions = {int(row["address"], 16): row for name in names[:6]
                    for row in report("annotate", "--no-inline", f"regions!{name}", recording)["instructions"]}
    verdicts = {"right": set(), "no record": set(), "wrong": set()}
    for line in tool("perf", "script", "-i", recording, "-F", "ip,uregs").splitlines():
        row = instructions.get(int(line.split()[0], 16))
        operand = row and not row["text"].startswith(("lea", "nop")) and re.search(r"\[(r.*)\]", row["text"])
        if operand:
            registers = {name.removeprefix("R"): int(value, 16) for name, value in re.findall(r"(\w+):(0x\w+)", line)}
            address = accessed_address(operand[1], registers)
            if address >> 32 in REGIONS:
                verdicts[judge(row["data"], address)].add((row["address"], row["text"], row["data"]["type"]))
    print(compiler, {verdict: len(found) for verdict, found in verdicts.items()})
    assert not verdicts["wrong"] and len(verdicts["right"]) >= max(20, 3 * len(verdicts["no record"]))
