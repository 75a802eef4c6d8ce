"""Records and generates the inputs of the benchmarks. What is already in the directory is kept."""
import json
import random
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from support import etl, perf_data, rust
from support.cli import PERFWALK, need_perf

WORKLOADS = Path(__file__).resolve().parent / "workloads"
RECORDINGS = {
    "cpp-fp": "-F 40000 -g -- ./words-fp 20",
    "cpp-dwarf": "-F 5000 --call-graph dwarf -- ./words 8",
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
        shell(directory, f"{' '.join(need_perf())} -q -e cpu-clock -o unfinished.data {RECORDINGS[name]}")
        (directory / "unfinished.data").rename(path)
    return path


def generated(path: Path, pieces: Callable[[], Iterable[bytes]]) -> Path:
    if not path.exists():
        with open(path.with_suffix(".unfinished"), "wb") as out:
            out.writelines(pieces())
        path.with_suffix(".unfinished").rename(path)
    return path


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
