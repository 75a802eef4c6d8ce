"""What a release promises to programs, in a form that can be kept and compared.

At a release, keep the promises and stored files of that build:
    PYTHONPATH=tests python3 -m support.released > tests/fixtures/released/VERSION/interface.json
"""
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from support.cli import FIXTURES, perfwalk, report
from support.code import Program, sample_shop

RELEASED = FIXTURES / "released"
BUILD = "seeds/cargo-record/version-1.jsonl"
# One input of each kind, with the stored formats first.
INPUTS = ["released/0.1.0/record.data", "released/0.1.0/snapshot.pb.gz", "snapshots/version-1.pb.gz", BUILD,
          "seeds/perf/chains.data", "seeds/etl/plain.etl", "seeds/firefox/processed.json", "seeds/folded/linux.folded",
          "seeds/trace-event/whole.json", "seeds/time-passes/mixed.log"]


def key_paths(value: Any, path: str = "") -> set[str]:
    """Each key with the JSON type of its value, as in `.events[].name string`. A null promises no type."""
    if isinstance(value, dict):
        return {found for key, inner in value.items() if key != "facts" for found in key_paths(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path} array"}.union(*(key_paths(inner, path + "[]") for inner in value))
    kind = "boolean" if isinstance(value, bool) else "string" if isinstance(value, str) else "number"
    return {path} if value is None else {path, f"{path} {kind}"}


def keys(scratch: Path) -> dict[str, list[str]]:
    files, shop = [FIXTURES / name for name in INPUTS], sample_shop(Program(scratch))
    hottest = report("top", shop)["functions"][0]["name"]
    calls: dict[str, list[list[object]]] = {name: [[file] for file in [*files, shop]]
                                            for name in ("info", "top", "tree", "hot", "symbols")}
    calls.update(diff=[[files[1], files[1]]], crates=[[FIXTURES / BUILD], [files[-1]]], types=[[shop]],
                 annotate=[[hottest, shop]])
    return {name: sorted(set().union(*(key_paths(report(name, *call)) for call in each))) for name, each in calls.items()}


def totals(name: str) -> dict[str, Any]:
    """The default event of an input, and what it holds."""
    top = report("top", FIXTURES / name)
    events = {event["name"]: [event["unit"], event["samples"], event["weight"]]
              for event in report("info", FIXTURES / name)["events"]}
    return {"event": top["event"], "total": top["total"], "events": events}


def words() -> dict[str, list[str]]:
    text = perfwalk("--help").stdout
    return {"commands": re.findall(r"^  ([a-z]+) ", text.split("Commands:")[1].split("\n\n")[0], re.MULTILINE),
            "formats": re.findall(r"^  ([a-z-]+)", text.split("\nFormats")[1], re.MULTILINE),
            "options": re.findall(r"^  ((?:-\w, )?--[a-z-]+)", text, re.MULTILINE)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        causes = re.findall(r'\] = \{"([a-z-]+)"', (FIXTURES / "../../core/model/cause.c").read_text())
        json.dump({**words(), "causes": causes, "keys": keys(Path(folder)),
                   "inputs": {name: totals(name) for name in INPUTS}}, sys.stdout, indent=1)
