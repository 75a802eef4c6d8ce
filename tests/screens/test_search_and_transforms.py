"""Searching, transforms, and taking things out of the explorer."""
import base64

import pytest

from support.cli import functions
from support.screen import explorer


def test_search_is_incremental_and_ranked_by_cost(shop):
    assert "escape" in shop.press("/", "e", "s").cursor
    assert shop.press("Ctrl-U", "mallox", "Backspace", "c", "Enter").cursor.startswith("6.0%")
    assert shop.status.startswith("Match 1 of 3 in 1 function, 14.0% in all.")
    assert [shop.press(key).cursor.split()[0] for key in "nnnN"] == ["5.0%", "3.0%", "6.0%", "3.0%"]
    assert shop.cell(*shop.find("malloc")).underline
    assert not shop.press("Esc").cell(*shop.find("malloc")).underline


@pytest.mark.parametrize("search, found, share", [
    ("serve|parse", "serve", "80.0%"), ("module:libc", "write", "26.0%"), ("is:unresolved", "0x15a40", "10.0%"),
    ("^w module:shop", "walk", "4.5%")])
def test_search_terms_count_each_sample_once(shop, search, found, share):
    assert found in shop.press("/" + search, "Enter").cursor
    assert f"{share} in all" in shop.status


@pytest.mark.parametrize("view", "1234")
def test_a_failed_search_leaves_the_view_as_it_was(shop, view):
    before = shop.press(view).body, shop.cursor
    assert "vfs" in shop.press("/vfs").cursor
    assert (shop.press("X", "Enter").body, shop.cursor) == before and shop.status == "No match for vfsX"
    assert (shop.press("/log", "Esc").body, shop.cursor) == before
    assert (shop.press("/log", "(", "Enter").body, shop.cursor) == before and "log(" in shop.text


def test_a_copied_name_finds_itself(write):
    with explorer(write("names.folded", "main;other 9\nmain;set(char*, int) 1\n")) as screen:
        assert "set(char*, int)" in screen.settle().press("/set(char*, int)", "Enter").cursor


def test_methods_of_primitives_are_a_librarys(write):
    with explorer("--libraries=hide", write("rust.folded", "app::run;<u64>::pow 2\napp::run;<[u8] as app::Sum>::sum 1\n")) as screen:
        assert "pow" not in screen.settle().press("E").text and "::sum" in screen.text


def test_hottest_path_through_a_match(shop):
    assert "vfs_write ◀ hot" in shop.press("3", "/log", "Enter", "p").cursor


def test_a_search_begun_during_a_transform_comes_to_rest(shop):
    assert "log" in shop.press("K/log").cursor
    assert "hide kernel" in shop.press("Enter").body[0] and "log" in shop.cursor


def test_keys_typed_ahead_reach_the_prompt(shop):
    shop.send("/escape\r").wait_for("Match 1 of 1")
    assert "escape" in shop.settle().cursor


@pytest.mark.parametrize("keys, active, present, absent", [
    (["j", "f"], "14.0%: focus on malloc", "14.0% 14.0% malloc", "main"),
    (["k", "m"], "100.0%: merge parse", "80.0% 4.0% ├ ▾ serve", "▾ parse"),
    (["k", "D"], "50.0%: drop parse", "30.0% · ├ ▾ serve", "tokenize"),
    (["M"], "100.0%: collapse shop", "100.0% 64.0% ▾ main", "serve"),
    (["r"], "100.0%: collapse recursion", "4.5% 4.5% ├ walk", "↳ walk"),
    (["K"], "100.0%: hide kernel", "12.0% 12.0% │ ├ write", "vfs_write"),
    (["j", "d"], "14.0%: ", "14.0% · ▾ main", "tokenize"),
    (["F", "render|log", "Enter"], "45.0%: ", "45.0% · ▾ main", "parse"),
    (["X", "^(serve|parse)$", "Enter"], "100.0%: ", "40.0% 40.0% ├ tokenize", "▾ serve"),
    (["L", "5", "Enter"], "100.0%: rows from 5%", "5.0% 0.5% └ ▸ 3 more under 5%", "tick"),
])
def test_transforms_are_shown_and_undone(shop, keys, active, present, absent):
    def figures():
        return [row.replace(" ◀ hot", "") for row in shop.body]
    shop.press("E")
    before = figures()
    shop.press(*keys, "E")
    assert shop.body[0].startswith(active)
    assert any(row.startswith(present) for row in figures()), shop.text
    assert not any(absent in row for row in shop.body[1:])
    shop.press("Z")
    assert figures() == before


def test_transforms_are_undone_one_by_one(shop):
    shop.press("K", "r", "D")
    assert all(words in shop.body[0] for words in ("hide kernel", "collapse recursion", "drop tokenize"))
    assert "recursion" not in shop.press("A", "2").body[0]
    assert shop.press("Esc").body[0].startswith("100.0%: hide kernel")
    assert shop.press("K").body[0].startswith("Total")


def test_active_ones_take_a_second_line_before_they_are_counted(shop):
    assert shop.press("K", "r", "X", "^tock$", "Enter", "L", "1", "Enter").body[:2] == [
        "100.0%: hide ^tock$, collapse recursion, hide kernel, Z undo A list", "rows from 1%"]
    assert shop.resize(80, 12).body[0].endswith("1 more Z undo A list")


def test_the_sum_of_small_rows_opens(shop):
    assert "3 more" in shop.press("L", "5", "Enter", "G").cursor
    assert "walk" in shop.press("Right").cursor and "tock" in shop.text
    assert shop.press("3", "G").cursor == "· 0.5% 2 more under 5%"


def test_bad_answers_change_nothing(shop):
    before = shop.body
    assert shop.press("L", "lots", "Enter").body == before and "not a percentage" in shop.status
    assert shop.press("F", "(", "Enter").body == before


def test_nothing_left(shop):
    shop.press("g", "D")
    for view in "12347":
        assert "No sample is left" in shop.press(view, "j", "H", view).text
    assert "main" in shop.press("1", "Z").text


def test_copying_by_osc_52(shop):
    for key, text in [("y", b"tokenize"), ("Y", b"main;serve;parse;tokenize")]:
        assert b"\x1b]52;c;" + base64.b64encode(text) + b"\a" in shop.press(key).output


def test_export_writes_the_selection_and_asks_before_replacing(shop, shop_file):
    def export(name):
        shop.press("o").press(menu_number("folded"), "Ctrl-U", name, "Enter")

    def menu_number(format_name):
        return shop.lines[shop.find(f"  {format_name} ")[0]].split()[0]

    out = shop_file.with_name("out.folded")
    shop.press("D")
    export(out.name)
    assert shop.status == "Wrote out.folded"
    assert functions(out)["main"]["total"] == 600
    shop.press("Z")
    export(out.name)
    shop.press("Enter")
    assert functions(out)["main"]["total"] == 600
    export(out.name)
    shop.press("2")
    assert functions(out)["main"]["total"] == 1000
    export("missing/out.folded")
    assert "No such file" in shop.text
