"""An owner's folder and virtual keys, each with a PIN."""

import pytest
from mnemonic import Mnemonic

import backups
from backups import FILE, SEED, WORDS
from nestkey.device.virtual import VirtualKey
from rig import (
    HYBRID_87,
    PIN,
    connect,
    verified_passkey,
)


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """A folder with nothing but the words."""
    monkeypatch.chdir(tmp_path)
    WORDS.write_text(Mnemonic("english").to_mnemonic(SEED))


@pytest.fixture
def key(key):
    backups.pinned(key)
    return key


@pytest.fixture
def other(virtual_key_binary, folder):
    """A second key, which the tool finds only by --key."""
    with VirtualKey(virtual_key_binary, folder) as other:
        backups.pinned(other)
        yield other


@pytest.fixture
def untouched(virtual_key_binary, folder):
    """A second key that nobody touches, so a command that asks for that ends with status 6."""
    with VirtualKey(virtual_key_binary, folder, touch="never") as untouched:
        backups.pinned(untouched)
        yield untouched


@pytest.fixture
def backup(nestkey, key):
    def run(command, *arguments, on=key, typed=(PIN,), status=0):
        if command == "enable":
            on.restart()
        return nestkey("backup", command, *arguments, "-k", on.socket, typed=typed, status=status)

    return run


@pytest.fixture
def passkey(key, backup):
    """It is in FILE."""
    backup("enable", WORDS)
    passkey, _ = verified_passkey(connect(key), HYBRID_87, {"id": b"1", "name": "covered"})
    backup("create", FILE)
    return passkey
