"""Keeps every test away from the user's caches and from the network."""
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    for variable, folder in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")):
        os.environ.setdefault(variable, str(Path.home() / folder))
    for variable in ("DEBUGINFOD_URLS", "DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "NO_COLOR", "COLUMNS", "LINES"):
        os.environ.pop(variable, None)
    os.environ.update(HOME=str(tmp_path_factory.mktemp("home")), LC_ALL="C.UTF-8")
