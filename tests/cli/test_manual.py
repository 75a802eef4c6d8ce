"""The help, the man page, the completions and the docs say what the code does."""
import re

import pytest
from support.cli import PERFWALK, ROOT, need, perfwalk, tool

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
OPTIONS = {"--" + name for name in re.findall(r'\{(?:NULL|"[^"]+"),\s*"([a-z-]+)",', (ROOT / "tui/cli/option_table.c").read_text())}
COMMANDS = re.findall(r'^    \{"([a-z]+)",', (ROOT / "tui/cli/command_table.c").read_text(), re.MULTILINE)


def long_options(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def keys():
    return [line.split("\t") for line in perfwalk("--keys").stdout.splitlines()]


@pytest.fixture(scope="module")
def man_page():
    source = tool(ROOT / ".make/man", PERFWALK, ROOT / "docs/perfwalk.1.in")
    return source.replace("\\-", "-")


def test_groff_has_no_warning_about_the_man_page():
    need("groff")
    source = tool(ROOT / ".make/man", PERFWALK, ROOT / "docs/perfwalk.1.in")
    assert tool("sh", "-c", "groff -man -ww -z 2>&1", input=source) == ""


def test_options(man_page):
    assert len(OPTIONS) > 30
    table = PAGES["reports.md"].split("## Options")[1].split("## JSON")[0]
    for text in (perfwalk("--help").stdout, man_page, table):
        assert long_options(text) == OPTIONS


def test_commands(man_page):
    assert len(COMMANDS) > 10
    for command in COMMANDS:
        assert f"\n  {command} " in perfwalk("--help").stdout and f"\\fB{command} " in man_page
        assert f"| `perfwalk {command} " in PAGES["reports.md"]


def test_help_fits_a_small_terminal():
    assert max(map(len, perfwalk("--help").stdout.splitlines())) <= 80


def test_keys(man_page):
    assert len(keys()) > 50
    for _, names, description in keys():
        assert f"\\fB{names}\\fR\n\\&{description}\n" in man_page
        assert all(f"`{name}`" in PAGES["exploring.md"] + PAGES["annotate.md"] for name in names.split()), names


def test_docs_use_only_real_options():
    for name, page in PAGES.items():
        for command in re.findall(r"(?:^ +|`|\| )perfwalk ([^`|\n]*)", page, re.MULTILINE):
            own = re.split(r" -- |^cargo | --cargo ", command)[0]
            assert long_options(own) <= OPTIONS, (name, command)


def test_causes_and_formats_are_documented():
    causes = re.findall(r'\] = \{"([a-z-]+)"', (ROOT / "core/model/cause.c").read_text())
    formats = re.findall(r"^  ([a-z-]+)", perfwalk("--help").stdout.split("\nFormats")[1], re.MULTILINE)
    assert len(causes) > 20 and len(formats) > 15
    assert [cause for cause in causes if f"`{cause}`" not in PAGES["missing-symbols.md"] + PAGES["stacks.md"] + PAGES["windows.md"]] == []
    assert [name for name in formats if f"`{name}`" not in PAGES["formats.md"]] == []


def test_links_lead_somewhere():
    for name, page in PAGES.items():
        assert name == "README.md" or f"(docs/{name})" in PAGES["README.md"]
        for target, anchor in re.findall(r"\]\((?:docs/)?([\w.-]*\.md)?(?:#([\w-]+))?\)", page):
            headings = re.findall(r"^#+ (.*)", PAGES[target or name], re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def completion(shell):
    return perfwalk("--completion", shell).stdout


@pytest.mark.parametrize("typed, offered", [("sym", "symbols"), ("top --no-i", "--no-inline"), ("top --by t", "thread"),
                                            ("export --to sp", "speedscope")])
def test_completions(tmp_path, typed, offered):
    call = f'COMP_WORDS=(perfwalk {typed}); COMP_CWORD={len(typed.split())}; _perfwalk; echo "${{COMPREPLY[@]}}"'
    assert tool("bash", "-c", completion("bash") + call, cwd=tmp_path).split() == [offered]
    assert tool("fish", "-c", f"{completion('fish')}complete -C 'perfwalk {typed}'", cwd=tmp_path).split()[0] == offered


def test_zsh_completion_is_valid():
    assert long_options(completion("zsh")) == OPTIONS
    tool("zsh", "-n", input=completion("zsh"))


def test_each_command_has_its_own_help():
    for command in COMMANDS:
        text = perfwalk(command, "--help").stdout
        assert text.startswith(f"Usage: perfwalk {command} ") and max(map(len, text.splitlines())) <= 80
        assert ("--normalize" in text) == (command == "diff")
