"""The Tree and Callers views."""
import random
import re

import pytest

from support.cli import FIXTURES, ROOT, corpus, report
from support.screen import click, explorer


def names(screen):
    return [re.sub(r"^.*[▾▸↳│├└%·] ", "", row).split()[0] for row in screen.body if row[0] in "0123456789<"]


def test_opens_on_the_first_finding(shop):
    assert shop.lines[0].split() == ["shop.folded", "1,000", "samples", "(a", "count)", "named", "90%"]
    assert shop.body == [
        "Total Self Function Module",
        "100.0% · ▾ main shop",
        "80.0% · ├ ▾ serve shop",
        "50.0% 4.0% │ ├ ▾ parse shop",
        "40.0% 40.0% │ │ ├ tokenize ◀ hot shop",
        "6.0% 6.0% │ │ └ malloc libc.so.6",
        "30.0% · │ └ ▸ render shop",
        "15.0% · ├ ▸ log shop",
        "4.5% · ├ ▸ walk shop",
        "0.3% 0.3% ├ tick shop",
        "0.2% 0.2% └ tock shop",
    ]
    assert "tokenize" in shop.cursor
    assert re.match(r"1 of \d+: The cost is this function's own: do less in it", shop.status)


def test_moving(shop):
    for key, name in [("Down", "malloc"), ("j", "render"), ("Up", "malloc"), ("k", "tokenize"), ("G", "tock"),
                      ("g", "main"), ("End", "tock"), ("Home", "main"), ("PgDn", "tock"), ("PgUp", "main"),
                      ("Ctrl-F", "tock"), ("Ctrl-B", "main"), ("l", "serve"), ("Right", "parse"), ("Left", "▸ parse"),
                      ("h", "serve"), ("\x1bOB", "parse")]:
        assert name in shop.press(key).cursor, key


def test_opening_and_closing(shop):
    assert names(shop.press("C")) == ["main"]
    assert names(shop.press("+")) == ["main", "serve", "log", "walk", "tick", "tock"]
    assert names(shop.press("j", "e"))[1:9] == ["serve", "parse", "tokenize", "malloc", "render", "escape", "?", "malloc"]
    assert names(shop.press("e", "Space"))[1:5] == ["serve", "parse", "render", "log"]
    assert "vfs_write" in names(shop.press("E"))


def test_stepping_through_findings(shop):
    assert "escape ◀ hot" in shop.press("]").cursor and shop.status.startswith("2 of")
    assert "write ◀ hot" in shop.press("]").cursor and "15.0%  log › write" in shop.lines[-3]
    assert "escape ◀ hot" in shop.press("[").cursor
    assert "vfs_write ◀ hot" in shop.press("C", "+", "jj", "H").cursor


def test_drilling_in_and_back(shop):
    shop.press("kk", "Enter", "j", "Enter")
    assert shop.body[0] == "In main › serve › parse Esc back"
    assert names(shop) == ["parse", "tokenize", "malloc"]
    assert names(shop.press("Esc"))[0] == "serve" and "parse" in shop.cursor
    assert names(shop.press("Backspace"))[0] == "main"


def test_chains_and_recursion_fold(write):
    text = "main;a;b;c;d;e;work 6\n" + "".join(f"main;other;{'f;' * depth}f 1\n" for depth in range(4))
    with explorer("--libraries=show", write("chain.folded", text)) as screen:
        assert screen.settle().body[1:4] == ["100.0% · ▾ main", "60.0% · ├ ▾ a", "60.0% 60.0% │ ↳ … 4 frames › work ◀ hot"]
        assert names(screen.press("z"))[1:7] == ["a", "b", "c", "d", "e", "work"]
        assert "4 frames › work" in screen.press("z").cursor
        assert screen.press("E").body[-1] == "40.0% 40.0% ↳ 4× f"
        assert screen.press("/^c$", "Enter").cursor.endswith("↳ c")


def test_a_stack_a_thousand_deep_stays_readable(write):
    frames = [f"level_{depth}" for depth in range(1000)]
    text = "".join(";".join(frames[:depth]) + ";side 1\n" for depth in range(1, 1000)) + ";".join(frames) + " 9000\n"
    with explorer(write("deep.folded", text)) as screen:
        assert "level_999" in screen.settle().cursor
        assert re.fullmatch(r"Under level_0 › … › (level_98\d( › )?)+", screen.body[1])
        assert "level_949" in screen.press("k" * 50).cursor
        assert all(re.search(r"level_\d{3}$", row) for row in screen.body[1:])
        assert "level_0" in screen.press("g").cursor


def test_the_way_to_rows_that_scrolled_off_names_the_programs_own_functions(write):
    library = [f"std::step_{depth}" for depth in range(30)]
    stacks = [["start", "std::rt", "app::main", "app::words", *library[:depth]] for depth in range(31)]
    text = "".join(f"{';'.join(stack)} {999 if len(stack) == 34 else 1}\n" for stack in stacks)
    with explorer("--libraries=show", write("library.folded", text)) as screen:
        assert screen.settle().press("H").body[1] == "Under start › … › app::main › app::words › …"


def test_long_and_wide_names(write):
    name = "app::parser::Table<" + "std::vec::Vec<u8>, " * 500 + "u8>::lookup"
    with explorer(write("names.folded", f"n!main;m!{name} 5\nn!main;m!{'漢' * 60} 4\n")) as screen:
        assert "lookup" in screen.settle().cursor
        assert all(line.endswith(" m") for line in screen.lines[4:6])
        assert "app::parser::Table<std::vec::Vec<u8>, std" in screen.press("w").cursor
        assert screen.text.count("Vec<u8>") > 25
        assert "u8>::lookup" in "".join(screen.press("x", "G").text.split())


def test_units(shop):
    assert shop.press("%").cursor.startswith("400 400")
    assert shop.press("%").cursor.startswith("40.0% 40.0%")


def test_mouse(shop):
    row, column = shop.find("render")
    assert "▸ render" in shop.press(click(row, column)).cursor
    assert "▾ render" in shop.press(click(row, column)).cursor
    assert "malloc" in shop.press(click(row, column, 65)).cursor
    assert "render" in shop.press(click(row, column, 64)).cursor
    assert "Called by" in shop.press(click(*shop.find("Functions"))).text
    assert shop.press("P").output.count(b"\x1b[?1000l") == 1
    assert shop.press("P").output.count(b"\x1b[?1000h") == 2


def test_callers(shop):
    shop.press("j", "2")
    assert shop.body[1:7] == ["40.0% ▸ tokenize shop", "15.0% ▸ escape shop", "14.0% ▾ malloc libc.so.6",
                              "6.0% ├ ▸ parse shop", "5.0% ├ ▸ render shop", "3.0% └ ▸ log shop"]
    assert "main ◀ hot" in shop.press("H").cursor
    assert names(shop)[2:6] == ["malloc", "parse", "serve", "main"]


def test_callers_opens_the_first_row_too(shop):
    assert shop.press("2").body[1:3] == ["40.0% ▾ tokenize shop", "40.0% ↳ parse shop"]


def test_marks_are_whole_or_left_out(write):
    with explorer(write("marks.folded", "app!main;app!0x15a40 9\n")) as screen:
        assert "Functions in app have no names" in screen.settle().text and "hot" not in screen.cursor
        assert "? 0x15a40 [pdb-missing] ◀ hot" in screen.press("]").cursor
        assert screen.resize(44, 24).cursor.endswith("? 0x15a40 ◀ hot") and "explains" in screen.status


def test_callers_of_one_function_count_its_total(shop):
    before = shop.press("k").text
    assert shop.press("c").body[:4] == ["Callers of parse Esc back", "Cost Function, and below it its callers Module",
                                        "50.0% ▾ parse shop", "50.0% ↳ serve shop"]
    assert shop.press("Esc").text == before


def test_the_selection_is_carried_from_view_to_view(shop):
    shop.press("]")
    for key, tab in ("Tab", "Callers"), ("Tab", "Functions"), ("Tab", "Flame"), ("Shift-Tab", "Functions"), ("1", "Tree"):
        assert "escape" in shop.press(key).cursor and shop.cell(1, shop.line(1).index(tab)).reverse, key
    # These have no row for it, and hand it on.
    for key, tab in ("5", "Symbols"), ("6", "Timeline"), ("7", "Findings"):
        assert shop.press(key).cell(1, shop.line(1).index(tab)).reverse, key
        assert "escape" in shop.press("3").cursor, key


@pytest.mark.parametrize("seed", range(3))
def test_walking_an_open_tree_meets_every_node_once(write, seed):
    choose = random.Random(seed)
    counts = {}
    for _ in range(25):
        stack = tuple(choose.choice("abc") + str(depth) for depth in range(choose.randint(1, 4)))
        counts[stack] = counts.get(stack, 0) + choose.randint(1, 30)
    paths = {stack[:depth + 1] for stack in counts for depth in range(len(stack))}
    expected = [(sum(n for stack, n in counts.items() if stack[:len(path)] == path), counts.get(path, 0), path[-1])
                for path in paths]

    def walk(screen, key):
        rows = [screen.cursor] + [screen.press(key).cursor for _ in range(len(paths) - 1)]
        cells = (re.match(r"(\d+) (\d+|·) .*([abc]\d)", row).groups() for row in rows)
        return [(int(total), int(own.replace("·", "0")), name) for total, own, name in cells]

    with explorer(write("random.folded", "".join(f"{';'.join(s)} {n}\n" for s, n in counts.items()))) as screen:
        down = walk(screen.settle().press("%", "E", "g"), "j")
        assert sorted(down) == sorted(expected)
        assert walk(screen.press("G"), "k") == down[::-1]


def test_calls_column(write):
    events = '{"ph":"X","pid":1,"tid":1,"name":"main","ts":0,"dur":900}' + "".join(
        f',{{"ph":"X","pid":1,"tid":1,"name":"step","ts":{10 + 100 * i},"dur":80}}' for i in range(7))
    with explorer(write("trace.json", f"[{events}]")) as screen:
        assert "Calls" in screen.settle().body[0]
        assert re.match(r"62\.2% 62\.2% 7 .*step", screen.cursor)


def test_compiler_passes_show_memory_and_remarks(write):
    log = ("time:   0.100; rss:   40MB ->   50MB (  +10MB)\tparse_crate\n"
           "time:   0.800; rss:   50MB ->  300MB ( +250MB)\ttype_check_crate\n"
           "time:   1.000; rss:   30MB ->  100MB (  +70MB)\ttotal\n")
    with explorer(write("build.log", log)) as screen:
        assert "Memory" in screen.settle().body[0]
        assert re.search(r"3\d\d MB .*type_check_crate", screen.cursor)
        assert screen.status.startswith("1 of 3: Infers and checks types") and "800 ms  type_check_crate" in screen.lines[-3]


def test_a_real_profile_opens_on_the_reports_first_finding():
    path = max(corpus("folded/inferno").iterdir(), key=lambda file: file.stat().st_size)
    end = report("hot", path)["findings"][0]["function"]
    with explorer(path, size=(300, 24)) as screen:
        assert end[:200] in screen.settle().press("w").cursor


def test_the_readme_shows_a_real_screen(tmp_path):
    shown = (ROOT / "README.md").read_text().split("```")[1].strip("\n").split("\n")
    with explorer(FIXTURES / "examples/demo.pb.gz", "--sysroot", tmp_path, size=(80, len(shown))) as screen:
        assert screen.wait_for("1 of ").settle().lines == shown
