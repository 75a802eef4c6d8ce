"""On programs with the shapes of real fixes, the first finding is the line to change, and a diff finds the change."""
import os

import pytest
from support.cli import FIXTURES, need_perf, perfwalk, report, tool
from support.planted import COMPILERS

SHAPES = sorted(path for path in (FIXTURES / "fixes").iterdir() if path.suffix in COMPILERS)
CALLS = {"reloaded_file", "small_functions"}


@pytest.mark.parametrize("source", SHAPES, ids=lambda path: path.stem)
def test_the_line_to_change_leads_and_the_change_is_real(source, tmp_path):
    need_perf()
    lines = {number: text for number, text in enumerate(source.read_text().splitlines(), 1) if "// CHANGE" in text}
    tool(*COMPILERS[source.suffix], source, "-o", "program", cwd=tmp_path)
    for arguments in ([], ["fixed"]):
        perfwalk("record", "--no-waits", "-F", 3000, "--", "./program", *arguments, cwd=tmp_path)
    first = report("hot", "perf.data.old", cwd=tmp_path)["findings"][0]
    assert os.path.basename(first["file"]) == source.name and first["line"] in lines
    assert first["kind"] == "call" or source.stem not in CALLS
    assert "scatters" not in first["text"] or first["kind"] == "call"
    change = report("diff", cwd=tmp_path)["changes"][0]
    is_called_there = change["name"].split("(")[0] + "(" in "".join(lines.values())
    assert (change["line"] in lines or is_called_there) and change["change"] in ("shrank", "vanished")
