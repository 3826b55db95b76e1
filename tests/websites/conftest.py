import os
import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    """The tool keeps nothing in a developer's own folders."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("s")))
    monkeypatch.delenv("NESTKEY_KEY", raising=False)


@pytest.fixture
def on_path(virtual_key_binary, monkeypatch):
    """This checkout's tool and virtual key."""
    folders = virtual_key_binary.parent, Path(sys.executable).parent, os.environ["PATH"]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))


@pytest.fixture
def go():
    return shutil.which("go") or pytest.skip("go is not installed")
