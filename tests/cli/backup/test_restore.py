"""`nestkey backup restore`."""

import os
import re
from dataclasses import replace

from fido2 import cbor
from fido2.ctap2 import LargeBlobs
from fido2.ctap2.blob import _lb_pack

import backup_format
import frozen_stores
from backup_format import made_up_passkey
from backups import FILE, SEED, WORDS, seal
from nestkey.ceremonies.client import log_in
from nestkey.device.backup import Backup
from nestkey.errors import Status
from rig import (
    ES256,
    PERMISSION,
    PIN,
    connect,
    flipped,
    token,
    verified_passkey,
)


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
