"""Writes .etl traces, event by event."""
import struct
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

IDENTITY_PROVIDER = uuid.UUID("b3e675d7-2554-4f18-830b-2762732560de")
RUNTIME_PROVIDER = uuid.UUID("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4")
RUNDOWN_PROVIDER = uuid.UUID("a669021c-c450-4609-a035-5af59af4df18")
TICKS_PER_SECOND = 10_000_000
BUFFER_HEADER_SIZE = 72


def wide(text: str) -> bytes:
    return text.encode("utf-16-le") + b"\0\0"


def xpress(data: bytes) -> bytes:
    """Plain LZ77 with matches of up to nine bytes, which need no extended length."""
    tokens, position = [], 0
    while position < len(data):
        ahead = data[position:position + 9]
        found = data.rfind(ahead, max(0, position - 8192), position + len(ahead) - 1) if len(ahead) >= 3 else -1
        tokens.append(ahead[:1] if found < 0 else struct.pack("<H", (position - found - 1) << 3 | len(ahead) - 3))
        position += 1 if found < 0 else len(ahead)
    groups = [tokens[start:start + 32] for start in range(0, len(tokens), 32)]
    return b"".join(struct.pack("<I", sum((len(token) - 1) << 31 - i for i, token in enumerate(group))) +
                    b"".join(group) for group in groups)


def buffer(events: Sequence[bytes], packed: bool) -> bytes:
    body = b"".join(event + bytes(-len(event) % 8) for event in events)
    used = BUFFER_HEADER_SIZE + len(body)
    body = xpress(body) if packed else body + b"\xff" * 16
    return struct.pack("<II40xIH18x", BUFFER_HEADER_SIZE + len(body), used, used, 0x40 if packed else 0) + body


class Trace:
    """Times are in ticks of 100 ns. Addresses in stacks are innermost first."""

    def __init__(self, pointer_size: int = 8, booted_at: int = 132 * 10**15, lost: int = 0) -> None:
        self.pointer_size, self.booted_at, self.lost = pointer_size, booted_at, lost
        self.events: list[bytes] = []

    def pointers(self, *values: int) -> bytes:
        return b"".join(value.to_bytes(self.pointer_size, "little") for value in values)

    def system_event(self, hook: int, time: int, payload: bytes, version: int = 2) -> bytes:
        return struct.pack("<HBBHH8xQ8x", version, self.pointer_size // 4, 0xC0, 32 + len(payload), hook, time) + payload

    def add_perfinfo(self, hook: int, time: int, payload: bytes) -> None:
        kind = 0x11 if self.pointer_size == 8 else 0x10
        self.events.append(struct.pack("<HBBHHQ", 2, kind, 0xC0, 16 + len(payload), hook, time) + payload)

    def add_identity(self, opcode: int, time: int, payload: bytes) -> None:
        kind = 0x14 if self.pointer_size == 8 else 0x0A
        self.events.append(struct.pack("<HBBBBH8xQ16s8x", 48 + len(payload), kind, 0xC0, opcode, 0, 2, time,
                                       IDENTITY_PROVIDER.bytes_le) + payload)

    def process(self, pid: int, name: str, started: int = 0) -> None:
        user = self.pointers(1, 0) + bytes([1, 1, 0, 0, 0, 0, 0, 5, 18, 0, 0, 0])
        payload = self.pointers(0) + struct.pack("<I12x", pid) + self.pointers(0) + bytes(4) + user + name.encode()
        self.events.append(self.system_event(0x301 if started else 0x303, started, payload + bytes(3), version=4))

    def thread(self, pid: int, tid: int, name: str = "", started: int = 0) -> None:
        payload = struct.pack("<II", pid, tid) + self.pointers(0, 0, 0, 0, 0, 0, 0x7000) + bytes(8) + wide(name)
        self.events.append(self.system_event(0x501 if started else 0x503, started, payload, version=3))

    def image(self, pid: int, base: int, size: int, path: str, time: int = 0, hook: int = 0x1403) -> None:
        payload = self.pointers(base, size) + struct.pack("<I12x", pid) + self.pointers(0) + bytes(16) + wide(path)
        self.events.append(self.system_event(hook, time, payload))

    def identity(self, pid: int, base: int, guid: uuid.UUID, age: int, pdb: str, time: int = 0) -> None:
        self.add_identity(36, time, self.pointers(base) + struct.pack("<I16sI", pid, guid.bytes_le, age) +
                          pdb.encode() + b"\0")

    def time_stamp(self, pid: int, base: int, size: int, link_time: int) -> None:
        self.add_identity(0, 0, self.pointers(base, size) + struct.pack("<II", pid, link_time) + wide(""))

    def sample(self, time: int, tid: int, address: int, in_dpc: bool = False) -> None:
        self.add_perfinfo(0xF2E, time, self.pointers(address) + struct.pack("<IHBx", tid, 1, in_dpc))

    def switch(self, time: int, old: int, new: int, state: int = 5, reason: int = 6) -> None:
        self.add_perfinfo(0x524, time, struct.pack("<II4xBxBx8x", new, old, reason, state))

    def ready(self, time: int, tid: int, from_dpc: bool = False) -> None:
        self.add_perfinfo(0x532, time, struct.pack("<I2xBx", tid, from_dpc))

    def stack(self, time: int, pid: int, tid: int, addresses: Sequence[int]) -> None:
        self.add_perfinfo(0x1820, time + 1, struct.pack("<QII", time, pid, tid) + self.pointers(*addresses))

    def sampled_stack(self, time: int, pid: int, tid: int, addresses: Sequence[int]) -> None:
        self.sample(time, tid, addresses[0])
        self.stack(time, pid, tid, addresses)

    def stack_key(self, time: int, pid: int, tid: int, key: int, kernel: bool = False) -> None:
        self.add_perfinfo(0x1825 if kernel else 0x1826, time + 1,
                          struct.pack("<QII", time, pid, tid) + self.pointers(key))

    def define_key(self, time: int, key: int, addresses: Sequence[int]) -> None:
        self.add_perfinfo(0x1823, time, self.pointers(key, *addresses))

    def to_bytes(self, packed: bool = False, events_per_buffer: int = 8) -> bytes:
        groups = [self.events[start:start + events_per_buffer]
                  for start in range(0, len(self.events), events_per_buffer)]
        header = struct.pack("<IBB2xIIQ12xI4xIII", 65536, 10, 0, 22621, 4, self.booted_at + 10**9, len(groups) + 1,
                             self.pointer_size, self.lost, 3000) + self.pointers(0, 0) + bytes(176)
        header += struct.pack("<QQQII", self.booted_at, TICKS_PER_SECOND, self.booted_at, 1, 0)
        return buffer([self.system_event(0, 0, header)], False) + b"".join(buffer(group, packed) for group in groups)

    def runtime_event(self, provider: uuid.UUID, event_id: int, time: int, pid: int, payload: bytes) -> None:
        """With an extra before its payload, as an event has that was recorded with its stack."""
        extra = struct.pack("<HHHH8x", 16, 6, 0, 8)
        self.events.append(struct.pack("<HBBH6xIQ16sH38x", 96 + len(payload), 0x13, 0xC0, 1, pid, time, provider.bytes_le,
                                       event_id) + extra + payload)

    def method(self, time: int, pid: int, start: int, size: int, name: str, event_id: int = 143, rundown: bool = False) -> None:
        space, _, own = name.rpartition(".")
        self.runtime_event(RUNDOWN_PROVIDER if rundown else RUNTIME_PROVIDER, event_id, time, pid,
                           struct.pack("<QQQI8x", 1, 7, start, size) + wide(space) + wide(own) + wide("void ()"))

    def assembly(self, pid: int, path: str) -> None:
        self.runtime_event(RUNDOWN_PROVIDER, 154, 0, pid, struct.pack("<Q16x", 7) + wide(path))


# A machine with one program that has one thread.
APP, NTDLL, KERNEL = 0x1_4000_0000, 0x7FF8_0000_0000, 0xFFFF_F800_0000_0000
PID, TID = 412, 77
THREAD_START = NTDLL + 0x100
GUID = uuid.UUID("01020304-0506-0708-090a-0b0c0d0e0f10")


def machine(merged: bool = True, **options: int) -> Trace:
    trace = Trace(**options)
    trace.process(PID, "app.exe")
    trace.thread(PID, TID, "worker")
    for pid, base, path in ((PID, APP, r"C:\work\app.exe"), (PID, NTDLL, r"C:\Windows\System32\ntdll.dll"),
                            (0, KERNEL, r"\SystemRoot\system32\ntoskrnl.exe")):
        trace.image(pid, base, 0x10000, path)
        if merged:
            trace.identity(pid, base, GUID, 2, path.rpartition("\\")[2][:-3] + "pdb")
    return trace


def save(tmp_path: Path, trace: Trace, **options: Any) -> Path:
    (tmp_path / "trace.etl").write_bytes(trace.to_bytes(**options))
    return tmp_path / "trace.etl"
