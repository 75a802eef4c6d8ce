"""Flame graphs: reading those of other tools, and ours in a browser."""
import json
import re
from xml.etree import ElementTree

from support.cli import FIXTURES, perfwalk, report, stacks, tool

SEEDS = FIXTURES / "seeds/svg"
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = ["</title><script>document.documentElement.id='run'</script>", "]]><!--", "\"'&amp", "<img onerror=x>"]
PROFILE = "main;parse;read 600\nmain;render;read 100\nmain;render 999300\nmain;render;tiny 1\n"


def graph(text):
    return perfwalk("export", "--to", "svg", "-", stdin=text.encode()).stdout


def boxes(svg):
    """The rectangle of each box, by its function's name."""
    groups = ElementTree.fromstring(svg).find(f"{SVG}g[@id='boxes']")
    return {group.find(f"{SVG}title").text.rsplit(" (", 1)[0]: group.find(f"{SVG}rect").attrib for group in groups}


def test_inferno_graph():
    assert stacks(SEEDS / "inferno.svg") == {("main",): 300, ("main", "sum<u32,4>"): 1200, ("0x7FF843E4D224",): 500}


def test_hanging_graph_in_milliseconds():
    assert stacks(SEEDS / "icicle.svg") == {("main",): 6e6, ("main", "f(int)"): 4e6}


def drawn(*rows):
    """A graph of (name, row from the top, x, count) boxes, in the manner of flamegraph.pl."""
    groups = "".join(f'<g><title>{name} ({count} samples, 1.00%)</title><rect x="{x}" y="{16 * row}" width="{count}"/></g>'
                     for name, row, x, count in rows)
    return f"<svg>{groups}</svg>".encode()


def test_a_box_whose_caller_is_missing_is_not_counted_twice():
    svg = drawn(("all", 0, 0, 10), ("main", 1, 0, 10), ("a", 2, 0, 2), ("orphan", 3, 4, 5))
    assert stacks("-", stdin=svg) == {("main",): 3, ("main", "a"): 2, ("main", "[rows left out]", "orphan"): 5}


def test_a_graph_without_its_root_is_not_turned_over():
    svg = drawn(("a", 2, 0, 6), ("b", 2, 6, 1), ("leaf", 1, 0, 5))
    assert stacks("-", stdin=svg) == {("a",): 1, ("a", "leaf"): 5, ("b",): 1}


def test_no_break_spaces_in_titles():
    text = (SEEDS / "inferno.svg").read_text().replace(" samples, ", "\xa0samples,\xa0")
    assert stacks("-", stdin=text.encode()) == stacks(SEEDS / "inferno.svg")


def test_counts_that_do_not_add_up_are_noted():
    svg = drawn(("all", 0, 0, 3), ("a", 1, 0, 2), ("b", 1, 1.5, 2))
    assert "weigh less than their callees" in report("info", "-", stdin=svg)["notes"][1]


def test_a_cut_graph_gives_what_it_has():
    text = (SEEDS / "icicle.svg").read_bytes()[:-40]
    assert any("damaged at line" in note for note in report("info", "-", stdin=text)["notes"])


def test_other_pictures_and_entity_bombs_are_refused():
    assert "no flame graph" in perfwalk("top", "-", stdin=b"<svg><rect/></svg>", status=1).stderr
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
    bomb = f'<!DOCTYPE svg [<!ENTITY e0 "{"x" * 999}">{entities}]><svg><title>&e12;</title></svg>'
    assert "damaged" in perfwalk("top", "-", stdin=bomb.encode(), status=1).stderr


def test_boxes_are_drawn_without_the_script_and_narrow_ones_are_kept():
    svg = graph(PROFILE)
    assert "tiny" not in boxes(svg) and float(boxes(svg)["main"]["width"]) == 1180
    assert stacks("-", stdin=svg.encode())[("main", "render", "tiny")] == 1


def test_our_boxes_read_like_those_of_other_tools():
    svg = re.sub("(?s)<metadata.*</metadata>", "", graph("a;b 30\na;c;d 50\na 20\n"))
    assert stacks("-", stdin=svg.encode()) == {("a", "b"): 30, ("a", "c", "d"): 50, ("a",): 20}


def test_a_diff_is_coloured_by_change():
    svg = graph("main;up 1000 3000\nmain;down 3000 1500\nmain;same 1000 1003\n")
    colours = {name: bytes.fromhex(box["fill"][1:]) for name, box in boxes(svg).items()}
    assert colours["up"][0] > colours["up"][2] and colours["down"][0] < colours["down"][2]
    assert len(set(colours["same"])) == 1
    first = report("diff", "-", stdin=svg.encode())["functions"][0]
    assert (first["name"], first["self_before"], first["self_after"]) == ("up", 1000, 3000)


def test_in_a_browser(tmp_path):
    driver = """<script><![CDATA[
        const titles = () => [...document.querySelectorAll('#boxes title')];
        const seen = {first: titles().map(title => title.textContent)};
        titles().find(title => title.textContent.startsWith('parse')).parentNode.dispatchEvent(new Event('click'));
        seen.zoomed = titles().map(title => title.textContent.split(' ')[0]).sort();
        window.prompt = () => 'rea|parse';
        dispatchEvent(new KeyboardEvent('keydown', {key: '/'}));
        seen.matched = document.getElementById('matched').textContent;
        dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}));
        seen.reset = titles().length;
        document.documentElement.setAttribute('data-seen', JSON.stringify(seen));
    ]]></script></svg>"""
    text = "main;parse;read 59959\nmain;parse;tiny 50\nmain;read 9991\nmain 890000\n"
    text += "".join(f"main;{name} 10000\n" for name in HOSTILE)
    (tmp_path / "graph.svg").write_text(graph(text).replace("</svg>", driver))
    page = tool("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/browser", "--dump-dom",
                (tmp_path / "graph.svg").as_uri(), timeout=120)
    root = ElementTree.fromstring(page)
    seen = json.loads(root.get("data-seen"))
    assert {f"{name} (10,000 samples, 1.00%)" for name in HOSTILE} <= set(seen["first"])
    assert len(root.findall(f".//{SVG}script")) == 2 and root.get("id") is None
    assert seen["zoomed"] == ["all", "main", "parse", "read", "tiny"]
    assert seen["matched"].startswith("Matched 7.00%")
    assert seen["reset"] == len(seen["first"])
