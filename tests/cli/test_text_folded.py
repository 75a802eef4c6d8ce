"""Collapsed stacks: the spellings of frames, what is recognised, diffs, and export."""
import random
import tarfile

import pytest
from support.cli import FIXTURES, corpus, perfwalk, report, stacks

SEEDS = FIXTURES / "seeds"


def load(text, *options):
    return stacks("-", *options, stdin=text.encode())


def exported(*arguments, **options):
    return perfwalk("export", "--to", "folded", *arguments, **options).stdout


@pytest.mark.parametrize("spelling, module, cause", [
    ("?!?", "", "no-mapping"),
    ("?!0x7f95", "", "no-mapping"),
    ("clr!?", "clr", "pdb-missing"),
    ("ntdll!0x7ff800001000", "ntdll", "pdb-missing"),
    ('"Unknown"!0x1f00', "", "generated-code"),
    ("Unknown!0x1f00", "", "generated-code"),
    ("a.dll!<Symbols disabled>", "a.dll", "symbols-disabled"),
    ("a.dll!<symbols_Disabled>", "a.dll", "symbols-disabled"),
    ("a.dll!<PDB not found>", "a.dll", "pdb-missing"),
    ("a.dll!Unknown", "a.dll", "pdb-missing"),
    ("a.dll!<Missing ImageId event>", "a.dll", "unmerged-trace"),
    ("`0x7FF843E4D224", "", "unnamed-in-input"),
    ("a.dll`Unknown", "a.dll", "pdb-missing"),
    ("libc.so.1`0xfee1", "libc.so.1", "unnamed-in-input"),
    ("0x41a3df", "", "unnamed-in-input"),
    ("a.dll+0x30", "a.dll", "pdb-missing"),
    ("ntdll+0x1a2b0", "ntdll", "pdb-missing"),
    ("func@0x180019140", "", "unnamed-in-input"),
    ("[Outside any known module]", "", "no-mapping"),
    ("[unknown]_[k]", "", "unnamed-in-input"),
    ("[libz.so.1]", "libz.so.1", "unnamed-in-input"),
])
def test_gaps(spelling, module, cause):
    answer = report("symbols", "-", stdin=f"main;{spelling} 1\nmain 3\n".encode())
    assert answer["named"] == 0.75
    assert [(row["module"] or "", row["cause"]) for row in answer["problems"]] == [(module, cause)]


def test_names_and_modules():
    spellings = {
        "My App.exe!run+0x1c": ("run", "My App.exe"),
        "ntdll`RtlFreeHeap+0xA": ("RtlFreeHeap", "ntdll"),
        "a.dll!`anonymous namespace'::f": ("`anonymous namespace'::f", "a.dll"),
        "A::operator!=": ("A::operator!=", ""),
        "List`1.Add(T)": ("List`1.Add(T)", ""),
        "push!(x)": ("push!(x)", ""),
        "memcpy+0x1f": ("memcpy", ""),
        "<[[u8; 4]; N] as T>::f_[i]": ("<[[u8; 4]; N] as T>::f", ""),
        "_ZN3app3runEi": ("app::run(int)", ""),
        "[External Code]": ("[External Code]", ""),
        "case 12": ("case 12", ""),
    }
    text = "".join(f"main;{spelling} {index + 1}\n" for index, spelling in enumerate(spellings))
    rows = report("top", "-", stdin=text.encode())["functions"]
    assert all(row["resolved"] for row in rows)
    assert [(row["name"], row["module"] or "") for row in reversed(rows) if row["self"]] == list(spellings.values())


def test_broken_and_absent_stacks_are_not_missing_names():
    answer = report("symbols", "-", stdin=b"BROKEN;a!f 1\nn/a 1\na!main;a!f 6\n")
    assert answer["complete_stacks"] == 0.75
    assert {row["cause"] for row in answer["problems"]} == {"broken-stack", "no-call-graph"}


@pytest.mark.parametrize("root", ["app.exe (412);tid 7", "app.exe_(412)(7)", "app.exe_412_7", "app.exe-412/7",
                                  "Process64 app.exe (412) Args: -v;Thread (7) CPU=3ms"])
def test_process_and_thread_roots(root):
    text = f"{root};main 5\nother.exe (9);tid 8;main 2\n"
    assert load(text, "--tid", 7) == load(text, "--pid", 412) == {("app.exe", "main"): 5}


def test_repeats_are_summed_and_bad_lines_reported():
    text = b"# title\na;b 1.5\nnot a stack\n\na;b 2.\na;c -4\na 1e2\n"
    assert stacks("-", stdin=text) == {("a", "b"): 3.5, ("a",): 100}
    (note,) = report("info", "-", stdin=text)["notes"]
    assert "line 3" in note and "line 6" in note


def test_sample_counts_are_the_counts():
    assert report("info", "-", stdin=b"a;b 700\na;b 50\na 3\n")["events"][0]["samples"] == 753


def test_lines_that_start_alike():
    generator = random.Random(1)
    names = ["a", "ab", "a b", "[x; 4]", "[x y", "b"]
    paths = [("r", *generator.choices(names, k=generator.randrange(6))) for _ in range(500)]
    expected = {path: paths.count(path) for path in paths}
    for order in (paths, sorted(paths)):
        assert load("".join(";".join(path) + " 1\n" for path in order)) == expected


@pytest.mark.parametrize("encoding, newline", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_encodings(encoding, newline):
    text = f"main;größe€ 2,5{newline}main 1{newline}"
    assert stacks("-", stdin=text.encode(encoding)) == {("main", "größe€"): 2.5, ("main",): 1}


@pytest.mark.parametrize("text", [
    b"It was late; the build had failed.\nWe tried again in 2019\nand went home.\n",
    b"Chapter 1\nThe first day\nChapter 2\nThe second day\n",
    b"name,age\nann,31\nbo,4\n",
    b"1 2 3\n4 5 6\n",
    b"int main() {\n  for (;;) x = 1;\n  return 0\n}\n",
    b"the answer is 42\n",
    random.Random(2).randbytes(50000),
], ids=range(7))
def test_other_text_is_not_recognised(text):
    assert perfwalk("top", "-", stdin=text, status=1).stderr.count("\n") == 1


def test_two_counts_are_a_diff():
    rows = report("diff", SEEDS / "folded/diff.folded")["functions"]
    assert {row["name"]: (row["self_before"], row["self_after"]) for row in rows} == {
        "parse": (10, 30), "render": (20, 0), "cache": (0, 5), "main": (0, 0)}
    written = exported(SEEDS / "folded/diff.folded").splitlines()
    assert sorted(written) == sorted((SEEDS / "folded/diff.folded").read_text().splitlines())


def test_linux_profiles_export_bare_names():
    assert "my app;main;app::run(int);step;vfs_read 250000" in exported(SEEDS / "perf-script/chains.txt").splitlines()


def test_a_numbered_thread_is_exported_without_a_mark():
    assert "thread 1;Compile 70000" in exported(SEEDS / "trace-event/whole.json", "--by", "thread").splitlines()


def test_names_that_differ_in_one_byte_or_in_length_stay_apart():
    names = ["a" * length for length in range(1, 50)]
    names += [name[:at] + "b" + name[at + 1:] for name in names for at in range(len(name))]
    assert load("".join(f"{name};{name} 1\n" for name in names)) == {(name, name): 1 for name in names}


@pytest.mark.parametrize("to", ["folded", "svg"])
def test_awkward_names_come_back(to):
    names = ["a;b", "case 12", "# x", "a!b", "0x10", "BROKEN", "[x]", "f_[k]", "f+0x10", "app.exe (4)", "tid 5", "n/a"]
    text = "app" + "".join(f"{name} 1 [000] 1.0: 2 e:\n\t10 {name}+0x0 (/m)\n\n" for name in names).replace("\n#", "\n #")
    before = load(text)
    assert len(before) == len(names)
    again = perfwalk("export", "--to", to, "-", stdin=text.encode()).stdout
    assert load(again) == before
    assert report("symbols", "-", stdin=again.encode())["named"] == 1


def test_parallel_subtrees_stay_out_of_totals():
    text = "crate;link 5\ncrate;codegen_[p];opt 30\n"
    assert report("top", "-", stdin=text.encode())["total"] == 5
    assert sorted(exported("-", stdin=text.encode()).splitlines()) == sorted(text.splitlines())


@pytest.mark.parametrize("to", ["folded", "svg"])
@pytest.mark.parametrize("name", [
    "folded/linux.folded", "folded/windows.folded", "perf-script/chains.txt", "perf-script/flat.txt",
    "dtrace/blondie.stacks", "wpa-csv/grouped.csv", "wpa-tree/threads.txt", "xperf/dump.txt", "vtune/top-down.csv",
    "vs-csv/instrumented.csv"])
def test_round_trip(name, to):
    again = perfwalk("export", "--to", to, SEEDS / name).stdout.encode()
    assert stacks("-", stdin=again) == stacks(SEEDS / name)
    assert report("symbols", "-", stdin=again)["named"] == report("symbols", SEEDS / name)["named"]


@pytest.mark.parametrize("name", ["perf-data/quipper-callgraph-3.8.data", "time-passes/tiny/1.45-text-j4-build.log",
                                  "pprof/sample.cpu", "firefox-samply/samply-windows-rust.json.gz"])
def test_round_trip_of_other_kinds(name):
    expected, total = stacks(corpus(name)), report("top", corpus(name))["total"]
    for to in "folded", "svg":
        again = perfwalk("export", "--to", to, corpus(name)).stdout.encode()
        assert stacks("-", stdin=again) == pytest.approx(expected), to
        assert report("top", "-", stdin=again)["total"] == pytest.approx(total), to


@pytest.mark.parametrize("name, total", [
    ("inferno/bad-lines.txt", 607), ("inferno/with-space.txt", 334.618), ("inferno/zero-fractionals.txt", 333),
    ("speedscope/simple-with-invalids.txt", 14), ("speedscope/simple-utf16-be.txt", 14), ("uiforetw-doc-excerpt.txt", 7)])
def test_corpus(name, total):
    assert report("top", corpus(f"folded/{name}"))["total"] == pytest.approx(total)


@pytest.mark.parametrize("mode, name", [("w:gz", "tar"), ("w:bz2", "bzip2")])
def test_an_archive_is_not_taken_for_the_text_in_it(tmp_path, mode, name):
    (tmp_path / "a.folded").write_text("main;a 1\nmain;b 2\nmain;c 3\n")
    with tarfile.open(tmp_path / "archive", mode) as archive:
        archive.add(tmp_path / "a.folded", "a.folded")
    assert f"packed with {name}; unpack it" in perfwalk("top", tmp_path / "archive", status=1).stderr
