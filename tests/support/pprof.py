"""Builds and takes apart pprof files, and asks `go tool pprof` what it makes of one."""
import gzip
import os
import re
from pathlib import Path

from support.cli import tool

SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
DEFAULT_SAMPLE_TYPE = 14

Field = tuple[int, int | bytes]

# Newer Go builds pprof on first use, so the user's build cache is noted before the tests hide their home.
GO_ENVIRONMENT = {"GOCACHE": os.environ.get("GOCACHE", str(Path.home() / ".cache/go-build")), "CGO_ENABLED": "0",
                  "GOTOOLCHAIN": "local", "GOPROXY": "off"}


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)


def message(*fields: Field) -> bytes:
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields)


def parse(data: bytes) -> list[Field]:
    position = 0

    def take() -> int:
        nonlocal position
        value = shift = 0
        while True:
            position += 1
            value |= (data[position - 1] & 0x7f) << shift
            shift += 7
            if data[position - 1] < 0x80:
                return value

    fields: list[Field] = []
    while position < len(data):
        key, value = take(), take()
        if key & 7 == 2:
            position += value
            fields.append((key >> 3, data[position - value:position]))
        else:
            fields.append((key >> 3, value))
    return fields


def read(path: Path) -> list[Field]:
    return parse(gzip.decompress(path.read_bytes()))


def labels(path: Path) -> list[dict[str, int | str]]:
    """The labels of each sample."""
    fields = read(path)
    strings = [value.decode() for number, value in fields if number == STRING and isinstance(value, bytes)]
    samples = []
    for number, sample in fields:
        if number == SAMPLE and isinstance(sample, bytes):
            rows = [{part: int(value) for part, value in parse(label)}
                    for field, label in parse(sample) if field == 3 and isinstance(label, bytes)]
            samples.append({strings[row[1]]: strings[row[2]] if 2 in row else row.get(3, 0) for row in rows})
    return samples


class Profile:
    """Another tool's profile. Ids are sparse, and repeated numbers are not packed, as the format allows."""

    def __init__(self, *types: tuple[str, str]) -> None:
        self.strings = [""]
        self.fields: list[Field] = []
        for name, unit in types:
            self.fields.append((SAMPLE_TYPE, message((1, self.string(name)), (2, self.string(unit)))))

    def string(self, text: str) -> int:
        if text not in self.strings:
            self.strings.append(text)
        return self.strings.index(text)

    def row(self, table: int, *fields: Field) -> int:
        row_id = 1000 + 7 * len(self.fields)
        self.fields.append((table, message((1, row_id), *fields)))
        return row_id

    def mapping(self, path: str, start: int, offset: int, build_id: str = "") -> int:
        return self.row(MAPPING, (2, start), (3, start + 2**24), (4, offset), (5, self.string(path)),
                        (6, self.string(build_id)))

    def location(self, *names: str, mapping: int = 0, address: int = 0) -> int:
        """`names` are innermost first."""
        functions = [self.row(FUNCTION, (2, self.string(name)), (4, self.string("main.c"))) for name in names]
        lines = [(4, message((1, function), (2, 10))) for function in functions]
        return self.row(LOCATION, (2, mapping), (3, address), *lines)

    def sample(self, locations: list[int], *values: int, **tags: int | str) -> None:
        fields: list[Field] = [(1, location) for location in locations]
        fields += [(2, value) for value in values]
        for key, tag in tags.items():
            value = (2, self.string(tag)) if isinstance(tag, str) else (3, tag)
            fields.append((3, message((1, self.string(key)), value)))
        self.fields.append((SAMPLE, message(*fields)))

    def encode(self) -> bytes:
        return message(*self.fields, *[(STRING, text.encode()) for text in self.strings])

    def save(self, path: Path) -> Path:
        path.write_bytes(gzip.compress(self.encode(), mtime=0))
        return path


def go_pprof(*arguments: object) -> str:
    return str(tool("go", "tool", "pprof", *arguments, env={**os.environ, **GO_ENVIRONMENT}))


def go_top(path: Path, unit: str, *options: str) -> tuple[int, dict[str, tuple[int, int]]]:
    """pprof's total, and each function's flat and cumulative value. `unit` is perfwalk's word for it."""
    units = [f"-unit={unit}"] if unit in ("nanoseconds", "bytes") else []
    text = go_pprof("-top", "-nodefraction=0", "-nodecount=0", *units, *options, path)
    total = re.search(r"% of (\d+)\w* total", text)
    assert total, text
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return int(total[1]), {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}
