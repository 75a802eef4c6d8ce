"""The explorer as it opens: with libraries folded, on the user's costliest line."""
import pytest
from support.cli import FIXTURES, perfwalk, report, tool
from support.screen import explorer

# 1,000 samples. `compare` is called back through qsort, and `walk` recurses through `visit`.
CALLBACKS = """\
app!_start;libc.so.6!__libc_start_main;app!main;libc.so.6!qsort;libc.so.6!msort;app!compare;libc.so.6!strtod;libc.so.6!mpn_mul 300
app!_start;libc.so.6!__libc_start_main;app!main;libc.so.6!qsort;libc.so.6!msort;libc.so.6!msort;app!compare;libc.so.6!strtod 250
app!_start;libc.so.6!__libc_start_main;app!main;libc.so.6!qsort;libc.so.6!msort 100
app!_start;libc.so.6!__libc_start_main;app!main;app!walk 150
app!_start;libc.so.6!__libc_start_main;app!main;app!walk;app!walk;app!walk 200
"""
DEMO = FIXTURES / "examples/demo.pb.gz"


@pytest.fixture
def app(write):
    with explorer(write("app.folded", CALLBACKS)) as screen:
        yield screen.settle()


def test_callbacks_and_recursion_are_one_row_each_and_a_library_is_closed(app):
    assert app.body[1:] == ["100.0% · ▾ main app",
                            "55.0% · ├ ▾ … 2 frames › compare app",
                            "55.0% 25.0% │ ▸ strtod ◀ hot libc.so.6",
                            "35.0% 35.0% ├ walk (recursive, 3 deep) app",
                            "10.0% · └ ▸ qsort libc.so.6"]
    assert app.lines[-3].split() == ["55.0%", "compare", "›", "strtod"]
    assert "mpn_mul" not in app.press("E").text and "mpn_mul" in app.press("Right").text


@pytest.mark.parametrize("view", "234")
def test_every_view_follows_the_setting(app, view):
    assert "strtod" in app.press(view).text and "mpn_mul" not in "".join(app.body[:-3])
    assert "mpn_mul" in app.press("R", view).text
    assert "strtod" not in "".join(app.press("R", view).body)
    assert "strtod" in app.press("R", view).text


def test_whose_code_is_explained_and_can_be_corrected(app, write):
    assert "A library's" in app.press("x").text and "system" in app.text
    assert "mpn_mul" in app.press("Esc", "O", "2", "E").text
    assert "Your code" in app.press("x").text
    with explorer("--mine", "module:libc", write("app.folded", CALLBACKS)) as screen:
        assert "walk" in screen.settle().cursor and "mpn_mul" in screen.text


def test_small_rows_never_keep_a_costly_one_off_the_screen(write):
    small = "".join(f"main;first;detail_{n} 1\n" for n in range(100))
    with explorer(write("wide.folded", f"main;first;slowest 500\n{small}main;second;inner;also_slow 400\n")) as screen:
        assert "also_slow" in screen.settle().text and "10.0% 10.0% │ └ ▸ 100 smaller rows" in screen.body
        assert "detail_0" in screen.press("Down", "Right").text


def test_the_source_opens_on_the_line_that_calls_the_library():
    with explorer(DEMO) as screen:
        assert 'orders.cpp:22  std::regex code("SKU-[0-9]+");' in screen.wait_for("1 of ").settle().lines[-3]
        assert "22 std::regex code" in screen.press("a").cursor


def test_hot_leads_with_the_lines_and_fits_a_screen():
    lines = perfwalk("hot", DEMO).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines[1:])) <= 120 and "orders.cpp:22  std::regex code" in lines[3]
    found = report("hot", DEMO)
    first = found["lines"][0]
    assert (first["file"], first["line"]) == ("./orders.cpp", 22) and "basic_regex" in first["calls"]
    assert sum(line["total"] for line in found["lines"]) <= found["total"]
    assert any(frame["name"] == "_start" for frame in found["paths"][0]["frames"])


@pytest.mark.parametrize("source, build, fix", [
    ("c_plain.c", ["gcc", "-O2"], "-g"),
    ("rust_plain.rs", ["rustc", "-O", "--edition=2021"], "debug = true")])
def test_missing_debug_info_is_said_on_the_first_screen(tmp_path, source, build, fix):
    tool(*build, "-o", tmp_path / "bare", FIXTURES / "planted" / source)
    printed = perfwalk("record", "--", tmp_path / "bare", cwd=tmp_path).stdout
    assert "bare has no debug info" in printed and fix in printed
    first = report("hot", tmp_path / "perf.data")["lines"][0]
    assert first["file"] is None and first["line"] is None
    with explorer(tmp_path / "perf.data") as screen:
        assert fix in " ".join(screen.settle().text.split()).split("bare has no debug info")[1]


def test_sums_of_next_to_nothing_give_way_too(write):
    levels = [";".join(f"level_{n}" for n in range(depth + 1)) for depth in range(11)]
    text = "".join(f"main;{path};a 1\nmain;{path};b 1\n" for path in levels) + f"main;{levels[-1]} 678\nmain;second 300\n"
    with explorer(write("deep.folded", text)) as screen:
        assert "level_10" in screen.settle().cursor and "30.0% 30.0% └ second" in screen.body
        assert "left out" in screen.press("Up").status and screen.press("Right").text.count(" a\n") == 1


@pytest.mark.parametrize("program, whose", [("/usr/lib/postgresql/15/bin/postgres", "The program's own"),
                                            ("/home/ann/postgres/build/postgres", "Your code")])
def test_an_installed_program_is_not_called_the_users(write, program, whose):
    with explorer(write("callgrind.out", f"events: Ir\nob={program}\nfn=ExecSort\n0 100\n")) as screen:
        assert f"Whose      {whose}:" in screen.settle().press("x").text


@pytest.mark.parametrize("keys", [[], ["R", "r"]], ids=["folded", "collapsed"])
def test_a_function_inside_a_recursion_keeps_its_total(write, keys):
    with explorer(write("put.folded", "main;put 2\nmain;put;grow 48\nmain;put;grow;put 50\n")) as screen:
        screen.settle().press(*keys, "g", "E")
        assert any(row.startswith("98.0% 48.0%") and "grow" in row for row in screen.body)
