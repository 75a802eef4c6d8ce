"""Builds and records the programs of fixtures/planted, each of which has one slow line."""
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from support.cli import FIXTURES, need, perfwalk, tool
from support.rust import DEBIAN_CRATES, need_crates

FOLDER = FIXTURES / "planted"
COMPILERS = {".c": ["gcc", "-O2", "-g"], ".cpp": ["g++", "-O2", "-g"], ".rs": ["rustc", "-O", "-g", "--edition=2021"]}


class Planted(NamedTuple):
    recording: Path
    answer: str  # As in "c_plain.c:13"; for Python, the function's name.


def programs() -> list[Path]:
    return sorted(path for path in [*FOLDER.glob("*_*.*"), *FOLDER.glob("crates/src/bin/*.rs")] if path.is_file())


def answer(source: Path) -> str:
    number, line = next((n, line) for n, line in enumerate(source.read_text().splitlines(), 1) if "PLANTED" in line)
    return re.findall(r"def (\w+)", line)[0] if source.suffix == ".py" else f"{source.name}:{number}"


def command(source: Path, directory: Path) -> list[object]:
    """Builds the program if it needs that, and returns what runs it."""
    program = directory / source.stem
    if source.suffix == ".js":
        need("node")
        return ["node", source]
    if source.suffix == ".py":
        need("python3.12")
        return ["python3.12", source]
    if source.suffix == ".go":
        tool("go", "build", "-o", program, source)
    elif source.parent.name == "bin":
        need_crates("rayon", "tokio")
        package = shutil.copytree(FOLDER / "crates", directory / "crates")
        tool("cargo", "build", "-q", "--release", *DEBIAN_CRATES, "--bin", source.stem, "--features",
             source.stem.removeprefix("rust_"), cwd=package)
        program = package / "target/release" / source.stem
    else:
        flags = " ".join(re.findall(r"// flags: (.*)", source.read_text())).split()
        tool(*COMPILERS[source.suffix], "-o", program, source, *flags)
    return [program]


def plant(source: Path, directory: Path) -> Planted:
    output = directory / f"{source.stem}.data"
    perfwalk("record", "-o", output, "--", *command(source, directory), cwd=directory,
             env={"PYTHONPATH": str(FOLDER / "site-packages"), "PYTHONDONTWRITEBYTECODE": "1",
                  "GOGC": "1000"})  # Or Go's collector can truly cost more than the planted line.
    return Planted(output, answer(source))
