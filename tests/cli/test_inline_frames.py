"""Inline chains, files and lines agree with llvm-symbolizer's at every byte of code, wherever the DWARF is kept."""
import shutil

import pytest

from support.binaries import SOURCES, build, function, names, sample, symbols
from support.cli import need, perfwalk, report, tool
from support.symbolizer import SYMBOLIZER, compare, our_chains

SPLIT = ("-g", "-gsplit-dwarf")


def every_byte(binary, words=("shapes", "tally", "main")):
    return [address for name, code in symbols(binary).items() for address in code
            if any(word in name for word in words)]


def assert_agrees(recording, binary, reference, *options):
    need(SYMBOLIZER)
    agreement = compare(our_chains(recording, *options)[str(binary)], reference)
    assert agreement.differences == []
    assert agreement.inlined > 10


def causes(*arguments):
    return {problem["cause"] for problem in report("symbols", *arguments)["problems"]} - {"no-call-graph"}


def shapes(folder, *flags, compiler="g++"):
    binary = build(folder / "shapes", *flags, source="shapes.cpp", compiler=compiler)
    return binary, sample(binary, every_byte(binary))


@pytest.fixture
def plain(tmp_path):
    """A program, a recording of it, and a copy that stays as it was built."""
    binary, recording = shapes(tmp_path, "-g")
    (tmp_path / "kept").mkdir()
    return binary, recording, shutil.copy(binary, tmp_path / "kept/reference")


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-g"), ("g++", "-gdwarf-4"), ("g++", "-gdwarf-2"), ("g++", "-g -gdwarf64"), ("g++", "-g -flto"),
    ("g++", "-g -no-pie -fdebug-types-section"), ("g++", "-g -gsplit-dwarf"), ("g++", "-gdwarf-4 -gsplit-dwarf"),
    ("clang++", "-g"), ("clang++", "-gdwarf-4 -fuse-ld=lld"), ("clang++", "-gline-tables-only"),
    ("clang++", "-g -gsplit-dwarf -ffunction-sections")])
def test_compilers(tmp_path, compiler, flags):
    binary, recording = shapes(tmp_path, *flags.split(), compiler=compiler)
    assert_agrees(recording, binary, binary)


def test_aarch64(tmp_path):
    binary = build(tmp_path / "spin", "-g", compiler="aarch64-linux-gnu-gcc")
    assert_agrees(sample(binary, every_byte(binary, ["hot_loop"]), architecture="aarch64"), binary, binary)


@pytest.mark.parametrize("flags", ["-g", "-C debuginfo=line-tables-only -C symbol-mangling-version=v0",
                                   "-g -C split-debuginfo=packed"])
def test_rustc(tmp_path, flags):
    binary = build(tmp_path / "tally", *flags.split(), source="tally.rs", compiler="rustc")
    recording = sample(binary, every_byte(binary))
    assert_agrees(recording, binary, binary)
    assert "tally::count::odd_squares" in names("--no-inline", recording)


def test_functions_without_linkage_names_are_qualified(plain):
    found = names(plain[1])
    assert "shapes::(anonymous namespace)::note" in found
    assert "shapes::measure(long)::{lambda}::operator()" in found


def test_no_inline_gives_one_function_for_all_its_parts(plain):
    assert any(name.endswith(".cold") for name in symbols(plain[0]))
    assert names("--no-inline", plain[1]) == {"main", "shapes::measure(long)", "shapes::complain(long)"}


def test_dropped_function_does_not_lend_its_lines(tmp_path):
    """The linker leaves it at address 0, from where it overlaps the code that was kept."""
    binary, recording = shapes(tmp_path, "-g", "-DWITH_DEAD_CODE", "-ffunction-sections", "-Wl,--gc-sections")
    source = (SOURCES / "shapes.cpp").read_text().splitlines()
    lines = {source[line - 1] for chain in our_chains(recording)[str(binary)].values() for _, _, line in chain}
    assert len(lines) > 5 and not any("FOUR_TIMES" in line for line in lines)


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(plain, method):
    binary, recording, reference = plain
    if method not in tool("objcopy", "--help"):
        pytest.skip(f"objcopy knows no {method}")
    tool("objcopy", f"--compress-debug-sections={method}", binary)
    assert_agrees(recording, binary, reference)


def test_dwz_file_found_then_missing_then_given(plain, tmp_path):
    binary, recording, reference = plain
    shared = tmp_path / "common.dwz"
    tool("dwz", "-m", shared, binary, shutil.copy(binary, tmp_path / "twin"))
    assert_agrees(recording, binary, reference)
    shared.rename(tmp_path / "kept/renamed")
    assert causes(recording) == {"debug-info-incomplete"}
    assert "shapes::measure(long)" in names(recording)
    (tmp_path / "kept/only").mkdir()
    (tmp_path / "kept/renamed").rename(tmp_path / "kept/only/renamed")
    assert_agrees(recording, binary, reference, "--debug-dir", tmp_path / "kept/only")


def test_dwo_file_missing_stale_then_given(tmp_path):
    binary, recording = shapes(tmp_path / "build", *SPLIT)
    expected = our_chains(recording)
    (tmp_path / "parts").mkdir()
    part, = binary.parent.glob("*.dwo")
    part.rename(tmp_path / "parts" / part.name)
    assert causes(recording) == {"debug-info-incomplete"}
    build(tmp_path / "other/shapes", *SPLIT, "-O1", "-Dnote=remark", source="shapes.cpp", compiler="g++")
    assert "refused: it is from another build" in perfwalk("symbols", "--json", "--debug-dir", tmp_path / "other",
                                                           recording).stdout
    assert our_chains(recording, "--debug-dir", tmp_path / "parts") == expected


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_dwp_package(tmp_path, version):
    other = tmp_path / "other.cpp"
    other.write_text("int other(int value) { return value + 1; }")
    binary, recording = shapes(tmp_path, version, *SPLIT, other, compiler="clang++")
    expected = our_chains(recording)
    tool("llvm-dwp", "-e", binary, "-o", f"{binary}.dwp")
    for part in tmp_path.glob("*.dwo"):
        part.unlink()
    assert our_chains(recording) == expected
    assert causes(recording) == set()


def test_threads_do_not_change_the_result(tmp_path):
    binary = build(tmp_path / "tally", "-g", source="tally.rs", compiler="rustc")
    recording = sample(binary, [address for code in symbols(binary).values() for address in code[::61]])
    outputs = {perfwalk("tree", "--json", recording, env={"PERFWALK_THREADS": count}).stdout for count in "137"}
    assert len(outputs) == 1


def test_damaged_debug_info_keeps_the_symbols(plain, tmp_path):
    binary, _, _ = plain
    recording = sample(binary, function(binary, "measure"))
    (tmp_path / "junk").write_bytes(b"\xfe" * 300)
    tool("objcopy", f"--update-section=.debug_info={tmp_path / 'junk'}", binary)
    assert names(recording) == {"shapes::measure(long)"}
    assert causes(recording) == {"debug-info-incomplete"}
