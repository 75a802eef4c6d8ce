"""Runs the cmocka programs, so that one run counts every test."""
import subprocess

import pytest
from support.cli import PERFWALK, ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c")))
def test_unit_program(name):
    result = subprocess.run([PERFWALK.parent / "unit" / name], cwd=ROOT, capture_output=True, text=True,
                            errors="replace", timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    if "[  SKIPPED ]" in result.stdout + result.stderr:
        pytest.skip(f"{name} skipped some of its tests")
