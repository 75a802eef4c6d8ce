"""What decides a build's elapsed time, and which items of the source the compiler spends it on."""
import json
import os
import re

import pytest
from support.cli import FIXTURES, corpus, functions, need, perfwalk, report, stacks, tool
from support.rust import DEBIAN_CRATES, write_lines, write_slow_project
from support.screen import explorer

SECOND = 1_000_000_000
UNSTABLE = {**os.environ, "RUSTC_BOOTSTRAP": "1"}


def package(folder, name, source, *needs, manifest=(), script=None, program=False):
    need("cargo")
    write_lines(folder / name / "Cargo.toml", ["[package]", f'name = "{name}"', 'version = "0.1.0"', 'edition = "2021"',
                                               *manifest, "[dependencies]", *[f'{n} = {{ path = "../{n}" }}' for n in needs]])
    write_lines(folder / name / ("src/main.rs" if program else "src/lib.rs"), [source])
    if script:
        write_lines(folder / name / "build.rs", [script])
    return folder / name


def sleeping(seconds):
    return f"fn main() {{ std::thread::sleep(std::time::Duration::from_secs_f64({seconds})) }}"


@pytest.fixture(scope="module")
def held_up(tmp_path_factory):
    """`app` needs `middle` and `quick`, and `middle` needs `slow`, whose build script sleeps for two seconds."""
    folder = tmp_path_factory.mktemp("held")
    package(folder, "slow", "pub fn f() {}", script=sleeping(2.0))
    package(folder, "middle", "pub fn f() { slow::f() }", "slow")
    package(folder, "quick", "pub fn f() {}")
    app = package(folder, "app", "fn main() { middle::f(); quick::f() }", "middle", "quick", program=True)
    perfwalk("cargo", "build", "--offline", "--timings", "--target-dir", folder / "target", cwd=app)
    return app


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    app = package(tmp_path_factory.mktemp("scripted"), "app", "fn main() {}", script=sleeping(1.5), program=True)
    perfwalk("cargo", "build", "--offline", cwd=app)
    return app / "cargo-build.jsonl"


CHAIN = ["slow (build script)", "slow (build script run)", "slow (lib)", "middle (lib)", "app (bin)"]


def test_a_build_script_that_waits_is_the_slowest_unit_and_is_not_taken_for_work(scripted):
    build = report("crates", scripted)
    run = build["units"][0]
    assert run["kind"] == "build-script-run" and run["total"] >= 1.5 * SECOND and run["cpu"] < 0.3 * SECOND
    assert run["total"] < build["elapsed"] == report("info", scripted)["elapsed"]
    assert "so it waits for something" in " ".join(perfwalk("crates", scripted).stdout.split())


def test_the_critical_path_is_the_chain_that_was_planted(held_up):
    build = report("crates", held_up / "cargo-build.jsonl")
    assert build["critical_path"] == CHAIN
    units = {unit["label"]: unit for unit in build["units"]}
    assert units["quick (lib)"]["slack"] > SECOND and units["slow (build script run)"]["slack"] == 0


def test_the_critical_path_follows_cargo_s_own_graph_and_times(held_up):
    graph = json.loads(tool("cargo", "build", "--offline", "-Zunstable-options", "--unit-graph", cwd=held_up, env=UNSTABLE))

    def label(unit):
        kind = {"custom-build": "build script"}.get(unit["target"]["kind"][0], unit["target"]["kind"][0])
        return f"{re.search('([a-z]+)#', unit['pkg_id'])[1]} ({kind}{' run' * (unit['mode'] == 'run-custom-build')})"

    edges = {(label(graph["units"][edge["index"]]), label(unit)) for unit in graph["units"] for edge in unit["dependencies"]}
    assert set(zip(CHAIN, CHAIN[1:])) <= edges
    page = report("crates", held_up.parent / "target/cargo-timings/cargo-timing.html")
    assert page["critical_path"] == CHAIN
    cargo_s = {unit["label"]: unit["total"] for unit in page["units"]}
    for unit in report("crates", held_up / "cargo-build.jsonl")["units"]:
        assert unit["total"] == pytest.approx(cargo_s[unit["label"]], abs=0.5 * SECOND)


def test_the_explorer_opens_on_the_critical_path_in_seconds_and_the_timeline_marks_it(held_up):
    with explorer(held_up / "cargo-build.jsonl") as screen:
        screen.wait_for("◀ hot").settle()
        assert "run_build_script" in screen.cursor and re.search(r"2\.\d\d s", screen.cursor)
        assert re.search(r"compile time [\d.]+ s in [\d.]+ s elapsed", screen.line(0))
        screen.press("6").wait_for("marks the critical path")
        rows = {line[:26].strip(): line[34:] for line in screen.lines}
        assert ">>>>" in rows["slow (build script run)"] and ">" not in rows["quick (lib)"]


@pytest.mark.parametrize("settings", [{"CARGO_BUILD_BUILD_DIR": "elsewhere"}, {"CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT": "true"}],
                         ids=["build-dir", "new-layout"])
def test_each_layout_and_setting_gives_one_whole_build(tmp_path, settings):
    package(tmp_path, "twice", "", manifest=["[lib]", "proc-macro = true"])
    app = package(tmp_path, "app", "fn main() {}", "twice", script="fn main() {}", program=True)
    env = {"RUSTC_BOOTSTRAP": "1", **settings}
    tool("cargo", "build", "--offline", cwd=app, env={**os.environ, **env, "RUSTFLAGS": "-Ztime-passes"})
    compiled = ["app (bin)", "app (build script)", "twice (proc-macro)"]
    assert sorted(unit["label"] for unit in report("crates", app, env=env)["units"]) == compiled
    assert len(report("info", app, env=env)["events"]) == 1
    perfwalk("cargo", "build", "--offline", cwd=app, env=env)
    recorded = sorted(unit["label"] for unit in report("crates", app / "cargo-build.jsonl")["units"])
    assert recorded == sorted([*compiled, "app (build script run)"])


def test_a_new_record_keeps_the_last_and_diffs_against_one_of_the_first_release(tmp_path):
    app = package(tmp_path, "app", "fn main() {}", program=True)
    old = (FIXTURES / "seeds/cargo-record/version-1.jsonl").read_bytes()
    (app / "cargo-build.jsonl").write_bytes(old)
    perfwalk("cargo", "--items", "check", "--offline", cwd=app)
    assert (app / "cargo-build.jsonl.old").read_bytes() == old
    diff = report("diff", app / "cargo-build.jsonl.old", app / "cargo-build.jsonl")
    assert diff["total"] == report("top", app / "cargo-build.jsonl")["total"]


def test_a_build_that_fails_gives_its_passes_and_says_why_there_are_no_items(tmp_path):
    app = package(tmp_path, "app", 'fn main() { let _: u8 = "text"; }', program=True)
    perfwalk("cargo", "--items", "check", "--offline", cwd=app, status=101)
    build = report("crates", app / "cargo-build.jsonl")
    assert build["units"][0]["failed"] and any("lacks the names of its queries" in note for note in build["notes"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = write_slow_project(tmp_path_factory.mktemp("shop"))
    build = ["build", *DEBIAN_CRATES, "--target-dir", "timed"]
    perfwalk("cargo", "--items", *build, cwd=folder, timeout=300)
    perfwalk("cargo", "--items", "-o", "optimised.jsonl", *build, "--config", "profile.dev.package.shop.opt-level=3",
             "--config", "profile.dev.incremental=false", cwd=folder, timeout=300)
    return folder


@pytest.mark.slow
def test_the_planted_function_constant_and_derive_are_the_costliest_items(shop):
    record = shop / "cargo-build.jsonl"
    build = report("crates", record)
    assert {(item["name"], item["file"], item["line"], item["package"]) for item in build["items"][:3]} == {
        ("#[derive(Deserialize)] shop::model::Order", "src/model.rs", 4, "shop"),
        ("shop::tally", "src/main.rs", 4, "shop"), ("shop::CHECKSUM", "src/main.rs", 3, "shop")}
    listed = functions(record, "-n", 0)
    for item in build["items"][:3]:
        assert listed[item["name"]]["total"] == pytest.approx(item["total"], rel=0.001)
    assert next(unit for unit in build["units"] if unit["package"] == "syn")["pulled_in_by"] == ["serde_derive", "serde", "shop"]

    assert not list(shop.rglob("*.llvm_timings.json"))
    rows = map(json.loads, (shop / "optimised.jsonl").read_text().splitlines())
    items = next(row for row in rows if row["record"] == "items")

    def named_share(is_wanted):
        costs = [(item is not None, time) for phase, _, _, item, time in items["costs"] if is_wanted(phase)]
        return sum(time for named, time in costs if named) / sum(time for _, time in costs)

    analysis = ("type_check_crate", "coherence_checking", "MIR_borrow_checking", "MIR_effect_checking", "misc_checking_1",
                "misc_checking_3", "lint_checking", "privacy_checking_modules", "analysis")
    assert named_share(lambda phase: phase in analysis) >= 0.85
    assert named_share(lambda phase: phase.startswith("LLVM")) >= 0.70

    with explorer(record, cwd=shop) as screen:
        screen.wait_for("◀ hot").settle()
        assert any(name in screen.cursor for name in ("Order", "tally", "CHECKSUM"))
        assert re.search(r"(model|main)\.rs:[34]", screen.text) and "over all passes" in screen.text


def test_a_slow_pass_without_items_gives_the_command_for_them(tmp_path):
    source = "".join(f"pub fn f{n}(v: &[u32]) -> u32 {{ v.iter().map(|x| x + {n}).sum() }}\n" for n in range(400))
    app = package(tmp_path, "app", source)
    perfwalk("cargo", "check", "--offline", cwd=app)
    with explorer(app / "cargo-build.jsonl") as screen:
        screen.wait_for("◀ hot").settle()
        assert "perfwalk cargo --items check --offline" in " ".join(screen.text.split())


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    for name in ("first", "second"):
        write_lines(folder / f"{name}.rs", ["pub const SLOW: u64 = { let mut i = 0; while i < 50_000 { i += 1 } i };"])
        tool("rustc", "--crate-type=lib", "--emit=metadata", f"{name}.rs", f"-Zself-profile={folder}/out", *["--crate-name", name] * (name == "first"),
             "-Zself-profile-events=default,args", cwd=folder, env=UNSTABLE)
    return folder / "out"


def test_self_profiles_open_alone_or_by_the_folder(profiles):
    assert {path[0] for path in stacks(profiles)} == {"first", "second"}
    assert report("crates", next(profiles.glob("first*")))["items"][0]["name"] == "first::SLOW"


def test_a_cut_self_profile_gives_what_it_has_and_a_note(profiles, tmp_path):
    whole = next(profiles.glob("first*")).read_bytes()
    (tmp_path / "cut.mm_profdata").write_bytes(whole[:-200])
    assert "cut short" in " ".join(report("info", tmp_path / "cut.mm_profdata")["notes"])


# measureme's own tests expect these counts.
@pytest.mark.parametrize("name, counts, self_time", [
    ("v8", "6,429 activities, 2,258 queries, 2,235 hashings, 0 sizes", "911,223,600"),
    ("v9", "5,125 activities, 1,877 queries, 1,844 hashings, 24 sizes", "75,656,085")])
def test_measureme_s_files_give_its_counts(name, counts, self_time):
    text = " ".join(perfwalk("info", corpus(f"self-profile/{name}.mm_profdata.gz")).stdout.split())
    assert counts in text and f"{self_time} ns" in text


def test_a_command_about_code_says_that_a_build_has_none(scripted):
    assert "a Rust build" in perfwalk("types", scripted, status=1).stderr
