"""`perfwalk record`, with the real perf and with stand-ins that refuse."""
import os
import re
import shutil

import pytest
from support.binaries import build
from support.cli import functions, need_perf, perfwalk, report

pytestmark = pytest.mark.usefixtures("own_home")


def stand_in(directory, script):
    (directory / "perf").write_text(f"#!/bin/sh\n{script}\n")
    (directory / "perf").chmod(0o755)


def test_earlier_recordings_are_kept_and_so_are_their_names(tmp_path):
    need_perf()
    (tmp_path / "perf.data").write_text("newer")
    (tmp_path / "perf.data.old").write_text("older")
    program = build(tmp_path / "spin", "-g")
    assert "spin" in perfwalk("record", "--event", "cpu-clock", "--", program, cwd=tmp_path).stdout
    assert {path.name: path.read_text() for path in tmp_path.glob("perf.data.*")} == {"perf.data.old": "newer",
                                                                                     "perf.data.old.2": "older"}
    before = functions(tmp_path / "perf.data")
    assert before["main"]["total"] > 0
    build(program, "-O0")
    assert functions(tmp_path / "perf.data") == before


def test_a_user_who_may_not_see_kernel_frames_can_record(tmp_path):
    need_perf()
    stand_in(tmp_path, f"""case "$*" in
        record*--user-callchains*) shift; exec {shutil.which("perf")} record --all-user "$@";;
        *) echo Consider adjusting perf_event_paranoid >&2; exit 1;;
    esac""")
    result = perfwalk("record", "--perf", "--", build(tmp_path / "spin"), cwd=tmp_path,
                      env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "time in the kernel is left out" in result.stderr
    assert report("symbols", tmp_path / "perf.data")["complete_stacks"] > 0.5


def test_what_stops_it_is_explained(tmp_path):
    (tmp_path / "perf.data").write_text("earlier")

    def refusal(*arguments):
        return perfwalk("record", "--perf", *arguments, status=1, cwd=tmp_path, env={"PATH": str(tmp_path)}).stderr

    true = shutil.which("true")
    assert "apt install linux-perf" in refusal("--", true)
    stand_in(tmp_path, "echo Consider adjusting perf_event_paranoid >&2; exit 1")
    assert "sysctl kernel.perf_event_paranoid=" in refusal("--", true)
    assert "cannot run absent" in refusal("--", "absent")
    assert "not a regular file" in refusal("-o", tmp_path, "--", true)
    assert sorted(os.listdir(tmp_path)) == ["perf", "perf.data"] and (tmp_path / "perf.data").read_text() == "earlier"


def test_ctrl_c_during_the_trial_is_not_taken_for_a_refusal(tmp_path):
    stand_in(tmp_path, "echo tried >>trials; kill -INT $PPID; exit 1")
    result = perfwalk("record", "--perf", "--", "true", status=1, cwd=tmp_path, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (tmp_path / "trials").read_text() == "tried\n" and not result.stderr


def test_two_events_open_side_by_side(tmp_path):
    need_perf()
    text = perfwalk("record", "--event", "task-clock,cpu-clock", "--", build(tmp_path / "spin", "-g"), cwd=tmp_path).stdout
    assert re.search(r"task-clock\S* / cpu-clock\S* = ", text) and "Ratio" in text
