"""Root is safe beside other users, no mount is kept busy, and no earlier recording is lost."""
import os
import shutil
import struct
import subprocess

import pytest
from support.binaries import build_id
from support.cli import PERFWALK, functions, need_perf, perfwalk, record, tool
from support.perf_data import BASIC, Event, PerfData
from support.screen import Screen
from support.users import IN_CONTAINER, inner_process, need_namespaces, need_root, program, running, share, user

OTHER = 54321
CRUNCH = """
#include <time.h>
__attribute__((noinline)) void crunch(void) { for (volatile int i = 0; i < 1000000; i++) {} }
void work(void) { while (clock() < CLOCKS_PER_SEC / 2) crunch(); }
"""


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SUDO_UID", raising=False)


@pytest.fixture
def shared(tmp_path):
    """A folder like /tmp, beside a private one that no test may change."""
    need_root()
    for name, mode in (("shared", 0o1777), ("private", 0o700)):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(mode)
    (tmp_path / "private/config").write_text("settings 1\n")
    yield tmp_path / "shared"
    assert {path.name: path.read_text() for path in (tmp_path / "private").iterdir()} == {"config": "settings 1\n"}


def give_away(path):
    os.chown(path, OTHER, OTHER, follow_symlinks=False)
    return path


def plant_link(path, target):
    path.symlink_to(target)
    return give_away(path)


def compile_c(output, text, *flags):
    tool("gcc", "-O1", "-g", "-D_GNU_SOURCE", "-x", "c", "-", "-o", output, *flags, input=text)
    return output


def export(folder, name, **options):
    return perfwalk("export", "--to", "folded", "-o", name, "-", stdin=b"main 3\n", cwd=folder, **options)


def recorded_command(path):
    return perfwalk("info", path).stdout


def copies(home):
    return sorted(path.parent.parent.name for path in (home / ".debug").rglob("elf") if ".build-id" not in path.parts)


# Outputs


@pytest.mark.parametrize("plant, name", [
    (lambda at: plant_link(at / "out", "../private/config"), "out"),
    (lambda at: plant_link(at / "out", "../private/absent"), "out"),
    (lambda at: plant_link(at / "runs", "../private"), "runs/config"),
    (lambda at: (plant_link(at / "next", "../private/config"), (at / "out").symlink_to("next")), "out"),
    (lambda at: (give_away(at).chmod(0o755), plant_link(at / "out", "../private/config")), "out"),
    (lambda at: (give_away(at).chmod(0o755), plant_link(at / "runs", "../private")), "runs/new"),
    (lambda at: ((at / "out").write_text("theirs 1\n"), give_away(at / "out")), "out"),
    (lambda at: (os.mkfifo(at / "out"), give_away(at / "out")), "out")],
    ids=["link", "dangling", "folder", "behind-own-link", "their-home", "folder-in-their-home", "file", "pipe"])
def test_what_another_user_planted_is_refused_by_every_writer(shared, plant, name):
    plant(shared)
    before = sorted(os.listdir(shared))
    assert "another user" in export(shared, name, status=1).stderr
    assert "another user" in perfwalk("cargo", "-o", name, "check", cwd=shared, status=1).stderr
    refusal = perfwalk("record", "-o", name, "--", "true", cwd=shared, status=1).stderr
    assert "another user" in refusal or (shared / name).is_fifo()
    assert sorted(os.listdir(shared)) == before


def test_links_of_the_sudo_user_and_links_within_one_user_s_folders_are_followed(shared):
    plant_link(shared / "out", "target")
    export(shared, "out", env={"SUDO_UID": str(OTHER)})
    assert (shared / "target").read_text() == "main 3\n"
    for name in ("app", "app/v2"):
        (shared / name).mkdir(0o755)
        give_away(shared / name)
    plant_link(shared / "app/current", "v2")
    export(shared, "app/current/../current/out")
    assert (shared / "app/v2/out").read_text() == "main 3\n"


def test_a_link_named_old_is_moved_and_not_followed(shared):
    need_perf()
    (shared / "perf.data").write_text("earlier")
    plant_link(shared / "perf.data.old", "../private/config")
    perfwalk("record", "--", "true", cwd=shared)
    assert (shared / "perf.data.old").read_text() == "earlier" and (shared / "perf.data.old.2").is_symlink()


def test_a_plain_user_hears_at_once_that_an_old_file_cannot_move(shared):
    with user("plain") as someone:
        common = someone.folder / "common"
        common.mkdir()
        common.chmod(0o1777)
        someone.perfwalk("record", "-o", "common/p.data", "--", "true")
        plant_link(common / "p.data.old", "nowhere")
        assert "p.data.old belongs to another user" in someone.perfwalk("record", "-o", "common/p.data", "--", "true", status=1).stderr


def test_perf_writes_our_file_even_if_its_name_is_swapped(shared, tmp_path):
    need_perf()
    (tmp_path / "perf").write_text(f"""#!/bin/sh
        for part in {shared}/*.part; do ln -sf ../private/config "$part"; done
        exec {shutil.which("perf")} "$@"
        """)
    (tmp_path / "perf").chmod(0o755)
    perfwalk("record", "--perf", "--", "true", "marked", cwd=shared, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert not (shared / "perf.data").is_symlink() and "marked" in recorded_command(shared / "perf.data")


# Earlier recordings


def test_old_is_always_the_previous_recording_and_failed_ones_are_kept_too(tmp_path):
    need_perf()
    for run in ("first", "second", "third", "fourth"):
        perfwalk("record", "--", "true", run, cwd=tmp_path)
    for run in ("fifth", "sixth"):
        perfwalk("record", "--", "false", run, cwd=tmp_path, status=None)
    expected = {"": "fourth", ".old": "third", ".old.2": "second", ".old.3": "first", ".failed": "sixth", ".failed.old": "fifth"}
    assert len(list(tmp_path.glob("perf.data*"))) == len(expected)
    for ending, run in expected.items():
        assert run in recorded_command(tmp_path / f"perf.data{ending}")


def test_earlier_files_move_up_as_far_as_the_first_gap(tmp_path):
    for ending in ("", ".old", ".old.3"):
        (tmp_path / f"out{ending}").write_text(f"was out{ending}")
    export(tmp_path, "out")
    assert {path.name: path.read_text() for path in tmp_path.glob("out*")} == {
        "out": "main 3\n", "out.old": "was out", "out.old.2": "was out.old", "out.old.3": "was out.old.3"}


def test_runs_that_end_together_lose_nothing(tmp_path):
    need_perf()
    gate, opener = os.pipe()
    runs = [subprocess.Popen([PERFWALK, "record", "--no-waits", "--", "sh", "-c", "echo; cat", f"run{number}"], cwd=tmp_path,
                             stdin=gate, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for number in range(4)]
    for run in runs:
        run.stdout.readline()
    os.close(opener)
    os.close(gate)
    for run in runs:
        run.communicate(timeout=60)
        assert run.returncode == 0
    names = sorted(path.name for path in tmp_path.glob("perf.data*"))
    assert names == ["perf.data", "perf.data.old", "perf.data.old.2", "perf.data.old.3"]
    commands = "".join(recorded_command(tmp_path / name) for name in names)
    assert all(f"run{number}" in commands for number in range(4))


# The cache of binaries


def test_a_mapping_s_name_does_not_lead_out_of_the_cache(tmp_path):
    need_perf()
    compile_c(tmp_path / "plugin.so", CRUNCH, "-shared", "-fPIC")
    compile_c(tmp_path / "host", """
        #include <dlfcn.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <sys/sendfile.h>
        int main(void) {
            char path[64];
            int fd = memfd_create("x/../../outside", 0);
            sendfile(fd, open("plugin.so", O_RDONLY), 0, 1 << 20);
            sprintf(path, "/proc/self/fd/%d", fd);
            ((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "work"))();
        }""")
    need_root()  # Only root can reach a deleted library.
    perfwalk("record", "--", "./host", cwd=tmp_path)
    (tmp_path / "plugin.so").unlink()
    assert set(os.listdir(tmp_path / "home")) <= {".debug", ".cache"} and not list(tmp_path.glob("outside*"))
    assert share(functions(tmp_path / "perf.data"), "crunch") > 0.5


@pytest.mark.parametrize("link", [".debug", ".debug/.build-id"])
@pytest.mark.parametrize("options", [[], ["--perf"]], ids=["own", "perf"])
def test_another_user_s_link_in_the_cache_is_not_followed(shared, link, options):
    need_perf()
    (shared / link).parent.mkdir(exist_ok=True)
    plant_link(shared / link, shared.parent / "private")
    compile_c(shared / "tool", CRUNCH + "int main(void) { work(); }")
    result = perfwalk("record", *options, "--", "./tool", cwd=shared, env={"HOME": str(shared)})
    assert options or "another user's link" in result.stderr


def test_root_with_another_user_s_home_keeps_its_copies_in_its_own(tmp_path):
    need_perf()
    need_namespaces()
    home = give_away(tmp_path / "home")
    compile_c(tmp_path / "tool", CRUNCH + "int main(void) { work(); }")
    (tmp_path / "root").mkdir()
    (tmp_path / "passwd").write_text(f"root:x:0:0::{tmp_path}/root:/bin/sh\n")
    script = 'mount --bind passwd /etc/passwd; "$0" record -- ./tool >&2; rm tool; "$0" top perf.data'
    assert "crunch" in tool("unshare", "--mount", "sh", "-ec", script, PERFWALK, cwd=tmp_path)
    assert os.listdir(home) == [] and copies(tmp_path / "root") == ["tool"]


def test_what_was_never_sampled_is_not_copied(tmp_path):
    need_perf()
    idle = compile_c(tmp_path / "idle", '#include <stdio.h>\n#include <unistd.h>\nint main(void) { puts(""); fflush(stdout); pause(); }')
    busy = compile_c(tmp_path / "busy", CRUNCH + '#include <stdio.h>\nint main(void) { puts(""); fflush(stdout); for (;;) crunch(); }')
    with running(idle) as first, running(busy) as second:
        perfwalk("record", "--no-waits", "--duration", 0.3, "-p", f"{first.pid},{second.pid}", cwd=tmp_path)
    assert copies(tmp_path / "home") == ["busy"]
    identity = build_id(busy)
    assert (tmp_path / f"home/.debug/.build-id/{identity[:2]}/{identity[2:]}/elf").read_bytes() == busy.read_bytes()


# Mounts


def on_a_mount(folder, steps):
    """A script that runs `steps` with a copy of `tool` on a mount, and then leaves the file `unmounted` if it could."""
    need_perf()
    need_namespaces()
    (folder / "image").mkdir()
    return f"mount -t tmpfs none image; mv tool image; {steps}; umount image; touch unmounted"


@pytest.mark.parametrize("ballast", [1, 40 << 20], ids=["small", "large"])
@pytest.mark.parametrize("steps", ["image/tool", "image/tool; rm image/tool", "image/tool; cp /bin/true image/tool"],
                         ids=["stays", "deleted", "rebuilt"])
def test_a_program_s_mount_can_be_unmounted_and_it_is_still_named(tmp_path, steps, ballast):
    compile_c(tmp_path / "tool", CRUNCH + f"char ballast[{ballast}] = {{1}}; int main(void) {{ work(); }}")
    tool("unshare", "--mount", PERFWALK, "record", "--", "sh", "-ec", on_a_mount(tmp_path, steps), cwd=tmp_path)
    assert (tmp_path / "unmounted").exists()
    assert share(functions(tmp_path / "perf.data"), "crunch") > 0.5


def test_the_live_view_keeps_no_mount_busy(tmp_path):
    compile_c(tmp_path / "tool", CRUNCH + '#include <unistd.h>\nint main(void) { while (access("seen", F_OK)) crunch(); }')
    script = f"cd {tmp_path}; {on_a_mount(tmp_path, 'image/tool')}"
    with Screen(["unshare", "--mount", PERFWALK, "live", "--", "sh", "-ec", script]) as screen:
        screen.wait_for("crunch")
        (tmp_path / "seen").touch()
        screen.wait((tmp_path / "unmounted").exists)


# Generated code


@pytest.fixture
def generator(tmp_path):
    need_perf()
    need_namespaces()
    return program(tmp_path, "generates_code")


def with_own_tmp(steps):
    """The test's folder may be under /tmp, so it is reached as the working directory."""
    return [*IN_CONTAINER, f"set -e; mount -t tmpfs none /tmp; {steps}"]


@pytest.mark.parametrize("steps", ["./generates_code early; umount /tmp", "exec ./generates_code late"],
                         ids=["unmounted", "written-as-the-container-ends"])
def test_a_container_s_map_is_kept_without_holding_its_folder(generator, steps):
    result = perfwalk("record", "--", *with_own_tmp(steps), cwd=generator.parent)
    assert "busy" not in result.stderr
    assert share(functions(generator.parent / "perf.data"), "generated_loop") > 0.5


@pytest.mark.parametrize("prefix", ["", "../../../.."], ids=["absolute", "dots"])
def test_a_link_in_a_container_leads_to_its_own_file_and_not_the_host_s(generator, tmp_path, prefix):
    maps = tmp_path / "maps"
    maps.mkdir()
    steps = f"exec ./generates_code link {prefix}{maps}/perf-1.map stay"
    (maps / "perf-1.map").write_text("1 7fffffffffff secret_of_the_host\n")
    with running(*with_own_tmp(f"mkdir -p {maps}; mount -t tmpfs none {maps}; {steps}"), cwd=tmp_path) as outer:
        pid = inner_process(outer)
        perfwalk("record", "--duration", 0.3, "-p", pid, cwd=tmp_path)
        by_perf = functions(record(tmp_path / "by-perf.data", ["sleep", "0.3"], "-p", pid))
    for rows in (functions(tmp_path / "perf.data"), by_perf):
        assert "secret_of_the_host" not in rows and share(rows, "generated_loop") > 0.5


def write_map(path):
    path.write_text("10000 1000 planted\n")


def write_dump(path):
    name = b"planted\0"
    load = struct.pack("<IIQIIQQQQ", 0, 56 + len(name) + 16, 0, 1, 1, 0x10000, 0x10000, 16, 1) + name + bytes(16)
    path.write_bytes(struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0) + load)


@pytest.mark.parametrize("name, write", [("perf-4194999.map", write_map), ("jit-4194999.dump", write_dump)], ids=["map", "dump"])
@pytest.mark.parametrize("kind", ["own", "foreign", "foreign-link", "pipe", "device"])
def test_names_are_read_only_from_a_regular_file_that_was_not_planted(shared, name, write, kind):
    data = PerfData([Event(BASIC)])
    data.mmap("//anon", 0x10000, 0x1000, pid=4194999)
    if name.endswith(".dump"):
        data.mmap(str(shared / name), 0x20000, 0x1000, pid=4194999)
    data.sample(0x10004, pid=4194999, time=1000)
    (shared / "perf.data").write_bytes(data.as_pipe())
    write(shared / "real")
    if kind == "foreign-link":
        plant_link(shared / name, "real")
    elif kind == "pipe":
        os.mkfifo(shared / name)
    elif kind == "device":
        (shared / name).symlink_to("/dev/zero")
    else:
        (shared / "real").rename(shared / name)
    if kind == "foreign":
        give_away(shared / name)
    assert ("planted" in functions("perf.data", cwd=shared, timeout=20)) == (kind == "own")
