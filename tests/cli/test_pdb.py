"""Names from PDBs and Windows binaries, held against LLVM's."""
import json
import re
import shutil
import struct
import zipfile

import pytest
from support import msf, pprof
from support.cli import functions, perfwalk, report, stacks, tool
from support.etl import Trace
from support.windows_builds import BASE, build_c, build_rust, write_trace

INLINED = ("local_work", "middle", "leaf")
TEXT_SECTION = 0x1000


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build_c(tmp_path_factory.mktemp("app"))


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    return build_c(tmp_path_factory.mktemp("rebuilt"), seed=2)


@pytest.fixture(scope="module")
def stack(app):
    """Innermost first, as a trace has them: return addresses follow an instruction of their function."""
    return [app.addresses_of(*INLINED)[0], app.addresses_of("exported_work")[1] + 1,
            app.addresses_of("hidden_work")[1] + 1]


def put(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, destination)


def names(*arguments, **options):
    """The one stack's frames in app.exe."""
    return [node["name"] for node in report("tree", *arguments, **options)["nodes"] if node["module"] == "app.exe"]


def causes(*arguments, **options):
    return [problem["cause"] for problem in report("symbols", *arguments, **options)["problems"]
            if problem["module"] == "app.exe"]


def samply_profile(app, addresses):
    """A sample at each address, which weighs as much as the address is large."""
    rows = list(range(len(addresses)))
    thread = {"samples": {"stack": rows, "time": rows, "weight": addresses}, "resourceTable": {"lib": [0]},
              "stackTable": {"frame": rows, "prefix": [None] * len(rows)}, "stringArray": list(map(hex, addresses)),
              "frameTable": {"func": rows, "address": addresses}, "funcTable": {"name": rows, "resource": [0] * len(rows)}}
    library = {"name": "app.exe", "path": r"C:\work\app.exe", "debugName": "app.pdb", "breakpadId": app.pdb_key,
               "codeId": f"{app.link_time:08X}{app.size:x}"}
    return json.dumps({"meta": {"preprocessedProfileVersion": 49}, "libs": [library], "threads": [thread]}).encode()


def test_trace_is_named_end_to_end(app, stack, tmp_path):
    arguments = ("--debug-dir", app.path.parent, write_trace(tmp_path, app, stack))
    nodes = [node for node in report("tree", *arguments)["nodes"] if node["module"] == "app.exe"]
    assert [(node["name"], node["inlined"], node["total"]) for node in nodes] == [
        ("hidden_work", False, 3), ("exported_work", False, 3), ("local_work", False, 3), ("middle", True, 3),
        ("leaf", True, 3)]
    assert report("hot", *arguments)["paths"][0]["frames"][-1]["name"] == "leaf"
    assert names("--no-inline", *arguments) == ["hidden_work", "exported_work", "local_work"]
    assert causes(*arguments) == []


@pytest.mark.parametrize("place, option", [
    ("app.pdb", None),
    ("flat/APP.PDB", "flat"),
    ("store/app.pdb/{key}/app.pdb", "store"),
    ("store/ap/App.pdb/{key}/app.pdb", "store"),
    ("files/renamed.pdb", "files/renamed.pdb"),
])
def test_pdb_is_found(app, rebuilt, stack, tmp_path, place, option):
    put(app.pdb, tmp_path / place.format(key=app.pdb_key.lower()))
    put(rebuilt.pdb, tmp_path / "stale/app.pdb")
    options = ["--debug-dir", tmp_path / "stale", *(["--debug-dir", tmp_path / option] if option else [])]
    assert names(*options, write_trace(tmp_path, app, stack))[2:] == list(INLINED)


def test_pdb_is_found_under_a_mounted_drive(app, stack, tmp_path):
    put(app.pdb, tmp_path / "c/work/app.pdb")
    assert names("--sysroot", tmp_path / "c", write_trace(tmp_path, app, stack))[2:] == list(INLINED)


def test_other_builds_are_refused(app, rebuilt, stack, tmp_path):
    for folder, age in ((rebuilt.path.parent, None), (app.path.parent, app.age + 1)):
        arguments = ("--debug-dir", folder, write_trace(tmp_path, app, stack, age))
        assert causes(*arguments) == ["pdb-mismatch"]
        assert not any(row["resolved"] for row in functions(*arguments).values())


def test_damaged_pdb_is_told_from_a_missing_one(app, stack, tmp_path):
    trace = write_trace(tmp_path, app, stack)
    assert causes(trace) == ["pdb-missing"]
    (tmp_path / "app.pdb").write_bytes(app.pdb.read_bytes()[:9000])
    assert causes(trace) == ["unreadable"]


def test_rearranged_code_is_traced_back(app, stack, tmp_path):
    """As in Windows's own PDBs: the code has moved since linking, and the age of the file has been raised."""
    streams, distance = msf.read_streams(app.pdb.read_bytes()), 0x800
    extras = list(struct.unpack("<11H", streams[3][-22:]))
    extras[3], extras[10] = len(streams), extras[5]
    streams[3] = streams[3][:-22] + struct.pack("<11H", *extras)
    streams[1] = streams[1][:8] + struct.pack("<I", app.age + 2) + streams[1][12:]
    streams.append(struct.pack("<4I", TEXT_SECTION, 0, TEXT_SECTION + distance, TEXT_SECTION))
    (tmp_path / "app.pdb").write_bytes(msf.write_streams(streams))
    assert names(write_trace(tmp_path, app, [stack[0] + distance])) == list(INLINED)
    assert causes(write_trace(tmp_path, app, stack[:1])) == ["symbol-gap"]


@pytest.mark.parametrize("identity, expected", [("time stamp", []), (None, ["unverified-binary"])])
def test_binary_vouches_for_its_pdb(app, stack, tmp_path, identity, expected):
    arguments = ("--debug-dir", app.path.parent, write_trace(tmp_path, app, stack, identity=identity))
    assert (names(*arguments)[2:], causes(*arguments)) == (list(INLINED), expected)


def test_text_is_named_by_file_name_alone(app, rebuilt, stack, tmp_path):
    text = f"app.exe+{stack[0]:#x} 5\n".encode()
    put(app.pdb, tmp_path / "app.pdb")
    assert stacks("--debug-dir", tmp_path, "-", stdin=text) == {INLINED: 5}
    assert causes("--debug-dir", tmp_path, "-", stdin=text) == ["unverified-binary"]
    put(rebuilt.path, tmp_path / "app.exe")
    assert causes("--debug-dir", tmp_path, "-", stdin=text) == ["pdb-mismatch"]


def test_binary_alone_gives_exports_and_ranges(app, stack, tmp_path):
    put(app.path, tmp_path / f"app.exe/{app.link_time:08X}{app.size:x}/app.exe")
    profile = samply_profile(app, app.addresses_of("exported_work") + app.addresses_of("hidden_work"))
    rows = functions("--debug-dir", tmp_path, "-", stdin=profile)
    assert {name: (row["resolved"], row["self"]) for name, row in rows.items()} == {
        "exported_work": (True, sum(app.addresses_of("exported_work"))),
        f"fn@{app.addresses_of('hidden_work')[0]:#x}": (False, sum(app.addresses_of("hidden_work")))}


@pytest.mark.parametrize("machine", ["x86_64", "i686"])
def test_public_symbols_do_not_name_their_neighbours(tmp_path, machine):
    flags = ("-xc++", "-ffunction-sections")
    full = build_c(tmp_path / "full", *flags, machine=machine)
    bare = build_c(tmp_path / "bare", *flags, "-g0", machine=machine)
    public = ["shapes::Grid::cells", "exported_work", "start"]
    addresses = [full.addresses_of(name)[-1] for name in [*public, "hidden_work"]]
    arguments = ("--debug-dir", bare.pdb, "-")
    rows = functions(*arguments, stdin=samply_profile(bare, addresses))
    assert {name: row["self"] for name, row in rows.items() if row["resolved"]} == dict(zip(public, addresses))
    assert causes(*arguments, stdin=samply_profile(bare, addresses)) == ["symbol-gap", "no-debug-info"]


def our_chains(app, addresses, folder):
    """Function, file and line at each address, outermost first. pprof is the export that has lines."""
    perfwalk("export", "--to", "pprof", "-o", folder / "out.pb.gz", "--debug-dir", app.path.parent, "-",
             stdin=samply_profile(app, addresses))
    fields = pprof.read(folder / "out.pb.gz")
    strings = [value.decode() for number, value in fields if number == 6]
    named = {row[1]: (strings[row.get(2, 0)], strings[row.get(4, 0)])
             for row in (dict(pprof.parse(value)) for number, value in fields if number == 5)}
    chains = {}
    for location in (pprof.parse(value) for number, value in fields if number == 4):
        lines = [dict(pprof.parse(value)) for number, value in location if number == 4]
        chains[dict(location).get(3)] = [(*named[line[1]], line.get(2, 0)) for line in reversed(lines)]
    return chains


@pytest.mark.parametrize("machine, language", [("x86_64", "c"), ("x86_64", "c++"), ("i686", "c"), ("aarch64", "c")])
def test_c_matches_llvm_at_every_instruction(tmp_path, machine, language):
    app = build_c(tmp_path, f"-x{language}", machine=machine)
    expected = {address: chain for address, chain in app.chains(app.instructions()).items() if chain}
    assert len(expected) > 30 and max(map(len, expected.values())) >= 3
    assert our_chains(app, list(expected), tmp_path) == expected


def line_blocks(app):
    """For each function's range, the blocks of the PDB's line tables, as rows of (address, file, line)."""
    listing, blocks, file = tool("llvm-pdbutil-19", "dump", "-l", app.pdb), {}, ""
    for line in listing.splitlines():
        if match := re.match(r"(\S.*) \((MD5|SHA)", line):
            file = match[1]
        elif match := re.match(r" +0001:(\w+)-(\w+), line", line):
            block = []
            code = range(TEXT_SECTION + int(match[1], 16), TEXT_SECTION + int(match[2], 16))
            blocks.setdefault(code, []).append(block)
        elif blocks and line.startswith(" "):
            block += [(TEXT_SECTION + int(offset, 16), file, int(number))
                      for number, offset in re.findall(r"(\d+) ([0-9A-F]{8}) ", line)]
    return blocks


def test_rust_matches_llvm_at_every_instruction(tmp_path):
    app = build_rust(tmp_path)
    expected = {address: chain for address, chain in app.chains(app.instructions()).items() if chain}
    assert len(expected) > 10_000 and max(map(len, expected.values())) > 10
    ours, blocks = our_chains(app, list(expected), tmp_path), line_blocks(app)
    disputed = []
    for address, chain in expected.items():
        assert [name for name, _, _ in ours[address]] == [name for name, _, _ in chain]
        # Where an inlined function's code starts at the line that declares it, llvm-symbolizer gives the next line.
        for (_, _, line), (_, _, their_line) in zip(ours[address][1:], chain[1:]):
            if line != their_line:
                disputed.append(line)
        if ours[address][0] == chain[0]:
            continue
        # llvm-symbolizer confuses the blocks of one function. The line must be a nearest row of some block.
        [own] = [own for code, own in blocks.items() if address in code]
        earlier = [[row for row in block if row[0] <= address] for block in own]
        assert len(own) > 1
        assert ours[address][0][1:] in {row[1:] for rows in earlier for row in rows if row[0] == rows[-1][0]}
    declared = re.findall(r"0x\w+ \| +(\d+) \|", tool("llvm-pdbutil-19", "dump", "-il", app.pdb))
    assert set(disputed) <= set(map(int, declared)) and len(disputed) < len(expected) / 1000


def test_the_fix_depends_on_whose_folder_a_binary_is_in(app, tmp_path):
    fixes = {r"C:\src\build\windows\own.exe": "Cargo.toml", r"\Device\HarddiskVolume2\Windows\a.dll": "--symbol-server",
             r"\SystemRoot\System32\b.sys": "--symbol-server", r"C:\Program Files\Windows Defender\c.dll": "--symbol-server",
             r"C:\Program Files (x86)\Vendor\d.dll": "publisher"}
    trace = Trace()
    trace.thread(4120, 8)
    for index, path in enumerate(fixes):
        trace.image(4120, BASE + index * 0x1000, 0x1000, path)
        trace.identity(4120, BASE + index * 0x1000, app.guid, app.age, f"{index}.pdb")
        trace.sample(100 + index, 8, BASE + index * 0x1000)
    (tmp_path / "trace.etl").write_bytes(trace.to_bytes())
    found = {row["module"]: row["fix"] for row in report("symbols", tmp_path / "trace.etl")["problems"]}
    for path, word in fixes.items():
        assert word in found[path.split("\\")[-1]], path


def test_a_pdb_in_the_opened_archive_in_a_cabinet_or_on_the_symbol_path(app, rebuilt, stack, tmp_path):
    trace = write_trace(tmp_path, app, stack)
    expected = names("--debug-dir", app.pdb, trace)
    assert expected[-3:] == list(INLINED)
    with zipfile.ZipFile(tmp_path / "trace.etl.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(trace, "trace.etl")
        for build in (rebuilt, app):
            archive.write(build.pdb, f"symbols\\APP.pdb\\{build.pdb_key}\\APP.pdb")
    assert names(tmp_path / "trace.etl.zip") == expected
    folder = tmp_path / "store/app.pdb" / app.pdb_key
    folder.mkdir(parents=True)
    tool("gcab", "-cnz", folder / "app.pd_", app.pdb)
    assert names("--debug-dir", tmp_path / "store", trace) == expected
    assert names(trace, env={"_NT_SYMBOL_PATH": rf"C:\symbols;srv*{tmp_path}/store*https://symbols.invalid"}) == expected
