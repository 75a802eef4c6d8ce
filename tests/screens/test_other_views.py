"""The Functions, Flame, Timeline and Findings views, the pages, and diffs."""
import re

import pytest

from support.cli import perfwalk
from support.screen import click, explorer


def test_functions_with_callers_and_callees(shop):
    assert shop.press("k", "3").body[1:4] == ["40.0% 40.0% tokenize shop", "15.0% 15.0% escape shop",
                                              "14.0% 14.0% malloc libc.so.6"]
    assert "4.5% 4.5% walk shop" in shop.body
    assert shop.body[-2:] == ["50.0% serve 40.0% tokenize", "6.0% malloc"]
    assert shop.press("Right", "Right", "j").cursor == "6.0% malloc"
    assert shop.press("Enter").body[-3:] == ["6.0% parse", "5.0% render", "3.0% log"]
    assert "parse" in shop.press("Esc").cursor
    assert "▾ parse" in shop.press("Enter").cursor


def test_sorting(shop):
    shop.press("3")
    for heading, first in [("Total▾", "main"), ("Function▾", "0x15a40"), ("Module▾", "libc.so.6"), ("Self▾", "tokenize")]:
        assert heading in shop.press("s").body[0] and first in shop.cursor


def test_grouping(shop):
    assert shop.press("3", "b").body[1:3] == ["100.0% 64.0% shop 10", "26.0% 14.0% libc.so.6 2"]
    assert shop.press("j", "Enter").body[:3] == ["Total Self▾ Function in libc.so.6 Module",
                                                 "14.0% 14.0% malloc libc.so.6", "12.0% · write libc.so.6"]
    assert shop.press("Esc").cursor.endswith("libc.so.6 2")
    assert "Source file" in shop.press("b").body[0]
    assert "Crate or namespace" in shop.press("b").body[0]


def test_flame_boxes_are_as_wide_as_their_cost(shop):
    shop.press("4")
    assert [shop.find(name) for name in ("▏main", "▏serve", "▏log", "▏render", "▏?0x15")] == [
        (3, 0), (4, 0), (4, 64), (5, 40), (6, 52)]
    papers = [shop.cell(*shop.find(name)).paper for name in ("serve", "render", "?0x15")]
    assert papers[0] == papers[1] != papers[2]


def test_flame_moving_and_zooming(shop):
    assert shop.press("4").cursor == "▏tokenize"
    for key, name in [("Up", "parse"), ("Right", "render"), ("Down", "escape"), ("Left", "mal"), ("g", "all"),
                      ("H", "tokenize"), ("]", "escape"), ("k", "render")]:
        assert name in shop.press(key).cursor, key
    assert shop.status.startswith("Total 30.0%")
    assert shop.press("Enter").body[0] == "In main › serve › render Esc back"
    assert shop.find("▏?0x15a40") == (4, 40)
    assert shop.press("Esc").find("▏render") == (5, 40)
    assert shop.press(click(4, 66)).cursor == "▏log"
    assert "tock" in shop.press("/tock", "Enter").cursor


def test_flame_colours_by_kind(shop):
    shop.press("4", "b")
    papers = [shop.cell(*shop.find(name)).paper for name in ("serve", "write", "vfs_write")]
    assert papers[0] == papers[1] != papers[2]


def test_the_list_of_findings_leads_to_each_place(shop):
    assert shop.press("7").body[1:4] == ["line 40.0% tokenize", "line 15.0% escape", "line 15.0% log › write"]
    assert "escape ◀ hot" in shop.press("j", "Enter").cursor
    assert shop.press("Esc", "G").body[-2:] == ["Total Self Hot across many callers", "14.0% 14.0% malloc"]
    assert shop.press("Enter").body[0].startswith("Callers of malloc")


def test_flame_sums_the_calls_that_are_too_narrow(write):
    text = "main 100\nmain;wide 100\n" + "".join(f"main;f{n} 1\n" for n in range(200))
    with explorer(write("narrow.folded", text)) as screen:
        assert screen.settle().press("4").lines[4] == "▏wide".ljust(20) + "·· smaller calls ".ljust(40, "·")


def test_flame_stays_whole_for_a_narrow_box_that_is_carried_in(shop):
    assert shop.press("G", "kk", "4").body[0] == "all" and shop.lines[-3].startswith("walk")


def test_own_cost_on_the_way_to_another_is_a_finding_too(write):
    text = "main;loop 30\nmain;other 25\n" + "".join(f"main;loop;step;f{n} 15\n" for n in range(3))
    with explorer("--libraries=show", write("loop.folded", text)) as screen:
        assert screen.settle().press("7").body[1:3] == ["line 30.0% loop", "line 25.0% other"]
        assert screen.press("Enter").cursor.endswith("loop ◀ hot")


def script(*samples):
    """The text of `perf script` for (process, id, function, count)."""
    return "".join(f"{name} {pid}/{pid} 10.{step:06}: 1000 cpu-clock:\n\t10 {function}+0x1 (/bin/app)\n\n"
                   for name, pid, function, count in samples for step in range(count))


def test_the_idle_task_is_explained_and_can_be_dropped(write):
    path = write("machine.txt", script(("swapper", 0, "halt", 90), ("app", 7, "work", 10)))
    assert "90.0%  The idle task runs when" in perfwalk("hot", path).stdout
    with explorer(path) as screen:
        assert "▸ swapper" in screen.settle().cursor and "idle task" in screen.lines[-3] and "10.0% 10.0% ↳ work" in screen.body
        assert "work ◀ hot" in screen.press("D").cursor and screen.body[0].startswith("10.0%: drop swapper")


def test_timeline_selects_threads_and_time(threads_file):
    with explorer(threads_file) as screen:
        writer, reader = screen.settle().press("6").lines[4:6]
        assert writer.split()[:3] == ["writer", "102", "66.7%"] and len(writer) == 80
        assert reader.split()[:3] == ["reader", "101", "33.3%"] and len(reader) == 57
        assert "33.3%: thread reader" in screen.press("j", "Space").body[0]
        assert "encode" not in screen.press("3").text and "decode" in screen.text
        screen.press("6", "C", "l" * 24, "[", "l" * 10, "]")
        assert re.search(r"time 5\d\d ms to 7\d\d ms", screen.body[0])
        assert "flush" in screen.press("Enter", "E").text and "encode" not in screen.text
        assert "0.00 s" not in screen.press("Esc", "+", "+").text
        assert "0.00 s" in screen.press("-", "-").text


def test_timeline_without_times(shop):
    assert shop.press("6").body == ["This profile has no times."] and "perf.data" in shop.lines[-2]


def test_top_level_and_thread_zoom(threads_file):
    with explorer("--libraries=show", threads_file) as screen:
        assert "66.7%: thread writer" in screen.settle().press("g", "t").body[0] and "reader" not in screen.text
        assert "reader" in screen.press("t").text
        assert "102" in screen.press("T", "g").cursor
        assert screen.press("T", "g").cursor.endswith("main")


def test_information_and_events(threads_file):
    with explorer(threads_file) as screen:
        assert "2 events: press v" in screen.settle().text
        assert "page-faults: 10 samples" in screen.press("i").text
        screen.press("i", "v", "j", "Enter")
        assert "100 M page-faults (a count)" in screen.lines[0]
        assert "touch" in screen.press("E").text and "encode" not in screen.text


def test_load_notes_are_pointed_out(write):
    with explorer(write("damaged.folded", "main;a 1\n" * 9 + "no count here\n")) as screen:
        assert "1 note: press i" in screen.settle().text
        assert "line 10" in screen.press("i").text


@pytest.fixture
def diff(shop_file, write):
    after = shop_file.read_text().replace("escape 150", "escape 1145").replace("tokenize 400", "tokenize 405")
    with explorer("diff", shop_file, write("after.folded", after.replace("walk", "stroll"))) as screen:
        yield screen.settle()


def test_diff_follows_the_regression(diff):
    assert "1,000 -> 2,000 samples (+100.0%)" in diff.lines[0]
    assert diff.cursor.startswith("150 1,145 +995") and "escape ◀ hot" in diff.cursor
    assert {"500 505 ~+5 │ └ ▸ parse shop", "· 45 +45 ├ stroll [new] (3 deep) shop",
            "45 · -45 └ walk [vanished] (3 deep) shop"} <= set(diff.body)


def test_diff_in_every_view_and_by_shares(diff):
    assert diff.press("2").cursor.startswith("150 1,145 +995")
    assert diff.press("3").cursor == "150 1,145 +995 escape shop"
    assert diff.press("=").cursor.startswith("15.0% 57.") and "comparing shares" in diff.lines[0]
    assert "40.0% 20.2% -19.8% tokenize shop" in diff.body
    assert diff.press("4").cursor == "▏+escape" and "▏-tokenize" in diff.text


def test_a_narrow_new_box_keeps_its_name(write):
    before = write("before.folded", "main;steady 900\n")
    after = write("after.folded", "main;steady 900\nmain;fresh 190\n")
    with explorer("diff", before, after) as screen:
        assert "▏+fresh" in screen.settle().press("4", "g").text


def test_diff_explains_both_sides(diff):
    assert {"This call before: total 15.0% (150), self 15.0% (150)",
            "after: total 57.2% (1,145), self 57.2% (1,145)"} <= set(diff.press("=", "x").body)


def test_diff_with_only_gains_opens_on_them_and_says_that_names_differ(write):
    with explorer("diff", write("a", "main;work 100\nmain;0x1234 100\n"), write("b", "main;work 105\n")) as screen:
        assert screen.settle().cursor == "200 105 -95 ▾ main" and "0x1234" in screen.text
        assert screen.status == "1 of 1: main shrank from 200 to 105."
        assert screen.lines[0].endswith("named 50%->100%")


def test_diff_selects_a_thread_on_both_sides(write):
    before = write("before.txt", script(("app", 7, "work", 10), ("cron", 8, "wake", 5)))
    after = write("after.txt", script(("app", 17, "work", 90), ("cron", 18, "wake", 5)))
    with explorer("diff", before, after) as screen:
        assert screen.settle().press("6", "Space", "3").cursor.startswith("10.0 us 90.0 us +80.0 us work")
        assert "2 threads of app" in screen.body[0] and "wake" not in screen.text
