"""Every fuzz target on its seeds and past findings, and on seeded truncations and mutations of them."""
import pytest
from fuzz.seeds import write_seeds
from support.cli import PERFWALK, tool

REPLAY = PERFWALK.parent / "replay"
VARIANTS = 40


@pytest.mark.parametrize("target", tool(REPLAY).split() if REPLAY.exists() else [])
def test_target_survives(target, tmp_path):
    seeds = write_seeds(target, tmp_path)
    if not seeds and target in ("pdb", "pe"):
        pytest.skip("clang and lld-link are not installed")
    if not seeds and target == "self-profile":
        pytest.skip("rustc is not installed")
    assert seeds
    assert int(tool(REPLAY, target, VARIANTS, *seeds, timeout=120)) == len(seeds) * (VARIANTS + 1)
