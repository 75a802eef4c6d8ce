"""`perfwalk cargo`, with the real cargo and with stand-ins for what is hard to provoke, and its records."""
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from support.cli import FIXTURES, PERFWALK, need, perfwalk, report, stacks, tool
from support.rust import MILLISECOND, write_lines

COMPILE = ('CARGO_PKG_NAME=alpha CARGO_PKG_VERSION=1.0.0 CARGO_CRATE_NAME=alpha "$RUSTC_WRAPPER" rustc '
           "--crate-name alpha src/lib.rs --json=artifacts --crate-type lib")
ANSWERS = 'case "$*" in *-V*) echo rustc 1.90.0; exit;; *--print*) echo /usr; exit;; esac'
TOTAL = """echo 'time: {"pass":"total","time":0.25,"rss_start":1,"rss_end":2}' >&2"""
VERSION_1 = FIXTURES / "seeds/cargo-record/version-1.jsonl"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def stand_ins(folder, **scripts):
    """The environment in which these shell scripts are found as programs, and scratch folders go to `folder`/tmp."""
    for name, script in scripts.items():
        version = ANSWERS if name == "rustc" and ANSWERS not in script else ""
        write_lines(folder / "bin" / name, ["#!/bin/bash", version, script]).chmod(0o755)
    (folder / "tmp").mkdir()
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}", "TMPDIR": f"{folder}/tmp", "RUSTC_WRAPPER": "",
            "RUSTC_BOOTSTRAP": ""}


def small_crate(folder, source):
    need("cargo")
    write_lines(folder / "Cargo.toml", ["[package]", 'name = "small"', 'version = "0.1.0"', 'edition = "2021"'])
    write_lines(folder / "src/lib.rs", [source])
    return folder


def is_stable():
    return "nightly" not in tool("rustc", "-V")


@pytest.mark.slow
def test_a_real_build_is_recorded_and_nothing_else_changes(tmp_path):
    need("cargo")
    workspace = shutil.copytree(FIXTURES / "rust-workspace", tmp_path / "workspace")
    result = perfwalk("cargo", "run", "--offline", cwd=workspace)
    assert f"unstable features: {str(not is_stable()).lower()}" in result.stdout
    assert "6 units" in result.stdout and "Compiling shapes" in result.stderr
    assert "rss" not in result.stderr and "warning" not in result.stderr
    assert not (workspace / "target").exists()
    record = workspace / "cargo-build.jsonl"
    units = report("crates", record)["units"]
    assert sorted((unit["package"], unit["version"], unit["kind"]) for unit in units) == [
        ("describe", "0.1.0", "proc-macro"), ("shape-report", "0.3.0", "bin"),
        ("shape-report", "0.3.0", "build-script"), ("shape-report", "0.3.0", "build-script-run"),
        ("shapes", "0.1.0", "lib"), ("tables", "0.1.0", "lib")]
    totals = [row["duration"] for row in records(record) if row.get("pass") == "total"]
    assert report("top", record)["total"] == pytest.approx(sum(totals), rel=0.01)
    program = next(unit for unit in units if unit["kind"] == "bin")
    assert all(unit["start"] < program["start"] for unit in units if unit is not program)


def test_the_tests_of_a_library_and_of_its_binary_are_told_apart(tmp_path):
    write_lines(small_crate(tmp_path, "") / "src/main.rs", ["fn main() {}"])
    perfwalk("cargo", "check", "--tests", "--offline", cwd=tmp_path)
    labels = sorted(unit["label"] for unit in report("crates", tmp_path / "cargo-build.jsonl")["units"])
    assert labels == ["small (bin test)", "small (lib)", "small (test)"]


def test_a_failed_build_keeps_its_diagnostics_status_and_record(tmp_path):
    small_crate(tmp_path, 'pub fn f() -> u8 { "text" }')
    result = perfwalk("cargo", "-o", "failed.jsonl", "check", "--offline", cwd=tmp_path, status=101)
    assert "mismatched types" in result.stderr and "small (lib, failed)" in result.stdout
    assert records(tmp_path / "failed.jsonl")[-1]["status"] == 101


def test_stable_rust_still_refuses_unstable_features(tmp_path):
    small_crate(tmp_path, "#![feature(never_type)]")
    said = perfwalk("cargo", "check", "--offline", cwd=tmp_path, status=101 if is_stable() else 0).stderr
    assert bool(re.search("E0554|E0725", said)) == is_stable()


def test_a_build_that_has_already_run_is_read_from_its_directory(tmp_path):
    # A replay shows in that it took longer than the whole run of cargo, so the crate must take some time.
    small_crate(tmp_path, "".join(f"pub fn f{n}(v: &[u32]) -> u32 {{ v.iter().map(|x| x + {n}).sum() }}" for n in range(300)))
    settings = {**os.environ, "RUSTFLAGS": "-Ztime-passes", "RUSTC_BOOTSTRAP": "1", "CARGO_TARGET_DIR": "target"}
    for name in ("first.log", "second.log"):
        with open(tmp_path / name, "w") as log:
            subprocess.run(["cargo", "build", "--offline"], cwd=tmp_path, env=settings, stderr=log, check=True)
    for path, replayed in (("target", False), ("first.log", False), ("second.log", True)):
        (unit,) = report("crates", tmp_path / path)["units"]
        assert (unit["package"], unit["attribution"], unit["replayed"]) == ("small", "exact", replayed)


def test_messages_pass_at_once_and_descriptors_stay_open(tmp_path):
    # The compiler goes on only when cargo has seen its notice and answered through an inherited descriptor.
    env = stand_ins(tmp_path, rustc=f"echo artifact >&2; read -t 60 token <&7 || exit 9; {TOTAL}; printf 'no newline'",
                    cargo=f"mkfifo tokens; exec 7<>tokens; {COMPILE} 2> >(read notice; echo $notice >&7; cat >&2)")
    result = perfwalk("cargo", "build", cwd=tmp_path, env=env)
    assert result.stdout.startswith("no newline1 unit, 250 ms") and "time:" not in result.stderr
    assert not list((tmp_path / "tmp").iterdir())


def test_an_old_compiler_is_timed_in_text_on_standard_output(tmp_path):
    env = stand_ins(tmp_path, cargo=COMPILE, rustc=rf"""
        case "$*" in *-V*) ;; *-format=json*) exit 1;; esac
        {ANSWERS}
        printf '    time: 0.004; rss: 7MB\tinner\n  time: 0.005; rss: 7MB\touter\ntime: 0.005; rss: 8MB\t\ttotal\n'""")
    assert "time:" not in perfwalk("cargo", "build", cwd=tmp_path, env=env).stdout
    assert stacks(tmp_path / "cargo-build.jsonl")["alpha", "alpha (lib)", "outer", "inner"] == 4 * MILLISECOND


def test_a_compiler_that_prints_no_total_is_timed_by_its_process(tmp_path):
    env = stand_ins(tmp_path, cargo=COMPILE, rustc=TOTAL.replace("total", "link").replace("0.25", "0"))
    (unit,) = json.loads(perfwalk("cargo", "--json", "clippy", cwd=tmp_path, env=env).stdout)["units"]
    assert unit["finished"] and unit["total"] == records(tmp_path / "cargo-build.jsonl")[-2]["duration"] > 0


@pytest.mark.parametrize("wrapper, runs", [("logger", True), ("sccache", False)])
def test_the_users_wrapper_runs_unless_it_is_a_cache(tmp_path, wrapper, runs):
    env = stand_ins(tmp_path, cargo=COMPILE, rustc=TOTAL, **{wrapper: 'touch wrapped; exec "$@"'})
    perfwalk("cargo", "build", cwd=tmp_path, env={**env, "RUSTC_WRAPPER": wrapper})
    assert (tmp_path / "wrapped").exists() == runs


@pytest.mark.parametrize("number, send", [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)])
def test_an_interrupted_build_keeps_what_was_recorded(tmp_path, number, send):
    env = stand_ins(tmp_path, cargo=f"exec env {COMPILE}",
                    rustc=f"{TOTAL.replace('total', 'parse_crate')}; echo ready >&2; exec cat")
    with subprocess.Popen([PERFWALK, "cargo", "build"], cwd=tmp_path, env={**os.environ, **env}, start_new_session=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        assert process.stderr.readline() == "ready\n"
        send(process.pid, number)
        assert process.wait(timeout=60) == 128 + number
        assert "alpha (lib, unfinished)" in process.stdout.read()
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("status", [0, 3])
def test_a_build_that_compiles_nothing_keeps_its_status_and_spares_the_last_record(tmp_path, status):
    earlier = write_lines(tmp_path / "cargo-build.jsonl", ["earlier"])
    result = perfwalk("cargo", "build", cwd=tmp_path, env=stand_ins(tmp_path, cargo=f"exit {status}"), status=status)
    assert "nothing was compiled" in result.stderr and earlier.read_text() == "earlier\n"


def test_a_timings_page_is_not_lost_without_a_word(tmp_path):
    options = {"cwd": tmp_path, "env": stand_ins(tmp_path, cargo="true")}
    assert "timings page" in perfwalk("cargo", "build", "--timings", **options).stderr
    assert "timings page" not in perfwalk("cargo", "build", "--timings", "--target-dir=kept", **options).stderr


@pytest.mark.parametrize("option, note", [(["--timings", "page.html"], "--timings is for a log"),
                                          (["--target-dir", "."], "--target-dir is for a log"),
                                          (["--comm", "alpha"], "do not apply")])
def test_options_that_have_no_effect_are_reported(option, note):
    assert note in perfwalk("crates", VERSION_1, *option).stderr


def test_crates_says_when_a_profile_is_no_build():
    assert "not a Rust build" in perfwalk("crates", FIXTURES / "examples/demo.pb.gz", status=1).stderr


def test_an_unwritable_output_fails_before_the_build(tmp_path):
    env = stand_ins(tmp_path, cargo="touch ran")
    perfwalk("cargo", "-o", "missing/out.jsonl", "build", cwd=tmp_path, env=env, status=1)
    assert not (tmp_path / "ran").exists()


def test_a_missing_cargo_is_explained(tmp_path):
    assert "install Rust" in perfwalk("cargo", "build", cwd=tmp_path, env={"PATH": str(tmp_path)}, status=127).stderr


def test_version_1_records_are_read_for_ever():
    assert {path: weight / MILLISECOND for path, weight in stacks(VERSION_1).items()} == {
        ("alpha", "alpha (lib)", "type_check_crate", "coherence_checking"): 10,
        ("alpha", "alpha (lib)", "type_check_crate"): 20, ("alpha", "alpha (lib)", "LLVM_passes"): 15,
        ("alpha", "alpha (lib)", "untimed"): 20, ("app", "app (bin tool, failed)", "parse_crate"): 5,
        ("app", "app (bin tool, failed)", "untimed"): 1}
    assert [(unit["start"] // MILLISECOND, unit["memory"]) for unit in report("crates", VERSION_1)["units"]] == [
        (100, 90_000_000), (160, None)]


def test_a_newer_record_is_refused():
    newer = VERSION_1.read_bytes().replace(b'"format_version":1', b'"format_version":2')
    assert "use a newer perfwalk" in perfwalk("top", "-", stdin=newer, status=1).stderr


def test_a_record_that_was_cut_short_gives_what_it_has():
    result = perfwalk("crates", "-", stdin=VERSION_1.read_bytes()[:1000])
    assert "alpha (lib)" in result.stdout
    assert "Skipped 1 damaged record" in result.stderr and "stops before the end" in result.stderr


def test_the_example_has_every_unit_of_its_workspace():
    assert len(report("crates", FIXTURES / "examples/cargo-build.jsonl")["units"]) == 5
