"""Tables from WPA, VTune and Visual Studio, also as Windows and spreadsheets save them."""
import csv
import io
import json
import re
from collections import Counter

import pytest
from support.cli import FIXTURES, corpus, functions, perfwalk, report, stacks

SEEDS = FIXTURES / "seeds"
LEFT_OUT = "[rows left out]"
TABLES = {
    "wpa-csv/grouped.csv": {
        ("app.exe", "main", "sum<u32,4>"): 1200, ("app.exe", "main", "größe::operator/", "<Symbols disabled>"): 650,
        ("app.exe", "[no callers recorded]"): 50, ("other.exe", LEFT_OUT): 7},
    "vtune/top-down.csv": {
        ("main",): 0.25e9, ("main", "sum<u32, 4>"): 1200.5e9, ("main", "sum<u32, 4>", "func@0x180019140"): 0.125e9,
        ("main", "größe"): 2e9, ("[Outside any known module]",): 0.5e9},
    "vs-csv/instrumented.csv": {
        ("App.exe", "App.Main()"): 10.25, ("App.exe", "App.Main()", "App.Größe(int32,int32)"): 80.5,
        ("App.exe", "App.Main()", "0x0A00005F"): 9.25},
    "vs-csv/sampled.csv": {
        ("main",): 100, ("main", "[External Code]"): 200, ("main", "work"): 1150, ("main", LEFT_OUT): 50},
}


def resave(name, delimiter=",", marks=",.", encoding="utf-8", newline="\n", quoting=csv.QUOTE_MINIMAL, edit=list):
    """The table as a spreadsheet with these settings would write it. `marks` is for thousands, then decimals."""
    def localise(cell):
        if not re.fullmatch(r"[\d,.]+", cell):
            return cell
        whole, point, fraction = cell.replace(",", "").partition(".")
        return f"{int(whole):,}".replace(",", marks[0]) + (marks[1] + fraction if point else "")

    text = re.sub(r'(?m)^( +)"', r'"\1', (SEEDS / name).read_text())
    rows = [[localise(cell) for cell in row] for row in csv.reader(io.StringIO(text))]
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=newline, quoting=quoting).writerows(edit(rows))
    return out.getvalue().encode(encoding)


SAVED = {
    "german": dict(delimiter=";", marks=".,", encoding="cp1252", newline="\r\n"),
    "french": dict(delimiter=";", marks="\u202f,", encoding="utf-8-sig"),
    "unicode-text": dict(delimiter="\t", marks="'.", encoding="utf-16", newline="\r\n"),
    "quoted": dict(marks=".,", quoting=csv.QUOTE_ALL),
    "reordered": dict(edit=lambda rows: [row[::-1] for row in [[cell.upper() for cell in rows[0]], *rows[1:]]]),
    "titled": dict(edit=lambda rows: [["Profile of 3 May; draft", ""], [], rows[0], ["", ""], *rows[1:], [], rows[0]]),
}


@pytest.mark.parametrize("name", TABLES)
def test_clean_tables(name):
    assert report("info", SEEDS / name)["format"] == name.split("/")[0]
    assert stacks(SEEDS / name) == TABLES[name]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", TABLES)
def test_saved_tables(name, saved):
    assert stacks("-", stdin=resave(name, **SAVED[saved])) == TABLES[name]


def test_an_ambiguous_number_is_named():
    message = perfwalk("top", "-", stdin=b'Function Stack,CPU Time:Self\nmain,"1,250"\n', status=1).stderr
    assert "line 2" in message and "1,250" in message
    assert "1.250" in perfwalk("top", "-", stdin=b"Function Stack,CPU Time:Self\nmain,1.250\n").stderr


def test_a_bad_row_is_reported_and_keeps_its_children():
    text = b"Function Stack,CPU Time:Self,Module\nmain,oops,a\n work,2.5,a\n split,1,5,a\n"
    assert stacks("-", stdin=text) == {("main", "work"): 2.5e9}
    assert re.search("line 2 .*line 4 ", report("info", "-", stdin=text)["notes"][0])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_quoted_cells_span_lines(newline):
    text = ('Function Stack,"Remark\n(mine)","CPU Time:Self\n(ms)"\nmain,"slow:\n\n ""why"",7",1\n'
            '" sum<u32,\n4>","a\nb",2\n last,,4\n').replace("\n", newline).encode()
    assert stacks("-", stdin=text) == {("main",): 1e6, ("main", "sum<u32, 4>"): 2e6, ("main", "last"): 4e6}
    assert report("info", "-", stdin=text)["notes"] == []


@pytest.mark.parametrize("last_row", ["last,4", '"last",4'])
def test_a_quote_that_is_not_closed_takes_no_other_row(last_row):
    text = f'Function Stack,CPU Time:Self\nmain,1\n"cut,2\n{last_row}\n'.encode()
    assert stacks("-", stdin=text) == {("main",): 1e9, ("last",): 4e9}
    assert "line 3 (the quote in column 1 is not closed)" in report("info", "-", stdin=text)["notes"][0]


@pytest.mark.parametrize("header", ["Process,Stack,Count", "Process, Stack, Count", " Process , Stack,Count "])
def test_padding_may_differ_from_row_to_row(header):
    rows = ["app.exe (4),main/a,1", "app.exe (4), main/b, 2", ' app.exe (4) , "main/c" , 4 ', "app.exe (4), main/d,8",
            "app.exe (4),main/e, 16"]
    assert stacks("-", stdin="\n".join([header, *rows]).encode()) == {
        ("app.exe", "main", name): 2 ** index for index, name in enumerate("abcde")}


def test_a_cell_may_repeat_the_unit_of_its_heading_and_no_other():
    text = b"Function Stack,CPU Time:Self (ms)\na,1.5 ms\nb,2ms\nc,3 s\n"
    assert stacks("-", stdin=text) == {("a",): 1.5e6, ("b",): 2e6}
    assert "line 4" in report("info", "-", stdin=text)["notes"][0]


def test_vtune_names_that_a_spreadsheet_split():
    out = io.StringIO()
    csv.writer(out, delimiter=";").writerows(csv.reader((SEEDS / "vtune/top-down.csv").read_text().splitlines()))
    assert stacks("-", stdin=out.getvalue().encode()) == TABLES["vtune/top-down.csv"]
    assert "first in line 4" in report("info", "-", stdin=out.getvalue().encode())["notes"][0]


def test_no_break_spaces_from_a_web_page():
    copied = SEEDS / "wpa-tree/copied.txt"
    assert stacks("-", stdin=copied.read_text().replace(" ", "\xa0").encode()) == stacks(copied)


def test_wpa_weights_and_times():
    assert report("top", SEEDS / "wpa-csv/grouped.csv", "--event", "cpu-time")["total"] == 1907.75e6
    samples = SEEDS / "wpa-csv/samples.csv"
    assert stacks(samples, "--tid", 7) == {("app.exe", "main", "<lambda at src/a.cpp>"): 2}
    assert stacks(samples, "--time", "0.5-1") == {("app.exe", "main", "?"): 1}


def test_wpa_tree():
    main = ("app.exe", "RtlUserThreadStart", "app::main")
    copied = SEEDS / "wpa-tree/copied.txt"
    assert stacks(copied) == {(*main, "app::sum<u32, 4>"): 1600, main: 280, ("app.exe", "?"): 20}
    assert report("top", copied, "--event", "cpu-time")["total"] == 1900.125e6
    assert stacks(SEEDS / "wpa-tree/threads.txt") == {
        ("app.exe", "main", "work"): 12, ("app.exe", "main", LEFT_OUT): 8, ("app.exe", "[no callers recorded]"): 10}


def test_a_wpa_excerpt_invents_no_callers():
    lines = (SEEDS / "wpa-tree/copied.txt").read_bytes().splitlines(keepends=True)
    assert stacks("-", stdin=b"".join([lines[0], *lines[3:6]])) == {
        (LEFT_OUT, "app::main", "app::sum<u32, 4>"): 1600, (LEFT_OUT, "app::main"): 280}


def test_a_wpa_table_without_stacks_says_so():
    assert "Stack column" in perfwalk("top", corpus("wpa-csv/Disk_Usage_Utilization_by_Disk_DE.csv"), status=1).stderr


def test_visual_studio_corpus():
    path = corpus("vs-csv/CallTreeSummary.csv")
    calls, times = Counter(), Counter()
    for row in list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))[1:]:
        calls[row["Function Name"]] += int(row["Number of Calls"].replace(",", ""))
        times[row["Function Name"]] += float(row["Elapsed Exclusive Time %"])
    our_calls, our_times = Counter(), Counter()
    for node in report("tree", path)["nodes"]:
        our_calls[node["name"]] += node.get("calls") or 0
        our_times[node["name"]] += node["self"]
    assert +our_calls == calls
    assert {name: our_times[name] for name in times} == pytest.approx(times)


@pytest.mark.parametrize("name, line", [("invalid-depth", 3), ("invalid-function-name", 3),
                                        ("invalid-number-of-calls", 3), ("missing-function-name", 2)])
def test_visual_studio_bad_rows(name, line):
    assert f"line {line}" in perfwalk("top", corpus(f"vs-csv/malformed/{name}.csv"), status=None).stderr


def copied(*rows):
    """Rows as Visual Studio puts them on the clipboard: Markdown, with most punctuation escaped."""
    def line(*cells):
        return "|" + "|".join(re.sub(r"([|_<>()\[\]@])", r"\\\1", cell) for cell in cells) + "|\r\n"
    body = (line(name, f"{total} (9,99 %)", f"{own} (0,50%)", module) for name, total, own, module in rows)
    header = line("Function Name", "Total CPU [unit, %]", "Self CPU [unit, %]", "Module")
    return {"stdin": (header + "|-|-|-|-|\r\n" + "".join(body)).encode()}


def test_visual_studios_copied_tree():
    rows = copied((" + app (PID: 412)", 100, 0, "Multiple modules"), ("| + app::run_all", 100, 40, "app"),
                  ("|| - sum<u32,4>::operator|", 30, 25, "app"),
                  ("|| - [External Call]ntdll.dll0x7ff8", 20, 20, "ntdll"),
                  ("|| - 0xfffff806", 10, 10, "[Unknown Code]"))
    main = ("app", "app::run_all")
    assert stacks("-", **rows) == {
        main: 40e6, (*main, "sum<u32,4>::operator|"): 25e6, (*main, "sum<u32,4>::operator|", LEFT_OUT): 5e6,
        (*main, "[External Call]ntdll.dll0x7ff8"): 20e6, (*main, "0xfffff806"): 10e6}
    assert [problem["cause"] for problem in report("symbols", "-", **rows)["problems"]] == ["no-mapping"]
    assert "bad line" not in " ".join(report("info", "-", **rows)["notes"])


def test_an_excerpt_of_visual_studios_tree_shows_that_callers_are_missing():
    rows = copied(("||||| + a", 5, 2, "app"), ("|||||| - b", 3, 3, "app"))
    assert stacks("-", **rows) == {(LEFT_OUT, "a"): 2e6, (LEFT_OUT, "a", "b"): 3e6}


def test_rows_that_were_left_out_explain_themselves():
    exported = json.loads(perfwalk("export", "--to", "speedscope", SEEDS / "vs-csv/copied.md").stdout)
    (frame,) = [frame for frame in exported["shared"]["frames"] if frame["name"] == LEFT_OUT]
    assert frame["perfwalk"]["remark"].startswith("Not a function")


def test_visual_studios_list_of_functions_is_not_counted_twice():
    rows = copied(("| - main", 100, 40, "app"), ("| - work", 60, 60, "app"))
    assert stacks("-", **rows) == {("main",): 40e6, ("work",): 60e6}
    assert "only their own cost" in perfwalk("top", "-", **rows).stderr


def test_vtune_corpus():
    expected = Counter()
    for line in corpus("vtune-csv/expected/vtune-no-modules.txt").read_text().splitlines():
        stack, milliseconds = line.rsplit(" ", 1)
        expected[tuple(stack.split(";")[1:])] += int(milliseconds)
    ours = {path: weight / 1e6 for path, weight in stacks(corpus("vtune-csv/vtune.csv")).items()}
    assert ours == pytest.approx(expected, abs=1)
    assert not functions(corpus("vtune-csv/vtune.csv"))["func@0x180019140"]["resolved"]
