"""The export command, and round trips of every kind of input through every format."""
import os
import pty
import subprocess

import pytest

from support.cli import FIXTURES, PERFWALK, corpus, perfwalk, report, stacks

FORMATS = ["pprof", "speedscope", "folded", "svg"]
TRACE = FIXTURES / "seeds/trace-event/edges.json"
DEMO = FIXTURES / "snapshots/two-programs.pb.gz"

# The fuzzers' seeds hold a profile in each format, beside files that are no profiles.
PROFILE_FORMATS = ["perf", "perf-script", "folded", "dtrace", "svg", "wpa-csv", "wpa-tree", "xperf", "vtune", "vs-csv",
                   "etl", "zip", "firefox", "time-passes", "cargo-timings", "cargo-record", "pprof", "speedscope",
                   "trace-event", "bpftrace", "bcc", "callgrind", "cpuprofile", "diagsession"]
SEEDS = sorted(str(path.relative_to(FIXTURES / "seeds")) for name in PROFILE_FORMATS
               for path in FIXTURES.glob(f"seeds/{name}/*"))
REAL_FILES = ["perf-data/autofdo-perf-kernel.data", "perf-script/flamegraph/perf-java-faults-01.txt",
              "dtrace-blondie/blondie-self.stacks", "firefox-samply/ls-profile.json", "time-passes/forum-mixed.log",
              "vs-csv/CallTreeSummary.csv", "vtune-csv/vtune.csv", "xperf-dumper/uiforetw-doc-excerpt.txt",
              "pprof/sample.cpu", "speedscope/two-sampled.speedscope.json"]


def export(folder, to, *arguments):
    path = folder / f"export.{to}"
    perfwalk("export", "--to", to, "-o", path, *arguments)
    return path


def assert_round_trips(folder, *arguments):
    expected = stacks(*arguments)
    assert expected
    is_diff = perfwalk("diff", "--json", *arguments, status=None).returncode == 0
    for to in ["pprof"] if is_diff else FORMATS:
        assert stacks(export(folder, to, *arguments)) == pytest.approx(expected, rel=1e-12), to


@pytest.mark.parametrize("name", SEEDS)
@pytest.mark.slow
def test_each_kind_of_input_keeps_every_stacks_weight(tmp_path, name):
    assert_round_trips(tmp_path, FIXTURES / "seeds" / name)


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files_keep_every_stacks_weight(tmp_path, name):
    assert_round_trips(tmp_path, corpus(name))


@pytest.mark.parametrize("options", [["--comm", "xz"], ["--time", "0.2-0.6"], ["--focus", "words"], ["--no-inline"],
                                     ["--hide", "^(core|alloc|std)::"], ["--hide", "."]], ids=" ".join)
def test_exports_hold_what_is_selected(tmp_path, options):
    assert {} != stacks(DEMO, *options) != stacks(DEMO)
    assert_round_trips(tmp_path, DEMO, *options)


def test_a_time_range_cuts_exported_spans(tmp_path):
    for to in FORMATS:
        assert stacks(export(tmp_path, to, TRACE, "--time", "0.000015-0.000025")) == {
            ("server", "main"): 4500, ("server", "main", "parse"): 5500, ("server", "serve"): 10000}


@pytest.mark.parametrize("name, format", [("a.pb.gz", "pprof"), ("a.pprof", "pprof"), ("a.json", "speedscope"),
                                          ("a.folded", "folded"), ("A.SVG", "svg")])
def test_the_outputs_name_says_the_format(tmp_path, name, format):
    perfwalk("export", "-o", tmp_path / name, TRACE)
    assert report("info", tmp_path / name)["format"] == format


@pytest.mark.parametrize("arguments", [[], ["-o", "out.xyz"], ["--to", "trace-event"], ["--to", "gif"]])
def test_a_format_must_be_chosen(tmp_path, arguments):
    assert "speedscope" in perfwalk("export", *arguments, TRACE, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_name_that_promises_packing_gets_no_plain_text(tmp_path):
    assert "pipe it" in perfwalk("export", "--to", "folded", "-o", tmp_path / "a.folded.gz", TRACE, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_binary_goes_to_a_pipe_and_not_to_a_terminal():
    command = [PERFWALK, "export", "--to", "pprof", TRACE]
    master, terminal = pty.openpty()
    refused = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, timeout=60)
    os.close(terminal)
    os.close(master)
    assert refused.returncode == 2 and b"terminal" in refused.stderr
    assert stacks("-", stdin=subprocess.check_output(command)) == stacks(TRACE)


def test_an_input_is_never_replaced(tmp_path):
    path = tmp_path / "trace.json"
    path.write_bytes(TRACE.read_bytes())
    perfwalk("export", "-o", path, path, status=1)
    assert path.read_bytes() == TRACE.read_bytes()
