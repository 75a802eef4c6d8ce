"""Unwinds aarch64 stacks on any host. A model of the processor steps through compiled code and is sampled at every
instruction, so the true callers are known without any call frame information."""
import re
import struct

import pytest
from support import perf_data as pd
from support.cli import FIXTURES, tool
from support.perf_data import IN_USER, Event, PerfData
from support.perf_stacks import Stack, our_stacks

BASE, STACK_TOP, SIGNATURE = 0x400000, 0xffffe0000000, 0x2b << 48


def build(tmp_path, *flags):
    program = tmp_path / "arm"
    tool("aarch64-linux-gnu-gcc", "-O2", "-static", "-nostdlib", *flags, FIXTURES / "unwind/arm.c", "-o", program)
    listing = tool("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program)
    code = {int(address, 16): text for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.M)}
    return program, code, {name: int(at, 16) for at, name in re.findall(r"^([0-9a-f]+) <(\w+)>:", listing, re.M)}


def transfer(text, registers, memory):
    """Loads and stores that address the stack."""
    match = re.match(r"(ld|st)[rp]\t(x\d+)(?:, (x\d+))?, \[sp(?:, #(-?\d+))?\](!)?(?:, #(\d+))?", text)
    if not match:
        return
    address = registers["sp"] + int(match[4] or 0)
    for index, name in enumerate(filter(None, match.group(2, 3))):
        if match[1] == "st":
            memory[address + 8 * index] = registers[name]
        else:
            registers[name] = memory.get(address + 8 * index, 0)
    registers["sp"] = address if match[5] else registers["sp"] + int(match[6] or 0)


def run(code, entry):
    """Yields the registers, the memory and the return addresses before each instruction."""
    registers = {f"x{number}": 0 for number in range(31)} | {"sp": STACK_TOP, "pc": entry}
    memory, returns = {}, []
    while not (text := code[registers["pc"]]).startswith("brk"):
        yield registers, memory, returns
        registers["pc"] += 4
        transfer(text, registers, memory)
        if match := re.match(r"(add|sub|mov)\t(sp|x29), (sp|x29)(?:, #(0x\w+))?", text):
            registers[match[2]] = registers[match[3]] + int(match[4] or "0", 16) * (-1 if match[1] == "sub" else 1)
        elif text.startswith(("paciasp", "autiasp")):
            registers["x30"] ^= SIGNATURE
        elif text.startswith("bl\t"):
            returns.insert(0, registers["pc"])
            registers["x30"], registers["pc"] = registers["pc"], int(text.split()[1], 16)
        elif text.startswith("ret"):
            registers["pc"] = returns.pop(0)
            assert registers["pc"] == registers["x30"]


def recording_of(program, event):
    data = PerfData([event], architecture="aarch64")
    data.comm("arm")
    data.mmap(program, BASE, 0x10000)
    return data


def true_stack(registers, returns):
    return Stack(tuple(("arm", at - BASE) for at in [registers["pc"], *(each - 1 for each in returns)]), True)


@pytest.mark.parametrize("flags", [["-DWITH_BARE"], ["-fomit-frame-pointer"], ["-mbranch-protection=pac-ret"],
                                   ["-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]], ids=str)
def test_copied_stacks_at_every_instruction(tmp_path, flags):
    program, code, symbols = build(tmp_path, *flags)
    data = recording_of(program, Event(pd.BASIC | pd.REGS_USER | pd.STACK_USER, registers=pd.ARM_REGISTERS,
                                       stack_copy=8192))
    expected = {}
    for time, (registers, memory, returns) in enumerate(run(code, symbols["_start"]), 1):
        # There the frame record is written and nothing points at it yet, which no unwinder could know.
        if registers["pc"] == symbols["bare"] + 4:
            continue
        stack = b"".join(struct.pack("<Q", memory.get(at, 0)) for at in range(registers["sp"], STACK_TOP + 8, 8))
        data.sample(registers["pc"], time=time, registers=list(registers.values()), stack=stack)
        expected[pd.PID, time] = true_stack(registers, returns)
    assert max(len(stack.frames) for stack in expected.values()) >= 5
    assert our_stacks(data.save(tmp_path / "perf.data"), "--no-join") == expected


def test_frame_pointer_chain_gets_its_leafs_caller_from_the_link_register(tmp_path):
    program, code, symbols = build(tmp_path, "-mbranch-protection=pac-ret")
    data = recording_of(program, Event(pd.BASIC | pd.CALLCHAIN | pd.REGS_USER, registers=1 << 30))
    registers, memory, returns = next(state for state in run(code, symbols["_start"])
                                      if state[0]["pc"] == symbols["leaf"])
    chain, record = [IN_USER, registers["pc"]], registers["x29"]
    while record:
        chain.append(memory[record + 8])
        record = memory[record]
    data.sample(registers["pc"], chain, registers=[registers["x30"]])
    assert list(our_stacks(data.save(tmp_path / "perf.data")).values()) == [true_stack(registers, returns)]
