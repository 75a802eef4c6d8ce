"""Programs written against a release keep working, and the files that it stored keep opening."""
import json

import pytest
from support.cli import FIXTURES, ROOT, perfwalk, report, tool
from support.released import RELEASED, keys, totals, words

PROMISES = [json.loads(path.read_text()) for path in sorted(RELEASED.glob("*/interface.json"))]
FOLDED, RECORDED = FIXTURES / "seeds/folded/linux.folded", RELEASED / "0.1.0/record.data"
released = pytest.mark.parametrize("promised", PROMISES)


@released
def test_commands_options_formats_and_causes(promised):
    for kind, today in words().items():
        assert set(" ".join(promised[kind]).replace(",", "").split()) <= set(" ".join(today).replace(",", "").split())
    causes = (ROOT / "core/model/cause.c").read_text()
    assert [cause for cause in promised["causes"] if f'"{cause}"' not in causes] == []


@released
def test_json_keys_and_their_types(promised, tmp_path):
    today = keys(tmp_path)
    assert {name: lost for name, paths in promised["keys"].items() if (lost := set(paths) - set(today[name]))} == {}


@released
def test_default_events_and_totals(promised):
    for name, then in promised["inputs"].items():
        now = totals(name)
        assert (now["event"], now["total"]) == (then["event"], pytest.approx(then["total"])), name
        assert list(now["events"].items())[:len(then["events"])] == list(then["events"].items()), name


def test_a_released_recording_holds_what_perf_finds_in_it():
    periods = tool("perf", "script", "-i", RECORDED, "-G", "-F", "period").split()
    event = report("info", RECORDED)["events"][0]
    assert (event["samples"], event["weight"]) == (len(periods), sum(map(int, periods)))


@pytest.mark.parametrize("status, line", [
    (0, "top --format folded -e 0 --by none --focus . --hide zz --no-inline --no-join -n 3 --ascii --no-mouse FOLDED"),
    (0, "top --debug-dir . --sysroot / --kallsyms /dev/null --source-map a=b --min-named 0 --limit=0 FOLDED"),
    (0, "tree --callers --threshold 1% --comm . --time 0-1s RECORDED"),
    (0, "hot RECORDED --callers --pid 1 --tid 1 --json"),
    (0, "diff --normalize --fail-above 5 FOLDED FOLDED"),
    (0, "export --to folded --output - FOLDED"),
    (0, "FOLDED"),
    (1, "symbols --min-named 100 RECORDED"),
    (1, "top absent.data"),
    (2, "top --by nobody FOLDED"),
    (2, "top --focus ( FOLDED"),
    (2, "top --no-such-option FOLDED"),
])
def test_exit_statuses(status, line, tmp_path):
    named = {"FOLDED": FOLDED, "RECORDED": RECORDED}
    assert perfwalk(*(named.get(word, word) for word in line.split()), status=None, cwd=tmp_path).returncode == status
