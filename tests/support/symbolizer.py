"""Compares perfwalk's inline chains, files and lines with llvm-symbolizer's."""
import json
import os
import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from support import pprof
from support.binaries import segments
from support.cli import is_installed, perfwalk, tool
from support.perf_stacks import numbers, parts

Frame = tuple[str, str, int]  # A function, a file and a line.
Chain = list[Frame]  # Innermost first.

SYMBOLIZER = next((name for name in (f"llvm-symbolizer-{version}" for version in range(30, 14, -1))
                   if is_installed(name)), "llvm-symbolizer")


@dataclass
class Agreement:
    """Of the addresses for which either tool has a line."""
    compared: int = 0
    inlined: int = 0
    differences: list[tuple[int, Chain, Chain]] = field(default_factory=list)  # With ours, then LLVM's.


def our_chains(recording: Path, *options: object) -> dict[str, dict[int, Chain]]:
    """By module path and file offset. They are read from a pprof export, which keeps every address."""
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(scratch, "chains.pb.gz")
        perfwalk("export", "--to", "pprof", "-o", exported, *options, recording)
        tables = defaultdict(list)
        for number, value in pprof.read(exported):
            tables[number].append(value)
    strings = [text.decode() for text in tables[pprof.STRING] if isinstance(text, bytes)]
    paths = {row[1]: strings[row.get(5, 0)] for row in map(numbers, tables[pprof.MAPPING])}
    functions = {row[1]: (strings[row.get(2, 0)], strings[row.get(4, 0)])
                 for row in map(numbers, tables[pprof.FUNCTION])}
    chains: dict[str, dict[int, Chain]] = defaultdict(dict)
    for location in tables[pprof.LOCATION]:
        row = numbers(location)
        lines = [numbers(line) for number, line in parts(location) if number == 4]
        if 2 in row and 3 in row:
            chains[paths[row[2]]][row[3]] = [(*functions[line[1]], line.get(2, 0)) for line in lines]
    return chains


def llvm_chains(binary: Path, addresses: list[int]) -> list[Chain]:
    output = tool(SYMBOLIZER, "--no-demangle", "--output-style=JSON", f"--obj={binary}",
                  input="\n".join(map(hex, addresses)) + "\n", env={**os.environ, "DEBUGINFOD_URLS": ""})
    return [[(frame["FunctionName"], frame["FileName"], frame["Line"]) for frame in json.loads(line)["Symbol"]]
            for line in output.splitlines()]


def demangled(symbols: set[str]) -> dict[str, str]:
    """By c++filt, without what perfwalk drops on purpose: versions, the suffixes of clones, and hashes."""
    ordered = sorted(symbols)
    bare = [re.sub(r"(\.(cold|part|isra|constprop|llvm|localalias|lto_priv|warm)\b|@).*", "", name) for name in ordered]
    printed = tool("c++filt", "--no-verbose", "--no-recurse-limit", input="\n".join(bare) + "\n").split("\n")
    return {symbol: re.sub(r"::h[0-9a-f]{16}$", "", name) for symbol, name in zip(ordered, printed)}


def symbols_by_address(binary: Path) -> dict[int, set[str]]:
    by_address: dict[int, set[str]] = defaultdict(set)
    identity = re.search(r"Build ID: (\w\w)(\w+)", tool("readelf", "-n", binary))
    debug_file = Path(f"/usr/lib/debug/.build-id/{identity[1]}/{identity[2]}.debug") if identity else binary
    listing = tool("readelf", "-sW", debug_file if debug_file.exists() else binary)
    for address, name in re.findall(r"^ *\d+: (\w+) +\w+ (?:FUNC|IFUNC|NOTYPE) .* \d+ (\S+)$", listing, re.M):
        by_address[int(address, 16)] |= {name, name.split("@")[0]}
    return by_address


def aliases(by_address: dict[int, set[str]]) -> dict[str, set[str]]:
    """For each symbol, all those at its address. Either tool may name a function by any of them."""
    found: dict[str, set[str]] = defaultdict(set)
    for group in by_address.values():
        for name in group:
            found[name] |= group
    return found


def same_name(ours: str, theirs: str) -> bool:
    """Ours lacks a template's return type, and is qualified where the DWARF has only a plain name."""
    return ours == theirs or theirs.endswith(" " + ours) or ours.endswith("::" + theirs)


def same_chain(ours: Chain, theirs: Chain, printed: dict[str, str], outermost_names: set[str]) -> bool:
    def places(chain: Chain) -> list[tuple[str, int]]:
        return [(os.path.normpath(file), line) for _, file, line in chain]

    return (places(ours) == places(theirs) and any(same_name(ours[-1][0], printed[name]) for name in outermost_names)
            and all(same_name(mine[0], printed[other[0]]) for mine, other in zip(ours[:-1], theirs)))


def compare(chains: dict[int, Chain], reference: Path) -> Agreement:
    """`reference` is the binary, or a copy of it from before its debug info was moved or packed."""
    loads, agreement, symbols = segments(reference), Agreement(), symbols_by_address(reference)
    same_address = aliases(symbols)
    addresses = {offset - start + address: chain for offset, chain in chains.items()
                 for start, address, size in loads if 0 <= offset - start < size}
    theirs = llvm_chains(reference, list(addresses))
    # LLVM takes no name from a debug file's symbol table, and so has none for assembly such as _init. readelf has.
    outermost = [same_address[chain[-1][0]] | {chain[-1][0]} if chain[-1][0] else
                 symbols.get(max((start for start in symbols if start <= address), default=0), {""})
                 for address, chain in zip(addresses, theirs)]
    printed = demangled({frame[0] for chain in theirs for frame in chain}.union(*outermost))
    for (address, mine), other, outermost_names in zip(addresses.items(), theirs, outermost):
        if any(line for _, _, line in mine + other):
            agreement.compared += 1
            agreement.inlined += len(other) > 1
            if not same_chain(mine, other, printed, outermost_names):
                agreement.differences.append((address, mine, other))
    return agreement
