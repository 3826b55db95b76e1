"""The steps of docs/backup.md, and the files of its first release."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import backups
import frozen_stores
from backups import FILE, WORDS
from dev.checkout import ROOT
from nestkey.device.virtual import VirtualKey, wait_for_socket
from nestkey.errors import Status
from processes import in_background
from rig import (
    ES256,
    PIN,
    connect,
    verified_passkey,
)

DATA = ROOT / "tests" / "data"


def test_the_manuals_steps_work_from_words_and_from_a_spare(
    nestkey, key, other, virtual_key_binary, tmp_path_factory
):
    page = (ROOT / "docs" / "backup.md").read_text("utf-8")
    blocks = iter(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))

    def follow(on):
        on.restart()
        for line in next(blocks).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "nestkey"
            nestkey(*arguments, "--key", on.socket, typed=[PIN, "y"])

    WORDS.unlink()
    for on in key, other, key:
        follow(on)
    described = backups.populate(connect(key))
    follow(key)
    with VirtualKey(virtual_key_binary, tmp_path_factory.mktemp("k")) as new:
        backups.pinned(new)
        for on in other, new:
            follow(on)
            backups.check(connect(on), described)
    follow(key)
    assert next(blocks, None) is None


def test_a_file_of_version_1_restores_for_ever(key, backup):
    frozen = json.loads((DATA / "backup-v1.json").read_text("utf-8"))
    WORDS.write_text(frozen["words"])
    done = backup("restore", DATA / "backup-v1.bin", "--words", WORDS, "--json")
    assert (done["passkeys_added"], done["master_keys_added"], done["skipped"]) == (8, 2, [])
    backups.check(connect(key), frozen["credentials"])


def test_a_spare_of_version_1_keeps_its_recovery_key_for_ever(key, backup):
    frozen = json.loads((DATA / "backup-v1.json").read_text("utf-8"))
    Path("spare").write_text(frozen["spare"])
    key.stop()
    key.store.write_bytes(frozen_stores.contents())
    key.start()
    backup("restore", DATA / "backup-v1.bin")
    backup("spare", "spare")
    assert Path("spare").read_text() == frozen["spare"]


def test_at_a_terminal_the_pin_comes_before_the_replug_and_a_bar_shows(nestkey, key):
    def at_a_terminal(*arguments, replugs=False):
        keyboard, terminal = os.openpty()
        command = [sys.executable, "-m", "nestkey", "backup", *arguments]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        variables = os.environ | {"TERM": "xterm"}
        with subprocess.Popen(
            ["setsid", "--ctty", "--wait", *command, "--key", key.socket], env=variables, **streams
        ) as process:
            os.close(terminal)
            shown = b""
            with suppress(OSError):
                while more := os.read(keyboard, 4096):
                    shown += more
                    if shown.endswith(b"tries left): "):
                        os.write(keyboard, f"{PIN}\n".encode())
                    if replugs and b"Unplug the key" in shown:
                        key.restart()
                        replugs = False
        os.close(keyboard)
        assert process.returncode == 0 and shown.count(b"tries left") == 1, shown
        return shown.decode()

    time.sleep(10.1)  # The key's window.
    assert "10 seconds" in nestkey("backup", "enable", WORDS, typed=[PIN], status=Status.REFUSED)
    shown = at_a_terminal("enable", WORDS, replugs=True)
    assert shown.index("tries left") < shown.index("Unplug") < shown.index("Backup is on")
    verified_passkey(connect(key), ES256)
    assert re.search("Backing up.*100%", at_a_terminal("create", FILE))


def test_the_emulators_own_finger_gives_the_long_press(nestkey, image, folder):
    socket = folder / "key.sock"
    options = ["--touch=auto", "--socket", socket, "--flash", folder / "flash"]
    with in_background([sys.executable, "-m", "nestkey", "emulate", image, *options]) as key:
        wait_for_socket(socket, key)
        nestkey("pin", "set", "-k", socket, typed=[PIN, PIN])
        shown = nestkey("backup", "enable", WORDS, "-k", socket, typed=[PIN])
        assert "hold it for 3 seconds" in shown
        assert "Touch the key" in nestkey("backup", "create", FILE, "-k", socket, typed=[PIN])
        assert "lock it first" in nestkey("backup", "spare", "spare", "-k", socket, typed=[PIN])
