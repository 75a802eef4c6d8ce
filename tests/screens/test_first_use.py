"""What a newcomer meets: the header, the help, the tabs and hints, and keys that come at an awkward time."""
import subprocess

from support.screen import explorer


def test_the_header_gives_cpu_time_beside_elapsed_time(threads_file):
    with explorer(threads_file) as screen:
        assert "CPU 1.50 s in 990 ms  150 samples" in screen.settle().lines[0]


def test_help_starts_with_ten_keys_and_can_be_searched(shop):
    before = shop.text
    body = shop.press("?").body
    assert body[0] == "Start with these" and body[10] == "q Quit"
    assert shop.press("/", "clipboard", "Enter").body[:2] == ["Reading and sharing",
                                                             "Y Copy the call path to the clipboard"]
    assert shop.press("/", "K", "Enter").body[:2] == ["Filters and transforms", "K Hide kernel frames"]
    assert "Nothing in the help mentions zebra" in shop.press("/", "zebra", "Enter").text
    assert shop.press("Esc", "Esc").text == before


def test_tabs_and_hints_with_nothing_to_offer_stay_away(write):
    with explorer(write("plain.folded", "main;work 5\n")) as screen:
        tabs = screen.settle().lines[1]
        assert "Flame" in tabs and not {"Symbols", "Timeline", "Types"} & set(tabs.split())
        assert "annotate" not in screen.press("4", "Tab").lines[-1] and "go there" in screen.lines[-1]
        assert "Timeline" in screen.press("6").lines[1]


def test_keys_typed_while_loading_are_kept():
    with explorer("-", stdin=subprocess.PIPE) as screen:
        screen.wait_for("q quit").send("3", "/sqrt", "Enter")
        screen.wait(lambda: screen.unread_keys() == 0)
        screen.process.stdin.write(b"main;work 50\nmain;sqrt 5\n")
        screen.process.stdin.close()
        assert "sqrt" in screen.wait_for("Match 1 of 1").settle().cursor and "sort" in screen.lines[-1]


def test_quitting_during_an_export_asks_first(write, tmp_path):
    # Every frame of one deep stack has cost of its own, so the export is far larger than the profile.
    trace = "[" + ",".join(f'{{"ph":"X","name":"function{i}","ts":{i},"dur":{2 * (1500 - i)}}}' for i in range(1500)) + "]"
    with explorer(write("deep.json", trace), cwd=tmp_path) as screen:
        screen.settle().press("o", "4").send("Ctrl-U", "out.folded", "Enter", "q", "Enter")
        assert screen.finish() == 0
    assert (tmp_path / "out.folded").read_text().count("\n") == 1500


def test_a_diff_opens_on_a_gain_that_is_larger_than_any_regression(write):
    before, after = write("a", "main;x;sort 900\nmain;log 100\n"), write("b", "main;x;sort 100\nmain;log 300\n")
    with explorer("diff", before, after) as screen:
        assert "1,000 -> 400 samples (-60.0%)" in screen.settle().lines[0]
        assert screen.cursor.startswith("900 100 -800") and "sort" in screen.cursor


def test_filters_take_terms_and_say_when_they_match_nothing(shop):
    assert "hide zebra (matches nothing)" in shop.press("X", "zebra", "Enter").body[0]
    assert shop.press("Z", "F", "module:libz", "Enter").body[0].startswith("10.0%: only through module:libz")
    assert shop.press("%").body[0].startswith("10.0%, shown as 100%") and shop.press("g").cursor.startswith("100.0%")
