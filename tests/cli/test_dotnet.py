""".NET code in Windows traces: methods from the runtime's events, and NGEN images from their PDBs."""
import bisect
import re
import zipfile

from support.cli import corpus, functions, report, stacks, tool
from support.etl import Trace

PID, TID, CODE, NTDLL = 4120, 8, 0x7F9_5EB1_0000, 0x7FF8_0000_0000


def test_methods_are_named_for_as_long_as_they_lay_there(tmp_path):
    trace = Trace()
    trace.process(PID, "shop.exe")
    trace.thread(PID, TID)
    trace.image(PID, NTDLL, 0x1000, r"C:\Windows\System32\ntdll.dll")
    trace.assembly(PID, r"C:\shop\Shop.dll")
    trace.method(50, PID, CODE, 0x40, "Shop.Cart.Add")
    trace.method(250, PID, CODE, 0x40, "Shop.Cart.Add", event_id=144)
    trace.method(260, PID, CODE, 0x20, "Shop.Cart.Total")
    trace.method(50, PID + 4, CODE + 0x200, 0x40, "Other.Process.Run")
    trace.method(900, PID, CODE + 0x100, 0x40, "Shop.Program.Main", event_id=144, rundown=True)
    for time, address in ((100, CODE + 8), (200, CODE + 0x30), (300, CODE + 8), (400, CODE + 0x30), (500, CODE + 0x208)):
        trace.sampled_stack(time, PID, TID, [address, CODE + 0x140, NTDLL + 0x11])
    (tmp_path / "trace.etl").write_bytes(trace.to_bytes())
    rows = functions(tmp_path / "trace.etl")
    assert {name: (row["total"], row["module"]) for name, row in rows.items() if row["resolved"]} == {
        "Shop.Cart.Add": (2, "Shop.dll"), "Shop.Cart.Total": (1, "Shop.dll"), "Shop.Program.Main": (5, "Shop.dll")}
    assert sum(row["self"] for row in rows.values() if row.get("cause") == "jit-map-incomplete") == 2


def test_real_methods_are_those_of_perfviews_listing():
    listing = corpus("etl/expected/net.4.5.2.x64.baseline.txt").read_text(errors="replace")
    listed = re.findall(r"Method/LoadVerbose .*MethodNamespace=([\w.]+); MethodName=(\w+);", listing)
    rows = functions(corpus("etl/net.4.5.2.x64.etl.zip"))
    assert listed[0] == ("System.AppDomain", "SetupDomain") and rows["System.AppDomain.SetupDomain"]["module"] == "mscorlib.dll"
    assert any(row["module"] == "Test.x64.exe" and row["resolved"] and row["total"] > 1000 for row in rows.values())


def test_ngen_images_are_named_from_the_archives_own_pdbs(tmp_path):
    archive = corpus("etl/net.4.5.x86.etl.zip")
    with zipfile.ZipFile(archive) as members:
        for name in members.namelist():
            (tmp_path / name.split("\\")[-1].replace("mscorlib.ni.pdb", "hidden")).write_bytes(members.read(name))
    sizes = [int(size) for size in re.findall(r"size = (\d+)", tool("llvm-pdbutil-19", "dump", "-section-map", tmp_path / "hidden"))]
    text = 0x1000 + sum(-(-size // 0x1000) * 0x1000 for size in sizes[:2])
    # The table of publics keeps one address for a name, and stubs share names. The records themselves have all.
    publics = sorted((text + int(offset), name.removeprefix("[COLD] ")) for name, offset in re.findall(
        r"S_PUB32 \[size = \d+\] `(.*)`\n.*addr = 0003:(\d+)", tool("llvm-pdbutil-19", "dump", "-gsi-records", tmp_path / "hidden")))

    def in_mscorlib(path):
        return [row for row in report("top", path)["functions"] if row["module"] == "mscorlib.ni.dll"]

    starts = {publics[bisect.bisect(publics, (int(row["name"], 16) + 1,)) - 1][0]
              for row in in_mscorlib(tmp_path / "PerfViewData.etl") if int(row["name"], 16) >= publics[0][0]}
    named = {row["name"] for row in in_mscorlib(archive) if row["resolved"]}
    # Methods with the same code share an address, and any of their names is right.
    expected = [(start, name) for start, name in publics if start in starts]
    assert named <= {name for _, name in expected} and {start for start, name in expected if name in named} == starts
    assert len(starts) > 50
    # Only the right layout gives calls that the library really makes.
    calls = {(caller.split("(")[0], callee.split("(")[0]) for path in stacks(archive) for caller, callee in zip(path, path[1:])}
    assert ("System.Console.get_Out", "System.Console.InitializeStdOutError") in calls
