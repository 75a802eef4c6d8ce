"""perfwalk annotate: lines and instructions, held against perf, llvm-symbolizer and objdump."""
import os
import platform
import re
from collections import Counter

import pytest
from support.binaries import segments
from support.cli import FIXTURES, perfwalk, record, report, tool
from support.code import Program, sample_shop
from support.etl import Trace
from support.symbolizer import llvm_chains
from support.windows_builds import build_c

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the fixtures are read as x86-64")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def samples(shop):
    return sample_shop(shop)


def costs(annotation, key="self", table="lines"):
    return {row["line"]: row[key] for row in annotation[table] if row[key]}


def perf_weights(recording, binary):
    """Summed periods by address in the file, from perf's own reading of the recording."""
    text = tool("perf", "script", "-i", recording, "--show-mmap-events", "-F", "period,ip")
    start, size, offset = (int(number, 16) for number in re.search(
        rf"\[(\w+)\((\w+)\) @ (\w+) .*\]: r-xp {re.escape(str(binary))}", text).groups())
    loads = segments(binary)
    weights = Counter()
    for period, address in re.findall(r"(?m)^ *(\d+) +([0-9a-f]+)$", text):
        if 0 <= int(address, 16) - start < size:
            in_file = int(address, 16) - start + offset
            weights[next(in_file - at + to for at, to, length in loads if 0 <= in_file - at < length)] += int(period)
    return weights


@pytest.mark.parametrize("compiler, source, flags, name", [
    ("gcc", "chase.c", ["-O2"], "chase"), ("clang++", "vector.cpp", ["-O2"], "reprice"),
    ("rustc", "slice.rs", ["-O", "-Awarnings", "-Cprefer-dynamic", "-Crpath"], "total")])
def test_line_weights_equal_those_of_perf_and_llvm(tmp_path, compiler, source, flags, name):
    binary = tmp_path / "program"
    tool(compiler, "-g", *flags, FIXTURES / "hot_fields" / source, "-o", binary)
    recording = record(tmp_path / "perf.data", [binary, 3], "-F", "20000", event="cpu-clock:u")
    weights, own, innermost, by_address = perf_weights(recording, binary), Counter(), Counter(), {}
    for (address, weight), chain in zip(weights.items(), llvm_chains(binary, list(weights))):
        if name in chain[-1][0]:
            by_address[address] = weight
            for table, (_, file, line) in ((own, chain[-1]), (innermost, chain[0])):
                table[os.path.normpath(file) if line else None, line] += weight
    annotation = report("annotate", name, recording)
    assert by_address == {int(row["address"], 16): row["self"] for row in annotation["instructions"] if row["self"]}
    for table, expected in (("lines", own), ("innermost_lines", innermost)):
        assert expected and expected == {(row["file"] and os.path.normpath(row["file"]), row["line"]): row["self"]
                                         for row in annotation[table] if row["self"]}


def test_instructions_are_those_of_objdump(shop, samples):
    ours = report("annotate", "total", samples)["instructions"]
    listing = tool("objdump", "--disassemble=total", "--no-show-raw-insn", shop.binary)
    assert [row["address"] for row in ours] == ["0x" + found for found in re.findall(r"(?m)^ +(\w+):\t", listing)]
    call = next(row for row in ours if row["text"].startswith("call"))
    assert (call["reference"], call["self"], call["total"]) == ("price_of", 0, 50)


def test_a_line_has_the_cost_of_its_calls_and_of_what_is_inlined(shop, samples):
    lines = {row["line"]: row for row in report("annotate", "main", samples)["lines"]}
    assert lines[shop.line("all")]["calls"] == [{"name": "total", "inlined": False, "total": 55}]
    assert lines[shop.line("one")]["text"].endswith("// one") and lines[shop.line("one")]["total"] == 30
    price = next(row for row in report("annotate", "price_of", samples)["lines"] if row["line"] == shop.line("price"))
    assert price["calls"] == [{"name": "taxed", "inlined": True, "total": 80}]


def test_an_inlined_function_shows_only_its_own_code(shop, samples):
    annotation = report("annotate", "taxed", samples)
    sampled = [shop.at("sell").end, shop.at("price").end]
    assert [chain[0][0] for chain in llvm_chains(shop.binary, sampled)] == ["taxed", "taxed"]
    assert costs(annotation) == {shop.line("tax"): 80}
    assert {(row["symbol"], row["line"]) for row in annotation["instructions"]} == {("price_of", shop.line("tax"))}
    assert "inlined into price_of" in perfwalk("annotate", "taxed", samples).stdout


def test_a_recursive_sample_counts_once(shop, samples):
    assert costs(report("annotate", "depth", samples), "total") == {shop.line("test"): 15}


@pytest.mark.parametrize("options, total", [([], 80), (["--focus", "total"], 50), (["--time", "0-0.5"], 60)])
def test_filters_apply(samples, options, total):
    assert report("annotate", "price_of", *options, samples)["total"] == total


def test_a_function_is_found_by_a_unique_part(samples):
    assert report("annotate", "ice_", samples)["name"] == report("annotate", "shop!price_of", samples)["name"]
    several = perfwalk("annotate", "ta", samples, status=1).stderr
    assert "shop!total" in several and "shop!taxed" in several
    assert "no function" in perfwalk("annotate", "nothing", samples, status=1).stderr


def test_a_function_is_found_without_its_generics(tmp_path):
    (tmp_path / "stacks").write_text("main;ns::Table<int>::find(int) const 5\nmain;ns::List<int>::find(int) 3\n")
    assert report("annotate", "Table::find", tmp_path / "stacks")["total"] == 5


def test_show_chooses_source_or_assembly(samples):
    shown = {show: perfwalk("annotate", "--show", show, "total", samples).stdout for show in ("source", "asm", "both")}
    assert {show for show, text in shown.items() if "sum += price_of(items++);" in text} == {"source", "both"}
    assert {show for show, text in shown.items() if "call price_of" in text} == {"asm", "both"}
    assert "more rows" in perfwalk("annotate", "--limit", 1, "total", samples).stdout


def test_source_that_has_moved_or_changed_is_said_to_be_so(tmp_path):
    shop = Program(tmp_path)
    samples, moved = sample_shop(shop), tmp_path / "elsewhere"
    moved.mkdir()
    source = shop.source.rename(moved / "shop.c")
    missing = report("annotate", "total", samples)
    assert missing["files"][0]["state"] == "missing" and "--source-map" in missing["notes"][0] and costs(missing)
    partial = report("annotate", "total", "--source-map", f"{str(tmp_path)[:-1]}={moved}", samples)
    assert partial["files"][0]["state"] == "missing"
    arguments = ("total", "--source-map", f"{tmp_path}={moved}", samples)
    assert report("annotate", *arguments)["files"] == [
        {"file": str(shop.source), "path": str(source), "state": "found"}]
    source.write_text(source.read_text().replace("// add", "// \x1b[2J"))
    os.utime(source, (0, shop.binary.stat().st_mtime + 60))
    text = perfwalk("annotate", *arguments).stdout
    assert "newer than the binary" in text and "// ?[2J" in text


def test_the_standard_library_comes_from_the_toolchain_of_its_commit(tmp_path):
    commit = "0123456789" * 4
    shop = Program(tmp_path)
    samples = sample_shop(shop)
    tool("gcc", "-g", "-O1", "-no-pie", "-fno-pie", f"-fdebug-prefix-map={tmp_path}=/rustc/{commit}/library",
         shop.source, "-o", shop.binary)

    def install(name, its_commit):
        folder = tmp_path / "rustup/toolchains" / name / "lib/rustlib"
        (folder / "src/rust/library").mkdir(parents=True)
        (folder / "src/rust/library/shop.c").write_text(shop.source.read_text())
        (folder / "multirust-channel-manifest.toml").write_text(f'[pkg.rustc]\ngit_commit_hash = "{its_commit}"\n')
        return report("annotate", "total", samples, env={"RUSTUP_HOME": str(tmp_path / "rustup")})

    assert any("rustup component add rust-src" in note for note in install("old", "f" * 40)["notes"])
    found = install("right", commit)["files"][0]
    assert found["state"] == "found" and "/right/" in found["path"]


def test_a_stripped_function_has_assembly_and_a_missing_one_a_reason(tmp_path):
    shop = Program(tmp_path)
    samples, start = sample_shop(shop), shop.at("sell").address
    tool("strip", shop.binary)
    annotation = report("annotate", f"fn@{start:#x}", samples)
    assert annotation["instructions"][-1]["text"] == "ret" and "-g" in annotation["notes"][-1]
    assert sum(row["self"] for row in annotation["instructions"]) == 80
    shop.binary.unlink()
    name = report("top", samples)["functions"][0]["name"]
    assert "--debug-dir" in report("annotate", name, samples)["notes"][0]


def test_names_without_addresses_say_why_there_is_no_code(tmp_path):
    (tmp_path / "stacks").write_text("main;work 5\n")
    annotation = report("annotate", "work", tmp_path / "stacks")
    assert annotation["total"] == 5 and not annotation["instructions"] and "no addresses" in annotation["notes"][0]


def test_another_architecture_goes_through_objdump(tmp_path):
    shop = Program(tmp_path, compiler="aarch64-linux-gnu-gcc", objdump="aarch64-linux-gnu-objdump")
    data, load = shop.recording(architecture="aarch64"), shop.at("price", "ldr")
    shop.add(data, load.address, ["add", "all"], period=7)
    samples = shop.save(data)
    hot = next(row for row in report("annotate", "price_of", samples)["instructions"] if row["self"])
    assert (hot["text"].split(), hot["data"]["reason"]) == (load.text.split(), "architecture")
    assert "bl price_of" in perfwalk("annotate", "total", samples).stdout
    without = report("annotate", "price_of", samples, env={"PATH": str(tmp_path)})
    assert costs(without) == {shop.line("price"): 7} and any("install binutils" in note for note in without["notes"])


def test_windows_code_has_the_lines_of_its_pdb(tmp_path):
    app, base, trace = build_c(tmp_path / "app"), 0x7FF6_1234_0000, Trace()
    address = app.addresses_of("local_work", "middle", "leaf")[0]
    trace.process(4120, "app.exe")
    trace.thread(4120, 8)
    trace.image(4120, base, app.size, r"C:\work\app.exe")
    trace.identity(4120, base, app.guid, app.age, r"C:\build\app.pdb")
    trace.sampled_stack(100, 4120, 8, [base + address])
    (tmp_path / "trace.etl").write_bytes(trace.to_bytes())
    source = next(FIXTURES.glob("*/program.c"))
    annotation = report("annotate", "local_work", "--debug-dir", app.path.parent, "--source-map",
                        rf"C:\src={source.parent}", tmp_path / "trace.etl")
    chains = app.chains([int(row["address"], 16) for row in annotation["instructions"]])
    assert [row["line"] for row in annotation["instructions"]] == [chain[0][2] for chain in chains.values()]
    hot = next(row for row in annotation["lines"] if row["self"])
    assert hot["text"] == source.read_text().splitlines()[chains[address][0][2] - 1]
