import json

import pytest
from typer.testing import CliRunner

from nestkey.cli import app
from nestkey.device import discovery
from nestkey.device.virtual import VirtualKey

PIN = "4711"


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    """The tool sees only the keys that a test starts, never a developer's own."""
    home = tmp_path_factory.mktemp("s")
    monkeypatch.setenv("XDG_STATE_HOME", str(home))
    monkeypatch.delenv("NESTKEY_KEY", raising=False)
    monkeypatch.setattr(discovery.hid, "list_descriptors", list)
    monkeypatch.setattr(discovery, "HIDRAW_CLASS", home / "none")
    (home / "nestkey").mkdir()
    return home / "nestkey"


@pytest.fixture
def key(virtual_key_binary, state):
    with VirtualKey(virtual_key_binary, state) as key:
        yield key


@pytest.fixture
def nestkey():
    """Runs a command with `typed` lines as its input, and demands `status` and no traceback."""

    def run(*arguments, typed=(), status=0):
        text = "".join(f"{line}\n" for line in typed)
        result = CliRunner().invoke(app, list(map(str, arguments)), text, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


@pytest.fixture
def pin(key, nestkey):
    nestkey("pin", "set", typed=[PIN, PIN])
    return PIN
