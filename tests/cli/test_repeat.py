"""`perfwalk record --repeat`: many runs in one recording."""
import os
import signal
import subprocess

import pytest
from support.cli import PERFWALK, perfwalk, report, stacks
from support.users import program, user, wait_until

RECORDERS = pytest.mark.parametrize("recorder", [[], ["--perf"]], ids=["own", "perf"])

pytestmark = pytest.mark.usefixtures("own_home_with_perf")


@pytest.mark.parametrize("kind, recorder", [("root", []), ("plain", []), ("root", ["--perf"])])
def test_every_run_is_sampled_as_one_program_and_nothing_of_perfwalk_is(kind, recorder):
    with user(kind) as someone:
        printed = someone.perfwalk("record", *recorder, "--repeat", 10, "--", program(someone.folder, "server"), 0, 0.03).stdout
        found = stacks(someone.folder / "perf.data")
        assert printed.count("ready\n") == 10 and {path[0] for path in found} == {"server"}
        assert sum(found.values()) > 0.2e9 and "too few" not in printed  # Each run has 30 ms.
        perfwalk("export", "-o", someone.folder / "all.pb.gz", someone.folder / "perf.data")
        assert "of 10 before and 10 after" in " ".join(
            perfwalk("diff", someone.folder / "perf.data", someone.folder / "all.pb.gz").stdout.split())


@RECORDERS
def test_it_stops_at_a_failure_and_has_its_status(tmp_path, recorder):
    script = "echo >>runs; [ $(wc -l <runs) -lt 3 ] || exit 7"
    result = perfwalk("record", *recorder, "--repeat", 9, "--", "sh", "-c", script, cwd=tmp_path, status=7)
    assert (tmp_path / "runs").read_text() == "\n" * 3 and "run 3 of 9" in result.stderr


def test_each_run_reads_a_file_afresh(tmp_path):
    (tmp_path / "input").write_text("once\n")
    with open(tmp_path / "input") as source:
        subprocess.run([PERFWALK, "record", "--repeat", "3", "--", "sh", "-c", "cat >>all"], stdin=source, cwd=tmp_path,
                       capture_output=True, check=True)
    assert (tmp_path / "all").read_text() == "once\n" * 3


@RECORDERS
@pytest.mark.parametrize("number, to_group", [(signal.SIGINT, True), (signal.SIGINT, False), (signal.SIGTERM, False)])
def test_a_signal_reaches_the_run_once_and_no_other_begins(tmp_path, recorder, number, to_group):
    script = "trap 'echo told >>log; exit 0' INT TERM; echo began >>log; while :; do sleep 0.02; done"
    with subprocess.Popen([PERFWALK, "record", *recorder, "--repeat", "5", "--", "sh", "-c", script], cwd=tmp_path,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as recording:
        wait_until((tmp_path / "log").exists)
        (os.killpg if to_group else os.kill)(recording.pid, number)
        assert recording.wait(60) == 0
    assert (tmp_path / "log").read_text() == "began\ntold\n" and (tmp_path / "perf.data").exists()


def test_it_needs_a_command_and_a_count(tmp_path):
    assert "needs a command" in perfwalk("record", "--repeat", 2, "-p", os.getpid(), cwd=tmp_path, status=2).stderr
    assert "whole number" in perfwalk("record", "--repeat", 0, "--", "true", cwd=tmp_path, status=2).stderr
