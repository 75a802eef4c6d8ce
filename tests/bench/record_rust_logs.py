#!/usr/bin/env python3
"""Makes -Ztime-passes logs whose right answers are known, from Debian's librust-*-dev packages.

usage: record_rust_logs.py FOLDER JOBS... [--json] [--release] [--toolchain NAME]

For each job count it leaves NAME.log, NAME.truth.tsv (line, invocation, package), NAME.cargo-timing.html and
NAME.target in FOLDER. A rustc wrapper tags each time line with its invocation; the tags are then taken out of the log
and of cargo's copies.
"""
import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# None of these is in the corpus's router build. Each is the Debian package librust-NAME-dev.
CRATES = """adler arrayvec base64 bit-vec bitflags byteorder crc32fast crossbeam-utils fixedbitset getopts glob heck hex
humantime indexmap lazy_static matches num-integer paste percent-encoding rustc-demangle semver shlex termcolor
walkdir""".split()
WRAPPER = r"""#!/bin/bash
[ -n "$CARGO_CRATE_NAME" ] || exec "$@"
set -o pipefail
{ "$@" 2>&1 >&3 | sed -u "s/^time:/@$$ $CARGO_PKG_NAME@&/" >&2; } 3>&1
"""
TAG = re.compile(r"^@(\d+) (\S+)@", re.MULTILINE)


def make_workspace(folder: Path) -> None:
    (folder / "src").mkdir()
    (folder / ".cargo").mkdir()
    (folder / "src/main.rs").write_text('fn main() { println!("{}", hex::encode("sample")); }\n')
    (folder / "Cargo.toml").write_text('[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2018"\n'
                                       "[dependencies]\n" + "".join(f'{name} = "*"\n' for name in CRATES))
    (folder / ".cargo/config.toml").write_text('[source.crates-io]\nreplace-with = "debian"\n'
                                               '[source.debian]\ndirectory = "/usr/share/cargo/registry"\n')
    (folder / "wrapper").write_text(WRAPPER)
    (folder / "wrapper").chmod(0o755)


def keep_fingerprints(target: Path, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    for fingerprints in target.glob("*/.fingerprint"):
        shutil.copytree(fingerprints, copy / fingerprints.relative_to(target))
    for output in copy.glob("*/.fingerprint/*/output-*"):
        status = output.stat()
        output.write_text(TAG.sub("", output.read_text()))
        os.utime(output, ns=(status.st_atime_ns, status.st_mtime_ns))


def record(workspace: Path, jobs: int, options: argparse.Namespace) -> None:
    style = "json" if options.json else "text"
    stem = options.folder / f"{options.toolchain}-{style}-j{jobs}-{'release' if options.release else 'build'}"
    shutil.rmtree(workspace / "target", ignore_errors=True)
    settings = {"RUSTC_BOOTSTRAP": "1", "RUSTC_WRAPPER": str(workspace / "wrapper"),
                "RUSTUP_TOOLCHAIN": options.toolchain,
                "RUSTFLAGS": "-Ztime-passes" + " -Ztime-passes-format=json" * options.json}
    command = ["cargo", "build", "--offline", "--timings", f"-j{jobs}"] + ["--release"] * options.release
    result = subprocess.run(command, cwd=workspace, env={**os.environ, **settings}, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr[-2000:])
    tags = ((number, TAG.match(line)) for number, line in enumerate(result.stderr.split("\n"), 1))
    Path(f"{stem}.truth.tsv").write_text("".join(f"{number}\t{tag[1]}\t{tag[2]}\n" for number, tag in tags if tag))
    Path(f"{stem}.log").write_text(TAG.sub("", result.stderr))
    shutil.copy(workspace / "target/cargo-timings/cargo-timing.html", f"{stem}.cargo-timing.html")
    keep_fingerprints(workspace / "target", Path(f"{stem}.target"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", type=int, nargs="+")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--release", action="store_true")
    parser.add_argument("--toolchain", default="stable")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        make_workspace(Path(scratch))
        for jobs in options.jobs:
            record(Path(scratch), jobs, options)


if __name__ == "__main__":
    main()
