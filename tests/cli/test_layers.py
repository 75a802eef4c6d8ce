"""Includes run one way, and without cycles."""
import collections
import graphlib
import re
from pathlib import Path

from support.cli import ROOT

LAYERS = ["core/base", "core/model", "core/query", "core/findings", "core/report", "loaders", "tui"]
C_LIBRARY = re.compile(r"(sys/\w+|assert|ctype|errno|fcntl|float|inttypes|limits|locale|math|poll|pthread|sched|signal|spawn|"
                       r"std\w+|strings?|time|unistd|wchar|wctype)\.h")
TERMINAL = re.compile(r"curses|term\.h")
SOURCES = sorted(path.relative_to(ROOT) for top in ("core", "loaders", "tui") for path in (ROOT / top).rglob("*.[ch]"))


def includes(path, opening):
    return re.findall(rf'^\s*#\s*include {opening}([^">]+)', (ROOT / path).read_text(), re.MULTILINE)


def layer(path):
    return next(index for index, name in enumerate(LAYERS) if str(path).startswith(name + "/"))


def assert_no_cycle(part_of):
    graph = {}
    for path in SOURCES:
        graph.setdefault(part_of(path), set()).update({part_of(Path(name)) for name in includes(path, '"')} - {part_of(path)})
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()  # Raises CycleError.


def test_includes_run_downwards():
    assert [(path, name) for path in SOURCES for name in includes(path, '"') if layer(name) > layer(path)] == []


def test_the_core_needs_only_the_c_library_and_pcre2_and_only_the_front_end_knows_the_terminal():
    system = [(path, name) for path in SOURCES for name in includes(path, "<")]
    assert {name for path, name in system if path.parts[0] == "core" and not C_LIBRARY.fullmatch(name)} == {"pcre2.h"}
    assert {path.parts[0] for path, name in system if TERMINAL.search(name)} == {"tui"}


def test_files_have_no_cycle():
    """A source and its header count as one file."""
    assert_no_cycle(lambda path: path.with_suffix(""))


def test_folders_have_no_cycle():
    assert_no_cycle(lambda path: path.parent)


def test_no_folder_is_a_catch_all():
    counts = collections.Counter(path.parent for path in SOURCES if path.suffix == ".c")
    assert [folder for folder, count in counts.items() if count > 24] == []


def test_no_two_headers_use_one_name_for_different_types():
    names = [name for path in SOURCES if path.suffix == ".h"
             for name in re.findall(r"^\} ([A-Z]\w+);", (ROOT / path).read_text(), re.MULTILINE)]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []


def test_every_header_starts_with_its_contract():
    assert [path for path in SOURCES if path.suffix == ".h" and not (ROOT / path).read_text().startswith("// ")] == []
