"""What `status`, `info`, `doctor` and `passkeys list` say of a backup."""

import os
import re

import pytest

import backup_format
import store_layout
from backups import FILE, PUBLIC, WORDS
from nestkey.ceremonies.client import log_in, register
from nestkey.errors import Status
from rig import (
    ES256,
    PIN,
    connect,
    verified_passkey,
)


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


def test_a_new_name_or_recovery_key_puts_the_backup_out_of_date(nestkey, other, backup, passkey):
    nestkey("passkeys", "rename", "covered", "renamed", typed=[PIN])
    assert "out of date" in backup("status")
    assert not backup("create", FILE, "--yes", "--json")["out_of_date"]
    backup("spare", "spare", on=other)
    shown = backup("enable", WORDS, "spare")
    assert "create FILE` now" in shown and "register" not in shown
    assert "out of date" in backup("status")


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


def test_nothing_is_called_covered_once_its_words_are_replaced(nestkey, backup, passkey):
    backup("words", "new")
    assert "create FILE` now" in backup("enable", "new", "--yes")
    shown = backup("status")
    assert re.search("Covered +nothing", shown) and "U2F" in shown
    assert "no backup covers 1 passkey, or the credentials that are not passkeys" in shown
    assert "not yet" in nestkey("passkeys", "list", typed=[PIN])
    assert backup("create", FILE, "--yes", "--json")["passkeys_covered"] == 1
    assert "keep their words" in backup("disable", "--yes")
    assert "keep their words" in backup("status")


def test_a_spare_that_takes_over_is_told_that_it_has_no_backup(nestkey, key, other, backup):
    def warns():
        return "lost along with it" in nestkey("info", "-k", other.socket)

    backup("spare", "spare", on=other)
    backup("enable", "spare", WORDS)
    backup("create", "for both")
    backup("enable", "spare", "--yes")
    backup("create", FILE)
    assert not warns()
    assert "Only this key opens" not in backup("restore", "for both", on=other)
    assert "Only this key opens" in backup("restore", FILE, on=other)
    assert warns() and "lost along with it" in backup("status", on=other)
    assert "create FILE` now" in backup("enable", WORDS, on=other)
    assert not warns()
