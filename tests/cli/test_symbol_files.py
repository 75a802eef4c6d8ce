"""Where names come from: symbol tables, debug files in each of their places, PLT stubs, kallsyms and JIT maps."""
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support.binaries import SOURCES, build, build_id, function, map_with_build_id, names, sample, symbols
from support.cli import functions, perfwalk, record, report, tool
from support.perf_data import BASIC, KERNEL, PID, Event, PerfData
from support.pprof import GO_ENVIRONMENT


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return build(tmp_path_factory.mktemp("original") / "spin", "-g")


def stripped_copy(original, folder):
    """A stripped program, a recording of its hot_loop, and its debug file, which is out of sight."""
    (folder / "bin").mkdir()
    binary, debug = folder / "bin/spin", folder / "spin.debug"
    tool("objcopy", "--only-keep-debug", original, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", original, binary)
    return binary, sample(binary, function(original, "hot_loop")), debug


def move(file, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)


@pytest.mark.parametrize("place, option", [
    ("bin/spin.debug", ""), ("bin/.debug/spin.debug", ""), ("home/.debug/.build-id/{id}/debug", ""),
    ("home/.cache/debuginfod_client/{whole_id}/debuginfo", ""), ("given/spin.debug", "--debug-dir given"),
    ("given/.build-id/{id}.debug", "--debug-dir given"), ("given/any/other-name", "--debug-dir given"),
    ("given/a-file", "--debug-dir given/a-file"), ("root/usr/lib/debug/.build-id/{id}.debug", "--sysroot root"),
    ("root/usr/lib/debug/{bin}/spin.debug", "--sysroot root")])
def test_debug_file_places(original, tmp_path, place, option):
    binary, recording, debug = stripped_copy(original, tmp_path)
    identity = build_id(binary)
    move(debug, tmp_path / place.format(id=f"{identity[:2]}/{identity[2:]}", whole_id=identity, bin=binary.parent))
    assert names(recording, *option.split(), cwd=tmp_path, env={"HOME": str(tmp_path / "home")}) == {"hot_loop", "mix"}


@pytest.mark.parametrize("place, option", [("home/.debug/.build-id/{id}/elf", ""), ("root/gone/app", "--sysroot root"),
                                           ("given/app", "--debug-dir given")])
def test_binary_places(original, tmp_path, place, option):
    binary, identity = Path(shutil.copy(original, tmp_path / "moved")), build_id(original)
    recording = sample(binary, function(binary, "hot_loop"), path="/gone/app")
    move(binary, tmp_path / place.format(id=f"{identity[:2]}/{identity[2:]}"))
    assert "hot_loop" in names(recording, *option.split(), cwd=tmp_path, env={"HOME": str(tmp_path / "home")})


def test_stripped_code_is_grouped_by_function(original, tmp_path):
    binary, _, _ = stripped_copy(original, tmp_path)
    code = [function(original, name) for name in ("hot_loop", "descend")]
    rows = functions(sample(binary, [*code[0], *code[1]]))
    expected = {f"fn@{each.start:#x}": len(each) for each in code}
    assert {name: row["self"] for name, row in rows.items() if row["self"]} == expected
    assert not any(row["resolved"] for row in rows.values())


def test_grouping_needs_no_section_headers(original, tmp_path):
    binary, recording, _ = stripped_copy(original, tmp_path)
    tool("llvm-objcopy", "--strip-sections", binary)
    assert names(recording) == {f"fn@{function(original, 'hot_loop').start:#x}"}


def test_address_past_an_export_does_not_take_its_name(tmp_path):
    binary = build(tmp_path / "spin", "-rdynamic")
    exported, hidden = function(binary, "main"), function(binary, "hot_loop")
    assert hidden.start > exported.start
    tool("strip", binary)
    assert names(sample(binary, [exported.start, hidden.start])) == {"main", f"fn@{hidden.start:#x}"}


def test_debug_file_of_another_build_is_refused(original, tmp_path):
    binary, recording, _ = stripped_copy(original, tmp_path)
    other = build(binary.with_name("spin.debug"), "-g", "-DHOT=innocent")
    assert not any(row["resolved"] for row in functions(recording).values())
    assert f"{other}: refused: its build id is {build_id(other)}" in perfwalk("symbols", "--json", recording).stdout


def test_debug_link_without_a_build_id_is_checked_by_its_checksum(tmp_path):
    binary, recording, debug = stripped_copy(build(tmp_path / "whole", "-g", "-Wl,--build-id=none"), tmp_path)
    move(debug, binary.with_name("spin.debug"))
    assert "hot_loop" in names(recording, "--debug-dir", binary.parent)
    with binary.with_name("spin.debug").open("ab") as file:
        file.write(b"changed")
    assert "hot_loop" not in names(recording, "--debug-dir", binary.parent)


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-no-pie"])
def test_debug_file_alone_is_enough_for_names(tmp_path, flags):
    binary, recording, debug = stripped_copy(build(tmp_path / "whole", "-g", flags), tmp_path)
    binary.unlink()
    assert names(recording, "--debug-dir", debug) == {"hot_loop", "mix"}


def test_mini_debug_info(original, tmp_path):
    binary, recording, debug = stripped_copy(original, tmp_path)
    tool("objcopy", "--strip-debug", debug)
    tool("xz", debug)
    tool("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", binary)
    assert names(recording) == {"hot_loop"}


@pytest.mark.parametrize("prefix, flags", [
    ("", ""), ("", "-Wl,-z,now"), ("", "-fcf-protection -Wl,-z,ibtplt"), ("", "-fuse-ld=lld"),
    ("aarch64-linux-gnu-", ""), ("aarch64-linux-gnu-", "-mbranch-protection=standard -Wl,-z,force-bti -no-pie")])
def test_plt_stubs_are_named_as_objdump_names_them(tmp_path, prefix, flags):
    binary = build(tmp_path / "spin", *flags.split(), compiler=prefix + "gcc")
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", tool(prefix + "objdump", "-d", binary), re.M)
    assert "strlen@plt" in dict(stubs).values()
    addresses = [int(address, 16) + 4 for weight, (address, _) in enumerate(stubs, 1) for _ in range(weight)]
    rows = functions(sample(binary, addresses))
    assert {name: row["self"] for name, row in rows.items() if row["self"]} == {
        name: weight for weight, (_, name) in enumerate(stubs, 1)}


def test_32_bit_binary(tmp_path):
    (tmp_path / "string.h").write_text("unsigned strlen(const char *);")
    binary = build(tmp_path / "spin", "-g", "-m32", "-nostdlib", "-shared", "-fPIC", "-I.")
    stub, = re.findall(r"^(\w+) <strlen@plt>:", tool("objdump", "-d", binary), re.M)
    assert names(sample(binary, [*function(binary, "hot_loop"), int(stub, 16)])) == {"hot_loop", "mix", "strlen@plt"}


def test_named_pipe_in_place_of_a_binary_does_not_block(original, tmp_path):
    binary, recording, _ = stripped_copy(original, tmp_path)
    binary.unlink()
    os.mkfifo(binary)
    assert report("symbols", recording, timeout=20)["named"] == 0


KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000100 T do_read
ffffffff81000200 t do_write.cold
ffffffff81000300 T _etext
ffffffff81200000 D jiffies
ffffffffc0400000 t pcm_open\t[snd_pcm]
ffffffffc0400080 t pcm_close\t[snd_pcm]
ffffffffc0500000 t other_open\t[other]
"""


def kernel_recording(folder, base, module_base=0xffffffffc0400000):
    data = PerfData([Event(BASIC)])
    data.mmap("[kernel.kallsyms]_text", base, 0x1000000, base, pid=2**32 - 1, misc=KERNEL)
    data.mmap("/lib/modules/6.1/snd-pcm.ko.xz", module_base, 0x4000, pid=2**32 - 1, misc=KERNEL)
    for address in (base + 0x1ff, base + 0x200, base + 0x340, module_base + 0x90):
        data.sample(address, misc=KERNEL)
    (folder / "kallsyms").write_text(KALLSYMS)
    return data.save(folder / "kernel.data")


def resolved(*arguments):
    return {name for name, row in functions(*arguments).items() if row["resolved"]}


def test_kallsyms_follows_the_kernel_when_it_moves(tmp_path):
    recording = kernel_recording(tmp_path, 0xffffffff9a600000)
    assert resolved(recording, "--kallsyms", tmp_path / "kallsyms") == {"do_read", "do_write", "pcm_close"}


def test_kallsyms_of_another_boot_does_not_name_a_module(tmp_path):
    recording = kernel_recording(tmp_path, 0xffffffff9a600000, module_base=0xffffffffc0500000)
    assert resolved(recording, "--kallsyms", tmp_path / "kallsyms") == {"do_read", "do_write"}


def test_running_kernel_does_not_name_an_unknown_one(tmp_path):
    assert resolved(kernel_recording(tmp_path, 0xffffffff81000000)) == set()


def test_vmlinux_gives_inline_frames_wherever_the_kernel_lay(tmp_path):
    image = build(tmp_path / "vmlinux", "-g", "-no-pie", "-Wl,--defsym=_text=main")
    data, base = PerfData([Event(BASIC)]), 0xffffffff9a600000
    map_with_build_id(data, "[kernel.kallsyms]_text", image, base, 0x100000, base, pid=2**32 - 1, misc=KERNEL)
    moved_by = base - function(image, "main").start
    for address in function(image, "hot_loop"):
        data.sample(address + moved_by, misc=KERNEL)
    assert resolved(data.save(tmp_path / "kernel.data"), "--debug-dir", image) == {"hot_loop", "mix"}


def test_jit_map(tmp_path):
    data = PerfData([Event(BASIC)])
    data.mmap("//anon", 0x10000, 0x10000)
    for address in (0x10000, 0x1001f, 0x10020, 0x10100):
        data.sample(address)
    recording = data.save(tmp_path / "jit.data")
    lines = ["10000 20 JS:*first app.js:1", "not a line", "10100 8 old", "0x100f0 0x40 new"]
    (tmp_path / f"perf-{PID}.map").write_text("\n".join(lines))
    rows = functions(recording)
    assert {name: row["self"] for name, row in rows.items() if row["resolved"]} == {"JS:*first app.js:1": 2, "new": 1}
    causes = {row["cause"] for row in report("symbols", recording)["problems"]}
    assert {"jit-map-incomplete", "unverified-binary"} <= causes


def test_self_weights_are_those_of_perf_report(tmp_path):
    """With the kernel, the C library and the dynamic linker, where many addresses have several names."""
    binary = build(tmp_path / "spin")
    recording = record(tmp_path / "perf.data", ["sh", "-c", f"{binary}; ls -lR /usr/include/linux >/dev/null"], "-F", "10000")
    table = tool("perf", "report", "-i", recording, "--stdio", "-q", "--no-children", "-F", "period,sym")
    theirs = Counter()
    for period, name in re.findall(r"^ *(\d+) +\[.\] (\w+)(?:[.@][\w.@]*)? *$", table, re.M):
        theirs[name] += int(period)
    ours = Counter()
    for row in report("top", "--no-inline", recording)["functions"]:
        if row["resolved"] and row["self"]:
            ours[row["name"].removesuffix("@plt")] += row["self"]
    assert ours["hot_loop"] == theirs["hot_loop"] > 0
    # perf names some stubs wrongly or not at all.
    assert sum((ours - theirs).values()) <= ours.total() / 50


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symtab", "dynsym"])
def test_of_aliases_the_one_that_programs_call_is_shown(tmp_path, flags):
    (tmp_path / "aliases.c").write_text("""
        __attribute__((symver("cdrop@OLD"))) int drop(int x) { return x + 1; }
        int __put(int x) { return x + 2; }
        int put(int x) __attribute__((weak, alias("__put")));""")
    library = tmp_path / "aliases.so"
    (tmp_path / "versions").write_text("OLD { global: cdrop; }; NEW { global: drop; put; __put; local: *; } OLD;")
    tool("gcc", "-shared", "-fPIC", f"-Wl,--version-script={tmp_path}/versions", *flags, tmp_path / "aliases.c",
         "-o", library)
    exports = {line.split()[2]: int(line.split()[0], 16) for line in tool("nm", "-D", library).splitlines()
               if line[0] != " "}
    assert exports["cdrop@OLD"] == exports["drop@@NEW"]
    assert names(sample(library, [exports["drop@@NEW"], exports["put@@NEW"]])) == {"drop", "put"}


def test_stripped_go_is_named_from_its_runtime_table(tmp_path):
    binary = tmp_path / "churn"
    tool("go", "build", "-o", binary, SOURCES / "churn.go", env={**os.environ, **GO_ENVIRONMENT})
    wanted = {name: symbols(binary)[name] for name in ("main.main", "main.(*mill).grind", "runtime.main")}
    tool("strip", binary)
    edges = sample(binary, [address for each in wanted.values() for address in (each[0], each[-1])])
    assert names("--debug-dir", binary, edges) == set(wanted)
    recording = record(tmp_path / "perf.data", [binary], "--call-graph", "dwarf", event="cpu-clock:u")
    assert report("symbols", recording)["complete_stacks"] > 0.8
