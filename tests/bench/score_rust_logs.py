#!/usr/bin/python3
"""Prints how well each log that has a truth file is attributed, in percent of its time lines.

usage: score_rust_logs.py FOLDER...
"""
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.cli import report  # noqa: E402
from support.rust import score  # noqa: E402


def score_log(log: Path, *options: object) -> dict[str, float]:
    # From standard input, so that a target directory beside the log is not found.
    return score(report("crates", "-", *options, stdin=log.read_bytes())["units"], log.with_suffix(".truth.tsv"))


def main() -> None:
    print(f"{'':30}{'log alone':>24}{'named with':>18}")
    print(f"{'':30}{'grouped':>8}{'named':>8}{'listed':>8}{'timings':>9}{'target':>9}")
    for log in sorted(log for folder in sys.argv[1:] for log in Path(folder).glob("*.log")):
        if not log.with_suffix(".truth.tsv").exists():
            continue
        row = f"{log.stem:30}" + "".join(f"{share:8}" for share in score_log(log).values())
        for option, suffix in (("--timings", ".cargo-timing.html"), ("--target-dir", ".target")):
            aid = log.with_suffix(suffix)
            row += f"{score_log(log, option, aid)['named'] if aid.exists() else '-':>9}"
        print(row)


if __name__ == "__main__":
    sys.exit(__doc__) if len(sys.argv) < 2 else main()
