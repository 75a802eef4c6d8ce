"""perfwalk types, on programs whose accesses are known by construction."""
import copy
import ctypes
import os
import platform
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest
from support.cli import FIXTURES, need, perfwalk, record, report, tool
from support.code import EXACT, Program, sample_shop
from support.perf_data import BASIC, CALLCHAIN, DATA_SRC, WEIGHT, Event

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="types are tracked in x86-64 code")

COMPILERS = {".c": ("gcc", "clang"), ".cpp": ("g++", "clang++"), ".rs": ("rustc",)}
ALL_BUILDS = [(source.name, compiler, level) for source in sorted((FIXTURES / "hot_fields").iterdir())
              for compiler in COMPILERS.get(source.suffix, ()) for level in (0, 2)]
# Unless all are asked for, a C or C++ program is built once by each compiler, and once at each level.
BUILDS = [(source, compiler, level) for source, compiler, level in ALL_BUILDS if os.environ.get("PERFWALK_ALL_BUILDS")
          or compiler == "rustc" or (compiler.startswith("g") == bool(level)) == (source < "s")]
PR_SET_THP_DISABLE = 41


def build(folder, number):
    source, compiler, level = BUILDS[number]
    rust_flags = [f"-Copt-level={level}", "-Awarnings", "-Cprefer-dynamic", "-Crpath"]
    flags = rust_flags if compiler == "rustc" else [f"-O{level}"]
    tool(compiler, "-g", *flags, FIXTURES / "hot_fields" / source, "-o", folder / f"program{number}")
    return folder / f"program{number}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    need("gcc", "g++", "clang", "clang++", "rustc")
    folder = tmp_path_factory.mktemp("hot_fields")
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda number: build(folder, number), range(len(BUILDS))))


@pytest.fixture(scope="module")
def faults(programs):
    """One recording of all the programs, with small pages."""
    return record(programs[0].with_name("faults.data"), ["sh", "-c", "for one; do $one; done; true", "sh", *programs],
                  "-c", "1", "-d", "-m", "2048", event="page-faults:u",
                  preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def accesses(tmp_path_factory):
    """Builds accesses.cpp once for each compiler and flags."""
    return cache(lambda compiler, flags: Program(tmp_path_factory.mktemp("accesses"), *flags.split(),
                                                 source="accesses.cpp", compiler=compiler))


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("meeting"), source="meeting.c")


def weights(profile):
    return {(row["type"], row["field"]): row["weight"] for row in profile["fields"]}


def reasons(profile):
    return {row["reason"]: row["weight"] for row in profile["untyped"]}


@pytest.mark.parametrize("number", range(len(BUILDS)), ids=["-".join(map(str, row)) for row in BUILDS])
@pytest.mark.slow
def test_the_hot_field_comes_first(faults, number):
    hot = (FIXTURES / "hot_fields" / BUILDS[number][0]).read_text().split()[2:4]
    profile = report("types", "--comm", f"^program{number}$", faults)
    assert [profile["fields"][0]["type"], profile["fields"][0]["field"]] == hot
    assert profile["typed"] >= 0.8 * profile["accesses"] and not profile["estimated"]
    assert sum(row["weight"] for row in profile["fields"] + profile["untyped"]) == profile["total"]


def test_a_timer_finds_the_link_of_a_pointer_chase(programs, tmp_path):
    chase = programs[BUILDS.index(("chase.c", "gcc", 2))]
    profile = report("types", record(tmp_path / "perf.data", [chase, 4], event="cpu-clock:u"))
    first = profile["fields"][0]
    assert (first["type"], first["field"], first["offset"], profile["estimated"]) == ("Node", "next", 48, True)
    assert first["weight"] >= 0.8 * profile["accesses"]


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O0"), ("clang++", "-O2"),
    ("g++", "-O2 -gdwarf-4 -fPIC -shared"), ("g++", "-O2 -gsplit-dwarf")])
def test_each_kind_of_access(accesses, compiler, flags):
    program = accesses(compiler, flags)
    data = program.recording()
    for instruction in program.instructions:
        data.sample(instruction.address, misc=EXACT)
    found = {}
    for row in report("types", program.save(data))["fields"]:
        for site in row["sites"]:
            if site["file"] == str(program.source):
                found.setdefault(site["line"], set()).add(f"{row['type']} {row['field']}")
    claims = [(number, match) for number, text in enumerate(program.source.read_text().splitlines(), 1)
              if (match := re.search(r"; // is (not )?(.*)", text))]
    assert len(claims) == 20
    for number, (denied, what) in ((number, match.groups()) for number, match in claims):
        touched = found.get(number, set())
        if denied:
            assert not [one for one in touched if one.startswith(what + " ") and "*" not in one], number
        else:
            assert what in touched, number


def test_a_late_sample_counts_for_the_instruction_before_and_an_exact_one_does_not(shop):
    load = shop.at("price", r"0x8\(%rdi\)")
    for misc, address, expected in ((2, load.end, "price"), (2, load.address, "sold"), (EXACT, load.address, "price")):
        data = shop.recording()
        shop.add(data, address, misc=misc)
        profile = report("types", shop.save(data))
        assert (weights(profile), profile["estimated"]) == ({("Item", expected): 1}, misc != EXACT)


def test_nothing_is_blamed_across_a_call(shop):
    data = shop.recording()
    shop.add(data, shop.at("sell").address)
    shop.add(data, shop.at("add", "call").end)
    assert reasons(report("types", shop.save(data))) == {"call": 2}


def test_the_layout_has_holes_cache_lines_and_the_cost_of_each_field(shop):
    samples = sample_shop(shop)
    profile = report("types", samples)
    assert [(row["name"], row["offset"], row["size"], row["reads"], row["writes"])
            for row in profile["types"][0]["layout"]] == [
        ("code", 0, 1, 0, 0), (None, 1, 7, 0, 0), ("price", 8, 8, 60, 0), ("note", 16, 60, 0, 0),
        ("sold", 76, 4, 0, 20)]
    assert [(site["function"], site["line"]) for site in profile["fields"][0]["sites"]] == [
        ("price_of", shop.line("price"))]
    assert reasons(profile) == {"not-memory": 20}
    text = perfwalk("types", samples).stdout
    assert re.search(r"\(hole\)\n.*price.*\n.*note.*\n +64 +--- cache line 1\n +20.0% +76 +4 +sold", text)


def test_only_unused_bytes_are_holes(tmp_path):
    program = Program(tmp_path, source="members.cpp", compiler="clang++")
    data = program.recording()
    data.sample(program.at("keyed", r"\(%rdi\)").address, misc=EXACT)
    profile = report("types", program.save(data))
    assert weights(profile) == {("Person", "keyed"): 1}
    assert [(row["name"], row["offset"], row["size"]) for row in profile["types"][0]["layout"]][1:] == [
        ("keyed", 8, 16), ("method", 24, 16), ("field", 40, 8), ("nothing", 48, 8), ("initial", 56, 1), (None, 57, 7),
        ("callback", 64, 8), ("(virtual bases)", 72, 8)]


def test_a_link_is_named_by_its_node_only_where_a_walk_leads_to_one_field(tmp_path):
    program = Program(tmp_path, "-O0", source="links.c")
    data = program.recording()
    for comment, period in (("list", 1), ("tree", 2), ("head", 4)):
        data.sample(program.at(comment, r"mov +\(%rax\)").address, misc=EXACT, period=period)
    assert weights(report("types", program.save(data))) == {("Node", "next | (head)"): 1, ("Node *", ""): 6}


def test_dwarf_2_gives_offsets_as_expressions(tmp_path):
    samples = sample_shop(Program(tmp_path, "-gdwarf-2"))
    assert weights(report("types", samples)) == {("Item", "price"): 60, ("Item", "sold"): 20}


def test_siblings_that_are_also_children_are_read_once(tmp_path):
    program = Program(tmp_path, "-g0", source="siblings.s")
    data = program.recording()
    data.sample(next(found.address for found in program.instructions if "(%rsi),%rax" in found.text), misc=EXACT)
    assert reasons(report("types", program.save(data))) == {"optimised-out": 1}


@pytest.mark.parametrize("change, reason, fix", [
    (["strip", "-g"], "no-debug-info", "-g"), (["rm"], "no-code", "--debug-dir"), (None, "line-tables-only", "-g1")])
def test_no_type_comes_with_a_reason_and_a_fix(tmp_path, change, reason, fix):
    shop = Program(tmp_path, "-g" if change else "-g1")
    samples = sample_shop(shop)
    if change:
        tool(*change, shop.binary)
    first = report("types", samples)["untyped"][0]
    assert ("The main reason for none" in perfwalk("types", samples).stdout) == first["access"]
    assert first["reason"] == reason and first["weight"] >= 80 and fix in first["fix"]


def test_memory_samples_have_a_latency_and_a_level(shop):
    data = shop.recording(Event(BASIC | CALLCHAIN | WEIGHT | DATA_SRC, kind=4, config=0x1cd))
    load, hit = 0x2, 0x2 << 5
    for latency, level in ((4, 0x8 << 5), (300, 0x80 << 5), (300, 0xd << 33), (200, 0x3 << 33)):
        shop.add(data, shop.at("price", r"0x8\(%rdi\)").address, misc=EXACT, weight=latency, source=load | hit | level)
    samples = shop.save(data)
    field = report("types", samples)["fields"][0]
    assert (field["latency"], field["levels"]) == (201, {"L1": 1, "L3": 1, "RAM": 2})
    for command in (["types"], ["annotate", "price_of"]):
        assert "201 cycles, RAM 50%, L1 25%, L3 25%" in perfwalk(*command, samples).stdout


def test_damaged_debug_info_and_code_lose_no_weight(accesses, tmp_path):
    program = copy.copy(accesses("g++", "-O2"))
    program.binary = Path(shutil.copy(program.binary, tmp_path))
    data = program.recording()
    for instruction in program.instructions:
        data.sample(instruction.address)
    samples, whole = program.save(data), program.binary.read_bytes()
    sections = re.findall(r"(?:\.text|\.debug_(?:info|loclists|abbrev)) +\w+ +\w+ (\w+) (\w+)",
                          tool("readelf", "-SW", program.binary))
    for seed in range(12):
        chance, damaged = random.Random(seed), bytearray(whole)
        start, size = (int(number, 16) for number in sections[seed % len(sections)])
        for _ in range(1 + size // 200):
            damaged[start + chance.randrange(size)] = chance.randrange(256)
        program.binary.write_bytes(damaged)
        profile = report("types", samples)
        assert sum(row["weight"] for row in profile["fields"] + profile["untyped"]) == len(program.instructions)


@pytest.mark.parametrize("count, other_way, typed", [(1, False, False), (50, True, False), (50, False, True)])
def test_where_ways_meet_an_access_is_blamed_only_if_the_others_are_not_in_use(meeting, count, other_way, typed):
    data, load = meeting.recording(), meeting.at("load", r"\(%rdi\)")
    for _ in range(count):
        data.sample(load.end)
    if other_way:
        data.sample(meeting.at("choose", "^j").address)
    profile = report("types", meeting.save(data))
    assert (weights(profile), reasons(profile).get("skid")) == (
        ({("Cell", "value"): count}, None) if typed else ({}, count))


@pytest.mark.parametrize("on_store, on_arithmetic, typed", [(50, 10, 50), (50, 40, 0), (5, 0, 0)])
def test_samples_on_a_store_count_for_it_only_if_they_stand_out(meeting, on_store, on_arithmetic, typed):
    data, store = meeting.recording(), meeting.at("store", r"^mov .*\(%r")
    for address in [store.address] * on_store + [meeting.at("store", "^(add|lea)").address] * on_arithmetic:
        data.sample(address)
    assert weights(report("types", meeting.save(data))).get(("Cell", "value"), 0) == typed
