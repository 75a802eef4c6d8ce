"""Writes perf.data files, for what cannot be recorded on the machine that runs the tests."""
import platform
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT,
 DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE,
 WEIGHT_STRUCT) = (1 << bit for bit in range(25))
BASIC = IP | TID | TIME | PERIOD | IDENTIFIER
KERNEL, USER, GUEST_KERNEL = 1, 2, 4
IN_KERNEL, IN_USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
X86_REGISTERS, ARM_REGISTERS = 0xff0fff, 2**33 - 1
LBR_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 11, 1 << 17, 1 << 19
READ_GROUP_WITH_IDS = 0b1100
PID = 4000000


@dataclass
class Event:
    fields: int = BASIC | CALLCHAIN
    kind: int = 1
    config: int = 0
    period: int = 1000
    read_format: int = 0
    branches: int = 0
    registers: int = 0
    stack_copy: int = 0
    monotonic: bool = False


@dataclass
class PerfData:
    """Records are written in the order in which they are added. An event's id is its index plus one."""
    events: list[Event] = field(default_factory=lambda: [Event()])
    architecture: str = "x86_64"
    order: str = "<"
    attr_size: int = 128
    narrow_words: bool = False
    records: list[bytes] = field(default_factory=list)

    def pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(self.order + layout, *values)

    def words(self, *values: int) -> bytes:
        return self.pack(f"{len(values)}Q", *values)

    def add(self, kind: int, body: bytes, misc: int = 0) -> None:
        self.records.append(self.pack("IHH", kind, misc, len(body) + 8) + body)

    def add_with_trailer(self, kind: int, body: bytes, pid: int, tid: int, time: int, misc: int = USER) -> None:
        parts = {TID: self.pack("II", pid, tid), TIME: self.words(time), ID: self.words(1), STREAM_ID: self.words(1),
                 CPU: self.words(0), IDENTIFIER: self.words(1)}
        self.add(kind, body + b"".join(part for bit, part in parts.items() if self.events[0].fields & bit), misc)

    def comm(self, name: str, time: int = 0, pid: int = PID, tid: int | None = None, is_exec: bool = False) -> None:
        self.add_with_trailer(3, self.pack("II", pid, tid or pid) + padded(name), pid, tid or pid, time, is_exec << 13)

    def fork(self, pid: int, tid: int, time: int, parent: int = PID) -> None:
        self.add_with_trailer(7, self.pack("IIIIQ", pid, parent, tid, parent, time), parent, parent, time)

    def mmap(self, path: object, start: int, size: int, offset: int = 0, time: int = 0, pid: int = PID,
             misc: int = USER) -> None:
        self.add_with_trailer(1, self.pack("IIQQQ", pid, pid, start, size, offset) + padded(str(path)), pid, pid, time,
                              misc)

    def kernel_symbol(self, name: str, start: int, size: int, time: int, remove: bool = False) -> None:
        self.add_with_trailer(17, self.pack("QIHH", start, size, 1, remove) + padded(name), 0, 0, time, 0)

    def deferred_chain(self, cookie: int, chain: Sequence[int], time: int, tid: int = PID) -> None:
        self.add_with_trailer(22, self.words(cookie, len(chain), *chain), PID, tid, time)

    def sample(self, ip: int, chain: Sequence[int] = (), time: int = 100, period: int = 1, event: int = 0,
               pid: int = PID, tid: int | None = None, misc: int = USER, counters: Sequence[int] = (),
               branches: Sequence[tuple[int, int]] = (), registers: Sequence[int] = (), stack: bytes = b"",
               address: int = 0, weight: int = 0, source: int = 1) -> None:
        """`counters` has a running total for each event."""
        attr, words = self.events[event], self.words
        branch_words = [len(branches)] + [0] * bool(attr.branches & BRANCH_HW_INDEX)
        branch_words += [word for branch in branches for word in (*branch, 0)]
        branch_words += [7] * len(branches) * bool(attr.branches & BRANCH_COUNTERS)
        parts = {
            IDENTIFIER: words(event + 1), IP: words(ip), TID: self.pack("II", pid, tid or pid), TIME: words(time),
            ADDR: words(address), ID: words(event + 1), STREAM_ID: words(77), CPU: words(0), PERIOD: words(period),
            READ: words(len(counters), *(word for index, total in enumerate(counters) for word in (total, index + 1))),
            CALLCHAIN: words(len(chain), *chain), RAW: self.pack("I", 12) + b"twelve bytes",
            BRANCH_STACK: words(*branch_words), REGS_USER: words(2, *registers) if registers else words(0),
            STACK_USER: words(len(stack)) + stack + words(len(stack)) if stack else words(0),
            WEIGHT | WEIGHT_STRUCT: words(weight), DATA_SRC: words(source), TRANSACTION: words(0), REGS_INTR: words(0),
            PHYS_ADDR: words(0), CGROUP: words(0), DATA_PAGE_SIZE: words(0), CODE_PAGE_SIZE: words(0), AUX: words(0)}
        self.add(9, b"".join(part for bit, part in parts.items() if attr.fields & bit), misc)

    def attr(self, event: Event) -> bytes:
        bits = [18] + [25] * event.monotonic
        flags = sum(1 << (63 - bit if self.order == ">" else bit) for bit in bits)
        whole = self.pack("II5Q24xQQII", event.kind, self.attr_size, event.config, event.period, event.fields,
                          event.read_format, flags, event.branches, event.registers, event.stack_copy, event.monotonic)
        return whole.ljust(self.attr_size, b"\0")[:self.attr_size]

    def features(self) -> dict[int, bytes]:
        texts = {3: padded(platform.node()), 6: padded(self.architecture)}
        return {bit: self.pack("I", len(text)) + text for bit, text in texts.items()}

    def as_pipe(self) -> bytes:
        header = PerfData(order=self.order)
        for index, event in enumerate(self.events):
            header.add(64, self.attr(event) + self.words(index + 1))
        for bit, section in self.features().items():
            header.add(80, self.words(bit) + section)
        return self.words(MAGIC, 16) + b"".join(header.records + self.records)

    def as_file(self) -> bytes:
        ids = self.words(*range(1, len(self.events) + 1))
        attrs = b"".join(self.attr(event) + self.words(104 + 8 * index, 8) for index, event in enumerate(self.events))
        data, features = b"".join(self.records), self.features()
        data_at = 104 + len(ids) + len(attrs)
        table, position = b"", data_at + len(data) + 16 * len(features)
        for section in features.values():
            table += self.words(position, len(section))
            position += len(section)
        bits = self.pack("I" if self.narrow_words else "Q", sum(1 << bit for bit in features)).ljust(32, b"\0")
        header = self.words(MAGIC, 104, self.attr_size + 16, 104 + len(ids), len(attrs), data_at, len(data), 0, 0)
        return header + bits + ids + attrs + data + table + b"".join(features.values())

    def save(self, path: Path) -> Path:
        path.write_bytes(self.as_file())
        return path


MAGIC = int.from_bytes(b"PERFILE2", "little")


def padded(text: str) -> bytes:
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def cut_stack_copies(source: Path, target: Path, size: int) -> Path:
    """Makes an uncompressed `--call-graph dwarf` recording what it would have been with copies of `size` bytes."""
    data = bytearray(source.read_bytes())
    entry_size, attrs_at, attrs_size, position, data_size = struct.unpack_from("<5Q", data, 16)
    fields, = struct.unpack_from("<Q", data, attrs_at + 24)
    registers, = struct.unpack_from("<Q", data, attrs_at + 80)
    for attr in range(attrs_at, attrs_at + attrs_size, entry_size):
        struct.pack_into("<I", data, attr + 88, size)
    before_chain = (fields & (IDENTIFIER | IP | TID | TIME | ADDR | ID | STREAM_ID | CPU | PERIOD)).bit_count()

    def word(at: int) -> int:
        return int.from_bytes(data[at:at + 8], "little")

    end = position + data_size
    while position < end:
        kind, _, length = struct.unpack_from("<IHH", data, position)
        if kind == 9:
            at = position + 8 + 8 * before_chain
            at += 8 + 8 * word(at)
            at += 8 + 8 * registers.bit_count() * bool(word(at))
            if word(at):
                at += 8 + word(at)
                struct.pack_into("<Q", data, at, min(word(at), size))
        position += length
    target.write_bytes(data)
    return target
