"""The Annotate page and the Types view, on samples whose places are chosen."""
import platform

import pytest
from support.code import Program, sample_shop
from support.perf_data import IN_KERNEL, IN_USER, KERNEL
from support.screen import explorer

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the fixture is read as x86-64")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def samples(program):
    return sample_shop(program)


@pytest.fixture
def screen(samples, tmp_path):
    editor = tmp_path / "editor"
    editor.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/edited\n')
    editor.chmod(0o755)
    with explorer(samples, env={"EDITOR": f"{editor} --flag", "VISUAL": ""}) as opened:
        yield opened.settle()
        assert opened.send("q").finish() == 0


def annotate(screen, name, view="3"):
    return screen.press(view, "/", f"^{name}$", "Enter", "a")


def test_it_opens_on_the_hottest_line_and_steps_to_the_next(screen):
    annotate(screen, "price_of")
    assert screen.body == [
        "price_of all calls shop",
        "Self Source Shares are of its 80 ns (80.0% of all)",
        f"{screen.body[2]}",
        "12",
        "13 __attribute__((noinline)) long price_of(struct Item *item) {",
        "14 item->sold++; // sell",
        "└ ~25.0% data Item.sold +0x4c",
        "100.0% 15 return taxed(item->price); // price",
        "└ 100.0% inlined taxed",
        "└ ~75.0% data Item.price +0x8",
        "16 }"]
    assert screen.body[2].endswith("shop.c") and screen.cursor.endswith("// price")
    assert annotate(screen.press("Esc"), "main").cursor.endswith("// all")
    assert [screen.press(key).cursor.split()[-1] for key in "]]]["] == ["one", "deep", "all", "deep"]


def test_it_keeps_to_the_call_path_that_it_was_opened_from(screen):
    annotate(screen, "price_of", view="1")
    assert "on this path, from total" in screen.body[0] and "(50.0% of all)" in screen.body[1]
    assert "(80.0% of all)" in screen.press("+").body[1]


def test_it_leaves_out_what_a_transform_drops(screen):
    screen.press("3", "/", "^total$", "Enter", "D")
    assert "(30.0% of all)" in annotate(screen, "price_of").text
    assert "(80.0% of all)" in screen.press("Z").text


def test_calls_are_followed_along_the_path_and_back(screen):
    annotate(screen, "main", view="1").press("]", "Enter")
    assert screen.body[0].startswith("price_of on this path, from main") and "(30.0% of all)" in screen.body[1]
    assert screen.press("Esc").cursor.endswith("// one")
    assert "Function" in screen.press("Esc").text


def test_assembly_keeps_the_cursor_and_follows_jumps(screen, program):
    annotate(screen, "total").press("s")
    assert screen.cursor.endswith("call price_of") and "// add" in screen.text
    assert screen.press("s").cursor.endswith("call price_of") and "// add" not in screen.text
    while "↑" not in screen.cursor:
        screen.press("Down")
    jump = screen.cursor
    assert screen.press("Enter").cursor.split()[0] == jump.split()[2].removeprefix("0x")
    assert screen.press("Esc").cursor == jump


def test_an_interrupt_at_a_call_is_not_where_the_call_leads(program, tmp_path):
    data, kernel = program.recording(), 0xFFFF_FFFF_8100_0000
    data.sample(kernel, [IN_KERNEL, kernel, IN_USER, program.at("add", "call").address], misc=KERNEL)
    with explorer(data.save(tmp_path / "perf.data")) as screen:
        assert annotate(screen.settle(), "total").press("s").cursor.endswith("call price_of")
        assert screen.press("Enter").body[0].startswith("price_of")


def test_the_editor_opens_at_the_line(screen, program, tmp_path):
    annotate(screen, "total").press("e")
    assert (tmp_path / "edited").read_text() == f"--flag +{program.line('add')} {program.source}\n"


def test_a_type_leads_to_its_fields_their_lines_and_their_code(screen):
    assert screen.press("8").body == [
        "Memory accesses take 80% of the cost, and 100% of that has a type.",
        "~Cost Reads Writes Type Hottest field",
        "80.0% 60.0% 20.0% Item price",
        "20.0% no type: not a memory access"]
    assert [row.rstrip("─ ") for row in screen.press("Enter").body] == [
        "Item 80 bytes",
        "~Reads Writes Offset Size Field",
        "0 1 code char",
        "1 7 (hole)",
        "60.0% 8 8 price long int",
        "16 60 note char[60]",
        "64 ─ cache line 1",
        "20.0% 76 4 sold int"]
    assert screen.press("End", "Enter").body[2] == "20.0% 20.0% price_of shop.c:14"
    assert screen.press("Enter").cursor.endswith("~25.0% Item.sold +0x4c")
    assert "Hottest field" in screen.press("Esc", "Esc", "Esc").text


@pytest.mark.parametrize("size", [(160, 50), (40, 12), (20, 6)])
def test_every_level_survives_any_size(screen, size):
    screen.press("8").resize(*size)
    screen.press("Enter", "Enter", "Enter", "s", "s", "Right", "End", "Esc", "Esc", "Esc").resize(80, 24)
    assert "Hottest field" in screen.text


def test_a_profile_of_names_says_why_it_has_no_code_or_types(shop):
    assert "No assembly" in shop.press("a", "s", "]", "e", "Enter").text
    assert "no type: no address in the input" in shop.press("8").text
