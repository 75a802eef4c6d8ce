"""`record --cargo ARGS` and `perfwalk cargo ARGS` against `cargo ARGS` itself."""
import os
import shutil
import subprocess

import pytest
from support.cli import need, need_perf, perfwalk, report, tool
from support.rust import write_lines

# Every program of the project is this one. It prints how it was run, and ends as END_<its name> says.
PROBE = r"""
fn main() {
    let name = env!("CARGO_CRATE_NAME");
    let mut byte = [0];
    let mut input: std::fs::File = unsafe { std::os::fd::FromRawFd::from_raw_fd(0) };
    std::io::Read::read(&mut input, &mut byte).unwrap();
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    println!("SAW {name} {arguments:?} in {:?}, input {byte:?}", std::env::current_dir().unwrap());
    let variables: std::collections::BTreeMap<_, _> = std::env::vars_os().collect();
    variables.iter().for_each(|(key, value)| println!("SAW {key:?}={value:?}"));
    let parent = std::fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id())).unwrap();
    println!("PARENT {}", String::from_utf8_lossy(&parent));
    match std::env::var(format!("END_{name}")).as_deref() {
        Ok("abort") => std::process::abort(),
        Ok(status) => std::process::exit(status.parse().unwrap()),
        _ => {}
    }
}"""
MANIFEST = """
[workspace]
members = ["my app"]
resolver = "2"
[profile.release]
strip = true
[profile.release-lto]
inherits = "release"
debug = false
package.my-app = { debug = false, strip = "symbols" }
[profile.slow]
inherits = "release"
opt-level = 0
[profile.tuned]
inherits = "dev"
package.my-app.opt-level = 1
"""
MEMBER = """
test = [{ name = "a", harness = false }, { name = "b", harness = false }]
bin = [{ name = "my-app", path = "src/main.rs", test = false, bench = false }]
lib = { test = false, bench = false }
features.extra = []
package = { name = "my-app", version = "0.1.0", edition = "2021" }
"""
ODD = {"ODD NAME-1": "it's\n\"$HOME\" `x` \\", "TOKEN": "hunter2", "CARGO_NET_OFFLINE": "true"}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    need("cargo")
    need_perf()
    root = tmp_path_factory.mktemp("cargo") / "it's $here"
    write_lines(root / "Cargo.toml", [MANIFEST])
    write_lines(root / "my app/Cargo.toml", [MEMBER])
    write_lines(root / "my app/src/lib.rs", [""])
    for source in ("src/main.rs", "tests/a.rs", "tests/b.rs"):
        write_lines(root / "my app" / source, [PROBE])
    for runner in (root / "tools/run", root.parent / "tools/run"):
        write_lines(runner, ["#!/bin/sh", 'echo "SAW runner $(realpath "$0") $1"; shift; exec "$@"']).chmod(0o755)
    return root


@pytest.fixture(scope="module")
def host():
    return tool("rustc", "-vV").split("host: ")[1].split()[0]


@pytest.fixture
def project(workspace, tmp_path, monkeypatch):
    """The workspace without configuration, and with a home of its own for cargo and for kept programs."""
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CARGO_HOME", str(workspace.parent / "home"))
    for name, value in ODD.items():
        monkeypatch.setenv(name, value)
    yield workspace
    for folder in (workspace / ".cargo", workspace.parent / ".cargo", workspace.parent / "home"):
        shutil.rmtree(folder, ignore_errors=True)


def seen(output):
    """What the programs saw, but for the folder that perfwalk adds to the target directory."""
    return [line.replace("/target/perfwalk", "/target") for line in output.splitlines() if line.startswith("SAW ")]


def same_as_cargo(folder, *arguments, env=None, own=()):
    """Records, checks that the programs saw the same and that the status is the same, and returns the result."""
    expected = subprocess.run(["cargo", *arguments], cwd=folder, env={**os.environ, **(env or {})}, input="xyz",
                              capture_output=True, text=True)
    assert seen(expected.stdout), expected.stderr
    (folder / "perf.data").unlink(missing_ok=True)
    status = expected.returncode if expected.returncode >= 0 else 128 - expected.returncode
    result = perfwalk("record", *own, "--cargo", *arguments, cwd=folder, env=env, stdin=b"xyz", status=status)
    assert seen(result.stdout) == seen(expected.stdout)
    assert "warning" not in result.stderr and "hunter2" not in result.stdout.split("PARENT")[1].splitlines()[0]
    assert (folder / "perf.data").stat().st_size and not list(folder.rglob("*.part"))
    return result


@pytest.mark.parametrize("place, config, runner", [
    (".cargo", "target.HOST.runner = 'tools/run  text'", "here/tools/run text"),
    ("../.cargo", "target.HOST.runner = ['tools/run', 'two words']", "0/tools/run two words"),
    ("../home", "target.'cfg(unix)'.runner = ['tools/run', 'unix']\ntarget.'cfg(windows)'.runner = 'wine'", "run unix"),
    (".cargo", "target.'cfg(unix)'.runner = 'tools/run cfg'\ntarget.HOST.runner = 'tools/run triple'", "run triple"),
    (".cargo", "build.target = 'HOST'\ntarget.HOST.runner = 'tools/run built'", "run built"),
    (".cargo", "target.'cfg(windows)'.runner = 'wine'\ntarget.wasm32-wasip1.runner = 'wasmtime'", None)])
def test_the_runner_is_the_one_that_cargo_chooses(project, host, place, config, runner):
    write_lines(project / place / "config.toml", [config.replace("HOST", host)])
    first = seen(same_as_cargo(project / "my app", "run").stdout)[0]
    assert first.endswith(runner) if runner else first.startswith("SAW my_app")


def test_the_environment_overrules_a_runner_in_a_file_and_config_overrules_both(project, host):
    env = {f"CARGO_TARGET_{host.upper().replace('-', '_')}_RUNNER": "tools/run variable"}
    assert "run variable" in seen(same_as_cargo(project, "test", "--target", host, env=env).stdout)[0]
    write_lines(project / ".cargo/config.toml", [f"target.{host}.runner = 'tools/run file'"])
    assert "run variable" in seen(same_as_cargo(project, "run", env=env).stdout)[0]
    option = f"target.{host}.runner='tools/run option'"
    assert "run option" in seen(same_as_cargo(project, "--config", option, "run", env=env).stdout)[0]


@pytest.mark.parametrize("arguments", [
    ["run", "-j2", "-Fextra", "-qp", "my-app", "first", "--release", "--target-dir", "x", "--config", "y", "--", "z"],
    ["-q", "--color", "never", "--config", "env.A='1'", "r", "--config=env.B='2'", "--", "-r"],
    ["--config", "env.A='1'", "run", "--config=env.B='2'", "--message-format", "short", "-"],
    ["again", "last"]])
def test_words_mean_what_they_mean_to_cargo(project, arguments):
    write_lines(project / ".cargo/config.toml", ["alias.go = 'run --bin my-app'", "alias.again = ['go', '--', 'a b']"])
    assert "not optimised" in same_as_cargo(project, *arguments).stderr


@pytest.mark.parametrize("arguments, folder, optimised", [
    (["-qrpmy-app"], "release", True), (["--profile", "release-lto"], "release-lto", True),
    (["--profile=slow"], "slow", False), (["--profile=tuned"], "tuned", True)])
def test_any_profile_has_lines_and_is_judged_by_what_was_built(project, arguments, folder, optimised):
    write_lines(project / ".cargo/config.toml", ["profile.release.debug = 0", "profile.slow.strip = 'symbols'"])
    result = perfwalk("record", "--cargo", "run", *arguments, cwd=project, env={"CARGO_PROFILE_DEV_DEBUG": "false"})
    assert ("not optimised" not in result.stderr) == optimised
    assert "main.rs" in tool("readelf", "--debug-dump=info", "--dwarf-depth=1", project / "target/perfwalk" / folder / "my-app")


@pytest.mark.parametrize("arguments, env", [
    (["test"], {}), (["test"], {"END_a": "3"}), (["test"], {"END_a": "abort"}), (["test", "--no-fail-fast"], {"END_a": "3"}),
    (["test", "--test", "b"], {"END_b": "abort"}), (["test", "--test=b", "--no-fail-fast"], {"END_b": "3"}),
    (["test", "--tests", "name", "--", "--no-fail-fast"], {"END_a": "101"}),
    (["bench", "--profile=dev", "--test", "a", "--test", "b"], {}),
    (["run"], {"END_my_app": "7"}), (["run"], {"END_my_app": "abort"})])
def test_programs_run_in_order_stop_and_end_as_under_cargo(project, arguments, env):
    same_as_cargo(project, *arguments, env=env)


@pytest.mark.parametrize("arguments, env", [(["test", "--test", "a"], {}), (["test", "--no-fail-fast"], {"END_a": "3"})])
def test_with_perf_the_programs_see_the_same_and_the_file_arrives(project, arguments, env):
    same_as_cargo(project, *arguments, env=env, own=["--perf"])
    assert b"hunter2" not in tool("perf", "report", "--header-only", "-i", project / "perf.data").encode()


def test_doc_tests_are_said_to_be_left_out_where_cargo_would_run_them(project):
    for arguments in (["test"], ["test", "--tests"]):
        expected = subprocess.run(["cargo", *arguments], cwd=project, input="", capture_output=True, text=True)
        said = perfwalk("record", "--cargo", *arguments, cwd=project).stderr
        assert ("doc tests are left out" in said) == ("Doc-tests" in expected.stderr)
    assert "doc tests cannot be recorded" in perfwalk("record", "--cargo", "test", "--doc", cwd=project, status=1).stderr


def test_cargos_own_failures_and_output_reach_the_user(project):
    for option in ("--bin=other", "--profile=other", "--manifest-path=other/Cargo.toml"):
        expected = subprocess.run(["cargo", "run", option], cwd=project, capture_output=True, text=True)
        assert expected.stderr in perfwalk("record", "--cargo", "run", option, cwd=project, status=expected.returncode).stderr
    assert '"reason":"build-finished"' in perfwalk("record", "--cargo", "run", "--message-format=json", cwd=project).stdout
    assert "run, test or bench" in perfwalk("record", "--cargo", "build", cwd=project, status=2).stderr


def test_a_build_directory_of_the_users_stays_untouched(project, tmp_path):
    setting = f"build.build-dir='{tmp_path}/built'"
    perfwalk("record", "--cargo", "run", "--config", setting, "--target-dir", tmp_path / "target", cwd=project)
    perfwalk("cargo", "check", "--config", setting, cwd=project)
    assert (tmp_path / "target/perfwalk/debug/my-app").exists() and not (tmp_path / "built").exists()


@pytest.mark.parametrize("env", [{}, {"RUSTC_WRAPPER": "../tools/wrap"}])
def test_a_timed_build_runs_the_users_wrapper_and_hides_its_own(project, tmp_path, env):
    write_lines(project / "tools/wrap", ["#!/bin/sh", f'echo "$@" >>{tmp_path}/wrapped; exec "$@"']).chmod(0o755)
    write_lines(project / ".cargo/config.toml", ["build.rustc-wrapper = 'tools/wrap'", "alias.go = 'run'"])
    arguments, folder = ["--offline", "go", "first", "--target-dir", "x"], project / "my app"
    expected = tool("cargo", *arguments, cwd=folder, env={**os.environ, **env}, input="")
    result = perfwalk("cargo", *arguments, cwd=folder, env=env)
    assert [line for line in seen(result.stdout) if "LD_LIBRARY_PATH" not in line] == [
        line for line in seen(expected) if "LD_LIBRARY_PATH" not in line]
    assert "-Ztime-passes" in (tmp_path / "wrapped").read_text()
    assert len(report("crates", folder / "cargo-build.jsonl")["units"]) == 2


def test_a_program_is_built_once_and_run_many_times(project):
    once = seen(perfwalk("record", "--cargo", "run", cwd=project).stdout)
    assert once and seen(perfwalk("record", "--repeat", 3, "--cargo", "run", cwd=project).stdout) == 3 * once
