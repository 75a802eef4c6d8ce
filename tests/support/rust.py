"""Logs of rustc's passes for tests, and the measure of how well they were attributed."""
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

MILLISECOND = 1_000_000
# Name, milliseconds, and megabytes at the start and at the end.
Pass = tuple[str, int, int, int]


def time_line(name: str, milliseconds: int, start: int, end: int) -> str:
    return f"time: {milliseconds / 1000:7.3f}; rss: {start:4}MB -> {end:4}MB ({end - start:+5}MB)\t{name}"


def library(scale: int = 1, rss: int = 40) -> list[Pass]:
    """A library that takes 100 ms times `scale`, of which a tenth is in no pass."""
    passes = [("parse_crate", 2, 0, 2), ("expand_crate", 7, 2, 12), ("macro_expand_crate", 8, 2, 12),
              ("coherence_checking", 10, 12, 20), ("type_check_crate", 30, 12, 35),
              ("monomorphization_collector_graph_walk", 6, 35, 40), ("generate_crate_metadata", 10, 35, 41),
              ("codegen_to_LLVM_IR", 12, 41, 60), ("codegen_crate", 30, 41, 60), ("LLVM_passes", 25, 50, 55),
              ("link_rlib", 8, 55, 56), ("link_binary", 9, 55, 56), ("link_crate", 9, 55, 56), ("link", 10, 55, 56),
              ("total", 100, -10, 45)]
    return [(name, time * scale, rss + start, rss + end) for name, time, start, end in passes]


def lines_of(passes: list[Pass]) -> list[str]:
    return [time_line(*row) for row in passes]


def write_lines(path: Path, lines: list[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def read_truth(path: Path) -> dict[int, tuple[str, str]]:
    """From a line's number to its invocation and package."""
    rows = (row.split("\t") for row in path.read_text().splitlines())
    return {int(line): (invocation, package) for line, invocation, package in rows}


def score(units: list[dict[str, Any]], truth_path: Path) -> dict[str, float]:
    """Percentages of time lines: in the right invocation, with the right package, and with it among the candidates.

    Found and true invocations are paired one to one, those that share most lines first.
    """
    truth = read_truth(truth_path)
    placed = [(index, unit, *truth[line]) for index, unit in enumerate(units) for line in unit["lines"]]
    paired: dict[int, str] = {}
    grouped = 0
    for (index, invocation), shared in Counter((row[0], row[2]) for row in placed).most_common():
        if index not in paired and invocation not in paired.values():
            paired[index] = invocation
            grouped += shared
    counts = {"grouped": grouped, "named": sum(unit["package"] == package for _, unit, _, package in placed),
              "listed": sum(package in (unit["package"], *unit["candidates"]) for _, unit, _, package in placed)}
    return {name: round(100 * count / len(truth), 1) for name, count in counts.items()}


REGISTRY = Path("/usr/share/cargo/registry")
# Cargo's options for taking crates from Debian's librust-*-dev, and not from the network.
DEBIAN_CRATES = ["--offline", "--config", 'source.crates-io.replace-with="debian"',
                 "--config", f'source.debian.directory="{REGISTRY}"']


def need_crates(*names: str) -> None:
    for name in names:
        if not list(REGISTRY.glob(f"{name}-[0-9]*")):
            pytest.skip(f"librust-{name}-dev is not installed")


def write_slow_project(folder: Path) -> Path:
    """A program that uses serde, and has one function, one constant and one derive that are slow to compile."""
    need_crates("serde", "serde_derive", "serde_json")
    write_lines(folder / "Cargo.toml", ["[package]", 'name = "shop"', 'version = "0.1.0"', 'edition = "2021"',
                                        "[dependencies]", 'serde = { version = "1", features = ["derive"] }',
                                        'serde_json = "1"'])
    fields = [f"    pub field_{n}: {('u32', 'String', 'Option<f64>', 'Vec<u8>')[n % 4]}," for n in range(80)]
    write_lines(folder / "src/model.rs", [
        "use serde::{Deserialize, Serialize};", "#[derive(Debug, Serialize, Deserialize)]",
        "pub struct Small { pub id: u32 }", "#[derive(Deserialize)]", "#[allow(dead_code)]", "pub struct Order {",
        *fields, "}"])
    steps = [f"    sum += values.iter().map(|x| x ^ {n}).filter(|x| x % {n + 2} == 0).count();" for n in range(100)]
    write_lines(folder / "src/main.rs", [
        "mod model;",
        "#[allow(long_running_const_eval)]",
        "const CHECKSUM: u64 = { let (mut i, mut sum) = (0u64, 0u64); while i < 300_000 { sum ^= i * 31; i += 1; } sum };",
        "fn tally(values: &[u64]) -> usize {", "    let mut sum = 0;", *steps, "    sum", "}",
        *[f"fn small_{n}(x: u64) -> u64 {{ x * {n} + 1 }}" for n in range(20)],
        "fn main() {",
        "    let text = std::env::args().last().unwrap();",
        "    let order: model::Order = serde_json::from_str(&text).unwrap();",
        "    let small: model::Small = serde_json::from_str(&text).unwrap();",
        f"    let values = [{', '.join(f'small_{n}(order.field_0 as u64)' for n in range(20))}, CHECKSUM];",
        '    println!("{} {}", tally(&values), serde_json::to_string(&small).unwrap());', "}"])
    return folder
