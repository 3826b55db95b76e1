"""`nestkey backup`, and what the other commands say of it, on virtual keys."""

import errno
import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from fido2 import cbor
from fido2.ctap2 import LargeBlobs
from fido2.ctap2.blob import _lb_pack
from mnemonic import Mnemonic

import backup_format
import backups
import frozen_stores
import store_layout
from backup_format import made_up_passkey
from backups import PUBLIC, SEED
from dev.checkout import ROOT
from nestkey.ceremonies.client import log_in, register
from nestkey.device.backup import Backup
from nestkey.device.virtual import VirtualKey, wait_for_socket
from nestkey.errors import Status
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    connect,
    flipped,
    refused,
    token,
    verified_passkey,
)

DATA = ROOT / "tests" / "data"
FILE, WORDS = Path("key.backup"), Path("words.txt")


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


def seal(master_keys=(), passkeys=()):
    FILE.write_bytes(backup_format.write([PUBLIC], master_keys, passkeys, per_piece=18))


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


def test_status_list_info_and_doctor_follow_what_is_covered(nestkey, key, backup):
    def coverage():
        listed = nestkey("passkeys", "list", "--json", typed=[PIN])
        return {it["user"]: it["backup"] for it in listed}

    def doctor():
        findings = nestkey("doctor", "--json")
        return next(it for it in findings if it["check"] == "backup")

    verified_passkey(connect(key), ES256, {"id": b"0", "name": "old"})
    assert re.search("Backup +off", backup("status", typed=()))
    assert "backup is off" in backup("create", FILE, typed=(), status=Status.REFUSED)
    shown = backup("enable", WORDS)
    assert "hostile computer" in shown and "1 passkey" in shown
    verified_passkey(connect(key), ES256, {"id": b"1", "name": "first"})
    assert "lacks 1 passkey" in backup("create", FILE)
    assert doctor()["level"] == "ok" and "out of date" not in nestkey("info")

    verified_passkey(connect(key), ES256, {"id": b"2", "name": "newer"})
    assert coverage() == {"old": "device-bound", "first": "covered", "newer": "pending"}
    assert re.search("old +only on this key", nestkey("passkeys", "list", typed=[PIN]))
    status = backup("status", "--json", typed=())
    assert status["recovery_keys"] == [backup_format.fingerprint(PUBLIC).hex()]
    assert [status[f"passkeys_{it}"] for it in ("covered", "pending", "device_bound")] == [1] * 3
    assert doctor()["level"] == "warning"
    for text in backup("status"), nestkey("info"), doctor()["message"]:
        assert "out of date: no backup covers 1 passkey." in text

    backup("create", FILE, "--yes")
    assert (
        coverage()["newer"] == "covered" and not nestkey("info", "--json")["backup"]["out_of_date"]
    )
    assert "brings it back" in nestkey("passkeys", "delete", "newer", typed=[PIN, "y"])
    assert sorted(os.listdir()) == [FILE.name, WORDS.name]


def test_all_500_passkeys_go_in_and_out_and_one_more_is_refused(nestkey, untouched, backup):
    passkeys = [made_up_passkey(b"%d" % it, b"%d.example" % (it % 7)) for it in range(500)]
    seal(passkeys=passkeys)
    backup("enable", WORDS)
    assert "Restored 500 passkeys" in backup("restore", FILE, "--words", WORDS)
    backup("create", FILE, "--yes")
    assert backup_format.read(FILE.read_bytes(), SEED).passkeys == passkeys
    listed = nestkey("passkeys", "list", "--json", typed=[PIN])
    assert [it["backup"] for it in listed] == ["covered"] * 500

    untouched.stop()
    untouched.store.write_bytes(frozen_stores.contents())
    untouched.start()
    shown = backup("restore", FILE, "--words", WORDS, on=untouched, status=Status.REFUSED)
    assert "adds 500 passkeys, and the key has room for 492" in shown
    assert connect(untouched).info.remaining_disc_creds == 492


def test_too_many_master_keys_or_large_blobs_are_named(key, backup, passkey):
    seal(master_keys=[os.urandom(32) for _ in range(10)])
    shown = backup("restore", FILE, "--words", WORDS, status=Status.REFUSED)
    assert "adds 10 master keys, and the key has 1 of its 10" in shown

    blobs = LargeBlobs(ctap := connect(key), *token(ctap, PERMISSION.LARGE_BLOB_WRITE))
    blobs.put_blob(bytes(32), os.urandom(3000))
    new = made_up_passkey(b"new")
    entry = cbor.encode(_lb_pack(backup_format.kdf(new.seed, 4), os.urandom(2000)))
    seal(passkeys=[replace(new, attributes=9, entry=entry)])
    assert "large blobs do not fit" in backup("restore", FILE, "--words", WORDS, status=1)


def test_a_restore_adds_says_what_it_skipped_and_changes_nothing_the_second_time(key, backup):
    own, _ = verified_passkey(connect(key), ES256, {"id": b"same"})
    rival = made_up_passkey(b"same", name=b"\x1b[2Jrival")
    seal(passkeys=[rival, made_up_passkey(b"later", algorithm=-999), made_up_passkey(b"new")])
    shown = backup("restore", FILE, "--words", WORDS)
    assert "Restored 1 passkey." in shown and "Backup is off" in shown and "\x1b" not in shown
    assert re.search(r"example.com +\\x1b\[2Jrival +this key has another passkey", shown)
    assert "lacks its algorithm" in shown
    again = backup("restore", FILE, "--words", WORDS, "--json")
    assert (again["passkeys_added"], again["passkeys_present"], len(again["skipped"])) == (0, 1, 2)
    log_in(connect(key), own)


def test_an_unplugged_restore_says_so_and_a_second_run_finishes(key, backup, monkeypatch):
    seal(passkeys=[made_up_passkey(b"%d" % it) for it in range(40)])
    write = Backup.write
    with monkeypatch.context() as patch:
        unplug = lambda done, _: done == 2 and key.restart()  # noqa: E731
        patch.setattr(Backup, "write", lambda self, pieces, _: write(self, pieces, unplug))
        assert "unfinished" in backup("restore", FILE, "--words", WORDS, status=Status.NO_KEY)
    done = backup("restore", FILE, "--words", WORDS, "--json")
    assert (done["passkeys_added"], done["passkeys_present"]) == (22, 18)


def test_a_bad_file_is_named_before_any_press(untouched, backup, passkey):
    good = FILE.read_bytes()
    header, pieces = backup_format.split(good)
    cases = [
        ("is empty", b""),
        ("not a nestkey backup", WORDS.read_bytes()),
        ("version 2", good[:14] + b"\2" + good[15:]),
        ("over 4 MiB", good + bytes(4 << 20)),
        *(("is damaged", good[:length]) for length in (15, 600, len(good) - 1, len(good) - 32)),
        *(("is damaged", flipped(good, at)) for at in (0, 15, 20, 600, 1201, 1210, -40, -1)),
        ("is damaged", good + b"\n"),
        ("is damaged", backup_format.join(header, [])),
        ("is damaged", backup_format.join(header, [bytes(8000)])),
        ("altered", backup_format.join(flipped(header, 600), pieces)),
        ("altered", backup_format.join(header, [pieces[0], flipped(pieces[1], 9)])),
        ("altered", backup_format.join(header, pieces[:1])),
        ("altered", backup_format.join(header, pieces[::-1])),
        ("another recovery key", backup_format.write([backup_format.public_key(bytes(32))])),
    ]
    for cause, contents in cases:
        FILE.write_bytes(contents)
        shown = backup("restore", FILE, "--words", WORDS, on=untouched, status=Status.BAD_FILE)
        assert cause in shown
    FILE.write_bytes(good)
    shown = backup("restore", FILE, on=untouched, status=Status.BAD_FILE)
    assert "another recovery key" in shown and "--words" in shown
    backup("spare", "spare", on=untouched)
    assert "not words" in backup("restore", FILE, "--words", "spare", status=Status.BAD_FILE)
    status = backup("status", "--json", on=untouched)
    assert (status["master_keys"], connect(untouched).info.remaining_disc_creds) == (0, 500)
    assert "nothing to add" in backup("restore", FILE, "--words", WORDS)


@pytest.mark.parametrize("mishap", ["full disk", "bad disk", "bad cable", "unplugged"])
def test_a_failed_backup_spares_the_good_file_and_covers_nothing(
    key, backup, passkey, monkeypatch, mishap
):
    good, create = FILE.read_bytes(), Backup.create
    verified_passkey(connect(key), ES256, {"id": b"2"})

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def garbled(self, _):
        header, pieces = create(self)
        return flipped(header, 99), pieces

    def unplugged(self, _):
        return create(self, lambda *_: key.restart())

    *change, cause, status = {
        "full disk": (os, "fsync", full, "No space left", Status.BAD_FILE),
        "bad disk": (os, "fsync", lambda it: os.ftruncate(it, 9), "other bytes", Status.BAD_FILE),
        "bad cable": (Backup, "create", garbled, "damaged on its way", Status.REFUSED),
        "unplugged": (Backup, "create", unplugged, "unplugged", Status.NO_KEY),
    }[mishap]
    with monkeypatch.context() as patch:
        patch.setattr(*change)
        assert cause in backup("create", FILE, "--yes", status=status)
    assert FILE.read_bytes() == good and sorted(os.listdir()) == [FILE.name, WORDS.name]
    assert backup("status", "--json")["passkeys_pending"] == 1
    assert backup("create", FILE, "--yes", "--json")["passkeys_covered"] == 2


def test_a_file_that_the_key_counts_on_is_kept_though_its_answer_is_lost(
    key, backup, passkey, monkeypatch
):
    def unheard(self, checksum):
        confirm(self, checksum)
        raise ConnectionResetError

    confirm = Backup.confirm
    verified_passkey(connect(key), ES256, {"id": b"2"})
    monkeypatch.setattr(Backup, "confirm", unheard)
    backup("create", FILE, "--yes", status=Status.NO_KEY)
    assert len(backup_format.read(FILE.read_bytes(), SEED).passkeys) == 2


def test_only_a_backup_is_replaced_and_only_when_confirmed(other, backup, passkey):
    good = FILE.read_bytes()
    for command in "create", "spare":
        for taken in WORDS, ".":
            assert "left alone" in backup(command, taken, "--yes", status=Status.BAD_FILE)
        assert "cannot write" in backup(command, "no/folder", typed=(), status=Status.BAD_FILE)
    backup("create", FILE, status=Status.NOT_CONFIRMED)
    assert FILE.read_bytes() == good
    Path("link").symlink_to(FILE)
    backup("create", "link", typed=[PIN, "y"])
    assert Path("link").is_symlink() and FILE.read_bytes() != good

    backup("spare", "spare")
    backup("spare", "spare")
    assert "another recovery key" in backup("spare", "spare", on=other, status=Status.NOT_CONFIRMED)


@pytest.mark.parametrize(
    "history", ["another key's", "unfinished restore", "damage", "deletion", "later version"]
)
def test_a_backup_that_may_hold_more_than_the_key_is_kept(
    nestkey, key, other, backup, passkey, history
):
    if history == "another key's":
        key = other
        backup("enable", WORDS, on=key)
        backup("create", "its own", on=key)
    elif history == "unfinished restore":
        seal([bytes(32)], [made_up_passkey(b"%d" % it) for it in range(19)])
        session, pieces = backups.checked(connect(key), FILE.read_bytes(), SEED)
        session.approve()
        with suppress(ConnectionError):
            session.write(pieces, lambda done, _: done == 2 and key.restart())
    elif history == "damage":
        key.stop()
        key.store.write_bytes(
            store_layout.without(key.store.read_bytes(), store_layout.PASSKEYS[0])
        )
        key.start()
    elif history == "deletion":
        nestkey("passkeys", "delete", "covered", "--yes", typed=[PIN])
    else:
        FILE.write_bytes(b"nestkey-backup\x02 and what a later release writes" * 2)
    # The owner goes on using the key, so that sizes alone tell nothing.
    for user in () if history == "deletion" else (b"a", b"b", b"c"):
        verified_passkey(connect(key), ES256, {"id": user})
    earlier = FILE.read_bytes()
    Path(f"{FILE}.1").write_text("taken")
    assert f"is kept as {FILE}.2" in backup("create", FILE, "--yes", on=key)
    assert Path(f"{FILE}.2").read_bytes() == earlier != FILE.read_bytes()
    assert Path(f"{FILE}.1").read_text() == "taken"
    if history == "damage":
        nestkey("config", "dismiss-damage", typed=[PIN])
    assert backup("create", FILE, "--yes", "--json", on=key)["earlier_kept_as"] is None


def test_a_new_name_or_recovery_key_puts_the_backup_out_of_date(nestkey, other, backup, passkey):
    nestkey("passkeys", "rename", "covered", "renamed", typed=[PIN])
    assert "out of date" in backup("status")
    assert not backup("create", FILE, "--yes", "--json")["out_of_date"]
    backup("spare", "spare", on=other)
    shown = backup("enable", WORDS, "spare")
    assert "create FILE` now" in shown and "register" not in shown
    assert "out of date" in backup("status")


def test_the_owner_is_warned_before_the_master_keys_run_out(other, backup):
    seal(master_keys=[os.urandom(32) for _ in range(9)])
    backup("restore", FILE, "--words", WORDS)
    backup("spare", "spare", on=other)
    assert "last place" in backup("enable", "spare", status=Status.NOT_CONFIRMED)
    backup("enable", "spare", WORDS, "--yes")
    backup("create", "full")
    assert "stays off" in backup("disable", status=Status.NOT_CONFIRMED)
    backup("enable", WORDS, on=other)
    assert "Do not reset" in backup("restore", "full", on=other, status=Status.REFUSED)
    backup("disable", "--yes")
    assert "stays off" in backup("status")


def test_dropping_a_recovery_key_and_disabling_ask_first(nestkey, key, other, backup, passkey):
    early, _ = register(connect(key), ES256)
    backup("spare", "spare", on=other)
    assert "Drop" in backup("enable", "spare", status=Status.NOT_CONFIRMED)
    assert len(backup("enable", "spare", WORDS, "--json")["recovery_keys"]) == 2
    assert backup("enable", "spare", "--yes", "--json")["master_keys"] == 2
    late, _ = register(connect(key), ES256)
    backup("restore", FILE, "--words", WORDS, on=other)
    log_in(connect(other), early)
    with refused(ERR.NO_CREDENTIALS):
        log_in(connect(other), late)

    assert "last one first" in backup("disable", status=Status.NOT_CONFIRMED)
    assert not backup("disable", "--yes", "--json")["enabled"]
    assert "is off" in backup("disable", typed=())
    assert not register(connect(key), ES256)[1].auth_data.is_backup_eligible()
    for credential in passkey, early, late:
        log_in(connect(key), credential)


def test_a_key_is_not_its_own_spare_by_a_slip(backup):
    backup("spare", "spare")
    assert "lost along with it" in backup("enable", "spare", status=Status.NOT_CONFIRMED)


def test_resetting_a_spare_is_warned_of_and_ends_its_recovery_key(nestkey, key, backup):
    assert "spare" not in nestkey("reset", status=Status.NOT_CONFIRMED)
    before = backup("spare", "spare", "--json")["fingerprint"]
    assert "this key is a spare" in nestkey("info")
    key.restart()
    shown = nestkey("reset", typed=["y"])
    assert shown.index("destroys its recovery key") < shown.index("Erase the key")
    assert "has no PIN" in backup("spare", "new", status=Status.PIN)
    backups.pinned(key)
    assert backup("spare", "new", "--json")["fingerprint"] != before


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
                    if more.endswith(b"tries left): "):
                        os.write(keyboard, f"{PIN}\n".encode())
                    if replugs and b"Unplug the key" in more:
                        key.restart()
        os.close(keyboard)
        assert process.returncode == 0 and shown.count(b"tries left") == 1, shown
        return shown.decode()

    time.sleep(10.1)  # The key's window.
    assert "10 seconds" in nestkey("backup", "enable", WORDS, typed=[PIN], status=Status.REFUSED)
    shown = at_a_terminal("enable", WORDS, replugs=True)
    assert shown.index("tries left") < shown.index("Unplug") < shown.index("Backup is on")
    verified_passkey(connect(key), ES256)
    assert re.search("Backing up.*100%", at_a_terminal("create", FILE))


@pytest.mark.parametrize(
    ("records", "loss", "advice"),
    [
        (store_layout.BACKUP_KEYS, "backup-keys", "nestkey backup restore"),
        (store_layout.RECOVERY_KEYS, "recovery-keys", "with the same files"),
    ],
)
def test_a_loss_is_told_and_its_advice_mends_it(
    nestkey, key, backup, passkey, records, loss, advice
):
    plain, _ = register(connect(key), ES256)
    key.stop()
    key.store.write_bytes(store_layout.without(key.store.read_bytes(), *records))
    key.start()
    assert nestkey("info", "--json")["damaged"] == [loss]
    assert advice in nestkey("info") and advice in nestkey("doctor", status=Status.REFUSED)
    assert "nestkey backup enable" in backup("create", "new", status=Status.REFUSED)
    backup("restore", FILE, "--words", WORDS)
    backup("enable", WORDS)
    assert backup("create", "new", "--json")["passkeys_covered"] == 1
    log_in(connect(key), plain)


def test_a_spare_that_lost_its_master_key_says_that_its_recovery_key_went_too(nestkey, key, backup):
    before = backup("spare", "spare", "--json")["fingerprint"]
    key.stop()
    key.store.write_bytes(store_layout.without(key.store.read_bytes(), store_layout.MASTER))
    key.start()
    assert "no longer opens earlier backups" in nestkey("info")
    assert backup("spare", "spare", "--yes", "--json")["fingerprint"] != before


def test_the_emulators_own_finger_gives_the_long_press(nestkey, image, folder):
    socket = folder / "key.sock"
    options = ["--touch=auto", "--socket", socket, "--flash", folder / "flash"]
    with subprocess.Popen([sys.executable, "-m", "nestkey", "emulate", image, *options]) as key:
        try:
            wait_for_socket(socket, key)
            nestkey("pin", "set", "-k", socket, typed=[PIN, PIN])
            shown = nestkey("backup", "enable", WORDS, "-k", socket, typed=[PIN])
            assert "hold it for 3 seconds" in shown
            assert "Touch the key" in nestkey("backup", "create", FILE, "-k", socket, typed=[PIN])
        finally:
            key.terminate()
