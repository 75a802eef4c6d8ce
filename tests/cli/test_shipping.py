"""What is installed and packed works outside the checkout."""
import os
import subprocess
import tarfile

import pytest
from support.cli import PERFWALK, ROOT, tool

pytestmark = pytest.mark.skipif(PERFWALK != ROOT / "build/perfwalk", reason="only the release build is shipped")


def make(*arguments):
    """The program under test is taken as it is."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return tool("make", "-s", "-C", ROOT, "-o", "build/perfwalk", *arguments, env=environment)


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_install_deb_and_uninstall(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt")
    assert {"bin/perfwalk", "share/man/man1/perfwalk.1", "share/bash-completion/completions/perfwalk",
            "share/zsh/site-functions/_perfwalk", "share/fish/vendor_completions.d/perfwalk.fish",
            "share/doc/perfwalk/docs/reports.md"} <= set(files_in(stage / "opt"))
    assert "The way to finding 1" in tool(stage / "opt/bin/perfwalk", "share/doc/perfwalk/examples/demo.pb.gz", cwd=stage / "opt")
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt")
    assert files_in(stage) == []

    make("install", f"DESTDIR={tmp_path}/deb", "PREFIX=/usr")
    (tmp_path / "build").mkdir()
    tool("dpkg-shlibdeps", "--version")
    tool(ROOT / ".make/deb", "deb", "1.2", cwd=tmp_path)
    [package] = (tmp_path / "build").iterdir()
    assert "libdw1" in tool("dpkg-deb", "--field", package, "Depends")
    tool("dpkg-deb", "--extract", package, tmp_path / "root")
    assert "The way to finding 1" in tool(tmp_path / "root/usr/bin/perfwalk", "-", input="main;work 1\n", cwd=tmp_path)


def test_the_tarball_holds_every_source(tmp_path):
    make("dist", f"DIST={tmp_path}/dist.tar.gz")
    with tarfile.open(tmp_path / "dist.tar.gz") as tarball:
        names = {name.split("/", 1)[1] for name in tarball.getnames()}
    assert {str(path.relative_to(ROOT)) for top in ("core", "loaders", "tui", ".make") for path in (ROOT / top).rglob("*")} <= names
    assert not any(name.startswith(("build", ".git/")) for name in names)


def test_plain_make_names_what_is_missing_and_installs_nothing():
    result = subprocess.run([ROOT / ".make/packages", "check", "build"], env={**os.environ, "CC": "no-such-compiler"},
                            capture_output=True, text=True)
    assert result.returncode == 1 and "apt-get install gcc" in result.stderr and "dnf install gcc" in result.stderr
