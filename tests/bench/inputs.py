"""Records and generates the inputs of the benchmarks. What is already in the directory is kept."""
import json
import random
import struct
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from support import etl, perf_data, rust
from support.cli import PERFWALK, need_perf

WORKLOADS = Path(__file__).resolve().parent / "workloads"
RECORDINGS = {
    "cpp-fp": "-F 40000 -g -- ./words-fp 20",
    "cpp-dwarf": "-F 5000 --call-graph dwarf -- ./words 8",
    "cpp-dwarf-z": "-F 5000 --call-graph dwarf,16384 -z -m 4M -- ./words 8",
    "cpp-own": "-F 5000 -- ./words 8",  # By perfwalk's own recorder.
    "rust-dwarf": "-F 2500 --call-graph dwarf -- ./index 8",
    "rustc-dwarf": "-F 1000 --call-graph dwarf,32768 -- sh -c "
                   "'for _ in 1 2 3 4 5 6; do rustc -O --edition 2021 \"$0/index.rs\" -o index-again; done' \"$0\"",
}
PROGRAMS = {
    "words": 'g++ -O2 -g "$0/words.cpp"',
    "words-fp": 'g++ -O2 -g -fno-omit-frame-pointer "$0/words.cpp"',
    "index": 'rustc -O -g --edition 2021 "$0/index.rs"',
}


def shell(directory: Path, command: str) -> None:
    subprocess.run(["sh", "-c", command, WORKLOADS], cwd=directory, check=True, stdout=subprocess.DEVNULL)


def recording(directory: Path, name: str) -> Path:
    path = directory / f"{name}.data"
    if not path.exists():
        for program, command in PROGRAMS.items():
            if not (directory / program).exists():
                shell(directory, f"{command} -o {program}")
        recorder = f"HOME=. {PERFWALK} record" if name == "cpp-own" else f"{' '.join(need_perf())} -q -e cpu-clock"
        shell(directory, f"{recorder} -o unfinished.data {RECORDINGS[name]}")
        (directory / "unfinished.data").rename(path)
    return path


def generated(path: Path, pieces: Callable[[], Iterable[bytes]]) -> Path:
    if not path.exists():
        with open(path.with_suffix(".unfinished"), "wb") as out:
            out.writelines(pieces())
        path.with_suffix(".unfinished").rename(path)
    return path


def zstd_stream(path: Path) -> Path:
    """The payloads of a recording's compressed records. Where the writer left the frame open, an empty block ends it."""
    def pieces() -> Iterator[bytes]:
        data = path.read_bytes()
        position, size = struct.unpack_from("<QQ", data, 40)
        end, stream = position + size, []
        while position < end:
            kind, _, length = struct.unpack_from("<IHH", data, position)
            stream += [data[position + 8:position + length]] * (kind == 81)
            position += length
        yield b"".join(stream)
        if subprocess.run(["zstd", "-qt"], input=b"".join(stream), capture_output=True).returncode:
            yield b"\1\0\0"
    return generated(path.with_suffix(".zst"), pieces)


def script_text(directory: Path) -> Path:
    """What perf script prints for cpp-fp."""
    path = directory / "cpp-fp.script"
    if not path.exists():
        shell(directory, f"perf script -i {recording(directory, 'cpp-fp').name} > unfinished && mv unfinished {path.name}")
    return path


def collapsed_text(directory: Path) -> Path:
    """The stacks of rustc-dwarf, repeated up to 300 MB."""
    def pieces() -> list[bytes]:
        command: list[str | Path] = [PERFWALK, "export", "--to", "folded", recording(directory, "rustc-dwarf")]
        text = subprocess.run(command, check=True, capture_output=True).stdout
        return [text] * (300_000_000 // len(text) + 1)
    return generated(directory / "rustc.folded", pieces)


def random_stacks(count: int, functions: int = 20000) -> Iterator[list[int]]:
    """Stacks of function numbers, outermost first. Each branches off an earlier one, so the tree grows with the count."""
    chance = random.Random(1)
    known = [[0]]
    for _ in range(count):
        base = chance.choice(known)
        stack = base[:chance.randint(max(1, len(base) - 3), min(len(base), 14))] if len(base) < 17 else base[:14]
        known.append(stack + [chance.randrange(functions) for _ in range(chance.randint(1, 3))])
        yield known[-1]


def function_name(number: int) -> bytes:
    return b"module_%d::Type%d<T>::function_%d" % (number % 40, number % 900, number)


def distinct_text(directory: Path) -> Path:
    """A million different stacks, sorted as the tools that collapse stacks sort them."""
    return generated(directory / "distinct.folded",
                     lambda: sorted(b";".join(map(function_name, stack)) + b" 1\n" for stack in random_stacks(10**6)))


def perf_samples(directory: Path, distinct: int, repeats: int = 1) -> Path:
    """Frame-pointer samples of generated code on eight threads, named by a map file beside them."""
    def pieces() -> Iterator[bytes]:
        generated(directory / f"perf-{perf_data.PID}.map",
                  lambda: (b"%x 40 %s\n" % (0x10000 + 64 * n, function_name(n)) for n in range(20000)))
        data = perf_data.PerfData()
        data.comm("server")
        data.mmap("//anon", 0x10000, 64 * 20000)
        yield data.as_pipe()
        data.records.clear()
        for number, stack in enumerate(random_stacks(distinct)):
            chain = [0x10008 + 64 * function for function in reversed(stack)]
            data.sample(chain[0], [perf_data.IN_USER, *chain], time=1000 + number * 10**5, period=10**5,
                        tid=perf_data.PID + number % 8)
        yield from [b"".join(data.records)] * repeats
    return generated(directory / f"generated-{distinct}x{repeats}.data", pieces)


def folded_lines(directory: Path, count: int) -> Path:
    return generated(directory / f"generated-{count}.folded",
                     lambda: (b";".join(b"function_%d" % n for n in stack) + b" 1\n" for stack in random_stacks(count)))


def etl_samples(directory: Path, count: int) -> Path:
    def pieces() -> list[bytes]:
        trace = etl.Trace()
        trace.process(4, "app.exe")
        trace.thread(4, 8)
        trace.image(4, 0x10000, 64 * 20000, "C:\\app.exe")
        for number, stack in enumerate(random_stacks(count)):
            trace.sampled_stack(1000 + number * 100, 4, 8, [0x10008 + 64 * function for function in reversed(stack)])
        return [trace.to_bytes(events_per_buffer=200)]
    return generated(directory / f"generated-{count}.etl", pieces)


def pass_log(directory: Path, crates: int) -> Path:
    def pieces() -> Iterator[bytes]:
        for number in range(crates):
            lines = [f"   Compiling crate{number} v1.0.0", *rust.lines_of(rust.library(1 + number % 7, 40 + number % 9))]
            yield "".join(line + "\n" for line in lines).encode()
    return generated(directory / f"generated-{crates}.log", pieces)


def trace_events(directory: Path, count: int) -> Path:
    def pieces() -> Iterator[bytes]:
        time = 0
        for stack in random_stacks(count):
            for depth, function in enumerate(stack):
                event = {"ph": "X", "pid": 1, "tid": 1, "name": f"function_{function}", "ts": time + depth,
                         "dur": 2 * (len(stack) - depth)}
                yield (b"," if time or depth else b"[") + json.dumps(event).encode()
            time += 50
        yield b"]"
    return generated(directory / f"generated-{count}.json", pieces)


def pprof_samples(directory: Path, count: int) -> Path:
    command: list[str | Path] = [PERFWALK, "export", "--to", "pprof", folded_lines(directory, count)]
    return generated(directory / f"generated-{count}.pb.gz",
                     lambda: [subprocess.run(command, check=True, capture_output=True).stdout])


def deep_stack(directory: Path, frames: int) -> Path:
    """One stack, whose second half repeats its first."""
    return generated(directory / f"deep-{frames}.folded", lambda: [b";".join(b"f%d" % (n % (frames // 2)) for n in range(frames)) + b" 1\n"])


def deep_trace(directory: Path, frames: int, functions: int = 10**9) -> Path:
    """Nested spans, each with some time of its own."""
    spans = [{"ph": "X", "pid": 1, "tid": 1, "name": f"f{1 + n % functions}", "ts": n, "dur": 2 * (frames - n)} for n in range(frames)]
    return generated(directory / f"deep-{frames}-{functions}.json", lambda: [json.dumps(spans).encode()])


def recursive_trace(directory: Path, frames: int) -> Path:
    return deep_trace(directory, frames, 1)


def wide_tree(directory: Path, children: int) -> Path:
    return generated(directory / f"wide-{children}.folded", lambda: (b"main;f%d %d\n" % (n, 1 + n % 7) for n in range(children)))


def long_names(directory: Path, length: int) -> Path:
    def name(number: int) -> bytes:
        return b"space::f%d<%s>(int)" % (number, b",".join([b"a::b<c::d<e>>"] * (length // 14)))
    return generated(directory / f"long-{length}.folded",
                     lambda: (b";".join(name(n % 500) for n in stack) + b" 1\n" for stack in random_stacks(300)))


def replayed_day(minutes: int) -> Iterator[bytes]:
    """A stream with 100 samples a second, whose stacks, threads and mappings are new all the time."""
    chance, data = random.Random(1), perf_data.PerfData()
    yield data.as_pipe()
    for second in range(minutes * 60):
        data.records.clear()
        pid, now = 1000 + second // 10, (1 + second) * 10**9
        if second % 10 == 0:
            data.comm(f"worker-{pid}", now, pid, is_exec=True)
            data.mmap(f"/absent/lib{pid}.so", 0x10000, 1 << 24, time=now, pid=pid)
        for step in range(100):
            chain = [0x10000 + chance.randrange(1 << 20) for _ in range(3)] + [0x10100, 0x10200]
            data.sample(chain[0], [perf_data.IN_USER, *chain], time=now + step * 10**7, period=10**7, pid=pid,
                        tid=10**6 + second)
        for tid in [10**6 + second] + [pid] * (second % 10 == 9):
            data.add_with_trailer(4, data.pack("IIIIQ", pid, 1, tid, 1, now + 10**9 - 1), pid, tid, now + 10**9 - 1)
        data.add(68, b"")
        yield b"".join(data.records)
